//! What each workload asks for, before a change and after it.

use std::collections::{BTreeMap, BTreeSet};

use crate::admission::admitted;
use crate::cluster::Snapshot;
use crate::control::{Family, Placement, Rollout, desired_replicas, is_top_level, same_template, workload_of};
use crate::model::Request;

/// Of all replicas, placed or not, in the scheduler's units.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Size {
    pub replicas: u32,
    pub cpu: i64,
    pub memory: i64,
}

impl Size {
    fn add(&mut self, replicas: u32, each: &Request) {
        self.replicas += replicas;
        self.cpu = self.cpu.saturating_add(each.cpu.saturating_mul(replicas.into()));
        self.memory = self.memory.saturating_add(each.memory.saturating_mul(replicas.into()));
    }
}

pub struct WorkloadChange {
    pub family: Family,
    /// `Added`, `Changed` or `Deleted`.
    pub change: &'static str,
    pub before: Size,
    pub after: Size,
    pub rollout: Option<Rollout>,
    /// What its placed pods cost, before and after.
    pub costs: Option<[f64; 2]>,
}

/// The largest first, by the share of the cluster's cpu or memory that comes or goes.
pub fn changes(before: &Placement, after: &Placement) -> Vec<WorkloadChange> {
    let placements = [before, after];
    let [old, new] = placements.map(|it| &it.world.snapshot);
    let [earlier, later] = [old, new].map(sizes);
    let [stalled, rollouts] = placements.map(|it| {
        BTreeMap::from_iter(
            it.workloads.iter().filter_map(|it| Some((Family::of_workload(&it.key), it.rollout.clone()?))),
        )
    });
    let change = |family: &Family| {
        let (before, after, rollout) = (earlier.get(family), later.get(family), rollouts.get(family));
        let templates = family.workload(old).zip(family.workload(new));
        let is_revised = templates.is_some_and(|(old, new)| !same_template(&old.template, &new.template));
        let has_stalled = |it: Option<&Rollout>| it.is_some_and(|rollout| *rollout != Rollout::Complete);
        let change = match (before, after) {
            (None, _) => "Added",
            (_, None) => "Deleted",
            _ if before != after || is_revised || has_stalled(rollout) != has_stalled(stalled.get(family)) => "Changed",
            _ => return None,
        };
        let [before, after] = [before, after].map(|size| size.copied().unwrap_or_default());
        Some(WorkloadChange { family: family.clone(), change, before, after, rollout: rollout.cloned(), costs: None })
    };
    let families = BTreeSet::from_iter(earlier.keys().chain(later.keys()));
    let mut changes = Vec::from_iter(families.into_iter().filter_map(change));
    let [cpu, memory] = ["cpu", "memory"]
        .map(|name| new.nodes().map(|(id, _)| new.allocatable(id, name) as f64).fold(1.0, |a, b| a + b));
    let share = |WorkloadChange { before, after, .. }: &WorkloadChange| {
        f64::max(before.cpu.abs_diff(after.cpu) as f64 / cpu, before.memory.abs_diff(after.memory) as f64 / memory)
    };
    changes.sort_by(|one, other| share(other).total_cmp(&share(one)));
    changes
}

/// A workload counts by its template as admission leaves it, and any other pod as it is.
fn sizes(snapshot: &Snapshot) -> BTreeMap<Family, Size> {
    let mut sizes = BTreeMap::<Family, Size>::new();
    for workload in snapshot.workloads().filter(|it| is_top_level(snapshot, it)) {
        let each = Request::of(&admitted(snapshot, workload).spec);
        sizes.entry(Family::of_workload(&workload.key)).or_default().add(desired_replicas(snapshot, workload), &each);
    }
    for (_, pod) in snapshot.pods().filter(|(_, pod)| pod.is_active() && workload_of(snapshot, pod).is_none()) {
        sizes.entry(Family::of(snapshot, pod)).or_default().add(1, &Request::of(pod.spec()));
    }
    sizes
}

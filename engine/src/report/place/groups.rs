//! A placement's pods by workload.

use std::ops::Range;
use std::sync::Arc;

use hashbrown::HashTable;
use smallvec::SmallVec;

use crate::cluster::{Snapshot, hash_of};
use crate::control::{Placement, PodRecord, Rollout, Status, WorkloadRecord, owner_of};
use crate::model::{Text, Workload, WorkloadKind};
use crate::report::pods::PodList;

/// One workload's share of a placement, or that of a namespace's pods that have none.
#[derive(Default)]
pub(super) struct Group {
    pub namespace: Text,
    /// Empty for bare pods.
    pub kind: Text,
    pub name: Text,
    /// `None` unless the workload is of a built-in kind.
    built_in: Option<WorkloadKind>,
    /// `None` if the workload was not reconciled.
    pub desired: Option<u32>,
    pub rollout: Option<Rollout>,
    /// Positions in `Placement::pods`.
    pods: SmallVec<[Range<u32>; 1]>,
}

impl Group {
    fn of(record: &WorkloadRecord) -> Self {
        Self {
            namespace: record.key.namespace.clone(),
            kind: record.key.kind.name(),
            name: record.key.name.clone(),
            built_in: Some(record.key.kind),
            desired: Some(record.desired),
            rollout: record.rollout.clone(),
            pods: SmallVec::new(),
        }
    }

    fn identity(&self) -> [&str; 3] {
        [&self.namespace, &self.kind, &self.name]
    }

    pub fn workload<'a>(&self, snapshot: &'a Snapshot) -> Option<&'a Arc<Workload>> {
        snapshot.find_workload(&self.namespace, self.built_in?, &self.name)
    }

    pub fn is_bare(&self) -> bool {
        self.kind.is_empty()
    }

    pub fn records<'a>(&self, placement: &'a Placement) -> impl Iterator<Item = &'a PodRecord> {
        self.pods.iter().flat_map(|span| &placement.pods[span.start as usize..span.end as usize])
    }

    pub fn rollout_name(&self) -> Option<&'static str> {
        self.rollout.as_ref().map(Rollout::name)
    }

    /// Why its rollout stalled, if it did.
    pub fn stall(&self) -> Option<&Text> {
        self.rollout.as_ref()?.stall()
    }
}

/// The workloads that were reconciled, in input order, and then those whose pods were touched.
pub(super) fn groups(placement: &Placement) -> Vec<Group> {
    let mut groups: Vec<_> = placement.workloads.iter().map(Group::of).collect();
    let (mut positions, mut position, mut latest) = (HashTable::<u32>::new(), 0, None);
    for index in 0..placement.len() {
        let pod = placement.glance(index).like;
        if latest.replace((pod.namespace(), &pod.template.owner)) != latest {
            let owner = owner_of(placement.snapshot(), pod);
            let identity = owner.map_or([pod.namespace().as_str(), "", ""], |it| [pod.namespace(), &it.kind, &it.name]);
            // Pods mostly come in the order of their workloads.
            let next = (position..groups.len()).take(2).find(|at| groups[*at].identity() == identity);
            position = next.or_else(|| find(&mut positions, &groups, identity)).unwrap_or_else(|| {
                let (kind, name) = owner.map(|owner| (owner.kind.clone(), owner.name.clone())).unwrap_or_default();
                let built_in = owner.and_then(|owner| owner.workload_kind());
                groups.push(Group { namespace: pod.namespace().clone(), kind, name, built_in, ..Group::default() });
                groups.len() - 1
            });
        }
        match groups[position].pods.last_mut() {
            Some(span) if span.end as usize == index => span.end += 1,
            _ => groups[position].pods.push(index as u32..index as u32 + 1),
        }
    }
    groups
}

/// It first adds to `positions` the groups that are not there yet.
fn find(positions: &mut HashTable<u32>, groups: &[Group], identity: [&str; 3]) -> Option<usize> {
    let hash = |at: &u32| hash_of(groups[*at as usize].identity());
    positions.reserve(groups.len() - positions.len(), hash);
    (positions.len() as u32..groups.len() as u32).for_each(|at| _ = positions.insert_unique(hash(&at), at, hash));
    positions.find(hash_of(identity), |at| groups[*at as usize].identity() == identity).map(|at| *at as usize)
}

/// Pods by status.
#[derive(Clone, Copy, Default)]
pub(super) struct Counts {
    pub placed: usize,
    pub unschedulable: usize,
    pub rejected: usize,
    pub skipped: usize,
    pub preempted: usize,
    pub removed: usize,
}

impl Counts {
    pub fn of<'a>(records: impl IntoIterator<Item = &'a PodRecord>) -> Self {
        let mut counts = Self::default();
        for record in records {
            *match record.status {
                Status::Placed => &mut counts.placed,
                Status::Unschedulable => &mut counts.unschedulable,
                Status::Rejected => &mut counts.rejected,
                Status::Skipped => &mut counts.skipped,
                Status::Preempted => &mut counts.preempted,
                Status::Removed => &mut counts.removed,
            } += 1;
        }
        counts
    }

    pub fn unplaced(&self) -> usize {
        self.unschedulable + self.rejected + self.skipped
    }
}

pub(super) fn is_unplaced(status: Status) -> bool {
    matches!(status, Status::Unschedulable | Status::Rejected | Status::Skipped)
}

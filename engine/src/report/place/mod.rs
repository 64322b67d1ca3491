//! Where each pod went.

mod groups;
mod page;

use std::sync::Arc;
use std::time::Duration;

use groups::{Counts, Groups, is_unplaced};

use super::gpus::are_shared;
use super::pods::{self, PodList};
use super::{Report, Table, cluster};
use crate::cluster::{Glance, Snapshot};
use crate::control::{Placement, PodRecord, Rollout};
use crate::policy::gpus::Mix;

/// The time spent on a cluster since its last placement.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Timings {
    /// From bytes to objects.
    pub loading: Duration,
    /// From objects to decisions.
    pub placing: Duration,
}

pub(crate) fn report(placement: Placement, timings: Timings) -> Report {
    let placement = Arc::new(placement);
    let counts = Counts::of(&placement.pods);
    let stalled = placement.workloads.iter().filter(|record| matches!(record.rollout, Some(Rollout::Stalled(_))));
    Report::new(placement.world.clone(), placement.ok)
        .entry("nodes", placement.world.snapshot.node_count())
        .entry("pods", placement.pods.len())
        .entry("placed", counts.placed)
        .entry("unschedulable", counts.unschedulable)
        .entry("rejected", counts.rejected)
        .entry("skipped", counts.skipped)
        .entry("preempted", counts.preempted)
        .entry("removed", counts.removed)
        .entry("preexisting", placement.pods.iter().filter(|record| record.preexisting).count())
        .entry("stalled", stalled.count())
        .entry("rejected_writes", placement.rejected.len())
        .entry("load_seconds", timings.loading.as_secs_f64())
        .entry("place_seconds", timings.placing.as_secs_f64())
        .with_table("pods", &placement, pods)
        .with_table("nodes", &placement, |placement| cluster::nodes(&placement.world.snapshot))
        .with_table("workloads", &placement, workloads)
        .with_table("quotas", &placement, |placement| cluster::quotas(&placement.world.snapshot))
        .with_table("devices", &placement, super::devices::table)
        .with_table("gangs", &placement, |placement| super::gangs::table(placement))
        .with_page(&placement, page::write)
        .with_gpus(are_shared(&placement.world.snapshot).then(|| Mix::of_cluster(&placement.world.snapshot).into()))
}

impl PodList for Placement {
    type Row = PodRecord;

    fn snapshot(&self) -> &Snapshot {
        &self.world.snapshot
    }

    fn rows(&self) -> &[PodRecord] {
        &self.pods
    }

    #[inline]
    fn glance<'a>(&'a self, row: &'a PodRecord) -> Glance<'a> {
        row.glance(&self.world.snapshot)
    }

    const STEADY: &[&str] = &["status", "message", "preempted_by", "preexisting"];

    #[inline]
    fn follows(before: &PodRecord, own: &PodRecord) -> bool {
        let [before, own] = [before, own].map(|it| (it.status, it.message(), it.preempted_by(), it.preexisting));
        before == own
    }
}

fn pods(placement: &Arc<Placement>) -> Table {
    pods::table(placement, |table| {
        table
            .text("status", |row| row.status.name())
            .text_in("node", placement.clone(), |all, row| Some(all.glance(row).node_name()?))
            .optional_text("message", |row| Some(row.message()?))
            .optional_text("preempted_by", |row| Some(row.preempted_by()?))
            .flag("preexisting", |row| row.preexisting)
    })
}

fn workloads(placement: &Arc<Placement>) -> Table {
    let groups = Arc::new(Groups::of(placement.clone()));
    let all = || groups.clone();
    let count = |of: fn(Counts) -> usize| {
        let all = all();
        move |at: &usize| of(Counts::of(all.get(*at).records()))
    };
    let (desired, ready) = (all(), all());
    Table::of(Vec::from_iter((0..groups.len()).filter(|at| !groups.get(*at).is_bare())))
        .text_in("namespace", all(), |all, at| Some(all.get(*at).namespace))
        .text_in("name", all(), |all, at| Some(all.get(*at).name))
        .text_in("kind", all(), |all, at| Some(all.get(*at).kind))
        .integer("desired", move |at| desired.get(*at).record.map(|it| it.desired))
        .integer("ready", move |at| ready.get(*at).ready())
        .integer("placed", count(|it| it.placed))
        .integer("unplaced", count(|it| it.unplaced()))
        .integer("preempted", count(|it| it.preempted))
        .integer("removed", count(|it| it.removed))
        .text_in("rollout", all(), |all, at| all.get(*at).rollout().map(Rollout::name))
        .text_in("message", all(), |all, at| {
            let failure = || all.get(*at).records().find(|record| is_unplaced(record.status))?.message();
            Some(all.get(*at).rollout().and_then(Rollout::message).or_else(failure)?)
        })
        .finish()
}

//! What must hold of a cluster that nodes are added to or taken from, besides every pod having a node.

use std::sync::Arc;

use super::survive::{Loss, Test, domains, survive};
use crate::cluster::{NodeId, PodId, Snapshot};
use crate::control::World;
use crate::error::{Error, Result};
use crate::model::{Plugin, Profile, Request, SchedulerConfig, Strategy, Text};
use crate::runtime::Runtime;

#[derive(Clone, Default)]
pub struct Goal {
    pub survive: Option<Test>,
    /// The share of cpu and of memory to keep free.
    pub reserve: f64,
    /// Pods go wherever packs best, as opposed to where the cluster's profile sends them.
    pub packs: bool,
}

impl Goal {
    pub(super) fn check(&self) -> Result<()> {
        match self.reserve {
            0.0..1.0 => Ok(()),
            _ => Err(Error::usage("the reserve must be from 0% up to, but not including, 100%")),
        }
    }

    /// Fails if no node has the label whose values are to be lost.
    pub(super) fn check_label(&self, snapshot: &Snapshot) -> Result<()> {
        self.survive.iter().try_for_each(|test| domains(snapshot, &test.by).map(drop))
    }

    pub(super) fn asks_more(&self) -> bool {
        self.survive.is_some() || self.reserve > 0.0
    }

    /// Why a placed world does not meet it, if so.
    pub(super) fn objection(&self, placed: &World, runtime: &Runtime) -> Result<Option<Text>> {
        if let Some(why) = self.lack_of_reserve(&Totals::of(&placed.snapshot)) {
            return Ok(Some(why));
        }
        let worst = self.fatal_losses(placed, runtime)?.into_iter().max_by_key(|loss| loss.stranded);
        Ok(worst.zip(self.survive.as_ref()).map(|(loss, test)| match loss.workloads.iter().find(|it| !it.ok) {
            Some(it) if test.is_lenient => {
                arcstr::format!("losing {}={} would take {} down", test.by, loss.domain, it.family)
            }
            _ => arcstr::format!("losing {}={} would strand {} of the pods", test.by, loss.domain, loss.stranded),
        }))
    }

    pub(super) fn lack_of_reserve(&self, totals: &Totals) -> Option<Text> {
        let (resource, _) = ["cpu", "memory"].into_iter().zip(self.deficit(totals)).find(|(_, short)| *short > 0.0)?;
        Some(arcstr::format!("less than {}% of the {resource} would be free", (self.reserve * 1e4).round() / 100.0))
    }

    /// The losses that a placed world does not survive. With no node that has the label, there is none.
    pub(super) fn fatal_losses(&self, placed: &World, runtime: &Runtime) -> Result<Vec<Loss>> {
        let has_domains = |test: &&Test| placed.snapshot.nodes().any(|(_, node)| node.labels.get(&test.by).is_some());
        let Some(test) = self.survive.as_ref().filter(has_domains) else { return Ok(Vec::new()) };
        Ok(survive(placed, test, runtime)?.into_iter().filter(|loss| !loss.ok).collect())
    }

    /// How much more allocatable cpu and memory the reserve takes. It is kept if neither is above zero.
    pub(super) fn deficit(&self, totals: &Totals) -> [f64; 2] {
        // A thousandth of a unit forgives the rounding of a reserve that is met exactly.
        let short =
            |at: usize| totals.requested[at] as f64 / (1.0 - self.reserve) - totals.allocatable[at] as f64 - 1e-3;
        [0, 1].map(|at| if self.reserve > 0.0 { short(at) } else { 0.0 })
    }
}

/// The cpu and the memory of the nodes that count towards a reserve: the workers that are not cordoned.
#[derive(Clone, Copy, Default)]
pub(super) struct Totals {
    requested: [i128; 2],
    allocatable: [i128; 2],
}

impl Totals {
    pub fn of(snapshot: &Snapshot) -> Self {
        let mut totals = Self::default();
        snapshot.nodes().for_each(|(id, _)| totals.shift(snapshot, id, 1));
        totals
    }

    pub fn counts(snapshot: &Snapshot, node: NodeId) -> bool {
        !snapshot.node(node).unschedulable && !snapshot.node(node).is_control_plane()
    }

    /// Once a node has gone, and those of its pods that move are on others that count.
    pub fn without(mut self, snapshot: &Snapshot, node: NodeId, moving: impl Iterator<Item = PodId>) -> Self {
        self.shift(snapshot, node, -1);
        for request in moving.map(|id| Request::of(snapshot.pod(id).spec())) {
            self.requested =
                [self.requested[0] + i128::from(request.cpu), self.requested[1] + i128::from(request.memory)];
        }
        self
    }

    /// Adds a node with its pods if `sign` is 1, and takes it away if -1.
    fn shift(&mut self, snapshot: &Snapshot, node: NodeId, sign: i128) {
        let load = &snapshot.usage(node).load;
        for at in (0..2).filter(|_| Self::counts(snapshot, node)) {
            self.requested[at] += sign * i128::from(load.requested[at]);
            self.allocatable[at] += sign * i128::from(load.allocatable[at]);
        }
    }
}

/// The cluster's own filters, with a score that only fills the fullest node.
pub(super) fn packing_config(snapshot: &Snapshot) -> Arc<SchedulerConfig> {
    let packing = |own: &Arc<Profile>| {
        let mut profile = Profile { scores: vec![(Plugin::NodeResourcesFit, 1)], ..Profile::clone(own) };
        (profile.fit.strategy, profile.overrules_policy) = (Strategy::MostAllocated, true);
        Arc::new(profile)
    };
    Arc::new(SchedulerConfig { profiles: snapshot.scheduler_config().profiles.iter().map(packing).collect() })
}

//! The scheduler: its cycle, its queue, preemption and explanations.
//!
//! `docs/architecture.md` says how the parts fit together.

mod attempt;
mod caches;
mod class;
mod column;
mod cycle;
mod draw;
mod explain;
mod field;
mod preemption;
mod queue;
mod ranking;
mod sieve;
mod sleepers;
#[cfg(test)]
mod tests;

use std::ops::{Deref, DerefMut};

use attempt::Attempt;
use caches::Caches;
pub use explain::{Explanation, NodeVerdict};
pub use preemption::Preemption;
pub use queue::{Entry, Outcome, Queueing, Skip, Victim};
pub use sleepers::Sleepers;

use crate::cluster::{Draft, Journal, NodeId, PodId, Snapshot, View};
use crate::kernels::Bits;
use crate::model::{Plugin, Pod, Text};
use crate::rules::Balance;
use crate::rules::volumes::VolumeNeeds;
use crate::runtime::Runtime;

/// A cluster being changed, with the caches that make decisions on it fast. It is changed as the [`Draft`] that it is.
///
/// A question about one pod ignores its scheduling gates, and takes the first profile if it names an unknown scheduler.
pub struct Placer {
    draft: Draft,
    caches: Caches,
    runtime: Runtime,
}

impl Deref for Placer {
    type Target = Draft;

    #[inline]
    fn deref(&self) -> &Draft {
        &self.draft
    }
}

impl DerefMut for Placer {
    #[inline]
    fn deref_mut(&mut self) -> &mut Draft {
        &mut self.draft
    }
}

impl Placer {
    pub fn new(snapshot: Snapshot, runtime: &Runtime) -> Self {
        Self { draft: Draft::new(snapshot), caches: Caches::default(), runtime: runtime.clone() }
    }

    #[cfg(test)]
    pub fn with_level(mut self, isa: crate::kernels::Isa) -> Self {
        self.caches.isa = isa;
        self
    }

    pub fn into_snapshot(self) -> Snapshot {
        self.draft.into_snapshot()
    }

    /// Runs one cycle for a pending pod, and binds it if it has a node.
    #[inline]
    pub fn place(&mut self, id: PodId) -> Option<NodeId> {
        let (journal, snapshot) = self.draft.journal();
        let node = choose(&mut self.caches, (journal, snapshot), snapshot.pod(id), self.runtime.seed)?;
        self.assume(id, node);
        Some(node)
    }

    /// Binds a pod, unfiltered, and reserves its volumes there.
    #[inline]
    pub fn assume(&mut self, id: PodId, node: NodeId) {
        let pod = self.pod(id);
        if pod.spec().outside_volumes() > 0
            && let Some(profile) = self.scheduler_config().profile_or_first(&pod.rules().scheduler_name)
            && profile.filters_by(Plugin::VolumeBinding)
            && let Ok(Some(volumes)) = VolumeNeeds::of(self, profile, pod)
        {
            volumes.reserve(&mut self.draft, node);
        }
        self.draft.bind(id, node);
    }

    /// Why a queue would never try the pod.
    #[inline]
    pub fn skip(&self, pod: &Pod) -> Option<Skip> {
        match self.scheduler_config().profile(&pod.rules().scheduler_name) {
            None => Some(Skip::OtherScheduler),
            Some(profile) => (profile.honors_gates && !pod.rules().scheduling_gates.is_empty()).then_some(Skip::Gated),
        }
    }

    /// `None` if the pod may not preempt, and `Some(None)` if it may and no victims would do.
    fn seek_victims(&mut self, id: PodId, is_nominated: bool) -> Option<Option<Preemption>> {
        let pod = self.pod(id).clone();
        if !is_nominated && self.lowest_priority().is_none_or(|lowest| lowest >= pod.priority()) {
            return None;
        }
        let mut attempt = self.attempt(&pod);
        attempt.ineligibility().is_none().then(|| attempt.preemption())
    }

    fn attempt<'a>(&'a mut self, pod: &'a Pod) -> Attempt<'a> {
        Attempt::new(self.caches.session(self.draft.journal(), &pod.whole_template()), pod, self.runtime.seed)
    }
}

/// Questions, which change nothing. The pod need not be in the cluster.
impl Placer {
    /// The node that it would get without preemption.
    pub fn choose(&mut self, pod: &Pod) -> Option<NodeId> {
        choose(&mut self.caches, self.draft.journal(), pod, self.runtime.seed)
    }

    /// The same among the nodes that are `offered`, with the caller's own score added to each, by its id.
    pub fn choose_among(&mut self, pod: &Pod, offered: Option<&[NodeId]>, extra: Option<&[i32]>) -> Option<NodeId> {
        let mut attempt = self.attempt(pod);
        let offered = offered.map(|nodes| rows_of(attempt.view, nodes));
        attempt.choose_with(offered, extra).map(|row| attempt.view.table.id(row))
    }

    pub fn fits(&mut self, pod: &Pod, node: NodeId) -> bool {
        let attempt = self.attempt(pod);
        attempt.view.table.row_of(node).is_some_and(|row| attempt.fits(row))
    }

    /// In name order.
    pub fn feasible(&mut self, pod: &Pod) -> Vec<NodeId> {
        let mut nodes = Vec::new();
        self.each_feasible(pod, None, |node| nodes.push(node));
        nodes
    }

    #[inline]
    pub fn each_feasible(&mut self, pod: &Pod, offered: Option<&[NodeId]>, mut report: impl FnMut(NodeId)) {
        let mut attempt = self.attempt(pod);
        let view = attempt.view;
        let (_, field, _) = attempt.field(offered.map(|nodes| rows_of(view, nodes)));
        field.feasible(view).iter().for_each(|row| report(view.table.id(row)));
    }

    /// The total of each feasible node among those `offered`, normalised over just those, in no order.
    #[inline]
    pub fn each_total(&mut self, pod: &Pod, offered: Option<&[NodeId]>, mut report: impl FnMut(NodeId, i64)) {
        let mut attempt = self.attempt(pod);
        let view = attempt.view;
        let (cycle, field, _) = attempt.field(offered.map(|nodes| rows_of(view, nodes)));
        field.totals(view, cycle, |row, total| report(view.table.id(row), total));
    }

    /// kube-scheduler's sentence for a pod that fits nowhere.
    pub fn refusal(&mut self, pod: &Pod) -> Text {
        self.attempt(pod).refusal()
    }

    /// The victims that would make room for a pod that fits nowhere.
    pub fn preemption(&mut self, pod: &Pod) -> Option<Preemption> {
        let mut attempt = self.attempt(pod);
        (attempt.choose().is_none() && attempt.ineligibility().is_none()).then(|| attempt.preemption()).flatten()
    }

    /// How the pods stand under each of its hard spread constraints.
    pub fn balances(&mut self, pod: &Pod) -> Vec<Balance> {
        let attempt = self.attempt(pod);
        attempt.cycle().neighbours.balances(attempt.view)
    }

    pub fn explain(&mut self, pod: &Pod) -> Explanation {
        self.attempt(pod).explain()
    }
}

#[inline]
fn choose(
    caches: &mut Caches,
    (journal, snapshot): (&mut Journal, &Snapshot),
    pod: &Pod,
    seed: Option<u64>,
) -> Option<NodeId> {
    let session = caches.session((&mut *journal, snapshot), &pod.template);
    // Most pods have nothing that an attempt adds to their field.
    let is_plain = seed.is_none() && queue::is_replica_of(pod, &pod.template) && snapshot.nominated().is_empty();
    if is_plain && !session.run.cycle.sieve.is_unscorable {
        let (cycle, field) = session.run.field(session.view, None);
        field.filter(cycle);
        return field.best(session.view, cycle).map(|(row, _)| session.view.table.id(row));
    }
    let mut attempt = Attempt::new(session, pod, seed);
    let Some(pinned) = &pod.pinned_to else { return attempt.choose().map(|row| attempt.view.table.id(row)) };
    // A DaemonSet's pods share one compiled template, unless naming a node would do more than rule out the others.
    let cycle = attempt.cycle();
    if cycle.profile.filters_by(Plugin::NodeAffinity) && !cycle.neighbours.has_hard_spread() {
        return attempt.view.row_named(pinned).filter(|row| attempt.fits(*row)).map(|row| attempt.view.table.id(row));
    }
    let mut attempt = Attempt::new(caches.session((journal, snapshot), &pod.whole_template()), pod, seed);
    attempt.choose().map(|row| attempt.view.table.id(row))
}

fn rows_of(view: View, nodes: &[NodeId]) -> Bits {
    Bits::of(view.table.len(), nodes.iter().filter_map(|node| view.table.row_of(*node)))
}

//! A cluster, and the questions that the scheduler answers about one pod in it.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use super::batch::{Batch, Likeness};
use super::batching::Batching;
use super::caches::Caches;
use super::cycle::Cycle;
use super::eligible::EligibleNodes;
use super::explain::Explanation;
use super::forks::Forks;
use super::framework::{Framework, Keys};
use super::gang::Rooms;
use super::preemption::Preemption;
use super::steering::Steering;
use super::stretch;
use crate::cluster::{Draft, NodeId, PodId, Snapshot, View};
use crate::error::Result;
use crate::kernels::Bits;
use crate::model::{Pod, PodTemplate, Text, names};
use crate::rules::{self, Footprint, Incoming, Reservation, Rule, Scope};
use crate::runtime::Runtime;

/// A cluster being changed, with the caches that make decisions on it fast. It is changed as the [`Draft`] that it is.
///
/// A question about one pod ignores its scheduling gates, and takes the first profile if it names an unknown scheduler.
pub struct Placer {
    draft: Draft,
    pub(super) caches: Caches,
    forks: Forks,
    batch: Batch,
    /// See [`Batching::ordinals`].
    given_up: Option<Arc<PodTemplate>>,
    pub(super) rooms: Rooms,
    pub(super) runtime: Runtime,
    /// `None` unless there is a policy or a sample.
    pub(super) steering: Option<Box<Steering>>,
}

/// Why a queue does not try a pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Skip {
    Gated,
    OtherScheduler,
    Predecessor,
    /// A rule holds it back, and [`rules::pre_enqueue`] says why.
    PreEnqueue,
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
        Self::of((Draft::with_journal(snapshot), Caches::default(), Forks::default()), runtime)
    }

    fn of((draft, caches, forks): (Draft, Caches, Forks), runtime: &Runtime) -> Self {
        Self {
            draft,
            caches,
            forks,
            batch: Batch::default(),
            given_up: None,
            rooms: Rooms::default(),
            runtime: runtime.clone(),
            steering: Steering::of(runtime),
        }
    }

    /// The present state with no transaction open. Its first decision is cheaper than that of a new one.
    pub fn fork(&self) -> Self {
        Self::of(self.forks.begin(&self.draft, &self.caches), &self.runtime)
    }

    /// Comes just before a fork is dropped, and makes its parent's next fork cheaper still.
    pub fn end_fork(&mut self) {
        self.forks.end(&mut self.draft, &mut self.caches);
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
    pub(super) fn place(&mut self, id: PodId) -> Option<NodeId> {
        if self.steering.is_some() {
            return self.place_steered(id);
        }
        self.follow();
        let mut cycle = self.caches.cycle(&self.draft, self.draft.pod(id), self.runtime.seed);
        let node = cycle.choose(None, None).map(|row| cycle.view.table.id(row))?;
        self.assume(id, node);
        Some(node)
    }

    /// The same for a pending pod that is in no gang and for the first of `rest`, while they are alike enough to be a
    /// batch. Returns how many it bound, which is 0 if the pod must have a cycle of its own.
    #[inline]
    pub(super) fn place_batch(&mut self, id: PodId, rest: impl Iterator<Item = PodId> + Clone + Send) -> usize {
        let likeness = Likeness::of(self.glance(id), rest.clone().next().and_then(|next| self.get_glance(next)));
        let Some(likeness) = likeness.filter(|_| self.steering.is_none() && !self.copies_topology()) else { return 0 };
        self.follow();
        let Self { draft, caches, batch, given_up, runtime, .. } = self;
        let seed = runtime.seed;
        match likeness {
            Likeness::Template => Batching { draft, caches, batch, seed }.replicas(id, rest),
            Likeness::AllButOrdinal => Batching { draft, caches, batch, seed }.ordinals(id, rest, given_up),
            Likeness::AllButPin => Batching { draft, caches, batch, seed }.pinned(id, rest),
            Likeness::AllButSize => {
                let shelves = caches.shelves(draft, draft.glance(id).like, seed);
                shelves.map_or(0, |shelves| stretch::place(draft, shelves, id, rest, runtime))
            }
        }
    }

    /// Binds a pod, unfiltered, and reserves there what its rules do.
    #[inline]
    pub fn assume(&mut self, id: PodId, node: NodeId) {
        self.reservations(self.pod(id), node).iter().for_each(|it| it.apply(&mut self.draft));
        self.draft.bind(id, node);
        if self.copies_topology() {
            self.copy_topology(id, node);
        }
    }

    #[inline]
    fn copies_topology(&self) -> bool {
        self.kubernetes().seen.topology_selector && self.switches().binding_copies_topology
    }

    #[cold]
    fn copy_topology(&mut self, id: PodId, node: NodeId) {
        let own = &self.node(node).labels;
        let copied = [names::ZONE, names::REGION].map(|key| Some((key.clone(), own.get(&key)?.clone())));
        let labels = self.pod(id).labels().with(copied.into_iter().flatten());
        self.draft.update_pod(id, |pod| Arc::make_mut(&mut pod.template).labels = labels);
    }

    /// What [`assume`](Self::assume) would write besides the binding.
    #[inline]
    pub fn reservations(&self, pod: &Pod, node: NodeId) -> Vec<Reservation> {
        rules::reserve(self, pod, node)
    }

    /// Why a queue would never try the pod.
    #[inline]
    pub fn skip(&self, pod: &Pod) -> Option<Skip> {
        match self.scheduler_config().profile(&pod.rules().scheduler_name) {
            None if !pod.rules().has_gang_scheduler() && !pod.rules().shares_gpus_elsewhere() => {
                Some(Skip::OtherScheduler)
            }
            None if !pod.rules().scheduling_gates.is_empty() => Some(Skip::Gated),
            Some(profile) if profile.honors_gates && !pod.rules().scheduling_gates.is_empty() => Some(Skip::Gated),
            _ => rules::pre_enqueue(self, pod).map(|_| Skip::PreEnqueue),
        }
    }

    #[inline]
    fn follow(&mut self) {
        self.caches.follow(&self.draft);
        self.draft.trim_journal();
    }

    pub(super) fn cycle<'a>(&'a mut self, pod: &'a Pod) -> Cycle<'a> {
        self.follow();
        self.caches.cycle(&self.draft, pod, self.runtime.seed)
    }

    pub(super) fn eligible(&mut self, pod: &Pod) -> (View<'_>, &EligibleNodes) {
        self.follow();
        self.caches.eligible(&self.draft, pod)
    }

    /// Asks about a pending pod of the cluster.
    pub(super) fn ask<R>(&mut self, id: PodId, question: impl FnOnce(&mut Cycle) -> R) -> R {
        self.follow();
        question(&mut self.caches.cycle(&self.draft, self.draft.pod(id), self.runtime.seed))
    }

    #[inline]
    pub(super) fn steered<'a>(&'a mut self, pod: &'a Pod) -> (Cycle<'a>, Option<&'a mut Steering>) {
        self.follow();
        let cycle = self.caches.cycle(&self.draft, pod, self.runtime.seed);
        self.steering.iter_mut().for_each(|steering| steering.follow(cycle.view, self.draft.journal()));
        (cycle, self.steering.as_deref_mut())
    }

    pub(super) fn framework(&mut self, pod: &Pod) -> Arc<Framework> {
        self.caches.framework(&self.draft, pod)
    }

    /// For a caller about to ask of many unlike pods, each of whose runs would read more journal than it is worth.
    pub fn forget_runs(&mut self) {
        self.caches.forget_runs();
    }

    /// Runs the filter pass for pods that are about to be placed in this order, and has their rules prepared on
    /// another thread meanwhile. Until the caches' `ahead` is cleared, nothing but placing may change the cluster.
    pub(super) fn prefetch(&mut self, pods: impl ExactSizeIterator<Item = PodId> + Clone) {
        self.follow();
        self.caches.prefetch(&self.draft, &self.runtime, pods.map(|id| self.draft.glance(id).like));
    }
}

/// Questions, which change nothing. The pod need not be in the cluster.
impl Placer {
    /// The node that it would get without preemption.
    pub fn choose(&mut self, pod: &Pod) -> Option<NodeId> {
        self.choose_among(pod, None, None)
    }

    /// The same among the nodes that are `offered`, with the caller's own score added to each, by its id.
    pub fn choose_among(&mut self, pod: &Pod, offered: Option<&[NodeId]>, extra: Option<&[i32]>) -> Option<NodeId> {
        let (mut cycle, steering) = self.steered(pod);
        let offered = rows_of(cycle.view, offered);
        let row = match steering {
            Some(steering) => steering.choose(&mut cycle, offered, extra),
            None => cycle.choose(offered, extra),
        };
        row.map(|row| cycle.view.table.id(row))
    }

    pub fn fits(&mut self, pod: &Pod, node: NodeId) -> bool {
        let cycle = self.cycle(pod);
        cycle.view.table.row_of(node).is_some_and(|row| cycle.fits(row))
    }

    /// Whether the node passes the rules that read nothing but the node, such as taints and selectors.
    pub fn is_eligible(&mut self, pod: &Pod, node: NodeId) -> bool {
        let (view, eligible) = self.eligible(pod);
        view.table.row_of(node).is_some_and(|row| eligible.admits(view, pod, row))
    }

    /// In name order.
    pub fn feasible(&mut self, pod: &Pod) -> Vec<NodeId> {
        let mut cycle = self.cycle(pod);
        let (candidates, rules, _) = cycle.candidates(None);
        let table = rules.view.table;
        table.in_name_order(&candidates.feasible(rules.view)).into_iter().map(|row| table.id(row)).collect()
    }

    /// The same among those `offered`, in no order.
    #[inline]
    pub fn each_feasible(&mut self, pod: &Pod, offered: Option<&[NodeId]>, mut report: impl FnMut(NodeId)) {
        let mut cycle = self.cycle(pod);
        let (view, ids) = (cycle.view, cycle.view.table.ids());
        cycle.candidates(rows_of(view, offered)).0.feasible(view).iter().for_each(|row| report(ids[row]));
    }

    /// The total of each feasible node among those `offered`, normalised over just those, in no order.
    #[inline]
    pub fn each_total(&mut self, pod: &Pod, offered: Option<&[NodeId]>, mut report: impl FnMut(NodeId, i64)) {
        let mut cycle = self.cycle(pod);
        let (view, ids) = (cycle.view, cycle.view.table.ids());
        cycle.each_total(rows_of(view, offered), move |row, total| report(ids[row], total));
    }

    /// kube-scheduler's sentence for a pod that fits nowhere.
    pub fn refusal(&mut self, pod: &Pod) -> Text {
        self.cycle(pod).refusal()
    }

    /// The same for each of some pods of the cluster. It is worked out once for a run of replicas.
    pub fn refusals(&mut self, pods: impl IntoIterator<Item = PodId>) -> Result<Vec<Text>> {
        let (mut messages, mut latest) = (Vec::<Text>::new(), None::<PodId>);
        let mut gangs = ahash::AHashMap::new();
        for id in pods {
            if messages.len() % 1024 == 1023 {
                self.runtime.progress("explaining", messages.len(), 0)?;
            }
            if let Some(gang) = self.pod(id).gang() {
                messages.push(gangs.entry(gang).or_insert_with_key(|gang| self.gang_refusal(gang)).clone());
                latest = None;
                continue;
            }
            // An error may name what is the pod's alone.
            let sentence = messages.last().filter(|it| it.starts_with("0/"));
            let known = sentence.filter(|_| latest.is_some_and(|last| self.are_replicas(last, id)));
            messages.push(known.cloned().unwrap_or_else(|| self.refusal(&self.pod(id).clone())));
            latest = Some(id);
        }
        Ok(messages)
    }

    /// Whether no rule can tell two pods apart.
    pub(super) fn are_replicas(&mut self, one: PodId, other: PodId) -> bool {
        let (one, other) = (self.draft.pod(one), self.draft.pod(other));
        Arc::ptr_eq(&one.template, &other.template)
            && one.pinned_to == other.pinned_to
            && [one, other].iter().all(|pod| pod.status.nominated_node.is_none())
            && {
                let framework = self.caches.framework(&self.draft, one);
                Keys(framework.steps(Scope::Cluster), &framework.incoming(&self.draft, one)).are_those_of(other)
            }
    }

    /// The victims that would make room for a pod that fits nowhere.
    pub fn preemption(&mut self, pod: &Pod) -> Option<Preemption> {
        let mut cycle = self.cycle(pod);
        (cycle.choose(None, None).is_none() && cycle.ineligibility().is_none())
            .then(|| cycle.preemption(None))
            .flatten()
    }

    pub fn explain(&mut self, pod: &Pod) -> Explanation {
        let (mut cycle, steering) = self.steered(pod);
        let mut explanation = cycle.explain();
        steering.into_iter().for_each(|steering| steering.explain(&mut cycle, &mut explanation));
        explanation
    }

    /// What the pod takes of any node, as the filters of its profile count it.
    pub fn footprint(&mut self, pod: &Pod) -> Footprint {
        self.framework(pod).footprint(self, pod)
    }

    /// One rule's state for the pod, if it applies, for a caller who wants more of it than a verdict.
    pub fn prepare<R: Rule>(&mut self, pod: &Pod) -> Option<(View<'_>, R)> {
        self.follow();
        let view = self.caches.view(&self.draft);
        let mut rule = R::prepare(view, &Incoming::new(self, self.profile_of(pod), pod)).ok()??;
        rule.count_pods(view);
        Some((view, rule))
    }
}

pub(super) fn rows_of(view: View, nodes: Option<&[NodeId]>) -> Option<Bits> {
    nodes.map(|nodes| view.rows(nodes.iter().filter_map(|node| view.table.row_of(*node))))
}

//! Places pods that the rules cannot tell apart, batch after batch: the pods of a ReplicaSet, a DaemonSet or a StatefulSet.

use std::sync::Arc;

use super::batch::{Batch, Likeness};
use super::caches::Caches;
use crate::cluster::{Draft, Journal, PodId};
use crate::model::PodTemplate;
use crate::rules;
use crate::rules::claims::NewClaims;

/// Each method binds a pod and the first of `rest`, and says how many they are. The caches must be up to date.
pub struct Batching<'a> {
    pub draft: &'a mut Draft,
    pub caches: &'a mut Caches,
    pub batch: &'a mut Batch,
    pub seed: Option<u64>,
}

impl Batching<'_> {
    pub fn replicas(mut self, id: PodId, mut rest: impl Iterator<Item = PodId>) -> usize {
        match self.start(Likeness::Template, id, &mut rest) {
            None => 0,
            Some(0) => self.one_by_one(),
            Some(most) => self.batches(id, rest, most.min(Journal::MOST_UNREAD), |_| true),
        }
    }

    pub fn pinned(self, id: PodId, rest: impl Iterator<Item = PodId>) -> usize {
        let cycle = self.caches.cycle(self.draft, self.draft.pod(id), self.seed);
        if cycle.goes_by_pin() {
            self.batch.start(cycle.view, Likeness::AllButPin, id, rest);
            cycle.choose_pinned(self.batch);
        }
        self.batch.bind(self.draft)
    }

    /// `given_up` is a pod whose workload's batch ended early. Reading another for each of its pods would be a waste.
    pub fn ordinals(
        mut self,
        id: PodId,
        mut rest: impl Iterator<Item = PodId>,
        given_up: &mut Option<Arc<PodTemplate>>,
    ) -> usize {
        const WORTH_A_BATCH: usize = if cfg!(test) { 1 } else { 16 };
        let template = self.draft.pod(id).template.clone();
        if given_up.as_ref().is_some_and(|it| it.differs_only_in_ordinal(&template)) {
            return 0;
        }
        let mut placed = 0;
        if let Some(claims) = NewClaims::of(self.draft, self.draft.pod(id))
            && let Some(most @ 1..) = self.start(Likeness::AllButOrdinal, id, &mut rest)
        {
            // A claim adds to the journal too.
            let most = most.min(Journal::MOST_UNREAD / 8);
            placed = self.batches(id, rest, most, |it| claims.is_empty() || it.reserve(&claims));
        }
        *given_up = (placed < WORTH_A_BATCH).then_some(template);
        placed
    }

    fn start(&mut self, likeness: Likeness, id: PodId, rest: impl Iterator<Item = PodId>) -> Option<usize> {
        self.batch.start(self.caches.view(self.draft), likeness, id, rest);
        self.caches.start_batch(self.draft, self.batch, self.seed)
    }

    fn one_by_one(self) -> usize {
        let (Self { draft, caches, batch, .. }, mut placed) = (self, 0);
        while !batch.is_done() && caches.choose_next(draft, batch) {
            placed += batch.bind(draft);
            caches.follow(draft);
        }
        placed
    }

    /// `confirm` comes between choosing and binding, and says whether another batch may follow.
    #[inline]
    fn batches(
        &mut self,
        id: PodId,
        mut rest: impl Iterator<Item = PodId>,
        most: usize,
        confirm: impl Fn(&mut Self) -> bool,
    ) -> usize {
        let mut placed = 0;
        loop {
            self.batch.truncate(most - placed);
            self.caches.choose_batch(self.draft, self.batch);
            let (goes_on, Self { draft, caches, batch, .. }) = (confirm(self), &mut *self);
            placed += batch.bind(draft);
            if !(goes_on && batch.is_done() && batch.is_full() && placed < most && batch.fill(draft, id, &mut rest)) {
                return placed;
            }
            caches.follow(draft);
        }
    }

    /// Settles the claims of the pods that were chosen for. It drops those from the first whose claims are unlike
    /// the `first` of all, or after the first that may have closed its node to the rest, and then says no.
    fn reserve(&mut self, first: &NewClaims) -> bool {
        let (Self { draft, caches, batch, .. }, mut kept) = (self, 0);
        NewClaims::read_ahead(draft, batch.bindings());
        let holds = batch.chosen().all(|(pod, node, row)| {
            NewClaims::of(draft, draft.pod(pod)).is_some_and(|own| own.differ_only_in_name(first)) && {
                rules::reserve(draft, draft.pod(pod), node).iter().for_each(|it| it.apply(draft));
                kept += 1;
                caches.holds_after(draft, batch, row)
            }
        });
        batch.keep_chosen(kept);
        holds
    }
}

//! Replicas that are given their nodes first, and then written to the cluster together.
//!
//! Binding a pod touches its node's records, which are seldom in a cache. One at a time each of those reads waits for
//! the last; in a batch they overlap, and the choices in between touch only the table's columns.

use std::sync::Arc;

use super::usage_scores::Unwritten;
use crate::cluster::{Demand, Draft, Glance, NodeId, PodId, RestOfRun, Snapshot, View};
use crate::model::WorkloadKind;

/// Fewer than a count of 8 bits holds.
const MOST: usize = if cfg!(test) { 4 } else { 128 };

/// What the pods of a batch have in common.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Likeness {
    #[default]
    Template,
    /// All but how much cpu and memory they ask for.
    AllButSize,
    /// A template, though each is pinned to a node of its own.
    AllButPin,
    /// All but their ordinals and the names of their claims.
    AllButOrdinal,
}

impl Likeness {
    /// Of a pod and the one that comes next, if any does. A ReplicaSet's pod is a batch even alone, which is quicker
    /// to set up than candidates are, and keeps a numbered one a number.
    #[inline]
    pub fn of(pod: Glance, next: Option<Glance>) -> Option<Self> {
        // A pod that shares a GPU gets a template of its own as it is bound, which says which one.
        pod.like.rules().gpu_share.is_none().then_some(())?;
        let is_shared = |it: &Self| next.is_some_and(|next| it.holds(pod, next));
        if !is_loose(pod) {
            return Some(Self::AllButPin).filter(|it| it.holds(pod, pod) && is_shared(it));
        }
        if pod.is_numbered() {
            Some(Self::Template)
        } else {
            let is_replica = || pod.like.owner().is_some_and(|it| it.workload_kind() == Some(WorkloadKind::ReplicaSet));
            let shared = [Self::Template, Self::AllButSize, Self::AllButOrdinal].into_iter().find(is_shared);
            shared.or_else(|| is_replica().then_some(Self::Template))
        }
    }

    /// Whether `other` may follow `pod` in a batch.
    #[inline(always)]
    pub fn holds(self, pod: Glance, other: Glance) -> bool {
        match self {
            Self::Template => Arc::ptr_eq(pod.template(), other.template()) && is_loose(other),
            Self::AllButSize => pod.template().differs_only_in_size(other.template()) && is_loose(other),
            Self::AllButOrdinal => pod.template().differs_only_in_ordinal(other.template()) && is_loose(other),
            Self::AllButPin => {
                Arc::ptr_eq(pod.template(), other.template()) && is_unnominated(other) && other.like.pinned_to.is_some()
            }
        }
    }
}

/// Whether it is pending, and is meant for no node.
#[inline(always)]
fn is_loose(pod: Glance) -> bool {
    is_unnominated(pod) && pod.like.pinned_to.is_none()
}

#[inline(always)]
fn is_unnominated(pod: Glance) -> bool {
    pod.is_pending() && pod.status().nominated_node.is_none()
}

/// Its memory is used again by the next.
#[derive(Default)]
pub struct Batch {
    pub likeness: Likeness,
    pods: Vec<PodId>,
    demand: Demand,
    /// Of the pods that have been given a row, how many have been bound, and the others' nodes.
    bound: usize,
    bindings: Vec<(PodId, NodeId)>,
    rows: Vec<usize>,
    /// How often each row is in `rows`.
    counts: Vec<u8>,
}

impl Batch {
    /// Starts again with a pod, and with the first of `rest` while they are like it.
    #[inline]
    pub fn start(&mut self, view: View, likeness: Likeness, id: PodId, rest: impl Iterator<Item = PodId>) {
        self.likeness = likeness;
        self.counts.resize(view.table.len(), 0);
        self.demand = Demand::of(view.snapshot.glance(id).like.spec(), view.snapshot.switches());
        self.fill(view.snapshot, id, std::iter::once(id).chain(rest));
    }

    /// The same with more pods that are like the first of all. Says whether there are any.
    #[inline]
    pub fn fill(&mut self, snapshot: &Snapshot, like: PodId, pods: impl Iterator<Item = PodId>) -> bool {
        let (like, likeness) = (snapshot.glance(like), self.likeness);
        let mut rest = RestOfRun::default();
        let follows = |id: &PodId| {
            rest.take(*id).is_some() || {
                let pod = snapshot.get_glance(*id).filter(|pod| likeness.holds(like, *pod));
                pod.inspect(|_| rest = snapshot.rest_of_run(*id)).is_some()
            }
        };
        self.pods.clear();
        self.pods.extend(pods.take(MOST).take_while(follows));
        self.bound = 0;
        !self.pods.is_empty()
    }

    /// The pod whose turn it is.
    #[inline]
    pub fn next(&self) -> PodId {
        self.pods[self.bound + self.bindings.len()]
    }

    pub fn has_several(&self) -> bool {
        self.pods.len() > 1
    }

    /// Whether more replicas may follow.
    pub fn is_full(&self) -> bool {
        self.pods.len() == MOST
    }

    pub fn truncate(&mut self, len: usize) {
        self.pods.truncate(len);
    }

    /// Whether each pod has been given a row.
    #[inline]
    pub fn is_done(&self) -> bool {
        self.bound + self.bindings.len() == self.pods.len()
    }

    /// Gives a row to the pod whose turn it is.
    #[inline(always)]
    pub fn take(&mut self, view: View, row: usize) {
        self.bindings.push((self.next(), view.table.id(row)));
        self.rows.push(row);
        self.counts[row] += 1;
    }

    /// The pods that have been given a row and are not yet bound, each with its node and its row.
    pub fn chosen(&self) -> impl Iterator<Item = (PodId, NodeId, usize)> {
        self.bindings.iter().zip(&self.rows).map(|((pod, node), row)| (*pod, *node, *row))
    }

    /// The same without the rows.
    pub fn bindings(&self) -> &[(PodId, NodeId)] {
        &self.bindings
    }

    /// Only so many of those are to be bound.
    pub fn keep_chosen(&mut self, count: usize) {
        self.bindings.truncate(count);
    }

    #[inline]
    pub fn unwritten(&self, row: usize) -> Unwritten<'_> {
        Unwritten { demand: &self.demand, count: self.counts[row] }
    }

    /// Binds the pods that were given a row since the last time, and says how many they are.
    #[inline]
    pub fn bind(&mut self, draft: &mut Draft) -> usize {
        let count = self.bindings.len();
        draft.bind_batch(&self.bindings, std::slice::from_ref(&self.demand));
        self.bindings.clear();
        self.rows.drain(..).for_each(|row| self.counts[row] = 0);
        self.bound += count;
        count
    }
}

//! Replicas that are given their nodes first, and then written to the cluster together.
//!
//! Binding a pod touches its node's records, which are seldom in a cache. One at a time each of those reads waits for
//! the last; in a batch they overlap, and the choices in between touch only the table's columns.

use std::sync::Arc;

use super::usage_scores::Unwritten;
use crate::cluster::{Change, Demand, Move, NodeId, PodId, View};
use crate::model::Pod;
use crate::rules;

/// Far fewer than a journal keeps, and than a count of 8 bits holds.
const MOST: usize = 128;

/// What batches use again.
#[derive(Default)]
pub struct Scratch {
    pub bindings: Vec<(PodId, NodeId)>,
    rows: Vec<usize>,
    /// How often each row is in `rows`.
    counts: Vec<u8>,
}

pub struct Batch<'a, I> {
    scratch: &'a mut Scratch,
    like: &'a Pod,
    demand: Demand,
    /// The pod whose turn it is, and those that may come after it.
    pod: PodId,
    rest: I,
    /// The latest choice, as the journal will tell it.
    moved: Change,
}

/// Whether a pod is pending, and one batch may hold it with `like`.
#[inline]
pub fn is_replica(pod: &Pod, like: &Pod) -> bool {
    Arc::ptr_eq(&pod.template, &like.template)
        && pod.is_pending()
        && pod.pinned_to.is_none()
        && pod.status.nominated_node.is_none()
}

impl Scratch {
    pub fn clear(&mut self) {
        self.rows.drain(..).for_each(|row| self.counts[row] = 0);
        self.bindings.clear();
    }
}

impl<'a, I: Iterator<Item = PodId>> Batch<'a, I> {
    /// `scratch` must be clear.
    pub fn new(view: View<'a>, scratch: &'a mut Scratch, pod: PodId, rest: I) -> Self {
        scratch.counts.resize(view.table.len(), 0);
        let like = view.snapshot.pod(pod);
        let (node, template) = (NodeId::from_index(0), like.template.clone());
        let moved = Change::Moved(Move { pod, node, stamp: 0, template, terminating: false, sign: 1 });
        Self { scratch, like, demand: Demand::of(like.spec(), view.snapshot.switches()), pod, rest, moved }
    }

    /// Gives a row to the pod whose turn it is, unless binding it there would write more than the pod.
    #[inline]
    pub fn take(&mut self, view: View, row: usize) -> bool {
        let (pod, node) = (self.pod, view.table.id(row));
        if !rules::reserve(view.snapshot, view.snapshot.pod(pod), node).is_empty() {
            return false;
        }
        self.scratch.bindings.push((pod, node));
        self.scratch.rows.push(row);
        self.scratch.counts[row] += 1;
        if let Change::Moved(moved) = &mut self.moved {
            (moved.pod, moved.node, moved.stamp) = (pod, node, view.table.stamp(node));
        }
        true
    }

    /// Turns to the next replica, if there is one, and returns the latest choice.
    #[inline]
    pub fn go_on(&mut self, view: View) -> Option<&Change> {
        (self.scratch.rows.len() < MOST).then_some(())?;
        self.pod =
            self.rest.next().filter(|id| view.snapshot.get_pod(*id).is_some_and(|it| is_replica(it, self.like)))?;
        Some(&self.moved)
    }

    #[inline]
    pub fn unwritten(&self, row: usize) -> Option<Unwritten<'_>> {
        Some(Unwritten { demand: &self.demand, count: self.scratch.counts[row] }).filter(|it| it.count > 0)
    }
}

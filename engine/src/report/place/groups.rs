//! A placement's pods by workload.

use std::ops::{Deref, Range};
use std::sync::Arc;

use hashbrown::HashTable;
use smallvec::SmallVec;

use crate::cluster::hash_of;
use crate::control::{Placement, PodRecord, Rollout, Status, WorkloadRecord, owner_of, ready_replicas};
use crate::model::{Owner, Text, Workload, WorkloadKind};
use crate::report::pods::PodList;

/// One workload's share of a placement, or that of a namespace's pods that have none.
#[derive(Clone, Copy)]
pub(super) struct Group<'a> {
    pub namespace: &'a str,
    /// Empty for bare pods.
    pub kind: &'a str,
    pub name: &'a str,
    /// `None` unless the workload is of a built-in kind.
    built_in: Option<WorkloadKind>,
    /// `None` if the workload was not reconciled.
    pub record: Option<&'a WorkloadRecord>,
    pods: &'a [Range<u32>],
    placement: &'a Placement,
}

impl<'a> Group<'a> {
    fn identity(self) -> [&'a str; 3] {
        [self.namespace, self.kind, self.name]
    }

    pub fn workload(self) -> Option<&'a Arc<Workload>> {
        self.placement.snapshot().find_workload(self.namespace, self.built_in?, self.name)
    }

    pub fn ready(self) -> Option<u32> {
        self.workload().map(|it| ready_replicas(self.placement.snapshot(), it))
    }

    pub fn is_bare(self) -> bool {
        self.kind.is_empty()
    }

    pub fn records(self) -> impl Iterator<Item = &'a PodRecord> {
        self.pods.iter().flat_map(|span| &self.placement.pods[span.start as usize..span.end as usize])
    }

    pub fn rollout(self) -> Option<&'a Rollout> {
        self.record?.rollout.as_ref()
    }

    /// Why its rollout stalled, if it did.
    pub fn stall(self) -> Option<&'a Text> {
        self.rollout()?.stall()
    }
}

/// The workloads that were reconciled, in input order, and then those whose pods were touched.
pub(super) struct Groups<P> {
    placement: P,
    /// Of each group, as positions in `Placement::pods`.
    pods: Vec<SmallVec<[Range<u32>; 1]>>,
    /// The namespace and the owner of each that was not reconciled.
    others: Vec<(Text, Option<Owner>)>,
}

impl<P: Deref<Target = Placement>> Groups<P> {
    pub fn of(placement: P) -> Self {
        let mut groups = Self { pods: vec![SmallVec::new(); placement.workloads.len()], placement, others: Vec::new() };
        let Self { placement, pods, others } = &mut groups;
        let (mut positions, mut position, mut latest) = (HashTable::<u32>::new(), 0, None);
        for (index, record) in placement.pods.iter().enumerate() {
            let pod = placement.glance(record).like;
            if latest.replace((pod.namespace(), &pod.template.owner)) != latest {
                let owner = owner_of(placement.snapshot(), pod);
                let identity = |at| unfilled(placement, others, at).identity();
                let own = owner.map_or([pod.namespace().as_str(), "", ""], |it| [pod.namespace(), &it.kind, &it.name]);
                // Pods mostly come in the order of their workloads.
                let next = (position..pods.len()).take(2).find(|at| identity(*at) == own);
                position = next.or_else(|| find(&mut positions, pods.len(), identity, own)).unwrap_or(pods.len());
                if position == pods.len() {
                    others.push((pod.namespace().clone(), owner.cloned()));
                    pods.push(SmallVec::new());
                }
            }
            match pods[position].last_mut() {
                Some(span) if span.end as usize == index => span.end += 1,
                _ => pods[position].push(index as u32..index as u32 + 1),
            }
        }
        groups
    }

    pub fn len(&self) -> usize {
        self.pods.len()
    }

    #[inline]
    pub fn get(&self, at: usize) -> Group<'_> {
        Group { pods: &self.pods[at], ..unfilled(&self.placement, &self.others, at) }
    }
}

/// A group without its pods.
#[inline]
fn unfilled<'a>(placement: &'a Placement, others: &'a [(Text, Option<Owner>)], at: usize) -> Group<'a> {
    let record = placement.workloads.get(at);
    let (namespace, kind, name, built_in) = match record.map(|it| &it.key) {
        Some(key) => (&key.namespace, key.kind.as_str(), key.name.as_str(), Some(key.kind)),
        None => match &others[at - placement.workloads.len()] {
            (namespace, Some(it)) => (namespace, it.kind.as_str(), it.name.as_str(), it.workload_kind()),
            (namespace, None) => (namespace, "", "", None),
        },
    };
    Group { namespace, kind, name, built_in, record, pods: &[], placement }
}

/// Among so many groups. It first adds to `positions` those that are not there yet.
fn find<'a>(
    positions: &mut HashTable<u32>,
    count: usize,
    identity: impl Fn(usize) -> [&'a str; 3],
    wanted: [&str; 3],
) -> Option<usize> {
    let hash = |at: &u32| hash_of(identity(*at as usize));
    positions.reserve(count - positions.len(), hash);
    (positions.len() as u32..count as u32).for_each(|at| _ = positions.insert_unique(hash(&at), at, hash));
    positions.find(hash_of(wanted), |at| identity(*at as usize) == wanted).map(|at| *at as usize)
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

//! What has been applied, and awaits the controllers.

use std::collections::BTreeSet;
use std::sync::Arc;

use ahash::AHashMap;

use crate::cluster::Snapshot;
use crate::input::kinds::{ResourceKey, Resources};
use crate::model::{Key, RejectedWrite, Release, Workload, WorkloadKey, WorkloadKind};

/// What was applied and not yet acted on, so that placing costs only as much as has changed.
#[derive(Clone, Default)]
pub(super) struct Backlog {
    workloads: AHashMap<WorkloadKey, Applied>,
    applied: u64,
    /// Claims that await admission.
    pub claims: Vec<Key>,
    /// Budgets that came without a status.
    pub budgets: Vec<Key>,
    /// Those with hooks to run.
    pub releases: Vec<Release>,
    pub rejected: Vec<RejectedWrite>,
    /// ReplicaSets that own pods, are absent, and belong to no Deployment so far.
    pub absent_sets: BTreeSet<Key>,
    /// Custom resources, which later ones are compared with.
    pub resources: Arc<Resources>,
    /// Those among them that take their template from a Deployment.
    pub borrowers: BTreeSet<ResourceKey>,
}

/// A workload that may lack pods, or have too many or the wrong ones.
#[derive(Clone)]
pub(super) struct Applied {
    /// Its place in the input among workloads.
    order: u64,
    /// Its place among pods: it follows those with a lower sequence number.
    pub sequence: u64,
    /// The version that its pods were made for, if another has replaced it.
    pub earlier: Option<Arc<Workload>>,
    pub changed: bool,
}

impl Applied {
    /// For a place that was [reserved](Backlog::reserve): that of the workload with so many before it.
    pub fn followed_by(&self, count: usize) -> Self {
        Self { order: self.order + count as u64, ..self.clone() }
    }
}

impl Backlog {
    pub fn get(&self, key: &WorkloadKey) -> Option<&Applied> {
        self.workloads.get(key)
    }

    /// The workload's entry, which goes behind everything that `snapshot` holds if it is new.
    pub fn add(&mut self, key: &WorkloadKey, snapshot: &Snapshot) -> &mut Applied {
        self.applied += 1;
        let entry = Applied { order: self.applied, sequence: snapshot.next_sequence(), earlier: None, changed: false };
        self.workloads.entry(key.clone()).or_insert(entry)
    }

    pub fn expect_workloads(&mut self, more: usize) {
        self.workloads.reserve(more);
    }

    pub fn remove(&mut self, key: &WorkloadKey) {
        self.workloads.remove(key);
    }

    pub fn add_all(&mut self, kind: WorkloadKind, snapshot: &Snapshot) {
        let workloads = snapshot.workloads().filter(|workload| workload.key.kind == kind);
        workloads.for_each(|it| _ = self.add(&it.key, snapshot));
    }

    /// As [`Self::add`], but one that is already there also moves to the back.
    pub fn push(&mut self, key: &WorkloadKey, snapshot: &Snapshot) -> &mut Applied {
        let order = self.applied + 1;
        let entry = self.add(key, snapshot);
        (entry.order, entry.sequence) = (order, snapshot.next_sequence());
        entry
    }

    /// A place in the input for the workloads of a custom resource, with room for more than it may have.
    pub fn reserve(&mut self, snapshot: &Snapshot) -> Applied {
        let order = self.applied + 1;
        self.applied += 1 << 20;
        Applied { order, sequence: snapshot.next_sequence(), earlier: None, changed: false }
    }

    /// Gives a workload the place in the input that `earlier` had.
    pub fn restore(&mut self, key: &WorkloadKey, earlier: &Applied) {
        if let Some(entry) = self.workloads.get_mut(key) {
            (entry.order, entry.sequence) = (earlier.order, earlier.sequence);
        }
    }

    pub fn in_order(&self) -> Vec<(&WorkloadKey, &Applied)> {
        let mut workloads: Vec<_> = self.workloads.iter().collect();
        workloads.sort_unstable_by_key(|(_, entry)| entry.order);
        workloads
    }

    /// What still holds once every entry and claim has been seen to.
    pub fn cleared(&self) -> Self {
        let (resources, borrowers) = (self.resources.clone(), self.borrowers.clone());
        Self { absent_sets: self.absent_sets.clone(), resources, borrowers, ..Self::default() }
    }
}

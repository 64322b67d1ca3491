//! Which workloads have something to do, as the journal and the API server's deletions tell.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::backlog::Backlog;
use super::controllers::{self, SyncState};
use super::hooks::Helm;
use super::owners::{Mobility, is_stateful, mobility, workload_above};
use super::record::PodRecord;
use super::server::WatchEvent;
use crate::cluster::{Change, Draft, NameIndex, NodeChange, Snapshot, hash_of};
use crate::model::{Pod, PodTemplate, Text, WorkloadKey};

#[derive(Clone, Default)]
pub(super) struct WorkQueue {
    pub backlog: Arc<Backlog>,
    pub has_backlog: bool,
    /// The topmost workloads that have been synced or are about to be, in input order.
    pub items: Vec<Item>,
    pub index: NameIndex,
    pub due: BTreeSet<usize>,
    /// By namespace, the items that a quota has refused.
    pub over_quota: BTreeMap<Text, BTreeSet<usize>>,
    /// How many items are unfinished, and so watch their pods.
    pub watchers: usize,
    /// Deleted pods whose controllers the input lacks.
    pub orphans: Vec<Pod>,
    /// Pods without a workload that admission refused.
    pub refused: Vec<PodRecord>,
    /// How many of those `newly_unplaced` has given, and the items that it must look at again.
    pub reported: usize,
    pub synced: Vec<usize>,
    /// Workloads whose victims were not replaced.
    pub preempted: BTreeSet<WorkloadKey>,
    pub skips_used_names: bool,
    pub helm: Helm,
    /// What `newly_awaited_hook` gave last.
    pub reported_hook: Option<usize>,
    pub cursor: u64,
}

#[derive(Clone)]
pub(super) struct Item {
    pub key: WorkloadKey,
    pub state: SyncState,
    /// What it waits for. It has more to do once a pod of its own is placed, ready or gone.
    pub unfinished: Option<Text>,
    /// `newly_unplaced` has told that it is refused.
    pub is_reported: bool,
}

impl WorkQueue {
    pub fn reserve(&mut self, items: usize) {
        self.items.reserve(items.saturating_sub(self.items.len()));
        self.index.reserve(items.saturating_sub(self.items.len()));
    }

    fn find(&self, key: &WorkloadKey) -> Option<usize> {
        self.find_hashed(hash_of(key), key)
    }

    fn find_hashed(&self, hash: u64, key: &WorkloadKey) -> Option<usize> {
        self.index.find(hash, |item| self.items[item as usize].key == *key).map(|item| item as usize)
    }

    pub fn item(&mut self, key: &WorkloadKey) -> usize {
        let hash = hash_of(key);
        self.find_hashed(hash, key).unwrap_or_else(|| {
            let (state, unfinished, is_reported) = Default::default();
            self.index.insert(hash, self.items.len() as u32);
            self.items.push(Item { key: key.clone(), state, unfinished, is_reported });
            self.items.len() - 1
        })
    }

    pub fn item_above(&self, snapshot: &Snapshot, template: &PodTemplate) -> Option<usize> {
        self.find(&workload_above(snapshot, template)?.key)
    }

    pub fn wake(&mut self, key: &WorkloadKey) -> &mut Item {
        let item = self.item(key);
        self.due.insert(item);
        &mut self.items[item]
    }

    /// For a queue that is restored or emptied together with its cluster, and so need not read what came between.
    pub fn pass_over_journal(&mut self, draft: &Draft) {
        self.cursor = draft.journal().end();
    }

    /// Wakes those that the changes bear on, or that they may if some are forgotten.
    pub fn read_journal(&mut self, draft: &Draft) {
        let cursor = self.cursor;
        let Some(changes) = draft.journal().read(&mut self.cursor) else {
            let watching = (0..self.items.len()).filter(|item| self.items[*item].unfinished.is_some());
            self.due.extend(watching);
            if draft.journal().has_node_changes(cursor) {
                draft.daemon_sets().for_each(|set| _ = self.wake(&set.key));
            }
            return;
        };
        let mut latest = None::<&Arc<PodTemplate>>;
        for change in changes {
            let template = match change {
                Change::Node(node) => {
                    self.wake_daemon_sets(draft, node);
                    None
                }
                _ if self.watchers == 0 => None,
                Change::Moved(moved) => Some(&moved.template),
                Change::Status(pod) => draft.get_pod(*pod).map(|pod| &pod.template),
                _ => None,
            };
            if let Some(template) = template.filter(|it| latest.is_none_or(|latest| !Arc::ptr_eq(latest, it))) {
                self.wake_watcher(draft, template);
                latest = Some(template);
            }
        }
    }

    fn wake_watcher(&mut self, snapshot: &Snapshot, template: &PodTemplate) {
        let item = self.item_above(snapshot, template).filter(|item| self.items[*item].unfinished.is_some());
        self.due.extend(item);
    }

    fn wake_daemon_sets(&mut self, snapshot: &Snapshot, NodeChange { before, after, .. }: &NodeChange) {
        for set in snapshot.daemon_sets() {
            let is_watching = || self.find(&set.key).is_some_and(|item| self.items[item].unfinished.is_some());
            if after.as_ref().is_some_and(|it| controllers::is_affected(set, before.as_deref(), it)) || is_watching() {
                self.wake(&set.key);
            }
        }
    }

    pub fn take_event(&mut self, snapshot: &Snapshot, event: WatchEvent) {
        match event {
            WatchEvent::Available(template) => self.wake_watcher(snapshot, &template),
            WatchEvent::Deleted { pod, is_gone } => {
                let is_vacant = if is_stateful(&pod) { is_gone } else { pod.is_active() };
                match workload_above(snapshot, &pod.template) {
                    Some(workload) => _ = self.wake(&workload.key),
                    None if is_vacant && mobility(&pod) == Mobility::Movable => self.orphans.push(*pod),
                    None => {}
                }
            }
            WatchEvent::Preempted(template) => {
                self.preempted.extend(workload_above(snapshot, &template).map(|workload| workload.key.clone()))
            }
            WatchEvent::QuotaReleased(namespace) => {
                self.due.extend(self.over_quota.remove(&namespace).into_iter().flatten())
            }
        }
    }
}

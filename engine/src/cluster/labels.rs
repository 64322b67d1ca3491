//! The node table's labels, each indexed when a rule first names it.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use ahash::{HashMap, HashSet};

use super::topology::Topology;
use crate::model::{Node, Text, names};

/// A rule keeps this and not the topology, so that a new node can be added to that in place.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct TopologyId(usize);

const FIRST: usize = 6;

#[derive(Default)]
pub struct LabelIndex {
    /// Each with the key that it was made for. The first few, which are mostly all, are read without a lock.
    first: [OnceLock<(Option<Text>, Topology)>; FIRST],
    later: boxcar::Vec<Topology>,
    by_key: Mutex<HashMap<Text, TopologyId>>,
    /// Only if two nodes have one hostname.
    by_host: OnceLock<TopologyId>,
    /// Once a rule has named a key that no node has: every key that some node has, and the topology of all others.
    known: OnceLock<(HashSet<Text>, TopologyId)>,
}

impl Clone for LabelIndex {
    fn clone(&self) -> Self {
        // Another holder may be indexing a key, and adds its topology only under this lock.
        let by_key = self.by_key.lock().unwrap_or_else(PoisonError::into_inner);
        let (by_host, known) = (self.by_host.clone(), self.known.clone());
        Self {
            first: self.first.clone(),
            later: self.later.clone(),
            by_key: Mutex::new(by_key.clone()),
            by_host,
            known,
        }
    }
}

impl LabelIndex {
    #[inline(always)]
    pub fn get(&self, id: TopologyId) -> &Topology {
        self.first.get(id.0).and_then(OnceLock::get).map_or_else(|| &self.later[id.0 - FIRST], |(_, topology)| topology)
    }

    pub fn by_key(&self, key: &Text, nodes: &[Arc<Node>], capacity: usize) -> TopologyId {
        let first = self.first.iter().map_while(OnceLock::get).position(|(held, _)| held.as_ref() == Some(key));
        first.map_or_else(|| self.find_or_add(key, nodes, capacity), TopologyId)
    }

    fn find_or_add(&self, key: &Text, nodes: &[Arc<Node>], capacity: usize) -> TopologyId {
        let mut by_key = self.by_key.lock().unwrap_or_else(PoisonError::into_inner);
        let unknown = || self.known.get().filter(|(keys, _)| !keys.contains(key)).map(|(_, unlabelled)| unlabelled);
        if let Some(id) = by_key.get(key).or_else(unknown) {
            return *id;
        }
        let id = self.add(Some(key), Topology::new(capacity, nodes.iter().map(|node| node.labels.get(key))));
        let is_empty = |id: &TopologyId| self.get(*id).domain_count() == 0;
        // A few such keys are usual, and cheaper to index than all keys are to list.
        if self.known.get().is_none() && is_empty(&id) && by_key.values().filter(|id| is_empty(id)).count() >= 8 {
            let keys = nodes.iter().flat_map(|node| node.labels.iter().map(|(key, _)| key.clone()));
            return self.known.get_or_init(|| (keys.collect(), id)).1;
        }
        *by_key.entry(key.clone()).or_insert(id)
    }

    pub fn by_host(&self, nodes: &[Arc<Node>], capacity: usize) -> TopologyId {
        let by_label = self.by_key(&names::HOSTNAME, nodes, capacity);
        let split = || {
            let _adding = self.by_key.lock();
            self.add(None, self.get(by_label).split(capacity))
        };
        if self.get(by_label).is_per_row() { by_label } else { *self.by_host.get_or_init(split) }
    }

    /// Takes in the labels of a row that is new or has changed. If it cannot, the index must be dropped.
    pub fn follow(&mut self, row: usize, node: &Node) -> bool {
        let is_split = self.by_host.get().is_some_and(|id| !self.get(*id).has_row(row));
        let mut follows = |id: &TopologyId, value| {
            let first = self.first.get_mut(id.0).and_then(OnceLock::get_mut).map(|(_, topology)| topology);
            first.or_else(|| self.later.get_mut(id.0 - FIRST)).is_some_and(|it| it.follow(row, value))
        };
        let by_key = self.by_key.get_mut().unwrap_or_else(PoisonError::into_inner);
        !is_split
            && by_key.iter().all(|(key, id)| follows(id, node.labels.get(key)))
            && (self.known.get())
                .is_none_or(|(keys, id)| node.labels.iter().all(|(key, _)| keys.contains(key)) && follows(id, None))
    }

    /// The caller must hold the lock.
    fn add(&self, key: Option<&Text>, topology: Topology) -> TopologyId {
        let Some(free) = self.first.iter().position(|held| held.get().is_none()) else {
            return TopologyId(FIRST + self.later.push(topology));
        };
        self.first[free].get_or_init(|| (key.cloned(), topology));
        TopologyId(free)
    }
}

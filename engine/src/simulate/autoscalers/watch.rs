//! What an autoscaler keeps for each node, worked out again only for those that have changed.

use ahash::AHashMap;

use crate::cluster::{Change, Draft, NodeId, Snapshot};
use crate::simulate::clock::Time;

pub struct Watch<T> {
    cursor: u64,
    /// With when each last changed.
    changed: AHashMap<NodeId, Time>,
    /// When the journal last forgot what had not been read.
    lost: Option<Time>,
    /// By id, each with its node's stamp.
    nodes: Vec<Option<(u64, T)>>,
}

impl<T> Watch<T> {
    pub fn new(draft: &Draft) -> Self {
        Self { cursor: draft.journal().end(), changed: AHashMap::new(), lost: Some(Time::ZERO), nodes: Vec::new() }
    }

    /// Says whether anything has changed.
    pub fn follow(&mut self, draft: &Draft, now: Time) -> bool {
        let Some(changes) = draft.journal().read(&mut self.cursor) else {
            self.forget(now);
            return true;
        };
        for change in changes {
            match change {
                Change::Moved(moved) => _ = self.changed.insert(moved.node, now),
                Change::Node(node) => _ = self.changed.insert(node.id, now),
                _ => {}
            }
        }
        !changes.is_empty()
    }

    /// Takes every node to have changed.
    pub fn forget(&mut self, now: Time) {
        self.lost = self.lost.filter(|_| self.nodes.is_empty()).or(Some(now));
    }

    /// After a forecast, which changes nothing.
    pub fn pass_over(&mut self, draft: &Draft) {
        self.cursor = draft.journal().end();
    }

    /// `make` is given what was kept for the node, and when that may last have changed.
    pub fn refresh(&mut self, snapshot: &Snapshot, mut make: impl FnMut(NodeId, Option<T>, Time) -> T) {
        if let Some(time) = self.lost.take() {
            self.changed.extend(snapshot.nodes().map(|(id, _)| (id, time)));
        }
        self.nodes.resize_with(self.nodes.len().max(snapshot.node_id_limit()), || None);
        for (id, time) in self.changed.drain().filter(|(id, _)| snapshot.get_node(*id).is_some()) {
            let (slot, stamp) = (&mut self.nodes[id.index()], snapshot.node_stamp(id));
            let kept = slot.take().filter(|(own, _)| *own == stamp).map(|(_, kept)| kept);
            *slot = Some((stamp, make(id, kept, time)));
        }
    }
}

impl<T> std::ops::Index<NodeId> for Watch<T> {
    type Output = T;

    fn index(&self, id: NodeId) -> &T {
        &self.nodes[id.index()].as_ref().expect("it has been refreshed since the node came").1
    }
}

impl<T> std::ops::IndexMut<NodeId> for Watch<T> {
    fn index_mut(&mut self, id: NodeId) -> &mut T {
        &mut self.nodes[id.index()].as_mut().expect("it has been refreshed since the node came").1
    }
}

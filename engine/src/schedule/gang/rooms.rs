//! How many pods of one shape each node has room for, at most. The counts and the domains follow the journal.

use std::sync::Arc;

use ahash::HashMap;

use super::domains::{Domains, Level};
use crate::cluster::{Change, Draft, NodeId, Snapshot};
use crate::kernels::Bits;
use crate::model::{HyperNode, ResourceClaim};
use crate::rules::{self, Footprint};

#[derive(Default)]
pub struct Rooms {
    domains: HashMap<Level, Arc<Domains>>,
    /// The one used last comes last.
    shapes: Vec<Shape>,
    cursor: u64,
}

struct Shape {
    footprint: Footprint,
    /// Its eligible rows, and the same by node id.
    rows: Bits,
    nodes: Bits,
    counts: Arc<Vec<u16>>,
    /// The nodes whose pods have changed since they were counted.
    stale: Bits,
}

impl Rooms {
    const MOST_SHAPES: usize = 32;

    pub(super) fn follow(&mut self, draft: &Draft) {
        let Some(changes) = draft.journal().read(&mut self.cursor) else {
            return *self = Self { cursor: self.cursor, ..Self::default() };
        };
        for change in changes {
            match change {
                Change::Moved(moved) => self.shapes.iter_mut().for_each(|it| it.stale.set(moved.node.index(), true)),
                Change::Node(_) => (self.domains, self.shapes) = Default::default(),
                _ if change.object::<HyperNode>().is_some() => self.domains.clear(),
                // A claim changes as its pod moves.
                Change::Object(_) if change.object::<ResourceClaim>().is_none() => {
                    self.shapes.retain(|it| it.footprint.slots.is_empty());
                }
                _ => {}
            }
        }
    }

    pub(super) fn domains(&mut self, snapshot: &Snapshot, level: &Level) -> Arc<Domains> {
        self.domains.entry(level.clone()).or_insert_with(|| Arc::new(Domains::new(snapshot, level))).clone()
    }

    /// By node id. `rows` are those that are eligible, and `node_in` gives the node of each.
    pub(super) fn counts(
        &mut self,
        snapshot: &Snapshot,
        footprint: Footprint,
        rows: Bits,
        node_in: impl Fn(usize) -> NodeId,
    ) -> Arc<Vec<u16>> {
        match self.shapes.iter().rposition(|it| it.footprint == footprint && it.rows == rows) {
            Some(at) => self.shapes[at..].rotate_left(1),
            None => {
                self.shapes.drain(..self.shapes.len().saturating_sub(Self::MOST_SHAPES));
                let nodes = Bits::of(snapshot.node_id_limit(), rows.iter().map(|row| node_in(row).index()));
                let counts = Arc::new(vec![0; snapshot.node_id_limit()]);
                self.shapes.push(Shape { footprint, rows, stale: nodes.clone(), nodes, counts });
            }
        }
        let Shape { footprint, nodes, counts, stale, .. } = self.shapes.last_mut().expect("one was just put there");
        for index in stale.iter().filter(|index| nodes.has(*index)) {
            Arc::make_mut(counts)[index] =
                count(footprint, |name| rules::free(snapshot, NodeId::from_index(index), name));
        }
        stale.clear();
        counts.clone()
    }
}

/// How many pods with this footprint fit into what is `free`.
pub fn count(footprint: &Footprint, free: impl Fn(&str) -> i64) -> u16 {
    let most = if footprint.is_one_per_node { 1 } else { u16::MAX.into() };
    let each = footprint.amounts().filter(|(_, amount)| *amount > 0).map(|(name, amount)| free(name) / amount);
    each.fold(most, i64::min).max(0) as u16
}

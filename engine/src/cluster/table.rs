//! The nodes as rows in name order, with the columns and bitsets that placement sweeps.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use ahash::{HashMap, HashSet};

use super::amounts::Amounts;
use super::{NodeId, Snapshot, Topology, Usage};
use crate::kernels::{Bits, Isa};
use crate::model::{Node, Taint, Text, names};

/// Derived from a snapshot, and told of its changes.
///
/// A node that goes leaves its row behind and takes it again if it returns, so a what-if rebuilds nothing.
#[derive(Default)]
pub struct NodeTable {
    nodes: Vec<Arc<Node>>,
    ids: Vec<NodeId>,
    /// By node id, or [`Self::NO_ROW`].
    rows: Vec<u32>,
    present: Bits,
    cordoned: Bits,
    /// The rows that have each taint.
    taints: BTreeMap<Taint, Vec<u32>>,
    has_images: bool,
    amounts: Amounts,
    labels: LabelIndex,
}

/// Each label is indexed when a rule first names it.
#[derive(Default)]
struct LabelIndex {
    by_key: Mutex<HashMap<Text, Arc<Topology>>>,
    by_host: OnceLock<Arc<Topology>>,
    /// Once a rule has named a key that no node has: every key that some node has, and the topology of all others.
    known: OnceLock<(HashSet<Text>, Arc<Topology>)>,
}

impl NodeTable {
    const NO_ROW: u32 = u32::MAX;

    pub fn new(snapshot: &Snapshot) -> Self {
        let len = snapshot.node_count();
        let (ids, nodes): (Vec<_>, _) = snapshot.nodes().map(|(id, node)| (id, node.clone())).unzip();
        let (rows, amounts) = (vec![Self::NO_ROW; snapshot.node_id_limit()], Amounts::new(len));
        let (present, cordoned) = (Bits::none(len), Bits::none(len));
        let mut table = Self { nodes, ids, rows, present, cordoned, amounts, ..Self::default() };
        (0..len).for_each(|row| table.enter(snapshot, row, table.ids[row]));
        table
    }

    /// Follows nodes that came, went or changed. Rows keep their numbers only if none is new.
    pub fn update(&mut self, snapshot: &Snapshot, changed: &[NodeId]) {
        self.rows.resize(snapshot.node_id_limit(), Self::NO_ROW);
        for id in changed {
            if let Some(row) = self.row_of(*id) {
                self.leave(row);
            }
        }
        for id in changed {
            let Some(node) = snapshot.get_node(*id).filter(|_| self.row_of(*id).is_none()) else { continue };
            let Ok(row) = self.nodes.binary_search_by(|held| held.name.cmp(&node.name)) else {
                return *self = Self::new(snapshot);
            };
            if self.nodes[row].labels != node.labels {
                self.labels = LabelIndex::default();
            }
            self.nodes[row] = node.clone();
            self.enter(snapshot, row, *id);
        }
        if snapshot.node_count() < self.len() / 2 {
            *self = Self::new(snapshot);
        }
    }

    fn enter(&mut self, snapshot: &Snapshot, row: usize, id: NodeId) {
        let node = &self.nodes[row];
        (self.ids[row], self.rows[id.index()]) = (id, row as u32);
        self.present.set(row, true);
        self.cordoned.set(row, node.unschedulable);
        for taint in &node.taints {
            let rows = self.taints.entry(taint.clone()).or_default();
            rows.insert(rows.partition_point(|held| (*held as usize) < row), row as u32);
        }
        self.has_images |= !node.images.is_empty();
        self.amounts.resize(row, snapshot.usage(id));
    }

    fn leave(&mut self, row: usize) {
        self.rows[self.ids[row].index()] = Self::NO_ROW;
        self.present.set(row, false);
        for taint in &self.nodes[row].taints {
            let rows = self.taints.get_mut(taint).expect("the taint was entered");
            rows.remove(rows.partition_point(|held| (*held as usize) < row));
            if rows.is_empty() {
                self.taints.remove(taint);
            }
        }
    }

    /// Follows a pod that came to a node or left it, and returns the node's row.
    #[inline]
    pub fn refresh(&mut self, snapshot: &Snapshot, id: NodeId) -> Option<usize> {
        let row = self.row_of(id)?;
        self.amounts.refresh(row, snapshot.usage(id));
        Some(row)
    }

    /// Keeps a column of what is free of `resource` from now on.
    pub fn track(&mut self, snapshot: &Snapshot, resource: &Text) {
        self.amounts.track(resource, self.present.iter().map(|row| (row, snapshot.usage(self.ids[row]))));
    }

    /// The number of rows, which is the length of every set of them.
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    /// The rows that have a node.
    pub fn present(&self) -> &Bits {
        &self.present
    }

    #[inline]
    pub fn id(&self, row: usize) -> NodeId {
        self.ids[row]
    }

    pub fn node(&self, row: usize) -> &Arc<Node> {
        &self.nodes[row]
    }

    /// `None` unless the node is present.
    #[inline]
    pub fn row_of(&self, id: NodeId) -> Option<usize> {
        self.rows.get(id.index()).filter(|row| **row != Self::NO_ROW).map(|row| *row as usize)
    }

    pub fn cordoned(&self) -> &Bits {
        &self.cordoned
    }

    /// Each taint with its rows.
    pub fn taints(&self) -> impl Iterator<Item = (&Taint, impl Iterator<Item = usize>)> {
        self.taints.iter().map(|(taint, rows)| (taint, rows.iter().map(|row| *row as usize)))
    }

    /// False only if no node lists an image.
    pub fn has_images(&self) -> bool {
        self.has_images
    }

    pub fn amounts(&self) -> &Amounts {
        &self.amounts
    }

    /// It has the rows of absent nodes too.
    pub fn topology(&self, key: &Text) -> Arc<Topology> {
        let lock = || self.labels.by_key.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(topology) = lock().get(key) {
            return topology.clone();
        }
        if let Some((_, empty)) = self.labels.known.get().filter(|(keys, _)| !keys.contains(key)) {
            return empty.clone();
        }
        let topology = Arc::new(Topology::new(self.nodes.iter().map(|node| node.labels.get(key))));
        if topology.domain_count() == 0 && lock().values().any(|other| other.domain_count() == 0) {
            let keys = || self.nodes.iter().flat_map(|node| node.labels.iter().map(|(key, _)| key.clone())).collect();
            self.labels.known.get_or_init(|| (keys(), topology.clone()));
        }
        lock().entry(key.clone()).or_insert(topology).clone()
    }

    /// Each node that has a hostname label as a domain of its own, even if another has the same value.
    pub fn hosts(&self) -> Arc<Topology> {
        let split = || {
            let by_label = self.topology(&names::HOSTNAME);
            if by_label.is_per_row() { by_label } else { Arc::new(by_label.split()) }
        };
        self.labels.by_host.get_or_init(split).clone()
    }
}

/// A snapshot beside its table, and the instructions to sweep it with.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub snapshot: &'a Snapshot,
    pub table: &'a NodeTable,
    pub isa: Isa,
}

impl<'a> View<'a> {
    #[inline]
    pub fn usage(self, row: usize) -> &'a Usage {
        self.snapshot.usage(self.table.id(row))
    }

    pub fn row_named(self, name: &str) -> Option<usize> {
        self.table.row_of(self.snapshot.find_node(name)?)
    }

    pub fn no_rows(self) -> Bits {
        Bits::none(self.table.len())
    }
}

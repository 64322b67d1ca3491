//! The nodes as rows, with the columns and bitsets that placement sweeps.

use std::collections::BTreeMap;
use std::sync::Arc;

use ahash::HashMap;

use super::columns::ResourceColumns;
use super::device_rows::DeviceRows;
use super::journal::{Change, Move, NodeChange};
use super::labels::{LabelIndex, TopologyId};
use super::{NodeId, Snapshot, Topology, Usage};
use crate::kernels::{Bits, Isa};
use crate::model::{CsiNode, Node, Shared, Taint, Text, VolumeAttachment, unshared};

/// The ranks of rows in name order are this many bits apart, and those of late rows fall in between.
const RANK_SHIFT: u32 = 42;

/// Derived from a snapshot, and told of its changes, each of which touches one row.
///
/// Rows are in name order, which is how ties are broken, and then come the *late* ones that were added since. A node
/// that goes leaves its row behind and takes it again if it returns. A clone shares what only a node's change writes.
#[derive(Clone, Default)]
pub struct NodeTable {
    nodes: Shared<Vec<Arc<Node>>>,
    ids: Shared<Vec<NodeId>>,
    /// How many rows are in name order, and how many there is room for.
    sorted: usize,
    capacity: usize,
    late: BTreeMap<Text, usize>,
    late_ranks: Vec<u64>,
    /// By node id, the stamp and the row of the node that is present. No node has the stamp 0.
    rows: Shared<Vec<(u64, u32)>>,
    /// By stamp, the rows of nodes that have gone.
    departed: HashMap<u64, u32>,
    present: Bits,
    cordoned: Bits,
    /// The rows that have each taint.
    taints: BTreeMap<Taint, Vec<u32>>,
    has_images: bool,
    labels: Shared<LabelIndex>,
    label_version: u64,
    columns: ResourceColumns,
    devices: DeviceRows,
    /// The rows whose columns are behind their pods, each with whether just cpu and memory are, and behind their node.
    moved: Vec<(u32, bool)>,
    resized: Vec<u32>,
}

impl NodeTable {
    /// With room for late rows if the cluster `grows`.
    pub fn new(snapshot: &Snapshot, grows: bool) -> Self {
        let (ids, nodes): (Vec<_>, Vec<_>) = snapshot.nodes().map(|(id, node)| (id, node.clone())).unzip();
        let sorted = nodes.len();
        let capacity = if grows { sorted + sorted / 8 + 64 } else { sorted };
        let (present, cordoned) = (Bits::none(capacity), Bits::none(capacity));
        let columns = ResourceColumns::new(capacity, snapshot.switches().balance_scores_change);
        let mut table = Self {
            nodes: nodes.into(),
            ids: ids.into(),
            sorted,
            capacity,
            present,
            cordoned,
            columns,
            ..Self::default()
        };
        (0..sorted).for_each(|row| table.enter(row, table.ids[row], snapshot.node_stamp(table.ids[row])));
        table.refresh(snapshot);
        table
    }

    /// Says whether it could follow the change. If not, a new table is needed.
    #[inline]
    pub fn follow(&mut self, snapshot: &Snapshot, change: &Change) -> bool {
        match change {
            Change::Moved(moved) => _ = self.follow_move(moved),
            Change::Node(change) => return self.follow_node(change),
            Change::Object(_) => {
                let attached = change.object::<VolumeAttachment>().map(|attachment| &attachment.node);
                let name = change.object::<CsiNode>().map(|drivers| &drivers.name).or(attached);
                self.resized.extend(name.and_then(|name| self.row_of(snapshot.find_node(name)?)).map(|row| row as u32));
                let row_of = |name: &str| Some(self.rows.get(snapshot.find_node(name)?.index())?.1 as usize);
                self.devices.follow(snapshot, change, row_of);
            }
            Change::Pending(_) | Change::Status(_) | Change::Unnominated(_) => {}
        }
        true
    }

    /// Returns its row.
    #[inline(always)]
    pub fn follow_move(&mut self, moved: &Move) -> usize {
        let row = self.row_stamped(moved.node, moved.stamp);
        self.moved.push((row as u32, moved.is_plain));
        row
    }

    fn follow_node(&mut self, NodeChange { id, stamp, before, after }: &NodeChange) -> bool {
        let left = before.as_ref().map(|_| self.leave(*id));
        let Some(node) = after else {
            self.departed.extend(left.map(|row| (*stamp, row as u32)));
            return self.departed.len() <= self.capacity / 2 + 16;
        };
        let Some(row) = left.or_else(|| self.row_for(node, *id)) else { return false };
        unshared(&mut self.nodes)[row] = node.clone();
        if !unshared(&mut self.labels).follow(row, node) {
            (self.labels, self.label_version) = (Shared::default(), self.label_version + 1);
        }
        self.enter(row, *id, *stamp);
        true
    }

    /// The row that the node's name has had, or else a new one if there is room.
    fn row_for(&mut self, node: &Arc<Node>, id: NodeId) -> Option<usize> {
        let gap = match self.row_ever_named(&node.name) {
            Ok(row) => return Some(row),
            Err(gap) => gap as u64,
        };
        let rank = |(_, row): (_, &usize)| self.rank(*row);
        let low = self.late.range::<Text, _>(..&node.name).next_back().map_or(0, rank).max(gap << RANK_SHIFT);
        let high = self.late.range::<Text, _>(&node.name..).next().map_or(u64::MAX, rank).min((gap + 1) << RANK_SHIFT);
        // New names mostly rise, so most of the interval is left for those to come.
        let (row, step) = (self.nodes.len(), (high - low) / 32);
        (row < self.capacity && step > 0).then(|| {
            self.late.insert(node.name.clone(), row);
            self.late_ranks.push(low + step);
            unshared(&mut self.nodes).push(node.clone());
            unshared(&mut self.ids).push(id);
            row
        })
    }

    /// The error is how many of the sorted rows come before the name.
    fn row_ever_named(&self, name: &Text) -> Result<usize, usize> {
        let sorted = self.nodes[..self.sorted].binary_search_by(|held| held.name.cmp(name));
        sorted.or_else(|gap| self.late.get(name).copied().ok_or(gap))
    }

    fn enter(&mut self, row: usize, id: NodeId, stamp: u64) {
        let node = &self.nodes[row];
        let rows = unshared(&mut self.rows);
        rows.resize(rows.len().max(id.index() + 1), (0, 0));
        (unshared(&mut self.ids)[row], rows[id.index()]) = (id, (stamp, row as u32));
        self.present.set(row, true);
        self.cordoned.set(row, node.unschedulable);
        for taint in &node.taints {
            let rows = self.taints.entry(taint.clone()).or_default();
            rows.insert(rows.partition_point(|held| (*held as usize) < row), row as u32);
        }
        self.has_images |= !node.images.is_empty();
        self.devices.note(row);
        self.resized.push(row as u32);
    }

    fn leave(&mut self, id: NodeId) -> usize {
        let row = std::mem::take(&mut unshared(&mut self.rows)[id.index()]).1 as usize;
        self.present.set(row, false);
        for taint in &self.nodes[row].taints {
            let rows = self.taints.get_mut(taint).expect("the taint was entered");
            rows.remove(rows.partition_point(|held| (*held as usize) < row));
            if rows.is_empty() {
                self.taints.remove(taint);
            }
        }
        row
    }

    /// Brings the columns up to date, once it has followed every change.
    #[inline]
    pub fn refresh(&mut self, snapshot: &Snapshot) {
        let Self { columns, ids, nodes, present, moved, .. } = self;
        let usage = |row: usize| snapshot.usage(ids[row]);
        for row in self.resized.drain(..).map(|row| row as usize).filter(|row| present.has(*row)) {
            columns.resize(row, usage(row), attach_limit(snapshot, &nodes[row]));
        }
        if moved.len() > ids.len() {
            moved.clear();
            moved.extend(present.iter().map(|row| (row as u32, false)));
        }
        for (row, is_plain) in moved.drain(..).map(|(row, it)| (row as usize, it)).filter(|(row, _)| present.has(*row))
        {
            columns.refresh(row, usage(row), is_plain);
        }
    }

    /// Starts a column for a resource that has none.
    pub fn track(&mut self, snapshot: &Snapshot, resource: &Text) {
        if self.columns.lacks(resource) {
            self.columns.add(resource, self.present.iter().map(|row| (row, snapshot.usage(self.ids[row]))));
        }
    }
}

/// The lowest limit among a node's drivers, less its VolumeAttachments.
fn attach_limit(snapshot: &Snapshot, node: &Node) -> f32 {
    let stated = snapshot.switches().allocatable_limits_volumes.then(|| node.attach_limits()).into_iter().flatten();
    let node = &node.name;
    let drivers = snapshot.find::<CsiNode>("", node).map_or(&[][..], |known| &known.drivers);
    let lowest = drivers.iter().filter_map(|driver| driver.attach_limit).chain(stated.map(|(_, limit)| limit)).min();
    lowest.map_or(f32::MAX, |limit| limit as f32 - snapshot.children_of::<VolumeAttachment>("", node).count() as f32)
}

/// Reading.
impl NodeTable {
    /// The length of every set of rows.
    pub fn len(&self) -> usize {
        self.capacity
    }

    /// The rows that have a node.
    pub fn present(&self) -> &Bits {
        &self.present
    }

    #[inline]
    pub fn id(&self, row: usize) -> NodeId {
        self.ids[row]
    }

    /// By row, for a loop over many.
    #[inline]
    pub fn ids(&self) -> &[NodeId] {
        &self.ids
    }

    #[inline]
    pub fn node(&self, row: usize) -> &Arc<Node> {
        &self.nodes[row]
    }

    /// `None` unless the node is present.
    #[inline]
    pub fn row_of(&self, id: NodeId) -> Option<usize> {
        self.rows.get(id.index()).filter(|(stamp, _)| *stamp != 0).map(|(_, row)| *row as usize)
    }

    /// The row of the node of that name, if it is present. [`View::row_named`] is quicker, and needs the snapshot's nodes.
    pub fn find(&self, name: &Text) -> Option<usize> {
        self.row_ever_named(name).ok().filter(|row| self.present.has(*row))
    }

    /// The row of a node that the journal names, which may have gone since.
    #[inline]
    pub fn row_stamped(&self, id: NodeId, stamp: u64) -> usize {
        let (held, row) = self.rows[id.index()];
        (if held == stamp { row } else { self.departed[&stamp] }) as usize
    }

    /// The row that a change happened on, if it happened on one.
    #[inline]
    pub fn row_changed(&self, change: &Change) -> Option<usize> {
        match change {
            Change::Moved(moved) => Some(self.row_stamped(moved.node, moved.stamp)),
            Change::Node(node) => Some(self.row_stamped(node.id, node.stamp)),
            Change::Pending(_) | Change::Status(_) | Change::Unnominated(_) | Change::Object(_) => None,
        }
    }

    /// The rows that are not in name order.
    #[inline]
    pub fn late_rows(&self) -> std::ops::Range<usize> {
        self.sorted..self.nodes.len()
    }

    /// A number that rises with the row's name.
    #[inline]
    pub fn rank(&self, row: usize) -> u64 {
        row.checked_sub(self.sorted).map_or((row as u64 + 1) << RANK_SHIFT, |late| self.late_ranks[late])
    }

    pub fn in_name_order(&self, rows: &Bits) -> Vec<usize> {
        let mut rows = Vec::from_iter(rows.iter());
        rows.sort_by_key(|row| self.rank(*row));
        rows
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

    pub fn devices(&self) -> &DeviceRows {
        &self.devices
    }

    pub fn columns(&self) -> &ResourceColumns {
        &self.columns
    }

    /// It has the rows of absent nodes too.
    pub fn topology(&self, key: &Text) -> &Topology {
        self.topology_at(self.topology_id(key))
    }

    pub fn topology_id(&self, key: &Text) -> TopologyId {
        self.labels.by_key(key, &self.nodes, self.capacity)
    }

    /// Each node that has a hostname label as a domain of its own, even if another has the same value.
    pub fn hosts(&self) -> TopologyId {
        self.labels.by_host(&self.nodes, self.capacity)
    }

    #[inline]
    pub fn topology_at(&self, id: TopologyId) -> &Topology {
        self.labels.get(id)
    }

    /// Ids of topologies hold until this changes, which it does when a node changes a label that has been read.
    #[inline]
    pub fn label_version(&self) -> u64 {
        self.label_version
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

    pub fn rows(self, rows: impl IntoIterator<Item = usize>) -> Bits {
        Bits::of(self.table.len(), rows)
    }
}

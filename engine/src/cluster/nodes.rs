//! Nodes, and the pods on each.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use super::postings::Postings;
use super::shared::{NameIndex, Slab, hash_of};
use super::usage::{Demand, Usage};
use super::{NodeId, PodId};
use crate::model::{Node, Text};

/// A node's name with all that is known of it. Pods may name a node that is absent, and count once it arrives.
///
/// A binding touches its first two cache lines.
#[derive(Clone)]
#[repr(C, align(64))]
pub struct Slot {
    pub name: Text,
    pub node: Option<Arc<Node>>,
    pub stamp: u64,
    /// In rising order, so that a rollback restores it exactly.
    pub pods: Vec<PodId>,
    /// No lower than the last of `pods`, which it spares reading.
    highest_pod: PodId,
    pub usage: Usage,
}

#[derive(Clone, Default)]
pub struct Nodes {
    /// In small chunks, as a slot is slow to copy.
    slots: Slab<Slot, 16>,
    by_name: NameIndex,
    by_image: Postings,
    count: usize,
    /// Sorted when first asked for, so that many arrivals cost one sort.
    order: OnceLock<Arc<[NodeId]>>,
    /// The order before the latest arrivals and departures, which is nearly right.
    earlier_order: Arc<[NodeId]>,
}

impl Nodes {
    pub fn count(&self) -> usize {
        self.count
    }

    pub fn id_limit(&self) -> usize {
        self.slots.end()
    }

    #[inline]
    pub fn slot(&self, id: NodeId) -> &Slot {
        &self.slots[id.0]
    }

    pub fn node(&self, id: NodeId) -> Option<&Arc<Node>> {
        self.slots.get(id.0)?.node.as_ref()
    }

    /// The slot of that name, whether or not its node is present.
    pub fn find(&self, name: &str) -> Option<NodeId> {
        self.by_name.find(hash_of(name), |id| self.slots[id].name == name).map(NodeId)
    }

    pub fn absent(&self) -> Option<&Text> {
        let mut slots = (self.slots.len() > self.count).then(|| self.slots.iter())?;
        slots.find(|(_, slot)| slot.node.is_none()).map(|(_, slot)| &slot.name)
    }

    pub fn holders_of(&self, image: &str) -> impl Iterator<Item = NodeId> + use<'_> {
        self.by_image.get(hash_of(image)).map(NodeId)
    }

    pub fn order(&self) -> &Arc<[NodeId]> {
        self.order.get_or_init(|| {
            let mut seen = vec![false; self.slots.end()];
            let ids = self.earlier_order.iter().copied().chain((0..self.slots.end() as u32).map(NodeId));
            let mut named: Vec<(u128, &str, NodeId)> = ids
                .filter(|id| !std::mem::replace(&mut seen[id.index()], true))
                .filter_map(|id| self.node(id).map(|node| (opening(&node.name), node.name.as_str(), id)))
                .collect();
            named.sort_by_key(|(opening, name, _)| (*opening, *name));
            named.into_iter().map(|(.., id)| id).collect()
        })
    }

    /// The slot of that name, made if there is none.
    pub fn open(&mut self, name: &Text) -> NodeId {
        self.find(name).unwrap_or_else(|| {
            let slot = Slot {
                name: name.clone(),
                node: None,
                stamp: 0,
                pods: Vec::new(),
                highest_pod: PodId(0),
                usage: Usage::default(),
            };
            let id = self.slots.insert(slot);
            self.by_name.insert(hash_of(name.as_str()), id);
            NodeId(id)
        })
    }

    /// Puts a node in its slot, or empties it, and returns what was there.
    pub fn set(&mut self, id: NodeId, node: Option<Arc<Node>>, stamp: u64) -> Option<Arc<Node>> {
        let slot = &mut self.slots[id.0];
        slot.stamp = stamp;
        slot.usage.set_allocatable(node.as_deref());
        let old = std::mem::replace(&mut slot.node, node);
        let [before, after] = [&old, &slot.node].map(|node| node.as_ref().map_or(&[][..], |node| &node.images));
        if before != after {
            before.iter().for_each(|image| self.by_image.remove(hash_of(image.name.as_str()), id.0));
            after.iter().for_each(|image| self.by_image.insert(hash_of(image.name.as_str()), id.0));
        }
        if old.is_some() != slot.node.is_some() {
            self.count = if old.is_some() { self.count - 1 } else { self.count + 1 };
            if let Some(order) = self.order.take() {
                self.earlier_order = order;
            }
        }
        self.close_if_empty(id);
        old
    }

    #[inline(always)]
    pub fn admit(&mut self, id: NodeId, pod: PodId, demand: &Demand, volumes: usize) {
        let slot = &mut self.slots[id.0];
        if slot.pods.capacity() == 0 {
            slot.pods.reserve_exact(16);
        }
        match slot.highest_pod > pod {
            true => slot.pods.insert(slot.pods.partition_point(|held| *held < pod), pod),
            false => slot.pods.push(pod),
        }
        slot.highest_pod = slot.highest_pod.max(pod);
        slot.usage.shift(demand, 1);
        slot.usage.volumes += volumes;
    }

    pub fn release(&mut self, id: NodeId, pod: PodId, demand: &Demand, volumes: usize) {
        let slot = &mut self.slots[id.0];
        slot.pods.remove(slot.pods.partition_point(|held| *held < pod));
        slot.usage.shift(demand, -1);
        slot.usage.volumes -= volumes;
        self.close_if_empty(id);
    }

    /// For a pod that stays, and now counts differently.
    pub fn recount(&mut self, id: NodeId, before: &Demand, after: &Demand) {
        let usage = &mut self.slots[id.0].usage;
        usage.shift(before, -1);
        usage.shift(after, 1);
    }

    fn close_if_empty(&mut self, id: NodeId) {
        let slot = self.slot(id);
        if slot.node.is_none() && slot.pods.is_empty() {
            let name = self.slots.remove(id.0).name;
            self.by_name.remove(hash_of(name.as_str()), id.0);
        }
    }
}

/// A number that sorts as the first bytes of a name do, and mostly spares reading it again.
fn opening(name: &str) -> u128 {
    let (mut bytes, len) = ([0; 16], name.len().min(16));
    bytes[..len].copy_from_slice(&name.as_bytes()[..len]);
    u128::from_be_bytes(bytes)
}

/// Stamps are drawn for the whole process, so that a cluster and its clone never give one to two nodes.
pub fn new_stamp() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(1, Relaxed) + 1
}

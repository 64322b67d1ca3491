//! How a caller names a node.

/// Names one node until it is deleted, and never another. Its low bits are the node's slot in bitmaps and columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct NodeId(u64);

impl NodeId {
    /// How many of the low bits are the slot.
    pub const SLOT_BITS: u32 = 20;

    /// Its position in bitmaps and columns.
    pub fn slot(self) -> usize {
        (self.0 & ((1 << Self::SLOT_BITS) - 1)) as usize
    }
}

impl From<u64> for NodeId {
    fn from(id: u64) -> Self {
        Self(id)
    }
}

impl From<NodeId> for u64 {
    fn from(id: NodeId) -> Self {
        id.0
    }
}

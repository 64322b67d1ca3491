//! The numbers by which nodes and pods are known.

/// A node's place in a cluster. It may be given to another node once this one is gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NodeId(pub(super) u32);

/// A pod's place in a cluster. It may be given to another pod once this one is gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct PodId(pub(super) u32);

impl NodeId {
    /// Where a pod is that occupies no node.
    pub(super) const NONE: Self = Self(u32::MAX);

    pub fn from_index(index: usize) -> Self {
        Self(index as u32)
    }

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl PodId {
    pub const FIRST: Self = Self(0);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

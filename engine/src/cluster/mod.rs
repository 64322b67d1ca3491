//! The state of a cluster and its indexes.
//!
//! A [`Snapshot`] is a value, and a [`Draft`] changes one. A [`NodeTable`] is a snapshot's nodes as columns.

mod amounts;
mod cohorts;
mod draft;
mod journal;
mod nodes;
mod objects;
mod pods;
mod postings;
mod shared;
mod snapshot;
mod table;
mod topology;
mod usage;

pub use draft::Draft;
pub use journal::{Journal, Move};

pub use postings::SelectorIndex;
pub use shared::hash_of;
pub use snapshot::{Snapshot, Vacancy};
pub use table::{NodeTable, View};
pub use topology::{Domain, Topology};
pub use usage::{Demand, Load, Usage};

/// A node's place in a cluster. It may be given to another node once this one is gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NodeId(u32);

/// A pod's place in a cluster. It may be given to another pod once this one is gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct PodId(u32);

impl NodeId {
    /// Where a pod is that occupies no node.
    const NONE: Self = Self(u32::MAX);

    pub fn from_index(index: usize) -> Self {
        Self(index as u32)
    }

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl PodId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

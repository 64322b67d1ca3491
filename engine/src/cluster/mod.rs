//! The state of a cluster and its indexes.
//!
//! A [`Snapshot`] is a value, and a [`Draft`] changes one. A [`NodeTable`] is a snapshot's nodes as columns.

mod cohorts;
mod columns;
mod device_rows;
mod devices;
mod draft;
mod gpus;
mod ids;
mod journal;
mod labels;
mod members;
mod nodes;
mod objects;
mod pod_names;
mod pods;
mod postings;
mod records;
mod shared;
mod snapshot;
mod table;
mod topology;
mod touch;
mod usage;

pub use cohorts::Found;
pub use columns::ResourceColumns;
pub use device_rows::{Outcome, Outcomes, Specs};
pub use draft::Draft;
pub use gpus::FreeShares;
pub use ids::{NodeId, PodId};
pub use journal::{Change, Journal, Move, NodeChange};
pub use labels::TopologyId;
pub use objects::{Stored, identify};
pub use pod_names::{NumberedNames, Vacancy};
pub use postings::{Ids, SelectorIndex, label_term};
pub use records::{Glance, RestOfRun};
pub use shared::{DenseMap, NameIndex, Slab, hash_of};
pub use snapshot::Snapshot;
pub use table::{NodeTable, View};
pub use topology::{Domain, Topology};
pub use touch::touch;
pub use usage::{Demand, Load, Usage};

//! kube-scheduler's plugins, one module each, with its filter beside its score.

mod groups;
pub mod images;
mod neighbours;
pub mod node_affinity;
mod pod_affinity;
mod reason;
mod resources;
mod spread;
pub mod taints;
mod tally;
pub mod volumes;

pub use groups::Groups;
pub use neighbours::{Cells, Neighbours, Shift, Surroundings};
pub use reason::{Reason, Refusal};
pub use resources::Needs;
pub use spread::{Balance, constraints_of};
pub use tally::Cell;

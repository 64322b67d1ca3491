//! A whole new node: the Node, its CSINode and its local storage, and the pods that it starts with.
//!
//! Whatever invents a node makes it from a [`NodeTemplate`], so that none is roomier than a real one would be.

mod joining;
mod pods;
mod template;
mod workers;

pub use pods::{DaemonPods, is_per_node};
pub use template::{Guess, NodeTemplate, lasting_taints};
pub use workers::Workers;

//! cluster-autoscaler: it grows one node group at a time for pending pods, and removes nodes that are little used.

mod controller;
mod drainability;
mod groups;
mod scale_down;
mod scale_up;

pub use controller::ClusterAutoscaler;
pub use groups::Groups;

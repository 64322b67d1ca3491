//! Karpenter and cluster-autoscaler, which only add and remove nodes.
//!
//! What they pack is a forecast, made by the engine in a transaction that is rolled back. The scheduler then places the
//! pods, perhaps otherwise, and they look again. Neither looks unless something has changed or a timer has run out.

mod actor;
mod cluster_autoscaler;
mod forecast;
mod holds;
mod karpenter;
mod pods;
mod watch;

pub use actor::{Actor, NodeAutoscaler, Setup};

//! The questions of capacity planning. Each proposes changes, and has the engine say what comes of them.

pub mod audit;
pub mod autoscaled;
mod bisect;
pub mod cost;
pub mod diff;
pub mod fixes;
pub mod forecast;
pub mod goal;
pub mod grow;
pub mod headroom;
pub mod new_nodes;
pub mod observed;
mod packing;
pub mod reshape;
pub mod resize;
pub mod savings;
pub mod sharing;
pub mod shrink;
pub mod survive;

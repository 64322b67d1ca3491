//! The questions of capacity planning. Each proposes changes, and has the engine say what comes of them.

pub mod audit;
mod bisect;
pub mod fixes;
pub mod goal;
pub mod grow;
pub mod headroom;
mod packing;
pub mod reshape;
pub mod shrink;
pub mod survive;

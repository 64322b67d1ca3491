//! Fragmentation, and the policies that look at each GPU.

mod measures;
mod mix;
mod scorer;

pub use measures::Room;
pub use mix::{Ask, Mix};
pub use scorer::GpuScorer;

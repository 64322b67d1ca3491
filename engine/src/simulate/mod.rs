//! What happens next: a timeline of taints, failures, drains, rollouts and node pressure.
//!
//! The clock jumps from one timer to the next, so idle time costs nothing. At each instant the timers fire, and then
//! the controllers and the scheduler take turns until they have nothing to do.

mod back_off;
mod clock;
mod drain;
mod event;
mod history;
mod kubelet;
mod node_lifecycle;
pub mod replay;
mod simulation;
mod taint_eviction;
mod timed;
mod usage;

pub use clock::Time;
pub use event::parse_events;
pub use history::{EventType, Record};
pub use kubelet::{EvictionRanking, eviction_order};
pub use node_lifecycle::Zones;
pub use simulation::{Settings, Simulation, Timeline, simulate};
pub use usage::{Meters, Resource, Usage};

//! What happens next: a timeline of taints, failures, drains, rollouts, autoscalers and node pressure.
//!
//! The clock jumps from one timer to the next, so idle time costs nothing. At each instant the timers fire, and then
//! the controllers and the scheduler take turns until they have nothing to do.

mod actors;
mod autoscalers;
mod back_off;
mod clock;
mod deadlines;
mod drain;
mod edits;
mod event;
mod history;
mod horizontal;
mod kind;
mod kubelet;
mod load;
mod machines;
mod node_lifecycle;
pub mod replay;
mod retirement;
mod sequels;
mod simulation;
mod taint_eviction;
mod templates;
mod timed;
mod totals;
mod upgrade;
mod usage;

pub use actors::{NODE_STARTUP, Scaling, unused_groups, warn_of_node_startup};
pub use autoscalers::NodeAutoscaler;
pub use clock::Time;
pub(crate) use deadlines::warn_of_deadlines;
pub use event::{Event, parse_events};
pub use history::{EventType, Record};
pub use kubelet::{EvictionRanking, eviction_order};
pub use node_lifecycle::Zones;
pub use simulation::{Settings, Simulation, Timeline, simulate};
pub use upgrade::{Procedure, UpgradeRecord};
pub use usage::{Meters, Resource, Usage};

//! The scheduler: its cycle, its queue, preemption and explanations. It names no particular rule.
//!
//! `docs/architecture.md` says how the parts fit together.

mod ahead;
mod batch;
mod batching;
mod bounds_by_id;
mod bucket;
mod caches;
mod candidates;
mod class_scores;
mod classes;
mod cycle;
mod draw;
mod eligible;
mod estimates;
mod explain;
mod forks;
mod framework;
mod gang;
mod harm;
mod leaders;
mod placer;
mod preemption;
mod queue;
mod rankings;
mod replicas;
mod run;
mod sample;
mod shelves;
mod steered;
mod steering;
mod stretch;
mod tenants;
#[cfg(test)]
mod tests;
mod usage_scores;

pub use explain::{Explanation, NodeVerdict};
pub use gang::GangStatus;
pub use placer::{Placer, Skip};
pub use queue::{Entry, Queue, Queueing, Victim};

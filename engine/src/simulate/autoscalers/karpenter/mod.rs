//! Karpenter: it launches the cheapest machine that holds a batch of pods, and consolidates what it has launched.

mod batch;
mod candidates;
mod consolidation;
mod controller;
mod disruption;
mod offerings;
mod preferences;
mod room;

pub use controller::Karpenter;
pub use offerings::Offerings;

//! HorizontalPodAutoscalers over time.

mod controller;
mod memory;
mod proposal;
#[cfg(test)]
mod tests;

pub use controller::HorizontalAutoscalers;

//! kube-scheduler's plugins, one module each, with its filter beside its score.

mod reason;
pub mod volumes;

pub use reason::{Reason, Refusal};

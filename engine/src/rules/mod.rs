//! kube-scheduler's plugins, one module each, with its filter beside its score.

mod reason;

pub use reason::{Reason, Refusal};

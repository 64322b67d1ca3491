//! Batch placement for Kubernetes: the decisions that kube-scheduler would make, with no cluster.

#![forbid(unsafe_code)]

mod error;
mod model;
mod options;
mod runtime;

pub use error::{Error, ErrorKind, Result, Warning};
pub use runtime::Monitor;

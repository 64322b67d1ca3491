//! Batch placement for Kubernetes: the decisions that kube-scheduler would make, with no cluster.

#![forbid(unsafe_code)]

mod admission;
mod cluster;
mod error;
mod kernels;
mod model;
mod options;
mod report;
mod rules;
mod runtime;
mod schedule;

pub use error::{Error, ErrorKind, Result, Warning};
pub use report::{Format, Report, Table, Value};
pub use runtime::Monitor;

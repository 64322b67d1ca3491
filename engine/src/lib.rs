//! Batch placement for Kubernetes: the decisions that kube-scheduler would make, with no cluster.
//!
//! Start at [`Cluster`]. Each of its operations returns a [`Report`], which has a verdict, tables and a new cluster.
//! [`objects`] builds its input in code, [`events`] says what befalls it, and [`rows`] reads the tables as structs.

#![forbid(unsafe_code)]
#![cfg_attr(not(feature = "cli"), allow(dead_code, reason = "what is dead shows in the build with every feature"))]

mod admission;
mod api;
#[cfg(feature = "cli")]
mod cli;
mod cluster;
mod control;
mod datasets;
pub mod embed;
mod error;
mod input;
mod kernels;
mod model;
mod options;
mod plan;
pub mod policy;
mod report;
mod rules;
mod runtime;
mod schedule;
mod simulate;

pub use api::*;
#[cfg(feature = "cli")]
pub use cli::run_command;
pub use control::catalog::Cloud;
pub use datasets::GenerateOptions;
pub use error::{Error, ErrorKind, Result, Warning};
pub use input::Source;
pub use input::table::TableSource;
pub use model::KubernetesVersion;
pub use plan::audit::Severity;
pub use policy::Policy;
pub use report::{Format, Report, Table, Value};
pub use runtime::Monitor;
pub use simulate::replay::{QueueOrder, ReplayOptions};
pub use simulate::{EvictionRanking, NodeAutoscaler};

#[cfg(doctest)]
#[doc = include_str!("../../docs/rust.md")]
struct Manual;

#[cfg(doctest)]
#[doc = include_str!("../../docs/policies.md")]
struct Policies;

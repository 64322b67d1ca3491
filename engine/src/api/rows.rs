//! The rows of the commonest tables, as structs. Amounts are in cores, bytes and seconds.

#![allow(missing_docs, reason = "each field is the column of its name, which the manual describes")]

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::error::Result;
use crate::report::Report;
pub use crate::simulate::EventType;

/// A struct whose fields are named after columns of the table `TABLE`.
pub trait Row: DeserializeOwned {
    const TABLE: &'static str;
}

impl Report {
    /// The rows of the table that `R` belongs to. It is an error if this report lacks that table or one of the columns.
    pub fn rows<R: Row>(&self) -> Result<Vec<R>> {
        self.table(R::TABLE)?.rows()
    }
}

macro_rules! rows {
    ($($(#[$about:meta])* $name:ident in $table:literal { $($field:ident: $type:ty),* })*) => {$(
        $(#[$about])*
        #[derive(Clone, Debug, PartialEq, Deserialize)]
        #[non_exhaustive]
        pub struct $name {
            $(pub $field: $type,)*
        }

        impl Row for $name {
            const TABLE: &'static str = $table;
        }
    )*};
}

rows! {
    /// A pod of a cluster, a placement or a simulation.
    PodRow in "pods" {
        namespace: String, name: String, workload: Option<String>, status: PodStatus, node: Option<String>,
        message: Option<String>, priority: i32, cpu: f64, memory: i64, other_requests: BTreeMap<String, i64>
    }
    /// A node, with what is requested of it.
    NodeRow in "nodes" {
        name: String, zone: Option<String>, pool: Option<String>, pods: u32, unschedulable: bool,
        cpu_requested: f64, cpu_allocatable: f64, memory_requested: i64, memory_allocatable: i64,
        other_requested: BTreeMap<String, i64>, other_allocatable: BTreeMap<String, i64>
    }
    /// A device that a placed pod was given.
    DeviceRow in "devices" {
        namespace: String, pod: String, claim: String, request: String, driver: String, pool: String, device: String,
        node: String
    }
    /// A gang that a placement acted on.
    GangRow in "gangs" {
        namespace: String, name: String, minimum: u32, placed: u32, domain: Option<String>, message: Option<String>
    }
    /// The size and hourly cost of a simulated cluster, from that time on.
    TimelineRow in "timeline" { time: f64, nodes: u32, pods: u32, pending: u32, cost: Option<f64> }
    /// Something that happened in a simulation.
    EventRow in "events" {
        time: f64, r#type: EventType, namespace: Option<String>, name: Option<String>, workload: Option<String>,
        node: Option<String>, reason: Option<String>, message: Option<String>
    }
}

/// What became of a pod that was acted on or, from `Running` on, how one stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[non_exhaustive]
pub enum PodStatus {
    Placed,
    Unschedulable,
    Rejected,
    Skipped,
    Preempted,
    Removed,
    Running,
    Pending,
    Terminating,
    Finished,
}

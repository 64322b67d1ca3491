//! What an audit finds.

use super::AuditRule;
use crate::admission::Qos;
use crate::control::{Family, World};
use crate::model::{Pod, SpreadConstraint, Text};
use crate::rules::Balance;

pub struct Finding {
    pub rule: AuditRule,
    /// A workload, or any other object. The namespace is empty for a node.
    pub subject: Family,
    pub message: String,
}

#[derive(Default)]
pub struct Audit {
    pub world: World,
    /// The most severe first.
    pub findings: Vec<Finding>,
    pub skews: Vec<Skew>,
    pub resources: Vec<NodeResource>,
    pub exposures: Vec<Exposure>,
    pub suggestions: Vec<Suggestion>,
}

/// One spread constraint of one workload, as it stands.
pub struct Skew {
    pub family: Family,
    pub constraint: SpreadConstraint,
    pub balance: Balance,
}

/// In the scheduler's units.
pub struct NodeResource {
    pub node: Text,
    pub resource: Text,
    pub allocatable: i64,
    pub requested: i64,
    /// What is free, but of no use because another resource has run out.
    pub stranded: i64,
}

/// A pod's place in the order in which its node would evict under memory pressure.
pub struct Exposure {
    pub pod: Pod,
    /// From 1.
    pub rank: usize,
    pub usage: i64,
    pub request: i64,
}

#[derive(Clone)]
pub struct Suggestion {
    pub family: Family,
    pub container: Text,
    pub replicas: usize,
    /// For cpu and for memory, where there was a reading.
    pub sizes: [Option<Size>; 2],
    /// Its pod's class now, and with all that is suggested for it.
    pub qos: [Qos; 2],
}

/// One resource of one container, in the scheduler's units.
#[derive(Clone, Copy)]
pub struct Size {
    pub samples: usize,
    /// The statistic that was asked for.
    pub used: Option<i64>,
    pub peak: Option<i64>,
    pub request: i64,
    pub limit: Option<i64>,
    pub proposed: i64,
    pub proposed_limit: Option<i64>,
    /// Its autoscaler's target in percent of the requests, and the one that would keep the replicas as they are.
    pub targets: Option<[u32; 2]>,
}

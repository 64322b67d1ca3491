//! Karpenter's NodePools, and the classes that size their nodes.

use std::time::Duration;

use super::{Labels, Level, Node, Portion, Quantity, Requirement, ResourceList, Taint, Text};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodePool {
    pub name: Text,
    /// `Gte` and `Lte` are held as the `Gt` and `Lt` that they equal.
    pub requirements: Vec<Requirement>,
    pub labels: Labels,
    pub taints: Vec<Taint>,
    pub startup_taints: Vec<Taint>,
    /// Ceilings on the summed capacity of its nodes, and under `nodes` on their number.
    pub limits: ResourceList,
    pub weight: u32,
    /// A pool that has them is of a fixed size.
    pub replicas: Option<u32>,
    pub node_class: Option<Text>,
    /// How many values of each of these labels a new node must be free to have.
    pub min_values: Vec<(Text, u32)>,
    pub disruption: Disruption,
}

impl NodePool {
    /// What a node takes of the limit of this name.
    pub fn charge(node: &Node, limit: &str) -> i64 {
        if limit == "nodes" { 1 } else { node.capacity.amount(limit).max(node.allocatable.amount(limit)) }
    }
}

/// When Karpenter may take a pool's nodes away.
#[derive(Clone, Debug, PartialEq)]
pub struct Disruption {
    pub policy: ConsolidationPolicy,
    /// `None` stands for `Never`, here and in `expire_after`.
    pub consolidate_after: Option<Duration>,
    pub expire_after: Option<Duration>,
    /// How long a drain may last; `None` for ever.
    pub termination_grace: Option<Duration>,
    pub budgets: Vec<NodeBudget>,
}

impl Default for Disruption {
    fn default() -> Self {
        Self {
            policy: ConsolidationPolicy::WhenEmptyOrUnderutilized,
            consolidate_after: Some(Duration::ZERO),
            expire_after: Some(Duration::from_hours(720)),
            termination_grace: None,
            budgets: vec![NodeBudget { nodes: Portion::Percent(10), reasons: Vec::new(), schedule: None }],
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConsolidationPolicy {
    WhenEmptyOrUnderutilized,
    WhenEmpty,
    Balanced,
}

/// How many of a pool's nodes may be disrupted at once.
#[derive(Clone, Debug, PartialEq)]
pub struct NodeBudget {
    pub nodes: Portion,
    /// Empty for all.
    pub reasons: Vec<DisruptionReason>,
    /// Its `schedule` and `duration`, as written.
    pub schedule: Option<(Text, Text)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DisruptionReason {
    Empty,
    Drifted,
    Underutilized,
}

/// An EC2NodeClass.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeClass {
    pub name: Text,
    pub is_bottlerocket: bool,
    pub max_pods: Option<u32>,
    pub pods_per_core: Option<u32>,
    pub kube_reserved: ResourceList,
    pub system_reserved: ResourceList,
    /// `evictionHard` for `memory.available` and `nodefs.available`.
    pub memory_threshold: Option<Level>,
    pub disk_threshold: Option<Level>,
    /// The size of the volume that holds ephemeral storage.
    pub disk: Option<Quantity>,
    /// `instanceStorePolicy: RAID0`.
    pub uses_instance_store: bool,
    /// Those of its subnets.
    pub zones: Vec<Text>,
}

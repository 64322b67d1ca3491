//! Karpenter's NodePools, and the classes that size their nodes.

use super::{Labels, Level, Quantity, Requirement, ResourceList, Taint, Text};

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

//! What a custom resource comes to.

use crate::model::{Object, PodTemplate, Text, Workload};

/// What a resource's operator would make of it.
pub struct Expansion {
    pub groups: Vec<Group>,
    /// Budgets, autoscalers, claims and the like.
    pub objects: Vec<Object>,
}

/// Pods that are alike.
pub struct Group {
    /// What stands for them if none is live. It has an owner, and is `operated`.
    pub workload: Workload,
    /// What the resource itself says of them, without the operator's defaults.
    pub stated: PodTemplate,
    /// The operator makes this very workload, as opposed to managing the pods in its way.
    pub is_real: bool,
    /// The kind that owns the pods under the group's name, directly or through ReplicaSets or ReplicationControllers.
    pub pods_owner: Option<String>,
    /// For a group that something else scales.
    pub min_replicas: Option<u32>,
    /// The Deployment that lends its template, and whether it is scaled down for that.
    pub workload_ref: Option<(String, bool)>,
    /// The label that tells one version of its pods from the next.
    pub revision_label: Text,
    /// What the description has to guess, unless live pods show it.
    pub assumes: Option<String>,
}

//! Nodes.

use super::{AutoscalerAnnotations, Effect, Labels, ResourceList, Taint, Text, names};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Node {
    pub name: Text,
    pub labels: Labels,
    pub autoscaler_annotations: AutoscalerAnnotations,
    pub taints: Vec<Taint>,
    /// Cordoned.
    pub unschedulable: bool,
    /// Empty if the manifest gives none, until applying it derives one from `capacity`.
    pub allocatable: ResourceList,
    pub capacity: ResourceList,
    /// One entry for each name of each image.
    pub images: Vec<Image>,
}

impl Node {
    /// Cordons it or lifts the cordon, with the taint that a controller keeps in step.
    pub fn set_cordon(&mut self, is_on: bool) {
        self.unschedulable = is_on;
        self.taints.retain(|taint| taint.key != names::UNSCHEDULABLE);
        self.taints.extend(is_on.then(|| Taint::new(names::UNSCHEDULABLE, Effect::NoSchedule)));
    }

    pub fn zone(&self) -> Option<&Text> {
        self.labels.get(&names::ZONE).or_else(|| self.labels.get(&names::BETA_ZONE))
    }

    pub fn instance_type(&self) -> Option<&Text> {
        self.labels.get(&names::INSTANCE_TYPE).or_else(|| self.labels.get(&names::BETA_INSTANCE_TYPE))
    }

    pub fn is_control_plane(&self) -> bool {
        ["node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"]
            .iter()
            .any(|role| self.labels.get(role).is_some())
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Image {
    pub name: Text,
    pub size: i64,
}

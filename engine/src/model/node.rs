//! Nodes.

use super::{AutoscalerAnnotations, Effect, KubernetesVersion, Labels, ResourceList, Taint, Text, names};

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
    pub kubelet_version: Option<KubernetesVersion>,
    pub declared_features: Vec<Text>,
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

    /// Those in its allocatable, each with its CSI driver, whose name is cut short and hashed if it is long.
    pub fn attach_limits(&self) -> impl Iterator<Item = (&str, u32)> {
        self.allocatable.iter().filter_map(|(name, amount)| {
            Some((name.strip_prefix("attachable-volumes-csi-")?, u32::try_from(amount.units()).ok()?))
        })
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

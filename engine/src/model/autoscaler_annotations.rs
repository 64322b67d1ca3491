//! The annotations by which a node or a pod speaks to cluster-autoscaler and Karpenter.

use std::hash::{Hash, Hasher};

use super::{Labels, Text};

/// Those of [`Self::KEYS`] that an object has.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AutoscalerAnnotations(pub Labels);

impl AutoscalerAnnotations {
    pub const SCALE_DOWN_DISABLED: &str = "cluster-autoscaler.kubernetes.io/scale-down-disabled";
    pub const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
    pub const LOCAL_VOLUMES: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes";
    pub const DAEMON_SET_POD: &str = "cluster-autoscaler.kubernetes.io/daemonset-pod";
    pub const DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";
    /// What `do-not-disrupt` was called on pods and on nodes before Karpenter 1.0.
    pub const DO_NOT_EVICT: &str = "karpenter.sh/do-not-evict";
    pub const DO_NOT_CONSOLIDATE: &str = "karpenter.sh/do-not-consolidate";
    pub const KEYS: [&str; 7] = [
        Self::SCALE_DOWN_DISABLED,
        Self::SAFE_TO_EVICT,
        Self::LOCAL_VOLUMES,
        Self::DAEMON_SET_POD,
        Self::DO_NOT_DISRUPT,
        Self::DO_NOT_EVICT,
        Self::DO_NOT_CONSOLIDATE,
    ];

    pub fn get(&self, key: &str) -> Option<&Text> {
        self.0.get(key)
    }

    pub fn has(&self, key: &str, value: &str) -> bool {
        self.get(key).is_some_and(|held| held == value)
    }
}

/// A template's hash ends up in names, and those of templates without such annotations must stay what they were.
impl Hash for AutoscalerAnnotations {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.entries().iter().for_each(|entry| entry.hash(state));
    }
}

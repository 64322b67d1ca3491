//! Objects that admit, rank and protect pods.

use super::{Labels, List, Portion, PreemptionPolicy, Quantity, Requirement, ResourceList, Selector, Text, Toleration};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Namespace {
    pub name: Text,
    /// With `kubernetes.io/metadata.name` among them.
    pub labels: Labels,
    /// Those that admission reads, and what two of them list.
    pub annotations: Labels,
    pub default_tolerations: Option<Vec<Toleration>>,
    pub toleration_whitelist: Option<Vec<Toleration>>,
    pub terminating: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PriorityClass {
    pub name: Text,
    pub value: i32,
    pub global_default: bool,
    pub preemption_policy: PreemptionPolicy,
}

#[derive(Clone, Debug, PartialEq)]
pub struct RuntimeClass {
    pub name: Text,
    pub overhead: ResourceList,
    pub node_selector: Labels,
    pub tolerations: Vec<Toleration>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct LimitRange {
    pub namespace: Text,
    pub name: Text,
    /// With the API server's defaults filled in.
    pub items: Vec<LimitRangeItem>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct LimitRangeItem {
    pub subject: LimitSubject,
    pub min: ResourceList,
    pub max: ResourceList,
    pub default: ResourceList,
    pub default_request: ResourceList,
    pub max_ratio: ResourceList,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LimitSubject {
    Container,
    Pod,
    PersistentVolumeClaim,
}

/// A ResourceQuota.
#[derive(Clone, Debug, PartialEq)]
pub struct Quota {
    pub namespace: Text,
    pub name: Text,
    pub hard: ResourceList,
    /// `scopeSelector`, and each of `scopes` as an `Exists`. The key is the scope's name.
    pub scopes: Vec<Requirement>,
    /// `status.used`, which knows of pods that a partial dump lacks.
    pub used: ResourceList,
}

impl Quota {
    /// False only if it limits nothing but pods and sizes.
    pub fn may_count_objects(&self) -> bool {
        let is_size = |line: &str| ["requests.", "limits.", "hugepages-"].iter().any(|prefix| line.starts_with(prefix));
        let is_of_pods = |line: &str| matches!(line, "pods" | "count/pods" | "cpu" | "memory" | "ephemeral-storage");
        self.scopes.is_empty() && self.hard.names().any(|line| !is_size(line) && !is_of_pods(line))
    }
}

/// A PodDisruptionBudget.
#[derive(Clone, Debug, PartialEq)]
pub struct Budget {
    pub namespace: Text,
    pub name: Text,
    pub selector: Option<Selector>,
    pub min_available: Option<Portion>,
    pub max_unavailable: Option<Portion>,
    /// `unhealthyPodEvictionPolicy: AlwaysAllow`.
    pub always_evicts_unhealthy: bool,
    /// `status.disruptionsAllowed`, which is all that preemption reads. `None` without a status.
    pub disruptions_allowed: Option<i32>,
    /// `status.expectedPods`, which is all that tells the scale of a controller that the input lacks.
    pub expected_pods: Option<u32>,
    /// Its controller could not learn the scale of its pods' owners.
    pub sync_failed: bool,
    /// The names in `status.disruptedPods`.
    pub disrupted_pods: List<Text>,
}

/// The parts of a KubeletConfiguration that bear on allocatable and on eviction, with its defaults filled in.
#[derive(Clone, Debug, PartialEq)]
pub struct KubeletConfig {
    pub thresholds: Vec<Threshold>,
    pub transition_seconds: i64,
    pub max_pod_grace_seconds: i64,
    /// `enforceNodeAllocatable` has `pods`.
    pub enforces_pods: bool,
    pub kube_reserved: ResourceList,
    pub system_reserved: ResourceList,
    pub max_pods: Option<i64>,
}

impl Default for KubeletConfig {
    fn default() -> Self {
        let hard = |signal, level| Threshold { signal, level, grace_seconds: 0, minimum_reclaim: None };
        let memory = Quantity::from_units(100 << 20, super::Notation::Binary);
        Self {
            thresholds: vec![
                hard(Signal::MemoryAvailable, Level::Amount(memory)),
                hard(Signal::NodefsAvailable, Level::Percent(10.0)),
                hard(Signal::NodefsInodesFree, Level::Percent(5.0)),
                hard(Signal::ImagefsAvailable, Level::Percent(15.0)),
                hard(Signal::ImagefsInodesFree, Level::Percent(5.0)),
            ],
            transition_seconds: 300,
            max_pod_grace_seconds: 0,
            enforces_pods: true,
            kube_reserved: ResourceList::default(),
            system_reserved: ResourceList::default(),
            max_pods: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Threshold {
    pub signal: Signal,
    pub level: Level,
    /// 0 for a hard threshold.
    pub grace_seconds: i64,
    pub minimum_reclaim: Option<Level>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Signal {
    MemoryAvailable,
    NodefsAvailable,
    NodefsInodesFree,
    ImagefsAvailable,
    ImagefsInodesFree,
    PidAvailable,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Level {
    Amount(Quantity),
    Percent(f32),
}

impl Level {
    /// The kubelet divides the percentage in 32 bits, so 10% of 100Gi is a little over 10Gi.
    pub fn of(self, capacity: i64) -> i64 {
        match self {
            Self::Amount(quantity) => quantity.units(),
            Self::Percent(percent) => (capacity as f64 * f64::from(percent / 100.0)) as i64,
        }
    }
}

//! A KubeSchedulerConfiguration with its plugin lists resolved.

use std::sync::Arc;

use super::{NodeAffinity, SpreadConstraint, Switches, Text, names};

#[derive(Clone, Debug, PartialEq)]
pub struct SchedulerConfig {
    pub profiles: Vec<Arc<Profile>>,
}

impl Default for SchedulerConfig {
    fn default() -> Self {
        Self { profiles: vec![Arc::default()] }
    }
}

impl SchedulerConfig {
    pub fn profile(&self, scheduler_name: &str) -> Option<&Arc<Profile>> {
        self.profiles.iter().find(|profile| profile.scheduler_name == scheduler_name)
    }

    pub fn profile_or_first(&self, scheduler_name: &str) -> Option<&Arc<Profile>> {
        self.profile(scheduler_name).or(self.profiles.first())
    }
}

/// kube-scheduler's plugins. Each variant is spelt as the configuration spells it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Plugin {
    SchedulingGates,
    PrioritySort,
    NodeUnschedulable,
    NodeName,
    TaintToleration,
    NodeAffinity,
    NodePorts,
    NodeResourcesFit,
    VolumeRestrictions,
    NodeVolumeLimits,
    VolumeBinding,
    VolumeZone,
    PodTopologySpread,
    InterPodAffinity,
    DynamicResources,
    NodeDeclaredFeatures,
    DefaultPreemption,
    NodeResourcesBalancedAllocation,
    ImageLocality,
    DefaultBinder,
}

impl Plugin {
    /// Whether a version has it for a profile to run.
    pub fn is_in(self, switches: &Switches) -> bool {
        self != Self::NodeDeclaredFeatures || switches.node_declared_features
    }

    /// Whether it scores in a version, if a profile tells it to.
    pub fn scores_in(self, switches: &Switches) -> bool {
        match self {
            Self::VolumeBinding => switches.storage_capacity_scoring,
            Self::DynamicResources => switches.scores_device_alternatives,
            _ => true,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Profile {
    pub scheduler_name: Text,
    /// Whether SchedulingGates holds pods back.
    pub honors_gates: bool,
    /// The PreFilter plugins, in order.
    pub pre_filters: Vec<Plugin>,
    /// The Filter plugins, in order.
    pub filters: Vec<Plugin>,
    /// The Score plugins and their weights, which are above zero. Not every version scores by all of them.
    pub scores: Vec<(Plugin, i64)>,
    /// Whether DefaultPreemption runs.
    pub preempts: bool,
    pub fit: FitArgs,
    pub balanced_resources: Vec<Text>,
    /// VolumeBinding's points of utilization and score, if they are stated.
    pub volume_shape: Option<Vec<(i64, i64)>>,
    /// `None` for `defaultingType: System`.
    pub default_spread: Option<Vec<SpreadConstraint>>,
    pub hard_pod_affinity_weight: i64,
    /// Multiplies the weight of every preferred pod term. kube-scheduler has no such field, and acts as 1 does.
    pub soft_pod_affinity_weight: i64,
    pub ignore_preferred_terms_of_existing_pods: bool,
    pub added_affinity: NodeAffinity,
    /// As the profile or else the configuration states it.
    pub percentage_of_nodes_to_score: Option<i64>,
    /// Its scores count even under a policy. kube-scheduler has no such field.
    pub overrules_policy: bool,
}

impl Default for Profile {
    fn default() -> Self {
        use Plugin::*;
        let volumes = [VolumeRestrictions, NodeVolumeLimits, VolumeBinding, VolumeZone];
        let last = [PodTopologySpread, InterPodAffinity, DynamicResources, NodeDeclaredFeatures];
        let pre_filters = [&[NodeAffinity, NodePorts, NodeResourcesFit][..], &volumes, &last].concat();
        Self {
            scheduler_name: names::DEFAULT_SCHEDULER,
            honors_gates: true,
            filters: [&[NodeUnschedulable, NodeName, TaintToleration][..], &pre_filters].concat(),
            pre_filters,
            scores: vec![
                (TaintToleration, 3),
                (NodeAffinity, 2),
                (NodeResourcesFit, 1),
                (VolumeBinding, 1),
                (PodTopologySpread, 2),
                (InterPodAffinity, 2),
                (DynamicResources, 2),
                (NodeResourcesBalancedAllocation, 1),
                (ImageLocality, 1),
            ],
            preempts: true,
            fit: FitArgs::default(),
            balanced_resources: vec![names::CPU, names::MEMORY],
            volume_shape: None,
            default_spread: None,
            hard_pod_affinity_weight: 1,
            soft_pod_affinity_weight: 1,
            ignore_preferred_terms_of_existing_pods: false,
            added_affinity: Default::default(),
            percentage_of_nodes_to_score: None,
            overrules_policy: false,
        }
    }
}

impl Profile {
    pub fn filters_by(&self, plugin: Plugin) -> bool {
        self.filters.contains(&plugin)
    }

    /// How many feasible nodes kube-scheduler looks for among so many.
    pub fn nodes_to_score(&self, nodes: usize) -> usize {
        let adaptive = 50_usize.saturating_sub(nodes / 125).max(5);
        let percentage = self.percentage_of_nodes_to_score.filter(|it| *it > 0).map_or(adaptive, |it| it as usize);
        (nodes * percentage / 100).max(100)
    }

    /// 0 if the plugin does not score.
    pub fn weight(&self, plugin: Plugin) -> i64 {
        self.scores.iter().find(|(held, _)| *held == plugin).map_or(0, |(_, weight)| *weight)
    }
}

/// NodeResourcesFit's arguments.
#[derive(Clone, Debug, PartialEq)]
pub struct FitArgs {
    pub strategy: Strategy,
    /// The resources that are scored, and their weights.
    pub resources: Vec<(Text, i64)>,
    pub ignored_resources: Vec<Text>,
    pub ignored_groups: Vec<Text>,
}

impl Default for FitArgs {
    fn default() -> Self {
        Self {
            strategy: Strategy::LeastAllocated,
            resources: vec![(names::CPU, 1), (names::MEMORY, 1)],
            ignored_resources: Vec::new(),
            ignored_groups: Vec::new(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Strategy {
    LeastAllocated,
    MostAllocated,
    /// Points of utilization (0 to 100, rising) and score (0 to 10).
    RequestedToCapacityRatio(Vec<(i64, i64)>),
}

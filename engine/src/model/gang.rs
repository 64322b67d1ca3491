//! Gangs: pods that start together or not at all, whichever API declares them.

use serde::{Deserialize, Serialize};

use super::{Labels, ResourceList, Selector, Text};

/// Each member has its gang's name under this label, by which the others are found.
pub const GANG_LABEL: Text = arcstr::literal!("podfit/gang");

/// The schedulers that come with a gang API. Their pods are placed as kube-scheduler would.
pub const GANG_SCHEDULERS: [&str; 4] = ["volcano", "kai-scheduler", "runai-scheduler", "scheduler-plugins-scheduler"];

/// What a pod says of its gang.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Membership {
    pub gang: Text,
    /// Each pod of its StatefulSet is in a gang of its own, which has its ordinal after this name.
    pub per_ordinal: bool,
    /// The [`PodGroup`] that says the rest, which must exist, and one of its templates if it has several.
    pub pod_group: Option<(Text, Option<Text>)>,
    /// With neither this nor a group, the gang needs all of its pods.
    pub minimum: Option<u32>,
    pub topology: Option<TopologyRequest>,
    /// The task, pod set or subgroup that it belongs to.
    pub part: Text,
    pub part_topology: Option<TopologyRequest>,
    /// Each so many pods of the part share a domain of that label, the largest slices first.
    pub slices: Vec<(Text, u32)>,
}

impl Membership {
    pub fn of(gang: Text) -> Self {
        Self { gang, ..Self::default() }
    }

    /// That of the pod with this name.
    pub fn of_pod(&self, name: &str) -> Self {
        let ordinal = name.rsplit('-').next().filter(|_| self.per_ordinal);
        let gang = ordinal.map_or_else(|| self.gang.clone(), |ordinal| arcstr::format!("{}-{ordinal}", self.gang));
        Self { gang, per_ordinal: false, ..self.clone() }
    }

    pub fn required_labels(&self) -> impl Iterator<Item = &Text> {
        let requests = self.topology.iter().chain(&self.part_topology);
        requests.filter_map(TopologyRequest::required_label).chain(self.slices.iter().map(|(label, _)| label))
    }

    pub fn label(&self, labels: &Labels) -> Labels {
        labels.with([(GANG_LABEL, self.gang.clone())])
    }
}

/// How close together some pods are to be. Each level from the preferred to the required is tried in turn.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct TopologyRequest {
    pub preferred: Option<TopologyLevel>,
    pub required: Option<TopologyLevel>,
    pub packing: Packing,
}

impl TopologyRequest {
    fn required_label(&self) -> Option<&Text> {
        if let Some(TopologyLevel::Label(label)) = &self.required { Some(label) } else { None }
    }

    pub fn within(label: Text) -> Self {
        Self { required: Some(TopologyLevel::Label(label)), ..Self::default() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum TopologyLevel {
    Label(Text),
    /// Of [`HyperNode`]s, by its number or its name.
    Tier(i64),
    TierName(Text),
}

/// Which of a domain's nodes are used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Packing {
    /// Any: the scores decide.
    #[default]
    Scores,
    /// As few as will do, as Kueue takes them.
    Fewest,
    SmallestGaps,
}

/// A PodGroup of any API, or Kubernetes' Workload.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PodGroup {
    pub namespace: Text,
    pub name: Text,
    /// 0 for a group that is no gang.
    pub minimum: u32,
    /// What must be free in the whole cluster.
    pub min_resources: ResourceList,
    pub topology: Option<TopologyRequest>,
    pub parts: Vec<PodGroupPart>,
    pub sub_groups: Vec<SubGroupPolicy>,
    /// A Workload's groups, each with its minimum.
    pub templates: Vec<(Text, u32)>,
}

impl PodGroup {
    pub fn required_labels(&self) -> impl Iterator<Item = &Text> {
        let of_parts = self.parts.iter().filter_map(|part| part.topology.as_ref());
        self.topology.iter().chain(of_parts).filter_map(TopologyRequest::required_label)
    }

    /// What a Workload is stored under, since a PodGroup may have its name.
    pub fn name_of_workload(name: &str) -> Text {
        arcstr::format!("{name}/workload")
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct PodGroupPart {
    pub name: Text,
    pub minimum: u32,
    pub topology: Option<TopologyRequest>,
}

/// Splits the members that it selects by the values of some labels.
#[derive(Clone, Debug, PartialEq)]
pub struct SubGroupPolicy {
    pub selector: Option<Selector>,
    pub label_keys: Vec<Text>,
    pub size: u32,
    pub min_sub_groups: u32,
    pub topology: Option<TopologyRequest>,
}

/// Kueue's or KAI's Topology: node labels from the widest domain to the narrowest.
#[derive(Clone, Debug, PartialEq)]
pub struct TopologyLevels {
    pub name: Text,
    pub labels: Vec<Text>,
}

/// One domain of Volcano's network topology.
#[derive(Clone, Debug, PartialEq)]
pub struct HyperNode {
    pub name: Text,
    pub tier: i64,
    pub tier_name: Text,
    pub members: Vec<HyperNodeMember>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum HyperNodeMember {
    HyperNode(Text),
    Node(Text),
    /// By a regular expression on their names.
    NodesNamed(Text),
    NodesLabelled(Selector),
}

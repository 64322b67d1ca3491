//! The racks, blocks and other domains that a gang may be asked to stay within.

use std::collections::{BTreeMap, BTreeSet};

use crate::cluster::{NodeId, Snapshot};
use crate::model::{HyperNode, HyperNodeMember, Text, TopologyLevel, TopologyLevels, TopologyRequest};

/// One way to divide the nodes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Level {
    /// By the values of some labels, the widest first: rack 1 of two blocks is two racks.
    Labels(Vec<Text>),
    Tier(i64),
    Cluster,
}

impl Level {
    /// Those that meet a request, the narrowest first.
    pub fn all_of(snapshot: &Snapshot, request: Option<&TopologyRequest>) -> Vec<Self> {
        let (preferred, required) = request.map_or((None, None), |it| (it.preferred.as_ref(), it.required.as_ref()));
        let hyper_nodes = || snapshot.all::<HyperNode>();
        let tiers = |highest: Option<i64>| {
            let tiers = BTreeSet::from_iter(hyper_nodes().map(|it| it.tier).filter(|tier| Some(*tier) <= highest));
            tiers.into_iter().map(Self::Tier).collect()
        };
        let mut levels: Vec<_> = match (required.or(preferred), preferred) {
            (None, _) => Vec::new(),
            (Some(TopologyLevel::Tier(tier)), _) => tiers(Some(*tier)),
            (Some(TopologyLevel::TierName(name)), _) => {
                tiers(hyper_nodes().find(|it| it.tier_name == *name).map(|it| it.tier))
            }
            (Some(TopologyLevel::Label(label)), preferred) => {
                let mut path = path_around(snapshot, label).0;
                let widest = if required.is_some() { path.len() } else { 1 };
                if let Some(TopologyLevel::Label(narrower)) = preferred.filter(|_| required.is_some()) {
                    let own = path_around(snapshot, narrower).0;
                    path = if own.starts_with(&path) { own } else { [path, vec![narrower.clone()]].concat() };
                }
                (widest..=path.len()).rev().map(|depth| Self::Labels(path[..depth].to_vec())).collect()
            }
        };
        levels.extend(required.is_none().then_some(Self::Cluster));
        levels
    }
}

/// The labels of a Topology down to this one, and those below it. Without a Topology it stands alone.
pub fn path_around(snapshot: &Snapshot, label: &Text) -> (Vec<Text>, Vec<Text>) {
    let split = |it: &TopologyLevels| {
        let (wider, narrower) = it.labels.split_at(it.labels.iter().position(|own| own == label)? + 1);
        Some((wider.to_vec(), narrower.to_vec()))
    };
    snapshot.all::<TopologyLevels>().find_map(|it| split(it)).unwrap_or_else(|| (vec![label.clone()], Vec::new()))
}

/// Those of one level, in name order, each with its nodes in name order.
pub struct Domains {
    pub all: Vec<(Text, Vec<NodeId>)>,
    by_node: Vec<Option<u32>>,
}

impl Domains {
    pub fn new(snapshot: &Snapshot, level: &Level) -> Self {
        let all: Vec<(Text, Vec<NodeId>)> = match level {
            Level::Cluster => vec![(Text::new(), snapshot.nodes().map(|(id, _)| id).collect())],
            Level::Labels(keys) => {
                let mut by_values = BTreeMap::<Vec<&str>, Vec<_>>::new();
                for (id, node) in snapshot.nodes() {
                    let values = Option::from_iter(keys.iter().map(|key| node.labels.get(key).map(Text::as_str)));
                    values.into_iter().for_each(|values| by_values.entry(values).or_default().push(id));
                }
                by_values.into_iter().map(|(values, nodes)| (values.join("/").into(), nodes)).collect()
            }
            Level::Tier(tier) => {
                let own = snapshot.all::<HyperNode>().filter(|it| it.tier == *tier);
                BTreeMap::from_iter(own.map(|it| (it.name.clone(), nodes_under(snapshot, it)))).into_iter().collect()
            }
        };
        let mut by_node = vec![None; snapshot.node_id_limit()];
        for ((_, nodes), domain) in all.iter().zip(0..) {
            nodes.iter().for_each(|node| by_node[node.index()] = Some(domain));
        }
        Self { all, by_node }
    }

    #[inline]
    pub fn of(&self, node: NodeId) -> Option<usize> {
        self.by_node.get(node.index()).copied().flatten().map(|domain| domain as usize)
    }
}

fn nodes_under(snapshot: &Snapshot, top: &HyperNode) -> Vec<NodeId> {
    let (mut nodes, mut members, mut seen) = (Vec::new(), Vec::from_iter(&top.members), BTreeSet::from([&top.name]));
    while let Some(member) = members.pop() {
        match member {
            HyperNodeMember::HyperNode(name) => {
                let below = snapshot.find::<HyperNode>("", name).filter(|_| seen.insert(name));
                members.extend(below.into_iter().flat_map(|it| &it.members));
            }
            HyperNodeMember::Node(name) => nodes.extend(snapshot.find_node(name)),
            HyperNodeMember::NodesNamed(pattern) => {
                let Ok(pattern) = regex_lite::Regex::new(pattern) else { continue };
                nodes.extend(snapshot.nodes().filter(|(_, node)| pattern.is_match(&node.name)).map(|(id, _)| id));
            }
            HyperNodeMember::NodesLabelled(selector) => {
                nodes.extend(snapshot.nodes().filter(|(_, node)| selector.matches(&node.labels)).map(|(id, _)| id));
            }
        }
    }
    nodes.sort_by_key(|id| &snapshot.node(*id).name);
    nodes.dedup();
    nodes
}

//! The catalog of a cluster that comes without one: more of what it has.

use std::collections::{BTreeMap, BTreeSet};

use ahash::AHashSet;

use super::table::INSTANCE_TYPE;
use super::{Catalog, Offer};
use crate::cluster::Snapshot;
use crate::model::{Node, PodRules, Taint, Text, names};

/// Nodes of one type differ by up to this share in memory and disk.
const VARIATION: f64 = 0.02;
/// Taints under these prefixes tell of a node's condition or its coming end, which a new one does not share.
const PASSING_TAINTS: [&str; 5] = [
    "node.kubernetes.io/",
    "node.cloudprovider.kubernetes.io/",
    "ToBeDeletedByClusterAutoscaler",
    "DeletionCandidateOfClusterAutoscaler",
    "karpenter.sh/disrupt",
];

/// What nodes must agree in to be of one kind, besides their size.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Traits<'a> {
    labels: Vec<Option<&'a Text>>,
    taints: BTreeSet<&'a Taint>,
}

impl Catalog {
    /// Each kind of worker that the cluster has, in the zones where it has it, at price 1.
    pub fn copying(snapshot: &Snapshot) -> Self {
        let keys = telling_labels(snapshot);
        let mut groups = BTreeMap::<Traits, Vec<Vec<&Node>>>::new();
        for (_, node) in snapshot.nodes().filter(|(_, node)| !node.is_control_plane()) {
            let labels = keys.iter().map(|key| node.labels.get(key)).collect();
            let kinds = groups.entry(Traits { labels, taints: lasting_taints(node).collect() }).or_default();
            match kinds.iter_mut().find(|kind| is_same_size(kind[0], node)) {
                Some(kind) => kind.push(node),
                None => kinds.push(vec![node]),
            }
        }
        let mut kinds: Vec<_> = groups.into_values().flatten().collect();
        kinds.sort_by_key(|kind| &kind[0].name);
        let (mut offers, mut names) = (Vec::new(), AHashSet::new());
        for kind in kinds {
            let pool = names::POOL_LABELS.iter().find_map(|key| kind[0].labels.get(key));
            let mut known = kind[0].labels.get(&INSTANCE_TYPE).into_iter().chain(pool);
            let name = known.find(|name| names.insert(*name)).unwrap_or(&kind[0].name);
            let family = offers.len();
            offers.extend(copies(&kind).map(|like| Offer {
                kind: name.clone(),
                price: 1.0,
                family,
                limit: usize::MAX,
                like,
            }));
        }
        Self::new(offers, snapshot)
    }
}

/// One fresh node for each zone of a kind, no larger than any of them.
fn copies(kind: &[&Node]) -> impl Iterator<Item = Node> {
    let least = |name: &Text| Some((name.clone(), kind.iter().filter_map(|node| node.allocatable.get(name)).min()?));
    let allocatable: crate::model::ResourceList = kind[0].allocatable.names().filter_map(least).collect();
    let zones: BTreeMap<_, _> = kind.iter().rev().map(|node| (node.labels.get(&names::ZONE), *node)).collect();
    zones.into_values().map(move |node| Node {
        taints: lasting_taints(node).cloned().collect(),
        unschedulable: false,
        allocatable: allocatable.clone(),
        images: Vec::new(),
        ..node.clone()
    })
}

fn lasting_taints(node: &Node) -> impl Iterator<Item = &Taint> {
    node.taints.iter().filter(|taint| !PASSING_TAINTS.iter().any(|prefix| taint.key.starts_with(prefix)))
}

fn is_same_size(a: &Node, b: &Node) -> bool {
    a.allocatable.names().chain(b.allocatable.names()).all(|name| {
        let [a, b] = [a, b].map(|node| node.allocatable.amount(name) as f64);
        (a - b).abs() <= if crate::model::is_bytes(name) { VARIATION * a } else { 0.0 }
    })
}

/// The labels that name a type or a pool, or that some pod chooses its node by. Others may be any node's own.
fn telling_labels(snapshot: &Snapshot) -> BTreeSet<Text> {
    let templates =
        snapshot.workloads().map(|workload| &workload.template).chain(snapshot.pods().map(|(_, pod)| &pod.template));
    let mut seen = AHashSet::new();
    let rules = templates.map(|template| &*template.spec.rules).filter(|rules| seen.insert(std::ptr::from_ref(*rules)));
    let usual = names::POOL_LABELS.into_iter().map(Text::from);
    let keys = rules.flat_map(node_labels_read).cloned().chain(usual);
    keys.filter(|key| *key != names::HOSTNAME && *key != names::ZONE).collect()
}

fn node_labels_read(rules: &PodRules) -> impl Iterator<Item = &Text> {
    let required = rules.node_affinity.required.iter().flatten().flat_map(|term| &term.expressions);
    let topology =
        rules.spread.iter().map(|spread| &spread.topology_key).chain(rules.pod_terms().map(|term| &term.topology_key));
    rules.node_selector.iter().map(|(key, _)| key).chain(required.map(|requirement| &requirement.key)).chain(topology)
}

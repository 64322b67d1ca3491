//! What a cluster's workers tell about a node of which only a description is known.

use std::collections::{BTreeMap, BTreeSet};

use arcstr::literal;

use super::pods::NodePod;
use super::template::{Guess, NodeTemplate, PLATFORM, lasting_taints, own_labels, started, tightest_csi_node};
use crate::cluster::{NodeId, Snapshot};
use crate::model::*;
use crate::rules::claims::driver_of;

/// The labels that follow from a node's zone, though their value is not its name.
const OF_THE_ZONE: [Text; 3] = [names::REGION, names::BETA_REGION, literal!("topology.k8s.aws/zone-id")];

/// A survey of a cluster's nodes, made once for any number of templates.
pub struct Workers<'a> {
    snapshot: &'a Snapshot,
    /// The nodes of each instance type, the best models first.
    by_type: BTreeMap<&'a Text, Vec<NodeId>>,
    /// The platform and the region, where all agree on them.
    common: Labels,
    has_several_architectures: bool,
    /// Each zone with the labels that follow from it, and the keys under which clouds and CSI drivers name it.
    zones: BTreeMap<&'a Text, Labels>,
    zone_keys: BTreeSet<&'a Text>,
    /// What stands in for a model where no node is of the type.
    usual: NodeTemplate,
    /// The CSI drivers that the workers have a limit for or, if there is none, that the cluster's volumes use.
    drivers: BTreeSet<Text>,
}

impl<'a> Workers<'a> {
    pub fn of(snapshot: &'a Snapshot) -> Self {
        let ids = Self::models(snapshot);
        let workers = || ids.iter().map(|id| snapshot.node(*id));
        let mut by_type = BTreeMap::<_, Vec<_>>::new();
        for (id, node) in ids.iter().zip(workers()) {
            node.instance_type().into_iter().for_each(|name| by_type.entry(name).or_default().push(*id));
        }
        // The control plane may be of another architecture, so it is asked only if there is nothing else.
        let voters = || workers().chain(snapshot.nodes().map(|(_, node)| node).filter(|_| ids.is_empty()));
        let values = |key: &Text| BTreeSet::from_iter(voters().filter_map(|node| node.labels.get(key)));
        let agreed = |key: Text| {
            let values = values(&key);
            values.first().filter(|_| values.len() == 1).map(|value| (key, (*value).clone()))
        };
        let (mut zones, mut zone_keys) = (BTreeMap::new(), BTreeSet::new());
        for (node, zone) in snapshot.nodes().filter_map(|(_, node)| Some((node, node.zone()?))) {
            let implied = node.labels.entries().iter().filter(|(key, _)| OF_THE_ZONE.contains(key));
            zones.entry(zone).or_insert_with(|| implied.cloned().collect());
            let aliases = node.labels.iter().filter(|(key, value)| *value == zone && key.ends_with("zone"));
            zone_keys.extend(aliases.map(|(key, _)| key));
        }
        let usual = NodeTemplate {
            own_labels: workers().next().map(|node| own_labels(snapshot, node)).unwrap_or_default(),
            csi_node: tightest_csi_node(snapshot, ids.iter().copied()),
            pods: pods_of_all(snapshot, &ids),
            ..NodeTemplate::default()
        };
        let limited = usual.csi_node.drivers.iter().filter(|driver| driver.attach_limit.is_some());
        let mut drivers = BTreeSet::from_iter(limited.map(|driver| driver.name.clone()));
        if drivers.is_empty() {
            drivers.extend(snapshot.all::<PersistentVolume>().filter_map(|it| Some(it.csi.as_ref()?.0.clone())));
            drivers.extend(snapshot.all::<StorageClass>().map(|class| driver_of(&class.provisioner)));
        }
        Self {
            snapshot,
            drivers,
            by_type,
            common: [names::OS, names::ARCH, names::REGION].into_iter().filter_map(agreed).collect(),
            has_several_architectures: values(&names::ARCH).len() > 1,
            zones,
            zone_keys,
            usual,
        }
    }

    /// The nodes outside the control plane, in name order. Those that are starting, ailing or leaving come last.
    pub fn models(snapshot: &Snapshot) -> Vec<NodeId> {
        let mut ids = Vec::from_iter(snapshot.nodes().filter(|(_, node)| !node.is_control_plane()).map(|(id, _)| id));
        ids.sort_by_cached_key(|id| !is_settled(snapshot, *id));
        ids
    }

    pub fn zones(&self) -> impl Iterator<Item = &Text> {
        self.zones.keys().copied()
    }

    /// The label's value, if all the workers that have it agree. It is known for the platform and the region.
    pub fn agreed(&self, key: &str) -> Option<&Text> {
        self.common.get(key)
    }

    /// The best model for a node with these labels: one of its instance type, and if possible of its pool.
    pub fn model(&self, labels: &Labels) -> Option<(&'a Node, NodeTemplate)> {
        let peers = self.by_type.get(labels.get(&names::INSTANCE_TYPE)?)?;
        let shares_its_pool = |id: &NodeId| {
            let own = &self.snapshot.node(*id).labels;
            names::POOL_LABELS.iter().all(|key| labels.get(key).is_none_or(|it| own.get(key) == Some(it)))
        };
        let nearest = Vec::from_iter(peers.iter().copied().filter(shares_its_pool));
        let peers = if nearest.is_empty() { peers } else { &nearest };
        Some((self.snapshot.node(peers[0]), NodeTemplate::copying(self.snapshot, peers[0], peers)))
    }

    /// These labels, and those that the kubelet, the cloud and the CSI drivers would add to them.
    pub fn complete(&self, labels: &Labels) -> Labels {
        let name = labels.get(&names::INSTANCE_TYPE);
        let peer = name.and_then(|name| self.by_type.get(name)).map(|peers| &self.snapshot.node(peers[0]).labels);
        let platform = PLATFORM.into_iter().flat_map(|(key, older, usual)| {
            let mut sources = [Some(labels), peer, Some(&self.common)].into_iter().flatten();
            let value = sources.find_map(|it| it.get(&key).or(it.get(&older))).cloned().unwrap_or(usual);
            [(key, value.clone()), (older, value)]
        });
        let place = labels.get(&names::ZONE).into_iter().flat_map(|zone| {
            let implied = self.zones.get(zone).map(Labels::entries).unwrap_or_default().iter().cloned();
            implied.chain(self.zone_keys.iter().map(|key| ((*key).clone(), zone.clone())))
        });
        let assumed = platform.chain(place).chain(name.map(|name| (names::BETA_INSTANCE_TYPE, name.clone())));
        self.common.with(assumed.chain(labels.entries().iter().cloned()))
    }

    /// Whether [`Self::complete`] can only guess the architecture.
    pub fn guesses_architecture(&self, labels: &Labels) -> bool {
        let has_peer = labels.get(&names::INSTANCE_TYPE).is_some_and(|name| self.by_type.contains_key(name));
        self.has_several_architectures && !has_peer && labels.get(&names::ARCH).is_none()
    }

    /// The whole node behind a size, labels and taints. The rest is its `model`'s, or what the workers have in common.
    pub fn template(&self, described: Node, model: Option<NodeTemplate>) -> NodeTemplate {
        let limit = self.usual.csi_node.drivers.iter().find_map(|driver| driver.attach_limit);
        let usual =
            || NodeTemplate { guesses: Vec::from_iter(limit.map(|_| Guess::AttachLimit)), ..self.usual.clone() };
        let mut template = NodeTemplate { node: started(described), ..model.unwrap_or_else(usual) };
        template.pods.retain(|pod| pod.suits(&template.node));
        template
    }

    /// The CSI drivers that a limit which names none is taken to be for.
    pub fn drivers(&self) -> impl Iterator<Item = &Text> {
        self.drivers.iter()
    }
}

fn is_settled(snapshot: &Snapshot, id: NodeId) -> bool {
    let node = snapshot.node(id);
    !node.unschedulable && lasting_taints(snapshot, node).count() == node.taints.len()
}

/// The pods that each worker has wherever they can run, at their largest. A worker that is not settled may lack some.
fn pods_of_all(snapshot: &Snapshot, models: &[NodeId]) -> Vec<NodePod> {
    let settled = models.partition_point(|id| is_settled(snapshot, *id));
    let workers = if settled > 0 { &models[..settled] } else { models };
    let size = |pod: &NodePod| Request::of(&pod.template.spec).non_zero;
    let mut pods = BTreeMap::<_, (NodePod, Vec<NodeId>)>::new();
    for (id, pod) in workers.iter().flat_map(|id| NodePod::all_on(snapshot, *id).map(move |pod| (*id, pod))) {
        let key = (pod.template.namespace.clone(), pod.stem.clone());
        let (largest, holders) = pods.entry(key).or_insert_with(|| (pod.clone(), Vec::new()));
        holders.push(id);
        if size(&pod) > size(largest) {
            *largest = pod;
        }
    }
    let is_everywhere = |(pod, holders): &(NodePod, Vec<NodeId>)| {
        let holders = BTreeSet::from_iter(holders);
        workers.iter().all(|id| holders.contains(id) || !pod.suits(snapshot.node(*id)))
    };
    pods.into_values().filter(is_everywhere).map(|(pod, _)| pod).collect()
}

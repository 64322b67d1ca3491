//! What the new nodes of one kind are like, and how one of them joins a cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::pods::{DaemonPods, NodePod};
use crate::cluster::{Draft, NodeId, Snapshot};
use crate::error::{Result, Warnings};
use crate::model::*;

/// The labels that every kubelet sets, each with its older name and its usual value.
pub(super) const PLATFORM: [(Text, Text, Text); 2] = [
    (names::OS, names::BETA_OS, arcstr::literal!("linux")),
    (names::ARCH, names::BETA_ARCH, arcstr::literal!("amd64")),
];

/// A node as it is once it has started: with no cordon, no taint that passes, and no images.
#[derive(Clone, Debug, Default)]
pub struct NodeTemplate {
    /// All but the name.
    pub node: Node,
    /// The labels besides the hostname whose value is each node's name.
    pub(super) own_labels: Vec<Text>,
    /// It has none if this has no drivers.
    pub(super) csi_node: CsiNode,
    /// What can be provisioned on each node by itself.
    pub(super) storage: Vec<Arc<StorageCapacity>>,
    /// Its own devices.
    pub(super) slices: Vec<Arc<ResourceSlice>>,
    /// Those that no controller of the cluster would make for it.
    pub(super) pods: Vec<NodePod>,
    pub guesses: Vec<Guess>,
}

/// Something about a new node that the input does not settle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Guess {
    Architecture,
    /// It is that of the workers, or there is none.
    AttachLimit,
    /// Its memory is what a formula makes of a nominal size.
    Memory,
    Zone,
}

impl NodeTemplate {
    /// A copy of `model` that is no larger than any of `peers`, and attaches no more volumes.
    pub fn copying(snapshot: &Snapshot, model: NodeId, peers: &[NodeId]) -> Self {
        let (node, all) = (snapshot.node(model), || std::iter::once(model).chain(peers.iter().copied()));
        let least =
            |name: &Text| Some((name.clone(), all().filter_map(|id| snapshot.node(id).allocatable.get(name)).min()?));
        let own_labels = own_labels(snapshot, node);
        let is_local = |selector: &Selector| {
            let is_own = |it: &Requirement| it.key == names::HOSTNAME || own_labels.contains(&it.key);
            selector.requirements.iter().any(is_own) && selector.matches(&node.labels)
        };
        let storage = snapshot.all::<StorageCapacity>().filter(|it| it.node_topology.as_ref().is_some_and(is_local));
        let mut copy = Node { allocatable: node.allocatable.names().filter_map(least).collect(), ..Node::clone(node) };
        copy.taints = lasting_taints(snapshot, node).cloned().collect();
        Self {
            node: started(copy),
            csi_node: tightest_csi_node(snapshot, all()),
            guesses: Vec::new(),
            storage: storage.cloned().collect(),
            slices: snapshot.children_of("", &node.name).cloned().collect(),
            pods: NodePod::all_on(snapshot, model).collect(),
            own_labels,
        }
    }

    /// The same with its DaemonSet pods bound to it, for a cluster whose controllers do not run.
    pub fn with_daemon_pods(mut self, daemons: &DaemonPods) -> Self {
        let node = self.named(&Text::new());
        self.pods.extend(daemons.running_on(&node).cloned());
        self
    }

    /// Whether no two of its nodes have the same value of this label.
    pub fn is_own_label(&self, key: &Text) -> bool {
        *key == names::HOSTNAME || self.own_labels.contains(key)
    }

    /// Gives its nodes another value of a topology label. A zone changes under each of its names.
    pub fn move_to(&mut self, key: &Text, domain: &Text) {
        let (labels, old) = (&self.node.labels, self.node.labels.get(key).filter(|_| key.ends_with("zone")));
        let aliases = labels.iter().filter(|(other, value)| other.ends_with("zone") && Some(*value) == old);
        let keys = aliases.map(|(other, _)| other).chain([key]);
        self.node.labels = labels.with(keys.map(|key| (key.clone(), domain.clone())));
    }

    /// How many volumes of a CSI driver it attaches, if there is a limit.
    pub fn attach_limit(&self, driver: &str) -> Option<u32> {
        self.csi_node.drivers.iter().find(|known| known.name == driver)?.attach_limit
    }

    pub fn set_attach_limit(&mut self, driver: &Text, limit: u32) {
        self.guesses.retain(|guess| *guess != Guess::AttachLimit);
        let (drivers, topology_keys) =
            (&mut self.csi_node.drivers, Vec::from_iter(self.node.zone().map(|_| names::ZONE)));
        match drivers.iter().position(|known| known.name == *driver) {
            Some(at) => drivers.edit(|all| all[at].attach_limit = Some(limit)),
            None => drivers.push(CsiNodeDriver { name: driver.clone(), attach_limit: Some(limit), topology_keys }),
        }
    }

    /// Warns of what was guessed, once such a node is part of an answer.
    pub fn warn(&self, warnings: &mut Warnings) {
        let name = self.node.instance_type().map_or("a new node", Text::as_str);
        let lowest = self.csi_node.drivers.iter().filter_map(|driver| driver.attach_limit).min();
        for guess in &self.guesses {
            warnings.raise("assumed-node", &format!("{guess:?}"), || match (guess, lowest) {
                (Guess::Architecture, _) => {
                    format!("the cluster has several architectures, and {name} is taken to be amd64: give it an `arch`")
                }
                (Guess::AttachLimit, Some(lowest)) => {
                    format!(
                        "{name} is taken to attach {lowest} volumes, the fewest of any worker: give it a `max_volumes`"
                    )
                }
                (Guess::AttachLimit, None) => {
                    format!("{name} is taken to attach any number of volumes: give it a `max_volumes`")
                }
                (Guess::Memory, _) => format!(
                    "no node is of the type {name}, so its memory is the cloud's usual share of its nominal size"
                ),
                (Guess::Zone, _) => {
                    let zone = self.node.zone().map_or("", Text::as_str);
                    format!("the input names no zones, so {name} is taken to be on offer in three, such as {zone}")
                }
            });
        }
    }

    /// What the pods that it starts with ask for together.
    pub fn requested(&self, resource: &str) -> i64 {
        let asked = |pod: &NodePod| if resource == "pods" { 1 } else { Request::of(&pod.template.spec).get(resource) };
        self.pods.iter().map(asked).fold(0, i64::saturating_add)
    }

    /// The Node alone.
    pub fn named(&self, name: &Text) -> Arc<Node> {
        let own = self.own_labels.iter().cloned().chain([names::HOSTNAME]).map(|key| (key, name.clone()));
        Arc::new(Node { name: name.clone(), labels: self.node.labels.with(own), ..self.node.clone() })
    }

    /// Adds a node under a name that is free. No controller notices.
    pub fn put_in(&self, draft: &mut Draft, name: &Text) -> Result<NodeId> {
        let id = draft.put_node(self.named(name))?;
        self.equip(draft, name).map(|()| id)
    }

    /// Adds all that comes with the Node.
    pub(super) fn equip(&self, draft: &mut Draft, name: &Text) -> Result<()> {
        if !self.csi_node.drivers.is_empty() {
            draft.store(Arc::new(CsiNode { name: name.clone(), ..self.csi_node.clone() }));
        }
        for pool in &self.storage {
            let node_topology = Some(Selector::from_labels(&[(names::HOSTNAME, name.clone())].into_iter().collect()));
            let name = arcstr::format!("{}-{name}", pool.name);
            draft.store(Arc::new(StorageCapacity { name, node_topology, ..StorageCapacity::clone(pool) }));
        }
        self.slices.iter().for_each(|slice| draft.store(Arc::new(slice.copied_to(name))));
        self.pods.iter().try_for_each(|pod| draft.put_pod(pod.on(name)).map(drop))
    }
}

/// Those that are neither of a kind that passes, nor among the start-up taints of the node's NodePool.
pub fn lasting_taints<'a>(snapshot: &'a Snapshot, node: &'a Node) -> impl Iterator<Item = &'a Taint> {
    let pool = node.labels.get(&names::NODE_POOL).and_then(|name| snapshot.find::<NodePool>("", name));
    let at_start = pool.map_or(&[][..], |pool| &pool.startup_taints);
    let is_lifted = move |taint: &Taint| at_start.iter().any(|it| (&it.key, it.effect) == (&taint.key, taint.effect));
    node.taints.iter().filter(move |taint| !taint.is_passing() && !is_lifted(taint))
}

/// The node without what is its own alone or will pass, and with the labels that its kubelet gives it.
pub(super) fn started(node: Node) -> Node {
    let platform = PLATFORM.into_iter().flat_map(|(key, older, usual)| {
        let value = node.labels.get(&key).or(node.labels.get(&older)).cloned().unwrap_or(usual);
        [(key, value.clone()), (older, value)]
    });
    Node {
        labels: node.labels.with(platform).without(&names::HOSTNAME),
        taints: node.taints.into_iter().filter(|taint| !taint.is_passing()).collect(),
        allocatable: node.allocatable,
        capacity: node.capacity,
        ..Node::default()
    }
}

/// The first one's CSINode, with each driver that any of the nodes has at the lowest limit that any has for it.
pub(super) fn tightest_csi_node(snapshot: &Snapshot, nodes: impl Iterator<Item = NodeId>) -> CsiNode {
    let mut known = nodes.filter_map(|id| snapshot.find::<CsiNode>("", &snapshot.node(id).name)).peekable();
    let mut tightest = known.peek().map(|first| CsiNode::clone(first)).unwrap_or_default();
    let mut drivers = BTreeMap::<&Text, CsiNodeDriver>::new();
    for driver in known.flat_map(|it| &it.drivers) {
        let held = drivers.entry(&driver.name).or_insert_with(|| driver.clone());
        held.attach_limit = held.attach_limit.into_iter().chain(driver.attach_limit).min();
    }
    tightest.drivers = drivers.into_values().collect();
    tightest
}

/// The labels besides the hostname that name a node. One that merely has its name, as a pool `gpu` of one node `gpu`
/// does, is not among them.
pub(super) fn own_labels(snapshot: &Snapshot, model: &Node) -> Vec<Text> {
    let names_it = |node: &Node, value: &Text| *value == node.name || node.labels.get(&names::HOSTNAME) == Some(value);
    let names_each = |key: &Text| {
        let mut holders = snapshot.nodes().filter_map(|(_, node)| Some((node, node.labels.get(key)?)));
        let says_so = ["node", "host", "hostname", "nodename"].iter().any(|word| key.ends_with(word));
        let is_shared = key.ends_with("zone") || key.ends_with("region") || names::POOL_LABELS.contains(&key.as_str());
        !is_shared
            && (says_so || holders.clone().nth(1).is_some())
            && holders.all(|(node, value)| names_it(node, value))
    };
    let own = model.labels.iter().filter(|(key, value)| **key != names::HOSTNAME && names_it(model, value));
    own.map(|(key, _)| key).filter(|key| names_each(key)).cloned().collect()
}

//! The pods of which each node has its own: static pods, and those of DaemonSets.

use std::sync::Arc;

use crate::admission::{Admission, Mode};
use crate::cluster::{NodeId, Snapshot};
use crate::control::controllers::{daemon_runs_on, daemon_template};
use crate::control::owners::{Mobility, controller_of, mobility};
use crate::model::*;

/// Whether a pod comes and goes with its node. Operators' look-alikes of DaemonSets count too.
pub fn is_per_node(pod: &Pod) -> bool {
    matches!(mobility(pod), Mobility::Daemon | Mobility::Mirror)
        || pod.owner().is_some_and(|owner| owner.kind.contains("DaemonSet"))
        || pod.rules().autoscaler_annotations.has(AutoscalerAnnotations::DAEMON_SET_POD, "true")
}

#[derive(Clone, Debug)]
pub(super) struct NodePod {
    /// What its name starts with, before the node's.
    pub stem: Text,
    pub template: Arc<PodTemplate>,
    pub is_static: bool,
}

impl NodePod {
    /// A node's static pods, and those of DaemonSets that the input lacks.
    pub fn all_on(snapshot: &Snapshot, node: NodeId) -> impl Iterator<Item = Self> {
        let suffix = format!("-{}", snapshot.node(node).name);
        let is_copied = |pod: &&Pod| pod.is_active() && is_per_node(pod) && controller_of(snapshot, pod).is_none();
        snapshot.pods_on(node).iter().map(|id| snapshot.pod(*id)).filter(is_copied).map(move |pod| {
            let is_static = mobility(pod) == Mobility::Mirror;
            let stem = match pod.owner().filter(|_| !is_static) {
                Some(owner) => owner.name.clone(),
                None => pod.name.strip_suffix(&suffix).unwrap_or(&pod.name).into(),
            };
            Self { stem, template: pod.template.clone(), is_static }
        })
    }

    /// Whether such a pod could be on that node. A DaemonSet's node affinity does not show in its pods.
    pub fn suits(&self, node: &Node) -> bool {
        let rules = &self.template.spec.rules;
        let is_borne = |taint: &Taint| !taint.is_hard() || taint.is_tolerated_by(&rules.tolerations);
        self.is_static
            || (rules.node_selector.iter().all(|(key, value)| node.labels.get(key) == Some(value))
                && node.taints.iter().all(is_borne))
    }

    /// Running on that node.
    pub fn on(&self, node: &Text) -> Pod {
        let mut pod = Pod::ready(compact_str::format_compact!("{}-{node}", self.stem), self.template.clone());
        (pod.node, pod.status.phase) = (Some(node.clone()), Phase::Running);
        pod.status.exists = true;
        pod.status.edit(|it| it.mirror = self.is_static);
        if let Some(owner) = pod.owner().filter(|owner| owner.kind == "Node") {
            let owner = Owner { name: node.clone(), ..owner.clone() };
            Arc::make_mut(&mut pod.template).owner = Some(owner.into());
        }
        pod
    }
}

/// The pod that each DaemonSet of a cluster would make, once admitted.
pub struct DaemonPods(Vec<(Arc<Workload>, NodePod)>);

impl DaemonPods {
    pub fn of(snapshot: &Snapshot) -> Self {
        let mut admission = Admission::new();
        let pod = |set: &Arc<Workload>| {
            let template = admission.template(snapshot, &daemon_template(set), Mode::New).ok()?;
            Some((set.clone(), NodePod { stem: set.key.name.clone(), template, is_static: false }))
        };
        Self(snapshot.daemon_sets().filter_map(pod).collect())
    }

    /// The pods that these new nodes would get, each with its node's position: one DaemonSet's, then the next's.
    pub fn for_nodes<'a>(&'a self, nodes: &'a [Arc<Node>]) -> impl Iterator<Item = (usize, Pod)> {
        self.0.iter().flat_map(move |(set, pod)| {
            let chosen = nodes.iter().enumerate().filter(|(_, node)| daemon_runs_on(set, node));
            chosen.map(|(position, node)| (position, pod.on(&node.name)))
        })
    }

    pub(super) fn running_on(&self, node: &Node) -> impl Iterator<Item = &NodePod> {
        self.0.iter().filter(|(set, _)| daemon_runs_on(set, node)).map(|(_, pod)| pod)
    }
}

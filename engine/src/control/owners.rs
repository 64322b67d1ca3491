//! Which workload a pod belongs to, and how many pods a workload has and wants.

use std::sync::Arc;

use crate::cluster::{Glance, PodId, Snapshot};
use crate::model::{Autoscaler, Node, Owner, Pod, PodTemplate, Text, Workload, WorkloadKey, WorkloadKind, names};

/// What becomes of a pod that has to leave its node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mobility {
    /// A controller makes another.
    Movable,
    Daemon,
    Mirror,
    /// It is lost.
    Bare,
}

pub fn mobility(pod: &Pod) -> Mobility {
    match pod.owner() {
        _ if pod.status.mirror => Mobility::Mirror,
        None => Mobility::Bare,
        Some(owner) if owner.kind == "Node" => Mobility::Mirror,
        Some(owner) if owner.kind == "DaemonSet" => Mobility::Daemon,
        Some(_) => Mobility::Movable,
    }
}

/// Whether its successor takes its name, and so must wait until it is gone.
pub fn is_stateful(pod: &Pod) -> bool {
    pod.owner().is_some_and(|owner| owner.kind == "StatefulSet")
}

pub fn is_ready(pod: &Pod) -> bool {
    is_ready_at(Glance::of(pod))
}

#[inline]
pub(super) fn is_ready_at(pod: Glance) -> bool {
    pod.status().ready && pod.is_bound() && pod.like.is_active()
}

/// Whether its taints say that its kubelet is silent.
pub fn is_down(node: &Node) -> bool {
    node.taints.iter().any(|taint| taint.key == names::UNREACHABLE || taint.key == names::NOT_READY)
}

/// If it is down too, its terminating pods are deleted by force.
pub fn is_out_of_service(node: &Node) -> bool {
    node.taints.iter().any(|taint| taint.key == names::OUT_OF_SERVICE)
}

/// Whether the pod, once deleted, stays Terminating for want of a kubelet to confirm that it has stopped.
pub(super) fn is_stuck(snapshot: &Snapshot, pod: &Pod) -> bool {
    let node = pod.node.as_ref().and_then(|name| snapshot.find_node(name)).map(|id| snapshot.node(id));
    node.is_some_and(|node| is_down(node) && !is_out_of_service(node)) && pod.rules().termination_grace_seconds != 0
}

pub(super) fn find<'a>(snapshot: &'a Snapshot, namespace: &Text, owner: &Owner) -> Option<&'a Arc<Workload>> {
    snapshot.find_workload(namespace, owner.workload_kind()?, &owner.name)
}

/// The Deployment of a ReplicaSet or the CronJob of a Job. Nothing else counts, so ownership cannot form a loop.
pub(super) fn parent<'a>(snapshot: &'a Snapshot, workload: &Workload) -> Option<&'a Arc<Workload>> {
    use WorkloadKind::{CronJob, Deployment, Job, ReplicaSet};
    let parent = find(snapshot, &workload.key.namespace, workload.owner.as_deref()?)?;
    matches!((parent.key.kind, workload.key.kind), (Deployment, ReplicaSet) | (CronJob, Job)).then_some(parent)
}

/// Whether no other workload in the cluster manages this one.
pub fn is_top_level(snapshot: &Snapshot, workload: &Workload) -> bool {
    parent(snapshot, workload).is_none()
}

/// The workload that the pod names as its controller, if the cluster has it.
pub fn controller_of<'a>(snapshot: &'a Snapshot, pod: &Pod) -> Option<&'a Arc<Workload>> {
    find(snapshot, pod.namespace(), pod.owner()?)
}

/// The topmost workload that the cluster has above the pods of this template.
pub(super) fn workload_above<'a>(snapshot: &'a Snapshot, template: &PodTemplate) -> Option<&'a Arc<Workload>> {
    let controller = find(snapshot, &template.namespace, template.owner.as_deref()?)?;
    Some(parent(snapshot, controller).unwrap_or(controller))
}

pub fn workload_of<'a>(snapshot: &'a Snapshot, pod: &Pod) -> Option<&'a Arc<Workload>> {
    workload_above(snapshot, &pod.template)
}

/// The topmost controller that is named above the pod, even if it is absent or of an unknown kind.
pub fn owner_of<'a>(snapshot: &'a Snapshot, pod: &'a Pod) -> Option<&'a Owner> {
    let middle = controller_of(snapshot, pod);
    let middle = middle.filter(|middle| matches!(middle.key.kind, WorkloadKind::ReplicaSet | WorkloadKind::Job));
    middle.and_then(|middle| middle.owner.as_deref()).or(pod.owner())
}

/// A pod's topmost controller, or for a bare pod the pod itself.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Family {
    pub namespace: Text,
    pub name: Text,
    pub kind: Text,
}

impl Family {
    pub fn of(snapshot: &Snapshot, pod: &Pod) -> Self {
        let (kind, name) = match owner_of(snapshot, pod).filter(|_| mobility(pod) != Mobility::Mirror) {
            Some(owner) => (owner.kind.clone(), owner.name.clone()),
            None => (arcstr::literal!("Pod"), pod.name.as_str().into()),
        };
        Self { namespace: pod.namespace().clone(), name, kind }
    }

    pub fn of_workload(key: &WorkloadKey) -> Self {
        Self { namespace: key.namespace.clone(), name: key.name.clone(), kind: key.kind.name() }
    }

    pub fn workload<'a>(&self, snapshot: &'a Snapshot) -> Option<&'a Arc<Workload>> {
        snapshot.find_workload(&self.namespace, WorkloadKind::from_name(&self.kind)?, &self.name)
    }

    /// In any state.
    pub fn pods(&self, snapshot: &Snapshot) -> Vec<PodId> {
        match self.workload(snapshot) {
            Some(workload) => pods_of(snapshot, workload),
            None if self.kind == "Pod" => Vec::from_iter(snapshot.find_pod(&self.namespace, &self.name)),
            None => {
                let middles = snapshot
                    .children_of::<Workload>(&self.namespace, &self.name)
                    .flat_map(|it| snapshot.pods_of_workload(&it.key));
                middles.chain(snapshot.pods_owned_by(&self.namespace, &self.kind, &self.name)).collect()
            }
        }
    }
}

/// `Deployment shop/web`.
impl std::fmt::Display for Family {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}{}{}", self.kind, self.namespace, if self.namespace.is_empty() { "" } else { "/" }, self.name)
    }
}

/// A Deployment's ReplicaSets, or a CronJob's Jobs.
pub(super) fn children<'a>(snapshot: &'a Snapshot, key: &WorkloadKey) -> Vec<&'a Arc<Workload>> {
    let owned = snapshot.children_of::<Workload>(&key.namespace, &key.name);
    owned.filter(|child| parent(snapshot, child).is_some_and(|parent| parent.key == *key)).collect()
}

/// Every pod below the workload, in any state.
pub fn pods_of(snapshot: &Snapshot, workload: &Workload) -> Vec<PodId> {
    match workload.key.kind {
        WorkloadKind::Deployment | WorkloadKind::CronJob => {
            children(snapshot, &workload.key).iter().flat_map(|child| snapshot.pods_of_workload(&child.key)).collect()
        }
        _ => snapshot.pods_of_workload(&workload.key),
    }
}

pub fn ready_replicas(snapshot: &Snapshot, workload: &Workload) -> u32 {
    let ready = |controller: &Workload| {
        let members = snapshot.cohorts().of_workload(&controller.key).flat_map(|cohort| cohort.pods());
        members.filter(|id| is_ready_at(snapshot.glance(*id))).count() as u32
    };
    match workload.key.kind {
        WorkloadKind::Deployment | WorkloadKind::CronJob => {
            children(snapshot, &workload.key).into_iter().map(|it| ready(it)).sum()
        }
        _ => ready(workload),
    }
}

/// What it states, or else 1, within its autoscaler's bounds. An autoscaler leaves a workload of no replicas alone.
pub fn replicas_of(snapshot: &Snapshot, workload: &Workload) -> u32 {
    let stated = workload.replicas.unwrap_or(1);
    // An owner that is the target shares its replicas out as it likes.
    let is_alone = || siblings(snapshot, workload).all(|it| it.key == workload.key || it.replicas == Some(0));
    let acts = |it: &&Arc<Autoscaler>| stated > 0 && (it.target_name == workload.key.name || is_alone());
    let autoscaler = autoscaler_of(snapshot, workload).filter(acts);
    autoscaler.map_or(stated, |it| stated.max(it.min_replicas).min(it.max_replicas))
}

/// The one that targets it. An owner that the input lacks passes its own on to the largest of its workloads.
pub fn autoscaler_of<'a>(snapshot: &'a Snapshot, workload: &Workload) -> Option<&'a Arc<Autoscaler>> {
    let key = (snapshot.count::<Autoscaler>() > 0).then_some(&workload.key)?;
    let targeting = |kind: &Text, name: &Text| {
        snapshot.children_of::<Autoscaler>(&key.namespace, name).find(|it| it.target_kind == *kind)
    };
    targeting(&key.kind.name(), &key.name).or_else(|| {
        let owner = workload.owner.as_ref().filter(|_| is_top_level(snapshot, workload))?;
        let autoscaler = targeting(&owner.kind, &owner.name)?;
        (siblings(snapshot, workload).max_by_key(|it| (it.replicas, it.created))?.key == *key).then_some(autoscaler)
    })
}

/// The workloads of its kind that have its owner, itself included. None if it has no owner.
fn siblings<'a>(snapshot: &'a Snapshot, workload: &'a Workload) -> impl Iterator<Item = &'a Arc<Workload>> {
    let all = workload.owner.iter().flat_map(|it| snapshot.children_of::<Workload>(&workload.key.namespace, &it.name));
    all.filter(|it| it.owner == workload.owner && it.key.kind == workload.key.kind)
}

//! How much a node could give a waiting pod. It spares the scheduler hopeless attempts, and decides nothing.

use std::collections::BTreeSet;

use smallvec::SmallVec;

use crate::cluster::{NodeId, Snapshot};
use crate::model::{Plugin, Pod, PreemptionPolicy, Request, Text, is_extended, names};

/// The priority below which a pod may preempt, or `None` if it takes only what is free.
pub type Reach = Option<i32>;

type Amounts = SmallVec<[i64; 4]>;

pub struct Rooms {
    resources: Vec<Text>,
    lowest_priority: i32,
    /// By node index, until the node changes.
    known: Vec<Vec<(Reach, Amounts)>>,
}

impl Rooms {
    /// `snapshot` has the pods that stay throughout.
    pub fn new(snapshot: &Snapshot, pods: &[&Pod]) -> Self {
        let mut resources = BTreeSet::from([&names::PODS].map(Text::clone));
        for name in pods.iter().flat_map(|pod| pod.spec().requested_names()) {
            if !resources.contains(name) {
                resources.insert(name.clone());
            }
        }
        let everyone = pods.iter().copied().chain(snapshot.pods().map(|(_, pod)| pod));
        Self {
            resources: resources.into_iter().collect(),
            lowest_priority: everyone.map(Pod::priority).min().unwrap_or(0),
            known: vec![Vec::new(); snapshot.node_id_limit()],
        }
    }

    pub fn dimensions(&self) -> usize {
        self.resources.len()
    }

    /// What the pod needs of each resource, leaving out those that its profile does not check.
    pub fn need(&self, snapshot: &Snapshot, pod: &Pod) -> Amounts {
        let profile = snapshot.scheduler_config().profile(&pod.rules().scheduler_name);
        let fit = profile.filter(|profile| profile.filters_by(Plugin::NodeResourcesFit)).map(|profile| &profile.fit);
        let is_checked = |name: &Text| {
            fit.is_some_and(|fit| {
                let in_group = |group: &Text| name.split('/').next() == Some(group);
                !is_extended(name) || !(fit.ignored_resources.contains(name) || fit.ignored_groups.iter().any(in_group))
            })
        };
        let request = Request::of(pod.spec());
        self.resources.iter().map(|name| if is_checked(name) { taken(&request, name) } else { 0 }).collect()
    }

    /// The furthest that a pod of this priority could reach.
    pub fn reach_at(&self, priority: i32) -> Reach {
        (priority > self.lowest_priority).then_some(priority)
    }

    pub fn reach_of(&self, snapshot: &Snapshot, pod: &Pod) -> Reach {
        let profile = snapshot.scheduler_config().profile(&pod.rules().scheduler_name);
        let is_polite = pod.rules().preemption_policy == Some(PreemptionPolicy::Never);
        self.reach_at(pod.priority()).filter(|_| !is_polite && profile.is_some_and(|profile| profile.preempts))
    }

    pub fn forget(&mut self, node: NodeId) {
        self.known[node.index()].clear();
    }

    pub fn holds(&mut self, snapshot: &Snapshot, node: NodeId, reach: Reach, need: &[i64]) -> bool {
        let known = &mut self.known[node.index()];
        let index = known.iter().position(|(held, _)| *held == reach).unwrap_or_else(|| {
            known.push((reach, room(snapshot, &self.resources, node, reach)));
            known.len() - 1
        });
        need.iter().zip(&known[index].1).all(|(need, room)| *need == 0 || need <= room)
    }
}

fn room(snapshot: &Snapshot, resources: &[Text], node: NodeId, reach: Reach) -> Amounts {
    let free = |name: &Text| snapshot.allocatable(node, name) - snapshot.requested(node, name);
    let mut room: Amounts = resources.iter().map(free).collect();
    let Some(reach) = reach else { return room };
    let pods = snapshot.pods_on(node).iter().map(|pod| snapshot.pod(*pod));
    for victim in pods.filter(|pod| pod.priority() < reach).map(|pod| Request::of(pod.spec())) {
        room.iter_mut().zip(resources).for_each(|(room, name)| *room += taken(&victim, name));
    }
    room
}

/// How much of a node's resource a pod takes up.
pub fn taken(request: &Request, resource: &str) -> i64 {
    if resource == "pods" { 1 } else { request.get(resource) }
}

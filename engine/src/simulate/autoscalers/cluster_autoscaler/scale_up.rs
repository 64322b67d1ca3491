//! Which group to grow, and by how many nodes.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::groups::{Group, Groups};
use crate::cluster::{NodeId, PodId, Snapshot};
use crate::control::{DaemonPods, NodeTemplate};
use crate::error::Result;
use crate::model::{Node, Pod, Request, Text};
use crate::schedule::Placer;
use crate::simulate::autoscalers::forecast::{Forecast, has_room};
use crate::simulate::autoscalers::pods::SizedPod;
use crate::simulate::machines::Machines;

const MOST_AT_ONCE: usize = 1000;

pub struct Expansion {
    /// One for each node.
    pub templates: Vec<Arc<NodeTemplate>>,
    pub pods: Vec<PodId>,
}

/// One group's answer to the pods.
struct Estimate {
    nodes: Vec<NodeId>,
    pods: Vec<PodId>,
    /// Their cpu and memory.
    requests: [f64; 2],
}

/// The option that wastes least, for the pods that neither the nodes there are nor those on their way will take.
pub fn best(
    placer: &mut Placer,
    groups: &Groups,
    machines: &Machines,
    mut pods: Vec<SizedPod>,
) -> Result<Option<Expansion>> {
    let daemons = DaemonPods::of(placer);
    // The scheduler has just found that no other node takes them.
    let mut forecast = Forecast::begin(placer, |_| false);
    forecast.add_launching(machines, &daemons)?;
    pods.sort_by_key(|(id, _)| std::cmp::Reverse(forecast.placer.pod(*id).priority()));
    pods.retain(|(id, size)| forecast.seat(*id, &size.unowned(forecast.placer.pod(*id)), &size.request).is_none());
    if pods.is_empty() {
        return Ok(None);
    }
    let (sizes, mut best) = (sizes(forecast.placer, groups), None::<(f64, usize, usize, Vec<PodId>)>);
    for (position, group) in groups.all.iter().enumerate() {
        let room = group.max.saturating_sub(sizes[position].values().sum()).min(MOST_AT_ONCE);
        let Some(template) = available(group, machines).next().filter(|_| room > 0) else { continue };
        let whole = NodeTemplate::clone(template).with_daemon_pods(&daemons);
        let trial = Forecast::begin(forecast.placer, |_| false);
        let Estimate { nodes, pods, requests } = estimate(trial.placer, &whole, position, &mut pods, room)?;
        let unused =
            |(name, requested): (&str, f64)| 1.0 - requested / (capacity(&whole.node, name) * nodes.len() as f64);
        let waste: f64 = ["cpu", "memory"].into_iter().zip(requests).map(unused).sum();
        if !pods.is_empty() && best.as_ref().is_none_or(|(least, ..)| waste < *least) {
            best = Some((waste, position, nodes.len(), pods));
        }
    }
    Ok(best.map(|(_, position, count, pods)| {
        // The cloud chooses the zone, and keeps them even.
        let mut zones = Vec::from_iter(
            available(&groups.all[position], machines)
                .map(|template| (sizes[position].get(&template.node.zone().cloned()).copied().unwrap_or(0), template)),
        );
        let next = || {
            let (size, template) = zones.iter_mut().min_by_key(|(size, _)| *size)?;
            *size += 1;
            Some((*template).clone())
        };
        Expansion { templates: std::iter::from_fn(next).take(count).collect(), pods }
    }))
}

fn available<'a>(group: &'a Group, machines: &'a Machines) -> impl Iterator<Item = &'a Arc<NodeTemplate>> {
    group.templates.iter().filter(|template| machines.is_available(&template.node))
}

fn capacity(node: &Node, resource: &str) -> f64 {
    node.capacity.amount(resource).max(node.allocatable.amount(resource)).max(1) as f64
}

/// For each group, its nodes in each zone.
fn sizes(snapshot: &Snapshot, groups: &Groups) -> Vec<BTreeMap<Option<Text>, usize>> {
    let mut sizes = vec![BTreeMap::new(); groups.all.len()];
    for (_, node) in snapshot.nodes() {
        groups
            .position_of(node)
            .into_iter()
            .for_each(|group| *sizes[group].entry(node.zone().cloned()).or_default() += 1);
    }
    sizes
}

/// First fit, with the pods that take most of a node first.
fn estimate(
    placer: &mut Placer,
    whole: &NodeTemplate,
    group: usize,
    pods: &mut [SizedPod],
    room: usize,
) -> Result<Estimate> {
    let share = |request: &Request| {
        let part = |name| request.get(name) as f64 / whole.node.allocatable.amount(name).max(1) as f64;
        part("cpu") + part("memory")
    };
    pods.sort_by(|(_, a), (_, b)| share(&b.request).total_cmp(&share(&a.request)));
    let (mut estimate, mut last_hit) = (Estimate { nodes: Vec::new(), pods: Vec::new(), requests: [0.0; 2] }, 0);
    let takes =
        |placer: &mut Placer, node, pod: &Pod, request| has_room(placer, node, request) && placer.fits(pod, node);
    // A node that was added and has no pod yet.
    let mut fresh = None;
    for replicas in pods.chunk_by(|(_, a), (_, b)| std::rc::Rc::ptr_eq(a, b)) {
        let mut tries_earlier = true;
        for (id, size) in replicas {
            let (pod, request, nodes) = (size.unowned(placer.pod(*id)), &size.request, &mut estimate.nodes);
            let order = |count: usize| (0..count).map(move |step| (last_hit + 1 + step) % count);
            let mut found =
                order(if tries_earlier { nodes.len() } else { 0 }).find(|at| takes(placer, nodes[*at], &pod, request));
            tries_earlier = found.is_some();
            found =
                found.or_else(|| nodes.len().checked_sub(1).filter(|last| takes(placer, nodes[*last], &pod, request)));
            let at = match found {
                Some(at) => at,
                None if nodes.len() == room => break,
                None => {
                    let name = || arcstr::format!("~{group}~{:06}", nodes.len());
                    let node = fresh.map_or_else(|| whole.put_in(placer, &name()), Ok)?;
                    fresh = Some(node).filter(|node| !takes(placer, *node, &pod, request));
                    if fresh.is_some() {
                        break;
                    }
                    nodes.push(node);
                    nodes.len() - 1
                }
            };
            placer.assume(*id, nodes[at]);
            last_hit = at;
            estimate.pods.push(*id);
            estimate.requests =
                [estimate.requests[0] + request.cpu as f64, estimate.requests[1] + request.memory as f64];
        }
    }
    Ok(estimate)
}

//! `kubectl drain`, which takes its nodes one after another and asks again every five seconds.

use std::collections::{BTreeSet, VecDeque};

use arcstr::literal;

use super::clock::{Time, next_tick};
use super::event::DrainFlags;
use super::history::EventType;
use super::timed::{Deletion, TimedCluster, Timer};
use crate::cluster::{NodeId, PodId};
use crate::control::{Mobility, mobility};
use crate::model::{Pod, Text, VolumeSource};

const RETRY: Time = Time::from_secs(5);

#[derive(Default)]
pub struct Drains {
    all: Vec<Drain>,
    /// Those that have a node in hand.
    running: BTreeSet<usize>,
    /// Nodes whose drain was refused, failed or timed out.
    abandoned: usize,
}

#[derive(Default)]
struct Drain {
    flags: DrainFlags,
    /// The one being drained comes first.
    nodes: VecDeque<Text>,
    /// When that one was started, and its pods that must go.
    current: Option<(Time, Vec<DrainedPod>)>,
    /// When it last asked. It asks again only if something has happened since, so a blocked drain costs nothing.
    asked: Time,
    is_set: bool,
    /// An eviction from that node met an error. kubectl waits for the other pods, and then gives the node up.
    has_failed: bool,
}

/// A pod's id and sequence number, and whether its eviction has been refused.
type DrainedPod = (PodId, u64, bool);

/// The flag that kubectl needs before it will drain a node with this pod.
fn objection(pod: &Pod, flags: &DrainFlags) -> Option<&'static str> {
    let has_empty_dir = pod.spec().volumes.iter().any(|volume| matches!(volume.source, VolumeSource::EmptyDir { .. }));
    Some(match mobility(pod) {
        Mobility::Daemon if !flags.ignore_daemon_sets => "DaemonSet-managed Pods (use --ignore-daemonsets to ignore)",
        Mobility::Daemon | Mobility::Mirror => return None,
        _ if has_empty_dir && !flags.delete_empty_dirs => {
            "Pods with local storage (use --delete-emptydir-data to override)"
        }
        Mobility::Bare if !flags.force => "Pods that declare no controller (use --force to override)",
        Mobility::Bare | Mobility::Movable => return None,
    })
}

impl Drains {
    pub fn unfinished(&self) -> usize {
        self.abandoned + self.all.iter().map(|drain| drain.nodes.len()).sum::<usize>()
    }

    pub fn is_under_way(&self) -> bool {
        self.unfinished() > self.abandoned
    }

    /// Of nodes that are cordoned already.
    pub fn start(&mut self, cluster: &mut TimedCluster, nodes: &[NodeId], flags: DrainFlags) {
        let nodes = nodes.iter().map(|id| cluster.placer.node(*id).name.clone()).collect();
        self.all.push(Drain { flags, nodes, ..Drain::default() });
        self.retry(cluster, self.all.len() - 1);
    }

    pub fn retry(&mut self, cluster: &mut TimedCluster, index: usize) {
        let mut drain = std::mem::take(&mut self.all[index]);
        (drain.asked, drain.is_set) = (cluster.clock.now, false);
        while let Some(node) = drain.nodes.front().cloned() {
            let Some((since, mut pods)) = drain.current.take().or_else(|| open(cluster, index, &node, &drain.flags))
            else {
                self.abandoned += 1;
                drain.nodes.pop_front();
                continue;
            };
            pods.retain(|(id, sequence, _)| cluster.placer.holds(*id, *sequence));
            let is_late = drain.flags.timeout.is_some_and(|timeout| cluster.clock.now >= since + timeout);
            if !is_late {
                let before = pods.len();
                pods.retain_mut(|(id, _, was_refused)| ask_to_evict(cluster, *id, was_refused, &drain.flags));
                drain.has_failed |= pods.len() < before;
            }
            if pods.is_empty() && drain.has_failed {
                self.abandoned += 1;
            } else if pods.is_empty() {
                cluster.note(EventType::Drained, "", Some(&node), "");
            } else if is_late {
                let left = format!("the drain timed out with {} pods left", pods.len());
                cluster.note(EventType::DrainBlocked, "Timeout", Some(&node), left);
                self.abandoned += 1;
            } else {
                drain.current = Some((since, pods));
                break;
            }
            drain.has_failed = false;
            drain.nodes.pop_front();
        }
        _ = if drain.current.is_some() { self.running.insert(index) } else { self.running.remove(&index) };
        self.all[index] = drain;
    }

    /// At the end of an instant, sets each drain to go on if it now can.
    pub fn review(&mut self, cluster: &mut TimedCluster) {
        for &index in &self.running {
            let drain = &mut self.all[index];
            let Some((since, pods)) = drain.current.as_ref().filter(|_| !drain.is_set) else { continue };
            let left = Vec::from_iter(pods.iter().filter(|(id, sequence, _)| cluster.placer.holds(*id, *sequence)));
            let mut may_go = |id: PodId| cluster.placer.pod(id).is_active() && cluster.control.may_evict(id).is_ok();
            let next = match left.iter().any(|(id, ..)| may_go(*id)) {
                _ if left.is_empty() => cluster.clock.now,
                true => next_tick(cluster.clock.now, *since, RETRY).max(drain.asked + RETRY),
                false => continue,
            };
            drain.is_set = true;
            cluster.clock.set(next, Timer::Drain(index));
        }
    }
}

/// `None` if kubectl refuses to start.
fn open(cluster: &mut TimedCluster, index: usize, node: &Text, flags: &DrainFlags) -> Option<(Time, Vec<DrainedPod>)> {
    flags.timeout.into_iter().for_each(|timeout| cluster.clock.after(timeout, Timer::Drain(index)));
    let placer = &cluster.placer;
    let pods = placer.find_node(node).map_or(&[][..], |node| placer.pods_on(node));
    let pods = pods.iter().map(|id| (*id, placer.pod(*id))).filter(|(_, pod)| flags.pods.matches(pod.labels()));
    let refused = Vec::from_iter(pods.clone().filter_map(|(_, pod)| Some((objection(pod, flags)?, pod.clone()))));
    let leaving = pods.filter(|(_, pod)| matches!(mobility(pod), Mobility::Movable | Mobility::Bare));
    let leaving = leaving.map(|(id, _)| (id, placer.sequence(id), false)).collect();
    refused.iter().for_each(|(why, pod)| {
        cluster.note_pod(EventType::DrainBlocked, "Refused", pod, format!("cannot delete {why}"))
    });
    refused.is_empty().then_some((cluster.clock.now, leaving))
}

/// False if kubectl will not ask again for this pod, nor wait for it.
fn ask_to_evict(cluster: &mut TimedCluster, id: PodId, was_refused: &mut bool, flags: &DrainFlags) -> bool {
    let answer = if flags.disable_eviction { Ok(()) } else { cluster.control.may_evict(id) };
    match &answer {
        _ if !cluster.placer.pod(id).is_active() => {}
        Ok(()) => {
            let cause = Deletion { is_disruption: !flags.disable_eviction, ..Deletion::eviction("Drain", flags.grace) };
            cluster.evict(id, cause, literal!("its node is being drained"));
        }
        Err(denial) if denial.health.is_some() && std::mem::replace(was_refused, true) => {}
        Err(denial) => {
            cluster.note_pod(EventType::DrainBlocked, "Budget", &cluster.placer.pod(id).clone(), denial.to_string())
        }
    }
    answer.err().is_none_or(|denial| denial.health.is_some())
}

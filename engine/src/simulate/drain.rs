//! `kubectl drain`, which takes its nodes one after another and asks again every five seconds.

use std::collections::VecDeque;

use super::clock::{Time, Timer, next_beat};
use super::event::DrainFlags;
use super::pods::Cause;
use super::{Kind, Simulation};
use crate::cluster::{NodeId, PodId};
use crate::control::{Mobility, may_evict, mobility};
use crate::model::{Pod, Text, VolumeSource};

const RETRY: Time = Time::from_secs(5);

#[derive(Default)]
pub struct Drains {
    all: Vec<Drain>,
    /// Nodes whose drain was refused or timed out.
    abandoned: usize,
}

impl Drains {
    pub fn unfinished(&self) -> usize {
        self.abandoned + self.all.iter().map(|drain| drain.nodes.len()).sum::<usize>()
    }
}

#[derive(Default)]
struct Drain {
    flags: DrainFlags,
    /// The one being drained comes first.
    nodes: VecDeque<Text>,
    /// When that one was started, and its pods that must go.
    current: Option<(Time, Vec<Evictee>)>,
    /// When it last asked. It asks again only if something has happened since, so a blocked drain costs nothing.
    asked: Time,
    is_set: bool,
}

/// A pod's id and sequence number, and whether its eviction has been refused.
type Evictee = (PodId, u64, bool);

/// The flag that kubectl needs before it will drain a node with this pod.
fn objection(pod: &Pod, flags: &DrainFlags) -> Option<&'static str> {
    let has_empty_dir = pod.spec().volumes.iter().any(|volume| matches!(volume.source, VolumeSource::EmptyDir { .. }));
    match mobility(pod) {
        Mobility::Daemon if !flags.ignore_daemon_sets => {
            Some("cannot delete DaemonSet-managed Pods (use --ignore-daemonsets to ignore)")
        }
        Mobility::Daemon | Mobility::Mirror => None,
        _ if has_empty_dir && !flags.delete_empty_dirs => {
            Some("cannot delete Pods with local storage (use --delete-emptydir-data to override)")
        }
        Mobility::Bare if !flags.force => {
            Some("cannot delete Pods that declare no controller (use --force to override)")
        }
        Mobility::Bare | Mobility::Movable => None,
    }
}

impl Simulation<'_> {
    /// Of nodes that are cordoned already.
    pub(super) fn start_drain(&mut self, nodes: &[NodeId], flags: DrainFlags) {
        let nodes = nodes.iter().map(|id| self.control.placer.node(*id).name.clone()).collect();
        self.drains.all.push(Drain { flags, nodes, ..Drain::default() });
        self.retry_drain(self.drains.all.len() - 1);
    }

    pub(super) fn retry_drain(&mut self, index: usize) {
        let mut drain = std::mem::take(&mut self.drains.all[index]);
        (drain.asked, drain.is_set) = (self.clock.now, false);
        while let Some(node) = drain.nodes.front().cloned() {
            let Some((since, mut pods)) = drain.current.take().or_else(|| self.open_drain(index, &node, &drain.flags))
            else {
                self.drains.abandoned += 1;
                drain.nodes.pop_front();
                continue;
            };
            pods.retain(|(id, sequence, _)| self.control.placer.holds(*id, *sequence));
            if pods.is_empty() {
                self.history.note(self.clock.now, Kind::Drained, Some(&node), "", Text::new);
            } else if drain.flags.timeout.is_some_and(|timeout| self.clock.now >= since + timeout) {
                let left = || arcstr::format!("the drain timed out with {} pods left", pods.len());
                self.history.note(self.clock.now, Kind::DrainBlocked, Some(&node), "Timeout", left);
                self.drains.abandoned += 1;
            } else {
                pods.iter_mut().for_each(|(id, _, was_refused)| self.ask_to_evict(*id, was_refused, &drain.flags));
                drain.current = Some((since, pods));
                break;
            }
            drain.nodes.pop_front();
        }
        self.drains.all[index] = drain;
    }

    /// `None` if kubectl refuses to start.
    fn open_drain(&mut self, index: usize, node: &Text, flags: &DrainFlags) -> Option<(Time, Vec<Evictee>)> {
        let placer = &self.control.placer;
        let pods = placer.find_node(node).map_or(&[][..], |node| placer.pods_on(node));
        let pods = pods.iter().map(|id| (*id, placer.pod(*id))).filter(|(_, pod)| flags.pods.matches(pod.labels()));
        let mut is_refused = false;
        for (pod, why) in pods.clone().filter_map(|(_, pod)| Some((pod, objection(pod, flags)?))) {
            self.history.note_pod(self.clock.now, (Kind::DrainBlocked, "Refused"), pod, placer, why.into());
            is_refused = true;
        }
        flags.timeout.into_iter().for_each(|timeout| self.clock.after(timeout, Timer::Drain(index)));
        let leaving = pods.filter(|(_, pod)| matches!(mobility(pod), Mobility::Movable | Mobility::Bare));
        (!is_refused).then(|| (self.clock.now, leaving.map(|(id, _)| (id, placer.sequence(id), false)).collect()))
    }

    fn ask_to_evict(&mut self, id: PodId, was_refused: &mut bool, flags: &DrainFlags) {
        let (placer, pod) = (&self.control.placer, self.control.placer.pod(id));
        match if flags.disable_eviction { Ok(()) } else { may_evict(placer, pod) } {
            _ if !pod.is_active() => {}
            Ok(()) => {
                self.evict(id, Cause::eviction("Drain", flags.grace), arcstr::literal!("its node is being drained"))
            }
            Err(denial) if !std::mem::replace(was_refused, true) => {
                self.history.note_pod(
                    self.clock.now,
                    (Kind::DrainBlocked, "Budget"),
                    pod,
                    placer,
                    denial.to_string().into(),
                );
            }
            Err(_) => {}
        }
    }

    /// At the end of an instant, sets each drain to go on if it now can.
    pub(super) fn review_drains(&mut self) {
        let placer = &self.control.placer;
        for (index, drain) in self.drains.all.iter_mut().enumerate().filter(|(_, drain)| !drain.is_set) {
            let Some((since, pods)) = &drain.current else { continue };
            let mut left = pods
                .iter()
                .filter(|(id, sequence, _)| placer.holds(*id, *sequence))
                .map(|(id, ..)| placer.pod(*id))
                .peekable();
            let next = match left.peek().copied() {
                None => self.clock.now,
                Some(_) if left.any(|pod| pod.is_active() && may_evict(placer, pod).is_ok()) => {
                    next_beat(self.clock.now, *since, RETRY).max(drain.asked + RETRY)
                }
                Some(_) => continue,
            };
            drain.is_set = true;
            self.clock.set(next, Timer::Drain(index));
        }
    }
}

//! A cluster in time, which is what every actor reads and changes.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;

use super::clock::{Clock, Time, seconds};
use super::event::Action;
use super::history::{EventType, History, Record, Subject};
use super::usage::Reading;
use crate::cluster::{NodeId, PodId};
use crate::control::{Control, Family, Status, is_out_of_service, is_ready, workload_of};
use crate::error::Result;
use crate::model::{Effect, Node, Pod, Taint, Text, WorkloadKey};

pub enum Timer {
    Act(Box<Action>),
    /// A node that has been silent since that time is found out.
    Detect(Text, Time),
    /// A zone may taint its next node.
    RateLimit,
    /// An autoscaler or an upgrade wants to look at the cluster.
    Wake,
    Drain(usize),
    Kubelet(Text),
    Use(Vec<Reading>),
    /// Helm has waited long enough for this hook.
    Hook(usize),
    /// A controller has backed off for long enough.
    Resume(Box<BackOff>),
    /// For the pod of this id and sequence number, if it is still there.
    Pod(PodId, u64, PodTimer),
}

/// Who waits before making a pod: a controller below a topmost workload, on one node or on all.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct BackOff {
    pub controller: WorkloadKey,
    pub top: WorkloadKey,
    pub node: Option<Text>,
}

#[derive(Clone, Copy)]
pub enum PodTimer {
    Ready,
    /// It has been Ready for its workload's `minReadySeconds`.
    Available,
    /// The kubelet turns it away, if the node is still under pressure.
    Refusal,
    /// Its toleration has run out.
    Deadline,
    /// Its grace period is over.
    Stop,
    /// It is deleted with no grace period, which takes no kubelet.
    Force,
    /// Its node is gone, and the garbage collector has noticed.
    Collect,
}

/// Why a pod is being deleted.
#[derive(Clone, Copy)]
pub struct Deletion {
    pub kind: EventType,
    pub reason: &'static str,
    /// In place of the pod's own grace period.
    pub grace: Option<Time>,
    /// The pod gets the condition `DisruptionTarget`.
    pub is_disruption: bool,
}

impl Deletion {
    pub const fn eviction(reason: &'static str, grace: Option<Time>) -> Self {
        Self { kind: EventType::Evicted, reason, grace, is_disruption: true }
    }
}

/// The least time that a new pod lives. One that keeps being placed where it cannot stay would otherwise stop the clock.
pub const SHORTEST_LIFE: Time = Time::from_secs(1);

/// What one actor did and others must hear of.
pub enum Notice {
    Placed(PodId),
    /// It was evicted, or with no cause preempted.
    Disrupted(Pod, Option<Deletion>),
    /// One of its containers was killed, and runs again.
    Restarted(Pod),
    Stopped(PodId, Pod),
    Retainted(NodeId),
}

pub struct TimedCluster<'a> {
    pub control: &'a mut Control,
    pub clock: Clock<Timer>,
    pub history: History,
    pub startup: Time,
    pub skips_to_end: bool,
    /// The nodes that are down, each with when it failed until that is noticed.
    pub failed_nodes: BTreeMap<Text, Option<Time>>,
    pub notices: Vec<Notice>,
    /// Every pod that was preempted.
    pub victims: Vec<Pod>,
}

impl Deref for TimedCluster<'_> {
    type Target = Control;

    fn deref(&self) -> &Control {
        self.control
    }
}

/// The timeline's rows.
impl TimedCluster<'_> {
    pub fn note(&mut self, kind: EventType, reason: &'static str, node: Option<&Text>, message: impl Into<Text>) {
        let (time, node) = (self.clock.now, node.cloned());
        let record = |_| Record { time, kind, subject: None, node, reason, message: message.into() };
        self.history.events.extend(self.history.start.as_ref().map(record));
    }

    pub fn note_pod(&mut self, kind: EventType, reason: &'static str, pod: &Pod, message: impl Into<Text>) {
        self.note(kind, reason, pod.node.as_ref(), message);
        if let Some(record) = self.history.events.last_mut() {
            let family = Family::of(&self.control.placer, pod);
            record.subject = Some(Subject { name: pod.name.as_str().into(), family });
        }
    }

    pub fn note_workload(&mut self, kind: EventType, key: &WorkloadKey, message: String) {
        self.note(kind, "", None, message);
        if let Some(record) = self.history.events.last_mut() {
            record.subject = Some(Subject { name: key.name.clone(), family: Family::of_workload(key) });
        }
    }
}

/// Pods.
impl TimedCluster<'_> {
    /// Whether the pod's kubelet is silent.
    pub fn is_on_failed_node(&self, pod: PodId) -> bool {
        self.control.placer.pod(pod).node.as_ref().is_some_and(|node| self.failed_nodes.contains_key(node))
    }

    pub fn set_pod_timer(&mut self, id: PodId, delay: Time, timer: PodTimer) {
        self.clock.after(delay, Timer::Pod(id, self.control.placer.sequence(id), timer));
    }

    pub fn finish(&mut self, id: PodId) {
        let pod = self.control.finish(id);
        self.notices.push(Notice::Stopped(id, pod));
    }

    pub fn become_ready(&mut self, id: PodId) {
        let placer = &self.control.placer;
        if !placer.pod(id).status.ready {
            let workload = (!self.skips_to_end).then(|| workload_of(placer, placer.pod(id))).flatten();
            let warming = workload.map_or(0, |workload| workload.min_ready_seconds);
            self.history.count(self.clock.now, placer.pod(id), placer, 1);
            self.control.set_ready(id, true, warming == 0);
            if warming > 0 {
                self.set_pod_timer(id, seconds(warming.into()), PodTimer::Available);
            }
        }
    }

    pub fn cease_to_be_ready(&mut self, id: PodId) {
        if is_ready(self.control.placer.pod(id)) {
            self.history.count(self.clock.now, self.control.placer.pod(id), &self.control.placer, -1);
            self.control.set_ready(id, false, false);
        }
    }

    /// Deletes a pod against its controller's will.
    pub fn evict(&mut self, id: PodId, cause: Deletion, why: Text) {
        self.control.delete(id, why);
        self.read_log(Some(cause));
    }

    /// Follows up what the controllers and the scheduler have done. Without a `cause`, a controller did any deleting.
    pub fn read_log(&mut self, cause: Option<Deletion>) {
        for record in self.control.take_log() {
            let pod = record.pod(&self.placer).clone();
            if let Some(id) = record.id() {
                self.note_pod(EventType::Placed, "", &pod, Text::new());
                self.notices.push(Notice::Placed(id));
                continue;
            }
            let (kind, reason) = cause.map_or((EventType::Removed, "Controller"), |it| (it.kind, it.reason));
            match record.preempted_by() {
                Some(by) => self.note_pod(EventType::Preempted, "Preemption", &pod, format!("to make room for {by}")),
                None => self.note_pod(kind, reason, &pod, record.message().cloned().unwrap_or_default()),
            }
            let placer = &self.control.placer;
            if is_ready(&pod) {
                self.history.count(self.clock.now, &pod, placer, -1);
            }
            let kept = placer.find_pod(pod.namespace(), &pod.name);
            if let Some(id) = kept.filter(|id| placer.pod(*id).status.terminating) {
                self.stop_later(id, cause.and_then(|it| it.grace));
            }
            if cause.is_some() || record.status == Status::Preempted {
                self.notices.push(Notice::Disrupted(pod.clone(), cause.filter(|_| record.status != Status::Preempted)));
            }
            self.victims.extend((record.status == Status::Preempted).then_some(pod));
        }
    }

    pub fn stop_later(&mut self, id: PodId, grace: Option<Time>) {
        // The API server makes a negative period one second.
        let own = self.control.placer.pod(id).rules().termination_grace_seconds;
        match grace.unwrap_or(seconds(if own < 0 { 1 } else { own })) {
            grace if grace.is_zero() || self.is_given_up(id) => self.set_pod_timer(id, Time::ZERO, PodTimer::Force),
            grace => self.set_pod_timer(id, grace, PodTimer::Stop),
        }
    }

    /// Whether its node is down and declared out of service, so that it is deleted by force once it is terminating.
    pub fn is_given_up(&self, id: PodId) -> bool {
        let placer = &self.control.placer;
        self.is_on_failed_node(id) && placer.node_of(id).is_some_and(|node| is_out_of_service(placer.node(node)))
    }
}

/// Nodes.
impl TimedCluster<'_> {
    pub fn wake_at(&mut self, time: Time) {
        self.clock.set(time, Timer::Wake);
    }

    /// Takes off the taints that `goes` picks, and puts on those `added`.
    pub fn retaint(&mut self, id: NodeId, goes: impl Fn(&Taint) -> bool, added: &[Taint]) -> Result<()> {
        self.edit_node(id, |node| {
            let removed: Vec<_> = node.taints.extract_if(.., |taint| goes(taint) && !added.contains(taint)).collect();
            let fresh: Vec<_> = added.iter().filter(|taint| !node.taints.contains(taint)).cloned().collect();
            node.taints.extend(fresh.iter().cloned());
            let (kind, told) =
                if fresh.is_empty() { (EventType::Untainted, removed) } else { (EventType::Tainted, fresh) };
            (kind, Vec::from_iter(told.iter().map(Taint::to_string)).join(" "))
        })?;
        self.notices.push(Notice::Retainted(id));
        Ok(())
    }

    /// A condition's `NoSchedule` taint.
    pub fn set_condition(&mut self, node: NodeId, key: Text, is_on: bool) -> Result<()> {
        let taint = Taint::new(key, Effect::NoSchedule);
        self.retaint(node, |held| *held == taint, if is_on { std::slice::from_ref(&taint) } else { &[] })
    }

    /// `edit` says what to tell of the change, if it turns out to be one.
    pub fn edit_node(&mut self, id: NodeId, edit: impl FnOnce(&mut Node) -> (EventType, String)) -> Result<()> {
        let mut node = Node::clone(self.control.placer.node(id));
        let (kind, message) = edit(&mut node);
        if node != **self.control.placer.node(id) {
            self.note(kind, "", Some(&node.name), message);
            self.control.put_node(Arc::new(node))?;
        }
        Ok(())
    }
}

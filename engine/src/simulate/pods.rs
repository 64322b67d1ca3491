//! A pod's life: starting, being evicted, and stopping.

use std::sync::Arc;

use ahash::AHashMap;

use super::clock::{Time, Timer, seconds};
use super::pressure::PRESSURE;
use super::{Kind, Simulation};
use crate::cluster::PodId;
use crate::control::{Status, controller_of, is_ready, workload_of};
use crate::model::{Pod, Quota, Text, Workload, WorkloadDetails, WorkloadKey};

#[derive(Clone, Copy)]
pub enum Step {
    Ready,
    /// It has been Ready for its workload's `minReadySeconds`.
    Available,
    /// The kubelet turns it away, if the node is still under pressure.
    Refusal,
    /// Its toleration has run out.
    Deadline,
    /// Its grace period is over.
    Stop,
    /// Its node is gone, and the garbage collector has noticed.
    Collect,
}

/// Why a pod is being deleted.
#[derive(Clone, Copy)]
pub struct Cause {
    pub kind: Kind,
    pub reason: &'static str,
    /// In place of the pod's own grace period.
    pub grace: Option<Time>,
}

impl Cause {
    pub const fn eviction(reason: &'static str, grace: Option<Time>) -> Self {
        Self { kind: Kind::Evicted, reason, grace }
    }
}

/// How many of each Job's or DaemonSet's pods have failed, and when the last did.
#[derive(Default)]
pub struct Failures(AHashMap<WorkloadKey, (u32, Time)>);

/// The least time that a new pod lives. One that keeps being placed where it cannot stay would otherwise stop the clock.
pub const SHORTEST_LIFE: Time = Time::from_secs(1);
const DEFAULT_BACKOFF_LIMIT: u32 = 6;

impl Simulation<'_> {
    /// Starts the timers that a live cluster would have running.
    pub(super) fn resume(&mut self) {
        let placer = &self.control.placer;
        let leaving: Vec<_> = placer.pods().filter(|(_, pod)| pod.status.terminating).map(|(id, _)| id).collect();
        leaving.into_iter().for_each(|id| self.stop_later(id, None));
        self.control
            .placer
            .nodes()
            .map(|(id, _)| id)
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|node| self.review_taints(node));
    }

    pub(super) fn set_step(&mut self, id: PodId, delay: Time, step: Step) {
        self.clock.after(delay, Timer::Pod(id, self.control.placer.sequence(id), step));
    }

    pub(super) fn take_step(&mut self, id: PodId, step: Step) {
        let placer = &self.control.placer;
        let is_running = placer.pod(id).is_active() && placer.node_of(id).is_some() && !self.is_cut_off(id);
        match step {
            Step::Ready if is_running => self.become_ready(id),
            Step::Available if is_running => self.control.set_ready(id, true, true),
            Step::Ready | Step::Available => {}
            Step::Deadline => self.meet_deadline(id),
            Step::Refusal if is_running => self.refuse_or_start(id),
            Step::Refusal => {}
            Step::Stop if self.is_cut_off(id) => {
                let why = arcstr::literal!("it stays Terminating, since no kubelet confirms that it has stopped");
                self.history.note_pod(self.clock.now, (Kind::Stuck, ""), placer.pod(id), placer, why);
                if placer.count::<Quota>() > 0 {
                    self.control.write_off(id);
                }
            }
            Step::Stop => self.finish(id),
            Step::Collect => {
                self.control.purge(id, arcstr::literal!("its node was removed"));
                self.absorb(Some(Cause { kind: Kind::Removed, reason: "NodeRemoved", grace: None }));
            }
        }
    }

    pub(super) fn finish(&mut self, id: PodId) {
        let pod = self.control.finish(id);
        self.kubelet_lost(id, &pod);
    }

    pub(super) fn become_ready(&mut self, id: PodId) {
        let placer = &self.control.placer;
        if !placer.pod(id).status.ready {
            let workload = (!self.settings.is_hurried).then(|| workload_of(placer, placer.pod(id))).flatten();
            let warming = workload.map_or(0, |workload| workload.min_ready_seconds);
            self.history.count(self.clock.now, placer.pod(id), placer, 1);
            self.control.set_ready(id, true, warming == 0);
            if warming > 0 {
                self.set_step(id, seconds(warming.into()), Step::Available);
            }
        }
    }

    pub(super) fn cease_to_be_ready(&mut self, id: PodId) {
        if is_ready(self.control.placer.pod(id)) {
            self.history.count(self.clock.now, self.control.placer.pod(id), &self.control.placer, -1);
            self.control.set_ready(id, false, false);
        }
    }

    /// Deletes a pod against its controller's will.
    pub(super) fn evict(&mut self, id: PodId, cause: Cause, why: Text) {
        self.control.delete(id, why);
        self.absorb(Some(cause));
    }

    /// Follows up what the controllers and the scheduler have done. Without a `cause`, a controller did any deleting.
    pub(super) fn absorb(&mut self, cause: Option<Cause>) {
        let (now, mut placed) = (self.clock.now, Vec::new());
        for record in self.control.take_log() {
            let placer = &self.control.placer;
            let pod = record.pod(placer);
            if let Some(id) = record.id() {
                self.history.note_pod(now, (Kind::Placed, ""), pod, placer, Text::new());
                placed.push(id);
                continue;
            }
            let (told, message) = match record.preempted_by() {
                Some(by) => ((Kind::Preempted, "Preemption"), arcstr::format!("to make room for {by}")),
                None => (
                    cause.map_or((Kind::Removed, "Controller"), |it| (it.kind, it.reason)),
                    record.message.clone().unwrap_or_default(),
                ),
            };
            self.history.note_pod(now, told, pod, placer, message);
            if is_ready(pod) {
                self.history.count(now, pod, placer, -1);
            }
            let pod = pod.clone();
            if let Some(id) =
                placer.find_pod(pod.namespace(), &pod.name).filter(|id| placer.pod(*id).status.terminating)
            {
                self.stop_later(id, cause.and_then(|it| it.grace));
            }
            if cause.is_some() || record.status == Status::Preempted {
                self.back_off(&pod);
            }
            self.victims.extend((record.status == Status::Preempted).then_some(pod));
        }
        placed.into_iter().for_each(|id| self.start(id));
    }

    fn start(&mut self, id: PodId) {
        self.started += 1;
        if self.kubelet_objection(id).is_some() {
            return self.set_step(id, SHORTEST_LIFE, Step::Refusal);
        }
        if self.settings.startup.is_zero() {
            self.take_step(id, Step::Ready)
        } else {
            self.set_step(id, self.settings.startup, Step::Ready)
        }
        // A replacement that is evicted in its turn goes round for ever, and the end state would never come.
        if !self.settings.is_hurried {
            self.review_tolerations(id, SHORTEST_LIFE);
            self.meter_new_pod(id);
        }
    }

    fn refuse_or_start(&mut self, id: PodId) {
        match self.kubelet_objection(id) {
            Some(why) => self.evict(id, Cause::eviction(PRESSURE, Some(SHORTEST_LIFE)), why),
            None => self.start(id),
        }
    }

    fn stop_later(&mut self, id: PodId, grace: Option<Time>) {
        let own = seconds(self.control.placer.pod(id).rules().termination_grace_seconds);
        self.set_step(id, grace.unwrap_or(own), Step::Stop);
    }

    /// A Job waits ever longer to replace a pod that has failed, and in the end gives up. A DaemonSet only waits.
    fn back_off(&mut self, pod: &Pod) {
        let placer = &self.control.placer;
        if pod.owner().is_some_and(|owner| owner.kind == "ReplicaSet") {
            return;
        }
        let (Some(controller), Some(top)) = (controller_of(placer, pod), workload_of(placer, pod)) else { return };
        let (first, longest, limit) = match &controller.details {
            WorkloadDetails::Job(job) => (10, 600, job.backoff_limit.unwrap_or(DEFAULT_BACKOFF_LIMIT)),
            WorkloadDetails::DaemonSet(_) => (1, 900, u32::MAX),
            _ => return,
        };
        let (failures, resumes) = self.failures.0.entry(controller.key.clone()).or_default();
        *failures += 1;
        let top = top.key.clone();
        if *failures > limit {
            let mut failed = Workload::clone(controller);
            if let WorkloadDetails::Job(job) = &mut failed.details
                && !std::mem::replace(&mut job.finished, true)
            {
                self.history.note_workload(
                    self.clock.now,
                    Kind::JobFailed,
                    &top,
                    format!("more than {limit} of its pods have failed"),
                );
                self.control.placer.store(Arc::new(failed));
            }
            return self.control.wake(&top);
        }
        *resumes = self.clock.now + seconds(longest.min(first << (*failures - 1).min(16)));
        self.clock.set(*resumes, Timer::Resume(controller.key.clone(), top.clone()));
        self.control.hold(&top, true);
    }

    /// Lets a workload make pods again, unless a later failure has put that off.
    pub(super) fn end_back_off(&mut self, controller: &WorkloadKey, top: &WorkloadKey) {
        if self.failures.0[controller].1 <= self.clock.now {
            self.control.hold(top, false);
        }
    }
}

//! What Jobs and DaemonSets make of a pod that has failed: they wait ever longer to replace it, and a Job may give up.

use std::sync::Arc;

use ahash::AHashMap;

use super::clock::{Time, seconds};
use super::history::EventType;
use super::kubelet::PRESSURE;
use super::timed::{BackOff, Deletion, TimedCluster, Timer};
use crate::control::{controller_of, workload_of};
use crate::model::*;

/// The first wait and the longest, in seconds.
const JOB_WAITS: (i64, i64) = (10, 600);
const DAEMON_WAITS: (i64, i64) = (1, 900);
/// The exit code of a container that is killed, as one is that takes its whole grace period.
const KILLED: i32 = 137;

#[derive(Default)]
pub struct Failures {
    /// How often each has had to wait, and when its latest wait ends.
    waits: AHashMap<BackOff, (u32, Time)>,
    /// Terminating pods that fail only once they have stopped, each with why it was deleted.
    stopping: AHashMap<(Text, PodName), Option<Deletion>>,
    by_index: AHashMap<(WorkloadKey, u32), u32>,
}

impl Failures {
    /// A pod was deleted against its controller's will, or with no `cause` preempted.
    pub fn note_disrupted(&mut self, cluster: &mut TimedCluster, pod: &Pod, cause: Option<Deletion>) {
        if pod.owner().is_some_and(|owner| owner.kind == "ReplicaSet") {
            return;
        }
        let is_stopping = cluster.placer.find_pod(pod.namespace(), &pod.name).is_some();
        match controller_of(&cluster.placer, pod).map(|controller| &controller.details) {
            Some(WorkloadDetails::Job(job)) if job.replaces_only_failed && is_stopping => {
                self.stopping.insert((pod.namespace().clone(), pod.name.clone()), cause);
            }
            Some(WorkloadDetails::Job(_)) => self.count(cluster, pod, cause),
            // Only the kubelet leaves a DaemonSet's pod Failed. One that is deleted is replaced at once.
            Some(WorkloadDetails::DaemonSet(_)) if cause.is_some_and(|it| it.reason == PRESSURE) => {
                self.back_off(cluster, pod, pod.node.clone(), DAEMON_WAITS)
            }
            _ => {}
        }
    }

    pub fn note_stopped(&mut self, cluster: &mut TimedCluster, pod: &Pod) {
        if !self.stopping.is_empty()
            && let Some(cause) = self.stopping.remove(&(pod.namespace().clone(), pod.name.clone()))
        {
            self.count(cluster, pod, cause);
        }
    }

    /// A container was restarted in place. The restarts of a Job's running pods count against its limit too.
    pub fn note_restarted(&mut self, cluster: &mut TimedCluster, pod: &Pod) {
        let placer = &cluster.control.placer;
        let Some(controller) = controller_of(placer, pod).cloned() else { return };
        let WorkloadDetails::Job(job) = &controller.details else { return };
        let pods = placer.pods_of_workload(&controller.key).into_iter().map(|id| placer.pod(id));
        let restarts: u32 = pods.filter(|pod| pod.is_active()).map(|pod| u32::from(pod.status.restarts)).sum();
        if !job.is_over() && restarts >= job.failure_limit() {
            let mut job = job.clone();
            job.status.finished = true;
            conclude(cluster, pod, &controller, job, Some(format!("its containers have restarted {restarts} times")));
        }
    }

    /// A Job's pod has failed.
    fn count(&mut self, cluster: &mut TimedCluster, pod: &Pod, cause: Option<Deletion>) {
        let Some(controller) = controller_of(&cluster.placer, pod).cloned() else { return };
        let mut job = match &controller.details {
            WorkloadDetails::Job(job) if !job.is_over() => job.clone(),
            _ => return,
        };
        let action = action_for(cluster, &controller.key, &job, pod, cause);
        job.status.failed = job.status.failed.saturating_add(u32::from(action != FailureAction::Ignore));
        let index = pod.labels().get(&names::COMPLETION_INDEX).and_then(|index| index.parse().ok());
        let index = index.zip(job.backoff_limit_per_index).filter(|_| action != FailureAction::Ignore);
        let failed_index = index.and_then(|(index, limit)| {
            let failures = self.by_index.entry((controller.key.clone(), index)).or_default();
            *failures += 1;
            (*failures > limit || action == FailureAction::FailIndex).then_some(index)
        });
        job.status.failed_indexes.0.extend(failed_index.map(|index| (index, index)));
        let why = match failed_index {
            _ if action == FailureAction::FailJob => Some(format!("pod {} met its podFailurePolicy", pod.name)),
            Some(index) => Some(format!("its index {index} has failed")),
            None => job.is_over().then(|| format!("more than {} of its pods have failed", job.failure_limit())),
        };
        job.status.finished = job.is_over() || action == FailureAction::FailJob;
        if !job.status.finished {
            // Even a failure that is ignored lengthens the wait.
            self.back_off(cluster, pod, None, JOB_WAITS);
        }
        conclude(cluster, pod, &controller, job, why);
    }

    fn back_off(&mut self, cluster: &mut TimedCluster, pod: &Pod, node: Option<Text>, (first, longest): (i64, i64)) {
        let placer = &cluster.control.placer;
        let Some((controller, top)) = controller_of(placer, pod).zip(workload_of(placer, pod)) else { return };
        let back_off = BackOff { controller: controller.key.clone(), top: top.key.clone(), node };
        let (count, ends) = self.waits.entry(back_off.clone()).or_default();
        *ends = cluster.clock.now + seconds(longest.min(first << (*count).min(16)));
        *count += 1;
        hold(cluster, &back_off, true);
        cluster.clock.set(*ends, Timer::Resume(Box::new(back_off)));
    }

    /// Lets a workload make pods again, unless a later failure has put that off.
    pub fn end_back_off(&mut self, cluster: &mut TimedCluster, back_off: &BackOff) {
        if self.waits[back_off].1 <= cluster.clock.now {
            hold(cluster, back_off, false);
        }
    }
}

fn hold(cluster: &mut TimedCluster, BackOff { top, node, .. }: &BackOff, is_held: bool) {
    match node {
        Some(node) => cluster.control.hold_on(top, node, is_held),
        None => cluster.control.hold(top, is_held),
    }
}

fn action_for(
    cluster: &mut TimedCluster,
    key: &WorkloadKey,
    job: &JobDetails,
    pod: &Pod,
    cause: Option<Deletion>,
) -> FailureAction {
    let has_kubelet =
        |node: &Text| cluster.placer.find_node(node).is_some() && !cluster.failed_nodes.contains_key(node);
    let exit_code = pod.node.as_ref().is_some_and(has_kubelet).then_some(KILLED);
    let is_guessed = exit_code.is_some() && cause.is_none_or(|it| it.kind != EventType::OOMKilled);
    for FailureRule { action, on } in &job.failure_policy {
        if is_guessed && matches!(on, FailurePattern::ExitCodes { .. }) {
            cluster.control.warnings.raise("assumed-exit-code", "", || {
                format!("the podFailurePolicy of {key} reads exit codes, and an evicted pod's is taken to be {KILLED}")
            });
        }
        if on.matches(cause.is_none_or(|it| it.is_disruption), exit_code) {
            return *action;
        }
    }
    FailureAction::Count
}

/// Writes the status of a pod's Job, and tells of its `failure` if there is one.
fn conclude(
    cluster: &mut TimedCluster,
    pod: &Pod,
    controller: &Workload,
    job: Box<JobDetails>,
    failure: Option<String>,
) {
    let top = workload_of(&cluster.placer, pod).map_or(&controller.key, |top| &top.key).clone();
    cluster.control.placer.store(Arc::new(Workload { details: WorkloadDetails::Job(job), ..controller.clone() }));
    cluster.control.wake(&top);
    failure.into_iter().for_each(|why| cluster.note_workload(EventType::JobFailed, &top, why));
}

//! Controllers that wait before they replace a failed pod.

use std::sync::Arc;

use ahash::AHashMap;

use super::clock::{Time, seconds};
use super::history::EventType;
use super::timed::{TimedCluster, Timer};
use crate::control::{controller_of, workload_of};
use crate::model::{Pod, Workload, WorkloadDetails, WorkloadKey};

const DEFAULT_BACKOFF_LIMIT: u32 = 6;

/// How many of each Job's or DaemonSet's pods have failed, and when the last did.
#[derive(Default)]
pub struct Failures(AHashMap<WorkloadKey, (u32, Time)>);

impl Failures {
    /// A Job waits ever longer to replace a pod that has failed, and in the end gives up. A DaemonSet only waits.
    pub fn back_off(&mut self, cluster: &mut TimedCluster, pod: &Pod) {
        let placer = &cluster.control.placer;
        if pod.owner().is_some_and(|owner| owner.kind == "ReplicaSet") {
            return;
        }
        let (Some(controller), Some(top)) = (controller_of(placer, pod), workload_of(placer, pod)) else { return };
        let (first, longest, limit) = match &controller.details {
            WorkloadDetails::Job(job) => (10, 600, job.backoff_limit.unwrap_or(DEFAULT_BACKOFF_LIMIT)),
            WorkloadDetails::DaemonSet(_) => (1, 900, u32::MAX),
            _ => return,
        };
        let (failures, resumes) = self.0.entry(controller.key.clone()).or_default();
        *failures += 1;
        let top = top.key.clone();
        if *failures > limit {
            let mut failed = Workload::clone(controller);
            if let WorkloadDetails::Job(job) = &mut failed.details
                && !std::mem::replace(&mut job.finished, true)
            {
                cluster.note_workload(EventType::JobFailed, &top, format!("more than {limit} of its pods have failed"));
                cluster.control.placer.store(Arc::new(failed));
            }
            return cluster.control.wake(&top);
        }
        *resumes = cluster.clock.now + seconds(longest.min(first << (*failures - 1).min(16)));
        cluster.clock.set(*resumes, Timer::Resume(controller.key.clone(), top.clone()));
        cluster.control.hold(&top, true);
    }

    /// Lets a workload make pods again, unless a later failure has put that off.
    pub fn end_back_off(&mut self, cluster: &mut TimedCluster, controller: &WorkloadKey, top: &WorkloadKey) {
        if self.0[controller].1 <= cluster.clock.now {
            cluster.control.hold(top, false);
        }
    }
}

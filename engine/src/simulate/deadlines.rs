//! What would end a Job or a pod while time passes, and is not played.
//!
//! No pod finishes by itself here, so every deadline that was played would be missed.

use super::simulation::Timeline;
use crate::error::Warnings;
use crate::model::{WorkloadDetails, WorkloadKind};

pub fn warn_of_deadlines(timeline: &Timeline, warnings: &mut Warnings) {
    let mut warn = |field: &str, of: &dyn std::fmt::Display| {
        warnings.raise("unplayed-deadline", field, || {
            format!("{field} is not modelled, so {of} runs on where it might end")
        });
    };
    for snapshot in timeline.history.start.iter().chain([&timeline.world.snapshot]).filter(|_| !timeline.end.is_zero())
    {
        for workload in snapshot.workloads().filter(|it| it.key.kind == WorkloadKind::Job) {
            let WorkloadDetails::Job(job) = &workload.details else { continue };
            for (is_stated, field) in
                [(job.has_deadline, "activeDeadlineSeconds"), (job.has_success_policy, "successPolicy")]
            {
                if is_stated && !job.is_over() && !job.suspended {
                    warn(field, &workload.key);
                }
            }
        }
        let mut pods = snapshot.pods().map(|(_, pod)| pod);
        if let Some(pod) = pods.find(|pod| pod.rules().active_deadline_seconds.is_some() && pod.is_active()) {
            warn("activeDeadlineSeconds", &format_args!("pod {}", pod.key()));
        }
    }
}

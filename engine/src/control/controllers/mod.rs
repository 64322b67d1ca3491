//! One sync of each kind of workload's controller.

mod daemon_set;
mod deployment;
mod job;
mod reconciler;
mod replica_set;
mod stateful_set;

pub(super) use daemon_set::{daemon_runs_on, daemon_template, is_affected};
use job::job_width;
use reconciler::Progress;
pub(super) use reconciler::{Reconciler, SyncState};

use super::owners::{children, replicas_of};
use crate::cluster::Snapshot;
use crate::error::Result;
use crate::model::{Workload, WorkloadDetails, WorkloadKind};

pub(super) fn sync(api: &mut Reconciler, workload: &Workload) -> Result<Progress> {
    match &workload.details {
        WorkloadDetails::Replicas => replica_set::sync(api, workload),
        WorkloadDetails::Deployment(details) => deployment::sync(api, workload, details),
        WorkloadDetails::StatefulSet(details) => stateful_set::sync(api, workload, details),
        WorkloadDetails::DaemonSet(details) => daemon_set::sync(api, workload, details),
        WorkloadDetails::Job(_) if workload.key.kind == WorkloadKind::CronJob => job::sync_cron_job(api, workload),
        WorkloadDetails::Job(_) => job::sync(api, workload),
    }
}

/// How many pods the workload wants at this moment.
pub fn desired_replicas(snapshot: &Snapshot, workload: &Workload) -> u32 {
    match workload.key.kind {
        WorkloadKind::DaemonSet => snapshot.nodes().filter(|(_, node)| daemon_runs_on(workload, node)).count() as u32,
        WorkloadKind::Job => job_width(workload),
        WorkloadKind::CronJob => {
            children(snapshot, &workload.key).iter().map(|job| job_width(job)).fold(0, u32::saturating_add)
        }
        _ => replicas_of(snapshot, workload),
    }
}

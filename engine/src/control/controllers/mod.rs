//! One sync of each kind of workload's controller.

mod daemon_set;
mod deployment;
mod history;
mod job;
mod lookahead;
mod reconciler;
mod replica_set;
mod replicas;
mod stateful_set;

use std::sync::Arc;

pub use daemon_set::daemon_runs_on;
pub(super) use daemon_set::{daemon_template, is_affected};
use job::job_width;
pub(super) use lookahead::Lookahead;
use reconciler::Progress;
pub(super) use reconciler::{FirstSet, Reconciler, SyncState};

use super::owners::{children, replicas_of};
use crate::cluster::{Draft, Snapshot};
use crate::error::{Result, Warnings};
use crate::model::{Workload, WorkloadDetails, WorkloadKind};

/// Comes before the first sync of a workload that was applied. `earlier` is the version that its pods were made for.
pub(super) fn revise(draft: &mut Draft, warnings: &mut Warnings, earlier: Option<&Workload>, workload: &Workload) {
    let settled = earlier.unwrap_or(workload);
    match &settled.details {
        WorkloadDetails::Deployment(details) => deployment::restore_template(draft, warnings, settled, details),
        WorkloadDetails::StatefulSet(_) | WorkloadDetails::DaemonSet(_) => history::revise(draft, earlier, workload),
        WorkloadDetails::Replicas(_) | WorkloadDetails::Job(_) => {}
    }
}

pub(super) fn sync(api: &mut Reconciler, workload: &Arc<Workload>) -> Result<Progress> {
    match &workload.details {
        WorkloadDetails::Replicas(_) => replica_set::sync(api, workload),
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
        WorkloadKind::Deployment
        | WorkloadKind::ReplicaSet
        | WorkloadKind::ReplicationController
        | WorkloadKind::StatefulSet => replicas_of(snapshot, workload),
    }
}

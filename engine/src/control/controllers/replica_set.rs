//! ReplicaSets and ReplicationControllers.

use super::reconciler::{Progress, Reconciler, SCALED_DOWN};
use super::replicas::with_replicas;
use crate::control::owners::replicas_of;
use crate::error::Result;
use crate::model::Workload;

pub fn sync(api: &mut Reconciler, workload: &Workload) -> Result<Progress> {
    with_replicas(api, workload, |api, pods| {
        let (desired, active) = (replicas_of(&api.placer, workload), pods.counts(workload).active);
        pods.surplus(api, workload, workload, desired).into_iter().for_each(|id| api.retire(id, SCALED_DOWN));
        add_replicas(api, workload, active, desired).map(|()| Progress::default())
    })
}

/// Has `controller`, which is the workload or its ReplicaSet, make up the difference from `active` to `desired`.
pub fn add_replicas(api: &mut Reconciler, controller: &Workload, active: u32, desired: u32) -> Result<()> {
    let Some(lacking @ 1..) = desired.checked_sub(active) else { return Ok(()) };
    if api.skips_used_names {
        api.skip_used_names(active);
    }
    api.create_replicas_of(controller, lacking)
}

//! ReplicaSets and ReplicationControllers, and the order in which surplus pods go.

use std::cmp::Reverse;

use ahash::AHashMap;

use super::reconciler::{Progress, Reconciler, SCALED_DOWN, owned_template};
use crate::cluster::PodId;
use crate::control::owners::{active_pods, replicas_of};
use crate::error::Result;
use crate::model::{Phase, Text, Timestamp, Workload};

pub fn sync(api: &mut Reconciler, workload: &Workload) -> Result<Progress> {
    let pods: Vec<_> = active_pods(&api.placer, &workload.key).collect();
    let desired = replicas_of(&api.placer, workload);
    remove_surplus(api, &pods, &pods, pods.len().saturating_sub(desired as usize), &SCALED_DOWN);
    add_replicas(api, workload, &pods, desired)?;
    Ok(Progress::default())
}

/// Has `controller`, which is the workload or its ReplicaSet, make up the difference from `pods` to `desired`.
pub fn add_replicas(api: &mut Reconciler, controller: &Workload, pods: &[PodId], desired: u32) -> Result<()> {
    let workload = api.workload;
    let Some(lacking @ 1..) = desired.checked_sub(pods.len() as u32) else { return Ok(()) };
    api.check_sidecars(workload, pods.first());
    if api.skips_used_names {
        api.state.next_name = (pods.len() as u32).max(api.state.next_name);
    }
    api.create_replicas(workload, &owned_template(controller, []), lacking)
}

/// Removes the `count` of `pods` that a ReplicaSet would miss least. `related` has all its Deployment's pods.
pub(super) fn remove_surplus(api: &mut Reconciler, pods: &[PodId], related: &[PodId], count: usize, why: &Text) {
    if count == 0 {
        return;
    }
    let (snapshot, mut crowds) = (&api.placer, AHashMap::<_, usize>::new());
    related.iter().for_each(|id| *crowds.entry(snapshot.node_of(*id)).or_default() += 1);
    let rank = |id: &PodId| {
        let (pod, crowd) = (snapshot.pod(*id), crowds.get(&snapshot.node_of(*id)));
        let phase = match pod.status.phase {
            Phase::Pending if !pod.status.ready => 0,
            Phase::Unknown => 1,
            _ => 2,
        };
        let age = Reverse((pod.status.created.map_or(Timestamp::MAX, |time| time.get()), snapshot.sequence(*id)));
        (pod.node.is_some(), phase, pod.status.ready, pod.status.deletion_cost, Reverse(crowd.copied()), age, *id)
    };
    let mut ranked: Vec<_> = pods.iter().map(rank).collect();
    if count < ranked.len() {
        ranked.select_nth_unstable(count);
        ranked.truncate(count);
    }
    ranked.sort_unstable();
    ranked.into_iter().for_each(|(.., id)| api.retire(id, why.clone()));
}

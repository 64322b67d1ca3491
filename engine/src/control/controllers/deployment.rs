//! Deployments, which keep their pods through a ReplicaSet for each template.

use std::sync::Arc;

use super::reconciler::{Progress, REPLACED, Reconciler, SCALED_DOWN};
use super::replica_set::{add_replicas, remove_surplus};
use crate::cluster::PodId;
use crate::control::owners::{active_pods, children, replicas_of};
use crate::control::{partial, revision};
use crate::error::Result;
use crate::model::{DeploymentDetails, Timestamp, Workload, WorkloadKind};

/// A ReplicaSet and its active pods.
type Set = (Arc<Workload>, Vec<PodId>);

pub fn sync(api: &mut Reconciler, workload: &Workload, details: &DeploymentDetails) -> Result<Progress> {
    let desired = replicas_of(&api.placer, workload);
    let (current, old) = sets_of(api, workload);
    let [new_pods, old_pods] =
        [&current, &old].map(|sets| sets.iter().flat_map(|(_, pods)| pods.clone()).collect::<Vec<_>>());
    let all = [&new_pods[..], &old_pods].concat();
    let rolls = !old_pods.is_empty();
    if details.paused {
        // It still scales, with whatever template it ran last.
        remove_surplus(api, &all, &all, all.len().saturating_sub(desired as usize), &SCALED_DOWN);
        if let Some((set, _)) = current.iter().chain(&old).max_by_key(|(_, pods)| !pods.is_empty()) {
            add_replicas(api, set, &all, desired)?;
        }
        return Ok(Progress { rolls, unfinished: rolls.then(|| "the Deployment is paused".into()), goes_on: false });
    }
    remove_surplus(api, &new_pods, &all, new_pods.len().saturating_sub(desired as usize), &SCALED_DOWN);

    let limits = details.rolling.map(|it| (it.max_surge.rounded_up(desired), it.max_unavailable.rounded_down(desired)));
    let limits = if workload.is_blue_green() { Some((desired, 0)) } else { limits };
    let is_leaving =
        |(set, _): &Set| api.placer.pods_of_workload(&set.key).iter().any(|id| api.placer.pod(*id).status.terminating);
    let target = match limits {
        Some((surge, _)) => desired.min(desired.saturating_add(surge).saturating_sub(old_pods.len() as u32)),
        None if rolls || (api.policy.timed && old.iter().any(is_leaving)) => 0,
        None => desired,
    };
    let before = api.placer.next_sequence();
    if target as usize > new_pods.len() {
        let set = current.last().map_or_else(|| create_set(api, workload), |(set, _)| set.clone());
        if let Some((set, pods)) = old.iter().find(|(_, pods)| !pods.is_empty()) {
            api.check_sidecars(set, pods.first());
        }
        add_replicas(api, &set, &new_pods, target)?;
    }
    let available = new_pods.iter().filter(|id| api.placer.get_pod(**id).is_some() && api.is_available(**id)).count();
    if !rolls {
        let is_whole = available >= desired as usize || (!api.state.rolls && target == desired);
        return Ok(if is_whole { Progress::default() } else { Progress::awaiting(false, false) });
    }
    // New pods meet the scheduler while the old ones are still there.
    if api.placer.next_sequence() > before || new_pods.len() > desired as usize {
        return Ok(Progress::awaiting(true, true));
    }
    let least = match limits {
        _ if workload.is_blue_green() && available < desired as usize => u32::MAX,
        Some((0, 0)) => desired.saturating_sub(1),
        Some((_, unavailable)) => desired.saturating_sub(unavailable),
        None => 0,
    };
    let spare = (old_pods.len() + available).saturating_sub(least as usize);
    scale_down(api, &old, &all, spare.min(old_pods.len()));
    Ok(Progress::awaiting(true, spare > 0))
}

/// Removes so many old pods: those that are not available anyway, and then the oldest sets' first.
fn scale_down(api: &mut Reconciler, old: &[Set], all: &[PodId], mut count: usize) {
    let mut shares = vec![0; old.len()];
    for takes_healthy in [false, true] {
        for ((_, pods), share) in old.iter().zip(&mut shares) {
            let more = count.min(pods.iter().filter(|id| api.is_available(**id) == takes_healthy).count());
            (*share, count) = (*share + more, count - more);
        }
    }
    for ((_, pods), share) in old.iter().zip(shares) {
        let related: Vec<_> = all.iter().copied().filter(|id| api.placer.get_pod(*id).is_some()).collect();
        remove_surplus(api, pods, &related, share, &REPLACED);
    }
}

/// Those of its template, and the others. Each list has the oldest first.
fn sets_of(api: &Reconciler, workload: &Workload) -> (Vec<Set>, Vec<Set>) {
    let mut sets = children(&api.placer, &workload.key);
    sets.sort_by_key(|set| set.created.unwrap_or(Timestamp::MAX));
    let sets = sets.into_iter().map(|set| (set.clone(), active_pods(&api.placer, &set.key).collect()));
    let (current, old): (Vec<Set>, _) =
        sets.partition(|(set, _)| revision::same_template(&set.template, &workload.template));
    // A live Deployment that the input has not changed is not rolled out, whatever its ReplicaSets look like.
    let is_at_rest = current.is_empty() && workload.exists && !api.state.changed && !api.state.rolls;
    if is_at_rest { (old, current) } else { (current, old) }
}

fn create_set(api: &mut Reconciler, deployment: &Workload) -> Arc<Workload> {
    let key = &deployment.key;
    let names = (0..)
        .map(|salt| revision::salted(&deployment.template, salt))
        .map(|hash| (arcstr::format!("{}-{hash}", key.name), hash));
    let mut free =
        names.filter(|(name, _)| api.placer.find_workload(&key.namespace, WorkloadKind::ReplicaSet, name).is_none());
    let (name, hash) = free.next().expect("there is no end of names");
    let set = Arc::new(partial::replica_set(deployment, name, Some(hash)));
    api.placer.store(set.clone());
    set
}

//! Dumps that have a Deployment and its pods, and not the ReplicaSets between them.

use std::sync::Arc;

use super::backlog::Backlog;
use crate::cluster::{Draft, Snapshot};
use crate::model::*;

/// Notes a pod's ReplicaSet if the cluster lacks it so far, and says whether that is news.
#[inline]
pub(super) fn note_owner(snapshot: &Snapshot, backlog: &mut Backlog, pod: &Pod) -> bool {
    pod.owner().is_some_and(|owner| {
        owner.kind == "ReplicaSet"
            && snapshot.find_workload(pod.namespace(), WorkloadKind::ReplicaSet, &owner.name).is_none()
            && backlog.absent_sets.insert(Key::new(pod.namespace(), &owner.name))
    })
}

/// Makes up each absent ReplicaSet whose pods a Deployment selects, from the first template that the Deployment had.
pub(super) fn adopt(draft: &mut Draft, backlog: &mut Backlog) {
    for key in std::mem::take(&mut backlog.absent_sets) {
        let is_absent = draft.find_workload(&key.namespace, WorkloadKind::ReplicaSet, &key.name).is_none();
        let cohort = draft.cohorts().owned_by(&key.namespace, "ReplicaSet", &key.name).next();
        let Some(labels) = cohort.filter(|_| is_absent).map(|cohort| cohort.template.labels.clone()) else { continue };
        let Some(deployment) = selecting(draft, &key, &labels) else {
            backlog.absent_sets.insert(key);
            continue;
        };
        let first = backlog.add(&deployment.key, draft).earlier.as_ref().unwrap_or(deployment);
        let set = replica_set(first, key.name, labels.get(&names::POD_TEMPLATE_HASH).cloned());
        draft.store(Arc::new(set));
    }
}

fn selecting<'a>(snapshot: &'a Snapshot, set: &Key, labels: &Labels) -> Option<&'a Arc<Workload>> {
    let selects = |it: &&Arc<Workload>| it.key.kind == WorkloadKind::Deployment && it.selector.matches(labels);
    let stem = set.name.rsplit_once('-').map(|(stem, _)| stem);
    let by_name = stem.and_then(|name| snapshot.find_workload(&set.namespace, WorkloadKind::Deployment, name));
    by_name.filter(selects).or_else(|| snapshot.in_namespace::<Workload>(&set.namespace).find(selects))
}

/// The ReplicaSet that a Deployment makes for its template.
pub(super) fn replica_set(deployment: &Workload, name: Text, hash: Option<Text>) -> Workload {
    let hash = hash.map(|hash| (names::POD_TEMPLATE_HASH, hash));
    let mut selector = deployment.selector.clone();
    selector.requirements.extend(hash.clone().map(|(key, hash)| Requirement::equal(key, hash)));
    let labels = deployment.template.labels.with(hash);
    Workload {
        key: WorkloadKey { namespace: deployment.key.namespace.clone(), name, kind: WorkloadKind::ReplicaSet },
        exists: true,
        created: None,
        owner: Some(Arc::new(Owner::new(WorkloadKind::Deployment, deployment.key.name.clone()))),
        replicas: None,
        selector,
        template: Arc::new(PodTemplate { labels, ..PodTemplate::clone(&deployment.template) }),
        node_name: deployment.node_name.clone(),
        min_ready_seconds: 0,
        lifetime: None,
        details: WorkloadDetails::Replicas,
        manifest: None,
        operated: None,
    }
}

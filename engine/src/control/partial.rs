//! Dumps that have a Deployment and its pods, and not the ReplicaSets between them.

use std::sync::Arc;

use super::world::Agenda;
use crate::cluster::{Draft, Snapshot};
use crate::model::*;

/// Notes a pod's ReplicaSet if the cluster lacks it so far, and says whether that is news.
#[inline]
pub(super) fn note_owner(snapshot: &Snapshot, agenda: &mut Agenda, pod: &Pod) -> bool {
    pod.owner().is_some_and(|owner| {
        owner.kind == "ReplicaSet"
            && snapshot.find_workload(pod.namespace(), WorkloadKind::ReplicaSet, &owner.name).is_none()
            && agenda.absent_sets.insert(Key::new(pod.namespace(), &owner.name))
    })
}

/// Makes up each absent ReplicaSet whose pods a Deployment selects, from the first template that the Deployment had.
pub(super) fn adopt(draft: &mut Draft, agenda: &mut Agenda) {
    for key in std::mem::take(&mut agenda.absent_sets) {
        let is_absent = draft.find_workload(&key.namespace, WorkloadKind::ReplicaSet, &key.name).is_none();
        let cohort = draft.cohorts().owned_by(&key.namespace, "ReplicaSet", &key.name).next();
        let Some(labels) = cohort.filter(|_| is_absent).map(|cohort| cohort.template.labels.clone()) else { continue };
        let Some(deployment) = selecting(draft, &key, &labels) else {
            agenda.absent_sets.insert(key);
            continue;
        };
        let first = agenda.add(&deployment.key, draft).earlier.as_ref().unwrap_or(deployment);
        let set = replica_set(first, key.name, labels.get(&names::POD_TEMPLATE_HASH).cloned());
        draft.store(Arc::new(set));
    }
}

fn selecting<'a>(snapshot: &'a Snapshot, set: &Key, labels: &Labels) -> Option<&'a Arc<Workload>> {
    let selects = |it: &&Arc<Workload>| it.key.kind == WorkloadKind::Deployment && it.selector.matches(labels);
    let by_name = set
        .name
        .rsplit_once('-')
        .and_then(|(name, _)| snapshot.find_workload(&set.namespace, WorkloadKind::Deployment, name));
    by_name.filter(selects).or_else(|| snapshot.in_namespace::<Workload>(&set.namespace).find(selects))
}

/// The ReplicaSet that a Deployment makes for its template.
pub(super) fn replica_set(deployment: &Workload, name: Text, hash: Option<Text>) -> Workload {
    let hash = hash.map(|hash| (names::POD_TEMPLATE_HASH, hash));
    let mut selector = deployment.selector.clone();
    selector.requirements.extend(hash.clone().map(|(key, hash)| Requirement::equal(key, hash)));
    Workload {
        key: WorkloadKey { namespace: deployment.key.namespace.clone(), name, kind: WorkloadKind::ReplicaSet },
        exists: true,
        created: None,
        owner: Some(Arc::new(Owner::new(WorkloadKind::Deployment, deployment.key.name.clone()))),
        replicas: None,
        selector,
        template: Arc::new(PodTemplate {
            labels: deployment.template.labels.with(hash),
            ..PodTemplate::clone(&deployment.template)
        }),
        node_name: deployment.node_name.clone(),
        min_ready_seconds: 0,
        lifetime: None,
        details: WorkloadDetails::Replicas,
    }
}

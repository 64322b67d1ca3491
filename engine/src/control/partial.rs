//! Dumps that have a Deployment and its pods, and not the ReplicaSets between them.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::backlog::Backlog;
use super::revision;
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

/// Makes up each absent ReplicaSet whose pods a Deployment selects. That of its youngest pod gets the first template
/// that the Deployment had, and any other a copy of its own youngest pod.
pub(super) fn adopt(draft: &mut Draft, backlog: &mut Backlog) {
    let mut by_deployment = BTreeMap::<WorkloadKey, Vec<(Text, Pod)>>::new();
    for key in std::mem::take(&mut backlog.absent_sets) {
        let is_absent = draft.find_workload(&key.namespace, WorkloadKind::ReplicaSet, &key.name).is_none();
        let pods = draft.pods_owned_by(&key.namespace, "ReplicaSet", &key.name).into_iter().map(|id| draft.pod(id));
        let Some(youngest) = pods.max_by_key(|pod| youth(pod)).filter(|_| is_absent) else { continue };
        match selecting(draft, &key, youngest.labels()) {
            Some(it) => by_deployment.entry(it.key.clone()).or_default().push((key.name, youngest.clone())),
            None => _ = backlog.absent_sets.insert(key),
        }
    }
    for (key, mut sets) in by_deployment {
        let earlier = backlog.add(&key, draft).earlier.clone();
        let Some(first) = earlier.or_else(|| draft.workload(&key).cloned()) else { continue };
        sets.sort_by_key(|(_, pod)| youth(pod));
        let last = sets.len() - 1;
        for (at, (name, pod)) in sets.into_iter().enumerate() {
            let set = replica_set(&first, name, pod.labels().get(&names::POD_TEMPLATE_HASH).cloned());
            draft.store(Arc::new(if at == last {
                set
            } else {
                Workload { template: revision::template_of(&pod), ..set }
            }));
        }
    }
}

/// The Deployments that are about to [`adopt`] a ReplicaSet.
pub(super) fn adopters<'a>(snapshot: &'a Snapshot, backlog: &'a Backlog) -> impl Iterator<Item = &'a Arc<Workload>> {
    backlog.absent_sets.iter().filter_map(|set| {
        let pod = *snapshot.pods_owned_by(&set.namespace, "ReplicaSet", &set.name).first()?;
        selecting(snapshot, set, snapshot.pod(pod).labels())
    })
}

/// One that has ended or is ending may be of a template that was rolled back.
fn youth(pod: &Pod) -> impl Ord + use<> {
    (pod.is_active(), pod.status.created)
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
    let own = hash.clone().map(|(key, hash)| Requirement::equal(key, hash));
    let selector = Selector { requirements: deployment.selector.requirements.iter().cloned().chain(own).collect() };
    let labels = deployment.template.labels.with(hash);
    Workload {
        key: WorkloadKey { namespace: deployment.key.namespace.clone(), name, kind: WorkloadKind::ReplicaSet },
        exists: true,
        created: None,
        owner: Some(Owner::new(WorkloadKind::Deployment, deployment.key.name.clone()).into()),
        replicas: None,
        selector,
        template: Arc::new(PodTemplate { labels, ..PodTemplate::clone(&deployment.template) }),
        min_ready_seconds: 0,
        details: WorkloadDetails::Replicas(ReplicaSetDetails::default()),
        manifest: None,
        extras: WorkloadExtras { node_name: deployment.node_name.clone(), ..WorkloadExtras::default() }.into(),
    }
}

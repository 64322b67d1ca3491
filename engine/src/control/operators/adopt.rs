//! Finding what an operator has already made for a group, so that it counts once.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::cluster::{Draft, PodId, Snapshot};
use crate::control::backlog::Backlog;
use crate::control::owners::{controller_of, parent};
use crate::control::{partial, revision};
use crate::input::kinds::Group;
use crate::model::*;

/// The workload that has a group's pods.
pub struct Live {
    pub workload: Arc<Workload>,
    /// What the resource said when they were made, if that is known.
    pub before: Option<Arc<Operated>>,
}

impl Live {
    fn of(workload: Arc<Workload>) -> Self {
        Self { before: workload.operated.clone(), workload }
    }
}

/// The workload that has the group's pods, if any is there. `own` is the one that stood for the group so far.
///
/// Pods that no workload manages get one here, and they show what a new one will be like.
pub fn live_workload(
    draft: &mut Draft,
    backlog: &mut Backlog,
    resource: &Resource,
    group: &Group,
    own: Option<Arc<Workload>>,
) -> Option<Live> {
    if let Some(real) = group.is_real.then(|| own.clone().or_else(|| real_workload(draft, group))).flatten() {
        return Some(Live::of(real));
    }
    let WorkloadKey { namespace, name, .. } = &group.workload.key;
    let mut pods = draft.pods_matching(namespace, &group.workload.selector);
    if let Some(kind) = &group.pods_owner {
        pods.extend(draft.pods_owned_by(namespace, kind, name));
        for set in replica_sets(draft, namespace, kind, name) {
            pods.extend(draft.pods_of_workload(&set));
            draft.remove_workload(&set);
        }
    }
    pods.retain(|id| is_stray(draft, draft.pod(*id), group.workload.key.kind));
    pods.sort_by_key(|id| (draft.pod(*id).status.created, draft.sequence(*id)));
    pods.dedup();
    if !pods.iter().any(|id| draft.pod(*id).is_active()) {
        return own.map(Live::of);
    }
    let key = own.map_or_else(|| free_key(draft, resource, group), |own| own.key.clone());
    let workload = Arc::new(workload_of_pods(draft, key, group, &pods));
    backlog.push(&workload.key, draft);
    draft.store(workload.clone());
    hand_over(draft, &workload, &pods);
    Some(Live { workload, before: None })
}

/// The group's own key, unless a workload that is not the resource's has that.
pub fn free_key(snapshot: &Snapshot, resource: &Resource, group: &Group) -> WorkloadKey {
    let key = &group.workload.key;
    let is_foreign = |it: &Arc<Workload>| it.owner.as_ref().is_none_or(|owner| owner.kind != resource.kind);
    match snapshot.workload(key).is_some_and(is_foreign) {
        true => WorkloadKey { name: arcstr::format!("{}-{}", key.name, resource.kind.to_lowercase()), ..key.clone() },
        false => key.clone(),
    }
}

/// The one of the group's name, or else the Deployment of its newest pod, since some are named by revision.
fn real_workload(snapshot: &Snapshot, group: &Group) -> Option<Arc<Workload>> {
    let Workload { key, selector, .. } = &group.workload;
    let named = snapshot.workload(key);
    let of_pods = || {
        let pods = snapshot.pods_matching(&key.namespace, selector).into_iter().map(|id| snapshot.pod(id));
        let above = pods.filter_map(|pod| Some((pod.status.created, parent(snapshot, controller_of(snapshot, pod)?)?)));
        let free = above.filter(|(_, it)| it.key.kind == key.kind && it.operated.is_none());
        free.max_by_key(|(created, _)| *created).map(|(_, workload)| workload)
    };
    named.filter(|it| it.replicas != Some(0)).or_else(of_pods).or(named).cloned()
}

/// The ReplicaSets and ReplicationControllers of an owner.
fn replica_sets(snapshot: &Snapshot, namespace: &str, kind: &str, name: &str) -> Vec<WorkloadKey> {
    let is_set = |it: &Workload| matches!(it.key.kind, WorkloadKind::ReplicaSet | WorkloadKind::ReplicationController);
    let owned = snapshot.children_of::<Workload>(namespace, name);
    let sets = owned.filter(|it| is_set(it) && it.owner.as_ref().is_some_and(|owner| owner.kind == kind));
    sets.map(|set| set.key.clone()).collect()
}

/// Whether a workload of `kind` may take it. A Deployment manages no pod that it owns directly.
fn is_stray(snapshot: &Snapshot, pod: &Pod, kind: WorkloadKind) -> bool {
    (pod.status.exists || pod.owner().is_some())
        && (kind == WorkloadKind::Job || !pod.status.phase.is_finished())
        && controller_of(snapshot, pod).is_none_or(|it| it.key.kind == WorkloadKind::Deployment)
}

/// `pods` has the newest last.
fn workload_of_pods(snapshot: &Snapshot, key: WorkloadKey, group: &Group, pods: &[PodId]) -> Workload {
    let all = Vec::from_iter(pods.iter().map(|id| snapshot.pod(*id)));
    let active = Vec::from_iter(all.iter().copied().filter(|pod| pod.is_active()));
    let described = &group.workload;
    let mut workload = Workload {
        key,
        exists: true,
        replicas: Some(active.len() as u32).max(described.replicas),
        template: Arc::new(template_of_pods(described, &active)),
        ..described.clone()
    };
    match &mut workload.details {
        WorkloadDetails::StatefulSet(details) => {
            let mut ordinals =
                Vec::from_iter(all.iter().filter_map(|pod| pod.name.rsplit_once('-')?.1.parse::<u32>().ok()));
            ordinals.sort_unstable();
            ordinals.dedup();
            details.first_ordinal = details.first_ordinal.max(ordinals.last().map_or(0, |last| last.saturating_add(1)));
            Arc::make_mut(workload.operated.get_or_insert_default()).ordinals = ordinals;
        }
        WorkloadDetails::Job(details) => {
            details.status.succeeded = all.iter().filter(|pod| pod.status.phase == Phase::Succeeded).count() as u32;
            details.completions = details.completions.map(|it| it.max(details.status.succeeded + active.len() as u32));
        }
        _ => {}
    }
    workload
}

/// The newest pod, without what is its own or what admission would add again.
fn template_of_pods(described: &Workload, pods: &[&Pod]) -> PodTemplate {
    let newest = pods.last().expect("one is active");
    let mut template = PodTemplate { owner: None, ..PodTemplate::clone(&newest.template) };

    let mut counts = BTreeMap::<_, usize>::new();
    for pod in pods {
        let shared = pod.labels().iter().filter(|(_, value)| **value != *pod.name);
        shared.for_each(|label| *counts.entry(label).or_default() += 1);
    }
    let usual = counts.into_iter().filter(|(_, count)| 2 * count > pods.len()).map(|(label, _)| label);
    let is_selected = |key: &Text| described.selector.requirements.iter().any(|it| it.key == *key);
    let labels = usual.chain(described.template.labels.iter().filter(|(key, _)| is_selected(key)));
    let labels = labels.filter(|(key, _)| ![revision::LABEL, names::POD_TEMPLATE_HASH].contains(key));
    template.labels = labels.map(|(key, value)| (key.clone(), value.clone())).collect();

    if let WorkloadDetails::StatefulSet(details) = &described.details {
        let claims = details.claim_templates.iter().map(|it| described.claim_name(&it.name, &newest.name));
        let own = Vec::from_iter(claims.map(VolumeSource::Claim));
        template.spec.volumes = template.spec.volumes.iter().filter(|it| !own.contains(&it.source)).cloned().collect();
    }
    template.spec.containers_mut().iter_mut().for_each(|container| container.resizing = None);
    let rules = template.spec.rules_mut();
    (rules.priority, rules.preemption_policy, rules.overhead, rules.pod_resizing) = Default::default();
    let unmerge = |selector: &mut Option<Selector>, keys: &[Text]| {
        selector.iter_mut().for_each(|selector| selector.requirements.retain(|it| !keys.contains(&it.key)));
    };
    rules.spread.edit_each(|it| unmerge(&mut it.selector, &it.match_label_keys));
    for terms in [&mut rules.pod_affinity, &mut rules.pod_anti_affinity] {
        terms.edit_each(|term| {
            unmerge(&mut term.selector, &[&term.match_label_keys[..], &term.mismatch_label_keys].concat());
        });
    }
    template
}

/// Makes the workload, or a ReplicaSet of it, the pods' controller.
fn hand_over(draft: &mut Draft, workload: &Workload, pods: &[PodId]) {
    let (mut key, mut hash) = (workload.key.clone(), None);
    if key.kind == WorkloadKind::Deployment {
        let revision = revision::of(&workload.template);
        let set = partial::replica_set(workload, arcstr::format!("{}-{revision}", key.name), Some(revision.clone()));
        let replicas = Some(pods.iter().filter(|id| draft.pod(**id).is_active()).count() as u32);
        (key, hash) = (set.key.clone(), Some((names::POD_TEMPLATE_HASH, revision)));
        draft.store(Arc::new(Workload { replicas, ..set }));
    }
    let owner = Some(Owner::new(key.kind, key.name).into());
    for id in pods {
        draft.update_pod(*id, |pod| {
            let template = Arc::make_mut(&mut pod.template);
            (template.owner, template.labels) = (owner.clone(), template.labels.with(hash.clone()));
        });
    }
}

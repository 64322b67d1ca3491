//! `kubectl apply`: a later object is merged into an earlier one, and keeps its identity and status.

use std::sync::Arc;

use super::allocatable::with_allocatable;
use super::applied_pods::Pods;
use super::backlog::{Applied, Backlog};
use super::operators::{self, Operator};
use super::{gangs, injected, owners, partial, read_ahead, release, resource_claims, revision};
use crate::admission::{self, Writes};
use crate::cluster::{Draft, Snapshot};
use crate::error::{Result, Warnings};
use crate::model::*;
use crate::runtime::Runtime;

/// So many objects are worth a second thread. Tests are small, and must have one too.
const MANY: usize = if cfg!(debug_assertions) { 16 } else { 4096 };

/// The objects come in parts, whose memory is freed as they are stored.
pub(super) fn apply(
    draft: &mut Draft,
    backlog: &mut Backlog,
    warnings: &mut Warnings,
    mut objects: Vec<Vec<Object>>,
    runtime: &Runtime,
) -> Result<()> {
    super::version::settle(draft, warnings, &objects)?;
    // Classes and configurations bear on nodes and running pods wherever they stand in the input.
    let keeps_its_place = |object: &Object| match object {
        Object::Unstructured(it) => it.kind == "Node",
        Object::Written(it) => it.kind == "Node",
        other => matches!(
            other,
            Object::Node(_) | Object::Pod(_) | Object::Workload(_) | Object::Release(_) | Object::Resource(_)
        ),
    };
    let mut writes = Writes::after(std::mem::take(&mut backlog.rejected));
    let (mut pod_count, mut workload_count) = (0, 0);
    let mut is_early = |object: &mut Object| {
        pod_count += usize::from(matches!(object, Object::Pod(_)));
        workload_count += usize::from(matches!(object, Object::Workload(_)));
        !keeps_its_place(object)
    };
    let is_large = objects.iter().map(Vec::len).sum::<usize>() >= MANY;
    if is_large {
        draft.put_off_indexes();
    }
    for part in &mut objects {
        read_ahead::decoded(part, |it| !matches!(it, Object::Pod(_) | Object::Workload(_) | Object::Node(_)));
        for object in part.extract_if(.., &mut is_early) {
            if let Some(object) = writes.review(draft, object) {
                apply_policy(draft, backlog, &mut writes.quotas_with_status, object)?;
            }
        }
    }
    draft.expect_pods(pod_count);
    backlog.expect_workloads(workload_count);
    let policies = is_large.then(|| draft.policies());
    let Seen { pods, has_nodes, has_deployments, resources } = runtime.beside(
        is_large,
        move || policies.iter().for_each(Snapshot::catch_up_indexes),
        || apply_in_order(draft, backlog, (&mut writes, warnings), objects, runtime),
    )?;
    backlog.rejected = writes.still_rejected();
    let Writes { quotas_with_status: mut quotas, warnings: raised, .. } = writes;
    warnings.merge(&raised);
    let Pods { admission, has_live: has_live_pods, lacks_sets, .. } = pods;
    warnings.merge(admission.warnings());
    if has_nodes {
        backlog.add_all(WorkloadKind::DaemonSet, draft);
    }
    if has_deployments || lacks_sets {
        partial::adopt(draft, backlog);
    }
    for object in (Operator { draft, backlog, warnings, write: apply_workload }).run(resources, has_live_pods)? {
        apply_policy(draft, backlog, &mut quotas, object)?;
    }
    release::add_operated(draft, &mut backlog.releases);
    for autoscaler in operators::retargeted(draft) {
        apply_policy(draft, backlog, &mut quotas, autoscaler)?;
    }
    if has_live_pods {
        injected::note(draft, backlog);
    }
    gangs::adopt(draft, &backlog.resources);
    resource_claims::settle(draft, warnings);
    if has_live_pods || !quotas.is_empty() {
        admission::complete_dump(draft, &quotas, warnings)?;
    }
    Ok(())
}

/// What the objects that keep their places have shown.
#[derive(Default)]
struct Seen {
    pods: Pods,
    has_nodes: bool,
    has_deployments: bool,
    /// Each with the place that is reserved for its workloads.
    resources: Vec<(Arc<Resource>, Applied)>,
}

fn apply_in_order(
    draft: &mut Draft,
    backlog: &mut Backlog,
    (writes, warnings): (&mut Writes, &mut Warnings),
    objects: Vec<Vec<Object>>,
    runtime: &Runtime,
) -> Result<Seen> {
    let mut seen = Seen::default();
    let Seen { pods, has_nodes, has_deployments, resources } = &mut seen;
    let mut parts = objects.into_iter();
    let (mut part, mut from_hooks) = (Vec::new().into_iter(), Vec::new());
    loop {
        if from_hooks.is_empty() {
            pods.add_new(draft, backlog, &mut part)?;
        }
        let Some(object) = from_hooks.pop().or_else(|| part.next()) else {
            let Some(next) = pods.next_part(draft, backlog, &mut parts, runtime)? else { break };
            part = next;
            continue;
        };
        let Some(object) = writes.review(draft, object) else { continue };
        match object {
            Object::Node(node) => {
                apply_node(draft, warnings, node)?;
                *has_nodes = true;
            }
            Object::Pod(pod) => pods.apply(draft, backlog, writes, pod)?,
            Object::Workload(workload) => {
                *has_deployments |= workload.key.kind == WorkloadKind::Deployment;
                apply_workload(draft, backlog, workload);
            }
            Object::Resource(resource) => resources.push((resource, backlog.reserve(draft))),
            Object::Release(release) => {
                let mut release = release::selected(draft, backlog, &release, warnings);
                from_hooks.extend(release.hooks.extract_if(.., |hook| !hook.runs()).map(|hook| hook.object));
                writes.rejected.append(&mut release.rejected);
                backlog.releases.extend((!release.hooks.is_empty()).then_some(release));
            }
            other => apply_policy(draft, backlog, &mut writes.quotas_with_status, other)?,
        }
    }
    Ok(seen)
}

/// `quotas` collects those that came with a status.
fn apply_policy(draft: &mut Draft, backlog: &mut Backlog, quotas: &mut Vec<Key>, mut object: Object) -> Result<()> {
    match &mut object {
        Object::Quota(quota) => {
            let key = Key::new(&quota.namespace, &quota.name);
            match draft.get::<Quota>(&key) {
                _ if !quota.used.is_empty() => quotas.push(key),
                Some(earlier) => Arc::make_mut(quota).used = earlier.used.clone(),
                None => {}
            }
        }
        Object::Budget(budget) if budget.disruptions_allowed.is_none() => {
            let key = Key::new(&budget.namespace, &budget.name);
            let spec = |it: &Budget| (it.selector.clone(), it.min_available, it.max_unavailable);
            match draft.get::<Budget>(&key).filter(|earlier| spec(earlier) == spec(budget)) {
                Some(earlier) => {
                    *budget =
                        Budget { always_evicts_unhealthy: budget.always_evicts_unhealthy, ..Budget::clone(earlier) }
                            .into()
                }
                None => {
                    Arc::make_mut(budget).sync_failed |=
                        draft.get::<Budget>(&key).is_some_and(|it| it.sync_failed && it.selector == budget.selector);
                    backlog.budgets.push(key)
                }
            }
        }
        Object::Claim(claim) if !claim.exists => match draft.find::<Claim>(&claim.namespace, &claim.name) {
            Some(earlier) if earlier.exists => {
                *claim = Claim { request: claim.request, ..Claim::clone(earlier) }.into()
            }
            _ => backlog.claims.push(Key::new(&claim.namespace, &claim.name)),
        },
        Object::PersistentVolume(volume) if volume.claim.is_none() => {
            if let Some(earlier) = draft.find::<PersistentVolume>("", &volume.name).filter(|it| it.claim.is_some()) {
                let volume = Arc::make_mut(volume);
                (volume.claim, volume.available) = (earlier.claim.clone(), earlier.available);
            }
        }
        Object::ResourceClaim(claim) => resource_claims::inherit(draft, claim),
        Object::Autoscaler(autoscaler) => {
            let target = WorkloadKind::from_name(&autoscaler.target_kind)
                .and_then(|kind| draft.find_workload(&autoscaler.namespace, kind, &autoscaler.target_name));
            target.into_iter().for_each(|workload| _ = backlog.add(&workload.key, draft));
        }
        _ => {}
    }
    draft.put(object)
}

fn apply_node(draft: &mut Draft, warnings: &mut Warnings, mut node: Arc<Node>) -> Result<()> {
    if let Some(earlier) = draft.find_node(&node.name).map(|id| draft.node(id))
        && node.allocatable.is_empty()
        && node.capacity.is_empty()
    {
        let node = Arc::make_mut(&mut node);
        Node {
            allocatable: node.allocatable,
            capacity: node.capacity,
            images: node.images,
            declared_features: node.declared_features,
            ..
        } = Node::clone(earlier);
    }
    let node = with_allocatable(draft, node);
    if node.allocatable.get("pods").is_none() {
        warnings.raise("node-without-pods", "", || {
            format!("node {} has no status.allocatable.pods, so it takes no pod", node.name)
        });
    }
    draft.put_node(node).map(drop)
}

pub(super) fn apply_workload(draft: &mut Draft, backlog: &mut Backlog, mut workload: Arc<Workload>) {
    let Some(earlier) = draft.workload(&workload.key).cloned() else {
        backlog.push(&workload.key, draft);
        return draft.store(workload);
    };
    let entry = backlog.push(&workload.key, draft);
    let settled = entry.earlier.get_or_insert_with(|| earlier.clone());
    let is_rolled = !revision::same_template(&settled.template, &workload.template);
    if !workload.exists {
        inherit(Arc::make_mut(&mut workload), &earlier);
    }
    entry.changed |= is_rolled || owners::replicas_of(draft, &workload) != owners::replicas_of(draft, &earlier);
    draft.store(workload);
}

/// Gives a written workload the identity and status of the one that it replaces.
fn inherit(workload: &mut Workload, earlier: &Workload) {
    (workload.exists, workload.created) = (earlier.exists, earlier.created);
    workload.owner = workload.owner.take().or(earlier.owner.clone());
    workload.replicas = workload.replicas.or(earlier.replicas);
    if let (WorkloadDetails::Job(new), WorkloadDetails::Job(old)) = (&mut workload.details, &earlier.details) {
        new.status = old.status.clone();
    }
}

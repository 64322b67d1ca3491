//! `kubectl delete`, with what the garbage collector then removes.

use std::sync::Arc;

use super::backlog::Backlog;
use super::lookup::all_but_pods;
use super::node_template::is_per_node;
use super::owners::{Family, Mobility, mobility, workload_of};
use super::world::World;
use crate::cluster::{Draft, PodId};
use crate::model::{Budget, Claim, ControllerRevision, CsiNode, Injection, Key, Resource, Unstructured, Workload};

impl World {
    /// The world without these objects and all that they own. Controllers replace pods at the next placement.
    pub fn delete(&self, objects: &[Family]) -> Self {
        let (mut draft, mut backlog) = (Draft::new(self.snapshot.clone()), Backlog::clone(&self.backlog));
        objects.iter().for_each(|object| delete(&mut draft, &mut backlog, object));
        Self { snapshot: draft.into_snapshot(), backlog: Arc::new(backlog), ..self.clone() }
    }
}

fn delete(draft: &mut Draft, backlog: &mut Backlog, object @ Family { namespace, name, kind }: &Family) {
    // What quotas count of it and merges remember.
    let records = draft.in_namespace::<Unstructured>(namespace).filter(|it| it.kind == *kind && it.name() == name);
    for key in Vec::from_iter(records.map(|it| Key::new(namespace, &it.id))) {
        draft.remove::<Unstructured>(&key);
    }
    let is_gone = |it: &Resource| match kind.as_str() {
        "Namespace" => it.namespace == *name,
        _ => (&it.kind, &it.namespace, &it.name) == (kind, namespace, name),
    };
    for key in Vec::from_iter(backlog.resources.all().filter(|it| is_gone(&it.resource)).map(|it| it.key.clone())) {
        Arc::make_mut(&mut backlog.resources).forget(&key);
    }
    match kind.as_str() {
        "Pod" => draft.find_pod(namespace, name).into_iter().for_each(|id| evict(draft, backlog, id)),
        "Node" => {
            let Some(node) = draft.find_node(name) else { return };
            let pinned = draft.pending().into_iter().filter(|id| draft.pod(*id).pinned_to.as_ref() == Some(name));
            for id in Vec::from_iter(draft.pods_on(node).iter().copied().chain(pinned)) {
                if is_per_node(draft.pod(id)) { remove_pod(draft, backlog, id) } else { evict(draft, backlog, id) }
            }
            draft.remove_node(node);
            draft.remove::<CsiNode>(&Key::global(name));
        }
        "Namespace" => {
            let contents = all_but_pods(draft).map(|it| Family::of_object(&it)).filter(|it| it.namespace == *name);
            Vec::from_iter(contents).iter().for_each(|object| delete(draft, backlog, object));
            draft.pods_in(name).into_iter().for_each(|id| remove_pod(draft, backlog, id));
            draft.remove_of_kind(kind, &Key::global(name));
        }
        _ => {
            let is_owned = |it: &&Arc<Workload>| it.owner.as_ref().is_some_and(|owner| owner.kind == *kind);
            let owned = draft.children_of::<Workload>(namespace, name).filter(is_owned);
            let owned = Vec::from_iter(owned.map(|workload| Family::of_workload(&workload.key)));
            let revisions = draft.children_of::<ControllerRevision>(namespace, name);
            let own = revisions.filter(|it| it.owner.as_ref().is_some_and(|owner| owner.kind == *kind));
            for key in Vec::from_iter(own.map(|it| Key::new(namespace, &it.name))) {
                draft.remove::<ControllerRevision>(&key);
            }
            match object.workload(draft).map(|workload| workload.key.clone()) {
                Some(key) => {
                    draft.remove_workload(&key);
                    draft.remove::<Injection>(&Key::new(namespace, &Injection::id(kind, name)));
                    backlog.remove(&key);
                }
                None => draft.remove_of_kind(kind, &Key::new(namespace, name)),
            }
            let revisions = draft.children_of::<ControllerRevision>(namespace, name);
            let revisions = revisions.filter(|it| it.owner.as_ref().is_some_and(|owner| owner.kind == *kind));
            for key in Vec::from_iter(revisions.map(|it| Key::new(namespace, &it.name))) {
                draft.remove::<ControllerRevision>(&key);
            }
            owned.iter().for_each(|child| delete(draft, backlog, child));
            draft.pods_owned_by(namespace, kind, name).into_iter().for_each(|id| remove_pod(draft, backlog, id));
        }
    }
}

/// A pod whose controller the cluster lacks stands in for its own replacement.
fn evict(draft: &mut Draft, backlog: &mut Backlog, id: PodId) {
    let pod = draft.pod(id);
    match workload_of(draft, pod) {
        Some(workload) => _ = backlog.add(&workload.key, draft),
        None if pod.is_active() && mobility(pod) == Mobility::Movable => {
            return draft.update_pod(id, |pod| (pod.node, pod.status.repacked) = (None, true));
        }
        None => {}
    }
    remove_pod(draft, backlog, id);
}

fn remove_pod(draft: &mut Draft, backlog: &mut Backlog, id: PodId) {
    let pod = draft.remove_pod(id);
    let key = |name| Key::new(pod.namespace(), name);
    let budgets = draft.budgets_selecting(pod.namespace(), pod.labels()).map(|it: &Arc<Budget>| key(&it.name));
    backlog.budgets.extend(budgets);
    for volume in &pod.spec().volumes {
        let claim = Key::new(pod.namespace(), &arcstr::format!("{}-{}", pod.name, volume.name));
        if draft.get::<Claim>(&claim).is_some_and(|it| it.owner_pod.as_deref() == Some(&pod.name)) {
            draft.remove::<Claim>(&claim);
        }
    }
}

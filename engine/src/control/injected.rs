//! Which containers of live pods a webhook must have added, since their template lacks them.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::backlog::Backlog;
use super::owners::{controller_of, pods_of, workload_of};
use super::revision::{Current, LABEL};
use crate::cluster::{Draft, Snapshot};
use crate::model::*;

/// Keeps what each workload's youngest pod shows, which must outlast the pod itself.
pub(super) fn note(draft: &mut Draft, backlog: &Backlog) {
    let (mut suspects, mut last) = (BTreeSet::new(), None);
    for (_, pod) in draft.pods().filter(|(_, pod)| pod.spec().containers.len() > 1) {
        let likeness = (pod.spec().containers.as_ptr(), pod.template.owner.as_deref().map(std::ptr::from_ref));
        if last.replace(likeness) != Some(likeness) && !added(draft, backlog, pod).is_empty() {
            suspects.extend(workload_of(draft, pod).map(|workload| workload.key.clone()));
        }
    }
    for key in suspects {
        let pods = draft.workload(&key).map(|workload| pods_of(draft, workload)).unwrap_or_default();
        let Some(youngest) = pods.into_iter().map(|id| draft.pod(id)).max_by_key(|pod| pod.status.created) else {
            continue;
        };
        let (id, names) = (Injection::id(&key.kind.name(), &key.name), added(draft, backlog, youngest));
        if !names.is_empty() {
            let injection = Injection { id, pod: youngest.template.clone(), names };
            draft.store(Arc::new(injection));
        }
    }
}

/// Compared with the template that the pod was made from, so that a container which a release drops is not among them.
fn added(snapshot: &Snapshot, backlog: &Backlog, pod: &Pod) -> Vec<Text> {
    let Some(controller) = controller_of(snapshot, pod).filter(|_| pod.status.exists) else { return Vec::new() };
    let maker = backlog.get(&controller.key).and_then(|it| it.earlier.as_ref()).unwrap_or(controller);
    let mut revisions = snapshot.children_of::<ControllerRevision>(pod.namespace(), &maker.key.name);
    let revision = revisions.find(|it| pod.labels().get(&LABEL) == Some(&it.hash)).and_then(|it| it.template.as_ref());
    let (latest, generation) = match &maker.details {
        WorkloadDetails::StatefulSet(it) => (it.revision.as_ref(), None),
        WorkloadDetails::DaemonSet(it) => (it.revision.as_ref(), it.generation.as_ref()),
        _ => (None, None),
    };
    // An older pod whose revision is absent may have any container from its own template.
    if revision.is_none() && Current::new(latest, generation, &maker.template).outdates(pod) {
        return Vec::new();
    }
    let is_written =
        |name: &Text| revision.unwrap_or(&maker.template).spec.containers.iter().any(|it| it.name == *name);
    pod.spec().containers.iter().map(|it| &it.name).filter(|name| !is_written(name)).cloned().collect()
}

//! Gangs that a workload, an operator or the user declares, and of which the pods themselves say nothing.

use std::sync::Arc;

use super::owners::owner_of;
use crate::cluster::{Draft, Snapshot};
use crate::input::kinds::Resources;
use crate::model::{Membership, Owner, PodTemplate, Workload};

/// The workload with its pods in their gang, if it is to have one and its template does not yet say so.
pub(crate) fn as_gang(snapshot: &Snapshot, resources: &Resources, workload: &Workload) -> Option<Workload> {
    workload.template.spec.rules.gang.is_none().then_some(())?;
    let described = workload.operated.as_ref().and_then(|it| it.described.spec.rules.gang.as_deref().cloned());
    let asked = || {
        let owner = workload.owner.as_ref();
        let parent =
            owner.and_then(|it| snapshot.find_workload(&workload.key.namespace, it.workload_kind()?, &it.name));
        let own = Owner::new(workload.key.kind, workload.key.name.clone());
        let top = [parent.and_then(|it| it.owner.as_deref()), owner.map(|it| &**it), Some(&own)];
        top.into_iter().flatten().find(|it| resources.is_gang_kind(&it.kind)).map(|it| Membership::of(it.name.clone()))
    };
    let membership = described.or_else(|| (!resources.gang_kinds.is_empty()).then(asked).flatten())?;
    Some(Workload { template: Arc::new(workload.template.in_gang(membership)), ..workload.clone() })
}

/// Makes members of such workloads' pods, so that those which run count beside those that are made.
pub(super) fn adopt(draft: &mut Draft, resources: &Resources) {
    let changed = Vec::from_iter(draft.workloads().filter_map(|it| as_gang(draft, resources, it)));
    changed.into_iter().for_each(|workload| draft.store(Arc::new(workload)));
    if resources.gang_kinds.is_empty() && draft.workloads().all(|it| it.template.spec.rules.gang.is_none()) {
        return;
    }
    let (snapshot, mut last) = (draft.snapshot(), None::<[Arc<PodTemplate>; 2]>);
    for (id, pod) in snapshot.pods().filter(|(_, pod)| pod.owner().is_some() && pod.rules().gang.is_none()) {
        let declared = super::owners::workload_of(&snapshot, pod).and_then(|it| it.template.spec.rules.gang.as_ref());
        let asked = || owner_of(&snapshot, pod).filter(|it| resources.is_gang_kind(&it.kind));
        let membership =
            declared.map(|it| it.of_pod(&pod.name)).or_else(|| Some(Membership::of(asked()?.name.clone())));
        let Some(membership) = membership else { continue };
        let is_same = |[before, after]: &[Arc<PodTemplate>; 2]| {
            Arc::ptr_eq(before, &pod.template) && after.spec.rules.gang.as_deref() == Some(&membership)
        };
        let known = last.take().filter(is_same);
        let [_, after] =
            last.insert(known.unwrap_or_else(|| [pod.template.clone(), Arc::new(pod.template.in_gang(membership))]));
        draft.update_pod(id, |pod| pod.template = after.clone());
    }
}

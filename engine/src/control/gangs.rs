//! Gangs that a workload declares, of which its live pods say nothing.

use std::sync::Arc;

use crate::cluster::{Draft, PodId};
use crate::model::{Membership, PodTemplate, Workload, WorkloadKey};

/// Makes the pods of each such workload members, so that they count beside those that it makes.
pub(super) fn adopt(draft: &mut Draft) {
    let declared = |it: &Arc<Workload>| Some((it.key.clone(), it.template.spec.rules.gang.clone()?));
    for (key, membership) in Vec::from_iter(draft.workloads().filter_map(declared)) {
        let sets = draft.children_of::<Workload>(&key.namespace, &key.name).map(|it| &it.key);
        let is_own = |set: &&WorkloadKey| {
            draft.workload(set).and_then(|it| it.owner.as_ref()?.workload_kind()) == Some(key.kind)
        };
        let pods = Vec::from_iter(sets.filter(is_own).chain([&key]).flat_map(|key| draft.pods_of_workload(key)));
        enrol(draft, pods, &membership);
    }
}

/// Those that are in a gang already stay in it.
fn enrol(draft: &mut Draft, pods: Vec<PodId>, membership: &Membership) {
    let mut last = None::<[Arc<PodTemplate>; 2]>;
    for id in pods {
        let template = draft.pod(id).template.clone();
        if template.spec.rules.gang.is_none() {
            let known = last.take().filter(|[before, _]| Arc::ptr_eq(before, &template));
            let [_, after] = last
                .insert(known.unwrap_or_else(|| [template.clone(), Arc::new(template.in_gang(membership.clone()))]));
            draft.update_pod(id, |pod| pod.template = after.clone());
        }
    }
}

//! The pods that keep cluster-autoscaler from removing their node.

use std::collections::BTreeMap;

use crate::cluster::{PodId, Snapshot};
use crate::model::{AutoscalerAnnotations as Annotations, Key, Pod, Text, VolumeSource, WorkloadKind};
use crate::simulate::autoscalers::holds::{Hold, disruptions_allowed, held_by_budget};
use crate::simulate::autoscalers::pods::Ages;
use crate::simulate::clock::Time;

/// From this age on a pod of kube-system may be moved without a budget.
const SYSTEM_POD_AGE: Time = Time::from_hours(1);

/// Pods below this priority buy no node and hold none.
pub fn is_expendable(pod: &Pod) -> bool {
    pod.priority() < -10
}

/// How many disruptions of each budget the nodes that are to go would take.
pub type Spent = BTreeMap<Key, i32>;

/// Of a pod that would need another node. The first rule that applies decides.
pub fn hold(snapshot: &Snapshot, id: PodId, (ages, now): (&Ages, Time), spent: &Spent) -> Option<Hold> {
    use WorkloadKind::*;
    let pod = snapshot.pod(id);
    let marks = &pod.rules().autoscaler_annotations;
    let because = |why: &str| Some(Hold::from(arcstr::format!("pod {} {why}", pod.key())));
    let mut budgets = snapshot.budgets_selecting(pod.namespace(), pod.labels()).peekable();
    let kind = pod.owner().and_then(|owner| owner.workload_kind());
    if marks.has(Annotations::SAFE_TO_EVICT, "true") {
        return None;
    }
    match kind {
        Some(ReplicaSet | StatefulSet | Job | ReplicationController) => {}
        Some(Deployment | DaemonSet | CronJob) | None => {
            return because("has no ReplicaSet, StatefulSet, Job or ReplicationController");
        }
    }
    if pod.namespace() == "kube-system" && budgets.peek().is_none() {
        let until = ages.reaches(snapshot, id, SYSTEM_POD_AGE);
        return because("is in kube-system, has no budget and is less than an hour old")
            .map(|it| Hold { until, ..it })
            .filter(|_| now < until);
    }
    if marks.has(Annotations::SAFE_TO_EVICT, "false") {
        return because(&format!("is annotated {}=false", Annotations::SAFE_TO_EVICT));
    }
    let is_listed =
        |name: &&Text| marks.get(Annotations::LOCAL_VOLUMES).is_some_and(|all| all.split(',').any(|it| *name == it));
    if let Some(name) = local_volumes(pod).find(|name| !is_listed(name)) {
        return because(&format!("has local storage in its volume {name}"));
    }
    let taken = |key: Key| spent.get(&key).copied().unwrap_or(0);
    let spent = budgets.find(|it| disruptions_allowed(snapshot, it) <= taken(Key::new(&it.namespace, &it.name)));
    spent.map(|budget| held_by_budget(pod, budget))
}

pub fn spend(snapshot: &Snapshot, pod: &Pod, spent: &mut Spent) {
    for budget in snapshot.budgets_selecting(pod.namespace(), pod.labels()) {
        *spent.entry(Key::new(&budget.namespace, &budget.name)).or_default() += 1;
    }
}

fn local_volumes(pod: &Pod) -> impl Iterator<Item = &Text> {
    let on_disk =
        pod.spec().volumes.iter().filter(|it| matches!(it.source, VolumeSource::EmptyDir { in_memory: false, .. }));
    let others = pod.template.details.iter().flat_map(|it| &it.security.restricted_volumes);
    on_disk.map(|it| &it.name).chain(others.filter(|(_, kind)| kind == "hostPath").map(|(name, _)| name))
}

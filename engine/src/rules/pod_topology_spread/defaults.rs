//! Which constraints apply to a pod.

use crate::cluster::Snapshot;
use crate::model::WorkloadKind::*;
use crate::model::{PodTemplate, Profile, Requirement, Selector, SpreadConstraint, Text, names};

/// The constraints in force for a pod, its own or else the profile's defaults, each with its whole selector.
pub fn constraints_of(snapshot: &Snapshot, profile: &Profile, pod: &PodTemplate) -> Vec<SpreadConstraint> {
    let mut constraints = pod.spec.rules.spread.clone();
    for SpreadConstraint { selector, match_label_keys, .. } in &mut constraints {
        let own = |key: &Text| Some(Requirement::equal(key.clone(), pod.labels.get(key)?.clone()));
        selector.iter_mut().for_each(|it| it.requirements.extend(match_label_keys.iter().filter_map(own)));
    }
    if constraints.is_empty()
        && let Some(selector) = default_selector(snapshot, pod)
    {
        let system =
            || [(names::HOSTNAME, 3), (names::ZONE, 5)].map(|(key, most)| SpreadConstraint::new(key, most, false));
        constraints = profile.default_spread.clone().unwrap_or_else(|| system().into());
        constraints.iter_mut().for_each(|constraint| constraint.selector = Some(selector.clone()));
    }
    constraints
}

/// What the pod's Services and its controller select, all at once.
fn default_selector(snapshot: &Snapshot, pod: &PodTemplate) -> Option<Selector> {
    let services = snapshot.services_selecting(&pod.namespace, &pod.labels);
    let mut requirements: Vec<_> = services.flat_map(|it| Selector::from_labels(&it.selector).requirements).collect();
    requirements.extend(controller_selector(snapshot, pod).into_iter().flat_map(|it| it.requirements.iter().cloned()));
    (!requirements.is_empty()).then_some(Selector { requirements })
}

pub fn controller_selector<'a>(snapshot: &'a Snapshot, pod: &PodTemplate) -> Option<&'a Selector> {
    let owner = pod.owner.as_ref()?;
    let kind = owner.workload_kind().filter(|kind| match kind {
        ReplicaSet | ReplicationController | StatefulSet => true,
        Deployment | DaemonSet | Job | CronJob => false,
    })?;
    Some(&snapshot.find_workload(&pod.namespace, kind, &owner.name)?.selector)
}

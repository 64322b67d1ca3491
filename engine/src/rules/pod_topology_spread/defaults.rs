//! Which constraints apply to a pod.

use std::slice::from_ref;

use smallvec::SmallVec;

use crate::cluster::Snapshot;
use crate::model::WorkloadKind::*;
use crate::model::{Operator, PodTemplate, Profile, Requirement, Selector, SpreadConstraint, Text, names};

pub type Constraints = SmallVec<[SpreadConstraint; 2]>;

/// The constraints in force for a pod, its own or else the profile's defaults, each with its whole selector.
pub fn constraints_of(snapshot: &Snapshot, profile: &Profile, pod: &PodTemplate) -> Constraints {
    if !pod.spec.rules.spread.is_empty() {
        let own = |key: &Text| Some(Requirement::equal(key.clone(), pod.labels.get(key)?.clone()));
        let whole = |written: &SpreadConstraint| {
            let mut it = written.clone();
            it.selector
                .iter_mut()
                .for_each(|it| it.requirements.extend(written.match_label_keys.iter().filter_map(own)));
            it
        };
        let mut all = Constraints::new();
        pod.spec.rules.spread.iter().for_each(|written| all.push(whole(written)));
        return all;
    }
    let selector @ Some(_) = default_selector(snapshot, pod) else { return Constraints::new() };
    match &profile.default_spread {
        Some(stated) => stated.iter().map(|it| SpreadConstraint { selector: selector.clone(), ..it.clone() }).collect(),
        None => Constraints::from_buf([
            SpreadConstraint { selector: selector.clone(), ..SpreadConstraint::new(names::HOSTNAME, 3, false) },
            SpreadConstraint { selector, ..SpreadConstraint::new(names::ZONE, 5, false) },
        ]),
    }
}

/// What the pod's controller and its Services select, all at once.
fn default_selector(snapshot: &Snapshot, pod: &PodTemplate) -> Option<Selector> {
    let mut selector = controller_selector(snapshot, pod).cloned().unwrap_or_default();
    // A Service can add only labels that the pod has, and a ReplicaSet's selector often has them all.
    if !pod.labels.iter().all(|label| requires(&selector, label)) {
        for label in snapshot.services_selecting(&pod.namespace, &pod.labels).flat_map(|it| it.selector.iter()) {
            if !requires(&selector, label) {
                selector.requirements.push(Requirement::equal(label.0.clone(), label.1.clone()));
            }
        }
    }
    (!selector.is_empty()).then_some(selector)
}

fn requires(selector: &Selector, (key, value): (&Text, &Text)) -> bool {
    let is_it = |it: &Requirement| it.operator == Operator::In && it.key == *key && it.values[..] == *from_ref(value);
    selector.requirements.iter().any(is_it)
}

pub fn controller_selector<'a>(snapshot: &'a Snapshot, pod: &PodTemplate) -> Option<&'a Selector> {
    let owner = pod.owner.as_ref()?;
    let kind = owner.workload_kind().filter(|kind| match kind {
        ReplicaSet | ReplicationController | StatefulSet => true,
        Deployment | DaemonSet | Job | CronJob => false,
    })?;
    Some(&snapshot.find_workload(&pod.namespace, kind, &owner.name)?.selector)
}

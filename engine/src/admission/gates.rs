//! The fields that the API server of a version drops or refuses, because a feature gate is off or not there yet.

use super::defaults::has_pod_resources;
use super::rejection::Rejection;
use crate::cluster::Snapshot;
use crate::error::Warnings;
use crate::model::{Kubernetes, PodRules, PodTemplate, Switches, Toleration};

/// Warns of a field that `holder` has, unless the cluster's version `knows` it.
pub(crate) fn warn_if_later(
    snapshot: &Snapshot,
    warnings: &mut Warnings,
    field: &str,
    knows: fn(&Switches) -> bool,
    holder: impl FnOnce() -> String,
) {
    if !knows(snapshot.switches()) {
        warnings.raise("later-field", field, || {
            let (own, first) = (snapshot.kubernetes().version, Kubernetes::first_with(knows));
            format!("{} has {field}, which counts from Kubernetes {first} on, and this is {own}", holder())
        });
    }
}

pub(super) fn drop_fields(snapshot: &Snapshot, rules: &mut PodRules) {
    if !snapshot.switches().pod_level_resources {
        (rules.pod_requests, rules.pod_limits, rules.pod_resizing) = Default::default();
    }
    if !snapshot.switches().dynamic_resources {
        rules.resource_claims.clear();
    }
}

/// Warns of each such field of a pod. The error is for one that is refused.
#[inline]
pub(super) fn check(snapshot: &Snapshot, pod: &PodTemplate, warnings: &mut Warnings) -> Result<(), Rejection> {
    let (spec, tolerations) = (&pod.spec, &pod.spec.rules.tolerations);
    let holder = || match &pod.owner {
        Some(owner) => format!("a pod of {} {}/{}", owner.kind, pod.namespace, owner.name),
        None => format!("a pod in namespace {}", pod.namespace),
    };
    if has_pod_resources(&spec.rules) {
        warn_if_later(snapshot, warnings, "spec.resources", |it| it.pod_level_resources, holder);
    }
    if !spec.rules.resource_claims.is_empty() {
        warn_if_later(snapshot, warnings, "resourceClaims", |it| it.dynamic_resources, holder);
    }
    if spec.image_volumes().next().is_some() {
        warn_if_later(snapshot, warnings, "an image volume", |it| it.scores_image_volumes, holder);
    }
    for feature in spec.required_features().into_iter().flatten() {
        warn_if_later(snapshot, warnings, &format!("a need for {feature}"), |it| it.node_declared_features, holder);
    }
    let Some(at) = tolerations.iter().position(Toleration::compares) else { return Ok(()) };
    warn_if_later(snapshot, warnings, "a toleration with Gt or Lt", |it| it.comparing_tolerations, holder);
    if !snapshot.switches().comparing_tolerations {
        let (path, operator) = (format!("spec.tolerations[{at}].operator"), tolerations[at].operator);
        return Err(Rejection::invalid([format!(
            r#"{path}: Unsupported value: "{operator:?}": supported values: "Equal", "Exists""#
        )]));
    }
    if !snapshot.kubernetes().seen.comparing_tolerations {
        const GATE: &str = "TaintTolerationComparisonOperators";
        warnings.raise("feature-gate", GATE, || {
            format!("{} has a toleration with Gt or Lt, so {GATE} is taken to be on; by default it is off", holder())
        });
    }
    Ok(())
}

//! LimitRanges: default sizes, and bounds for containers, pods and claims.

use super::Rejection;
use crate::cluster::Snapshot;
use crate::model::{
    Claim, ContainerRole, Containers, LimitRange, LimitRangeItem, LimitSubject, PodSpec, Quantity, ResourceList, Text,
    unshared_slice,
};

/// Fills missing requests and limits. Of several LimitRanges, the first that has a value gives it.
pub(super) fn fill_defaults(snapshot: &Snapshot, namespace: &Text, containers: &mut Containers) {
    let items = snapshot.in_namespace::<LimitRange>(namespace).flat_map(|range| &range.items);
    for item in items.filter(|item| item.subject == LimitSubject::Container) {
        let lacks =
            |list: &ResourceList, defaults: &ResourceList| defaults.names().any(|name| list.get(name).is_none());
        if containers.iter().any(|one| lacks(&one.limits, &item.default) || lacks(&one.requests, &item.default_request))
        {
            for container in unshared_slice(containers) {
                container.limits.fill_from(&item.default);
                container.requests.fill_from(&item.default_request);
            }
        }
    }
}

pub(super) fn check_pod(snapshot: &Snapshot, namespace: &Text, spec: &PodSpec) -> Result<(), Rejection> {
    check(snapshot, namespace, |item, faults| match item.subject {
        LimitSubject::Container => {
            let of_kind =
                |regular| spec.containers.iter().filter(move |one| (one.role == ContainerRole::Regular) == regular);
            for container in of_kind(true).chain(of_kind(false)) {
                check_bounds(item, |name| (container.requests.get(name), container.limits.get(name)), faults);
            }
        }
        LimitSubject::Pod => check_bounds(item, |name| pod_size(spec, name), faults),
        LimitSubject::PersistentVolumeClaim => {}
    })
}

pub(super) fn check_claim(snapshot: &Snapshot, claim: &Claim) -> Result<(), Rejection> {
    check(snapshot, &claim.namespace, |item, faults| {
        if item.subject != LimitSubject::PersistentVolumeClaim {
            return;
        }
        let request = claim.request;
        let low = item.min.get("storage").filter(|min| request < *min).map(|min| ("minimum", min));
        let high = item.max.get("storage").filter(|max| request > *max).map(|max| ("maximum", max));
        faults.extend(low.into_iter().chain(high).map(|(side, bound)| {
            format!("{side} storage usage per PersistentVolumeClaim is {bound}, but request is {request}")
        }));
    })
}

/// Refuses with all the faults of the first LimitRange that finds any.
fn check(
    snapshot: &Snapshot,
    namespace: &Text,
    find_faults: impl Fn(&LimitRangeItem, &mut Vec<String>),
) -> Result<(), Rejection> {
    for range in snapshot.in_namespace::<LimitRange>(namespace) {
        let mut faults = Vec::new();
        range.items.iter().for_each(|item| find_faults(item, &mut faults));
        if !faults.is_empty() {
            return Err(Rejection::forbidden(faults));
        }
    }
    Ok(())
}

/// A request and a limit.
type Size = (Option<Quantity>, Option<Quantity>);

/// Overhead is not part of it.
fn pod_size(spec: &PodSpec, name: &str) -> Size {
    let own = |list: &ResourceList| list.get(name).filter(|_| matches!(name, "cpu" | "memory"));
    (
        own(&spec.rules.pod_requests).or_else(|| spec.aggregate(|container| container.requests.get(name))),
        own(&spec.rules.pod_limits).or_else(|| spec.aggregate(|container| container.limits.get(name))),
    )
}

fn check_bounds(item: &LimitRangeItem, size: impl Fn(&str) -> Size, faults: &mut Vec<String>) {
    let subject = item.subject;
    for (name, min) in item.min.iter() {
        faults.extend(below(min, size(name)).map(|end| format!("minimum {name} usage per {subject:?} is {min}{end}")));
    }
    for (name, max) in item.max.iter() {
        faults.extend(above(max, size(name)).map(|end| format!("maximum {name} usage per {subject:?} is {max}{end}")));
    }
    for (name, ratio) in item.max_ratio.iter() {
        let sentence = |end| format!("{name} max limit to request ratio per {subject:?} is {ratio}{end}");
        faults.extend(too_elastic(ratio, size(name)).map(sentence));
    }
}

fn below(min: Quantity, size: Size) -> Option<String> {
    match size {
        (None, _) => Some(".  No request is specified".to_owned()),
        (Some(request), _) if request < min => Some(format!(", but request is {request}")),
        (_, Some(limit)) if limit < min => Some(format!(", but limit is {limit}")),
        _ => None,
    }
}

fn above(max: Quantity, size: Size) -> Option<String> {
    match size {
        (_, None) => Some(".  No limit is specified".to_owned()),
        (_, Some(limit)) if limit > max => Some(format!(", but limit is {limit}")),
        (Some(request), _) if request > max => Some(format!(", but request is {request}")),
        _ => None,
    }
}

fn too_elastic(bound: Quantity, (request, limit): Size) -> Option<String> {
    match [request, limit].map(|quantity| quantity.map_or(0, Quantity::milli)) {
        [0, _] => Some(", but no request is specified or request is 0".to_owned()),
        [_, 0] => Some(", but no limit is specified or limit is 0".to_owned()),
        [request, limit] => {
            let ratio = limit as f64 / request as f64;
            (ratio * 1000.0 > bound.milli() as f64).then(|| format!(", but provided ratio is {ratio:.6}"))
        }
    }
}

//! Quotas on the number of objects of any kind but pods and claims, which are counted with their sizes.

use std::sync::Arc;

use super::rejection::Rejection;
use crate::cluster::{Draft, Snapshot, Stored};
use crate::error::Warnings;
use crate::model::*;

type Count = fn(&Snapshot, Option<&str>) -> usize;

/// The resources that are many and have a store of their own, where they are counted.
const STORED: [(&str, Count); 3] = [
    ("services", count::<Service>),
    ("horizontalpodautoscalers.autoscaling", count::<Autoscaler>),
    ("poddisruptionbudgets.policy", count::<Budget>),
];

/// In one namespace, or in all.
fn count<T: Stored>(snapshot: &Snapshot, namespace: Option<&str>) -> usize {
    namespace.map_or_else(|| snapshot.count::<T>(), |namespace| snapshot.in_namespace::<T>(namespace).count())
}

fn count_of(resource: &str) -> Option<Count> {
    STORED.iter().find(|(known, _)| *known == resource).map(|(_, count)| *count)
}

/// Whether quotas count such an object as they should without this record of it.
pub(super) fn needs_no_record(object: &Unstructured) -> bool {
    object.extra_costs.is_empty() && is_stored(object)
}

/// Whether the object is counted in a store of its own.
pub(super) fn is_stored(object: &Unstructured) -> bool {
    count_of(object.resource()).is_some()
}

/// What the namespace's objects cost on one line of a quota.
pub(super) fn counted(snapshot: &Snapshot, namespace: &str, line: &str) -> Quantity {
    let resource = counted_resource(line);
    if let Some(kind) = WorkloadKind::ALL.into_iter().find(|kind| kind.resource() == resource) {
        let count = snapshot.in_namespace::<Workload>(namespace).filter(|it| it.key.kind == kind).count();
        return quantity_of(line, count as i64);
    }
    if let Some(count) = count_of(line.strip_prefix("count/").unwrap_or(line)) {
        return quantity_of(line, count(snapshot, Some(namespace)) as i64);
    }
    let costs = snapshot.children_of::<Unstructured>(namespace, resource).filter_map(|it| it.cost(line));
    costs.fold(Quantity::ZERO, |sum, cost| sum + cost)
}

/// Refuses an object that is about to be stored, if it would exceed a quota. The quotas `with_status` are told of it.
pub(super) fn charge(
    draft: &mut Draft,
    object: &Unstructured,
    earlier: Option<&Unstructured>,
    with_status: &[Key],
    warnings: &mut Warnings,
) -> Result<(), Rejection> {
    let mut charged = Vec::new();
    for quota in draft.in_namespace::<Quota>(&object.namespace).filter(|quota| quota.scopes.is_empty()) {
        for (line, hard) in quota.hard.iter() {
            let cost = |it: Option<&Unstructured>| it.and_then(|it| it.cost(line)).unwrap_or_default();
            let cost = cost(Some(object)) - cost(earlier);
            if cost <= Quantity::ZERO {
                continue;
            }
            let stated = quota.used.get(line).unwrap_or_default();
            let has_status = with_status.contains(&Key::new(&quota.namespace, &quota.name));
            // To count takes as long as the namespace is large, and is needless where all objects together would fit.
            let stored: usize = STORED.iter().map(|(_, count)| count(draft, None)).sum();
            let all = quantity_of(line, (stored + draft.count::<Workload>() + draft.count::<Unstructured>()) as i64);
            if !has_status && object.extra_costs.is_empty() && stated + all + cost <= hard {
                continue;
            }
            let seen = counted(draft, &object.namespace, line);
            let used = if has_status { stated.max(seen) } else { stated + seen };
            let excess = || {
                format!(
                    "exceeded quota: {}, requested: {line}={cost}, used: {line}={used}, limited: {line}={hard}",
                    quota.name
                )
            };
            // Dumps seldom have Secrets or ConfigMaps, so this may be one of those that the status counts.
            let may_exist = used > seen && matches!(object.resource(), "secrets" | "configmaps" | "serviceaccounts");
            if used + cost <= hard {
                charged.extend(has_status.then(|| (quota.name.clone(), line.clone(), used + cost)));
            } else if may_exist {
                warnings.raise("quota-usage", line, || {
                    let title = format!("{} {}/{}", object.kind, object.namespace, object.name());
                    format!("{title} is taken to exist, though the input lacks it; if it is new, it has {}", excess())
                });
            } else {
                return Err(Rejection::forbidden([excess()]).of_resource(object.resource()));
            }
        }
    }
    for (name, line, used) in charged {
        let mut quota = Quota::clone(draft.find::<Quota>(&object.namespace, &name).expect("it was just read"));
        quota.used.set(line, used);
        draft.store(Arc::new(quota));
    }
    Ok(())
}

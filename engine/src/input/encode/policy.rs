//! Namespaces, classes, LimitRanges, quotas and budgets.

use serde_json::{Value, json};

use super::pod;
use super::values::*;
use crate::input::words::{LIMIT_SUBJECTS, OPERATORS, PREEMPTION_POLICIES, word_for};
use crate::model::*;

pub fn namespace(namespace: &Namespace) -> Value {
    manifest(
        "v1",
        "Namespace",
        json!({
            "name": namespace.name.as_str(),
            "labels": labels(&namespace.labels),
            "annotations": labels(&namespace.annotations),
            "deletionTimestamp": deletion(namespace.terminating),
        }),
        json!({}),
    )
}

pub fn priority_class(class: &PriorityClass) -> Value {
    let policy = word_for(PREEMPTION_POLICIES, class.preemption_policy);
    let body = json!({"value": class.value, "globalDefault": class.global_default, "preemptionPolicy": policy});
    manifest("scheduling.k8s.io/v1", "PriorityClass", named("", &class.name), body)
}

pub fn runtime_class(class: &RuntimeClass) -> Value {
    let body = json!({
        "handler": class.name.as_str(),
        "overhead": {"podFixed": resources(&class.overhead)},
        "scheduling": {"nodeSelector": labels(&class.node_selector), "tolerations": each(&class.tolerations, pod::toleration)},
    });
    manifest("node.k8s.io/v1", "RuntimeClass", named("", &class.name), body)
}

pub fn limit_range(range: &LimitRange) -> Value {
    let item = |item: &LimitRangeItem| {
        json!({
            "type": word_for(LIMIT_SUBJECTS, item.subject),
            "min": resources(&item.min),
            "max": resources(&item.max),
            "default": resources(&item.default),
            "defaultRequest": resources(&item.default_request),
            "maxLimitRequestRatio": resources(&item.max_ratio),
        })
    };
    manifest(
        "v1",
        "LimitRange",
        named(&range.namespace, &range.name),
        json!({"spec": {"limits": each(&range.items, item)}}),
    )
}

pub fn quota(quota: &Quota) -> Value {
    let scope = |it: &Requirement| json!({"scopeName": it.key.as_str(), "operator": word_for(OPERATORS, it.operator), "values": texts(&it.values)});
    let body = json!({
        "spec": {"hard": resources(&quota.hard), "scopeSelector": {"matchExpressions": each(&quota.scopes, scope)}},
        "status": {"used": resources(&quota.used)},
    });
    manifest("v1", "ResourceQuota", named(&quota.namespace, &quota.name), body)
}

pub fn budget(budget: &Budget) -> Value {
    let disrupted: Value = budget.disrupted_pods.iter().map(|pod| (pod.as_str(), deletion(true))).collect();
    let body = json!({
        "spec": {
            "selector": selector(budget.selector.as_ref()),
            "minAvailable": budget.min_available.map(portion),
            "maxUnavailable": budget.max_unavailable.map(portion),
            "unhealthyPodEvictionPolicy": budget.always_evicts_unhealthy.then_some("AlwaysAllow"),
        },
        "status": {
            "disruptionsAllowed": budget.disruptions_allowed,
            "disruptedPods": disrupted,
            "expectedPods": budget.expected_pods,
            "conditions": budget.sync_failed.then(|| json!([{"type": "DisruptionAllowed", "status": "False", "reason": "SyncFailed"}])),
        },
    });
    manifest("policy/v1", "PodDisruptionBudget", named(&budget.namespace, &budget.name), body)
}

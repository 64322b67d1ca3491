//! HorizontalPodAutoscalers.

use serde_json::{Value, json};

use super::values::*;
use crate::input::words::{POLICY_SELECTS, POLICY_TYPES, word_for};
use crate::model::*;

pub fn autoscaler(it: &Autoscaler) -> Value {
    let spec = json!({
        "scaleTargetRef": {"kind": it.target_kind.as_str(), "name": it.target_name.as_str()},
        "minReplicas": it.min_replicas,
        "maxReplicas": it.max_replicas,
        "metrics": each(&it.metrics, metric),
        "behavior": it.behavior.as_ref().map(|it| json!({"scaleUp": rules(&it.up), "scaleDown": rules(&it.down)})),
    });
    manifest("autoscaling/v2", "HorizontalPodAutoscaler", named(&it.namespace, &it.name), json!({"spec": spec}))
}

fn metric(metric: &Metric) -> Value {
    match metric {
        Metric::Resource { name, container, target } => {
            let target = match target {
                MetricTarget::Utilization(percent) => json!({"type": "Utilization", "averageUtilization": percent}),
                MetricTarget::AverageValue(each) => json!({"type": "AverageValue", "averageValue": each.to_string()}),
            };
            let source = json!({"name": name.as_str(), "container": container.as_deref(), "target": target});
            match container {
                Some(_) => json!({"type": "ContainerResource", "containerResource": source}),
                None => json!({"type": "Resource", "resource": source}),
            }
        }
        Metric::Custom(kind, name) => {
            json!({"type": kind.as_str(), kind.to_lowercase(): {"metric": {"name": text(name)}}})
        }
    }
}

fn rules(rules: &ScalingRules) -> Value {
    let policy = |it: &ScalingPolicy| json!({"type": word_for(POLICY_TYPES, it.is_percent), "value": it.value, "periodSeconds": it.period_seconds});
    json!({
        "stabilizationWindowSeconds": rules.window_seconds,
        "selectPolicy": word_for(POLICY_SELECTS, rules.select),
        "policies": each(&rules.policies, policy),
        "tolerance": rules.tolerance.map(|it| it.to_string()),
    })
}

//! VerticalPodAutoscalers.

use serde_json::{Value, json};

use super::values::{each, manifest, named, resources};
use crate::model::VerticalAutoscaler;

pub fn vertical_autoscaler(it: &VerticalAutoscaler) -> Value {
    let keeping = it.recommendations.iter().filter(|it| it.keeps_limits);
    let policies: Value =
        keeping.map(|it| json!({"containerName": it.container.as_str(), "controlledValues": "RequestsOnly"})).collect();
    let recommendations = each(
        &it.recommendations,
        |it| json!({"containerName": it.container.as_str(), "target": resources(&it.target)}),
    );
    let body = json!({
        "spec": {
            "targetRef": {"kind": it.target_kind.as_str(), "name": it.target_name.as_str()},
            "resourcePolicy": {"containerPolicies": policies},
        },
        "status": {"recommendation": {"containerRecommendations": recommendations}},
    });
    manifest("autoscaling.k8s.io/v1", "VerticalPodAutoscaler", named(&it.namespace, &it.name), body)
}

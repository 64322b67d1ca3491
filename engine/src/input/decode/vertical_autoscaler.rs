//! VerticalPodAutoscalers.

use super::decoder::{Decoder, Header};
use crate::input::syntax::Value;
use crate::model::{Recommendation, VerticalAutoscaler};

impl Decoder<'_> {
    pub(super) fn vertical_autoscaler(&mut self, header: &Header) -> VerticalAutoscaler {
        let ((namespace, name), spec) = (self.key(header), header.object.get("spec"));
        let policies = spec.get("resourcePolicy").get("containerPolicies").items();
        let policy_of = |name: &str| policies.clone().find(|it| it.get("containerName").str() == name);
        let recommendation = |it: Value| {
            let container = self.text(it.get("containerName"));
            let policy = policy_of(&container).or_else(|| policy_of("*"));
            let keeps_limits = policy.is_some_and(|it| it.get("controlledValues").str() == "RequestsOnly");
            Recommendation { container, target: self.resources(it.get("target")), keeps_limits }
        };
        let listed = header.object.get("status").get("recommendation").get("containerRecommendations");
        let recommendations = listed.items().map(recommendation).collect();
        let [target_kind, target_name] = ["kind", "name"].map(|field| self.text(spec.get("targetRef").get(field)));
        VerticalAutoscaler { namespace, name, target_kind, target_name, recommendations }
    }
}

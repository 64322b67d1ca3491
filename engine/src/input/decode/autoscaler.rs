//! HorizontalPodAutoscalers, in `autoscaling/v1`, `v2` and its betas.

use std::sync::LazyLock;

use super::{Decoder, Header};
use crate::input::syntax::Value;
use crate::input::words::{POLICY_SELECTS, POLICY_TYPES};
use crate::model::*;

static USUAL: LazyLock<List<Metric>> = LazyLock::new(|| [Metric::default()].into());
const MOST: i64 = i32::MAX as i64;

impl Decoder<'_> {
    pub(super) fn autoscaler(&mut self, header: &Header) -> Autoscaler {
        let ((namespace, name), spec) = (self.key(header), header.object.get("spec").required());
        let (target, min_replicas) =
            (spec.get("scaleTargetRef").required(), spec.get("minReplicas").count().unwrap_or(1));
        let mut metrics = Vec::from_iter(spec.get("metrics").items().map(|item| self.metric(item)));
        if metrics.is_empty() {
            let own = utilization(spec.get("targetCPUUtilizationPercentage"));
            let of_cpu = |target| Metric::Resource { name: names::CPU, container: None, target };
            metrics.push(own.map(of_cpu).unwrap_or_default());
        }
        let behavior = spec.get("behavior").present().map(|it| {
            let Behavior { up, down } = Behavior::default();
            Box::new(Behavior { up: rules(it.get("scaleUp"), up), down: rules(it.get("scaleDown"), down) })
        });
        Autoscaler {
            namespace,
            name,
            target_kind: self.text(target.get("kind").required()),
            target_name: self.text(target.get("name").required()),
            min_replicas,
            max_replicas: spec.get("maxReplicas").required().int_in(min_replicas.into(), MOST).unwrap_or(1) as u32,
            metrics: if metrics[..] == USUAL[..] { USUAL.clone() } else { metrics.into() },
            behavior,
        }
    }

    /// One whose target cannot be read is as good as custom: nothing can be proposed from it.
    fn metric(&mut self, item: Value) -> Metric {
        let fields = ["resource", "containerResource", "pods", "object"].map(|field| item.get(field));
        let source = fields.into_iter().find(|it| it.is_present()).unwrap_or(item.get("external"));
        let is_resource = fields[..2].iter().any(|it| it.is_present());
        let stated = |new, old| source.get("target").get(new).present().unwrap_or(source.get(old));
        let average = || stated("averageValue", "targetAverageValue").quantity().filter(|it| *it > Quantity::ZERO);
        let target = || {
            let share = utilization(stated("averageUtilization", "targetAverageUtilization"));
            average().map(MetricTarget::AverageValue).or(share)
        };
        match is_resource.then(target).flatten() {
            Some(target) => Metric::Resource {
                name: self.text(source.get("name").required()),
                container: self.optional_text(source.get("container")),
                target,
            },
            None => Metric::Custom(self.text(item.get("type")), self.text(source.get("metric").get("name"))),
        }
    }
}

fn utilization(value: Value) -> Option<MetricTarget> {
    value.int_in(1, MOST).map(|percent| MetricTarget::Utilization(percent as u32))
}

fn rules(value: Value, usual: ScalingRules) -> ScalingRules {
    let policy = |item: Value| ScalingPolicy {
        value: item.get("value").required().int_in(1, MOST).unwrap_or(1) as u32,
        is_percent: item.get("type").required().word(POLICY_TYPES).unwrap_or(false),
        period_seconds: item.get("periodSeconds").required().int_in(1, 1800).unwrap_or(1) as u32,
    };
    let policies = Vec::from_iter(value.get("policies").items().map(policy));
    let window = value.get("stabilizationWindowSeconds").int_in(0, 3600);
    ScalingRules {
        window_seconds: window.map_or(usual.window_seconds, |seconds| seconds as u32),
        select: value.get("selectPolicy").word(POLICY_SELECTS).unwrap_or(usual.select),
        policies: if policies.is_empty() { usual.policies } else { policies },
        tolerance: value.get("tolerance").quantity(),
    }
}

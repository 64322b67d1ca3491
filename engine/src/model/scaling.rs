//! What a HorizontalPodAutoscaler measures, and how fast it may act.

use super::{Quantity, Text, names};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Metric {
    /// Of whole pods, or of one container of each.
    Resource { name: Text, container: Option<Text>, target: MetricTarget },
    /// A `Pods`, `Object` or `External` metric, by that type and its name.
    Custom(Text, Text),
}

/// That of an autoscaler which names none.
impl Default for Metric {
    fn default() -> Self {
        Self::Resource { name: names::CPU, container: None, target: MetricTarget::Utilization(80) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MetricTarget {
    /// In percent of the requests.
    Utilization(u32),
    AverageValue(Quantity),
}

/// With the API server's defaults filled in.
#[derive(Clone, Debug, PartialEq)]
pub struct Behavior {
    pub up: ScalingRules,
    pub down: ScalingRules,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ScalingRules {
    pub window_seconds: u32,
    pub select: PolicySelect,
    pub policies: Vec<ScalingPolicy>,
    pub tolerance: Option<Quantity>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PolicySelect {
    Max,
    Min,
    Disabled,
}

/// The most that replicas may change by within a period.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ScalingPolicy {
    pub value: u32,
    /// The value is a percentage, and not a number of pods.
    pub is_percent: bool,
    pub period_seconds: u32,
}

impl Default for Behavior {
    fn default() -> Self {
        let policy = |value, is_percent| ScalingPolicy { value, is_percent, period_seconds: 15 };
        let rules = |window_seconds, policies| ScalingRules {
            window_seconds,
            select: PolicySelect::Max,
            policies,
            tolerance: None,
        };
        Self { up: rules(0, vec![policy(4, false), policy(100, true)]), down: rules(300, vec![policy(100, true)]) }
    }
}

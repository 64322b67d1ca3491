//! Taints and tolerations.

use std::cmp::Ordering;
use std::fmt;

use super::Text;

/// What a taint does to pods that do not tolerate it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
#[allow(missing_docs, reason = "they are Kubernetes' own")]
pub enum Effect {
    NoSchedule,
    PreferNoSchedule,
    NoExecute,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Taint {
    pub key: Text,
    pub value: Text,
    pub effect: Effect,
}

/// How the keys of taints begin that tell of a node's start, its condition or its coming end.
const PASSING: [&str; 13] = [
    "node.kubernetes.io/",
    "node.cloudprovider.kubernetes.io/",
    "node.cluster.x-k8s.io/",
    "readiness.k8s.io/",
    "startup-taint.cluster-autoscaler.kubernetes.io/",
    "status-taint.cluster-autoscaler.kubernetes.io/",
    "ignore-taint.cluster-autoscaler.kubernetes.io/",
    "ToBeDeletedByClusterAutoscaler",
    "DeletionCandidateOfClusterAutoscaler",
    "karpenter.sh/unregistered",
    "karpenter.sh/disrupt",
    "cloud.google.com/impending-node-termination",
    "NodeWithImpairedVolumes",
];

impl Taint {
    /// A taint with no value.
    pub fn new(key: Text, effect: Effect) -> Self {
        Self { key, value: Text::new(), effect }
    }

    /// Whether it filters, as opposed to lowering a score.
    pub fn is_hard(&self) -> bool {
        self.effect != Effect::PreferNoSchedule
    }

    /// Whether a new node like this one would be without it, once it has started.
    pub fn is_passing(&self) -> bool {
        self.key.ends_with("/agent-not-ready") || PASSING.iter().any(|prefix| self.key.starts_with(prefix))
    }

    pub fn is_tolerated_by(&self, tolerations: &[Toleration]) -> bool {
        tolerations.iter().any(|toleration| toleration.tolerates(self))
    }
}

/// As kubectl writes it: `key=value:Effect`.
impl fmt::Display for Taint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let equals = if self.value.is_empty() { "" } else { "=" };
        write!(f, "{}{equals}{}:{:?}", self.key, self.value, self.effect)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum TolerationOperator {
    #[default]
    Equal,
    Exists,
    /// The taint's value is a greater number than the toleration's.
    Gt,
    Lt,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Toleration {
    /// Empty for any key.
    pub key: Text,
    pub operator: TolerationOperator,
    pub value: Text,
    /// `None` for any effect.
    pub effect: Option<Effect>,
    pub seconds: Option<i64>,
}

impl Toleration {
    /// Tolerates `key` with `effect`, whatever its value.
    pub fn exists(key: Text, effect: Effect, seconds: Option<i64>) -> Self {
        Self { key, operator: TolerationOperator::Exists, value: Text::new(), effect: Some(effect), seconds }
    }

    pub fn tolerates(&self, taint: &Taint) -> bool {
        self.effect.is_none_or(|effect| effect == taint.effect)
            && (self.key.is_empty() || self.key == taint.key)
            && match self.operator {
                TolerationOperator::Equal => self.value == taint.value,
                TolerationOperator::Exists => true,
                TolerationOperator::Gt => self.order_of(taint) == Some(Ordering::Greater),
                TolerationOperator::Lt => self.order_of(taint) == Some(Ordering::Less),
            }
    }

    /// Whether its operator is `Gt` or `Lt`.
    pub fn compares(&self) -> bool {
        matches!(self.operator, TolerationOperator::Gt | TolerationOperator::Lt)
    }

    fn order_of(&self, taint: &Taint) -> Option<Ordering> {
        Some(plain_integer(&taint.value)?.cmp(&plain_integer(&self.value)?))
    }
}

/// One with no plus sign, leading zero or `-0`.
pub fn plain_integer(text: &str) -> Option<i64> {
    text.parse().ok().filter(|number: &i64| itoa::Buffer::new().format(*number) == text)
}

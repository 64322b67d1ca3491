//! VerticalPodAutoscalers, as far as they recommend sizes.

use super::{ResourceList, Text};

#[derive(Clone, Debug, PartialEq)]
pub struct VerticalAutoscaler {
    pub namespace: Text,
    pub name: Text,
    pub target_kind: Text,
    pub target_name: Text,
    pub recommendations: Vec<Recommendation>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Recommendation {
    pub container: Text,
    /// The requests, with the recommender's margin and the policy's bounds already in them.
    pub target: ResourceList,
    /// `controlledValues: RequestsOnly`. Otherwise a limit keeps its ratio to its request.
    pub keeps_limits: bool,
}

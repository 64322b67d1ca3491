//! Quality-of-service classes.

use crate::model::{PodSpec, Quantity, ResourceList};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Qos {
    BestEffort,
    Burstable,
    Guaranteed,
}

impl Qos {
    pub fn name(self) -> &'static str {
        match self {
            Self::BestEffort => "BestEffort",
            Self::Burstable => "Burstable",
            Self::Guaranteed => "Guaranteed",
        }
    }
}

pub(crate) fn qos(spec: &PodSpec) -> Qos {
    if super::defaults::has_pod_resources(&spec.rules) {
        classify([(&spec.rules.pod_requests, &spec.rules.pod_limits)])
    } else {
        classify(spec.containers.iter().map(|container| (&container.requests, &container.limits)))
    }
}

fn classify<'a>(parts: impl IntoIterator<Item = (&'a ResourceList, &'a ResourceList)>) -> Qos {
    let (mut requested, mut limited, mut all_limited) = ([0; 2], [0; 2], true);
    for (requests, limits) in parts {
        for (index, name) in ["cpu", "memory"].into_iter().enumerate() {
            let [request, limit] = [requests, limits].map(|list| list.get(name).map_or(0, Quantity::milli).max(0));
            requested[index] += request;
            limited[index] += limit;
            all_limited &= limit > 0;
        }
    }
    if requested == [0; 2] && limited == [0; 2] {
        Qos::BestEffort
    } else if all_limited && requested == limited {
        Qos::Guaranteed
    } else {
        Qos::Burstable
    }
}

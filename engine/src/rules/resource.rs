//! A node's resource, as the plugins that read amounts name it and score it.

use std::hash::Hash;

use crate::cluster::Usage;
use crate::model::{PodSpec, Text, is_scalar, names};

/// Cpu and memory go without the cost of their names.
#[derive(Clone)]
pub enum Resource {
    /// A position in the pairs of a node's `Load`.
    Main(usize),
    Other(Text),
}

impl Resource {
    pub fn named(name: &Text) -> Self {
        match name.as_str() {
            "cpu" => Self::Main(0),
            "memory" => Self::Main(1),
            _ => Self::Other(name.clone()),
        }
    }

    /// The same if a pod that asks for `amount` is scored on it, which it is not on a scalar that it does not ask for.
    pub fn scored(name: &Text, amount: i64) -> Option<Self> {
        (amount != 0 || !is_scalar(name)).then(|| Self::named(name))
    }

    pub fn name(&self) -> Text {
        match self {
            Self::Main(0) => names::CPU,
            Self::Main(_) => names::MEMORY,
            Self::Other(name) => name.clone(),
        }
    }

    pub fn main(&self) -> Option<usize> {
        if let Self::Main(at) = self { Some(*at) } else { None }
    }

    /// Allocatable and requested.
    #[inline]
    pub fn of(&self, usage: &Usage) -> (i64, i64) {
        match self {
            Self::Main(at) => (usage.load.allocatable[*at], usage.load.requested[*at]),
            Self::Other(name) => usage.of(name),
        }
    }

    #[inline]
    pub fn free(&self, usage: &Usage) -> i64 {
        let (allocatable, requested) = self.of(usage);
        allocatable.saturating_sub(requested)
    }
}

/// The parts of a spec that its requests are summed from.
pub fn requests(spec: &PodSpec) -> impl Hash + PartialEq {
    (&spec.containers, &spec.rules.pod_requests, &spec.rules.overhead)
}

/// The broken line through `points`, whose scores from 0 to 10 are scaled to 100.
pub fn shape(points: &[(i64, i64)], utilization: i64) -> i64 {
    let after = points.partition_point(|(at, _)| *at < utilization);
    match (after.checked_sub(1).map(|before| points[before]), points.get(after)) {
        (Some((x0, y0)), Some((x1, y1))) => 10 * y0 + 10 * (y1 - y0) * (utilization - x0) / (x1 - x0),
        (Some((_, score)), None) | (None, Some(&(_, score))) => 10 * score,
        (None, None) => 0,
    }
}

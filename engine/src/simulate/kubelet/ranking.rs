//! Whom the kubelet evicts first.

use std::str::FromStr;

use crate::admission::qos;
use crate::error::{Error, Result};
use crate::model::{Pod, quantity_of};
use crate::simulate::usage::{Meter, Resource};

pub const CRITICAL_PRIORITY: i32 = 2_000_000_000;

/// The order in which pods are evicted under node pressure.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum EvictionRanking {
    /// The kubelet's own: pods above their request, then lower priority, then further above it.
    #[default]
    Kubelet,
    /// As guides often describe it: lower priority, then usage over request as a ratio, then QoS class.
    PriorityFirst,
}

impl FromStr for EvictionRanking {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "kubelet" => Ok(Self::Kubelet),
            "priority-first" => Ok(Self::PriorityFirst),
            _ => Err(Error::usage(format!("no eviction ranking {name:?}: expected kubelet or priority-first"))),
        }
    }
}

pub fn is_critical(pod: &Pod) -> bool {
    pod.status.mirror || pod.priority() >= CRITICAL_PRIORITY
}

/// A pod's place in the order, and the figures that gave it.
pub struct Rank {
    /// Its position among the pods that were ranked.
    pub index: usize,
    pub usage: i64,
    pub request: i64,
    pub why: String,
}

/// The pods that may be evicted for a resource, the first to go first. A tie goes by namespace and name.
pub fn eviction_order(pods: &[Meter], resource: Resource, ranking: EvictionRanking) -> Vec<Rank> {
    let rank = |(index, meter): (usize, &Meter)| {
        let (usage, request, priority) = (meter.total(resource), meter.request(resource), meter.pod.priority());
        let [used, asked] = [usage, request].map(|amount| quantity_of(resource.name(), amount));
        let (key, why) = match (ranking, resource) {
            (EvictionRanking::PriorityFirst, _) => {
                let (ratio, class) =
                    (if usage == 0 { 0.0 } else { usage as f64 / request as f64 }, qos(meter.pod.spec()));
                let why = format!("priority {priority}, using {used} of {asked} requested, {}", class.name());
                ([priority.into(), -ratio, f64::from(class as u8)], why)
            }
            (_, Resource::Pids) => {
                ([priority.into(), -usage as f64, 0.0], format!("priority {priority}, {usage} processes"))
            }
            (_, Resource::Inodes) => {
                let excess = usage - meter.request(Resource::Disk);
                let why = format!("priority {priority}, {usage} inodes");
                ([f64::from(usage == 0), priority.into(), -excess as f64], why)
            }
            _ => {
                let position = if usage > request { "above" } else { "within" };
                let why = format!("{position} its request, priority {priority}, using {used} of {asked} requested");
                ([f64::from(usage <= request), priority.into(), (request - usage) as f64], why)
            }
        };
        (key, Rank { index, usage, request, why })
    };
    let mut ranks: Vec<_> = pods.iter().enumerate().filter(|(_, meter)| !is_critical(meter.pod)).map(rank).collect();
    let name = |rank: &Rank| (pods[rank.index].pod.namespace(), &pods[rank.index].pod.name);
    ranks.sort_by(|(a, one), (b, other)| {
        a.partial_cmp(b).expect("no key is NaN").then_with(|| name(one).cmp(&name(other)))
    });
    ranks.into_iter().map(|(_, rank)| rank).collect()
}

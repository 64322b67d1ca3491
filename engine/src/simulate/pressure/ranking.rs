//! Whom the kubelet evicts first, and whom the kernel kills.

use std::str::FromStr;

use super::usage::{Meter, Resource};
use crate::admission::{Qos, qos};
use crate::error::{Error, Result};
use crate::model::{Pod, quantity_of};

const CRITICAL_PRIORITY: i32 = 2_000_000_000;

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
                (
                    [priority.into(), -ratio, f64::from(class as u8)],
                    format!("priority {priority}, using {used} of {asked} requested, {}", class.name()),
                )
            }
            (_, Resource::Pids) => {
                ([priority.into(), -usage as f64, 0.0], format!("priority {priority}, {usage} processes"))
            }
            (_, Resource::Inodes) => {
                let excess = usage - meter.request(Resource::Disk);
                (
                    [f64::from(usage == 0), priority.into(), -excess as f64],
                    format!("priority {priority}, {usage} inodes"),
                )
            }
            _ => {
                let standing = if usage > request { "above" } else { "within" };
                let why = format!("{standing} its request, priority {priority}, using {used} of {asked} requested");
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

/// The kernel's badness, in thousandths of the node's memory. QoS class matters here, and not to the kubelet.
pub fn oom_score(meter: Meter, capacity: i64) -> i64 {
    let share = |amount: i64| (1000.0 * amount as f64 / capacity as f64) as i64;
    let adjustment = match qos(meter.pod.spec()) {
        _ if meter.pod.priority() > CRITICAL_PRIORITY => -997,
        Qos::Guaranteed => -997,
        Qos::BestEffort => 1000,
        Qos::Burstable => (1000 - share(meter.request(Resource::Memory))).clamp(3, 999),
    };
    share(meter.total(Resource::Memory)).saturating_add(adjustment)
}

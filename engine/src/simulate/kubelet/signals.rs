//! What a kubelet observes, and which of its thresholds that meets.

use crate::model::{KubeletConfig, Node, Signal, Text, Threshold, names};
use crate::simulate::clock::{Time, seconds};
use crate::simulate::usage::Resource;

/// As ext4 makes them, for a node that states no `inodes`.
const BYTES_PER_INODE: i64 = 16 << 10;
/// Linux's highest `pid_max`, for a node that states no `pids`.
const MOST_PIDS: i64 = 1 << 22;

pub const CONDITIONS: [(Text, &str); 3] = [
    (names::MEMORY_PRESSURE, "MemoryPressure"),
    (names::DISK_PRESSURE, "DiskPressure"),
    (names::PID_PRESSURE, "PIDPressure"),
];

/// Images are taken to share the node's one disk.
pub fn resource_of(signal: Signal) -> Resource {
    match signal {
        Signal::MemoryAvailable => Resource::Memory,
        Signal::NodefsAvailable | Signal::ImagefsAvailable => Resource::Disk,
        Signal::NodefsInodesFree | Signal::ImagefsInodesFree => Resource::Inodes,
        Signal::PidAvailable => Resource::Pids,
    }
}

fn condition_of(signal: Signal) -> usize {
    match resource_of(signal) {
        Resource::Memory => 0,
        Resource::Pids => 2,
        _ => 1,
    }
}

pub fn capacity(node: &Node, resource: Resource) -> Option<i64> {
    let stated =
        node.capacity.get(resource.name()).or(node.allocatable.get(resource.name())).map(|amount| amount.units());
    stated.or_else(|| match resource {
        Resource::Inodes => Some(capacity(node, Resource::Disk)? / BYTES_PER_INODE),
        Resource::Pids => Some(MOST_PIDS),
        _ => None,
    })
}

/// The limit of the cgroup that all pods share: the capacity less the reservations, but not less the hard threshold.
pub fn pods_memory_limit(node: &Node, config: &KubeletConfig, whole: i64) -> i64 {
    let hard = config.thresholds.iter().find(|it| it.signal == Signal::MemoryAvailable && it.grace_seconds == 0);
    let allocatable = node.allocatable.get("memory").filter(|_| config.enforces_pods);
    allocatable.map_or(whole, |it| it.units().saturating_add(hard.map_or(0, |hard| hard.level.of(whole))))
}

/// A threshold that has been met for its grace period.
pub struct Breach<'a> {
    pub threshold: &'a Threshold,
    pub level: i64,
    pub available: i64,
}

/// What one kubelet remembers from round to round.
#[derive(Default)]
pub struct Observations {
    /// For each threshold, since when it has been met and whether it is active.
    met: Vec<Option<(Time, bool)>>,
    /// For each condition that holds, when a threshold was last seen to be met; `None` while one still is.
    pub conditions: [Option<Option<Time>>; 3],
}

impl Observations {
    /// One round. `used` gives the pods' use of a resource and the system's. Memory comes first of what is returned.
    pub fn observe<'a>(
        &mut self,
        now: Time,
        node: &Node,
        config: &'a KubeletConfig,
        used: impl Fn(Resource) -> [i64; 2],
    ) -> Option<Breach<'a>> {
        self.met.resize(config.thresholds.len(), None);
        let (mut breaches, mut is_met) = (Vec::new(), [false; 3]);
        for (threshold, met) in config.thresholds.iter().zip(&mut self.met) {
            let resource = resource_of(threshold.signal);
            let Some(whole) = capacity(node, resource) else { continue };
            let ([pods, system], level) = (used(resource), threshold.level.of(whole));
            let mut available = whole.saturating_sub(pods).saturating_sub(system);
            if resource == Resource::Memory && threshold.grace_seconds == 0 && config.enforces_pods {
                available = available.min(node.allocatable.amount("memory").saturating_add(level).saturating_sub(pods));
            }
            let reclaim =
                threshold.minimum_reclaim.filter(|_| matches!(met, Some((_, true)))).map_or(0, |more| more.of(whole));
            *met = (available < level.saturating_add(reclaim)).then(|| {
                let since = met.map_or(now, |(since, _)| since);
                (since, now - since >= seconds(threshold.grace_seconds))
            });
            is_met[condition_of(threshold.signal)] |= met.is_some();
            let breach = Breach { threshold, level, available: available.max(0) };
            breaches.extend(matches!(met, Some((_, true))).then_some(breach));
        }
        for (condition, is_met) in self.conditions.iter_mut().zip(is_met) {
            *condition = match *condition {
                _ if is_met => Some(None),
                Some(None) => Some(Some(now)),
                Some(Some(last)) if now < last + seconds(config.transition_seconds) => Some(Some(last)),
                _ => None,
            };
        }
        breaches.into_iter().min_by_key(|breach| (breach.threshold.signal, breach.threshold.grace_seconds))
    }

    /// When a grace period or a transition period next ends.
    pub fn next_change(&self, config: &KubeletConfig) -> Option<Time> {
        let waiting = config.thresholds.iter().zip(&self.met).filter_map(|(threshold, met)| match met {
            Some((since, false)) => Some(*since + seconds(threshold.grace_seconds)),
            _ => None,
        });
        let waning = self.conditions.iter().flatten().flatten();
        waiting.chain(waning.map(|last| *last + seconds(config.transition_seconds))).min()
    }
}

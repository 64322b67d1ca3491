//! What happened, and how ready each workload was meanwhile.

use std::collections::{BTreeMap, BTreeSet};

use ahash::AHashMap;

use super::clock::Time;
use crate::cluster::Snapshot;
use crate::control::{Family, is_per_node, is_ready};
use crate::model::{Pod, Text};

/// Each variant is spelt as results spell it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Deserialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "docs/simulation.md has them")]
pub enum EventType {
    Placed,
    Unschedulable,
    Rejected,
    Skipped,
    Evicted,
    Preempted,
    Removed,
    #[allow(clippy::upper_case_acronyms)]
    OOMKilled,
    Stuck,
    JobFailed,
    Scaled,
    Applied,
    Tainted,
    Untainted,
    Labelled,
    Cordoned,
    Uncordoned,
    DrainBlocked,
    Drained,
    NodeFailed,
    NodeUnreachable,
    NodeRecovered,
    NodeRemoved,
    NodeAdded,
    Deleted,
    Restarted,
}

pub struct Record {
    pub time: Time,
    pub kind: EventType,
    /// `None` for what befalls a node.
    pub subject: Option<Subject>,
    pub node: Option<Text>,
    /// A stable name for the cause, or empty.
    pub reason: &'static str,
    pub message: Text,
}

pub struct Subject {
    /// A pod's, or the workload's own.
    pub name: Text,
    pub family: Family,
}

/// A workload's ready pods.
pub struct Readiness {
    pub initial: u32,
    pub lowest: u32,
    /// The time, the number, and the most in one zone less the fewest in another, at the start and after each change.
    pub samples: Vec<(Time, u32, u32)>,
    ready: u32,
    by_zone: Vec<u32>,
}

/// The default records nothing.
#[derive(Default)]
pub struct History {
    pub events: Vec<Record>,
    /// Of the workloads that something has befallen.
    pub readiness: BTreeMap<Family, Readiness>,
    /// Those that have lost their last Ready pod, until someone takes them.
    pub emptied: Vec<Family>,
    /// The same for those that have had one again.
    pub refilled: Vec<Family>,
    /// Those that an event has deleted.
    pub deleted: BTreeSet<Family>,
    /// The cluster at the start.
    pub start: Option<Snapshot>,
    zones: AHashMap<Text, usize>,
}

impl History {
    pub(super) fn new(start: &Snapshot) -> Self {
        let mut zones = AHashMap::new();
        for zone in start.nodes().filter_map(|(_, node)| node.zone()) {
            let next = zones.len();
            zones.entry(zone.clone()).or_insert(next);
        }
        Self { start: Some(start.clone()), zones, ..Self::default() }
    }

    /// The time of the last event, or of the last change of readiness, which has no event.
    pub(super) fn end(&self) -> Time {
        let changes = self.readiness.values().filter_map(|it| Some(it.samples.last()?.0));
        changes.chain(self.events.last().map(|it| it.time)).max().unwrap_or_default()
    }

    /// A pod has become ready, if `change` is 1, or has ceased to be.
    pub(super) fn count(&mut self, time: Time, pod: &Pod, snapshot: &Snapshot, change: i32) {
        let Some(start) = &self.start else { return };
        let zone_in =
            |all: &Snapshot, pod: &Pod| self.zones.get(all.node(all.find_node(pod.node.as_ref()?)?).zone()?).copied();
        let readiness = self.readiness.entry(Family::of(snapshot, pod)).or_insert_with_key(|family| {
            let mut first =
                Readiness { initial: 0, lowest: 0, samples: Vec::new(), ready: 0, by_zone: vec![0; self.zones.len()] };
            let pods = family.pods(start).into_iter().map(|id| start.pod(id));
            pods.filter(|pod| is_ready(pod)).for_each(|pod| first.shift(zone_in(start, pod), 1));
            (first.initial, first.lowest) = (first.ready, first.ready);
            first.sample(Time::ZERO);
            first
        });
        readiness.shift(zone_in(snapshot, pod).or_else(|| zone_in(start, pod)), change);
        readiness.lowest = readiness.lowest.min(readiness.ready);
        readiness.sample(time);
        self.refilled.extend((readiness.ready == 1 && change > 0).then(|| Family::of(snapshot, pod)));
        self.emptied.extend((readiness.ready == 0 && !is_per_node(pod)).then(|| Family::of(snapshot, pod)));
    }
}

impl Readiness {
    fn shift(&mut self, zone: Option<usize>, change: i32) {
        for count in zone.map(|zone| &mut self.by_zone[zone]).into_iter().chain([&mut self.ready]) {
            *count = count.saturating_add_signed(change);
        }
    }

    /// Of one instant's changes in one direction, only the last is kept.
    fn sample(&mut self, time: Time) {
        let skew = self.by_zone.iter().max().zip(self.by_zone.iter().min()).map_or(0, |(most, fewest)| most - fewest);
        if let [.., (_, before, _), (then, last, _)] = self.samples[..]
            && then == time
            && last.cmp(&before) == self.ready.cmp(&last)
        {
            self.samples.pop();
        }
        self.samples.push((time, self.ready, skew));
    }
}

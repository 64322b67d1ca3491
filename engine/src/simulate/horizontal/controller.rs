//! The controller's loop. An autoscaler is synced only when its load or its pods have changed, or a window has ended.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ahash::AHashMap;

use super::memory::{Memory, PERIOD};
use super::proposal::{Census, Share, largest};
use crate::cluster::{PodId, Snapshot};
use crate::control::{Family, autoscaler_of, replicas_of};
use crate::error::Result;
use crate::model::{Autoscaler, Key, Metric, MetricTarget, PodSpec, Workload};
use crate::simulate::clock::{Time, next_tick};
use crate::simulate::history::EventType;
use crate::simulate::load::{Amounts, Load, RESOURCES};
use crate::simulate::timed::TimedCluster;

const TOLERANCE: f64 = 0.1;

#[derive(Default)]
pub struct HorizontalAutoscalers {
    driven: Vec<Driven>,
    positions: AHashMap<Key, usize>,
    /// The rows that are still to come.
    rows: BTreeMap<Time, Vec<(usize, Amounts)>>,
    due: BTreeMap<Time, BTreeSet<usize>>,
    /// How many of the history's events have been read.
    read: usize,
    /// The time of the last row that was played.
    pub end: Time,
    /// How many replicas have been added.
    pub added: usize,
}

/// A workload that a load table names.
struct Driven {
    key: Key,
    /// The file and line that first name it.
    origin: String,
    usage: Amounts,
    memory: Memory,
    /// When it was last synced, or zero.
    synced: Time,
}

impl HorizontalAutoscalers {
    /// Its times count from now.
    pub fn play(&mut self, cluster: &mut TimedCluster, load: Load, until: Time) {
        let position = |(key, line): (Key, u64)| {
            *self.positions.entry(key.clone()).or_insert_with(|| {
                let (origin, (usage, memory, synced)) = (format!("{}:{line}", load.file), Default::default());
                self.driven.push(Driven { key, origin, usage, memory, synced });
                self.driven.len() - 1
            })
        };
        let (positions, now) = (Vec::from_iter(load.workloads.into_iter().map(position)), cluster.clock.now);
        for (time, workload, amounts) in load.rows {
            let rows = self.rows.entry(now + time).or_insert_with(|| {
                cluster.wake_at(now + time);
                Vec::new()
            });
            rows.push((positions[workload], amounts));
        }
        if self.rows.last_key_value().is_some_and(|(last, _)| *last > until) {
            cluster.control.warnings.raise("unplayed-event", &load.file, || {
                format!("{} has rows after the end at {} s: give a later --until", load.file, until.as_secs())
            });
        }
    }

    pub fn has_rows_left(&self) -> bool {
        !(self.rows.is_empty() && self.due.is_empty())
    }

    /// Says whether it scaled anything.
    pub fn review(&mut self, cluster: &mut TimedCluster) -> Result<bool> {
        if self.driven.is_empty() {
            return Ok(false);
        }
        let now = cluster.clock.now;
        for (position, amounts) in self.rows.remove(&now).into_iter().flatten() {
            let usage = &mut self.driven[position].usage;
            (*usage, self.end) = ([amounts[0].or(usage[0]), amounts[1].or(usage[1])], now);
            self.wake(cluster, position, now);
        }
        self.follow_events(cluster);
        let due = self.due.remove(&now).unwrap_or_default();
        due.into_iter().try_fold(false, |acted, position| Ok(self.sync(cluster, position)? || acted))
    }

    /// Pods change state with an event, or become Ready some time after one.
    fn follow_events(&mut self, cluster: &mut TimedCluster) {
        let (mut touched, mut is_general) = (Vec::new(), false);
        for event in &cluster.history.events[self.read..] {
            match (&event.subject, event.kind) {
                (Some(it), _) => touched.extend(self.positions.get(&Key::new(&it.family.namespace, &it.family.name))),
                (_, EventType::Applied | EventType::NodeUnreachable | EventType::NodeRecovered) => is_general = true,
                (_, kind) => is_general |= kind == EventType::NodeRemoved && event.reason.is_empty(),
            }
        }
        self.read = cluster.history.events.len();
        touched.dedup();
        for position in if is_general { Vec::from_iter(0..self.driven.len()) } else { touched } {
            self.wake(cluster, position, cluster.clock.now);
            self.wake(cluster, position, cluster.clock.now + cluster.startup);
        }
    }

    /// At the first sync from `time` on.
    fn wake(&mut self, cluster: &mut TimedCluster, position: usize, time: Time) {
        let tick = next_tick(time.max(self.driven[position].synced + PERIOD), Time::ZERO, PERIOD);
        let due = self.due.entry(tick).or_insert_with(|| {
            cluster.wake_at(tick);
            BTreeSet::new()
        });
        due.insert(position);
    }

    fn sync(&mut self, cluster: &mut TimedCluster, position: usize) -> Result<bool> {
        let (now, driven) = (cluster.clock.now, &mut self.driven[position]);
        let Some((autoscaler, workload)) = target(&cluster.placer, &driven.key) else {
            let (Key { namespace, name }, origin) = (&driven.key, &driven.origin);
            cluster.control.warnings.raise("unmatched-load", name, || {
                format!("{origin}: {namespace}/{name} is no workload that a HorizontalPodAutoscaler scales")
            });
            return Ok(false);
        };
        if driven.usage == [None; 2] {
            return Ok(false);
        }
        let current = replicas_of(&cluster.placer, &workload);
        let pods = Family::of_workload(&workload.key).pods(&cluster.placer);
        let behavior = autoscaler.behavior.as_ref().filter(|_| cluster.placer.switches().own_scaling_tolerance);
        let own = behavior.map_or([None; 2], |it| [it.down.tolerance, it.up.tolerance]);
        let tolerance = own.map(|own| own.map_or(TOLERANCE, |it| it.milli() as f64 / 1000.0));
        let proposals = autoscaler.metrics.iter().map(|metric| {
            let failure = match measure(cluster, &pods, metric, driven.usage) {
                Ok((census, target)) => return census.propose(target, current, tolerance),
                Err(why) => why,
            };
            cluster.control.warnings.raise("failed-metric", &autoscaler.name, || {
                format!(
                    "the autoscaler of {} cannot scale down, and only other metrics scale it up: {failure}",
                    workload.key
                )
            });
            None
        });
        let desired = driven.memory.decide(&autoscaler, now, current, largest(proposals, current));
        driven.synced = now;
        if desired == current {
            let release = driven.memory.next_release(&autoscaler, now, current);
            release.into_iter().for_each(|time| self.wake(cluster, position, time));
            return Ok(false);
        }
        cluster.note_workload(EventType::Scaled, &workload.key, format!("to {desired} replicas"));
        cluster.history.events.last_mut().into_iter().for_each(|event| event.reason = "HorizontalPodAutoscaler");
        self.added += desired.saturating_sub(current) as usize;
        cluster.control.scale(&workload.key, desired).map(|()| true)
    }
}

fn target(snapshot: &Snapshot, key: &Key) -> Option<(Arc<Autoscaler>, Arc<Workload>)> {
    let mut workloads = crate::model::WorkloadKind::ALL.into_iter();
    workloads.find_map(|kind| {
        let workload = snapshot.find_workload(&key.namespace, kind, &key.name)?;
        Some((autoscaler_of(snapshot, workload)?.clone(), workload.clone()))
    })
}

/// The Ready pods share the load. The error is why the metric can never be had.
fn measure(
    cluster: &TimedCluster,
    pods: &[PodId],
    metric: &Metric,
    usage: Amounts,
) -> Result<(Census, MetricTarget), String> {
    let (name, container, target) = match metric {
        Metric::Resource { name, container, target } => (name, container.as_deref(), *target),
        Metric::Custom(kind, name) => return Err(format!("no load table can give its {kind} metric {name}")),
    };
    let usage = RESOURCES.iter().position(|known| name == known).and_then(|position| usage[position]);
    let usage = usage.ok_or_else(|| format!("the load table has no {name} for it"))?.milli();
    let (mut census, mut last) = (Census { usage, ..Census::default() }, None::<(&PodSpec, Option<i128>)>);
    for (id, pod) in pods.iter().map(|id| (*id, cluster.placer.pod(*id))).filter(|(_, pod)| pod.is_active()) {
        let known = last.filter(|(spec, _)| std::ptr::eq(*spec, pod.spec())).map(|(_, request)| request);
        let request = known.unwrap_or_else(|| pod.spec().scaling_request(name, container).map(|it| it.milli()));
        (last, census.lacks_request) = (Some((pod.spec(), request)), census.lacks_request || request.is_none());
        let share = match pod.node {
            Some(_) if pod.status.ready => &mut census.counted,
            Some(_) if cluster.is_on_failed_node(id) => &mut census.missing,
            _ => &mut census.unready,
        };
        share.add(Share { pods: 1, requests: request.unwrap_or(0) });
    }
    match target {
        MetricTarget::Utilization(_) if census.lacks_request => Err(format!("a container requests no {name}")),
        _ => Ok((census, target)),
    }
}

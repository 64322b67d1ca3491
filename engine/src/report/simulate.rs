//! A timeline.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::page::decimal;
use super::pods::{self, PodList};
use super::{Page, Report, Table, counted, grouped};
use crate::cluster::{Glance, PodId, Snapshot};
use crate::control::catalog::tidy;
use crate::control::{
    Family, Mobility, PodRecord, Rollout, daemon_runs_on, desired_replicas, is_ready, is_top_level, mobility,
    ready_replicas,
};
use crate::model::{Pod, Text, WorkloadKind};
use crate::simulate::{EventType, Record, Time, Timeline, UpgradeRecord};

/// How many lines of the timeline a person is shown.
const LINES: usize = 40;

struct Simulated {
    timeline: Timeline,
    workloads: Vec<WorkloadRow>,
    /// Those on nodes at the end, and then the unplaced ones.
    pods: Vec<FinalPod>,
}

#[derive(Clone, Copy)]
enum FinalPod {
    Bound(PodId),
    /// By its position in the timeline's.
    Unplaced(u32),
}

struct WorkloadRow {
    family: Family,
    desired: u32,
    /// At the start, at the lowest and at the end.
    ready: [u32; 3],
    /// Of those at the start, the ones that belonged to a node that is now down or gone.
    lost: u32,
    /// `None` if it always had a Ready pod.
    downtime: Option<Time>,
    rollout: Option<Rollout>,
    /// It is a Job that has given up, and so desires nothing.
    has_failed: bool,
}

impl WorkloadRow {
    fn ends_worse(&self) -> bool {
        self.has_failed || self.ready[2] < (self.ready[0] - self.lost).min(self.desired)
    }
}

pub(crate) fn report(timeline: Timeline, fails_on_downtime: bool) -> Report {
    let snapshot = &timeline.world.snapshot;
    let bound = snapshot.pods().filter(|(_, pod)| pod.node.is_some()).map(|(id, _)| FinalPod::Bound(id));
    let pods = bound.chain((0..timeline.unplaced.len() as u32).map(FinalPod::Unplaced)).collect();
    let workloads = workload_rows(&timeline);
    let count = |kind: EventType| timeline.history.events.iter().filter(|event| event.kind == kind).count();
    let (worse, unplaced) = (
        workloads.iter().filter(|row| row.ends_worse()).count(),
        timeline.unplaced.iter().filter(|it| it.fails).count(),
    );
    let (down, totals) = (workloads.iter().filter(|row| row.downtime.is_some()).count(), &timeline.outcome.totals);
    let ok = worse + unplaced + timeline.blocked_drains + timeline.rejected_writes + unfinished_upgrades(&timeline)
        == 0
        && !(fails_on_downtime && down > 0)
        && !timeline.rollouts.iter().any(|record| record.fails);
    let report = Report::new(timeline.world.clone(), ok)
        .entry("duration", timeline.end.as_secs_f64())
        .entry("events", timeline.history.events.len())
        .entry("evicted", count(EventType::Evicted))
        .entry("preempted", count(EventType::Preempted))
        .entry("oom_killed", count(EventType::OOMKilled))
        .entry("placed", count(EventType::Placed))
        .entry("unplaced", timeline.unplaced.len())
        .entry("less_ready", worse)
        .entry("blocked_drains", timeline.blocked_drains)
        .entry("rejected_writes", timeline.rejected_writes)
        .entry("workloads_down", down)
        .entry("nodes_added", count(EventType::NodeAdded))
        .entry("nodes_removed", count(EventType::NodeRemoved))
        .entry("peak_nodes", totals.peak_nodes(Time::ZERO, Time::MAX))
        .entry("total_cost", totals.total_cost(timeline.end).map(tidy))
        .entry("extra_cost", extra_cost(&timeline, timeline.outcome.upgrades.iter()));
    let simulated = Arc::new(Simulated { timeline, workloads, pods });
    report
        .with_table("events", &simulated, events)
        .with_table("pods", &simulated, final_pods)
        .with_table("workloads", &simulated, workloads_table)
        .with_table("evictions", &simulated, |it| evictions_table(&it.timeline))
        .with_table("readiness", &simulated, |it| readiness(&it.timeline))
        .with_table("timeline", &simulated, totals_table)
        .with_table("upgrades", &simulated, upgrades)
        .with_page(&simulated, write)
}

fn workload_rows(timeline: &Timeline) -> Vec<WorkloadRow> {
    let (snapshot, mut rows) = (&timeline.world.snapshot, BTreeMap::new());
    let down = Vec::from_iter(timeline.failed_nodes.iter().filter_map(|name| snapshot.find_node(name)));
    for workload in snapshot.workloads().filter(|workload| is_top_level(snapshot, workload)) {
        // A DaemonSet is counted against the nodes that remain.
        let down = if workload.key.kind == WorkloadKind::DaemonSet { &down[..] } else { &[] };
        let excused = down.iter().filter(|id| daemon_runs_on(workload, snapshot.node(**id))).count() as u32;
        rows.insert(
            Family::of_workload(&workload.key),
            (desired_replicas(snapshot, workload) - excused, [ready_replicas(snapshot, workload); 3]),
        );
    }
    let lost = lost_with_nodes(timeline);
    let lost = |family: &Family, initial: u32| lost.get(family).map_or(0, |count| initial.min(*count));
    let failures = timeline.history.events.iter().filter(|event| event.kind == EventType::JobFailed);
    let failed = BTreeSet::from_iter(failures.filter_map(|event| Some(&event.subject.as_ref()?.family)));
    for (family, readiness) in &timeline.history.readiness {
        let last = readiness.samples.last().map_or(0, |(_, ready, _)| *ready);
        let desired = if timeline.history.deleted.contains(family) {
            0
        } else {
            readiness.initial - lost(family, readiness.initial)
        };
        rows.entry(family.clone()).or_insert((desired, [0; 3])).1 = [readiness.initial, readiness.lowest, last];
    }
    for record in timeline.rollouts.iter().filter(|it| matches!(it.rollout, Some(Rollout::Rejected(_)))) {
        rows.entry(Family::of_workload(&record.key)).or_default();
    }
    let mut rollouts: BTreeMap<_, _> =
        timeline.rollouts.iter().map(|it| (Family::of_workload(&it.key), it.rollout.clone())).collect();
    rows.into_iter()
        .map(|(family, (desired, ready))| WorkloadRow {
            rollout: rollouts.remove(&family).flatten(),
            lost: lost(&family, ready[0]),
            has_failed: failed.contains(&family),
            downtime: timeline.outcome.totals.downtime(&family, timeline.end),
            family,
            desired,
            ready,
        })
        .collect()
}

/// How many of each family's pods were Ready on a node that is now down or gone, and could run nowhere else.
fn lost_with_nodes(timeline: &Timeline) -> BTreeMap<Family, u32> {
    let (Some(start), mut lost) = (&timeline.history.start, BTreeMap::new()) else { return BTreeMap::new() };
    let is_lost =
        |name| timeline.failed_nodes.binary_search(name).is_ok() || timeline.world.snapshot.find_node(name).is_none();
    let pods = start.nodes().filter(|(_, node)| is_lost(&node.name)).flat_map(|(id, _)| start.pods_on(id));
    for pod in pods.map(|id| start.pod(*id)) {
        if is_ready(pod) && matches!(mobility(pod), Mobility::Daemon | Mobility::Mirror) {
            *lost.entry(Family::of(start, pod)).or_default() += 1;
        }
    }
    lost
}

fn events(simulated: &Arc<Simulated>) -> Table {
    Table::within(simulated, |it| &it.timeline.history.events)
        .float("time", |event| event.time.as_secs_f64())
        .formatted("type", |event| format!("{:?}", event.kind))
        .optional_text("namespace", |event| Some(&event.subject.as_ref()?.family.namespace))
        .optional_text("name", |event| Some(&event.subject.as_ref()?.name))
        .optional_text("workload", |event| {
            Some(&event.subject.as_ref().filter(|it| it.family.kind != "Pod")?.family.name)
        })
        .optional_text("node", |event| event.node.as_deref())
        .optional_text("reason", |event| Some(event.reason).filter(|reason| !reason.is_empty()))
        .optional_text("message", |event| Some(event.message.as_str()).filter(|message| !message.is_empty()))
        .finish()
}

impl Simulated {
    fn record(&self, row: FinalPod) -> Option<&PodRecord> {
        if let FinalPod::Unplaced(at) = row { Some(&self.timeline.unplaced[at as usize]) } else { None }
    }

    fn pod(&self, row: FinalPod) -> &Pod {
        match row {
            FinalPod::Bound(id) => self.snapshot().pod(id),
            FinalPod::Unplaced(at) => self.timeline.unplaced[at as usize].pod(self.snapshot()),
        }
    }

    fn status(&self, row: FinalPod) -> &'static str {
        match (self.record(row), self.pod(row)) {
            (Some(record), _) => record.status.name(),
            (None, pod) if pod.is_active() => "Placed",
            (None, pod) => super::cluster::status_of(pod),
        }
    }
}

impl PodList for Simulated {
    type Row = FinalPod;

    fn snapshot(&self) -> &Snapshot {
        &self.timeline.world.snapshot
    }

    fn rows(&self) -> &[FinalPod] {
        &self.pods
    }

    fn glance(&self, row: &FinalPod) -> Glance<'_> {
        Glance::of(self.pod(*row))
    }
}

fn final_pods(simulated: &Arc<Simulated>) -> Table {
    let (all, own) = (|| simulated.clone(), simulated.clone());
    pods::table(simulated, |table| {
        table
            .text_in("status", all(), |all, row| Some(all.status(*row)))
            .text_in("node", all(), |all, row| all.pod(*row).node.as_deref())
            .text_in("message", all(), |all, row| Some(all.record(*row)?.message()?))
            .flag("ready", move |row| is_ready(own.pod(*row)))
    })
}

fn workloads_table(simulated: &Arc<Simulated>) -> Table {
    Table::within(simulated, |it| &it.workloads)
        .family(|row| &row.family)
        .integer("desired", |row| row.desired)
        .integer("initial_ready", |row| row.ready[0])
        .integer("lowest_ready", |row| row.ready[1])
        .integer("final_ready", |row| row.ready[2])
        .optional_text("rollout", |row| row.rollout.as_ref().map(Rollout::name))
        .optional_text("message", |row| Some(row.rollout.as_ref()?.message()?))
        .float("seconds_down", |row| row.downtime.unwrap_or_default().as_secs_f64())
        .finish()
}

/// By workload and cause.
fn evictions(timeline: &Timeline) -> Vec<((Family, &'static str), usize)> {
    let mut counts = BTreeMap::new();
    for event in timeline
        .history
        .events
        .iter()
        .filter(|it| matches!(it.kind, EventType::Evicted | EventType::Preempted | EventType::OOMKilled))
    {
        event
            .subject
            .iter()
            .for_each(|subject| *counts.entry((subject.family.clone(), event.reason)).or_default() += 1);
    }
    counts.into_iter().collect()
}

fn evictions_table(timeline: &Timeline) -> Table {
    Table::of(evictions(timeline))
        .family(|((family, _), _)| family)
        .text("reason", |((_, reason), _)| reason)
        .integer("pods", |(_, pods)| *pods)
        .finish()
}

fn readiness(timeline: &Timeline) -> Table {
    let rows = timeline
        .history
        .readiness
        .iter()
        .flat_map(|(family, it)| it.samples.iter().map(move |sample| (family.clone(), *sample)));
    Table::of(rows.collect())
        .float("time", |(_, (time, ..))| time.as_secs_f64())
        .family(|(family, _)| family)
        .integer("ready", |(_, (_, ready, _))| *ready)
        .integer("zone_skew", |(_, (.., skew))| *skew)
        .finish()
}

fn totals_table(simulated: &Arc<Simulated>) -> Table {
    Table::within(simulated, |it| &it.timeline.outcome.totals.samples)
        .float("time", |it| it.time.as_secs_f64())
        .integer("nodes", |it| it.nodes)
        .integer("pods", |it| it.pods)
        .integer("pending", |it| it.pending)
        .float("cost", |it| it.cost)
        .finish()
}

fn upgrade_status(record: &UpgradeRecord) -> &'static str {
    match (record.end, &record.failure) {
        (_, Some(_)) => "Failed",
        (Some(_), None) => "Complete",
        (None, None) => "Unfinished",
    }
}

fn unfinished_upgrades(timeline: &Timeline) -> usize {
    timeline.outcome.upgrades.iter().filter(|it| it.upgraded < it.nodes).count()
}

/// `None` without prices.
fn extra_cost<'a>(timeline: &Timeline, upgrades: impl Iterator<Item = &'a UpgradeRecord>) -> Option<f64> {
    timeline.outcome.totals.samples.first()?.cost.map(|_| tidy(upgrades.fold(0.0, |sum, it| sum + it.extra_cost)))
}

/// Each with its duration, its peak of nodes and its extra cost.
fn upgrade_rows(timeline: &Timeline) -> Vec<(UpgradeRecord, Time, usize, Option<f64>)> {
    let row = |it: &UpgradeRecord| {
        let end = it.end.unwrap_or(timeline.end).max(it.start);
        (
            it.clone(),
            end - it.start,
            timeline.outcome.totals.peak_nodes(it.start, end),
            extra_cost(timeline, [it].into_iter()),
        )
    };
    timeline.outcome.upgrades.iter().map(row).collect()
}

fn upgrades(simulated: &Arc<Simulated>) -> Table {
    Table::of(upgrade_rows(&simulated.timeline))
        .float("time", |(it, ..)| it.start.as_secs_f64())
        .text("status", |(it, ..)| upgrade_status(it))
        .integer("nodes", |(it, ..)| it.nodes)
        .integer("upgraded", |(it, ..)| it.upgraded)
        .float("duration", |(_, duration, ..)| duration.as_secs_f64())
        .integer("peak_nodes", |(_, _, peak, _)| *peak)
        .float("extra_cost", |(.., cost)| *cost)
        .optional_text("message", |(it, ..)| it.failure.as_deref())
        .finish()
}

/// A line on the nodes if any came, and one on each upgrade.
fn show_nodes(timeline: &Timeline, page: &mut Page) {
    let (totals, events) = (&timeline.outcome.totals, &timeline.history.events);
    let is_launch =
        |it: &Record| it.kind == EventType::NodeAdded || (it.kind == EventType::NodeRemoved && !it.reason.is_empty());
    if let ([first, .., last], true) = (&totals.samples[..], events.iter().any(is_launch)) {
        let [first, last, peak] = [first.nodes, last.nodes, totals.peak_nodes(Time::ZERO, Time::MAX)].map(grouped);
        let cost = totals.total_cost(timeline.end).map(|cost| format!(", and cost {} in all", decimal(cost)));
        page.line(format_args!(
            "The nodes went from {first} to {last} with a peak of {peak}{}.",
            cost.unwrap_or_default()
        ));
    }
    for (record, duration, _, cost) in upgrade_rows(timeline) {
        let (done, all, time) = (grouped(record.upgraded), counted(record.nodes, "node"), clock(duration));
        let cost = cost.map(|cost| format!(", at an extra cost of {}", decimal(cost))).unwrap_or_default();
        let end = record.failure.map(|why| format!(", and failed: {why}")).unwrap_or(cost);
        page.line(format_args!("The upgrade replaced {done} of {all} in {time}{end}."));
    }
}

fn write(simulated: &Simulated, page: &mut Page) {
    let Simulated { timeline, workloads, .. } = simulated;
    let mut touched: Vec<_> =
        workloads.iter().filter(|row| row.has_failed || timeline.history.readiness.contains_key(&row.family)).collect();
    touched.sort_by_key(|row| (!row.ends_worse(), std::cmp::Reverse(row.downtime)));
    let worse = touched.iter().filter(|row| row.ends_worse()).count();
    let downtimes = Vec::from_iter(touched.iter().filter_map(|row| row.downtime));
    let mut verdict = Vec::from_iter(downtimes.iter().max().map(|longest| {
        let time = if longest.is_zero() { String::new() } else { format!(" for up to {}", clock(*longest)) };
        format!("{} fell to zero Ready pods{time}", counted(downtimes.len(), "workload"))
    }));
    match worse {
        0 if verdict.is_empty() => verdict.push("no workload is less ready than it began".into()),
        0 => {}
        _ => verdict.push(format!("{} less ready than at the start", counted(worse, "workload"))),
    }
    let upgrades = unfinished_upgrades(timeline);
    verdict.extend((upgrades > 0).then(|| format!("{} unfinished", counted(upgrades, "upgrade"))));
    verdict.extend(
        (!timeline.unplaced.is_empty()).then(|| format!("{} unplaced", counted(timeline.unplaced.len(), "pod"))),
    );
    verdict.extend(
        (timeline.blocked_drains > 0).then(|| format!("{} unfinished", counted(timeline.blocked_drains, "drain"))),
    );
    verdict.extend(
        (timeline.rejected_writes > 0).then(|| format!("{} rejected", counted(timeline.rejected_writes, "write"))),
    );
    page.line(format_args!("After {}: {}.", clock(timeline.end), verdict.join(", ")));
    show_nodes(timeline, page);
    show_events(&timeline.history.events, page);

    let mut causes = BTreeMap::<_, Vec<_>>::new();
    evictions(timeline)
        .into_iter()
        .for_each(|((family, reason), pods)| causes.entry(family).or_default().push(format!("{pods} {reason}")));
    let row = |row: &&WorkloadRow| {
        let [desired, first, lowest, last] =
            [row.desired, row.ready[0], row.ready[1], row.ready[2]].map(|count| count.to_string());
        let rollout = row.rollout.as_ref().map_or("", Rollout::name).to_owned();
        [
            row.family.to_string(),
            desired,
            first,
            lowest,
            last,
            row.downtime.map(clock).unwrap_or_default(),
            causes.get(&row.family).map(|it| it.join(", ")).unwrap_or_default(),
            rollout,
        ]
    };
    page.gap();
    page.grid(
        "workloads",
        ["workload", "desired", "ready", "lowest", "at end", "down for", "evictions", "rollout"],
        touched.iter().map(row),
    );
}

/// Events of one instant that differ only in their pod or node share a line.
fn show_events(events: &[Record], page: &mut Page) {
    let mut lines = Vec::<(&Record, usize)>::new();
    for event in events {
        if lines.get(LINES).is_some_and(|(first, _)| first.time < event.time) {
            break;
        }
        let family = |it: &'_ Record| it.subject.as_ref().map(|subject| subject.family.clone());
        let is_like = |it: &Record| {
            it.kind == event.kind
                && family(it) == family(event)
                && (it.subject.is_some() || it.message == event.message)
        };
        let same = lines
            .iter_mut()
            .rev()
            .take_while(|(first, _)| first.time == event.time)
            .take(LINES)
            .find(|(first, _)| is_like(first));
        match same {
            Some((_, count)) => *count += 1,
            None => lines.push((event, 1)),
        }
    }
    let row = |&(event, count): &(&Record, usize)| {
        let more = if count > 1 { format!(" +{}", grouped(count - 1)) } else { String::new() };
        let node = event.node.as_ref().map(Text::to_string).unwrap_or_default();
        let (what, node) = match &event.subject {
            Some(subject) => (format!("{}/{}{more}", subject.family.namespace, subject.name), node),
            None => (format!("{node}{more}"), String::new()),
        };
        vec![clock(event.time), format!("{:?}", event.kind), what, node, event.message.to_string()]
    };
    if !lines.is_empty() {
        page.gap();
        page.columns(
            ["time", "event", "of", "node", "why"].map(String::from).into(),
            lines.iter().take(LINES).map(row).collect(),
        );
        page.more("events", events.len() - lines.iter().take(LINES).map(|(_, count)| count).sum::<usize>());
    }
}

/// `5m50s`.
pub(super) fn clock(time: Time) -> String {
    let (minutes, seconds) = (time.as_secs() / 60, (time.as_millis() % 60_000) as f64 / 1000.0);
    match (minutes / 60, minutes % 60) {
        (0, 0) => format!("{seconds}s"),
        (0, minutes) => format!("{minutes}m{seconds:02}s"),
        (hours, minutes) => format!("{hours}h{minutes:02}m{seconds:02}s"),
    }
}

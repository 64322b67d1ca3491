//! The short answer to `place`: the verdict, what failed and why, where the rest went, and how full the cluster is.

use std::collections::BTreeMap;

use ahash::{AHashMap, AHashSet};

use super::groups::{Counts, Group, Groups, is_unplaced};
use crate::cluster::Snapshot;
use crate::control::{Placement, PodRecord, Status};
use crate::model::RejectedWrite;
use crate::plan::fixes::fixes;
use crate::report::cluster::show_requests;
use crate::report::{Page, SHOWN, counted, grouped};
use crate::schedule::Placer;

/// More zones than this are counted, and not named.
const NAMED_ZONES: usize = 4;

pub(super) fn write(placement: &Placement, page: &mut Page) {
    let snapshot = &placement.world.snapshot;
    let all = Groups::of(placement);
    let groups = Vec::from_iter((0..all.len()).map(|at| all.get(at)));
    page.line(verdict(placement, &groups));
    let (failing, harmless): (Vec<_>, Vec<_>) =
        groups.iter().flat_map(setbacks).partition(|setback| setback.first.fails);
    let (earlier, others): (Vec<_>, Vec<_>) = harmless.into_iter().partition(|setback| setback.first.preexisting);
    let (preempted, unplaced): (Vec<_>, Vec<_>) =
        failing.into_iter().chain(others).partition(|setback| setback.first.status == Status::Preempted);
    show_rejected_writes(&placement.rejected, page);
    show_setbacks("Not placed", &unplaced, snapshot, page);
    show_stalls(&groups, page);
    show_setbacks("Preempted", &preempted, snapshot, page);
    show_setbacks("Pending before, which does not count without --strict", &earlier, snapshot, page);
    show_workloads(placement, &groups, page);
    show_requests(snapshot, page);
}

fn verdict(placement: &Placement, groups: &[Group]) -> String {
    let counts = Counts::of(&placement.pods);
    let nodes = counted(placement.world.snapshot.node_count(), "node");
    let mut clauses = vec![match (counts.placed, counts.unplaced()) {
        (0, 0) => format!("No pods to place on {nodes}"),
        (placed, 0) => format!("{} placed on {nodes}", counted(placed, "pod")),
        (placed, unplaced) => format!("{} of {} placed on {nodes}", grouped(placed), counted(placed + unplaced, "pod")),
    }];
    let others = [
        (counts.unschedulable, "unschedulable"),
        (counts.rejected, "rejected"),
        (counts.skipped, "skipped"),
        (counts.preempted, "preempted"),
        (counts.removed, "removed"),
    ];
    clauses.extend(
        others.iter().filter(|(count, _)| *count > 0).map(|(count, fate)| format!("{} {fate}", grouped(*count))),
    );
    let stalled = groups.iter().filter(|group| group.stall().is_some()).count();
    clauses.extend((stalled > 0).then(|| format!("{} stalled", counted(stalled, "rollout"))));
    let rejected = placement.rejected.len();
    clauses.extend((rejected > 0).then(|| format!("{} rejected", counted(rejected, "write"))));
    clauses.join(", ") + "."
}

/// Pods of one group that met the same fate.
struct Setback<'a> {
    group: &'a Group<'a>,
    first: &'a PodRecord,
    count: usize,
}

fn setbacks<'a>(group: &'a Group<'a>) -> Vec<Setback<'a>> {
    let (mut setbacks, mut positions) = (Vec::new(), AHashMap::new());
    for record in group.records().filter(|record| is_unplaced(record.status) || record.status == Status::Preempted) {
        // Replicas fail alike, though a message may name its own pod. Bare pods are alike only if their messages are.
        let cause = record.message().filter(|_| group.is_bare() && record.status != Status::Preempted);
        let position = *positions.entry((record.status.name(), record.preexisting, cause)).or_insert_with(|| {
            setbacks.push(Setback { group, first: record, count: 0 });
            setbacks.len() - 1
        });
        setbacks[position].count += 1;
    }
    setbacks
}

fn show_setbacks(heading: &str, setbacks: &[Setback<'_>], snapshot: &Snapshot, page: &mut Page) {
    if !setbacks.is_empty() {
        page.heading(heading);
    }
    let mut placer = Placer::new(snapshot.clone(), &Default::default());
    for &Setback { group, first, count } in setbacks.iter().take(SHOWN) {
        let pod = first.pod(snapshot);
        let more = if count > 1 { format!(" and {} more", grouped(count - 1)) } else { String::new() };
        let subject =
            if group.is_bare() { format!("Pod {}", pod.key()) } else { format!("{}, pod {}", title(group), pod.name) };
        page.indented(1, format_args!("{subject}{more}: {}", first.status.name()));
        match (first.preempted_by(), first.message()) {
            (Some(preemptor), _) => {
                page.indented(
                    2,
                    format_args!("to make room for {preemptor} on {}", pod.node.as_deref().unwrap_or("its node")),
                );
            }
            (None, Some(message)) => page.indented(2, message),
            (None, None) => {}
        }
        if first.status == Status::Unschedulable {
            fixes(&mut placer, pod, 1).iter().for_each(|fix| page.indented(2, format_args!("hint: {fix}")));
        }
    }
    page.more("pods", setbacks.iter().skip(SHOWN).map(|setback| setback.count).sum());
}

fn show_stalls(groups: &[Group], page: &mut Page) {
    let stalls: Vec<_> = groups.iter().filter_map(|group| Some((group, group.stall()?))).collect();
    if !stalls.is_empty() {
        page.heading("Stalled rollouts");
    }
    for (group, reason) in stalls.iter().take(SHOWN) {
        page.indented(1, title(group));
        page.indented(2, reason);
    }
    page.more("workloads", stalls.len().saturating_sub(SHOWN));
}

fn show_rejected_writes(rejected: &[RejectedWrite], page: &mut Page) {
    if !rejected.is_empty() {
        page.heading("Rejected by the API server");
    }
    rejected.iter().take(SHOWN).for_each(|write| page.indented(1, &write.message));
    page.more("writes", rejected.len().saturating_sub(SHOWN));
}

fn title(group: &Group) -> String {
    format!("{} {}/{}", group.kind, group.namespace, group.name)
}

/// Those with pods that were not placed come first.
fn show_workloads(placement: &Placement, groups: &[Group], page: &mut Page) {
    let counted = groups.iter().map(|group| (group, Counts::of(group.records())));
    let mut changed: Vec<_> =
        counted.filter(|(_, counts)| counts.placed + counts.unplaced() + counts.removed > 0).collect();
    changed.sort_by_key(|(_, counts)| counts.unplaced() == 0);
    let row = |(group, counts): (&Group, Counts)| {
        let (nodes, zones) = spread(placement, group);
        let name = if group.is_bare() {
            "(bare pods)".to_owned()
        } else {
            format!("{}/{}", group.kind.to_lowercase(), group.name)
        };
        let mut notes = Vec::from_iter(group.rollout().map(|it| format!("rollout {}", it.name().to_lowercase())));
        notes.extend((counts.removed > 0).then(|| format!("{} removed", grouped(counts.removed))));
        let placed = format!("{}/{}", grouped(counts.placed), grouped(counts.placed + counts.unplaced()));
        [group.namespace.to_string(), name, placed, grouped(nodes), zones, notes.join(", ")]
    };
    page.gap();
    page.grid(
        "workloads",
        ["namespace", "workload", "placed", "nodes", "zones", "notes"],
        changed.into_iter().map(row),
    );
}

/// How many nodes took the group's pods, and how many pods each zone took.
fn spread(placement: &Placement, group: &Group) -> (usize, String) {
    let snapshot = &placement.world.snapshot;
    let (mut nodes, mut zones) = (AHashSet::new(), BTreeMap::<_, usize>::new());
    let placed = group.records().filter(|record| record.status == Status::Placed);
    for node in placed.filter_map(|record| snapshot.find_node(record.glance(snapshot).node_name()?)) {
        nodes.insert(node);
        if let Some(zone) = snapshot.node(node).zone() {
            *zones.entry(zone).or_default() += 1;
        }
    }
    let named = || zones.iter().map(|(zone, pods)| format!("{zone}={pods}")).collect::<Vec<_>>().join(" ");
    (nodes.len(), if zones.len() > NAMED_ZONES { counted(zones.len(), "zone") } else { named() })
}

//! The cluster's size and cost over time, and how long each workload had nothing Ready.

use std::collections::{BTreeMap, BTreeSet};

use super::clock::Time;
use super::history::History;
use crate::cluster::{Change, Draft, Snapshot};
use crate::control::catalog::Catalog;
use crate::control::{Family, desired_replicas};
use crate::error::Warnings;
use crate::model::{Autoscaler, Node, Workload};

/// Costs are summed in whole billionths, so that a node which comes and goes leaves no trace.
const BILLION: f64 = 1e9;

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Sample {
    pub time: Time,
    pub nodes: usize,
    /// All that have not finished, the pending ones among them.
    pub pods: usize,
    pub pending: usize,
    /// By the hour; `None` without prices.
    pub cost: Option<f64>,
}

#[derive(Default)]
pub struct Totals {
    /// At the start, and after each instant that changed something.
    pub samples: Vec<Sample>,
    /// For each workload that has fallen to no Ready pod, how long that lasted, and since when it does.
    downtime: BTreeMap<Family, (Time, Option<Time>)>,
    down: BTreeSet<Family>,
    /// Something has changed how many pods some workload wants, and how many had been deleted when that was last asked.
    is_rescaled: bool,
    deleted: usize,
    finished: usize,
    cost: i128,
    cursor: u64,
}

impl Totals {
    pub fn new(draft: &Draft, catalog: &Catalog, warnings: &mut Warnings) -> Self {
        let finished = draft.pods().filter(|(_, pod)| pod.status.phase.is_finished()).count();
        if catalog.has_prices()
            && let Some((_, node)) = draft.nodes().find(|(_, node)| catalog.price_of(node).is_none())
        {
            warnings.raise("no-price", "node", || format!("nodes such as {} have no price, and cost 0", node.name));
        }
        let mut totals = Self { finished, cost: sum(draft, catalog), cursor: draft.journal().end(), ..Self::default() };
        totals.sample(Time::ZERO, draft, catalog);
        totals
    }

    pub fn sample(&mut self, time: Time, draft: &Draft, catalog: &Catalog) {
        match draft.journal().read(&mut self.cursor) {
            Some([]) if !self.samples.is_empty() && self.samples[self.samples.len() - 1].pods == self.pods(draft) => {
                return;
            }
            Some(changes) => {
                let scales = |it: &Change| it.object::<Workload>().is_some() || it.object::<Autoscaler>().is_some();
                self.is_rescaled |= changes.iter().any(scales);
                for change in changes.iter().filter_map(|it| if let Change::Node(it) = it { Some(it) } else { None }) {
                    let [before, after] =
                        [&change.before, &change.after].map(|it| it.as_ref().map(|it| price(it, catalog)));
                    self.cost += after.unwrap_or(0) - before.unwrap_or(0);
                }
            }
            None => (self.cost, self.is_rescaled) = (sum(draft, catalog), true),
        }
        let cost = catalog.has_prices().then(|| self.cost as f64 / BILLION);
        let sample =
            Sample { time, nodes: draft.node_count(), pods: self.pods(draft), pending: draft.pending().len(), cost };
        // Of one instant only the end is kept, and a peak of nodes within it.
        if matches!(self.samples[..], [.., before, last] if last.time == time && last.nodes <= before.nodes.max(sample.nodes))
        {
            self.samples.pop();
        }
        if self.samples.last().is_none_or(|last| Sample { time, ..*last } != sample) {
            self.samples.push(sample);
        }
    }

    fn pods(&self, snapshot: &Snapshot) -> usize {
        snapshot.pod_count().saturating_sub(self.finished)
    }

    /// A workload that wants no pod is not down, and neither is a Job, which serves nobody.
    pub fn follow_readiness(&mut self, now: Time, history: &mut History, snapshot: &Snapshot) {
        let (emptied, mut due) = (std::mem::take(&mut history.emptied), std::mem::take(&mut history.refilled));
        let wants_pods = |family: &Family| {
            !matches!(family.kind.as_str(), "Job" | "CronJob")
                && !history.deleted.contains(family)
                && family.workload(snapshot).is_none_or(|workload| desired_replicas(snapshot, workload) > 0)
        };
        for family in emptied.into_iter().filter(wants_pods) {
            let (_, since) = self.downtime.entry(family.clone()).or_default();
            if since.is_none() {
                *since = Some(now);
                self.down.insert(family);
            }
        }
        let is_ready =
            |family: &Family| history.readiness[family].samples.last().is_some_and(|(_, ready, _)| *ready > 0);
        if std::mem::take(&mut self.is_rescaled)
            | (std::mem::replace(&mut self.deleted, history.deleted.len()) != self.deleted)
        {
            due = self.down.iter().cloned().collect();
        }
        due.retain(|family| self.down.contains(family) && (is_ready(family) || !wants_pods(family)));
        for family in due {
            self.down.remove(&family);
            self.downtime.entry(family).and_modify(|(total, since)| *total += now - since.take().unwrap_or(now));
        }
    }

    /// `None` if it never fell to no Ready pod. It is zero if a new one was Ready in the same instant.
    pub fn downtime(&self, family: &Family, end: Time) -> Option<Time> {
        self.downtime.get(family).map(|(total, since)| *total + end.saturating_sub(since.unwrap_or(end)))
    }

    pub fn peak_nodes(&self, from: Time, to: Time) -> usize {
        let first = self.samples.partition_point(|it| it.time < from).saturating_sub(1);
        self.samples[first..].iter().take_while(|it| it.time <= to).map(|it| it.nodes).max().unwrap_or(0)
    }

    /// What the nodes cost from the start to `end`.
    pub fn total_cost(&self, end: Time) -> Option<f64> {
        let ends = self.samples.iter().skip(1).map(|it| it.time).chain([end]);
        let hours = |from: Time, to: Time| to.min(end).saturating_sub(from).as_secs_f64() / 3600.0;
        self.samples.iter().zip(ends).map(|(it, to)| Some(it.cost? * hours(it.time, to))).sum()
    }
}

fn price(node: &Node, catalog: &Catalog) -> i128 {
    catalog.has_prices().then(|| catalog.price_of(node)).flatten().map_or(0, |it| (it * BILLION).round() as i128)
}

fn sum(snapshot: &Snapshot, catalog: &Catalog) -> i128 {
    snapshot.nodes().map(|(_, node)| price(node, catalog)).sum()
}

//! What is taken of each pool and each quota: before a change, at its peak, and after it.

use std::collections::{BTreeMap, BTreeSet};

use crate::admission::{QuotaUsage, quota_usage, quota_usage_in};
use crate::cluster::{NodeId, Snapshot};
use crate::model::{Text, names};

/// In cores, bytes or objects.
#[derive(Clone, Default)]
pub struct Level {
    /// Empty for a pool.
    pub namespace: Text,
    /// Empty for the nodes that are in no pool.
    pub name: Text,
    pub resource: Text,
    pub before: f64,
    pub peak: f64,
    pub after: f64,
    /// What is allocatable, or `hard`: before and after.
    pub capacity: [f64; 2],
}

impl Level {
    pub fn moves(&self) -> bool {
        self.before != self.after || self.peak != self.before || self.capacity[0] != self.capacity[1]
    }
}

/// By namespace, name and resource: what is taken, and how much there is.
type Reading = BTreeMap<[Text; 3], [f64; 2]>;

/// Follows a cluster whose nodes stay as they are.
pub struct Meter {
    pools: Pools,
    /// Those in which a workload has changed. In the others, no quota has a peak of its own.
    namespaces: BTreeSet<Text>,
    peaks: [Reading; 2],
}

impl Meter {
    pub fn new(before: &Snapshot, changed: &Snapshot) -> Self {
        let namespaces = changed.workloads().filter(|it| !before.has(*it)).map(|it| it.key.namespace.clone()).collect();
        Self { pools: Pools::of(changed), namespaces, peaks: Default::default() }
    }

    pub fn watch(&mut self, snapshot: &Snapshot) {
        let quotas = of_quotas(self.namespaces.iter().flat_map(|namespace| quota_usage_in(snapshot, namespace)));
        for (peaks, reading) in self.peaks.iter_mut().zip([self.pools.read(snapshot), quotas]) {
            for (key, [taken, _]) in reading {
                let [peak, _] = peaks.entry(key).or_default();
                *peak = peak.max(taken);
            }
        }
    }

    /// The pools and the quotas, each with the largest change first.
    pub fn levels(self, before: &Snapshot, after: &Snapshot) -> [Vec<Level>; 2] {
        let [mut pools, quotas] = [
            levels([before, after].map(|it| Pools::of(it).read(it)), &self.peaks[0]),
            levels([before, after].map(|it| of_quotas(quota_usage(it))), &self.peaks[1]),
        ];
        pools.retain(|it| it.peak > 0.0 || it.resource == "cpu" || it.resource == "memory");
        [pools, quotas]
    }
}

fn levels([before, after]: [Reading; 2], peaks: &Reading) -> Vec<Level> {
    let level = |key: &[Text; 3]| {
        let [[before, had], [peak, _], [after, has]] =
            [&before, peaks, &after].map(|reading| reading.get(key).copied().unwrap_or_default());
        let [namespace, name, resource] = key.clone();
        Level { namespace, name, resource, before, peak: peak.max(before).max(after), after, capacity: [had, has] }
    };
    let mut levels = Vec::from_iter(BTreeSet::from_iter(before.keys().chain(after.keys())).into_iter().map(level));
    let change = |it: &Level| (it.peak - it.before.min(it.after)) / it.capacity[0].max(it.capacity[1]).max(1e-9);
    levels.sort_by(|one, other| change(other).total_cmp(&change(one)));
    levels
}

fn of_quotas(lines: impl IntoIterator<Item = QuotaUsage>) -> Reading {
    let entry = |it: QuotaUsage| {
        ([it.namespace, it.name, it.resource], [it.used, it.hard].map(|amount| amount.milli() as f64 / 1000.0))
    };
    lines.into_iter().map(entry).collect()
}

struct Pools {
    nodes: BTreeMap<Text, Vec<NodeId>>,
    resources: Vec<Text>,
}

impl Pools {
    fn of(snapshot: &Snapshot) -> Self {
        let mut nodes = BTreeMap::<Text, Vec<NodeId>>::new();
        for (id, node) in snapshot.nodes() {
            let pool = names::POOL_LABELS.iter().find_map(|key| node.labels.get(key));
            nodes.entry(pool.cloned().unwrap_or_default()).or_default().push(id);
        }
        Self { nodes, resources: snapshot.resources() }
    }

    fn read(&self, snapshot: &Snapshot) -> Reading {
        let pairs = self.nodes.iter().flat_map(|pool| self.resources.iter().map(move |resource| (pool, resource)));
        let entry = |((pool, nodes), resource): ((&Text, &Vec<NodeId>), &Text)| {
            let amounts = nodes.iter().map(|id| snapshot.usage(*id).of(resource));
            let sums = amounts.fold([0.0; 2], |[taken, all], it| [taken + it.1 as f64, all + it.0 as f64]);
            let unit = if resource == "cpu" { 1000.0 } else { 1.0 };
            ([Text::new(), pool.clone(), resource.clone()], sums.map(|sum| sum / unit))
        };
        pairs.map(entry).collect()
    }
}

//! When are we full, and what do we buy each month? Each month is a `grow` of the cluster that the last one left.

mod demand;

use std::collections::BTreeMap;

pub use demand::Rate;
use demand::{Trend, trends};

use super::cost::bill;
use super::goal::Goal;
use super::grow::{Fleet, Growth, grow};
use crate::control::catalog::{Catalog, Offer};
use crate::control::{self, Family, Status, World, autoscaler_of};
use crate::error::{Error, Result, Warnings};
use crate::model::{Request, Text, Workload};
use crate::runtime::Runtime;

const MOST_MONTHS: usize = 120;

pub struct Outlook {
    pub months: usize,
    pub rates: Vec<Rate>,
    pub goal: Goal,
    pub fleet: Fleet,
    /// Otherwise each node costs 1.
    pub is_priced: bool,
}

/// The cluster once that month's nodes are there.
pub struct Month {
    pub number: usize,
    /// Cpu and memory in the scheduler's units, with the pods that found no node.
    pub requested: [f64; 2],
    pub allocatable: [f64; 2],
    pub pods: usize,
    pub unplaced: usize,
    pub nodes: usize,
    pub cost: f64,
    pub bought: Vec<(Offer, usize)>,
}

pub struct Forecast {
    /// As the last month leaves it.
    pub world: World,
    pub months: Vec<Month>,
    pub trends: Vec<Trend>,
    pub cost_before: f64,
    /// Without them each node costs 1.
    pub prices: Option<Catalog>,
    /// The first month that today's nodes fall short, and why.
    pub full: Option<(usize, Text)>,
    /// What no purchase helps, each with its first month and why.
    pub unfixable: BTreeMap<Family, (usize, Text)>,
    pub lacks_reserve: bool,
}

pub fn forecast(today: &World, mut catalog: Catalog, outlook: &Outlook, runtime: &Runtime) -> Result<Forecast> {
    if !(1..=MOST_MONTHS).contains(&outlook.months) || outlook.rates.is_empty() {
        return Err(Error::usage(format!("a forecast needs a growth, and from 1 to {MOST_MONTHS} months")));
    }
    let (mut warnings, prices) = (Warnings::default(), outlook.is_priced.then(|| catalog.clone()));
    let cost = |world: &World, warnings: &mut Warnings| match &prices {
        Some(catalog) => bill(&world.snapshot, catalog, warnings),
        None => world.snapshot.node_count() as f64,
    };
    let mut it = Forecast {
        world: today.clone(),
        months: Vec::new(),
        trends: trends(&today.snapshot, &outlook.rates, &mut warnings)?,
        cost_before: cost(today, &mut warnings),
        prices: prices.clone(),
        full: None,
        unfixable: BTreeMap::new(),
        lacks_reserve: false,
    };
    // A rate that runs past the limit on pods is refused before any month is worked out.
    for mut trend in trends(&today.snapshot, &outlook.rates, &mut warnings)? {
        trend.advance_to(outlook.months)?;
    }
    for number in 0..=outlook.months {
        runtime.progress("forecasting", number, outlook.months + 1)?;
        let grown = it.demand_in(number, today, &mut warnings)?;
        let growth = grow(&grown, catalog, &outlook.goal, outlook.fleet, runtime)?;
        let is_worse = it.months.first().is_some_and(|first| growth.unfixable.len() > first.unplaced);
        if it.full.is_none() && (growth.nodes_added() > 0 || growth.lacks_reserve || is_worse) {
            it.full = Some((number, it.cause(&grown, &growth, &outlook.goal, runtime)?));
        }
        for (pod, why) in &growth.unfixable {
            it.unfixable.entry(Family::of(&growth.world.snapshot, pod)).or_insert_with(|| (number, why.clone()));
        }
        it.lacks_reserve |= growth.lacks_reserve;
        it.months.push(Month::new(number, &growth, cost(&growth.world, &mut warnings)));
        catalog = growth.catalog.after(&growth.purchase);
        catalog.name_nodes_for(&growth.world.snapshot);
        it.world = growth.world;
    }
    it.world.warnings.merge(&warnings);
    Ok(it)
}

impl Forecast {
    pub fn is_met(&self) -> bool {
        self.unfixable.is_empty() && !self.lacks_reserve
    }

    /// Last month's cluster with this month's replicas.
    fn demand_in(&mut self, month: usize, today: &World, warnings: &mut Warnings) -> Result<World> {
        self.trends.iter_mut().try_for_each(|trend| trend.advance_to(month))?;
        let mut scaled = Vec::new();
        for it in self.trends.iter().flat_map(|trend| &trend.workloads).filter(|_| month > 0) {
            let workload = self.world.snapshot.workload(&it.key).filter(|held| held.replicas != Some(it.replicas));
            scaled.extend(workload.map(|held| Workload { replicas: Some(it.replicas), ..Workload::clone(held) }));
            let most =
                today.snapshot.workload(&it.key).and_then(|it| Some(autoscaler_of(&today.snapshot, it)?.max_replicas));
            if let Some(most) = most.filter(|most| it.replicas > *most) {
                warnings.raise("autoscaler-maximum", &it.key.to_string(), || {
                    format!("{} passes its autoscaler's maximum of {most} in month {month}: raise it by then", it.key)
                });
            }
        }
        Ok(self.world.revise(scaled))
    }

    /// Why the cluster in `grown` falls short. Pods that no node would help even today are old news.
    fn cause(&self, grown: &World, growth: &Growth, goal: &Goal, runtime: &Runtime) -> Result<Text> {
        let placement = control::place(grown.clone(), &Default::default(), runtime)?;
        let snapshot = &placement.world.snapshot;
        let stuck = Vec::from_iter(growth.unfixable.iter().map(|(pod, _)| Family::of(&growth.world.snapshot, pod)));
        let failed = placement.pods.iter().filter(|it| !matches!(it.status, Status::Placed | Status::Removed));
        let failed = failed.map(|record| (Family::of(snapshot, record.pod(snapshot)), record));
        let first = failed.min_by_key(|(family, _)| (self.unfixable.contains_key(family), stuck.contains(family)));
        let is_explained =
            first.as_ref().is_some_and(|(family, _)| growth.nodes_added() == 0 || !stuck.contains(family));
        let has_nodes = snapshot.node_count() > 0;
        let objection = if is_explained || !has_nodes { None } else { goal.objection(&placement.world, runtime)? };
        let of_pod = first.map(|(family, record)| match record.message() {
            Some(message) => arcstr::format!("{family}: {message}"),
            None => arcstr::format!("{family}: a pod is {}", record.status.name()),
        });
        Ok(objection.or(of_pod).unwrap_or_else(|| "the nodes fall short".into()))
    }
}

impl Month {
    fn new(number: usize, growth: &Growth, cost: f64) -> Self {
        let (snapshot, catalog) = (&growth.world.snapshot, &growth.catalog);
        let unplaced = growth.unfixable.iter().map(|(pod, _)| Request::of(pod.spec()));
        let total = |of: &dyn Fn(_) -> i64| snapshot.nodes().map(|(id, _)| of(id) as f64).fold(0.0, |sum, it| sum + it);
        let requested = |name| {
            total(&|id| snapshot.requested(id, name)) + unplaced.clone().map(|it| it.get(name) as f64).sum::<f64>()
        };
        Self {
            number,
            requested: ["cpu", "memory"].map(requested),
            allocatable: ["cpu", "memory"].map(|name| total(&|id| snapshot.allocatable(id, name))),
            pods: total(&|id| snapshot.requested(id, "pods")) as usize + growth.unfixable.len(),
            unplaced: growth.unfixable.len(),
            nodes: snapshot.node_count(),
            cost,
            bought: catalog.bought(&growth.purchase).map(|(at, count)| (catalog.offers[at].clone(), count)).collect(),
        }
    }
}

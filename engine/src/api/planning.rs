//! What a planner hands over: a diff, a bill and a forecast.

use std::collections::BTreeSet;

use super::capacity::test;
use super::catalog::CatalogOptions;
use super::{Cluster, LoadOptions, direct};
use crate::control::{self, Family, Placement, Status, World};
use crate::error::{Error, Result, Warnings};
use crate::input::Source;
use crate::input::table::TableSource;
use crate::model::{HelmAction, Object};
use crate::options::options;
use crate::plan::audit::Severity;
use crate::plan::cost::{Grouping, costs};
use crate::plan::diff::{at_rest, diff};
use crate::plan::forecast::{Outlook, forecast};
use crate::plan::goal::Goal;
use crate::plan::grow::Fleet;
use crate::plan::observed::{Observed, read_series};
use crate::report::{self, Report};

options! {
    /// What [`Cluster::diff`] and [`Cluster::compare`] compare with, and how they judge.
    pub struct DiffOptions {
        /// The release before this one. It is applied first, and what it has and the new one lacks is deleted.
        base: Vec<Source>,
        /// The namespace of the releases' objects that name none.
        namespace: Option<String>,
        /// The least severity of a new finding that turns the answer to no. The default is a warning.
        fail_on: Severity,
        /// Prices, for the costs before and after.
        catalog: CatalogOptions,
    }
}

options! {
    /// How [`Cluster::cost`] groups pods, and what they use.
    pub struct CostOptions {
        /// `namespace`, which is the default, `workload` or `label:KEY`.
        by: String = "namespace".into(),
        /// Observed use, as in [`AuditOptions::usages`](super::AuditOptions::usages).
        usages: Vec<TableSource>,
    }
}

options! {
    /// What [`Cluster::forecast`] may buy, and what must hold each month. Each means what it does in
    /// [`GrowOptions`](super::GrowOptions).
    pub struct ForecastOptions {
        /// Without one, the cluster's own kinds of node are copied, at price 1.
        catalog: CatalogOptions,
        /// Keeps each month's purchase even over the zones.
        balance_zones: bool,
        /// A label, any one value of which must be losable.
        survive: Option<String>,
        /// With `survive`, the nodes are deleted and do not fall silent.
        remove: bool,
        /// With `survive`, every budget and one replica of each workload are enough.
        available: bool,
        /// The share of cpu and of memory to keep free, from 0 up to 1.
        reserve: f64,
        /// Packs as tightly as the filters allow.
        pack: bool,
    }
}

impl Cluster {
    /// What does the release in `head` change?
    ///
    /// The report has the tables `workloads`, `pools`, `quotas`, `troubles`, `findings` and `zones`. It is ok unless
    /// [`place`](Self::place) would say no for a cause that is new, or a new finding is severe enough.
    pub fn diff(&self, head: impl IntoIterator<Item = impl Into<Source>>, options: &DiffOptions) -> Result<Report> {
        let (head, mut warnings) = (Vec::from_iter(head.into_iter().map(Into::into)), Warnings::default());
        let namespace = options.namespace.clone().or(self.namespace.clone());
        let reading = LoadOptions { namespace, ..LoadOptions::default() };
        let mut read =
            |sources| self.read(sources, &reading, &mut warnings).map(|it| it.into_iter().flatten().collect());
        let mut base: Vec<_> = if options.base.is_empty() { Vec::new() } else { read(&options.base)? };
        let mut head = read(&head)?;
        let cluster = self.directing(&mut head);
        // The base's hooks ran long ago, and what follows a base is an upgrade.
        base.retain(|object| !matches!(object, Object::Release(_)));
        if !options.base.is_empty() {
            direct(&mut head, HelmAction::Upgrade);
        }
        let kept = BTreeSet::from_iter(head.iter().map(Family::of_object));
        let gone = Vec::from_iter(base.iter().map(Family::of_object).filter(|object| !kept.contains(object)));
        let before = cluster.changed(|world| world.apply_parts(vec![base], &self.runtime))?.at_rest()?;
        let changed = before.world.delete(&gone).apply_parts(vec![head], &self.runtime)?;
        self.differ(&before, changed, false, options, warnings)
    }

    /// The report of [`diff`](Self::diff), from this cluster to `other`. Both are placed first.
    pub fn compare(&self, other: &Self, options: &DiffOptions) -> Result<Report> {
        if !options.base.is_empty() {
            return Err(Error::usage("a comparison of two clusters has no base: apply it to the first"));
        }
        other.world.require_nodes()?;
        self.differ(&self.at_rest()?, other.world.clone(), true, options, Warnings::default())
    }

    fn at_rest(&self) -> Result<Placement> {
        self.world.require_nodes()?;
        at_rest(&self.world, &self.runtime)
    }

    fn differ(
        &self,
        before: &Placement,
        changed: World,
        is_strict: bool,
        options: &DiffOptions,
        mut warnings: Warnings,
    ) -> Result<Report> {
        let catalog = options.catalog.priced(&before.world.snapshot, &mut warnings)?;
        let diff = diff(before, changed, is_strict, catalog.as_ref(), &self.runtime)?;
        Ok(self.finish(report::diff::report(diff, options.fail_on).with_warnings(&warnings)))
    }

    /// Who spends what, once whatever is pending is placed? Costs are by the hour.
    ///
    /// The report has the tables `costs` and `nodes`. What the groups request and what is idle add up to the total.
    pub fn cost(&self, catalog: impl Into<CatalogOptions>, options: &CostOptions) -> Result<Report> {
        self.world.require_nodes()?;
        let (by, mut warnings) = (options.by.parse::<Grouping>()?, Warnings::default());
        let catalog = catalog.into().priced(&self.world.snapshot, &mut warnings)?;
        let catalog = catalog.ok_or_else(|| Error::usage("cost needs prices: give --catalog or --prices"))?;
        if self.world.snapshot.nodes().all(|(_, node)| catalog.price_of(node).is_none()) {
            return Err(Error::input("no node's label node.kubernetes.io/instance-type names a type that has a price"));
        }
        let series = read_series(&options.usages, self.namespace(), &mut warnings)?;
        let Placement { world, pods, .. } = control::place(self.world.clone(), &Default::default(), &self.runtime)?;
        let mut unplaced = pods.iter().filter(|it| !matches!(it.status, Status::Placed | Status::Removed));
        if let Some(pod) = unplaced.next().map(|record| record.pod(&world.snapshot).key()) {
            warnings.raise("unplaced-cost", "", || format!("pods such as {pod} have no node, and so cost nothing"));
        }
        let observed = (!series.is_empty()).then(|| Observed::new(&series, &world.snapshot, &mut warnings));
        let costs = costs(&world.snapshot, &catalog, &by, observed.as_ref(), &mut warnings);
        Ok(self.finish(report::cost::report(world, options.by.clone(), costs).with_warnings(&warnings)))
    }

    /// When is the cluster full, and what must be bought each month? Each of `growth` is a monthly rate such as `4%`,
    /// `shop=6%` or `shop/db=2%`.
    ///
    /// The report has the tables `months`, `add`, `workloads`, `unfixable` and `nodes`. It is ok unless some pod is
    /// beyond any node's help.
    pub fn forecast(
        &self,
        months: usize,
        growth: impl IntoIterator<Item = impl AsRef<str>>,
        options: &ForecastOptions,
    ) -> Result<Report> {
        let (it, mut warnings) = (options, Warnings::default());
        let survive = test(it.survive.clone(), it.remove, it.available, &mut warnings);
        let outlook = Outlook {
            months,
            rates: growth.into_iter().map(|rate| rate.as_ref().parse()).collect::<Result<_>>()?,
            goal: Goal { survive, reserve: it.reserve, packs: it.pack },
            fleet: Fleet { max_types: None, balances_zones: it.balance_zones },
            is_priced: it.catalog.has_prices(),
        };
        if it.catalog.types.is_none() {
            self.world.require_nodes()?;
        }
        let catalog = it.catalog.read(&self.world.snapshot, &mut warnings)?;
        let forecast = forecast(&self.world, catalog, &outlook, &self.runtime)?;
        Ok(self.finish(report::forecast::report(forecast).with_warnings(&warnings)))
    }
}

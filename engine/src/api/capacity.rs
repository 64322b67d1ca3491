//! How much more fits, what to add, and what can go.

use std::time::Duration;

use super::Cluster;
use crate::control::catalog::{Catalog, CatalogSource, Cloud};
use crate::error::{Error, Result, Warnings};
use crate::input::table::TableSource;
use crate::input::{self, Source};
use crate::options::options;
use crate::plan::cost::bill;
use crate::plan::goal::Goal;
use crate::plan::grow::{Fleet, grow};
use crate::plan::survive::Test;
use crate::plan::{headroom, shrink};
use crate::report::{Report, capacity};
use crate::simulate::{NODE_STARTUP, NodeAutoscaler, unused_groups, warn_of_node_startup};

options! {
    /// How [`Cluster::headroom`] reads the workloads to copy.
    pub struct HeadroomOptions {
        /// The namespace of those that name none.
        namespace: Option<String>,
    }
}

options! {
    /// What [`Cluster::grow`] may buy, and what must hold.
    pub struct GrowOptions {
        /// A table of node types, or a cloud's JSON list of them. Without one, the cluster's own kinds are copied.
        catalog: Option<TableSource>,
        /// A table of `type`, `region`, `on_demand` and `spot`. Without any prices, each copy costs 1.
        prices: Option<TableSource>,
        /// Whose prices and zones count. The default is the cluster's.
        region: Option<String>,
        /// Whose formula turns a nominal size into a node. The default comes from the types' names or the nodes' labels.
        cloud: Option<Cloud>,
        /// Buys spot nodes too, though no NodePool says so.
        spot: bool,
        /// The most types to buy.
        max_types: Option<usize>,
        /// Buys for no zone two nodes more than for another, of any one type or of all together.
        balance_zones: bool,
        /// A label, any one value of which must be losable afterwards.
        survive: Option<String>,
        /// With `survive`, as in [`SurviveOptions::remove`](super::SurviveOptions::remove).
        remove: bool,
        /// With `survive`, as in [`SurviveOptions::available`](super::SurviveOptions::available).
        available: bool,
        /// The share of cpu and of memory to keep free, from 0 up to 1.
        reserve: f64,
        /// Packs as tightly as the filters allow, as an autoscaler counts, and not as the profile would place.
        pack: bool,
        /// Gives what it would buy, with podfit's own answer as `best_cost`.
        autoscaler: Option<NodeAutoscaler>,
        /// The bounds of cluster-autoscaler's node groups, each as `NAME=MIN:MAX`.
        groups: Vec<String>,
        /// From a node's launch to its being Ready. The default is a minute.
        node_startup: Duration = NODE_STARTUP,
    }
}

options! {
    /// What must hold after [`Cluster::shrink`], and what nodes cost.
    pub struct ShrinkOptions {
        /// A label, any one value of which must still be losable.
        survive: Option<String>,
        /// With `survive`, as in [`SurviveOptions::remove`](super::SurviveOptions::remove).
        remove: bool,
        /// With `survive`, as in [`SurviveOptions::available`](super::SurviveOptions::available).
        available: bool,
        /// The share of cpu and of memory to keep free, from 0 up to 1.
        reserve: f64,
        /// Packs as tightly as the filters allow, as an autoscaler counts, and not as the profile would place.
        pack: bool,
        /// Buys cheaper nodes in the place of those that it removes. It needs `catalog` or `prices`.
        replace: bool,
        /// As in [`GrowOptions::catalog`]. With prices, the nodes that cost most for what they hold go first.
        catalog: Option<TableSource>,
        /// As in [`GrowOptions::prices`].
        prices: Option<TableSource>,
        /// As in [`GrowOptions::region`].
        region: Option<String>,
        /// As in [`GrowOptions::cloud`].
        cloud: Option<Cloud>,
        /// As in [`GrowOptions::spot`].
        spot: bool,
        /// Gives what it would remove and what holds each other node, with podfit's own answer as `best_cost`.
        autoscaler: Option<NodeAutoscaler>,
        /// The bounds of cluster-autoscaler's node groups, each as `NAME=MIN:MAX`.
        groups: Vec<String>,
        /// From a node's launch to its being Ready. The default is a minute.
        node_startup: Duration = NODE_STARTUP,
    }
}

pub(super) fn test(by: Option<String>, removes: bool, is_lenient: bool, warnings: &mut Warnings) -> Option<Test> {
    for (option, _) in [("--as", removes), ("--require", is_lenient)].into_iter().filter(|it| it.1 && by.is_none()) {
        warnings.raise("no-effect", option, || format!("{option} changes nothing without --survive"));
    }
    by.map(|by| Test { by: by.into(), removes, is_lenient })
}

impl Cluster {
    /// How many more copies of the workloads and pods in `of` fit, with no preemption, and what stops the next.
    ///
    /// The report has the tables `workloads` and `nodes`. It is ok if at least one copy fits.
    pub fn headroom(
        &self,
        of: impl IntoIterator<Item = impl Into<Source>>,
        options: &HeadroomOptions,
    ) -> Result<Report> {
        self.world.require_nodes()?;
        let (sources, mut warnings) = (Vec::from_iter(of.into_iter().map(Into::into)), Warnings::default());
        let namespace = options.namespace.as_deref().unwrap_or(self.namespace());
        let objects = input::read(&sources, Some(namespace), &self.runtime, &mut warnings)?;
        let mut world = self.world.clone();
        let objects = world.expand(objects)?;
        Ok(self
            .finish(capacity::headroom(headroom::headroom(&world, objects, &self.runtime)?).with_warnings(&warnings)))
    }

    /// The cheapest nodes that can be found with which everything is placed.
    ///
    /// The report has the tables `add`, `unfixable`, `alternatives` and `nodes`. It is ok unless some pod is beyond any
    /// node's help.
    pub fn grow(&self, options: &GrowOptions) -> Result<Report> {
        if let Some(autoscaler) = options.autoscaler {
            return self.grow_with(autoscaler, options);
        }
        let (it, mut warnings) = (options.clone(), unused_groups(&options.groups));
        warn_of_node_startup(it.node_startup, &mut warnings);
        if it.catalog.is_none() {
            self.world.require_nodes()?;
        }
        let source =
            CatalogSource { table: it.catalog, prices: it.prices, region: it.region, cloud: it.cloud, spot: it.spot };
        let catalog = Catalog::read(&source, &self.world.snapshot, &mut warnings)?;
        let goal = Goal {
            survive: test(it.survive, it.remove, it.available, &mut warnings),
            reserve: it.reserve,
            packs: it.pack,
        };
        let fleet = Fleet { max_types: it.max_types, balances_zones: it.balance_zones };
        if fleet.balances_zones && catalog.families().all(|zones| zones.len() == 1) {
            warnings.raise("no-effect", "--balance-zones", || {
                "--balance-zones changes nothing, since no type is on offer in several zones".into()
            });
        }
        let growth = grow(&self.world, catalog, &goal, fleet, &self.runtime)?;
        let bills = (source.table.is_some() || source.prices.is_some())
            .then(|| [&self.world, &growth.world].map(|it| bill(&it.snapshot, &growth.catalog, &mut warnings)));
        Ok(self.finish(capacity::growth(growth, bills).with_warnings(&warnings)))
    }

    /// The nodes that can be drained, in order, and why each of the others must stay.
    ///
    /// The report has the tables `remove`, `keep`, `add` and `nodes`. It is ok unless the cluster falls short as it is.
    pub fn shrink(&self, options: &ShrinkOptions) -> Result<Report> {
        self.world.require_nodes()?;
        if let Some(autoscaler) = options.autoscaler {
            return self.shrink_with(autoscaler, options);
        }
        let (it, mut warnings, world) = (options.clone(), unused_groups(&options.groups), &self.world);
        warn_of_node_startup(it.node_startup, &mut warnings);
        let goal = Goal {
            survive: test(it.survive, it.remove, it.available, &mut warnings),
            reserve: it.reserve,
            packs: it.pack,
        };
        let source =
            CatalogSource { table: it.catalog, prices: it.prices, region: it.region, cloud: it.cloud, spot: it.spot };
        let (shrinkage, bill) = if source.table.is_some() || source.prices.is_some() {
            let plan = if it.replace { shrink::replace } else { shrink::priced };
            let (shrinkage, bill) =
                plan(world, Catalog::read(&source, &world.snapshot, &mut warnings)?, &goal, &self.runtime)?;
            (shrinkage, Some(bill))
        } else if it.replace {
            return Err(Error::usage("--replace needs to know what nodes cost: give --catalog or --prices"));
        } else {
            source.warn_if_unread(&mut warnings);
            (shrink::shrink(world, &goal, None, &self.runtime)?, None)
        };
        Ok(self.finish(capacity::shrinkage(shrinkage, bill).with_warnings(&warnings)))
    }
}

/// Reads a share such as `20%` or `0.2`, as the command does.
pub fn parse_share(text: &str) -> Result<f64> {
    let (number, whole) = text.strip_suffix('%').map_or((text, 1.0), |number| (number, 100.0));
    let share = number.trim().parse().ok().map(|number: f64| number / whole).filter(|share| (0.0..1.0).contains(share));
    share.ok_or_else(|| Error::usage(format!("{text:.60?}: expected a share below 100%, such as 20% or 0.2")))
}

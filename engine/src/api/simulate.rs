//! What happens next, and can any one domain be lost?

use std::path::PathBuf;
use std::time::Duration;

use super::Cluster;
use crate::control;
use crate::control::catalog::{CatalogSource, Cloud};
use crate::error::{Error, Result, Warnings};
use crate::input::Source;
use crate::input::table::TableSource;
use crate::options::options;
use crate::plan::survive::{self, Test};
use crate::report::{self, Report};
use crate::simulate::{self, Event, EvictionRanking, NODE_STARTUP, NodeAutoscaler, Scaling, Settings};

options! {
    /// How [`Cluster::simulate`] runs.
    pub struct SimulateOptions {
        /// A file of more events, one to a line.
        script: Option<PathBuf>,
        /// When to stop if timers remain. The default is 24 hours.
        until: Duration = Duration::from_secs(24 * 3600),
        /// From a pod's placement to its being Ready.
        startup: Duration,
        /// The order of evictions under node pressure.
        eviction_ranking: EvictionRanking,
        /// A load table to play from the start, as the event `load` would.
        load: Option<TableSource>,
        /// Makes the report not ok if any workload falls to no Ready pod, however briefly.
        fail_on_downtime: bool,
        /// Adds and removes nodes as the timeline goes.
        autoscaler: Option<NodeAutoscaler>,
        /// The bounds of cluster-autoscaler's node groups, each as `NAME=MIN:MAX`.
        groups: Vec<String>,
        /// From a node's launch to its being Ready. The default is a minute.
        node_startup: Duration = NODE_STARTUP,
        /// As in [`GrowOptions::catalog`](super::GrowOptions::catalog).
        catalog: Option<TableSource>,
        /// As in [`GrowOptions::prices`](super::GrowOptions::prices).
        prices: Option<TableSource>,
        /// As in [`GrowOptions::region`](super::GrowOptions::region).
        region: Option<String>,
        /// As in [`GrowOptions::cloud`](super::GrowOptions::cloud).
        cloud: Option<Cloud>,
        /// As in [`GrowOptions::spot`](super::GrowOptions::spot).
        spot: bool,
    }
}

options! {
    /// How [`Cluster::survive`] loses a domain, and what it requires afterwards.
    pub struct SurviveOptions {
        /// Deletes the nodes, where by default they fall silent.
        remove: bool,
        /// Requires only that every budget is met and every workload has a replica, and not that all are replaced.
        available: bool,
        /// Adds nodes outside the domain that is lost.
        autoscaler: Option<NodeAutoscaler>,
        /// The bounds of cluster-autoscaler's node groups, each as `NAME=MIN:MAX`.
        groups: Vec<String>,
        /// From a node's launch to its being Ready. The default is a minute.
        node_startup: Duration = NODE_STARTUP,
        /// As in [`GrowOptions::catalog`](super::GrowOptions::catalog).
        catalog: Option<TableSource>,
        /// As in [`GrowOptions::prices`](super::GrowOptions::prices).
        prices: Option<TableSource>,
        /// As in [`GrowOptions::region`](super::GrowOptions::region).
        region: Option<String>,
        /// As in [`GrowOptions::cloud`](super::GrowOptions::cloud).
        cloud: Option<Cloud>,
        /// As in [`GrowOptions::spot`](super::GrowOptions::spot).
        spot: bool,
    }
}

impl Cluster {
    /// Places what is pending, and then plays events such as `drain node-7` or `@30m uncordon node-7`.
    ///
    /// The report has the tables `events`, `pods`, `workloads`, `evictions`, `readiness`, `timeline` and `upgrades`. It
    /// is not ok if a workload ends less ready than it began, a pod ends unplaced, or a drain, a rollout or an upgrade
    /// does not finish.
    pub fn simulate(
        &self,
        events: impl IntoIterator<Item = impl AsRef<str>>,
        options: &SimulateOptions,
    ) -> Result<Report> {
        if options.autoscaler.is_none() || options.catalog.is_none() {
            self.world.require_nodes()?;
        }
        let (given, mut warnings) = (Vec::from_iter(events), Warnings::default());
        let script = options.script.as_ref().map(|path| Source::path(path).text()).transpose()?;
        let scripts = script.iter().map(|(name, text)| (Some(name.as_str()), text.as_str()));
        let texts = scripts.chain(given.iter().map(|event| (None, event.as_ref())));
        let mut events = simulate::parse_events(texts, self.namespace(), &self.runtime, &mut warnings)?;
        events.extend(
            options.load.as_ref().map(|table| Event::load(table, self.namespace(), &mut warnings)).transpose()?,
        );
        if options.eviction_ranking != EvictionRanking::default() && !events.iter().any(Event::gives_usage) {
            let option = "--eviction-ranking";
            warnings.raise("no-effect", option, || format!("{option} changes nothing without a usage event"));
        }
        let it = options.clone();
        let source =
            CatalogSource { table: it.catalog, prices: it.prices, region: it.region, cloud: it.cloud, spot: it.spot };
        let autoscaling = (it.autoscaler, &*it.groups, it.node_startup);
        let mut scaling = Scaling::new(&self.world.snapshot, &source, autoscaling, &mut warnings)?;
        scaling.removes_until = options.until;
        let settings = Settings {
            until: options.until,
            startup: options.startup,
            ranking: options.eviction_ranking,
            skips_to_end: false,
        };
        let world = self.directing(events.iter_mut().flat_map(Event::applied)).world;
        let timeline = simulate::simulate(&world, events, settings, &scaling, &self.runtime)?;
        simulate::warn_of_deadlines(&timeline, &mut warnings);
        Ok(self.finish(report::simulate::report(timeline, options.fail_on_downtime).with_warnings(&warnings)))
    }

    /// Places what is pending, and then loses the nodes of each value of the label `by` in turn.
    ///
    /// The report has the tables `domains` and `workloads`. It is ok if every loss is survived.
    pub fn survive(&self, by: &str, options: &SurviveOptions) -> Result<Report> {
        self.world.require_nodes()?;
        let test = Test { by: by.into(), removes: options.remove, is_lenient: options.available };
        let it = options.clone();
        let source =
            CatalogSource { table: it.catalog, prices: it.prices, region: it.region, cloud: it.cloud, spot: it.spot };
        let autoscaling = (it.autoscaler, &*it.groups, it.node_startup);
        let (mut world, mut warnings) = (self.world.clone(), Warnings::default());
        let scaling = Scaling::new(&world.snapshot, &source, autoscaling, &mut warnings)?;
        let scaling = Some(&scaling).filter(|it| it.has_autoscaler());
        match scaling {
            // It has its turn at what is pending before anything is lost.
            Some(scaling) => {
                world = simulate::simulate(&world, Vec::new(), Settings::TO_REST, scaling, &self.runtime)?.world
            }
            None if source.table.is_some() || source.prices.is_some() => {
                warnings.raise("no-effect", "--catalog", || "a catalog changes nothing without --autoscaler".into());
            }
            None => simulate::warn_of_node_startup(it.node_startup, &mut warnings),
        }
        let mut placement = control::place(world, &Default::default(), &self.runtime)?;
        let unplaced = placement.pods.iter().filter(|record| record.fails).count();
        if unplaced > 0 {
            placement.world.warnings.raise("unplaced-before", "", || {
                format!("{unplaced} of the pods find no node even before any loss, and are left out")
            });
        }
        let losses = survive::survive_with(&placement.world, &test, scaling, &self.runtime)?;
        Ok(self.finish(report::survive::report(placement.world, test.by, losses).with_warnings(&warnings)))
    }
}

/// Reads a time such as `90`, `90s` or `1h30m`, as the command does.
pub fn parse_duration(text: &str) -> Result<Duration> {
    text.parse().map(crate::input::table::Seconds::duration).map_err(|why| Error::usage(format!("{text:.60?}: {why}")))
}

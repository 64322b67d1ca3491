//! What happens next, and can any one domain be lost?

use std::path::PathBuf;
use std::time::Duration;

use super::Cluster;
use crate::control;
use crate::error::{Error, Result, Warnings};
use crate::input::Source;
use crate::options::options;
use crate::plan::survive::{self, Test};
use crate::report::{self, Report};
use crate::simulate::{self, EvictionRanking, Settings};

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
    }
}

options! {
    /// How [`Cluster::survive`] loses a domain, and what it requires afterwards.
    pub struct SurviveOptions {
        /// Deletes the nodes, where by default they fall silent.
        remove: bool,
        /// Requires only that every budget is met and every workload has a replica, and not that all are replaced.
        available: bool,
    }
}

impl Cluster {
    /// Places what is pending, and then plays events such as `drain node-7` or `@30m uncordon node-7`.
    ///
    /// The report has the tables `events`, `pods`, `workloads`, `evictions` and `readiness`. It is not ok if a workload
    /// ends less ready than it began, a pod ends unplaced, or a drain or a rollout does not finish.
    pub fn simulate(
        &self,
        events: impl IntoIterator<Item = impl AsRef<str>>,
        options: &SimulateOptions,
    ) -> Result<Report> {
        self.world.require_nodes()?;
        let (given, mut warnings) = (Vec::from_iter(events), Warnings::default());
        let script = options.script.as_ref().map(|path| Source::path(path).text()).transpose()?;
        let scripts = script.iter().map(|(name, text)| (Some(name.as_str()), text.as_str()));
        let texts = scripts.chain(given.iter().map(|event| (None, event.as_ref())));
        let events = simulate::parse_events(texts, self.namespace(), &self.runtime, &mut warnings)?;
        let settings = Settings {
            until: options.until,
            startup: options.startup,
            ranking: options.eviction_ranking,
            skips_to_end: false,
        };
        let timeline = simulate::simulate(&self.world, events, settings, &self.runtime)?;
        Ok(self.finish(report::simulate::report(timeline).with_warnings(&warnings)))
    }

    /// Places what is pending, and then loses the nodes of each value of the label `by` in turn.
    ///
    /// The report has the tables `domains` and `workloads`. It is ok if every loss is survived.
    pub fn survive(&self, by: &str, options: &SurviveOptions) -> Result<Report> {
        self.world.require_nodes()?;
        let test = Test { by: by.into(), removes: options.remove, is_lenient: options.available };
        let mut placement = control::place(self.world.clone(), &Default::default(), &self.runtime)?;
        let unplaced = placement.pods.iter().filter(|record| record.fails).count();
        if unplaced > 0 {
            placement.world.warnings.raise("unplaced-before", "", || {
                format!("{unplaced} of the pods find no node even before any loss, and are left out")
            });
        }
        let losses = survive::survive(&placement.world, &test, &self.runtime)?;
        Ok(self.finish(report::survive::report(placement.world, test.by, losses)))
    }
}

/// Reads a time such as `90`, `90s` or `1h30m`, as the command does.
pub fn parse_duration(text: &str) -> Result<Duration> {
    text.parse().map(crate::input::table::Seconds::duration).map_err(|why| Error::usage(format!("{text:.60?}: {why}")))
}

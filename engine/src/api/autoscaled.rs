//! `grow` and `shrink` as an autoscaler would, each beside podfit's own answer.

use super::Cluster;
use super::capacity::{GrowOptions, ShrinkOptions};
use crate::control::catalog::CatalogSource;
use crate::error::{Error, Result, Warnings};
use crate::plan::autoscaled::autoscale;
use crate::report::{Report, autoscaled};
use crate::simulate::{NodeAutoscaler, Scaling};

/// No autoscaler heeds these, and an answer that passed over them would seem to keep them.
fn refuse(options: &[(&str, bool)]) -> Result<()> {
    options.iter().find(|(_, is_given)| *is_given).map_or(Ok(()), |(name, _)| {
        Err(Error::usage(format!("{name} cannot be used with --autoscaler, which only follows its own rules")))
    })
}

fn figure(report: &Report, name: &str) -> Option<f64> {
    report.get(name)?.as_f64()
}

impl Cluster {
    pub(super) fn grow_with(&self, autoscaler: NodeAutoscaler, options: &GrowOptions) -> Result<Report> {
        let (it, mut warnings) = (options.clone(), Warnings::default());
        let fleet = [("--max-types", it.max_types.is_some()), ("--balance-zones", it.balance_zones)];
        refuse(&[("--survive", it.survive.is_some()), ("--reserve", it.reserve > 0.0), fleet[0], fleet[1]])?;
        let best = self.grow(&GrowOptions { autoscaler: None, groups: Vec::new(), ..it.clone() })?;
        let source =
            CatalogSource { table: it.catalog, prices: it.prices, region: it.region, cloud: it.cloud, spot: it.spot };
        let scaling =
            Scaling::new(&self.world.snapshot, &source, (it.autoscaler, &it.groups, it.node_startup), &mut warnings)?;
        let [cost, bound] = ["cost", "lower_bound"].map(|name| figure(&best, name).unwrap_or(0.0));
        let answer = autoscale(&self.world, scaling, false, &self.runtime)?;
        Ok(self.finish(autoscaled::growth(autoscaler, answer, cost, bound).with_warnings(&warnings)))
    }

    pub(super) fn shrink_with(&self, autoscaler: NodeAutoscaler, options: &ShrinkOptions) -> Result<Report> {
        let (it, mut warnings) = (options.clone(), Warnings::default());
        refuse(&[("--survive", it.survive.is_some()), ("--reserve", it.reserve > 0.0)])?;
        // Karpenter replaces nodes, so it is compared with an answer that may too.
        let replace =
            it.replace || (autoscaler == NodeAutoscaler::Karpenter && (it.catalog.is_some() || it.prices.is_some()));
        let best = self.shrink(&ShrinkOptions { autoscaler: None, groups: Vec::new(), replace, ..it.clone() })?;
        let source =
            CatalogSource { table: it.catalog, prices: it.prices, region: it.region, cloud: it.cloud, spot: it.spot };
        let scaling =
            Scaling::new(&self.world.snapshot, &source, (it.autoscaler, &it.groups, it.node_startup), &mut warnings)?;
        let cost = figure(&best, "cost").or(figure(&best, "nodes_kept")).unwrap_or(0.0);
        let answer = autoscale(&self.world, scaling, true, &self.runtime)?;
        Ok(self.finish(autoscaled::shrinkage(autoscaler, answer, cost).with_warnings(&warnings)))
    }
}

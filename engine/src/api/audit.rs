//! What is skewed, stranded or risky now?

use super::Cluster;
use super::catalog::CatalogOptions;
use crate::error::{Error, Result, Warnings};
use crate::input::table::TableSource;
use crate::model::{Quantity, amount_of};
use crate::options::options;
use crate::plan::audit::{self, Scope, Severity, Sizing, Suggestion};
use crate::plan::observed::read_series;
use crate::plan::savings::savings;
use crate::report::{self, Report};

options! {
    /// What [`Cluster::audit`] looks at, and how it judges.
    pub struct AuditOptions {
        /// Only these workloads, each a `NAME` or a `NAMESPACE/NAME`.
        workloads: Vec<String>,
        /// Only the rules of these names.
        rules: Vec<String>,
        /// The least severity that turns the answer to no. The default is a warning.
        fail_on: Severity,
        /// Observed use, for the order of eviction and for suggested sizes: tables, Prometheus's JSON, the output of
        /// `kubectl top pods`, or VerticalPodAutoscalers.
        usages: Vec<TableSource>,
        /// The use of cpu to size by: `max`, which is the default, `mean`, or a percentile such as `p95`.
        cpu: String = "max".into(),
        /// The same for memory.
        memory: String = "max".into(),
        /// A suggested request is this many times that use. The default is 1.2.
        request_factor: f64 = 1.2,
        /// A suggested limit is this many times the request. The default is 2.
        limit_factor: f64 = 2.0,
        /// The least cpu to suggest, such as `50m`.
        min_cpu: String = "0".into(),
        /// The least memory to suggest, such as `64Mi`.
        min_memory: String = "0".into(),
        /// Adds and changes no limit, and suggests no request above its limit.
        keep_limits: bool,
        /// Works out how many nodes the suggested sizes save. A catalog implies it.
        savings: bool,
        /// Prices, for the saving in money.
        catalog: CatalogOptions,
    }
}

impl AuditOptions {
    /// As [`usages`](Self::usages), with one.
    pub fn usage(self, usage: impl Into<TableSource>) -> Self {
        self.usages([usage.into()])
    }

    fn sizing(&self) -> Result<Sizing> {
        let Self { request_factor, limit_factor, keep_limits, .. } = *self;
        if !(f64::MIN_POSITIVE..1e6).contains(&request_factor) || !(1.0..1e6).contains(&limit_factor) {
            return Err(Error::usage("the request factor must be above 0, and the limit factor at least 1"));
        }
        let floor = |resource, text: &String| match text.parse::<Quantity>() {
            Ok(least) if least >= Quantity::ZERO => Ok(amount_of(resource, least)),
            _ => Err(Error::usage(format!(
                "the least {resource} is {text:.60?}: expected a quantity such as 50m or 64Mi"
            ))),
        };
        Ok(Sizing {
            statistics: [self.cpu.parse()?, self.memory.parse()?],
            request_factor,
            limit_factor,
            floors: [floor("cpu", &self.min_cpu)?, floor("memory", &self.min_memory)?],
            keeps_limits: keep_limits,
        })
    }
}

impl Cluster {
    /// Places what is pending, and checks the result against rules that `docs/audit.md` lists.
    ///
    /// The report has the tables `findings`, `skew`, `resources`, `evictions`, `suggestions` and `sizes`.
    pub fn audit(&self, options: &AuditOptions) -> Result<Report> {
        self.world.require_nodes()?;
        let (sizing, mut warnings, is_priced) = (options.sizing()?, Warnings::default(), options.catalog.has_prices());
        let scope = Scope {
            workloads: options.workloads.clone(),
            rules: options.rules.iter().map(|name| name.parse()).collect::<Result<_>>()?,
        };
        let (has_usage, wants_savings) = (!options.usages.is_empty(), options.savings || is_priced);
        let is_sized =
            options.cpu != "max" || options.memory != "max" || sizing.floors != [0; 2] || sizing.keeps_limits;
        if !has_usage && (is_sized || wants_savings) {
            warnings.raise("no-effect", "--usage", || "without --usage, no sizes are suggested or priced".into());
        }
        let slips = [
            (&options.min_cpu, sizing.floors[0] >= 10_000, "cores; write millicores as 50m"),
            (&options.min_memory, (1..1 << 20).contains(&sizing.floors[1]), "bytes; write a size as 64Mi"),
        ];
        for (text, _, unit) in slips.into_iter().filter(|(_, is_odd, _)| *is_odd) {
            warnings.raise("implausible-quantity", unit, || format!("the least request, {text}, is read as {unit}"));
        }
        let series = read_series(&options.usages, self.namespace(), &mut warnings)?;
        let audit = audit::audit(&self.world, &scope, has_usage.then_some((&series, sizing)), &self.runtime)?;
        let saved = (has_usage && wants_savings).then(|| {
            let catalog = options.catalog.read(&audit.world.snapshot, &mut warnings)?;
            let sizes = Vec::from_iter(audit.suggestions.iter().map(Suggestion::resize));
            savings(&audit.world, &sizes, (&catalog, is_priced), &self.runtime, &mut warnings)
        });
        Ok(self.finish(report::audit::report(audit, saved.transpose()?, options.fail_on).with_warnings(&warnings)))
    }
}

//! What is skewed, stranded or risky now?

use super::Cluster;
use crate::error::{Error, Result, Warnings};
use crate::input::table::TableSource;
use crate::options::options;
use crate::plan::audit::{self, Scope, Severity, Sizing};
use crate::report::{self, Report};
use crate::simulate::Usage;

options! {
    /// What [`Cluster::audit`] looks at, and how it judges.
    pub struct AuditOptions {
        /// Only these workloads, each a `NAME` or a `NAMESPACE/NAME`.
        workloads: Vec<String>,
        /// Only the rules of these names.
        rules: Vec<String>,
        /// The least severity that turns the answer to no. The default is a warning.
        fail_on: Severity,
        /// A table of observed use, for the order of eviction and for suggested sizes.
        usage: Option<TableSource>,
        /// A suggested request is this many times the highest use. The default is 1.2.
        request_factor: f64 = 1.2,
        /// A suggested limit is this many times the request. The default is 2.
        limit_factor: f64 = 2.0,
    }
}

impl Cluster {
    /// Places what is pending, and checks the result against rules that `docs/audit.md` lists.
    ///
    /// The report has the tables `findings`, `skew`, `resources`, `evictions` and `suggestions`.
    pub fn audit(&self, options: &AuditOptions) -> Result<Report> {
        self.world.require_nodes()?;
        let sizing = Sizing { request_factor: options.request_factor, limit_factor: options.limit_factor };
        if !(f64::MIN_POSITIVE..1e6).contains(&sizing.request_factor) || !(1.0..1e6).contains(&sizing.limit_factor) {
            return Err(Error::usage("the request factor must be above 0, and the limit factor at least 1"));
        }
        let scope = Scope {
            workloads: options.workloads.clone(),
            rules: options.rules.iter().map(|name| name.parse()).collect::<Result<_>>()?,
        };
        let mut warnings = Warnings::default();
        let usage =
            options.usage.as_ref().map(|table| Usage::read(table, self.namespace(), &mut warnings)).transpose()?;
        let audit = audit::audit(&self.world, &scope, usage.map(|usage| (usage, sizing)), &self.runtime)?;
        Ok(self.finish(report::audit::report(audit, options.fail_on).with_warnings(&warnings)))
    }
}

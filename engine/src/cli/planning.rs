//! `podfit diff`, `podfit cost` and `podfit forecast`.

use std::path::PathBuf;

use clap::{Args, ValueHint};

use super::capacity::Terms;
use super::input::{Input, words};
use super::nodes::CatalogArgs;
use super::output::Answer;
use super::session::Session;
use crate::error::Result;
use crate::{CostOptions, DiffOptions, ForecastOptions, Severity, SurviveOptions};

/// What does this release change?
#[derive(Args)]
#[command(after_help = "\
Tables: workloads, pools, quotas, troubles, findings, zones.

Examples:
  podfit diff dump.json --base main.yaml --head branch.yaml -o markdown
  helm template shop ./chart | podfit diff dump.json --head - -n shop --catalog catalog.csv")]
pub struct Diff {
    #[command(flatten)]
    input: Input,
    /// The new release; may be repeated
    #[arg(long, value_name = "FILE", value_hint = ValueHint::AnyPath, required = true)]
    head: Vec<PathBuf>,
    /// The release before it. What is there and not in --head is deleted; may be repeated
    #[arg(long, value_name = "FILE", value_hint = ValueHint::AnyPath)]
    base: Vec<PathBuf>,
    /// The least severity of a new finding that makes the exit status 1
    #[arg(long, value_name = "SEVERITY", default_value = "warning", value_parser = words::<Severity>(&["info", "warning", "error"]))]
    fail_on: Severity,
    #[command(flatten)]
    catalog: CatalogArgs,
}

impl Diff {
    pub fn run(self, session: &Session) -> Result<Answer> {
        let base = self.base.into_iter().map(Into::into).collect();
        let options = DiffOptions { base, namespace: None, fail_on: self.fail_on, catalog: self.catalog.options() };
        Ok(self.input.load(session)?.diff(self.head, &options)?.into())
    }
}

/// Who spends what?
#[derive(Args)]
#[command(after_help = "\
Tables: costs, nodes.

Examples:
  podfit cost dump.json --catalog catalog.csv --by label:team
  podfit cost dump.json --prices prices.csv --by workload --usage usage.json")]
pub struct Cost {
    #[command(flatten)]
    input: Input,
    /// How to group pods: namespace, workload or label:KEY
    #[arg(long, value_name = "GROUP", default_value = "namespace")]
    by: String,
    /// Observed use, as audit takes it, for what the mean use would cost; may be repeated
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    usage: Vec<PathBuf>,
    #[command(flatten)]
    catalog: CatalogArgs,
}

impl Cost {
    pub fn run(self, session: &Session) -> Result<Answer> {
        let options = CostOptions { by: self.by, usages: self.usage.into_iter().map(Into::into).collect() };
        Ok(self.input.load(session)?.cost(self.catalog.options(), &options)?.into())
    }
}

/// When are we full, and what do we buy each month?
#[derive(Args)]
#[command(after_help = "\
Tables: months, add, workloads, unfixable, nodes.

Example:
  podfit forecast dump.json --months 12 --growth 4% --growth shop/db=2% --catalog catalog.csv --reserve 20%")]
pub struct Forecast {
    #[command(flatten)]
    input: Input,
    /// How far to look ahead
    #[arg(long, value_name = "N", default_value_t = 12)]
    months: usize,
    /// The monthly growth of all workloads, a namespace's or one; may be repeated
    #[arg(long, value_name = "[NS[/WORKLOAD]=]RATE", required = true, allow_hyphen_values = true)]
    growth: Vec<String>,
    /// Keep each month's purchase even over the zones
    #[arg(long)]
    balance_zones: bool,
    #[command(flatten)]
    terms: Terms,
    #[command(flatten)]
    catalog: CatalogArgs,
}

impl Forecast {
    pub fn run(self, session: &Session) -> Result<Answer> {
        let (Terms { reserve, survive, loss, pack }, balance_zones) = (self.terms, self.balance_zones);
        let (SurviveOptions { remove, available, .. }, catalog) = (loss.options(), self.catalog.options());
        let options = ForecastOptions { catalog, balance_zones, survive, remove, available, reserve, pack };
        Ok(self.input.load(session)?.forecast(self.months, self.growth, &options)?.into())
    }
}

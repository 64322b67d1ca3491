//! `podfit audit`.

use std::path::PathBuf;

use clap::{Args, ValueHint};

use super::nodes::CatalogArgs;
use super::{Answer, Input, Session, words};
use crate::error::Result;
use crate::{AuditOptions, Severity};

/// What is skewed, stranded or risky now?
#[derive(Args)]
#[command(after_help = "\
Tables: findings, skew, resources, evictions, suggestions, sizes.

Examples:
  podfit audit dump.json --rule skew --workload shop/web
  podfit audit dump.json --usage usage.csv --table suggestions --out requests.csv
  podfit audit dump.json --usage week.json --cpu p95 --keep-limits --catalog catalog.csv
  podfit audit dump.json -o prometheus --out podfit.prom")]
pub struct Audit {
    #[command(flatten)]
    input: Input,
    /// Only this workload; may be repeated
    #[arg(long = "workload", value_name = "[NS/]NAME", value_delimiter = ',')]
    workloads: Vec<String>,
    /// Only this rule; may be repeated
    #[arg(long = "rule", value_name = "NAME", value_delimiter = ',')]
    rules: Vec<String>,
    /// The least severity that makes the exit status 1
    #[arg(long, value_name = "SEVERITY", default_value = "warning", value_parser = words::<Severity>(&["info", "warning", "error"]))]
    fail_on: Severity,
    /// Observed use: a table, Prometheus's JSON, the output of kubectl top pods, or VPAs; may be repeated
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, help_heading = "Sizes")]
    usage: Vec<PathBuf>,
    /// The use of cpu to size by: max, mean, or a percentile such as p95
    #[arg(long, value_name = "STATISTIC", default_value = "max", help_heading = "Sizes")]
    cpu: String,
    /// The same for memory
    #[arg(long, value_name = "STATISTIC", default_value = "max", help_heading = "Sizes")]
    memory: String,
    /// Suggest requests of this many times that use
    #[arg(long, value_name = "FACTOR", default_value_t = AuditOptions::default().request_factor, help_heading = "Sizes")]
    request_factor: f64,
    /// Suggest limits of this many times the request
    #[arg(long, value_name = "FACTOR", default_value_t = AuditOptions::default().limit_factor, help_heading = "Sizes")]
    limit_factor: f64,
    /// Suggest at least this much cpu, such as 50m
    #[arg(long, value_name = "QUANTITY", default_value = "0", help_heading = "Sizes")]
    min_cpu: String,
    /// Suggest at least this much memory, such as 64Mi
    #[arg(long, value_name = "QUANTITY", default_value = "0", help_heading = "Sizes")]
    min_memory: String,
    /// Add and change no limit, and suggest no request above its limit
    #[arg(long, conflicts_with = "limit_factor", help_heading = "Sizes")]
    keep_limits: bool,
    /// Work out how many nodes the sizes save. With prices it is done anyway, and in money too
    #[arg(long, help_heading = "Sizes")]
    savings: bool,
    #[command(flatten)]
    catalog: CatalogArgs,
}

impl Audit {
    pub fn run(self, session: &Session) -> Result<Answer> {
        let options = AuditOptions {
            workloads: self.workloads,
            rules: self.rules,
            fail_on: self.fail_on,
            usages: self.usage.into_iter().map(Into::into).collect(),
            cpu: self.cpu,
            memory: self.memory,
            request_factor: self.request_factor,
            limit_factor: self.limit_factor,
            min_cpu: self.min_cpu,
            min_memory: self.min_memory,
            keep_limits: self.keep_limits,
            savings: self.savings,
            catalog: self.catalog.options(),
        };
        Ok(self.input.load(session)?.audit(&options)?.into())
    }
}

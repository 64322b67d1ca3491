//! `podfit audit`.

use std::path::PathBuf;

use clap::{Args, ValueHint};

use super::{Answer, Input, Session, words};
use crate::error::Result;
use crate::{AuditOptions, Severity};

/// What is skewed, stranded or risky now?
#[derive(Args)]
#[command(after_help = "\
Tables: findings, skew, resources, evictions, suggestions.

Examples:
  podfit audit dump.json --rule skew --workload shop/web
  podfit audit dump.json --usage usage.csv --table suggestions --out requests.csv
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
    /// A table of observed use, for the order of eviction and for suggested sizes
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    usage: Option<PathBuf>,
    /// Suggest requests of this many times the highest use
    #[arg(long, value_name = "FACTOR", default_value_t = AuditOptions::default().request_factor)]
    request_factor: f64,
    /// Suggest limits of this many times the request
    #[arg(long, value_name = "FACTOR", default_value_t = AuditOptions::default().limit_factor)]
    limit_factor: f64,
}

impl Audit {
    pub fn run(self, session: &Session) -> Result<Answer> {
        let Self { input, workloads, rules, fail_on, usage, request_factor, limit_factor } = self;
        let options =
            AuditOptions { workloads, rules, fail_on, usage: usage.map(Into::into), request_factor, limit_factor };
        Ok(input.load(session)?.audit(&options)?.into())
    }
}

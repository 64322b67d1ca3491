//! `podfit headroom`, `podfit grow` and `podfit shrink`.

use std::path::PathBuf;

use clap::{Args, ValueHint};

use super::nodes::{AutoscalerArgs, CatalogArgs, with_new_nodes};
use super::simulate::Loss;
use super::{Answer, Input, Session};
use crate::error::Result;
use crate::{GrowOptions, ShrinkOptions, SurviveOptions, parse_share};

/// How many more copies of these workloads fit?
#[derive(Args)]
#[command(after_help = "\
Tables: workloads, nodes.

Example:
  podfit headroom dump.json --of web.yaml")]
pub struct Headroom {
    #[command(flatten)]
    input: Input,
    /// The workloads or pods that make one copy; may be repeated
    #[arg(long, value_name = "FILE", value_hint = ValueHint::AnyPath, required = true)]
    of: Vec<PathBuf>,
}

impl Headroom {
    pub fn run(self, session: &Session) -> Result<Answer> {
        Ok(self.input.load(session)?.headroom(self.of, &Default::default())?.into())
    }
}

/// Which nodes should we add, as cheaply as can be found?
#[derive(Args)]
#[command(after_help = "\
Tables: add, unfixable, alternatives, nodes.

Examples:
  podfit grow dump.json --scale 2 --catalog catalog.csv --survive topology.kubernetes.io/zone --reserve 20%
  podfit grow dump.json --scale 2 --catalog instance-types.json --prices prices.csv --max-types 2 --balance-zones")]
pub struct Grow {
    #[command(flatten)]
    input: Input,
    /// Buy at most this many types
    #[arg(long, value_name = "N")]
    max_types: Option<usize>,
    /// Buy for no zone two nodes more than for another, of any one type or of all together
    #[arg(long)]
    balance_zones: bool,
    #[command(flatten)]
    terms: Terms,
    #[command(flatten)]
    catalog: CatalogArgs,
    #[command(flatten)]
    autoscaler: AutoscalerArgs,
}

#[derive(Args)]
pub struct Terms {
    /// Keep this share of cpu and of memory free, such as 20%
    #[arg(long, value_name = "SHARE", default_value = "0%", value_parser = parse_share)]
    pub reserve: f64,
    /// Be able to lose any one value of this node label afterwards
    #[arg(long, value_name = "LABEL")]
    pub survive: Option<String>,
    #[command(flatten)]
    pub loss: Loss,
    /// Pack as tightly as the filters allow, as an autoscaler counts
    #[arg(long)]
    pub pack: bool,
}

impl Grow {
    pub fn run(self, session: &Session) -> Result<Answer> {
        let Terms { reserve, survive, loss, pack } = self.terms;
        let (max_types, balance_zones) = (self.max_types, self.balance_zones);
        let SurviveOptions { remove, available, .. } = loss.options();
        let options =
            with_new_nodes!(self, GrowOptions { max_types, balance_zones, survive, remove, available, reserve, pack });
        Ok(self.input.load(session)?.grow(&options)?.into())
    }
}

/// Which nodes can go?
#[derive(Args)]
#[command(after_help = "\
Tables: remove, keep, add, nodes.

Examples:
  podfit shrink dump.json --survive topology.kubernetes.io/zone --require available --reserve 20%
  podfit shrink dump.json --catalog catalog.csv --replace")]
pub struct Shrink {
    #[command(flatten)]
    input: Input,
    /// Buy cheaper nodes in the place of those that go
    #[arg(long)]
    replace: bool,
    #[command(flatten)]
    terms: Terms,
    #[command(flatten)]
    catalog: CatalogArgs,
    #[command(flatten)]
    autoscaler: AutoscalerArgs,
}

impl Shrink {
    pub fn run(self, session: &Session) -> Result<Answer> {
        let (Terms { reserve, survive, loss, pack }, replace) = (self.terms, self.replace);
        let SurviveOptions { remove, available, .. } = loss.options();
        let options = with_new_nodes!(self, ShrinkOptions { survive, remove, available, reserve, pack, replace });
        Ok(self.input.load(session)?.shrink(&options)?.into())
    }
}

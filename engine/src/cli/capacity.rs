//! `podfit headroom`, `podfit grow` and `podfit shrink`.

use std::path::PathBuf;

use clap::{Args, ValueHint};

use super::{Answer, Input, Session};
use crate::error::Result;
use crate::{GrowOptions, ShrinkOptions, parse_share};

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
Tables: add, unfixable, nodes.

Example:
  podfit grow dump.json --scale 2 --catalog catalog.csv --survive topology.kubernetes.io/zone --reserve 20%")]
pub struct Grow {
    #[command(flatten)]
    input: Input,
    /// A table of node types: type, cpu, memory, price [default: the cluster's own kinds, at price 1]
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    catalog: Option<PathBuf>,
    /// Keep this share of cpu and of memory free, such as 20%
    #[arg(long, value_name = "SHARE", default_value = "0%", value_parser = parse_share)]
    reserve: f64,
    #[command(flatten)]
    terms: Terms,
}

#[derive(Args)]
struct Terms {
    /// Be able to lose any one value of this node label afterwards
    #[arg(long, value_name = "LABEL")]
    survive: Option<String>,
    /// Pack as tightly as the filters allow, as an autoscaler counts
    #[arg(long)]
    pack: bool,
}

impl Grow {
    pub fn run(self, session: &Session) -> Result<Answer> {
        let Terms { survive, pack } = self.terms;
        let options = GrowOptions { catalog: self.catalog.map(Into::into), reserve: self.reserve, survive, pack };
        Ok(self.input.load(session)?.grow(&options)?.into())
    }
}

/// Which nodes can go?
#[derive(Args)]
#[command(after_help = "\
Tables: remove, keep, nodes.

Example:
  podfit shrink dump.json --survive topology.kubernetes.io/zone")]
pub struct Shrink {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    terms: Terms,
}

impl Shrink {
    pub fn run(self, session: &Session) -> Result<Answer> {
        let Terms { survive, pack } = self.terms;
        Ok(self.input.load(session)?.shrink(&ShrinkOptions { survive, pack })?.into())
    }
}

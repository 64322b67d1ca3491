//! `podfit headroom`, `podfit grow` and `podfit shrink`.

use std::path::PathBuf;

use clap::{Args, ValueHint};

use super::simulate::Loss;
use super::{Answer, Input, Session, words};
use crate::error::Result;
use crate::{CatalogOptions, Cloud, GrowOptions, ShrinkOptions, SurviveOptions, parse_share};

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
}

/// What nodes can be bought, and what they cost.
#[derive(Args)]
#[command(next_help_heading = "Catalog")]
pub struct CatalogArgs {
    /// A table of node types (type, cpu, memory, price; or vcpus and memory_mib), or a cloud's JSON list of them
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub catalog: Option<PathBuf>,
    /// A table of prices by the hour: type, region, on_demand, spot
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub prices: Option<PathBuf>,
    /// Whose prices and zones count [default: the cluster's]
    #[arg(long, value_name = "NAME")]
    pub region: Option<String>,
    /// Whose formula turns a nominal size into a node [default: by the types' names or the nodes' labels]
    #[arg(long, value_name = "NAME", value_parser = words::<Cloud>(&["eks", "gke", "aks"]))]
    pub cloud: Option<Cloud>,
    /// Buy spot nodes too, though no NodePool says so
    #[arg(long)]
    pub spot: bool,
}

impl CatalogArgs {
    pub fn options(self) -> CatalogOptions {
        let Self { catalog, prices, region, cloud, spot } = self;
        CatalogOptions { types: catalog.map(Into::into), prices: prices.map(Into::into), region, cloud, spot }
    }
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
        let CatalogArgs { catalog, prices, region, cloud, spot } = self.catalog;
        let (catalog, prices) = (catalog.map(Into::into), prices.map(Into::into));
        let SurviveOptions { remove, available } = loss.options();
        let options = GrowOptions {
            catalog,
            prices,
            region,
            cloud,
            spot,
            max_types,
            balance_zones,
            survive,
            remove,
            available,
            reserve,
            pack,
        };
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
}

impl Shrink {
    pub fn run(self, session: &Session) -> Result<Answer> {
        let (Terms { reserve, survive, loss, pack }, replace) = (self.terms, self.replace);
        let CatalogArgs { catalog, prices, region, cloud, spot } = self.catalog;
        let (catalog, prices) = (catalog.map(Into::into), prices.map(Into::into));
        let SurviveOptions { remove, available } = loss.options();
        let options =
            ShrinkOptions { survive, remove, available, reserve, pack, replace, catalog, prices, region, cloud, spot };
        Ok(self.input.load(session)?.shrink(&options)?.into())
    }
}

//! `podfit place`.

use clap::Args;

use super::{Answer, Input, Session};
use crate::PlaceOptions;
use crate::error::Result;

/// Where does each pod go?
#[derive(Args)]
#[command(after_help = "\
Tables: pods, nodes, workloads, quotas, devices, gangs, gpus.

Examples:
  podfit place dump.json release.yaml
  helm template shop ./chart | podfit place dump.json - -n shop
  podfit place --node-table nodes.csv --pod-table pods.csv --out placed.parquet")]
pub struct Place {
    #[command(flatten)]
    input: Input,
    /// Answer no also for pods that were already Pending in a dump
    #[arg(long)]
    strict: bool,
}

impl Place {
    pub fn run(self, session: &Session) -> Result<Answer> {
        Ok(self.input.load(session)?.into_placed(&PlaceOptions::default().strict(self.strict))?.into())
    }
}

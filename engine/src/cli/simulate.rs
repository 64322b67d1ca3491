//! `podfit simulate` and `podfit survive`.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueHint};

use super::nodes::{AutoscalerArgs, CatalogArgs, with_new_nodes};
use super::{Answer, Input, Session, words};
use crate::error::Result;
use crate::{EvictionRanking, SimulateOptions, SurviveOptions, parse_duration};

/// What happens next?
#[derive(Args)]
#[command(after_help = "\
Events, each with an optional time such as @5m or `then` first. NODES is names, -l SELECTOR or --all.
  taint NODES KEY=VALUE:EFFECT[-]    label NODES KEY=VALUE    cordon NODES    uncordon NODES
  drain NODES [kubectl's flags]      fail NODES    recover NODES    remove NODES
  scale KIND/NAME --replicas N [-n NAMESPACE]    apply FILE    usage FILE    load FILE
  delete KIND/NAME [-n NAMESPACE]    restart KIND/NAME [-n NAMESPACE]    add NODE-OR-TYPE [--count N] [--zone ZONE]
  upgrade NODES [--max-surge N] [--max-unavailable N] [--to TYPE] [--force]

Tables: events, pods, workloads, evictions, readiness, timeline, upgrades.

Examples:
  podfit simulate dump.json --do 'drain node-7 --ignore-daemonsets' --do '@30m uncordon node-7'
  podfit simulate dump.json --do 'fail -l topology.kubernetes.io/zone=zone-a' --startup 20s
  podfit simulate dump.json --do 'load day.csv' --autoscaler karpenter --catalog catalog.csv")]
pub struct Simulate {
    #[command(flatten)]
    input: Input,
    /// An event; may be repeated
    #[arg(long = "do", value_name = "EVENT", required_unless_present_any = ["script", "autoscaler"])]
    events: Vec<String>,
    /// A file of events, one to a line
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    script: Option<PathBuf>,
    /// When to stop if timers remain
    #[arg(long, value_name = "TIME", default_value = "24h", value_parser = parse_duration)]
    until: Duration,
    /// From a pod's placement to its being Ready
    #[arg(long, value_name = "TIME", default_value = "0", value_parser = parse_duration)]
    startup: Duration,
    /// The order of evictions under node pressure
    #[arg(long, value_name = "ORDER", default_value = "kubelet", value_parser = words::<EvictionRanking>(&["kubelet", "priority-first"]))]
    eviction_ranking: EvictionRanking,
    /// Also answer no if any workload falls to no Ready pod
    #[arg(long, value_name = "WHAT", value_parser = ["downtime"])]
    fail_on: Option<String>,
    #[command(flatten)]
    catalog: CatalogArgs,
    #[command(flatten)]
    autoscaler: AutoscalerArgs,
}

impl Simulate {
    pub fn run(self, session: &Session) -> Result<Answer> {
        let Self { input, events, script, until, startup, eviction_ranking, .. } = self;
        let (load, fail_on_downtime) = (None, self.fail_on.is_some());
        let options =
            with_new_nodes!(self, SimulateOptions { script, until, startup, eviction_ranking, load, fail_on_downtime });
        Ok(input.load(session)?.simulate(events, &options)?.into())
    }
}

/// Can we lose any one zone, rack or node?
#[derive(Args)]
#[command(after_help = "\
Tables: domains, workloads.

Examples:
  podfit survive dump.json --by topology.kubernetes.io/zone
  podfit survive dump.json --by kubernetes.io/hostname --require available")]
pub struct Survive {
    #[command(flatten)]
    input: Input,
    /// The node label whose values are lost in turn
    #[arg(long, value_name = "LABEL")]
    by: String,
    #[command(flatten)]
    loss: Loss,
    #[command(flatten)]
    catalog: CatalogArgs,
    #[command(flatten)]
    autoscaler: AutoscalerArgs,
}

/// How a domain is lost, and what must hold afterwards.
#[derive(Args)]
pub struct Loss {
    /// Whether the lost nodes fall silent or are deleted
    #[arg(long = "as", value_name = "HOW", default_value = "fail", value_parser = ["fail", "remove"])]
    how: String,
    /// Every displaced pod replaced, or only every budget met and one replica of each workload
    #[arg(long, value_name = "WHAT", default_value = "full", value_parser = ["full", "available"])]
    require: String,
}

impl Loss {
    pub fn options(&self) -> SurviveOptions {
        SurviveOptions::default().remove(self.how == "remove").available(self.require == "available")
    }
}

impl Survive {
    pub fn run(self, session: &Session) -> Result<Answer> {
        let options = with_new_nodes!(self, SurviveOptions { ..self.loss.options() });
        Ok(self.input.load(session)?.survive(&self.by, &options)?.into())
    }
}

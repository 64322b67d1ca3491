//! `podfit generate` and `podfit replay`.

use clap::Args;

use super::{Answer, Input, Session, complain, words};
use crate::datasets::{self, benchmark_names};
use crate::error::Result;
use crate::{GenerateOptions, QueueOrder, ReplayOptions, input, parse_duration};

/// Print a benchmark cluster as manifests
#[derive(Args)]
#[command(after_help = "\
Example:
  podfit generate mixed --nodes 500 --seed 1 --out mixed.json")]
pub struct Generate {
    /// The benchmark
    #[arg(value_parser = benchmark_names())]
    name: String,
    /// How many nodes
    #[arg(long, value_name = "N", default_value_t = GenerateOptions::default().nodes)]
    nodes: usize,
    /// How many pods [default: 30 for each node, or as in scheduler_perf]
    #[arg(long, value_name = "N")]
    pods: Option<usize>,
}

impl Generate {
    pub fn run(self, session: &Session) -> Result<Answer> {
        if session.runtime.policy.is_some() || session.runtime.sample {
            complain("warning", "--policy and --sample change nothing, as no pod is placed [no-effect]");
        }
        let options = GenerateOptions { nodes: self.nodes, pods: self.pods, seed: session.runtime.seed.unwrap_or(0) };
        let objects = datasets::generate(&self.name, &options)?;
        let runtime = session.runtime.clone();
        Ok(Answer::Text(Box::new(move |out| input::write(objects, &runtime, out))))
    }
}

/// How does a trace of arrivals and departures fare?
#[derive(Args)]
#[command(after_help = "\
Tables: pods, utilisation, resources, waits, curve, gpus.

Example:
  podfit replay --node-table nodes.csv --pod-table pods.csv --table utilisation --step 1h --out use.csv
  podfit replay --node-table nodes.csv --pod-table pods.csv --inflate 1.3 --seed 42 --policy fgd")]
pub struct Replay {
    #[command(flatten)]
    input: Input,
    /// Put off each departure by as long as the pod waited, as for a job that has its work to do
    #[arg(long)]
    keep_duration: bool,
    /// The least time between two rows of utilisation
    #[arg(long, value_name = "TIME", default_value = "0", value_parser = parse_duration)]
    step: std::time::Duration,
    /// The order of the pods that wait
    #[arg(long, value_name = "ORDER", default_value = "priority", value_parser = words::<QueueOrder>(&["priority", "fifo", "backfill"]))]
    queue: QueueOrder,
    /// Shuffle the pods by --seed, bring them to this multiple of the cluster's GPUs, and offer each once
    #[arg(long, value_name = "FACTOR")]
    inflate: Option<f64>,
}

impl Replay {
    pub fn run(self, session: &Session) -> Result<Answer> {
        let options = ReplayOptions {
            keep_duration: self.keep_duration,
            step: self.step,
            queue: self.queue,
            inflate: self.inflate,
        };
        Ok(self.input.load(session)?.replay(&options)?.into())
    }
}

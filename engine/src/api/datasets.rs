//! Benchmark clusters, and traces played over time.

use super::Cluster;
use crate::datasets::{self, GenerateOptions};
use crate::error::Result;
use crate::plan::sharing::share_gpus;
use crate::report::{self, Report};
use crate::simulate::replay::{self, ReplayOptions};

impl Cluster {
    /// One of the benchmark clusters: `uniform`, `spread`, `affinity`, `mixed`, `distinct`, `production`, or a workload
    /// of scheduler_perf such as `SchedulingBasic`. Nothing is placed yet.
    pub fn generate(name: &str, options: &GenerateOptions) -> Result<Self> {
        let objects = datasets::generate(name, options)?.collect();
        Self::new().changed(|world| world.apply(objects))
    }

    /// Lets pods come and go at their arrival and departure times, with a queue for those that must wait.
    ///
    /// The report has the tables `pods`, `utilisation`, `resources`, `waits`, `curve` and `gpus`. It is ok if every
    /// pod is placed, however late.
    pub fn replay(&self, options: &ReplayOptions) -> Result<Report> {
        let shared = options.inflate.map(|_| share_gpus(&self.world)).transpose()?.flatten();
        let replay = replay::replay(shared.as_ref().unwrap_or(&self.world), options, &self.runtime)?;
        Ok(self.finish(report::replay::report(replay)))
    }
}

//! Where does each pod go?

use std::time::Instant;

use super::{Cluster, Timings};
use crate::control;
use crate::error::Result;
use crate::options::options;
use crate::report::{self, Report};

options! {
    /// How [`Cluster::place`] judges.
    pub struct PlaceOptions {
        /// Answers no also for pods that were already Pending in a dump.
        strict: bool,
    }
}

impl Cluster {
    /// Creates the pods that workloads lack, rolls out changed templates, and places whatever is pending.
    ///
    /// The report has the tables `pods`, `nodes`, `workloads`, `quotas`, `devices`, `gangs` and `gpus`. It is not ok if
    /// a pod is left unplaced or is preempted, if a rollout stalls, or if a write is refused.
    pub fn place(&self, options: &PlaceOptions) -> Result<Report> {
        self.clone().into_placed(options)
    }

    /// As [`place`](Self::place), without keeping the cluster as it was, which saves memory.
    pub(crate) fn into_placed(mut self, options: &PlaceOptions) -> Result<Report> {
        self.world.require_nodes()?;
        let started = Instant::now();
        let options = control::PlaceOptions { strict: options.strict, ..Default::default() };
        let placement = control::place(std::mem::take(&mut self.world), &options, &self.runtime)?;
        let timings = Timings { placing: self.timings.placing + started.elapsed(), ..self.timings };
        Ok(self.finish(report::place::report(placement, timings)))
    }
}

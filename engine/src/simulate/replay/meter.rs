//! How full the cluster is, and how long the queue, over time.

use crate::cluster::{Snapshot, Usage};
use crate::model::{Pod, Request, Text, names};
use crate::policy::gpus::Mix;

pub struct Meter {
    pub gauges: Vec<Gauge>,
    pub samples: Vec<Sample>,
    pub most_waiting: usize,
    step: f64,
    /// What a share that is stated in mebibytes is taken to be of.
    gpu_mebibytes: u32,
    latest: Option<Sample>,
}

/// One resource, summed over the nodes, in the scheduler's units.
pub struct Gauge {
    pub resource: Text,
    pub allocatable: f64,
    pub peak: f64,
    /// What was requested, integrated over time.
    area: f64,
    /// In thousandths for GPUs, which may be shared.
    requested: i128,
}

/// The state from `time` on.
#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    pub time: f64,
    pub running: usize,
    pub waiting: usize,
    /// One for each gauge.
    pub requested: Box<[f64]>,
}

impl Meter {
    pub(super) fn new(snapshot: &Snapshot, step: f64) -> Self {
        let gauge = |resource: &Text| Gauge {
            allocatable: snapshot.nodes().map(|(node, _)| snapshot.allocatable(node, resource) as f64).sum(),
            requested: snapshot.nodes().map(|(node, _)| requested(snapshot.usage(node), resource)).sum(),
            resource: resource.clone(),
            peak: 0.0,
            area: 0.0,
        };
        let gauges = snapshot.resources().iter().map(gauge).filter(|gauge| gauge.allocatable > 0.0).collect();
        Self {
            gauges,
            samples: Vec::new(),
            most_waiting: 0,
            step,
            gpu_mebibytes: Mix::usual_mebibytes(snapshot),
            latest: None,
        }
    }

    /// Counts a pod onto a node with a `sign` of 1, and off it with -1.
    pub(super) fn count(&mut self, pod: &Pod, sign: i128) {
        let request = Request::of(pod.spec());
        for gauge in &mut self.gauges {
            let mut amount = i128::from(if gauge.resource == "pods" { 1 } else { request.get(&gauge.resource) });
            if gauge.resource == names::NVIDIA_GPU {
                let share = pod.rules().gpu_share.as_deref();
                let shared = share.map_or(0, |share| i64::from(share.gpus) * share.thousandths(self.gpu_mebibytes));
                amount = 1000 * amount + i128::from(shared);
            }
            gauge.requested += sign * amount;
        }
    }

    /// Records the state once everything at `time` has happened.
    pub(super) fn sample(&mut self, time: f64, running: usize, waiting: usize, is_last: bool) {
        for (index, gauge) in self.gauges.iter_mut().enumerate() {
            gauge.area += self.latest.as_ref().map_or(0.0, |latest| latest.requested[index] * (time - latest.time));
            gauge.peak = gauge.peak.max(gauge.requested());
        }
        self.most_waiting = self.most_waiting.max(waiting);
        let requested = self.gauges.iter().map(Gauge::requested).collect();
        let sample = self.latest.insert(Sample { time, running, waiting, requested });
        if is_last || self.samples.last().is_none_or(|last| time >= last.time + self.step) {
            self.samples.push(sample.clone());
        }
    }

    /// From the first event to the last.
    pub fn duration(&self) -> f64 {
        self.samples.first().zip(self.samples.last()).map_or(0.0, |(first, last)| last.time - first.time)
    }
}

fn requested(usage: &Usage, resource: &Text) -> i128 {
    let requested = i128::from(usage.of(resource).1);
    if *resource == names::NVIDIA_GPU { 1000 * requested - i128::from(usage.gpus().0.remainders()) } else { requested }
}

impl Gauge {
    fn requested(&self) -> f64 {
        self.requested as f64 / if self.resource == names::NVIDIA_GPU { 1000.0 } else { 1.0 }
    }

    /// What was requested on average, given the meter's duration.
    pub fn mean(&self, duration: f64) -> f64 {
        if duration > 0.0 { self.area / duration } else { self.peak }
    }
}

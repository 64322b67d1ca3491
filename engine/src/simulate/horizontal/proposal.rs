//! How many replicas an autoscaler's metrics ask for. The arithmetic is the controller's, in its order.

use crate::model::MetricTarget;

/// Some pods, and what they request together, in thousandths.
#[derive(Clone, Copy, Default)]
pub struct Share {
    pub pods: u32,
    pub requests: i128,
}

impl Share {
    pub fn add(&mut self, more: Self) {
        (self.pods, self.requests) = (self.pods + more.pods, self.requests + more.requests);
    }
}

/// A workload's pods, as one metric sees them.
#[derive(Clone, Copy, Default)]
pub struct Census {
    /// Of those that are counted.
    pub usage: i128,
    pub counted: Share,
    pub unready: Share,
    /// They have no sample.
    pub missing: Share,
    /// Some container states no request.
    pub lacks_request: bool,
}

/// How far below and above its target a ratio may be.
pub type Tolerance = [f64; 2];

impl Census {
    /// `None` if the metric fails.
    pub fn propose(&self, target: MetricTarget, current: u32, [below, above]: Tolerance) -> Option<u32> {
        let ratio_of = |usage: i128, of: Share| match target {
            MetricTarget::Utilization(_) if self.lacks_request => None,
            MetricTarget::Utilization(percent) => {
                Some(usage.saturating_mul(100).checked_div(of.requests)? as f64 / f64::from(percent))
            }
            MetricTarget::AverageValue(each) => Some(usage.checked_div(of.pods.into())? as f64 / each.milli() as f64),
        };
        let is_tolerated = |ratio: f64| (1.0 - below..=1.0 + above).contains(&ratio);
        let replicas = |ratio: f64, of: Share| (ratio * f64::from(of.pods)).ceil() as u32;
        let (ratio, mut usage, mut all) = (ratio_of(self.usage, self.counted)?, self.usage, self.counted);
        if self.missing.pods == 0 && (self.unready.pods == 0 || ratio <= 1.0) {
            return Some(if is_tolerated(ratio) { current } else { replicas(ratio, all) });
        }
        // The pods that were left out are taken to argue against the change.
        if ratio > 1.0 {
            all.add(self.unready);
            all.add(self.missing);
        } else if ratio < 1.0 {
            all.add(self.missing);
            usage += match target {
                MetricTarget::Utilization(percent) => self.missing.requests * i128::from(percent.max(100)) / 100,
                MetricTarget::AverageValue(each) => each.milli() * i128::from(self.missing.pods),
            };
        }
        let damped = ratio_of(usage, all)?;
        let proposal = replicas(damped, all);
        let is_reversed =
            if damped > 1.0 { ratio < 1.0 || proposal < current } else { ratio > 1.0 || proposal > current };
        Some(if is_tolerated(damped) || is_reversed { current } else { proposal })
    }
}

/// The largest of the metrics' proposals. If any has failed, the others may not scale down.
pub fn largest(proposals: impl Iterator<Item = Option<u32>>, current: u32) -> Option<u32> {
    let (most, has_failed) = proposals.fold((None, false), |(most, failed), it| (it.max(most), failed || it.is_none()));
    most.filter(|most| !has_failed || *most >= current)
}

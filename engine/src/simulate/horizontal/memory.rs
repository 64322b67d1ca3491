//! Stabilisation windows and scaling policies, which turn a proposal into a number of replicas.

use crate::model::{Autoscaler, PolicySelect, ScalingPolicy, ScalingRules};
use crate::simulate::clock::{Time, seconds};

pub const PERIOD: Time = Time::from_secs(15);
/// Downward, for an autoscaler with no `behavior`.
const USUAL_WINDOW: u32 = 300;

/// What the controller remembers of one autoscaler.
#[derive(Default)]
pub struct Memory {
    /// Each with when it was last made.
    proposals: Vec<(Time, u32)>,
    /// The last of them was made again at every sync that was skipped.
    repeats: bool,
    changes: Vec<(Time, i64)>,
}

impl Memory {
    /// One sync. Any number of syncs may have been skipped since the last, if they would have changed nothing.
    pub fn decide(&mut self, autoscaler: &Autoscaler, now: Time, current: u32, proposal: Option<u32>) -> u32 {
        let (min, max) = (autoscaler.min_replicas, autoscaler.max_replicas);
        match self.proposals.last_mut() {
            None => self.proposals.push((now, current)),
            Some((time, _)) if self.repeats => *time = (*time).max(now.saturating_sub(PERIOD)),
            Some(_) => {}
        }
        let proposal = proposal.filter(|_| current > 0 && (min..=max).contains(&current));
        self.repeats = proposal.is_some();
        let desired = match proposal {
            _ if current == 0 => 0,
            None => current.clamp(min, max),
            Some(proposal) => {
                let longest = spans(autoscaler).max().unwrap_or_default();
                self.proposals.pop_if(|(_, last)| *last == proposal);
                self.proposals.retain(|(time, _)| *time + longest > now);
                self.changes.retain(|(time, _)| *time + longest > now);
                self.proposals.push((now, proposal));
                self.limited(autoscaler, now, current).clamp(min, max)
            }
        };
        self.changes.extend((desired != current).then_some((now, i64::from(desired) - i64::from(current))));
        desired
    }

    /// When a window or a period next ends that may be holding the proposal back.
    pub fn next_release(&self, autoscaler: &Autoscaler, now: Time, current: u32) -> Option<Time> {
        let ((_, proposal), earlier) = self.proposals.split_last().filter(|_| self.repeats)?;
        ((*proposal).clamp(autoscaler.min_replicas, autoscaler.max_replicas) != current).then_some(())?;
        let times = earlier.iter().map(|(time, _)| *time).chain(self.changes.iter().map(|(time, _)| *time));
        times.flat_map(|time| spans(autoscaler).map(move |span| time + span)).filter(|end| *end > now).min()
    }

    fn limited(&self, autoscaler: &Autoscaler, now: Time, current: u32) -> u32 {
        let within = |window: u32| {
            let counts = move |time: Time| time == now || time + seconds(window.into()) > now;
            let (before, last) = self.proposals.split_at(self.proposals.len() - 1);
            before.iter().filter(move |(time, _)| window > 0 && counts(*time)).chain(last).map(|(_, it)| *it)
        };
        let Some(behavior) = &autoscaler.behavior else {
            return within(USUAL_WINDOW).fold(0, u32::max).min(current.saturating_mul(2).max(4));
        };
        let raised = current.max(within(behavior.up.window_seconds).fold(u32::MAX, u32::min));
        let stable = raised.min(within(behavior.down.window_seconds).fold(0, u32::max));
        match stable > current {
            true => stable.min(current.saturating_add(self.allowance(&behavior.up, now, current, 1))),
            false => stable.max(current.saturating_sub(self.allowance(&behavior.down, now, current, -1))),
        }
    }

    /// By how many replicas the policies let it move, up if `sign` is 1 and down if -1.
    fn allowance(&self, rules: &ScalingRules, now: Time, current: u32, sign: i64) -> u32 {
        let allowed = |policy: &ScalingPolicy| {
            let recent = self.changes.iter().filter(|(time, _)| *time + seconds(policy.period_seconds.into()) > now);
            let start = i64::from(current) - recent.map(|(_, change)| change).sum::<i64>();
            let scaled = start as f64 * (1.0 + sign as f64 * f64::from(policy.value) / 100.0);
            let limit = match policy.is_percent {
                true if sign > 0 => scaled.ceil() as i64,
                true => scaled as i64,
                false => start + sign * i64::from(policy.value),
            };
            (sign * (limit - i64::from(current))).clamp(0, u32::MAX.into()) as u32
        };
        match rules.select {
            PolicySelect::Max => rules.policies.iter().map(allowed).max().unwrap_or(0),
            PolicySelect::Min => rules.policies.iter().map(allowed).min().unwrap_or(0),
            PolicySelect::Disabled => 0,
        }
    }
}

/// Each window and each policy's period.
fn spans(autoscaler: &Autoscaler) -> impl Iterator<Item = Time> {
    let rules = autoscaler.behavior.iter().flat_map(|it| [&it.up, &it.down]);
    let own = rules.flat_map(|it| it.policies.iter().map(|policy| policy.period_seconds).chain([it.window_seconds]));
    own.chain(autoscaler.behavior.is_none().then_some(USUAL_WINDOW)).map(|span| seconds(span.into()))
}

//! Simulated time, and what is set to happen.

use std::collections::{BTreeMap, VecDeque};

use super::event::Action;
use super::pods::Step;
use super::pressure::Reading;
use crate::cluster::PodId;
use crate::model::{Text, WorkloadKey};

/// Since the start.
pub type Time = std::time::Duration;

pub enum Timer {
    Act(Box<Action>),
    /// A node that has been silent since that time is found out.
    Detect(Text, Time),
    /// A zone may taint its next node.
    RateLimit,
    Drain(usize),
    Kubelet(Text),
    Use(Vec<Reading>),
    /// A controller, below this topmost workload, has backed off for long enough.
    Resume(WorkloadKey, WorkloadKey),
    /// For the pod of this id and sequence number, if it is still there.
    Pod(PodId, u64, Step),
}

#[derive(Default)]
pub struct Clock {
    pub now: Time,
    /// Those of one instant fire in the order that they were set.
    timers: BTreeMap<Time, VecDeque<Timer>>,
}

impl Clock {
    pub fn set(&mut self, time: Time, timer: Timer) {
        self.timers.entry(time.max(self.now)).or_default().push_back(timer);
    }

    pub fn after(&mut self, delay: Time, timer: Timer) {
        self.set(self.now.saturating_add(delay), timer);
    }

    /// Moves to the next timer, unless there is none by `until`.
    pub fn advance(&mut self, until: Time) -> bool {
        self.timers.keys().next().filter(|time| **time <= until).map(|time| self.now = *time).is_some()
    }

    pub fn due(&mut self) -> Option<Timer> {
        let mut first = self.timers.first_entry().filter(|entry| *entry.key() == self.now)?;
        let timer = first.get_mut().pop_front();
        if first.get().is_empty() {
            first.remove();
        }
        timer
    }
}

/// The first time from `now` on that is a whole number of periods after `start`.
pub fn next_beat(now: Time, start: Time, period: Time) -> Time {
    let beats = (now - start).as_nanos().div_ceil(period.as_nanos());
    start + Time::from_nanos_u128(beats * period.as_nanos())
}

/// Negative seconds are none.
pub fn seconds(count: i64) -> Time {
    Time::from_secs(count.max(0) as u64)
}

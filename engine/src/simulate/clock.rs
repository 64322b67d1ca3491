//! Simulated time, and what is set to happen.

use std::collections::{BTreeMap, VecDeque};

/// Since the start.
pub type Time = std::time::Duration;

pub struct Clock<T> {
    pub now: Time,
    /// Those of one instant fire in the order that they were set.
    timers: BTreeMap<Time, VecDeque<T>>,
}

impl<T> Default for Clock<T> {
    fn default() -> Self {
        Self { now: Time::ZERO, timers: BTreeMap::new() }
    }
}

impl<T> Clock<T> {
    pub fn set(&mut self, time: Time, timer: T) {
        self.timers.entry(time.max(self.now)).or_default().push_back(timer);
    }

    pub fn after(&mut self, delay: Time, timer: T) {
        self.set(self.now.saturating_add(delay), timer);
    }

    /// Moves to the next timer, unless there is none by `until`.
    pub fn advance(&mut self, until: Time) -> bool {
        self.timers.keys().next().filter(|time| **time <= until).map(|time| self.now = *time).is_some()
    }

    pub fn timers(&self) -> impl Iterator<Item = &T> {
        self.timers.values().flatten()
    }

    pub fn due(&mut self) -> Option<T> {
        let mut first = self.timers.first_entry().filter(|entry| *entry.key() == self.now)?;
        let timer = first.get_mut().pop_front();
        if first.get().is_empty() {
            first.remove();
        }
        timer
    }
}

/// The first time from `now` on that is a whole number of periods after `start`.
pub fn next_tick(now: Time, start: Time, period: Time) -> Time {
    let ticks = (now - start).as_nanos().div_ceil(period.as_nanos());
    start + Time::from_nanos_u128(ticks * period.as_nanos())
}

/// Negative seconds are none.
pub fn seconds(count: i64) -> Time {
    Time::from_secs(count.max(0) as u64)
}

//! Why a node stays, and when an autoscaler's loop next has to look.

use std::sync::Arc;

use crate::cluster::Snapshot;
use crate::control::budget_health;
use crate::model::{Budget, Pod, Text};
use crate::simulate::clock::{Time, next_tick};
use crate::simulate::timed::TimedCluster;

/// Of either autoscaler's loop.
pub const PERIOD: Time = Time::from_secs(10);

#[derive(Clone)]
pub struct Hold {
    pub why: Text,
    /// When it ends even if nothing happens; [`Time::MAX`] for never.
    pub until: Time,
}

impl From<Text> for Hold {
    fn from(why: Text) -> Self {
        Self { why, until: Time::MAX }
    }
}

/// As its status says, which must be up to date.
pub fn disruptions_allowed(snapshot: &Snapshot, budget: &Budget) -> i32 {
    budget.disruptions_allowed.unwrap_or_else(|| budget_health(snapshot, budget).allowed)
}

pub fn held_by_budget(pod: &Pod, budget: &Arc<Budget>) -> Hold {
    arcstr::format!("the budget {} allows no more disruptions for pod {}", budget.name, pod.key()).into()
}

/// A loop that runs every [`PERIOD`], of which only the rounds that could do something are played.
#[derive(Default)]
pub struct Rounds {
    last: Option<Time>,
    next: Option<Time>,
}

impl Rounds {
    /// Asks for the first round from `time` on.
    pub fn request(&mut self, cluster: &mut TimedCluster, time: Time) {
        let start = self.last.unwrap_or_default();
        let earliest = time.max(cluster.clock.now).max(self.last.map_or(Time::ZERO, |last| last + PERIOD));
        if time < Time::MAX / 2 && self.next.is_none_or(|next| earliest < next) {
            self.set(cluster, next_tick(earliest, start, PERIOD));
        }
    }

    /// Puts the next round at that very time.
    pub fn set(&mut self, cluster: &mut TimedCluster, time: Time) {
        if self.next.replace(time) != Some(time) {
            cluster.wake_at(time);
        }
    }

    pub fn is_requested(&self) -> bool {
        self.next.is_some()
    }

    /// Says whether a round starts now.
    pub fn starts(&mut self, now: Time) -> bool {
        let starts = self.next.take_if(|next| *next <= now).is_some();
        self.last = if starts { Some(now) } else { self.last };
        starts
    }
}

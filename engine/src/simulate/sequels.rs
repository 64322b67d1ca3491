//! Events that start with `then`, each of which waits until the one before it has settled.

use std::collections::VecDeque;

use super::event::{Action, Event, Request};
use super::timed::{TimedCluster, Timer};

/// What is left of each sequence, and whether the event that was played last started a table.
#[derive(Default)]
pub struct Sequels(Vec<(VecDeque<Event>, bool)>);

impl Sequels {
    /// Returns the first, and keeps the rest.
    pub fn begin(&mut self, mut events: VecDeque<Event>) -> Option<Action> {
        let first = events.pop_front()?.action;
        let is_table = matches!(first, Action::Use(_) | Action::Request(Request::Load(_)));
        self.0.extend((!events.is_empty()).then_some((events, is_table)));
        Some(first)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Of a cluster in which no drain or launch is under way. A table is waited for only by the event that follows it.
    pub fn review(&mut self, cluster: &mut TimedCluster, is_playing_load: bool) {
        let is_under_way = |timer: &Timer| match timer {
            Timer::Pod(id, sequence, _) => cluster.placer.holds(*id, *sequence),
            Timer::Act(_) | Timer::Wake | Timer::Use(_) | Timer::Kubelet(_) | Timer::Drain(_) => false,
            _ => true,
        };
        if cluster.clock.timers().any(is_under_way) {
            return;
        }
        let is_playing = is_playing_load || cluster.clock.timers().any(|timer| matches!(timer, Timer::Use(_)));
        for (events, _) in self.0.extract_if(.., |(_, follows_table)| !(*follows_table && is_playing)) {
            cluster.clock.after(events[0].time, Timer::Act(Box::new(Action::Sequence(events))));
        }
    }

    /// Warns of those whose turn never came.
    pub fn finish(&self, cluster: &mut TimedCluster) {
        for text in self.0.iter().map(|(events, _)| &events[0].text) {
            cluster.control.warnings.raise("unplayed-event", text, || {
                format!("the event {text:.200?} was never played, since the one before it did not settle")
            });
        }
    }
}

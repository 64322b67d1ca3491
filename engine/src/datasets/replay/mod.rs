//! A trace of arrivals and departures, played over one live placer with a queue for the pods that have to wait.

mod classes;
mod meter;
mod queue;
mod rooms;
mod run;
#[cfg(test)]
mod tests;
mod trace;
mod tree;

use std::time::Duration;

pub use meter::{Gauge, Meter};

use crate::control::World;
use crate::error::Result;
use crate::model::{Pod, Text};
use crate::runtime::Runtime;

crate::options::options! {
    /// How a trace is replayed.
    pub struct ReplayOptions {
        /// Puts off each pod's departure by as long as it waited, as for a job that has its work to do.
        /// Otherwise a pod leaves at its departure, placed or not.
        keep_duration: bool,
        /// The least time between two rows of `utilisation`. By default there is one for every change.
        step: Duration,
    }
}

pub struct Replay {
    /// In order of arrival, and then the victims among the pods that were there from the start.
    pub stays: Vec<Stay>,
    pub meter: Meter,
    /// After the last event.
    pub world: World,
}

/// One pod of the trace, and what became of it.
#[derive(Clone, Debug, PartialEq)]
pub struct Stay {
    /// With its node, once it has one.
    pub pod: Pod,
    pub arrival: Duration,
    /// When it is due to leave, and in the end when it left.
    pub departure: Option<Duration>,
    pub start: Option<Duration>,
    pub fate: Fate,
    pub message: Option<Text>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Placed,
    /// It is waiting.
    Unschedulable,
    /// Its departure came while it was waiting.
    Abandoned,
    Preempted,
    Rejected,
    Skipped,
}

impl Fate {
    pub const ALL: [Self; 6] =
        [Self::Placed, Self::Abandoned, Self::Unschedulable, Self::Preempted, Self::Rejected, Self::Skipped];

    pub fn name(self) -> &'static str {
        match self {
            Self::Placed => "Placed",
            Self::Unschedulable => "Unschedulable",
            Self::Abandoned => "Abandoned",
            Self::Preempted => "Preempted",
            Self::Rejected => "Rejected",
            Self::Skipped => "Skipped",
        }
    }
}

impl Stay {
    fn of(pod: Pod) -> Self {
        Self { pod, arrival: Duration::ZERO, departure: None, start: None, fate: Fate::Unschedulable, message: None }
    }

    /// How long it waited for a node, if it got one or gave up.
    pub fn wait(&self) -> Option<Duration> {
        self.start.or(self.departure.filter(|_| self.fate == Fate::Abandoned)).map(|until| until - self.arrival)
    }
}

pub fn replay(world: &World, options: &ReplayOptions, runtime: &Runtime) -> Result<Replay> {
    world.require_nodes()?;
    run::play(trace::Trace::of(world, runtime)?, options, runtime)
}

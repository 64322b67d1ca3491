//! What became of the pods of a trace.

use std::sync::Arc;
use std::time::Duration;

use super::meter::Meter;
use crate::control::World;
use crate::model::{Pod, Text};
use crate::policy::gpus::Mix;

pub struct Replay {
    /// In order of arrival, and then the victims among the pods that were there from the start.
    pub stays: Vec<Stay>,
    pub meter: Meter,
    /// After the last event.
    pub world: World,
    /// Empty unless the pods were inflated.
    pub curve: Vec<Point>,
    /// The trace's, if it or the policy is about shares of GPUs.
    pub mix: Option<Arc<Mix>>,
}

/// Each is a share of the cluster's GPUs.
pub struct Point {
    pub arrived: f64,
    pub allocated: f64,
    pub fragmented: f64,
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
    pub(super) fn of(pod: Pod) -> Self {
        Self { pod, arrival: Duration::ZERO, departure: None, start: None, fate: Fate::Unschedulable, message: None }
    }

    /// From its arrival to its departure, if it ran until then.
    pub fn completion(&self) -> Option<Duration> {
        self.departure.filter(|_| self.fate == Fate::Placed).map(|departure| departure - self.arrival)
    }

    /// How long it waited for a node, if it got one or gave up.
    pub fn wait(&self) -> Option<Duration> {
        self.start.or(self.departure.filter(|_| self.fate == Fate::Abandoned)).map(|until| until - self.arrival)
    }
}

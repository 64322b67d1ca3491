//! What became of the pods of a trace.

use std::time::Duration;

use crate::model::{Pod, Text};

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

    /// How long it waited for a node, if it got one or gave up.
    pub fn wait(&self) -> Option<Duration> {
        self.start.or(self.departure.filter(|_| self.fate == Fate::Abandoned)).map(|until| until - self.arrival)
    }
}

//! When pods come and go in a trace. Only a replay reads this.

use std::time::Duration;

/// A manifest gives it in the annotations [`Self::ARRIVAL`] and [`Self::DEPARTURE`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Lifetime {
    pub arrival: Duration,
    /// `None` for a pod that stays.
    pub departure: Option<Duration>,
}

impl Lifetime {
    pub const ARRIVAL: &str = "podfit/arrival";
    pub const DEPARTURE: &str = "podfit/departure";

    /// `None` if neither time is given. The error is about the departure.
    pub fn between(arrival: Option<Duration>, departure: Option<Duration>) -> Result<Option<Box<Self>>, String> {
        match (arrival, departure) {
            (None, None) => Ok(None),
            (Some(start), Some(end)) if end < start => {
                let [start, end] = [start, end].map(|time| time.as_secs_f64());
                Err(format!("the departure at {end} s is before the arrival at {start} s"))
            }
            _ => Ok(Some(Box::new(Self { arrival: arrival.unwrap_or_default(), departure }))),
        }
    }
}

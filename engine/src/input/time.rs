//! Timestamps as Kubernetes writes them.

use arrow_array::temporal_conversions::timestamp_s_to_datetime;
use arrow_cast::parse::string_to_datetime;

use crate::model::Timestamp;

pub fn parse(text: &str) -> Option<Timestamp> {
    let utc = timestamp_s_to_datetime(0)?.and_utc().timezone();
    string_to_datetime(&utc, text).ok().map(|time| time.timestamp())
}

pub fn format(time: Timestamp) -> Option<String> {
    timestamp_s_to_datetime(time).map(|time| format!("{time:?}Z"))
}

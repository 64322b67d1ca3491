//! Timestamps and durations as Kubernetes writes them.

use std::str::FromStr;
use std::sync::LazyLock;
use std::time::Duration;

use arrow_array::temporal_conversions::timestamp_s_to_datetime;
use arrow_cast::parse::string_to_datetime;
use fundu::TimeUnit::{Day, Hour, MilliSecond, Minute, Second};
use fundu::{CustomDurationParser, CustomTimeUnit};

use crate::model::Timestamp;

pub fn parse(text: &str) -> Option<Timestamp> {
    // Each pod of a dump has two, all in one form, and the general parser costs as much as the rest of its status.
    in_utc(text.as_bytes()).or_else(|| in_any_form(text))
}

/// `2025-03-01T08:00:00Z`, up to a month's 28th day, which needs no calendar to be valid.
fn in_utc(text: &[u8]) -> Option<Timestamp> {
    let [_, _, _, _, b'-', _, _, b'-', _, _, b'T', _, _, b':', _, _, b':', _, _, b'Z'] = text else { return None };
    let number = |at: usize, digits: usize, range: std::ops::RangeInclusive<i64>| {
        let add = |sum: i64, digit: &u8| digit.is_ascii_digit().then(|| 10 * sum + i64::from(digit - b'0'));
        text[at..at + digits].iter().try_fold(0, add).filter(|number| range.contains(number))
    };
    let (year, month, day) = (number(0, 4, 1970..=9999)?, number(5, 2, 1..=12)?, number(8, 2, 1..=28)?);
    // Years that start in March have their leap day last.
    let (year, month) = if month > 2 { (year, month - 3) } else { (year - 1, month + 9) };
    let days = 365 * year + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + day - 719_469;
    Some(((24 * days + number(11, 2, 0..=23)?) * 60 + number(14, 2, 0..=59)?) * 60 + number(17, 2, 0..=59)?)
}

fn in_any_form(text: &str) -> Option<Timestamp> {
    let utc = timestamp_s_to_datetime(0)?.and_utc().timezone();
    string_to_datetime(&utc, text).ok().map(|time| time.timestamp())
}

pub fn format(time: Timestamp) -> Option<String> {
    timestamp_s_to_datetime(time).map(|time| format!("{time:?}Z"))
}

/// A time or a duration that is not negative: a number of seconds, or as Go writes it, such as `1h30m`.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Seconds(pub f64);

impl Seconds {
    /// Any later time in a table is a date, or seconds since 1970. It is some three years.
    pub const EARLIEST_DATE: Duration = Duration::from_secs(100_000_000);

    /// To the microsecond, which is all that a float holds of a date.
    pub fn duration(self) -> Duration {
        Duration::from_micros((self.0 * 1e6).round() as u64)
    }
}

impl FromStr for Seconds {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.parse().ok().or_else(|| duration(text)) {
            Some(..0.0) => Err("must not be negative".into()),
            // Adding zero turns -0 into 0.
            Some(seconds @ ..=1e12) => Ok(Self(seconds + 0.0)),
            _ => Err("expected up to 1e12 seconds, or a duration such as 90s or 1h30m".into()),
        }
    }
}

fn duration(text: &str) -> Option<f64> {
    static PARSER: LazyLock<CustomDurationParser> = LazyLock::new(|| {
        let units = [(MilliSecond, &["ms"]), (Second, &["s"]), (Minute, &["m"]), (Hour, &["h"]), (Day, &["d"])];
        let units = units.map(|(unit, names)| CustomTimeUnit::with_default(unit, names));
        CustomDurationParser::builder().time_units(&units).disable_exponent().build()
    });
    // Given the whole, the parser would take `1h30` and `1.2.3s` for sums of seconds.
    text.ends_with(char::is_alphabetic).then_some(())?;
    let mut parts = text.as_bytes().chunk_by(|last, next| !last.is_ascii_alphabetic() || next.is_ascii_alphabetic());
    let sum = parts.try_fold(Duration::ZERO, |sum, part| {
        sum.checked_add(PARSER.parse(str::from_utf8(part).ok()?).ok()?.try_into().ok()?)
    })?;
    Some(sum.as_secs_f64())
}

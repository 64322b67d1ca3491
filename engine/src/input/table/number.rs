//! Numbers as spreadsheets spell them.

use std::borrow::Cow;

const SPACES: [char; 3] = [' ', '\u{a0}', '\u{202f}'];
const CURRENCIES: [(&str, &[&str]); 6] =
    [("USD", &["US$", "$"]), ("EUR", &["€"]), ("GBP", &["£"]), ("JPY", &["¥"]), ("INR", &["₹"]), ("CHF", &[])];

/// Rewrites the number at the start of `text` with a decimal point and no digit groups, and keeps its unit.
/// What is not a number in any convention stays as it is, for the parser to refuse.
///
/// Only for `1,234` and `1.234` does it ask whether the comma or the point may be taken for the decimal mark.
pub fn plain(
    text: &str,
    takes_comma: impl Fn() -> bool,
    takes_point: impl Fn() -> bool,
) -> Result<Cow<'_, str>, String> {
    let (sign, number, unit) = split(text);
    if number.len() + sign.len() + unit.len() == text.len() && number.bytes().all(|byte| byte.is_ascii_digit()) {
        return Ok(text.into());
    }
    let readings = [read(number, '.', ','), read(number, ',', '.')];
    let number = match readings {
        [None, None] => return Ok(text.into()),
        [Some(only), None] | [None, Some(only)] => only,
        [Some(point), Some(comma)] if point == comma => point,
        [Some(point), Some(_)] if number.contains('.') && takes_point() => point,
        [Some(_), Some(comma)] if number.contains(',') && takes_comma() => comma,
        [Some(point), Some(comma)] => {
            return Err(format!("could mean {point} or {comma}; write no thousands separators, and one decimal mark"));
        }
    };
    Ok(format!("{sign}{}{unit}", without_float_noise(number)).into())
}

/// Whether the text is a number that can only be read with this decimal mark.
pub fn has_decimal(text: &str, mark: char) -> bool {
    let ((_, number, unit), other) = (split(without_currency(text).0), if mark == '.' { ',' } else { '.' });
    let is_number = unit.len() <= 2 && number.contains(mark);
    is_number && read(number, other, mark).is_none() && read(number, mark, other).is_some()
}

/// Nobody means thousandths of a millicore or of a mebibyte.
pub fn is_in_small_units(text: &str) -> bool {
    text.ends_with(['m', 'k', 'M']) || text.ends_with("Ki") || text.ends_with("Mi")
}

/// The text without a currency at either end, and that currency's code.
pub fn without_currency(text: &str) -> (&str, Option<&'static str>) {
    let mut marks = CURRENCIES.iter().flat_map(|(code, signs)| signs.iter().chain([code]).map(|mark| (*code, *mark)));
    let found = marks.find_map(|(code, mark)| Some((text.strip_prefix(mark).or(text.strip_suffix(mark))?, code)));
    found.map_or((text, None), |(rest, code)| (rest.trim_matches(SPACES), Some(code)))
}

/// The sign, the digits with their marks, and the rest.
fn split(text: &str) -> (&str, &str, &str) {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let unit = unsigned.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.' || c == ',' || SPACES.contains(&c));
    let number = unsigned[..unsigned.len() - unit.len()].trim_end_matches(SPACES);
    (&text[..text.len() - unsigned.len()], number, unit)
}

/// The number in plain form, if it is well formed with these marks.
fn read(number: &str, decimal: char, thousands: char) -> Option<String> {
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let (whole, fraction) = number.split_once(decimal).unwrap_or((number, ""));
    let groups = whole.split(|mark| mark == thousands || SPACES.contains(&mark));
    let first = groups.clone().next()?;
    let is_grouped = (1..=3).contains(&first.len()) && !first.starts_with('0');
    let well_formed = is_digits(fraction)
        && groups.clone().all(is_digits)
        && groups.clone().skip(1).all(|group| is_grouped && group.len() == 3);
    well_formed.then(|| groups.chain([if fraction.is_empty() { "" } else { "." }, fraction]).collect())
}

/// A data frame's `0.1 + 0.2` is `0.30000000000000004`, which as a quantity would round up to 301m.
fn without_float_noise(number: String) -> String {
    match (number.split_once('.'), number.parse::<f64>()) {
        (Some((whole, _)), Ok(value)) if number.len() > 16 && whole.len() < 15 => {
            format!("{value:.14e}").parse::<f64>().map_or(number, |rounded| rounded.to_string())
        }
        _ => number,
    }
}

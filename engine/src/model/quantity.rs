//! Exact Kubernetes quantities: `100m`, `1.5Gi`, `129e6`.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::{Add, Sub};
use std::str::FromStr;

/// An amount, exact to a thousandth as the API server stores it. Equality and order ignore how it is spelt.
#[derive(Clone, Copy, Default)]
pub struct Quantity {
    /// Rounded down. Two fields hold in 16 bytes what an `i128` and a notation would need 32 for.
    units: i64,
    thousandths: u16,
    notation: Notation,
}

/// The family of suffixes that a quantity prints with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Notation {
    #[default]
    Decimal,
    Binary,
    Exponent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum QuantityError {
    #[error("expected a quantity such as 250m, 2, 512Mi or 1G")]
    Form,
    #[error("unknown unit; expected n, u, m, k, M, G, T, P, E, Ki, Mi, Gi, Ti, Pi, Ei or none")]
    Suffix,
    #[error("past the limit of 64 bits for a quantity")]
    TooLarge,
}

const DECIMAL_SUFFIXES: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const BINARY_SUFFIXES: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const MOST_MILLI: i128 = i64::MAX as i128 * 1000;

impl Quantity {
    pub const ZERO: Self = Self::from_units(0, Notation::Decimal);

    pub const fn from_units(units: i64, notation: Notation) -> Self {
        Self { units, thousandths: 0, notation }
    }

    /// Saturates at 64 bits of whole units.
    pub fn from_milli(milli: i128, notation: Notation) -> Self {
        let milli = milli.clamp(-MOST_MILLI, MOST_MILLI);
        // Dividing 128 bits is a library call, and is rarely needed.
        let (units, thousandths) = match i64::try_from(milli) {
            Ok(small) => (small.div_euclid(1000), small.rem_euclid(1000) as u16),
            Err(_) => (milli.div_euclid(1000) as i64, milli.rem_euclid(1000) as u16),
        };
        Self { units, thousandths, notation }
    }

    /// The exact value in thousandths.
    pub fn milli(self) -> i128 {
        i128::from(self.units) * 1000 + i128::from(self.thousandths)
    }

    /// Whole units, rounded up.
    pub fn units(self) -> i64 {
        self.units + i64::from(self.thousandths > 0)
    }

    pub fn notation(self) -> Notation {
        self.notation
    }

    pub fn is_zero(self) -> bool {
        self == Self::ZERO
    }

    pub fn is_whole(self) -> bool {
        self.thousandths == 0
    }

    /// A sum keeps the left operand's notation, unless that operand is zero.
    fn combined(self, other: Self, milli: i128) -> Self {
        Self::from_milli(milli, if self.is_zero() { other.notation } else { self.notation })
    }
}

impl FromStr for Quantity {
    type Err = QuantityError;

    fn from_str(text: &str) -> Result<Self, QuantityError> {
        let text = text.trim();
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let (whole, rest) = split_digits(unsigned);
        let (fraction, suffix) = rest.strip_prefix('.').map_or(("", rest), split_digits);
        if whole.is_empty() && fraction.is_empty() {
            return Err(QuantityError::Form);
        }
        let (notation, tens, twos) = parse_suffix(suffix)?;
        if let ("", 1..=9, -3 | 0, ..=30, b'0'..=b'9') = (fraction, whole.len(), tens, twos, text.as_bytes()[0]) {
            // Nearly all are this plain, and need no arithmetic in 128 bits.
            let number = whole.bytes().fold(0, |sum, digit| 10 * sum + i64::from(digit - b'0')) << twos;
            return Ok(if tens == 0 {
                Self::from_units(number, notation)
            } else {
                Self::from_milli(number.into(), notation)
            });
        }
        let milli = match scaled(whole, fraction, tens + 3, twos).filter(|milli| *milli <= MOST_MILLI) {
            Some(milli) => milli,
            None => return Err(QuantityError::TooLarge),
        };
        Ok(Self::from_milli(if text.starts_with('-') { -milli } else { milli }, notation))
    }
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

/// The notation, and the powers of ten and of two that the suffix stands for.
fn parse_suffix(suffix: &str) -> Result<(Notation, i64, u32), QuantityError> {
    if let Some(index) = DECIMAL_SUFFIXES.iter().position(|known| *known == suffix) {
        return Ok((Notation::Decimal, 3 * index as i64 - 9, 0));
    }
    if let Some(index) = BINARY_SUFFIXES.iter().position(|known| *known == suffix) {
        return Ok((Notation::Binary, 0, 10 * index as u32));
    }
    match suffix.strip_prefix(['e', 'E']).map(str::parse::<i32>) {
        Some(Ok(exponent)) => Ok((Notation::Exponent, exponent.into(), 0)),
        _ if suffix.trim_start().bytes().all(|byte| byte.is_ascii_alphabetic()) => Err(QuantityError::Suffix),
        _ => Err(QuantityError::Form),
    }
}

/// `whole.fraction × 10^tens × 2^twos`, rounded up, for any number of digits.
fn scaled(whole: &str, fraction: &str, tens: i64, twos: u32) -> Option<i128> {
    let digits = || whole.bytes().chain(fraction.bytes()).map(|digit| digit - b'0');
    let count = whole.len() + fraction.len();
    let point = whole.len() as i64 + tens;
    let leading = point.clamp(0, count as i64) as usize;
    let mut integer =
        digits().take(leading).try_fold(0_i128, |sum, digit| sum.checked_mul(10)?.checked_add(digit.into()))?;
    if integer != 0 && point > count as i64 {
        integer = integer.checked_mul(10_i128.checked_pow(u32::try_from(point - count as i64).ok()?)?)?;
    }
    // Long multiplication of the digits behind the point, from the last one. Twenty zeros outweigh any 2^twos.
    let zeros = std::iter::repeat_n(0, (-point).clamp(0, 20) as usize);
    let (mut carry, mut inexact) = (0_u64, false);
    for digit in digits().rev().take(count - leading).chain(zeros) {
        let product = (u64::from(digit) << twos) + carry;
        inexact |= !product.is_multiple_of(10);
        carry = product / 10;
    }
    integer.checked_mul(1 << twos)?.checked_add(i128::from(carry) + i128::from(inexact))
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_zero() {
            return f.write_str("0");
        }
        if self.notation == Notation::Binary && self.is_whole() && self.units.unsigned_abs() >= 1024 {
            let step = self.units.trailing_zeros() / 10;
            return write!(f, "{}{}", self.units >> (10 * step), BINARY_SUFFIXES[step as usize]);
        }
        let (mut mantissa, mut exponent) = (self.milli(), -3_i32);
        while mantissa % 1000 == 0 {
            (mantissa, exponent) = (mantissa / 1000, exponent + 3);
        }
        match self.notation {
            Notation::Exponent if exponent != 0 => write!(f, "{mantissa}e{exponent}"),
            _ => write!(f, "{mantissa}{}", DECIMAL_SUFFIXES[(exponent / 3 + 3) as usize]),
        }
    }
}

impl fmt::Debug for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Add for Quantity {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.combined(other, self.milli() + other.milli())
    }
}

impl Sub for Quantity {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.combined(other, self.milli() - other.milli())
    }
}

impl PartialEq for Quantity {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Quantity {}

impl PartialOrd for Quantity {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Quantity {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.units, self.thousandths).cmp(&(other.units, other.thousandths))
    }
}

impl Hash for Quantity {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.units, self.thousandths).hash(state);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_exactly_and_prints_canonically() {
        for (text, milli, printed) in [
            ("100m", 100, "100m"),
            (" 1.5 ", 1500, "1500m"),
            ("2000m", 2000, "2"),
            (".5", 500, "500m"),
            ("5.", 5000, "5"),
            ("0.0001", 1, "1m"),
            ("1n", 1, "1m"),
            ("-1.5", -1500, "-1500m"),
            ("1.5Gi", 1_610_612_736_000, "1536Mi"),
            ("0.1Gi", 107_374_182_400, "107374182400m"),
            ("0.5Ki", 512_000, "512"),
            ("129e6", 129_000_000_000, "129e6"),
            ("1E-3", 1, "1e-3"),
            ("1E", 1_000_000_000_000_000_000_000, "1E"),
            ("7Ei", 7000 << 60, "7Ei"),
            ("0e999999", 0, "0"),
            ("1e-999999", 1, "1e-3"),
            ("1.00000000000000000000000000000000000000000001", 1001, "1001m"),
        ] {
            let quantity: Quantity = text.parse().unwrap();
            assert_eq!((quantity.milli(), quantity.to_string().as_str()), (milli, printed), "{text}");
        }
    }

    #[test]
    fn names_what_is_wrong() {
        use QuantityError::*;
        for (text, error) in [
            ("", Form),
            ("Mi", Form),
            ("1.2.3", Form),
            ("1K", Suffix),
            ("1 GB", Suffix),
            ("1e99", TooLarge),
            ("9Ei", TooLarge),
        ] {
            assert_eq!(text.parse::<Quantity>(), Err(error), "{text}");
        }
    }
}

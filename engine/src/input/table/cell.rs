//! The values that a cell can hold.

use std::borrow::Cow;
use std::sync::OnceLock;

use serde_json::Value;

use super::number;
use crate::input::shorthand::{check_label, taint_parts};
use crate::input::time::Seconds;
use crate::model::{Labels, Quantity, QuantityError, Taint, Text, Toleration, TolerationOperator};

/// The text of one column.
#[derive(Debug, Default)]
pub struct Cells {
    pub name: Text,
    /// Where it stands among the headings.
    pub position: usize,
    pub text: String,
    pub ends: Vec<u32>,
    /// Spreadsheets put semicolons between cells where a point may separate thousands.
    pub is_from_semicolons: bool,
    /// Whether some cell can only be read with a decimal point, and some only with a decimal comma.
    decimal_marks: OnceLock<[bool; 2]>,
}

impl Cells {
    pub fn new(name: Text, position: usize) -> Self {
        Self { name, position, ..Self::default() }
    }

    pub fn get(&self, row: usize) -> &str {
        let start = row.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.text[start as usize..self.ends[row] as usize]
    }

    fn decimal_marks(&self) -> [bool; 2] {
        let has = |mark| (0..self.ends.len()).any(|row| number::has_decimal(self.get(row), mark));
        *self.decimal_marks.get_or_init(|| ['.', ','].map(has))
    }
}

/// A cell that is not empty.
#[derive(Clone, Copy)]
pub struct Cell<'a> {
    pub(super) text: &'a str,
    pub(super) column: &'a Cells,
    pub(super) table: &'a [Cells],
}

impl<'a> Cell<'a> {
    fn number(self) -> Result<Cow<'a, str>, String> {
        self.number_that(number::is_in_small_units(self.text))
    }

    /// `is_whole` says that three decimals would make little sense.
    fn number_that(self, is_whole: bool) -> Result<Cow<'a, str>, String> {
        let sizes =
            || self.table.iter().filter(|cells| !matches!(cells.name.as_str(), "name" | "type" | "node" | "zone"));
        let table_has = |mark: usize| sizes().any(|cells| cells.decimal_marks()[mark]);
        let takes_points = || match is_whole {
            _ if table_has(1) => false,
            true => self.column.decimal_marks()[0],
            false => !self.column.is_from_semicolons || table_has(0),
        };
        number::plain(self.text, || self.column.decimal_marks()[1], takes_points)
    }

    /// The items of a JSON list, or of a list with commas, semicolons, bars or spaces between them.
    fn items(self) -> Result<Vec<Value>, String> {
        if self.text.starts_with(['[', '{']) {
            return Ok(match Value::from_cell(self)? {
                Value::Array(items) => items,
                object => vec![object],
            });
        }
        let words = self.text.split(|mark: char| mark.is_whitespace() || matches!(mark, ',' | ';' | '|'));
        Ok(words.filter(|word| !word.is_empty()).map(Value::from).collect())
    }
}

/// A value that can be read from a cell.
pub trait FromCell: Sized {
    /// The error says what was expected; the caller adds the place and the text.
    fn from_cell(cell: Cell) -> Result<Self, String>;
}

impl FromCell for Text {
    fn from_cell(cell: Cell) -> Result<Self, String> {
        // As `#N/A` and `#REF!` do.
        let is_error =
            cell.text.strip_prefix('#').is_some_and(|rest| rest.starts_with(|it: char| it.is_ascii_uppercase()));
        if is_error { Err("is a spreadsheet's error".into()) } else { Ok(cell.text.into()) }
    }
}

impl FromCell for Quantity {
    fn from_cell(cell: Cell) -> Result<Self, String> {
        let quantity: Self = cell.number()?.parse().map_err(|error: QuantityError| error.to_string())?;
        if quantity < Self::ZERO { Err("must not be negative".into()) } else { Ok(quantity) }
    }
}

impl FromCell for f64 {
    fn from_cell(cell: Cell) -> Result<Self, String> {
        cell.number()?.parse().ok().filter(|number: &Self| number.is_finite()).ok_or_else(|| "expected a number".into())
    }
}

/// A number that may have a currency before or after it, as a spreadsheet writes money.
#[derive(Clone, Copy)]
pub struct Money {
    pub amount: f64,
    /// Its code.
    pub currency: Option<&'static str>,
}

impl FromCell for Money {
    fn from_cell(cell: Cell) -> Result<Self, String> {
        let (text, currency) = number::without_currency(cell.text);
        Ok(Self { amount: f64::from_cell(Cell { text, ..cell })?, currency })
    }
}

macro_rules! integers_from_cells {
    ($($integer:ty),*) => {$(
        /// `12.0` passes, because a column with a gap in it turns to floats in pandas.
        impl FromCell for $integer {
            fn from_cell(cell: Cell) -> Result<Self, String> {
                let text = cell.number_that(true)?;
                let float = || text.parse().ok().filter(|number: &f64| number.fract() == 0.0);
                let whole = text.parse().ok().or_else(|| Self::try_from(float()? as i128).ok());
                whole.ok_or_else(|| format!("expected a whole number from {} to {}", Self::MIN, Self::MAX))
            }
        }
    )*};
}

integers_from_cells!(u32, i32, i64);

/// A cell may also hold a date, which counts from 1970.
impl FromCell for Seconds {
    fn from_cell(cell: Cell) -> Result<Self, String> {
        cell.number()?.parse().or_else(|why| match arrow_cast::parse::string_to_timestamp_nanos(cell.text) {
            Ok(nanoseconds @ 0..) => Ok(Self((nanoseconds / 1000) as f64 / 1e6)),
            _ if cell.text.contains([':', '/']) => Err("expected a date and time such as 2025-03-01 08:00:00".into()),
            _ => Err(why),
        })
    }
}

/// JSON, or YAML, which also covers how pandas writes a dictionary to CSV.
impl FromCell for Value {
    fn from_cell(cell: Cell) -> Result<Self, String> {
        serde_json::from_str(cell.text).or_else(|_| crate::input::yaml_value(cell.text))
    }
}

impl FromCell for Vec<Text> {
    fn from_cell(cell: Cell) -> Result<Self, String> {
        cell.items()?.iter().map(|item| scalar(item).ok_or_else(|| "expected a list of names".into())).collect()
    }
}

impl FromCell for Labels {
    fn from_cell(cell: Cell) -> Result<Self, String> {
        let mut labels = Vec::new();
        for item in cell.items()? {
            let entries = label_entries(&item, cell.text.starts_with('['));
            labels.extend(entries.ok_or("expected labels such as app=web,tier=front")?);
        }
        labels.iter().try_for_each(|(key, value)| check_label(key, value))?;
        Ok(labels.into_iter().collect())
    }
}

/// In a list, polars gives each entry of a map as an object with `key` and `value`, and pandas as a pair.
fn label_entries(item: &Value, in_list: bool) -> Option<Vec<(Text, Text)>> {
    let entry = |key, value| Some(vec![(scalar(key)?, scalar(value)?)]);
    match item {
        Value::String(text) => text.split_once('=').map(|(key, value)| vec![(key.into(), value.into())]),
        Value::Array(pair) if pair.len() == 2 => entry(&pair[0], &pair[1]),
        Value::Object(_) if in_list => entry(&item["key"], &item["value"]),
        Value::Object(object) => {
            let filled = object.iter().filter(|(_, value)| !value.is_null());
            filled.map(|(key, value)| Some((key.into(), scalar(value)?))).collect()
        }
        _ => None,
    }
}

impl FromCell for Vec<Taint> {
    fn from_cell(cell: Cell) -> Result<Self, String> {
        let taint = |item: &Value| {
            let field = |name| scalar(&item[name]).unwrap_or_default();
            let written = scalar(item)
                .unwrap_or_else(|| arcstr::format!("{}={}:{}", field("key"), field("value"), field("effect")));
            let (key, value, effect) = taint_parts(&written)?;
            let effect = effect.ok_or("expected taints such as dedicated=gpu:NoSchedule")?;
            Ok(Taint { key, value: value.unwrap_or_default(), effect })
        };
        cell.items()?.iter().map(taint).collect()
    }
}

/// Each is written like the taint that it tolerates. Without a value or an effect, it tolerates any.
impl FromCell for Vec<Toleration> {
    fn from_cell(cell: Cell) -> Result<Self, String> {
        let toleration = |written: &Text| {
            let (key, value, effect) = taint_parts(written)?;
            let operator = if value.is_some() { TolerationOperator::Equal } else { TolerationOperator::Exists };
            Ok(Toleration { key, operator, value: value.unwrap_or_default(), effect, seconds: None })
        };
        Vec::<Text>::from_cell(cell)?.iter().map(toleration).collect()
    }
}

fn scalar(value: &Value) -> Option<Text> {
    match value {
        Value::String(text) => Some(text.into()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string().into()),
        _ => None,
    }
}

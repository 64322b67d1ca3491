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
    has_decimal_commas: OnceLock<bool>,
}

impl Cells {
    pub fn new(name: Text, position: usize) -> Self {
        Self { name, position, ..Self::default() }
    }

    pub fn get(&self, row: usize) -> &str {
        let start = row.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.text[start as usize..self.ends[row] as usize]
    }

    fn has_decimal_commas(&self) -> bool {
        *self
            .has_decimal_commas
            .get_or_init(|| (0..self.ends.len()).any(|row| number::has_decimal_comma(self.get(row))))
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
        let table_has_commas = || self.table.iter().any(Cells::has_decimal_commas);
        number::plain(self.text, || self.column.has_decimal_commas(), table_has_commas)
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
        // kubectl prints <none> for an empty list.
        Ok(words.filter(|word| !matches!(*word, "" | "<none>")).map(Value::from).collect())
    }
}

/// A value that can be read from a cell.
pub trait FromCell: Sized {
    /// The error says what was expected; the caller adds the place and the text.
    fn from_cell(cell: Cell) -> Result<Self, String>;
}

impl FromCell for Text {
    fn from_cell(cell: Cell) -> Result<Self, String> {
        Ok(cell.text.into())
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
                let text = cell.number()?;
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

//! Typed columns that read an operation's own result, so that a table copies nothing until it is rendered.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::de::value::MapDeserializer;

use super::value::{Value, Whole};
use crate::control::Family;
use crate::error::{Error, Result};

/// Rows under named, typed columns. A clone shares them.
#[derive(Clone)]
pub struct Table {
    len: usize,
    columns: Arc<[Series]>,
    follows: Option<Follows>,
}

/// Whether a row after the first is in one run with the row above. Within a run, some columns do not change.
type Follows = Arc<dyn Fn(usize) -> bool + Send + Sync>;

pub(super) struct Series {
    /// In `snake_case`.
    pub name: Cow<'static, str>,
    pub kind: ValueType,
    /// Its value is the same all through each of the table's runs.
    pub is_of_run: bool,
    cells: Box<dyn ReadCell>,
}

/// Which variant of [`Value`] a column holds, besides `Null`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ValueType {
    Flag,
    Integer,
    Float,
    Text,
    List,
    Map,
}

impl ValueType {
    fn of(value: &Value<'_>) -> Option<Self> {
        match value {
            Value::Null => None,
            Value::Flag(_) => Some(Self::Flag),
            Value::Integer(_) => Some(Self::Integer),
            Value::Float(_) => Some(Self::Float),
            Value::Text(_) => Some(Self::Text),
            Value::List(_) => Some(Self::List),
            Value::Map(_) => Some(Self::Map),
        }
    }
}

impl Series {
    fn holding(name: String, mut cells: Vec<Value<'static>>) -> Self {
        let is_numeric = cells.iter().all(|cell| *cell == Value::Null || cell.as_f64().is_some());
        let mixed = if is_numeric { ValueType::Float } else { ValueType::Text };
        let kinds = cells.iter().filter_map(ValueType::of);
        let kind = kinds.reduce(|one, next| if one == next { one } else { mixed }).unwrap_or(ValueType::Text);
        for cell in cells.iter_mut().filter(|cell| ValueType::of(cell).is_some_and(|own| own != kind)) {
            *cell = if kind == ValueType::Float { cell.as_f64().into() } else { cell.to_string().into() };
        }
        Self { name: name.into(), kind, is_of_run: false, cells: Box::new(cells) }
    }

    pub fn get(&self, row: usize) -> Value<'_> {
        self.cells.get(row)
    }
}

impl Table {
    /// A table of the caller's own cells, such as the summaries of many reports.
    ///
    /// Integers among floats become floats, and any other mixture becomes text. The columns must be of one length.
    pub fn from_columns(columns: Vec<(String, Vec<Value<'static>>)>) -> Result<Self> {
        let len = columns.first().map_or(0, |(_, cells)| cells.len());
        if let Some((name, cells)) = columns.iter().find(|(_, cells)| cells.len() != len) {
            return Err(Error::usage(format!("has {} cells, and the first column {len}", cells.len())).in_field(name));
        }
        Ok(Self {
            len,
            columns: columns.into_iter().map(|(name, cells)| Series::holding(name, cells)).collect(),
            follows: None,
        })
    }

    /// Starts a table with a row for each of `rows`.
    pub(crate) fn of<R: Send + Sync + 'static>(rows: Vec<R>) -> TableBuilder<R> {
        TableBuilder { rows: Arc::new(rows), columns: Vec::new(), follows: None }
    }

    /// Starts a table over rows that stay inside a larger result.
    pub(crate) fn within<O: Send + Sync + 'static, R: 'static>(
        owner: &Arc<O>,
        rows: fn(&O) -> &[R],
    ) -> TableBuilder<R> {
        TableBuilder { rows: Arc::new(Within { owner: owner.clone(), rows }), columns: Vec::new(), follows: None }
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The columns' names, in `snake_case`.
    pub fn column_names(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(|column| &*column.name)
    }

    /// The cells of one column from top to bottom, if there is one of that name.
    pub fn column(&self, name: &str) -> Option<impl Iterator<Item = Value<'_>> + use<'_>> {
        let column = self.columns.iter().find(|column| column.name == name)?;
        Some((0..self.len).map(|row| column.get(row)))
    }

    /// One cell, if there is such a row and column.
    pub fn get(&self, row: usize, column: &str) -> Option<Value<'_>> {
        self.columns.iter().find(|held| held.name == column).filter(|_| row < self.len).map(|held| held.get(row))
    }

    /// Each row as a struct whose fields are named after columns: one from [`rows`](crate::rows), or your own.
    pub fn rows<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        let read = |row| {
            let cells = self.columns.iter().map(|column| (&*column.name, serde_json::json!(column.get(row))));
            T::deserialize(MapDeserializer::new(cells))
        };
        let rows: serde_json::Result<_> = (0..self.len).map(read).collect();
        rows.map_err(|cause| Error::usage(format!("the rows are no {}: {cause}", std::any::type_name::<T>())))
    }

    pub(super) fn columns(&self) -> &[Series] {
        &self.columns
    }

    /// Whether the columns that are [of a run](Series::is_of_run) are as in the row above, and so need not be read.
    pub(super) fn follows(&self, row: usize) -> bool {
        row > 0 && self.follows.as_ref().is_some_and(|follows| follows(row))
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.column_names().collect();
        f.debug_struct("Table").field("rows", &self.len).field("columns", &names).finish()
    }
}

/// Names a table's columns, each with the function that reads it from a row.
pub(crate) struct TableBuilder<R> {
    rows: Rows<R>,
    columns: Vec<Series>,
    follows: Option<Follows>,
}

/// What a column's function must be, for a table to be sent between threads.
pub(crate) trait Sendable: Send + Sync + 'static {}
impl<T: Send + Sync + 'static> Sendable for T {}

impl<R: 'static> TableBuilder<R> {
    pub fn text(self, name: &'static str, read: impl Fn(&R) -> &str + Sendable) -> Self {
        self.column(name, ValueType::Text, (), move |(), row| read(row).into())
    }

    pub fn optional_text(self, name: &'static str, read: impl Fn(&R) -> Option<&str> + Sendable) -> Self {
        self.column(name, ValueType::Text, (), move |(), row| read(row).into())
    }

    /// The columns `namespace`, `name` and `kind`.
    pub fn family(self, read: fn(&R) -> &Family) -> Self {
        self.optional_text("namespace", move |row| Some(read(row).namespace.as_str()).filter(|it| !it.is_empty()))
            .text("name", move |row| &read(row).name)
            .text("kind", move |row| &read(row).kind)
    }

    /// Text that is looked up in `context`, such as the name of a node in a cluster.
    pub fn text_in<C: Sendable>(
        self,
        name: &'static str,
        context: C,
        read: impl for<'a> Fn(&'a C, &'a R) -> Option<&'a str> + Sendable,
    ) -> Self {
        self.column(name, ValueType::Text, context, move |context, row| read(context, row).into())
    }

    /// The same where it may have to be made.
    pub fn made_in<C: Sendable>(
        self,
        name: &'static str,
        context: C,
        read: impl for<'a> Fn(&'a C, &'a R) -> Cow<'a, str> + Sendable,
    ) -> Self {
        self.column(name, ValueType::Text, context, move |context, row| Value::Text(read(context, row)))
    }

    /// Text that has to be made for each row, as a `String` or an `Option` of one.
    pub fn formatted<T: Into<Option<String>>>(self, name: &'static str, read: impl Fn(&R) -> T + Sendable) -> Self {
        self.column(name, ValueType::Text, (), move |(), row| read(row).into().into())
    }

    pub fn integer<T: Whole>(self, name: &'static str, read: impl Fn(&R) -> T + Sendable) -> Self {
        self.column(name, ValueType::Integer, (), move |(), row| read(row).whole().into())
    }

    pub fn float<T: Into<Option<f64>>>(self, name: &'static str, read: impl Fn(&R) -> T + Sendable) -> Self {
        self.column(name, ValueType::Float, (), move |(), row| read(row).into().into())
    }

    pub fn flag<T: Into<Option<bool>>>(self, name: &'static str, read: impl Fn(&R) -> T + Sendable) -> Self {
        self.column(name, ValueType::Flag, (), move |(), row| read(row).into().into())
    }

    pub fn list(self, name: &'static str, read: impl Fn(&R) -> Vec<Cow<'_, str>> + Sendable) -> Self {
        self.column(name, ValueType::List, (), move |(), row| Value::List(read(row)))
    }

    pub fn map(self, name: &'static str, read: impl Fn(&R) -> Vec<(Cow<'_, str>, i64)> + Sendable) -> Self {
        self.column(name, ValueType::Map, (), move |(), row| Value::Map(read(row)))
    }

    /// Says which rows are in one run with the row above, and which of the columns so far are the same all through one.
    pub fn in_runs(mut self, follows: impl Fn(usize) -> bool + Sendable, names: &[&str]) -> Self {
        self.columns.iter_mut().for_each(|column| column.is_of_run = names.contains(&&*column.name));
        Self { follows: Some(Arc::new(follows)), ..self }
    }

    pub fn finish(self) -> Table {
        Table { len: (*self.rows).as_ref().len(), columns: self.columns.into(), follows: self.follows }
    }

    fn column<C: Sendable>(
        mut self,
        name: &'static str,
        kind: ValueType,
        context: C,
        read: impl for<'a> Fn(&'a C, &'a R) -> Value<'a> + Sendable,
    ) -> Self {
        self.columns.push(Series {
            name: name.into(),
            kind,
            is_of_run: false,
            cells: Box::new(Reader { rows: self.rows.clone(), context, read }),
        });
        self
    }
}

type Rows<R> = Arc<dyn AsRef<[R]> + Send + Sync>;

struct Within<O, R> {
    owner: Arc<O>,
    rows: fn(&O) -> &[R],
}

impl<O, R> AsRef<[R]> for Within<O, R> {
    fn as_ref(&self) -> &[R] {
        (self.rows)(&self.owner)
    }
}

trait ReadCell: Send + Sync {
    fn get(&self, row: usize) -> Value<'_>;
}

impl ReadCell for Vec<Value<'static>> {
    fn get(&self, row: usize) -> Value<'_> {
        self[row].clone()
    }
}

struct Reader<R, C, F> {
    rows: Rows<R>,
    context: C,
    read: F,
}

impl<R, C: Sendable, F: for<'a> Fn(&'a C, &'a R) -> Value<'a> + Sendable> ReadCell for Reader<R, C, F> {
    fn get(&self, row: usize) -> Value<'_> {
        (self.read)(&self.context, &(*self.rows).as_ref()[row])
    }
}

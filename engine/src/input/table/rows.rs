//! A table's rows and columns, with errors that say where.

use super::cell::{Cell, Cells, FromCell};
use super::header::{self, quoted};
use crate::error::{Error, Result};
use crate::model::{ResourceList, Text, limits};

/// The most text in a CSV file, and in one column of any table.
pub(super) const MAX_BYTES: usize = 1 << 30;

/// How kubectl, R, pandas, jq and databases write an empty cell.
const NULLS: [&str; 10] = ["<none>", "<nil>", "NA", "<NA>", "NaN", "nan", "None", "NULL", "null", "\\N"];

/// The columns that a reader asked for, without the empty rows.
#[derive(Debug)]
pub struct Table {
    name: String,
    pub(super) known: Vec<String>,
    /// Every heading as written, for messages.
    pub(super) headings: Vec<String>,
    header_line: Option<u64>,
    pub(super) columns: Vec<Cells>,
    /// For each row, its line in a CSV file or else its position, from 1.
    lines: Vec<u64>,
}

/// A column of one [`Table`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Column(usize);

impl Table {
    pub(super) fn with_header(name: &str, known: &[&str], headings: Vec<String>, line: Option<u64>) -> Result<Self> {
        let mut table = Self {
            name: name.to_owned(),
            known: known.iter().map(ToString::to_string).collect(),
            headings,
            header_line: line,
            columns: Vec::new(),
            lines: Vec::new(),
        };
        for (position, heading) in table.headings.iter().enumerate() {
            let Some(name) = header::column_name(heading, known) else { continue };
            if table.columns.iter().any(|cells| cells.name == name) {
                return Err(table.header_error(&name, "two columns have this name"));
            }
            if table.columns.len() == header::MAX_COLUMNS {
                return Err(Error::limit(format!("past the limit of {} columns", header::MAX_COLUMNS)));
            }
            table.columns.push(Cells::new(name, position));
        }
        Ok(table)
    }

    /// Adds a row. `cell` is given the index of each column and its position among the headings.
    pub(super) fn push<'a>(&mut self, line: u64, cell: impl Fn(usize, usize) -> &'a str) -> Result<()> {
        if self.lines.len() == limits::PODS.most {
            return Err(too_many_rows().at_line(line));
        }
        for (index, cells) in self.columns.iter_mut().enumerate() {
            let text = cell(index, cells.position).trim();
            if text.len() > limits::OBJECT_BYTES || cells.text.len() + text.len() > MAX_BYTES {
                let error = Error::limit("past the limit of 16 MiB for a cell or 1 GiB for a column");
                return Err(error.at_line(line).in_field(&cells.name));
            }
            if !text.is_ascii() && text.contains(char::REPLACEMENT_CHARACTER) {
                let error = Error::input(format!("{}: is not UTF-8 text; save the file as CSV UTF-8", quoted(text)));
                return Err(error.at_line(line).in_field(&cells.name));
            }
            // NA is a name too, as of a zone in North America.
            let is_null = text.len() <= 6
                && NULLS.contains(&text)
                && cells.name != "name"
                && (cells.name.as_str(), text) != ("zone", "NA");
            cells.text.push_str(if is_null { "" } else { text });
            cells.ends.push(cells.text.len() as u32);
        }
        self.lines.push(line);
        Ok(())
    }

    /// The table as it would be if opened with only these names.
    pub fn narrowed(mut self, known: &[&str]) -> Self {
        self.columns.retain(|cells| header::column_name(&cells.name, known).is_some());
        Self { known: known.iter().map(ToString::to_string).collect(), ..self }
    }

    /// The file or data frame, as the caller named it.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn column(&self, name: &str) -> Option<Column> {
        self.columns.iter().position(|cells| cells.name == name).map(Column)
    }

    pub fn require(&self, name: &str) -> Result<Column> {
        self.column(name).ok_or_else(|| {
            let hint = match self.unread_headings().find(|heading| header::resembles(heading, name)) {
                Some(heading) => format!("rename {} if that is meant, with any unit in its cells", quoted(heading)),
                None => format!("the header has {}", header::listed(&self.headings)),
            };
            self.header_error(name, format!("this column is missing; {hint}"))
        })
    }

    /// The columns for cpu, memory, ephemeral storage, huge pages and extended resources.
    pub fn resources(&self) -> Vec<(Text, Column)> {
        let columns = self.columns.iter().enumerate().map(|(index, cells)| (cells.name.clone(), Column(index)));
        columns.filter(|(name, _)| header::resource_name(name).is_some()).collect()
    }

    pub fn rows(&self) -> impl ExactSizeIterator<Item = Row<'_>> + Clone {
        (0..self.lines.len()).map(|index| Row { table: self, index })
    }

    /// Fails if two rows have the same text in `column`.
    pub fn require_distinct(&self, column: Column) -> Result<()> {
        let mut lines = ahash::AHashMap::with_capacity(self.lines.len());
        self.rows().try_for_each(|row| match lines.insert(row.filled(column)?, row.line()) {
            Some(line) => Err(row.error(column, format!("row {line} is also called {}", quoted(row.text(column))))),
            None => Ok(()),
        })
    }

    /// How many things the rows stand for, if each stands for its `count` or else for one.
    pub fn total(&self, count: Option<Column>, limit: crate::model::limits::Limit) -> Result<usize> {
        self.rows().try_fold(0, |total, row| match total + row.get::<u32>(count)?.unwrap_or(1) as usize {
            total if total <= limit.most => Ok(total),
            _ => Err(row.locate(count.unwrap_or(Column(0)), limit.error())),
        })
    }

    pub(super) fn unread_headings(&self) -> impl Iterator<Item = &str> {
        let known = Vec::from_iter(self.known.iter().map(String::as_str));
        self.headings.iter().map(String::as_str).filter(move |heading| header::column_name(heading, &known).is_none())
    }

    fn header_error(&self, column: &str, message: impl Into<String>) -> Error {
        let error = Error::input(message).in_file(&self.name).in_field(column);
        self.header_line.into_iter().fold(error, Error::at_line)
    }
}

/// A row of a [`Table`].
#[derive(Clone, Copy, Debug)]
pub struct Row<'a> {
    pub(super) table: &'a Table,
    index: usize,
}

impl<'a> Row<'a> {
    /// Its line in a CSV file or else its position, from 1.
    pub fn line(self) -> u64 {
        self.table.lines[self.index]
    }

    /// The cell as written, trimmed; empty if the column is absent.
    pub fn text(self, column: impl Into<Option<Column>>) -> &'a str {
        column.into().map_or("", |column| self.table.columns[column.0].get(self.index))
    }

    /// `None` if the cell is empty or the column absent.
    pub fn get<T: FromCell>(self, column: impl Into<Option<Column>>) -> Result<Option<T>> {
        column.into().filter(|column| !self.text(*column).is_empty()).map(|column| self.need(column)).transpose()
    }

    /// An empty cell is an error.
    pub fn need<T: FromCell>(self, column: Column) -> Result<T> {
        let text = self.filled(column)?;
        T::from_cell(Cell { text, column: &self.table.columns[column.0], table: &self.table.columns })
            .map_err(|why| self.error(column, format!("{}: {why}", quoted(text))))
    }

    /// The text of a cell that must not be empty.
    pub fn filled(self, column: Column) -> Result<&'a str> {
        Some(self.text(column)).filter(|text| !text.is_empty()).ok_or_else(|| self.error(column, "this cell is empty"))
    }

    /// The filled cells among `columns`, which come from [`Table::resources`].
    pub fn resources(self, columns: &[(Text, Column)]) -> Result<ResourceList> {
        let filled = columns.iter().filter(|(_, column)| !self.text(*column).is_empty());
        filled.map(|(name, column)| Ok((name.clone(), self.need(*column)?))).collect()
    }

    pub fn error(self, column: Column, message: impl Into<String>) -> Error {
        self.locate(column, Error::input(message))
    }

    pub fn locate(self, column: Column, error: Error) -> Error {
        error.in_file(&self.table.name).at_line(self.line()).in_field(&self.table.columns[column.0].name)
    }
}

pub(super) fn too_many_rows() -> Error {
    Error::limit("past the limit of 20,000,000 rows")
}

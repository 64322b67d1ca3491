//! Each format that a report or a table can be written in.

mod arrow;
mod csv;
mod document;
mod figure;
mod html;
mod json;
mod markdown;
pub(super) mod terminal;

use std::fmt;
use std::io::{self, Write};
use std::path::Path;
use std::str::FromStr;

use super::{Page, Report, SHOWN, Sink, StagedFile, Table};
use crate::error::{Error, Result};

/// How a [`Report`] is written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// The short answer for a person, or one whole table in aligned columns.
    #[default]
    Table,
    /// One object with `schemaVersion`, `ok`, `summary`, `warnings` and each table, with names in `camelCase`.
    Json,
    /// One table. Text that a spreadsheet would run as a formula gets a `'` before it.
    Csv,
    /// One table.
    Parquet,
    /// Metrics for the node exporter's textfile collector. Only an audit has them.
    Prometheus,
    /// The short answer and the warnings, within the size of a comment on a pull request; or one whole table.
    Markdown,
    /// One page that loads nothing: the answer, charts, tables and assumptions.
    Html,
}

impl Format {
    /// The format that a file's extension stands for.
    pub fn of_path(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "gz" => Self::of_path(Path::new(path.file_stem()?)),
            "txt" => Some(Self::Table),
            "md" => Some(Self::Markdown),
            "htm" => Some(Self::Html),
            "prom" => Some(Self::Prometheus),
            other => other.parse().ok(),
        }
    }
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "table" => Ok(Self::Table),
            "json" => Ok(Self::Json),
            "csv" => Ok(Self::Csv),
            "parquet" => Ok(Self::Parquet),
            "prometheus" => Ok(Self::Prometheus),
            "markdown" => Ok(Self::Markdown),
            "html" => Ok(Self::Html),
            _ => Err(Error::usage(format!(
                "no format {name:?}: expected table, json, csv, parquet, prometheus, markdown or html"
            ))),
        }
    }
}

/// What is left to do once a format and a table are known to suit a report.
pub(crate) type Rendering<'a> = Box<dyn FnOnce(&mut Sink<'_>) -> io::Result<()> + 'a>;

impl Report {
    /// The short answer as an HTML fragment, with every name escaped.
    pub fn to_html(&self) -> String {
        self.page().to_html()
    }

    /// Writes the report, or with `table` only that table.
    pub fn write(&self, mut out: impl Write + Send, format: Format, table: Option<&str>) -> Result<()> {
        self.rendering(format, table)?(&mut out).map_err(|cause| Error::io("output", &cause))
    }

    /// As [`write`](Self::write), to a file that is replaced whole or not at all, and gzipped if it ends in `.gz`.
    pub fn write_file(&self, path: impl AsRef<Path>, format: Format, table: Option<&str>) -> Result<()> {
        StagedFile::write(path.as_ref(), &self.runtime, self.rendering(format, table)?)?.commit()
    }

    /// Checks the choice before any file is touched. A format that holds one table takes the first unless told.
    pub(crate) fn rendering(&self, format: Format, table: Option<&str>) -> Result<Rendering<'_>> {
        let chosen = table.map(|name| self.named_table(name)).transpose()?;
        let one = || chosen.or(self.tables.first()).ok_or_else(|| Error::usage("this result has no table"));
        Ok(match format {
            Format::Table => {
                let page = chosen.map_or_else(|| self.page(), |table| Page::of_table(&table.table, usize::MAX));
                Box::new(move |out| out.write_all(page.to_string().as_bytes()))
            }
            Format::Json => {
                let tables = chosen.map_or(&*self.tables, std::slice::from_ref);
                Box::new(move |out| json::write(self, tables, out))
            }
            Format::Csv => single(&one()?.table, csv::write),
            Format::Parquet => single(&one()?.table, arrow::write_parquet),
            Format::Markdown => Box::new(move |out| out.write_all(markdown::render(self, chosen).as_bytes())),
            Format::Html => Box::new(move |out| out.write_all(document::render(self, chosen).as_bytes())),
            Format::Prometheus => {
                let metrics = self.metrics.as_ref().ok_or_else(|| Error::usage("only audit writes prometheus"))?;
                Box::new(move |out| out.write_all(metrics().as_bytes()))
            }
        })
    }
}

fn single(table: &Table, write: fn(&Table, &mut Sink<'_>) -> io::Result<()>) -> Rendering<'_> {
    Box::new(move |out| write(table, out))
}

impl Page {
    pub(crate) fn to_html(&self) -> String {
        html::render(self)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.page().fmt(f)
    }
}

impl fmt::Display for Page {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&terminal::render(self))
    }
}

impl Table {
    /// The first rows as an HTML fragment, with every cell escaped.
    pub fn to_html(&self) -> String {
        Page::of_table(self, SHOWN).to_html()
    }
}

/// The first rows, in aligned columns.
impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Page::of_table(self, SHOWN).fmt(f)
    }
}

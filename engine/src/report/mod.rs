//! Results as tables and a short answer, rendered once for every format.
//!
//! Each operation has a file here that turns its own result into a [`Report`]. Nothing is laid out until it is read.

pub(crate) mod audit;
pub(crate) mod autoscaled;
pub(crate) mod capacity;
mod charts;
pub(crate) mod cluster;
pub(crate) mod cost;
mod devices;
pub(crate) mod diff;
pub(crate) mod explain;
mod file;
pub(crate) mod forecast;
mod gangs;
mod gpus;
mod page;
pub(crate) mod place;
mod pods;
mod render;
pub(crate) mod replay;
pub(crate) mod simulate;
mod sizes;
pub(crate) mod survive;
mod table;
mod value;

use std::fmt;
use std::sync::{Arc, LazyLock};

pub(crate) use file::{Sink, StagedFile};
#[cfg(feature = "cli")]
pub(crate) use file::{check_destination, extension};
pub(crate) use page::{Page, SHOWN, amount, cores, counted, grouped, in_units, percent};
pub use render::Format;
pub(crate) use render::Rendering;
#[cfg(feature = "cli")]
pub(crate) use render::terminal::printable;
use table::Sendable;
pub use table::Table;
pub use value::Value;

use crate::control::World;
use crate::error::{Error, Result, Warning, Warnings};
use crate::runtime::Runtime;

/// What an operation found: a verdict, a summary, tables, and the cluster that it leaves.
///
/// It displays as a short answer for a person. A table costs nothing until it is asked for.
pub struct Report {
    pub(crate) world: World,
    ok: bool,
    /// False if the question has no yes or no, so that `ok` is not worth showing.
    has_verdict: bool,
    summary: Vec<(&'static str, Value<'static>)>,
    warnings: Warnings,
    tables: Vec<NamedTable>,
    page: Box<dyn Fn(&mut Page) + Send + Sync>,
    metrics: Option<Box<dyn Fn() -> String + Send + Sync>>,
    pub(crate) runtime: Runtime,
}

struct NamedTable {
    name: &'static str,
    table: LazyLock<Table, Box<dyn FnOnce() -> Table + Send>>,
}

impl Report {
    /// Starts the report of an operation that leaves `world`.
    pub(crate) fn new(world: World, ok: bool) -> Self {
        let ignored = world.resources().ignored().collect();
        let mut warnings = world.warnings.clone();
        for file in &world.resources().unused_files {
            warnings
                .raise("unused-kinds", file, || format!("the input has no resource of a kind that {file} describes"));
        }
        Self {
            ok,
            has_verdict: true,
            summary: vec![("kubernetes", world.snapshot.kubernetes().version.to_string().into())],
            warnings,
            world,
            tables: vec![NamedTable { name: "ignored", table: LazyLock::new(Box::new(|| cluster::ignored(ignored))) }],
            page: Box::new(|_| ()),
            metrics: None,
            runtime: Runtime::default(),
        }
    }

    /// Adds to the summary.
    pub(crate) fn entry(mut self, name: &'static str, value: impl Into<Value<'static>>) -> Self {
        // `kubernetes` stays last.
        self.summary.insert(self.summary.len() - 1, (name, value.into()));
        self
    }

    pub(crate) fn with_warnings(mut self, warnings: &Warnings) -> Self {
        self.warnings.merge(warnings);
        self
    }

    /// Adds a table that `build` makes from `result` when it is first read. The first table is the main one.
    /// `build` must work alone, as the pool's threads may be waiting for its table.
    pub(crate) fn with_table<T: Sendable>(
        mut self,
        name: &'static str,
        result: &Arc<T>,
        build: impl FnOnce(&Arc<T>) -> Table + Send + 'static,
    ) -> Self {
        let result = result.clone();
        // `ignored` stays last.
        self.tables
            .insert(self.tables.len() - 1, NamedTable { name, table: LazyLock::new(Box::new(move || build(&result))) });
        self
    }

    /// Sets the short answer, which `write` composes from `result` when it is shown.
    pub(crate) fn with_page<T: Sendable>(mut self, result: &Arc<T>, write: impl Fn(&T, &mut Page) + Sendable) -> Self {
        let result = result.clone();
        self.page = Box::new(move |page| write(&result, page));
        self
    }

    /// Offers [`Format::Prometheus`], whose text `write` makes from `result`.
    pub(crate) fn with_metrics<T: Sendable>(
        mut self,
        result: &Arc<T>,
        write: impl Fn(&T) -> String + Sendable,
    ) -> Self {
        let result = result.clone();
        self.metrics = Some(Box::new(move || write(&result)));
        self
    }

    /// Whether the answer is yes. The command exits with 0 if so, and else with 1.
    pub fn ok(&self) -> bool {
        self.ok
    }

    /// The headline figures, by their names in `snake_case`.
    pub fn summary(&self) -> impl Iterator<Item = (&str, &Value<'static>)> {
        self.summary.iter().map(|(name, value)| (*name, value))
    }

    /// One entry of the summary, if there is one of that name.
    pub fn get(&self, name: &str) -> Option<&Value<'static>> {
        self.summary().find(|(held, _)| *held == name).map(|(_, value)| value)
    }

    /// What bears on the answer and is missing from the input or not modelled.
    pub fn warnings(&self) -> impl Iterator<Item = &Warning> {
        self.warnings.iter()
    }

    /// The names of the tables, the main one first.
    pub fn table_names(&self) -> impl Iterator<Item = &str> {
        self.tables.iter().map(|table| table.name)
    }

    /// The table of that name. The error lists those that there are.
    pub fn table(&self, name: &str) -> Result<&Table> {
        self.named_table(name).map(|named| &*named.table)
    }

    fn named_table(&self, name: &str) -> Result<&NamedTable> {
        self.tables.iter().find(|table| table.name == name).ok_or_else(|| {
            let names: Vec<_> = self.table_names().collect();
            Error::usage(format!("no table {name:?}: this result has {}", names.join(", ")))
        })
    }

    fn verdict(&self) -> Option<&'static str> {
        self.has_verdict.then_some(if self.ok { "Yes" } else { "No" })
    }

    fn page(&self) -> Page {
        let mut page = Page::default();
        (self.page)(&mut page);
        page
    }
}

impl fmt::Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Report").field("ok", &self.ok).field("summary", &self.summary).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_is_built_only_if_read() {
        let report = Report::new(World::default(), true)
            .with_table("read", &Arc::new(()), |_| Table::of(vec![()]).text("name", |()| "one").finish())
            .with_table("unread", &Arc::new(()), |_| panic!("it was built"));
        report.write(std::io::sink(), Format::Csv, None).unwrap();
    }
}

//! Material for benchmarks: generated clusters and public traces.

mod alibaba;
mod generate;
mod production;
pub(crate) mod random;
mod scheduler_perf;

#[cfg(feature = "cli")]
pub use generate::benchmark_names;
pub use generate::{GenerateOptions, generate};

use crate::error::{Result, Warnings};
use crate::input::table::{self, Rename, Table, TableSource};
use crate::model::Object;

/// Reads a nodes table in podfit's columns or in those of Alibaba's trace.
pub fn node_table(source: &TableSource, renames: &[Rename], warnings: &mut Warnings) -> Result<Vec<Object>> {
    match open(source, renames, table::NODE_COLUMNS, alibaba::NODE_COLUMNS)? {
        Layout::Own(table) => table::nodes_of(&table, warnings),
        Layout::Alibaba(table) => alibaba::nodes(&table),
    }
}

/// Reads a pods table in podfit's columns or in those of Alibaba's trace.
pub fn pod_table(
    source: &TableSource,
    renames: &[Rename],
    namespace: Option<&str>,
    most_cores: i64,
    warnings: &mut Warnings,
) -> Result<Vec<Object>> {
    match open(source, renames, table::POD_COLUMNS, alibaba::POD_COLUMNS)? {
        Layout::Own(table) => table::pods_of(&table, namespace, most_cores, warnings),
        Layout::Alibaba(table) => alibaba::pods(&table, namespace, warnings),
    }
}

enum Layout {
    Own(Table),
    Alibaba(Table),
}

fn open(source: &TableSource, renames: &[Rename], own: &[&str], alibaba: &[&str]) -> Result<Layout> {
    let table = Table::open_renamed(source, &[own, alibaba].concat(), renames)?;
    let has = |name| table.column(name).is_some();
    Ok(match !has("cpu") && has("cpu_milli") && (has("sn") || has("num_gpu")) {
        true => Layout::Alibaba(table),
        false => Layout::Own(table.narrowed(own)),
    })
}

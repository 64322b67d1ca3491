//! Warnings of columns that seem misnamed, and of sizes that seem to be in another unit.

use super::header::{self, quoted};
use super::rows::{Column, Row, Table};
use crate::error::Warnings;
use crate::model::{Quantity, is_bytes};

/// More than the largest machine that a cloud rents out has.
pub const MOST_CORES: i64 = 2048;
const MOST_MEMORY: i64 = 33 << 40;

impl Table {
    /// For a table whose rows may be of any size.
    pub fn check(&self, warnings: &mut Warnings) {
        self.check_with(1000, warnings);
    }

    /// For one of nodes or pods. A bare number of cores is doubted from `cores` on.
    pub(super) fn check_machine_sized(&self, cores: i64, warnings: &mut Warnings) {
        self.check_with(cores, warnings);
        for (name, most) in [("cpu", MOST_CORES), ("memory", MOST_MEMORY)] {
            self.doubt(self.column(name), "is more than any machine has", warnings, |_, _, size| size.units() > most);
        }
        if self.rows().len() == 0 {
            warnings.raise("no-effect", self.name(), || format!("{} has no rows", self.name()));
        }
        self.warn_of_totals(warnings);
    }

    /// Real machines have from half a gibibyte to some tens for each core.
    pub(super) fn check_nodes(&self, warnings: &mut Warnings) {
        self.check_machine_sized(MOST_CORES, warnings);
        let cpu = self.column("cpu");
        self.doubt(self.column("memory"), "is out of all proportion to the node's cpu", warnings, |row, _, memory| {
            let cores = row.get::<Quantity>(cpu).ok().flatten().map_or(0.0, |it| it.milli() as f64 / 1000.0);
            let mebibytes = memory.units() as f64 / f64::from(1 << 20);
            cores > 0.0 && mebibytes > 0.0 && !(64.0..=256.0 * 1024.0).contains(&(mebibytes / cores))
        });
    }

    fn check_with(&self, cores: i64, warnings: &mut Warnings) {
        self.doubt(self.column("cpu"), "is read as cores; write millicores as 500m", warnings, |_, text, size| {
            is_bare(text) && size.units() >= cores
        });
        for heading in self.unread_headings() {
            let absent = self.known.iter().map(String::as_str).filter(|name| self.column(name).is_none());
            if let Some(advice) = header::advice(heading, absent) {
                warnings.raise("unknown-column", &format!("{}:{heading}", self.name()), || {
                    format!("{}: the column {} is passed over; {advice}", self.name(), quoted(heading))
                });
            }
        }
        for (_, column) in self.resources().into_iter().filter(|(name, _)| is_bytes(name)) {
            self.doubt(Some(column), "is read as bytes; write a size as 512Mi or 16Gi", warnings, |_, text, size| {
                (is_bare(text) || text.ends_with('m')) && !size.is_zero() && size.units() < 4 << 20
            });
        }
    }

    /// Names the first cell that `is_odd`, unless the column has been doubted already.
    fn doubt(
        &self,
        column: Option<Column>,
        why: &str,
        warnings: &mut Warnings,
        is_odd: impl Fn(Row, &str, Quantity) -> bool,
    ) {
        let Some(column) = column else { return };
        if let Some(row) =
            self.rows().find(|row| row.need(column).is_ok_and(|size| is_odd(*row, row.text(column), size)))
        {
            warnings.raise("implausible-quantity", &format!("{}:{column:?}", self.name()), || {
                row.error(column, format!("{} {why}", quoted(row.text(column)))).to_string()
            });
        }
    }
}

fn is_bare(quantity: &str) -> bool {
    quantity.ends_with(|last: char| last.is_ascii_digit())
}

//! Warnings of columns that seem misnamed, and of sizes and times that seem to be in another unit.

use std::ops::RangeInclusive;

use super::header::{self, quoted};
use super::rows::{Column, Row, Table};
use crate::error::Warnings;
use crate::model::{Quantity, is_bytes};

/// More than the largest machine that a cloud rents out has.
pub const MOST_CORES: i64 = 2048;
const MOST_MEMORY: i64 = 33 << 40;

/// In mebibytes for each core. Real machines have from a quarter of a gibibyte to some tens.
const PROPORTIONS: RangeInclusive<f64> = 64.0..=256.0 * 1024.0;
/// The years 2000 to 2100, as a spreadsheet numbers their days.
const DAY_NUMBERS: RangeInclusive<f64> = 36_526.0..=73_051.0;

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

    /// For one of nodes, or of their types.
    pub(in crate::input) fn check_nodes(&self, warnings: &mut Warnings) {
        self.check_machine_sized(MOST_CORES, warnings);
        let cpu = self.column("cpu");
        self.doubt(self.column("memory"), "is out of all proportion to the node's cpu", warnings, |row, _, memory| {
            let cores = row.get::<Quantity>(cpu).ok().flatten().map_or(0.0, |it| it.milli() as f64 / 1000.0);
            let mebibytes = memory.units() as f64 / f64::from(1 << 20);
            cores > 0.0 && mebibytes > 0.0 && !PROPORTIONS.contains(&(mebibytes / cores))
        });
        let vcpus = self.column("vcpus");
        self.doubt(vcpus, "is more than any machine has", warnings, |_, _, cores| cores.units() > MOST_CORES);
        let why = "is read as MiB, which is out of all proportion to the vcpus";
        self.doubt(self.column("memory_mib"), why, warnings, |row, _, mebibytes| {
            let cores = row.get::<u32>(vcpus).ok().flatten().map_or(0.0, f64::from);
            cores > 0.0 && !mebibytes.is_zero() && !PROPORTIONS.contains(&(mebibytes.units() as f64 / cores))
        });
    }

    /// Warns of bare times that rise by no more than one, as a count of hours or days does.
    pub fn check_times_are_seconds(&self, column: Column, warnings: &mut Warnings) {
        let Some(mut times) = self.bare_times(column).collect::<Option<Vec<_>>>() else { return };
        times.sort_unstable_by(f64::total_cmp);
        times.dedup();
        // A month has fewer hours, so more are what they say.
        if (3..=750).contains(&times.len()) && times.windows(2).all(|pair| pair[1] - pair[0] <= 1.0) {
            self.doubt(Some(column), "is read as seconds; write hours as 9h", warnings, |_, _, time| !time.is_zero());
        }
    }

    fn bare_times(&self, column: Column) -> impl Iterator<Item = Option<f64>> {
        let filled = self.rows().filter(move |row| !row.text(column).is_empty());
        filled.map(move |row| row.need(column).ok())
    }

    /// The first of two names for one thing that it has. If it has both, the other gets a warning.
    pub fn either(&self, [first, second]: [&str; 2], warnings: &mut Warnings) -> Option<Column> {
        if self.column(first).and(self.column(second)).is_some() {
            self.pass_over(second, &format!("{first} takes its place"), warnings);
        }
        self.column(first).or(self.column(second))
    }

    /// Warns of a column that would change the answer if it were read.
    pub fn warn_of_unread(&self, names: &[&str], advice: &str, warnings: &mut Warnings) {
        for heading in self.unread_headings().filter(|heading| header::known_name(heading, names).is_some()) {
            self.pass_over(heading, advice, warnings);
        }
    }

    pub fn pass_over(&self, heading: &str, advice: &str, warnings: &mut Warnings) {
        warnings.raise("unknown-column", &format!("{}:{heading}", self.name()), || {
            format!("{}: the column {} is passed over; {advice}", self.name(), quoted(heading))
        });
    }

    fn check_with(&self, cores: i64, warnings: &mut Warnings) {
        self.doubt(self.column("cpu"), "is read as cores; write millicores as 500m", warnings, |_, text, size| {
            is_bare(text) && size.units() >= cores
        });
        for heading in self.unread_headings() {
            let absent = self.known.iter().map(String::as_str).filter(|name| self.column(name).is_none());
            if let Some(advice) = header::advice(heading, absent) {
                self.pass_over(heading, &advice, warnings);
            }
        }
        let are_days =
            |column: &Column| self.bare_times(*column).all(|it| it.is_some_and(|it| DAY_NUMBERS.contains(&it)));
        let why = "is read as seconds; if it is a spreadsheet's number for a day, write it as 2025-03-01 08:00:00";
        let times = self.column("time").or(self.column("arrival")).filter(are_days);
        self.doubt(times, why, warnings, |_, text, _| text.contains(['.', ',']));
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

//! The rows in which a spreadsheet adds up the others.

use super::header::quoted;
use super::rows::{Column, Row, Table};
use crate::error::{Result, Warnings};
use crate::model::{Quantity, is_dns_subdomain};

/// What spreadsheets and people call them, also as one word of several: `Grand total`, `zone-a Total`.
const WORDS: [&str; 22] = [
    "total",
    "totals",
    "subtotal",
    "subtotals",
    "sum",
    "overall",
    "average",
    "summe",
    "gesamt",
    "gesamtsumme",
    "gesamtergebnis",
    "ergebnis",
    "zwischensumme",
    "somme",
    "totale",
    "totales",
    "totaal",
    "suma",
    "soma",
    "итого",
    "合计",
    "合計",
];
/// The columns that say what a row is about.
const SUBJECTS: [&str; 7] = ["name", "type", "pod", "workload", "node", "namespace", "zone"];
pub const ADVICE: &str = "this looks like a row of totals; remove it";

/// Whether the text says that its row is one of totals, and could not be a name in Kubernetes.
pub fn is_caption(text: &str) -> bool {
    // Nearly every cell is such a name.
    let is_plain = text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.' | b'_'));
    let mut words = text.split([' ', '\u{a0}']).map(|word| word.trim_matches(|mark: char| !mark.is_alphanumeric()));
    !is_plain && words.any(|word| WORDS.contains(&word.to_lowercase().as_str()))
}

impl Table {
    /// A name such as `total` is valid, so that row's numbers decide.
    pub(super) fn refuse_totals(&self) -> Result<()> {
        for column in SUBJECTS.iter().filter_map(|name| self.column(name)) {
            let mut doubtful = self.rows().filter(|row| WORDS.contains(&row.text(column))).take(4);
            let captioned = self.rows().find(|row| is_caption(row.text(column)));
            if let Some(row) = captioned.or_else(|| doubtful.find(|row| self.adds_up(*row))) {
                return Err(row.error(column, format!("{}: {ADVICE}", quoted(row.text(column)))));
            }
        }
        Ok(())
    }

    /// Warns of a first or last row that only its name or only its numbers give away.
    pub(super) fn warn_of_totals(&self, warnings: &mut Warnings) {
        let Some(name) = self.column("name") else { return };
        for row in self.rows().next().into_iter().chain(self.rows().last()).filter(|_| self.rows().len() > 2) {
            let text = row.text(name);
            if WORDS.contains(&text) || (!is_dns_subdomain(text) && self.adds_up(row)) {
                warnings.raise("totals-row", self.name(), || {
                    row.error(
                        name,
                        format!("{} is read like the other rows; remove it if it adds them up", quoted(text)),
                    )
                    .to_string()
                });
            }
        }
    }

    /// Whether each of its sizes is within 1% of the other rows' sum, with or without their counts.
    fn adds_up(&self, total: Row) -> bool {
        let amount = |row: Row, column| row.get::<Quantity>(column).ok().flatten().map(|it| it.milli() as f64);
        let sums = |column: Column, count: Option<Column>| {
            let others = self.rows().filter(|row| row.line() != total.line());
            let times = |row: Row| f64::from(row.get::<u32>(count).ok().flatten().unwrap_or(1));
            let sum: f64 = others.map(|row| amount(row, column).unwrap_or(0.0) * times(row)).sum();
            amount(total, column).map(|own| (own - sum).abs() <= sum / 100.0)
        };
        [None, self.column("count").or(self.column("replicas"))].into_iter().any(|count| {
            let verdicts = Vec::from_iter(self.resources().into_iter().filter_map(|(_, column)| sums(column, count)));
            self.rows().len() > 1 && !verdicts.is_empty() && !verdicts.contains(&false)
        })
    }
}

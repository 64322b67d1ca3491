//! The short answer for a person, as blocks that a terminal and a notebook each lay out in their own way.

use std::fmt::Display;

use super::table::Table;
use super::value::Value;

/// How many rows of a grid a person is shown.
pub(crate) const SHOWN: usize = 20;

/// Headings, lines and grids. Text goes in as it is, and is escaped when it is rendered.
#[derive(Debug, Default)]
pub(crate) struct Page {
    pub(super) blocks: Vec<Block>,
}

#[derive(Debug)]
pub(super) enum Block {
    Heading(String),
    Line { depth: usize, text: String },
    Grid { header: Vec<String>, rows: Vec<Vec<String>> },
    Gap,
}

impl Page {
    /// Starts a section.
    pub fn heading(&mut self, text: impl Display) {
        self.gap();
        self.blocks.push(Block::Heading(text.to_string()));
    }

    pub fn line(&mut self, text: impl Display) {
        self.indented(0, text);
    }

    pub fn lines(&mut self, lines: impl IntoIterator<Item = impl Display>) {
        lines.into_iter().for_each(|text| self.line(text));
    }

    /// A line that belongs to the one `depth` levels above it.
    pub fn indented(&mut self, depth: usize, text: impl Display) {
        self.blocks.push(Block::Line { depth, text: text.to_string() });
    }

    /// An empty line, unless there is one already.
    pub fn gap(&mut self) {
        if !matches!(self.blocks.last(), None | Some(Block::Gap)) {
            self.blocks.push(Block::Gap);
        }
    }

    /// The first [`SHOWN`] of `rows` in aligned columns, and how many more `table` has. Empty columns are left out.
    pub fn grid<const N: usize>(
        &mut self,
        table: &str,
        header: [&str; N],
        rows: impl IntoIterator<Item = [String; N], IntoIter: ExactSizeIterator>,
    ) {
        let rows = rows.into_iter();
        let total = rows.len();
        if total > 0 {
            let rows: Vec<_> = rows.take(SHOWN).collect();
            let filled: Vec<_> = (0..N).filter(|column| rows.iter().any(|row| !row[*column].is_empty())).collect();
            self.columns(
                filled.iter().map(|column| header[*column].to_owned()).collect(),
                rows.iter().map(|row| filled.iter().map(|column| row[*column].clone()).collect()).collect(),
            );
            self.more(table, total.saturating_sub(SHOWN));
        }
    }

    /// All of `rows` in aligned columns. Each must be as long as the header.
    pub fn columns(&mut self, header: Vec<String>, rows: Vec<Vec<String>>) {
        self.blocks.push(Block::Grid { header, rows });
    }

    /// Says that `left_out` rows, if any, are only in the table of that name.
    pub fn more(&mut self, table: &str, left_out: usize) {
        if left_out > 0 {
            self.line(format_args!("… and {} more in the table \"{table}\"", grouped(left_out)));
        }
    }

    /// Every column of the first `limit` rows of a table.
    pub(super) fn of_table(table: &Table, limit: usize) -> Self {
        let cell = |value: Value<'_>| match value {
            Value::Float(number) => ((number * 1e4).round() / 1e4).to_string(),
            other => other.to_string(),
        };
        let row = |row| table.columns().iter().map(|column| cell(column.get(row))).collect();
        let header = table.column_names().map(str::to_owned).collect();
        let rows = (0..table.len().min(limit)).map(row).collect();
        let mut page = Self { blocks: vec![Block::Grid { header, rows }] };
        if table.len() > limit {
            page.line(format_args!("… {} in all", counted(table.len(), "row")));
        }
        page
    }
}

/// `1,500,000`.
pub(crate) fn grouped(number: usize) -> String {
    match number / 1000 {
        0 => number.to_string(),
        thousands => format!("{},{:03}", grouped(thousands), number % 1000),
    }
}

/// `0.0425`, `12.35`, `1,500`: a number rounded for reading.
pub(crate) fn decimal(number: f64) -> String {
    let places = match number.abs() {
        1000.0.. => {
            return format!("{}{}", if number < 0.0 { "-" } else { "" }, grouped(number.abs().round() as usize));
        }
        1.0.. => 1e2,
        _ => 1e4,
    };
    // Adding zero turns -0 into 0.
    ((number * places).round() / places + 0.0).to_string()
}

/// `4 → 6`, or one figure if they read the same.
pub(crate) fn moved([before, after]: [String; 2]) -> String {
    if before == after { after } else { format!("{before} → {after}") }
}

/// `1 pod`, `2,000 pods`.
pub(crate) fn counted(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", grouped(number), if number == 1 { "" } else { "s" })
}

/// `45%`, or a dash if there is no whole.
pub(crate) fn percent(part: f64, whole: f64) -> String {
    if whole > 0.0 { format!("{:.0}%", 100.0 * part / whole) } else { "-".to_owned() }
}

/// Millicores as tables give them.
pub(crate) fn cores(milli: i64) -> f64 {
    milli as f64 / 1000.0
}

/// An amount in the scheduler's units as tables give it: cores for cpu, and unchanged otherwise.
pub(crate) fn in_units(resource: &str, amount: f64) -> f64 {
    if resource == "cpu" { amount / 1000.0 } else { amount }
}

/// An amount in the scheduler's units, rounded for reading: `250m`, `12.5`, `3.2Gi`.
pub(crate) fn amount(resource: &str, amount: f64) -> String {
    let rounded = |number: f64| (number * 10.0).round() / 10.0;
    if resource == "cpu" {
        return if amount > 0.0 && amount < 1000.0 {
            format!("{amount}m")
        } else {
            rounded(amount / 1000.0).to_string()
        };
    }
    let units =
        [("Pi", 50), ("Ti", 40), ("Gi", 30), ("Mi", 20), ("Ki", 10)].map(|(unit, bits)| (unit, 2f64.powi(bits)));
    match units.into_iter().find(|(_, size)| crate::model::is_bytes(resource) && amount >= *size) {
        Some((unit, size)) => format!("{}{unit}", rounded(amount / size)),
        None => amount.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_read_well() {
        assert_eq!([0, 999, 1000, 1_500_020].map(grouped), ["0", "999", "1,000", "1,500,020"]);
        assert_eq!([counted(1, "pod"), counted(0, "pod")], ["1 pod", "0 pods"]);
        assert_eq!([percent(1.0, 3.0), percent(1.0, 0.0)], ["33%", "-"]);
        assert_eq!([0.0, 250.0, 12_520.0].map(|milli| amount("cpu", milli)), ["0", "250m", "12.5"]);
        assert_eq!([amount("memory", 1536.0 * 1048576.0), amount("nvidia.com/gpu", 2048.0)], ["1.5Gi", "2048"]);
    }
}

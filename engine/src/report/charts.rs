//! Which charts a page has. Each is drawn from one table, by any result that has its columns.

use ahash::AHashMap;

use super::page::{amount, decimal, grouped, percent};
use super::table::Table;

/// The most rows of a bar chart.
const ROWS: usize = 12;

/// What a colour means, in every chart.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Tone {
    /// What the answer comes to.
    Main,
    /// What it is compared with.
    Other,
    /// What was, before the change.
    Former,
    /// What went wrong.
    Bad,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shape {
    /// A bar for each row, made of its parts.
    Stacked,
    /// A bar for each part of each row.
    Beside,
    /// A line for each part over the first column, whose values hold until the next.
    Steps,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Unit {
    Number,
    Bytes,
    Share,
}

impl Unit {
    pub fn show(self, value: f64) -> String {
        match self {
            Self::Number => decimal(value),
            Self::Bytes => amount("memory", value),
            Self::Share => percent(value, 1.0),
        }
    }
}

pub(super) struct Recipe {
    table: &'static str,
    title: &'static str,
    /// The columns that name a row. Rows of one name are added up.
    pub labels: &'static [&'static str],
    /// Each with its name in the legend. `a/b` divides one column by another, and no column counts the rows.
    pub parts: &'static [(&'static str, &'static str, Tone)],
    pub shape: Shape,
    pub unit: Unit,
    /// Only the rows with this value in this column, if the table has it.
    only: (&'static str, &'static str),
    /// The rows for which this is highest come first. Ties keep the table's order.
    rank: fn(&[f64]) -> f64,
}

use Shape::{Beside, Stacked, Steps};
use Tone::{Bad, Former, Main, Other};

const BARS: Recipe = Recipe {
    table: "",
    title: "",
    labels: &["namespace", "name"],
    parts: &[],
    shape: Stacked,
    unit: Unit::Number,
    only: ("", ""),
    rank: |parts| parts[0],
};

/// By the last part, and then by the first.
const FAILURES_FIRST: fn(&[f64]) -> f64 = |parts| parts[1] * 1e9 + parts[0];

const SIZES: Recipe = Recipe {
    table: "sizes",
    labels: &["namespace", "workload", "container"],
    parts: &[("request", "request now", Former), ("used", "used", Other), ("proposed", "proposed", Main)],
    shape: Beside,
    rank: |parts| (parts[0] - parts[2]).abs(),
    ..BARS
};

const CHANGES: Recipe = Recipe { table: "workloads", shape: Beside, rank: |parts| (parts[0] - parts[1]).abs(), ..BARS };
const MONTHS: Recipe = Recipe { table: "months", labels: &["month"], shape: Steps, ..BARS };

#[rustfmt::skip]
const RECIPES: &[Recipe] = &[
    Recipe { table: "workloads", title: "Pods of each workload", rank: FAILURES_FIRST,
        parts: &[("placed", "placed", Main), ("unplaced", "not placed", Bad)], ..BARS },
    Recipe { table: "nodes", title: "The best scores", labels: &["name"], parts: &[("total", "", Main)], ..BARS },
    Recipe { table: "workloads", title: "Ready pods", shape: Beside, rank: |parts| 1.0 - parts[1] / parts[0].max(1.0),
        parts: &[("initial_ready", "at the start", Former), ("lowest_ready", "lowest", Other),
            ("final_ready", "at the end", Main)], ..BARS },
    Recipe { table: "timeline", title: "Pods, by the second", labels: &["time"], shape: Steps,
        parts: &[("pods", "pods", Main), ("pending", "pending", Bad)], ..BARS },
    Recipe { table: "timeline", title: "Nodes, by the second", labels: &["time"], shape: Steps,
        parts: &[("nodes", "", Main)], ..BARS },
    Recipe { table: "utilisation", title: "Pods, by the second", labels: &["time"], shape: Steps,
        parts: &[("running", "running", Main), ("waiting", "waiting", Bad)], ..BARS },
    Recipe { table: "domains", title: "Pods displaced by each loss", labels: &["domain"], rank: FAILURES_FIRST,
        parts: &[("replaced", "replaced", Main), ("stranded", "stranded", Bad)], ..BARS },
    Recipe { table: "remove", title: "Nodes that can go", labels: &["zone"], parts: &[("", "", Main)], ..BARS },
    Recipe { title: "Cores of all replicas",
        parts: &[("cpu_before", "before", Former), ("cpu_after", "after", Main)], ..CHANGES },
    Recipe { title: "Memory of all replicas", unit: Unit::Bytes,
        parts: &[("memory_before", "before", Former), ("memory_after", "after", Main)], ..CHANGES },
    Recipe { table: "pools", title: "Cpu requested of each pool", labels: &["pool"], only: ("resource", "cpu"),
        parts: &[("before/allocatable_before", "before", Former), ("peak/allocatable", "peak", Other),
            ("after/allocatable", "after", Main)], shape: Beside, unit: Unit::Share, rank: |parts| parts[1] },
    Recipe { table: "costs", title: "Cost an hour", labels: &["group"], shape: Beside,
        parts: &[("requested", "requested", Main), ("used", "used", Other)], ..BARS },
    Recipe { title: "Nodes, by month", parts: &[("nodes", "", Main)], ..MONTHS },
    Recipe { title: "Cores, by month",
        parts: &[("cpu", "requested", Main), ("cpu_allocatable", "allocatable", Other)], ..MONTHS },
    Recipe { table: "add", title: "Nodes to add", labels: &["type"], parts: &[("count", "", Main)], ..BARS },
    Recipe { title: "Cores of one container", only: ("resource", "cpu"), ..SIZES },
    Recipe { title: "Memory of one container", only: ("resource", "memory"), unit: Unit::Bytes, ..SIZES },
    Recipe { table: "findings", title: "Findings", labels: &["rule"], only: ("change", "New"),
        parts: &[("", "", Bad)], ..BARS },
];

/// Of the table of a cluster's nodes.
const FULLNESS: Recipe = Recipe {
    title: "How full the nodes are, by pool and zone",
    labels: &["pool", "zone"],
    parts: &[("cpu_requested/cpu_allocatable", "cpu", Main), ("memory_requested/memory_allocatable", "memory", Other)],
    shape: Beside,
    unit: Unit::Share,
    rank: |parts| parts[0].max(parts[1]),
    ..BARS
};

pub(super) struct Chart {
    pub title: String,
    pub recipe: &'static Recipe,
    /// Each with a value for each part.
    pub rows: Vec<(String, Vec<f64>)>,
}

/// The charts of whichever tables `find` has, and then how full the `nodes` are.
pub(super) fn charts<'a>(find: impl Fn(&str) -> Option<&'a Table>, nodes: &Table) -> Vec<Chart> {
    RECIPES.iter().filter_map(|recipe| recipe.chart(find(recipe.table)?)).chain(FULLNESS.chart(nodes)).collect()
}

impl Recipe {
    /// `None` if the table lacks a column, or there is nothing to see.
    fn chart(&'static self, table: &Table) -> Option<Chart> {
        let columns = self.parts.iter().flat_map(|(columns, ..)| columns.split_terminator('/'));
        if !columns.into_iter().all(|name| table.column(name).is_some()) {
            return None;
        }
        let mut rows = self.rows(table);
        rows.retain(|(_, values)| self.shape == Steps || values.iter().any(|value| *value > 0.0));
        let mut title = self.title.to_owned();
        if self.shape != Steps {
            rows.sort_by(|(_, one), (_, other)| (self.rank)(other).total_cmp(&(self.rank)(one)));
            if rows.len() > ROWS {
                title = format!("{title} ({ROWS} of {})", grouped(rows.len()));
                rows.truncate(ROWS);
            }
        }
        (rows.len() > usize::from(self.shape == Steps)).then_some(Chart { title, recipe: self, rows })
    }

    fn rows(&self, table: &Table) -> Vec<(String, Vec<f64>)> {
        let (mut sums, mut positions) = (Vec::<(String, Vec<[f64; 2]>)>::new(), AHashMap::new());
        let is_wanted =
            |row: &usize| table.get(*row, self.only.0).is_none_or(|cell| cell.as_str() == Some(self.only.1));
        for row in (0..table.len()).filter(is_wanted) {
            let names = self.labels.iter().filter_map(|name| Some(table.get(row, name)?.to_string()));
            let label = Vec::from_iter(names.filter(|name| !name.is_empty())).join(" / ");
            let position = *positions.entry(label).or_insert_with_key(|label| {
                sums.push((if label.is_empty() { "all" } else { label }.into(), vec![[0.0; 2]; self.parts.len()]));
                sums.len() - 1
            });
            let number = |name| table.get(row, name).map_or(1.0, |cell| cell.as_f64().unwrap_or(0.0));
            for ([sum, whole], (columns, ..)) in sums[position].1.iter_mut().zip(self.parts) {
                let (part, of) = columns.split_once('/').map_or((*columns, None), |(part, of)| (part, Some(of)));
                // Of several rows for one instant, the last holds.
                *sum = number(part) + if self.shape == Steps { 0.0 } else { *sum };
                *whole = of.map_or(1.0, |of| *whole + number(of));
            }
        }
        let value = |[sum, whole]: [f64; 2]| if whole > 0.0 { sum / whole } else { 0.0 };
        sums.into_iter().map(|(label, parts)| (label, parts.into_iter().map(value).collect())).collect()
    }
}

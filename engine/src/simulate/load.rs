//! The load table: what whole workloads use over time, which drives their HorizontalPodAutoscalers.

use ahash::AHashMap;

use super::clock::Time;
use super::kind::workload_in;
use crate::error::{Error, Result, Warnings};
use crate::input::table::{Seconds, Table, TableSource};
use crate::model::{Key, Quantity, Text};

pub const RESOURCES: [&str; 2] = ["cpu", "memory"];

/// Of [`RESOURCES`].
pub type Amounts = [Option<Quantity>; 2];

pub struct Load {
    pub file: String,
    /// Each with the line that first names it.
    pub workloads: Vec<(Key, u64)>,
    /// Each has a position in `workloads`.
    pub rows: Vec<(Time, usize, Amounts)>,
}

impl Load {
    pub fn read(source: &TableSource, namespace: &str, warnings: &mut Warnings) -> Result<Self> {
        let table = Table::open(source, &["time", "namespace", "workload", "cpu", "memory"])?;
        let (time, workload, space) = (table.require("time")?, table.require("workload")?, table.column("namespace"));
        let columns = RESOURCES.map(|name| table.column(name));
        columns[1].map_or_else(|| table.require("cpu"), Ok)?;
        let mut load = Self { file: table.name().to_owned(), workloads: Vec::new(), rows: Vec::new() };
        let (mut positions, mut stated) = (AHashMap::new(), AHashMap::new());
        for row in table.rows() {
            let (own, name) = workload_in(row.filled(workload)?);
            let namespace = Some(row.text(space)).filter(|it| !it.is_empty()).or(own).unwrap_or(namespace);
            let position = *positions.entry((namespace, name)).or_insert_with(|| {
                load.workloads.push((Key::new(&Text::from(namespace), &Text::from(name)), row.line()));
                load.workloads.len() - 1
            });
            let (when, amounts) = (row.need::<Seconds>(time)?.duration(), [row.get(columns[0])?, row.get(columns[1])?]);
            for (resource, amount) in amounts.into_iter().enumerate().filter(|(_, amount)| amount.is_some()) {
                let (earlier, line) = *stated.entry((when, position, resource)).or_insert((amount, row.line()));
                if earlier != amount {
                    let why = format!("row {line} has another value for {name:.100} at this time: give their sum");
                    return Err(row.error(columns[resource].unwrap_or(time), why));
                }
            }
            load.rows.push((when, position, amounts));
        }
        let first = load.rows.iter().map(|(time, ..)| *time).min().filter(|_| !stated.is_empty());
        let first = first.ok_or_else(|| Error::input("the load table has no values").in_file(table.name()))?;
        if first > Seconds::EARLIEST_DATE {
            load.rows.iter_mut().for_each(|(time, ..)| *time -= first);
        }
        table.warn_of_unread(&["pod", "container"], "a row is the use of a whole workload, so give the sum", warnings);
        table.check(warnings);
        table.check_times_are_seconds(time, warnings);
        Ok(load)
    }
}

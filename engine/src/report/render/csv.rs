//! CSV that a spreadsheet opens safely.

use std::fmt::Write as _;
use std::io;

use super::terminal::printable;
use crate::report::{Sink, Table, Value};

/// A spreadsheet runs a cell that starts with one of these.
const FORMULA_STARTS: [char; 4] = ['=', '+', '-', '@'];

pub(super) fn write(table: &Table, out: &mut Sink<'_>) -> io::Result<()> {
    write_records(table, &mut csv::Writer::from_writer(out)).map_err(|error| match error.into_kind() {
        csv::ErrorKind::Io(cause) => cause,
        other => io::Error::other(format!("{other:?}")),
    })
}

fn write_records(table: &Table, writer: &mut csv::Writer<&mut Sink<'_>>) -> csv::Result<()> {
    writer.write_record(table.column_names())?;
    let mut cells = vec![String::new(); table.columns().len()];
    for row in 0..table.len() {
        let follows = table.follows(row);
        for (column, cell) in table.columns().iter().zip(&mut cells) {
            if !(follows && column.is_of_run) {
                spell(&column.get(row), cell);
            }
            writer.write_field(printable(cell).as_bytes())?;
        }
        writer.write_record(None::<&str>)?;
    }
    Ok(writer.flush()?)
}

fn spell(value: &Value, cell: &mut String) {
    cell.clear();
    write!(cell, "{value}").expect("writing to a string cannot fail");
    if !matches!(value, Value::Integer(_) | Value::Float(_)) && cell.starts_with(FORMULA_STARTS) {
        cell.insert(0, '\'');
    }
}

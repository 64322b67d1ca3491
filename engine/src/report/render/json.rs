//! JSON, streamed a row to a line.

use std::io;
use std::ops::Range;

use crate::report::table::Series;
use crate::report::{NamedTable, Report, Sink, Table, Value};

/// Rises when a field changes its meaning or goes away, and not when one is added.
const SCHEMA_VERSION: u32 = 1;

/// With so many pods, the later tables are made while the first is written.
const PODS_WORTH_SHARING: usize = 10_000;

pub(super) fn write(report: &Report, tables: &[NamedTable], out: &mut Sink<'_>) -> io::Result<()> {
    let mut json = Vec::new();
    json.extend(
        format!("{{\n  \"schemaVersion\": {SCHEMA_VERSION},\n  \"ok\": {},\n  \"summary\": ", report.ok()).bytes(),
    );
    joined(&mut json, *b"{}", report.summary(), |json, (name, value)| {
        json.extend(key(name));
        push(json, value);
    });
    json.extend(b",\n  \"warnings\": ");
    joined(&mut json, *b"[]", report.warnings(), |json, warning| {
        push(json, &serde_json::json!({"code": warning.code, "message": warning.message}));
    });
    out.write_all(&json)?;
    report.runtime.beside(
        report.world.snapshot.pod_count() >= PODS_WORTH_SHARING,
        || tables.iter().skip(1).for_each(|it| _ = it.table.len()),
        || tables.iter().try_for_each(|table| write_table(report, table, out)),
    )?;
    out.write_all(b"\n}\n")
}

fn write_table(report: &Report, NamedTable { name, table }: &NamedTable, out: &mut Sink<'_>) -> io::Result<()> {
    out.write_all(&[b",\n  ", &key(name)[..], b"["].concat())?;
    let table = &**table;
    report.runtime.write_in_pieces(out, table.len(), |rows, json| push_rows(table, rows, json))?;
    out.write_all(if table.is_empty() { b"]" } else { b"\n  ]" })
}

/// Most cells are as in the row above, and each stretch of those is copied from there.
fn push_rows(table: &Table, rows: Range<usize>, json: &mut Vec<u8>) {
    let cell = |(index, column): (usize, _)| Cell::new(column, if index > 0 { "," } else { "" });
    let mut cells = Vec::from_iter(table.columns().iter().enumerate().map(cell));
    // The cells that may differ within a run, each with the length of those that may not and stand before it.
    let (mut varying, mut above, first) = (Vec::<(usize, usize)>::new(), 0..0, rows.start);
    for row in rows {
        json.extend_from_slice(if row == 0 { b"\n    {" } else { b",\n    {" });
        let (start, mut same) = (json.len(), above.start..above.start);
        if row > first && table.follows(row) {
            for (index, before) in &varying {
                same.end += before;
                cells[*index].push(row, &mut same, json);
            }
        } else {
            let mut before = 0;
            varying.clear();
            for (index, cell) in cells.iter_mut().enumerate() {
                cell.push(row, &mut same, json);
                match cell.column.is_of_run {
                    true => before += cell.len,
                    false => varying.push((index, std::mem::take(&mut before))),
                }
            }
        }
        json.extend_from_within(same.start..above.end);
        above = start..json.len();
        json.push(b'}');
    }
}

/// A column as it was last written.
struct Cell<'a> {
    column: &'a Series,
    key: Vec<u8>,
    value: Option<Value<'a>>,
    /// Of its text with its key.
    len: usize,
}

impl<'a> Cell<'a> {
    fn new(column: &'a Series, separator: &str) -> Self {
        Self { column, key: [separator.as_bytes(), &key(&column.name)].concat(), value: None, len: 0 }
    }

    /// `same` is the text of the row above that is still to be copied.
    #[inline(always)]
    fn push(&mut self, row: usize, same: &mut Range<usize>, json: &mut Vec<u8>) {
        let (value, after) = (self.column.get(row), same.end + self.len);
        if self.value.as_ref() == Some(&value) {
            return same.end = after;
        }
        json.extend_from_within(std::mem::replace(same, after..after));
        let start = json.len();
        json.extend_from_slice(&self.key);
        push(json, &value);
        (self.value, self.len) = (Some(value), json.len() - start);
    }
}

fn push(json: &mut Vec<u8>, value: &impl serde::Serialize) {
    serde_json::to_writer(json, value).expect("plain values always serialise into memory");
}

fn joined<T>(
    json: &mut Vec<u8>,
    [open, close]: [u8; 2],
    items: impl IntoIterator<Item = T>,
    mut push_item: impl FnMut(&mut Vec<u8>, T),
) {
    json.push(open);
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            json.push(b',');
        }
        push_item(json, item);
    }
    json.push(close);
}

/// `"preemptedBy": ` for `preempted_by`.
fn key(name: &str) -> Vec<u8> {
    let mut words = name.split('_');
    let mut key = format!("\"{}", words.next().unwrap_or_default());
    for word in words {
        let mut letters = word.chars();
        key.extend(letters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(letters));
    }
    (key + "\": ").into_bytes()
}

//! JSON, streamed a row to a line.

use std::io;
use std::ops::Range;

use crate::report::{NamedTable, Report, Sink, Table};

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
    let keys: Vec<_> = table.column_names().map(key).collect();
    // Each column's last value, and the length of its text with its key.
    let mut above = vec![(None, 0); keys.len()];
    let (mut start_above, mut run_above) = (0, None);
    for row in rows {
        let is_in_run = std::mem::replace(&mut run_above, table.run_of(row)).is_some_and(|it| Some(it) == run_above);
        json.extend_from_slice(if row == 0 { b"\n    {" } else { b",\n    {" });
        let mut same = start_above..start_above;
        start_above = json.len();
        for (index, (column, (last, len))) in table.columns().iter().zip(&mut above).enumerate() {
            let value = (!(is_in_run && column.is_of_run)).then(|| column.get(row));
            let Some(value) = value.filter(|value| last.as_ref() != Some(value)) else {
                same.end += *len;
                continue;
            };
            let after = same.end + *len;
            json.extend_from_within(std::mem::replace(&mut same, after..after));
            let start = json.len();
            json.extend((index > 0).then_some(b','));
            json.extend_from_slice(&keys[index]);
            push(json, &value);
            (*last, *len) = (Some(value), json.len() - start);
        }
        json.extend_from_within(same);
        json.push(b'}');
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

//! JSON, streamed a row to a line.

use std::io;
use std::ops::Range;

use crate::report::{NamedTable, Report, Sink, Table};

/// Rises when a field changes its meaning or goes away, and not when one is added.
const SCHEMA_VERSION: u32 = 1;

/// With so many pods, the tables are made on all threads before any is written.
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
    if report.world.snapshot.pod_count() >= PODS_WORTH_SHARING {
        report.runtime.map(tables, |it| it.table.len());
    }
    for table in tables {
        json.extend(b",\n  ");
        json.extend(key(table.name));
        json.push(b'[');
        out.write_all(&std::mem::take(&mut json))?;
        let table = &*table.table;
        report.runtime.write_in_pieces(out, table.len(), |rows, json| push_rows(table, rows, json))?;
        json.extend_from_slice(if table.is_empty() { b"]" } else { b"\n  ]" });
    }
    json.extend(b"\n}\n");
    out.write_all(&json)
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

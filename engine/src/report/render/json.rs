//! JSON, streamed a row to a line.

use std::io;

use crate::report::{NamedTable, Report, Sink, Table};

/// Rises when a field changes its meaning or goes away, and not when one is added.
const SCHEMA_VERSION: u32 = 1;

/// Rows are gathered in memory, where writing cannot fail, and handed on in pieces of about this size.
const PIECE: usize = 1 << 17;

pub(super) fn write(report: &Report, tables: &[NamedTable], out: &mut Sink<'_>) -> io::Result<()> {
    let mut json = Vec::with_capacity(2 * PIECE);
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
    for table in tables {
        json.extend(b",\n  ");
        json.extend(key(table.name));
        write_rows(&table.table, &mut json, out)?;
    }
    json.extend(b"\n}\n");
    out.write_all(&json)
}

fn write_rows(table: &Table, json: &mut Vec<u8>, out: &mut Sink<'_>) -> io::Result<()> {
    let keys: Vec<_> = table.column_names().map(key).collect();
    json.push(b'[');
    for row in 0..table.len() {
        json.extend_from_slice(if row == 0 { b"\n    " } else { b",\n    " });
        joined(json, *b"{}", keys.iter().zip(table.columns()), |json, (key, column)| {
            json.extend_from_slice(key);
            push(json, &column.get(row));
        });
        if json.len() >= PIECE {
            out.write_all(json)?;
            json.clear();
        }
    }
    json.extend_from_slice(if table.is_empty() { b"]" } else { b"\n  ]" });
    Ok(())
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

//! Arrow record batches, and Parquet by way of them.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::builder::{Int64Builder, ListBuilder, MapBuilder, StringBuilder};
use arrow_array::{ArrayRef, BooleanArray, Float64Array, Int64Array, RecordBatch, RecordBatchReader};
use arrow_schema::{ArrowError, Field, Schema, SchemaRef};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;

use super::Sink;
use crate::report::table::{Column, Kind};
use crate::report::{Table, Value};

/// Small enough that a batch's text stays far below the 2 GiB that Arrow's offsets reach.
const BATCH_ROWS: usize = 1 << 16;

impl Table {
    /// The rows as Arrow record batches, each made when it is asked for.
    pub fn to_arrow(&self) -> impl RecordBatchReader + Send + use<> {
        let field = |column: &Column| Field::new(&*column.name, array(column, 0..0).data_type().clone(), true);
        let schema = Arc::new(Schema::new(self.columns().iter().map(field).collect::<Vec<_>>()));
        Batches { table: self.clone(), schema, next_row: 0 }
    }
}

struct Batches {
    table: Table,
    schema: SchemaRef,
    next_row: usize,
}

impl Iterator for Batches {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        let rows = self.next_row..self.table.len().min(self.next_row + BATCH_ROWS);
        self.next_row = rows.end;
        let arrays = self.table.columns().iter().map(|column| array(column, rows.clone()));
        (!rows.is_empty()).then(|| RecordBatch::try_new(self.schema.clone(), arrays.collect()))
    }
}

impl RecordBatchReader for Batches {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }
}

fn array(column: &Column, rows: Range<usize>) -> ArrayRef {
    let len = rows.len();
    let values = rows.map(|row| column.get(row));
    match column.kind {
        Kind::Flag => Arc::new(values.map(|value| value.as_bool()).collect::<BooleanArray>()),
        Kind::Integer => Arc::new(values.map(|value| value.as_i64()).collect::<Int64Array>()),
        Kind::Float => Arc::new(values.map(|value| value.as_f64()).collect::<Float64Array>()),
        Kind::Text => {
            let mut texts = StringBuilder::with_capacity(len, len * 8);
            values.for_each(|value| texts.append_option(value.as_str()));
            Arc::new(texts.finish())
        }
        Kind::List => {
            let mut lists = ListBuilder::new(StringBuilder::new());
            for value in values {
                let items = if let Value::List(items) = value { items } else { Vec::new() };
                lists.append_value(items.into_iter().map(Some));
            }
            Arc::new(lists.finish())
        }
        Kind::Map => {
            let mut maps = MapBuilder::new(None, StringBuilder::new(), Int64Builder::new());
            for value in values {
                for (key, number) in if let Value::Map(entries) = value { entries } else { Vec::new() } {
                    maps.keys().append_value(key);
                    maps.values().append_value(number);
                }
                maps.append(true).expect("each key was given a value");
            }
            Arc::new(maps.finish())
        }
    }
}

pub(super) fn write_parquet(table: &Table, out: &mut Sink<'_>) -> io::Result<()> {
    let write = |out| {
        let batches = table.to_arrow();
        let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
        let mut writer = ArrowWriter::try_new(out, batches.schema(), Some(properties))?;
        for batch in batches {
            writer.write(&batch?)?;
        }
        writer.close().map(drop)
    };
    write(out).map_err(|error| match error {
        ParquetError::External(cause) => cause.downcast::<io::Error>().map_or_else(io::Error::other, |cause| *cause),
        other => io::Error::other(other),
    })
}

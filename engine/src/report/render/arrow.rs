//! Arrow record batches, and Parquet by way of them.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::builder::{Int64Builder, ListBuilder, MapBuilder, StringBuilder};
use arrow_array::{
    ArrayRef, BooleanArray, Float64Array, Int64Array, RecordBatch, RecordBatchIterator, RecordBatchReader,
};
use arrow_schema::{Field, Schema};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;

use crate::report::table::{Series, ValueType};
use crate::report::{Sink, Table, Value};

/// Small enough that a batch's text stays far below the 2 GiB that Arrow's offsets reach.
const BATCH_ROWS: usize = 1 << 16;

impl Table {
    /// The rows as Arrow record batches, each made when it is asked for.
    pub fn to_arrow(&self) -> impl RecordBatchReader + Send + use<> {
        let field = |column: &Series| Field::new(&*column.name, array(column, 0..0, &[]).data_type().clone(), true);
        let schema = Arc::new(Schema::new(self.columns().iter().map(field).collect::<Vec<_>>()));
        let (table, shared) = (self.clone(), schema.clone());
        let batch = move |start: usize| {
            let rows = start..table.len().min(start + BATCH_ROWS);
            let follows = Vec::from_iter(rows.clone().map(|row| row > start && table.follows(row)));
            let arrays = table.columns().iter().map(|column| array(column, rows.clone(), &follows));
            RecordBatch::try_new(shared.clone(), arrays.collect())
        };
        RecordBatchIterator::new((0..self.len()).step_by(BATCH_ROWS).map(batch), schema)
    }
}

fn array(column: &Series, rows: Range<usize>, follows: &[bool]) -> ArrayRef {
    let (len, mut above) = (rows.len(), Value::Null);
    let values = rows.zip(follows).map(|(row, follows)| {
        if !column.is_of_run {
            return column.get(row);
        }
        if !follows {
            above = column.get(row);
        }
        above.clone()
    });
    match column.kind {
        ValueType::Flag => Arc::new(values.map(|value| value.as_bool()).collect::<BooleanArray>()),
        ValueType::Integer => Arc::new(values.map(|value| value.as_i64()).collect::<Int64Array>()),
        ValueType::Float => Arc::new(values.map(|value| value.as_f64()).collect::<Float64Array>()),
        ValueType::Text => {
            let mut texts = StringBuilder::with_capacity(len, len * 8);
            values.for_each(|value| texts.append_option(value.as_str()));
            Arc::new(texts.finish())
        }
        ValueType::List => {
            let mut lists = ListBuilder::new(StringBuilder::new());
            for value in values {
                let items = if let Value::List(items) = value { items } else { Vec::new() };
                lists.append_value(items.into_iter().map(Some));
            }
            Arc::new(lists.finish())
        }
        ValueType::Map => {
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

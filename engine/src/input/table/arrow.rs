//! Arrow record batches, from a data frame or a Parquet file.

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, ArrayRef, LargeStringArray, RecordBatch};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{ArrowError, DataType, Schema, TimeUnit};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use serde_json::Value;

use super::cell::Cells;
use super::rows::{Table, too_many_rows};
use crate::error::{Error, Result};
use crate::model::limits;

/// Rows that are turned into text at one time.
const CHUNK: usize = 4096;

pub fn read_batches(name: &str, schema: &Schema, batches: &[RecordBatch], known: &[&str]) -> Result<Table> {
    let mut table = empty_table(name, schema, known)?;
    let mut rows_before = 0;
    for batch in batches {
        for start in (0..batch.num_rows()).step_by(CHUNK) {
            let length = CHUNK.min(batch.num_rows() - start);
            let column = |position| batch.column(position).slice(start, length);
            let arrays: Vec<_> = table.columns.iter().map(|cells| column(cells.position)).collect();
            append(&mut table, &arrays, rows_before)?;
            rows_before += length;
        }
    }
    Ok(table)
}

pub fn read_parquet(name: &str, file: Vec<u8>, known: &[&str]) -> Result<Table> {
    let unreadable = |cause: &dyn std::error::Error| Error::input(format!("cannot be read as Parquet: {cause}"));
    let builder =
        ParquetRecordBatchReaderBuilder::try_new(bytes::Bytes::from(file)).map_err(|error| unreadable(&error))?;
    if builder.metadata().file_metadata().num_rows() > limits::PODS.most as i64 {
        return Err(too_many_rows());
    }
    let mut table = empty_table(name, builder.schema(), known)?;
    let wanted = ProjectionMask::roots(builder.parquet_schema(), table.columns.iter().map(|cells| cells.position));
    let mut rows_before = 0;
    for batch in builder.with_projection(wanted).build().map_err(|error| unreadable(&error))? {
        let batch = batch.map_err(|error| unreadable(&error))?;
        append(&mut table, batch.columns(), rows_before)?;
        rows_before += batch.num_rows();
    }
    Ok(table)
}

fn empty_table(name: &str, schema: &Schema, known: &[&str]) -> Result<Table> {
    Table::with_header(name, known, schema.fields().iter().map(|field| field.name().clone()).collect(), None)
}

/// `arrays` has one array for each of the table's columns.
fn append(table: &mut Table, arrays: &[ArrayRef], rows_before: usize) -> Result<()> {
    let convert = |(array, cells): (&ArrayRef, &Cells)| {
        let unreadable = |cause| Error::input(format!("cannot read values of type {}: {cause}", array.data_type()));
        texts(array).map_err(|cause| unreadable(cause).in_field(&cells.name))
    };
    let columns = arrays.iter().zip(&table.columns).map(convert).collect::<Result<Vec<_>>>()?;
    for row in 0..columns.first().map_or(0, Array::len) {
        let cell = |index: usize, _| if columns[index].is_null(row) { "" } else { columns[index].value(row) };
        if (0..columns.len()).any(|index| !cell(index, 0).trim().is_empty()) {
            table.push((rows_before + row + 1) as u64, cell)?;
        }
    }
    Ok(())
}

fn cast(array: &dyn Array, to: &DataType) -> Result<ArrayRef, ArrowError> {
    cast_with_options(array, to, &CastOptions { safe: false, ..CastOptions::default() })
}

fn texts(array: &dyn Array) -> Result<LargeStringArray, ArrowError> {
    let as_text = || Ok::<_, ArrowError>(cast(array, &DataType::LargeUtf8)?.as_string::<i64>().clone());
    Ok(match array.data_type() {
        DataType::Dictionary(_, plain) => texts(&cast(array, plain)?)?,
        DataType::RunEndEncoded(_, plain) => texts(&cast(array, plain.data_type())?)?,
        DataType::Duration(unit) | DataType::Timestamp(unit, _) => {
            let ticks = cast(array, &DataType::Int64)?;
            ticks.as_primitive::<Int64Type>().iter().map(|ticks| Some(seconds(ticks?, *unit).to_string())).collect()
        }
        // pandas marks a missing number with NaN.
        kind if kind.is_floating() => as_text()?.iter().map(|text| text.filter(|text| *text != "NaN")).collect(),
        kind if kind.is_nested() => {
            values(array)?.iter().map(|value| (!value.is_null()).then(|| value.to_string())).collect()
        }
        _ => as_text()?,
    })
}

fn seconds(ticks: i64, unit: TimeUnit) -> f64 {
    let per_second = match unit {
        TimeUnit::Second => 1,
        TimeUnit::Millisecond => 1_000,
        TimeUnit::Microsecond => 1_000_000,
        TimeUnit::Nanosecond => 1_000_000_000,
    };
    (ticks / per_second) as f64 + (ticks % per_second) as f64 / per_second as f64
}

/// Each element as JSON.
fn values(array: &dyn Array) -> Result<Vec<Value>, ArrowError> {
    let mut values = match array.data_type() {
        DataType::Dictionary(_, plain) => return values(&cast(array, plain)?),
        DataType::Struct(_) => structs(array.as_struct())?,
        DataType::Map(..) => maps(array.as_map())?,
        DataType::List(item)
        | DataType::LargeList(item)
        | DataType::FixedSizeList(item, _)
        | DataType::ListView(item)
        | DataType::LargeListView(item) => lists(cast(array, &DataType::LargeList(item.clone()))?.as_list())?,
        kind if kind.is_nested() => return Err(ArrowError::CastError(format!("{kind} has no form in a manifest"))),
        kind => {
            let literal = kind.is_numeric() || *kind == DataType::Boolean;
            let value = |text: &str| {
                let parsed = literal.then(|| text.strip_suffix(".0").unwrap_or(text).parse().ok());
                parsed.flatten().unwrap_or_else(|| Value::from(text))
            };
            texts(array)?.iter().map(|text| text.map_or(Value::Null, value)).collect()
        }
    };
    values.iter_mut().enumerate().filter(|(row, _)| array.is_null(*row)).for_each(|(_, value)| *value = Value::Null);
    Ok(values)
}

/// A column of dictionaries becomes a struct with all their keys, so a null field is one that the row lacked.
fn structs(array: &arrow_array::StructArray) -> Result<Vec<Value>, ArrowError> {
    let mut objects = vec![serde_json::Map::new(); array.len()];
    for (field, column) in array.fields().iter().zip(array.columns()) {
        for (object, value) in objects.iter_mut().zip(values(column)?).filter(|(_, value)| !value.is_null()) {
            object.insert(field.name().clone(), value);
        }
    }
    Ok(objects.into_iter().map(Value::Object).collect())
}

fn maps(array: &arrow_array::MapArray) -> Result<Vec<Value>, ArrowError> {
    let offsets = array.offsets();
    let entries = array.entries().slice(offsets[0] as usize, offsets.lengths().sum());
    let keys = texts(entries.column(0))?;
    let mut entries = keys.iter().map(|key| key.unwrap_or_default().to_owned()).zip(values(entries.column(1))?);
    Ok(offsets.lengths().map(|length| entries.by_ref().take(length).collect()).collect())
}

fn lists(array: &arrow_array::LargeListArray) -> Result<Vec<Value>, ArrowError> {
    let offsets = array.offsets();
    let mut items = values(&array.values().slice(offsets[0] as usize, offsets.lengths().sum()))?.into_iter();
    Ok(offsets.lengths().map(|length| items.by_ref().take(length).collect()).collect())
}

//! Where a table comes from.

use std::fmt;
use std::io::Read;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::Path;
use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::SchemaRef;

use super::rows::{MAX_BYTES, Table, too_many_rows};
use super::{arrow, delimited};
use crate::error::{Error, Result};
use crate::input::Source;
use crate::input::source::{decoded, read_error};
use crate::model::limits;

/// A table to read: CSV (gzipped or not) or Parquet from a path or a [`Source`], or Arrow record batches.
#[derive(Clone)]
pub struct TableSource(Origin);

// Arrow's arrays never change, but do not say so. Options that hold a table may cross `catch_unwind`.
impl UnwindSafe for TableSource {}
impl RefUnwindSafe for TableSource {}

#[derive(Clone)]
enum Origin {
    File(Source),
    Batches { name: String, schema: SchemaRef, batches: Arc<[RecordBatch]> },
}

pub(crate) enum Contents {
    Table(Table),
    Text(String),
}

impl TableSource {
    /// Takes all the batches of a stream. Errors call the table `name`.
    pub fn arrow(name: impl Into<String>, stream: impl RecordBatchReader) -> Result<Self> {
        let (name, schema) = (name.into(), stream.schema());
        let (mut batches, mut rows) = (Vec::new(), 0);
        for batch in stream {
            let batch = batch.map_err(|cause| Error::input(cause.to_string()).in_file(&name))?;
            rows += batch.num_rows();
            if rows > limits::PODS.most {
                return Err(too_many_rows().in_file(name));
            }
            batches.push(batch);
        }
        Ok(Self(Origin::Batches { name, schema, batches: batches.into() }))
    }

    pub(crate) fn name(&self) -> String {
        match &self.0 {
            Origin::File(source) => source.name(),
            Origin::Batches { name, .. } => name.clone(),
        }
    }

    /// For a reader that also takes other text. A stream can be read only once, so it cannot try one after the other.
    pub(crate) fn table_unless(&self, known: &[&str], is_other: impl Fn(&str) -> bool) -> Result<Contents> {
        let contents = self.read(known, &is_other).map_err(|error| error.in_file(self.name()))?;
        if let Contents::Table(table) = &contents {
            table.refuse_totals()?;
        }
        Ok(contents)
    }

    fn read(&self, known: &[&str], is_other: &dyn Fn(&str) -> bool) -> Result<Contents> {
        let name = self.name();
        let bytes = match &self.0 {
            Origin::File(source) => contents(source)?,
            Origin::Batches { schema, batches, .. } => {
                return arrow::read_batches(&name, schema, batches, known).map(Contents::Table);
            }
        };
        match bytes.first_chunk() {
            Some(b"PAR1") => arrow::read_parquet(&name, bytes, known).map(Contents::Table),
            Some(b"PK\x03\x04") => Err(Error::input("is a workbook or a zip file; save the table as CSV")),
            _ => match text(bytes)? {
                text if is_other(&text) => Ok(Contents::Text(text)),
                text => delimited::read(&name, &text, known).map(Contents::Table),
            },
        }
    }
}

impl Table {
    /// Reads the columns called `known`, and those named after a resource.
    pub fn open(source: &TableSource, known: &[&str]) -> Result<Self> {
        match source.table_unless(known, |_| false)? {
            Contents::Table(table) => Ok(table),
            Contents::Text(_) => unreachable!("no other text was asked for"),
        }
    }
}

fn contents(source: &Source) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if source.size().is_none_or(|size| size <= MAX_BYTES) {
        let file = source.unpacked(&Default::default());
        file.and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)).map_err(read_error)?;
        if bytes.len() <= MAX_BYTES {
            return Ok(bytes);
        }
    }
    Err(Error::limit("past the limit of 1 GiB for a table's file"))
}

fn text(bytes: Vec<u8>) -> Result<String> {
    let mut utf8 = Vec::with_capacity(bytes.len());
    decoded(bytes.as_slice()).read_to_end(&mut utf8).map_err(read_error)?;
    // A cell that is damaged by this is refused if it is read.
    Ok(String::from_utf8(utf8).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()))
}

impl From<Source> for TableSource {
    fn from(source: Source) -> Self {
        Self(Origin::File(source))
    }
}

impl<P: AsRef<Path>> From<P> for TableSource {
    fn from(path: P) -> Self {
        Source::from(path).into()
    }
}

impl fmt::Debug for TableSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TableSource").field(&self.name()).finish()
    }
}

//! Manifests and tables on their way in.

use std::path::PathBuf;

use arrow_array::ffi_stream::RecordBatchStreamReader;
use podfit::{Source, TableSource};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyCapsule;

use crate::run::briefly;
use crate::table::STREAM;

/// A path, or a name and the bytes that it stands for.
#[derive(FromPyObject)]
pub enum Manifests {
    Bytes(String, PyBackedBytes),
    Path(PathBuf),
}

impl From<Manifests> for Source {
    fn from(manifests: Manifests) -> Self {
        match manifests {
            Manifests::Bytes(name, bytes) => Self::bytes(name, &*bytes),
            Manifests::Path(path) => path.into(),
        }
    }
}

/// A path, or a name and either bytes or a capsule that holds an Arrow stream.
pub struct Rows(TableSource);

impl From<Rows> for TableSource {
    fn from(rows: Rows) -> Self {
        rows.0
    }
}

impl FromPyObject<'_, '_> for Rows {
    type Error = PyErr;

    fn extract(given: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let Ok((name, capsule)) = given.extract::<(String, Bound<'_, PyCapsule>)>() else {
            return Ok(Self(Source::from(given.extract::<Manifests>()?).into()));
        };
        let stream = capsule.pointer_checked(Some(STREAM))?;
        // SAFETY: a capsule of this name holds an ArrowArrayStream, which its consumer may move out of it. That leaves
        // a released stream behind, which the capsule's destructor passes over.
        let reader = unsafe { RecordBatchStreamReader::from_raw(stream.as_ptr().cast()) };
        let reader = reader.map_err(|cause| PyValueError::new_err(format!("{name}: {cause}")))?;
        briefly(given.py(), || TableSource::arrow(name, reader)).map(Self)
    }
}

//! Tables on their way out.

use std::borrow::Cow;
use std::ffi::CStr;

use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{RecordBatchIterator, RecordBatchReader};
use podfit::Value;
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyKeyError;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyBool, PyCapsule, PyDict, PyFloat, PyInt, PyList};

use crate::run::briefly;

/// What the Arrow PyCapsule interface calls a capsule that holds a stream.
pub const STREAM: &CStr = c"arrow_array_stream";

#[pyclass(frozen, module = "podfit._native")]
pub struct Table(pub podfit::Table);

#[pymethods]
impl Table {
    #[new]
    fn new(py: Python<'_>, columns: Vec<(String, Vec<Bound<'_, PyAny>>)>) -> PyResult<Self> {
        let column = |(name, cells): (_, Vec<_>)| Ok((name, cells.iter().map(from_python).collect::<PyResult<_>>()?));
        let columns = columns.into_iter().map(column).collect::<PyResult<Vec<_>>>()?;
        briefly(py, || podfit::Table::from_columns(columns)).map(Self)
    }

    fn __len__(&self) -> usize {
        self.0.len()
    }

    fn names(&self) -> Vec<&str> {
        self.0.column_names().collect()
    }

    fn column<'py>(&self, py: Python<'py>, name: &str) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let cells = self.0.column(name).ok_or_else(|| PyKeyError::new_err(name.to_owned()))?;
        cells.map(|cell| to_python(py, &cell)).collect()
    }

    /// The batches are made beforehand, because a panic in a consumer's call for the next would end the process.
    fn stream<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        let batches = briefly(py, || {
            let reader = self.0.to_arrow();
            let schema = reader.schema();
            Ok(RecordBatchIterator::new(reader.collect::<Vec<_>>(), schema))
        })?;
        PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(batches)), STREAM)
    }

    fn text(&self, py: Python<'_>) -> PyResult<String> {
        briefly(py, || Ok(self.0.to_string()))
    }

    fn html(&self, py: Python<'_>) -> PyResult<String> {
        briefly(py, || Ok(self.0.to_html()))
    }
}

pub fn to_python<'py>(py: Python<'py>, value: &Value<'_>) -> PyResult<Bound<'py, PyAny>> {
    match value {
        Value::Null => Ok(py.None().into_bound(py)),
        Value::Flag(flag) => flag.into_bound_py_any(py),
        Value::Integer(number) => number.into_bound_py_any(py),
        Value::Float(number) => number.into_bound_py_any(py),
        Value::Text(text) => text.into_bound_py_any(py),
        Value::List(items) => items.into_bound_py_any(py),
        Value::Map(entries) => Ok(entries.iter().cloned().into_py_dict(py)?.into_any()),
        other => other.to_string().into_bound_py_any(py),
    }
}

/// What no other kind of cell can hold becomes its text.
fn from_python(cell: &Bound<'_, PyAny>) -> PyResult<Value<'static>> {
    let typed = if cell.is_none() {
        Some(Value::Null)
    } else if cell.is_instance_of::<PyBool>() {
        cell.extract().ok().map(Value::Flag)
    } else if cell.is_instance_of::<PyInt>() {
        cell.extract().ok().map(Value::Integer)
    } else if cell.is_instance_of::<PyFloat>() {
        cell.extract().ok().map(Value::Float)
    } else if cell.is_instance_of::<PyList>() {
        cell.extract::<Vec<String>>().ok().map(|items| Value::List(items.into_iter().map(Cow::Owned).collect()))
    } else if let Ok(entries) = cell.cast::<PyDict>() {
        let entry = |(key, number): (Bound<'_, PyAny>, Bound<'_, PyAny>)| {
            Some((Cow::Owned(key.extract().ok()?), number.extract().ok()?))
        };
        entries.iter().map(entry).collect::<Option<_>>().map(Value::Map)
    } else {
        None
    };
    typed.map_or_else(|| Ok(cell.str()?.to_string().into()), Ok)
}

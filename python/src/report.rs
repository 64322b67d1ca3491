//! What an operation found.

use std::path::PathBuf;

use podfit::{Format, Warning};
use pyo3::prelude::*;

use crate::cluster::Cluster;
use crate::run::briefly;
use crate::table::{Table, to_python};

#[pyclass(frozen, module = "podfit._native")]
pub struct Report(pub podfit::Report);

#[pymethods]
impl Report {
    fn ok(&self) -> bool {
        self.0.ok()
    }

    fn summary<'py>(&self, py: Python<'py>) -> PyResult<Vec<(&str, Bound<'py, PyAny>)>> {
        self.0.summary().map(|(name, value)| Ok((name, to_python(py, value)?))).collect()
    }

    fn warnings(&self) -> Vec<(&str, &str)> {
        self.0.warnings().map(warning).collect()
    }

    fn cluster(&self) -> Cluster {
        Cluster(self.0.cluster())
    }

    fn table_names(&self) -> Vec<&str> {
        self.0.table_names().collect()
    }

    fn table(&self, py: Python<'_>, name: &str) -> PyResult<Table> {
        briefly(py, || self.0.table(name).cloned()).map(Table)
    }

    fn html(&self, py: Python<'_>) -> PyResult<String> {
        briefly(py, || Ok(self.0.to_html()))
    }

    fn render(&self, py: Python<'_>, format: &str, table: Option<&str>) -> PyResult<Vec<u8>> {
        briefly(py, || {
            let mut out = Vec::new();
            self.0.write(&mut out, format.parse()?, table).map(|()| out)
        })
    }

    fn write(&self, py: Python<'_>, path: PathBuf, format: Option<&str>, table: Option<&str>) -> PyResult<()> {
        briefly(py, || {
            let format = format.map(str::parse).transpose()?.or(Format::of_path(&path)).unwrap_or_default();
            self.0.write_file(path, format, table)
        })
    }
}

pub fn warning(warning: &Warning) -> (&str, &str) {
    (warning.code, &warning.message)
}

//! `podfit._native`, which converts values and holds no logic. `podfit/_native.pyi` has its types.

#[cfg(not(target_os = "macos"))]
#[path = "../../engine/src/allocator.rs"]
mod allocator;
mod cluster;
mod json;
mod live;
mod policy;
mod report;
mod run;
mod sources;
mod table;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{cluster::Cluster, json::json_lines, report::Report, table::Table};

    #[pymodule_export]
    use crate::{
        live::Live,
        policy::{Column, Nodes, Pod},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pyfunction]
    fn run_command(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
        py.detach(|| podfit::run_command(arguments))
    }
}

//! A policy as Python gives it, and what a function among them is shown.

use std::ffi::c_int;
use std::sync::{Arc, Mutex, PoisonError};

use podfit::embed::CompiledPod;
use podfit::policy::{self, Failure, Rule};
use pyo3::buffer::PyBuffer;
use pyo3::ffi;
use pyo3::prelude::*;

#[derive(Clone)]
pub enum Policy {
    Text(String),
    Function(Function),
}

/// A `podfit._policy.Callback`, and the exception that it raised.
#[derive(Clone)]
pub struct Function(Arc<(Py<PyAny>, Mutex<Option<PyErr>>)>);

impl FromPyObject<'_, '_> for Policy {
    type Error = PyErr;

    fn extract(given: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        match given.is_callable() {
            true => Ok(Self::Function(Function(Arc::new((given.to_owned().unbind(), Mutex::default()))))),
            false => given.extract().map(Self::Text),
        }
    }
}

impl Policy {
    pub fn parse(self) -> podfit::Result<podfit::Policy> {
        match self {
            Self::Text(text) => text.parse(),
            Self::Function(function) => Ok(podfit::Policy::rule(function)),
        }
    }

    /// What the function raised, if it did. The engine has only its text.
    pub fn exception(&self) -> Option<PyErr> {
        let Self::Function(Function(function)) = self else { return None };
        function.1.lock().unwrap_or_else(PoisonError::into_inner).take()
    }
}

impl Rule for Function {
    fn score(&self, pod: &policy::Pod, nodes: &policy::Nodes, values: &mut [f64]) -> Result<(), Failure> {
        let (callback, exception) = &*self.0;
        let arguments = (Pod { pod: pod.clone(), compiled: None }, Nodes(nodes.clone()));
        let called =
            Python::attach(|py| PyBuffer::get(&callback.bind(py).call1(arguments)?)?.copy_to_slice(py, values));
        called.map_err(|raised| {
            exception.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(raised);
            "it raised an exception".into()
        })
    }

    /// Nothing tells what a function will read, and calling it costs as much as the scores do.
    fn reads_score(&self) -> bool {
        true
    }
}

#[pyclass(frozen, module = "podfit._native")]
pub struct Pod {
    pub pod: policy::Pod,
    /// `None` unless a live cluster gave it.
    pub compiled: Option<CompiledPod>,
}

#[pymethods]
impl Pod {
    fn name(&self) -> &str {
        self.pod.name()
    }

    fn namespace(&self) -> &str {
        self.pod.namespace()
    }

    fn priority(&self) -> i32 {
        self.pod.priority()
    }

    fn labels(&self) -> Vec<(&str, &str)> {
        self.pod.labels().collect()
    }

    fn request(&self) -> Vec<(&str, f64)> {
        self.pod.resources().map(|name| (name, self.pod.request(name))).collect()
    }
}

#[pyclass(frozen, module = "podfit._native")]
pub struct Nodes(policy::Nodes);

#[pymethods]
impl Nodes {
    fn __len__(&self) -> usize {
        self.0.len()
    }

    fn names(&self) -> Vec<&str> {
        (0..self.0.len()).map(|row| self.0.name(row)).collect()
    }

    fn label(&self, key: &str) -> Vec<Option<&str>> {
        (0..self.0.len()).map(|row| self.0.label(row, key)).collect()
    }

    fn fits(&self) -> Vec<u8> {
        (0..self.0.len()).map(|row| self.0.fits(row).into()).collect()
    }

    fn resources(&self) -> Vec<&str> {
        self.0.resources().collect()
    }

    fn allocatable(&self, resource: &str) -> Column {
        Column(self.0.allocatable(resource).clone())
    }

    fn free(&self, resource: &str) -> Column {
        Column(self.0.free(resource).clone())
    }

    fn score(&self) -> Column {
        Column(self.0.score().clone())
    }
}

/// The engine's own memory as a read-only buffer. The engine writes to a copy for as long as this lives.
#[pyclass(frozen, module = "podfit._native")]
pub struct Column(policy::Column);

#[pymethods]
impl Column {
    unsafe fn __getbuffer__(this: Bound<'_, Self>, view: *mut ffi::Py_buffer, flags: c_int) -> PyResult<()> {
        let values: &[f64] = &this.get().0;
        let (start, bytes) = (values.as_ptr().cast_mut().cast(), size_of_val(values) as isize);
        // SAFETY: Python vouches for `view`. It is marked read-only and holds `this`, whose values never move or change.
        let status = unsafe { ffi::PyBuffer_FillInfo(view, this.as_ptr(), start, bytes, 1, flags) };
        if status == 0 { Ok(()) } else { Err(PyErr::fetch(this.py())) }
    }
}

//! A live cluster, with its columns in the order of the nodes' names. Its calls are too short to give up the lock.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use podfit::embed::{Choices, CompiledPod, Error, LiveCluster, NO_SCORE, NodeId};
use pyo3::prelude::*;
use pyo3::types::PyByteArray;

use crate::cluster::Cluster;
use crate::policy::Pod;
use crate::run::briefly;

#[pyclass(frozen, module = "podfit._native")]
pub struct Live {
    live: Mutex<LiveCluster>,
    /// In name order. No call adds or removes a node.
    nodes: Arc<[NodeId]>,
}

type Array<'py> = Bound<'py, PyByteArray>;

impl Live {
    pub fn new(live: LiveCluster) -> Self {
        let mut nodes = Vec::from_iter((0..live.slots()).filter_map(|slot| live.node_in(slot)));
        nodes.sort_by_key(|node| live.node_name(*node).ok());
        Self { live: Mutex::new(live), nodes: nodes.into() }
    }

    fn lock(&self) -> MutexGuard<'_, LiveCluster> {
        self.live.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// No Python object is made while the lock is held, since that may run any code.
    fn call<T>(&self, work: impl FnOnce(&mut LiveCluster) -> Result<T, Error>) -> PyResult<T> {
        let outcome = work(&mut self.lock());
        outcome.map_err(|error| usage(&error.to_string()))
    }

    fn array<'py, const N: usize>(&self, py: Python<'py>, by_slot: impl Fn(usize) -> [u8; N]) -> PyResult<Array<'py>> {
        PyByteArray::new_with(py, self.nodes.len() * N, |bytes| {
            bytes.as_chunks_mut().0.iter_mut().zip(&*self.nodes).for_each(|(cell, node)| *cell = by_slot(node.slot()));
            Ok(())
        })
    }
}

fn usage(message: &str) -> PyErr {
    Python::attach(|py| {
        let exception = py.import("podfit._errors").and_then(|errors| errors.call_method1("UsageError", (message,)));
        exception.map_or_else(|failure| failure, PyErr::from_value)
    })
}

fn wrapped(compiled: CompiledPod) -> Pod {
    Pod { pod: compiled.describe(), compiled: Some(compiled) }
}

fn compiled(pod: &Pod) -> Result<&CompiledPod, Error> {
    pod.compiled.as_ref().ok_or(Error::ForeignPod)
}

#[pymethods]
impl Live {
    fn node_names(&self) -> PyResult<Vec<String>> {
        self.call(|live| self.nodes.iter().map(|node| live.node_name(*node).map(str::to_owned)).collect())
    }

    fn resources(&self) -> Vec<String> {
        self.lock().resources()
    }

    /// Allocatable and free.
    fn resource<'py>(&self, py: Python<'py>, name: &str) -> PyResult<(Array<'py>, Array<'py>)> {
        let mut free = vec![0.0; self.lock().slots()];
        let mut allocatable = free.clone();
        self.call(|live| live.resource(name, &mut allocatable, &mut free))?;
        let array = |column: &[f64]| self.array(py, |slot| column[slot].to_ne_bytes());
        Ok((array(&allocatable)?, array(&free)?))
    }

    fn pending(&self) -> PyResult<Vec<Pod>> {
        Ok(self.call(LiveCluster::queue)?.into_iter().map(wrapped).collect())
    }

    fn pod(&self, key: &str) -> PyResult<Pod> {
        self.call(|live| live.compile_stored(key)).map(wrapped)
    }

    fn pods_on(&self, node: &str) -> PyResult<Vec<String>> {
        self.call(|live| live.pods_on(live.find_node(node)?))
    }

    fn filter<'py>(&self, py: Python<'py>, pod: &Pod) -> PyResult<Array<'py>> {
        let mut bitmap = vec![0; self.lock().slots().div_ceil(64)];
        self.call(|live| live.filter(compiled(pod)?, &Choices::default(), &mut bitmap))?;
        self.array(py, |slot| [(bitmap[slot / 64] >> (slot % 64) & 1) as u8])
    }

    fn score<'py>(&self, py: Python<'py>, pod: &Pod) -> PyResult<Array<'py>> {
        let mut scores = vec![0; self.lock().slots()];
        self.call(|live| live.score(compiled(pod)?, &Choices::default(), &mut scores))?;
        self.array(py, |slot| {
            if scores[slot] == NO_SCORE { f64::NEG_INFINITY } else { scores[slot] as f64 }.to_ne_bytes()
        })
    }

    fn bind(&self, pod: &Pod, node: &str) -> PyResult<()> {
        let (namespace, name) = (pod.pod.namespace(), pod.pod.name());
        let reasons = self.call(|live| {
            let (key, node) = (format!("{namespace}/{name}"), live.find_node(node)?);
            if live.node_of(&key)?.is_some() {
                return Err(Error::AlreadyBound(key));
            }
            let reasons = live.reasons(compiled(pod)?, node)?;
            if reasons.is_empty() { live.bind(compiled(pod)?, name, node).map(|()| reasons) } else { Ok(reasons) }
        })?;
        let refusal = || usage(&format!("pod {namespace}/{name} does not fit node {node}: {}", reasons.join(", ")));
        if reasons.is_empty() { Ok(()) } else { Err(refusal()) }
    }

    fn unbind(&self, key: &str) -> PyResult<()> {
        self.call(|live| live.unbind(key))
    }

    fn delete(&self, key: &str) -> PyResult<()> {
        self.call(|live| live.node_of(key).and_then(|_| live.delete_pod(key)))
    }

    fn fork(&self) -> Self {
        Self { live: Mutex::new(self.lock().clone()), nodes: self.nodes.clone() }
    }

    fn freeze(&self, py: Python<'_>) -> PyResult<Cluster> {
        let live = self.lock().clone();
        briefly(py, move || live.freeze()).map(Cluster)
    }
}

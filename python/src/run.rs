//! Runs the engine without the interpreter lock, and turns its failures and panics into exceptions.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use podfit::{Cluster, ErrorKind, Monitor};
use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;

use crate::policy::Policy;

/// How often Python is given the chance to show progress and to notice Ctrl-C.
const TICK: Duration = Duration::from_millis(50);
/// What a main thread usually has.
const STACK_BYTES: usize = 8 << 20;

/// How one call runs: `podfit._run.Run`.
#[derive(FromPyObject)]
pub struct Run {
    seed: Option<u64>,
    threads: Option<usize>,
    policy: Option<Policy>,
    sample: bool,
    /// Takes the stage, the steps done and their total. It raises to stop the work.
    tick: Py<PyAny>,
}

impl Run {
    /// Does `work` on a thread of its own. Python handles signals only on the caller's, which so stays free for them.
    pub fn on<T: Send>(
        &self,
        cluster: &Cluster,
        work: impl FnOnce(&Cluster) -> podfit::Result<T> + Send,
    ) -> PyResult<T> {
        let progress = Arc::new(Progress::default());
        let cluster =
            cluster.clone().with_seed(self.seed).with_threads(self.threads.unwrap_or(0)).with_monitor(progress.clone());
        let (policy, sample) = (self.policy.clone(), self.sample);
        let work = move |cluster: Cluster| {
            work(&cluster.with_sample(sample).with_policy(policy.map(Policy::parse).transpose()?))
        };
        let (sender, receiver) = mpsc::channel();
        let wait = || {
            thread::scope(|scope| {
                let worker = thread::Builder::new().name("podfit".into()).stack_size(STACK_BYTES);
                worker
                    .spawn_scoped(scope, move || sender.send(catch_unwind(AssertUnwindSafe(|| work(cluster)))).ok())?;
                self.watch(receiver, &progress).inspect_err(|_| progress.stop.store(true, Relaxed))
            })
        };
        Python::attach(|py| {
            let outcome = py.detach(wait)?;
            self.policy.as_ref().and_then(Policy::exception).map_or_else(|| settle(py, outcome), Err)
        })
    }

    fn watch<T>(&self, outcome: mpsc::Receiver<thread::Result<T>>, progress: &Progress) -> PyResult<thread::Result<T>> {
        loop {
            match outcome.recv_timeout(TICK) {
                Ok(outcome) => return Ok(outcome),
                Err(RecvTimeoutError::Disconnected) => return Ok(Err(Box::new("the worker ended with no answer"))),
                Err(RecvTimeoutError::Timeout) => {}
            }
            let latest = progress.latest.lock().unwrap_or_else(PoisonError::into_inner).clone();
            Python::attach(|py| py.check_signals().and_then(|()| self.tick.call1(py, latest).map(drop)))?;
        }
    }
}

#[derive(Default)]
struct Progress {
    latest: Mutex<(String, u64, u64)>,
    stop: AtomicBool,
}

impl Monitor for Progress {
    fn progress(&self, stage: &str, done: u64, total: u64) -> bool {
        if let Ok(mut latest) = self.latest.try_lock() {
            stage.clone_into(&mut latest.0);
            (latest.1, latest.2) = (done, total);
        }
        !self.stop.load(Relaxed)
    }
}

/// Does `work`, which is too short to need watching, on this thread.
pub fn briefly<T: Send>(py: Python<'_>, work: impl FnOnce() -> podfit::Result<T> + Send) -> PyResult<T> {
    settle(py, py.detach(|| catch_unwind(AssertUnwindSafe(work))))
}

fn settle<T>(py: Python<'_>, outcome: thread::Result<podfit::Result<T>>) -> PyResult<T> {
    let class = |name| py.import("podfit._errors")?.getattr(name);
    let exception = match outcome {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(error)) => {
            let name = match error.kind() {
                ErrorKind::Interrupted => return Err(PyKeyboardInterrupt::new_err(())),
                ErrorKind::Input => "InputError",
                ErrorKind::Io => "FileError",
                ErrorKind::Limit => "LimitError",
                ErrorKind::Usage | ErrorKind::Policy => "UsageError",
                _ => "PodfitError",
            };
            class(name)?.call1((error.to_string(), error.file(), error.line(), error.object(), error.field()))?
        }
        Err(panic) => {
            let said = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            class("InternalError")?.call1((format!("a bug in podfit: {}", said.unwrap_or("it panicked")),))?
        }
    };
    Err(PyErr::from_value(exception))
}

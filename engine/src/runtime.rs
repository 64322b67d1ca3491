//! Threads, progress and interruption: what every long operation needs from its surroundings.

use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, Write};
use std::num::NonZero;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::error::{Error, ErrorKind, Result};
use crate::policy::Policy;

/// Watches a long operation. It may be called from any thread, and often.
pub trait Monitor: Send + Sync {
    /// `done` of `total` steps of `stage` are finished; `total` is 0 if unknown. Return `false` to stop the work.
    fn progress(&self, stage: &str, done: u64, total: u64) -> bool;
}

/// How an operation runs. Only the seed, the policy and sampling can change its answer.
#[derive(Clone, Default)]
pub(crate) struct Runtime {
    /// Breaks ties by a seeded draw, and not by name.
    pub seed: Option<u64>,
    /// The most threads to use; 0 is one for each core.
    pub threads: usize,
    pub monitor: Option<Arc<dyn Monitor>>,
    /// Chooses among the feasible nodes, in place of the profile's scores.
    pub policy: Option<Policy>,
    /// Scores only as many nodes as kube-scheduler would.
    pub sample: bool,
}

impl Runtime {
    /// Reports progress, and fails if the monitor wants the work to stop.
    pub fn progress(&self, stage: &str, done: usize, total: usize) -> Result<()> {
        match &self.monitor {
            Some(monitor) if !monitor.progress(stage, done as u64, total as u64) => {
                Err(Error::new(ErrorKind::Interrupted, "interrupted"))
            }
            _ => Ok(()),
        }
    }

    /// The same decisions on one thread with no progress, for work that is one step of something larger.
    pub fn nested(&self) -> Self {
        Self { threads: 1, monitor: None, ..self.clone() }
    }

    pub fn thread_count(&self) -> usize {
        static CORES: std::sync::OnceLock<usize> = std::sync::OnceLock::new();
        let cores = *CORES.get_or_init(|| std::thread::available_parallelism().map_or(1, NonZero::get));
        if self.threads == 0 { cores } else { self.threads.min(cores.max(MAX_THREADS)) }
    }

    /// Maps `items` in parallel and keeps their order. `state` is called about once for each thread.
    pub fn map_with<T: Sync, S, R: Send>(
        &self,
        items: &[T],
        state: impl Fn() -> S + Sync,
        work: impl Fn(&mut S, &T) -> R + Sync,
    ) -> Vec<R> {
        let serially = |items: &[T]| {
            let mut state = state();
            items.iter().map(|item| work(&mut state, item)).collect::<Vec<R>>()
        };
        let Some(pool) = (items.len() > 1).then(|| self.pool()).flatten() else { return serially(items) };
        let share = items.len().div_ceil(pool.current_num_threads() * 2);
        pool.install(|| items.par_chunks(share).flat_map_iter(serially).collect())
    }

    /// Maps `items` in parallel and keeps their order.
    pub fn map<T: Sync, R: Send>(&self, items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
        self.map_with(items, || (), |(), item| work(item))
    }

    /// The same for work so slight that only many items pay for waking threads.
    pub fn map_many<T: Sync, R: Send>(&self, items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
        const MANY: usize = if cfg!(test) { 2 } else { 1024 };
        match (items.len() >= MANY).then(|| self.pool()).flatten() {
            Some(pool) => pool.install(|| items.par_iter().map(&work).collect()),
            None => items.iter().map(work).collect(),
        }
    }

    /// Does `work`, and `other` on another thread meanwhile if that `is_worth_a_thread`, or else before it.
    pub fn beside<R>(&self, is_worth_a_thread: bool, other: impl FnOnce() + Send, work: impl FnOnce() -> R) -> R {
        let Some(pool) = is_worth_a_thread.then(|| self.pool()).flatten() else {
            other();
            return work();
        };
        pool.in_place_scope(|scope| {
            scope.spawn(|_| other());
            work()
        })
    }

    /// Writes `count` items in order. Each thread renders a piece at a time, and writes those whose turn has come.
    pub fn write_in_pieces(
        &self,
        out: &mut (dyn Write + Send),
        count: usize,
        render: impl Fn(Range<usize>, &mut Vec<u8>) + Sync,
    ) -> io::Result<()> {
        const PIECE: usize = 1024;
        let (early, spare) = Default::default();
        let pieces = Mutex::new(Pieces { out, taken: 0, written: 0, early, spare, outcome: Ok(()) });
        let lock = || pieces.lock().unwrap_or_else(PoisonError::into_inner);
        let work = || {
            let (mut text, mut rendered) = (Vec::new(), None);
            loop {
                let piece = lock().exchange(rendered, &mut text);
                let Some(start) = piece.map(|it| it * PIECE).filter(|start| *start < count) else { break };
                render(start..count.min(start + PIECE), &mut text);
                rendered = piece;
            }
        };
        match (count > 2 * PIECE).then(|| self.pool()).flatten() {
            None => work(),
            Some(pool) => pool.in_place_scope(|scope| {
                (1..pool.current_num_threads()).for_each(|_| scope.spawn(|_| work()));
                work()
            }),
        }
        std::mem::replace(&mut lock().outcome, Ok(()))
    }

    /// The threads for parallel work, or `None` to work on this one. Never use rayon's global pool: a forked child
    /// would wait for threads that it did not inherit. For that reason a pool belongs to the process that made it.
    pub fn pool(&self) -> Option<Arc<ThreadPool>> {
        static POOLS: Mutex<Vec<(u32, Arc<ThreadPool>)>> = Mutex::new(Vec::new());
        let (process, threads) = (std::process::id(), self.thread_count());
        if threads == 1 {
            return None;
        }
        let lock = || POOLS.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, pool)) =
            lock().iter().find(|(owner, pool)| (*owner, pool.current_num_threads()) == (process, threads))
        {
            return Some(pool.clone());
        }
        let builder = ThreadPoolBuilder::new().num_threads(threads).thread_name(|index| format!("podfit-{index}"));
        let pool = Arc::new(builder.build().ok()?);
        lock().push((process, pool.clone()));
        Some(pool)
    }
}

/// The pieces of an output, by number.
struct Pieces<'a> {
    out: &'a mut (dyn Write + Send),
    taken: usize,
    written: usize,
    /// Those that were rendered before their turn.
    early: BTreeMap<usize, Vec<u8>>,
    /// The memory of those that are written.
    spare: Vec<Vec<u8>>,
    outcome: io::Result<()>,
}

impl Pieces<'_> {
    /// Takes the `text` of the piece that was `rendered`, and gives the next to render unless a write has failed.
    fn exchange(&mut self, rendered: Option<usize>, text: &mut Vec<u8>) -> Option<usize> {
        self.early.extend(rendered.map(|piece| (piece, std::mem::take(text))));
        while let Some(due) = self.early.remove(&self.written).filter(|_| self.outcome.is_ok()) {
            (self.outcome, self.written) = (self.out.write_all(&due), self.written + 1);
            self.spare.push(due);
        }
        *text = self.spare.pop().unwrap_or_default();
        text.clear();
        self.taken += 1;
        self.outcome.is_ok().then_some(self.taken - 1)
    }
}

/// Asking for more threads than this, and than there are cores, only wastes memory.
const MAX_THREADS: usize = 64;

impl fmt::Debug for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Runtime").field("seed", &self.seed).field("threads", &self.threads).finish_non_exhaustive()
    }
}

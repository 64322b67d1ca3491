//! Threads, progress and interruption: what every long operation needs from its surroundings.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, Write};
use std::num::NonZero;
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Condvar, Mutex, PoisonError};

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
    /// For work that makes no decision and has not been told how many threads it may use.
    pub fn alone() -> Self {
        Self::default().nested()
    }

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

    /// Maps `items` in parallel and keeps their order. `state` is called at most once for each thread.
    pub fn map_with<T: Sync, S, R: Send>(
        &self,
        items: &[T],
        state: impl Fn() -> S + Sync,
        work: impl Fn(&mut S, &T) -> R + Sync,
    ) -> Vec<R> {
        const SHARES_PER_THREAD: usize = 16;
        let share = items.len().div_ceil(self.thread_count() * SHARES_PER_THREAD).max(1);
        let mut results = Vec::from_iter(items.iter().map(|_| None));
        let shares = Mutex::new(items.chunks(share).zip(results.chunks_mut(share)));
        self.on_threads(items.len(), || {
            let mut own = None;
            for (items, results) in std::iter::from_fn(|| shares.lock().unwrap_or_else(PoisonError::into_inner).next())
            {
                let own = own.get_or_insert_with(&state);
                items.iter().zip(results).for_each(|(item, result)| *result = Some(work(own, item)));
            }
        });
        results.into_iter().map(|result| result.expect("every share was taken")).collect()
    }

    /// Maps `items` in parallel and keeps their order.
    pub fn map<T: Sync, R: Send>(&self, items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
        self.map_with(items, || (), |(), item| work(item))
    }

    /// The same for work so slight that only many items pay for waking threads.
    pub fn map_many<T: Sync, R: Send>(&self, items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
        const MANY: usize = if cfg!(test) { 2 } else { 1024 };
        if items.len() >= MANY { self.map(items, work) } else { items.iter().map(work).collect() }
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
        let pieces =
            Pieces { count: count.div_ceil(PIECE), most_unwritten: 4 * self.thread_count(), ..Pieces::default() };
        let (pieces, has_moved, out) = (Mutex::new(pieces), Condvar::new(), Mutex::new((out, Ok(()))));
        let lock = || pieces.lock().unwrap_or_else(PoisonError::into_inner);
        let next =
            || has_moved.wait_while(lock(), |it| it.is_far_ahead()).unwrap_or_else(PoisonError::into_inner).take();
        let take_turns = || {
            for (piece, mut text) in std::iter::from_fn(next) {
                render(piece * PIECE..count.min((piece + 1) * PIECE), &mut text);
                let mut due = lock().hand_in(piece, text);
                while let Some(text) = due {
                    let (out, outcome) = &mut *out.lock().unwrap_or_else(PoisonError::into_inner);
                    *outcome = out.write_all(&text);
                    due = lock().note_written(text, outcome.is_ok());
                    has_moved.notify_all();
                }
            }
        };
        // The others must not wait for the piece of a thread that has panicked.
        let work = || {
            panic::catch_unwind(AssertUnwindSafe(take_turns)).unwrap_or_else(|cause| {
                lock().has_failed = true;
                has_moved.notify_all();
                panic::resume_unwind(cause)
            })
        };
        self.on_threads(count / PIECE, work);
        out.into_inner().unwrap_or_else(PoisonError::into_inner).1
    }

    /// Runs `work` on this thread and on the others, up to `most` in all.
    fn on_threads(&self, most: usize, work: impl Fn() + Sync) {
        let Some(pool) = (most > 1).then(|| self.pool()).flatten() else { return work() };
        pool.in_place_scope(|scope| {
            (0..pool.current_num_threads().min(most - 1)).for_each(|_| scope.spawn(|_| work()));
            SHARES_WORK.set(true);
            let outcome = panic::catch_unwind(AssertUnwindSafe(&work));
            SHARES_WORK.set(false);
            outcome.unwrap_or_else(|cause| panic::resume_unwind(cause))
        })
    }

    /// The threads besides this one, or `None` to work alone. The caller must take its share: a pool with a thread for
    /// every core would wake one too many for each task, and that one would take the caller's core.
    ///
    /// Never use rayon's global pool: a forked child would wait for threads that it did not inherit. For that reason a
    /// pool belongs to the process that made it.
    pub fn pool(&self) -> Option<Arc<ThreadPool>> {
        static POOLS: Mutex<Vec<(u32, Arc<ThreadPool>)>> = Mutex::new(Vec::new());
        let others = self.thread_count() - 1;
        if others == 0 || SHARES_WORK.get() {
            return None;
        }
        let (process, lock) = (std::process::id(), || POOLS.lock().unwrap_or_else(PoisonError::into_inner));
        if let Some((_, pool)) =
            lock().iter().find(|(owner, pool)| (*owner, pool.current_num_threads()) == (process, others))
        {
            return Some(pool.clone());
        }
        let builder = ThreadPoolBuilder::new().num_threads(others).thread_name(|index| format!("podfit-{index}"));
        let pool = Arc::new(builder.start_handler(|_| SHARES_WORK.set(true)).build().ok()?);
        lock().push((process, pool.clone()));
        Some(pool)
    }
}

thread_local! {
    /// This thread has a share of some larger work. The others are busy with that, so it must not wait for their help.
    static SHARES_WORK: Cell<bool> = const { Cell::new(false) };
}

/// The pieces of an output, by number. No thread holds it while it writes, so the others go on rendering.
#[derive(Default)]
struct Pieces {
    count: usize,
    /// Past so many, threads wait for the one that writes, whose reader is slow.
    most_unwritten: usize,
    taken: usize,
    written: usize,
    /// Those that were rendered before their turn.
    early: BTreeMap<usize, Vec<u8>>,
    /// The memory of those that are written.
    spare: Vec<Vec<u8>>,
    has_failed: bool,
}

impl Pieces {
    fn has_more(&self) -> bool {
        self.taken < self.count && !self.has_failed
    }

    fn is_far_ahead(&self) -> bool {
        self.has_more() && self.taken >= self.written + self.most_unwritten
    }

    /// The next to render, and memory for its text.
    fn take(&mut self) -> Option<(usize, Vec<u8>)> {
        self.has_more().then(|| {
            self.taken += 1;
            (self.taken - 1, self.spare.pop().unwrap_or_default())
        })
    }

    /// Gives the text back if its turn has come, for the caller to write.
    fn hand_in(&mut self, piece: usize, text: Vec<u8>) -> Option<Vec<u8>> {
        self.early.insert(piece, text);
        self.early.remove(&self.written)
    }

    /// Gives the next text, if that is there.
    fn note_written(&mut self, mut text: Vec<u8>, is_ok: bool) -> Option<Vec<u8>> {
        text.clear();
        self.spare.push(text);
        self.written += usize::from(is_ok);
        self.has_failed |= !is_ok;
        self.early.remove(&self.written)
    }
}

/// Asking for more threads than this, and than there are cores, only wastes memory.
const MAX_THREADS: usize = 64;

impl fmt::Debug for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Runtime").field("seed", &self.seed).field("threads", &self.threads).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    use super::*;

    const ITEMS: usize = 100 << 10;

    fn two_threads() -> Runtime {
        Runtime { threads: 2, ..Runtime::default() }
    }

    #[test]
    fn work_is_shared_by_no_more_threads_than_were_allowed_and_nested_work_stays_on_its_own() {
        let (runtime, thread) = (two_threads(), || std::thread::current().id());
        let results =
            runtime.map(&Vec::from_iter(0..500), |item| (*item, thread(), runtime.map(&[(); 8], |()| thread())));
        assert!(results.iter().map(|(item, ..)| *item).eq(0..500));
        assert!(results.iter().all(|(_, own, nested)| nested.iter().all(|it| it == own)));
        let others =
            std::collections::HashSet::<_>::from_iter(results.iter().map(|it| it.1).filter(|it| *it != thread()));
        assert!(others.len() <= 1 && runtime.pool().is_some());
    }

    #[test]
    fn few_pieces_are_rendered_while_an_earlier_one_is_late() {
        let (mut out, begun, begun_by_then) = (Vec::new(), AtomicUsize::new(0), AtomicUsize::new(0));
        let render = |items: Range<usize>, text: &mut Vec<u8>| {
            begun.fetch_add(1, SeqCst);
            if items.start == 0 {
                std::thread::sleep(std::time::Duration::from_millis(50));
                begun_by_then.store(begun.load(SeqCst), SeqCst);
            }
            text.push((items.start >> 10) as u8);
        };
        two_threads().write_in_pieces(&mut out, ITEMS, render).unwrap();
        assert_eq!(out, Vec::from_iter(0..100));
        assert!(begun_by_then.into_inner() <= 8);
    }

    #[test]
    #[should_panic(expected = "the first piece")]
    fn a_panic_leaves_no_thread_waiting() {
        _ = two_threads()
            .write_in_pieces(&mut io::sink(), ITEMS, |items, _| assert!(items.start > 0, "the first piece"));
    }
}

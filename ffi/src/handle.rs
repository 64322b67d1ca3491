//! The cluster handle, and the guard through which every call reaches it.

use std::any::Any;
use std::cell::Cell;
use std::ffi::c_char;
use std::mem::offset_of;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard, PoisonError};

use podfit::embed::LiveCluster;

use crate::border::{self, Growable, Str, TextOutput};
use crate::status::{Failure, Result, Status};

/// A long-lived copy of a cluster, which the caller keeps up to date.
pub struct Cluster(Mutex<State>);

struct State {
    /// `None` after a panic, which may have left it half changed.
    live: Option<Box<LiveCluster>>,
    error: String,
}

impl Cluster {
    fn into_raw(live: LiveCluster) -> *mut Self {
        Box::into_raw(Box::new(Self(Mutex::new(State { live: Some(Box::new(live)), error: String::new() }))))
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn run(&self, work: impl FnOnce(&mut LiveCluster) -> Result) -> Status {
        if IS_CALLING_BACK.get() {
            return Status::PODFIT_BAD_ARGUMENT;
        }
        let state = &mut *self.lock();
        let Some(mut live) = state.live.take() else { return Status::PODFIT_INTERNAL };
        // A panic drops it on the way, and it then leaves nothing to another clone.
        let outcome = catching(|| {
            let outcome = work(&mut live);
            state.live = Some(live);
            outcome
        });
        let Err(failure) = outcome else { return Status::PODFIT_OK };
        state.error = failure.text;
        failure.status
    }
}

thread_local! {
    /// This thread holds a cluster's lock, and would wait for ever if it took that again.
    static IS_CALLING_BACK: Cell<bool> = const { Cell::new(false) };
}

/// Runs the caller's own code, which cannot unwind, and refuses the calls that it makes.
pub(crate) fn calling_back<T>(work: impl FnOnce() -> T) -> T {
    IS_CALLING_BACK.set(true);
    let outcome = work();
    IS_CALLING_BACK.set(false);
    outcome
}

/// Runs `work` under the handle's lock, and leaves the text of a failure there. `cluster` must be NULL or live.
pub(crate) unsafe fn call(cluster: *mut Cluster, work: impl FnOnce(&mut LiveCluster) -> Result) -> Status {
    // SAFETY: the caller vouches for the pointer.
    unsafe { cluster.as_ref() }.map_or(Status::PODFIT_NULL_POINTER, |cluster| cluster.run(work))
}

fn catching(work: impl FnOnce() -> Result) -> Result {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        Err(Failure::new(Status::PODFIT_INTERNAL, format_args!("a fault in podfit: {}", panic_text(&*panic))))
    })
}

fn panic_text(panic: &(dyn Any + Send)) -> &str {
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    formatted.or_else(|| panic.downcast_ref::<&str>().copied()).unwrap_or("no message")
}

/// For calls that have no handle to leave a text on, or must not replace the one there.
pub(crate) fn status_of(work: impl FnOnce() -> Result) -> Status {
    catching(work).map_or_else(|failure| failure.status, |()| Status::PODFIT_OK)
}

/// How a cluster works. The profiles come from a KubeSchedulerConfiguration, which is put like any other object.
#[repr(C)]
pub struct Config {
    /// sizeof(podfit_config).
    pub size: usize,
    /// The most threads that one call may use. With 0 or 1 no thread is ever started.
    pub threads: usize,
    /// 0 gives a tie to the node whose name sorts first. Any other value breaks ties by a draw with that seed.
    pub seed: u64,
    /// The version to decide as, such as "1.36" or "1.33.4". Empty for 1.34, whatever the nodes run.
    pub kubernetes: Str,
}

// SAFETY: it is made of integers and a raw pointer, its size first.
unsafe impl Growable for Config {
    const FIRST_SIZE: usize = offset_of!(Self, seed) + size_of::<u64>();
}

/// Creates an empty cluster, which the caller frees. `config` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn podfit_cluster_new(config: *const Config, cluster: *mut *mut Cluster) -> Status {
    status_of(|| {
        // SAFETY: the caller keeps the header's conventions.
        let (config, cluster) =
            unsafe { (border::read_struct(config, "config")?, border::output(cluster, "cluster")?) };
        let mut options = podfit::embed::LiveOptions::default().threads(config.threads.max(1));
        if config.seed != 0 {
            options = options.seed(config.seed);
        }
        // SAFETY: the caller keeps the header's conventions.
        let version = unsafe { config.kubernetes.read("config.kubernetes") }?;
        if !version.is_empty() {
            let refused = |error| Failure::new(Status::PODFIT_BAD_ARGUMENT, format_args!("config.kubernetes: {error}"));
            options = options.kubernetes(version.parse::<podfit::KubernetesVersion>().map_err(refused)?);
        }
        cluster.write(Cluster::into_raw(LiveCluster::new(&options)));
        Ok(())
    })
}

/// Creates a copy of the present state with no transaction open, which the caller frees. The two share memory until
/// they change, and changes to one never show in the other. Node ids and compiled pods serve in both.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn podfit_cluster_clone(cluster: *mut Cluster, clone: *mut *mut Cluster) -> Status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        call(cluster, |live| {
            border::output(clone, "clone")?.write(Cluster::into_raw(live.clone()));
            Ok(())
        })
    }
}

/// Frees a cluster, and does nothing with NULL. Its clones and compiled pods stay valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn podfit_cluster_free(cluster: *mut Cluster) {
    if !cluster.is_null() {
        // SAFETY: it came from `into_raw`, and the caller gives it up.
        drop(unsafe { Box::from_raw(cluster) });
    }
}

/// The text of the last failure on this cluster, from whichever thread. Neither a success nor this call replaces it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn podfit_error(
    cluster: *mut Cluster,
    buffer: *mut c_char,
    capacity: usize,
    len: *mut usize,
) -> Status {
    // SAFETY: the caller keeps the header's conventions.
    status_of(|| unsafe {
        if IS_CALLING_BACK.get() {
            return Err(Failure::new(Status::PODFIT_BAD_ARGUMENT, ""));
        }
        let state = border::input(cluster, "cluster")?.lock();
        TextOutput::new(buffer, capacity, len)?.write(&state.error)
    })
}

/// What podfit has met that bears on placement and is not modelled: a line "code: message" for each cause.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn podfit_warnings(
    cluster: *mut Cluster,
    buffer: *mut c_char,
    capacity: usize,
    len: *mut usize,
) -> Status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        call(cluster, |live| {
            let lines = live.warnings().map(|warning| format!("{}: {}\n", warning.code, warning.message));
            TextOutput::new(buffer, capacity, len)?.write(&lines.collect::<String>())
        })
    }
}

/// How much a cluster holds.
#[repr(C)]
pub struct Info {
    /// sizeof(podfit_info), which the caller sets.
    pub size: usize,
    /// The nodes.
    pub nodes: usize,
    /// The pods, on a node or not.
    pub pods: usize,
    /// The entries that a bitmap or a column needs. Some slots may be empty.
    pub slots: usize,
    /// The transactions that are open.
    pub transactions: usize,
    /// Differs whenever a slot has gained or lost a node, so a table by slot is good while this stays the same.
    pub layout: u64,
}

// SAFETY: it is made of integers, its size first.
unsafe impl Growable for Info {
    const FIRST_SIZE: usize = offset_of!(Self, layout) + size_of::<u64>();
}

/// Fills `info`, in constant time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn podfit_cluster_info(cluster: *mut Cluster, info: *mut Info) -> Status {
    let read = |live: &LiveCluster| Info {
        size: size_of::<Info>(),
        nodes: live.node_count(),
        pods: live.pod_count(),
        slots: live.slots(),
        transactions: live.open_transactions(),
        layout: live.layout(),
    };
    // SAFETY: the caller keeps the header's conventions.
    unsafe { call(cluster, |live| border::write_struct(info, &read(live), "info")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_a_status_and_closes_the_handle() {
        let cluster = Cluster(Mutex::new(State { live: Some(Box::default()), error: String::new() }));
        assert_eq!(cluster.run(|_| panic!("row {} is missing", 7)), Status::PODFIT_INTERNAL);
        assert_eq!(cluster.run(|_| Ok(())), Status::PODFIT_INTERNAL);
        assert_eq!(cluster.lock().error, "a fault in podfit: row 7 is missing");
    }
}

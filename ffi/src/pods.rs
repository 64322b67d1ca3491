//! Compiled pods, and the questions about one that change nothing.

use std::ffi::c_char;
use std::mem::offset_of;

use podfit::embed::{self, CompiledPod, NodeId};

use crate::border::{self, Growable, Str, TextOutput};
use crate::handle::{Cluster, call};
use crate::nodes::{Node, id_or_none};
use crate::status::{Result, Status};

/// A pod that is ready for any number of calls, and stands for all its replicas. It stays valid through updates.
pub struct Pod(pub(crate) CompiledPod);

/// The score of a slot that is empty, or whose node the pod cannot take.
pub const PODFIT_NO_SCORE: i64 = -0x7fff_ffff_ffff_ffff;
const _: () = assert!(PODFIT_NO_SCORE == embed::NO_SCORE);

/// The caller's say in one call. Each array may be NULL.
#[repr(C)]
pub struct Choices {
    /// sizeof(podfit_choices).
    pub size: usize,
    /// Only these nodes may be chosen. Scores are normalised over those that pass, as if a filter had refused the rest.
    pub candidates: *const Node,
    /// The length of `candidates`.
    pub candidates_len: usize,
    /// The same as a bitmap, such as one from podfit_filter. Given both, a node must be in both.
    pub mask: *const u64,
    /// The length of `mask`, in words.
    pub mask_len: usize,
    /// Added to each node's total, by slot. A plugin of weight 1 gives 0 to 100.
    pub extra_scores: *const i32,
    /// The length of `extra_scores`.
    pub extra_scores_len: usize,
    /// Unless 0, the podfit_info.layout that `mask` and `extra_scores` were made for. The call fails under another.
    pub layout: u64,
}

// SAFETY: it is made of integers and raw pointers, its size first.
unsafe impl Growable for Choices {
    const FIRST_SIZE: usize = offset_of!(Self, layout) + size_of::<u64>();
}

/// `choices` must be NULL, or keep the header's conventions.
pub(crate) unsafe fn read_choices<'a>(choices: *const Choices) -> Result<embed::Choices<'a>> {
    let mut read = embed::Choices::default();
    // SAFETY: the caller vouches for the struct and its arrays, and a `NodeId` is a transparent `u64`.
    unsafe {
        let given = border::read_struct(choices, "choices")?;
        read.candidates =
            border::optional_items(given.candidates.cast::<NodeId>(), given.candidates_len, "candidates")?;
        read.mask = border::optional_items(given.mask, given.mask_len, "mask")?;
        read.extra_scores = border::optional_items(given.extra_scores, given.extra_scores_len, "extra_scores")?;
        read.layout = (given.layout != 0).then_some(given.layout);
    }
    Ok(read)
}

/// Compiles a Pod from JSON without adding it to the cluster. The caller frees it. One that has a `uid` is taken as it
/// is, and any other first gets what the API server would give it: defaults, a priority, a RuntimeClass's overhead.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn podfit_compile(cluster: *mut Cluster, json: Str, pod: *mut *mut Pod) -> Status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        call(cluster, |live| {
            border::output(pod, "pod")?.write(Box::into_raw(Box::new(Pod(live.compile(json.read("json")?)?))));
            Ok(())
        })
    }
}

/// Compiles a pod that the cluster holds, by its key, with no parsing. The caller frees it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn podfit_compile_stored(cluster: *mut Cluster, key: Str, pod: *mut *mut Pod) -> Status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        call(cluster, |live| {
            border::output(pod, "pod")?.write(Box::into_raw(Box::new(Pod(live.compile_stored(key.read("key")?)?))));
            Ok(())
        })
    }
}

/// Frees a compiled pod, and does nothing with NULL. Pods that were placed from it stay.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn podfit_pod_free(pod: *mut Pod) {
    if !pod.is_null() {
        // SAFETY: it came from a `Box`, and the caller gives it up.
        drop(unsafe { Box::from_raw(pod) });
    }
}

/// Fills all of `bitmap`, setting the bit of each node that the pod can take. `choices` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn podfit_filter(
    cluster: *mut Cluster,
    pod: *const Pod,
    choices: *const Choices,
    bitmap: *mut u64,
    bitmap_len: usize,
) -> Status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        call(cluster, |live| {
            let (pod, choices) = (border::input(pod, "pod")?, read_choices(choices)?);
            Ok(live.filter(&pod.0, &choices, border::buffer(bitmap, bitmap_len, "bitmap")?)?)
        })
    }
}

/// Fills all of `scores` with each slot's weighted total by the profile, whatever the policy, or PODFIT_NO_SCORE. It
/// filters too. `choices` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn podfit_score(
    cluster: *mut Cluster,
    pod: *const Pod,
    choices: *const Choices,
    scores: *mut i64,
    scores_len: usize,
) -> Status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        call(cluster, |live| {
            let (pod, choices) = (border::input(pod, "pod")?, read_choices(choices)?);
            Ok(live.score(&pod.0, &choices, border::buffer(scores, scores_len, "scores")?)?)
        })
    }
}

/// Up to `capacity` nodes that the pod can take, the best first and then by name, and in `count` how many. It binds
/// nothing. `values`, which may be NULL, gets the policy's value for each, or its weighted total. `choices` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn podfit_best(
    cluster: *mut Cluster,
    pod: *const Pod,
    choices: *const Choices,
    nodes: *mut Node,
    values: *mut f64,
    capacity: usize,
    count: *mut usize,
) -> Status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        call(cluster, |live| {
            let (nodes, count) = (border::buffer(nodes, capacity, "nodes")?, border::output(count, "count")?);
            let values = border::buffer(values, if values.is_null() { 0 } else { capacity }, "values")?;
            let best = live.best(&border::input(pod, "pod")?.0, &read_choices(choices)?, capacity)?;
            nodes.iter_mut().zip(&best).for_each(|(node, (id, _))| *node = (*id).into());
            values.iter_mut().zip(&best).for_each(|(value, (_, found))| *value = *found);
            count.write(best.len());
            Ok(())
        })
    }
}

/// The node where preemption would make room, or PODFIT_NO_NODE, and as text the keys of its victims, each followed by
/// a newline. If the pod fits without preemption, the node is the one that it would take and there are no victims.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn podfit_preemption(
    cluster: *mut Cluster,
    pod: *const Pod,
    node: *mut Node,
    buffer: *mut c_char,
    capacity: usize,
    len: *mut usize,
) -> Status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        call(cluster, |live| {
            let (node, text) = (border::output(node, "node")?, TextOutput::new(buffer, capacity, len)?);
            let found = live.preemption(&border::input(pod, "pod")?.0)?;
            text.write_lines(found.iter().flat_map(|found| &found.victims))?;
            node.write(id_or_none(found.map(|found| found.node)));
            Ok(())
        })
    }
}

/// kube-scheduler's sentence "0/N nodes are available: ...", or no text if the pod fits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn podfit_refusal(
    cluster: *mut Cluster,
    pod: *const Pod,
    buffer: *mut c_char,
    capacity: usize,
    len: *mut usize,
) -> Status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        call(cluster, |live| {
            let text = TextOutput::new(buffer, capacity, len)?;
            text.write(&live.refusal(&border::input(pod, "pod")?.0)?.unwrap_or_default())
        })
    }
}

/// Every node's verdict, as JSON: `chosen`, `message`, and `nodes` with `name`, `feasible`, `reasons`, `scores` by
/// plugin, and `total`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn podfit_explain(
    cluster: *mut Cluster,
    pod: *const Pod,
    buffer: *mut c_char,
    capacity: usize,
    len: *mut usize,
) -> Status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        call(cluster, |live| {
            let text = TextOutput::new(buffer, capacity, len)?;
            text.write(&live.explain(&border::input(pod, "pod")?.0)?)
        })
    }
}

//! Preemption for a caller who picks the node and evicts the victims.

use std::ffi::c_char;

use podfit::embed::{self, NodeId};

use crate::border::{self, Str, TextOutput};
use crate::handle::{Cluster, call};
use crate::nodes::{Node, PODFIT_NO_NODE};
use crate::pods::{Choices, Pod, read_choices};
use crate::status::Status;

/// Up to `capacity` nodes where evictions would make room for the pod, the least harmful first, and in `count` how
/// many. Nodes that it fits as they are need no eviction, and are not among them. `choices` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn podfit_preemption_candidates(
    cluster: *mut Cluster,
    pod: *const Pod,
    choices: *const Choices,
    nodes: *mut Node,
    capacity: usize,
    count: *mut usize,
) -> Status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        call(cluster, |live| {
            let (nodes, count) = (border::buffer(nodes, capacity, "nodes")?, border::output(count, "count")?);
            let found = live.preemptions(&border::input(pod, "pod")?.0, &read_choices(choices)?, capacity)?;
            nodes.iter_mut().zip(&found).for_each(|(node, it)| *node = it.node.into());
            count.write(found.len());
            Ok(())
        })
    }
}

/// The keys of the pods that would have to leave one node, the most important first, each followed by a newline. There
/// is no text if the node is no candidate.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn podfit_victims(
    cluster: *mut Cluster,
    pod: *const Pod,
    node: Node,
    buffer: *mut c_char,
    capacity: usize,
    len: *mut usize,
) -> Status {
    let (only, mut choices) = ([NodeId::from(node)], embed::Choices::default());
    choices.candidates = Some(&only);
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        call(cluster, |live| {
            let text = TextOutput::new(buffer, capacity, len)?;
            let found = live.preemptions(&border::input(pod, "pod")?.0, &choices, 1)?;
            text.write_lines(found.iter().flat_map(|found| &found.victims))
        })
    }
}

/// Promises a waiting pod room on a node, by its key, or with PODFIT_NO_NODE takes that back. Pods of no higher priority
/// must then leave it that room, and it tries the node first. The watch's next word on the pod overrules this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn podfit_nominate(cluster: *mut Cluster, key: Str, node: Node) -> Status {
    let node = (node != PODFIT_NO_NODE).then(|| node.into());
    // SAFETY: the caller keeps the header's conventions.
    unsafe { call(cluster, |live| Ok(live.nominate(key.read("key")?, node)?)) }
}

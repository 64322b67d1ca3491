//! Nodes: their ids, their names, and what is on them.

use std::ffi::c_char;

use podfit::embed::{Error, NodeId};

use crate::border::{self, Str, TextOutput};
use crate::handle::{Cluster, call};
use crate::status::Status;

/// Names one node until it is deleted, and is refused from then on: it never names another, even of the same name.
pub type Node = u64;

/// No node has this id.
pub const PODFIT_NO_NODE: Node = 0;

/// How many of an id's low bits are its slot.
pub const PODFIT_SLOT_BITS: u32 = 20;
const _: () = assert!(PODFIT_SLOT_BITS == NodeId::SLOT_BITS);

pub(crate) fn id_or_none(node: Option<NodeId>) -> Node {
    node.map_or(PODFIT_NO_NODE, u64::from)
}

/// The id of the node with this name, or PODFIT_NOT_FOUND.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn podfit_node_find(cluster: *mut Cluster, name: Str, node: *mut Node) -> Status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        call(cluster, |live| {
            border::output(node, "node")?.write(live.find_node(name.read("name")?)?.into());
            Ok(())
        })
    }
}

/// A node's name. Kubernetes allows 253 bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn podfit_node_name(
    cluster: *mut Cluster,
    node: Node,
    buffer: *mut c_char,
    capacity: usize,
    len: *mut usize,
) -> Status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { call(cluster, |live| TextOutput::new(buffer, capacity, len)?.write(live.node_name(node.into())?)) }
}

/// Fills all of `nodes` with the id in each slot, or PODFIT_NO_NODE. It needs an entry for each slot.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn podfit_nodes(cluster: *mut Cluster, nodes: *mut Node, nodes_len: usize) -> Status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        call(cluster, |live| {
            let nodes = border::buffer(nodes, nodes_len, "nodes")?;
            if nodes_len < live.slots() {
                return Err(Error::ShortBuffer { name: "nodes", needed: live.slots(), given: nodes_len }.into());
            }
            nodes.iter_mut().enumerate().for_each(|(slot, node)| *node = id_or_none(live.node_in(slot)));
            Ok(())
        })
    }
}

/// The node that a pod is on, which is PODFIT_NO_NODE if it waits or its node is not in the cluster.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn podfit_node_of(cluster: *mut Cluster, key: Str, node: *mut Node) -> Status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        call(cluster, |live| {
            border::output(node, "node")?.write(id_or_none(live.node_of(key.read("key")?)?));
            Ok(())
        })
    }
}

/// The keys of the pods that occupy a node, terminating ones included, each followed by a newline.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn podfit_node_pods(
    cluster: *mut Cluster,
    node: Node,
    buffer: *mut c_char,
    capacity: usize,
    len: *mut usize,
) -> Status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { call(cluster, |live| TextOutput::new(buffer, capacity, len)?.write_lines(&live.pods_on(node.into())?)) }
}

/// Fills two columns of `len` entries by slot: what each node offers of a resource such as "cpu", and what its pods
/// leave of that. They are in cores, bytes or units, and 0 for an empty slot and for a resource that the node lacks.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn podfit_resource(
    cluster: *mut Cluster,
    name: Str,
    allocatable: *mut f64,
    available: *mut f64,
    len: usize,
) -> Status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        call(cluster, |live| {
            let allocatable = border::buffer(allocatable, len, "allocatable")?;
            Ok(live.resource(name.read("name")?, allocatable, border::buffer(available, len, "available")?)?)
        })
    }
}

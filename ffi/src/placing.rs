//! Putting pods on nodes, and taking them off.

use std::ffi::c_char;

use crate::border::{self, Str, TextOutput};
use crate::handle::{Cluster, call};
use crate::nodes::{Node, id_or_none};
use crate::pods::{Choices, Pod, read_choices};
use crate::status::{Result, Status};

/// Binds a replica called `name` to the best node, in place of any waiting pod of that name in the pod's namespace.
/// If it fits nowhere, `node` is PODFIT_NO_NODE and nothing changes. It never preempts, and it ignores scheduling gates
/// and which scheduler the pod names: the caller decides whose turn it is. `choices` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn podfit_place(
    cluster: *mut Cluster,
    pod: *const Pod,
    name: Str,
    choices: *const Choices,
    node: *mut Node,
) -> Status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        call(cluster, |live| {
            let (pod, choices) = (border::input(pod, "pod")?, read_choices(choices)?);
            border::output(node, "node")?.write(id_or_none(live.place(&pod.0, name.read("name")?, &choices)?));
            Ok(())
        })
    }
}

/// As podfit_place for each of `count` names in turn. `nodes` has `count` entries too. If the call fails, none is placed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn podfit_place_replicas(
    cluster: *mut Cluster,
    pod: *const Pod,
    names: *const Str,
    count: usize,
    choices: *const Choices,
    nodes: *mut Node,
) -> Status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        call(cluster, |live| {
            let (pod, choices) = (border::input(pod, "pod")?, read_choices(choices)?);
            let names = border::items(names, count, "names")?.iter().map(|name| name.read("names"));
            let (names, nodes) = (names.collect::<Result<Vec<_>>>()?, border::buffer(nodes, count, "nodes")?);
            for (node, chosen) in nodes.iter_mut().zip(live.place_replicas(&pod.0, &names, &choices)?) {
                *node = id_or_none(chosen);
            }
            Ok(())
        })
    }
}

/// As podfit_place, on a node of the caller's choosing, whether the pod fits there or not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn podfit_bind(cluster: *mut Cluster, pod: *const Pod, name: Str, node: Node) -> Status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { call(cluster, |live| Ok(live.bind(&border::input(pod, "pod")?.0, name.read("name")?, node.into())?)) }
}

/// The claims that binding a pod settled, which the caller must settle with the API server too, as a line
/// "claim=volume" for each. The volume is empty where one is to be provisioned for the pod's node.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn podfit_reservations(
    cluster: *mut Cluster,
    key: Str,
    buffer: *mut c_char,
    capacity: usize,
    len: *mut usize,
) -> Status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        call(cluster, |live| {
            let (text, reservations) = (TextOutput::new(buffer, capacity, len)?, live.reservations(key.read("key")?)?);
            let lines =
                reservations.into_iter().flat_map(|(claim, volume)| [claim, "=", volume.unwrap_or_default(), "\n"]);
            text.write(&lines.collect::<String>())
        })
    }
}

/// The devices that a pod's claims hold, which a caller who has bound it must write to the claims' status, as a line
/// "claim request driver pool device" for each.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn podfit_devices(
    cluster: *mut Cluster,
    key: Str,
    buffer: *mut c_char,
    capacity: usize,
    len: *mut usize,
) -> Status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        call(cluster, |live| {
            let (text, devices) = (TextOutput::new(buffer, capacity, len)?, live.devices(key.read("key")?)?);
            text.write(&devices.iter().map(|names| names.join(" ") + "\n").collect::<String>())
        })
    }
}

/// Takes a pod off its node, by its key, and frees the volumes that binding it reserved. It waits until it is deleted.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn podfit_unbind(cluster: *mut Cluster, key: Str) -> Status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { call(cluster, |live| Ok(live.unbind(key.read("key")?)?)) }
}

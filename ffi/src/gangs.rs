//! Placing several pods together or not at all.

use crate::border::{self, Str};
use crate::handle::{Cluster, call};
use crate::nodes::{Node, id_or_none};
use crate::pods::Pod;
use crate::status::{Result, Status};

/// Binds a replica of each of `count` pods under the name at the same position, if at least `minimum` of them fit, and
/// else none. The pods must be of one namespace. Unless `topology` is empty, all go to nodes with one value of that label.
/// `nodes` gets PODFIT_NO_NODE for each that is not placed. It never preempts.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn podfit_place_gang(
    cluster: *mut Cluster,
    pods: *const *const Pod,
    names: *const Str,
    count: usize,
    minimum: usize,
    topology: Str,
    nodes: *mut Node,
) -> Status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        call(cluster, |live| {
            let given = border::items(pods, count, "pods")?.iter().zip(border::items(names, count, "names")?);
            let members = given.map(|(pod, name)| Ok((&border::input(*pod, "pods")?.0, name.read("names")?)));
            let (members, nodes) = (members.collect::<Result<Vec<_>>>()?, border::buffer(nodes, count, "nodes")?);
            let topology = Some(topology.read("topology")?).filter(|label| !label.is_empty());
            for (node, chosen) in nodes.iter_mut().zip(live.place_gang(&members, minimum, topology)?) {
                *node = id_or_none(chosen);
            }
            Ok(())
        })
    }
}

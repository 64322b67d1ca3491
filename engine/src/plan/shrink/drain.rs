//! One node emptied through the Eviction API and the scheduler, with no time passing.

use std::cmp::Reverse;
use std::sync::Arc;

use arcstr::literal;

use super::marks::Marks;
use crate::cluster::{NodeId, PodId, Snapshot};
use crate::control::{Control, Status, is_per_node};
use crate::error::Result;
use crate::model::{Node, Request, Text};
use crate::schedule::Placer;

/// The pods that must find another node.
pub fn leavers(snapshot: &Snapshot, node: NodeId) -> impl Iterator<Item = PodId> {
    snapshot.pods_on(node).iter().copied().filter(|id| snapshot.pod(*id).is_active() && !is_per_node(snapshot.pod(*id)))
}

/// Why a drain is bound to fail, if one look at its largest pod shows that.
pub fn lack_of_room(placer: &mut Placer, node: NodeId) -> Option<Text> {
    let load = &placer.usage(node).load;
    let fuller = usize::from(
        load.requested[1] as f64 * load.allocatable[0] as f64 > load.requested[0] as f64 * load.allocatable[1] as f64,
    );
    let largest = leavers(placer, node).max_by_key(|id| Request::of(placer.pod(*id).spec()).non_zero[fuller])?;
    let elsewhere = placer.has_room_outside(&placer.pod(largest).clone(), node);
    (!elsewhere).then(|| {
        arcstr::format!("pod {} would be Unschedulable: no other node has room for it", placer.pod(largest).key())
    })
}

/// Drains a node and removes it. The answer is how many pods moved, or why it must stay.
pub fn drain(control: &mut Control, node: NodeId, marks: &Marks, largest_first: bool) -> Result<Result<usize, Text>> {
    let placer = &control.placer;
    let mut pods = Vec::from_iter(leavers(placer, node));
    if largest_first {
        pods.sort_by_cached_key(|id| Reverse(Request::of(placer.pod(*id).spec()).non_zero));
    }
    let (moved, mut cordoned) = (pods.len(), Node::clone(placer.node(node)));
    cordoned.set_cordon(true);
    control.put_node(Arc::new(cordoned))?;
    while !pods.is_empty() {
        let (before, mut denial) = (pods.len(), None);
        pods.retain(|id| {
            let (answer, pod) = (control.may_evict(*id), control.placer.pod(*id));
            match answer {
                _ if marks.is_planned(pod) => control.requeue(*id),
                Ok(()) => control.delete(*id, Text::new()),
                Err(why) => {
                    denial = Some(arcstr::format!("pod {}: {why}", pod.key()));
                    return true;
                }
            }
            false
        });
        control.settle()?;
        let placed = control.take_log().iter().filter(|record| record.status == Status::Placed).count();
        if placed < before - pods.len() {
            let (unplaced, placer) = (control.unplaced()?, &control.placer);
            let why = unplaced.first().map(|it| {
                let message = it.message().map(|it| it.as_str()).unwrap_or_default();
                arcstr::format!("pod {} would be {}: {message}", it.pod(placer).key(), it.status.name())
            });
            return Ok(Err(why.unwrap_or(literal!("a pod of it would not be replaced"))));
        }
        if let Some(why) = denial.filter(|_| pods.len() == before) {
            return Ok(Err(why));
        }
    }
    control.delete_node(node);
    Ok(Ok(moved))
}

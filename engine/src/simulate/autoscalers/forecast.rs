//! A what-if on the live cluster, in which pods take the first node that passes the scheduler's filters.

use super::pods::SizedPod;
use crate::cluster::{NodeId, PodId, Snapshot};
use crate::control::DaemonPods;
use crate::error::Result;
use crate::model::{Pod, Request};
use crate::schedule::Placer;
use crate::simulate::machines::Machines;

/// It is rolled back when it is dropped.
pub struct Forecast<'a> {
    pub placer: &'a mut Placer,
    /// In the order that they are tried.
    destinations: Vec<NodeId>,
    /// A pod of this cpu and memory has no room before this position, which spares its replicas the search.
    resume: ([i64; 2], usize),
}

impl Drop for Forecast<'_> {
    fn drop(&mut self) {
        self.placer.rollback();
        self.placer.forget_runs();
    }
}

impl<'a> Forecast<'a> {
    pub fn begin(placer: &'a mut Placer, takes_pods: impl Fn(NodeId) -> bool) -> Self {
        let destinations = placer.nodes().map(|(id, _)| id).filter(|id| takes_pods(*id)).collect();
        placer.forget_runs();
        placer.begin();
        Self { placer, destinations, resume: ([0; 2], 0) }
    }

    /// Adds the nodes that are on their way, to be tried last, and returns them.
    pub fn add_launching(&mut self, machines: &Machines, daemons: &DaemonPods) -> Result<Vec<NodeId>> {
        let first = self.destinations.len();
        for launch in &machines.launching {
            let whole = (*launch.template).clone().with_daemon_pods(daemons);
            self.destinations.push(whole.put_in(self.placer, &launch.name)?);
        }
        Ok(self.destinations[first..].to_vec())
    }

    /// Binds the pod `id`, which is pending, to the first node that takes `pod`: the same, or one with harder rules.
    pub fn seat(&mut self, id: PodId, pod: &Pod, request: &Request) -> Option<NodeId> {
        self.seat_except(id, pod, request, None)
    }

    fn seat_except(&mut self, id: PodId, pod: &Pod, request: &Request, barred: Option<NodeId>) -> Option<NodeId> {
        let (size, placer) = ([request.cpu, request.memory], &mut *self.placer);
        let from = if self.resume.0 == size { self.resume.1 } else { 0 };
        let full = self.destinations[from..].iter().take_while(|node| !has_room(placer, **node, request)).count();
        self.resume = (size, from + full);
        let mut nodes = self.destinations[from + full..].iter().copied().filter(|node| Some(*node) != barred);
        let node = nodes.find(|node| has_room(placer, *node, request) && placer.fits(pod, *node))?;
        placer.assume(id, node);
        Some(node)
    }

    /// Moves all these pods off a node, which then takes none. If one fits nowhere, nothing changes and it is returned.
    pub fn vacate(&mut self, node: NodeId, pods: &[SizedPod]) -> Result<(), PodId> {
        self.placer.begin();
        pods.iter().for_each(|(id, _)| self.placer.unbind(*id));
        let left = pods.iter().find(|(id, size)| {
            self.seat_except(*id, &size.unowned(self.placer.pod(*id)), &size.request, Some(node)).is_none()
        });
        self.resume = ([0; 2], 0);
        match left {
            Some(_) => self.placer.rollback(),
            None => {
                self.placer.commit();
                self.destinations.retain(|other| *other != node);
            }
        }
        left.map_or(Ok(()), |(id, _)| Err(*id))
    }
}

/// Far cheaper than the filters, and they refuse whatever it does.
#[inline]
pub fn has_room(snapshot: &Snapshot, node: NodeId, request: &Request) -> bool {
    let load = &snapshot.usage(node).load;
    load.pods < load.max_pods && request.cpu <= load.free(0).max(0) && request.memory <= load.free(1).max(0)
}

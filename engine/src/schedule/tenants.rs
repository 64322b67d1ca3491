//! Each node's pods in the order that preemption gives them up.

use std::cmp::Reverse;

use crate::cluster::{PodId, View};
use crate::model::{Request, Timestamp};

#[derive(Clone, Copy)]
pub struct Tenant {
    pub pod: PodId,
    pub priority: i32,
    pub start: Timestamp,
    /// Cpu and memory.
    pub amounts: [i64; 2],
}

/// By row, the least important first, kept while the row is unchanged.
#[derive(Default)]
pub struct Tenants(Vec<Option<Box<[Tenant]>>>);

impl Tenants {
    #[inline]
    pub fn forget(&mut self, row: usize) {
        self.0.get_mut(row).into_iter().for_each(|tenants| *tenants = None);
    }

    #[inline]
    pub fn load(&mut self, view: View, row: usize) -> &[Tenant] {
        self.0.resize(view.table.len(), None);
        self.0[row].get_or_insert_with(|| {
            let snapshot = view.snapshot;
            let tenant = |id: &PodId| {
                let (pod, Request { cpu, memory, .. }) =
                    (snapshot.pod(*id), Request::on_node(snapshot.pod(*id).spec(), snapshot.switches()));
                let start = pod.status.started.map_or(Timestamp::MAX, |time| time.get());
                Tenant { pod: *id, priority: pod.priority(), start, amounts: [cpu, memory] }
            };
            let mut tenants: Box<[Tenant]> = snapshot.pods_on(view.table.id(row)).iter().map(tenant).collect();
            let name = |it: &Tenant| (snapshot.pod(it.pod).namespace(), &snapshot.pod(it.pod).name);
            let rank = |it: &Tenant| (it.priority, Reverse(it.start));
            tenants
                .sort_unstable_by(|one, other| rank(one).cmp(&rank(other)).then_with(|| name(other).cmp(&name(one))));
            tenants
        })
    }

    /// Those of a loaded row that a pod of this priority outranks.
    #[inline]
    pub fn below(&self, row: usize, priority: i32) -> &[Tenant] {
        let tenants = self.0[row].as_deref().unwrap_or_default();
        match tenants.last() {
            Some(last) if last.priority < priority => tenants,
            _ => &tenants[..tenants.partition_point(|tenant| tenant.priority < priority)],
        }
    }
}

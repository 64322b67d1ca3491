//! Each node's pods in the order that preemption gives them up.

use std::cmp::Reverse;

use crate::cluster::{NodeId, PodId, Snapshot, View};
use crate::model::{Budget, Pod, Request, Timestamp};

#[derive(Clone, Copy)]
pub struct Tenant {
    pub pod: PodId,
    pub priority: i32,
    pub start: Timestamp,
    /// Cpu and memory.
    pub amounts: [i64; 2],
    /// One of its budgets allows no disruption, so as a victim it is always a violation.
    pub is_protected: bool,
}

/// The budgets that preempting the pod would count against.
pub fn budgets_of<'a>(snapshot: &'a Snapshot, pod: &'a Pod) -> impl Iterator<Item = &'a Budget> {
    snapshot.budgets_selecting(pod.namespace(), pod.labels()).map(|budget| &**budget).filter(|budget| {
        budget.selector.as_ref().is_some_and(|selector| !selector.is_empty())
            && !pod.labels().is_empty()
            && !budget.disrupted_pods.iter().any(|name| *name == pod.name.as_str())
    })
}

fn is_spent(budget: &Budget) -> bool {
    budget.disruptions_allowed.unwrap_or(0) <= 0
}

/// By row, the least important first, kept while the row is unchanged.
#[derive(Default)]
pub struct Tenants(Vec<Option<Box<[Tenant]>>>);

impl Tenants {
    #[inline]
    pub fn forget(&mut self, row: usize) {
        self.0.get_mut(row).into_iter().for_each(|tenants| *tenants = None);
    }

    /// The nodes whose tenants may be protected by a budget that has come or gone.
    pub fn under(&self, snapshot: &Snapshot, budget: &Budget) -> Vec<NodeId> {
        let selector = budget.selector.iter().filter(|_| !self.0.is_empty() && is_spent(budget));
        let pods = selector.flat_map(|selector| snapshot.pods_matching(&budget.namespace, selector));
        pods.filter_map(|pod| snapshot.node_of(pod)).collect()
    }

    #[inline]
    pub fn load(&mut self, view: View, row: usize) {
        self.0.resize(view.table.len(), None);
        self.0[row].get_or_insert_with(|| {
            let snapshot = view.snapshot;
            let tenant = |id: &PodId| {
                let (pod, Request { cpu, memory, .. }) =
                    (snapshot.pod(*id), Request::on_node(snapshot.pod(*id).spec(), snapshot.switches()));
                let start = pod.status.started.map_or(Timestamp::MAX, |time| time.get());
                let is_protected = budgets_of(snapshot, pod).any(is_spent);
                Tenant { pod: *id, priority: pod.priority(), start, amounts: [cpu, memory], is_protected }
            };
            let mut tenants: Box<[Tenant]> = snapshot.pods_on(view.table.id(row)).iter().map(tenant).collect();
            let name = |it: &Tenant| (snapshot.pod(it.pod).namespace(), &snapshot.pod(it.pod).name);
            let rank = |it: &Tenant| (it.priority, Reverse(it.start));
            tenants
                .sort_unstable_by(|one, other| rank(one).cmp(&rank(other)).then_with(|| name(other).cmp(&name(one))));
            tenants
        });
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

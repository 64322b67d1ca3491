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
    /// To a preemptor above this priority, it and the more important candidates overdraw one of its budgets.
    pub violates_above: i32,
}

/// The budgets that preempting the pod would count against.
fn budgets_of<'a>(snapshot: &'a Snapshot, pod: &'a Pod) -> impl Iterator<Item = &'a Budget> {
    snapshot.budgets_selecting(pod.namespace(), pod.labels()).map(|budget| &**budget).filter(|budget| {
        budget.selector.as_ref().is_some_and(|selector| !selector.is_empty())
            && !pod.labels().is_empty()
            && !budget.disrupted_pods.iter().any(|name| *name == pod.name.as_str())
    })
}

fn allowed(budget: &Budget) -> usize {
    budget.disruptions_allowed.unwrap_or(0).max(0) as usize
}

/// By row, the least important first, kept while the row is unchanged.
#[derive(Default)]
pub struct Tenants {
    rows: Vec<Option<Box<[Tenant]>>>,
    /// No row that was loaded has had more.
    most: usize,
}

impl Tenants {
    #[inline]
    pub fn forget(&mut self, row: usize) {
        self.rows.get_mut(row).into_iter().for_each(|tenants| *tenants = None);
    }

    /// The nodes that have enough pods to overdraw a budget that has come or gone.
    pub fn under(&self, snapshot: &Snapshot, budget: &Budget) -> Vec<NodeId> {
        let selector = budget.selector.iter().filter(|_| allowed(budget) < self.most);
        let pods = selector.flat_map(|selector| snapshot.pods_matching(&budget.namespace, selector));
        let mut nodes = Vec::from_iter(pods.filter_map(|pod| snapshot.node_of(pod)));
        nodes.sort_unstable();
        nodes.chunk_by(PartialEq::eq).filter(|same| same.len() > allowed(budget)).map(|same| same[0]).collect()
    }

    #[inline]
    pub fn load(&mut self, view: View, row: usize) {
        self.rows.resize(view.table.len(), None);
        let tenants = self.rows[row].get_or_insert_with(|| tenants_of(view.snapshot, view.table.id(row)));
        self.most = self.most.max(tenants.len());
    }

    /// Those of a loaded row that a pod of this priority outranks.
    #[inline]
    pub fn below(&self, row: usize, priority: i32) -> &[Tenant] {
        let tenants = self.rows[row].as_deref().unwrap_or_default();
        match tenants.last() {
            Some(last) if last.priority < priority => tenants,
            _ => &tenants[..tenants.partition_point(|tenant| tenant.priority < priority)],
        }
    }
}

fn tenants_of(snapshot: &Snapshot, node: NodeId) -> Box<[Tenant]> {
    let tenant = |id: &PodId| {
        let pod = snapshot.pod(*id);
        let Request { cpu, memory, .. } = Request::on_node(pod.spec(), snapshot.switches());
        let start = pod.status.started.map_or(Timestamp::MAX, |time| time.get());
        Tenant { pod: *id, priority: pod.priority(), start, amounts: [cpu, memory], violates_above: i32::MAX }
    };
    let mut tenants: Box<[Tenant]> = snapshot.pods_on(node).iter().map(tenant).collect();
    let name = |it: &Tenant| (snapshot.pod(it.pod).namespace(), &snapshot.pod(it.pod).name);
    let rank = |it: &Tenant| (it.priority, Reverse(it.start));
    tenants.sort_unstable_by(|one, other| rank(one).cmp(&rank(other)).then_with(|| name(other).cmp(&name(one))));

    let budgets =
        |(at, it): (usize, &Tenant)| budgets_of(snapshot, snapshot.pod(it.pod)).map(move |budget| (budget, at));
    let mut members = Vec::from_iter(tenants.iter().enumerate().flat_map(budgets));
    members.sort_unstable_by_key(|(budget, at)| (std::ptr::from_ref(*budget), *at));
    for members in members.chunk_by(|one, next| std::ptr::eq(one.0, next.0)) {
        for ((_, at), (_, last)) in members.iter().zip(members.iter().skip(allowed(members[0].0))) {
            tenants[*at].violates_above = tenants[*at].violates_above.min(tenants[*last].priority);
        }
    }
    tenants
}

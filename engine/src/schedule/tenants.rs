//! Each node's pods in the order that preemption gives them up.

use std::cmp::Reverse;

use crate::cluster::{Move, NodeId, PodId, Snapshot, View, hash_of};
use crate::model::{Budget, Pod, PodTemplate, Request, Timestamp};

#[derive(Clone, Copy)]
pub struct Tenant {
    pub pod: PodId,
    pub priority: i32,
    pub start: Timestamp,
    /// Cpu and memory.
    pub amounts: [i64; 2],
    /// To a preemptor above this priority, it and the more important candidates overdraw one of its budgets.
    pub violates_above: i32,
    /// Which of 64 parts its namespace is in. Pods of different parts share no budget.
    part: u8,
}

fn part_of(template: &PodTemplate) -> u8 {
    hash_of(&template.namespace) as u8 % 64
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

/// The pods of one row, the least important first.
#[derive(Clone)]
struct Row {
    tenants: Vec<Tenant>,
    /// The parts in which a pod has come or gone since it was loaded. Those that came are not listed yet.
    changed: u64,
}

#[derive(Default)]
pub struct Tenants {
    rows: Vec<Option<Row>>,
    /// No row that was loaded has had more.
    most: usize,
}

impl Tenants {
    #[inline]
    pub fn forget(&mut self, row: usize) {
        self.rows.get_mut(row).into_iter().for_each(|tenants| *tenants = None);
    }

    #[inline]
    pub fn follow(&mut self, row: usize, moved: &Move) {
        if let Some(Some(Row { tenants, changed })) = self.rows.get_mut(row) {
            tenants.retain(|it| it.pod != moved.pod);
            *changed |= 1 << part_of(&moved.template);
        }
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
        let held = self.rows[row].get_or_insert_with(|| Row { tenants: Vec::new(), changed: u64::MAX });
        if held.changed != 0 {
            held.add_newcomers(view.snapshot, view.table.id(row));
            held.count_against_budgets(view.snapshot);
            self.most = self.most.max(held.tenants.len());
        }
    }

    /// Those of a loaded row that a pod of this priority outranks.
    #[inline]
    pub fn below(&self, row: usize, priority: i32) -> &[Tenant] {
        let tenants = self.rows[row].as_ref().map_or(&[][..], |it| &it.tenants);
        match tenants.last() {
            Some(last) if last.priority < priority => tenants,
            _ => &tenants[..tenants.partition_point(|tenant| tenant.priority < priority)],
        }
    }
}

impl Row {
    fn add_newcomers(&mut self, snapshot: &Snapshot, node: NodeId) {
        let (Self { tenants, .. }, pods) = (self, snapshot.pods_on(node));
        let tenant = |id: &PodId| {
            let pod = snapshot.pod(*id);
            let Request { cpu, memory, .. } = Request::on_node(pod.spec(), snapshot.switches());
            let (start, part) = (pod.status.started.map_or(Timestamp::MAX, |time| time.get()), part_of(&pod.template));
            Tenant { pod: *id, priority: pod.priority(), start, amounts: [cpu, memory], violates_above: i32::MAX, part }
        };
        let name = |it: &Tenant| (snapshot.pod(it.pod).namespace(), &snapshot.pod(it.pod).name);
        let rank = |it: &Tenant| (it.priority, Reverse(it.start));
        let order =
            |one: &Tenant, other: &Tenant| rank(one).cmp(&rank(other)).then_with(|| name(other).cmp(&name(one)));
        if tenants.is_empty() {
            tenants.extend(pods.iter().map(tenant));
            return tenants.sort_by_cached_key(|it| (rank(it), Reverse(name(it))));
        }
        // A node lists its pods by id, and a new pod mostly has a high one.
        let mut unseen = pods.iter().rev();
        while tenants.len() < pods.len()
            && let Some(new) = unseen.find(|id| tenants.iter().all(|it| it.pod != **id)).map(tenant)
        {
            tenants.insert(tenants.partition_point(|it| order(it, &new).is_lt()), new);
        }
    }

    fn count_against_budgets(&mut self, snapshot: &Snapshot) {
        let (changed, tenants, mut members) = (std::mem::take(&mut self.changed), &mut self.tenants, Vec::new());
        for (at, tenant) in tenants.iter_mut().enumerate().filter(|(_, it)| changed >> it.part & 1 == 1) {
            tenant.violates_above = i32::MAX;
            if snapshot.count::<Budget>() > 0 {
                members.extend(budgets_of(snapshot, snapshot.pod(tenant.pod)).map(|budget| (budget, at)));
            }
        }
        members.sort_unstable_by_key(|(budget, at)| (std::ptr::from_ref(*budget), *at));
        for members in members.chunk_by(|one, next| std::ptr::eq(one.0, next.0)) {
            for ((_, at), (_, last)) in members.iter().zip(members.iter().skip(allowed(members[0].0))) {
                tenants[*at].violates_above = tenants[*at].violates_above.min(tenants[*last].priority);
            }
        }
    }
}

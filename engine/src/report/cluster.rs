//! A cluster as it stands: its nodes, pods, workloads and quotas.

use std::borrow::Cow;
use std::sync::Arc;

use super::pods::{self, PodList};
use super::table::TableBuilder;
use super::{Page, Table, amount, cores, counted, grouped, percent};
use crate::admission;
use crate::cluster::{Glance, NodeId, PodId, Snapshot};
use crate::control::catalog::Catalog;
use crate::control::{Family, World, desired_replicas, is_top_level, ready_replicas};
use crate::model::{Node, Pod, PodSpec, Quantity, Request, Text, Workload, amount_of, names};

struct NodeUse {
    node: Arc<Node>,
    /// Pods, cpu and memory.
    usual: [Use; 3],
    others: Vec<(Text, Use)>,
}

#[derive(Clone, Copy, PartialEq, Default)]
struct Use {
    requested: i64,
    allocatable: i64,
}

const USUAL: [&str; 3] = ["pods", "cpu", "memory"];

impl NodeUse {
    fn new(snapshot: &Snapshot, id: NodeId, node: &Arc<Node>, others: &[Text]) -> Self {
        let of =
            |name: &str| Use { requested: snapshot.requested(id, name), allocatable: snapshot.allocatable(id, name) };
        let others = others.iter().map(|name| (name.clone(), of(name))).filter(|(_, used)| *used != Use::default());
        Self { node: node.clone(), usual: USUAL.map(of), others: others.collect() }
    }

    fn others(&self, amount: fn(&Use) -> i64) -> Vec<(Cow<'_, str>, i64)> {
        self.others.iter().map(|(name, used)| (name.as_str().into(), amount(used))).collect()
    }
}

fn other_resources(snapshot: &Snapshot) -> Vec<Text> {
    snapshot.resources().split_off(USUAL.len())
}

pub(crate) fn nodes(snapshot: &Snapshot) -> Table {
    node_columns(snapshot).finish()
}

/// The same, with each node's `price` where the catalog has one.
pub(super) fn priced_nodes(snapshot: &Snapshot, catalog: Option<Catalog>) -> Table {
    node_columns(snapshot).float("price", move |row| catalog.as_ref()?.price_of(&row.node)).finish()
}

fn node_columns(snapshot: &Snapshot) -> TableBuilder<NodeUse> {
    let others = other_resources(snapshot);
    Table::of(snapshot.nodes().map(|(id, node)| NodeUse::new(snapshot, id, node, &others)).collect())
        .text("name", |row| &row.node.name)
        .optional_text("zone", |row| Some(row.node.zone()?))
        .optional_text("pool", |row| Some(names::POOL_LABELS.iter().find_map(|key| row.node.labels.get(key))?))
        .integer("pods", |row| row.usual[0].requested)
        .integer("pods_allocatable", |row| row.usual[0].allocatable)
        .float("cpu_requested", |row| cores(row.usual[1].requested))
        .float("cpu_allocatable", |row| cores(row.usual[1].allocatable))
        .integer("memory_requested", |row| row.usual[2].requested)
        .integer("memory_allocatable", |row| row.usual[2].allocatable)
        .map("other_requested", |row| row.others(|used| used.requested))
        .map("other_allocatable", |row| row.others(|used| used.allocatable))
        .flag("unschedulable", |row| row.node.unschedulable)
        .list("taints", |row| row.node.taints.iter().map(|taint| taint.to_string().into()).collect())
        .formatted("labels", |row| row.node.labels.to_string())
        .optional_text("type", |row| Some(row.node.instance_type()?))
}

struct AllPods {
    snapshot: Snapshot,
    ids: Vec<PodId>,
}

impl PodList for AllPods {
    type Row = PodId;

    fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    fn rows(&self) -> &[PodId] {
        &self.ids
    }

    fn glance(&self, row: &PodId) -> Glance<'_> {
        self.snapshot.glance(*row)
    }
}

/// Every pod, in the order of the input.
pub(crate) fn pods(world: &World) -> Table {
    let snapshot = world.snapshot.clone();
    let mut ids: Vec<_> = snapshot.pods().map(|(id, _)| id).collect();
    ids.sort_by_key(|id| snapshot.sequence(*id));
    let all = Arc::new(AllPods { snapshot, ids });
    let limit = |name| {
        let all = all.clone();
        move |row: &PodId| limit_of(all.glance(row).like.spec(), name)
    };
    let (cpu_limit, labelled) = (limit("cpu"), all.clone());
    pods::columns(&all, |table| {
        table.text_in("status", all.clone(), |all, row| Some(status_of(all.snapshot.pod(*row)))).text_in(
            "node",
            all.clone(),
            |all, row| Some(all.glance(row).node_name()?),
        )
    })
    .float("cpu_limit", move |row| cpu_limit(row).map(cores))
    .integer("memory_limit", limit("memory"))
    .formatted("labels", move |row| labelled.glance(row).like.labels().to_string())
    .finish()
}

fn limit_of(spec: &PodSpec, resource: &str) -> Option<i64> {
    spec.effective_limit(resource).map(|limit| amount_of(resource, limit))
}

pub(super) fn status_of(pod: &Pod) -> &'static str {
    match &pod.node {
        _ if pod.status.phase.is_finished() => "Finished",
        _ if pod.status.terminating => "Terminating",
        Some(_) => "Running",
        None => "Pending",
    }
}

/// Those that no other workload owns. Sizes and labels are of one pod, as admission leaves it.
pub(crate) fn workloads(snapshot: &Snapshot) -> Table {
    let mut top = Vec::from_iter(snapshot.workloads().filter(|workload| is_top_level(snapshot, workload)));
    top.sort_unstable_by_key(|workload| &workload.key);
    let row = |it: &Arc<Workload>| {
        let replicas = [desired_replicas(snapshot, it), ready_replicas(snapshot, it)];
        (Family::of_workload(&it.key), replicas, admission::admitted(snapshot, it))
    };
    Table::of(top.into_iter().map(row).collect())
        .family(|(family, ..)| family)
        .integer("desired", |(_, [desired, _], _)| *desired)
        .integer("ready", |(_, [_, ready], _)| *ready)
        .float("cpu", |(.., pod)| cores(Request::of(&pod.spec).cpu))
        .integer("memory", |(.., pod)| Request::of(&pod.spec).memory)
        .float("cpu_limit", |(.., pod)| limit_of(&pod.spec, "cpu").map(cores))
        .integer("memory_limit", |(.., pod)| limit_of(&pod.spec, "memory"))
        .formatted("labels", |(.., pod)| pod.labels.to_string())
        .finish()
}

/// The kinds that were passed over.
pub(super) fn ignored(kinds: Vec<(Text, Text, usize)>) -> Table {
    Table::of(kinds)
        .text("api_version", |(api_version, ..)| api_version)
        .text("kind", |(_, kind, _)| kind)
        .integer("count", |(.., count)| *count)
        .finish()
}

/// Amounts are in cores, bytes or objects.
pub(crate) fn quotas(snapshot: &Snapshot) -> Table {
    let number = |quantity: Quantity| quantity.milli() as f64 / 1000.0;
    Table::of(admission::quota_usage(snapshot))
        .text("namespace", |usage| &usage.namespace)
        .text("name", |usage| &usage.name)
        .text("resource", |usage| &usage.resource)
        .float("used", move |usage| number(usage.used))
        .float("hard", move |usage| number(usage.hard))
        .finish()
}

pub(crate) fn page(snapshot: &Snapshot) -> Page {
    let workloads = snapshot.workloads().filter(|workload| is_top_level(snapshot, workload)).count();
    let pending = match snapshot.pending().len() {
        0 => String::new(),
        pending => format!(" ({} pending)", grouped(pending)),
    };
    let (nodes, pods) = (counted(snapshot.node_count(), "node"), counted(snapshot.pod_count(), "pod"));
    let mut page = Page::default();
    page.line(format_args!("{nodes}, {pods}{pending}, {}", counted(workloads, "workload")));
    show_requests(snapshot, &mut page);
    page
}

/// How full the cluster is: cpu, memory, and whatever else is requested.
pub(super) fn show_requests(snapshot: &Snapshot, page: &mut Page) {
    let row = |name: &Text| {
        let total = |of: &dyn Fn(NodeId) -> i64| snapshot.nodes().map(|(id, _)| of(id) as f64).sum::<f64>();
        let (requested, allocatable) =
            (total(&|id| snapshot.requested(id, name)), total(&|id| snapshot.allocatable(id, name)));
        (requested > 0.0 || allocatable > 0.0 && USUAL.contains(&name.as_str())).then(|| {
            [name.to_string(), amount(name, requested), amount(name, allocatable), percent(requested, allocatable)]
        })
    };
    let resources = [vec![names::CPU, names::MEMORY], other_resources(snapshot)].concat();
    page.gap();
    page.grid(
        "nodes",
        ["resource", "requested", "allocatable", "full"],
        resources.iter().filter_map(row).collect::<Vec<_>>(),
    );
}

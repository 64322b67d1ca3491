//! Can the cluster lose any one zone, rack or node?

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use arcstr::literal;

use crate::cluster::{NodeId, Snapshot};
use crate::control::*;
use crate::error::{Error, Result};
use crate::input::likely;
use crate::model::{Key, Pod, Requirement, Selector, Text, WorkloadDetails};
use crate::runtime::Runtime;
use crate::schedule::{GangStatus, Placer};
use crate::simulate::{Scaling, Settings, Simulation, Time, Zones};

/// How the nodes are lost, and what must hold afterwards.
#[derive(Clone)]
pub struct Test {
    pub by: Text,
    /// They are deleted, as opposed to falling silent.
    pub removes: bool,
    /// One replica and every budget are enough, as opposed to every displaced pod being replaced.
    pub is_lenient: bool,
}

/// What comes of losing one domain.
pub struct Loss {
    pub domain: Text,
    pub nodes: usize,
    pub ok: bool,
    pub displaced: usize,
    pub stranded: usize,
    /// By an autoscaler.
    pub nodes_added: usize,
    /// Those that had a pod displaced.
    pub workloads: Vec<Casualty>,
    /// The replacements that found no node.
    pub unschedulable: Vec<Pod>,
}

impl Loss {
    /// The pods that other nodes would have to take for the loss to be survived.
    pub(super) fn in_need_of_room(&self, before: &Snapshot) -> Vec<Pod> {
        let failing = self.workloads.iter().filter(|it| !it.ok).map(|it| &it.family);
        if self.unschedulable.is_empty() && self.nodes == before.node_count() {
            // With every node down nothing is evicted, so no replacement shows how much is missing elsewhere.
            let pods = failing.flat_map(|family| family.pods(before));
            return pods.map(|id| Pod { node: None, ..before.pod(id).clone() }).collect();
        }
        let failing = BTreeSet::from_iter(failing);
        self.unschedulable.iter().filter(|pod| failing.contains(&Family::of(before, pod))).cloned().collect()
    }
}

#[derive(Clone)]
pub struct Casualty {
    pub family: Family,
    pub desired: u32,
    pub final_ready: u32,
    pub displaced: usize,
    pub stranded: usize,
    /// Why pods are stranded, or why it fails the test.
    pub reason: Option<Text>,
    pub ok: bool,
}

/// The nodes of each value of a label.
pub fn domains(snapshot: &Snapshot, label: &Text) -> Result<Vec<(Text, Vec<NodeId>)>> {
    let mut domains = BTreeMap::<Text, Vec<NodeId>>::new();
    for (id, node) in snapshot.nodes() {
        node.labels.get(label).into_iter().for_each(|value| domains.entry(value.clone()).or_default().push(id));
    }
    if domains.is_empty() {
        let keys = || snapshot.nodes().take(100).flat_map(|(_, node)| node.labels.iter().map(|(key, _)| key.as_str()));
        let meant = keys().find(|key| key.rsplit('/').next() == Some(label)).or_else(|| likely(label, keys()));
        let hint = meant.map(|key| format!("; did you mean {key}?")).unwrap_or_default();
        return Err(Error::usage(format!("no node has the label {label:.100}{hint}")));
    }
    Ok(domains.into_iter().collect())
}

/// Loses each domain of a placed world in turn, on all threads.
pub fn survive(placed: &World, test: &Test, runtime: &Runtime) -> Result<Vec<Loss>> {
    survive_with(placed, test, None, runtime)
}

/// The same with an autoscaler, which can launch nothing in the domain that is lost.
pub fn survive_with(placed: &World, test: &Test, scaling: Option<&Scaling>, runtime: &Runtime) -> Result<Vec<Loss>> {
    let (domains, done) = (domains(&placed.snapshot, &test.by)?, AtomicUsize::new(0));
    let zones = Arc::new(Zones::of(&placed.snapshot));
    let try_one = |(control, earlier): &mut (Control, Earlier), (domain, nodes): &(Text, Vec<NodeId>)| {
        runtime.progress("losing domains", done.fetch_add(1, Relaxed), domains.len())?;
        // Starting again is cheaper than undoing the loss of much of the cluster.
        let is_undone = nodes.len() * 50 < placed.snapshot.node_count();
        if is_undone {
            control.begin();
            let residents = nodes.iter().flat_map(|node| placed.snapshot.pods_on(*node));
            read_ahead::displaced(&control.placer, &Vec::from_iter(residents.copied()));
        }
        let loss = lose(control, &zones, test, nodes, scaling.map(|it| (it, domain)))
            .and_then(|victims| assess(control, earlier, test, (domain, nodes), victims, is_undone));
        if is_undone {
            control.rollback()
        } else {
            *control = running(placed, runtime)
        }
        loss
    };
    runtime
        .map_with(&domains, || (running(placed, runtime), Earlier::of(&placed.snapshot)), try_one)
        .into_iter()
        .collect()
}

/// The cluster once it has settled after the loss of one domain.
pub fn after_loss(placed: &World, test: &Test, domain: &Text, runtime: &Runtime) -> Result<Snapshot> {
    let nodes = placed.snapshot.nodes().filter(|(_, node)| node.labels.get(&test.by) == Some(domain));
    let mut control = running(placed, runtime);
    lose(&mut control, &Arc::new(Zones::of(&placed.snapshot)), test, &Vec::from_iter(nodes.map(|(id, _)| id)), None)?;
    Ok(control.placer.snapshot())
}

/// Pods that were pending before the loss are left so.
fn running(placed: &World, runtime: &Runtime) -> Control {
    let mut control = Control::new(placed, &runtime.nested());
    control.start_afresh();
    control.start_clock();
    control.count_quotas();
    control
}

/// Returns the victims of preemption.
fn lose(
    control: &mut Control,
    zones: &Arc<Zones>,
    test: &Test,
    nodes: &[NodeId],
    scaling: Option<(&Scaling, &Text)>,
) -> Result<Vec<Pod>> {
    let settings = Settings { until: Time::MAX, startup: Time::ZERO, ranking: Default::default(), skips_to_end: true };
    let mut simulation = Simulation::new(control, zones.clone(), settings);
    if let Some((scaling, domain)) = scaling {
        let requirements = [Requirement::equal(test.by.clone(), domain.clone())].into();
        simulation.scale_with(scaling, Some(Selector { requirements }));
    }
    nodes.iter().for_each(|node| if test.removes { simulation.remove(*node) } else { simulation.fail(*node) });
    simulation.run(&Runtime::default())?;
    Ok(simulation.into_victims())
}

/// The cluster before any loss. A large workload or budget is part of most losses, and is counted only once.
struct Earlier<'a> {
    snapshot: &'a Snapshot,
    /// How many of each one's pods run, and how many are Ready.
    counts: BTreeMap<Family, [usize; 2]>,
    /// How many healthy pods each budget wants, and has.
    needs: BTreeMap<Key, (i32, i32)>,
}

impl<'a> Earlier<'a> {
    fn of(snapshot: &'a Snapshot) -> Self {
        Self { snapshot, counts: BTreeMap::new(), needs: BTreeMap::new() }
    }

    fn counts(&mut self, family: &Family) -> [usize; 2] {
        let count = || counts(family.pods(self.snapshot).into_iter().map(|id| self.snapshot.pod(id)));
        *self.counts.entry(family.clone()).or_insert_with(count)
    }

    /// A budget over such pods that the loss leaves short.
    fn broken_budget(&mut self, after: &Snapshot, touched: Option<&Touched>, pod: &Pod) -> Option<Text> {
        after.budgets_selecting(pod.namespace(), pod.labels()).find_map(|budget| {
            let (desired, had) = *self.needs.entry(Key::new(&budget.namespace, &budget.name)).or_insert_with(|| {
                let health = budget_health(self.snapshot, budget);
                (health.desired, health.healthy)
            });
            let healthy = |pods: &[&Pod]| pods.iter().filter(|pod| is_healthy(budget, pod)).count() as i32;
            let has = match touched {
                Some(touched) => touched.values().fold(had, |sum, [was, is]| sum + healthy(is) - healthy(was)),
                None => budget_health(after, budget).healthy,
            };
            (has < desired.min(had))
                .then(|| arcstr::format!("the budget {} needs {desired} healthy pods and has {has}", budget.name))
        })
    }
}

/// The pods that a small loss has changed or left on its nodes, as they were and as they are. Reading only those keeps
/// its cost apart from the size of their workloads.
type Touched<'a> = BTreeMap<Family, [Vec<&'a Pod>; 2]>;

/// Of a loss in a transaction.
fn touched<'a>(before: &'a Snapshot, after: &'a Placer, nodes: &[NodeId]) -> Touched<'a> {
    let residents = nodes.iter().flat_map(|node| before.pods_on(*node)).copied();
    let (ids, mut touched) = (BTreeSet::from_iter(after.touched_pods().into_iter().chain(residents)), Touched::new());
    for (side, snapshot) in [before, after].into_iter().enumerate() {
        let mut ids = Vec::from_iter(ids.iter().copied().filter(|id| snapshot.get_pod(*id).is_some()));
        ids.sort_by_key(|id| snapshot.sequence(*id));
        for pod in ids.into_iter().map(|id| snapshot.pod(id)) {
            touched.entry(Family::of(snapshot, pod)).or_default()[side].push(pod);
        }
    }
    touched
}

fn counts<'a>(pods: impl Iterator<Item = &'a Pod>) -> [usize; 2] {
    pods.fold([0; 2], |[running, ready], pod| [running + usize::from(runs(pod)), ready + usize::from(is_ready(pod))])
}

fn runs(pod: &Pod) -> bool {
    pod.node.is_some() && pod.is_active()
}

fn assess(
    control: &mut Control,
    earlier: &mut Earlier,
    test: &Test,
    (domain, nodes): (&Text, &[NodeId]),
    victims: Vec<Pod>,
    is_in_transaction: bool,
) -> Result<Loss> {
    let (before, unplaced) = (earlier.snapshot, control.unplaced()?);
    let causes: BTreeMap<_, _> = unplaced
        .iter()
        .rev()
        .map(|record| (Family::of(&control.placer, record.pod(&control.placer)), record))
        .collect();
    let causes: BTreeMap<_, _> =
        causes.into_iter().filter_map(|(family, record)| Some((family, Cause::of(control, test, record)?))).collect();
    let after: &Snapshot = &control.placer;
    let is_lost = |pod: &Pod| {
        pod.node
            .as_ref()
            .and_then(|name| before.find_node(name))
            .is_some_and(|id| before.node(id).labels.get(&test.by) == Some(domain))
    };
    let residents = nodes.iter().flat_map(|node| before.pods_on(*node)).map(|id| before.pod(*id));
    let mut families = BTreeMap::<Family, (usize, &Pod)>::new();
    for pod in residents
        .chain(&victims)
        .filter(|pod| pod.is_active() && matches!(mobility(pod), Mobility::Movable | Mobility::Bare))
    {
        families.entry(Family::of(before, pod)).or_insert((0, pod)).0 += 1;
    }

    let touched = is_in_transaction.then(|| touched(before, &control.placer, nodes));
    let casualty = |(family, (displaced, example)): (Family, (usize, &Pod))| {
        let [had, were_ready] = earlier.counts(&family);
        // Whether a gang's member serves hangs on the others.
        let (later, [still_running, still_ready]) = match touched.as_ref().and_then(|it| it.get(&family)) {
            Some([was, is]) if was.iter().all(|pod| pod.gang().is_none()) => {
                let [running, ready] = counts(was.iter().copied());
                (is.clone(), [had.saturating_sub(running), were_ready.saturating_sub(ready)])
            }
            _ => (family.pods(after).into_iter().map(|id| after.pod(id)).collect(), [0; 2]),
        };
        let has = still_running + later.iter().filter(|pod| runs(pod) && (pod.status.ready || !is_lost(pod))).count();
        let stranded = displaced.min(had.saturating_sub(has));
        let mut gangs = BTreeMap::new();
        let is_whole = |gang: &Key| GangStatus::of(after, gang).ready >= GangStatus::of(before, gang).minimum;
        let serves = |pod: &&&Pod| {
            is_ready(pod) && pod.gang().is_none_or(|gang| *gangs.entry(gang).or_insert_with_key(is_whole))
        };
        let final_ready = (still_ready + later.iter().filter(serves).count()) as u32;
        let broken = test.is_lenient.then(|| earlier.broken_budget(after, touched.as_ref(), example)).flatten();
        let ok = if test.is_lenient { broken.is_none() && (stranded == 0 || final_ready > 0) } else { stranded == 0 };
        let why = || why_stranded(after, &family, later.iter().find(|pod| is_lost(pod)).copied(), causes.get(&family));
        let reason = Vec::from_iter(broken.into_iter().chain((stranded > 0).then(why))).join("; ");
        let desired = family.workload(before).map_or(had as u32, |workload| desired_replicas(before, workload));
        Casualty {
            family,
            desired,
            final_ready,
            displaced,
            stranded,
            reason: (!reason.is_empty()).then(|| reason.into()),
            ok,
        }
    };
    let workloads: Vec<_> = families.into_iter().map(casualty).collect();
    let unschedulable = unplaced.iter().filter(|record| record.status == Status::Unschedulable);
    Ok(Loss {
        domain: domain.clone(),
        nodes: nodes.len(),
        ok: workloads.iter().all(|it| it.ok),
        displaced: workloads.iter().map(|it| it.displaced).sum(),
        stranded: workloads.iter().map(|it| it.stranded).sum(),
        nodes_added: (after.node_count() + if test.removes { nodes.len() } else { 0 })
            .saturating_sub(before.node_count()),
        workloads,
        unschedulable: unschedulable.map(|record| record.pod(after).clone()).collect(),
    })
}

/// Why a replacement has no node.
struct Cause {
    status: Status,
    message: Text,
}

impl Cause {
    fn of(control: &mut Control, test: &Test, record: &PodRecord) -> Option<Self> {
        let (pod, mut message) = (record.pod(&control.placer).clone(), record.message().cloned()?);
        if record.status == Status::Unschedulable && !test.removes && is_trapped(&mut control.placer, pod) {
            message = arcstr::format!(
                "{message} The lost nodes still count as an empty domain of its topology spread: set nodeTaintsPolicy: Honor."
            );
        }
        Some(Self { status: record.status, message })
    }
}

/// Whether dead nodes that count as an empty domain would keep the pod out, however much room there was.
pub(super) fn is_trapped(placer: &mut Placer, mut pod: Pod) -> bool {
    if pod.rules().spread.iter().all(|constraint| !constraint.hard || constraint.honor_taints) {
        return false;
    }
    Arc::make_mut(&mut pod.template).spec.containers = Vec::new().into();
    let is_barred = placer.choose(&pod).is_none();
    Arc::make_mut(&mut pod.template).spec.rules_mut().spread.edit_each(|it| it.honor_taints = true);
    is_barred && placer.choose(&pod).is_some()
}

/// `lingering` is a pod of the family that is still on a lost node, and `unplaced` its first replacement that failed.
fn why_stranded(after: &Snapshot, family: &Family, lingering: Option<&Pod>, unplaced: Option<&Cause>) -> Text {
    let has_failed =
        family.workload(after).is_some_and(|it| matches!(&it.details, WorkloadDetails::Job(job) if job.is_over()));
    match (unplaced.filter(|cause| cause.status != Status::Skipped || lingering.is_none()), lingering) {
        (Some(cause), _) => cause.message.clone(),
        _ if family.kind == "Pod" => literal!("it is a bare pod, which nothing replaces"),
        _ if has_failed => literal!("the Job has passed its backoffLimit, and has failed"),
        (_, Some(pod)) if pod.status.terminating => {
            arcstr::format!(
                "{} is stuck Terminating on an unreachable node, and a {} replaces a pod only once it is gone",
                pod.name,
                family.kind
            )
        }
        (_, Some(pod))
            if after.find_node(pod.node.as_deref().unwrap_or_default()).is_some_and(|id| {
                after.node(id).taints.iter().any(|it| it.effect == crate::model::Effect::NoExecute)
            }) =>
        {
            literal!("its pods tolerate an unreachable node for ever, so they are never evicted")
        }
        (_, Some(_)) => literal!("so much of the zone or the cluster is down that Kubernetes evicts nothing"),
        (_, None) => literal!("its controller makes no replacement"),
    }
}

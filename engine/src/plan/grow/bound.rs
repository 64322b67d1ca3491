//! What any purchase must supply, if it is to hold the pods that a known answer holds.
//!
//! Every condition here is necessary, so the cheapest way to meet them all is a true lower bound on the cost.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::probe::{Asking, Probe};
use super::problem::Problem;
use super::trial::Trial;
use crate::cluster::{NodeId, Snapshot};
use crate::control::{Family, Status, is_per_node};
use crate::error::Result;
use crate::model::{Pod, Text};
use crate::plan::packing::{Constraint, Size, holds, take, times};
use crate::plan::survive::Test;

/// The most sets of node rules, the most sizes in each, and the most losses that get conditions of their own.
const MOST_CLASSES: usize = 12;
const MOST_SIZES: usize = 8;
const MOST_LOSSES: usize = 6;

pub struct Condition {
    /// What one node of each offer supplies.
    supply: Vec<f64>,
    /// What the pods need, and how much of that the cluster's own nodes lack.
    needed: f64,
    lacking: f64,
}

impl Condition {
    /// With a share more than the pods need, for the room that a scheduler leaves unused.
    pub fn with_slack(&self, slack: f64) -> Constraint {
        Constraint { supply: self.supply.clone(), wanted: self.lacking + slack * self.needed }
    }

    /// The share more than the pods need that a purchase has.
    pub fn slack_of(&self, purchase: &[usize]) -> f64 {
        let supplied: f64 = self.supply.iter().zip(purchase).map(|(supply, count)| supply * *count as f64).sum();
        if self.needed > 0.0 { (supplied - self.lacking) / self.needed } else { 0.0 }
    }
}

/// The places that pods can go: first one node of each offer, then the nodes that are there already.
struct Places {
    offers: usize,
    rooms: Vec<Size>,
}

impl Places {
    /// `own` are the cluster's own nodes in the answer's snapshot, which get back the room of `runs`.
    fn new(problem: &Problem, snapshot: &Snapshot, own: &[NodeId], runs: &[Run]) -> Self {
        let mut rooms = BTreeMap::from_iter(own.iter().map(|id| (*id, problem.room(snapshot, *id))));
        for Run { pods, size, .. } in runs {
            for node in pods.iter().filter_map(|pod| snapshot.find_node(pod.node.as_ref()?)) {
                rooms.get_mut(&node).into_iter().for_each(|room| take(room, size, -1));
            }
        }
        let offered = problem.bins.iter().map(|bin| bin.room.clone());
        Self { offers: problem.bins.len(), rooms: offered.chain(own.iter().map(|id| rooms[id].clone())).collect() }
    }

    fn condition(&self, usable: &[bool], needed: f64, worth: impl Fn(&Size) -> f64) -> Condition {
        let mut supply = Vec::from_iter(
            self.rooms.iter().zip(usable).map(|(room, is_usable)| if *is_usable { worth(room) } else { 0.0 }),
        );
        let held: f64 = supply.drain(self.offers..).sum();
        Condition { supply, needed, lacking: needed - held }
    }

    /// One for each resource.
    fn holding(&self, usable: &[bool], sizes: &BTreeMap<Size, usize>) -> impl Iterator<Item = Condition> {
        (0..sizes.keys().next().map_or(0, Size::len)).map(move |at| {
            let needed = sizes.iter().map(|(size, count)| size[at] as f64 * *count as f64).sum();
            self.condition(usable, needed, |room| room[at].max(0) as f64)
        })
    }
}

/// Pods, and the places that any of them may use.
#[derive(Clone)]
struct Class {
    usable: Vec<bool>,
    sizes: BTreeMap<Size, usize>,
    /// The most replicas of one template that each need a node of their own.
    solitary: usize,
}

impl Class {
    /// Together with every other class that has no place beyond this one's.
    fn with_rivals(&self, classes: &[Self]) -> Self {
        let mut sizes = BTreeMap::new();
        let is_confined = |other: &&Self| other.usable.iter().zip(&self.usable).all(|(theirs, ours)| theirs <= ours);
        for (size, count) in classes.iter().filter(is_confined).flat_map(|other| &other.sizes) {
            *sizes.entry(size.clone()).or_default() += count;
        }
        Self { sizes, ..self.clone() }
    }
}

pub fn conditions(problem: &Problem, answer: &Trial) -> Result<Vec<Condition>> {
    let (snapshot, given) = (&answer.world.snapshot, &problem.world.snapshot);
    let placed = answer.pods.iter().filter(|record| record.status == Status::Placed).map(|record| record.pod(snapshot));
    let pods = Vec::from_iter(placed.filter(|pod| pod.pinned_to.is_none()));
    let own = Vec::from_iter(given.nodes().filter_map(|(_, node)| snapshot.find_node(&node.name)));
    let mut probe = problem.probe(snapshot, &vec![true; problem.bins.len()])?;
    probe.nodes.extend(own.iter().copied().map(Some));
    let runs = runs(problem, &mut probe, &pods);

    let (places, mut conditions) = (Places::new(problem, snapshot, &own, &runs), Vec::new());
    for Class { usable, sizes, solitary } in classes(&probe, &runs) {
        conditions.extend(places.holding(&usable, &sizes));
        // Nodes are counted exactly, so this one needs no slack.
        conditions.push(Condition { needed: 0.0, ..places.condition(&usable, solitary as f64, |_| 1.0) });
        for size in sizes.keys().rev().take(MOST_SIZES) {
            let no_smaller = sizes.iter().filter(|(other, _)| holds(other, size)).map(|(_, count)| *count as f64);
            conditions.push(places.condition(&usable, no_smaller.sum(), |room| times(size, room) as f64));
        }
    }
    let all_count = given.nodes().all(|(_, node)| !node.unschedulable && !node.is_control_plane());
    for at in (0..2).filter(|_| problem.goal.reserve > 0.0 && !answer.shortfall.lacks_reserve && all_count) {
        let supply = problem.reserve_supply(at);
        let bought: f64 = supply.iter().zip(&answer.purchase).map(|(supply, count)| supply * *count as f64).sum();
        conditions.push(Condition { supply, needed: 0.0, lacking: bought + answer.deficit[at] });
    }
    if let Some(test) = &problem.goal.survive {
        // An answer may get by with less, by preempting DaemonSet pods.
        let after_losses = of_losses(problem, answer, test, &own, &mut probe);
        conditions.extend(after_losses.into_iter().filter(|it| it.slack_of(&answer.purchase) >= -1e-9));
    }
    Ok(conditions)
}

/// Replicas that stand together.
struct Run<'a> {
    pods: &'a [&'a Pod],
    /// The size of each, and how many can share a node.
    size: Size,
    per_node: usize,
    /// Its position among the probe's classes.
    class: usize,
}

fn runs<'a>(problem: &Problem, probe: &mut Probe, pods: &'a [&'a Pod]) -> Vec<Run<'a>> {
    let run = |pods: &'a [&'a Pod]| {
        let (size, per_node) = problem.footprint(&mut probe.placer, pods[0]);
        Run { pods, size, per_node, class: probe.class_of(pods[0], Asking::Eligible) }
    };
    pods.chunk_by(|one, next| Arc::ptr_eq(&one.template, &next.template)).map(run).collect()
}

/// The largest groups of pods that have the same node rules, and last all pods together.
fn classes(probe: &Probe, runs: &[Run]) -> Vec<Class> {
    let (mut classes, mut whole) = (BTreeMap::<usize, Class>::new(), None);
    for Run { pods: run, size, per_node, class: position } in runs {
        let empty = || Class { usable: probe.classes[*position].clone(), sizes: BTreeMap::new(), solitary: 0 };
        for class in [classes.entry(*position).or_insert_with(empty), whole.get_or_insert_with(empty)] {
            *class.sizes.entry(size.clone()).or_default() += run.len();
            class.solitary = class.solitary.max(run.len() / per_node);
        }
    }
    let mut classes = Vec::from_iter(classes.into_values());
    if let Some(whole) = &mut whole {
        classes.iter().for_each(|it| whole.usable.iter_mut().zip(&it.usable).for_each(|(any, own)| *any |= own));
    }
    classes.sort_by_key(|class| Reverse(class.sizes.values().sum::<usize>()));
    classes.truncate(if classes.len() > 1 { MOST_CLASSES } else { 0 });
    classes.iter().map(|class| class.with_rivals(&classes)).chain(whole).collect()
}

/// Whatever must run after a domain is lost has to fit outside it.
fn of_losses(problem: &Problem, answer: &Trial, test: &Test, own: &[NodeId], probe: &mut Probe) -> Vec<Condition> {
    let snapshot = &answer.world.snapshot;
    let running =
        snapshot.pods().map(|(_, pod)| pod).filter(|pod| pod.node.is_some() && pod.is_active() && !is_per_node(pod));
    let running = Vec::from_iter(running);
    let runs = runs(problem, probe, &running);
    let (places, failing) =
        (Places::new(problem, snapshot, own, &runs), answer.losses.iter().flat_map(|loss| &loss.workloads));
    let failing = BTreeSet::from_iter(failing.filter(|casualty| !casualty.ok).map(|casualty| &casualty.family));
    let Some(Class { usable, .. }) = classes(probe, &runs).pop() else { return Vec::new() };

    // A pod that is on a node which takes no new ones needs no room while that node lasts.
    let closed = own.iter().zip(&usable[places.offers..]).filter(|(_, is_usable)| !**is_usable);
    let closed = BTreeSet::from_iter(closed.map(|(id, _)| &snapshot.node(*id).name));
    let is_counted = |pod: &&&Pod| pod.node.as_ref().is_some_and(|node| !closed.contains(node));
    let (mut sizes, mut smallest) = (BTreeMap::<Size, usize>::new(), BTreeMap::<Family, Size>::new());
    for Run { pods: run, size, .. } in runs {
        let (family, count) = (Family::of(snapshot, run[0]), run.iter().filter(is_counted).count());
        match failing.contains(&family) {
            true => {}
            false if !test.is_lenient => *sizes.entry(size).or_default() += count,
            false => {
                let least = smallest.entry(family).or_insert_with(|| size.clone());
                least
                    .iter_mut()
                    .zip(size)
                    .for_each(|(least, own)| *least = if count < run.len() { 0 } else { own.min(*least) });
            }
        }
    }
    smallest.into_values().for_each(|size| *sizes.entry(size).or_default() += 1);

    let offered = problem.whole.iter().map(|it| it.node.labels.get(&test.by).filter(|_| !it.is_own_label(&test.by)));
    let domains = Vec::from_iter(offered.chain(own.iter().map(|id| snapshot.node(*id).labels.get(&test.by))));
    let mut cores = BTreeMap::<&Text, i64>::new();
    for (place, domain) in domains.iter().enumerate().filter_map(|(place, domain)| Some((place, (*domain)?))) {
        let held = cores.entry(domain).or_default();
        *held = held.saturating_add(if place < places.offers { 0 } else { places.rooms[place][0] });
    }
    let mut largest = Vec::from_iter(cores);
    largest.sort_by_key(|(_, cores)| Reverse(*cores));
    let mut conditions = Vec::new();
    for (lost, _) in largest.into_iter().take(MOST_LOSSES) {
        let outside =
            Vec::from_iter(usable.iter().zip(&domains).map(|(is_usable, domain)| *is_usable && *domain != Some(lost)));
        conditions.extend(places.holding(&outside, &sizes));
    }
    if problem.whole.iter().all(|template| template.is_own_label(&test.by)) {
        conditions.extend(places.holding(&usable, &sizes).filter(|it| it.lacking > 0.0).map(with_a_spare_node));
    }
    conditions
}

/// The same condition once any one new node is lost, which takes away no less than the least that one supplies.
fn with_a_spare_node(Condition { supply, needed, lacking }: Condition) -> Condition {
    let supply = Vec::from_iter(supply.into_iter().map(|supply| supply.min(lacking)));
    let least = supply.iter().copied().filter(|supply| *supply > 0.0).fold(lacking, f64::min);
    Condition { supply, needed, lacking: lacking + least }
}

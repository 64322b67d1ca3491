//! Nodes are drained one after another, the emptiest first, and each stays if any pod is left over.

use std::sync::Arc;

use arcstr::literal;

use super::drain::{drain, lack_of_room, leavers};
use super::marks::Marks;
use crate::cluster::{NodeId, Snapshot};
use crate::control::catalog::Catalog;
use crate::control::{self, Control, World};
use crate::error::Result;
use crate::model::{Node, Text};
use crate::plan::bisect::last_passing;
use crate::plan::goal::{Goal, Totals, packing_config};
use crate::runtime::Runtime;

/// Up to this many nodes times pods, each removal is confirmed. Beyond it the list is cut back until it holds.
const CONFIRMED_SINGLY: usize = 400_000;
/// At most so many transactions stay open, each a point in the list that a rollback returns to.
const CHECKPOINTS: usize = 128;

pub struct Shrinkage {
    pub world: World,
    /// In drain order, each with the number of pods that its drain moves.
    pub remove: Vec<(Arc<Node>, usize)>,
    /// In name order, each with its reason.
    pub keep: Vec<(Text, Text)>,
    /// Whether everything fitted, and the goal was met, before anything was removed.
    pub was_sound: bool,
}

/// With `prices`, the nodes that cost most for what they hold are tried first.
pub fn shrink(world: &World, goal: &Goal, prices: Option<&Catalog>, runtime: &Runtime) -> Result<Shrinkage> {
    shrink_in_order(world, goal, runtime, |snapshot| {
        let mut nodes = Vec::from_iter(snapshot.nodes().map(|(id, _)| id));
        // Floats that are not negative are in the order of their bits.
        nodes.sort_by_cached_key(|id| worth(snapshot, *id, prices).to_bits());
        nodes
    })
}

/// The larger of its shares of cpu and memory that are requested or, with a price, its cores in use for the money.
pub fn worth(snapshot: &Snapshot, node: NodeId, prices: Option<&Catalog>) -> f64 {
    let load = &snapshot.usage(node).load;
    let fullness = (0..2).map(|at| load.requested[at] as f64 / load.allocatable[at].max(1) as f64).fold(0.0, f64::max);
    let price = |catalog: &Catalog| catalog.price_of(snapshot.node(node)).unwrap_or(0.0).max(1e-9);
    prices.map_or(fullness, |catalog| fullness * load.allocatable[0].max(1) as f64 / price(catalog))
}

/// Tries the nodes that `order` picks from the cluster once it is placed.
pub fn shrink_in_order(
    world: &World,
    goal: &Goal,
    runtime: &Runtime,
    order: impl FnOnce(&Snapshot) -> Vec<NodeId>,
) -> Result<Shrinkage> {
    goal.check()?;
    let placement = control::place(world.clone(), &Default::default(), runtime)?;
    let (unplaced, placed) = (placement.pods.iter().filter(|record| record.fails).count(), placement.world);
    goal.check_label(&placed.snapshot)?;
    let order = order(&placed.snapshot);
    let name = |id: &NodeId| placed.snapshot.node(*id).name.clone();
    if let Some(why) = goal.objection(&placed, runtime)? {
        let mut keep = Vec::from_iter(order.iter().map(|id| (name(id), why.clone())));
        keep.sort_unstable();
        return Ok(Shrinkage { world: placed.clone(), remove: Vec::new(), keep, was_sound: false });
    }
    let mut removal = Removal::new(world, &placed, goal, unplaced, runtime);
    let mut keep = Vec::new();
    for (index, id) in order.iter().enumerate() {
        runtime.progress("draining nodes", index, order.len())?;
        keep.extend(removal.attempt(*id)?.map(|why| (name(id), why)));
    }
    let listed = removal.removed.clone();
    if !removal.is_small
        && let Some(why) = removal.cut_back()?
    {
        keep.extend(listed[removal.removed.len()..].iter().map(|(id, _)| (name(id), why.clone())));
    }
    keep.sort_unstable();
    let remove = removal.removed.iter().map(|(id, moved)| (placed.snapshot.node(*id).clone(), *moved)).collect();
    Ok(Shrinkage { world: removal.world(), remove, keep, was_sound: unplaced == 0 })
}

struct Removal<'a> {
    /// As it was given, and once placed.
    given: &'a World,
    placed: &'a World,
    goal: &'a Goal,
    marks: Marks<'a>,
    /// How many pods failed with every node there.
    unplaced: usize,
    runtime: &'a Runtime,
    is_small: bool,
    /// The cluster after the drains of `removed`.
    control: Control,
    removed: Vec<(NodeId, usize)>,
    /// How many had been removed when each open transaction began.
    checkpoints: Vec<usize>,
    totals: Totals,
    /// The last drain failed, so the next is likely to.
    is_tight: bool,
}

impl<'a> Removal<'a> {
    fn new(given: &'a World, placed: &'a World, goal: &'a Goal, unplaced: usize, runtime: &'a Runtime) -> Self {
        let snapshot = &placed.snapshot;
        let mut control = Control::new(placed, &Runtime { monitor: None, ..runtime.clone() });
        control.policy.preempts = false;
        if goal.packs {
            control.placer.store(packing_config(snapshot));
        }
        control.start_afresh();
        let is_small = snapshot.node_count() * snapshot.pod_count() <= CONFIRMED_SINGLY;
        let (marks, totals) = (Marks::new(&given.snapshot), Totals::of(snapshot));
        let (removed, checkpoints, is_tight) = Default::default();
        Self {
            given,
            placed,
            goal,
            marks,
            unplaced,
            runtime,
            is_small,
            control,
            removed,
            checkpoints,
            totals,
            is_tight,
        }
    }

    fn world(&mut self) -> World {
        let world = self.control.world();
        if self.goal.packs { world.with_config_of(self.placed) } else { world }
    }

    /// Removes a node, or says why it stays.
    fn attempt(&mut self, node: NodeId) -> Result<Option<Text>> {
        let placer = &mut self.control.placer;
        let totals = self.totals.without(placer, node, leavers(placer, node));
        let is_last = || (placer.node_count() == 1).then_some(literal!("it is the last node"));
        let obstacle = self.marks.hold(placer, node).or_else(is_last).or_else(|| self.goal.lack_of_reserve(&totals));
        if let Some(why) = obstacle.or_else(|| self.is_tight.then(|| lack_of_room(placer, node)).flatten()) {
            return Ok(Some(why));
        }
        let why = self.remove(node)?;
        self.is_tight = why.is_some() && !self.is_small;
        self.totals = if why.is_none() { totals } else { self.totals };
        Ok(why)
    }

    fn remove(&mut self, node: NodeId) -> Result<Option<Text>> {
        let stride = self.placed.snapshot.node_count().div_ceil(CHECKPOINTS);
        if !self.is_small && self.checkpoints.last().is_none_or(|last| last + stride <= self.removed.len()) {
            self.checkpoints.push(self.removed.len());
            self.control.begin();
        }
        let before = self.removed.len();
        self.control.begin();
        let why = match drain(&mut self.control, node, &self.marks, self.goal.packs)? {
            Ok(moved) => {
                self.removed.push((node, moved));
                if self.is_small { self.objection()? } else { None }
            }
            Err(why) => Some(why),
        };
        if why.is_some() {
            self.removed.truncate(before);
            self.control.rollback();
        } else {
            self.control.refresh_budgets();
            self.control.commit();
        }
        self.control.start_afresh();
        Ok(why)
    }

    /// Shortens the list until nothing speaks against it, and says what did.
    fn cut_back(&mut self) -> Result<Option<Text>> {
        let Some(mut why) = self.objection()? else { return Ok(None) };
        let (listed, mut step) = (self.removed.clone(), self.removed.len().div_ceil(32));
        let mut holds = |count: usize| {
            self.runtime.progress("confirming", 0, 0)?;
            let mut objection = self.why_not_placed(&listed[..count])?;
            if objection.is_none() {
                self.go_to(&listed[..count])?;
                objection = self.goal.objection(&self.world(), self.runtime)?;
            }
            Ok(objection.map(|nearer| why = nearer).is_none())
        };
        // Most of the list usually holds, so the search starts from its end.
        let (mut good, mut bad) = (listed.len().saturating_sub(step), listed.len());
        while good > 0 && !holds(good)? {
            step *= 3;
            (good, bad) = (good.saturating_sub(step), good);
        }
        let count = last_passing(good, bad.saturating_sub(1), good / 200, holds)?;
        self.go_to(&listed[..count]).map(|()| Some(why))
    }

    /// Makes these drains, which have worked before in this order, the ones that are done.
    fn go_to(&mut self, drains: &[(NodeId, usize)]) -> Result<()> {
        while let Some(checkpoint) = self.checkpoints.pop_if(|_| self.removed.len() > drains.len()) {
            self.control.rollback();
            self.removed.truncate(checkpoint);
        }
        drains[self.removed.len()..].iter().try_for_each(|(node, _)| self.remove(*node).map(drop))
    }

    /// What speaks against the removals so far, besides their drains.
    fn objection(&mut self) -> Result<Option<Text>> {
        match self.why_not_placed(&self.removed)? {
            None if self.goal.asks_more() => self.goal.objection(&self.world(), self.runtime),
            why => Ok(why),
        }
    }

    /// Places the input afresh without the nodes, and without the pods that were on them.
    fn why_not_placed(&self, removed: &[(NodeId, usize)]) -> Result<Option<Text>> {
        if self.goal.packs || removed.is_empty() {
            return Ok(None);
        }
        let mut control = Control::new(self.given, &Runtime { monitor: None, ..self.runtime.clone() });
        // A victim would count as a failure too, so none is sought unless some were needed with every node there.
        (control.policy.replaces_victims, control.policy.preempts) = (false, self.unplaced > 0);
        removed.iter().for_each(|(node, _)| control.delete_node(*node));
        control.settle()?;
        let placement = control.into_placement()?;
        let failing: Vec<_> = placement.pods.iter().filter(|record| record.fails).collect();
        Ok(failing.last().filter(|_| failing.len() > self.unplaced).map(|record| {
            let pod = record.pod(&placement.world.snapshot).key();
            arcstr::format!("placed afresh without it, pod {pod} would be {}", record.status.name())
        }))
    }
}

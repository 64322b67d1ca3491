//! Packing as an autoscaler counts: each pod goes where the plan has it, if the filters agree.

use std::cmp::Reverse;

use super::demand::batches;
use super::problem::Problem;
use crate::cluster::{NodeId, PodId};
use crate::control::catalog::Purchase;
use crate::control::{Control, Placement};
use crate::error::Result;
use crate::model::Pod;
use crate::plan::goal::packing_config;
use crate::plan::packing::{Bin, Item, Size, fill_exactly};
use crate::runtime::Runtime;

/// Up to so many pods, a purchase is packed by exhaustive search first.
const EXACT_PODS: usize = 40;

struct Packer<'a> {
    problem: &'a Problem<'a>,
    control: Control,
    purchase: Purchase,
    /// How many names each offer has given out, which counts the nodes that turned out not to be needed.
    named: Purchase,
}

/// Packs onto the nodes of `stock`, or without it buys as it goes.
pub fn pack(problem: &Problem, stock: Option<&Purchase>, runtime: &Runtime) -> Result<(Purchase, Placement)> {
    let mut control = Control::new(problem.world, runtime);
    control.policy.preempts = false;
    control.placer.store(packing_config(&problem.world.snapshot));
    let mut packer = Packer { problem, control, purchase: problem.catalog.nothing(), named: problem.catalog.nothing() };
    start_daemons(&mut packer.control)?;
    if !stock.map_or(Ok(false), |stock| packer.pack_exactly(stock))? {
        packer.fill();
        while packer.buy(stock)? {
            packer.fill();
        }
        packer.add_the_rest(stock.unwrap_or(&packer.purchase.clone()))?;
    }
    packer.control.settle()?;
    let mut placement = packer.control.into_placement()?;
    placement.world = placement.world.with_config_of(problem.world);
    Ok((packer.purchase, placement))
}

/// Has the controllers make their pods, and places those of DaemonSets ahead of the queue.
pub fn start_daemons(control: &mut Control) -> Result<()> {
    control.sync()?;
    let daemons: Vec<_> = control.pending().filter(|id| control.placer.pod(*id).pinned_to.is_some()).collect();
    daemons.into_iter().for_each(|id| place(control, id));
    Ok(())
}

fn place(control: &mut Control, id: PodId) {
    let pod = control.placer.pod(id).clone();
    if let Some(node) = control.placer.skip(&pod).is_none().then(|| control.placer.choose(&pod)).flatten() {
        control.assume(id, node);
    }
}

impl Packer<'_> {
    fn place_on(&mut self, id: PodId, node: NodeId) -> bool {
        let pod = self.control.placer.pod(id).clone();
        self.control.placer.fits(&pod, node).then(|| self.control.assume(id, node)).is_some()
    }

    /// The largest first, by its share of the largest node.
    fn waiting(&self) -> Vec<PodId> {
        let (placer, bins) = (&self.control.placer, &self.problem.bins);
        let largest: Vec<_> =
            (0..self.problem.resources.len()).map(|at| bins.iter().map(|bin| bin.room[at]).fold(1, i64::max)).collect();
        let bulk = |size: Size| {
            size.iter().zip(&largest).map(|(size, room)| *size as f64 / *room as f64).sum::<f64>().to_bits()
        };
        let is_free = |id: &PodId| placer.pod(*id).pinned_to.is_none() && placer.skip(placer.pod(*id)).is_none();
        let mut pods: Vec<_> =
            self.control.pending().filter(|id| is_free(id) && placer.pod(*id).gang().is_none()).collect();
        let mut scales = self.problem.placer(placer);
        pods.sort_by_cached_key(|id| Reverse(bulk(self.problem.footprint(&mut scales, placer.pod(*id)).0)));
        pods
    }

    /// Puts whatever fits on the nodes that are there, each pod on the fullest.
    fn fill(&mut self) {
        self.waiting().into_iter().for_each(|id| place(&mut self.control, id));
    }

    fn add(&mut self, offer: usize) -> Result<NodeId> {
        self.named[offer] += 1;
        self.purchase[offer] += 1;
        let catalog = &self.problem.catalog;
        self.control.add_node(&catalog.offers[offer].template, &catalog.name(offer, self.named[offer] - 1))
    }

    fn add_the_rest(&mut self, stock: &Purchase) -> Result<()> {
        for (offer, count) in stock.iter().enumerate() {
            (self.purchase[offer]..*count).try_for_each(|_| self.add(offer).map(drop))?;
        }
        start_daemons(&mut self.control)
    }

    /// Plans nodes for the pods that wait, and loads them. Says whether any took a pod.
    fn buy(&mut self, stock: Option<&Purchase>) -> Result<bool> {
        let problem = self.problem;
        let mut bins = problem.bins_left(&self.purchase);
        let open = stock.map_or_else(|| problem.open.clone(), |stock| stock.iter().map(|count| *count > 0).collect());
        for (offer, count) in stock.into_iter().flatten().enumerate() {
            bins[offer] = Bin { family: offer, limit: count - self.purchase[offer], ..bins[offer].clone() };
        }
        for is_strict in [false, true] {
            let (waiting, placer) = (self.waiting(), &self.control.placer);
            let pods = Vec::from_iter(waiting.iter().map(|id| placer.pod(*id)));
            let batches = batches(problem, &mut problem.probe(placer, &open)?, &pods, is_strict);
            let (items, members): (Vec<_>, Vec<_>) = batches.into_iter().map(|it| (it.item, it.members)).unzip();
            let loads = problem.loads(&bins, &items, &self.purchase);
            let nodes = loads.iter().map(|load| self.add(load.bin)).collect::<Result<Vec<_>>>()?;
            start_daemons(&mut self.control)?;
            let mut is_used = vec![false; nodes.len()];
            for (batch, members) in members.iter().enumerate() {
                let shares: Vec<_> = loads
                    .iter()
                    .map(|load| load.items.iter().find(|(item, _)| *item == batch).map_or(0, |(_, count)| *count))
                    .collect();
                // One at a time to each node, so that replicas which shun each other land apart.
                let mut seats = Vec::from_iter(
                    shares.iter().enumerate().flat_map(|(at, share)| (0..*share).map(move |turn| (turn, at))),
                );
                seats.sort_unstable();
                for (member, (_, at)) in members.iter().zip(seats) {
                    is_used[at] |= self.place_on(waiting[*member], nodes[at]);
                }
            }
            for ((load, node), _) in loads.iter().zip(nodes).zip(&is_used).filter(|(_, is_used)| !**is_used) {
                self.purchase[load.bin] -= 1;
                self.control.delete_node(node);
            }
            if is_used.contains(&true) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Tries a few pods on all the nodes at once. If that fails, it leaves everything as it was.
    fn pack_exactly(&mut self, stock: &Purchase) -> Result<bool> {
        let waiting = self.waiting();
        if waiting.len() > EXACT_PODS || self.control.placer.node_count() + stock.iter().sum::<usize>() > EXACT_PODS {
            return Ok(false);
        }
        self.control.begin();
        self.add_the_rest(stock)?;
        let (problem, placer) = (self.problem, &mut self.control.placer);
        let nodes: Vec<_> = placer.nodes().map(|(id, _)| id).collect();
        let rooms = Vec::from_iter(nodes.iter().map(|id| problem.room(placer, *id)));
        let pods: Vec<_> = waiting.iter().map(|id| placer.pod(*id).clone()).collect();
        let item = |run: &[Pod]| {
            let (size, per_bin) = problem.footprint(placer, &run[0]);
            Item {
                size,
                count: run.len(),
                per_bin,
                allowed: nodes.iter().map(|node| placer.fits(&run[0], *node)).collect(),
            }
        };
        let items: Vec<_> = pods.chunk_by(|one, next| one.template == next.template).map(item).collect();
        let plan = fill_exactly(&rooms, &items);
        let is_packed = plan.is_some_and(|plan| waiting.iter().zip(plan).all(|(id, at)| self.place_on(*id, nodes[at])));
        if is_packed {
            self.control.commit();
        } else {
            self.control.rollback();
            (self.purchase, self.named) = (problem.catalog.nothing(), problem.catalog.nothing());
        }
        Ok(is_packed)
    }
}

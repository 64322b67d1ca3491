//! Packing as an autoscaler counts: each pod goes where the plan has it, if the filters agree.

use std::cmp::Reverse;

use super::Problem;
use super::demand::is_solitary;
use super::trial::Trial;
use crate::cluster::{NodeId, PodId};
use crate::control::Control;
use crate::error::Result;
use crate::model::Text;
use crate::plan::catalog::Purchase;
use crate::plan::packing::{Bin, Item, Size, fill_exactly};
use crate::plan::packing_config;

/// Up to so many pods, a purchase is packed by exhaustive search first.
const EXACT_PODS: usize = 40;

struct Packer<'a> {
    problem: &'a Problem<'a>,
    control: Control,
    purchase: Purchase,
    /// How many names each offer has given out, which counts the nodes that turned out not to be needed.
    named: Purchase,
}

impl Problem<'_> {
    /// Packs onto the nodes of `stock`, or without it buys as it goes.
    pub(super) fn packed(&self, stock: Option<&Purchase>) -> Result<Trial> {
        let mut control = Control::new(self.world, &self.quiet);
        control.policy.preempts = false;
        control.placer.store(packing_config(&self.world.snapshot));
        let mut packer =
            Packer { problem: self, control, purchase: self.catalog.nothing(), named: self.catalog.nothing() };
        packer.start_daemons()?;
        if !stock.map_or(Ok(false), |stock| packer.pack_exactly(stock))? {
            packer.fill();
            while packer.buy(stock)? {
                packer.fill();
            }
            packer.add_the_rest(stock.unwrap_or(&packer.purchase.clone()))?;
        }
        packer.control.settle()?;
        let placement = packer.control.into_placement()?;
        self.judged(packer.purchase, placement.world.with_config_of(self.world), placement.pods)
    }
}

impl Packer<'_> {
    fn start_daemons(&mut self) -> Result<()> {
        self.control.sync()?;
        let daemons: Vec<_> =
            self.control.pending().filter(|id| self.control.placer.pod(*id).pinned_to.is_some()).collect();
        daemons.into_iter().for_each(|id| _ = self.place(id));
        Ok(())
    }

    fn place(&mut self, id: PodId) -> bool {
        let pod = self.control.placer.pod(id).clone();
        let node = self.control.placer.skip(&pod).is_none().then(|| self.control.placer.choose(&pod)).flatten();
        node.map(|node| self.control.assume(id, node)).is_some()
    }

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
        let mut pods: Vec<_> = self.control.pending().filter(is_free).collect();
        pods.sort_by_cached_key(|id| Reverse(bulk(self.problem.size_of(placer.pod(*id).spec()))));
        pods
    }

    /// Puts whatever fits on the nodes that are there, each pod on the fullest.
    fn fill(&mut self) {
        self.waiting().into_iter().for_each(|id| _ = self.place(id));
    }

    fn add(&mut self, offer: usize) -> Result<NodeId> {
        self.named[offer] += 1;
        self.purchase[offer] += 1;
        self.control.put_node(self.problem.catalog.node(offer, self.named[offer] - 1))
    }

    fn add_the_rest(&mut self, stock: &Purchase) -> Result<()> {
        for (offer, count) in stock.iter().enumerate() {
            (self.purchase[offer]..*count).try_for_each(|_| self.add(offer).map(drop))?;
        }
        self.start_daemons()
    }

    /// Plans nodes for the pods that wait, and loads them. Says whether any took a pod.
    fn buy(&mut self, stock: Option<&Purchase>) -> Result<bool> {
        let problem = self.problem;
        let mut bins = problem.bins_left(&self.purchase);
        for (offer, count) in stock.into_iter().flatten().enumerate() {
            bins[offer] = Bin { family: offer, limit: count - self.purchase[offer], ..bins[offer].clone() };
        }
        for is_strict in [false, true] {
            let (waiting, placer) = (self.waiting(), &self.control.placer);
            let (pods, open) = (Vec::from_iter(waiting.iter().map(|id| placer.pod(*id))), vec![true; bins.len()]);
            let (items, members): (Vec<_>, Vec<_>) =
                problem.kinds(&mut problem.probe(placer, &self.named, &open)?, &pods, is_strict).into_iter().unzip();
            let loads = problem.loads(&bins, &items, &self.purchase);
            let nodes = loads.iter().map(|load| self.add(load.bin)).collect::<Result<Vec<_>>>()?;
            self.start_daemons()?;
            let mut is_used = vec![false; nodes.len()];
            for (kind, members) in members.iter().enumerate() {
                let shares: Vec<_> = loads
                    .iter()
                    .map(|load| load.items.iter().find(|(item, _)| *item == kind).map_or(0, |(_, count)| *count))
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
                self.control.remove_node(node).into_iter().for_each(|pod| self.control.purge(pod, Text::new()));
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
        let rooms: Vec<Size> = nodes
            .iter()
            .map(|id| problem.resources.iter().map(|name| placer.usage(*id).free(name)).collect())
            .collect();
        let pods: Vec<_> = waiting.iter().map(|id| placer.pod(*id).clone()).collect();
        let item = |run: &[crate::model::Pod]| Item {
            size: problem.size_of(run[0].spec()),
            count: run.len(),
            per_bin: if is_solitary(&run[0]) { 1 } else { usize::MAX },
            allowed: nodes.iter().map(|node| placer.fits(&run[0], *node)).collect(),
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

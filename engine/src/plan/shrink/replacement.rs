//! The cheapest fleet, buying as well as removing.
//!
//! `grow` says what it would buy if every node that may go were gone. Those nodes are added, and the old ones drained.

use std::collections::BTreeSet;

use super::drain::leavers;
use super::marks::Marks;
use super::removal::{Shrinkage, shrink, shrink_in_order, worth};
use crate::cluster::{NodeId, Snapshot};
use crate::control::catalog::{Catalog, Purchase, tidy};
use crate::control::{self, Control, Family, World, may_evict};
use crate::error::Result;
use crate::model::{Node, Text};
use crate::plan::cost::bill;
use crate::plan::goal::Goal;
use crate::plan::grow::{Fleet, Growth, grow};
use crate::runtime::Runtime;

/// How often more is bought for nodes whose drains found too little room.
const ROUNDS: usize = 2;

/// What the nodes that have a price cost, and what is bought.
pub struct Bill {
    pub catalog: Catalog,
    pub purchase: Purchase,
    pub before: f64,
    pub after: f64,
}

/// Removes only.
pub fn priced(world: &World, catalog: Catalog, goal: &Goal, runtime: &Runtime) -> Result<(Shrinkage, Bill)> {
    let shrinkage = shrink(world, goal, Some(&catalog), runtime)?;
    Ok(billed(world, Plan { shrinkage, purchase: catalog.nothing() }, catalog))
}

pub fn replace(world: &World, catalog: Catalog, goal: &Goal, runtime: &Runtime) -> Result<(Shrinkage, Bill)> {
    let shrinkage = shrink(world, goal, Some(&catalog), runtime)?;
    let mut best = Plan { shrinkage, purchase: catalog.nothing() };
    let replacer = Replacer { world, catalog: &catalog, goal, runtime };
    let placed = control::place(world.clone(), &Default::default(), runtime)?.world.snapshot;
    let (leaving, purchase) = replacer.afresh(&placed)?;
    let spared = replacer.sparing_the_same(&placed, leaving.clone(), purchase.clone());
    let starts = if spared.1 == purchase { vec![spared] } else { vec![spared, (leaving, purchase)] };
    'starts: for (leaving, mut purchase) in starts {
        for round in 0..=ROUNDS {
            let plan = replacer.attempt(&leaving, &purchase)?;
            let world = plan.shrinkage.world.clone();
            let stuck =
                BTreeSet::from_iter(leaving.iter().filter(|it| world.snapshot.find_node(it).is_some()).cloned());
            if plan.rank(&catalog) < best.rank(&catalog) {
                best = plan;
            }
            if stuck.is_empty() {
                break 'starts;
            }
            let more =
                (round < ROUNDS).then(|| replacer.growth(&world, &stuck, catalog.after(&purchase))).transpose()?;
            let Some(more) = more.filter(|more| more.nodes_added() > 0) else { break };
            purchase = catalog.sum(&purchase, more.purchase);
        }
    }
    Ok(billed(world, best, catalog))
}

struct Plan {
    shrinkage: Shrinkage,
    purchase: Purchase,
}

impl Plan {
    fn change_in_cost(&self, catalog: &Catalog) -> f64 {
        catalog.cost(&self.purchase)
            - self.shrinkage.remove.iter().filter_map(|(node, _)| catalog.price_of(node)).sum::<f64>()
    }

    /// A cluster that holds its pods comes before a cheaper one.
    fn rank(&self, catalog: &Catalog) -> (bool, f64) {
        (!self.shrinkage.was_sound, tidy(self.change_in_cost(catalog)))
    }
}

fn billed(world: &World, plan: Plan, catalog: Catalog) -> (Shrinkage, Bill) {
    let (change, Plan { mut shrinkage, purchase }) = (plan.change_in_cost(&catalog), plan);
    let warnings = &mut shrinkage.world.warnings;
    let before = bill(&world.snapshot, &catalog, warnings);
    catalog.warn(&purchase, &world.snapshot, warnings);
    (shrinkage, Bill { catalog, purchase, before, after: tidy(before + change).max(0.0) })
}

struct Replacer<'a> {
    world: &'a World,
    catalog: &'a Catalog,
    goal: &'a Goal,
    runtime: &'a Runtime,
}

impl Replacer<'_> {
    /// The nodes that cost something and may go, and what to buy in their place.
    fn afresh(&self, placed: &Snapshot) -> Result<(BTreeSet<Text>, Purchase)> {
        let marks = Marks::new(&self.world.snapshot);
        let may_go = |(id, node): &(NodeId, &std::sync::Arc<Node>)| {
            self.catalog.price_of(node).is_some_and(|price| price > 0.0)
                && marks.hold(placed, *id).is_none()
                && leavers(placed, *id).all(|pod| may_evict(placed, placed.pod(pod)).is_ok())
        };
        let mut leaving = BTreeSet::from_iter(placed.nodes().filter(may_go).map(|(_, node)| node.name.clone()));
        let growth = self.growth(self.world, &leaving, self.catalog.clone())?;
        // A pod that no new node can take keeps the one that it has.
        let families =
            BTreeSet::from_iter(growth.unfixable.iter().map(|(pod, _)| Family::of(&growth.world.snapshot, pod)));
        let homes =
            families.iter().flat_map(|family| family.pods(placed)).filter_map(|id| placed.pod(id).node.as_ref());
        let is_changed = homes.filter(|node| leaving.remove(*node)).count() > 0;
        let growth = if is_changed { self.growth(self.world, &leaving, self.catalog.clone())? } else { growth };
        Ok((leaving, growth.purchase))
    }

    fn growth(&self, world: &World, gone: &BTreeSet<Text>, mut catalog: Catalog) -> Result<Growth> {
        let mut control = Control::new(world, &self.runtime.nested());
        gone.iter().filter_map(|name| world.snapshot.find_node(name)).for_each(|node| control.delete_node(node));
        control.sync()?;
        catalog.name_nodes_for(&world.snapshot);
        grow(&control.world(), catalog, self.goal, Fleet::default(), self.runtime)
    }

    /// The same plan, in which no node is replaced by one just like it. The fullest are spared first.
    fn sparing_the_same(
        &self,
        placed: &Snapshot,
        mut leaving: BTreeSet<Text>,
        mut purchase: Purchase,
    ) -> (BTreeSet<Text>, Purchase) {
        let bought = Vec::from_iter(self.catalog.bought(&purchase).map(|(offer, _)| offer));
        for id in self.in_order(placed).into_iter().rev() {
            let node = placed.node(id);
            let is_the_same = |offer: &&usize| {
                let offer = &self.catalog.offers[**offer];
                (offer.template.node.instance_type(), offer.zone()) == (node.instance_type(), node.zone())
                    && self.catalog.price_of(node) <= Some(offer.price)
            };
            let twin = bought.iter().filter(is_the_same).find(|offer| purchase[**offer] > 0);
            if let Some(offer) = twin.filter(|_| leaving.remove(&node.name)) {
                purchase[*offer] -= 1;
            }
        }
        (leaving, purchase)
    }

    /// The input's own nodes, those that cost most for what they hold first.
    fn in_order(&self, placed: &Snapshot) -> Vec<NodeId> {
        let mut nodes =
            Vec::from_iter(self.world.snapshot.nodes().filter_map(|(_, node)| placed.find_node(&node.name)));
        nodes.sort_by_cached_key(|id| worth(placed, *id, Some(self.catalog)).to_bits());
        nodes
    }

    /// Adds the purchase, and drains first the nodes that it is to replace.
    fn attempt(&self, leaving: &BTreeSet<Text>, purchase: &Purchase) -> Result<Plan> {
        let world = self.world.with_nodes(&self.catalog.nodes(purchase))?;
        let shrinkage = shrink_in_order(&world, self.goal, self.runtime, |placed| {
            let mut nodes = self.in_order(placed);
            nodes.sort_by_key(|id| !leaving.contains(&placed.node(*id).name));
            nodes
        })?;
        Ok(Plan { shrinkage, purchase: purchase.clone() })
    }
}

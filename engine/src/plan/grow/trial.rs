//! One purchase put to the engine, and what to buy for whatever it leaves short.

use std::cmp::Reverse;

use super::{Goal, Problem};
use crate::cluster::Snapshot;
use crate::control::{Control, PodRecord, Status, World};
use crate::error::Result;
use crate::model::{Object, Pod, Text};
use crate::plan::catalog::Purchase;
use crate::plan::packing::{Bin, Constraint, Constraints, Item, Load, cover};
use crate::plan::survive::{Loss, after_loss, survive};

/// A round buys for the loss of this many domains, the worst first.
const LOSSES_PER_ROUND: usize = 3;

pub struct Trial {
    pub purchase: Purchase,
    pub world: World,
    /// Every pod that was placed, or is not.
    pub pods: Vec<PodRecord>,
    /// The losses that leave pods stranded, the worst first.
    losses: Vec<Loss>,
    /// How much more allocatable cpu and memory the reserve takes.
    pub deficit: [f64; 2],
}

impl Trial {
    fn unplaced(&self) -> impl Iterator<Item = &PodRecord> {
        self.pods.iter().filter(|record| !matches!(record.status, Status::Placed | Status::Removed))
    }

    pub fn lacks_reserve(&self) -> bool {
        self.deficit.iter().any(|short| *short > 0.0)
    }

    /// How far it is from the goal, which is all zeros.
    pub fn shortfall(&self) -> [usize; 3] {
        [
            self.unplaced().count(),
            self.losses.iter().map(|loss| loss.unschedulable.len()).sum(),
            self.lacks_reserve().into(),
        ]
    }

    pub fn unfixable(&self, goal: &Goal) -> Vec<(Pod, Text)> {
        let snapshot = &self.world.snapshot;
        let mut pods = Vec::from_iter(
            self.unplaced().map(|it| (it.pod(snapshot).clone(), it.message.clone().unwrap_or_default())),
        );
        let mut seen = ahash::AHashSet::new();
        for (test, loss) in goal.survive.iter().flat_map(|test| self.losses.iter().map(move |loss| (test, loss))) {
            for casualty in loss.workloads.iter().filter(|it| !it.ok && seen.insert(&it.family)) {
                let why = arcstr::format!(
                    "when {}={} is lost: {}",
                    test.by,
                    loss.domain,
                    casualty.reason.as_deref().unwrap_or_default()
                );
                pods.extend(casualty.family.pods(snapshot).first().map(|id| (snapshot.pod(*id).clone(), why)));
            }
        }
        pods
    }
}

impl Problem<'_> {
    /// Places the whole input with these nodes added. Nothing is preempted, since the point is to need no victim.
    pub(super) fn trial(&self, purchase: &Purchase) -> Result<Trial> {
        if self.goal.packs {
            return self.packed(Some(purchase));
        }
        let nodes = self.catalog.nodes(&self.catalog.nothing(), purchase).map(|(_, node)| Object::Node(node)).collect();
        let mut control = Control::new(&self.world.apply(nodes)?, &self.quiet);
        control.policy.preempts = false;
        control.settle()?;
        let placement = control.into_placement()?;
        self.judged(purchase.clone(), placement.world, placement.pods)
    }

    pub(super) fn judged(&self, purchase: Purchase, world: World, pods: Vec<PodRecord>) -> Result<Trial> {
        let snapshot = &world.snapshot;
        let test = self
            .goal
            .survive
            .as_ref()
            .filter(|test| snapshot.nodes().any(|(_, node)| node.labels.get(&test.by).is_some()));
        let mut losses = test.map(|test| survive(&world, test, &self.quiet)).transpose()?.unwrap_or_default();
        losses.retain(|loss| !loss.ok);
        for loss in
            losses.iter_mut().filter(|loss| loss.unschedulable.is_empty() && loss.nodes == snapshot.node_count())
        {
            // With every node down nothing is evicted, so no replacement shows how much is missing elsewhere.
            let pods = loss.workloads.iter().flat_map(|it| it.family.pods(snapshot));
            loss.unschedulable = pods.map(|id| Pod { node: None, ..snapshot.pod(id).clone() }).collect();
        }
        losses.sort_by_key(|loss| Reverse(loss.unschedulable.len()));
        let open = || {
            snapshot
                .nodes()
                .filter(|(_, node)| !node.unschedulable && !node.is_control_plane())
                .map(|(id, _)| &snapshot.usage(id).load)
        };
        let short = |at: usize| {
            open()
                .map(|load| load.requested[at] as f64 / (1.0 - self.goal.reserve) - load.allocatable[at] as f64)
                .sum::<f64>()
        };
        let deficit = [0, 1].map(|at| if self.goal.reserve > 0.0 { short(at) - 1e-3 } else { 0.0 });
        Ok(Trial { purchase, world, pods, losses, deficit })
    }

    /// A larger purchase that should make up the trial's shortfall. It is the same one if no node would help.
    pub(super) fn enlarged(&self, trial: &Trial, is_strict: bool) -> Result<Purchase> {
        let (snapshot, every) = (&trial.world.snapshot, vec![true; self.bins.len()]);
        // A StatefulSet's pods behind one that does not fit need room too.
        let waits =
            |it: &&PodRecord| it.status == Status::Unschedulable || (it.status == Status::Skipped && it.id().is_none());
        let pods: Vec<_> = trial.unplaced().filter(waits).map(|record| record.pod(snapshot)).collect();
        let mut purchase = self.covering(snapshot, &trial.purchase, &pods, &every, is_strict)?;
        let is_placed = purchase == trial.purchase;
        for (test, loss) in self
            .goal
            .survive
            .iter()
            .filter(|_| is_placed)
            .flat_map(|test| trial.losses.iter().map(move |loss| (test, loss)))
            .take(LOSSES_PER_ROUND)
        {
            let open: Vec<_> = self
                .catalog
                .offers
                .iter()
                .map(|offer| offer.like.labels.get(&test.by) != Some(&loss.domain) || offer.like.name == loss.domain)
                .collect();
            let after = after_loss(&trial.world, test, &loss.domain, &self.quiet)?;
            let own = self.covering(&after, &trial.purchase, &Vec::from_iter(&loss.unschedulable), &open, is_strict)?;
            purchase =
                self.catalog.sum(&purchase, own.iter().zip(&purchase).map(|(own, held)| own.saturating_sub(*held)));
        }
        if purchase == trial.purchase && trial.lacks_reserve() {
            let bins = self.bins_left(&purchase);
            let needs = Constraints::new(
                &bins,
                [0, 1].map(|at| Constraint { supply: self.reserve_supply(at), wanted: trial.deficit[at] }),
            );
            purchase = self.catalog.sum(&purchase, needs.rounded_up());
        }
        Ok(purchase)
    }

    /// What one node of each offer does for the reserve of cpu or memory, its DaemonSets' own reserve aside.
    pub(super) fn reserve_supply(&self, at: usize) -> Vec<f64> {
        let whole = self.catalog.offers.iter().map(|offer| offer.like.allocatable.amount(&self.resources[at]) as f64);
        whole
            .zip(&self.bins)
            .map(|(whole, bin)| whole - (whole - bin.room[at] as f64) / (1.0 - self.goal.reserve))
            .collect()
    }

    fn covering(
        &self,
        snapshot: &Snapshot,
        owned: &Purchase,
        pods: &[&Pod],
        open: &[bool],
        is_strict: bool,
    ) -> Result<Purchase> {
        let unused = owned.iter().map(|count| count + self.world.snapshot.pod_count() + pods.len()).collect();
        let items: Vec<_> = self
            .kinds(&mut self.probe(snapshot, &unused, open)?, pods, is_strict)
            .into_iter()
            .map(|(item, _)| item)
            .collect();
        let mut purchase = owned.clone();
        self.loads(&self.bins_left(owned), &items, owned).iter().for_each(|load| purchase[load.bin] += 1);
        Ok(purchase)
    }

    pub(super) fn bins_left(&self, owned: &Purchase) -> Vec<Bin> {
        self.bins
            .iter()
            .enumerate()
            .map(|(offer, bin)| Bin { limit: self.catalog.left(offer, owned), ..bin.clone() })
            .collect()
    }

    /// What to put on each new node. Nodes of one type take turns among its zones, the one with the fewest first.
    pub(super) fn loads(&self, bins: &[Bin], items: &[Item], owned: &Purchase) -> Vec<Load> {
        let (offers, mut loads) = (&self.catalog.offers, Vec::new());
        let mut by_zone = ahash::AHashMap::<_, usize>::new();
        offers.iter().zip(owned).for_each(|(offer, count)| *by_zone.entry(offer.zone()).or_default() += count);
        for (load, copies) in cover(bins, items) {
            let is_alike = |other: &usize| {
                bins[*other].family == bins[load.bin].family && load.suits(*other, &bins[*other], items)
            };
            let choices: Vec<_> = self.catalog.relatives(load.bin).filter(is_alike).collect();
            for _ in 0..copies {
                let bin =
                    choices.iter().copied().min_by_key(|offer| by_zone[&offers[*offer].zone()]).unwrap_or(load.bin);
                *by_zone.entry(offers[bin].zone()).or_default() += 1;
                loads.push(Load { bin, ..load.clone() });
            }
        }
        loads
    }
}

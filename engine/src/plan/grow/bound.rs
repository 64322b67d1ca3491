//! What any purchase must supply, if it is to hold the pods that a known answer holds.
//!
//! Every condition here is necessary, so the cheapest way to meet them all is a true lower bound on the cost.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use ahash::AHashMap;

use super::Problem;
use super::demand::{bare, is_solitary, node_rules};
use super::trial::Trial;
use crate::cluster::Draft;
use crate::control::Status;
use crate::error::Result;
use crate::model::Pod;
use crate::plan::packing::{Constraint, Constraints, Size, take, times};
use crate::schedule::Placer;

/// The most sets of node rules, and the most sizes in each, that get conditions of their own.
const MOST_CLASSES: usize = 12;
const MOST_SIZES: usize = 8;

/// Pods, and the places that any of them may use: first the offers, then the nodes that are there already.
struct Class {
    usable: Vec<bool>,
    sizes: BTreeMap<Size, usize>,
    /// The most replicas of one template that each need a node of their own.
    solitary: usize,
}

impl Class {
    /// Together with every other class that has no place beyond this one's.
    fn with_rivals(&self, classes: &[Self]) -> Self {
        let is_confined = |other: &&Self| other.usable.iter().zip(&self.usable).all(|(theirs, ours)| theirs <= ours);
        let mut sizes = BTreeMap::new();
        for (size, count) in classes.iter().filter(is_confined).flat_map(|other| &other.sizes) {
            *sizes.entry(size.clone()).or_default() += count;
        }
        Self { usable: self.usable.clone(), sizes, solitary: self.solitary }
    }
}

impl Problem<'_> {
    pub(super) fn constraints(&self, answer: &Trial) -> Result<Constraints<'_>> {
        let snapshot = &answer.world.snapshot;
        let placed =
            answer.pods.iter().filter(|record| record.status == Status::Placed).map(|record| record.pod(snapshot));
        let pods: Vec<_> = placed.filter(|pod| pod.pinned_to.is_none()).collect();

        // The room that the cluster's own nodes have without these pods.
        let own = || self.world.snapshot.nodes().map(|(_, node)| node);
        let free = |id| self.resources.iter().map(|name| snapshot.usage(id).free(name)).collect::<Size>();
        let mut rooms: AHashMap<_, _> =
            own().filter_map(|node| Some((&node.name, free(snapshot.find_node(&node.name)?)))).collect();
        for pod in &pods {
            pod.node
                .as_ref()
                .and_then(|name| rooms.get_mut(name))
                .into_iter()
                .for_each(|room| take(room, &self.size_of(pod.spec()), -1));
        }
        let rooms: Vec<Size> =
            self.bins.iter().map(|bin| bin.room.clone()).chain(own().map(|node| rooms[&node.name].clone())).collect();

        let mut constraints = Vec::new();
        for class in self.classes(&pods)? {
            let mut require = |wanted: f64, worth: &dyn Fn(&Size) -> f64| {
                let mut supply: Vec<_> = rooms
                    .iter()
                    .zip(&class.usable)
                    .map(|(room, is_usable)| if *is_usable { worth(room) } else { 0.0 })
                    .collect();
                let held: f64 = supply.drain(self.bins.len()..).sum();
                constraints.push(Constraint { supply, wanted: wanted - held });
            };
            for at in 0..self.resources.len() {
                require(class.sizes.iter().map(|(size, count)| size[at] as f64 * *count as f64).sum(), &|room| {
                    room[at].max(0) as f64
                });
            }
            require(class.solitary as f64, &|_| 1.0);
            for size in class.sizes.keys().rev().take(MOST_SIZES) {
                let no_smaller =
                    class.sizes.iter().filter(|(other, _)| other.iter().zip(size).all(|(other, size)| other >= size));
                require(no_smaller.map(|(_, count)| *count as f64).sum(), &|room| times(size, room) as f64);
            }
        }
        for at in (0..2).filter(|_| {
            self.goal.reserve > 0.0
                && !answer.lacks_reserve()
                && own().all(|node| !node.unschedulable && !node.is_control_plane())
        }) {
            let supply = self.reserve_supply(at);
            let bought: f64 = supply.iter().zip(&answer.purchase).map(|(supply, count)| supply * *count as f64).sum();
            constraints.push(Constraint { supply, wanted: bought + answer.deficit[at] });
        }
        Ok(Constraints::new(&self.bins, constraints))
    }

    /// The largest groups of pods that have the same node rules, and all pods together.
    fn classes(&self, pods: &[&Pod]) -> Result<Vec<Class>> {
        let mut draft = Draft::default();
        draft.store(self.world.snapshot.scheduler_config().clone());
        let offered = (0..self.bins.len()).map(|offer| self.catalog.node(offer, 0));
        let all = offered.chain(self.world.snapshot.nodes().map(|(_, node)| node.clone()));
        let nodes = all.map(|node| draft.put_node(node)).collect::<Result<Vec<_>>>()?;
        let mut placer = Placer::new(draft.into_snapshot(), &self.quiet);

        let mut whole = Class { usable: vec![false; nodes.len()], sizes: BTreeMap::new(), solitary: 0 };
        let (mut classes, mut positions) = (Vec::new(), AHashMap::new());
        for run in pods.chunk_by(|one, next| std::sync::Arc::ptr_eq(&one.template, &next.template)) {
            let position = *positions.entry(node_rules(run[0].rules())).or_insert_with(|| {
                let mut usable = vec![false; nodes.len()];
                // The draft was empty, so its ids are the nodes' positions.
                placer
                    .feasible(&bare(run[0]))
                    .into_iter()
                    .for_each(|id| (usable[id.index()], whole.usable[id.index()]) = (true, true));
                classes.push(Class { usable, sizes: BTreeMap::new(), solitary: 0 });
                classes.len() - 1
            });
            for class in [&mut classes[position], &mut whole] {
                *class.sizes.entry(self.size_of(run[0].spec())).or_default() += run.len();
                class.solitary = class.solitary.max(if is_solitary(run[0]) { run.len() } else { 0 });
            }
        }
        classes.sort_by_key(|class| Reverse(class.sizes.values().sum::<usize>()));
        classes.truncate(if classes.len() > 1 { MOST_CLASSES } else { 0 });
        Ok(classes.iter().map(|class| class.with_rivals(&classes)).chain([whole]).collect())
    }
}

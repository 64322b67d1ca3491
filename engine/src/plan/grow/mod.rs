//! Which nodes should be added, as cheaply as can be found?
//!
//! Bin packing on bare numbers proposes a purchase, and the engine places the whole cluster with it. What is left over
//! is packed again until nothing is. The rest of the effort goes on cheaper purchases, each confirmed in the same way.

mod bound;
mod demand;
mod pack;
mod search;
mod trial;

use super::catalog::{Catalog, Purchase};
use super::packing::Bin;
use super::survive::{Test, domains};
use crate::control::{Control, World};
use crate::error::{Error, Result};
use crate::model::{Pod, Request, Text, names};
use crate::runtime::Runtime;

/// What must hold besides every pod having a node.
#[derive(Clone, Default)]
pub struct Goal {
    pub survive: Option<Test>,
    /// The share of cpu and of memory to keep free.
    pub reserve: f64,
    /// Pods go wherever packs best, as opposed to where the cluster's profile sends them.
    pub packs: bool,
}

pub struct Growth {
    /// With the nodes added and the pods placed.
    pub world: World,
    pub catalog: Catalog,
    pub purchase: Purchase,
    pub lower_bound: f64,
    /// The pods that no node would help, each with why.
    pub unfixable: Vec<(Pod, Text)>,
    /// No purchase that was found keeps the reserve.
    pub lacks_reserve: bool,
}

struct Problem<'a> {
    world: &'a World,
    catalog: &'a Catalog,
    goal: &'a Goal,
    /// What each position in a `Size` is of.
    resources: Vec<Text>,
    /// One for each offer, with the room that its DaemonSets leave.
    bins: Vec<Bin>,
    runtime: &'a Runtime,
    /// The same without progress, for single placements.
    quiet: Runtime,
}

pub fn grow(world: &World, catalog: Catalog, goal: &Goal, runtime: &Runtime) -> Result<Growth> {
    if !(0.0..1.0).contains(&goal.reserve) {
        return Err(Error::usage("the reserve must be from 0% up to, but not including, 100%"));
    }
    let problem = Problem::new(world, &catalog, goal, runtime)?;
    let first = problem.first_answer()?;
    let constraints = problem.constraints(&first)?;
    let best = problem.improve(first, &constraints)?;
    // Where some pods stay out, the best answer may hold others than the first did.
    let lower_bound = problem.constraints(&best)?.least_cost();
    let unfixable = best.unfixable(goal);
    Ok(Growth {
        lacks_reserve: best.lacks_reserve(),
        world: best.world,
        purchase: best.purchase,
        lower_bound,
        unfixable,
        catalog: catalog.clone(),
    })
}

impl<'a> Problem<'a> {
    fn new(world: &'a World, catalog: &'a Catalog, goal: &'a Goal, runtime: &'a Runtime) -> Result<Self> {
        // One node of each offer, with its DaemonSet pods and nothing else, shows how much room that offer has.
        let mut control = Control::new(world, &runtime.nested());
        control.start_afresh();
        control.policy.preempts = false;
        let probes = (0..catalog.offers.len())
            .map(|offer| control.put_node(catalog.node(offer, 0)))
            .collect::<Result<Vec<_>>>()?;
        control.settle()?;
        let placer = &control.placer;
        goal.survive.iter().try_for_each(|test| domains(placer, &test.by).map(drop))?;

        let mut resources = placer.resources();
        let templates = placer
            .workloads()
            .map(|it| &it.template)
            .chain(placer.pending().into_iter().map(|id| &placer.pod(id).template));
        let named = |template: &std::sync::Arc<crate::model::PodTemplate>| {
            Request::of(&crate::admission::defaulted(template).spec).others
        };
        let asked: ahash::AHashSet<_> = templates.flat_map(named).map(|(name, _)| name).collect();
        resources.retain(|name| asked.contains(name) || [names::CPU, names::MEMORY, names::PODS].contains(name));
        let crowded: Vec<_> =
            control.pending().filter_map(|id| placer.find_node(placer.pod(id).pinned_to.as_ref()?)).collect();
        let bin = |(offer, node): (&super::catalog::Offer, &crate::cluster::NodeId)| {
            let room = resources
                .iter()
                .map(|name| if crowded.contains(node) { 0 } else { placer.usage(*node).free(name).max(0) });
            Bin { price: offer.price, room: room.collect(), family: offer.family, limit: offer.limit }
        };
        let bins = catalog.offers.iter().zip(&probes).map(bin).collect();
        Ok(Self { world, catalog, goal, resources, bins, runtime, quiet: Runtime { monitor: None, ..runtime.clone() } })
    }
}

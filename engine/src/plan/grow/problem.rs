//! What a search for nodes is given: the cluster, the goal, and each offer as a bin.

use std::collections::BTreeSet;
use std::sync::Arc;

use ahash::{AHashMap, AHashSet};

use super::fleet::Fleet;
use super::probe::Probe;
use crate::admission::defaulted;
use crate::cluster::{NodeId, Snapshot};
use crate::control::catalog::{Catalog, Purchase};
use crate::control::{Control, DaemonPods, NodeTemplate, World};
use crate::error::Result;
use crate::model::{Pod, Text, names};
use crate::plan::goal::Goal;
use crate::plan::packing::{Bin, Item, Load, Size, cover};
use crate::rules;
use crate::runtime::Runtime;
use crate::schedule::Placer;

pub struct Problem<'a> {
    pub world: &'a World,
    /// Its cluster once the controllers have made their pods, and before any is placed.
    pub created: Snapshot,
    pub catalog: Catalog,
    pub goal: &'a Goal,
    pub fleet: Fleet,
    /// What each position in a `Size` is of.
    pub resources: Vec<Text>,
    /// One for each offer, with the room that its own pods leave.
    pub bins: Vec<Bin>,
    /// Each offer with its DaemonSet pods.
    pub whole: Vec<Arc<NodeTemplate>>,
    /// For each offer that cannot run its own pods, why not. Such a node is never bought.
    pub flaws: Vec<Option<Text>>,
    /// The offers that bin packing may choose, which are all of them unless the types must be few.
    pub open: Vec<bool>,
    /// The offers that are preferred, once smaller ones have turned out to pack badly.
    pub roomy: Option<Vec<bool>>,
    /// DaemonSet pods are placed before all others, as opposed to in their turn.
    pub daemons_go_first: bool,
    pub runtime: &'a Runtime,
    /// The same without progress, for single placements.
    pub quiet: Runtime,
}

impl<'a> Problem<'a> {
    pub fn new(world: &'a World, catalog: Catalog, goal: &'a Goal, fleet: Fleet, runtime: &'a Runtime) -> Result<Self> {
        let mut placer = Placer::new(world.snapshot.clone(), &runtime.nested());
        let offers = catalog.offers.iter().enumerate();
        let nodes = offers.map(|(index, offer)| offer.template.put_in(&mut placer, &catalog.name(index, 0)));
        let (nodes, daemons) = (nodes.collect::<Result<Vec<_>>>()?, DaemonPods::of(&world.snapshot));
        goal.check_label(&placer)?;
        let flaws = start(&mut placer, &daemons, &nodes)?;

        let mut control = Control::new(world, &runtime.nested());
        control.sync()?;
        let created = control.placer.snapshot();
        let (resources, stock) = (resources_in_play(Placer::new(created.clone(), runtime)), catalog.stock(&[]));
        let bins = catalog.offers.iter().enumerate().map(|(index, offer)| {
            let room =
                |name: &Text| if flaws[index].is_some() { 0 } else { rules::free(&placer, nodes[index], name).max(0) };
            Bin {
                price: offer.price,
                room: resources.iter().map(room).collect(),
                family: offer.family,
                limit: stock.left(index),
            }
        });
        let whole =
            catalog.offers.iter().map(|it| Arc::new(NodeTemplate::clone(&it.template).with_daemon_pods(&daemons)));
        Ok(Self {
            world,
            created,
            goal,
            fleet,
            bins: bins.collect(),
            resources,
            whole: whole.collect(),
            open: vec![true; flaws.len()],
            flaws,
            catalog,
            roomy: None,
            daemons_go_first: false,
            runtime,
            quiet: Runtime { monitor: None, ..runtime.clone() },
        })
    }

    /// The same with only some of the offers, which must be given in order.
    pub fn only(&self, offers: &[usize]) -> Self {
        let catalog = self.catalog.only(offers);
        let bins =
            offers.iter().zip(&catalog.offers).map(|(old, new)| Bin { family: new.family, ..self.bins[*old].clone() });
        Self {
            bins: bins.collect(),
            catalog,
            created: self.created.clone(),
            resources: self.resources.clone(),
            whole: offers.iter().map(|offer| self.whole[*offer].clone()).collect(),
            flaws: offers.iter().map(|offer| self.flaws[*offer].clone()).collect(),
            open: vec![true; offers.len()],
            roomy: None,
            quiet: self.quiet.clone(),
            ..*self
        }
    }

    pub fn placer(&self, snapshot: &Snapshot) -> Placer {
        Placer::new(snapshot.clone(), &self.quiet)
    }

    /// What a pod of the placer's cluster takes of a node, and how many of its replicas can share one.
    pub fn footprint(&self, placer: &mut Placer, pod: &Pod) -> (Size, usize) {
        let footprint = placer.footprint(pod);
        let size = self.resources.iter().map(|name| footprint.get(name));
        (size.collect(), if footprint.is_one_per_node { 1 } else { usize::MAX })
    }

    /// What a node has left.
    pub fn room(&self, snapshot: &Snapshot, node: NodeId) -> Size {
        self.resources.iter().map(|name| rules::free(snapshot, node, name)).collect()
    }

    /// A pod of some trial as it was before that trial bound it and its claims.
    pub fn as_created<'p>(&'p self, pod: &'p Pod) -> &'p Pod {
        self.created.find_pod(pod.namespace(), &pod.name).map_or(pod, |id| self.created.pod(id))
    }

    /// The offers outside a domain that is lost. A node inside would bring it back to life.
    pub fn outside(&self, key: &Text, domain: &Text) -> Vec<bool> {
        self.whole.iter().map(|it| it.is_own_label(key) || it.node.labels.get(key) != Some(domain)).collect()
    }

    /// With a node of each offer that is `open`.
    pub fn probe(&self, snapshot: &Snapshot, open: &[bool]) -> Result<Probe> {
        let mut placer = self.placer(snapshot);
        // No purchase is so large as to have a node of that number.
        let mut put = |offer: usize| self.whole[offer].put_in(&mut placer, &self.catalog.name(offer, usize::MAX));
        let nodes = (0..open.len()).map(|offer| open[offer].then(|| put(offer)).transpose()).collect::<Result<_>>()?;
        Ok(Probe::new(placer, nodes))
    }

    /// What one node of each offer does for the reserve of cpu or memory, the reserve for its own pods aside.
    pub fn reserve_supply(&self, at: usize) -> Vec<f64> {
        let sizes = self.whole.iter().map(|template| template.node.allocatable.amount(&self.resources[at]) as f64);
        let supply = |(size, bin): (f64, &Bin)| size - (size - bin.room[at] as f64) / (1.0 - self.goal.reserve);
        sizes.zip(&self.bins).map(supply).collect()
    }

    pub fn bins_left(&self, owned: &Purchase) -> Vec<Bin> {
        let stock = self.catalog.stock(owned);
        self.bins.iter().enumerate().map(|(offer, bin)| Bin { limit: stock.left(offer), ..bin.clone() }).collect()
    }

    /// What to put on each new node. Nodes of one type take turns among its zones, the one with the fewest first.
    pub fn loads(&self, bins: &[Bin], items: &[Item], owned: &Purchase) -> Vec<Load> {
        let (offers, mut loads, mut stock) = (&self.catalog.offers, Vec::new(), self.catalog.stock(owned));
        let mut by_zone = AHashMap::<_, usize>::new();
        offers.iter().zip(owned).for_each(|(offer, count)| *by_zone.entry(offer.zone()).or_default() += count);
        for (load, copies) in cover(bins, items) {
            let is_alike = |other: &usize| {
                bins[*other].family == bins[load.bin].family && load.suits(*other, &bins[*other], items)
            };
            let choices: Vec<_> = self.catalog.relatives(load.bin).filter(is_alike).collect();
            for _ in 0..stock.take(load.bin, copies) {
                let bin =
                    choices.iter().copied().min_by_key(|offer| by_zone[&offers[*offer].zone()]).unwrap_or(load.bin);
                *by_zone.entry(offers[bin].zone()).or_default() += 1;
                loads.push(Load { bin, ..load.clone() });
            }
        }
        loads
    }
}

/// Gives new nodes their DaemonSet pods. The answer for each is why it cannot run one of its own pods, if so.
fn start(placer: &mut Placer, daemons: &DaemonPods, ids: &[NodeId]) -> Result<Vec<Option<Text>>> {
    let overfull = |id: &NodeId| {
        let usage = placer.usage(*id);
        let mut resources =
            [names::CPU, names::MEMORY, names::PODS].into_iter().chain(usage.other_resources().cloned());
        resources
            .find(|name| usage.free(name) < 0)
            .map(|name| arcstr::format!("has too little {name} for the pods that it starts with"))
    };
    let mut flaws = Vec::from_iter(ids.iter().map(overfull));
    let nodes = Vec::from_iter(ids.iter().map(|id| placer.node(*id).clone()));
    for (at, pod) in daemons.for_nodes(&nodes) {
        if placer.fits(&Pod { node: None, ..pod.clone() }, ids[at]) {
            placer.put_pod(pod)?;
        } else {
            let owner = pod.owner().map_or("", |owner| &owner.name);
            flaws[at].get_or_insert_with(|| arcstr::format!("cannot run the DaemonSet {}/{owner}", pod.namespace()));
        }
    }
    Ok(flaws)
}

/// Cpu, memory and pods, and whatever else the rules count for some pod that may have to be placed.
fn resources_in_play(mut placer: Placer) -> Vec<Text> {
    let (snapshot, mut seen, mut asked) = (placer.snapshot(), AHashSet::new(), BTreeSet::new());
    let future = snapshot.workloads().map(|workload| Pod::new("", Arc::new(defaulted(&workload.template))));
    let present = snapshot.pods().map(|(_, pod)| pod).filter(|pod| seen.insert(Arc::as_ptr(&pod.template)));
    let mut note = |pod: &Pod| asked.extend(placer.footprint(pod).amounts().map(|(name, _)| name.clone()));
    present.for_each(&mut note);
    future.for_each(|pod| note(&pod));
    let main = [names::CPU, names::MEMORY, names::PODS];
    asked.retain(|name| !main.contains(name));
    main.into_iter().chain(asked).collect()
}

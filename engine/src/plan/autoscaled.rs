//! What would an autoscaler add, and what would it remove?

use std::sync::Arc;

use ahash::AHashMap;

use crate::cluster::Snapshot;
use crate::control::World;
use crate::control::catalog::{Catalog, tidy};
use crate::error::Result;
use crate::model::{Node, Pod, Text};
use crate::runtime::Runtime;
use crate::simulate::{EventType, Scaling, Settings, Time, simulate};

/// An autoscaler that has not come to rest by then may start to remove no more nodes.
const PATIENCE: Time = Time::from_hours(24);

/// The cluster once the autoscaler has left it alone. Without prices each node costs 1.
pub struct Autoscaled {
    pub world: World,
    /// Each with its price.
    pub added: Vec<(Arc<Node>, f64)>,
    /// In the order that they went, each with the number of pods that it lost.
    pub removed: Vec<(Arc<Node>, usize)>,
    /// The other nodes of the input, each with its reason.
    pub kept: Vec<(Text, Text)>,
    pub unplaced: Vec<(Pod, Text)>,
    /// Of all the nodes, before and after.
    pub costs: [f64; 2],
    pub is_priced: bool,
    pub duration: Time,
}

impl Autoscaled {
    pub fn cost_added(&self) -> f64 {
        tidy(self.added.iter().fold(0.0, |sum, (_, price)| sum + price))
    }
}

pub fn autoscale(world: &World, mut scaling: Scaling, removes: bool, runtime: &Runtime) -> Result<Autoscaled> {
    (scaling.removes_until, scaling.explains) = (if removes { PATIENCE } else { Time::ZERO }, removes);
    let timeline = simulate(world, Vec::new(), Settings::TO_REST, &scaling, runtime)?;
    let (before, after, events) = (&world.snapshot, &timeline.world.snapshot, &timeline.history.events);
    let mut evictions = AHashMap::<_, usize>::new();
    events
        .iter()
        .filter(|it| it.kind == EventType::Evicted)
        .for_each(|it| *evictions.entry(&it.node).or_default() += 1);
    let removed = events.iter().filter(|it| it.kind == EventType::NodeRemoved).filter_map(|event| {
        Some((
            before.node(before.find_node(event.node.as_ref()?)?).clone(),
            evictions.get(&event.node).copied().unwrap_or(0),
        ))
    });
    let added = after.nodes().filter(|(_, node)| before.find_node(&node.name).is_none());
    let unplaced = timeline.unplaced.iter().filter(|record| record.fails || !removes);
    let cost = |all: &Snapshot| tidy(all.nodes().fold(0.0, |sum, (_, node)| sum + price(&scaling.catalog, node)));
    Ok(Autoscaled {
        added: added.map(|(_, node)| (node.clone(), price(&scaling.catalog, node))).collect(),
        removed: removed.collect(),
        kept: timeline.outcome.holds.iter().filter(|(name, _)| before.find_node(name).is_some()).cloned().collect(),
        unplaced: unplaced.map(|it| (it.pod(after).clone(), it.message().cloned().unwrap_or_default())).collect(),
        costs: [before, after].map(cost),
        is_priced: scaling.catalog.has_prices(),
        duration: timeline.end,
        world: timeline.world.clone(),
    })
}

fn price(catalog: &Catalog, node: &Node) -> f64 {
    if catalog.has_prices() { catalog.price_of(node).unwrap_or(0.0) } else { 1.0 }
}

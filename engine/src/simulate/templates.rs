//! The new nodes that `add` and `upgrade` name.

use std::sync::Arc;

use super::timed::TimedCluster;
use crate::cluster::{NodeId, Snapshot};
use crate::control::NodeTemplate;
use crate::control::catalog::{Catalog, Offer};
use crate::error::{Error, Result};
use crate::input::likely;
use crate::model::{Node, Text, names};

/// Copies of a node, which may have gone, or nodes of a type in each zone that has it.
pub fn named(
    cluster: &TimedCluster,
    catalog: &Catalog,
    name: &Text,
    zone: Option<&Text>,
) -> Result<Vec<Arc<NodeTemplate>>> {
    let known = || [Some(&**cluster.placer), cluster.history.start.as_ref()].into_iter().flatten();
    let copy = |snapshot: &Snapshot, id: NodeId| {
        let mut template = NodeTemplate::copying(snapshot, id, &[]);
        zone.into_iter().for_each(|zone| template.move_to(&names::ZONE, zone));
        vec![Arc::new(template)]
    };
    if let Some(copy) = known().find_map(|snapshot| Some(copy(snapshot, snapshot.find_node(name)?))) {
        return Ok(copy);
    }
    let offers = || catalog.offers.iter().filter(|offer| offer.kind.eq_ignore_ascii_case(name));
    let in_zone = || offers().filter(|offer| zone.is_none() || offer.zone().is_none() || offer.zone() == zone);
    if let Some(first) = in_zone().min_by_key(|offer| offer.is_spot()) {
        let zoned = |offer: &Offer| {
            let mut template = offer.template.clone();
            zone.filter(|_| offer.zone().is_none())
                .inspect(|zone| Arc::make_mut(&mut template).move_to(&names::ZONE, zone));
            template
        };
        return Ok(in_zone().filter(|offer| offer.family == first.family).map(zoned).collect());
    }
    if let Some(zone) = zone.filter(|_| offers().next().is_some()) {
        return Err(Error::usage(format!("the type {name} is not on offer in {zone:.100}")));
    }
    let is_of_type = |node: &Node| node.instance_type().is_some_and(|it| it.eq_ignore_ascii_case(name));
    let peer = known().find_map(|all| Some(copy(all, all.nodes().find(|(_, node)| is_of_type(node))?.0)));
    peer.ok_or_else(|| {
        let nodes = cluster.placer.nodes().flat_map(|(_, node)| [Some(&node.name), node.instance_type()]).flatten();
        let meant = likely(name, nodes.chain(catalog.offers.iter().map(|offer| &offer.kind)).map(Text::as_str));
        let hint =
            meant.map_or("give --catalog for a type that no node has".into(), |it| format!("did you mean {it}?"));
        Error::usage(format!("there is no node or type {name:.100}; {hint}"))
    })
}

/// What takes a node's place in its pool and zone: its like, or else one of the type `to`.
pub fn successor(
    cluster: &TimedCluster,
    catalog: &Catalog,
    node: NodeId,
    to: Option<&Text>,
) -> Result<Arc<NodeTemplate>> {
    let own = NodeTemplate::copying(&cluster.placer, node, &[]);
    let Some(to) = to else { return Ok(Arc::new(own)) };
    let mut new = named(cluster, catalog, to, own.node.zone())?.swap_remove(0);
    let (old, node) = (own.node, &mut Arc::make_mut(&mut new).node);
    let is_of_pool = |key: &Text| names::POOL_LABELS.contains(&key.as_str()) && *key != names::INSTANCE_TYPE;
    let of_pool = old.labels.entries().iter().filter(|(key, _)| is_of_pool(key));
    node.labels = old.labels.with(node.labels.entries().iter().chain(of_pool).cloned());
    node.taints.retain(|taint| old.taints.iter().all(|held| held.key != taint.key));
    node.taints.extend(old.taints);
    Ok(new)
}

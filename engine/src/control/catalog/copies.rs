//! The catalog of a cluster that comes without one: more of what it has.

use std::collections::{BTreeMap, BTreeSet};

use ahash::AHashSet;

use super::cloud::spot_keys;
use super::offers::{Catalog, Offer};
use super::pools::{Known, Pool};
use super::selected;
use crate::cluster::{NodeId, Snapshot};
use crate::control::node_template::{NodeTemplate, Workers, lasting_taints};
use crate::error::{Result, Warnings};
use crate::model::{Node, NodePool, Taint, Text, names};
use crate::rules::RuleId;

/// Nodes of one type differ by up to this share in memory and disk.
const VARIATION: f64 = 0.02;

/// What nodes must agree in to be of one kind, besides their size.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Traits<'a> {
    labels: Vec<Option<&'a Text>>,
    taints: BTreeSet<&'a Taint>,
    /// How many devices of its own it has, and how many of them each selector picks.
    devices: Vec<usize>,
}

/// Offers each kind of worker that the cluster has, in the zones where it has it. With no prices, each costs 1.
pub fn offer_copies(catalog: &mut Catalog, snapshot: &Snapshot, pools: &[Pool], warnings: &mut Warnings) -> Result<()> {
    let keys = snapshot.nodes().flat_map(|(_, node)| node.labels.iter().map(|(key, _)| key.clone()));
    let (required_by_pods, has_pools) = (selected::requirements(snapshot), snapshot.count::<NodePool>() > 0);
    let known = Known { keys: keys.filter(|_| has_pools).collect(), required_by_pods: &required_by_pods };
    let mut taken = AHashSet::new();
    let read = required_by_pods.iter().map(|it| it.key.clone()).chain(selected::topology_keys(snapshot));
    let held = snapshot.nodes().flat_map(|(_, node)| node.labels.iter().map(|(key, _)| key));
    let read = read.chain(held.filter(|key| RuleId::ALL.iter().any(|rule| rule.reads_label(key))).cloned());
    for kind in kinds(snapshot, read) {
        let first = snapshot.node(kind[0]);
        let pool = names::POOL_LABELS.iter().find_map(|key| first.labels.get(key));
        let name =
            first.instance_type().into_iter().chain(pool).find(|name| taken.insert(*name)).unwrap_or(&first.name);
        let Some(price) = catalog.price_of(first).or(catalog.prices.is_empty().then_some(1.0)) else {
            warnings.raise("no-price", name, || format!("nodes like {} have no price, and are not bought", first.name));
            continue;
        };
        let models: BTreeMap<_, _> = kind.iter().rev().map(|id| (snapshot.node(*id).zone(), *id)).collect();
        let templates = Vec::from_iter(models.into_values().map(|model| NodeTemplate::copying(snapshot, model, &kind)));
        if !has_pools {
            catalog.add_family(templates.iter().map(|template| Offer::new(name.clone(), price, template.clone())))?;
        }
        for pool in pools {
            let offer = |template: &NodeTemplate| {
                let mut template = template.clone();
                template.node.labels = pool.admit(&template.node.labels, &known, warnings).into_iter().next()?;
                template.node.taints = pool.taints(&template.node.taints);
                let mut offer = Offer::new(name.clone(), price, template);
                pool.charge(&mut offer);
                Some(offer)
            };
            catalog.add_family(Vec::from_iter(templates.iter().filter_map(offer)))?;
        }
    }
    Ok(())
}

/// The workers that are alike, the best model of each kind first.
///
/// Labels tell them apart if they name a type, a pool or a platform, or are `read`. Others may be a node's own.
fn kinds(snapshot: &Snapshot, read: impl Iterator<Item = Text>) -> Vec<Vec<NodeId>> {
    let usual = names::POOL_LABELS.into_iter().map(Text::from).chain([names::OS, names::ARCH]).chain(spot_keys());
    let keys = BTreeSet::from_iter(read.chain(usual).filter(|key| *key != names::HOSTNAME && *key != names::ZONE));
    let mut groups = BTreeMap::<Traits, Vec<Vec<NodeId>>>::new();
    let selectors = snapshot.device_selectors();
    for id in Workers::models(snapshot) {
        let node = snapshot.node(id);
        let labels = keys.iter().map(|key| node.labels.get(key)).collect();
        let taints = lasting_taints(snapshot, node).collect();
        let devices = snapshot.count_own_devices(&node.name, &selectors);
        let kinds = groups.entry(Traits { labels, taints, devices }).or_default();
        match kinds.iter_mut().find(|kind| is_same_size(snapshot.node(kind[0]), node)) {
            Some(kind) => kind.push(id),
            None => kinds.push(vec![id]),
        }
    }
    let mut kinds: Vec<_> = groups.into_values().flatten().collect();
    kinds.sort_by_key(|kind| &snapshot.node(kind[0]).name);
    kinds
}

fn is_same_size(a: &Node, b: &Node) -> bool {
    a.allocatable.names().chain(b.allocatable.names()).all(|name| {
        let [a, b] = [a, b].map(|node| node.allocatable.amount(name) as f64);
        (a - b).abs() <= if crate::model::is_bytes(name) { VARIATION * a } else { 0.0 }
    })
}

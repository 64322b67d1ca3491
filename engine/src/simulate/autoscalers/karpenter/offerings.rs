//! What each NodePool can launch, and how much each such node holds beside its DaemonSet pods.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use ahash::AHashSet;
use smallvec::SmallVec;

use crate::cluster::{Draft, Snapshot};
use crate::control::catalog::{Catalog, CatalogSource, Offer};
use crate::control::{DaemonPods, NodeTemplate};
use crate::error::{Result, Warnings};
use crate::model::*;

/// What some pods request together, or what a node has room for.
#[derive(Clone, Default)]
pub struct Amounts {
    /// Cpu, memory and pods.
    pub usual: [i64; 3],
    others: SmallVec<[(Text, i64); 1]>,
}

impl Amounts {
    pub fn with(&self, request: &Request) -> Self {
        let ([cpu, memory, pods], mut others) = (self.usual, self.others.clone());
        for (name, amount) in &request.others {
            match others.iter_mut().find(|(held, _)| held == name) {
                Some((_, held)) => *held = held.saturating_add(*amount),
                None => others.push((name.clone(), *amount)),
            }
        }
        Self { usual: [cpu.saturating_add(request.cpu), memory.saturating_add(request.memory), pods + 1], others }
    }

    #[inline]
    pub fn holds(&self, asked: &Self) -> bool {
        let has = |(name, amount): &(Text, i64)| self.others.iter().any(|(held, room)| held == name && room >= amount);
        covers(self.usual, asked.usual) && asked.others.iter().all(has)
    }

    /// Whether it has any of each resource that the pod asks for.
    pub fn has_kinds_of(&self, pod: &Pod) -> bool {
        let mut names = pod.spec().requested_names().filter(|name| !matches!(name.as_str(), "cpu" | "memory"));
        names.all(|name| self.others.iter().any(|(held, _)| held == name))
    }
}

#[inline]
pub fn covers(room: [i64; 3], asked: [i64; 3]) -> bool {
    room[0] >= asked[0] && room[1] >= asked[1] && room[2] >= asked[2]
}

/// A type in one pool, zone and capacity type.
pub struct Offering {
    pub offer: Offer,
    pub pool: usize,
    pub is_spot: bool,
    pub room: Amounts,
    stand_in: OnceLock<NodeTemplate>,
}

impl Offering {
    pub fn node(&self) -> &Node {
        &self.offer.template.node
    }

    /// Such a node with no end of room, which stands in for a claim whose type is still open.
    pub fn stand_in(&self, daemons: &DaemonPods) -> &NodeTemplate {
        self.stand_in.get_or_init(|| {
            let mut template = NodeTemplate::clone(&self.offer.template).with_daemon_pods(daemons);
            let ample = |name: &Text| (name.clone(), quantity_of(name, if is_bytes(name) { 1 << 50 } else { 1 << 30 }));
            template.node.allocatable = template.node.allocatable.names().map(ample).collect();
            template
        })
    }
}

pub struct Offerings {
    pub catalog: Arc<Catalog>,
    /// In the order that they are tried, each with its part of `all`.
    pub pools: Vec<(Arc<NodePool>, Range<usize>)>,
    /// Within a pool, the one that would be launched first comes first.
    pub all: Vec<Offering>,
    /// The price and room of those that nothing cheaper is as large as, cheapest first.
    pub frontier: Vec<(f64, [i64; 3])>,
    pub daemons: DaemonPods,
    daemon_templates: Vec<Arc<PodTemplate>>,
    /// What stands in for the NodePools of an input that has none.
    assumed: Vec<Arc<NodePool>>,
}

impl Offerings {
    pub fn read(snapshot: &Snapshot, source: &CatalogSource, warnings: &mut Warnings) -> Result<Arc<Self>> {
        let (mut draft, mut assumed) = (Draft::new(snapshot.clone()), Vec::new());
        if snapshot.count::<NodePool>() == 0 {
            let mut names =
                BTreeSet::from_iter(snapshot.nodes().filter_map(|(_, it)| it.labels.get(&names::NODE_POOL)).cloned());
            names.extend(names.is_empty().then_some(arcstr::literal!("default")));
            assumed.extend(names.into_iter().map(|name| Arc::new(NodePool { name, ..NodePool::default() })));
            assumed.iter().for_each(|pool| draft.store(pool.clone()));
            warnings.raise("assumed-pool", "", || {
                "the input has no NodePool, so one is assumed that allows every type".into()
            });
        }
        for pool in snapshot.all::<NodePool>().filter(|it| it.disruption.budgets.iter().any(|it| it.schedule.is_some()))
        {
            warnings.raise("assumed-pool", &pool.name, || {
                format!("a simulation has no date, so each budget of the NodePool {} holds at all times, whatever its schedule", pool.name)
            });
        }
        let mut catalog = Catalog::read(source, &draft, warnings)?;
        if !assumed.is_empty() && !source.spot && source.table.is_some() {
            catalog =
                catalog.only(&Vec::from_iter((0..catalog.offers.len()).filter(|it| !catalog.offers[*it].is_spot())));
        }
        Ok(Arc::new(Self::new(Arc::new(catalog), assumed, snapshot)))
    }

    fn new(catalog: Arc<Catalog>, assumed: Vec<Arc<NodePool>>, snapshot: &Snapshot) -> Self {
        let mut specs = Vec::from_iter(pools_of(snapshot, &assumed).cloned());
        specs.sort_by(|a, b| (b.weight, &b.name).cmp(&(a.weight, &a.name)));
        let (daemons, mut pools, mut all) = (DaemonPods::of(snapshot), Vec::new(), Vec::new());
        for spec in specs {
            let is_its =
                |offer: &&Offer| offer.node_pool() == Some(&spec.name) && !has_drifted(&spec, &offer.template.node);
            let mut offers = Vec::from_iter(catalog.offers.iter().filter(is_its));
            offers.sort_by(|a, b| a.price.total_cmp(&b.price));
            offers.sort_by_cached_key(|offer| spec.min_values.is_empty() && is_exotic(offer));
            let first = all.len();
            all.extend(offers.into_iter().map(|offer| Offering {
                offer: offer.clone(),
                pool: pools.len(),
                is_spot: offer.is_spot(),
                room: room(&NodeTemplate::clone(&offer.template).with_daemon_pods(&daemons)),
                stand_in: OnceLock::new(),
            }));
            pools.push((spec, first..all.len()));
        }
        let (mut priced, mut frontier) =
            (Vec::from_iter(all.iter().map(|it| (it.offer.price, it.room.usual))), Vec::new());
        priced.sort_by(|a, b| a.0.total_cmp(&b.0));
        for (price, room) in priced {
            if !frontier.iter().any(|(_, cheaper)| covers(*cheaper, room)) {
                frontier.push((price, room));
            }
        }
        let daemon_templates = snapshot.daemon_sets().map(|it| it.template.clone()).collect();
        Self { catalog, pools, all, frontier, daemons, daemon_templates, assumed }
    }

    /// The same for the NodePools and DaemonSets that there now are, if they have changed.
    pub fn renewed(&self, snapshot: &Snapshot) -> Option<Self> {
        let is_known = |pool: &Arc<NodePool>| self.pools.iter().any(|(held, _)| Arc::ptr_eq(held, pool));
        let templates = snapshot.daemon_sets().map(|it| Arc::as_ptr(&it.template));
        let is_current = pools_of(snapshot, &self.assumed).map(is_known).eq(self.pools.iter().map(|_| true))
            && templates.eq(self.daemon_templates.iter().map(Arc::as_ptr));
        (!is_current).then(|| Self::new(self.catalog.clone(), self.assumed.clone(), snapshot))
    }

    pub fn pool_of(&self, node: &Node) -> Option<usize> {
        let name = node.labels.get(&names::NODE_POOL)?;
        self.pools.iter().position(|(pool, _)| pool.name == *name)
    }

    /// Whether these offerings of one pool leave as much choice as its `minValues` ask for.
    pub fn are_varied_enough(&self, offerings: &[u32]) -> bool {
        let Some(first) = offerings.first() else { return false };
        self.pools[self.all[*first as usize].pool].0.min_values.iter().all(|(key, least)| {
            let values = offerings.iter().filter_map(|it| self.all[*it as usize].node().labels.get(key));
            let mut seen = AHashSet::new();
            values.filter(|value| seen.insert(*value)).nth(*least as usize - 1).is_some()
        })
    }
}

/// Those that are not of a fixed size.
fn pools_of<'a>(snapshot: &'a Snapshot, assumed: &'a [Arc<NodePool>]) -> impl Iterator<Item = &'a Arc<NodePool>> {
    let assumed = assumed.iter().filter(|_| snapshot.count::<NodePool>() == 0);
    snapshot.all::<NodePool>().filter(|pool| pool.replicas.is_none()).chain(assumed)
}

/// A label that the node lacks is taken to be as the pool wants it, since catalogs and tables leave many out.
pub fn has_drifted(pool: &NodePool, node: &Node) -> bool {
    pool.requirements.iter().any(|it| node.labels.get(&it.key).is_some_and(|value| !it.accepts(Some(value))))
}

/// It is launched only if nothing else will do.
fn is_exotic(offer: &Offer) -> bool {
    let is_accelerator = |name: &Text| ["gpu", "neuron", "gaudi"].iter().any(|word| name.contains(word));
    let mut amounts = offer.template.node.allocatable.iter();
    offer.is_last_resort
        || offer.kind.contains("metal")
        || amounts.any(|(name, it)| is_accelerator(name) && !it.is_zero())
}

fn room(whole: &NodeTemplate) -> Amounts {
    let left = |name: &str| whole.node.allocatable.amount(name).saturating_sub(whole.requested(name));
    let usual = ["cpu", "memory", "pods"];
    let others = whole.node.allocatable.names().filter(|name| !usual.contains(&name.as_str()));
    Amounts { usual: usual.map(left), others: others.map(|name| (name.clone(), left(name))).collect() }
}

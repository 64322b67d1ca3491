//! Which nodes a NodePool allows, and what it gives them.

use std::collections::{BTreeMap, BTreeSet};

use super::cloud::AWS_PREFIX;
use super::offers::{Catalog, Offer};
use crate::cluster::Snapshot;
use crate::error::Warnings;
use crate::model::*;

/// The most sets of labels that one type is offered with, where a pool leaves values to the pods.
const MOST_VARIANTS: usize = 64;
/// Keys that count as others.
const ALIASES: [(Text, Text); 5] = [
    (names::BETA_ZONE, names::ZONE),
    (names::BETA_REGION, names::REGION),
    (names::BETA_OS, names::OS),
    (names::BETA_ARCH, names::ARCH),
    (names::BETA_INSTANCE_TYPE, names::INSTANCE_TYPE),
];
/// Labels in these domains state facts about a machine, where any other is the pool's to give.
const FACT_DOMAINS: [&str; 6] =
    ["kubernetes.io", "karpenter.sh", "k8s.aws", "azure.com", "karpenter.k8s.gcp", "cloud.google.com"];

pub struct Pool<'a> {
    pub spec: &'a NodePool,
    pub class: Option<&'a NodeClass>,
    /// By key.
    requirements: BTreeMap<Text, Vec<&'a Requirement>>,
    /// Each resource that has a limit, with that limit's position in the catalog.
    limits: Vec<(&'a Text, usize)>,
}

/// What the pools are matched with.
pub struct Known<'a> {
    /// The keys of the labels that any type has. A type that lacks one of them is known to.
    pub keys: BTreeSet<Text>,
    pub required_by_pods: &'a BTreeSet<Requirement>,
}

impl<'a> Pool<'a> {
    /// Those that make nodes for pods, in the order that Karpenter tries them. Their limits go into the catalog.
    pub fn all(snapshot: &'a Snapshot, catalog: &mut Catalog) -> Vec<Self> {
        let mut specs = Vec::from_iter(snapshot.all::<NodePool>().filter(|pool| pool.replicas.is_none()));
        specs.sort_by_key(|pool| std::cmp::Reverse((pool.weight, &pool.name)));
        specs.into_iter().map(|spec| Self::new(spec, snapshot, catalog)).collect()
    }

    fn new(spec: &'a NodePool, snapshot: &'a Snapshot, catalog: &mut Catalog) -> Self {
        let mut requirements = BTreeMap::<_, Vec<_>>::new();
        spec.requirements.iter().for_each(|it| requirements.entry(usual_key(&it.key)).or_default().push(it));
        let members = || snapshot.nodes().filter(|(_, node)| node.labels.get(&names::NODE_POOL) == Some(&spec.name));
        let limit = |resource: &'a Text| {
            let used = members().map(|(_, node)| NodePool::charge(node, resource)).fold(0, i64::saturating_add);
            let name = arcstr::format!("the {resource} limit of the NodePool {}", spec.name);
            (resource, catalog.add_limit(name, spec.limits.amount(resource) - used))
        };
        let class = spec.node_class.as_ref().and_then(|name| snapshot.find::<NodeClass>("", name));
        Self {
            spec,
            class: class.map(|class| &**class),
            requirements,
            limits: spec.limits.names().map(limit).collect(),
        }
    }

    /// Those that it or its class names.
    pub fn zones(&self) -> impl Iterator<Item = &'a Text> {
        let listed = self.requirements.get(&names::ZONE).into_iter().flatten().filter(|it| it.operator == Operator::In);
        listed.flat_map(|it| &it.values).chain(self.class.into_iter().flat_map(|class| &class.zones))
    }

    /// Each set of labels that such a node can have in this pool. There is none if the pool does not allow it.
    pub fn admit(&self, labels: &Labels, known: &Known, warnings: &mut Warnings) -> Vec<Labels> {
        let given = self.spec.labels.with([(names::NODE_POOL, self.spec.name.clone())]);
        let zones = self.class.map_or(&[][..], |class| &class.zones);
        if given.iter().any(|(key, value)| labels.get(key).is_some_and(|own| own != value))
            || labels.get(&names::ZONE).is_some_and(|zone| !zones.is_empty() && !zones.contains(zone))
        {
            return Vec::new();
        }
        let mut variants = vec![labels.with(given.entries().iter().cloned())];
        for (key, requirements) in &self.requirements {
            let accepts = |value: Option<&Text>| requirements.iter().all(|it| it.accepts(value));
            match variants[0].get(key) {
                value if accepts(value) && (value.is_some() || known.keys.contains(key) || !is_fact(key)) => {}
                Some(_) => return Vec::new(),
                None if known.keys.contains(key) => return Vec::new(),
                None if is_fact(key) && is_of_devices(key) && !accepts(None) => return Vec::new(),
                None if is_fact(key) && is_of_devices(key) => {}
                None if is_fact(key) => warnings.raise("assumed-node", key, || {
                    format!(
                        "the NodePool {} restricts {key}, which the catalog does not give: any type is taken to pass",
                        self.spec.name
                    )
                }),
                None => {
                    let values = custom_values(key, requirements, known);
                    let each = variants
                        .iter()
                        .flat_map(|it| values.iter().map(|value| it.with([(key.clone(), value.clone())])));
                    variants = each.take(MOST_VARIANTS).collect();
                    if variants.is_empty() {
                        break;
                    }
                }
            }
        }
        variants
    }

    /// The node's own taints, and the pool's.
    pub fn taints(&self, own: &[Taint]) -> Vec<Taint> {
        let is_replaced =
            |it: &&Taint| self.spec.taints.iter().any(|new| (&new.key, new.effect) == (&it.key, it.effect));
        own.iter().filter(|taint| !is_replaced(taint)).chain(&self.spec.taints).cloned().collect()
    }

    /// Puts an offer under the pool's limits.
    pub fn charge(&self, offer: &mut Offer) {
        let charges =
            self.limits.iter().map(|(resource, limit)| (*limit, NodePool::charge(&offer.template.node, resource)));
        offer.charges.extend(charges.filter(|(_, each)| *each > 0));
    }
}

/// EKS Auto Mode has Karpenter's labels in a domain of its own.
fn usual_key(key: &Text) -> Text {
    match key.strip_prefix("eks.amazonaws.com/instance-") {
        Some(part) => arcstr::format!("{AWS_PREFIX}{part}"),
        None => ALIASES.into_iter().find(|(alias, _)| alias == key).map_or_else(|| key.clone(), |(_, usual)| usual),
    }
}

fn is_fact(key: &str) -> bool {
    let domain = key.split_once('/').map_or("", |(domain, _)| domain);
    FACT_DOMAINS.iter().any(|known| domain.ends_with(known))
        && !["node-restriction.", "node-role."].iter().any(|it| domain.contains(it))
}

/// Whether only machines with some device have the label, so that a catalog may well have none with it.
fn is_of_devices(key: &str) -> bool {
    ["gpu", "accelerator", "nvme"].iter().any(|word| key.contains(word))
}

/// The values of a custom label that pods ask for and the pool allows or, failing any, the first that it allows.
fn custom_values(key: &Text, requirements: &[&Requirement], known: &Known) -> Vec<Text> {
    let accepts = |value: &Text| requirements.iter().all(|it| it.accepts(Some(value)));
    let listed = |it: &&Requirement| it.key == *key && it.operator == Operator::In;
    let asked = known.required_by_pods.iter().filter(listed).flat_map(|it| &it.values).cloned();
    let asked = BTreeSet::from_iter(asked.filter(accepts));
    let allowed = requirements.iter().flat_map(|it| &it.values).cloned().chain([arcstr::literal!("true")]);
    if asked.is_empty() { allowed.filter(accepts).take(1).collect() } else { asked.into_iter().collect() }
}

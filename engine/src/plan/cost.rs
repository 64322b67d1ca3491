//! Who spends what? Each node's price is split between its resources, and each pod pays for what it requests.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::sync::Arc;

use super::observed::{Observed, Statistic, running};
use crate::cluster::{NodeId, Snapshot};
use crate::control::catalog::{Catalog, tidy};
use crate::control::{Family, Mobility, mobility};
use crate::error::{Error, Result, Warnings};
use crate::input::usage::MEASURED;
use crate::model::{Namespace, Node, Pod, Request, Text, is_extended, names};

/// What a unit of a resource weighs in a node's price: OpenCost's default prices of a core, a GiB and a GPU.
fn weight(resource: &str) -> f64 {
    let is_accelerator = ["gpu", "/tpu", "/neuron", "/gaudi"].iter().any(|end| resource.ends_with(end));
    match resource {
        "cpu" => 0.031611 / 1000.0,
        "memory" => 0.004237 / (1u64 << 30) as f64,
        _ if is_accelerator && is_extended(resource) => 0.95,
        _ => 0.0,
    }
}

/// The group of pods that lack the label.
const UNLABELLED: &str = "(none)";

#[derive(Clone)]
pub enum Grouping {
    Namespace,
    Workload,
    Label(Text),
}

impl FromStr for Grouping {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match (text, text.strip_prefix("label:").filter(|key| !key.is_empty())) {
            ("namespace", _) => Ok(Self::Namespace),
            ("workload", _) => Ok(Self::Workload),
            (_, Some(key)) => Ok(Self::Label(key.into())),
            _ => Err(Error::usage(format!("cannot group by {text:.60?}: expected namespace, workload or label:KEY"))),
        }
    }
}

impl Grouping {
    /// The group's name, and a workload's kind.
    fn of(&self, snapshot: &Snapshot, pod: &Pod, family: &Family) -> (Text, Option<Text>) {
        let of_namespace = |key| snapshot.find::<Namespace>("", pod.namespace())?.labels.get(key);
        match self {
            Self::Namespace => (pod.namespace().clone(), None),
            Self::Workload => (arcstr::format!("{}/{}", family.namespace, family.name), Some(family.kind.clone())),
            Self::Label(key) => {
                (pod.labels().get(key).or_else(|| of_namespace(key)).cloned().unwrap_or(UNLABELLED.into()), None)
            }
        }
    }
}

/// By the hour, as every cost is.
#[derive(Clone, Default)]
pub struct Spending {
    pub group: Text,
    pub kind: Option<Text>,
    pub pods: usize,
    pub requested: f64,
    /// The parts of `requested` that are for cpu, for memory, and for DaemonSets' pods.
    pub cpu: f64,
    pub memory: f64,
    pub daemon_sets: f64,
    /// What its mean use would cost. What has no samples counts at its request.
    pub used: f64,
    pub has_samples: bool,
}

pub struct NodeCost {
    pub node: Arc<Node>,
    pub price: Option<f64>,
    pub requested: f64,
}

pub struct Costs {
    /// The dearest first.
    pub groups: Vec<Spending>,
    pub nodes: Vec<NodeCost>,
    pub total: f64,
}

impl Costs {
    pub fn sum(&self, part: fn(&Spending) -> f64) -> f64 {
        tidy(self.groups.iter().map(part).fold(0.0, |sum, cost| sum + cost))
    }

    pub fn idle(&self) -> f64 {
        tidy(self.total - self.sum(|it| it.requested)).max(0.0)
    }
}

/// What all nodes cost. Those with no price count as free, with a warning.
pub fn bill(snapshot: &Snapshot, catalog: &Catalog, warnings: &mut Warnings) -> f64 {
    let mut total = 0.0;
    for (_, node) in snapshot.nodes() {
        match (catalog.price_of(node), node.instance_type()) {
            (Some(price), _) => total += price,
            _ if node.is_control_plane() => {}
            (_, kind) => warnings.raise("no-price", kind.map_or("", Text::as_str), || match kind {
                Some(name) => format!("the type {name} has no price, so nodes such as {} count as free", node.name),
                None => {
                    format!("nodes such as {} lack the label {}, and count as free", node.name, names::INSTANCE_TYPE)
                }
            }),
        }
    }
    tidy(total)
}

pub fn costs(
    snapshot: &Snapshot,
    catalog: &Catalog,
    by: &Grouping,
    observed: Option<&Observed>,
    warnings: &mut Warnings,
) -> Costs {
    let (mut groups, mut nodes, mut means) = (BTreeMap::<_, Spending>::new(), Vec::new(), BTreeMap::new());
    for (id, node) in snapshot.nodes() {
        let (price, mut requested) = (catalog.price_of(node), 0.0);
        let rates = Rates::of(snapshot, id, price.unwrap_or(0.0));
        for pod in snapshot.pods_on(id).iter().map(|id| snapshot.pod(*id)) {
            let (family, request) = (Family::of(snapshot, pod), Request::of(pod.spec()));
            let cost = request.iter().map(|(name, amount)| rates.cost(&name, amount)).sum::<f64>();
            let asked = MEASURED.map(|name| rates.cost(name, request.get(name)));
            let spending = groups.entry(by.of(snapshot, pod, &family)).or_default();
            requested += cost;
            spending.pods += 1;
            spending.requested += cost;
            spending.cpu += asked[0];
            spending.memory += asked[1];
            spending.daemon_sets += if mobility(pod) == Mobility::Daemon { cost } else { 0.0 };
            spending.used += cost;
            let Some(observed) = observed else { continue };
            let mean = *means.entry(family).or_insert_with_key(|family| mean_use(observed, family, pod, warnings));
            for (at, used) in (0..2).filter_map(|at| Some((at, mean[at]?))) {
                spending.used += rates.cost(MEASURED[at], used) - asked[at];
                spending.has_samples = true;
            }
        }
        nodes.push(NodeCost { node: node.clone(), price, requested });
    }
    let mut groups = Vec::from_iter(groups.into_iter().map(|((group, kind), it)| Spending { group, kind, ..it }));
    groups.sort_by(|one, other| tidy(other.requested).total_cmp(&tidy(one.requested)));
    if let (Grouping::Label(key), [Spending { group, .. }]) = (by, &groups[..])
        && group == UNLABELLED
    {
        warnings.raise("no-effect", "--by", || format!("no pod and no namespace has the label {key}"));
    }
    Costs { groups, nodes, total: bill(snapshot, catalog, warnings) }
}

/// Of one of the family's pods, in cpu and in memory.
fn mean_use(observed: &Observed, family: &Family, pod: &Pod, warnings: &mut Warnings) -> [Option<i64>; 2] {
    let mean = [0, 1].map(|at| {
        let of = |name| observed.of_container(family, pod.spec(), name, at)?.figure(Statistic::Mean);
        let parts = Vec::from_iter(running(pod.spec()).map(|it| (of(&it.name), it.requests.amount(MEASURED[at]))));
        let sum = parts.iter().map(|(used, request)| used.unwrap_or(*request)).fold(0, i64::saturating_add);
        let whole = observed.of_pods(family, at).and_then(|samples| samples.figure(Statistic::Mean));
        whole.or(parts.iter().any(|(used, _)| used.is_some()).then_some(sum))
    });
    if let Some(at) = mean.iter().position(Option::is_none) {
        warnings.raise("no-samples", MEASURED[at], || {
            format!("workloads such as {family} have no samples of {}, and count as using their requests", MEASURED[at])
        });
    }
    mean
}

/// What a unit of each resource costs on one node, so that all that is allocatable costs the node's price.
struct Rates(Vec<(Text, f64)>);

impl Rates {
    fn of(snapshot: &Snapshot, node: NodeId, price: f64) -> Self {
        let names = snapshot.node(node).allocatable.names().filter(|name| weight(name) > 0.0);
        // On a node that is overcommitted, the pods still pay no more than it costs.
        let held = |name: &Text| snapshot.allocatable(node, name).max(snapshot.requested(node, name)) as f64;
        let whole = names.clone().map(|name| weight(name) * held(name)).sum::<f64>();
        Self(names.filter(|_| whole > 0.0).map(|name| (name.clone(), price * weight(name) / whole)).collect())
    }

    fn cost(&self, resource: &str, amount: i64) -> f64 {
        self.0.iter().find(|(name, _)| name == resource).map_or(0.0, |(_, rate)| rate * amount as f64)
    }
}

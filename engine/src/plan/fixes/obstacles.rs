//! Guesses at what would help. They need not be right, because each is tried before it is offered.

use std::collections::BTreeMap;

use super::change::{Change, Easing, NewNode};
use crate::cluster::{NodeId, Snapshot};
use crate::control::Workers;
use crate::model::*;
use crate::rules::Footprint;
use crate::schedule::Placer;

/// What keeps a pod from a node however empty that is.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Barrier {
    is_cordoned: bool,
    misses_affinity: bool,
    taints: Vec<Taint>,
    /// The entries of the pod's node selector that the node lacks.
    unselected: Vec<(Text, Text)>,
}

/// The nodes behind each barrier, the lowest first. Nodes that are starting, ailing or leaving are left out.
pub fn barriers(placer: &mut Placer, pod: &Pod) -> Vec<(Barrier, Vec<NodeId>)> {
    let (snapshot, mut barriers) = (placer.snapshot(), BTreeMap::<_, Vec<_>>::new());
    for (id, node) in snapshot.nodes().filter(|(_, node)| pod.pinned_to.as_ref().is_none_or(|own| *own == node.name)) {
        let barrier =
            if placer.is_eligible(pod, id) { Barrier::default() } else { Barrier::between(pod.rules(), node) };
        if !barrier.taints.iter().any(Taint::is_passing) {
            barriers.entry(barrier).or_default().push(id);
        }
    }
    lowest_first(barriers)
}

/// The workers whose copies nothing but lasting taints would keep the pod from, behind those taints.
pub fn models(snapshot: &Snapshot, pod: &Pod) -> Vec<(Barrier, Vec<NodeId>)> {
    let mut barriers = BTreeMap::<_, Vec<_>>::new();
    let mut models = Workers::models(snapshot);
    if models.is_empty() {
        models.extend(snapshot.nodes().map(|(id, _)| id));
    }
    for id in models.into_iter().filter(|id| pod.rules().selects_node(snapshot.node(*id))) {
        let mut taints = Barrier::between(pod.rules(), snapshot.node(id)).taints;
        taints.retain(|taint| !taint.is_passing());
        barriers.entry(Barrier { taints, ..Barrier::default() }).or_default().push(id);
    }
    lowest_first(barriers)
}

fn lowest_first(barriers: BTreeMap<Barrier, Vec<NodeId>>) -> Vec<(Barrier, Vec<NodeId>)> {
    let mut barriers: Vec<_> = barriers.into_iter().collect();
    barriers.sort_by_key(|(barrier, _)| barrier.height());
    barriers
}

impl Barrier {
    fn between(rules: &PodRules, node: &Node) -> Self {
        let untolerated =
            node.taints.iter().filter(|taint| taint.is_hard() && !taint.is_tolerated_by(&rules.tolerations));
        let unselected =
            rules.node_selector.entries().iter().filter(|(key, value)| node.labels.get(key) != Some(value));
        Self {
            is_cordoned: (node.unschedulable || node.taints.contains(&cordon()))
                && !cordon().is_tolerated_by(&rules.tolerations),
            misses_affinity: !rules.node_affinity.admits(node),
            taints: untolerated.filter(|taint| **taint != cordon()).cloned().collect(),
            unselected: unselected.cloned().collect(),
        }
    }

    fn height(&self) -> usize {
        usize::from(self.is_cordoned) + usize::from(self.misses_affinity) + self.taints.len() + self.unselected.len()
    }

    /// Changes to the pod alone that take it past the barrier, for finding the nodes worth changing.
    pub fn bypass(&self) -> Vec<Change> {
        let past_cordon = self.is_cordoned.then(|| Change::Tolerate(cordon()));
        self.tolerations().chain(self.loosenings()).chain(past_cordon).collect()
    }

    /// The ways to clear the barrier on `node`: by labelling the node, or by asking less of it.
    pub fn clearings(&self, rules: &PodRules, node: &Node) -> Vec<Vec<Change>> {
        let uncordon = self.is_cordoned.then(|| Change::Uncordon(node.name.clone()));
        let common = || uncordon.clone().into_iter().chain(self.tolerations());
        let labelling = self.labels(rules, node).map(|labels| Change::Label { node: node.name.clone(), labels });
        let labelled = labelling.map(|label| common().chain([label]).collect());
        labelled.into_iter().chain([common().chain(self.loosenings()).collect()]).collect()
    }

    fn tolerations(&self) -> impl Iterator<Item = Change> {
        self.taints.iter().cloned().map(Change::Tolerate)
    }

    fn loosenings(&self) -> impl Iterator<Item = Change> {
        let selector = (!self.unselected.is_empty()).then(|| self.unselected.iter().cloned().collect());
        selector.map(Change::DropSelector).into_iter().chain(self.misses_affinity.then_some(Change::SoftenNodeAffinity))
    }

    /// The fewest labels that make the node one that the pod selects. Kubernetes' own labels state facts, and stay.
    fn labels(&self, rules: &PodRules, node: &Node) -> Option<Labels> {
        let for_term = |term: &NodeTerm| -> Option<Vec<_>> {
            let unmet = term.expressions.iter().filter(|requirement| !requirement.matches(&node.labels));
            let label = |requirement: &Requirement| match requirement.operator {
                Operator::In => Some((requirement.key.clone(), requirement.values.first()?.clone())),
                Operator::Exists => Some((requirement.key.clone(), arcstr::literal!("true"))),
                _ => None,
            };
            unmet.map(label).collect()
        };
        let mut labels = self.unselected.clone();
        if self.misses_affinity {
            labels.extend(rules.node_affinity.required.iter().flatten().filter_map(for_term).min_by_key(Vec::len)?);
        }
        let is_fact = |key: &str| key.contains("kubernetes.io/") && !key.starts_with("node-role.");
        (!labels.is_empty() && !labels.iter().any(|(key, _)| is_fact(key))).then(|| labels.into_iter().collect())
    }
}

fn cordon() -> Taint {
    Taint::new(names::UNSCHEDULABLE, Effect::NoSchedule)
}

/// The sets of changes to rules about other pods that are worth trying: none, each by itself, and all given up.
pub fn easings(spec: &PodSpec, footprint: &Footprint) -> Vec<Vec<Change>> {
    const MOST_SINGLE: usize = 12;
    let hard = || spec.rules.spread.iter().filter(|constraint| constraint.hard);
    let given_up: Vec<_> = (spec.rules.pod_affinity.required.iter().cloned().map(Change::SoftenAffinity))
        .chain(spec.rules.pod_anti_affinity.required.iter().cloned().map(Change::SoftenAntiAffinity))
        .chain(hard().map(|constraint| Change::Spread(constraint.clone(), Easing::Soften)))
        .chain(footprint.is_one_per_node.then_some(Change::DropHostPorts))
        .collect();
    let eased = hard().flat_map(|constraint| {
        let honor = (!constraint.honor_taints).then_some(Easing::HonorTaints);
        let easings = [honor, Some(Easing::RaiseSkew), constraint.min_domains.map(|_| Easing::DropMinDomains)];
        easings.into_iter().flatten().map(|easing| Change::Spread(constraint.clone(), easing))
    });
    let single = given_up.iter().cloned().chain(eased).take(MOST_SINGLE).map(|change| vec![change]);
    [Vec::new()].into_iter().chain(single).chain((given_up.len() > 1).then(|| given_up.clone())).collect()
}

/// The one of `nodes` that can give the largest share of the request, and the cut that it calls for, if any.
pub fn roomiest(
    snapshot: &Snapshot,
    spec: &PodSpec,
    footprint: &Footprint,
    nodes: &[NodeId],
) -> Option<(NodeId, Option<Change>)> {
    let request: Vec<_> = requests(footprint).collect();
    let offer = |node, name: &Text, asked: i64| {
        let free = snapshot.allocatable(node, name) - snapshot.requested(node, name);
        if free >= asked { asked } else { rounded_down(name, free) }
    };
    let share =
        |node| request.iter().map(|(name, asked)| offer(node, name, *asked) as f64 / *asked as f64).fold(1.0, f64::min);
    let (node, _) = nodes.iter().map(|node| (*node, share(*node))).min_by(|a, b| b.1.total_cmp(&a.1))?;
    let offers = request.iter().map(|(name, asked)| (name.clone(), *asked, offer(node, name, *asked)));
    let cuts: Vec<_> = offers.filter(|(_, asked, offered)| offered < asked).collect();
    let leaves_some = cuts.iter().all(|(name, _, offered)| *offered > spec.rules.overhead.amount(name));
    leaves_some.then(|| (node, (!cuts.is_empty()).then_some(Change::Lower(cuts))))
}

/// What a pod could ask less of.
pub fn requests(footprint: &Footprint) -> impl Iterator<Item = (Text, i64)> {
    footprint.resources.iter().filter(|(name, _)| *name != names::PODS).cloned()
}

/// To whole mebibytes, as a person would write it.
fn rounded_down(resource: &str, amount: i64) -> i64 {
    if is_bytes(resource) && amount >= 1 << 20 { amount >> 20 << 20 } else { amount }
}

/// New nodes worth trying, the plainest first: a copy from each zone and each domain of its rules, then one elsewhere.
pub fn new_nodes(snapshot: &Snapshot, rules: &PodRules, footprint: &Footprint, nodes: &[NodeId]) -> Vec<NewNode> {
    const MOST_DOMAINS: usize = 8;
    let apart = rules.spread.iter().filter(|constraint| constraint.hard).map(|constraint| &constraint.topology_key);
    let apart = apart.chain(rules.pod_anti_affinity.required.iter().map(|term| &term.topology_key));
    let mut apart: Vec<_> = apart.filter(|key| **key != names::HOSTNAME).cloned().collect();
    apart.sort();
    apart.dedup();
    let near = rules.pod_affinity.required.iter().map(|term| &term.topology_key);
    let keys: Vec<_> = apart.iter().chain(near).cloned().chain([names::ZONE]).collect();
    // In each domain, the smallest node that is large enough, or else the largest.
    let mut best = BTreeMap::new();
    for node in nodes {
        let lacks = requests(footprint).filter(|(name, amount)| snapshot.allocatable(*node, name) < *amount).count();
        let cores = snapshot.allocatable(*node, "cpu");
        let entry = ((lacks, if lacks == 0 { cores } else { -cores }), *node);
        let domain: Vec<_> = keys.iter().map(|key| snapshot.node(*node).labels.get(key)).collect();
        let held = best.entry(domain).or_insert(entry);
        *held = if entry.0 < held.0 { entry } else { *held };
    }
    let mut best = Vec::from_iter(best.into_values());
    best.sort_by_key(|(rank, node)| (*rank, &snapshot.node(*node).name));
    let mut copies = Vec::from_iter(best.iter().take(MOST_DOMAINS).map(|(_, node)| copy(snapshot, *node, footprint)));
    copies.sort_by_key(|node| node.larger.len());
    let elsewhere =
        copies.first().filter(|_| !apart.is_empty()).map(|node| NewNode { new_domains: apart, ..node.clone() });
    copies.into_iter().chain(elsewhere).collect()
}

/// A copy of the node, made large enough for the request beside the pods that it starts with.
fn copy(snapshot: &Snapshot, node: NodeId, footprint: &Footprint) -> NewNode {
    let template = NewNode::template(snapshot, node);
    let with_its_own = |(name, amount): (Text, i64)| {
        let total = template.requested(&name).saturating_add(amount);
        (total > snapshot.allocatable(node, &name)).then_some((name, total))
    };
    let larger = requests(footprint).filter_map(with_its_own).collect();
    NewNode { like: snapshot.node(node).name.clone(), new_domains: Vec::new(), larger }
}

//! Node selectors, required and preferred node terms, and the profile's added affinity.

use std::collections::BTreeSet;
use std::hash::Hash;
use std::sync::Arc;

use arcstr::literal;

use super::contract::{Enabled, Rule, Scope};
use super::partition::Partition;
use super::values::{Events, Incoming, NodeInfo, Refusal, Verdict};
use crate::cluster::View;
use crate::kernels::Bits;
use crate::model::{self, NodeTerm, Operator, Plugin, Pod, PodRules, Profile, Requirement, Text, Weighted};

#[derive(Clone)]
pub struct NodeAffinity {
    profile: Arc<Profile>,
    rules: Arc<PodRules>,
    /// Whether PreFilter runs, and the nodes that it finds the terms to name.
    narrows: bool,
    named: Option<Vec<Text>>,
}

impl Rule for NodeAffinity {
    const ENABLED: Enabled = Enabled::By(Plugin::NodeAffinity);
    const SCOPE: Scope = Scope::Node;

    fn key<'a>(incoming: &Incoming<'a>) -> impl Hash + PartialEq + use<'a> {
        let rules = incoming.pod.rules();
        (&rules.node_selector, &rules.node_affinity, pin_to_filter(incoming))
    }

    fn prepare(_: View, incoming: &Incoming) -> Result<Option<Self>, Text> {
        let (profile, narrows) = (incoming.profile.clone(), narrows(incoming.profile));
        let template = if narrows { incoming.pod.template.clone() } else { incoming.pod.whole_template() };
        let rules = template.spec.rules.clone();
        let named =
            named(&rules.node_affinity).filter(|_| narrows).map(|names| Vec::from_iter(names.into_iter().cloned()));
        if named.as_ref().is_some_and(Vec::is_empty) {
            return Err(literal!("pod affinity terms conflict"));
        }
        Ok(Some(Self { profile, rules, narrows, named }))
    }

    fn check(&self, node: &NodeInfo) -> Verdict {
        if !self.profile.added_affinity.admits(node.node()) {
            return Err(Refusal::unresolvable(literal!("node(s) didn't match scheduler-enforced node affinity")));
        }
        if !self.rules.selects_node(node.node()) {
            return Err(Refusal::unresolvable(literal!("node(s) didn't match Pod's node affinity/selector")));
        }
        Ok(())
    }

    fn node_names<'a>(&'a self, pod: &'a Pod) -> Option<&'a [Text]> {
        pod.pinned_to.as_ref().filter(|_| self.narrows).map(std::slice::from_ref).or(self.named.as_deref())
    }

    fn scores(&self) -> bool {
        self.preferred().next().is_some()
    }

    fn score_error(&self) -> Option<Text> {
        is_malformed(&self.rules).then_some(literal!(
            "running PreScore plugin \"NodeAffinity\": a preferred node affinity term is not valid"
        ))
    }

    fn score(&self, node: &NodeInfo) -> i64 {
        self.preferred().filter(|it| it.term.matches(node.node())).map(|it| i64::from(it.weight)).sum()
    }

    fn normalize(&self, scores: &mut [i64]) {
        let most = scores.iter().copied().max().unwrap_or(0);
        scores.iter_mut().for_each(|weights| *weights = if most <= 0 { 0 } else { 100 * *weights / most });
    }

    fn wakes_on(incoming: &Incoming, events: &mut Events) {
        // Anything may leave only one node, which then needs no scoring.
        events.anything |= is_malformed(incoming.pod.rules());
    }

    fn partition(&self, view: View, partition: &mut Partition) {
        partition.split_by(&admitted(view, &self.profile.added_affinity));
        partition.split_by(&selected(view, &self.rules));
        self.preferred().for_each(|weighted| partition.split_by(&matching(view, &weighted.term)));
    }
}

impl NodeAffinity {
    fn preferred(&self) -> impl Iterator<Item = &Weighted<NodeTerm>> {
        self.rules.node_affinity.preferred.iter().chain(&self.profile.added_affinity.preferred)
    }
}

fn narrows(profile: &Profile) -> bool {
    profile.pre_filters.contains(&Plugin::NodeAffinity)
}

/// A DaemonSet pod's node, unless PreFilter sees to it. All the pods of the set then have one key.
pub fn pin_to_filter<'a>(incoming: &Incoming<'a>) -> Option<&'a Text> {
    incoming.pod.pinned_to.as_ref().filter(|_| !narrows(incoming.profile))
}

fn is_malformed(rules: &PodRules) -> bool {
    rules.node_affinity.preferred.iter().any(|weighted| !weighted.term.is_well_formed())
}

/// The rows that pass the pod's node selector and required terms.
pub fn selected(view: View, rules: &PodRules) -> Bits {
    let mut rows = admitted(view, &rules.node_affinity);
    for (key, value) in rules.node_selector.iter() {
        view.table.topology(key).keep_matching(&Requirement::equal(key.clone(), value.clone()), &mut rows);
    }
    rows
}

/// The rows that pass the required terms.
fn admitted(view: View, affinity: &model::NodeAffinity) -> Bits {
    let Some(terms) = &affinity.required else { return view.table.present().clone() };
    let mut rows = view.no_rows();
    terms.iter().for_each(|term| rows |= &matching(view, term));
    rows
}

fn matching(view: View, term: &NodeTerm) -> Bits {
    if term.is_empty() || !term.is_well_formed() {
        return view.no_rows();
    }
    let mut rows = meeting(view, &term.expressions);
    for field in &term.fields {
        let named = view.rows(view.table.find(&field.values[0]));
        if field.operator == Operator::In { rows &= &named } else { rows -= &named }
    }
    rows
}

/// The rows whose labels meet every requirement.
pub fn meeting(view: View, requirements: &[Requirement]) -> Bits {
    let mut rows = view.table.present().clone();
    requirements.iter().for_each(|it| view.table.topology(&it.key).keep_matching(it, &mut rows));
    rows
}

/// The only nodes that are filtered at all, if each required term names some. With none, the terms conflict.
fn named(affinity: &model::NodeAffinity) -> Option<BTreeSet<&Text>> {
    let mut named = BTreeSet::new();
    for term in affinity.required.as_ref().filter(|terms| !terms.is_empty())? {
        let lists = term.fields.iter().filter(|field| field.operator == Operator::In);
        named.extend(lists.map(|field| BTreeSet::from_iter(&field.values)).reduce(|all, more| &all & &more)?);
    }
    Some(named)
}

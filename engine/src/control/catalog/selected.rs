//! The node labels that a cluster's pods name, which a catalog must therefore keep apart or offer.

use std::collections::BTreeSet;

use ahash::AHashSet;

use crate::cluster::Snapshot;
use crate::model::{PodGroup, PodRules, Requirement, Text};

fn distinct_rules(snapshot: &Snapshot) -> impl Iterator<Item = &PodRules> {
    let templates =
        snapshot.workloads().map(|workload| &workload.template).chain(snapshot.pods().map(|(_, pod)| &pod.template));
    let mut seen = AHashSet::new();
    templates.map(|template| &*template.spec.rules).filter(move |rules| seen.insert(std::ptr::from_ref(*rules)))
}

/// Whatever any pod requires of a node's labels.
pub fn requirements(snapshot: &Snapshot) -> BTreeSet<Requirement> {
    let mut all = BTreeSet::new();
    for rules in distinct_rules(snapshot) {
        all.extend(rules.node_selector.iter().map(|(key, value)| Requirement::equal(key.clone(), value.clone())));
        all.extend(rules.node_affinity.required.iter().flatten().flat_map(|term| &term.expressions).cloned());
    }
    all
}

pub fn topology_keys(snapshot: &Snapshot) -> BTreeSet<Text> {
    let mut keys = BTreeSet::new();
    for rules in distinct_rules(snapshot) {
        keys.extend(rules.spread.iter().map(|spread| &spread.topology_key).cloned());
        keys.extend(rules.pod_terms().map(|term| &term.topology_key).cloned());
        keys.extend(rules.gang.iter().flat_map(|gang| gang.required_labels()).cloned());
    }
    keys.extend(snapshot.all::<PodGroup>().flat_map(|group| group.required_labels()).cloned());
    keys
}

//! The nodes whose pods a constraint counts.

use crate::cluster::View;
use crate::kernels::Bits;
use crate::model::{Node, PodTemplate, SpreadConstraint, Text};
use crate::rules::{node_affinity, taint_toleration};

/// The labels that a node must have for a constraint to count its pods: those of all that are as hard or as soft.
pub fn keys_required<'a>(
    spec: &SpreadConstraint,
    all: impl Iterator<Item = &'a SpreadConstraint>,
    requires_all_keys: bool,
) -> impl Iterator<Item = &'a Text> {
    all.filter(move |other| other.hard == spec.hard && requires_all_keys).map(|other| &other.topology_key)
}

pub fn is_eligible<'a>(
    node: &Node,
    pod: &PodTemplate,
    spec: &SpreadConstraint,
    mut keys: impl Iterator<Item = &'a Text>,
) -> bool {
    (!spec.honor_affinity || pod.spec.rules.selects_node(node))
        && !(spec.honor_taints && taint_toleration::repels(node, &pod.spec.rules))
        && keys.all(|key| node.labels.get(key).is_some())
}

pub fn eligible_rows<'a>(
    view: View,
    pod: &PodTemplate,
    spec: &SpreadConstraint,
    keys: impl Iterator<Item = &'a Text>,
) -> Bits {
    let rules = &pod.spec.rules;
    let mut rows =
        if spec.honor_affinity { node_affinity::selected(view, rules) } else { view.table.present().clone() };
    if spec.honor_taints {
        rows -= &taint_toleration::repelling(view, rules);
    }
    keys.for_each(|key| rows &= view.table.topology(key).labelled());
    rows
}

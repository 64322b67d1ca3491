//! NodeAffinity: node selectors, and required and preferred node terms.

use std::collections::BTreeSet;

use crate::cluster::View;
use crate::kernels::Bits;
use crate::model::{NodeAffinity, NodeTerm, Operator, PodRules, Requirement, Text};

/// The rows that pass the pod's node selector and required terms.
pub fn selected(view: View, rules: &PodRules) -> Bits {
    let mut rows = admitted(view, &rules.node_affinity);
    for (key, value) in rules.node_selector.iter() {
        view.table.topology(key).keep_matching(&Requirement::equal(key.clone(), value.clone()), &mut rows);
    }
    rows
}

/// The rows that pass the required terms.
pub fn admitted(view: View, affinity: &NodeAffinity) -> Bits {
    let Some(terms) = &affinity.required else { return view.table.present().clone() };
    let mut rows = view.no_rows();
    terms.iter().for_each(|term| rows |= &matching(view, term));
    rows
}

pub fn matching(view: View, term: &NodeTerm) -> Bits {
    if term.is_empty() || !term.is_well_formed() {
        return view.no_rows();
    }
    let mut rows = meeting(view, &term.expressions);
    for field in &term.fields {
        let named = Bits::of(view.table.len(), view.row_named(&field.values[0]));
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
pub fn named(affinity: &NodeAffinity) -> Option<BTreeSet<&Text>> {
    let mut named = BTreeSet::new();
    for term in affinity.required.as_ref().filter(|terms| !terms.is_empty())? {
        let lists = term.fields.iter().filter(|field| field.operator == Operator::In);
        named.extend(lists.map(|field| BTreeSet::from_iter(&field.values)).reduce(|all, more| &all & &more)?);
    }
    Some(named)
}

/// `most` is the highest sum of weights among the feasible nodes.
#[inline]
pub fn score(weights: i64, most: i64) -> i64 {
    if weights == 0 || most == 0 { 0 } else { 100 * weights / most }
}

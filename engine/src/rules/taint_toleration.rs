//! Hard taints keep a pod out, and `PreferNoSchedule` lowers a node's score.

use std::hash::Hash;
use std::sync::Arc;

use arcstr::literal;

use super::contract::{Enabled, Rule, Scope};
use super::partition::Partition;
use super::values::{Incoming, NodeInfo, Refusal, Verdict};
use crate::cluster::View;
use crate::kernels::Bits;
use crate::model::{Node, Plugin, PodRules, Taint, Text};

#[derive(Clone)]
pub struct TaintToleration(Arc<PodRules>);

impl Rule for TaintToleration {
    const ENABLED: Enabled = Enabled::By(Plugin::TaintToleration);
    const SCOPE: Scope = Scope::Node;

    fn key<'a>(incoming: &Incoming<'a>) -> impl Hash + PartialEq + use<'a> {
        &incoming.pod.rules().tolerations
    }

    fn prepare(_: View, incoming: &Incoming) -> Result<Option<Self>, Text> {
        Ok(Some(Self(incoming.pod.spec().rules.clone())))
    }

    fn check(&self, node: &NodeInfo) -> Verdict {
        let Some(taint) = node.node().taints.iter().find(|taint| bears_on(taint, &self.0, true)) else { return Ok(()) };
        Err(Refusal::unresolvable(match node.view.snapshot.switches().names_taints {
            true => arcstr::format!("node(s) had untolerated taint {{{}: {}}}", taint.key, taint.value),
            false => literal!("node(s) had untolerated taint(s)"),
        }))
    }

    fn scores(&self) -> bool {
        true
    }

    fn score(&self, node: &NodeInfo) -> i64 {
        node.node().taints.iter().filter(|taint| bears_on(taint, &self.0, false)).count() as i64
    }

    fn normalize(&self, scores: &mut [i64]) {
        let most = scores.iter().copied().max().unwrap_or(0);
        for count in scores {
            *count = if most <= 1 { 100 - 100 * *count } else { 100 - 100 * *count / most };
        }
    }

    fn partition(&self, view: View, partition: &mut Partition) {
        partition.split_by(&repelling(view, &self.0));
        if view.snapshot.switches().names_taints {
            split_by_first_taint(view, &self.0, partition);
        }
        // The rows with one soft taint or more, those with two or more, and so on.
        let mut at_least = Vec::<Bits>::new();
        for row in rows_tainted(view, &self.0, false) {
            match at_least.iter_mut().find(|rows| !rows.has(row)) {
                Some(rows) => rows.set(row, true),
                None => at_least.push(view.rows([row])),
            }
        }
        at_least.iter().for_each(|rows| partition.split_by(rows));
    }
}

/// The taints of a node may stand in any order, so it goes by the one that its message names.
fn split_by_first_taint(view: View, rules: &PodRules, partition: &mut Partition) {
    for (taint, rows) in view.table.taints().filter(|(taint, _)| bears_on(taint, rules, true)) {
        let is_first =
            |row: &usize| view.table.node(*row).taints.iter().find(|it| bears_on(it, rules, true)) == Some(taint);
        match &Vec::from_iter(rows.filter(is_first))[..] {
            few @ ([] | [_]) => few.iter().for_each(|row| partition.set_apart(*row)),
            many => partition.split_by(&view.rows(many.iter().copied())),
        }
    }
}

/// Whether the node has a hard taint that the pod does not tolerate.
pub fn repels(node: &Node, rules: &PodRules) -> bool {
    node.taints.iter().any(|taint| bears_on(taint, rules, true))
}

/// The rows of which that is true.
pub fn repelling(view: View, rules: &PodRules) -> Bits {
    view.rows(rows_tainted(view, rules, true))
}

fn bears_on(taint: &Taint, rules: &PodRules, hard: bool) -> bool {
    taint.is_hard() == hard && !taint.is_tolerated_by(&rules.tolerations)
}

fn rows_tainted(view: View, rules: &PodRules, hard: bool) -> impl Iterator<Item = usize> {
    view.table.taints().filter(move |(taint, _)| bears_on(taint, rules, hard)).flat_map(|(_, rows)| rows)
}

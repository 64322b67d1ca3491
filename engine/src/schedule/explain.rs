//! Every node's verdict and scores for one pod.

use super::cycle::{Cycle, scores_anew, scores_of};
use crate::kernels::Bits;
use crate::model::{Pod, Text};
use crate::rules::{Enabled, NodeInfo};

#[derive(Clone, Debug, Default)]
pub struct Explanation {
    /// In name order.
    pub nodes: Vec<NodeVerdict>,
    /// The node that the pod gets, by its score or by preemption.
    pub chosen: Option<Text>,
    /// Why it fits nowhere as things stand; empty if it fits.
    pub message: Text,
    pub victims: Vec<Pod>,
    /// Why no eviction would help.
    pub preemption_message: Option<Text>,
}

#[derive(Clone, Debug, Default)]
pub struct NodeVerdict {
    pub name: Text,
    /// Empty for a feasible node, which alone has scores.
    pub reasons: Vec<Text>,
    /// Weighted, by the rule's name, in the profile's order.
    pub scores: Vec<(&'static str, i64)>,
    pub total: Option<i64>,
    /// What a policy makes of it, which `total` then has rounded.
    pub value: Option<f64>,
}

impl Cycle<'_> {
    pub fn explain(&mut self) -> Explanation {
        let view = self.view;
        let mut explanation = Explanation { nodes: self.verdicts(), ..Explanation::default() };
        explanation.chosen = self.choose(None, None).map(|row| view.table.node(row).name.clone());
        if explanation.chosen.is_some() {
            return explanation;
        }
        explanation.message = self.refusal();
        if let Some(why) = self.ineligibility() {
            explanation.preemption_message = (!why.is_empty()).then(|| why.into());
        } else if let Some(preemption) = self.preemption(None) {
            explanation.chosen = Some(view.snapshot.node(preemption.node).name.clone());
            explanation.victims = preemption.victims.iter().map(|id| view.snapshot.pod(*id).clone()).collect();
        } else {
            explanation.preemption_message = Some(self.preemption_refusal());
        }
        explanation
    }

    /// By the rules' single-node forms alone.
    fn verdicts(&mut self) -> Vec<NodeVerdict> {
        let (view, mut feasible) = (self.view, self.view.no_rows());
        let mut nodes = vec![NodeVerdict::default(); view.table.len()];
        for row in view.table.present().iter() {
            nodes[row].name = view.table.node(row).name.clone();
            match (self.rejection(), self.verdict(&NodeInfo::new(view, row))) {
                (Some(rejection), _) => nodes[row].reasons.push(rejection.clone()),
                (None, Err(refusal)) => nodes[row].reasons.extend(refusal.reasons),
                (None, Ok(())) => feasible.set(row, true),
            }
        }
        let scores = self.scores(&feasible);
        for (index, row) in feasible.iter().enumerate() {
            nodes[row].scores =
                scores.iter().map(|(name, scores)| (*name, scores.get(index).map_or(0, |it| *it))).collect();
            nodes[row].total = Some(nodes[row].scores.iter().map(|(_, score)| score).sum());
        }
        view.table.in_name_order(view.table.present()).into_iter().map(|row| std::mem::take(&mut nodes[row])).collect()
    }

    /// Each of the profile's Score plugins is listed, with no scores if it does not apply.
    fn scores(&mut self, feasible: &Bits) -> Vec<(&'static str, Vec<i64>)> {
        let (view, run) = (self.view, &mut *self.run);
        let kept = self.eligible.states.scorers().chain(run.usage.scorers());
        let mut scores = Vec::from_iter(kept.map(|it| (it.step, scores_of(view, it, feasible))));
        let others = run.topology.prepared.iter_mut().chain(&mut run.cluster.prepared).filter(|it| it.scores);
        scores.extend(others.map(|it| (it.step, scores_anew(view, it, feasible))));
        for step in self.eligible.framework.all_steps().filter(|step| step.score.is_some()) {
            if matches!(step.rule.enabled(), Enabled::By(_)) && scores.iter().all(|(it, _)| it.rule != step.rule) {
                scores.push((*step, Vec::new()));
            }
        }
        scores.sort_by_key(|(step, _)| step.score);
        scores.into_iter().map(|(step, scores)| (step.rule.name(), scores)).collect()
    }
}

//! Every node's verdict and scores for one pod.

use super::attempt::Attempt;
use super::ranking::{Ranking, Spot};
use crate::kernels::Bits;
use crate::model::{Plugin, Pod, Text};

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
    /// Weighted, in the profile's order.
    pub scores: Vec<(Plugin, i64)>,
    pub total: Option<i64>,
}

impl Attempt<'_> {
    pub fn explain(&mut self) -> Explanation {
        let view = self.view;
        let mut explanation = Explanation { nodes: self.verdicts(), ..Explanation::default() };
        explanation.chosen = self.choose().map(|row| view.table.node(row).name.clone());
        if explanation.chosen.is_some() {
            return explanation;
        }
        explanation.message = self.refusal();
        if let Some(why) = self.ineligibility() {
            explanation.preemption_message = (!why.is_empty()).then(|| why.into());
        } else if let Some(preemption) = self.preemption() {
            explanation.chosen = Some(view.snapshot.node(preemption.node).name.clone());
            explanation.victims = preemption.victims.iter().map(|id| view.snapshot.pod(*id).clone()).collect();
        } else {
            explanation.preemption_message = Some(self.preemption_refusal());
        }
        explanation
    }

    fn verdicts(&self) -> Vec<NodeVerdict> {
        let (view, cycle) = (self.view, self.cycle());
        let reasons = |row: usize| match &self.rejection {
            Some(rejection) => vec![rejection.clone()],
            None => self.verdict(row).reasons.iter().map(|reason| reason.text(cycle.needs.request())).collect(),
        };
        let verdict =
            |row| NodeVerdict { name: view.table.node(row).name.clone(), reasons: reasons(row), ..Default::default() };
        let mut nodes: Vec<_> = view.table.present().iter().map(|row| (row, verdict(row))).collect();
        let feasible =
            Bits::of(view.table.len(), nodes.iter().filter(|(_, it)| it.reasons.is_empty()).map(|(row, _)| *row));
        let spots: Vec<_> = feasible.iter().map(|row| Spot::of(cycle, row)).collect();
        let mut ranking = Ranking::default();
        ranking.rank(view.isa, cycle, spots.iter().map(|spot| (spot, 1)), || feasible.clone());

        for (index, (row, node)) in nodes.iter_mut().filter(|(row, _)| feasible.has(*row)).enumerate() {
            let (usage, weights) = (view.usage(*row), &cycle.weights);
            let own = [
                (Plugin::NodeResourcesFit, weights.fit * cycle.needs.fit_score(usage)),
                (Plugin::NodeResourcesBalancedAllocation, weights.balance * cycle.needs.balance_score(usage)),
                (Plugin::ImageLocality, cycle.image_score(*row)),
            ];
            let shared = ranking.scores(cycle, index, &spots[index]);
            let score =
                |(plugin, _): &(Plugin, i64)| own.iter().chain(&shared).find(|(held, _)| held == plugin).copied();
            node.scores = cycle.profile.scores.iter().filter_map(score).collect();
            node.total = Some(node.scores.iter().map(|(_, score)| score).sum());
        }
        nodes.into_iter().map(|(_, node)| node).collect()
    }
}

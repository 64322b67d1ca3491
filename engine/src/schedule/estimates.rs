//! Questions for those who estimate before they place. Each answer is a set of rows, which is cheap to compare.

use super::framework::States;
use super::placer::Placer;
use crate::cluster::{NodeId, View};
use crate::kernels::Bits;
use crate::model::Pod;

impl Placer {
    /// The rows that pass the rules which read nothing but the node.
    pub fn eligible_rows(&mut self, pod: &Pod) -> (View<'_>, Bits) {
        let (view, eligible) = self.eligible(pod);
        (view, eligible.rows.clone())
    }

    /// Those among `offered` that nothing refuses but a want of room, or the pods on other nodes.
    pub fn suited_rows<'a>(&'a mut self, pod: &'a Pod, offered: impl Iterator<Item = NodeId>) -> (View<'a>, Bits) {
        let cycle = self.cycle(pod);
        let view = cycle.view;
        let mut rows = view.rows(offered.filter_map(|node| view.table.row_of(node))).and(&cycle.eligible.rows);
        if cycle.rejection().is_some() {
            rows.clear();
        }
        let filters = [&cycle.run.usage, &cycle.run.cluster].into_iter().flat_map(States::filters);
        filters.filter(|it| !it.step.rule.asks_only_for_room()).for_each(|it| it.keep_passing(view, &mut rows));
        (view, rows)
    }

    /// Whether some node has room for the pod, whatever the rules that ask for more than room would say.
    pub fn has_room_outside(&mut self, pod: &Pod, node: NodeId) -> bool {
        let cycle = self.cycle(pod);
        let (view, mut rows) = (cycle.view, cycle.eligible.rows.clone());
        view.table.row_of(node).into_iter().for_each(|row| rows.set(row, false));
        let filters = cycle.run.usage.filters().filter(|it| it.step.rule.asks_only_for_room());
        filters.for_each(|it| it.keep_passing(view, &mut rows));
        !rows.is_empty()
    }
}

//! kube-scheduler's `percentageOfNodesToScore`, as it works with one thread of filtering.

use ahash::HashMap;

use crate::cluster::View;
use crate::kernels::Bits;
use crate::model::{Profile, names};

#[derive(Default)]
pub struct Sample {
    /// The rows in the scheduler's order: a node of each zone in turn, and both in order of arrival.
    order: Vec<usize>,
    /// Where in it the next search starts, and where it stood when each open transaction began.
    pub start: usize,
    pub saved: Vec<usize>,
}

impl Sample {
    pub fn restart(&mut self, view: View) {
        let mut rows = Vec::from_iter(view.table.present().iter());
        rows.sort_by_key(|row| view.snapshot.node_stamp(view.table.id(*row)));
        let mut zones = HashMap::default();
        let turn_of = |row: usize| {
            let labels = &view.table.node(row).labels;
            let part = |beta: &str, key: &str| labels.get(beta).or_else(|| labels.get(key));
            let (known, zone) =
                (zones.len(), (part(&names::BETA_REGION, &names::REGION), part(&names::BETA_ZONE, &names::ZONE)));
            let (round, zone) = zones.entry(zone).or_insert((0_usize, known));
            *round += 1;
            (*round, *zone, row)
        };
        let mut turns = Vec::from_iter(rows.into_iter().map(turn_of));
        turns.sort_unstable();
        self.order = turns.into_iter().map(|(.., row)| row).collect();
    }

    /// The first few of the `feasible` rows, and where the search after this one starts. `None` if that is all of them.
    pub fn take(&self, view: View, profile: &Profile, feasible: &Bits) -> Option<(Bits, usize)> {
        let count = self.order.len();
        let turns = (self.start..self.start + count).map(|turn| turn % count);
        let mut found = turns.filter(|turn| feasible.has(self.order[*turn]));
        let rows = view.rows(found.by_ref().take(profile.nodes_to_score(count)).map(|turn| self.order[turn]));
        // The search ends on finding one node too many, which the next one finds first.
        found.next().map(|next| (rows, next))
    }
}

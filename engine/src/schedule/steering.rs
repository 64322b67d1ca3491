//! A decision that the caller steers: by a policy in place of the profile's scores, or over a sample of the nodes.

use std::ops::Range;

use super::cycle::Cycle;
use super::draw::Draw;
use super::explain::Explanation;
use super::sample::Sample;
use crate::cluster::{Change, Journal, View};
use crate::error::{Error, Result};
use crate::kernels::Bits;
use crate::policy::{Kind, Named, Scorer};
use crate::runtime::Runtime;

pub struct Steering {
    scorer: Option<Scorer>,
    pub sample: Option<Sample>,
    /// Where the sample would start next, if the latest decision were carried out.
    next_start: Option<usize>,
    /// The policy's, until someone asks. Meanwhile the profile's scores stand in, so that what fits is still known.
    failure: Option<Error>,
    cursor: u64,
    /// The table's length and late rows, which change when it is sorted again.
    shape: Option<(usize, Range<usize>)>,
}

impl Steering {
    pub fn of(runtime: &Runtime) -> Option<Box<Self>> {
        let (scorer, sample) = (runtime.policy.clone().map(Scorer::new), runtime.sample.then(Sample::default));
        (scorer.is_some() || sample.is_some())
            .then(|| Box::new(Self { scorer, sample, next_start: None, failure: None, cursor: 0, shape: None }))
    }

    /// Comes before each decision.
    pub fn follow(&mut self, view: View, journal: &Journal) {
        let shape = Some((view.table.len(), view.table.late_rows()));
        let moves_only = |changes: &&[Change]| !changes.iter().any(|change| matches!(change, Change::Node(_)));
        let Some(changes) = journal.read(&mut self.cursor).filter(moves_only).filter(|_| shape == self.shape) else {
            self.shape = shape;
            self.scorer.iter_mut().for_each(|scorer| scorer.restart(view));
            return self.sample.iter_mut().for_each(|sample| sample.restart(view));
        };
        if let Some(scorer) = &mut self.scorer {
            for (change, row) in changes.iter().filter_map(|change| Some((change, view.table.row_changed(change)?))) {
                scorer.refresh(view, row, matches!(change, Change::Moved(moved) if moved.sign > 0));
            }
        }
    }

    /// As [`Cycle::choose`].
    pub fn choose(&mut self, cycle: &mut Cycle, offered: Option<Bits>, extra: Option<&[i32]>) -> Option<usize> {
        self.next_start = None;
        let is_open = |row: &usize| offered.as_ref().is_none_or(|rows| rows.has(*row)) && cycle.fits(*row);
        if let Some(row) = cycle.nominated_row().filter(is_open) {
            return Some(row);
        }
        if cycle.filter_error(offered.as_ref()).is_some() {
            return None;
        }
        let offered = self.sampled(cycle, offered);
        let Some(best) = self.rank(cycle, offered.clone(), extra) else { return cycle.choose(offered, extra) };
        let (scorer, best) = self.scorer.as_ref().zip(best)?;
        let random = random_draw(scorer, cycle);
        let ranked = scorer.first_in_rank(cycle.view, best).filter(|_| random.is_none());
        ranked.or_else(|| {
            random.or(cycle.draw).map_or(Some(best), |it| it.among(cycle.view, &scorer.ties(cycle.view, best)))
        })
    }

    /// Which of a row's GPUs a share of one goes on, where that need not be the tightest.
    pub fn gpu_for(&mut self, cycle: &Cycle, row: usize) -> Option<u16> {
        let scorer = self.scorer.as_mut().filter(|_| !cycle.eligible.framework.profile.overrules_policy)?;
        let Some(draw) = random_draw(scorer, cycle) else { return scorer.gpu_for(cycle.view, cycle.pod, row) };
        let (gpus, count) = cycle.view.usage(row).gpus();
        let open = Vec::from_iter(gpus.openings(count, cycle.pod.rules().gpu_share.as_deref()?));
        Some(open[draw.lot_of(&cycle.view.table.node(row).name).checked_rem(open.len() as u64)? as usize].0)
    }

    /// Takes in that the latest decision was carried out.
    pub fn advance(&mut self) {
        if let Some((sample, next)) = self.sample.as_mut().zip(self.next_start.take()) {
            sample.start = next;
        }
    }

    /// The policy's value for each feasible row among those `offered`. `None` if the profile's scores count.
    pub fn values(
        &mut self,
        cycle: &mut Cycle,
        offered: Option<Bits>,
        extra: Option<&[i32]>,
    ) -> Option<Vec<(usize, f64)>> {
        self.rank(cycle, offered, extra)?;
        Some(self.scorer.as_ref()?.values().collect())
    }

    /// Has the policy score the nodes, and gives the first of the best. `None` if the profile's scores count.
    fn rank(&mut self, cycle: &mut Cycle, offered: Option<Bits>, extra: Option<&[i32]>) -> Option<Option<usize>> {
        let yields = !cycle.eligible.framework.profile.overrules_policy && self.failure.is_none();
        let (scorer, view) = (self.scorer.as_mut().filter(|_| yields)?, cycle.view);
        if scorer.reads_score() {
            scorer.open_with_totals(|totals| cycle.write_totals(offered, totals));
        } else {
            scorer.open(cycle.feasible(offered));
        }
        scorer.best(view, cycle.pod, extra).map_err(|error| self.failure = Some(error)).ok()
    }

    fn sampled(&mut self, cycle: &mut Cycle, offered: Option<Bits>) -> Option<Bits> {
        let (Some(sample), view) = (&self.sample, cycle.view) else { return offered };
        let feasible = cycle.candidates(offered.clone()).0.feasible(view);
        let Some((rows, next)) = sample.take(view, &cycle.eligible.framework.profile, &feasible) else {
            return offered;
        };
        self.next_start = Some(next);
        Some(rows)
    }

    /// Corrects an explanation by the profile's scores.
    pub fn explain(&mut self, cycle: &mut Cycle, explanation: &mut Explanation) {
        let view = cycle.view;
        let Some(chosen) = self.choose(cycle, None, None) else { return };
        explanation.chosen = Some(view.table.node(chosen).name.clone());
        let sample = self.sampled(cycle, None);
        let values = self.values(cycle, sample.clone(), None).map(ahash::HashMap::from_iter);
        for (node, row) in explanation.nodes.iter_mut().zip(view.table.in_name_order(view.table.present())) {
            node.value = values.as_ref().and_then(|values| values.get(&row).copied());
            if values.is_some() || sample.as_ref().is_some_and(|rows| !rows.has(row)) {
                node.total = node.value.map(|value| value.round() as i64);
                node.scores = Vec::from_iter(node.total.map(|total| ("Policy", total)));
            }
        }
    }

    pub fn take_failure(&mut self) -> Result<()> {
        self.failure.take().map_or(Ok(()), Err)
    }
}

/// The policy `random` draws even where there is no seed.
fn random_draw(scorer: &Scorer, cycle: &Cycle) -> Option<Draw> {
    matches!(scorer.policy.kind, Kind::Named(Named::Random))
        .then(|| cycle.draw.unwrap_or_else(|| Draw::new(0, cycle.pod)))
}

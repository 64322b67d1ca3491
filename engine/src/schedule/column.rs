//! Each row's own score in 16 bits. A sweep writes an upper bound, which is made exact only for rows that lead.

use super::cycle::Cycle;
use crate::cluster::View;
use crate::kernels::{self, Bits};

#[derive(Default)]
pub struct Column {
    /// Empty if the profile's weights are too large for 16 bits.
    pub scores: Vec<u16>,
    exact: Bits,
}

impl Column {
    /// Scores `rows`, and drops from them those where the pod's request or ports do not fit.
    pub fn sweep(&mut self, view: View, cycle: &Cycle, rows: &mut Bits) {
        let (weights, amounts, needs) = (&cycle.weights, view.table.amounts(), &cycle.needs);
        self.exact = view.no_rows();
        let is_narrow = 100 * (weights.fit + weights.balance + weights.images) < u16::MAX.into();
        self.scores.resize(if is_narrow { view.table.len().next_multiple_of(64) } else { 0 }, 0);
        needs.keep_roomy(view, rows);
        let mut unsure = rows.clone();
        if let Some(ask) = needs.ask(weights.fit, weights.balance).filter(|_| is_narrow) {
            kernels::bound_scores(
                view.isa,
                amounts.room(),
                &ask,
                rows.words_mut(),
                unsure.words_mut(),
                &mut self.scores,
            );
            if !amounts.irregular.is_empty() {
                unsure |= &rows.and(&amounts.irregular);
            }
            if cycle.images.is_some() {
                rows.iter().for_each(|row| self.scores[row] += cycle.image_score(row) as u16);
            }
        }
        if unsure.is_empty() {
            return;
        }
        for row in unsure.iter() {
            if needs.fit(view.usage(row)) { _ = self.rescore(view, cycle, row) } else { rows.set(row, false) }
        }
    }

    /// The exact score of a row whose usage has not changed since it was last scored.
    #[inline]
    pub fn settle(&mut self, view: View, cycle: &Cycle, row: usize) -> i64 {
        if self.exact.has(row) { self.scores[row].into() } else { self.rescore(view, cycle, row) }
    }

    /// Those of `rows` that have only a bound.
    pub fn unsettled(&self, rows: &Bits) -> Bits {
        rows.without(&self.exact)
    }

    #[inline]
    pub fn rescore(&mut self, view: View, cycle: &Cycle, row: usize) -> i64 {
        let score = cycle.own_score(view, row);
        if let Some(held) = self.scores.get_mut(row) {
            *held = score as u16;
            self.exact.set(row, true);
        }
        score
    }
}

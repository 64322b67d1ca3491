//! What the rules of [`Scope::Usage`](crate::rules::Scope::Usage) give each row, weighted and summed in 16 bits.
//!
//! A sweep writes an upper bound, which is made exact only for rows that lead.

use smallvec::SmallVec;

use super::framework::{Prepared, States};
use crate::cluster::View;
use crate::kernels::{self, Ask, Bits};
use crate::rules::NodeInfo;

#[derive(Default)]
pub struct UsageScores {
    /// Empty if the profile's weights are too large for 16 bits.
    pub bounds: Vec<u16>,
    exact: Bits,
    /// No row's score is above this.
    pub highest: i64,
    /// What the sweep was asked, if that was all that the rules score.
    whole_ask: Option<Ask>,
}

impl UsageScores {
    /// Scores `rows`, and drops from them those that a rule refuses.
    pub fn sweep(&mut self, view: View, rules: &States, rows: &mut Bits) {
        self.highest = rules.scorers().map(|it| 100 * it.step.weight).sum();
        self.exact.clone_from(rows);
        self.exact.clear();
        let is_narrow = self.highest < u16::MAX.into();
        self.bounds.resize(if is_narrow { view.table.len().next_multiple_of(64) } else { 0 }, 0);

        let mut ask = Ask::nothing();
        let is_swept = |it: &&Prepared| is_narrow && it.state.sweep(view, it.step.weight, rows, &mut ask);
        let (_, unswept): (SmallVec<[_; 4]>, SmallVec<[_; 4]>) = rules.active().partition(is_swept);
        self.whole_ask = (is_narrow && unswept.iter().all(|it| !it.scores)).then_some(ask);
        let mut unsure = view.no_rows();
        if is_narrow {
            let columns = view.table.columns();
            kernels::bound_scores(
                view.isa,
                columns.room(),
                &ask,
                rows.words_mut(),
                unsure.words_mut(),
                &mut self.bounds,
            );
            unsure |= &columns.irregular;
        }
        unswept.iter().filter(|it| it.filters).for_each(|it| it.keep_passing(view, rows));
        unsure &= rows;
        for it in unswept.iter().filter(|it| it.scores && is_narrow) {
            let add = |row: usize, score| self.bounds[row] += (it.step.weight * score) as u16;
            it.state.each_score(view, &rows.without(&unsure), add);
        }
        if !unsure.is_empty() {
            unsure.iter().for_each(|row| rows.set(row, self.judge(view, rules, row).is_some()));
        }
    }

    /// The exact score of a row, unless a rule refuses it.
    #[inline]
    pub fn judge(&mut self, view: View, rules: &States, row: usize) -> Option<i64> {
        rules.pass(&NodeInfo::new(view, row)).then(|| self.score(view, rules, row))
    }

    /// The exact score of a row that has not changed since it was swept or judged.
    #[inline]
    pub fn settle(&mut self, view: View, rules: &States, row: usize) -> i64 {
        if self.exact.has(row) { self.bounds[row].into() } else { self.score(view, rules, row) }
    }

    /// Those of `rows` that have only a bound.
    pub fn unsettled(&self, rows: &Bits) -> Bits {
        rows.without(&self.exact)
    }

    /// The rules are asked only where the sweep's own arithmetic leaves a doubt.
    fn score(&mut self, view: View, rules: &States, row: usize) -> i64 {
        let columns = view.table.columns();
        let ask = self.whole_ask.as_ref().filter(|_| !columns.irregular.has(row));
        let score = ask.and_then(|ask| kernels::certain_score(columns.room(), ask, row));
        let score = score.unwrap_or_else(|| score_by_rules(view, rules, row));
        if let Some(bound) = self.bounds.get_mut(row) {
            *bound = score as u16;
            self.exact.set(row, true);
        }
        score
    }
}

#[inline(never)]
pub fn score_by_rules(view: View, rules: &States, row: usize) -> i64 {
    let node = NodeInfo { usage: Some(view.usage(row)), ..NodeInfo::new(view, row) };
    rules.scorers().map(|it| it.step.weight * it.state.score(&node)).sum()
}

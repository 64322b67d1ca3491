//! What the rules of [`Scope::Usage`](crate::rules::Scope::Usage) give each row, weighted and summed in 16 bits.
//!
//! A sweep writes an upper bound, which is made exact only for rows that lead.

use std::borrow::Cow;

use smallvec::SmallVec;

use super::framework::{Prepared, States};
use crate::cluster::{Demand, View};
use crate::kernels::{self, Ask, Bits, Taken};
use crate::rules::NodeInfo;

#[derive(Clone, Default)]
pub struct UsageScores {
    /// Empty if the profile's weights are too large for 16 bits.
    pub bounds: Vec<u16>,
    exact: Bits,
    /// Scratch space of the sweep.
    unsure: Bits,
    /// No row's score is above this.
    pub highest: i64,
    /// What the sweep was asked, if that was the usual and all that the rules score.
    usual_ask: Option<Ask>,
    /// It is all that they filter by, too, but for the number of pods.
    asks_all: bool,
}

/// The replicas that a batch has given to a row, and that the cluster does not have yet.
#[derive(Clone, Copy)]
pub struct Unwritten<'a> {
    pub demand: &'a Demand,
    pub count: u8,
}

impl Unwritten<'_> {
    #[inline]
    fn taken(self) -> Taken {
        let (request, count) = (&self.demand.request, f32::from(self.count));
        let times = |cpu: i64, memory: i64| [cpu as f32 * count, memory as f32 * count];
        [times(request.cpu, request.memory), times(request.non_zero[0], request.non_zero[1])]
    }
}

impl UsageScores {
    /// Scores `rows`, and drops from them those that a rule refuses.
    pub fn sweep(&mut self, view: View, rules: &States, rows: &mut Bits) {
        self.highest = rules.scorers().map(|it| 100 * it.step.weight).sum();
        self.exact.reset(view.table.len());
        let is_narrow = self.highest < u16::MAX.into();
        self.bounds.resize(if is_narrow { view.table.len().next_multiple_of(64) } else { 0 }, 0);

        let mut ask = Ask::nothing();
        let mut unswept = SmallVec::<[&Prepared; 4]>::new();
        for it in rules.active() {
            if !(is_narrow && it.state.sweep(view, it.step.weight, rows, &mut ask)) {
                unswept.push(it);
            }
        }
        self.usual_ask = (ask.is_usual() && unswept.iter().all(|it| !it.scores)).then_some(ask);
        self.asks_all = unswept.is_empty() && !ask.needs_others;
        let (columns, mut has_unsure) = (view.table.columns(), false);
        if is_narrow {
            self.unsure.reset(view.table.len());
            let sets = [rows.words_mut(), self.unsure.words_mut()];
            has_unsure = columns.shares.bound_scores(view.isa, columns.room(), &ask, sets, &mut self.bounds);
        }
        unswept.iter().filter(|it| it.filters).for_each(|it| it.keep_passing(view, rows));
        for it in unswept.iter().filter(|it| it.scores && is_narrow) {
            it.state.each_score(view, &rows.without(&columns.irregular), |row, score| {
                self.bounds[row] += (it.step.weight * score) as u16
            });
        }
        if has_unsure || (is_narrow && columns.has_irregular) {
            let mut unsure = self.unsure.and(rows);
            Self::drop_certain(view, &ask, &mut unsure);
            unsure |= &columns.irregular.and(rows);
            unsure.iter().for_each(|row| rows.set(row, self.judge(view, rules, row, None).is_some()));
        }
    }

    /// Drops those that a rule refuses, and scores none.
    pub fn keep_passing(view: View, rules: &States, rows: &mut Bits) {
        let (mut ask, mut unsure) = (Ask::nothing(), view.no_rows());
        for it in rules.filters() {
            if !it.state.sweep(view, 0, rows, &mut ask) {
                it.keep_passing(view, rows);
            }
        }
        kernels::keep_roomy(
            view.isa,
            view.table.columns().room().free,
            ask.needed,
            rows.words_mut(),
            unsure.words_mut(),
        );
        Self::drop_certain(view, &ask, &mut unsure);
        unsure.iter().for_each(|row| rows.set(row, rules.pass(&NodeInfo::new(view, row))));
    }

    /// Where neither was rounded, an amount that is free and equals the one that is needed is just enough.
    #[inline]
    fn drop_certain(view: View, ask: &Ask, unsure: &mut Bits) {
        let columns = view.table.columns();
        match [0, 1].map(|at| columns.rounds[at] || !kernels::is_held_exactly(ask.exact[0][at])) {
            [false, false] => unsure.clear(),
            [true, true] => {}
            [_, rounds_memory] => {
                let (free, needed) =
                    (columns.room().free[usize::from(rounds_memory)], ask.needed[usize::from(rounds_memory)]);
                unsure.retain(|row| free[row] == needed);
            }
        }
    }

    /// Whether the sweep was asked the usual, and that is all that the rules do.
    pub fn is_all_usual(&self) -> bool {
        self.usual_ask.is_some() && self.asks_all
    }

    /// True only if no rule refuses the row, which takes less to tell than its score.
    #[inline(always)]
    pub fn surely_passes(&self, view: View, row: usize, unwritten: Unwritten) -> bool {
        let columns = view.table.columns();
        let ask = self.usual_ask.as_ref().filter(|_| self.asks_all && columns.pod_room[row] > unwritten.count);
        ask.is_some_and(|ask| kernels::surely_has_room(columns.room(), ask, row, unwritten.taken()[0]))
    }

    /// The exact score of a row, unless a rule refuses it.
    #[inline]
    pub fn judge(&mut self, view: View, rules: &States, row: usize, unwritten: Option<Unwritten>) -> Option<i64> {
        let may_pass = self.asks_all && view.table.columns().pod_room[row] > unwritten.map_or(0, |it| it.count);
        let certain = may_pass.then(|| self.certain(view, row, unwritten.map(Unwritten::taken))).flatten();
        let score = certain.or_else(|| self.judge_exactly(view, rules, row, unwritten))?;
        Some(self.keep(row, score))
    }

    #[inline(never)]
    fn judge_exactly(&self, view: View, rules: &States, row: usize, unwritten: Option<Unwritten>) -> Option<i64> {
        if let Some(ask) = self.usual_ask.as_ref().filter(|_| self.asks_all) {
            let mut load = view.usage(row).load;
            unwritten.into_iter().for_each(|it| load.shift(&it.demand.request, it.count.into()));
            return load.usual_score(ask.exact, ask.scores_change);
        }
        let mut usage = Cow::Borrowed(view.usage(row));
        if let Some(Unwritten { demand, count }) = unwritten {
            (0..count).for_each(|_| usage.to_mut().shift(demand, 1));
        }
        let node = NodeInfo { usage: Some(&usage), ..NodeInfo::new(view, row) };
        let score = || self.certain(view, row, unwritten.map(Unwritten::taken)).unwrap_or_else(|| total(rules, &node));
        rules.pass(&node).then(score)
    }

    /// The exact score of a row that has not changed since it was swept or judged.
    #[inline]
    pub fn settle(&mut self, view: View, rules: &States, row: usize) -> i64 {
        if self.exact.has(row) { self.bounds[row].into() } else { self.score(view, rules, row) }
    }

    /// Makes the bounds of many rows exact.
    pub fn settle_all(&mut self, view: View, rules: &States, rows: &Bits) {
        let (columns, mut loose) = (view.table.columns(), self.unsettled(rows));
        if let Some(ask) = self.usual_ask.as_ref().filter(|_| !loose.is_empty()) {
            let mut exact = loose.without(&columns.irregular);
            kernels::keep_exact(view.isa, columns.room(), ask, &self.bounds, exact.words_mut());
            self.exact |= &exact;
            loose -= &exact;
        }
        loose.iter().for_each(|row| _ = self.score(view, rules, row));
    }

    /// Those of `rows` that have only a bound.
    pub fn unsettled(&self, rows: &Bits) -> Bits {
        rows.without(&self.exact)
    }

    fn score(&mut self, view: View, rules: &States, row: usize) -> i64 {
        let score = self.certain(view, row, None).unwrap_or_else(|| self.score_exactly(view, rules, row));
        self.keep(row, score)
    }

    #[inline(never)]
    fn score_exactly(&self, view: View, rules: &States, row: usize) -> i64 {
        let usual = self.usual_ask.and_then(|ask| view.usage(row).load.usual_score(ask.exact, ask.scores_change));
        usual.unwrap_or_else(|| score_by_rules(view, rules, row))
    }

    /// The rules are asked only where the sweep's own arithmetic leaves a doubt.
    #[inline(always)]
    fn certain(&self, view: View, row: usize, taken: Option<Taken>) -> Option<i64> {
        let columns = view.table.columns();
        let ask = self.usual_ask.as_ref().filter(|_| !columns.irregular.has(row))?;
        kernels::certain_score(columns.room(), ask, row, taken)
    }

    #[inline(always)]
    fn keep(&mut self, row: usize, score: i64) -> i64 {
        if let Some(bound) = self.bounds.get_mut(row) {
            *bound = score as u16;
            self.exact.set(row, true);
        }
        score
    }
}

#[inline(never)]
pub fn score_by_rules(view: View, rules: &States, row: usize) -> i64 {
    total(rules, &NodeInfo { usage: Some(view.usage(row)), ..NodeInfo::new(view, row) })
}

fn total(rules: &States, node: &NodeInfo) -> i64 {
    rules.scorers().map(|it| it.step.weight * it.state.score(node)).sum()
}

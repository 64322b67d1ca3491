//! The row with the highest usage score in a large set, found from the sweep's bounds.

use std::cmp::{Ordering, Reverse};

use smallvec::SmallVec;

use super::eligible::EligibleNodes;
use super::framework::States;
use super::usage_scores::UsageScores;
use crate::cluster::View;
use crate::kernels::{self, BLOCK, Bits};

/// Rows order as they are chosen: by score, and then by name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Scored {
    pub score: i64,
    rank: u64,
    pub row: usize,
}

/// As one number, since which half decides is too hard to predict.
impl Ord for Scored {
    #[inline(always)]
    fn cmp(&self, other: &Self) -> Ordering {
        let whole = |it: &Self| i128::from(it.score) << 64 | i128::from(!it.rank);
        whole(self).cmp(&whole(other))
    }
}

impl PartialOrd for Scored {
    #[inline(always)]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Scored {
    /// Below that of any row.
    pub const LOWEST: Self = Self { score: i64::MIN, rank: u64::MAX, row: 0 };

    #[inline]
    pub fn new(view: View, row: usize, score: i64) -> Self {
        Self::ranked(view.table.rank(row), row, score)
    }

    #[inline]
    pub fn ranked(rank: u64, row: usize, score: i64) -> Self {
        Self { score, rank, row }
    }

    #[inline]
    pub fn plus(self, more: i64) -> Self {
        Self { score: self.score + more, ..self }
    }
}

/// What the sets of one sweep share.
#[derive(Clone, Default)]
pub struct Swept {
    pub scores: UsageScores,
    /// Those of each tier, from when it first contends. Its sets start from these, and measure only where they must.
    /// They take in rows that lack room, whose bounds mean nothing.
    maxima: Vec<Maxima>,
}

type Maxima = SmallVec<[u16; 32]>;

impl Swept {
    /// Scores `rows`, and drops from them those that a rule refuses.
    pub fn sweep(&mut self, view: View, eligible: &EligibleNodes, rules: &States, rows: &mut Bits) {
        self.scores.sweep(view, rules, rows);
        self.maxima.clear();
        self.maxima.resize_with(eligible.tiers.len(), Maxima::new);
    }

    #[inline(always)]
    pub fn scorer<'a>(&'a mut self, view: View<'a>, eligible: &'a EligibleNodes, rules: &'a States) -> Scorer<'a> {
        Scorer { view, eligible, rules, swept: self }
    }
}

/// What it takes to find and score rows.
pub struct Scorer<'a> {
    pub view: View<'a>,
    eligible: &'a EligibleNodes,
    pub rules: &'a States,
    pub swept: &'a mut Swept,
}

impl Scorer<'_> {
    #[inline]
    pub fn settle(&mut self, row: usize) -> i64 {
        self.swept.scores.settle(self.view, self.rules, row)
    }

    fn maxima_of(&mut self, tier: usize) -> &[u16] {
        let (maxima, (_, rows)) = (&mut self.swept.maxima[tier], &self.eligible.tiers[tier]);
        if maxima.is_empty() {
            maxima.resize(kernels::maxima_len(self.view.table.len()), 0);
            kernels::block_maxima(self.view.isa, &self.swept.scores.bounds, rows.words(), maxima);
        }
        maxima
    }
}

/// Rows of one tier that are in name order.
#[derive(Clone, Default)]
pub struct ScoredSet {
    /// Of no length for a set that takes no row.
    rows: Bits,
    len: usize,
    tier: usize,
    /// Of its blocks, from when it first contends.
    maxima: Maxima,
    leader: Leader,
}

/// What is known of the best row.
#[derive(Clone, Copy, Default)]
enum Leader {
    #[default]
    Unknown,
    Known(usize, i64),
    /// It was this row with this score, and no row has reached that since.
    Lost(usize, i64),
}

impl Leader {
    /// After `row` has fallen back or gone.
    #[inline]
    fn without(self, row: usize) -> Self {
        match self {
            Self::Known(held, score) if held == row => Self::Lost(held, score),
            leader => leader,
        }
    }
}

impl ScoredSet {
    /// Starts again with `len` rows, and gives back the memory of those that it had.
    #[inline]
    pub fn fill(&mut self, tier: usize, rows: Bits, len: usize) -> Bits {
        (self.len, self.tier, self.leader) = (len, tier, Leader::Unknown);
        self.maxima.clear();
        std::mem::replace(&mut self.rows, rows)
    }

    /// It must be filled again before it takes a row.
    #[inline]
    pub fn clear(&mut self) {
        self.len = 0;
    }

    #[inline]
    pub fn rows(&self) -> &Bits {
        &self.rows
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn has(&self, row: usize) -> bool {
        self.len > 0 && self.rows.has(row)
    }

    /// Adds a row or notes its new score, which the scores must have already.
    #[inline]
    pub fn put(&mut self, swept: &mut Swept, row: usize, score: i64) {
        self.len += usize::from(!self.rows.has(row));
        self.rows.set(row, true);
        let maxima = if self.maxima.is_empty() { &mut swept.maxima[self.tier] } else { &mut self.maxima };
        if let Some(maximum) = maxima.get_mut(row / BLOCK) {
            *maximum = (score as u16 + 1).max(*maximum);
        }
        self.leader = match self.leader {
            Leader::Known(held, best) | Leader::Lost(held, best) if (score, Reverse(row)) >= (best, Reverse(held)) => {
                Leader::Known(row, score)
            }
            leader => leader.without(row),
        };
    }

    #[inline]
    pub fn remove(&mut self, row: usize) {
        self.rows.set(row, false);
        (self.len, self.leader) = (self.len - 1, self.leader.without(row));
    }

    #[inline(always)]
    pub fn best(&mut self, scorer: &mut Scorer) -> Option<Scored> {
        let (row, score) = match self.leader {
            _ if self.len == 0 => return None,
            Leader::Known(row, score) => (row, score),
            Leader::Lost(row, score) => self.find_leader(scorer, Some((row, score as u16))),
            Leader::Unknown => self.find_leader(scorer, None),
        };
        Some(Scored::new(scorer.view, row, score))
    }

    fn find_leader(&mut self, scorer: &mut Scorer, mut last: Option<(usize, u16)>) -> (usize, i64) {
        if self.maxima.is_empty() {
            self.maxima.extend_from_slice(scorer.maxima_of(self.tier));
        }
        loop {
            let bounds = &scorer.swept.scores.bounds;
            let row = kernels::leader(scorer.view.isa, bounds, self.rows.words(), &mut self.maxima, last);
            let (row, bound) = row.map(|row| (row, bounds[row])).expect("the set has a row");
            // No other row can beat a leader whose bound turns out to be exact.
            if scorer.settle(row) == i64::from(bound) {
                self.leader = Leader::Known(row, bound.into());
                return (row, bound.into());
            }
            last = Some((row, bound));
        }
    }

    /// Adds to `tied` every row that has `score`, which none is above.
    pub fn mark_ties(&mut self, scorer: &mut Scorer, score: i64, tied: &mut Bits) {
        if self.best(scorer).is_some_and(|best| best.score == score) {
            let (isa, bounds, mut found) = (scorer.view.isa, &scorer.swept.scores.bounds, scorer.view.no_rows());
            kernels::rows_scoring(isa, bounds, self.rows.words(), &self.maxima, score as u16, found.words_mut());
            scorer.swept.scores.unsettled(&found).iter().for_each(|row| found.set(row, scorer.settle(row) == score));
            *tied |= &found;
        }
    }

    /// The scores by row, which are exact for its own.
    pub fn exact_scores<'a>(&self, scorer: &'a mut Scorer) -> &'a [u16] {
        if self.len > 0 {
            scorer.swept.scores.settle_all(scorer.view, scorer.rules, &self.rows);
        }
        &scorer.swept.scores.bounds
    }
}

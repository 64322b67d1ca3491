//! Rows that differ only in their usage score, so that the best of them is simply the one where that is highest.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;

use smallvec::SmallVec;

use super::eligible::EligibleNodes;
use super::framework::States;
use super::usage_scores::UsageScores;
use crate::cluster::{DenseMap, View};
use crate::kernels::{self, BLOCK, Bits};

/// The bucket and usage score of each row that is in a heap.
pub type Listing = DenseMap<(u32, i64)>;

/// What all buckets share.
#[derive(Clone, Default)]
pub struct Kept {
    pub scores: UsageScores,
    pub listing: Listing,
    /// Those of each tier, from when it first contends. Its buckets start from these, and measure only where they must.
    /// They take in rows that lack room, whose bounds mean nothing.
    maxima: Vec<Maxima>,
}

type Maxima = SmallVec<[u16; 32]>;

impl Kept {
    /// After a sweep.
    pub fn clear(&mut self, eligible: &EligibleNodes) {
        self.listing.clear();
        self.maxima.clear();
        self.maxima.resize(eligible.tiers.len(), Maxima::new());
    }

    #[inline(always)]
    pub fn scorer<'a>(&'a mut self, view: View<'a>, eligible: &'a EligibleNodes, rules: &'a States) -> Scorer<'a> {
        Scorer { view, eligible, rules, kept: self }
    }
}

/// What a bucket needs to find and score its rows.
pub struct Scorer<'a> {
    view: View<'a>,
    eligible: &'a EligibleNodes,
    rules: &'a States,
    kept: &'a mut Kept,
}

impl Scorer<'_> {
    #[inline]
    pub fn settle(&mut self, row: usize) -> i64 {
        self.kept.scores.settle(self.view, self.rules, row)
    }

    fn maxima_of(&mut self, tier: usize) -> Maxima {
        let (maxima, (_, rows)) = (&mut self.kept.maxima[tier], &self.eligible.tiers[tier]);
        if maxima.is_empty() {
            maxima.resize(kernels::maxima_len(self.view.table.len()), 0);
            kernels::block_maxima(self.view.isa, &self.kept.scores.bounds, rows.words(), maxima);
        }
        Maxima::from_slice(maxima)
    }
}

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

#[derive(Clone)]
pub struct Bucket {
    pub class: usize,
    pub tier: usize,
    pub size: usize,
    /// One of its rows, if it has any. Rules are asked about this one.
    pub example: usize,
    /// Where the row of it that was last judged again belonged.
    pub successor: usize,
    id: u32,
    /// Most of its rows, if it is much of the cluster, with the maxima of their blocks from when it first contends.
    set: Bits,
    maxima: Maxima,
    /// The rows that came one by one or are out of name order. An entry is stale unless the listing agrees with it.
    heap: BinaryHeap<Scored>,
    in_set: usize,
    leader: Leader,
    /// The best of all its rows, while that is known.
    best: Option<Scored>,
}

/// What is known of the best row of the set.
#[derive(Clone, Copy)]
enum Leader {
    Unknown,
    Known(usize, i64),
    /// It was this row with this score, and no row has reached that since.
    Lost(usize, i64),
}

impl Bucket {
    /// `set` has only rows that are in name order, and is of no length for a bucket that is all heap.
    pub fn new(view: View, id: usize, (class, tier): (usize, usize), example: usize, set: Bits) -> Self {
        let (size, maxima, heap) = (kernels::count(view.isa, set.words()), SmallVec::new(), BinaryHeap::new());
        Self {
            class,
            tier,
            size,
            example,
            successor: id,
            id: id as u32,
            set,
            maxima,
            heap,
            in_set: size,
            leader: Leader::Unknown,
            best: None,
        }
    }

    #[inline]
    pub fn has_in_set(&self, row: usize) -> bool {
        self.in_set > 0 && self.set.has(row)
    }

    /// Adds a row or notes its new score, which the scores must have already.
    #[inline]
    pub fn put(&mut self, scorer: &mut Scorer, row: usize, score: i64, is_new: bool) {
        if is_new && self.size == 0 {
            self.example = row;
        }
        self.size += usize::from(is_new);
        self.best = self.best.filter(|best| best.row != row).map(|best| best.max(Scored::new(scorer.view, row, score)));
        let joins_set = is_new && !self.set.words().is_empty() && !scorer.view.table.late_rows().contains(&row);
        if !(joins_set || self.has_in_set(row)) {
            scorer.kept.listing.insert(row as u32, (self.id, score));
            if self.heap.len() > 2 * (self.size - self.in_set) + 16 {
                self.tidy(&scorer.kept.listing);
            }
            self.heap.reserve(if self.heap.capacity() == 0 { 16 } else { 0 });
            return self.heap.push(Scored::new(scorer.view, row, score));
        }
        self.set.set(row, true);
        self.in_set += usize::from(is_new);
        let maxima = if self.maxima.is_empty() { &mut scorer.kept.maxima[self.tier] } else { &mut self.maxima };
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
    pub fn remove(&mut self, listing: &mut Listing, row: usize) {
        self.size -= 1;
        self.best = self.best.filter(|best| best.row != row);
        if self.has_in_set(row) {
            self.set.set(row, false);
            (self.in_set, self.leader) = (self.in_set - 1, self.leader.without(row));
        } else {
            listing.remove(&(row as u32));
        }
        if self.example == row && self.size > 0 {
            // The last row is the least likely to be chosen next.
            let last = (self.in_set > 0).then(|| self.set.last()).flatten();
            self.example = last.or_else(|| self.best_listed(listing).map(|it| it.row)).expect("the bucket has a row");
        }
    }

    /// The bucket must not be empty.
    #[inline(always)]
    pub fn best(&mut self, scorer: &mut Scorer) -> Scored {
        self.best.unwrap_or_else(|| self.find_best(scorer))
    }

    fn find_best(&mut self, scorer: &mut Scorer) -> Scored {
        let in_set =
            (self.in_set > 0).then(|| self.best_in_set(scorer)).map(|(row, it)| Scored::new(scorer.view, row, it));
        self.best = if self.size == self.in_set { in_set } else { in_set.max(self.best_listed(&scorer.kept.listing)) };
        self.best.expect("the bucket has a row")
    }

    #[inline]
    fn best_in_set(&mut self, scorer: &mut Scorer) -> (usize, i64) {
        let mut last = match self.leader {
            Leader::Known(row, score) => return (row, score),
            Leader::Lost(row, score) => Some((row, score as u16)),
            Leader::Unknown => None,
        };
        let isa = scorer.view.isa;
        if self.maxima.is_empty() {
            self.maxima = scorer.maxima_of(self.tier);
        }
        loop {
            let row = kernels::leader(isa, &scorer.kept.scores.bounds, self.set.words(), &mut self.maxima, last);
            let (row, bound) = row.map(|row| (row, scorer.kept.scores.bounds[row])).expect("the set has a row");
            // No other row can beat a leader whose bound turns out to be exact.
            if scorer.settle(row) == i64::from(bound) {
                self.leader = Leader::Known(row, bound.into());
                return (row, bound.into());
            }
            last = Some((row, bound));
        }
    }

    #[inline]
    fn best_listed(&mut self, listing: &Listing) -> Option<Scored> {
        while self.size > self.in_set && !is_listed(listing, self.id, self.heap.peek()?) {
            self.heap.pop();
        }
        self.heap.peek().copied().filter(|_| self.size > self.in_set)
    }

    /// Adds to `tied` every row that scores as much as the best.
    pub fn mark_ties(&mut self, scorer: &mut Scorer, tied: &mut Bits) {
        let best = self.best(scorer).score;
        if self.in_set > 0 && self.best_in_set(scorer).1 == best {
            let (isa, bounds, mut found) = (scorer.view.isa, &scorer.kept.scores.bounds, scorer.view.no_rows());
            kernels::rows_scoring(isa, bounds, self.set.words(), &self.maxima, best as u16, found.words_mut());
            scorer.kept.scores.unsettled(&found).iter().for_each(|row| found.set(row, scorer.settle(row) == best));
            *tied |= &found;
        }
        self.listed(&scorer.kept.listing).filter(|it| it.score == best).for_each(|it| tied.set(it.row, true));
    }

    /// Raises `best` to any of its rows that beats it, when each gets `more` besides its usage score.
    #[inline]
    pub fn challenge(&self, scorer: &mut Scorer, more: impl Fn(usize) -> i64, best: &mut Scored) {
        for row in self.set.iter() {
            if i64::from(scorer.kept.scores.bounds[row]) + more(row) >= best.score {
                *best = Scored::new(scorer.view, row, scorer.settle(row) + more(row)).max(*best);
            }
        }
        for entry in &self.heap {
            if entry.plus(more(entry.row)) > *best && is_listed(&scorer.kept.listing, self.id, entry) {
                *best = entry.plus(more(entry.row));
            }
        }
    }

    /// Reports each row with its exact usage score.
    #[inline]
    pub fn each_score(&mut self, scorer: &mut Scorer, mut report: impl FnMut(usize, i64)) {
        if self.in_set > 0 {
            scorer.kept.scores.settle_all(scorer.view, scorer.rules, &self.set);
            self.set.iter().for_each(|row| report(row, scorer.kept.scores.bounds[row].into()));
        }
        self.tidy(&scorer.kept.listing);
        self.heap.iter().for_each(|it| report(it.row, it.score));
    }

    /// Writes that plus `shared` for each row.
    pub fn write_totals(&mut self, scorer: &mut Scorer, shared: i64, totals: &mut [f64]) {
        if self.in_set > 0 {
            scorer.kept.scores.settle_all(scorer.view, scorer.rules, &self.set);
            kernels::write_totals(scorer.view.isa, &scorer.kept.scores.bounds, self.set.words(), shared as f64, totals);
        }
        self.listed(&scorer.kept.listing).for_each(|it| totals[it.row] = (shared + it.score) as f64);
    }

    /// Adds its rows to a set.
    pub fn mark(&self, listing: &Listing, marked: &mut Bits) {
        if self.in_set > 0 {
            *marked |= &self.set;
        }
        self.listed(listing).for_each(|it| marked.set(it.row, true));
    }

    /// With repeats.
    fn listed(&self, listing: &Listing) -> impl Iterator<Item = &Scored> {
        self.heap.iter().filter(move |it| is_listed(listing, self.id, it))
    }

    /// Drops the entries that are stale or repeated.
    fn tidy(&mut self, listing: &Listing) {
        let mut entries = std::mem::take(&mut self.heap).into_vec();
        entries.retain(|it| is_listed(listing, self.id, it));
        entries.sort_unstable();
        entries.dedup();
        self.heap = entries.into();
    }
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

#[inline]
fn is_listed(listing: &Listing, bucket: u32, entry: &Scored) -> bool {
    listing.get(&(entry.row as u32)) == Some(&(bucket, entry.score))
}

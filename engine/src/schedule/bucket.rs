//! Rows that differ only in their usage score, so that the best of them is simply the one where that is highest.

use std::collections::BinaryHeap;

use super::leaders::{Scored, ScoredSet, Scorer};
use crate::cluster::{DenseMap, View};
use crate::kernels::{self, Bits};

/// The bucket and usage score of each row that is in a heap.
pub type Listing = DenseMap<(u32, i64)>;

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
    /// Most of its rows, if it is much of the cluster.
    pub set: ScoredSet,
    /// The rows that came one by one or are out of name order. An entry is stale unless the listing agrees with it.
    heap: BinaryHeap<Scored>,
    /// The best of all its rows, while that is known.
    best: Option<Scored>,
}

impl Bucket {
    /// The `rows` of its set are in name order, and of no length for a bucket that is all heap.
    pub fn new(view: View, id: usize, (class, tier): (usize, usize), example: usize, rows: Bits) -> Self {
        let (mut set, heap) = (ScoredSet::default(), BinaryHeap::new());
        let size = kernels::count(view.isa, rows.words());
        set.fill(tier, rows, size);
        Self { class, tier, size, example, successor: id, id: id as u32, set, heap, best: None }
    }

    /// Adds a row or notes its new score, which the scores must have already.
    #[inline]
    pub fn put(&mut self, scorer: &mut Scorer, listing: &mut Listing, row: usize, score: i64, is_new: bool) {
        if is_new && self.size == 0 {
            self.example = row;
        }
        self.size += usize::from(is_new);
        self.best = self.best.filter(|best| best.row != row).map(|best| best.max(Scored::new(scorer.view, row, score)));
        let joins_set = is_new && !self.set.rows().words().is_empty() && !scorer.view.table.late_rows().contains(&row);
        if joins_set || self.set.has(row) {
            return self.set.put(scorer.swept, row, score);
        }
        listing.insert(row as u32, (self.id, score));
        if self.heap.len() > 2 * (self.size - self.set.len()) + 16 {
            self.tidy(listing);
        }
        self.heap.push(Scored::new(scorer.view, row, score));
    }

    #[inline]
    pub fn remove(&mut self, listing: &mut Listing, row: usize) {
        self.size -= 1;
        self.best = self.best.filter(|best| best.row != row);
        if self.set.has(row) {
            self.set.remove(row)
        } else {
            _ = listing.remove(&(row as u32))
        }
        if self.example == row && self.size > 0 {
            // The last row is the least likely to be chosen next.
            let last = (self.set.len() > 0).then(|| self.set.rows().last()).flatten();
            self.example = last.or_else(|| self.best_listed(listing).map(|it| it.row)).expect("the bucket has a row");
        }
    }

    /// The bucket must not be empty.
    #[inline]
    pub fn best(&mut self, scorer: &mut Scorer, listing: &Listing) -> Scored {
        if self.best.is_none() {
            self.best = self.set.best(scorer).max(self.best_listed(listing));
        }
        self.best.expect("the bucket has a row")
    }

    #[inline]
    fn best_listed(&mut self, listing: &Listing) -> Option<Scored> {
        while self.size > self.set.len() && !is_listed(listing, self.id, self.heap.peek()?) {
            self.heap.pop();
        }
        self.heap.peek().copied().filter(|_| self.size > self.set.len())
    }

    /// Adds to `tied` every row that scores as much as the best.
    pub fn mark_ties(&mut self, scorer: &mut Scorer, listing: &Listing, tied: &mut Bits) {
        let best = self.best(scorer, listing).score;
        self.set.mark_ties(scorer, best, tied);
        self.listed(listing).filter(|it| it.score == best).for_each(|it| tied.set(it.row, true));
    }

    /// Raises `best` to any of its rows that beats it, when each gets `more` besides its usage score.
    #[inline]
    pub fn challenge(&self, scorer: &mut Scorer, listing: &Listing, more: impl Fn(usize) -> i64, best: &mut Scored) {
        for row in self.set.rows().iter() {
            if i64::from(scorer.swept.scores.bounds[row]) + more(row) >= best.score {
                *best = Scored::new(scorer.view, row, scorer.settle(row) + more(row)).max(*best);
            }
        }
        for entry in &self.heap {
            if entry.plus(more(entry.row)) > *best && is_listed(listing, self.id, entry) {
                *best = entry.plus(more(entry.row));
            }
        }
    }

    /// Reports each row with its exact usage score.
    #[inline]
    pub fn each_score(&mut self, scorer: &mut Scorer, listing: &Listing, mut report: impl FnMut(usize, i64)) {
        let scores = self.set.exact_scores(scorer);
        self.set.rows().iter().for_each(|row| report(row, scores[row].into()));
        self.tidy(listing);
        self.heap.iter().for_each(|it| report(it.row, it.score));
    }

    /// Writes that plus `shared` for each row.
    pub fn write_totals(&mut self, scorer: &mut Scorer, listing: &Listing, shared: i64, totals: &mut [f64]) {
        if self.set.len() > 0 {
            let isa = scorer.view.isa;
            kernels::write_totals(isa, self.set.exact_scores(scorer), self.set.rows().words(), shared as f64, totals);
        }
        self.listed(listing).for_each(|it| totals[it.row] = (shared + it.score) as f64);
    }

    /// Adds its rows to a set.
    pub fn mark(&self, listing: &Listing, marked: &mut Bits) {
        if self.set.len() > 0 {
            *marked |= self.set.rows();
        }
        self.listed(listing).for_each(|it| marked.set(it.row, true));
    }

    pub fn id(&self) -> usize {
        self.id as usize
    }

    /// With repeats.
    pub fn rows(&self, listing: &Listing) -> impl Iterator<Item = usize> {
        self.set.rows().iter().chain(self.listed(listing).map(|it| it.row))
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

#[inline]
fn is_listed(listing: &Listing, bucket: u32, entry: &Scored) -> bool {
    listing.get(&(entry.row as u32)) == Some(&(bucket, entry.score))
}

//! Rows that share a [`Spot`], among which the best is simply the one with the highest own score.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use ahash::HashMap;

use super::column::Column;
use super::cycle::Cycle;
use super::ranking::Spot;
use crate::cluster::View;
use crate::kernels::{self, BLOCK, Bits, Isa};

/// The class and own score of each row that is in a listed class.
pub type Listing = HashMap<u32, (u32, i64)>;

/// What a class needs to find and score its rows.
pub struct Ground<'a> {
    pub view: View<'a>,
    pub cycle: &'a Cycle,
    pub column: &'a mut Column,
    pub listing: &'a mut Listing,
}

pub struct Class {
    pub spot: Spot,
    pub size: usize,
    id: u32,
    members: Members,
    lead: Lead,
}

/// What is known of the first row of the highest own score.
#[derive(Clone, Copy)]
enum Lead {
    Unknown,
    /// This row, with this score.
    Held(usize, i64),
    /// This row had it with this score, and no row has reached that since.
    Lost(usize, i64),
}

/// Own scores and rows.
type Heap = BinaryHeap<(i64, Reverse<u32>)>;

enum Members {
    /// Much of the cluster, such as a zone: a set, with the maxima of its blocks from when it first contends.
    Dense { rows: Bits, maxima: Vec<u16> },
    /// Rows that stand apart, such as hosts with two replicas. An entry is stale unless the listing agrees with it.
    Listed(Heap),
}

impl Class {
    pub fn dense(isa: Isa, id: usize, spot: Spot, rows: Bits) -> Self {
        let (size, members) = (kernels::count(isa, rows.words()), Members::Dense { rows, maxima: Vec::new() });
        Self { spot, size, id: id as u32, members, lead: Lead::Unknown }
    }

    pub fn listed(id: usize, spot: Spot) -> Self {
        Self { spot, size: 0, id: id as u32, members: Members::Listed(BinaryHeap::new()), lead: Lead::Unknown }
    }

    #[inline]
    pub fn has_densely(&self, row: usize) -> bool {
        matches!(&self.members, Members::Dense { rows, .. } if rows.has(row))
    }

    /// Adds a row or notes its new score, which the column must have already.
    #[inline]
    pub fn put(&mut self, ground: &mut Ground, row: usize, score: i64, is_new: bool) {
        self.size += usize::from(is_new);
        self.lead = match self.lead {
            Lead::Held(held, best) | Lead::Lost(held, best) if (score, Reverse(row)) >= (best, Reverse(held)) => {
                Lead::Held(row, score)
            }
            lead => lead.without(row),
        };
        match &mut self.members {
            Members::Dense { rows, maxima } => {
                rows.set(row, true);
                if let Some(maximum) = maxima.get_mut(row / BLOCK) {
                    *maximum = (score as u16 + 1).max(*maximum);
                }
            }
            Members::Listed(heap) => {
                ground.listing.insert(row as u32, (self.id, score));
                if heap.len() > 2 * self.size + 16 {
                    tidy(heap, self.id, ground.listing);
                }
                heap.push((score, Reverse(row as u32)));
            }
        }
    }

    #[inline]
    pub fn remove(&mut self, ground: &mut Ground, row: usize) {
        self.size -= 1;
        self.lead = self.lead.without(row);
        match &mut self.members {
            Members::Dense { rows, .. } => rows.set(row, false),
            Members::Listed(_) => _ = ground.listing.remove(&(row as u32)),
        }
    }

    /// The first row of the highest own score, and that score. The class must not be empty.
    #[inline]
    pub fn champion(&mut self, ground: &mut Ground) -> (usize, i64) {
        let (row, score) = match self.lead {
            Lead::Held(row, score) => return (row, score),
            Lead::Lost(row, score) => self.find_champion(ground, Some((row, score as u16))),
            Lead::Unknown => self.find_champion(ground, None),
        };
        self.lead = Lead::Held(row, score);
        (row, score)
    }

    fn find_champion(&mut self, ground: &mut Ground, mut last: Option<(usize, u16)>) -> (usize, i64) {
        loop {
            match &mut self.members {
                // No other row can beat a leader whose bound turns out to be exact.
                Members::Dense { rows, maxima } => {
                    let (isa, scores) = (ground.view.isa, &ground.column.scores);
                    if maxima.is_empty() {
                        maxima.resize(kernels::maxima_len(ground.view.table.len()), 0);
                        kernels::block_maxima(isa, scores, rows.words(), maxima);
                    }
                    let leader = kernels::leader(isa, scores, rows.words(), maxima, last);
                    let row = leader.expect("the class has a row");
                    let bound = i64::from(ground.column.scores[row]);
                    if ground.column.settle(ground.view, ground.cycle, row) == bound {
                        return (row, bound);
                    }
                    last = Some((row, bound as u16));
                }
                Members::Listed(heap) => {
                    let (score, Reverse(row)) = *heap.peek().expect("the class has a row");
                    if ground.listing.get(&row) == Some(&(self.id, score)) {
                        return (row as usize, score);
                    }
                    heap.pop();
                }
            }
        }
    }

    /// Adds to `tied` every row that scores as much as the champion.
    pub fn mark_ties(&mut self, ground: &mut Ground, tied: &mut Bits) {
        let (_, best) = self.champion(ground);
        match &mut self.members {
            Members::Dense { rows, maxima } => {
                let (scores, mut found) = (&ground.column.scores, ground.view.no_rows());
                kernels::rows_scoring(ground.view.isa, scores, rows.words(), maxima, best as u16, found.words_mut());
                for row in ground.column.unsettled(&found).iter() {
                    found.set(row, ground.column.settle(ground.view, ground.cycle, row) == best);
                }
                *tied |= &found;
            }
            Members::Listed(heap) => {
                let is_tied = |score: &i64, row| *score == best && ground.listing.get(row) == Some(&(self.id, best));
                let rows = heap.iter().filter(|(score, Reverse(row))| is_tied(score, row));
                rows.for_each(|(_, Reverse(row))| tied.set(*row as usize, true));
            }
        }
    }

    /// Reports each row's exact own score.
    pub fn own_scores(&mut self, ground: &mut Ground, mut report: impl FnMut(usize, i64)) {
        match &mut self.members {
            Members::Dense { rows, .. } => {
                rows.iter().for_each(|row| report(row, ground.column.settle(ground.view, ground.cycle, row)));
            }
            Members::Listed(heap) => {
                tidy(heap, self.id, ground.listing);
                heap.iter().for_each(|(score, Reverse(row))| report(*row as usize, *score));
            }
        }
    }

    /// Adds its rows to a set.
    pub fn mark(&self, listing: &Listing, marked: &mut Bits) {
        match &self.members {
            Members::Dense { rows, .. } => *marked |= rows,
            Members::Listed(heap) => {
                let rows = heap.iter().filter(|(score, Reverse(row))| listing.get(row) == Some(&(self.id, *score)));
                rows.for_each(|(_, Reverse(row))| marked.set(*row as usize, true));
            }
        }
    }
}

impl Lead {
    /// After `row` has fallen back or gone.
    #[inline]
    fn without(self, row: usize) -> Self {
        match self {
            Self::Held(held, score) if held == row => Self::Lost(held, score),
            lead => lead,
        }
    }
}

/// Drops the entries that are stale or repeated.
fn tidy(heap: &mut Heap, class: u32, listing: &Listing) {
    let mut entries = std::mem::take(heap).into_vec();
    entries.retain(|(score, Reverse(row))| listing.get(row) == Some(&(class, *score)));
    entries.sort_unstable();
    entries.dedup();
    *heap = entries.into();
}

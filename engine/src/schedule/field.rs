//! The rows where a pod has room, in classes, kept up to date from one replica to the next.
//!
//! A placement moves a row or two between classes. The next decision then filters and ranks a dozen classes in place
//! of thousands of nodes, and compares their champions.

use ahash::HashMap;

use super::class::{Class, Ground, Listing};
use super::column::Column;
use super::cycle::Cycle;
use super::ranking::{Ranking, Spot};
use crate::cluster::View;
use crate::kernels::Bits;
use crate::rules::Groups;

#[derive(Default)]
pub struct Field {
    /// The only rows that may take the pod, if its volumes, nominated pods or the caller rule out others.
    pub restriction: Option<Bits>,
    column: Column,
    listing: Listing,
    /// The dense ones come first.
    classes: Vec<Class>,
    dense: usize,
    /// Filled when a row first changes class, which it never does for most pods that have no replicas.
    by_spot: HashMap<Spot, usize>,
    /// The classes that passed the filters when they were last ranked.
    contenders: Vec<usize>,
    ranking: Ranking,
}

impl Field {
    /// Starts again, in the memory that it has.
    pub fn rebuild(&mut self, view: View, cycle: &Cycle, restriction: Option<Bits>) {
        let allowed = &cycle.sieve.allowed;
        let mut rows = restriction.as_ref().map_or_else(|| allowed.clone(), |it| it.and(allowed));
        self.restriction = restriction;
        self.column.sweep(view, cycle, &mut rows);
        self.listing.clear();
        self.by_spot.clear();
        self.classes.clear();

        let listed = if self.column.scores.is_empty() { rows.iter().collect() } else { self.group(view, cycle, rows) };
        self.dense = self.classes.len();
        for row in listed {
            let score = self.column.settle(view, cycle, row);
            self.seat(view, cycle, row, score, None);
        }
    }

    /// Makes a dense class of each large set of `rows` that has one spot, and returns the others.
    fn group(&mut self, view: View, cycle: &Cycle, rows: Bits) -> Vec<usize> {
        let mut groups = Groups::new(rows);
        groups.split(cycle.sieve.levels.iter().map(|(_, rows)| rows));
        cycle.neighbours.refine(&mut groups);
        let (sets, apart) = groups.finish();
        self.classes.extend(
            sets.enumerate().map(|(id, (first, rows))| Class::dense(view.isa, id, Spot::of(cycle, first), rows)),
        );
        apart
    }

    /// Follows a change in a row's usage, and in its cells too if `has_moved`.
    #[inline]
    pub fn update(&mut self, view: View, cycle: &Cycle, row: usize, has_moved: bool) {
        let dense = self.classes[..self.dense].iter().position(|class| class.has_densely(row));
        let held = dense.or_else(|| self.listing.get(&(row as u32)).map(|(class, _)| *class as usize));
        let is_open = || cycle.sieve.allowed.has(row) && self.restriction.as_ref().is_none_or(|rows| rows.has(row));
        let has_room = (held.is_some() || is_open()) && cycle.needs.fit(view.usage(row));
        let score = has_room.then(|| self.column.rescore(view, cycle, row));
        let mut ground = Ground { view, cycle, column: &mut self.column, listing: &mut self.listing };
        match (held, score) {
            (Some(class), Some(score)) if !has_moved => self.classes[class].put(&mut ground, row, score, false),
            (_, Some(score)) => self.seat(view, cycle, row, score, held),
            (Some(class), None) => self.classes[class].remove(&mut ground, row),
            (None, None) => {}
        }
    }

    /// Moves a row to the class of its spot, from the one that `held` it.
    fn seat(&mut self, view: View, cycle: &Cycle, row: usize, score: i64, held: Option<usize>) {
        if self.by_spot.is_empty() {
            self.by_spot.extend(self.classes.iter().enumerate().map(|(id, class)| (class.spot.clone(), id)));
        }
        let id = *self.by_spot.entry(Spot::of(cycle, row)).or_insert_with_key(|spot| {
            self.classes.push(Class::listed(self.classes.len(), spot.clone()));
            self.classes.len() - 1
        });
        let mut ground = Ground { view, cycle, column: &mut self.column, listing: &mut self.listing };
        if let Some(held) = held.filter(|held| *held != id) {
            self.classes[held].remove(&mut ground, row);
        }
        self.classes[id].put(&mut ground, row, score, held != Some(id));
    }

    /// Whether so many classes have emptied that starting again would be faster than stepping over them.
    #[inline]
    pub fn is_cluttered(&self) -> bool {
        let live = || self.classes.iter().filter(|class| class.size > 0).count();
        self.classes.len() > self.dense + 128 && self.classes.len() > self.dense + 128 + 2 * live()
    }
}

/// Decisions.
impl Field {
    /// Applies the filters that count other pods, and returns the number of feasible rows.
    #[inline]
    pub fn filter(&mut self, cycle: &Cycle) -> usize {
        self.contenders.clear();
        let mut feasible = 0;
        for (id, class) in self.classes.iter().enumerate() {
            if class.size > 0 && cycle.neighbours.admit(&class.spot.cells) {
                self.contenders.push(id);
                feasible += class.size;
            }
        }
        feasible
    }

    /// The rows that the last `filter` left.
    pub fn feasible(&self, view: View) -> Bits {
        marked(view, &self.classes, &self.contenders, &self.listing)
    }

    #[inline]
    fn rank(&mut self, view: View, cycle: &Cycle) {
        let Self { classes, contenders, listing, ranking, .. } = self;
        let spots = contenders.iter().map(|id| (&classes[*id].spot, classes[*id].size));
        ranking.rank(view.isa, cycle, spots, || marked(view, classes, contenders, listing));
    }

    /// Of the rows that the last `filter` left, the first with the highest total.
    #[inline]
    pub fn best(&mut self, view: View, cycle: &Cycle) -> Option<(usize, i64)> {
        self.rank(view, cycle);
        let mut ground = Ground { view, cycle, column: &mut self.column, listing: &mut self.listing };
        let (mut best, ceiling) = (None::<(usize, i64)>, cycle.highest_own_score());
        for (index, id) in self.contenders.iter().enumerate() {
            let class = &mut self.classes[*id];
            let shared = self.ranking.total(cycle, index, &class.spot);
            if best.is_some_and(|(_, total)| shared + ceiling < total) {
                continue;
            }
            let (row, own) = class.champion(&mut ground);
            if best.is_none_or(|(first, total)| shared + own > total || (shared + own == total && row < first)) {
                best = Some((row, shared + own));
            }
        }
        best
    }

    /// Every row that has the `total` that `best` has just found.
    pub fn ties(&mut self, view: View, cycle: &Cycle, total: i64) -> Bits {
        let mut ground = Ground { view, cycle, column: &mut self.column, listing: &mut self.listing };
        let mut tied = view.no_rows();
        for (index, id) in self.contenders.iter().enumerate() {
            let class = &mut self.classes[*id];
            let shared = self.ranking.total(cycle, index, &class.spot);
            if shared + cycle.highest_own_score() >= total && shared + class.champion(&mut ground).1 == total {
                class.mark_ties(&mut ground, &mut tied);
            }
        }
        tied
    }

    /// Reports the total of each row that the last `filter` left, in no order.
    pub fn totals(&mut self, view: View, cycle: &Cycle, mut report: impl FnMut(usize, i64)) {
        self.rank(view, cycle);
        let mut ground = Ground { view, cycle, column: &mut self.column, listing: &mut self.listing };
        for (index, id) in self.contenders.iter().enumerate() {
            let class = &mut self.classes[*id];
            let shared = self.ranking.total(cycle, index, &class.spot);
            class.own_scores(&mut ground, |row, own| report(row, shared + own));
        }
    }
}

fn marked(view: View, classes: &[Class], contenders: &[usize], listing: &Listing) -> Bits {
    let mut rows = view.no_rows();
    contenders.iter().for_each(|id| classes[*id].mark(listing, &mut rows));
    rows
}

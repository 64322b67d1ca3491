//! A number for each domain of one topology key, kept sparsely: most hosts have none of any one workload's pods.

use std::collections::BTreeMap;
use std::sync::Arc;

use ahash::HashMap;
use smallvec::{SmallVec, smallvec};

use super::Groups;
use crate::cluster::{Domain, Topology};
use crate::kernels::Bits;

/// All that a tally can say of a row. Rows with equal cells get equal verdicts and scores.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cell {
    Unlabelled,
    /// Named by its domain, so that the cell holds while the count changes.
    Large(Domain),
    /// Named by its count, so that hosts with equal counts are alike.
    Small(i64),
}

pub struct Tally {
    pub topology: Arc<Topology>,
    /// The rows whose pods count, if not all.
    pub eligible: Option<Bits>,
    /// Where the pods of rows without the label count, if anywhere.
    pub fallback: Option<Domain>,
    large: SmallVec<[i64; 4]>,
    small: HashMap<Domain, i64>,
    total: i64,
    /// How many eligible domains have each count, lowest count first. Empty unless the lowest is wanted.
    histogram: Vec<(i64, usize)>,
}

impl Tally {
    pub fn new(topology: Arc<Topology>) -> Self {
        let (large, small) = (smallvec![0; topology.large_count()], HashMap::default());
        Self { topology, eligible: None, fallback: None, large, small, total: 0, histogram: Vec::new() }
    }

    /// Keeps the lowest count among so many domains. It must be called before anything is added.
    pub fn track_lowest(&mut self, domains: usize) {
        self.histogram.extend((domains > 0).then_some((0, domains)));
    }

    #[inline]
    pub fn is_eligible(&self, row: usize) -> bool {
        self.eligible.as_ref().is_none_or(|rows| rows.has(row))
    }

    /// Adds to the count of a row's domain. Returns the domain if it is small, for then its rows' cells have changed.
    #[inline]
    pub fn add(&mut self, row: usize, amount: i64) -> Option<Domain> {
        let domain = self.topology.domain_of(row).or(self.fallback).filter(|_| self.is_eligible(row))?;
        let is_small = domain as usize >= self.large.len();
        let count = if is_small { self.small.entry(domain).or_default() } else { &mut self.large[domain as usize] };
        *count += amount;
        let after = *count;
        if is_small && after == 0 {
            self.small.remove(&domain);
        }
        self.total += amount;
        if !self.histogram.is_empty() {
            self.recount(after - amount, after);
        }
        is_small.then_some(domain)
    }

    fn recount(&mut self, before: i64, after: i64) {
        let find = |histogram: &[(i64, usize)], count| histogram.binary_search_by_key(&count, |(held, _)| *held);
        match find(&self.histogram, after) {
            Ok(index) => self.histogram[index].1 += 1,
            Err(index) => self.histogram.insert(index, (after, 1)),
        }
        let index = find(&self.histogram, before).expect("an eligible row's domain is in the histogram");
        self.histogram[index].1 -= 1;
        if self.histogram[index].1 == 0 {
            self.histogram.remove(index);
        }
    }

    #[inline]
    pub fn cell(&self, row: usize) -> Cell {
        match self.topology.domain_of(row) {
            None => Cell::Unlabelled,
            Some(domain) if (domain as usize) < self.large.len() => Cell::Large(domain),
            Some(domain) => Cell::Small(self.small.get(&domain).copied().unwrap_or(0)),
        }
    }

    #[inline]
    pub fn count(&self, cell: Cell) -> Option<i64> {
        match cell {
            Cell::Unlabelled => None,
            Cell::Large(domain) => Some(self.large[domain as usize]),
            Cell::Small(count) => Some(count),
        }
    }

    pub fn total(&self) -> i64 {
        self.total
    }

    /// The lowest count among the eligible domains.
    #[inline]
    pub fn lowest(&self) -> i64 {
        self.histogram.first().map_or(0, |(count, _)| *count)
    }

    /// How many eligible domains have each count, lowest count first.
    pub fn histogram(&self) -> &[(i64, usize)] {
        &self.histogram
    }

    /// The same as `lowest`, if one domain's count were to go from `before` to `after`.
    pub fn lowest_after(&self, before: i64, after: i64) -> i64 {
        let others = self.histogram.iter().find(|held| **held != (before, 1));
        others.map_or(after, |(count, _)| after.min(*count))
    }

    /// Parts the rows of small domains by their counts. Where few domains have any, their rows are only set apart.
    pub fn split_by_count(&self, groups: &mut Groups) {
        const FEW: usize = 48;
        if self.small.len() <= FEW {
            return self
                .small
                .keys()
                .flat_map(|domain| self.topology.rows_of(*domain))
                .for_each(|row| groups.set_apart(row));
        }
        let (mut parts, mut uncounted) = (BTreeMap::new(), Bits::all(self.topology.row_count()));
        for (domain, count) in &self.small {
            let part = parts.entry(*count).or_insert_with(|| Bits::none(self.topology.row_count()));
            self.topology.mark(*domain, part, true);
        }
        parts.values().for_each(|part| uncounted -= part);
        groups.split(&Vec::from_iter(parts.into_values().chain([uncounted])));
    }

    /// Makes room for the counts of so many more small domains.
    pub fn reserve(&mut self, domains: usize) {
        self.small.reserve(domains.min(self.topology.domain_count() - self.large.len()));
    }
}

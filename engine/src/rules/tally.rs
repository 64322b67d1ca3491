//! What a rule of topology counts, as plain numbers for a few classes of rows. Replicas are placed from these alone, and
//! the rule learns of them afterwards.

use smallvec::SmallVec;

use super::domain_counts::DomainCounts;
use crate::cluster::{Domain, Topology, View};
use crate::kernels::{Bits, ones};

/// Classes, one bit each.
pub type ClassSet = u64;
pub const MOST_CLASSES: usize = ClassSet::BITS as usize;
pub type ByClass<T> = [T; MOST_CLASSES];

/// Counts that a rule reads, and what each replica adds to them.
pub struct Counter<'a> {
    counts: &'a DomainCounts,
    pub topology: &'a Topology,
    is_per_row: bool,
    step: i64,
    /// The only rows whose pods count, if not all do.
    eligible: Option<&'a Bits>,
}

pub type Counters<'a> = SmallVec<[Counter<'a>; 6]>;

/// All that a tally knows of a row.
#[derive(Clone, Copy, PartialEq)]
pub enum Standing {
    Unlabelled,
    In(u8),
    /// In a domain of its own, with this count.
    Alone(i64),
}

impl<'a> Counter<'a> {
    /// More would leave too few classes for the counts of hosts.
    const MOST_DOMAINS: usize = MOST_CLASSES / 2;

    #[inline]
    pub fn new(view: View<'a>, counts: &'a DomainCounts, step: i64, eligible: Option<&'a Bits>) -> Self {
        let topology = counts.topology(view);
        Self { counts, topology, is_per_row: topology.is_per_row(), step, eligible }
    }

    /// Whether a tally can follow replicas that come to any of `rows`.
    pub fn can_be_tallied(&self, rows: &Bits) -> bool {
        (self.is_per_row || self.topology.domain_count() <= Self::MOST_DOMAINS)
            && self.eligible.is_none_or(|eligible| rows.shares_within(self.topology.labelled(), eligible))
    }

    /// Reports the rows that may stand otherwise than the rest of their part of the topology.
    #[inline]
    pub fn each_apart(&self, mut report: impl FnMut(usize)) {
        let report_all = |domain| self.topology.rows_of(domain).for_each(&mut report);
        match self.is_per_row {
            true => self.counts.small_domains().for_each(report_all),
            false => {
                (self.topology.large_count() as Domain..self.topology.domain_count() as Domain).for_each(report_all)
            }
        }
    }

    #[inline]
    pub fn standing(&self, row: usize) -> Standing {
        match self.topology.domain_of(row) {
            None => Standing::Unlabelled,
            Some(domain) if self.is_per_row => Standing::Alone(self.counts.get(domain)),
            Some(domain) => Standing::In(domain as u8),
        }
    }
}

pub struct Tally {
    step: i64,
    /// Of each class's domain, or 0 if it has none.
    pub counts: ByClass<i64>,
    pub total: i64,
    pub labelled: ClassSet,
    pub above_zero: ClassSet,
    /// Empty if each row is a domain of its own.
    domains: Vec<SharedDomain>,
    domain_of: ByClass<u8>,
}

struct SharedDomain {
    count: i64,
    classes: ClassSet,
    is_eligible: bool,
}

impl Default for Tally {
    fn default() -> Self {
        let (counts, domain_of) = ([0; MOST_CLASSES], [0; MOST_CLASSES]);
        Self { step: 0, counts, total: 0, labelled: 0, above_zero: 0, domains: Vec::new(), domain_of }
    }
}

impl Tally {
    /// Starts again with no class.
    #[inline]
    pub fn restart(&mut self, &Counter { counts, topology, is_per_row, step, eligible }: &Counter) {
        (self.step, self.total, self.labelled, self.above_zero) = (step, counts.total(), 0, 0);
        self.domains.clear();
        for domain in 0..if is_per_row { 0 } else { topology.domain_count() as Domain } {
            let is_eligible = eligible.is_none_or(|rows| topology.has_any_of(domain, rows));
            self.domains.push(SharedDomain { count: counts.get(domain), classes: 0, is_eligible });
        }
    }

    #[inline]
    pub fn add_class(&mut self, class: usize, standing: Standing) {
        self.counts[class] = match standing {
            Standing::Unlabelled => return self.counts[class] = 0,
            Standing::Alone(count) => count,
            Standing::In(domain) => {
                self.domain_of[class] = domain;
                let domain = &mut self.domains[usize::from(domain)];
                domain.classes |= 1 << class;
                domain.count
            }
        };
        self.labelled |= 1 << class;
        self.above_zero |= ClassSet::from(self.counts[class] > 0) << class;
    }

    /// Those of `classes` whose rows stand so.
    #[inline]
    pub fn having(&self, classes: ClassSet, standing: Standing) -> ClassSet {
        match standing {
            Standing::Unlabelled => classes & !self.labelled,
            Standing::In(domain) => classes & self.domains[usize::from(domain)].classes,
            Standing::Alone(own) => self.classes_where(classes, |count| count == own),
        }
    }

    /// Of a row of the class, once it has got a replica.
    #[inline]
    pub fn standing_after(&self, class: usize) -> Standing {
        match self.domains.is_empty() {
            _ if self.labelled >> class & 1 == 0 => Standing::Unlabelled,
            true => Standing::Alone(self.counts[class] + self.step),
            false => Standing::In(self.domain_of[class]),
        }
    }

    /// After a row of the class has got one.
    #[inline(always)]
    pub fn count_replica(&mut self, class: usize) {
        if self.step != 0 && self.labelled >> class & 1 == 1 {
            self.total += self.step;
            if let Some(domain) = self.domains.get_mut(usize::from(self.domain_of[class])) {
                domain.count += self.step;
                ones(domain.classes).for_each(|class| self.counts[class] = domain.count);
                self.above_zero =
                    if domain.count > 0 { self.above_zero | domain.classes } else { self.above_zero & !domain.classes };
            }
        }
    }

    /// Those of `classes` that have the label, and a count that is `wanted`.
    #[inline(always)]
    pub fn classes_where(&self, classes: ClassSet, wanted: impl Fn(i64) -> bool) -> ClassSet {
        ones(classes & self.labelled)
            .fold(0, |found, class| found | ClassSet::from(wanted(self.counts[class])) << class)
    }

    /// Among the eligible domains, unless each row is one.
    #[inline]
    pub fn lowest(&self) -> Option<i64> {
        self.domains.iter().filter(|it| it.is_eligible).map(|it| it.count).min()
    }

    /// How many domains the rows of `classes` are in. Those without the label share one.
    #[inline(always)]
    pub fn domains_among(&self, classes: ClassSet, sizes: &Sizes) -> usize {
        usize::from(classes & !self.labelled != 0)
            + match self.domains.is_empty() {
                true => sizes.rows_in(classes & self.labelled),
                false => self.domains.iter().filter(|it| it.classes & classes != 0).count(),
            }
    }
}

/// How many rows each class has.
pub struct Sizes {
    by_class: ByClass<usize>,
    /// The classes that have any, and how many they have in all.
    filled: ClassSet,
    total: usize,
}

impl Default for Sizes {
    fn default() -> Self {
        Self { by_class: [0; MOST_CLASSES], filled: 0, total: 0 }
    }
}

impl Sizes {
    pub fn clear(&mut self) {
        ones(std::mem::take(&mut self.filled)).for_each(|class| self.by_class[class] = 0);
        self.total = 0;
    }

    #[inline]
    pub fn filled(&self) -> ClassSet {
        self.filled
    }

    #[inline(always)]
    pub fn add(&mut self, class: usize, rows: usize) {
        self.by_class[class] += rows;
        (self.filled, self.total) = (self.filled | 1 << class, self.total + rows);
    }

    #[inline(always)]
    pub fn remove_one(&mut self, class: usize) {
        (self.by_class[class], self.total) = (self.by_class[class] - 1, self.total - 1);
        self.filled &= !(ClassSet::from(self.by_class[class] == 0) << class);
    }

    #[inline(always)]
    pub fn rows_in(&self, classes: ClassSet) -> usize {
        if classes == self.filled { self.total } else { ones(classes).map(|class| self.by_class[class]).sum() }
    }
}

/// What the rules of topology add to the score of each class.
pub struct ClassSums {
    sums: ByClass<i64>,
    raw: ByClass<i64>,
}

impl Default for ClassSums {
    fn default() -> Self {
        Self { sums: [0; MOST_CLASSES], raw: [0; MOST_CLASSES] }
    }
}

impl ClassSums {
    /// `weighted` is given a raw score, and the lowest and the highest.
    #[inline(always)]
    pub fn add(&mut self, classes: ClassSet, raw: impl Fn(usize) -> i64, weighted: impl Fn(i64, i64, i64) -> i64) {
        let (mut low, mut high) = (i64::MAX, i64::MIN);
        for class in ones(classes) {
            self.raw[class] = raw(class);
            (low, high) = (low.min(self.raw[class]), high.max(self.raw[class]));
        }
        ones(classes).for_each(|class| self.sums[class] += weighted(self.raw[class], low, high));
    }

    /// It leaves 0 for the next replica.
    #[inline(always)]
    pub fn take(&mut self, class: usize) -> i64 {
        std::mem::take(&mut self.sums[class])
    }
}

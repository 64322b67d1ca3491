//! What a rule of topology counts, as plain numbers for a few classes of rows. Replicas are placed from these alone, and
//! the rule learns of them afterwards.

use smallvec::SmallVec;

use super::domain_counts::DomainCounts;
use super::partition::Partition;
use crate::cluster::{Domain, View};
use crate::kernels::{Bits, ones};

/// Classes, one bit each.
pub type ClassSet = u64;
pub const MOST_CLASSES: usize = ClassSet::BITS as usize;
pub type ByClass<T> = [T; MOST_CLASSES];

/// Counts that a rule reads, and what each replica adds to them.
pub struct Counter<'a> {
    pub counts: &'a DomainCounts,
    pub step: i64,
    /// The only rows whose pods count, if not all do.
    pub eligible: Option<&'a Bits>,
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

impl Counter<'_> {
    /// More would leave too few classes for the counts of hosts.
    const MOST_DOMAINS: usize = MOST_CLASSES / 2;

    /// Whether a tally can follow replicas that come to any of `rows`.
    pub fn can_be_tallied(&self, view: View, rows: &Bits) -> bool {
        let topology = self.counts.topology(view);
        (topology.is_per_row() || topology.domain_count() <= Self::MOST_DOMAINS)
            && self.eligible.is_none_or(|eligible| rows.shares_within(topology.labelled(), eligible))
    }

    /// Sets apart the rows that may stand otherwise than the rest of their part of the topology.
    pub fn set_apart(&self, view: View, partition: &mut Partition) {
        let topology = self.counts.topology(view);
        let set_apart = |domain| topology.rows_of(domain).for_each(|row| partition.set_apart(row));
        match topology.is_per_row() {
            true => self.counts.small_domains().for_each(set_apart),
            false => (topology.large_count() as Domain..topology.domain_count() as Domain).for_each(set_apart),
        }
    }

    #[inline]
    pub fn standing(&self, view: View, row: usize) -> Standing {
        let topology = self.counts.topology(view);
        match topology.domain_of(row) {
            None => Standing::Unlabelled,
            Some(domain) if topology.is_per_row() => Standing::Alone(self.counts.get(domain)),
            Some(domain) => Standing::In(domain as u8),
        }
    }
}

#[derive(Clone)]
pub struct Tally {
    step: i64,
    /// Of each class's domain, or 0 if it has none.
    pub counts: ByClass<i64>,
    pub total: i64,
    pub labelled: ClassSet,
    pub above_zero: ClassSet,
    /// Empty if each row is a domain of its own.
    domains: SmallVec<[SharedDomain; 4]>,
    domain_of: ByClass<u8>,
}

#[derive(Clone)]
struct SharedDomain {
    count: i64,
    classes: ClassSet,
    is_eligible: bool,
}

impl Tally {
    /// With no class so far.
    #[inline]
    pub fn new(view: View, &Counter { counts, step, eligible }: &Counter) -> Self {
        let (topology, mut domains) = (counts.topology(view), SmallVec::new());
        for domain in 0..if topology.is_per_row() { 0 } else { topology.domain_count() as Domain } {
            let is_eligible = eligible.is_none_or(|rows| topology.has_any_of(domain, rows));
            domains.push(SharedDomain { count: counts.get(domain), classes: 0, is_eligible });
        }
        let (total, counts, domain_of) = (counts.total(), [0; MOST_CLASSES], [0; MOST_CLASSES]);
        Self { step, counts, total, labelled: 0, above_zero: 0, domains, domain_of }
    }

    #[inline]
    pub fn add_class(&mut self, class: usize, standing: Standing) {
        self.counts[class] = match standing {
            Standing::Unlabelled => return,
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
#[derive(Clone)]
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

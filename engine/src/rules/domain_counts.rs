//! A number for each domain of one topology key, kept sparsely: most hosts have none of any one workload's pods.

use std::collections::BTreeMap;

use smallvec::{SmallVec, smallvec};

use super::partition::Partition;
use crate::cluster::{DenseMap, Domain, Topology, TopologyId, View};

#[derive(Clone)]
pub struct DomainCounts {
    topology: TopologyId,
    large: SmallVec<[i64; 4]>,
    small: DenseMap<i64>,
    total: i64,
}

impl DomainCounts {
    /// The signature of a row without the label.
    pub const UNLABELLED: i64 = i64::MAX;

    pub fn new(view: View, topology: TopologyId) -> Self {
        let large = smallvec![0; view.table.topology_at(topology).large_count()];
        Self { topology, large, small: DenseMap::default(), total: 0 }
    }

    #[inline(always)]
    pub fn topology<'a>(&self, view: View<'a>) -> &'a Topology {
        view.table.topology_at(self.topology)
    }

    /// Makes room for the counts of so many domains.
    pub fn reserve(&mut self, view: View, domains: usize) {
        let most = self.topology(view).domain_count() - self.large.len();
        self.small.reserve(domains.min(most).saturating_sub(self.small.len()));
    }

    /// Returns the new count.
    #[inline]
    pub fn add(&mut self, domain: Domain, amount: i64) -> i64 {
        self.total += amount;
        if let Some(count) = self.large.get_mut(domain as usize) {
            *count += amount;
            return *count;
        }
        // Most workloads have a few pods, and the others would grow it again and again.
        match (self.small.capacity(), self.small.len()) {
            (0, _) => self.small.reserve(14),
            (14, 14) => self.small.reserve(98),
            _ => {}
        }
        let count = self.small.entry(domain).or_default();
        *count += amount;
        let count = *count;
        if count == 0 {
            self.small.remove(&domain);
        }
        count
    }

    /// Whether a domain is known by its number, so that no signature changes with its count.
    #[inline]
    pub fn is_large(&self, domain: Domain) -> bool {
        (domain as usize) < self.large.len()
    }

    #[inline(always)]
    pub fn get(&self, domain: Domain) -> i64 {
        self.large.get(domain as usize).or_else(|| self.small.get(&domain)).copied().unwrap_or(0)
    }

    /// `None` for a row without the label.
    #[inline(always)]
    pub fn at(&self, view: View, row: usize) -> Option<i64> {
        self.topology(view).domain_of(row).map(|domain| self.get(domain))
    }

    /// The same from the row's signature.
    #[inline(always)]
    pub fn by_signature(&self) -> impl Fn(i64) -> Option<i64> {
        let large = &self.large[..];
        move |signature| {
            large.get(Self::large_domain(signature)).copied().or((signature != Self::UNLABELLED).then_some(signature))
        }
    }

    /// The domain that a signature names. If it names none, this is far above any.
    #[inline(always)]
    pub fn large_domain(signature: i64) -> usize {
        usize::try_from((signature ^ i64::MIN) as u64).unwrap_or(usize::MAX)
    }

    pub fn above_zero(&self) -> impl Iterator<Item = i64> {
        self.large.iter().chain(self.small.values()).copied().filter(|count| *count > 0)
    }

    /// Those that have a count, in no order.
    pub fn small_domains(&self) -> impl Iterator<Item = Domain> {
        self.small.keys().copied()
    }

    pub fn total(&self) -> i64 {
        self.total
    }

    /// A large domain is known by its number, which holds while its count changes. A small one is known by its
    /// count, so that hosts with equal counts are alike.
    #[inline(always)]
    pub fn signature(&self, view: View, row: usize) -> i64 {
        match self.topology(view).domain_of(row) {
            None => Self::UNLABELLED,
            Some(domain) if self.is_large(domain) => i64::MIN + i64::from(domain),
            Some(domain) => self.get(domain),
        }
    }

    pub fn partition(&self, view: View, partition: &mut Partition) {
        /// Rows are cheaper to set apart than to make a set for, up to this many domains.
        const FEW: usize = 16;
        let topology = self.topology(view);
        partition.split(topology.parts());
        if self.small.len() <= FEW {
            self.small_domains().flat_map(|domain| topology.rows_of(domain)).for_each(|row| partition.set_apart(row));
        } else if partition.rows_in_sets() * 8 < self.small.len() {
            partition.set_all_apart();
        } else {
            let mut by_count = BTreeMap::new();
            for (domain, count) in &self.small {
                topology.mark(*domain, by_count.entry(*count).or_insert_with(|| view.no_rows()), true);
            }
            partition.note_marked(self.small.len());
            by_count.values().for_each(|rows| partition.split_by(rows));
        }
    }
}

//! The rows that have each value of one node label.

use std::cmp::Reverse;

use ahash::HashMap;

use crate::kernels::Bits;
use crate::model::{Operator, Requirement, Text};

/// A label value, numbered from 0 with the large domains first.
pub type Domain = u32;

#[derive(Clone)]
pub struct Topology {
    /// [`Self::UNLABELLED`] for a row without the label.
    domain_of: Vec<Domain>,
    /// Empty if the rows were [split](Self::split).
    by_value: HashMap<Text, Domain>,
    /// The rows of each domain in turn, and where each domain's begin.
    members: Vec<u32>,
    starts: Vec<u32>,
    labelled: Bits,
    /// Each large domain, then all the small ones together, then the unlabelled rows.
    parts: Vec<Bits>,
    large: usize,
    blank: Option<Domain>,
}

impl Topology {
    const UNLABELLED: Domain = Domain::MAX;
    /// A large domain, such as a zone, is handled as a set. A small one, such as a host, is handled row by row.
    pub const MOST_LARGE: usize = 48;

    /// From each row's value, in sets of `capacity` rows.
    pub(super) fn new<'a>(capacity: usize, values: impl ExactSizeIterator<Item = Option<&'a Text>>) -> Self {
        let mut by_value = HashMap::<Text, Domain>::default();
        let mut intern = |value: &Text| {
            by_value.get(value).copied().unwrap_or_else(|| {
                // So many values are most likely one for each node, and growing would read them all again.
                if by_value.len() == 256 {
                    by_value.reserve(capacity - 256);
                }
                by_value.insert(value.clone(), by_value.len() as Domain);
                by_value.len() as Domain - 1
            })
        };
        let domain_of = values.map(|value| value.map_or(Self::UNLABELLED, &mut intern)).collect();
        let domains = by_value.len();
        Self::numbered(capacity, domain_of, domains, by_value)
    }

    /// The same labelled rows, each in a domain of its own.
    pub(super) fn split(&self, capacity: usize) -> Self {
        let mut domain_of = self.domain_of.clone();
        self.labelled.iter().zip(0..).for_each(|(row, domain)| domain_of[row] = domain);
        Self::numbered(capacity, domain_of, self.members.len(), HashMap::default())
    }

    fn numbered(
        capacity: usize,
        mut domain_of: Vec<Domain>,
        domains: usize,
        mut by_value: HashMap<Text, Domain>,
    ) -> Self {
        let rows = domain_of.len();
        let labelled = Bits::of(capacity, (0..rows).filter(|row| domain_of[*row] != Self::UNLABELLED));
        let mut sizes = vec![0u32; domains];
        labelled.iter().for_each(|row| sizes[domain_of[row] as usize] += 1);

        let is_large = |size: u32| size as usize >= rows.div_ceil(Self::MOST_LARGE).max(3);
        let mut order: Vec<usize> = (0..domains).collect();
        order.sort_by_key(|domain| Reverse(is_large(sizes[*domain])));
        let mut renumbered = vec![0; domains];
        order.iter().zip(0..).for_each(|(old, new)| renumbered[*old] = new);
        labelled.iter().for_each(|row| domain_of[row] = renumbered[domain_of[row] as usize]);
        by_value.values_mut().for_each(|domain| *domain = renumbered[*domain as usize]);

        let mut starts = vec![0; domains + 1];
        order.iter().enumerate().for_each(|(new, old)| starts[new + 1] = starts[new] + sizes[*old]);
        let (mut members, mut next) = (vec![0; starts[domains] as usize], starts.clone());
        let large = sizes.iter().filter(|size| is_large(**size)).count();
        let mut parts = vec![Bits::none(capacity); large + 2];
        for (row, domain) in domain_of.iter().enumerate() {
            if *domain == Self::UNLABELLED {
                parts[large + 1].set(row, true);
                continue;
            }
            parts[large.min(*domain as usize)].set(row, true);
            members[next[*domain as usize] as usize] = row as u32;
            next[*domain as usize] += 1;
        }
        Self { blank: by_value.get("").copied(), domain_of, by_value, members, starts, labelled, parts, large }
    }

    /// Takes in a row that is new, or confirms one that it has. False if it would have to renumber anything.
    pub(super) fn follow(&mut self, row: usize, value: Option<&Text>) -> bool {
        let known = value.and_then(|value| self.domain_named(value));
        if self.has_row(row) {
            return self.domain_of(row) == known && known.is_some() == value.is_some();
        }
        if (known.is_some() && self.is_per_row()) || value.is_some_and(|value| value.is_empty()) {
            return false;
        }
        let Some(value) = value else {
            self.domain_of.push(Self::UNLABELLED);
            self.parts[self.large + 1].set(row, true);
            return true;
        };
        let domain = known.map_or(self.domain_count(), |domain| domain as usize);
        if known.is_none() {
            self.by_value.insert(value.clone(), domain as Domain);
            self.starts.push(self.members.len() as u32);
        }
        self.members.insert(self.starts[domain + 1] as usize, row as u32);
        self.starts[domain + 1..].iter_mut().for_each(|start| *start += 1);
        self.domain_of.push(domain as Domain);
        self.labelled.set(row, true);
        self.parts[self.large.min(domain)].set(row, true);
        true
    }

    pub(super) fn has_row(&self, row: usize) -> bool {
        row < self.domain_of.len()
    }

    #[inline]
    pub fn domain_of(&self, row: usize) -> Option<Domain> {
        Some(self.domain_of[row]).filter(|domain| *domain != Self::UNLABELLED)
    }

    pub fn domain_named(&self, value: &str) -> Option<Domain> {
        self.by_value.get(value).copied()
    }

    /// The domain whose name is empty.
    pub fn blank(&self) -> Option<Domain> {
        self.blank
    }

    pub fn domain_count(&self) -> usize {
        self.starts.len() - 1
    }

    /// The domains below this are large.
    #[inline]
    pub fn large_count(&self) -> usize {
        self.large
    }

    /// Whether no two rows share a domain.
    pub fn is_per_row(&self) -> bool {
        self.domain_count() == self.members.len()
    }

    pub fn labelled(&self) -> &Bits {
        &self.labelled
    }

    /// Sets that hold each row once, and that no large domain straddles or shares.
    pub fn parts(&self) -> impl Iterator<Item = &Bits> + Clone {
        let small = self.members.len() - self.starts[self.large] as usize;
        let sizes = std::iter::repeat_n(1, self.large).chain([small, self.domain_of.len() - self.members.len()]);
        self.parts.iter().zip(sizes).filter(|(_, size)| *size > 0).map(|(part, _)| part)
    }

    #[inline]
    pub fn rows_of(&self, domain: Domain) -> impl Iterator<Item = usize> + use<'_> {
        let range = self.starts[domain as usize] as usize..self.starts[domain as usize + 1] as usize;
        self.members[range].iter().map(|row| *row as usize)
    }

    /// Adds to `found` the other rows of a row's domain.
    #[inline]
    pub fn neighbours(&self, domain: Domain, row: usize, found: &mut Vec<usize>) {
        if !self.is_per_row() {
            found.extend(self.rows_of(domain).filter(|other| *other != row));
        }
    }

    /// Adds a domain's rows to a set, or takes them out.
    pub fn mark(&self, domain: Domain, rows: &mut Bits, present: bool) {
        match self.parts[..self.large].get(domain as usize) {
            Some(part) if present => *rows |= part,
            Some(part) => *rows -= part,
            None => self.rows_of(domain).for_each(|row| rows.set(row, present)),
        }
    }

    pub fn has_any_of(&self, domain: Domain, rows: &Bits) -> bool {
        match self.parts[..self.large].get(domain as usize) {
            Some(part) => part.meets(rows),
            None => self.rows_of(domain).any(|row| rows.has(row)),
        }
    }

    /// How many domains have one of `rows`.
    pub fn domains_among(&self, rows: &Bits) -> usize {
        if self.is_per_row() {
            return rows.count_in(&self.labelled);
        }
        (0..self.domain_count() as Domain).filter(|domain| self.has_any_of(*domain, rows)).count()
    }

    /// Keeps those of `rows` that meet a requirement on this label.
    pub fn keep_matching(&self, requirement: &Requirement, rows: &mut Bits) {
        let mut found = self.labelled.clone();
        match requirement.operator {
            Operator::Exists | Operator::DoesNotExist => {}
            Operator::In | Operator::NotIn => {
                found.clear();
                let domains = requirement.values.iter().filter_map(|value| self.domain_named(value));
                domains.for_each(|domain| self.mark(domain, &mut found, true));
            }
            Operator::Gt | Operator::Lt => {
                let refused = self.by_value.iter().filter(|(value, _)| !requirement.accepts(Some(value)));
                refused.for_each(|(_, domain)| self.mark(*domain, &mut found, false));
            }
        }
        if requirement.accepts(None) { *rows -= &found } else { *rows &= &found }
    }
}

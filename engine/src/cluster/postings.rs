//! Inverted indexes: from a label to what carries it, and from labels to the selectors that may match them.
//!
//! Terms are interned as their hashes, so a dead term leaves nothing behind. A lookup gives candidates, which the
//! caller confirms.

use roaring::RoaringBitmap;
use smallvec::{SmallVec, smallvec};
use triomphe::Arc;

use super::shared::{Sharded, hash_of, unshared};
use crate::model::{Labels, Operator, Requirement, Selector};

/// What a lookup finds.
pub type Ids = SmallVec<[u32; 8]>;

/// Ids in rising order. Most sets have one member, and a few have most.
#[derive(Clone)]
pub enum IdSet {
    One(u32),
    Few(Box<SmallVec<[u32; 6]>>),
    Many(Arc<RoaringBitmap>),
}

impl IdSet {
    const FEW: usize = 128;

    /// The error is for a set of many.
    #[inline(always)]
    fn listed(&self) -> Result<&[u32], &RoaringBitmap> {
        match self {
            Self::One(id) => Ok(std::slice::from_ref(id)),
            Self::Few(ids) => Ok(ids),
            Self::Many(ids) => Err(ids),
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.listed().map_or_else(|ids| ids.len() as usize, <[_]>::len)
    }

    fn has(&self, id: u32) -> bool {
        self.listed().map_or_else(|ids| ids.contains(id), |ids| ids.binary_search(&id).is_ok())
    }

    #[inline]
    pub fn add_to(&self, found: &mut Ids) {
        match self.listed() {
            Ok(ids) => ids.iter().for_each(|id| found.push(*id)),
            Err(ids) => found.extend(ids.iter()),
        }
    }

    /// Those that `other` has too.
    pub fn add_shared_to(&self, other: &Self, found: &mut Ids) {
        let (fewer, more) = if self.len() <= other.len() { (self, other) } else { (other, self) };
        match (fewer.listed(), more.listed()) {
            // The objects of a namespace mostly come together, so few others are among them.
            (Ok(ids), Err(all)) if all.range_cardinality(span(ids)) <= ids.len() as u64 => {
                found.extend(all.range(span(ids)).filter(|id| fewer.has(*id)));
            }
            (Ok(ids), _) => found.extend(ids.iter().copied().filter(|id| more.has(*id))),
            (Err(ids), _) => found.extend(ids.iter().filter(|id| more.has(*id))),
        }
    }

    fn insert(&mut self, id: u32) {
        match self {
            Self::One(only) if *only == id => {}
            Self::One(only) => *self = Self::Few(Box::new(smallvec![id.min(*only), id.max(*only)])),
            Self::Few(ids) if ids.len() == Self::FEW => {
                *self = Self::Many(Arc::new(ids.iter().copied().chain([id]).collect()));
            }
            Self::Few(ids) if ids.last() < Some(&id) => ids.push(id),
            Self::Few(ids) => {
                if let Err(index) = ids.binary_search(&id) {
                    ids.insert(index, id);
                }
            }
            Self::Many(ids) => drop(unshared(ids).insert(id)),
        }
    }

    /// Says whether any is left. If not, the set must be dropped.
    fn remove(&mut self, id: u32) -> bool {
        match self {
            Self::One(only) => return *only != id,
            Self::Few(ids) => drop(ids.binary_search(&id).map(|index| ids.remove(index))),
            Self::Many(ids) => drop(unshared(ids).remove(id)),
        }
        self.len() > 0
    }
}

/// Of ids that are sorted, and at least one.
fn span(ids: &[u32]) -> std::ops::RangeInclusive<u32> {
    ids[0]..=ids[ids.len() - 1]
}

/// A set of ids for each term.
#[derive(Clone, Default)]
pub struct Postings(Sharded<(u64, IdSet)>);

impl Postings {
    pub fn insert(&mut self, term: u64, id: u32) {
        let entry = self.0.shard_mut(term).entry(term, |(held, _)| *held == term, |(held, _)| *held);
        entry.and_modify(|(_, ids)| ids.insert(id)).or_insert_with(|| (term, IdSet::One(id)));
    }

    /// Makes room for so many more terms.
    pub fn reserve(&mut self, more: usize) {
        self.0.reserve(more, |(term, _)| *term);
    }

    pub fn remove(&mut self, term: u64, id: u32) {
        if let Ok(mut entry) = self.0.shard_mut(term).find_entry(term, |(held, _)| *held == term)
            && !entry.get_mut().1.remove(id)
        {
            entry.remove();
        }
    }

    pub fn set(&mut self, term: u64, id: u32, present: bool) {
        if present { self.insert(term, id) } else { self.remove(term, id) }
    }

    pub fn count(&self, term: u64) -> usize {
        self.ids(term).map_or(0, IdSet::len)
    }

    /// In rising order.
    #[inline]
    pub fn get(&self, term: u64) -> Members<'_> {
        match self.ids(term).map_or(Ok(&[][..]), IdSet::listed) {
            Ok(ids) => Members::Few(ids.iter()),
            Err(ids) => Members::Many(Box::new(ids.iter())),
        }
    }

    #[inline]
    pub fn ids(&self, term: u64) -> Option<&IdSet> {
        self.0.find(term, |(held, _)| *held == term).map(|(_, ids)| ids)
    }
}

pub enum Members<'a> {
    Few(std::slice::Iter<'a, u32>),
    Many(Box<roaring::bitmap::Iter<'a>>),
}

impl Iterator for Members<'_> {
    type Item = u32;

    #[inline]
    fn next(&mut self) -> Option<u32> {
        match self {
            Self::Few(ids) => ids.next().copied(),
            Self::Many(ids) => ids.next(),
        }
    }
}

#[inline]
pub fn label_term(key: &str, value: &str) -> u64 {
    hash_of((key, value))
}

/// The requirements that an object can meet only by carrying one of a few labels.
pub fn positive(selector: &Selector) -> impl DoubleEndedIterator<Item = &Requirement> {
    selector.requirements.iter().filter(|requirement| requirement.operator == Operator::In)
}

pub fn label_terms(requirement: &Requirement) -> impl Iterator<Item = u64> {
    requirement.values.iter().map(|value| label_term(&requirement.key, value))
}

/// Selectors, filed under their namespace and their least used positive requirement.
#[derive(Clone, Default)]
pub struct SelectorIndex {
    anchors: Postings,
    keys: Postings,
    keys_added: u64,
    /// How many selectors look into one namespace, and how many into others too.
    scoped: usize,
    unscoped: usize,
}

impl SelectorIndex {
    /// `namespace` is `None` for a selector that may look into several. One id may have many selectors.
    pub fn insert(&mut self, id: u32, namespace: Option<&str>, selector: &Selector) {
        let scope = hash_of(namespace);
        let crowd = |requirement: &&Requirement| -> usize {
            label_terms(requirement).map(|term| self.anchors.count(term ^ scope)).sum()
        };
        let only = positive(selector).next().filter(|_| selector.requirements.len() == 1);
        match only.or_else(|| positive(selector).min_by_key(crowd)) {
            Some(anchor) => label_terms(anchor).for_each(|term| self.anchors.insert(term ^ scope, id)),
            None => self.anchors.insert(scope, id),
        }
        for key in selector.requirements.iter().map(|requirement| hash_of(requirement.key.as_str())) {
            self.keys_added += u64::from(self.keys.count(key) == 0);
            self.keys.insert(key, id);
        }
        *self.size(namespace) += 1;
    }

    /// All the selectors of one id must be removed together.
    pub fn remove(&mut self, id: u32, namespace: Option<&str>, selector: &Selector) {
        let scope = hash_of(namespace);
        for term in positive(selector).flat_map(label_terms).chain([0]) {
            self.anchors.remove(term ^ scope, id);
        }
        selector.requirements.iter().for_each(|requirement| self.keys.remove(hash_of(requirement.key.as_str()), id));
        *self.size(namespace) -= 1;
    }

    pub fn set(&mut self, id: u32, namespace: Option<&str>, selector: &Selector, present: bool) {
        if present { self.insert(id, namespace, selector) } else { self.remove(id, namespace, selector) }
    }

    pub fn is_empty(&self) -> bool {
        self.scoped + self.unscoped == 0
    }

    /// Whether any selector may look at the label `key`.
    pub fn reads(&self, key: &str) -> bool {
        !self.is_empty() && self.keys.count(hash_of(key)) > 0
    }

    /// How often [`Self::reads`] has become true of a key.
    #[inline]
    pub fn keys_added(&self) -> u64 {
        self.keys_added
    }

    /// Adds to `found` each id that may select such a pod, in no order and with repeats.
    pub fn candidates(&self, namespace: &str, labels: &Labels, found: &mut Ids) {
        for (size, namespace) in [(self.scoped, Some(namespace)), (self.unscoped, None)] {
            if size > 0 {
                let scope = hash_of(namespace);
                for term in labels.iter().map(|(key, value)| label_term(key, value)).chain([0]) {
                    self.anchors.ids(term ^ scope).into_iter().for_each(|ids| ids.add_to(found));
                }
            }
        }
    }

    fn size(&mut self, namespace: Option<&str>) -> &mut usize {
        if namespace.is_some() { &mut self.scoped } else { &mut self.unscoped }
    }
}

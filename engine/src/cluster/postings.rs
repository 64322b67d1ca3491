//! Inverted indexes: from a label to what carries it, and from labels to the selectors that may match them.
//!
//! Terms are interned as their hashes, so a dead term leaves nothing behind. A lookup gives candidates, which the
//! caller confirms.

use roaring::RoaringBitmap;
use smallvec::{SmallVec, smallvec};
use triomphe::Arc;

use super::shared::{Sharded, Slab, hash_of};
use crate::model::{Labels, Operator, Requirement, Selector, unshared};

/// What a lookup finds.
pub type Ids = SmallVec<[u32; 8]>;

/// Ids in rising order, of which there is at least one.
#[derive(Clone, Copy)]
pub enum IdSet<'a> {
    Few(&'a [u32]),
    Many(&'a RoaringBitmap),
}

impl IdSet<'_> {
    #[inline]
    pub fn len(self) -> usize {
        match self {
            Self::Few(ids) => ids.len(),
            Self::Many(ids) => ids.len() as usize,
        }
    }

    fn has(self, id: u32) -> bool {
        match self {
            Self::Few(ids) => ids.binary_search(&id).is_ok(),
            Self::Many(ids) => ids.contains(id),
        }
    }

    #[inline]
    pub fn add_to(self, found: &mut Ids) {
        match self {
            Self::Few(ids) => ids.iter().for_each(|id| found.push(*id)),
            Self::Many(ids) => found.extend(ids.iter()),
        }
    }

    /// Those that `other` has too.
    pub fn add_shared_to(self, other: Self, found: &mut Ids) {
        let (fewer, more) = if self.len() <= other.len() { (self, other) } else { (other, self) };
        let span = |ids: &[u32]| ids[0]..=ids[ids.len() - 1];
        match (fewer, more) {
            // The objects of a namespace mostly come together, so few others are among them.
            (Self::Few(ids), Self::Many(all)) if all.range_cardinality(span(ids)) <= ids.len() as u64 => {
                found.extend(all.range(span(ids)).filter(|id| fewer.has(*id)));
            }
            (Self::Few(ids), _) => found.extend(ids.iter().copied().filter(|id| more.has(*id))),
            (Self::Many(ids), _) => found.extend(ids.iter().filter(|id| more.has(*id))),
        }
    }
}

/// The ids of a term that has had several.
#[derive(Clone)]
enum Several {
    Few(SmallVec<[u32; 4]>),
    Many(Arc<RoaringBitmap>),
}

impl Several {
    const FEW: usize = 128;

    #[inline(always)]
    fn ids(&self) -> IdSet<'_> {
        match self {
            Self::Few(ids) => IdSet::Few(ids),
            Self::Many(ids) => IdSet::Many(ids),
        }
    }

    fn insert(&mut self, id: u32) {
        match self {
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

    /// Says whether any is left.
    fn remove(&mut self, id: u32) -> bool {
        match self {
            Self::Few(ids) => {
                if let Ok(index) = ids.binary_search(&id) {
                    ids.remove(index);
                }
            }
            Self::Many(ids) => drop(unshared(ids).remove(id)),
        }
        self.ids().len() > 0
    }
}

/// Most terms have one id, and then take no more than these 12 bytes.
#[derive(Clone)]
struct Posting {
    term: [u8; 8],
    /// The id, or from [`Self::SEVERAL`] on the place of several.
    held: u32,
}

impl Posting {
    const SEVERAL: u32 = 1 << 31;

    #[inline(always)]
    fn term(&self) -> u64 {
        u64::from_ne_bytes(self.term)
    }

    #[inline(always)]
    fn several(&self) -> Option<u32> {
        self.held.checked_sub(Self::SEVERAL)
    }
}

/// A set of ids for each term.
#[derive(Clone, Default)]
pub struct Postings {
    terms: Sharded<Posting>,
    several: Slab<Several, 32>,
}

impl Postings {
    pub fn insert(&mut self, term: u64, id: u32) {
        let entry = self.terms.shard_mut(term).entry(term, |it| it.term() == term, Posting::term);
        let posting = entry.or_insert(Posting { term: term.to_ne_bytes(), held: id }).into_mut();
        match (posting.several(), posting.held) {
            (Some(place), _) => self.several[place].insert(id),
            (None, only) if only == id => {}
            (None, only) => {
                let both = Several::Few(smallvec![id.min(only), id.max(only)]);
                posting.held = Posting::SEVERAL + self.several.insert(both);
            }
        }
    }

    /// Makes room for so many more terms.
    pub fn reserve(&mut self, more: usize) {
        self.terms.reserve(more, Posting::term);
    }

    pub fn remove(&mut self, term: u64, id: u32) {
        let Ok(entry) = self.terms.shard_mut(term).find_entry(term, |it| it.term() == term) else { return };
        match entry.get().several() {
            Some(place) if self.several[place].remove(id) => return,
            Some(place) => drop(self.several.remove(place)),
            None if entry.get().held != id => return,
            None => {}
        }
        entry.remove();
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
        match self.ids(term).unwrap_or(IdSet::Few(&[])) {
            IdSet::Few(ids) => Members::Few(ids.iter()),
            IdSet::Many(ids) => Members::Many(Box::new(ids.iter())),
        }
    }

    #[inline]
    pub fn ids(&self, term: u64) -> Option<IdSet<'_>> {
        let posting = self.terms.find(term, |it| it.term() == term)?;
        Some(posting.several().map_or(IdSet::Few(std::slice::from_ref(&posting.held)), |it| self.several[it].ids()))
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

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn a_term_has_its_ids_as_they_grow_to_many_and_go_again() {
        let (mut postings, mut sets, mut earlier) = (Postings::default(), [(); 3].map(|()| BTreeSet::new()), None);
        for (step, present) in [true, false, true].into_iter().flat_map(|it| (0..1200).map(move |step| (step, it))) {
            let (term, id) = (step as usize % 3, step * 7 % [3, 15, 900][step as usize % 3]);
            postings.set(hash_of(term), id, present);
            _ = if present { sets[term].insert(id) } else { sets[term].remove(&id) };
            for (postings, sets) in earlier.iter().chain([&(postings.clone(), sets.clone())]) {
                assert!(postings.get(hash_of(term)).eq(sets[term].iter().copied()));
                assert_eq!(postings.ids(hash_of(term)).is_none(), sets[term].is_empty());
            }
            earlier = Some((postings.clone(), sets.clone()));
        }
        assert_eq!((sets.map(|it| it.len()), postings.several.len()), ([1, 5, 300], 2));
    }
}

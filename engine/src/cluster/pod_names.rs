//! Finds a pod by its name. Replicas with consecutive numbers and ids share one entry.

use std::ops::Range;

use triomphe::Arc;

use super::records;
use super::shared::{NameIndex, hash_of, hash_of_name};
use crate::kernels::Bits;
use crate::model::{Pod, PodName, unshared};

/// So many numbers share an entry.
const BLOCK: u32 = 64;

const STEM_BITS: usize = 1 << 16;

/// What a pod is indexed under, worked out once for a lookup and the insertion that follows it.
#[derive(Clone, Copy)]
pub struct NameHash(u64);

impl NameHash {
    #[inline]
    pub fn new(namespace: &str, name: &str) -> Self {
        Self(hash_of_name(namespace, name))
    }
}

/// Proof that no pod has some name, which spares looking it up again to add one.
///
/// It has no hash if the name is [indexed already](super::Draft::index_names).
pub struct Vacancy(pub(super) Option<NameHash>);

/// The index of a cluster's names while [another thread has it](super::Draft::lend_names).
pub struct LentNames {
    pub(super) names: PodNames,
    /// Those that the next pods will get.
    pub(super) ids: Range<u32>,
}

impl LentNames {
    /// As [`Draft::index_names`](super::Draft::index_names), for the pods that follow those that it was given before.
    pub fn index<'a>(&mut self, pods: impl Iterator<Item = &'a Pod>) -> Vec<Vacancy> {
        self.names.insert_free(&mut self.ids, pods)
    }
}

/// The names `stem-number`, for numbers that are all in one block.
pub struct NumberedNames<'a> {
    pub namespace: &'a str,
    pub stem: &'a str,
    pub numbers: Range<u32>,
}

impl<'a> NumberedNames<'a> {
    /// From `first` on, at most `count` of them.
    pub fn new(namespace: &'a str, stem: &'a str, first: u32, count: u32) -> Self {
        Self { namespace, stem, numbers: first..first + count.min(BLOCK - first % BLOCK) }
    }

    pub fn truncate(&mut self, count: usize) {
        self.numbers.end = self.numbers.start + count as u32;
    }

    pub fn iter(&self) -> impl Iterator<Item = PodName> + use<> {
        let stem = PodName::new(if self.numbers.is_empty() { "" } else { self.stem });
        self.numbers.clone().map(move |number| records::numbered(&stem, number))
    }

    fn block(&self) -> u64 {
        block_hash(self.namespace, self.stem, self.numbers.start)
    }
}

#[inline]
fn block_hash(namespace: &str, stem: &str, number: u32) -> u64 {
    hash_of((namespace, stem, number / BLOCK))
}

#[inline]
fn stem_bit(namespace: &str, stem: &str) -> usize {
    hash_of((namespace, stem)) as usize % STEM_BITS
}

/// The two parts of `stem-digits`.
#[inline]
fn stem_and_digits(name: &str) -> Option<(&str, &str)> {
    let (stem, digits) = name.split_at(name.len() - name.bytes().rev().take_while(u8::is_ascii_digit).count());
    Some((stem.strip_suffix('-')?, digits))
}

#[derive(Clone, Default)]
pub struct PodNames {
    singles: NameIndex,
    /// Singles that came while a clone shared the others, which spared copying those.
    later: NameIndex,
    /// A filter of the stems that singles with a number and no block have had. It is empty until there is one.
    stems: Arc<Bits>,
    /// The id that the first number of a block would have. An entry outlives its pods, so only ids that were never
    /// used get one, and what it gives is only a guess.
    blocks: NameIndex,
}

impl PodNames {
    /// `is_it` may be asked of ids that are not in use.
    #[inline]
    pub fn find(&self, hash: NameHash, namespace: &str, name: &str, is_it: impl Fn(u32) -> bool) -> Option<u32> {
        self.singles.find(hash.0, &is_it).or_else(|| self.later.find(hash.0, &is_it)).or_else(|| {
            let (stem, digits) = (!self.blocks.is_unused()).then(|| stem_and_digits(name))??;
            let number: u32 = digits.parse().ok()?;
            let id = |first: u32| first.wrapping_add(number % BLOCK);
            self.blocks.find(block_hash(namespace, stem, number), |first| is_it(id(first))).map(id)
        })
    }

    /// False only if no pod has any of the names.
    pub fn may_have(&self, names: &NumberedNames) -> bool {
        let has_stem = !self.stems.words().is_empty() && self.stems.has(stem_bit(names.namespace, names.stem));
        has_stem || self.blocks.find(names.block(), |_| true).is_some()
    }

    pub fn reserve(&mut self, more: usize) {
        self.singles.reserve(more);
    }

    #[inline]
    pub fn insert(&mut self, hash: NameHash, namespace: &str, name: &str, id: u32) {
        let index = if self.singles.is_dear(hash.0) { &mut self.later } else { &mut self.singles };
        index.insert(hash.0, id);
        if let Some(bit) = stem_and_digits(name).map(|(stem, _)| stem_bit(namespace, stem))
            && (self.stems.words().is_empty() || !self.stems.has(bit))
        {
            let stems = unshared(&mut self.stems);
            stems.reach(STEM_BITS - 1);
            stems.set(bit, true);
        }
    }

    /// Indexes the names of pods that are to get these `ids`, for as long as each is surely free.
    ///
    /// Most of what it costs to add a pod is to wait for the index, and in one short loop those waits overlap.
    #[inline]
    pub(super) fn insert_free<'a>(
        &mut self,
        ids: &mut Range<u32>,
        pods: impl Iterator<Item = &'a Pod>,
    ) -> Vec<Vacancy> {
        let insert = |pod: &Pod| {
            let (namespace, hash) = (pod.namespace(), NameHash::new(pod.namespace(), &pod.name));
            let id = self.find(hash, namespace, &pod.name, |_| true).is_none().then(|| ids.next())??;
            self.insert(hash, namespace, &pod.name, id);
            Some(Vacancy(None))
        };
        pods.map_while(insert).collect()
    }

    /// For pods whose ids follow one another from `first`, and were never used before.
    pub fn insert_block(&mut self, names: &NumberedNames, first: u32) {
        let block = names.block();
        if self.blocks.find(block, |_| true).is_none() {
            return self.blocks.insert(block, first.wrapping_sub(names.numbers.start % BLOCK));
        }
        // A workload that grows by a pod at a time would leave a lookup ever more guesses to try.
        for (name, id) in names.iter().zip(first..) {
            self.singles.insert(NameHash::new(names.namespace, &name).0, id);
        }
    }

    pub fn remove(&mut self, hash: NameHash, id: u32) {
        let is_later = self.later.find(hash.0, |held| held == id).is_some();
        let index = if is_later { &mut self.later } else { &mut self.singles };
        index.remove(hash.0, id);
    }
}

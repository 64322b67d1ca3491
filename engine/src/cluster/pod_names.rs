//! Finds a pod by its name. Replicas with consecutive numbers and ids share one entry.

use std::ops::Range;

use super::shared::{NameIndex, hash_of};
use crate::model::PodName;

/// So many numbers share an entry.
const BLOCK: u32 = 64;

/// What a pod is indexed under, worked out once for a lookup and the insertion that follows it.
#[derive(Clone, Copy)]
pub struct NameHash(u64);

impl NameHash {
    #[inline]
    pub fn new(namespace: &str, name: &str) -> Self {
        Self(hash_of((namespace, name)))
    }
}

/// The names `stem-number`, for numbers that are all in one block.
pub struct NumberedNames<'a> {
    pub namespace: &'a str,
    stem: &'a str,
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
        let (mut stem, mut digits) = (PodName::new(self.stem), itoa::Buffer::new());
        stem.push('-');
        self.numbers.clone().map(move |number| {
            let mut name = stem.clone();
            name.push_str(digits.format(number));
            name
        })
    }

    fn block(&self) -> u64 {
        block_hash(self.namespace, self.stem, self.numbers.start)
    }
}

#[inline]
fn block_hash(namespace: &str, stem: &str, number: u32) -> u64 {
    hash_of((namespace, stem, number / BLOCK))
}

#[derive(Clone, Default)]
pub struct PodNames {
    singles: NameIndex,
    single_count: usize,
    /// The id that the first number of a block would have. An entry outlives its pods, so only ids that were never
    /// used get one, and what it gives is only a guess.
    blocks: NameIndex,
}

impl PodNames {
    /// `is_it` may be asked of ids that are not in use.
    #[inline]
    pub fn find(&self, hash: NameHash, namespace: &str, name: &str, is_it: impl Fn(u32) -> bool) -> Option<u32> {
        self.singles.find(hash.0, &is_it).or_else(|| {
            let (stem, digits) = (!self.blocks.is_unused()).then(|| name.rsplit_once('-'))??;
            let number: u32 = digits.parse().ok()?;
            let id = |first: u32| first.wrapping_add(number % BLOCK);
            self.blocks.find(block_hash(namespace, stem, number), |first| is_it(id(first))).map(id)
        })
    }

    /// False only if no pod has any of the names.
    pub fn may_have(&self, names: &NumberedNames) -> bool {
        let is_single = |name: PodName| self.singles.find(NameHash::new(names.namespace, &name).0, |_| true).is_some();
        self.blocks.find(names.block(), |_| true).is_some() || self.single_count > 0 && names.iter().any(is_single)
    }

    pub fn reserve(&mut self, more: usize) {
        self.singles.reserve(more);
    }

    #[inline]
    pub fn insert(&mut self, hash: NameHash, id: u32) {
        self.singles.insert(hash.0, id);
        self.single_count += 1;
    }

    /// For pods whose ids follow one another from `first`, and were never used before.
    pub fn insert_block(&mut self, names: &NumberedNames, first: u32) {
        self.blocks.insert(names.block(), first.wrapping_sub(names.numbers.start % BLOCK));
    }

    pub fn remove(&mut self, hash: NameHash, id: u32) {
        self.single_count -= usize::from(self.singles.remove(hash.0, id));
    }
}

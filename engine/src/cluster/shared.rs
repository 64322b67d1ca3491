//! Containers that clone in constant time. A write copies only the part that it touches, and only while that is shared.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, Hash, Hasher};
use std::sync::LazyLock;

use hashbrown::HashTable;
use triomphe::Arc;

use crate::model::{unshared, unshared_slice};

/// The hash behind every index. It differs between processes, so nothing may iterate in its order.
#[inline]
pub fn hash_of(value: impl Hash) -> u64 {
    static STATE: LazyLock<foldhash::quality::RandomState> = LazyLock::new(Default::default);
    STATE.hash_one(value)
}

/// The same for a name within a `scope`. Names that differ only in their last character get neighbouring places in a
/// table, so the pods and claims of a StatefulSet, which come in order, miss the cache once for every ten.
#[inline]
pub fn hash_of_name(scope: impl Hash, name: &str) -> u64 {
    // It also goes into the top of each half, by which a table tells neighbours apart without reading them.
    const PLACES: u64 = 1 | 1 << 25 | 1 << 57;
    let (last, stem) = name.as_bytes().split_last().unwrap_or((&0, &[]));
    hash_of((scope, stem)).wrapping_add(u64::from(*last).wrapping_mul(PLACES))
}

/// For keys that podfit itself numbers densely, such as rows, which one multiplication hashes well enough.
pub type DenseMap<V> = HashMap<u32, V, BuildHasherDefault<Scatter>>;

#[derive(Default)]
pub struct Scatter(u64);

impl Hasher for Scatter {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|byte| self.write_u32((*byte).into()));
    }

    #[inline]
    fn write_u32(&mut self, number: u32) {
        self.0 = (self.0 ^ u64::from(number)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }

    #[inline]
    fn finish(&self) -> u64 {
        self.0 ^ self.0 >> 32
    }
}

const GROUP: usize = 64;

/// A list of shared chunks, itself shared in groups, so that a write to a clone counts the references of only a few.
#[derive(Clone)]
pub struct Chunks<C>(Arc<[Arc<[Option<C>; GROUP]>]>);

impl<C> Default for Chunks<C> {
    fn default() -> Self {
        Self(Vec::new().into())
    }
}

impl<C: Clone> Chunks<C> {
    #[inline(always)]
    pub fn get(&self, at: usize) -> Option<&C> {
        self.0.get(at / GROUP)?[at % GROUP].as_ref()
    }

    /// Adds the one that follows all the others.
    pub fn add(&mut self, at: usize, chunk: C) {
        if at / GROUP == self.0.len() {
            self.0 = self.0.iter().cloned().chain([Arc::new([const { None }; GROUP])]).collect();
        }
        *self.place(at) = Some(chunk);
    }

    #[inline(always)]
    fn place(&mut self, at: usize) -> &mut Option<C> {
        &mut unshared(&mut unshared_slice(&mut self.0)[at / GROUP])[at % GROUP]
    }
}

impl<C: Clone> std::ops::Index<usize> for Chunks<C> {
    type Output = C;

    #[inline(always)]
    fn index(&self, at: usize) -> &C {
        self.get(at).expect("the chunk was added")
    }
}

impl<C: Clone> std::ops::IndexMut<usize> for Chunks<C> {
    #[inline(always)]
    fn index_mut(&mut self, at: usize) -> &mut C {
        self.place(at).as_mut().expect("the chunk was added")
    }
}

/// Values under dense ids. The id freed last is reused first, so undoing changes in reverse restores every id.
#[derive(Clone)]
pub struct Slab<T, const CHUNK: usize = 128> {
    chunks: Chunks<Arc<[Option<T>]>>,
    free: Arc<Vec<u32>>,
    end: u32,
}

impl<T, const CHUNK: usize> Default for Slab<T, CHUNK> {
    fn default() -> Self {
        Self { chunks: Chunks::default(), free: Arc::default(), end: 0 }
    }
}

impl<T: Clone, const CHUNK: usize> Slab<T, CHUNK> {
    pub fn len(&self) -> usize {
        self.end as usize - self.free.len()
    }

    /// One more than the highest id ever given.
    pub fn end(&self) -> usize {
        self.end as usize
    }

    #[inline]
    pub fn get(&self, id: u32) -> Option<&T> {
        self.chunks.get(id as usize / CHUNK)?[id as usize % CHUNK].as_ref()
    }

    pub fn iter(&self) -> impl Iterator<Item = (u32, &T)> + Clone {
        (0..self.end).filter_map(|id| Some((id, self.get(id)?)))
    }

    /// The id that the next value will get.
    pub fn next_id(&self) -> u32 {
        self.free.last().copied().unwrap_or(self.end)
    }

    #[inline(always)]
    pub fn insert(&mut self, value: T) -> u32 {
        let id = self.next_id();
        if id < self.end {
            Arc::make_mut(&mut self.free).pop();
        } else {
            if (id as usize).is_multiple_of(CHUNK) {
                self.grow();
            }
            self.end += 1;
        }
        *self.place(id) = Some(value);
        id
    }

    pub fn remove(&mut self, id: u32) -> T {
        Arc::make_mut(&mut self.free).push(id);
        self.place(id).take().expect("the id is in use")
    }

    #[inline(never)]
    fn grow(&mut self) {
        self.chunks.add(self.end as usize / CHUNK, (0..CHUNK).map(|_| None).collect());
    }

    #[inline(always)]
    fn place(&mut self, id: u32) -> &mut Option<T> {
        &mut unshared_slice(&mut self.chunks[id as usize / CHUNK])[id as usize % CHUNK]
    }
}

impl<T: Clone, const CHUNK: usize> std::ops::Index<u32> for Slab<T, CHUNK> {
    type Output = T;

    #[inline]
    fn index(&self, id: u32) -> &T {
        self.get(id).expect("the id is in use")
    }
}

impl<T: Clone, const CHUNK: usize> std::ops::IndexMut<u32> for Slab<T, CHUNK> {
    #[inline(always)]
    fn index_mut(&mut self, id: u32) -> &mut T {
        self.place(id).as_mut().expect("the id is in use")
    }
}

const SHARDS: usize = 64;
/// A table itself uses the lowest bits of a hash and the highest seven.
const SHARD_SHIFT: u32 = 51;

type Shard<E> = Option<Arc<HashTable<E>>>;

/// A hash table in shards. The caller hashes and compares.
#[derive(Clone)]
pub struct Sharded<E>(Option<Arc<[Shard<E>; SHARDS]>>);

impl<E> Default for Sharded<E> {
    fn default() -> Self {
        Self(None)
    }
}

impl<E: Clone> Sharded<E> {
    #[inline]
    pub fn find(&self, hash: u64, is_it: impl FnMut(&E) -> bool) -> Option<&E> {
        self.0.as_ref()?[Self::shard_of(hash)].as_ref()?.find(hash, is_it)
    }

    #[inline]
    pub fn shard_mut(&mut self, hash: u64) -> &mut HashTable<E> {
        let shards = unshared(self.0.get_or_insert_with(|| Arc::new([const { None }; SHARDS])));
        unshared(shards[Self::shard_of(hash)].get_or_insert_default())
    }

    /// Whether a write would first have to copy a large shard.
    #[inline]
    fn is_dear(&self, hash: u64) -> bool {
        const LARGE: usize = if cfg!(test) { 1 } else { 256 };
        let Some(shards) = &self.0 else { return false };
        let shard = shards[Self::shard_of(hash)].as_ref();
        shard.is_some_and(|it| it.len() >= LARGE && !(shards.is_unique() && it.is_unique()))
    }

    /// Makes room for so many more entries, if they are enough to be worth touching every shard.
    pub fn reserve(&mut self, more: usize, hash: impl Fn(&E) -> u64) {
        for shard in (0..SHARDS as u64).filter(|_| more >= 64 * SHARDS) {
            self.shard_mut(shard << SHARD_SHIFT).reserve(more / SHARDS * 17 / 16, &hash);
        }
    }

    fn shard_of(hash: u64) -> usize {
        (hash >> SHARD_SHIFT) as usize % SHARDS
    }
}

/// Finds an id by the hash of a name that is stored elsewhere.
#[derive(Clone, Default)]
pub struct NameIndex(Sharded<(u32, u32)>);

impl NameIndex {
    #[inline]
    pub fn find(&self, hash: u64, is_it: impl Fn(u32) -> bool) -> Option<u32> {
        let short = hash as u32;
        self.0.find(Self::widen(short), |&(held, id)| held == short && is_it(id)).map(|&(_, id)| id)
    }

    #[inline]
    pub fn insert(&mut self, hash: u64, id: u32) {
        let wide = Self::widen(hash as u32);
        self.0.shard_mut(wide).insert_unique(wide, (hash as u32, id), |&(held, _)| Self::widen(held));
    }

    pub fn reserve(&mut self, more: usize) {
        self.0.reserve(more, |&(held, _)| Self::widen(held));
    }

    /// Whether inserting would first copy much of what it shares with a clone.
    #[inline]
    pub fn is_dear(&self, hash: u64) -> bool {
        self.0.is_dear(Self::widen(hash as u32))
    }

    /// Whether it has never had a name.
    #[inline]
    pub fn is_unused(&self) -> bool {
        self.0.0.is_none()
    }

    pub fn remove(&mut self, hash: u64, id: u32) {
        let (short, wide) = (hash as u32, Self::widen(hash as u32));
        _ = self.0.shard_mut(wide).find_entry(wide, |entry| *entry == (short, id)).map(|entry| entry.remove());
    }

    /// Half of each hash is kept, so that the table can grow without reading the names.
    fn widen(short: u32) -> u64 {
        u64::from(short) << 32 | u64::from(short)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clone_does_not_see_later_writes() {
        let mut slab = Slab::<_>::default();
        let ids: Vec<u32> = (0..9000).map(|value| slab.insert(value)).collect();
        let before = slab.clone();
        slab[ids[5]] = -1;
        slab.remove(ids[200]);
        assert_eq!((before[5], before.get(200), before.len()), (5, Some(&200), 9000));
        assert_eq!((slab[5], slab.get(200), slab.len()), (-1, None, 8999));
        assert!(before.iter().map(|(_, value)| *value).eq(0..9000));
    }

    #[test]
    fn names_that_count_up_are_neighbours_with_different_tags() {
        let hashes = Vec::from_iter((170..180).map(|ordinal| hash_of_name("shop", &format!("data-web-{ordinal}"))));
        for pair in hashes.windows(2) {
            assert_eq!((pair[1] as u16).wrapping_sub(pair[0] as u16), 1);
            assert!(pair[0] >> 57 != pair[1] >> 57 && pair[0] as u32 >> 25 != pair[1] as u32 >> 25);
        }
    }

    #[test]
    fn undoing_in_reverse_restores_ids() {
        let mut slab = Slab::<_>::default();
        let (first, second) = (slab.insert('a'), slab.insert('b'));
        slab.remove(first);
        slab.remove(second);
        assert_eq!((slab.insert('b'), slab.insert('a')), (second, first));
    }
}

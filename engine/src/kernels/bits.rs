//! A set of small integers as plain words.

use std::ops::{BitAndAssign, BitOrAssign, SubAssign};

/// Sets that are combined must have been made with the same length.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub struct Bits(Vec<u64>);

impl Clone for Bits {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }

    fn clone_from(&mut self, source: &Self) {
        self.0.clone_from(&source.0);
    }
}

impl Bits {
    pub fn none(len: usize) -> Self {
        Self(vec![0; len.div_ceil(64)])
    }

    pub fn of(len: usize, members: impl IntoIterator<Item = usize>) -> Self {
        let mut bits = Self::none(len);
        members.into_iter().for_each(|member| bits.set(member, true));
        bits
    }

    /// Lengthens the set, if need be, so that it can hold `index`.
    #[inline]
    pub fn reach(&mut self, index: usize) {
        if index / 64 >= self.0.len() {
            self.0.resize(index / 64 + 1, 0);
        }
    }

    /// Lengthens the set if need be.
    #[inline]
    pub fn set_range(&mut self, members: std::ops::Range<usize>, present: bool) {
        self.reach(members.end);
        let mut start = members.start;
        while start < members.end {
            let count = (64 - start % 64).min(members.end - start);
            let (word, mask) = (&mut self.0[start / 64], u64::MAX >> (64 - count) << (start % 64));
            *word = if present { *word | mask } else { *word & !mask };
            start += count;
        }
    }

    #[inline]
    pub fn has(&self, index: usize) -> bool {
        self.0[index / 64] >> (index % 64) & 1 == 1
    }

    #[inline]
    pub fn set(&mut self, index: usize, present: bool) {
        let word = &mut self.0[index / 64];
        *word = *word & !(1 << (index % 64)) | u64::from(present) << (index % 64);
    }

    #[inline]
    pub fn retain(&mut self, keep: impl Fn(usize) -> bool) {
        for (index, word) in self.0.iter_mut().enumerate() {
            ones(*word).for_each(|bit| *word &= !(u64::from(!keep(index * 64 + bit)) << bit));
        }
    }

    pub fn clear(&mut self) {
        self.0.fill(0);
    }

    /// Makes it as [`Self::none`] would, in the memory that it has.
    pub fn reset(&mut self, len: usize) {
        self.0.clear();
        self.0.resize(len.div_ceil(64), 0);
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().fold(0, |any, word| any | word) == 0
    }

    #[inline(always)]
    pub fn count(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// The size of the intersection.
    #[inline(always)]
    pub fn count_in(&self, other: &Self) -> usize {
        self.0.iter().zip(&other.0).map(|(own, other)| (own & other).count_ones() as usize).sum()
    }

    #[inline(always)]
    pub fn and(&self, other: &Self) -> Self {
        let mut shared = Vec::with_capacity(self.0.len());
        shared.extend(self.0.iter().zip(&other.0).map(|(own, other)| own & other));
        Self(shared)
    }

    pub fn without(&self, other: &Self) -> Self {
        Self(self.0.iter().zip(&other.0).map(|(own, other)| own & !other).collect())
    }

    /// The members of just one of the two.
    pub fn unlike(&self, other: &Self) -> Self {
        Self(self.0.iter().zip(&other.0).map(|(own, other)| own ^ other).collect())
    }

    pub fn first(&self) -> Option<usize> {
        let index = self.0.iter().position(|word| *word != 0)?;
        Some(index * 64 + self.0[index].trailing_zeros() as usize)
    }

    pub fn last(&self) -> Option<usize> {
        let index = self.0.iter().rposition(|word| *word != 0)?;
        Some(index * 64 + self.0[index].ilog2() as usize)
    }

    /// The member that has `rank` members before it.
    pub fn nth(&self, mut rank: usize) -> Option<usize> {
        for (index, word) in self.0.iter().enumerate() {
            match rank.checked_sub(word.count_ones() as usize) {
                Some(rest) => rank = rest,
                None => return ones(*word).nth(rank).map(|bit| index * 64 + bit),
            }
        }
        None
    }

    #[inline(always)]
    pub fn meets(&self, other: &Self) -> bool {
        self.has_any(other, |own, other| own & other)
    }

    #[inline(always)]
    pub fn is_within(&self, other: &Self) -> bool {
        !self.has_any(other, |own, other| own & !other)
    }

    /// Whether `other` has all that the two share.
    pub fn shares_within(&self, mask: &Self, other: &Self) -> bool {
        self.0.iter().zip(&mask.0).zip(&other.0).fold(0, |any, ((own, mask), other)| any | own & mask & !other) == 0
    }

    /// The first word mostly decides. If not, all are folded, which needs no branch.
    #[inline(always)]
    fn has_any(&self, other: &Self, operation: impl Fn(u64, u64) -> u64) -> bool {
        let mut words = self.0.iter().zip(&other.0).map(|(own, other)| operation(*own, *other));
        words.next().is_some_and(|first| first != 0 || words.fold(0, |any, word| any | word) != 0)
    }

    /// In rising order.
    pub fn iter(&self) -> impl Iterator<Item = usize> + Clone {
        self.0.iter().enumerate().flat_map(|(index, word)| ones(*word).map(move |bit| index * 64 + bit))
    }

    pub fn words(&self) -> &[u64] {
        &self.0
    }

    pub fn words_mut(&mut self) -> &mut [u64] {
        &mut self.0
    }

    #[inline(always)]
    fn combine(&mut self, other: &Self, operation: impl Fn(u64, u64) -> u64) {
        debug_assert_eq!(self.0.len(), other.0.len());
        for (own, other) in self.0.iter_mut().zip(&other.0) {
            *own = operation(*own, *other);
        }
    }
}

/// The positions of a word's set bits, lowest first.
#[inline]
pub fn ones(mut word: u64) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let bit = (word != 0).then(|| word.trailing_zeros() as usize)?;
        word &= word - 1;
        Some(bit)
    })
}

impl BitAndAssign<&Bits> for Bits {
    #[inline(always)]
    fn bitand_assign(&mut self, other: &Self) {
        self.combine(other, |own, other| own & other);
    }
}

impl BitOrAssign<&Bits> for Bits {
    fn bitor_assign(&mut self, other: &Self) {
        self.combine(other, |own, other| own | other);
    }
}

impl SubAssign<&Bits> for Bits {
    fn sub_assign(&mut self, other: &Self) {
        self.combine(other, |own, other| own & !other);
    }
}

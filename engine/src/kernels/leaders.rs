//! The first highest score among some rows, found through the maxima of their blocks.
//!
//! A block's maximum is kept as one more than its highest score, so that 0 says that it has none of the rows. It may
//! be too high: a score that falls costs nothing until a search finds the block wanting, and measures it again.

use super::{Isa, twins};

/// Rows in a block. Measuring one costs 16 vectors, and so does a look at the maxima of 250,000 rows.
pub const BLOCK: usize = 512;
const WORDS: usize = BLOCK / 64;

/// How many maxima to keep for `rows` rows: whole vectors of them.
pub fn maxima_len(rows: usize) -> usize {
    rows.div_ceil(BLOCK).next_multiple_of(32)
}

/// The same as [`Bits::count`](super::Bits::count), with the processor's own instruction for it.
#[inline]
pub fn count(isa: Isa, rows: &[u64]) -> usize {
    twins!(isa, count(rows))
}

/// Writes the rows that two sets share, and counts them.
#[inline]
pub fn intersect(isa: Isa, one: &[u64], other: &[u64], shared: &mut [u64]) -> usize {
    twins!(isa, intersect(one, other, shared))
}

/// Writes the maximum of each block of `rows`. Those that are never searched may have any score, and others any but
/// `u16::MAX`.
#[inline]
pub fn block_maxima(isa: Isa, scores: &[u16], rows: &[u64], maxima: &mut [u16]) {
    twins!(isa, block_maxima(scores, rows, maxima))
}

/// The first of `rows` that has the highest score.
///
/// `last` is an earlier leader and its score, if no row has reached that since: the next is then most often close by.
#[inline]
pub fn leader(isa: Isa, scores: &[u16], rows: &[u64], maxima: &mut [u16], last: Option<(usize, u16)>) -> Option<usize> {
    twins!(isa, leader(scores, rows, maxima, last))
}

/// Adds to `found` those of `rows` that have `score`, which is the highest.
pub fn rows_scoring(isa: Isa, scores: &[u16], rows: &[u64], maxima: &[u16], score: u16, found: &mut [u64]) {
    twins!(isa, rows_scoring(scores, rows, maxima, score, found))
}

mod scalar {
    use super::{BLOCK, WORDS};
    use crate::kernels::ones;

    fn members(rows: &[u64], block: usize) -> impl Iterator<Item = usize> {
        let words = rows.iter().enumerate().skip(block * WORDS).take(WORDS);
        words.flat_map(|(index, word)| ones(*word).map(move |bit| index * 64 + bit))
    }

    #[inline(always)]
    pub fn count(rows: &[u64]) -> usize {
        rows.iter().map(|word| word.count_ones() as usize).sum()
    }

    #[inline(always)]
    pub fn intersect(one: &[u64], other: &[u64], shared: &mut [u64]) -> usize {
        shared.iter_mut().zip(one.iter().zip(other)).for_each(|(shared, (one, other))| *shared = one & other);
        count(shared)
    }

    fn measure(scores: &[u16], rows: &[u64], block: usize) -> u16 {
        members(rows, block).map(|row| scores[row].saturating_add(1)).max().unwrap_or(0)
    }

    pub fn block_maxima(scores: &[u16], rows: &[u64], maxima: &mut [u16]) {
        for (block, maximum) in maxima.iter_mut().enumerate().take((rows.len() * 64).div_ceil(BLOCK)) {
            *maximum = measure(scores, rows, block);
        }
    }

    pub fn leader(scores: &[u16], rows: &[u64], maxima: &mut [u16], _: Option<(usize, u16)>) -> Option<usize> {
        loop {
            let highest = *maxima.iter().max().filter(|highest| **highest > 0)?;
            let block = maxima.iter().position(|maximum| *maximum == highest)?;
            match members(rows, block).find(|row| scores[*row] + 1 == highest) {
                Some(row) => return Some(row),
                None => maxima[block] = measure(scores, rows, block),
            }
        }
    }

    pub fn rows_scoring(scores: &[u16], rows: &[u64], maxima: &[u16], score: u16, found: &mut [u64]) {
        for block in (0..maxima.len()).filter(|block| maxima[*block] > score) {
            members(rows, block).filter(|row| scores[*row] == score).for_each(|row| found[row / 64] |= 1 << (row % 64));
        }
    }
}

mod vector {
    use fearless_simd::prelude::*;
    use fearless_simd::{mask16x32, u16x32};

    use super::WORDS;

    #[inline(always)]
    fn equal<S: Simd>(simd: S, scores: &[u16; 64], score: u16) -> u64 {
        let (low, high) = (u16x32::from_slice(simd, &scores[..32]), u16x32::from_slice(simd, &scores[32..]));
        simd.narrow_mask16x32(low.simd_eq(score), high.simd_eq(score)).to_bitmask()
    }

    #[inline(always)]
    pub fn count<S: Simd>(_: S, rows: &[u64]) -> usize {
        super::scalar::count(rows)
    }

    #[inline(always)]
    pub fn intersect<S: Simd>(_: S, one: &[u64], other: &[u64], shared: &mut [u64]) -> usize {
        super::scalar::intersect(one, other, shared)
    }

    /// Of the rows of some words.
    #[inline(always)]
    fn measure<S: Simd>(simd: S, scores: &[[u16; 64]], words: &[u64]) -> u16 {
        let zero = u16x32::splat(simd, 0);
        let (mut low, mut high) = (zero, zero);
        for (word, scores) in words.iter().zip(scores) {
            let members = [mask16x32::from_bitmask(simd, *word), mask16x32::from_bitmask(simd, *word >> 32)];
            low = low.max(members[0].select(u16x32::from_slice(simd, &scores[..32]), zero));
            high = high.max(members[1].select(u16x32::from_slice(simd, &scores[32..]), zero));
        }
        match low.max(high).reduce_max() {
            0 => words.iter().any(|word| *word != 0).into(),
            highest => highest.saturating_add(1),
        }
    }

    #[inline(always)]
    pub fn block_maxima<S: Simd>(simd: S, scores: &[u16], rows: &[u64], maxima: &mut [u16]) {
        for ((words, scores), maximum) in rows.chunks(WORDS).zip(scores.as_chunks().0.chunks(WORDS)).zip(maxima) {
            *maximum = measure(simd, scores, words);
        }
    }

    #[inline(always)]
    fn highest<S: Simd>(simd: S, maxima: &[u16]) -> u16 {
        let mut highest = u16x32::splat(simd, 0);
        for maxima in maxima.as_chunks::<32>().0 {
            highest = highest.max(u16x32::from_slice(simd, maxima));
        }
        highest.reduce_max()
    }

    #[inline(always)]
    pub fn leader<S: Simd>(
        simd: S,
        scores: &[u16],
        rows: &[u64],
        maxima: &mut [u16],
        mut last: Option<(usize, u16)>,
    ) -> Option<usize> {
        let (scores, mut has_fallen) = (scores.as_chunks::<64>().0, false);
        loop {
            let (first_word, score) = match last.take() {
                Some((row, score)) => (row / 64, score),
                None => (0, highest(simd, maxima).checked_sub(1)?),
            };
            for (block, maximum) in maxima[..rows.len().div_ceil(WORDS)].iter_mut().enumerate().skip(first_word / WORDS)
            {
                if *maximum <= score {
                    continue;
                }
                let words = block * WORDS..rows.len().min((block + 1) * WORDS);
                for index in words.start.max(first_word)..words.end {
                    let found = rows[index] & equal(simd, &scores[index], score);
                    if found != 0 {
                        return Some(index * 64 + found.trailing_zeros() as usize);
                    }
                }
                // Most blocks have a row just below, so measuring pays only after a second miss.
                *maximum = if has_fallen { measure(simd, &scores[words.clone()], &rows[words]) } else { score };
            }
            has_fallen = true;
        }
    }

    #[inline(always)]
    pub fn rows_scoring<S: Simd>(simd: S, scores: &[u16], rows: &[u64], maxima: &[u16], score: u16, found: &mut [u64]) {
        for (index, ((found, word), scores)) in found.iter_mut().zip(rows).zip(scores.as_chunks().0).enumerate() {
            if maxima[index / WORDS] > score {
                *found |= word & equal(simd, scores, score);
            }
        }
    }
}

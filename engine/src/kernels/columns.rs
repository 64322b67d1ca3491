//! Sweeps over columns, written as plain loops that the compiler widens for each processor.

use super::Isa;
use super::bits::ones;

impl Isa {
    /// Runs `work`, which must be `#[inline(always)]`, compiled for these instructions. No arithmetic is reordered.
    #[inline(always)]
    pub fn vectorize<R>(self, work: impl FnOnce() -> R) -> R {
        match self {
            Self::Scalar => work(),
            Self::Vector(level) => fearless_simd::dispatch!(level, _ => work()),
        }
    }
}

/// Writes `shared` plus its score for each of `rows`.
pub fn write_totals(isa: Isa, scores: &[u16], rows: &[u64], shared: f64, totals: &mut [f64]) {
    isa.vectorize(
        #[inline(always)]
        || {
            let words = rows.iter().zip(scores.as_chunks::<64>().0).zip(totals.chunks_mut(64));
            for ((word, scores), totals) in words.filter(|((word, _), _)| **word != 0) {
                for (bit, (score, total)) in scores.iter().zip(totals).enumerate() {
                    *total = if word >> bit & 1 == 1 { shared + f64::from(*score) } else { *total };
                }
            }
        },
    );
}

/// The first of `rows` with the highest value, or as the error the first whose value is NaN.
pub fn highest(isa: Isa, values: &[f64], rows: &[u64]) -> Result<Option<usize>, usize> {
    isa.vectorize(
        #[inline(always)]
        || {
            let (mut leader, mut best) = (None, f64::NAN);
            for (index, (block, word)) in values.chunks(64).zip(rows).enumerate().filter(|(_, (_, word))| **word != 0) {
                // Nothing is at most NaN, so the first row leads, and a row that is NaN is never passed over.
                let beaten = block.first_chunk().map_or(0, |block| at_most(block, best));
                for bit in ones(word & !beaten) {
                    if block[bit].is_nan() {
                        return Err(index * 64 + bit);
                    } else if block[bit] > best || leader.is_none() {
                        (leader, best) = (Some(index * 64 + bit), block[bit]);
                    }
                }
            }
            Ok(leader)
        },
    )
}

/// The first word of `values` from `start` on where some are at least `least`: where it starts, and which they are.
pub fn next_at_least(isa: Isa, values: &[i32], start: usize, least: i32) -> Option<(usize, u64)> {
    isa.vectorize(
        #[inline(always)]
        || {
            let (words, rest) = values.get(start..)?.as_chunks::<64>();
            for (index, word) in words.iter().enumerate() {
                let found = (0..64).fold(0, |found, bit| found | u64::from(word[bit] >= least) << bit);
                if found != 0 {
                    return Some((start + 64 * index, found));
                }
            }
            let found = rest.iter().rev().fold(0, |found, value| found << 1 | u64::from(*value >= least));
            (found != 0).then_some((values.len() - rest.len(), found))
        },
    )
}

#[inline(always)]
fn at_most(block: &[f64; 64], limit: f64) -> u64 {
    (0..64).fold(0, |word, bit| word | u64::from(block[bit] <= limit) << bit)
}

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
            let (scores, (blocks, rest)) = (scores.as_chunks::<64>().0, totals.as_chunks_mut::<64>());
            for ((word, scores), totals) in rows.iter().zip(scores).zip(&mut *blocks).filter(|((it, _), _)| **it != 0) {
                let (word, scores) = (*word, *scores);
                for bit in 0..64 {
                    let (new, old) = ((shared + f64::from(scores[bit])).to_bits(), totals[bit].to_bits());
                    // An `if` would become a branch, since it could spare the store.
                    totals[bit] = f64::from_bits(old ^ (old ^ new) & (word >> bit & 1).wrapping_neg());
                }
            }
            let last = rows.get(blocks.len()).copied().unwrap_or(0);
            ones(last).for_each(|bit| rest[bit] = shared + f64::from(scores[blocks.len()][bit]));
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
                let beaten = block.first_chunk::<64>().map_or(0, |block| {
                    let rivals: u64 = block.iter().map(|it| 1 - u64::from(*it <= best)).sum();
                    if rivals == 0 { u64::MAX } else { mask(block, |it| it <= best) }
                });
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

/// Keeps of `rows` those that have this value.
pub fn keep_equal(isa: Isa, values: &[f64], value: f64, rows: &mut [u64]) {
    isa.vectorize(
        #[inline(always)]
        || {
            let (blocks, rest) = values.as_chunks::<64>();
            for (block, word) in blocks.iter().zip(&mut *rows) {
                *word &= mask(block, |it| it == value);
            }
            rows.get_mut(blocks.len()).into_iter().for_each(|word| *word &= short_mask(rest, |it| it == value));
        },
    );
}

/// The first word from `start` on where some sums of two columns may be at least `least`: where it starts, and which
/// they are. Only a sum near the top of 32 bits is found in vain.
pub fn next_at_least(isa: Isa, (values, more): (&[i32], &[u16]), start: usize, least: i64) -> Option<(usize, u64)> {
    const MOST: i32 = i32::MAX - u16::MAX as i32;
    let least = least.clamp(i32::MIN.into(), MOST.into()) as i32;
    isa.vectorize(
        #[inline(always)]
        || {
            let (words, rest) = values.get(start..)?.as_chunks::<64>();
            let sum = |value: i32, more: u16| value.min(MOST) + i32::from(more);
            for (index, (word, more)) in words.iter().zip(more[start..].as_chunks::<64>().0).enumerate() {
                // Few words have any, and a maximum is quicker than a mask.
                if word.iter().zip(more).map(|(value, more)| sum(*value, *more)).fold(i32::MIN, i32::max) >= least {
                    let sums = std::array::from_fn(|at| sum(word[at], more[at]));
                    return Some((start + 64 * index, mask(&sums, |it| it >= least)));
                }
            }
            let first = values.len() - rest.len();
            let sums = rest.iter().zip(&more[first..]).map(|(value, more)| sum(*value, *more));
            let found = sums.rev().fold(0, |word, sum| word << 1 | u64::from(sum >= least));
            (found != 0).then_some((first, found))
        },
    )
}

/// A bit for each value that passes.
#[inline(always)]
fn mask<T: Copy>(block: &[T; 64], passes: impl Fn(T) -> bool) -> u64 {
    let mut word = 0;
    for (bit, value) in block.iter().enumerate() {
        word |= u64::from(passes(*value)) << bit;
    }
    word
}

/// The same for the few that follow the last whole block.
fn short_mask<T: Copy>(rest: &[T], passes: impl Fn(T) -> bool) -> u64 {
    rest.iter().rev().fold(0, |word, value| word << 1 | u64::from(passes(*value)))
}

//! The best row for a request that nothing was ranked for, without a look at most rows.
//!
//! Say that a request leaves a row `a` and `b` per cent of its two resources. Before its floors, the usual score is
//! `(a + b) / 2 + top - k * |a - b|`, where `k` is the ask's imbalance and `top` is 100 or the row's ceiling. Among
//! rows of one size the request takes the same percentages `p` and `q` from each, so the highest score of a few rows is
//! `peak(p - q) - (p + q) / 2`. That function of one number is kept at some [`KNOTS`], and its slope is at most `k`,
//! which bounds it everywhere between them.
//!
//! The score only falls as `p` or `q` rises, so rows of nearly one size may all be taken to be as large as the largest.

use super::resources::SLACK;
use super::{Isa, twins};

/// So many rows share a bound.
pub const BAY: usize = 16;

/// Most pods are small beside their nodes, so the knots are closest near 0.
pub const KNOTS: [f32; 16] =
    [-100.0, -16.0, -7.0, -4.0, -2.5, -1.5, -0.75, -0.25, 0.25, 0.75, 1.5, 2.5, 4.0, 7.0, 16.0, 100.0];

/// What a [`Room`](super::Room) has of a few rows, side by side. What is free is in per cent, with the slack.
#[derive(Clone)]
#[repr(C, align(64))]
pub struct Bay {
    free: [[f32; BAY]; 2],
    percent: [[f32; BAY]; 2],
    scored_free: [[f32; BAY]; 2],
    top: [f32; BAY],
}

impl Bay {
    /// No row of it has room.
    pub const EMPTY: Self =
        Self { free: [[-1e3; BAY]; 2], percent: [[0.0; BAY]; 2], scored_free: [[-1e3; BAY]; 2], top: [0.0; BAY] };

    #[inline]
    pub fn set(&mut self, lane: usize, whole: [i64; 2], free: [i64; 2], scored_free: [i64; 2], top: f32) {
        for at in 0..2 {
            let percent = 100.0 / whole[at] as f32;
            self.percent[at][lane] = percent;
            self.free[at][lane] = free[at] as f32 * percent + SLACK;
            self.scored_free[at][lane] = scored_free[at] as f32 * percent + SLACK;
        }
        self.top[lane] = top + SLACK;
    }

    /// For a row that takes no pod.
    pub fn close(&mut self, lane: usize) {
        self.set(lane, [1; 2], [-10; 2], [-10; 2], 0.0);
    }
}

/// The bays of one size, as one request sees them.
#[derive(Clone, Copy)]
pub struct Shelf<'a> {
    bays: &'a [Bay],
    /// The peak of each at the knots on both sides of the request, and what turns those into bounds on the score.
    peaks: [&'a [[f32; 16]]; 2],
    offsets: [f32; 2],
    amounts: [f32; 2],
    scores_change: bool,
}

impl<'a> Shelf<'a> {
    /// The `bays` are a multiple of 16, and no row of them has a lower `percent`. `peaks` has theirs for each knot in turn.
    #[inline]
    pub fn new(bays: &'a [Bay], peaks: &'a [f32], percent: [f32; 2], amounts: [f32; 2], scores_change: bool) -> Self {
        let [first, second] = [amounts[0] * percent[0], amounts[1] * percent[1]];
        let skew = first - second;
        let above = 1 + KNOTS[1..15].iter().filter(|knot| **knot <= skew).count();
        let at = |knot: usize| peaks[knot * bays.len()..][..bays.len()].as_chunks().0;
        let offset = |knot: usize| (skew - KNOTS[knot]).abs() * imbalance(scores_change) - (first + second) / 2.0;
        let (peaks, offsets) = ([at(above - 1), at(above)], [offset(above - 1), offset(above)]);
        Self { bays, peaks, offsets, amounts, scores_change }
    }

    /// The lowest bound that is worth a look. That of a row with room is at least its `top`, even if its score is not.
    #[inline(always)]
    fn threshold(&self, least: i32) -> f32 {
        least.max(if self.scores_change { 75 } else { 100 }) as f32
    }
}

#[inline(always)]
fn imbalance(scores_change: bool) -> f32 {
    if scores_change { 0.25 } else { 0.5 }
}

/// The peak of a bay at each knot.
#[inline]
pub fn peaks(isa: Isa, bay: &Bay, scores_change: bool) -> [f32; 16] {
    twins!(isa, peaks(bay, imbalance(scores_change)))
}

/// No row that has room scores more.
#[inline]
pub fn highest_bound(isa: Isa, shelf: &Shelf) -> i32 {
    twins!(isa, highest_bound(shelf)) as i32
}

/// Gives `judge`, in order, each row that may have room and score at least `least`. It answers with the new least.
/// `is_apart` unless each row's `scored_free` is its `free`.
#[inline]
pub fn search(isa: Isa, shelf: &Shelf, is_apart: bool, least: i32, judge: &mut dyn FnMut(usize) -> i32) {
    twins!(isa, search(shelf, is_apart, least, judge))
}

mod scalar {
    use super::{BAY, Bay, KNOTS, Shelf};

    pub fn peaks(Bay { free, scored_free, top, .. }: &Bay, imbalance: f32) -> [f32; 16] {
        let peak = |lane: usize, knot: f32| {
            let most = |at: usize| free[at][lane].max(scored_free[at][lane]);
            (most(0) + most(1)) / 2.0 + top[lane] - (free[0][lane] - free[1][lane] - knot).abs() * imbalance
        };
        KNOTS.map(|knot| (0..BAY).map(|lane| peak(lane, knot)).fold(f32::MIN, f32::max))
    }

    fn bounds(shelf: &Shelf) -> impl Iterator<Item = f32> {
        let [below, above] = shelf.peaks.map(<[_]>::as_flattened);
        below.iter().zip(above).map(|(below, above)| (below + shelf.offsets[0]).min(above + shelf.offsets[1]))
    }

    pub fn highest_bound(shelf: &Shelf) -> f32 {
        bounds(shelf).fold(0.0, f32::max)
    }

    pub fn search(shelf: &Shelf, _: bool, mut least: i32, judge: &mut dyn FnMut(usize) -> i32) {
        for (bay, bound) in bounds(shelf).enumerate() {
            for lane in (0..BAY).filter(|lane| shelf.bays[bay].free[0][*lane] >= 0.0) {
                if bound >= shelf.threshold(least) {
                    least = judge(bay * BAY + lane);
                }
            }
        }
    }
}

mod vector {
    use fearless_simd::prelude::*;
    use fearless_simd::{f32x16, i32x16};

    use super::{BAY, Bay, KNOTS, SLACK, Shelf};
    use crate::kernels::ones;

    #[inline(always)]
    fn load<S: Simd>(simd: S, lanes: &[f32; 16]) -> f32x16<S> {
        f32x16::from_slice(simd, lanes)
    }

    #[inline(always)]
    pub fn peaks<S: Simd>(simd: S, bay: &Bay, imbalance: f32) -> [f32; 16] {
        let free = [load(simd, &bay.free[0]), load(simd, &bay.free[1])];
        let most = free[0].max(load(simd, &bay.scored_free[0])) + free[1].max(load(simd, &bay.scored_free[1]));
        let (means, skews) = (most.mul_add(0.5, load(simd, &bay.top)), free[0] - free[1]);
        let mut peaks = [f32x16::splat(simd, f32::MIN); 2];
        for lane in 0..BAY {
            let tent = (load(simd, &KNOTS) - skews[lane]).abs().mul_add(-imbalance, means[lane]);
            peaks[lane % 2] = peaks[lane % 2].max(tent);
        }
        peaks[0].max(peaks[1]).into()
    }

    #[inline(always)]
    fn bounds<S: Simd>(simd: S, offsets: [f32; 2], below: &[f32; 16], above: &[f32; 16]) -> f32x16<S> {
        (load(simd, below) + offsets[0]).min(load(simd, above) + offsets[1])
    }

    #[inline(always)]
    pub fn highest_bound<S: Simd>(simd: S, shelf: &Shelf) -> f32 {
        let mut highest = f32x16::splat(simd, 0.0);
        for (below, above) in shelf.peaks[0].iter().zip(shelf.peaks[1]) {
            highest = highest.max(bounds(simd, shelf.offsets, below, above));
        }
        highest.reduce_max()
    }

    #[inline(always)]
    pub fn search<S: Simd>(simd: S, shelf: &Shelf, is_apart: bool, least: i32, judge: &mut dyn FnMut(usize) -> i32) {
        match (is_apart, shelf.scores_change) {
            (false, false) => search_as::<S, false, false>(simd, *shelf, least, judge),
            (false, true) => search_as::<S, false, true>(simd, *shelf, least, judge),
            (true, false) => search_as::<S, true, false>(simd, *shelf, least, judge),
            (true, true) => search_as::<S, true, true>(simd, *shelf, least, judge),
        }
    }

    #[inline(always)]
    fn search_as<S: Simd, const IS_APART: bool, const SCORES_CHANGE: bool>(
        simd: S,
        shelf: Shelf,
        mut least: i32,
        judge: &mut dyn FnMut(usize) -> i32,
    ) {
        // Four vectors of bounds make one word of bays, and so one loop whose end is hard to predict.
        let words = shelf.peaks[0].chunks(4).zip(shelf.peaks[1].chunks(4)).zip(shelf.bays.chunks(64));
        for (word, ((below, above), bays)) in words.enumerate() {
            let mut unseen = u64::MAX;
            loop {
                let mut promising = 0;
                for (at, (below, above)) in below.iter().zip(above).enumerate() {
                    let reaching = bounds(simd, shelf.offsets, below, above).simd_ge(shelf.threshold(least));
                    promising |= reaching.to_bitmask() << (16 * at);
                }
                let mut found = None;
                for bay in ones(promising & unseen) {
                    let (scores, spare) = bound::<S, IS_APART, SCORES_CHANGE>(simd, &bays[bay], shelf.amounts);
                    if scores.simd_ge(least).any_true() && (scores.simd_ge(least) & spare.simd_ge(0.0)).any_true() {
                        found = Some((bay, scores, spare.simd_ge(0.0).to_bitmask()));
                        break;
                    }
                }
                let Some((bay, scores, fitting)) = found else { break };
                let mut lanes = fitting & scores.simd_ge(least).to_bitmask();
                while lanes != 0 {
                    least = judge((word * 64 + bay) * BAY + lanes.trailing_zeros() as usize);
                    lanes &= (lanes - 1) & scores.simd_ge(least).to_bitmask();
                }
                unseen = u64::MAX << bay << 1;
            }
        }
    }

    /// The bound of each row's score, and the lesser of the percentages that it would have left.
    #[inline(always)]
    fn bound<S: Simd, const IS_APART: bool, const SCORES_CHANGE: bool>(
        simd: S,
        bay: &Bay,
        amounts: [f32; 2],
    ) -> (i32x16<S>, f32x16<S>) {
        let percent = [load(simd, &bay.percent[0]), load(simd, &bay.percent[1])];
        let first = percent[0].mul_add(-amounts[0], load(simd, &bay.free[0]));
        let second = percent[1].mul_add(-amounts[1], load(simd, &bay.free[1]));
        let mut parts = i32x16::splat(simd, 0);
        for (at, left) in [(0, first), (1, second)] {
            let scored = if IS_APART {
                percent[at].mul_add(-amounts[at], load(simd, &bay.scored_free[at])).max(0.0)
            } else {
                left
            };
            parts += scored.to_int::<i32x16<S>>();
        }
        let top = if SCORES_CHANGE { load(simd, &bay.top) } else { f32x16::splat(simd, 100.0 + SLACK) };
        let balance = (first - second).abs().mul_add(-super::imbalance(SCORES_CHANGE), top);
        ((parts >> 1) + balance.to_int::<i32x16<S>>(), first.min(second))
    }
}

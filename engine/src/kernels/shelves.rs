//! The best row for a request that nothing was ranked for, without a look at most rows.
//!
//! Say that a request leaves a row `a` and `b` per cent of its two resources. Before its floors, the usual score is
//! `(a + b) / 2 + top - k * |a - b|`, where `k` is the ask's imbalance and `top` is 100 or the row's ceiling. Among
//! rows of one size the request takes the same percentages `p` and `q` from each, so the highest score of a few rows is
//! `peak(p - q) - (p + q) / 2`. That function of one number is kept at some [`KNOTS`], and its slope is at most `k`,
//! which bounds it everywhere between them.
//!
//! In a large cluster most bays have a row within a point of the best, so the floors decide. If `|a - b|` falls short
//! of a multiple of 2 by `s`, the balance's floor costs `k * s` and the fit's at least `min(s, 2 - s) / 2`. That too
//! is a function of `p - q`. It has jumps, so for the usual small pods its maximum is kept over many narrow [`SPANS`].
//!
//! Percentages are in fixed point, so that sixteen rows fill one cache line. What is free is rounded up, and a request
//! is rounded down as the largest row would see it. That can only raise the score before its floors. It may lower the
//! balance alone, by a [margin](Query::margin) that a row's bound adds back.

use super::{Isa, twins};

/// So many rows share a bound.
const BAY: usize = 16;
/// The bits behind the point.
const FRACTION: u32 = 8;
const POINT: i16 = 1 << FRACTION;
/// 100 per cent, or points. Scores are kept less this, to stay within 16 bits.
const WHOLE: i32 = 100 << FRACTION;
/// The peak of rows that take no pod. It is further below 0 than any `top` is.
const CLOSED: i16 = -7000;
/// No peak is kept lower, so that adding an offset cannot overflow.
const LOWEST: i16 = -20_000;

/// Most pods are small beside their nodes, so the knots are closest near 0.
const KNOTS: [i16; 16] =
    [-25_600, -4096, -1792, -1024, -640, -384, -192, -64, 64, 192, 384, 640, 1024, 1792, 4096, 25_600];

/// So many spans of one width lie side by side around 0. Each reaches a margin further on both sides.
const SPANS: usize = 64;
const SPAN: i16 = 32;
const FIRST_SPAN: i16 = -SPAN * (SPANS as i16 / 2);
const SPAN_MARGIN: i16 = 4;
const SPAN_REACH: i16 = SPAN / 2 + SPAN_MARGIN;
const CENTRES: [i16; SPANS] = {
    let (mut centres, mut span) = ([0; SPANS], 0);
    while span < SPANS {
        centres[span] = FIRST_SPAN + SPAN * span as i16 + SPAN / 2;
        span += 1;
    }
    centres
};

/// The peaks of a bay, at the knots and then over the spans.
type Peaks = [[i16; 16]; 1 + SPANS / 16];

/// The two resources of a few rows, side by side.
#[derive(Clone)]
#[repr(C, align(64))]
struct Bay([[i16; BAY]; 2]);

/// What a [`Room`](super::Room) has of rows that are nearly one size. Each is at a *slot*.
pub struct Shelf {
    /// Below 0 for a row that takes no pod.
    free: Vec<Bay>,
    scored_free: Vec<Bay>,
    tops: Vec<[i16; BAY]>,
    /// Those of all bays, for each knot in turn and then for each span.
    peaks: Vec<i16>,
    /// For each resource, the percentage that one unit is of the largest row and of the smallest.
    scales: [[f64; 2]; 2],
    scores_change: bool,
    /// Some row's `scored_free` has differed from its `free`.
    is_apart: bool,
}

impl Shelf {
    /// For rows of these `sizes`, which must be within a sixty-fourth of one another. None has room until it is set.
    pub fn new(sizes: impl ExactSizeIterator<Item = [i64; 2]> + Clone, scores_change: bool) -> Self {
        let bays = sizes.len().div_ceil(BAY).next_multiple_of(32);
        let scales = [0, 1].map(|at| {
            let wholes = sizes.clone().map(|size| size[at]);
            [wholes.clone().max(), wholes.min()].map(|whole| f64::from(WHOLE) / whole.unwrap_or(1) as f64)
        });
        let (free, peaks) = (vec![Bay([[-1; BAY]; 2]); bays], vec![LOWEST; (KNOTS.len() + SPANS) * bays]);
        let (scored_free, tops) = (free.clone(), vec![[0; BAY]; bays]);
        Self { free, scored_free, tops, peaks, scales, scores_change, is_apart: false }
    }

    /// For a row that has `whole`, and `free` of it as each of the two scores counts. It must then be measured.
    #[inline]
    pub fn set(&mut self, slot: usize, whole: [i64; 2], free: [[i64; 2]; 2], top: f32) {
        let (bay, lane) = (slot / BAY, slot % BAY);
        for (at, whole) in whole.into_iter().enumerate() {
            let scale = f64::from(WHOLE) / whole as f64;
            let [real, scored] = free.map(|free| ((free[at] as f64 * scale) as i32).clamp(-2, WHOLE) as i16 + 1);
            (self.free[bay].0[at][lane], self.scored_free[bay].0[at][lane]) = (real, scored);
            self.is_apart |= real != scored;
        }
        self.tops[bay][lane] = ((top * (1 << FRACTION) as f32) as i32 - WHOLE) as i16;
    }

    /// For a row that takes no pod.
    pub fn close(&mut self, slot: usize) {
        self.free[slot / BAY].0[0][slot % BAY] = -1;
    }

    /// Brings the peaks up to date with the rows at these slots.
    #[inline]
    pub fn measure(&mut self, isa: Isa, slots: std::ops::Range<usize>) {
        let bays = self.free.len();
        for bay in slots.start / BAY..slots.end.div_ceil(BAY) {
            let peaks = twins!(isa, peaks(self, bay));
            self.peaks.chunks_exact_mut(bays).zip(peaks.as_flattened()).for_each(|(all, peak)| all[bay] = *peak);
        }
    }

    /// For a request of these amounts, each above 0.
    #[inline]
    pub fn query(&self, amounts: [i64; 2]) -> Query<'_> {
        let share = |at: usize| self.scales[at].map(|scale| ((amounts[at] as f64 * scale) as i32).min(WHOLE + 512));
        let ([first, first_at_most], [second, second_at_most]) = (share(0), share(1));
        let skew = (first - second) as i16;
        let margin = (first_at_most - first).max(second_at_most - second) as i16 + 2;
        let (span, bays, shift) = ((skew - FIRST_SPAN).div_euclid(SPAN) as usize, self.free.len(), self.shift());
        let sides = if span < SPANS && margin <= SPAN_MARGIN && !self.is_apart {
            [(KNOTS.len() + span, 0); 2]
        } else {
            let above = 1 + KNOTS[1..15].iter().filter(|knot| **knot <= skew).count();
            [above - 1, above].map(|knot| (knot, ((skew >> shift) - (KNOTS[knot] >> shift)).abs()))
        };
        Query {
            shelf: self,
            peaks: sides.map(|(at, _)| self.peaks[at * bays..][..bays].as_chunks().0),
            offsets: sides.map(|(_, rise)| i32::from(rise) - (first + second) / 2),
            amounts: [first as i16, second as i16],
            margin,
        }
    }

    /// Shifting by this multiplies by the imbalance.
    #[inline(always)]
    fn shift(&self) -> u32 {
        1 + u32::from(self.scores_change)
    }
}

/// A shelf as one request sees it.
#[derive(Clone, Copy)]
pub struct Query<'a> {
    shelf: &'a Shelf,
    /// The peak of each bay at the knots on both sides of the request, or twice that of its span, and what turns those
    /// into bounds on the score.
    peaks: [&'a [[i16; 32]]; 2],
    offsets: [i32; 2],
    amounts: [i16; 2],
    /// Rounding and the rows' sizes make what the request leaves of a row seem more, by less than this.
    margin: i16,
}

impl Query<'_> {
    /// No row that has room scores more.
    #[inline]
    pub fn highest_bound(&self, isa: Isa) -> i32 {
        let higher = self.offsets[0].max(self.offsets[1]);
        let offsets = self.offsets.map(|offset| (offset - higher) as i16);
        (i32::from(twins!(isa, highest(self.peaks, offsets))) + higher + WHOLE) >> FRACTION
    }

    /// Gives `judge`, in order, each slot that may have room and score at least `least`. It answers with the new least.
    #[inline]
    pub fn search(&self, isa: Isa, least: i32, judge: &mut dyn FnMut(usize) -> i32) {
        twins!(isa, search(self, least, judge))
    }

    /// The lowest peaks that are worth a look. The bound of a row with room is at least its `top` less the point that
    /// floors may cost, even if its score is not.
    #[inline(always)]
    fn thresholds(&self, least: i32) -> [i16; 2] {
        let least = (least.clamp(if self.shelf.scores_change { 74 } else { 99 }, 256) << FRACTION) - WHOLE;
        self.offsets.map(|offset| (least - offset).min(i16::MAX.into()) as i16)
    }
}

/// What halving two amounts and shifting two skews may have lost, and rounding up what is free.
const ROUNDING: i16 = 3;

mod scalar {
    use super::*;

    pub fn peaks(shelf: &Shelf, bay: usize) -> Peaks {
        let (free, scored_free, shift) = (shelf.free[bay].0, shelf.scored_free[bay].0, shelf.shift());
        let peak = |fall: &dyn Fn(i16) -> i16| {
            let of_lane = |lane: usize| {
                let half = |at: usize| free[at][lane].max(scored_free[at][lane]) >> 1;
                let has_room = free[0][lane].min(free[1][lane]) >= 0;
                let height = if has_room { half(0) + half(1) + shelf.tops[bay][lane] + ROUNDING } else { CLOSED };
                height - fall(free[0][lane] - free[1][lane])
            };
            (0..BAY).map(of_lane).fold(LOWEST, i16::max)
        };
        let over_span = |centre: i16, skew: i16| {
            let nearest = ((centre - skew).abs() - SPAN_REACH).max(0);
            let short = ((-nearest & (2 * POINT - 1)) - 2 * SPAN_REACH).clamp(0, POINT);
            (nearest + 2 * short) >> shift
        };
        let mut peaks = Peaks::default();
        let at_knots = KNOTS.map(|knot| peak(&|skew| ((knot >> shift) - (skew >> shift)).abs()));
        let all = at_knots.into_iter().chain(CENTRES.map(|centre| peak(&|skew| over_span(centre, skew))));
        peaks.as_flattened_mut().iter_mut().zip(all).for_each(|(held, peak)| *held = peak);
        peaks
    }

    pub fn highest([below, above]: [&[[i16; 32]]; 2], offsets: [i16; 2]) -> i16 {
        let peaks = below.as_flattened().iter().zip(above.as_flattened());
        peaks.map(|(below, above)| (below + offsets[0]).min(above + offsets[1])).fold(i16::MIN, i16::max)
    }

    pub fn search(query: &Query, mut least: i32, judge: &mut dyn FnMut(usize) -> i32) {
        for (bay, free) in query.shelf.free.iter().enumerate() {
            for lane in (0..BAY).filter(|lane| free.0[0][*lane] >= 0) {
                if (0..2).all(|side| query.peaks[side].as_flattened()[bay] >= query.thresholds(least)[side]) {
                    least = judge(bay * BAY + lane);
                }
            }
        }
    }
}

mod vector {
    use fearless_simd::prelude::*;
    use fearless_simd::{i16x16, i16x32};

    use super::*;
    use crate::kernels::ones;

    #[inline(always)]
    fn load<S: Simd>(simd: S, Bay([first, second]): &Bay) -> [i16x16<S>; 2] {
        [i16x16::from_slice(simd, first), i16x16::from_slice(simd, second)]
    }

    #[inline(always)]
    pub fn peaks<S: Simd>(simd: S, shelf: &Shelf, bay: usize) -> Peaks {
        let (free, scored_free) = (load(simd, &shelf.free[bay]), load(simd, &shelf.scored_free[bay]));
        let means = (free[0].max(scored_free[0]) >> 1) + (free[1].max(scored_free[1]) >> 1);
        let heights = means + i16x16::from_slice(simd, &shelf.tops[bay]) + ROUNDING;
        let heights = free[0].min(free[1]).simd_ge(0).select(heights, i16x16::splat(simd, CLOSED));
        let (skews, shift) = (free[0] - free[1], shelf.shift());
        let knots = i16x16::from_slice(simd, &KNOTS) >> shift;
        let (mut at_knots, mut over_spans) = (i16x16::splat(simd, LOWEST), [i16x32::splat(simd, LOWEST); SPANS / 32]);
        for (height, skew) in <[i16; BAY]>::from(heights).into_iter().zip(<[i16; BAY]>::from(skews)) {
            at_knots = at_knots.max(i16x16::splat(simd, height) - (knots - (skew >> shift)).abs());
            for (peak, centres) in over_spans.iter_mut().zip(CENTRES.as_chunks::<32>().0) {
                let nearest = ((i16x32::from_slice(simd, centres) - skew).abs() - SPAN_REACH).max(0);
                let short = ((-nearest & (2 * POINT - 1)) - 2 * SPAN_REACH).max(0).min(POINT);
                *peak = peak.max(i16x32::splat(simd, height) - ((nearest + short + short) >> shift));
            }
        }
        let mut peaks = [at_knots.into(); 1 + SPANS / 16];
        peaks[1..].as_flattened_mut().copy_from_slice(over_spans.map(<[i16; 32]>::from).as_flattened());
        peaks
    }

    #[inline(always)]
    pub fn highest<S: Simd>(simd: S, [below, above]: [&[[i16; 32]]; 2], offsets: [i16; 2]) -> i16 {
        let mut highest = i16x32::splat(simd, i16::MIN);
        for (below, above) in below.iter().zip(above) {
            let (below, above) = (i16x32::from_slice(simd, below), i16x32::from_slice(simd, above));
            highest = highest.max((below + offsets[0]).min(above + offsets[1]));
        }
        highest.reduce_max()
    }

    #[inline(always)]
    pub fn search<S: Simd>(simd: S, query: &Query, least: i32, judge: &mut dyn FnMut(usize) -> i32) {
        match (query.shelf.is_apart, query.shelf.scores_change) {
            (false, false) => search_as::<S, false, false>(simd, *query, least, judge),
            (false, true) => search_as::<S, false, true>(simd, *query, least, judge),
            (true, false) => search_as::<S, true, false>(simd, *query, least, judge),
            (true, true) => search_as::<S, true, true>(simd, *query, least, judge),
        }
    }

    #[inline(always)]
    fn search_as<S: Simd, const IS_APART: bool, const SCORES_CHANGE: bool>(
        simd: S,
        query: Query,
        mut least: i32,
        judge: &mut dyn FnMut(usize) -> i32,
    ) {
        let relative = |least: i32| 2 * (least.clamp(0, 256) as i16 - 100);
        let (mut thresholds, mut needed) = (query.thresholds(least), relative(least));
        // Two vectors of peaks make one word of bays, and so one loop whose end is hard to predict.
        for (word, (below, above)) in query.peaks[0].chunks(2).zip(query.peaks[1].chunks(2)).enumerate() {
            let mut unseen = u64::MAX;
            loop {
                let mut promising = 0;
                for (at, (below, above)) in below.iter().zip(above).enumerate() {
                    let (below, above) = (i16x32::from_slice(simd, below), i16x32::from_slice(simd, above));
                    promising |=
                        (below.simd_ge(thresholds[0]) & above.simd_ge(thresholds[1])).to_bitmask() << (32 * at);
                }
                let mut found = None;
                for bay in ones(promising & unseen) {
                    let (scores, spare) = bound::<S, IS_APART, SCORES_CHANGE>(simd, &query, word * 64 + bay);
                    if scores.simd_ge(needed).any_true() && (scores.simd_ge(needed) & spare.simd_ge(0)).any_true() {
                        found = Some((bay, spare.simd_ge(0).select(scores, i16x16::splat(simd, i16::MIN))));
                        break;
                    }
                }
                let Some((bay, scores)) = found else { break };
                let mut lanes = scores.simd_ge(needed).to_bitmask();
                while lanes != 0 {
                    least = judge((word * 64 + bay) * BAY + lanes.trailing_zeros() as usize);
                    needed = relative(least);
                    lanes &= (lanes - 1) & scores.simd_ge(needed).to_bitmask();
                }
                (thresholds, unseen) = (query.thresholds(least), u64::MAX << bay << 1);
            }
        }
    }

    /// Twice the bound of each row's score less 100, and a number that is below 0 if the row lacks room.
    #[inline(always)]
    fn bound<S: Simd, const IS_APART: bool, const SCORES_CHANGE: bool>(
        simd: S,
        query: &Query,
        bay: usize,
    ) -> (i16x16<S>, i16x16<S>) {
        let Query { shelf, amounts, margin, .. } = *query;
        let free = load(simd, &shelf.free[bay]);
        let left = [free[0] - amounts[0], free[1] - amounts[1]];
        let scored = if IS_APART {
            let free = load(simd, &shelf.scored_free[bay]);
            [(free[0] - amounts[0]).max(0), (free[1] - amounts[1]).max(0)]
        } else {
            left
        };
        let fit = (scored[0] >> FRACTION) + (scored[1] >> FRACTION);
        let evenness = i16x16::splat(simd, margin) - (left[0] - left[1]).abs();
        let balance =
            if SCORES_CHANGE { (evenness >> 2) + i16x16::from_slice(simd, &shelf.tops[bay]) } else { evenness >> 1 };
        (fit + ((balance >> (FRACTION - 1)) & !1), left[0] | left[1])
    }
}

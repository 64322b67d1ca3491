//! Whether two amounts fit each row, and an upper bound on what the row then scores.
//!
//! **Why the comparisons are safe.** Rounding to f32 keeps order. So where two rounded amounts differ, the exact ones
//! differ the same way, and only rows where they are equal are left for the caller to settle.
//!
//! **Why the bound is safe.** Each percentage is `(free - amount) * (100 / whole)`, and matters only while it is between
//! 0 and 100, where `amount <= free <= whole`. Five roundings of at most 2^-24 each put it within 0.00003 of its exact
//! value. [`SLACK`] is sixteen times that and is added before each floor, so no floor is too low. The score rises
//! with each floor, and its last step is exact because it adds integers below 2^16.
//!
//! **Why the bound on a change in balance is safe.** That score is `floor((150 + floor(after) - before) / 2)`, which falls
//! as `before` rises, so a bound on `before` would have to be a lower one. It would be loose wherever `before` is whole,
//! as on every empty node. So each row keeps the exact `before` in its [`ceiling`], which f32 holds exactly. As `before`
//! is an integer the inner floor can go, which leaves `floor(ceiling - difference / 4)`: the other score's form, with half
//! its error and the same slack.

use super::{Isa, twins};

pub(super) const SLACK: f32 = 1.0 / 2048.0;

/// Two resources of each row.
#[derive(Clone, Copy)]
pub struct Room<'a> {
    pub free: [&'a [f32]; 2],
    /// What is free as the fit score counts it.
    pub scored_free: [&'a [f32]; 2],
    /// 100 over the whole amount.
    pub percent: [&'a [f32]; 2],
    /// Each row's [`ceiling`]. It is read only for an ask that `scores_change`.
    pub ceiling: &'a [f32],
}

/// What is asked of each row, and how the answer is scored.
#[derive(Clone, Copy, Debug, Default)]
pub struct Ask {
    /// A row with less than this free is dropped.
    pub needed: [f32; 2],
    /// Taken from `free` for the balance score, which falls as the two resources' free percentages part.
    pub amounts: [f32; 2],
    /// Taken from `scored_free` for the fit score, which is a weighted mean of the free percentages.
    pub scored_amounts: [f32; 2],
    /// The fit score counts what is used, and not what is free.
    pub packs: bool,
    /// Each resource's part in the mean. They add up to 1.
    pub shares: [f32; 2],
    pub fit_weight: f32,
    /// What a point of difference costs: 0.5, 0.25 if it `scores_change`, or 0 for a balance score that is always 100.
    pub imbalance: f32,
    /// The balance score falls from the row's ceiling, and not from 100.
    pub scores_change: bool,
    pub balance_weight: f32,
    /// Rows were dropped for want of some other resource.
    pub needs_others: bool,
    /// `needed` and `scored_amounts` before they were rounded.
    pub exact: [[i64; 2]; 2],
}

/// What a row has lost since its columns were written, of `free` and of `scored_free`.
pub type Taken = [[f32; 2]; 2];

impl Ask {
    /// It drops no row, and scores each 0.
    pub fn nothing() -> Self {
        Self { needed: [f32::NEG_INFINITY; 2], ..Self::default() }
    }

    /// Whether it is as the default profile asks for a pod that requests both resources.
    pub fn is_usual(&self) -> bool {
        let weights = (self.packs, self.shares, self.fit_weight, self.balance_weight);
        weights == (false, [0.5; 2], 1.0, 1.0) && self.balances_what_is_needed()
    }

    /// Whether the balance score is of both resources, in the amounts that must be free.
    pub(super) fn balances_what_is_needed(&self) -> bool {
        self.imbalance == if self.scores_change { 0.25 } else { 0.5 } && self.needed == self.amounts
    }

    /// The line from a free percentage to its score.
    fn slope_and_base(&self) -> (f32, f32) {
        if self.packs { (-1.0, 100.0 + SLACK) } else { (1.0, SLACK) }
    }
}

/// Whether f32 holds an amount without rounding it.
#[inline]
pub fn is_held_exactly(amount: i64) -> bool {
    let bits = amount.unsigned_abs();
    bits >> f32::MANTISSA_DIGITS < bits & bits.wrapping_neg() || bits == 0
}

/// Rounded down.
#[inline]
pub fn percent(part: i64, whole: i64) -> i64 {
    part.checked_mul(100).map_or_else(|| (i128::from(part) * 100 / i128::from(whole)) as i64, |scaled| scaled / whole)
}

/// The share of `whole` that is used.
#[inline]
pub fn fraction(used: i64, whole: i64) -> f64 {
    (used as f64 / whole as f64).min(1.0)
}

/// The exact balance of two fractions, from 50 to 100.
#[inline]
pub fn balance([first, second]: [f64; 2]) -> i64 {
    ((1.0 - ((first - second) / 2.0).abs()) * 100.0) as i64
}

/// The score, before its floor, of a change from these fractions to a perfect balance.
#[inline]
pub fn ceiling(fractions: [f64; 2]) -> f32 {
    (250 - balance(fractions)) as f32 / 2.0
}

/// Drops from `rows` those that lack room, and bounds the scores of the rest. `unsure` gets those that may yet lack it.
pub fn bound_scores(isa: Isa, room: Room, ask: &Ask, rows: &mut [u64], unsure: &mut [u64], scores: &mut [u16]) {
    twins!(isa, bound_scores(room, ask, rows, unsure, scores))
}

/// The same without the scores.
pub fn keep_roomy(isa: Isa, free: [&[f32]; 2], needed: [f32; 2], rows: &mut [u64], unsure: &mut [u64]) {
    twins!(isa, keep_roomy(free, needed, rows, unsure))
}

/// The score of one row for the usual ask, if it surely has room and no rounding can have moved any floor.
///
/// `taken` adds three roundings, which still leaves the error at a tenth of [`SLACK`].
#[inline(always)]
pub fn certain_score(room: Room, ask: &Ask, row: usize, taken: Option<Taken>) -> Option<i64> {
    // Adding this leaves the nearest integer in the low bits, where a cast would have to check its range.
    const ROUNDER: f32 = (3 << 22) as f32;
    // A value is within the slack of a whole number if it rounds to one in these steps.
    const STEPS: u32 = (0.5 / SLACK) as u32;
    let floor = |value: f32| {
        let steps = (value * STEPS as f32 + ROUNDER).to_bits().wrapping_sub(ROUNDER.to_bits());
        (!steps.is_multiple_of(STEPS)).then_some((steps / STEPS) as i32)
    };
    let balance = |[first, second]: [f32; 2]| floor(100.0 - (first - second).abs() * 0.5);
    let percent = [room.percent[0][row], room.percent[1][row]];
    let left = |free: [&[f32]; 2], taken: [f32; 2], asked: [f32; 2]| {
        [(free[0][row] - taken[0] - asked[0]) * percent[0], (free[1][row] - taken[1] - asked[1]) * percent[1]]
    };
    let [lost, scored_lost] = taken.unwrap_or_default();
    let (spare, scored) = (left(room.free, lost, ask.amounts), left(room.scored_free, scored_lost, ask.scored_amounts));
    (spare[0] >= SLACK && spare[1] >= SLACK && scored[0] >= SLACK && scored[1] >= SLACK).then_some(())?;
    let (fit, after) = ((floor(scored[0])? + floor(scored[1])?) / 2, balance(spare)?);
    let balance = match (ask.scores_change, taken) {
        (false, _) => after,
        (true, None) => (after - 100 + (2.0 * room.ceiling[row]) as i32) / 2,
        (true, Some(_)) => (150 + after - balance(left(room.free, lost, [0.0; 2]))?) / 2,
    };
    Some((fit + balance).into())
}

/// Whether [`certain_score`] would find that the row has room.
#[inline(always)]
pub fn surely_has_room(room: Room, ask: &Ask, row: usize, lost: [f32; 2]) -> bool {
    (0..2).all(|at| (room.free[at][row] - lost[at] - ask.amounts[at]) * room.percent[at][row] >= SLACK)
}

/// Keeps of `rows` those whose upper bound for the usual ask is a lower bound too: the same floors, less the slack.
pub fn keep_exact(isa: Isa, room: Room, ask: &Ask, bounds: &[u16], rows: &mut [u64]) {
    twins!(isa, keep_exact(room, ask, bounds, rows))
}

/// Keeps of `rows` those whose amount is at most `limit`, and writes to `equal` those whose amount is exactly that.
pub fn rows_below(isa: Isa, amounts: &[f32], limit: f32, rows: &mut [u64], equal: &mut [u64]) {
    twins!(isa, rows_below(amounts, limit, rows, equal))
}

mod scalar {
    use super::{Ask, Room, SLACK};
    use crate::kernels::ones;

    pub fn bound_scores(room: Room, ask: &Ask, rows: &mut [u64], unsure: &mut [u64], scores: &mut [u16]) {
        let (slope, base) = ask.slope_and_base();
        keep_roomy(room.free, ask.needed, rows, unsure);
        for (index, word) in rows.iter().enumerate() {
            for row in ones(*word).map(|bit| index * 64 + bit) {
                let left = |free: [&[f32]; 2], amounts: [f32; 2]| {
                    [0, 1].map(|at| ((free[at][row] - amounts[at]) * room.percent[at][row]).max(0.0))
                };
                let parts = left(room.scored_free, ask.scored_amounts).map(|left| (left * slope + base).floor());
                let fit = (parts[0] * ask.shares[0] + parts[1] * ask.shares[1] + SLACK).floor();
                let [first, second] = left(room.free, ask.amounts);
                let ceiling = if ask.scores_change { room.ceiling[row] } else { 100.0 };
                let balance = (ceiling + SLACK - (first - second).abs() * ask.imbalance).floor();
                scores[row] = (fit * ask.fit_weight + balance * ask.balance_weight) as u16;
            }
        }
    }

    pub fn keep_roomy(free: [&[f32]; 2], needed: [f32; 2], rows: &mut [u64], unsure: &mut [u64]) {
        for (index, (word, unsure)) in rows.iter_mut().zip(unsure).enumerate() {
            *unsure = 0;
            for (bit, row) in ones(*word).map(|bit| (bit, index * 64 + bit)) {
                let spare = (free[0][row] - needed[0]).min(free[1][row] - needed[1]);
                *word &= !(u64::from(spare < 0.0) << bit);
                *unsure |= u64::from(spare == 0.0) << bit;
            }
        }
    }

    pub fn keep_exact(room: Room, ask: &Ask, bounds: &[u16], rows: &mut [u64]) {
        for (index, word) in rows.iter_mut().enumerate() {
            for (bit, row) in ones(*word).map(|bit| (bit, index * 64 + bit)) {
                *word &= !(u64::from(super::certain_score(room, ask, row, None) != Some(bounds[row].into())) << bit);
            }
        }
    }

    pub fn rows_below(amounts: &[f32], limit: f32, rows: &mut [u64], equal: &mut [u64]) {
        for (index, (word, equal)) in rows.iter_mut().zip(equal).enumerate() {
            *equal = 0;
            for bit in ones(*word) {
                *word &= !(u64::from(amounts[index * 64 + bit] > limit) << bit);
                *equal |= u64::from(amounts[index * 64 + bit] == limit) << bit;
            }
        }
    }
}

mod vector {
    use fearless_simd::prelude::*;
    use fearless_simd::{f32x16, i32x16, u16x32, u32x16};

    use super::{Ask, Room, SLACK};

    /// The amounts of one word's rows.
    type Word<'a> = &'a [f32; 64];

    #[inline(always)]
    fn word_of(columns: [&[f32]; 2], index: usize) -> [Word<'_>; 2] {
        [&columns[0].as_chunks().0[index], &columns[1].as_chunks().0[index]]
    }

    #[inline(always)]
    fn load<S: Simd>(simd: S, word: Word, lane: usize) -> f32x16<S> {
        f32x16::from_slice(simd, &word[lane..lane + 16])
    }

    #[inline(always)]
    pub fn bound_scores<S: Simd>(
        simd: S,
        room: Room,
        ask: &Ask,
        rows: &mut [u64],
        unsure: &mut [u64],
        scores: &mut [u16],
    ) {
        let (ask, scores) = (*ask, scores.as_chunks_mut::<64>().0);
        if ask.is_usual() {
            let is_apart = ask.scored_amounts != ask.amounts || !std::ptr::eq(room.free[0], room.scored_free[0]);
            return match (is_apart, ask.scores_change) {
                (true, false) => bound_usual::<S, true, false>(simd, room, ask, rows, unsure, scores),
                (false, false) => bound_usual::<S, false, false>(simd, room, ask, rows, unsure, scores),
                (true, true) => bound_usual::<S, true, true>(simd, room, ask, rows, unsure, scores),
                (false, true) => bound_usual::<S, false, true>(simd, room, ask, rows, unsure, scores),
            };
        }
        for (index, ((word, unsure), scores)) in rows.iter_mut().zip(unsure).zip(scores).enumerate() {
            *unsure = 0;
            if *word == 0 {
                continue;
            }
            let ceiling = ask.scores_change.then(|| &room.ceiling.as_chunks::<64>().0[index]);
            let room = [word_of(room.free, index), word_of(room.scored_free, index), word_of(room.percent, index)];
            let mut flags = [0; 2];
            for lane in [0, 32] {
                let low = bound(simd, room, ceiling, &ask, lane, &mut flags);
                let both: u16x32<S> = low.relaxed_narrow(bound(simd, room, ceiling, &ask, lane + 16, &mut flags));
                both.store_slice(&mut scores[lane..lane + 32]);
            }
            (*word, *unsure) = (*word & flags[0], *word & flags[1]);
        }
    }

    /// The same in half the steps, which the usual weights allow. `IS_APART` if the two scores see different amounts.
    #[inline(always)]
    fn bound_usual<S: Simd, const IS_APART: bool, const SCORES_CHANGE: bool>(
        simd: S,
        room: Room,
        ask: Ask,
        rows: &mut [u64],
        unsure: &mut [u64],
        scores: &mut [[u16; 64]],
    ) {
        for (index, ((word, unsure), scores)) in rows.iter_mut().zip(unsure).zip(scores).enumerate() {
            *unsure = 0;
            if *word == 0 {
                continue;
            }
            let ceiling = SCORES_CHANGE.then(|| &room.ceiling.as_chunks::<64>().0[index]);
            let room = [word_of(room.free, index), word_of(room.scored_free, index), word_of(room.percent, index)];
            let mut least_spare = f32x16::splat(simd, 1.0);
            for lane in [0, 32] {
                let low = usual::<S, IS_APART>(simd, room, ceiling, &ask, lane, SLACK, &mut least_spare);
                let both = low.saturating_narrow(usual::<S, IS_APART>(
                    simd,
                    room,
                    ceiling,
                    &ask,
                    lane + 16,
                    SLACK,
                    &mut least_spare,
                ));
                both.bitcast::<u16x32<S>>().store_slice(&mut scores[lane..lane + 32]);
            }
            if least_spare.simd_le(0.0).any_true() {
                let mut flags = [0; 2];
                for lane in [0, 16, 32, 48] {
                    flag_room(simd, room[0], ask.needed, lane, &mut flags);
                }
                (*word, *unsure) = (*word & flags[0], *word & flags[1]);
            }
        }
    }

    /// Sixteen rows. The score of one that lacks room means nothing.
    #[inline(always)]
    fn usual<S: Simd, const IS_APART: bool>(
        simd: S,
        [free, scored_free, percent]: [[Word; 2]; 3],
        ceiling: Option<Word>,
        ask: &Ask,
        lane: usize,
        slack: f32,
        least_spare: &mut f32x16<S>,
    ) -> i32x16<S> {
        let percent = [load(simd, percent[0], lane), load(simd, percent[1], lane)];
        let spare = [load(simd, free[0], lane) - ask.amounts[0], load(simd, free[1], lane) - ask.amounts[1]];
        *least_spare = least_spare.min(spare[0].min(spare[1]));
        let left = [spare[0].mul_add(percent[0], slack), spare[1].mul_add(percent[1], slack)];
        let mut parts = i32x16::splat(simd, 0);
        for at in 0..2 {
            let scored = match IS_APART {
                true => {
                    (load(simd, scored_free[at], lane) - ask.scored_amounts[at]).mul_add(percent[at], slack).max(0.0)
                }
                false => left[at],
            };
            parts += scored.to_int::<i32x16<S>>();
        }
        let slope = if ceiling.is_some() { -0.25 } else { -0.5 };
        (parts >> 1) + (left[0] - left[1]).abs().mul_add(slope, top(simd, ceiling, lane, slack)).to_int::<i32x16<S>>()
    }

    /// What the balance scores of sixteen rows fall from, with the slack.
    #[inline(always)]
    fn top<S: Simd>(simd: S, ceiling: Option<Word>, lane: usize, slack: f32) -> f32x16<S> {
        match ceiling {
            Some(ceiling) => load(simd, ceiling, lane) + slack,
            None => f32x16::splat(simd, 100.0 + slack),
        }
    }

    /// `flags` collects the rows that may have room, and those of them that may not.
    #[inline(always)]
    fn flag_room<S: Simd>(simd: S, free: [Word; 2], needed: [f32; 2], lane: usize, flags: &mut [u64; 2]) {
        let spare = (load(simd, free[0], lane) - needed[0]).min(load(simd, free[1], lane) - needed[1]);
        flags[0] |= spare.simd_ge(0.0).to_bitmask() << lane;
        flags[1] |= spare.simd_eq(0.0).to_bitmask() << lane;
    }

    /// Sixteen rows.
    #[inline(always)]
    fn bound<S: Simd>(
        simd: S,
        room: [[Word; 2]; 3],
        ceiling: Option<Word>,
        ask: &Ask,
        lane: usize,
        flags: &mut [u64; 2],
    ) -> u32x16<S> {
        let [free, scored_free, percent] = room;
        flag_room(simd, free, ask.needed, lane, flags);
        let free = [load(simd, free[0], lane), load(simd, free[1], lane)];
        let percent = [load(simd, percent[0], lane), load(simd, percent[1], lane)];

        let (slope, base) = ask.slope_and_base();
        let mut mean = f32x16::splat(simd, SLACK);
        for at in 0..2 {
            let left = ((load(simd, scored_free[at], lane) - ask.scored_amounts[at]) * percent[at]).max(0.0);
            mean = left.mul_add(slope, base).floor().mul_add(ask.shares[at], mean);
        }
        let first = ((free[0] - ask.amounts[0]) * percent[0]).max(0.0);
        let second = ((free[1] - ask.amounts[1]) * percent[1]).max(0.0);
        let balance = (first - second).abs().mul_add(-ask.imbalance, top(simd, ceiling, lane, SLACK)).floor();
        mean.floor().mul_add(ask.fit_weight, balance * ask.balance_weight).to_int::<i32x16<S>>().bitcast()
    }

    #[inline(always)]
    pub fn keep_roomy<S: Simd>(simd: S, free: [&[f32]; 2], needed: [f32; 2], rows: &mut [u64], unsure: &mut [u64]) {
        for (index, (word, unsure)) in rows.iter_mut().zip(unsure).enumerate() {
            let (free, mut least) = (word_of(free, index), [f32x16::splat(simd, f32::MAX); 2]);
            for lane in [0, 16, 32, 48] {
                least = [least[0].min(load(simd, free[0], lane)), least[1].min(load(simd, free[1], lane))];
            }
            let mut flags = [u64::MAX, 0];
            if (least[0].simd_le(needed[0]) | least[1].simd_le(needed[1])).any_true() {
                flags = [0; 2];
                for lane in [0, 16, 32, 48] {
                    flag_room(simd, free, needed, lane, &mut flags);
                }
            }
            (*word, *unsure) = (*word & flags[0], *word & flags[1]);
        }
    }

    #[inline(always)]
    pub fn keep_exact<S: Simd>(simd: S, room: Room, ask: &Ask, bounds: &[u16], rows: &mut [u64]) {
        for (index, (word, bounds)) in rows.iter_mut().zip(bounds.as_chunks::<64>().0).enumerate() {
            let ceiling = ask.scores_change.then(|| &room.ceiling.as_chunks::<64>().0[index]);
            let room = [word_of(room.free, index), word_of(room.scored_free, index), word_of(room.percent, index)];
            let (mut exact, mut least_spare) = (0, f32x16::splat(simd, 1.0));
            for lane in [0, 32] {
                let low = usual::<S, true>(simd, room, ceiling, ask, lane, -SLACK, &mut least_spare);
                let high = usual::<S, true>(simd, room, ceiling, ask, lane + 16, -SLACK, &mut least_spare);
                let both = low.saturating_narrow(high).bitcast::<u16x32<S>>();
                exact |= both.simd_eq(u16x32::from_slice(simd, &bounds[lane..lane + 32])).to_bitmask() << lane;
            }
            *word &= exact;
        }
    }

    #[inline(always)]
    pub fn rows_below<S: Simd>(simd: S, amounts: &[f32], limit: f32, rows: &mut [u64], equal: &mut [u64]) {
        for ((word, equal), amounts) in rows.iter_mut().zip(equal).zip(amounts.as_chunks().0) {
            *equal = 0;
            if *word == 0 {
                continue;
            }
            let lanes =
                [load(simd, amounts, 0), load(simd, amounts, 16), load(simd, amounts, 32), load(simd, amounts, 48)];
            // Mostly all of a word's rows are on one side, and masks are slow to gather.
            if lanes[0].max(lanes[1]).max(lanes[2].max(lanes[3])).simd_lt(limit).all_true() {
                continue;
            }
            let (mut at_most, mut exactly) = (0, 0);
            if lanes[0].min(lanes[1]).min(lanes[2].min(lanes[3])).simd_le(limit).any_true() {
                for (at, amounts) in lanes.into_iter().enumerate() {
                    at_most |= amounts.simd_le(limit).to_bitmask() << (16 * at);
                    exactly |= amounts.simd_eq(limit).to_bitmask() << (16 * at);
                }
            }
            (*word, *equal) = (*word & at_most, *word & exactly);
        }
    }
}

//! The sweep for most asks, in 16 bits, where it reads half as much and takes twice as many rows at a time.
//!
//! Percentages have eight bits behind the point. What is free is rounded up by at most 1.02 steps. A request's share of
//! a row is the high half of the product of two factors that are rounded down, which loses less than 3.2. So what is
//! left is never too low, and too high by less than [`MARGIN`]. The scores that this could lower get the margin back.

use super::resources::{Ask, Room, keep_roomy};
use super::{Isa, twins};

const LANES: usize = 16;
/// 100 per cent.
const WHOLE: u16 = 100 << 8;
const MARGIN: u16 = 5;
/// Keeps a product that f32 has rounded from being too high.
const UNDER: f32 = 1.0 - 1e-6;

/// The two resources of a few rows, in one cache line.
#[derive(Clone, Default)]
#[repr(C, align(64))]
struct Pair([[u16; LANES]; 2]);

/// What a [`Room`] has, as shares of each row.
#[derive(Clone, Default)]
pub struct Shares {
    free: Vec<Pair>,
    /// Empty until some row's differs from `free`.
    scored_free: Vec<Pair>,
    /// Empty unless the room has ceilings.
    ceilings: Vec<[u16; LANES]>,
    /// Each row's `percent`, over one that no row's is above.
    factors: Vec<Pair>,
    percent: [f32; 2],
}

/// What a sweep reads of an [`Ask`].
#[derive(Clone, Copy)]
struct NarrowAsk {
    /// Those that are needed and those that the fit score takes, as shares of the smallest row that there could be.
    amounts: [[u16; 2]; 2],
    /// Of the fit score and the balance score.
    weights: [u16; 2],
    packs: bool,
    scores_change: bool,
}

impl Shares {
    /// The rows must be a multiple of 64.
    pub fn new(rows: usize, has_ceilings: bool) -> Self {
        let pairs = vec![Pair::default(); rows / LANES];
        let ceilings = vec![[0; LANES]; if has_ceilings { pairs.len() } else { 0 }];
        Self { free: pairs.clone(), scored_free: Vec::new(), ceilings, factors: pairs, percent: [0.0; 2] }
    }

    /// After a row's `percent` has changed, which is 0 for a resource that it has none of.
    pub fn resize(&mut self, percent: [&[f32]; 2], row: usize) {
        for (at, column) in percent.into_iter().enumerate() {
            let mut rows = row..row + 1;
            if column[row] > self.percent[at] {
                // With some to spare, as nodes of one type differ a little.
                (self.percent[at], rows) = (column[row] * 1.125, 0..column.len());
            }
            let scale = 65_536.0 * UNDER / self.percent[at];
            rows.for_each(|row| self.factors[row / LANES].0[at][row % LANES] = (column[row] * scale) as u16);
        }
    }

    /// After anything else of a row has.
    #[inline]
    pub fn refresh(&mut self, row: usize, percent: [f32; 2], [free, scored_free]: [[f32; 2]; 2], ceiling: f32) {
        let write = |pair: &mut Pair, free: [f32; 2]| {
            for at in 0..2 {
                pair.0[at][row % LANES] = (free[at] * percent[at] * 256.0 + 1.01).min(f32::from(WHOLE + 1)) as u16;
            }
        };
        write(&mut self.free[row / LANES], free);
        if self.scored_free.is_empty() && free != scored_free {
            self.scored_free = self.free.clone();
        }
        self.scored_free.get_mut(row / LANES).into_iter().for_each(|pair| write(pair, scored_free));
        self.ceilings.get_mut(row / LANES).into_iter().for_each(|it| it[row % LANES] = (ceiling * 256.0) as u16);
    }

    /// As [`bound_scores`](super::bound_scores), to which it leaves what 16 bits cannot say. False only if no row is unsure.
    pub fn bound_scores(
        &self,
        isa: Isa,
        room: Room,
        ask: &Ask,
        [rows, unsure]: [&mut [u64]; 2],
        scores: &mut [u16],
    ) -> bool {
        let Some(narrow) = self.narrow(ask) else {
            super::bound_scores(isa, room, ask, rows, unsure, scores);
            return true;
        };
        if !twins!(isa, sweep(self, narrow, [rows, unsure], scores)) {
            return false;
        }
        for (index, doubtful) in unsure.iter_mut().enumerate().filter(|(_, word)| **word != 0) {
            let free = room.free.map(|column| &column[64 * index..]);
            keep_roomy(isa, free, ask.needed, &mut rows[index..=index], std::slice::from_mut(doubtful));
        }
        unsure.iter().fold(0, |any, word| any | word) != 0
    }

    /// `None` unless both resources are needed and count alike, and the pod is at most about twice the smallest row.
    fn narrow(&self, ask: &Ask) -> Option<NarrowAsk> {
        let amounts = [ask.needed, ask.scored_amounts].map(|it| [0, 1].map(|at| it[at] * self.percent[at] * 256.0));
        let is_held = amounts.as_flattened().iter().all(|amount| (0.0..=u16::MAX.into()).contains(amount));
        let is_plain = ask.shares == [0.5; 2] && (ask.balance_weight == 0.0 || ask.balances_what_is_needed());
        (is_held && is_plain).then(|| NarrowAsk {
            amounts: amounts.map(|both| both.map(|amount| (amount * UNDER) as u16)),
            weights: [ask.fit_weight as u16, ask.balance_weight as u16],
            packs: ask.packs,
            scores_change: ask.scores_change,
        })
    }

    fn scored_free(&self) -> &[Pair] {
        if self.scored_free.is_empty() { &self.free } else { &self.scored_free }
    }
}

#[inline(always)]
fn share(factor: u16, amount: u16) -> u16 {
    ((u32::from(factor) * u32::from(amount)) >> 16) as u16
}

mod scalar {
    use super::{LANES, MARGIN, NarrowAsk, Pair, Shares, WHOLE, share};
    use crate::kernels::ones;

    /// Drops the rows that surely lack room. `doubtful` gets those that may, and it says whether any do.
    pub fn sweep(shares: &Shares, ask: NarrowAsk, [rows, doubtful]: [&mut [u64]; 2], scores: &mut [u16]) -> bool {
        let NarrowAsk { amounts, weights, packs, scores_change } = ask;
        for (index, (word, doubtful)) in rows.iter_mut().zip(&mut *doubtful).enumerate() {
            *doubtful = 0;
            for (bit, row) in ones(*word).map(|bit| (bit, index * 64 + bit)) {
                let of = |pairs: &[Pair], at: usize| pairs[row / LANES].0[at][row % LANES];
                let left = |free: &[Pair], amounts: [u16; 2]| {
                    [0, 1].map(|at| of(free, at).saturating_sub(share(of(&shares.factors, at), amounts[at])))
                };
                let ([first, second], scored) =
                    (left(&shares.free, amounts[0]), left(shares.scored_free(), amounts[1]));
                let evenness = 2 * WHOLE + MARGIN - first.abs_diff(second);
                let balance = match scores_change {
                    true => evenness / 4 + shares.ceilings[row / LANES][row % LANES] - WHOLE / 2,
                    false => evenness / 2,
                };
                let scored = scored.map(|left| if packs { WHOLE + MARGIN - left } else { left });
                scores[row] = ((scored[0] >> 8) + (scored[1] >> 8)) / 2 * weights[0] + (balance >> 8) * weights[1];
                *word &= !(u64::from(first.min(second) == 0) << bit);
                *doubtful |= u64::from((1..MARGIN).contains(&first.min(second))) << bit;
            }
        }
        doubtful.iter().any(|word| *word != 0)
    }
}

mod vector {
    use fearless_simd::prelude::*;
    use fearless_simd::{u16x16, u16x32};

    use super::{LANES, MARGIN, NarrowAsk, Pair, Shares, WHOLE, share};

    #[inline(always)]
    pub fn sweep<S: Simd>(simd: S, shares: &Shares, ask: NarrowAsk, sets: [&mut [u64]; 2], scores: &mut [u16]) -> bool {
        let is_apart = ask.amounts[0] != ask.amounts[1] || !shares.scored_free.is_empty();
        match (is_apart || ask.packs || ask.weights != [1; 2], ask.scores_change) {
            (false, false) => sweep_as::<S, false, false>(simd, shares, ask, sets, scores),
            (false, true) => sweep_as::<S, false, true>(simd, shares, ask, sets, scores),
            (true, false) => sweep_as::<S, true, false>(simd, shares, ask, sets, scores),
            (true, true) => sweep_as::<S, true, true>(simd, shares, ask, sets, scores),
        }
    }

    /// `IS_UNUSUAL` unless both scores see the same amounts left, and have a weight of 1.
    #[inline(always)]
    fn sweep_as<S: Simd, const IS_UNUSUAL: bool, const SCORES_CHANGE: bool>(
        simd: S,
        shares: &Shares,
        NarrowAsk { amounts, weights, packs, .. }: NarrowAsk,
        [rows, doubtful]: [&mut [u64]; 2],
        scores: &mut [u16],
    ) -> bool {
        let (amounts, mut any) = (amounts.map(|both| Pair(both.map(|amount| [amount; LANES]))), 0);
        let (free, scored_free) = (shares.free.as_chunks::<4>().0, shares.scored_free().as_chunks::<4>().0);
        let columns = free.iter().zip(scored_free).zip(shares.factors.as_chunks::<4>().0);
        let words = rows.iter_mut().zip(doubtful).zip(scores.as_chunks_mut::<64>().0);
        for (index, (((word, doubtful), scores), ((free, scored_free), factors))) in words.zip(columns).enumerate() {
            *doubtful = 0;
            if *word == 0 {
                continue;
            }
            // Left to itself the compiler widens these before the loop, and then takes six instructions for a product.
            let (needed, scored) = (std::hint::black_box(&amounts)[0].clone(), &amounts[1]);
            let mut spare = [u16x16::splat(simd, 0); 4];
            for at in 0..4 {
                let [first, second] = left(simd, &free[at], &factors[at], &needed);
                let scored = if IS_UNUSUAL {
                    left(simd, &scored_free[at], &factors[at], std::hint::black_box(scored))
                } else {
                    [first, second]
                };
                let all = u16x16::splat(simd, WHOLE + MARGIN);
                let scored = if IS_UNUSUAL && packs { [all - scored[0], all - scored[1]] } else { scored };
                spare[at] = first.min(second);
                let evenness = spare[at] + (2 * WHOLE + MARGIN) - first.max(second);
                let balance = match SCORES_CHANGE {
                    true => {
                        ((evenness >> 2) + u16x16::from_slice(simd, &shares.ceilings[4 * index + at]) - WHOLE / 2) >> 8
                    }
                    false => evenness >> 9,
                };
                let fit = ((scored[0] & 0xff00) + scored[1]) >> 9;
                let total = if IS_UNUSUAL { fit * weights[0] + balance * weights[1] } else { fit + balance };
                total.store_slice(&mut scores[LANES * at..][..LANES]);
            }
            if spare[0].min(spare[1]).min(spare[2].min(spare[3])).simd_lt(MARGIN).any_true() {
                let halves = [spare[0].combine(spare[1]), spare[2].combine(spare[3])];
                *word &= !below(halves, 1);
                *doubtful = *word & below(halves, MARGIN);
                any |= *doubtful;
            }
        }
        any != 0
    }

    #[inline(always)]
    fn below<S: Simd>([low, high]: [u16x32<S>; 2], limit: u16) -> u64 {
        low.simd.narrow_mask16x32(low.simd_lt(limit), high.simd_lt(limit)).to_bitmask()
    }

    #[inline(always)]
    fn left<S: Simd>(simd: S, free: &Pair, factors: &Pair, amounts: &Pair) -> [u16x16<S>; 2] {
        // The compiler makes one instruction of each product, for which the library has no name.
        let mut shares = [[0; LANES]; 2];
        for ((shares, factors), amounts) in shares.iter_mut().zip(&factors.0).zip(&amounts.0) {
            shares
                .iter_mut()
                .zip(factors)
                .zip(amounts)
                .for_each(|((own, factor), amount)| *own = share(*factor, *amount));
        }
        [
            u16x16::from_slice(simd, &free.0[0]).saturating_sub(u16x16::from_slice(simd, &shares[0])),
            u16x16::from_slice(simd, &free.0[1]).saturating_sub(u16x16::from_slice(simd, &shares[1])),
        ]
    }
}

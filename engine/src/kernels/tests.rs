//! Each kernel at each level, against arithmetic that is exact.

use super::*;

/// Lengths at the edges of a vector, a word, a block and a vector of maxima.
const LENGTHS: [usize; 12] = [1, 15, 16, 17, 63, 64, 65, 511, 512, 513, 5000, 32 * BLOCK + 1];

fn numbers(mut state: u64) -> impl FnMut(u64) -> u64 {
    move |below| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        ((u128::from(state) * u128::from(below)) >> 64) as u64
    }
}

fn column(len: usize, value: impl Fn(usize) -> f32) -> Vec<f32> {
    (0..len.next_multiple_of(64)).map(|row| if row < len { value(row) } else { 0.0 }).collect()
}

#[test]
fn a_bound_is_never_low_and_seldom_high() {
    let mut below = numbers(1);
    let kinds = [(false, [1, 2], [5, 2]), (true, [1, 2], [5, 2]), (false, [1, 1], [1, 1])];
    let kinds = kinds.into_iter().flat_map(|kind| [(kind, false), (kind, true)]);
    for (len, ((packs, shares, weights), scores_change)) in kinds.flat_map(|kind| LENGTHS.map(|len| (len, kind))) {
        let amounts = [250, (1 << 30) + 7];
        let whole: Vec<[i64; 2]> =
            (0..len).map(|_| [1000 * (1 + below(64)), 1 + below(1 << 38)].map(|n| n as i64)).collect();
        let mut free: Vec<[i64; 2]> = whole.iter().map(|whole| whole.map(|n| below(n as u64 + 1) as i64)).collect();
        free.iter_mut().zip(&whole).step_by(7).for_each(|(free, whole)| free[1] = whole[1].min(amounts[1] - 1));
        free.iter_mut().zip(&whole).skip(3).step_by(7).for_each(|(free, whole)| *free = *whole);
        let used =
            |row: usize, left: [i64; 2]| [0, 1].map(|at| (whole[row][at] - left[at]) as f64 / whole[row][at] as f64);
        let balance_of = |[first, second]: [f64; 2]| ((1.0 - ((first - second) / 2.0).abs()) * 100.0) as i64;
        let ceilings = column(len, |row| ceiling(used(row, free[row])));
        let free_columns = [0, 1].map(|at| column(len, |row| free[row][at] as f32));
        let percent = [0, 1].map(|at| column(len, |row| 100.0 / whole[row][at] as f32));
        let free_columns = [&free_columns[0][..], &free_columns[1]];
        let room = Room {
            free: free_columns,
            scored_free: free_columns,
            percent: [&percent[0], &percent[1]],
            ceiling: &ceilings,
        };
        let rounded = amounts.map(|amount| amount as f32);
        let ask = Ask {
            needs_others: false,
            exact: [amounts; 2],
            needed: rounded,
            amounts: rounded,
            scored_amounts: rounded,
            packs,
            shares: shares.map(|share| share as f32 / (shares[0] + shares[1]) as f32),
            fit_weight: weights[0] as f32,
            imbalance: if scores_change { 0.25 } else { 0.5 },
            scores_change,
            balance_weight: weights[1] as f32,
        };
        for isa in Isa::available() {
            let (mut rows, mut unsure) = (Bits::of(len, 0..len), Bits::of(len, 0..len));
            let (mut scores, mut loose) = (vec![0; len.next_multiple_of(64)], 0);
            bound_scores(isa, room, &ask, rows.words_mut(), unsure.words_mut(), &mut scores);
            let mut settled = rows.clone();
            if ask.is_usual() {
                keep_exact(isa, room, &ask, &scores, settled.words_mut())
            } else {
                settled.clear()
            }
            for row in 0..len {
                let left = [0, 1].map(|at| free[row][at] - amounts[at]);
                let fits = left[0] >= 0 && left[1] >= 0;
                assert!(rows.has(row) == fits || (rows.has(row) && unsure.has(row)), "{isa:?}, row {row}");
                if fits {
                    let part =
                        |at: usize| if packs { whole[row][at] - left[at] } else { left[at] } * 100 / whole[row][at];
                    let [before, after] = [free[row], left].map(|left| balance_of(used(row, left)));
                    let balance = if scores_change { 50 + (50 + after - before) / 2 } else { after };
                    let exact = (shares[0] * part(0) + shares[1] * part(1)) / (shares[0] + shares[1]) * weights[0]
                        + balance * weights[1];
                    assert!((exact..=exact + 7).contains(&scores[row].into()), "{isa:?}, row {row}");
                    let certain = ask.is_usual().then(|| certain_score(room, &ask, row, None)).flatten();
                    assert!(certain.is_none_or(|score| score == exact), "row {row}");
                    assert!(!settled.has(row) || exact == i64::from(scores[row]), "{isa:?}, row {row}");
                    loose += usize::from(exact != i64::from(scores[row]));
                }
            }
            assert!(loose <= 1 + len / 100, "{isa:?}: {loose} of {len} bounds are loose");
        }
    }
}

#[test]
fn rows_below_a_limit_are_told_from_those_at_it() {
    for len in LENGTHS {
        let amounts = column(len, |row| (row % 5) as f32);
        for isa in Isa::available() {
            let (mut rows, mut equal) = (Bits::of(len, (0..len).step_by(2)), Bits::of(len, 0..len));
            rows_below(isa, &amounts, 2.0, rows.words_mut(), equal.words_mut());
            assert_eq!(rows, Bits::of(len, (0..len).step_by(2).filter(|row| row % 5 <= 2)), "{isa:?}");
            assert_eq!(equal, Bits::of(len, (0..len).step_by(2).filter(|row| row % 5 == 2)), "{isa:?}");
        }
    }
}

#[test]
fn the_leader_is_the_first_of_the_highest() {
    let mut below = numbers(2);
    for (len, range, sparsity) in LENGTHS.into_iter().flat_map(|len| [(len, 1, 3), (len, 40, 1), (len, 65_535, 200)]) {
        let scores: Vec<u16> = (0..len.next_multiple_of(64)).map(|_| below(range) as u16).collect();
        let rows = Bits::of(len, (0..len).filter(|_| below(sparsity) == 0));
        let highest = rows.iter().map(|row| scores[row]).max().unwrap_or(0);
        let best = Bits::of(len, rows.iter().filter(|row| scores[*row] == highest));
        for isa in Isa::available() {
            let (mut maxima, mut found) = (vec![0; maxima_len(len)], Bits::none(len));
            block_maxima(isa, &scores, rows.words(), &mut maxima);
            assert_eq!(leader(isa, &scores, rows.words(), &mut maxima, None), best.iter().next(), "{isa:?}");
            rows_scoring(isa, &scores, rows.words(), &maxima, highest, found.words_mut());
            assert_eq!(found, best, "{isa:?}");

            // Each leader leaves in turn, and nobody tells the maxima.
            let (mut left, mut last) = (rows.clone(), None);
            let mut order = Vec::from_iter(rows.iter());
            order.sort_by_key(|row| std::cmp::Reverse(scores[*row]));
            for row in order.into_iter().take(300) {
                assert_eq!(leader(isa, &scores, left.words(), &mut maxima, last), Some(row), "{isa:?}");
                left.set(row, false);
                last = Some((row, scores[row]));
            }
        }
    }
}

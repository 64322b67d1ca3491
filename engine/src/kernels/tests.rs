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
    check_bounds(1, &[false], false);
    // The sweep in 16 bits is not for pods that are far larger than a node.
    check_bounds(1 << 29, &[false, true], false);
    check_bounds(1 << 29, &[false, true], true);
}

/// With `assumes`, the fit score counts more as used than is requested, as it does of pods that request nothing.
fn check_bounds(least_memory: u64, narrow: &[bool], assumes: bool) {
    let mut below = numbers(1);
    let kinds = [
        (false, [1, 2], [5, 2]),
        (true, [1, 2], [5, 2]),
        (false, [1, 1], [1, 1]),
        (true, [1, 1], [5, 2]),
        (true, [1, 1], [1, 0]),
    ];
    let kinds = kinds.into_iter().flat_map(|kind| [(kind, false), (kind, true)]);
    for (len, ((packs, shares, weights), scores_change)) in kinds.flat_map(|kind| LENGTHS.map(|len| (len, kind))) {
        let amounts = [250, (1 << 30) + 7];
        let whole: Vec<[i64; 2]> =
            (0..len).map(|_| [1000 * (1 + below(64)), least_memory + below(1 << 38)].map(|n| n as i64)).collect();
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
        let scored_free =
            |row: usize, at: usize| free[row][at] - [100, 200 << 20][at] * (row % 4) as i64 * i64::from(assumes);
        let scored_columns = [0, 1].map(|at| column(len, |row| scored_free(row, at) as f32));
        let room = Room {
            free: free_columns,
            scored_free: if assumes { [&scored_columns[0], &scored_columns[1]] } else { free_columns },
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
        let mut in_shares = Shares::new(len.next_multiple_of(64), scores_change);
        for row in 0..len {
            in_shares.resize(room.percent, row);
            let free = [room.free, room.scored_free].map(|both| both.map(|column| column[row]));
            in_shares.refresh(row, room.percent.map(|column| column[row]), free, ceilings[row]);
        }
        for (isa, is_narrow) in Isa::available().into_iter().flat_map(|isa| narrow.iter().map(move |it| (isa, *it))) {
            let (mut rows, mut unsure) = (Bits::of(len, 0..len), Bits::of(len, 0..len));
            let (mut scores, mut loose) = (vec![0; len.next_multiple_of(64)], 0);
            match is_narrow {
                true => {
                    let has_unsure =
                        in_shares.bound_scores(isa, room, &ask, [rows.words_mut(), unsure.words_mut()], &mut scores);
                    assert!(has_unsure || unsure.is_empty(), "{isa:?}");
                }
                false => bound_scores(isa, room, &ask, rows.words_mut(), unsure.words_mut(), &mut scores),
            }
            let (mut roomy, mut tied) = (Bits::of(len, 0..len), Bits::of(len, 0..len));
            keep_roomy(isa, room.free, ask.needed, roomy.words_mut(), tied.words_mut());
            assert_eq!((&roomy, &tied), (&rows, &unsure), "{isa:?}");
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
                    let scored = [0, 1].map(|at| (scored_free(row, at) - amounts[at]).max(0));
                    let part =
                        |at: usize| if packs { whole[row][at] - scored[at] } else { scored[at] } * 100 / whole[row][at];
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
            assert!(
                loose <= if is_narrow { 3 + len / 15 } else { 1 + len / 100 },
                "{isa:?}: {loose} of {len} bounds are loose"
            );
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
fn the_rows_that_two_sets_share_are_written_and_counted() {
    let mut below = numbers(7);
    for (len, isa) in LENGTHS.into_iter().flat_map(|len| Isa::available().into_iter().map(move |isa| (len, isa))) {
        let [one, other, mut shared] = [(); 3].map(|()| Bits::of(len, (0..len).filter(|_| below(2) == 0)));
        let both = Vec::from_iter(one.iter().filter(|row| other.has(*row)));
        assert_eq!(intersect(isa, one.words(), other.words(), shared.words_mut()), both.len(), "{isa:?}");
        assert_eq!(Vec::from_iter(shared.iter()), both, "{isa:?}");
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

#[test]
fn a_search_of_a_shelf_passes_over_no_row_that_reaches_the_score() {
    let mut below = numbers(3);
    for (len, kind) in [1, 17, 256, 1100].into_iter().flat_map(|len| (0..48).map(move |kind| (len, kind))) {
        let [scores_change, is_apart, sizes_differ, is_round] = [0, 1, 2, 3].map(|bit| kind >> bit & 1 == 1);
        // The percentages that are free. Where nodes have filled alike, or are nearly full, the floors decide.
        let (least, range) = [(-5, 105), (50, 5), (0, 5)][kind >> 4];
        let largest = [32_000, 128 << 30];
        // Round amounts put many scores just on a floor.
        let rounded = |amount: i64, all: i64| if is_round { amount / (all / 200) * (all / 200) } else { amount };
        let rows = Vec::from_iter((0..len).map(|_| {
            let whole = largest.map(|all| all - i64::from(sizes_differ) * below(all as u64 / 65) as i64);
            let free = whole.map(|all| rounded(all * least / 100 + below(all as u64 * range / 100) as i64, all));
            (whole, free, [0, 1].map(|at| free[at] - i64::from(is_apart) * below(whole[at] as u64 / 10) as i64))
        }));
        let used = |whole: [i64; 2], left: [i64; 2]| {
            [0, 1].map(|at| ((whole[at] - left[at]) as f64 / whole[at] as f64).min(1.0))
        };
        let balance_of = |[first, second]: [f64; 2]| ((1.0 - ((first - second) / 2.0).abs()) * 100.0) as i64;
        for isa in Isa::available() {
            let mut shelf = Shelf::new(rows.iter().map(|(whole, ..)| *whole), scores_change);
            for (slot, (whole, free, scored)) in rows.iter().enumerate() {
                let top = if scores_change { ceiling(used(*whole, *free)) } else { 100.0 };
                shelf.set(slot, *whole, [*free, *scored], top);
            }
            shelf.measure(isa, 0..len);
            for most in [5, 5, 20, 20, 50, 50, 500, 1100] {
                let amounts = largest.map(|all| rounded(below(all as u64 * most / 1000) as i64, all).max(1));
                let score = |slot: usize| {
                    let (whole, free, scored) = rows[slot];
                    let left = Some([0, 1].map(|at| free[at] - amounts[at])).filter(|it| it[0].min(it[1]) >= 0)?;
                    let [before, after] = [free, left].map(|left| balance_of(used(whole, left)));
                    let balance = if scores_change { 50 + (50 + after - before) / 2 } else { after };
                    let fit = [0, 1].map(|at| (scored[at] - amounts[at]).max(0) * 100 / whole[at]);
                    Some(((fit[0] + fit[1]) / 2 + balance) as i32)
                };
                let (query, best) = (shelf.query(amounts), (0..len).filter_map(score).max());
                assert!(best.is_none_or(|best| best <= query.highest_bound(isa)), "{isa:?}");
                for least in [0, best.unwrap_or(0) - 25, best.unwrap_or(0) - 5, best.unwrap_or(0)] {
                    let mut seen = Vec::new();
                    query.search(isa, least, &mut |slot| {
                        seen.push(slot);
                        least
                    });
                    assert!(seen.is_sorted(), "{isa:?}");
                    seen.retain(|slot| score(*slot) >= Some(least));
                    assert_eq!(seen, Vec::from_iter((0..len).filter(|slot| score(*slot) >= Some(least))), "{isa:?}");
                }
            }
        }
    }
}

/// With one row, the bound of a bay is that of the row.
#[test]
fn the_bound_for_a_small_request_knows_of_the_floors() {
    let (mut below, whole, mut loose) = (numbers(5), [32_000, 128 << 30], 0);
    for isa in Isa::available().into_iter().cycle().take(2000) {
        let free = whole.map(|all| all / 2 + below(all as u64 / 10) as i64);
        let amounts = whole.map(|all| 1 + below(all as u64 / 30) as i64);
        let mut shelf = Shelf::new([whole].into_iter(), false);
        shelf.set(0, whole, [free; 2], 100.0);
        shelf.measure(isa, 0..1);
        let left = [0, 1].map(|at| free[at] - amounts[at]);
        let fit = (percent(left[0], whole[0]) + percent(left[1], whole[1])) / 2;
        let score = fit + balance([0, 1].map(|at| fraction(whole[at] - left[at], whole[at])));
        let bound = i64::from(shelf.query(amounts).highest_bound(isa));
        assert!(bound >= score, "{isa:?}: {free:?} less {amounts:?}");
        loose += usize::from(bound > score);
    }
    assert!(loose < 400, "{loose} of 2000 bounds are high");
}

#[test]
fn every_value_that_reaches_a_limit_is_found() {
    let mut below = numbers(4);
    for (len, isa) in LENGTHS.into_iter().flat_map(|len| Isa::available().into_iter().map(move |isa| (len, isa))) {
        let (values, mut found, mut start) = (Vec::from_iter((0..len).map(|_| below(100) as i32 - 50)), Vec::new(), 0);
        let more = Vec::from_iter((0..len).map(|_| below(10) as u16));
        while let Some((first, word)) = next_at_least(isa, (&values, &more), start, 48) {
            found.extend(ones(word).map(|bit| first + bit));
            start = first + 64;
        }
        assert_eq!(found, Vec::from_iter((0..len).filter(|at| values[*at] + i32::from(more[*at]) >= 48)), "{isa:?}");
    }
}

#[test]
fn brackets_in_strings_are_left_out_wherever_a_block_ends() {
    let mut below = numbers(5);
    let (mut text, mut expected) = (String::new(), Vec::new());
    for _ in 0..3000 {
        expected.push(text.len());
        text.push(['[', ']', '{', '}'][below(4) as usize]);
        let string = String::from_iter((0..below(12)).map(|_| ["\\\\", "\\\"", "{", "]", ";"][below(5) as usize]));
        text += &format!("\"{string}\",");
    }
    expected.retain(|at| *at < text.len() / 64 * 64);
    for isa in Isa::available() {
        let words = brackets(isa, text.as_bytes()).into_iter().enumerate();
        assert_eq!(Vec::from_iter(words.flat_map(|(at, word)| ones(word).map(move |bit| 64 * at + bit))), expected);
    }
}

#[test]
fn totals_are_written_and_compared_only_in_the_rows_given() {
    for (len, isa) in LENGTHS.into_iter().flat_map(|len| Isa::available().into_iter().map(move |isa| (len, isa))) {
        let scores = Vec::from_iter((0..len.next_multiple_of(64)).map(|row| row as u16 % 5));
        let (mut rows, mut totals) = (Bits::of(len, (0..len).step_by(2)), vec![7.0; len]);
        write_totals(isa, &scores, rows.words(), 3.0, &mut totals);
        let expected = (0..len).map(|row| if row % 2 == 0 { (3 + row % 5) as f64 } else { 7.0 });
        assert_eq!(totals, Vec::from_iter(expected), "{isa:?}");
        keep_equal(isa, &totals, 7.0, rows.words_mut());
        assert_eq!(rows, Bits::of(len, (4..len).step_by(10)), "{isa:?}");
    }
}

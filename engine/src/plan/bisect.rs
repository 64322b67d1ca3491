//! Finding where a test stops passing.

use crate::error::Result;

/// Bisects from `good`, which passes, to `most`. It finds a number that passes while one at most `precision` above it
/// does not.
pub fn last_passing(
    mut good: usize,
    most: usize,
    precision: usize,
    mut passes: impl FnMut(usize) -> Result<bool>,
) -> Result<usize> {
    let mut bad = most + 1;
    while bad - good > precision.max(1) {
        let middle = good + (bad - good) / 2;
        *(if passes(middle)? { &mut good } else { &mut bad }) = middle;
    }
    Ok(good)
}

/// Finds a number up to `most` that has no shortfall while the next has one, and tries none above twice that.
///
/// Two shortfalls point at where they end, which takes about half the tries of bisecting.
pub fn last_without_shortfall(most: usize, mut shortfall: impl FnMut(usize) -> Result<usize>) -> Result<usize> {
    let (mut good, mut bad, mut next) = (0, most + 1, 1);
    // The latest shortfall, which is that of `bad`, and how far to go on from a number that has none.
    let (mut latest, mut stride) = (None, 1_usize);
    while bad - good > 1 {
        let tried = next.clamp(good + 1, bad - 1);
        let short = shortfall(tried)? as f64;
        if short == 0.0 {
            good = tried;
            next = if latest.is_none() { 2 * good } else { good + stride.min((bad - good) / 2) };
            stride = stride.saturating_mul(4);
        } else {
            let slope = latest.replace(short).map_or(1.0, |earlier| (earlier - short) / (bad - tried) as f64);
            // It aims a little high, since a shortfall tells more than none does.
            let step = 0.95 * short / slope;
            bad = tried;
            let is_aimed = (0.0..=(bad - good) as f64).contains(&step);
            (next, stride) = if is_aimed { (bad - step as usize, 1) } else { (good.midpoint(bad), usize::MAX) };
        }
    }
    Ok(good)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What is found and in how many tries, when each number above `last` is short by `shape` of its excess.
    fn search(last: usize, most: usize, shape: fn(usize) -> usize) -> (usize, u32) {
        let mut tries = 0;
        let found = last_without_shortfall(most, |number| {
            assert!((1..=most.min(2 * last + 1)).contains(&number));
            tries += 1;
            Ok(if number > last { shape(number - last) } else { 0 })
        });
        (found.unwrap(), tries)
    }

    #[test]
    fn the_end_of_a_shortfall_of_any_shape_is_found_in_few_tries() {
        let shapes: [fn(usize) -> usize; 6] =
            [|it| it, |it| 2 * it, |_| 1, |it| it * it, |it| it.isqrt(), |it| 1 + it * 7919 % 13];
        for (last, shape) in (0..20_000).step_by(37).flat_map(|last| shapes.map(|shape| (last, shape))) {
            let (found, tries) = search(last, 50_000, shape);
            assert!(found == last && tries <= 4 * (last + 2).ilog2(), "{last}: {found} in {tries}");
            assert_eq!(search(last, last / 2, shape).0, last / 2);
        }
    }

    #[test]
    fn a_straight_shortfall_takes_few_tries_after_the_doubling() {
        let (found, tries) = search(9804, 50_000, |it| 2 * it);
        assert!(found == 9804 && tries <= 15 + 6, "{tries}");
    }
}

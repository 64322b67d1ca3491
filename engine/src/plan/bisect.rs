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

//! The arithmetic of a score, which nodes, classes and tallies share.

use std::sync::LazyLock;

use super::constraint::Constraint;
use crate::rules::tally::{ClassSet, Sizes, Tally};

/// The raw score of a node that takes no part, and scores 0.
pub const IGNORED: i64 = -1;

#[inline(always)]
pub fn weight_of(domains: usize) -> f64 {
    // A logarithm is slow, and under a hard constraint the number changes with each replica.
    static KNOWN: LazyLock<Vec<f64>> = LazyLock::new(|| (0..8192).map(|domains| f64::from(domains + 2).ln()).collect());
    KNOWN.get(domains).copied().unwrap_or_else(|| ((domains + 2) as f64).ln())
}

/// What a soft constraint adds to a raw score, from the count of a domain.
#[inline(always)]
pub fn points_of(constraint: &Constraint, weight: f64) -> impl Fn(i64) -> f64 + use<> {
    let base = f64::from(constraint.spec.max_skew - 1);
    move |count| count as f64 * weight + base
}

/// The same for each class that is `counted`.
#[inline(always)]
pub fn tallied_points(
    constraint: &Constraint,
    tally: &Tally,
    counted: ClassSet,
    sizes: &Sizes,
) -> impl Fn(usize) -> f64 {
    let domains =
        if constraint.eligible.is_none() { sizes.rows_in(counted) } else { tally.domains_among(counted, sizes) };
    let (points, labelled) = (points_of(constraint, weight_of(domains)), tally.labelled);
    move |class| if labelled >> class & 1 == 1 { points(tally.counts[class]) } else { 0.0 }
}

#[inline(always)]
pub fn normalized(raw: i64, low: i64, high: i64) -> i64 {
    if raw == low || high == 0 { 100 } else { 100 * (high + low - raw) / high }
}

/// A sum below 0 has a constraint whose label the node lacks. Any other is 0 or above one half, so adding that is exact
/// enough. `round` is a call on processors without SSE4.1, which the build must serve.
#[inline(always)]
pub fn rounded(sum: f64) -> i64 {
    ((sum + 0.5) as i64).max(IGNORED)
}

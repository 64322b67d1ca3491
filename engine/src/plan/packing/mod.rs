//! Bin packing and linear programming on bare numbers.
//!
//! Nothing here knows a scheduling rule. It proposes, and the engine then places the pods or refuses them.

mod constraints;
mod cover;
mod exact;
mod linear;

use smallvec::SmallVec;

pub use constraints::{Constraint, Constraints};
pub use cover::{Load, cover};
pub use exact::fill_exactly;

/// An amount of each resource in play.
pub type Size = SmallVec<[i64; 4]>;

/// A kind of bin.
#[derive(Clone, Debug)]
pub struct Bin {
    pub price: f64,
    pub room: Size,
    /// The first of the kinds that share one limit, such as a type of node in each of its zones.
    pub family: usize,
    /// How many of the whole family may be used.
    pub limit: usize,
}

/// Items that are alike.
#[derive(Clone, Debug, PartialEq)]
pub struct Item {
    pub size: Size,
    pub count: usize,
    /// The most that may share a bin.
    pub per_bin: usize,
    /// For each kind of bin, whether they may go in it.
    pub allowed: Vec<bool>,
}

/// How many times `size` goes into `room`; `usize::MAX` if it asks for nothing.
pub fn times(size: &[i64], room: &[i64]) -> usize {
    let asked = size.iter().zip(room).filter(|(size, _)| **size > 0);
    asked.map(|(size, room)| (room.max(&0) / size) as usize).min().unwrap_or(usize::MAX)
}

/// Whether `size` goes into `room` at all.
pub fn holds(room: &[i64], size: &[i64]) -> bool {
    size.iter().zip(room).all(|(size, room)| *size == 0 || size <= room)
}

/// Takes `count` of `size` out of `room`, or gives them back if `count` is negative.
pub fn take(room: &mut [i64], size: &[i64], count: i64) {
    for (room, size) in room.iter_mut().zip(size) {
        *room = room.saturating_sub(size.saturating_mul(count));
    }
}

/// Prices as shares of the dearest, and never quite free, so that of two free answers the smaller wins.
fn relative_prices(bins: &[Bin]) -> Vec<f64> {
    let dearest = bins.iter().map(|bin| bin.price).fold(f64::MIN_POSITIVE, f64::max);
    bins.iter().map(|bin| (bin.price / dearest).max(1e-6)).collect()
}

//! Sweeps over slices, each beside its scalar twin. They know nothing of Kubernetes objects.
//!
//! A set of rows is a slice of words, one bit a row. Columns are padded to a whole number of words.

mod bits;
mod columns;
mod leaders;
mod resources;
mod shares;
mod shelves;
#[cfg(test)]
mod tests;
mod text;

pub use bits::{Bits, ones};
pub use columns::{highest, keep_equal, next_at_least, write_totals};
use fearless_simd::Level;
pub use leaders::{BLOCK, block_maxima, count, intersect, leader, maxima_len, rows_scoring};
pub use resources::{
    Ask, Room, Taken, balance, bound_scores, ceiling, certain_score, fraction, is_held_exactly, keep_exact, keep_roomy,
    percent, rows_below, surely_has_room,
};
pub use shares::Shares;
pub use shelves::Shelf;
pub use text::brackets;

/// The instructions that kernels use. No decision depends on it.
#[derive(Clone, Copy, Debug)]
pub enum Isa {
    #[cfg_attr(not(test), expect(dead_code, reason = "the twins are what tests compare with"))]
    Scalar,
    Vector(Level),
}

/// The widest that this processor has.
impl Default for Isa {
    fn default() -> Self {
        Self::Vector(Level::new())
    }
}

impl Isa {
    /// Every level that this processor can run, narrowest first.
    #[cfg(test)]
    pub fn available() -> Vec<Self> {
        let best = Level::new();
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        let levels = [
            Some(Level::baseline()),
            best.as_sse4_2().map(Level::Sse4_2),
            best.as_avx2().map(Level::Avx2),
            best.as_avx512().map(Level::Avx512),
        ];
        #[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
        let levels = [Some(best)];
        std::iter::once(Self::Scalar).chain(levels.into_iter().flatten().map(Self::Vector)).collect()
    }
}

/// Calls `vector::$kernel` at the processor's level, or its twin `scalar::$kernel`.
macro_rules! twins {
    ($isa:expr, $kernel:ident($($argument:expr),*)) => {
        match $isa {
            $crate::kernels::Isa::Scalar => scalar::$kernel($($argument),*),
            $crate::kernels::Isa::Vector(level) => {
                fearless_simd::dispatch!(level, simd => vector::$kernel(simd, $($argument),*))
            }
        }
    };
}

use twins;

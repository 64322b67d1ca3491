//! Raw scores to scores from 0 to 100, in place, by how each stands to the others.

use super::{Isa, twins};

/// A raw skew that takes no part, and scores 0.
pub const UNRANKED: f64 = -1.0;

/// The lowest raw value scores 100. Raw values are rounded first, and must be below 2^45.
#[inline]
pub fn skew_scores(isa: Isa, raw: &mut Vec<f64>) {
    twins!(isa, skew_scores(raw))
}

/// The lowest raw value scores 0 and the highest 100.
#[inline]
pub fn affinity_scores(isa: Isa, raw: &mut Vec<f64>) {
    twins!(isa, affinity_scores(raw))
}

mod scalar {
    use super::UNRANKED;

    pub fn skew_scores(raw: &mut [f64]) {
        let ranked = || raw.iter().filter(|raw| **raw != UNRANKED).map(|raw| raw.round() as i64);
        let (low, high) = (ranked().min().unwrap_or(0), ranked().max().unwrap_or(0));
        for raw in raw {
            *raw = match high {
                _ if *raw == UNRANKED => 0.0,
                0 => 100.0,
                _ => (100 * (high + low - raw.round() as i64) / high) as f64,
            };
        }
    }

    pub fn affinity_scores(raw: &mut [f64]) {
        let (low, high) = raw.iter().fold((f64::MAX, f64::MIN), |(low, high), raw| (raw.min(low), raw.max(high)));
        for raw in raw {
            *raw = if high == low { 0.0 } else { (100.0 * ((*raw - low) / (high - low))).trunc() };
        }
    }
}

mod vector {
    use fearless_simd::f64x8;
    use fearless_simd::prelude::*;

    use super::UNRANKED;

    /// Fills the last vector with copies of a value that is there already, which moves neither extreme.
    #[inline(always)]
    fn padded(raw: &mut Vec<f64>) -> &mut [[f64; 8]] {
        raw.extend([raw.first().copied().unwrap_or(0.0); 7]);
        raw.as_chunks_mut().0
    }

    /// A quotient of integers below 2^53 that is at most 200 never rounds up to a whole number, so `trunc` is exact.
    #[inline(always)]
    pub fn skew_scores<S: Simd>(simd: S, raw: &mut Vec<f64>) {
        let (len, zero) = (raw.len(), f64x8::splat(simd, 0.0));
        let vectors = padded(raw);
        let (mut low, mut high) = (f64x8::splat(simd, f64::MAX), zero);
        for values in vectors.iter_mut() {
            let rounded = f64x8::from_slice(simd, values).round();
            low = low.min(rounded.simd_eq(UNRANKED).select(low, rounded));
            high = high.max(rounded);
            rounded.store_slice(values);
        }
        let (low, high) = (low.reduce_min(), high.reduce_max());
        for values in vectors {
            let rounded = f64x8::from_slice(simd, values);
            let scores = if high == 0.0 { zero + 100.0 } else { ((rounded - (high + low)) * -100.0 / high).trunc() };
            rounded.simd_eq(UNRANKED).select(zero, scores).store_slice(values);
        }
        raw.truncate(len);
    }

    #[inline(always)]
    pub fn affinity_scores<S: Simd>(simd: S, raw: &mut Vec<f64>) {
        let len = raw.len();
        let vectors = padded(raw);
        let (mut low, mut high) = (f64x8::splat(simd, f64::MAX), f64x8::splat(simd, f64::MIN));
        for values in vectors.iter() {
            let values = f64x8::from_slice(simd, values);
            (low, high) = (low.min(values), high.max(values));
        }
        let (low, high) = (low.reduce_min(), high.reduce_max());
        let range = if high == low { 1.0 } else { high - low };
        for values in vectors {
            ((f64x8::from_slice(simd, values) - low) / range * 100.0).trunc().store_slice(values);
        }
        raw.truncate(len);
    }
}

//! Seeded tie-breaks.

use crate::cluster::View;
use crate::kernels::Bits;
use crate::model::Pod;

/// One pod's luck. It depends on the seed and the pod's name alone, so no cache, thread or earlier question moves it.
#[derive(Clone, Copy)]
pub struct Draw(u64);

impl Draw {
    pub fn new(seed: u64, pod: &Pod) -> Self {
        Self(mix(seed)).with(pod.namespace()).with(&pod.name)
    }

    /// One of `rows`, each as likely as another.
    pub fn among(self, view: View, rows: &Bits) -> Option<usize> {
        let nth = ((u128::from(self.0) * rows.count() as u128) >> 64) as usize;
        let is_in_name_order = !view.table.late_rows().any(|row| rows.has(row));
        if is_in_name_order { rows.nth(nth) } else { view.table.in_name_order(rows).get(nth).copied() }
    }

    /// A node's place in a random order.
    pub fn lot_of(self, node: &str) -> u64 {
        self.with(node).0
    }

    fn with(self, text: &str) -> Self {
        let word = |bytes: &[u8]| bytes.iter().fold(0, |word, byte| word << 8 | u64::from(*byte));
        Self(text.as_bytes().chunks(8).fold(mix(self.0), |state, bytes| mix(state ^ word(bytes))))
    }
}

/// The output function of SplitMix64.
fn mix(state: u64) -> u64 {
    let state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let state = (state ^ (state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let state = (state ^ (state >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    state ^ (state >> 31)
}

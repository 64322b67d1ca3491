//! Where the brackets of a JSON text are, found 64 bytes at a time.

use super::{Isa, twins};

/// For each whole block of 64 bytes, one bit for each bracket or brace that is outside strings.
pub fn brackets(isa: Isa, text: &[u8]) -> Vec<u64> {
    twins!(isa, brackets(text.as_chunks().0))
}

/// What one block leaves to the next.
#[derive(Default)]
struct Strings {
    is_open: bool,
    /// It ended with a backslash that escapes the next byte.
    in_escape: bool,
}

impl Strings {
    /// The bytes of a block that are inside strings.
    #[inline(always)]
    fn next(&mut self, backslashes: u64, quotes: u64) -> u64 {
        let mut escaped = u64::from(std::mem::take(&mut self.in_escape));
        let mut backslashes = backslashes & !escaped;
        while backslashes != 0 {
            let first = backslashes & backslashes.wrapping_neg();
            escaped |= first << 1;
            self.in_escape = first == 1 << 63;
            backslashes &= !(first | first << 1);
        }
        // A running exclusive or of the quotes marks them.
        let toggled = [1, 2, 4, 8, 16, 32].into_iter().fold(quotes & !escaped, |bits, shift| bits ^ bits << shift);
        let quoted = if self.is_open { !toggled } else { toggled };
        self.is_open = quoted >> 63 == 1;
        quoted
    }
}

mod scalar {
    pub fn brackets(blocks: &[[u8; 64]]) -> Vec<u64> {
        let mut strings = super::Strings::default();
        let found = |block: &[u8; 64]| {
            let mask = |bytes: &[u8]| block.iter().rev().fold(0, |bits, it| bits << 1 | u64::from(bytes.contains(it)));
            mask(b"[]{}") & !strings.next(mask(b"\\"), mask(b"\""))
        };
        blocks.iter().map(found).collect()
    }
}

mod vector {
    use fearless_simd::prelude::*;
    use fearless_simd::u8x64;

    #[inline(always)]
    pub fn brackets<S: Simd>(simd: S, blocks: &[[u8; 64]]) -> Vec<u64> {
        let (mut strings, mut found) = (super::Strings::default(), vec![0; blocks.len()]);
        for (block, found) in blocks.iter().zip(&mut found) {
            let bytes = u8x64::from_slice(simd, block);
            let quoted = strings.next(bytes.simd_eq(b'\\').to_bitmask(), bytes.simd_eq(b'"').to_bitmask());
            // That bit is all that tells a bracket from a brace.
            *found = ((bytes | 0x20).simd_eq(b'{') | (bytes | 0x20).simd_eq(b'}')).to_bitmask() & !quoted;
        }
        found
    }
}

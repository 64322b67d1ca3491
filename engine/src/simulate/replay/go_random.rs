//! The generator of Go's `math/rand`, drawn from as that does, so that the FGD paper's runs are repeated seed for seed.

use std::sync::LazyLock;

/// Each word is the sum of those `LONG` and `SHORT` before it.
const LONG: usize = 607;
const SHORT: usize = 273;

pub struct GoRandom {
    /// A ring of the latest words, the oldest at `next`.
    words: [u64; LONG],
    next: usize,
}

/// Go fills its ring backwards from this offset, so this is where the `nth` oldest word lies after some steps.
fn slot(nth: usize, steps: u64) -> usize {
    (2 * LONG + LONG - SHORT - 1 - nth - (steps % LONG as u64) as usize) % LONG
}

/// A ring in Go's order, with each word made of three draws of a Lehmer generator, `shift` bits apart.
fn lehmer_ring(seed: u64, shift: u32) -> [u64; LONG] {
    const MODULUS: u64 = (1 << 31) - 1;
    let first = Some(seed % MODULUS).filter(|seed| *seed != 0).unwrap_or(89_482_311);
    let mut draws = std::iter::successors(Some(first), |draw| Some(draw * 48_271 % MODULUS)).skip(21);
    std::array::from_fn(|_| draws.by_ref().take(3).fold(0, |word, draw| (word << shift) ^ draw))
}

/// What Go mixes into every seed: its ring after 7.8 × 10¹² steps. That is x to this power, modulo the recurrence.
static COOKED: LazyLock<[u64; LONG]> = LazyLock::new(|| {
    const STEPS: u64 = 7_800_000_000_000;
    let dot = |one: &[u64], other: &[u64]| {
        one.iter().zip(other).fold(0_u64, |sum, (a, b)| sum.wrapping_add(a.wrapping_mul(*b)))
    };
    let mut power = vec![1_u64];
    for bit in (0..=STEPS.ilog2()).rev() {
        let (mut square, odd) = (vec![0_u64; 2 * LONG], (STEPS >> bit & 1) as usize);
        for (degree, factor) in power.iter().enumerate().filter(|(_, factor)| **factor != 0) {
            let terms = square[degree + odd..].iter_mut().zip(&power);
            terms.for_each(|(term, other)| *term = term.wrapping_add(factor.wrapping_mul(*other)));
        }
        for degree in (LONG..2 * LONG).rev() {
            [LONG, SHORT]
                .iter()
                .for_each(|lag| square[degree - lag] = square[degree - lag].wrapping_add(square[degree]));
        }
        square.truncate(LONG);
        power = square;
    }
    let start = lehmer_ring(1, 10);
    let mut words = Vec::from_iter((0..LONG).map(|nth| start[slot(nth, 0)]));
    (0..LONG).for_each(|at| words.push(words[at].wrapping_add(words[at + LONG - SHORT])));
    let mut ring = [0; LONG];
    (0..LONG).for_each(|nth| ring[slot(nth, STEPS)] = dot(&power, &words[nth..]));
    ring
});

impl GoRandom {
    pub fn new(seed: u64) -> Self {
        let ring = lehmer_ring(seed, 20);
        Self { words: std::array::from_fn(|nth| ring[slot(nth, 0)] ^ COOKED[slot(nth, 0)]), next: 0 }
    }

    pub fn int63(&mut self) -> u64 {
        let word = self.words[self.next].wrapping_add(self.words[(self.next + LONG - SHORT) % LONG]);
        self.words[self.next] = word;
        self.next = (self.next + 1) % LONG;
        word & (u64::MAX >> 1)
    }

    /// `Intn`, for a limit from 1 to 2³¹ − 1.
    pub fn below(&mut self, limit: usize) -> usize {
        let fair = (1 << 31) - (1 << 31) % limit as u64;
        loop {
            if let Some(draw) = Some(self.int63() >> 32).filter(|draw| *draw < fair) {
                return draw as usize % limit;
            }
        }
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            let limit = last as u32 + 1;
            let mut products = std::iter::repeat_with(|| (self.int63() >> 31) * u64::from(limit));
            let product = products.find(|product| *product as u32 >= limit.wrapping_neg() % limit).unwrap_or_default();
            items.swap(last, (product >> 32) as usize);
        }
    }

    /// `Perm`.
    pub fn permutation(&mut self, len: usize) -> Vec<usize> {
        let mut items = Vec::from_iter(0..len);
        (0..len).for_each(|at| items.swap(at, self.below(at + 1)));
        items
    }
}

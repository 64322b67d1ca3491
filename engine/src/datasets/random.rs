//! The Mersenne Twister, drawn from as Python's `random` does, so that a script can repeat a generated cluster.

const WORDS: usize = 624;

pub struct Random {
    state: [u32; WORDS],
    next: usize,
}

impl Random {
    pub fn new(seed: u64) -> Self {
        let key = [seed as u32, (seed >> 32) as u32];
        let key = &key[..if key[1] == 0 { 1 } else { 2 }];
        let stirred = |word: u32, factor: u32| (word ^ (word >> 30)).wrapping_mul(factor);
        let mut state = [19_650_218; WORDS];
        for index in 1..WORDS {
            state[index] = stirred(state[index - 1], 1_812_433_253).wrapping_add(index as u32);
        }
        for step in 0..2 * WORDS - 1 {
            let (index, part) = (1 + step % (WORDS - 1), step % key.len());
            let (factor, addend) = match step {
                ..WORDS => (1_664_525, key[part].wrapping_add(part as u32)),
                _ => (1_566_083_941, (index as u32).wrapping_neg()),
            };
            state[index] = (state[index] ^ stirred(state[index - 1], factor)).wrapping_add(addend);
            if index == WORDS - 1 {
                state[0] = state[index];
            }
        }
        state[0] = 1 << 31;
        Self { state, next: 0 }
    }

    pub fn word(&mut self) -> u32 {
        let at = |offset| self.state[(self.next + offset) % WORDS];
        let joined = (at(0) & 0x8000_0000) | (at(1) & 0x7fff_ffff);
        let mut word = at(397) ^ (joined >> 1) ^ ((joined & 1) * 0x9908_b0df);
        self.state[self.next] = word;
        self.next = (self.next + 1) % WORDS;
        word ^= word >> 11;
        word ^= (word << 7) & 0x9d2c_5680;
        word ^= (word << 15) & 0xefc6_0000;
        word ^ (word >> 18)
    }

    /// Uniform from 0 up to, but not including, 1.
    pub fn fraction(&mut self) -> f64 {
        let (high, low) = (self.word() >> 5, self.word() >> 6);
        (u64::from(high) << 26 | u64::from(low)) as f64 / (1_u64 << 53) as f64
    }

    /// Uniform from `low` to `high`, both included.
    pub fn between(&mut self, low: u32, high: u32) -> u32 {
        let count = high - low + 1;
        loop {
            let drawn = self.word() >> count.leading_zeros();
            if drawn < count {
                return low + drawn;
            }
        }
    }

    pub fn choice<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.between(0, items.len() as u32 - 1) as usize]
    }

    pub fn pareto(&mut self, shape: f64) -> f64 {
        (1.0 - self.fraction()).powf(-1.0 / shape)
    }
}

//! Rows sorted into sets that a rule cannot tell apart, so that it need judge only one row of each.

use crate::kernels::Bits;

pub struct Groups {
    sets: Vec<Bits>,
    /// The rows that must be judged one by one.
    apart: Vec<usize>,
}

impl Groups {
    /// More sets than this cost more to keep than listing their rows would.
    const MOST: usize = 256;

    pub fn new(rows: Bits) -> Self {
        Self { sets: vec![rows], apart: Vec::new() }
    }

    /// `parts` must hold each row once.
    pub fn split<'a>(&mut self, parts: impl IntoIterator<Item = &'a Bits, IntoIter: ExactSizeIterator>) {
        let (parts, mut pieces) = (parts.into_iter(), Vec::new());
        if parts.len() <= 1 {
            return;
        }
        for piece in parts.flat_map(|part| self.sets.iter().filter(|set| set.meets(part)).map(|set| set.and(part))) {
            if pieces.len() < Self::MOST { pieces.push(piece) } else { self.apart.extend(piece.iter()) }
        }
        self.sets = pieces;
    }

    /// Does nothing for a row that is in no set.
    pub fn set_apart(&mut self, row: usize) {
        if let Some(set) = self.sets.iter_mut().find(|set| set.has(row)) {
            set.set(row, false);
            self.apart.push(row);
        }
    }

    /// Each set that has rows with its first, and the rows that stand apart.
    pub fn finish(self) -> (impl Iterator<Item = (usize, Bits)>, Vec<usize>) {
        (self.sets.into_iter().filter_map(|set| Some((set.first()?, set))), self.apart)
    }
}

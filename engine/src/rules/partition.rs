//! Rows sorted into parts that a rule cannot tell apart, so that it need judge only one row of each.

use crate::kernels::{Bits, Isa};

pub struct Partition {
    isa: Isa,
    sets: Vec<Bits>,
    /// The rows that must be judged one by one.
    apart: Vec<usize>,
    /// How many domains were added one by one to the sets that it was split by.
    marked: usize,
}

#[derive(Clone)]
pub struct Part {
    pub example: usize,
    /// `None` if the example stands alone.
    pub rows: Option<Bits>,
}

impl Partition {
    /// More sets than this cost more to keep than listing their rows would.
    const MOST: usize = 256;

    pub fn new(isa: Isa, rows: Bits) -> Self {
        Self { isa, sets: vec![rows], apart: Vec::new(), marked: 0 }
    }

    /// Parts `rows` from the others.
    pub fn split_by(&mut self, rows: &Bits) {
        for index in 0..self.sets.len() {
            if self.sets[index].meets(rows) && !self.sets[index].is_within(rows) {
                let inside = self.sets[index].and(rows);
                self.sets[index] -= rows;
                self.add(inside);
            }
        }
    }

    /// The same for `parts` that hold each row once.
    pub fn split<'a>(&mut self, parts: impl Iterator<Item = &'a Bits> + Clone) {
        if parts.clone().nth(1).is_some() {
            let sets = std::mem::take(&mut self.sets);
            self.sets.reserve(4 * sets.len());
            self.isa.vectorize(
                #[inline(always)]
                || {
                    for part in parts {
                        for set in sets.iter().filter(|set| set.meets(part)) {
                            self.add(set.and(part));
                        }
                    }
                },
            );
        }
    }

    /// Does nothing for a row that is in no set.
    pub fn set_apart(&mut self, row: usize) {
        if let Some(set) = self.sets.iter_mut().find(|set| set.has(row)) {
            set.set(row, false);
            self.apart.push(row);
        }
    }

    pub fn set_all_apart(&mut self) {
        self.sets.drain(..).for_each(|set| self.apart.extend(set.iter()));
    }

    /// How many rows are not apart.
    pub fn rows_in_sets(&self) -> usize {
        self.sets.iter().map(Bits::count).sum()
    }

    pub fn note_marked(&mut self, domains: usize) {
        self.marked += domains;
    }

    /// What it has cost besides its sets, as a number of rows to judge. That takes as long as marking six domains.
    pub fn work(&self) -> usize {
        self.apart.len() + self.marked / 6
    }

    /// The sets come first.
    pub fn into_parts(self) -> impl Iterator<Item = Part> {
        let sets = self.sets.into_iter().filter_map(|set| Some(Part { example: set.first()?, rows: Some(set) }));
        sets.chain(self.apart.into_iter().map(|example| Part { example, rows: None }))
    }

    fn add(&mut self, set: Bits) {
        if self.sets.len() < Self::MOST { self.sets.push(set) } else { self.apart.extend(set.iter()) }
    }
}

impl Part {
    pub fn size(&self) -> usize {
        self.rows.as_ref().map_or(1, Bits::count)
    }

    /// Those of its rows that are among `rows`, if any are.
    pub fn among(&self, rows: &Bits) -> Option<Self> {
        let shared = self.rows.as_ref().map(|own| own.and(rows));
        let example = shared.as_ref().map_or(Some(self.example).filter(|row| rows.has(*row)), Bits::first)?;
        Some(Self { example, rows: shared })
    }

    /// Adds its rows to a set, or takes them out.
    pub fn mark(&self, marked: &mut Bits, present: bool) {
        match &self.rows {
            Some(rows) if present => *marked |= rows,
            Some(rows) => *marked -= rows,
            None => marked.set(self.example, present),
        }
    }

    pub fn for_each(&self, mut visit: impl FnMut(usize)) {
        match &self.rows {
            Some(rows) => rows.iter().for_each(visit),
            None => visit(self.example),
        }
    }
}

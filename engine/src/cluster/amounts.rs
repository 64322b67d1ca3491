//! What each row has free, rounded to f32 for the kernels. The exact amounts stay in [`Usage`].

use super::Usage;
use crate::kernels::{Bits, Room};
use crate::model::Text;

#[derive(Default)]
pub struct Amounts {
    free: [Vec<f32>; 2],
    scored_free: [Vec<f32>; 2],
    percent: [Vec<f32>; 2],
    /// While no row's `scored_free` has differed from its `free`, a sweep reads two columns fewer.
    scored_apart: bool,
    /// Other resources, from when a pod first asks for each.
    others: Vec<(Text, Vec<f32>)>,
    /// Rows that may take no more pods.
    pub full: Bits,
    /// Rows whose scores the kernels cannot bound, because they have no cpu or no memory.
    pub irregular: Bits,
}

impl Amounts {
    /// Each column costs every placement a little, so resources past this many are checked row by row.
    const MOST_OTHERS: usize = 16;

    pub(super) fn new(rows: usize) -> Self {
        let pair = || [(); 2].map(|()| vec![0.0; rows.next_multiple_of(64)]);
        let (full, irregular) = (Bits::none(rows), Bits::none(rows));
        Self { free: pair(), scored_free: pair(), percent: pair(), full, irregular, ..Self::default() }
    }

    /// After the node has changed.
    pub(super) fn resize(&mut self, row: usize, usage: &Usage) {
        let allocatable = usage.load.allocatable;
        self.irregular.set(row, allocatable.iter().any(|amount| *amount <= 0));
        for (percent, amount) in self.percent.iter_mut().zip(allocatable) {
            percent[row] = 100.0 / amount.max(1) as f32;
        }
        self.refresh(row, usage);
    }

    /// After a pod has come or gone.
    #[inline]
    pub(super) fn refresh(&mut self, row: usize, usage: &Usage) {
        let load = &usage.load;
        for at in 0..2 {
            self.free[at][row] = load.free(at) as f32;
            self.scored_free[at][row] = load.allocatable[at].saturating_sub(load.non_zero[at]) as f32;
        }
        self.scored_apart |= load.non_zero != load.requested;
        self.full.set(row, load.pods >= load.max_pods);
        for (resource, free) in &mut self.others {
            free[row] = usage.free(resource) as f32;
        }
    }

    /// Starts a column for `resource`, if there is none and room for one.
    pub(super) fn track<'a>(&mut self, resource: &Text, rows: impl Iterator<Item = (usize, &'a Usage)>) {
        if self.others.len() < Self::MOST_OTHERS && self.free(resource).is_none() {
            let mut free = vec![0.0; self.free[0].len()];
            rows.for_each(|(row, usage)| free[row] = usage.free(resource) as f32);
            self.others.push((resource.clone(), free));
        }
    }

    pub fn free(&self, resource: &str) -> Option<&[f32]> {
        match resource {
            "cpu" => Some(&self.free[0]),
            "memory" => Some(&self.free[1]),
            _ => self.others.iter().find(|(name, _)| name == resource).map(|(_, free)| &free[..]),
        }
    }

    /// Cpu and memory.
    pub fn room(&self) -> Room<'_> {
        let scored_free = if self.scored_apart { &self.scored_free } else { &self.free };
        let [free, scored_free, percent] = [&self.free, scored_free, &self.percent].map(|it| [&it[0][..], &it[1][..]]);
        Room { free, scored_free, percent }
    }
}

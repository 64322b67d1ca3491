//! What the search for some claims' devices gives on each row, kept until the devices of that row change.

use std::sync::{Arc, Mutex, PoisonError};

use ahash::HashMap;
use smallvec::SmallVec;

use super::journal::Change;
use super::objects::{Stored, pool_term};
use super::snapshot::Snapshot;
use crate::kernels::Bits;
use crate::model::{DeviceClaim, ResourceClaim, ResourceSlice};

/// The claims that are searched for together.
pub type Specs = SmallVec<[Arc<DeviceClaim>; 2]>;

#[derive(Clone, Copy, PartialEq)]
pub enum Outcome {
    /// With its raw score.
    Found(u16),
    NotFound,
    TimedOut,
    Error,
}

#[derive(Clone, Default)]
pub struct Outcomes {
    pub found: Bits,
    pub timed_out: Bits,
    pub errors: Bits,
    /// Empty while all are 0.
    pub scores: Vec<u16>,
    /// How many of the changed rows have been searched again.
    cursor: usize,
}

impl Outcomes {
    fn set(&mut self, rows: usize, row: usize, outcome: Outcome) {
        self.found.set(row, matches!(outcome, Outcome::Found(_)));
        self.timed_out.set(row, outcome == Outcome::TimedOut);
        self.errors.set(row, outcome == Outcome::Error);
        if let Outcome::Found(score @ 1..) = outcome {
            self.scores.resize(rows, 0);
            self.scores[row] = score;
        }
    }
}

#[derive(Default)]
pub struct DeviceRows {
    known: Mutex<HashMap<Specs, Arc<Outcomes>>>,
    /// In order, since the first of `known` was searched for.
    changed: Vec<u32>,
}

impl Clone for DeviceRows {
    fn clone(&self) -> Self {
        Self {
            known: Mutex::new(self.known.lock().unwrap_or_else(PoisonError::into_inner).clone()),
            changed: self.changed.clone(),
        }
    }
}

impl DeviceRows {
    /// Outcomes take about 3 bits a row.
    const MOST_BYTES: usize = 32 << 20;

    #[inline]
    fn is_idle(&mut self) -> bool {
        self.known.get_mut().unwrap_or_else(PoisonError::into_inner).is_empty()
    }

    #[inline]
    pub(super) fn note(&mut self, row: usize) {
        if self.changed.len() > 1 << 20 {
            *self = Self::default();
        } else if !self.is_idle() {
            self.changed.push(row as u32);
        }
    }

    /// Takes in an object that came or went. A device that many nodes reach changes them all, and a class
    /// makes a new table.
    pub(super) fn follow(&mut self, snapshot: &Snapshot, change: &Change, row_of: impl Fn(&str) -> Option<usize>) {
        if self.is_idle() {
            return;
        }
        let mut pools = SmallVec::<[u64; 2]>::new();
        let devices = change.object::<ResourceClaim>().map_or(&[][..], ResourceClaim::devices);
        pools.extend(devices.iter().map(|it| pool_term(&it.driver, &it.pool)));
        // A slice can make its pool complete, or out of date, on other nodes too.
        pools.extend(change.object::<ResourceSlice>().map(|it| pool_term(&it.driver, &it.pool)));
        pools.dedup();
        let slices = pools.iter().flat_map(|pool| ResourceSlice::store(&snapshot.objects).under(*pool));
        for slice in slices.map(|slice| &**slice).chain(change.object::<ResourceSlice>()) {
            match slice.node_name() {
                Some(name) => row_of(name).into_iter().for_each(|row| self.note(row)),
                None => return *self = Self::default(),
            }
        }
    }

    /// Of each row that is `present`, by a `search` that reads only the node, the devices and their classes.
    pub fn outcomes(
        &self,
        specs: Specs,
        present: &Bits,
        rows: usize,
        search: impl Fn(usize) -> Outcome,
    ) -> Arc<Outcomes> {
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        if known.len() * (rows / 2 + 256) > Self::MOST_BYTES {
            known.clear();
        }
        let held = known.entry(specs).or_default();
        let (is_new, changed) = (held.found.words().is_empty(), &self.changed[held.cursor..]);
        if is_new || !changed.is_empty() {
            let outcomes = Arc::make_mut(held);
            if is_new || changed.len() > rows {
                [outcomes.found, outcomes.timed_out, outcomes.errors] = [(); 3].map(|()| Bits::none(rows));
                present.iter().for_each(|row| outcomes.set(rows, row, search(row)));
            } else {
                let changed = changed.iter().map(|row| *row as usize).filter(|row| present.has(*row));
                changed.for_each(|row| outcomes.set(rows, row, search(row)));
            }
            outcomes.cursor = self.changed.len();
        }
        held.clone()
    }
}

//! Draws that depend on what was drawn before, which a strategy cannot state ahead.

use std::cell::RefCell;
use std::ops::RangeInclusive;

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

use super::features::Feature;

pub struct Dice {
    rng: RefCell<TestRng>,
    features: Vec<Feature>,
}

impl Dice {
    pub fn new(seed: u128, features: Vec<Feature>) -> Self {
        Self { rng: TestRng::from_seed(RngAlgorithm::XorShift, &seed.to_le_bytes()).into(), features }
    }

    pub fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    /// Whether to use a feature this time.
    pub fn uses(&self, feature: Feature, percent: usize) -> bool {
        self.has(feature) && self.chance(percent)
    }

    pub fn chance(&self, percent: usize) -> bool {
        self.below(100) < percent
    }

    pub fn below(&self, limit: usize) -> usize {
        self.rng.borrow_mut().random_range(0..limit)
    }

    pub fn within(&self, range: RangeInclusive<usize>) -> usize {
        self.rng.borrow_mut().random_range(range)
    }

    pub fn pick<T: Clone>(&self, items: &[T]) -> T {
        items[self.below(items.len())].clone()
    }

    pub fn any<T>(&self, mut items: impl ExactSizeIterator<Item = T>) -> Option<T> {
        items.nth(self.below(items.len().max(1)))
    }

    pub fn several<T>(&self, count: RangeInclusive<usize>, make: impl Fn() -> T) -> Vec<T> {
        (0..self.within(count)).map(|_| make()).collect()
    }

    pub fn subset<T>(&self, percent: usize, items: impl IntoIterator<Item = T>) -> Vec<T> {
        items.into_iter().filter(|_| self.chance(percent)).collect()
    }

    pub fn shuffle<T>(&self, items: &mut [T]) {
        (1..items.len()).rev().for_each(|last| items.swap(last, self.below(last + 1)));
    }
}

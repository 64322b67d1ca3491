//! Fields that few values have, which take one word in the others.

use std::collections::BTreeSet;
use std::ops::Deref;

use super::{Shared, unshared};

pub trait Usual: Clone + 'static {
    /// What nearly all have.
    const USUAL: &Self;
}

impl<T: Clone + 'static> Usual for Vec<T> {
    const USUAL: &Self = &Self::new();
}

impl<T: Clone + 'static> Usual for BTreeSet<T> {
    const USUAL: &Self = &Self::new();
}

#[derive(Clone, Debug)]
pub struct Rare<T>(Option<Shared<T>>);

impl<T: Usual> Rare<T> {
    pub fn make_mut(&mut self) -> &mut T {
        unshared(self.0.get_or_insert_with(|| T::USUAL.clone().into()))
    }

    /// As a change through [`Self::make_mut`], but it lets go of the memory if what is left is the usual.
    pub fn edit<R>(&mut self, change: impl FnOnce(&mut T) -> R) -> R
    where
        T: PartialEq,
    {
        let mut value = self.0.take().map_or_else(|| T::USUAL.clone(), Shared::unwrap_or_clone);
        let result = change(&mut value);
        *self = value.into();
        result
    }
}

impl<T> Default for Rare<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T: Usual + PartialEq> From<T> for Rare<T> {
    fn from(value: T) -> Self {
        Self((value != *T::USUAL).then(|| value.into()))
    }
}

impl<T: Usual> Deref for Rare<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.0.as_deref().unwrap_or(T::USUAL)
    }
}

impl<T: Usual + PartialEq> PartialEq for Rare<T> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.0.is_none() && other.0.is_none() || **self == **other
    }
}

impl<T: Usual + Eq> Eq for Rare<T> {}

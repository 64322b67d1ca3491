//! A list that its clones share.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use smallvec::SmallVec;

/// It has no spare capacity, and a change copies it. That suits what is read far more often than it is written.
#[derive(Clone)]
pub struct List<T>(Option<Arc<[T]>>);

impl<T: Clone> List<T> {
    pub fn push(&mut self, item: T) {
        self.extend([item]);
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&T) -> bool) {
        *self = self.iter().filter(|item| keep(item)).cloned().collect();
    }

    pub fn remove(&mut self, index: usize) {
        *self = self[..index].iter().chain(&self[index + 1..]).cloned().collect();
    }

    pub fn clear(&mut self) {
        self.0 = None;
    }
}

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T> Deref for List<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        self.0.as_deref().unwrap_or_default()
    }
}

impl<T: Clone> DerefMut for List<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        self.0.as_mut().map_or(&mut [], Arc::make_mut)
    }
}

impl<'a, T> IntoIterator for &'a List<T> {
    type Item = &'a T;
    type IntoIter = std::slice::Iter<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<T> FromIterator<T> for List<T> {
    #[inline]
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self(shared(items))
    }
}

/// `None` if there are no items. A few are gathered on the stack, so that they take one allocation.
#[inline]
pub(super) fn shared<T>(items: impl IntoIterator<Item = T>) -> Option<Arc<[T]>> {
    let mut items = items.into_iter();
    let mut all = SmallVec::<[T; 4]>::new();
    all.push(items.next()?);
    items.for_each(|item| all.push(item));
    let (len, mut all) = (all.len(), all.drain(..));
    Some((0..len).map(|_| all.next().expect("they were counted")).collect())
}

impl<T: Clone> Extend<T> for List<T> {
    fn extend<I: IntoIterator<Item = T>>(&mut self, more: I) {
        let mut more = more.into_iter().peekable();
        if more.peek().is_some() {
            *self = self.iter().cloned().chain(more).collect();
        }
    }
}

impl<T> From<Vec<T>> for List<T> {
    fn from(items: Vec<T>) -> Self {
        Self((!items.is_empty()).then(|| items.into()))
    }
}

impl<T, const N: usize> From<[T; N]> for List<T> {
    fn from(items: [T; N]) -> Self {
        Self((N > 0).then(|| items.into()))
    }
}

impl<T: Eq> PartialEq for List<T> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(&**self, &**other) || **self == **other
    }
}

impl<T: Eq> Eq for List<T> {}

/// As its slice, since revisions are named by such hashes.
impl<T: Hash> Hash for List<T> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (**self).hash(hasher);
    }
}

impl<T: fmt::Debug> fmt::Debug for List<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_leaves_a_clone_as_it_was() {
        let mut list = List::from_iter(1..=6);
        let before = list.clone();
        list[0] = 0;
        list.retain(|item| item % 2 == 0);
        list.push(7);
        assert_eq!((&*list, &*before), (&[0, 2, 4, 6, 7][..], &[1, 2, 3, 4, 5, 6][..]));
    }
}

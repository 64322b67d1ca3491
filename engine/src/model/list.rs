//! A list that its clones share.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;

use smallvec::SmallVec;
use triomphe::{Arc, ThinArc};

/// It is one word, has no spare capacity, and a change of length copies it. That suits what is read far more often than it is
/// written.
#[derive(Clone)]
pub struct List<T>(Option<ThinArc<(), T>>);

impl<T> List<T> {
    /// Of items whose number is known.
    #[inline]
    pub fn exactly(items: impl ExactSizeIterator<Item = T>) -> Self {
        Self((items.len() > 0).then(|| ThinArc::from_header_and_iter((), items)))
    }
}

impl<T: Clone> List<T> {
    pub fn edit(&mut self, change: impl FnOnce(&mut [T])) {
        if self.0.as_ref().is_some_and(|it| ThinArc::strong_count(it) > 1) {
            *self = Self::exactly(self.iter().cloned());
        }
        match &mut self.0 {
            Some(own) => own.with_arc_mut(|it| change(Arc::get_mut(it).expect("it has one holder").slice_mut())),
            None => change(&mut []),
        }
    }

    pub fn edit_each(&mut self, change: impl FnMut(&mut T)) {
        self.edit(|items| items.iter_mut().for_each(change));
    }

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
        self.0.as_ref().map_or(&[], |shared| &shared.slice)
    }
}

impl<'a, T> IntoIterator for &'a List<T> {
    type Item = &'a T;
    type IntoIter = std::slice::Iter<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

/// A few are gathered on the stack, so that they take one allocation.
impl<T> FromIterator<T> for List<T> {
    #[inline]
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let mut all = SmallVec::<[T; 4]>::new();
        items.into_iter().for_each(|item| all.push(item));
        Self::exactly(all.drain(..))
    }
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
        Self::exactly(items.into_iter())
    }
}

impl<T, const N: usize> From<[T; N]> for List<T> {
    fn from(items: [T; N]) -> Self {
        Self::exactly(items.into_iter())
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
        list.edit(|items| items[0] = 0);
        list.retain(|item| item % 2 == 0);
        list.push(7);
        assert_eq!((&*list, &*before), (&[0, 2, 4, 6, 7][..], &[1, 2, 3, 4, 5, 6][..]));
    }
}

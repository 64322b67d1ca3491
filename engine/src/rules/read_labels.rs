//! A pod's labels as part of a rule's key.

use std::hash::{Hash, Hasher};

use crate::model::{Labels, Selector, Text};

/// The labels whose keys the function accepts. Leaving out those that no selector reads lets the pods of a
/// StatefulSet or an indexed Job share one state.
pub struct ReadLabels<'a, F>(pub &'a Labels, pub F);

impl<F: Fn(&Text) -> bool> ReadLabels<'_, F> {
    fn iter(&self) -> impl Iterator<Item = (&Text, &Text)> {
        self.0.iter().filter(|(key, _)| self.1(key))
    }
}

impl<F: Fn(&Text) -> bool> PartialEq for ReadLabels<'_, F> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0 || self.iter().eq(other.iter())
    }
}

impl<F: Fn(&Text) -> bool> Hash for ReadLabels<'_, F> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.iter().for_each(|label| label.hash(hasher));
    }
}

pub fn reads(selector: Option<&Selector>, key: &Text) -> bool {
    selector.is_some_and(|selector| selector.requirements.iter().any(|requirement| requirement.key == *key))
}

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
        // The pods of one controller have the same keys, and the function need be asked only where their values differ.
        let (own, theirs) = (self.0.entries(), other.0.entries());
        let is_alike = |(own, theirs): (&(Text, Text), &(Text, Text))| {
            own.0 == theirs.0 && (own.1 == theirs.1 || !(self.1(&own.0) || other.1(&own.0)))
        };
        own.len() == theirs.len() && own.iter().zip(theirs).all(is_alike) || self.iter().eq(other.iter())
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

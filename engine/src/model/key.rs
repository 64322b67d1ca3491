//! What an object is known by.

use super::Text;

/// Names an object within its kind. The namespace is empty for a kind that has none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key {
    pub namespace: Text,
    pub name: Text,
}

impl Key {
    pub fn new(namespace: &Text, name: &Text) -> Self {
        Self { namespace: namespace.clone(), name: name.clone() }
    }

    pub fn global(name: &Text) -> Self {
        Self { namespace: Text::new(), name: name.clone() }
    }
}

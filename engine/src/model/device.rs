//! The devices that drivers publish for dynamic resource allocation.

use super::{Node, NodeTerm, Quantity, Taint, Text};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResourceSlice {
    pub name: Text,
    pub driver: Text,
    pub pool: Text,
    pub generation: i64,
    /// How many slices the pool has in this generation.
    pub slice_count: i64,
    pub nodes: SliceNodes,
    pub devices: std::sync::Arc<[Device]>,
}

/// The nodes that can use a slice's devices.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SliceNodes {
    Named(Text),
    Selected(NodeTerm),
    All,
}

impl ResourceSlice {
    /// The node that it is local to, if it is.
    pub fn node_name(&self) -> Option<&Text> {
        if let SliceNodes::Named(name) = &self.nodes { Some(name) } else { None }
    }

    /// The same devices on another node, in a pool of its own.
    pub fn copied_to(&self, node: &Text) -> Self {
        let renamed = |name: &Text| match self.node_name().and_then(|own| name.strip_prefix(own.as_str())) {
            Some(rest) => arcstr::format!("{node}{rest}"),
            None => arcstr::format!("{node}-{name}"),
        };
        Self {
            name: renamed(&self.name),
            pool: renamed(&self.pool),
            nodes: SliceNodes::Named(node.clone()),
            ..self.clone()
        }
    }

    pub fn reaches(&self, node: &Node) -> bool {
        match &self.nodes {
            SliceNodes::Named(name) => *name == node.name,
            SliceNodes::Selected(term) => term.matches(node),
            SliceNodes::All => true,
        }
    }
}

/// The key of an attribute or a capacity is `domain/id`, or a bare id whose domain is the driver.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Device {
    pub name: Text,
    pub attributes: Box<[(Text, Attribute)]>,
    pub capacity: Box<[(Text, Quantity)]>,
    pub taints: Box<[Taint]>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Attribute {
    Int(i64),
    Bool(bool),
    String(Text),
    Version(Text),
}

impl Device {
    /// `key` has its domain.
    pub fn attribute(&self, driver: &str, key: &str) -> Option<&Attribute> {
        let under = |key: &str| self.attributes.iter().find(|(held, _)| held == key).map(|(_, value)| value);
        under(key).or_else(|| under(key.strip_prefix(driver)?.strip_prefix('/')?))
    }
}

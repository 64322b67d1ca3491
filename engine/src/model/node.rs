//! Nodes.

use super::{Labels, ResourceList, Taint, Text};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Node {
    pub name: Text,
    pub labels: Labels,
    pub taints: Vec<Taint>,
    /// Cordoned.
    pub unschedulable: bool,
    /// Empty if the manifest gives none, until applying it derives one from `capacity`.
    pub allocatable: ResourceList,
    pub capacity: ResourceList,
    /// One entry for each name of each image.
    pub images: Vec<Image>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Image {
    pub name: Text,
    pub size: i64,
}

//! Custom resources, and what a workload that stands for an operator's pods remembers of one.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use super::Text;
use super::labels::Labels;
use super::pod::PodTemplate;

/// An object of a kind that has no type here. A description of the kind may yet say which pods it makes.
#[derive(Clone, PartialEq)]
pub struct Resource {
    pub api_version: Text,
    pub kind: Text,
    pub namespace: Text,
    /// Empty if it has only a `generateName`.
    pub name: Text,
    /// It came with a `uid`.
    pub exists: bool,
    pub file: Text,
    pub line: u64,
    /// The whole of a custom resource. It may hold secrets, and is never saved.
    pub json: Option<Box<str>>,
    /// What makes it look as if it had pods, such as `replicas`.
    pub sign_of_pods: Option<&'static str>,
}

impl Resource {
    pub fn group(&self) -> &str {
        self.api_version.rsplit_once('/').map_or("", |(group, _)| group)
    }
}

/// Whether custom resources can have this API group: it has a domain, and Kubernetes does not serve it itself.
pub fn is_custom_group(group: &str) -> bool {
    const SERVED: [&str; 14] = [
        "admissionregistration",
        "apiextensions",
        "apiregistration",
        "certificates",
        "coordination",
        "discovery",
        "events",
        "flowcontrol.apiserver",
        "networking",
        "node",
        "rbac.authorization",
        "resource",
        "scheduling",
        "storage",
    ];
    group.contains('.') && !group.contains('/') && group.strip_suffix(".k8s.io").is_none_or(|it| !SERVED.contains(&it))
}

/// `Kafka data/events`.
impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}/{}", self.kind, self.namespace, self.name)
    }
}

impl fmt::Debug for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Marks a workload as one group of a custom resource's pods. The resource is the workload's owner.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Operated {
    /// Tells the group from the resource's others, whatever the workload is called.
    pub group: u32,
    /// The template that the description gave. The workload's own may have come from live pods.
    pub described: Arc<PodTemplate>,
    /// A checksum of each value whose change restarts the pods, sorted.
    pub settings: Vec<u32>,
    /// The settings are a live resource's, and so include defaults that a manifest may leave out.
    pub is_defaulted: bool,
    /// An autoscaler that targets the resource scales this group.
    pub is_scale_target: bool,
    /// No old pod goes until every new one is available.
    pub is_blue_green: bool,
    /// The numbers of its live pods, sorted, if the operator does not keep them consecutive. They come before those
    /// that start at the first ordinal.
    pub ordinals: Vec<u32>,
    /// For each claim template that has one: what follows the pod's name in its claim's name.
    pub claim_suffixes: Labels,
}

/// The numbers that a StatefulSet's pods are to have, in rising order.
#[derive(Clone)]
pub struct Ordinals<'a> {
    scattered: &'a [u32],
    consecutive: Range<u32>,
}

impl<'a> Ordinals<'a> {
    pub(super) fn new(scattered: &'a [u32], first: u32, count: u32) -> Self {
        let scattered = &scattered[..scattered.len().min(count as usize)];
        Self { scattered, consecutive: first..first.saturating_add(count - scattered.len() as u32) }
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = u32> + use<'a> {
        self.scattered.iter().copied().chain(self.consecutive.clone())
    }

    /// How many come before it, if it is one of them.
    pub fn position(&self, ordinal: u32) -> Option<u32> {
        let later = || self.scattered.len() as u32 + (ordinal - self.consecutive.start);
        self.scattered
            .binary_search(&ordinal)
            .ok()
            .map(|at| at as u32)
            .or(self.consecutive.contains(&ordinal).then(later))
    }
}

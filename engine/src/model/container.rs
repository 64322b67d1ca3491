//! Containers.

use std::hash::{Hash, Hasher};
use std::ops::{Deref, DerefMut};

use triomphe::Arc;

use super::{List, ResourceList, Text, is_scalar, unshared};

pub type Containers = Arc<[Container]>;

/// It is read and written as its [`ContainerDetails`] too.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Container {
    pub requests: ResourceList,
    pub limits: ResourceList,
    pub details: Arc<ContainerDetails>,
}

/// What containers that differ only in size share.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ContainerDetails {
    pub name: Text,
    pub image: Text,
    pub role: ContainerRole,
    /// Those with a `hostPort`, and all of them on the host's network.
    pub ports: List<Port>,
    /// One of its `restartPolicyRules` has the action `RestartAllContainers`.
    pub restarts_all: bool,
    /// What the node holds for it, if a resize in progress makes that differ from what it asks for.
    pub resizing: Option<Box<Resizing>>,
}

impl Deref for Container {
    type Target = ContainerDetails;

    #[inline]
    fn deref(&self) -> &ContainerDetails {
        &self.details
    }
}

impl DerefMut for Container {
    fn deref_mut(&mut self) -> &mut ContainerDetails {
        unshared(&mut self.details)
    }
}

/// Revisions are named by such hashes, so the order must stay as it is.
impl Hash for Container {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        let ContainerDetails { name, image, role, ports, restarts_all, resizing } = &**self;
        (name, image, role, &self.requests, &self.limits, ports, restarts_all, resizing).hash(hasher);
    }
}

/// The larger of what a container asks for and what it has, unless the node has turned the request down.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Resizing {
    pub requests: ResourceList,
    pub limits: ResourceList,
    /// The requests that its status has as actual, and as allocated.
    pub reported: [ResourceList; 2],
}

impl Container {
    /// A pod's only container. A resource that cannot be overcommitted gets the equal limit that it must have.
    pub fn requesting(amounts: &ResourceList) -> Self {
        let asked = amounts.iter().filter(|(name, amount)| !is_scalar(name) || !amount.is_zero());
        let asked = asked.map(|(name, amount)| (name.clone(), amount));
        let (name, image) = (arcstr::literal!("main"), arcstr::literal!("app"));
        Self {
            limits: asked.clone().filter(|(name, _)| is_scalar(name)).collect(),
            requests: asked.collect(),
            details: ContainerDetails { name, image, ..ContainerDetails::default() }.into(),
        }
    }

    #[inline]
    pub(super) fn differs_only_in_size(&self, other: &Self) -> bool {
        self.details == other.details
            && self.resizing.is_none()
            && self.requests.differs_only_in_size(&other.requests)
            && self.limits.differs_only_in_size(&other.limits)
    }

    /// Whether it holds less than it asks for, which only a resize that the node has turned down can cause.
    pub fn is_refused_resize(&self) -> bool {
        self.requests.exceeds(self.held_requests()) || self.limits.exceeds(self.held_limits())
    }

    /// The requests that count against a node.
    pub fn held_requests(&self) -> &ResourceList {
        self.resizing.as_ref().map_or(&self.requests, |held| &held.requests)
    }

    /// The limits that count against a quota.
    pub fn held_limits(&self) -> &ResourceList {
        self.resizing.as_ref().map_or(&self.limits, |held| &held.limits)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum ContainerRole {
    #[default]
    Regular,
    Init,
    /// An init container with `restartPolicy: Always`.
    Sidecar,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Port {
    pub container_port: i32,
    /// 0 for none.
    pub host_port: i32,
    /// Empty means `0.0.0.0`.
    pub host_ip: Text,
    pub protocol: Protocol,
}

impl Port {
    pub fn clashes_with(&self, other: &Self) -> bool {
        let is_wildcard = |port: &Self| matches!(port.host_ip.as_str(), "" | "0.0.0.0");
        (self.host_port, self.protocol) == (other.host_port, other.protocol)
            && (self.host_ip == other.host_ip || is_wildcard(self) || is_wildcard(other))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Protocol {
    #[default]
    Tcp,
    Udp,
    Sctp,
}

//! Claims on devices, and the classes that they ask by.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{DeviceSelector, Node, NodeTerm, PodName, Text, Timestamp, Toleration};

#[derive(Clone, Debug, PartialEq)]
pub struct DeviceClass {
    pub name: Text,
    pub selectors: Vec<DeviceSelector>,
    /// Its devices stand for this on the nodes that do not have it.
    pub extended_resource: Option<Text>,
    pub created: Option<Timestamp>,
}

/// An entry of a pod's `spec.resourceClaims`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PodResourceClaim {
    pub name: Text,
    /// The name of a claim, or of the template from which each pod gets one of its own.
    pub source: Text,
    pub is_template: bool,
}

/// Stands for the claim that the scheduler makes for a pod's extended resources.
pub static EXTENDED_RESOURCES: PodResourceClaim =
    PodResourceClaim { name: arcstr::literal!("extended-resources"), source: arcstr::literal!(""), is_template: true };

#[derive(Clone, Debug, PartialEq)]
pub struct ResourceClaimTemplate {
    pub namespace: Text,
    pub name: Text,
    pub exists: bool,
    pub spec: Arc<DeviceClaim>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ResourceClaim {
    pub namespace: Text,
    pub name: Text,
    /// It came with a `uid`, or was made here.
    pub exists: bool,
    pub spec: Arc<DeviceClaim>,
    /// The pod that it was made for from a template, and that pod's entry, which is empty if the claim does not say.
    pub made_for: Option<(PodName, Text)>,
    pub allocation: Option<Arc<Allocation>>,
    pub reserved_for: SmallVec<[Consumer; 1]>,
    /// It has the scheduler's finalizer, without which it stays allocated when its last pod goes.
    pub is_protected: bool,
    pub terminating: bool,
    /// Why a quota refused it. It then stands in for a claim that does not exist.
    pub refusal: Option<Text>,
}

impl ResourceClaim {
    pub const MOST_DEVICES: usize = 32;
    pub const MOST_CONSUMERS: usize = 256;

    pub fn devices(&self) -> &[AllocatedDevice] {
        self.allocation.as_ref().map_or(&[], |allocation| &allocation.devices)
    }

    pub fn is_reserved_for(&self, pod: &str) -> bool {
        self.reserved_for.iter().any(|it| it.pod() == Some(pod))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Consumer {
    pub resource: Text,
    pub name: PodName,
}

impl Consumer {
    pub fn pod(&self) -> Option<&str> {
        (self.resource == "pods").then_some(&self.name)
    }
}

/// A claim's `spec.devices`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct DeviceClaim {
    pub requests: Vec<DeviceRequest>,
    pub constraints: Vec<DeviceConstraint>,
}

impl DeviceClaim {
    pub fn sub_requests(&self) -> impl Iterator<Item = (&DeviceRequest, &SubRequest)> {
        self.requests.iter().flat_map(|request| request.sub_requests.iter().map(move |sub| (request, sub)))
    }

    /// The most devices of a class that it can take, which is what a quota charges.
    pub fn most_of(&self, class: &str) -> i64 {
        let size = |it: &SubRequest| it.count.map_or(ResourceClaim::MOST_DEVICES as i64, i64::from);
        let largest = |it: &DeviceRequest| it.sub_requests.iter().filter(|it| it.class == class).map(size).max();
        self.requests.iter().filter_map(largest).sum()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DeviceRequest {
    pub name: Text,
    /// Those of `firstAvailable`, or else the one of `exactly`, under the request's own name.
    pub sub_requests: Vec<SubRequest>,
    pub is_first_available: bool,
    /// The extended resource that it stands for. A node that has some of that needs no device for it.
    pub resource: Option<Text>,
}

impl DeviceRequest {
    pub fn for_resource(name: Text, resource: &Text, class: &Text, count: u32) -> Self {
        let (class, selectors, tolerations) = (class.clone(), Vec::new(), Vec::new());
        let sub =
            SubRequest { name: name.clone(), class, selectors, count: Some(count), admin_access: false, tolerations };
        Self { name, sub_requests: vec![sub], is_first_available: false, resource: Some(resource.clone()) }
    }

    pub fn applies_on(&self, node: &Node) -> bool {
        self.resource.as_ref().and_then(|name| node.allocatable.get(name)).is_none_or(|amount| amount.is_zero())
    }

    /// As results and constraints name one of its subrequests.
    pub fn path_of(&self, sub: &SubRequest) -> Text {
        if self.is_first_available { arcstr::format!("{}/{}", self.name, sub.name) } else { self.name.clone() }
    }

    pub fn is_named(&self, sub: &SubRequest, name: &str) -> bool {
        let rest = name.strip_prefix(self.name.as_str());
        rest.is_some_and(|it| it.is_empty() || self.is_first_available && it.strip_prefix('/') == Some(&sub.name))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SubRequest {
    pub name: Text,
    pub class: Text,
    pub selectors: Vec<DeviceSelector>,
    /// `None` for all the devices that match.
    pub count: Option<u32>,
    pub admin_access: bool,
    pub tolerations: Vec<Toleration>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DeviceConstraint {
    /// Empty for all.
    pub requests: Vec<Text>,
    pub attribute: Text,
    /// `distinctAttribute`, as opposed to `matchAttribute`.
    pub is_distinct: bool,
}

impl DeviceConstraint {
    pub fn covers(&self, request: &DeviceRequest, sub: &SubRequest) -> bool {
        self.requests.is_empty() || self.requests.iter().any(|name| request.is_named(sub, name))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Allocation {
    pub devices: SmallVec<[AllocatedDevice; 1]>,
    pub nodes: AllocationNodes,
}

/// An allocation's `nodeSelector`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AllocationNodes {
    Named(Text),
    Selected(Vec<NodeTerm>),
    All,
}

impl Allocation {
    pub fn reaches(&self, node: &Node) -> bool {
        match &self.nodes {
            AllocationNodes::Named(name) => *name == node.name,
            AllocationNodes::Selected(terms) => terms.iter().any(|term| term.matches(node)),
            AllocationNodes::All => true,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AllocatedDevice {
    pub request: Text,
    pub driver: Text,
    pub pool: Text,
    pub device: Text,
    /// It does not make the device unavailable to others.
    pub admin_access: bool,
}

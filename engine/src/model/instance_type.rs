//! A type of machine, as a catalog lists it.

use super::{Labels, ResourceList, Taint, Text};

#[derive(Clone, Debug, Default)]
pub struct InstanceType {
    pub name: Text,
    /// The size that the cloud advertises, from which its formula gives a node.
    pub nominal: Option<NominalSize>,
    /// The amounts that the catalog states, which win over the formula's.
    pub allocatable: ResourceList,
    pub labels: Labels,
    pub taints: Vec<Taint>,
    /// The zones that the user has chosen for it; empty for any.
    pub zones: Vec<Text>,
    /// The regions and zones where the cloud has it; empty if that is not known.
    pub locations: Vec<(Text, Option<Text>)>,
    pub price: Price,
    /// The most that may be bought.
    pub max: Option<u32>,
    /// What the cloud lets it attach besides its boot disk.
    pub max_volumes: Option<u32>,
}

#[derive(Clone, Debug, Default)]
pub struct NominalSize {
    pub vcpus: u32,
    pub memory_mib: u32,
    /// How many GPUs or other accelerators it has, under the name of their resource.
    pub accelerators: Option<(Text, u32)>,
    pub accelerator_model: Option<Text>,
    /// On AWS, the network interfaces of its default card and the addresses of each.
    pub interfaces: Option<(u32, u32)>,
    pub max_pods: Option<u32>,
    /// Network interfaces take from the slots that volumes use.
    pub shares_slots: bool,
    pub shares_cores: bool,
    /// On AWS, what completes the labels `karpenter.k8s.aws/instance-KEY`.
    pub extra: Labels,
}

/// By the hour, or in any other unit that is the same for all.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Price {
    pub on_demand: Option<f64>,
    pub spot: Option<f64>,
}

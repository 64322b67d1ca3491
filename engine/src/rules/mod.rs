//! kube-scheduler's plugins: one type each, behind the [`Rule`] contract, and the one list of them.

pub mod claims;
mod contract;
mod domain_counts;
mod dynamic_resources;
mod image_locality;
mod inter_pod_affinity;
#[cfg(test)]
mod licence_seats;
mod list;
mod node_affinity;
mod node_declared_features;
mod node_ports;
mod node_resources_balanced_allocation;
mod node_resources_fit;
mod node_unschedulable;
mod node_volume_limits;
mod partition;
mod pod_topology_spread;
mod read_labels;
mod resource;
mod shared_gpus;
mod taint_toleration;
mod tally;
mod values;
mod volume_binding;
mod volume_restrictions;
mod volume_zone;

pub use contract::{Enabled, Rule, Scope};
pub use list::{RuleId, State, free, pre_enqueue, reserve};
pub use partition::{Part, Partition};
pub use pod_topology_spread::{Balance, PodTopologySpread, controller_selector};
pub use tally::{ByClass, ClassSet, ClassSums, Counter, Counters, MOST_CLASSES, Sizes, Standing, Tally};
pub use values::{Classes, Events, Footprint, Incoming, NodeInfo, Refusal, Reservation, Signature, Verdict};

//! Kubernetes facts as plain typed values, holding only what placement reads.
//!
//! Whatever many pods have in common sits behind an `Arc`, so a replica costs little more than its name.

mod affinity;
mod autoscaler_annotations;
mod container;
mod device;
mod device_selector;
mod failure_policy;
mod gang;
mod gpu;
mod instance_type;
mod key;
mod labels;
mod lifetime;
pub mod limits;
mod list;
mod manifest;
pub mod names;
mod node;
mod node_pool;
mod object;
mod operated;
mod packed;
mod pod;
mod pod_status;
mod policy;
mod profile;
mod quantity;
mod rare;
mod request;
mod resource_claim;
mod resources;
mod scaling;
mod security;
mod storage;
mod taint;
mod unshared;
mod version;
mod vertical_autoscaler;
mod workload;
mod workload_kind;

pub use affinity::*;
pub use autoscaler_annotations::*;
pub use container::*;
pub use device::*;
pub use device_selector::*;
pub use failure_policy::*;
pub use gang::*;
pub use gpu::*;
pub use instance_type::*;
pub use key::*;
pub use labels::*;
pub use lifetime::*;
pub use list::List;
pub use manifest::*;
pub use node::*;
pub use node_pool::*;
pub use object::*;
pub use operated::*;
pub use packed::{KeptText, Packer};
pub use pod::*;
pub use pod_status::*;
pub use policy::*;
pub use profile::*;
pub use quantity::*;
pub use rare::*;
pub use request::*;
pub use resource_claim::*;
pub use resources::*;
pub use scaling::*;
pub use security::*;
pub use storage::*;
pub use taint::*;
pub use unshared::*;
pub use version::*;
pub use vertical_autoscaler::*;
pub use workload::*;
pub use workload_kind::*;

/// A shared string, one word wide. Clones of one string compare by address.
pub type Text = arcstr::ArcStr;

/// An `Arc` without weak references, which is a word smaller.
pub use triomphe::Arc as Shared;

/// A pod's name, which is held inline up to 24 bytes.
pub type PodName = compact_str::CompactString;

/// Seconds since 1970.
pub type Timestamp = i64;

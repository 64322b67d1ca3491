//! What the API server's storage and the workload controllers do: apply objects, keep replicas, roll templates out.
//!
//! A [`World`] is a cluster together with the work that its controllers have not done yet. A [`Control`] does that
//! work in small steps (`manager` syncs the `controllers`, which write through `server`), and every operation is a
//! sequence of those steps. [`place`] is the simplest: it takes them all with no time between.

mod allocatable;
mod applied_pods;
mod apply;
mod backlog;
mod budget;
pub(crate) mod catalog;
mod claim_owners;
mod controllers;
mod deletion;
mod gangs;
mod hooks;
mod informer;
mod injected;
mod lookup;
mod manager;
mod node_template;
mod operators;
mod owners;
mod partial;
mod place;
mod queue;
pub(crate) mod read_ahead;
mod record;
mod release;
pub(crate) mod resource_claims;
mod revision;
mod server;
mod unplaced;
pub(crate) mod version;
mod work_queue;
mod world;

pub(crate) use allocatable::with_allocatable;
pub(crate) use budget::{budget_health, is_healthy, may_evict};
pub(crate) use controllers::{daemon_runs_on, desired_replicas};
pub(crate) use gangs::as_gang;
pub(crate) use lookup::{lookup, names_kind};
pub(crate) use manager::Control;
pub(crate) use node_template::{DaemonPods, NodeTemplate, Workers, is_per_node};
pub(crate) use owners::{
    Family, Mobility, autoscaler_of, controller_of, is_down, is_out_of_service, is_ready, is_top_level, mobility,
    owner_of, ready_replicas, replicas_of, workload_of,
};
pub(crate) use place::{PlaceOptions, Placement, place, place_watched};
pub(crate) use queue::skip_message;
pub(crate) use record::{PodRecord, Rollout, Status, WorkloadRecord};
pub(crate) use revision::same_template;
pub(crate) use world::World;

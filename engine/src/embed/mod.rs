//! A long-lived cluster for a scheduler that keeps its own loop. The C library is a thin border around this.
//!
//! Updates store objects as they come, and never expand, admit or place.

mod deciding;
mod error;
mod gangs;
mod node_id;
mod placing;
mod preempting;
mod reading;
mod uids;
mod watching;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ahash::AHashMap;
pub use deciding::{Choices, NO_SCORE, Preemption};
pub use error::{Error, Result};
pub use node_id::NodeId;
use uids::Uids;

use crate::cluster::{self, PodId, Snapshot};
use crate::control::version;
use crate::error::{Warning, Warnings};
use crate::input::Interner;
use crate::input::watch::Uid;
use crate::model::{Basis, KubernetesVersion, Pod, Seen, names};
use crate::options::options;
use crate::policy::Policy;
use crate::rules::Reservation;
use crate::runtime::Runtime;
use crate::schedule::Placer;

options! {
    /// How a [`LiveCluster`] works.
    pub struct LiveOptions {
        /// The most threads that one call may use. With 1, the default, none is started.
        threads: usize = 1,
        /// Breaks ties between nodes by a seeded draw, and not by name.
        seed: Option<u64>,
        /// The version to decide as, in place of 1.34. The nodes' own are not read.
        kubernetes: Option<KubernetesVersion>,
    }
}

/// A pod that is ready for any number of calls, on the cluster that compiled it and on that cluster's clones.
#[derive(Clone, Debug)]
pub struct CompiledPod {
    pod: Pod,
    uid: Uid,
    lineage: u64,
}

/// Those of the pods that were bound here and are not yet confirmed.
type Reservations = Arc<AHashMap<PodId, Vec<Reservation>>>;

/// A copy of a cluster that its owner keeps up to date, and asks where pods should go.
///
/// A call that fails leaves it as it was. A clone shares memory with it until either changes.
pub struct LiveCluster {
    placer: Placer,
    runtime: Runtime,
    /// What it has in common with its clones, and with no other cluster.
    lineage: u64,
    layout: u64,
    reservations: Reservations,
    pod_uids: Uids,
    node_uids: Uids,
    /// The layout, the reservations and the uids when each open transaction began.
    saved: Vec<(u64, Reservations, [Uids; 2])>,
    warnings: Warnings,
    /// Made when it is first wanted, which in most clones is never.
    interner: Option<Box<Interner>>,
    objects_interned: usize,
}

/// A number that no other call in this process returns.
fn unique() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(1, Relaxed) + 1
}

impl Default for LiveCluster {
    fn default() -> Self {
        Self::new(&LiveOptions::default())
    }
}

/// The present state, with no transaction open.
impl Clone for LiveCluster {
    fn clone(&self) -> Self {
        Self {
            placer: self.placer.fork(),
            runtime: self.runtime.clone(),
            reservations: self.reservations.clone(),
            pod_uids: self.pod_uids.clone(),
            node_uids: self.node_uids.clone(),
            saved: Vec::new(),
            warnings: self.warnings.clone(),
            interner: None,
            objects_interned: 0,
            ..*self
        }
    }
}

impl Drop for LiveCluster {
    fn drop(&mut self) {
        // A panic may have left the caches half changed.
        if !std::thread::panicking() {
            self.placer.end_fork();
        }
    }
}

impl std::fmt::Debug for LiveCluster {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("LiveCluster")
            .field("nodes", &self.node_count())
            .field("pods", &self.pod_count())
            .finish_non_exhaustive()
    }
}

impl LiveCluster {
    /// An empty cluster.
    pub fn new(options: &LiveOptions) -> Self {
        let mut live = Self::holding(Snapshot::default(), Warnings::default(), options);
        if let Some(version) = options.kubernetes {
            live.placer.set_kubernetes(version::known(version, Basis::Chosen, Seen::default(), &mut live.warnings));
        }
        live
    }

    pub(crate) fn holding(snapshot: Snapshot, warnings: Warnings, options: &LiveOptions) -> Self {
        let runtime = Runtime { seed: options.seed, threads: options.threads, ..Runtime::default() };
        let (reservations, pod_uids, node_uids, saved): (Arc<_>, _, _, _) = Default::default();
        let placer = Placer::new(snapshot, &runtime);
        Self {
            placer,
            runtime,
            lineage: unique(),
            layout: unique(),
            reservations,
            pod_uids,
            node_uids,
            saved,
            warnings,
            interner: None,
            objects_interned: 0,
        }
    }

    /// Chooses nodes by `policy` from now on, or with `None` by the profile's scores. Clones keep it.
    pub fn set_policy(&mut self, policy: impl Into<Option<Policy>>) {
        self.runtime.policy = policy.into();
        self.placer.set_policy(self.runtime.policy.clone());
    }

    pub(crate) fn parts(&self) -> (Snapshot, Warnings, Runtime) {
        (self.placer.snapshot(), self.warnings.clone(), self.runtime.clone())
    }

    /// The `NAMESPACE/NAME` of each pod that waits for a node, in the order that they came.
    pub fn pending(&self) -> Vec<String> {
        self.placer.pending().into_iter().map(|id| self.placer.pod(id).key().to_string()).collect()
    }

    /// What it has met that bears on placement and is not modelled.
    pub fn warnings(&self) -> impl Iterator<Item = &Warning> {
        self.warnings.iter()
    }

    /// How many nodes it has.
    pub fn node_count(&self) -> usize {
        self.placer.node_count()
    }

    /// How many pods it has, on a node or not.
    pub fn pod_count(&self) -> usize {
        self.placer.pod_count()
    }

    /// How many entries a bitmap or a column needs. Some slots may be empty.
    pub fn slots(&self) -> usize {
        self.placer.node_id_limit()
    }

    /// A number that differs whenever a slot has gained or lost a node.
    pub fn layout(&self) -> u64 {
        self.layout
    }

    /// The node in a slot, if there is one.
    pub fn node_in(&self, slot: usize) -> Option<NodeId> {
        let id = cluster::NodeId::from_index(slot);
        (slot < self.slots() && self.placer.get_node(id).is_some()).then(|| self.public(id))
    }

    /// The node of that name.
    pub fn find_node(&self, name: &str) -> Result<NodeId> {
        self.placer.find_node(name).map(|id| self.public(id)).ok_or_else(|| Error::NotFound(format!("node {name}")))
    }

    /// A node's name.
    pub fn node_name(&self, node: NodeId) -> Result<&str> {
        Ok(&self.placer.node(self.private(node)?).name)
    }

    /// The node that the pod `NAMESPACE/NAME` is on, if the cluster has that node.
    pub fn node_of(&self, key: &str) -> Result<Option<NodeId>> {
        Ok(self.placer.node_of(self.stored(key)?).map(|id| self.public(id)))
    }

    #[inline]
    fn public(&self, id: cluster::NodeId) -> NodeId {
        NodeId::from(self.placer.node_stamp(id) << NodeId::SLOT_BITS | id.index() as u64)
    }

    fn private(&self, node: NodeId) -> Result<cluster::NodeId> {
        (self.node_in(node.slot()) == Some(node))
            .then(|| cluster::NodeId::from_index(node.slot()))
            .ok_or(Error::StaleNode(node))
    }

    fn find_pod(&self, key: &str) -> Result<Option<PodId>> {
        let default = names::DEFAULT_NAMESPACE;
        let (namespace, name) = key.split_once('/').unwrap_or((&default, key));
        [namespace, name].into_iter().try_for_each(check_name)?;
        Ok(self.placer.find_pod(namespace, name))
    }

    fn stored(&self, key: &str) -> Result<PodId> {
        self.find_pod(key)?.ok_or_else(|| Error::NotFound(format!("pod {key}")))
    }
}

/// Names go back to the caller between slashes and on lines of their own.
#[inline]
fn check_name(name: &str) -> Result<()> {
    let is_fit = (1..=253).contains(&name.len()) && !name.bytes().any(|byte| byte == b'/' || byte.is_ascii_control());
    if is_fit { Ok(()) } else { Err(Error::BadName(name.chars().take(80).collect())) }
}

/// Transactions, which nest.
impl LiveCluster {
    /// Opens a transaction.
    pub fn begin(&mut self) {
        self.placer.begin();
        self.saved.push((self.layout, self.reservations.clone(), [self.pod_uids.clone(), self.node_uids.clone()]));
    }

    /// How many are open.
    pub fn open_transactions(&self) -> usize {
        self.saved.len()
    }

    /// Closes the innermost and keeps its changes, which an outer one can still roll back.
    pub fn commit(&mut self) -> Result<()> {
        self.saved.pop().ok_or(Error::NoTransaction)?;
        self.placer.commit();
        Ok(())
    }

    /// Closes the innermost and undoes its changes.
    pub fn rollback(&mut self) -> Result<()> {
        let (layout, reservations, uids) = self.saved.pop().ok_or(Error::NoTransaction)?;
        self.placer.rollback();
        (self.reservations, [self.pod_uids, self.node_uids]) = (reservations, uids);
        if layout != self.layout {
            self.layout = unique();
        }
        Ok(())
    }

    /// Does all of `work` or none of it.
    fn atomically<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.begin();
        let outcome = work(self);
        if outcome.is_ok() { self.commit() } else { self.rollback() }.and(outcome)
    }
}

//! From a cluster that never changes to one that does, and back.

use super::Cluster;
use crate::control::World;
use crate::embed::{LiveCluster, LiveOptions};
use crate::error::Result;

impl Cluster {
    /// A copy that changes in place, with this one's seed, policy and threads.
    ///
    /// The controllers take one turn first, so the pods that workloads lack are [pending](LiveCluster::pending) in it.
    pub fn live(&self) -> Result<LiveCluster> {
        let World { snapshot, warnings, .. } = self.world.with_pods_made(&self.runtime)?;
        let options = LiveOptions { threads: self.runtime.threads, seed: self.runtime.seed, ..LiveOptions::default() };
        let mut live = LiveCluster::holding(snapshot, warnings, &options);
        live.set_policy(self.runtime.policy.clone());
        Ok(live)
    }
}

impl LiveCluster {
    /// The cluster that a dump of the present state would give, with this one's seed and threads.
    pub fn freeze(&self) -> Result<Cluster> {
        let (mut held, mut empty) = (World::default(), Cluster::new());
        (held.snapshot, empty.world.warnings, empty.runtime) = self.parts();
        empty.changed(|world| world.apply_parts(vec![held.objects().collect()], &empty.runtime))
    }
}

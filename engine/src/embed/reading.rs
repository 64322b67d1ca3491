//! What is on the nodes.

use super::deciding::require;
use super::{CompiledPod, LiveCluster, NodeId, Result};
use crate::policy::{self, amounts};

impl LiveCluster {
    /// `cpu`, `memory`, `pods`, and then by name whatever else a node has or is asked for.
    pub fn resources(&self) -> Vec<String> {
        self.placer.resources().iter().map(ToString::to_string).collect()
    }

    /// Fills two columns by slot: what each node offers of a resource, and what its pods leave of that. They are in
    /// cores, bytes or units, and 0 for an empty slot and for a resource that the node lacks.
    pub fn resource(&self, name: &str, allocatable: &mut [f64], free: &mut [f64]) -> Result<()> {
        require("allocatable", allocatable.len(), self.slots())?;
        require("free", free.len(), self.slots())?;
        allocatable.fill(0.0);
        free.fill(0.0);
        for (id, _) in self.placer.nodes() {
            [allocatable[id.index()], free[id.index()]] = amounts(self.placer.usage(id), name);
        }
        Ok(())
    }

    /// The `NAMESPACE/NAME` of each pod that occupies a node, terminating ones included, in the order that they came.
    pub fn pods_on(&self, node: NodeId) -> Result<Vec<String>> {
        let mut pods = self.placer.pods_on(self.private(node)?).to_vec();
        pods.sort_by_key(|id| self.placer.sequence(*id));
        Ok(pods.into_iter().map(|id| self.placer.pod(id).key().to_string()).collect())
    }

    /// The pending pods that have no scheduling gates, as a queue would try them: by priority, then as they came.
    pub fn queue(&mut self) -> Result<Vec<CompiledPod>> {
        let mut pods = Vec::from_iter(self.placer.pending().into_iter().map(|id| self.placer.pod(id).clone()));
        pods.retain(|pod| pod.rules().scheduling_gates.is_empty());
        pods.sort_by_key(|pod| std::cmp::Reverse(pod.priority()));
        pods.into_iter().map(|pod| self.compiled(pod, 0)).collect()
    }
}

impl CompiledPod {
    /// Its name, labels and requests.
    pub fn describe(&self) -> policy::Pod {
        policy::Pod::new(&self.pod)
    }
}

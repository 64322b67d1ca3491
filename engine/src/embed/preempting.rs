//! Preemption for a caller who picks the node and evicts the victims.

use super::{Choices, CompiledPod, Error, LiveCluster, NodeId, Preemption, Result};

impl LiveCluster {
    /// Up to `count` nodes where evictions would make room, each with its victims, the least harmful first. Nodes that
    /// the pod fits as they are have no victims, and are not among them. Extra scores play no part.
    pub fn preemptions(&mut self, pod: &CompiledPod, choices: &Choices, count: usize) -> Result<Vec<Preemption>> {
        let (pod, offered) = (self.own(pod)?, self.offered(choices)?);
        let found = self.placer.preemptions(pod, offered.as_deref()).into_iter().take(count);
        let key = |id| self.placer.pod(id).key().to_string();
        Ok(found
            .map(|it| Preemption { node: self.public(it.node), victims: it.victims.into_iter().map(key).collect() })
            .collect())
    }

    /// Promises the waiting pod `NAMESPACE/NAME` room on a node, or with `None` takes that back. Pods of no higher
    /// priority must then leave it that room, and it tries the node first. Any update of the pod overrules it.
    pub fn nominate(&mut self, key: &str, node: Option<NodeId>) -> Result<()> {
        let (id, node) = (self.stored(key)?, node.map(|node| self.private(node)).transpose()?);
        if self.placer.pod(id).node.is_some() {
            return Err(Error::AlreadyBound(key.to_owned()));
        }
        let name = node.map(|node| self.placer.node(node).name.clone());
        self.placer.update_pod(id, |pod| _ = pod.status.nominate(name));
        Ok(())
    }
}

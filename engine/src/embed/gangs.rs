//! Placing several pods together or not at all.

use std::sync::Arc;

use super::{CompiledPod, LiveCluster, NodeId, Result};
use crate::model::{Key, Membership, Pod, TopologyRequest};

impl LiveCluster {
    /// Binds a replica of each pod under the name beside it, if at least `minimum` of them fit, and else none.
    /// With a `topology` label, all go to nodes with one value of it: the fullest such domain that holds them.
    ///
    /// The pods must be of one namespace. Whatever they themselves say of a gang is passed over. It never preempts.
    pub fn place_gang(
        &mut self,
        members: &[(&CompiledPod, &str)],
        minimum: usize,
        topology: Option<&str>,
    ) -> Result<Vec<Option<NodeId>>> {
        let pods = members.iter().map(|(pod, name)| self.replica(pod, name)).collect::<Result<Vec<_>>>()?;
        let mut names = ahash::AHashSet::new();
        if let Some(pod) = pods.iter().find(|pod| !names.insert(&pod.name) || pod.namespace() != pods[0].namespace()) {
            return Err(
                crate::Error::usage(format!("{} is listed twice, or is of another namespace", pod.key())).into()
            );
        }
        let (minimum, topology) = (u32::try_from(minimum).ok(), topology.map(|it| TopologyRequest::within(it.into())));
        self.placer.begin();
        let nodes = self.try_gang(&pods, Membership { minimum, topology, ..Membership::of("(gang)".into()) });
        self.placer.rollback();
        let nodes = self.placer.check_policy().map_err(Into::into).and(nodes)?;
        self.atomically(|live| {
            let bind = |((pod, node), (compiled, _)): ((Pod, Option<_>), &(&CompiledPod, &str))| {
                node.map(|node| live.assume(compiled, pod, node).map(|()| live.public(node))).transpose()
            };
            pods.into_iter().zip(nodes).zip(members).map(bind).collect()
        })
    }

    fn try_gang(&mut self, pods: &[Pod], membership: Membership) -> Result<Vec<Option<crate::cluster::NodeId>>> {
        let mut ids = Vec::new();
        for alike in pods.chunk_by(|one, next| Arc::ptr_eq(&one.template, &next.template)) {
            let template = Arc::new(alike[0].template.in_gang(membership.clone()));
            for pod in alike {
                ids.push(self.placer.put_pod(Pod { template: template.clone(), ..pod.clone() })?);
            }
        }
        if let Some(first) = pods.first() {
            self.placer.place_gang(&Key::new(first.namespace(), &membership.gang), &ids, false);
        }
        Ok(ids.into_iter().map(|id| self.placer.node_of(id)).collect())
    }
}

//! Any object that podfit reads.

use std::sync::Arc;

use super::*;

/// Names an object within its kind. The namespace is empty for a kind that has none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key {
    pub namespace: Text,
    pub name: Text,
}

impl Key {
    pub fn new(namespace: &Text, name: &Text) -> Self {
        Self { namespace: namespace.clone(), name: name.clone() }
    }

    pub fn global(name: &Text) -> Self {
        Self { namespace: Text::new(), name: name.clone() }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Object {
    Node(Arc<Node>),
    Pod(Pod),
    Workload(Arc<Workload>),
    Namespace(Arc<Namespace>),
    Service(Arc<Service>),
    Autoscaler(Arc<Autoscaler>),
    Budget(Arc<Budget>),
    PriorityClass(Arc<PriorityClass>),
    RuntimeClass(Arc<RuntimeClass>),
    LimitRange(Arc<LimitRange>),
    Quota(Arc<Quota>),
    Claim(Arc<Claim>),
    PersistentVolume(Arc<PersistentVolume>),
    StorageClass(Arc<StorageClass>),
    CsiNode(Arc<CsiNode>),
    CsiDriver(Arc<CsiDriver>),
    StorageCapacity(Arc<StorageCapacity>),
    VolumeAttachment(Arc<VolumeAttachment>),
    NodePool(Arc<NodePool>),
    NodeClass(Arc<NodeClass>),
    SchedulerConfig(Arc<SchedulerConfig>),
    KubeletConfig(Arc<KubeletConfig>),
}

//! Where a StorageClass can make a new volume, and which nodes reach it afterwards.

use super::limits::driver_of;
use crate::cluster::Snapshot;
use crate::model::{CsiDriver, CsiNode, Labels, Node, Quantity, StorageCapacity, StorageClass, Text, names};
use crate::rules::Reason;

pub fn check(snapshot: &Snapshot, class: &StorageClass, size: Quantity, node: &Node) -> Option<Reason> {
    let topologies = &class.allowed_topologies;
    let allowed = topologies.is_empty() || topologies.iter().any(|term| !term.is_empty() && term.matches(&node.labels));
    if !allowed || !provisions(class) {
        return Some(Reason::NoVolumeToBind);
    }
    let has_room = |capacity: &std::sync::Arc<StorageCapacity>| {
        capacity.class == class.name
            && capacity.largest.is_some_and(|largest| largest >= size)
            && capacity.node_topology.as_ref().is_some_and(|selector| selector.matches(&node.labels))
    };
    (tracks_capacity(snapshot, class) && !snapshot.all().any(has_room)).then_some(Reason::NoFreeStorage)
}

fn provisions(class: &StorageClass) -> bool {
    !matches!(class.provisioner.as_str(), "" | "kubernetes.io/no-provisioner")
}

fn tracks_capacity(snapshot: &Snapshot, class: &StorageClass) -> bool {
    snapshot.find::<CsiDriver>("", &class.provisioner).is_some_and(|driver| driver.storage_capacity)
}

/// The labels of the nodes that reach a volume made for `node`, or `None` if only that node is known to.
///
/// The node's CSINode names the keys. Without one a volume is taken to be zonal, unless its provisioner's name says
/// that it is local.
pub fn topology(snapshot: &Snapshot, class: &StorageClass, node: &Node) -> Option<Labels> {
    let labels = |keys: &[Text]| -> Option<Labels> {
        keys.iter().map(|key| Some((key.clone(), node.labels.get(key)?.clone()))).collect()
    };
    let driver = driver_of(&class.provisioner);
    let drivers = snapshot.find::<CsiNode>("", &node.name).map_or(&[][..], |known| &known.drivers);
    match drivers.iter().find(|known| known.name == driver) {
        Some(known) => labels(&known.topology_keys),
        None if ["local", "lvm", "hostpath"].iter().any(|word| driver.contains(word)) => None,
        None => labels(&[names::ZONE]),
    }
}

//! Where a StorageClass can make a new volume, and which nodes reach it afterwards.

use arcstr::literal;

use crate::cluster::{Snapshot, View};
use crate::kernels::Bits;
use crate::model::{CsiDriver, CsiNode, Labels, Node, Quantity, Selector, StorageCapacity, StorageClass, Text, names};
use crate::rules::claims::driver_of;
use crate::rules::node_affinity::meeting;

pub const NO_VOLUME: Text = literal!("node(s) didn't find available persistent volumes to bind");

/// Why no such volume can be made for the node, if none can.
pub fn check(snapshot: &Snapshot, class: &StorageClass, size: Quantity, node: &Node) -> Option<Text> {
    let topologies = &class.allowed_topologies;
    let allowed = topologies.is_empty() || topologies.iter().any(|term| !term.is_empty() && term.matches(&node.labels));
    if !allowed || !provisions(class) {
        return Some(NO_VOLUME);
    }
    let is_here = |selector: &Selector| selector.matches(&node.labels);
    (tracks_capacity(snapshot, class) && !with_room(snapshot, class, size).any(is_here))
        .then_some(literal!("node(s) did not have enough free storage"))
}

/// Keeps those of `rows` that pass `check`.
pub fn keep_passing(view: View, class: &StorageClass, size: Quantity, rows: &mut Bits) {
    let mut keep_any = |selectors: &mut dyn Iterator<Item = &Selector>| {
        let mut found = view.no_rows();
        selectors.for_each(|selector| found |= &meeting(view, &selector.requirements));
        *rows &= &found;
    };
    if !provisions(class) {
        return rows.clear();
    }
    if !class.allowed_topologies.is_empty() {
        keep_any(&mut class.allowed_topologies.iter().filter(|term| !term.is_empty()));
    }
    if tracks_capacity(view.snapshot, class) {
        keep_any(&mut with_room(view.snapshot, class, size));
    }
}

/// Whether every node passes `check`.
pub fn is_anywhere(snapshot: &Snapshot, class: &StorageClass) -> bool {
    provisions(class) && class.allowed_topologies.is_empty() && !tracks_capacity(snapshot, class)
}

/// That of the pool which such a volume would come from. kube-scheduler takes any, and this the first by name.
pub fn capacity(snapshot: &Snapshot, class: &StorageClass, size: Quantity, node: &Node) -> Option<Quantity> {
    let is_here = |pool: &&StorageCapacity| pool.node_topology.as_ref().is_some_and(|it| it.matches(&node.labels));
    let pools = tracks_capacity(snapshot, class).then(|| pools_with_room(snapshot, class, size))?;
    pools.filter(is_here).min_by_key(|pool| (&pool.namespace, &pool.name))?.capacity
}

fn pools_with_room<'a>(
    snapshot: &'a Snapshot,
    class: &'a StorageClass,
    size: Quantity,
) -> impl Iterator<Item = &'a StorageCapacity> {
    snapshot
        .all::<StorageCapacity>()
        .map(|pool| &**pool)
        .filter(move |it| it.class == class.name && it.largest >= Some(size))
}

/// What selects the nodes of each pool of the class that has room for such a volume.
fn with_room<'a>(
    snapshot: &'a Snapshot,
    class: &'a StorageClass,
    size: Quantity,
) -> impl Iterator<Item = &'a Selector> {
    pools_with_room(snapshot, class, size).filter_map(|pool| pool.node_topology.as_ref())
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

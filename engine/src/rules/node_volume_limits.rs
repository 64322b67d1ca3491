//! A node attaches only so many volumes of each CSI driver.

use std::hash::Hash;

use arcstr::literal;
use smallvec::SmallVec;

use super::claims::{self, claim_name, class_of, disks_of, driver_of};
use super::contract::{Enabled, Rule, Scope};
use super::partition::Partition;
use super::values::{Events, Footprint, Incoming, NodeInfo, Refusal, Verdict};
use crate::cluster::{NodeId, ResourceColumns, Snapshot, View};
use crate::model::{
    Claim, CsiDriver, CsiNode, CsiNodeDriver, MIGRATED, Node, PersistentVolume, Plugin, Pod, Text, VolumeAttachment,
};

/// Before a driver's name, as Kubernetes once named the resource.
const SLOTS: &str = "attachable-volumes-csi-";

/// One volume, as its driver knows it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Attachment {
    driver: Text,
    handle: Handle,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Handle {
    Known(Text),
    /// The namespace and name of a claim that has no volume yet.
    Future(Text, Text),
}

/// The distinct volumes of a pod, sorted by driver.
#[derive(Clone)]
pub struct NodeVolumeLimits(SmallVec<[Attachment; 2]>);

impl Rule for NodeVolumeLimits {
    const ENABLED: Enabled = Enabled::By(Plugin::NodeVolumeLimits);
    const SCOPE: Scope = Scope::Cluster;
    const ALLOWS_BATCHES: bool = true;

    fn key<'a>(incoming: &Incoming<'a>) -> impl Hash + PartialEq + use<'a> {
        claims::key(incoming.pod)
    }

    fn prepare(_: View, &Incoming { snapshot, pod, .. }: &Incoming) -> Result<Option<Self>, Text> {
        let is_limited = || {
            snapshot.count::<CsiNode>() > 0
                || snapshot.switches().allocatable_limits_volumes
                || snapshot.all::<CsiDriver>().any(|driver| is_required(snapshot, &driver.name))
        };
        Ok((pod.spec().outside_volumes() > 0)
            .then(|| if is_limited() { Self::of(snapshot, pod) } else { Self(SmallVec::new()) }))
    }

    fn filters(&self) -> bool {
        !self.0.is_empty()
    }

    fn check(&self, node: &NodeInfo) -> Verdict {
        let snapshot = node.view.snapshot;
        let is_missing =
            |driver: &&Text| is_required(snapshot, driver) && installed(snapshot, node.node(), driver).is_none();
        if let Some(driver) = self.by_driver().map(|own| &own[0].driver).find(is_missing) {
            return Err(Refusal::unschedulable(arcstr::format!("{driver} CSI driver is not installed on the node")));
        }
        let exceeds = |own: &[Attachment]| {
            let driver = &own[0].driver;
            let Some(limit) = attach_limit(snapshot, node.node(), driver) else { return false };
            let (in_use, idle) = attached(snapshot, node.node(), driver, node.pods());
            let new = own.iter().filter(|volume| in_use.binary_search(volume).is_err()).count();
            new > 0 && in_use.len() + idle + new > limit
        };
        // The column counts every volume against the lowest limit, and spares most nodes a look at each of their pods.
        let is_roomy =
            node.added.is_empty() && node.view.table.columns().attachments.free[node.row] >= self.0.len() as f32;
        if !is_roomy && self.by_driver().any(exceeds) {
            return Err(Refusal::unschedulable(literal!("node(s) exceed max volume count")));
        }
        Ok(())
    }

    fn holds_after(&self, view: View, row: usize, pods: usize) -> bool {
        view.table.columns().attachments.free[row] >= ((pods + 1) * self.0.len()) as f32
    }

    fn wakes_on(incoming: &Incoming, events: &mut Events) {
        if claims::wakes_on(incoming.pod, events) {
            events.object::<CsiDriver>();
            events.object::<CsiNode>();
            events.object::<VolumeAttachment>();
        }
    }

    /// A volume that other pods use too may be attached already, so it is not counted.
    fn footprint(&Incoming { snapshot, pod, .. }: &Incoming, footprint: &mut Footprint) {
        let names = pod.spec().volumes.iter().filter_map(|volume| claim_name(pod, volume));
        let own = names.filter(|name| !snapshot.is_claim_shared(pod.namespace(), name));
        let volumes = Self::distinct(own.filter_map(|name| of_claim(snapshot, snapshot.find(pod.namespace(), &name)?)));
        let slots = volumes.by_driver().map(|own| (arcstr::format!("{SLOTS}{}", own[0].driver), own.len() as i64));
        footprint.slots.extend(slots);
    }

    fn free_slots(snapshot: &Snapshot, node: NodeId, name: &str) -> Option<i64> {
        let (driver, held) = (name.strip_prefix(SLOTS)?, snapshot.node(node));
        let Some(limit) = attach_limit(snapshot, held, driver) else { return Some(i32::MAX.into()) };
        let (in_use, _) =
            attached(snapshot, held, &driver.into(), snapshot.pods_on(node).iter().map(|id| snapshot.pod(*id)));
        Some(limit as i64 - in_use.len() as i64)
    }

    /// A row passes if it has room even when all its volumes are of one driver and none is shared.
    fn partition(&self, view: View, partition: &mut Partition) {
        let (columns, count) = (view.table.columns(), self.0.len());
        let rows = if count <= ResourceColumns::FEW_VOLUMES { &columns.nearly_attached } else { view.table.present() };
        rows.iter()
            .filter(|row| columns.attachments.free[*row] < count as f32)
            .for_each(|row| partition.set_apart(row));
        for driver in self.by_driver().map(|own| &own[0].driver).filter(|driver| is_required(view.snapshot, driver)) {
            let has_it = |row: &usize| installed(view.snapshot, view.table.node(*row), driver).is_some();
            partition.split_by(&view.rows(view.table.present().iter().filter(has_it)));
        }
    }
}

impl NodeVolumeLimits {
    fn of(snapshot: &Snapshot, pod: &Pod) -> Self {
        Self::distinct(attachments_of(snapshot, pod))
    }

    fn distinct(volumes: impl Iterator<Item = Attachment>) -> Self {
        let mut all: SmallVec<_> = volumes.collect();
        all.sort_unstable();
        all.dedup();
        Self(all)
    }

    fn by_driver(&self) -> impl Iterator<Item = &[Attachment]> {
        self.0.chunk_by(|one, next| one.driver == next.driver)
    }
}

fn is_required(snapshot: &Snapshot, driver: &str) -> bool {
    snapshot.switches().volume_limit_scaling
        && snapshot.find::<CsiDriver>("", driver).is_some_and(|it| it.is_required_on_node)
}

fn installed<'a>(snapshot: &'a Snapshot, node: &Node, driver: &str) -> Option<&'a CsiNodeDriver> {
    snapshot.find::<CsiNode>("", &node.name)?.drivers.iter().find(|known| known.name == driver)
}

fn attach_limit(snapshot: &Snapshot, node: &Node, driver: &str) -> Option<usize> {
    // From 40 bytes on, a driver's name is cut to 23 there, and followed by a hash of 16.
    let is_own = |name: &str| {
        if driver.len() < 40 { name == driver } else { name.len() == 39 && name.get(..23) == driver.get(..23) }
    };
    let allocatable = || node.attach_limits().find(|(name, _)| is_own(name)).map(|(_, limit)| limit);
    let stated = installed(snapshot, node, driver).and_then(|it| it.attach_limit);
    stated.or_else(|| snapshot.switches().allocatable_limits_volumes.then(allocatable)?).map(|limit| limit as usize)
}

/// The driver's volumes that `pods` use, sorted, and how many others are still attached to the node.
fn attached<'a>(
    snapshot: &Snapshot,
    node: &Node,
    driver: &Text,
    pods: impl Iterator<Item = &'a Pod>,
) -> (Vec<Attachment>, usize) {
    let distinct = |mut volumes: Vec<Attachment>| {
        volumes.retain(|volume| volume.driver == *driver);
        volumes.sort_unstable();
        volumes.dedup();
        volumes
    };
    let in_use = distinct(pods.flat_map(|pod| attachments_of(snapshot, pod)).collect());
    let recorded = snapshot.children_of::<VolumeAttachment>("", &node.name).filter_map(|attachment| {
        let (_, handle) = snapshot.find::<PersistentVolume>("", attachment.volume.as_ref()?)?.csi.clone()?;
        Some(Attachment { driver: attachment.attacher.clone(), handle: Handle::Known(handle) })
    });
    let is_idle =
        |volume: &Attachment| snapshot.switches().counts_volume_attachments && in_use.binary_search(volume).is_err();
    let idle = distinct(recorded.filter(is_idle).collect()).len();
    (in_use, idle)
}

fn attachments_of(snapshot: &Snapshot, pod: &Pod) -> impl Iterator<Item = Attachment> {
    let names = pod.spec().volumes.iter().filter_map(|volume| claim_name(pod, volume));
    let claimed = names.filter_map(|name| of_claim(snapshot, snapshot.find(pod.namespace(), &name)?));
    claimed.chain(disks_of(pod).filter_map(|disk| {
        let (.., driver) = MIGRATED.into_iter().find(|(kind, ..)| *kind == disk.kind)?;
        Some(Attachment { driver, handle: Handle::Known(disk.handle()) })
    }))
}

fn of_claim(snapshot: &Snapshot, claim: &std::sync::Arc<Claim>) -> Option<Attachment> {
    match claim.volume_name.as_ref().and_then(|name| snapshot.find::<PersistentVolume>("", name)) {
        Some(volume) => volume.csi.clone().map(|(driver, handle)| Attachment { driver, handle: Handle::Known(handle) }),
        None => class_of(snapshot, claim).map(|class| Attachment {
            driver: driver_of(&class.provisioner),
            handle: Handle::Future(claim.namespace.clone(), claim.name.clone()),
        }),
    }
}

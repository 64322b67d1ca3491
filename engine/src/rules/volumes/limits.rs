//! NodeVolumeLimits: a node attaches only so many volumes of each CSI driver.

use std::sync::OnceLock;

use smallvec::SmallVec;

use super::claims::{claim_name, class_of};
use super::restrictions::disks_of;
use crate::cluster::{Snapshot, View};
use crate::kernels::Bits;
use crate::model::{Claim, CsiNode, MIGRATED, Node, PersistentVolume, Pod, Text, VolumeAttachment};
use crate::rules::Reason;

/// One volume, as its driver knows it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Attachment {
    pub driver: Text,
    handle: Handle,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Handle {
    Known(Text),
    /// The namespace and name of a claim that has no volume yet.
    Future(Text, Text),
}

/// The distinct volumes of a pod, sorted by driver.
#[derive(Default)]
pub struct Attachments(pub SmallVec<[Attachment; 2]>);

/// For each row, its lowest attach limit less its recorded attachments. It is filled when first needed.
#[derive(Default)]
pub struct AttachSlots(OnceLock<Vec<usize>>);

impl AttachSlots {
    fn get(&self, view: View) -> &[usize] {
        let of_row = |row| {
            let name = &view.table.node(row).name;
            let drivers = view.snapshot.find::<CsiNode>("", name).map_or(&[][..], |known| &known.drivers);
            let lowest = drivers.iter().filter_map(|it| it.attach_limit).min().map_or(usize::MAX, |it| it as usize);
            lowest.saturating_sub(view.snapshot.children_of::<VolumeAttachment>("", name).count())
        };
        self.0.get_or_init(|| (0..view.table.len()).map(of_row).collect())
    }
}

impl Attachments {
    /// Drops the rows that have room even if all their volumes are of one driver and none is shared.
    pub fn keep_doubtful(&self, view: View, slots: &AttachSlots, rows: &mut Bits) {
        if self.0.is_empty() {
            return rows.clear();
        }
        let slots = slots.get(view);
        rows.retain(|row| view.usage(row).volumes + self.0.len() > slots[row]);
    }

    pub(super) fn of(snapshot: &Snapshot, pod: &Pod) -> Self {
        if snapshot.count::<CsiNode>() == 0 {
            return Self::default();
        }
        let mut all: SmallVec<_> = attachments_of(snapshot, pod).collect();
        all.sort_unstable();
        all.dedup();
        Self(all)
    }

    pub fn check<'a>(
        &self,
        snapshot: &Snapshot,
        node: &Node,
        neighbours: impl Iterator<Item = &'a Pod> + Clone,
    ) -> Option<Reason> {
        let exceeds = |own: &[Attachment]| {
            let driver = &own[0].driver;
            let Some(limit) = attach_limit(snapshot, node, driver) else { return false };
            let (in_use, idle) = attached(snapshot, node, driver, neighbours.clone());
            let new = own.iter().filter(|volume| in_use.binary_search(volume).is_err()).count();
            new > 0 && in_use.len() + idle + new > limit
        };
        self.0.chunk_by(|one, next| one.driver == next.driver).any(exceeds).then_some(Reason::AttachLimit)
    }
}

fn attach_limit(snapshot: &Snapshot, node: &Node, driver: &str) -> Option<usize> {
    let drivers = &snapshot.find::<CsiNode>("", &node.name)?.drivers;
    drivers.iter().find(|known| known.name == driver)?.attach_limit.map(|limit| limit as usize)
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
    let idle = distinct(recorded.filter(|volume| in_use.binary_search(volume).is_err()).collect()).len();
    (in_use, idle)
}

/// The CSI driver that serves a StorageClass's provisioner.
pub(super) fn driver_of(provisioner: &Text) -> Text {
    let migrated = MIGRATED.into_iter().find(|(_, in_tree, _)| provisioner == in_tree);
    migrated.map_or_else(|| provisioner.clone(), |(.., driver)| driver)
}

fn attachments_of(snapshot: &Snapshot, pod: &Pod) -> impl Iterator<Item = Attachment> {
    let names = pod.spec().volumes.iter().filter_map(|volume| claim_name(pod, volume));
    let claimed = names.filter_map(|name| of_claim(snapshot, snapshot.find(pod.namespace(), &name)?));
    claimed.chain(disks_of(pod).filter_map(|disk| {
        let (.., driver) = MIGRATED.into_iter().find(|(kind, ..)| *kind == disk.kind)?;
        Some(Attachment { driver, handle: Handle::Known(disk.id.clone()) })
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

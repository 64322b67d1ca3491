//! VolumeRestrictions: inline disks that one node cannot mount twice, and claims that only one pod may use.

use super::claims::Use;
use crate::cluster::{PodId, Snapshot};
use crate::model::{AccessMode, Disk, DiskKind, Pod, Text, VolumeSource};
use crate::rules::Reason;

pub struct Restrictions {
    pub disks: Vec<Disk>,
    namespace: Text,
    /// The names of the pod's ReadWriteOncePod claims.
    exclusive: Vec<Text>,
    /// How many of those a placed pod uses.
    pub taken: usize,
}

impl Restrictions {
    pub(super) fn of(snapshot: &Snapshot, pod: &Pod, claims: &[Use]) -> Self {
        let is_exclusive = |it: &&Use| it.named && it.claim.access_modes.contains(&AccessMode::ReadWriteOncePod);
        let mut exclusive: Vec<Text> = claims.iter().filter(is_exclusive).map(|it| it.claim.name.clone()).collect();
        exclusive.sort_unstable();
        exclusive.dedup();
        let is_taken = |claim: &&Text| {
            snapshot.pods_using_claim(pod.namespace(), claim).into_iter().any(|user| snapshot.node_of(user).is_some())
        };
        let taken = exclusive.iter().filter(is_taken).count();
        Self { disks: disks_of(pod).cloned().collect(), namespace: pod.namespace().clone(), exclusive, taken }
    }

    /// Whether any node can fail `check` as things stand.
    pub fn may_refuse(&self) -> bool {
        !self.disks.is_empty() || self.taken > 0
    }

    pub fn check<'a>(
        &self,
        snapshot: &Snapshot,
        neighbours: impl Iterator<Item = &'a Pod>,
        gone: &[PodId],
        nominated: &[PodId],
    ) -> Option<Reason> {
        let clashes = |held: &Disk| self.disks.iter().any(|disk| clash(disk, held));
        if !self.disks.is_empty() && neighbours.flat_map(disks_of).any(clashes) {
            return Some(Reason::DiskConflict);
        }
        let uses = |pods: &[PodId]| pods.iter().map(|pod| self.exclusive_uses(snapshot.pod(*pod))).sum::<usize>();
        (!self.exclusive.is_empty() && self.taken + uses(nominated) > uses(gone)).then_some(Reason::ClaimInUse)
    }

    fn exclusive_uses(&self, pod: &Pod) -> usize {
        let volumes = pod.spec().volumes.iter().filter(|_| *pod.namespace() == self.namespace);
        volumes.filter(|it| matches!(&it.source, VolumeSource::Claim(name) if self.exclusive.contains(name))).count()
    }
}

pub(super) fn disks_of(pod: &Pod) -> impl Iterator<Item = &Disk> {
    pod.spec().volumes.iter().filter_map(|volume| match &volume.source {
        VolumeSource::Disk(disk) => Some(&**disk),
        _ => None,
    })
}

fn clash(one: &Disk, other: &Disk) -> bool {
    let written = !(one.read_only && other.read_only);
    (one.kind, &one.id) == (other.kind, &other.id)
        && match one.kind {
            DiskKind::AwsElasticBlockStore => true,
            DiskKind::GcePersistentDisk | DiskKind::Iscsi => written,
            DiskKind::Rbd => written && one.monitors.iter().any(|monitor| other.monitors.contains(monitor)),
            DiskKind::AzureDisk | DiskKind::Cinder => false,
        }
}

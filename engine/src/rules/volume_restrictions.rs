//! Inline disks that one node cannot mount twice, and claims that only one pod may use.

use std::hash::Hash;

use arcstr::literal;

use super::claims::{self, Claims, Use, disks_of};
use super::contract::{Enabled, Rule, Scope};
use super::partition::Partition;
use super::values::{Events, Footprint, Incoming, NodeInfo, Refusal, Verdict};
use crate::cluster::View;
use crate::model::{AccessMode, Disk, DiskKind, Plugin, Pod, Text, VolumeSource};

#[derive(Clone)]
pub struct VolumeRestrictions {
    disks: Vec<Disk>,
    namespace: Text,
    /// The names of the pod's ReadWriteOncePod claims, and how many of them a placed pod uses.
    exclusive: Vec<Text>,
    taken: i64,
}

impl Rule for VolumeRestrictions {
    const ENABLED: Enabled = Enabled::By(Plugin::VolumeRestrictions);
    const SCOPE: Scope = Scope::Cluster;
    const ALLOWS_BATCHES: bool = true;

    fn key<'a>(incoming: &Incoming<'a>) -> impl Hash + PartialEq + use<'a> {
        claims::key(incoming.pod)
    }

    fn prepare(_: View, incoming @ &Incoming { snapshot, pod, .. }: &Incoming) -> Result<Option<Self>, Text> {
        let Some(Claims { uses, missing, .. }) = Claims::of(snapshot, pod) else { return Ok(None) };
        claims::pre_filter(incoming, Plugin::VolumeRestrictions, missing)?;
        let is_exclusive = |it: &&Use| it.named && it.claim.access_modes.contains(&AccessMode::ReadWriteOncePod);
        let mut exclusive: Vec<Text> = uses.iter().filter(is_exclusive).map(|it| it.claim.name.clone()).collect();
        exclusive.sort_unstable();
        exclusive.dedup();
        let is_taken = |claim: &&Text| {
            snapshot.pods_using_claim(pod.namespace(), claim).into_iter().any(|user| snapshot.node_of(user).is_some())
        };
        let taken = exclusive.iter().filter(is_taken).count() as i64;
        Ok(Some(Self { disks: disks_of(pod).cloned().collect(), namespace: pod.namespace().clone(), exclusive, taken }))
    }

    fn filters(&self) -> bool {
        !(self.disks.is_empty() && self.exclusive.is_empty())
    }

    fn check(&self, node: &NodeInfo) -> Verdict {
        if self.disks.iter().any(|disk| node.pods().flat_map(disks_of).any(|held| clash(disk, held))) {
            return Err(Refusal::unschedulable(literal!("node(s) had no available disk")));
        }
        if self.taken + node.differences().map(|(pod, sign)| sign * self.exclusive_uses(pod)).sum::<i64>() > 0 {
            return Err(Refusal::unschedulable(match node.view.snapshot.switches().says_claim_has_same_name {
                true => literal!(
                    "node has pod using PersistentVolumeClaim with the same name and ReadWriteOncePod access mode"
                ),
                false => literal!(
                    "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use by another pod"
                ),
            }));
        }
        Ok(())
    }

    fn holds_after(&self, _: View, _: usize, _: usize) -> bool {
        self.disks.is_empty()
    }

    fn wakes_on(incoming: &Incoming, events: &mut Events) {
        claims::wakes_on(incoming.pod, events);
    }

    fn footprint(incoming: &Incoming, footprint: &mut Footprint) {
        footprint.is_one_per_node |= disks_of(incoming.pod).any(|disk| clash(disk, disk));
    }

    fn partition(&self, _: View, partition: &mut Partition) {
        if !self.disks.is_empty() {
            partition.set_all_apart();
        }
    }
}

impl VolumeRestrictions {
    fn exclusive_uses(&self, pod: &Pod) -> i64 {
        let volumes = pod.spec().volumes.iter().filter(|_| *pod.namespace() == self.namespace);
        volumes.filter(|it| matches!(&it.source, VolumeSource::Claim(name) if self.exclusive.contains(name))).count()
            as i64
    }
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

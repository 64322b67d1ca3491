//! The four volume plugins, which share one reading of a pod's claims.

mod binding;
mod claims;
mod limits;
mod provisioning;
mod restrictions;
mod zone;

pub use claims::{claim_name, warn};

use super::Refusal;
use crate::cluster::{Draft, NodeId, PodId, Snapshot, View};
use crate::kernels::Bits;
use crate::model::{Plugin, Pod, Profile, Text, VolumeSource};
use binding::Binding;
use limits::Attachments;
use restrictions::Restrictions;
use zone::Zones;

/// What a pod's volumes ask of a node. It holds until claims, volumes or the pods that use them change.
pub struct VolumeNeeds {
    pub restrictions: Restrictions,
    pub attachments: Attachments,
    pub binding: Binding,
    pub zones: Zones,
}

impl VolumeNeeds {
    /// `None` if no volume bears on placement. The error is the message of the PreFilter that refuses the pod.
    #[inline]
    pub fn of(snapshot: &Snapshot, profile: &Profile, pod: &Pod) -> Result<Option<Box<Self>>, Text> {
        if pod.spec().volumes.iter().all(|volume| matches!(volume.source, VolumeSource::EmptyDir { .. })) {
            return Ok(None);
        }
        let claims = claims::resolve(snapshot, profile, pod)?;
        Ok(Some(Box::new(Self {
            restrictions: Restrictions::of(snapshot, pod, &claims),
            attachments: Attachments::of(snapshot, pod),
            binding: Binding::of(snapshot, &claims),
            zones: Zones::of(&claims),
        })))
    }

    /// One plugin's verdict on a node, as if the pods `gone` had left it and those `nominated` had come.
    pub fn check(
        &self,
        snapshot: &Snapshot,
        plugin: Plugin,
        node: NodeId,
        gone: &[PodId],
        nominated: &[PodId],
    ) -> Refusal {
        let staying = snapshot.pods_on(node).iter().filter(|pod| !gone.contains(pod));
        let neighbours = staying.chain(nominated).map(|pod| snapshot.pod(*pod));
        match plugin {
            Plugin::VolumeRestrictions => self.restrictions.check(snapshot, neighbours, gone, nominated).into(),
            Plugin::NodeVolumeLimits => self.attachments.check(snapshot, snapshot.node(node), neighbours).into(),
            Plugin::VolumeBinding => self.binding.check(snapshot, snapshot.node(node)),
            Plugin::VolumeZone => self.zones.check(snapshot.node(node)).into(),
            _ => Refusal::default(),
        }
    }

    /// Drops from `rows` those that a volume plugin of the profile refuses.
    pub fn keep_reaching(&self, view: View, profile: &Profile, rows: &mut Bits) {
        for plugin in profile.filters.iter().filter(|plugin| plugin.reads_volumes()) {
            rows.retain(|row| self.check(view.snapshot, *plugin, view.table.id(row), &[], &[]).passes());
        }
    }

    /// Binds the pod's waiting claims to volumes that `node` can reach, or provisions them there.
    pub fn reserve(&self, draft: &mut Draft, node: NodeId) {
        self.binding.reserve(draft, node);
    }
}

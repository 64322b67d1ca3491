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
use crate::model::{Plugin, Pod, Profile, Text};
use binding::Binding;
pub use limits::AttachSlots;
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
        if pod.spec().outside_volumes() == 0 {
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

    /// Those of `rows` that a plugin refuses. Set algebra clears most of them, and `check` judges the rest.
    pub fn refused(&self, view: View, plugin: Plugin, slots: &AttachSlots, rows: &Bits) -> Bits {
        let mut doubtful = rows.clone();
        match plugin {
            Plugin::VolumeRestrictions if self.restrictions.may_refuse() => {}
            Plugin::NodeVolumeLimits => self.attachments.keep_doubtful(view, slots, &mut doubtful),
            Plugin::VolumeBinding => {
                let reaching = self.binding.reaching(view);
                doubtful &= &reaching;
                doubtful -= &self.binding.provisionable(view);
                doubtful.retain(|row| !self.check(view.snapshot, plugin, view.table.id(row), &[], &[]).passes());
                doubtful |= &rows.without(&reaching);
                return doubtful;
            }
            Plugin::VolumeZone => return rows.without(&self.zones.reaching(view)),
            _ => doubtful.clear(),
        }
        doubtful.retain(|row| !self.check(view.snapshot, plugin, view.table.id(row), &[], &[]).passes());
        doubtful
    }

    /// Binds the pod's waiting claims to volumes that `node` can reach, or provisions them there.
    pub fn reserve(&self, draft: &mut Draft, node: NodeId) {
        self.binding.reserve(draft, node);
    }
}

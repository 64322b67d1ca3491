//! Why a node refuses a pod, as compact values that become text only for a reader.

use smallvec::SmallVec;

use crate::model::{Request, Text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Reason {
    /// The pod names its nodes, and this is not one of them.
    NotNamed,
    Cordoned,
    Taints,
    EnforcedAffinity,
    NodeAffinity,
    Ports,
    TooManyPods,
    /// The resource at this position of `Request::iter`.
    Insufficient(u32),
    DiskConflict,
    ClaimInUse,
    AttachLimit,
    VolumeAffinity,
    NoVolumeToBind,
    NoFreeStorage,
    VolumeMissing,
    VolumeZone,
    SpreadLabel,
    Spread,
    PodAffinity,
    PodAntiAffinity,
    ExistingAntiAffinity,
    /// These two appear only in the account of a failed preemption.
    PreemptionUnhelpful,
    NoVictims,
}

impl Reason {
    /// kube-scheduler's words.
    pub fn text(self, request: &Request) -> Text {
        use arcstr::literal;
        match self {
            Self::NotNamed => literal!("node(s) didn't satisfy plugin(s) [NodeAffinity]"),
            Self::Cordoned => literal!("node(s) were unschedulable"),
            Self::Taints => literal!("node(s) had untolerated taint(s)"),
            Self::EnforcedAffinity => literal!("node(s) didn't match scheduler-enforced node affinity"),
            Self::NodeAffinity => literal!("node(s) didn't match Pod's node affinity/selector"),
            Self::Ports => literal!("node(s) didn't have free ports for the requested pod ports"),
            Self::TooManyPods => literal!("Too many pods"),
            Self::Insufficient(0) => literal!("Insufficient cpu"),
            Self::Insufficient(1) => literal!("Insufficient memory"),
            Self::Insufficient(index) => arcstr::format!("Insufficient {}", request.others[index as usize - 2].0),
            Self::DiskConflict => literal!("node(s) had no available disk"),
            Self::ClaimInUse => literal!(
                "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use by another pod"
            ),
            Self::AttachLimit => literal!("node(s) exceed max volume count"),
            Self::VolumeAffinity => literal!("node(s) didn't match PersistentVolume's node affinity"),
            Self::NoVolumeToBind => literal!("node(s) didn't find available persistent volumes to bind"),
            Self::NoFreeStorage => literal!("node(s) did not have enough free storage"),
            Self::VolumeMissing => {
                literal!("node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)")
            }
            Self::VolumeZone => literal!("node(s) had no available volume zone"),
            Self::SpreadLabel => {
                literal!("node(s) didn't match pod topology spread constraints (missing required label)")
            }
            Self::Spread => literal!("node(s) didn't match pod topology spread constraints"),
            Self::PodAffinity => literal!("node(s) didn't match pod affinity rules"),
            Self::PodAntiAffinity => literal!("node(s) didn't match pod anti-affinity rules"),
            Self::ExistingAntiAffinity => literal!("node(s) didn't satisfy existing pods anti-affinity rules"),
            Self::PreemptionUnhelpful => literal!("Preemption is not helpful for scheduling"),
            Self::NoVictims => literal!("No preemption victims found for incoming pod"),
        }
    }

    /// Whether removing pods from the node could lift it.
    fn yields_to_preemption(self) -> bool {
        use Reason::*;
        matches!(self, Ports | TooManyPods | Insufficient(_) | DiskConflict | ClaimInUse | AttachLimit)
            || matches!(self, Spread | PodAntiAffinity | ExistingAntiAffinity)
    }
}

/// One filter's verdict on one node. With no reasons, the node passes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Refusal {
    pub reasons: SmallVec<[Reason; 2]>,
    /// No eviction could help: kube-scheduler's UnschedulableAndUnresolvable.
    pub hopeless: bool,
}

impl Refusal {
    pub fn passes(&self) -> bool {
        self.reasons.is_empty()
    }

    pub fn push(&mut self, reason: Reason) {
        self.reasons.push(reason);
        self.hopeless |= !reason.yields_to_preemption();
    }
}

impl FromIterator<Reason> for Refusal {
    fn from_iter<I: IntoIterator<Item = Reason>>(reasons: I) -> Self {
        let mut refusal = Self::default();
        reasons.into_iter().for_each(|reason| refusal.push(reason));
        refusal
    }
}

impl From<Option<Reason>> for Refusal {
    fn from(reason: Option<Reason>) -> Self {
        reason.into_iter().collect()
    }
}

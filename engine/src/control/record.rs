//! What became of each pod and workload that was acted on.

use crate::cluster::{Glance, PodId, Snapshot};
use crate::model::{Pod, Text, WorkloadKey};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Status {
    Placed,
    Unschedulable,
    Rejected,
    Skipped,
    Preempted,
    Removed,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Placed => "Placed",
            Self::Unschedulable => "Unschedulable",
            Self::Rejected => "Rejected",
            Self::Skipped => "Skipped",
            Self::Preempted => "Preempted",
            Self::Removed => "Removed",
        }
    }
}

/// There is one for every replica, so it holds no more than an id for one that was placed.
#[derive(Clone, Debug)]
pub struct PodRecord {
    pub status: Status,
    /// It was pending before, or waits behind a pod that was.
    pub preexisting: bool,
    /// It turns the verdict to no.
    pub fails: bool,
    /// The pod's place in input order.
    pub(super) sequence: u64,
    /// It means nothing if the pod is absent.
    id: PodId,
    rest: Option<Box<Rest>>,
}

#[derive(Clone, Debug, Default)]
struct Rest {
    message: Option<Text>,
    /// The pod, if it has left the cluster or never entered it.
    absent: Option<Pod>,
    /// A victim's preemptor, as `namespace/name`.
    preempted_by: Option<Text>,
}

/// Whether a pending pod is news.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Origin {
    #[default]
    New,
    /// It was pending before.
    Preexisting,
    /// It was, and nothing that befalls it changes the verdict.
    Excused,
}

impl PodRecord {
    /// Of a pod that is in the cluster.
    #[inline]
    pub(super) fn present(id: PodId, sequence: u64, status: Status, message: Option<Text>, origin: Origin) -> Self {
        let (fails, preexisting) = (status != Status::Placed && origin != Origin::Excused, origin != Origin::New);
        let rest = message.is_some().then(|| Box::new(Rest { message, ..Rest::default() }));
        Self { status, preexisting, fails, sequence, id, rest }
    }

    /// Of a pod that is not.
    pub(super) fn absent(pod: Pod, sequence: u64, status: Status, message: Text, origin: Origin) -> Self {
        let rest = Some(Box::new(Rest { message: Some(message), absent: Some(pod), preempted_by: None }));
        let (fails, preexisting) = (status != Status::Removed && origin != Origin::Excused, origin != Origin::New);
        Self { status, preexisting, fails, sequence, id: PodId::FIRST, rest }
    }

    /// `origin` is the preemptor's.
    pub(super) fn preempted(pod: Pod, sequence: u64, by: &Pod, origin: Origin) -> Self {
        let preempted_by = Some(arcstr::format!("{}", by.key()));
        let rest = Some(Box::new(Rest { message: None, absent: Some(pod), preempted_by }));
        let fails = origin != Origin::Excused;
        Self { status: Status::Preempted, preexisting: false, fails, sequence, id: PodId::FIRST, rest }
    }

    #[inline]
    pub fn message(&self) -> Option<&Text> {
        self.rest.as_ref()?.message.as_ref()
    }

    /// The pod as it is in `snapshot`, or as it was when it left.
    #[inline]
    pub fn pod<'a>(&'a self, snapshot: &'a Snapshot) -> &'a Pod {
        self.left_as().unwrap_or_else(|| snapshot.pod(self.id))
    }

    /// The same without spelling out a replica.
    #[inline]
    pub fn glance<'a>(&'a self, snapshot: &'a Snapshot) -> Glance<'a> {
        self.left_as().map_or_else(|| snapshot.glance(self.id), Glance::of)
    }

    /// `None` if the pod has left the cluster, or never entered it.
    #[inline]
    pub fn id(&self) -> Option<PodId> {
        self.left_as().is_none().then_some(self.id)
    }

    #[inline]
    fn left_as(&self) -> Option<&Pod> {
        self.rest.as_ref()?.absent.as_ref()
    }

    /// False if it holds the id of a pod that has since left.
    #[inline]
    pub(super) fn is_current(&self, snapshot: &Snapshot) -> bool {
        self.id().is_none_or(|id| snapshot.holds(id, self.sequence))
    }

    /// Keeps what it says of a pod that is about to leave.
    pub(super) fn outlive(&mut self, pod: &Pod) {
        self.rest.get_or_insert_default().absent = Some(pod.clone());
    }

    /// `namespace/name`.
    pub fn preempted_by(&self) -> Option<&Text> {
        self.rest.as_ref()?.preempted_by.as_ref()
    }
}

#[derive(Clone, Debug)]
pub struct WorkloadRecord {
    pub key: WorkloadKey,
    pub desired: u32,
    /// `None` if it had no pods to replace.
    pub rollout: Option<Rollout>,
    /// Its rollout turns the verdict to no.
    pub fails: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Rollout {
    Complete,
    /// With the reason.
    Stalled(Text),
    /// With the API server's message.
    Rejected(Text),
}

impl Rollout {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Complete => "Complete",
            Self::Stalled(_) => "Stalled",
            Self::Rejected(_) => "Rejected",
        }
    }

    pub fn message(&self) -> Option<&Text> {
        if let Self::Stalled(message) | Self::Rejected(message) = self { Some(message) } else { None }
    }

    /// Why it stalled, if it did.
    pub fn stall(&self) -> Option<&Text> {
        if let Self::Stalled(reason) = self { Some(reason) } else { None }
    }
}

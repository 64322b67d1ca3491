//! What became of each pod and workload that was acted on.

use crate::cluster::{PodId, Snapshot};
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

/// There is one for every replica, so it holds no more than an id while the pod is in the cluster.
#[derive(Clone, Debug)]
pub struct PodRecord {
    pub status: Status,
    pub message: Option<Text>,
    /// It was pending before, or waits behind a pod that was.
    pub preexisting: bool,
    /// It turns the verdict to no.
    pub fails: bool,
    /// The pod's place in input order.
    pub(super) sequence: u64,
    subject: Subject,
}

#[derive(Clone, Debug)]
enum Subject {
    Present(PodId),
    /// It has left the cluster or never entered it. A victim has the `namespace/name` of its preemptor.
    Absent(Box<(Pod, Option<Text>)>),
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
        Self { status, message, preexisting, fails, sequence, subject: Subject::Present(id) }
    }

    /// Of a pod that is not.
    pub(super) fn absent(pod: Pod, sequence: u64, status: Status, message: Text, origin: Origin) -> Self {
        let (fails, subject) =
            (status != Status::Removed && origin != Origin::Excused, Subject::Absent(Box::new((pod, None))));
        Self { status, message: Some(message), preexisting: origin != Origin::New, fails, sequence, subject }
    }

    /// `origin` is the preemptor's.
    pub(super) fn preempted(pod: Pod, sequence: u64, by: &Pod, origin: Origin) -> Self {
        let subject = Subject::Absent(Box::new((pod, Some(arcstr::format!("{}", by.key())))));
        let fails = origin != Origin::Excused;
        Self { status: Status::Preempted, message: None, preexisting: false, fails, sequence, subject }
    }

    /// The pod as it is in `snapshot`, or as it was when it left.
    #[inline]
    pub fn pod<'a>(&'a self, snapshot: &'a Snapshot) -> &'a Pod {
        match &self.subject {
            Subject::Present(id) => snapshot.pod(*id),
            Subject::Absent(absent) => &absent.0,
        }
    }

    /// `None` if the pod has left the cluster, or never entered it.
    pub fn id(&self) -> Option<PodId> {
        if let Subject::Present(id) = self.subject { Some(id) } else { None }
    }

    /// False if it holds the id of a pod that has since left.
    #[inline]
    pub(super) fn is_current(&self, snapshot: &Snapshot) -> bool {
        self.id().is_none_or(|id| snapshot.holds(id, self.sequence))
    }

    /// Keeps what it says of a pod that is about to leave.
    pub(super) fn outlive(&mut self, pod: &Pod) {
        self.subject = Subject::Absent(Box::new((pod.clone(), None)));
    }

    /// `namespace/name`.
    pub fn preempted_by(&self) -> Option<&Text> {
        if let Subject::Absent(absent) = &self.subject { absent.1.as_ref() } else { None }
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

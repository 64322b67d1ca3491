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
    /// The pod's id, which another pod may have taken if this one is `absent`.
    pub(super) id: Option<PodId>,
    absent: Option<Box<Absent>>,
}

#[derive(Clone, Debug)]
struct Absent {
    pod: Pod,
    preempted_by: Option<Text>,
}

/// Whether a pending pod is news.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Standing {
    pub preexisting: bool,
    /// Nothing that befalls it changes the verdict.
    pub excused: bool,
}

impl PodRecord {
    /// Of a pod that is in the cluster.
    pub(super) fn present(id: PodId, status: Status, message: Option<Text>, standing: Standing) -> Self {
        let fails = status != Status::Placed && !standing.excused;
        Self { status, message, preexisting: standing.preexisting, fails, id: Some(id), absent: None }
    }

    /// Of a pod that never came to be.
    pub(super) fn unborn(pod: Pod, status: Status, message: Text, standing: Standing) -> Self {
        let absent = Some(Box::new(Absent { pod, preempted_by: None }));
        Self { status, message: Some(message), preexisting: standing.preexisting, fails: !standing.excused, id: None, absent }
    }

    pub(super) fn removed(id: PodId, pod: Pod, why: Text) -> Self {
        let absent = Some(Box::new(Absent { pod, preempted_by: None }));
        Self { status: Status::Removed, message: Some(why), preexisting: false, fails: false, id: Some(id), absent }
    }

    /// `standing` is the preemptor's.
    pub(super) fn preempted(id: PodId, pod: Pod, by: &Pod, standing: Standing) -> Self {
        let absent = Some(Box::new(Absent { pod, preempted_by: Some(arcstr::format!("{}", by.key())) }));
        Self { status: Status::Preempted, message: None, preexisting: false, fails: !standing.excused, id: Some(id), absent }
    }

    /// The pod as it is in `snapshot`, or as it was when it left.
    pub fn pod<'a>(&'a self, snapshot: &'a Snapshot) -> &'a Pod {
        match (&self.absent, self.id) {
            (Some(absent), _) => &absent.pod,
            (None, Some(id)) => snapshot.pod(id),
            (None, None) => unreachable!("a record holds a pod or its id"),
        }
    }

    /// `None` if the pod has left the cluster, or never entered it.
    pub fn id(&self) -> Option<PodId> {
        self.id.filter(|_| self.absent.is_none())
    }

    /// `namespace/name`.
    pub fn preempted_by(&self) -> Option<&Text> {
        self.absent.as_ref()?.preempted_by.as_ref()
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
}

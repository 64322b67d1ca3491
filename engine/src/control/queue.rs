//! The pods that wait for the scheduler.

use ahash::AHashMap;

use super::record::{Origin, PodRecord, Status};
use crate::cluster::{PodId, Snapshot};
use crate::error::Result;
use crate::model::{Pod, Text};
use crate::schedule::{Entry, Explanation, Outcome, Placer, Queueing, Skip, Sleepers, Victim};

type Victims = Vec<(Victim, Origin)>;

/// A pending pod that has passed admission.
#[derive(Clone, Copy)]
pub(super) struct QueuedPod {
    pub id: PodId,
    pub sequence: u64,
    /// A pod that must be placed first. Until then this one would not exist yet.
    after: Option<PodId>,
    pub origin: Origin,
    /// Of its last turn.
    outcome: Option<Outcome>,
    /// `newly_unplaced` has given it.
    is_reported: bool,
}

impl QueuedPod {
    fn is_pending(&self, snapshot: &Snapshot) -> bool {
        snapshot.holds(self.id, self.sequence) && snapshot.pod(self.id).is_pending()
    }
}

pub fn skip_message(skip: Skip, pod: &Pod) -> Text {
    match skip {
        Skip::Gated => arcstr::literal!("Scheduling is blocked due to non-empty scheduling gates"),
        Skip::OtherScheduler => arcstr::format!("no profile has the scheduler name {}", pod.rules().scheduler_name),
        Skip::Predecessor => arcstr::literal!("its StatefulSet creates pods in order, and an earlier one is not ready"),
    }
}

#[derive(Clone, Default)]
pub(super) struct Queue {
    pods: Vec<QueuedPod>,
    /// The templates that fitted nowhere, and that nothing since could have helped.
    sleepers: Sleepers,
    /// Something has changed that may let a pod in.
    pub has_work: bool,
}

impl Queue {
    pub fn reserve(&mut self, more: usize) {
        self.pods.reserve(more);
    }

    #[inline]
    pub fn add(&mut self, id: PodId, sequence: u64, origin: Origin, after: Option<PodId>) {
        self.pods.push(QueuedPod { id, sequence, after, origin, outcome: None, is_reported: false });
        self.has_work = true;
    }

    /// After a change that may let any pod in.
    pub fn wake_all(&mut self) {
        self.has_work = true;
        self.sleepers.wake_all();
    }

    /// After a pod has come to a node by another hand, or has started terminating.
    pub fn wake_for(&mut self, pod: &Pod) {
        self.has_work = true;
        self.sleepers.wake_for(pod);
    }

    pub fn wake_for_taint(&mut self) {
        self.has_work = true;
        self.sleepers.wake_for_taint();
    }

    /// In the order that they came.
    pub fn pending<'a>(&'a self, snapshot: &'a Snapshot) -> impl Iterator<Item = &'a QueuedPod> {
        self.pods.iter().filter(|it| it.is_pending(snapshot))
    }

    /// Returns each victim with its preemptor's origin. [`Self::take_placed`] must follow.
    pub fn run(&mut self, placer: &mut Placer, queueing: Queueing) -> Result<(Victims, Option<Explanation>)> {
        self.has_work = false;
        self.pods.retain(|it| it.is_pending(placer));
        if self.pods.is_empty() {
            return Ok(Default::default());
        }
        let mut positions = AHashMap::new();
        if self.pods.iter().any(|it| it.after.is_some()) {
            positions.extend(self.pods.iter().map(|it| it.id).zip(0_u32..));
        }
        let entry = |it: &QueuedPod| Entry { pod: it.id, after: it.after.and_then(|id| positions.get(&id).copied()) };
        let entries: Vec<_> = self.pods.iter().map(entry).collect();
        let schedule = placer.schedule_again(&entries, &queueing, &mut self.sleepers)?;
        self.pods.iter_mut().zip(schedule.outcomes).for_each(|(it, outcome)| it.outcome = Some(outcome));
        let preemptors = if schedule.victims.is_empty() { &[][..] } else { &self.pods };
        let origins: AHashMap<_, _> = preemptors.iter().map(|it| (it.id, it.origin)).collect();
        let victims = schedule.victims.into_iter().map(|victim| (origins[&victim.by], victim));
        Ok((victims.map(|(origin, victim)| (victim, origin)).collect(), schedule.explanation))
    }

    pub fn take_placed(&mut self) -> impl Iterator<Item = QueuedPod> {
        self.pods.extract_if(.., |it| matches!(it.outcome, Some(Outcome::Placed(_))))
    }

    /// Those behind a pod that found no node.
    pub fn take_followers(&mut self) -> Vec<QueuedPod> {
        self.pods.extract_if(.., |it| it.outcome == Some(Outcome::Skipped(Skip::Predecessor))).collect()
    }

    /// The pods that have failed for the first time since this was last called.
    pub fn take_unreported(&mut self, snapshot: &Snapshot) -> Vec<QueuedPod> {
        let fresh = self.pending(snapshot).filter(|it| !it.is_reported && it.outcome.is_some()).copied().collect();
        self.pods.iter_mut().for_each(|it| it.is_reported = it.outcome.is_some());
        fresh
    }
}

/// Why each of some pods is pending, as things stand.
pub(super) fn describe(placer: &mut Placer, pods: Vec<QueuedPod>) -> Result<Vec<PodRecord>> {
    let tried = pods.iter().filter(|it| !matches!(it.outcome, Some(Outcome::Skipped(_))));
    let mut messages = placer.refusals(tried.map(|it| it.id))?.into_iter();
    let record = |QueuedPod { id, sequence, origin, outcome, .. }| {
        let (status, message) = match outcome {
            Some(Outcome::Skipped(skip)) => (Status::Skipped, Some(skip_message(skip, placer.pod(id)))),
            _ => (Status::Unschedulable, messages.next()),
        };
        PodRecord::present(id, sequence, status, message, origin)
    };
    Ok(pods.into_iter().map(record).collect())
}

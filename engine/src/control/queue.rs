//! The scheduler's turn, and the pods that it leaves waiting.

use ahash::AHashMap;

use super::live::Control;
use super::owners::workload_of;
use super::record::{PodRecord, Standing, Status};
use crate::cluster::{NodeId, PodId};
use crate::error::Result;
use crate::model::{Pod, Text};
use crate::schedule::{Entry, Outcome, Queueing, Skip, Victim};

/// A pending pod that has passed admission.
#[derive(Clone)]
pub(super) struct Waiting {
    pub id: PodId,
    pub sequence: u64,
    /// A pod that must be placed first. Until then this one would not exist yet.
    pub after: Option<PodId>,
    pub standing: Standing,
    /// Of its last turn.
    pub outcome: Option<Outcome>,
    /// `newly_unplaced` has given it.
    pub is_announced: bool,
}

impl Waiting {
    #[inline]
    pub fn new(id: PodId, sequence: u64) -> Self {
        Self { id, sequence, after: None, standing: Standing::default(), outcome: None, is_announced: false }
    }
}

pub fn skip_message(skip: Skip, pod: &Pod) -> Text {
    match skip {
        Skip::Gated => arcstr::literal!("Scheduling is blocked due to non-empty scheduling gates"),
        Skip::OtherScheduler => arcstr::format!("no profile has the scheduler name {}", pod.rules().scheduler_name),
        Skip::Predecessor => arcstr::literal!("its StatefulSet creates pods in order, and an earlier one is not ready"),
    }
}

impl Control {
    /// Runs the queue, if anything has changed since it last ran.
    pub fn schedule(&mut self) -> Result<()> {
        if !std::mem::take(&mut self.state.is_stirred) {
            return Ok(());
        }
        let mut waiting = std::mem::take(&mut self.state.waiting);
        waiting.retain(|it| self.placer.holds(it.id, it.sequence) && self.placer.pod(it.id).is_pending());
        self.state.rounds += 1;
        if waiting.is_empty() {
            return Ok(());
        }
        let lowest = self.placer.lowest_priority();
        if self.policy.preempts
            && !self.state.stale_budgets.is_empty()
            && waiting.iter().any(|it| Some(self.placer.pod(it.id).priority()) > lowest)
        {
            self.refresh_budgets();
        }
        let mut positions = AHashMap::new();
        if waiting.iter().any(|it| it.after.is_some()) {
            positions.extend(waiting.iter().map(|it| it.id).zip(0_u32..));
        }
        let entry = |it: &Waiting| Entry { pod: it.id, after: it.after.and_then(|id| positions.get(&id).copied()) };
        let entries: Vec<_> = waiting.iter().map(entry).collect();
        let watch = self.watch.as_ref().and_then(|key| self.placer.find_pod(&key.namespace, &key.name));
        let (queueing, mut sleepers) =
            (Queueing { preempt: self.policy.preempts, watch }, std::mem::take(&mut self.state.sleepers));
        let schedule = self.placer.schedule_again(&entries, &queueing, &mut sleepers)?;
        self.explanation = schedule.explanation.or(self.explanation.take());

        if !schedule.victims.is_empty() {
            self.note_victims(schedule.victims, &waiting);
        }
        self.state.last_placed = None;
        self.log.reserve(waiting.len());
        let mut outcomes = schedule.outcomes.into_iter();
        waiting.retain_mut(|it| {
            it.outcome = outcomes.next();
            let is_placed = matches!(it.outcome, Some(Outcome::Placed(_)));
            if is_placed && self.placer.holds(it.id, it.sequence) {
                self.note_placed(it.id, it.sequence, it.standing);
            }
            !is_placed
        });
        (self.state.waiting, self.state.sleepers) = (waiting, sleepers);
        Ok(())
    }

    fn note_victims(&mut self, victims: Vec<Victim>, queue: &[Waiting]) {
        let standings: AHashMap<_, _> = queue.iter().map(|it| (it.id, it.standing)).collect();
        let gone: AHashMap<_, _> = victims.iter().map(|victim| (victim.id, victim.pod.clone())).collect();
        let was_stirred = self.state.is_stirred;
        for Victim { pod, id, sequence, by } in victims {
            self.forget(id, &pod);
            if self.policy.replaces_victims {
                self.replace(&pod, true);
            } else if let Some(workload) = workload_of(&self.placer, &pod) {
                self.state.bereaved.insert(workload.key.clone());
            }
            let preemptor = gone.get(&by).unwrap_or_else(|| self.placer.pod(by));
            self.log.push(PodRecord::preempted(pod, sequence, preemptor, standings[&by]));
        }
        self.state.is_stirred = was_stirred;
    }

    #[inline]
    pub(super) fn note_placed(&mut self, id: PodId, sequence: u64, standing: Standing) {
        self.placer.set_ready(id, !self.policy.timed);
        self.log.push(PodRecord::present(id, sequence, Status::Placed, None, standing));
        self.state.sleepers.wake_for(self.placer.pod(id));
        let template = &self.placer.pod(id).template;
        if self.state.last_placed.as_ref().is_none_or(|last| !std::sync::Arc::ptr_eq(last, template)) {
            let template = self.state.last_placed.insert(template.clone()).clone();

            self.touch_budgets(&template);
            self.tell_listener(id);
        }
    }

    /// After a change that may let any waiting pod in.
    pub(super) fn stir(&mut self) {
        self.state.is_stirred = true;
        self.state.sleepers.wake_all();
    }

    /// Binds a pending pod where the caller has chosen, unfiltered.
    pub fn assume(&mut self, id: PodId, node: NodeId) {
        self.placer.assume(id, node);
        self.note_placed(id, self.placer.sequence(id), Standing::default());
    }

    /// The pods that are pending, in the order that they came.
    pub fn pending(&self) -> impl Iterator<Item = PodId> {
        self.still_waiting().map(|it| it.id)
    }

    /// The pods that could not be created.
    pub fn refused(&self) -> impl Iterator<Item = &PodRecord> {
        self.state.refused.iter().chain(self.state.tracks.iter().flat_map(|track| &track.refused))
    }

    /// Every pod that is pending or could not be created, with the reason as things stand.
    pub fn unplaced(&mut self) -> Result<Vec<PodRecord>> {
        let mut records = self.describe(self.still_waiting().cloned().collect())?;
        records.extend(self.refused().cloned());
        Ok(records)
    }

    /// The pods that have failed for the first time since this was last called.
    pub fn newly_unplaced(&mut self) -> Result<Vec<PodRecord>> {
        let fresh = self.still_waiting().filter(|it| !it.is_announced && it.outcome.is_some()).cloned().collect();
        self.state.waiting.iter_mut().for_each(|it| it.is_announced = it.outcome.is_some());
        let mut records = self.describe(fresh)?;
        for track in std::mem::take(&mut self.state.reconciled) {
            let track = &mut self.state.tracks[track];
            let mut rejected = track.refused.iter().filter(|record| record.status == Status::Rejected).peekable();
            if !std::mem::replace(&mut track.is_announced, rejected.peek().is_some()) {
                records.extend(rejected.cloned());
            }
        }
        records.extend(self.state.refused[self.state.announced..].iter().cloned());
        self.state.announced = self.state.refused.len();
        Ok(records)
    }

    fn still_waiting(&self) -> impl Iterator<Item = &Waiting> {
        self.state
            .waiting
            .iter()
            .filter(|it| self.placer.holds(it.id, it.sequence) && self.placer.pod(it.id).is_pending())
    }

    fn describe(&mut self, pods: Vec<Waiting>) -> Result<Vec<PodRecord>> {
        let tried = pods.iter().filter(|it| !matches!(it.outcome, Some(Outcome::Skipped(_))));
        let mut messages = self.placer.refusals(tried.map(|it| it.id))?.into_iter();
        let record = |Waiting { id, sequence, standing, outcome, .. }| match outcome {
            Some(Outcome::Skipped(skip)) => PodRecord::present(
                id,
                sequence,
                Status::Skipped,
                Some(skip_message(skip, self.placer.pod(id))),
                standing,
            ),
            _ => PodRecord::present(id, sequence, Status::Unschedulable, messages.next(), standing),
        };
        Ok(pods.into_iter().map(record).collect())
    }
}

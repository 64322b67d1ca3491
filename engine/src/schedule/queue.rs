//! The queue: by priority and then input order, pass after pass, until one changes nothing.

use std::cmp::Reverse;
use std::sync::Arc;

use ahash::HashMap;

use super::sleepers::Sleepers;
use super::{Explanation, Placer, Preemption};
use crate::cluster::{NodeId, PodId};
use crate::error::Result;
use crate::model::{Pod, PodRules, PodTemplate, Text};

/// A pending pod in a queue.
#[derive(Clone, Copy, Debug)]
pub struct Entry {
    pub pod: PodId,
    /// The index of an entry that must be placed before this one is tried.
    pub after: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Queueing {
    pub preempt: bool,
    /// A pod whose last attempt is to be explained.
    pub watch: Option<PodId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Placed(NodeId),
    /// [`Placer::refusals`] says why, for whoever wants to know.
    Unschedulable,
    Skipped(Skip),
}

/// Why a pod was never tried.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Skip {
    Gated,
    OtherScheduler,
    Predecessor,
}

/// A pod that preemption removed.
#[derive(Clone, Debug)]
pub struct Victim {
    pub pod: Pod,
    /// The id that it had, and its place in input order.
    pub id: PodId,
    pub sequence: u64,
    pub by: PodId,
}

#[derive(Debug, Default)]
pub struct Schedule {
    /// One for each entry.
    pub outcomes: Vec<Outcome>,
    pub victims: Vec<Victim>,
    pub explanation: Option<Explanation>,
}

struct Queue<'a> {
    placer: &'a mut Placer,
    entries: &'a [Entry],
    queueing: Queueing,
    schedule: Schedule,
    sleepers: &'a mut Sleepers,
    /// By entry, the positions that wait for it to be placed.
    followers: HashMap<u32, Vec<u32>>,
    /// The rules that were met last, and why their pods are not tried.
    skipping: Option<(Arc<PodRules>, Option<Skip>)>,
}

impl Placer {
    /// Places pending pods as kube-scheduler's queue would. If it is interrupted, those placed so far stay.
    pub fn schedule(&mut self, entries: &[Entry], queueing: &Queueing) -> Result<Schedule> {
        self.schedule_again(entries, queueing, &mut Sleepers::default())
    }

    /// The same, without trying pods like those that an earlier run left asleep.
    pub fn schedule_again(
        &mut self,
        entries: &[Entry],
        queueing: &Queueing,
        sleepers: &mut Sleepers,
    ) -> Result<Schedule> {
        let mut order: Vec<_> =
            entries.iter().zip(0_u32..).map(|(it, index)| (Reverse(self.pod(it.pod).priority()), index)).collect();
        order.sort_by_key(|(priority, _)| *priority);
        if entries.len() > 1 {
            let (view, sieves) = self.caches.sieves(self.draft.journal());
            let pods = order.iter().map(|(_, index)| view.snapshot.pod(entries[*index as usize].pod));
            let rules = pods.filter(|pod| sleepers.group_of(pod).is_none()).map(|pod| &pod.spec().rules);
            sieves.prepare(view, &self.runtime, rules);
        }

        let schedule =
            Schedule { outcomes: vec![Outcome::Skipped(Skip::Predecessor); entries.len()], ..Default::default() };
        let (followers, skipping) = Default::default();
        let mut queue = Queue { placer: self, entries, queueing: *queueing, schedule, sleepers, followers, skipping };
        let mut next = 0;
        for step in 0.. {
            if step % 1024 == 1023 {
                queue.placer.runtime.progress("placing", step.min(order.len()), order.len())?;
            }
            // After the first pass, a pod that has not been woken would only fail again.
            let awake = &mut queue.sleepers.awake;
            let position = match (step < order.len()).then_some(next) {
                Some(position) => position,
                None => {
                    let Some(position) = awake.range(next..).next().or(awake.first()).copied() else { break };
                    awake.remove(&position);
                    position
                }
            };
            queue.take_turn(position, order[position as usize].1);
            next = position + 1;
        }
        queue.sleepers.end_run();
        Ok(queue.schedule)
    }

    /// The sentence for each of some pods that fit nowhere, which is worked out once for a run of replicas.
    pub fn refusals(&mut self, pods: impl IntoIterator<Item = PodId>) -> Result<Vec<Text>> {
        let (mut messages, mut latest) = (Vec::<Text>::new(), None);
        for id in pods {
            if messages.len() % 1024 == 1023 {
                self.runtime.progress("explaining", messages.len(), 0)?;
            }
            let pod = self.pod(id).clone();
            let known =
                messages.last().filter(|_| latest.as_ref().is_some_and(|template| is_replica_of(&pod, template)));
            messages.push(known.cloned().unwrap_or_else(|| self.refusal(&pod)));
            latest = is_replica_of(&pod, &pod.template).then_some(pod.template);
        }
        Ok(messages)
    }
}

impl Queue<'_> {
    #[inline]
    fn take_turn(&mut self, position: u32, index: u32) {
        let Entry { pod: id, after } = self.entries[index as usize];
        if let Some(earlier) = after.filter(|at| !matches!(self.schedule.outcomes[*at as usize], Outcome::Placed(_))) {
            return self.followers.entry(earlier).or_default().push(position);
        }
        self.schedule.outcomes[index as usize] = if let Some(skip) = self.skip(id) {
            Outcome::Skipped(skip)
        } else if self.sleepers.join(position, self.placer.pod(id)) {
            Outcome::Unschedulable
        } else if let Some(node) = self.attempt(id) {
            self.sleepers.wake_for(self.placer.pod(id));
            if !self.followers.is_empty() {
                self.sleepers.awake.extend(self.followers.remove(&index).into_iter().flatten());
            }
            Outcome::Placed(node)
        } else {
            self.sleepers.add(self.placer, position, self.placer.pod(id));
            Outcome::Unschedulable
        };
    }

    #[inline]
    fn skip(&mut self, id: PodId) -> Option<Skip> {
        let (pod, rules) = (self.placer.pod(id), &self.placer.pod(id).spec().rules);
        if !self.skipping.as_ref().is_some_and(|(latest, _)| Arc::ptr_eq(latest, rules)) {
            self.skipping = Some((rules.clone(), self.placer.skip(pod)));
        }
        self.skipping.as_ref()?.1
    }

    /// Victims leave at once, and their preemptor has the next cycle.
    #[inline]
    fn attempt(&mut self, id: PodId) -> Option<NodeId> {
        if self.queueing.watch == Some(id) {
            self.schedule.explanation = Some(self.placer.explain(&self.placer.pod(id).clone()));
        }
        loop {
            let is_nominated = self.placer.pod(id).status.nominated_node.is_some();
            if let Some(node) = self.placer.place(id) {
                if is_nominated {
                    self.sleepers.wake_all();
                }
                return Some(node);
            }
            if !self.queueing.preempt {
                return None;
            }
            match self.placer.seek_victims(id, is_nominated)? {
                Some(preemption) => self.preempt(id, preemption),
                None if is_nominated => {
                    self.placer.update_pod(id, |pod| pod.status.nominated_node = None);
                    self.sleepers.wake_all();
                    return None;
                }
                None => return None,
            }
        }
    }

    fn preempt(&mut self, by: PodId, Preemption { node, victims }: Preemption) {
        let placer = &mut *self.placer;
        self.schedule.victims.extend(victims.into_iter().map(|id| Victim {
            sequence: placer.sequence(id),
            pod: placer.remove_pod(id),
            id,
            by,
        }));
        let (name, priority) = (Some(placer.node(node).name.clone()), placer.pod(by).priority());
        let is_outranked =
            |id: &PodId| placer.pod(*id).status.nominated_node == name && placer.pod(*id).priority() < priority;
        for rival in placer.nominated().iter().copied().filter(is_outranked).collect::<Vec<_>>() {
            placer.update_pod(rival, |pod| pod.status.nominated_node = None);
        }
        placer.update_pod(by, |pod| pod.status.nominated_node = name);
        self.sleepers.wake_all();
    }
}

/// Whether a pod's fate depends on nothing but this template.
#[inline]
pub(super) fn is_replica_of(pod: &Pod, template: &Arc<PodTemplate>) -> bool {
    Arc::ptr_eq(&pod.template, template)
        && pod.pinned_to.is_none()
        && pod.status.nominated_node.is_none()
        && template.spec.outside_volumes() == 0
}

//! Waiting pods that are tried in order of arrival, whatever their priority, and that preempt nobody.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use super::stay::Stay;
use crate::cluster::PodId;
use crate::error::{Error, Result};
use crate::model::Key;
use crate::schedule::{Entry, Placer, Queue, Queueing};

/// The order in which a replay tries the pods that wait.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum QueueOrder {
    /// By priority and then arrival, with preemption, as in Kubernetes. A small pod may pass a large one.
    #[default]
    Priority,
    /// By arrival. The first pod that does not fit holds up all behind it.
    Fifo,
    /// By arrival, but a pod may pass the first if that does not put off the first's start.
    Backfill,
}

impl FromStr for QueueOrder {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "priority" => Ok(Self::Priority),
            "fifo" => Ok(Self::Fifo),
            "backfill" => Ok(Self::Backfill),
            _ => Err(Error::usage(format!("no queue is called {text:.60?}; there are priority, fifo and backfill"))),
        }
    }
}

/// A pod, or the waiting pods of a gang.
#[derive(Default)]
struct Job {
    entries: Vec<Member>,
}

/// Its note has the position of its stay, and when it leaves: with a kept duration, how long after its start.
type Member = Entry<(usize, Option<Duration>)>;

#[derive(Default)]
pub struct Line {
    backfills: bool,
    keeps_duration: bool,
    /// By the position of their first stay, which rises with arrival.
    waiting: BTreeMap<usize, Job>,
    /// The key of each gang's latest job.
    gangs: ahash::HashMap<Key, usize>,
    /// When each running pod leaves, with its id and sequence number.
    leaving: BTreeSet<(Duration, PodId, u64)>,
}

impl Line {
    /// How far behind the first job it looks for one that may pass, as Slurm does by default.
    const DEPTH: usize = 500;

    pub fn new(order: QueueOrder, keeps_duration: bool) -> Option<Self> {
        let backfills = order == QueueOrder::Backfill;
        (order != QueueOrder::Priority).then(|| Self { backfills, keeps_duration, ..Self::default() })
    }

    pub fn add(&mut self, Entry { pod, sequence, note, .. }: Entry<usize>, stay: &Stay) {
        let end = stay.departure.map(|time| if self.keeps_duration { time - stay.arrival } else { time });
        let key = stay.pod.gang().map_or(note, |gang| {
            let key = self.gangs.entry(gang).or_insert(note);
            *key = if self.waiting.contains_key(key) { *key } else { note };
            *key
        });
        self.waiting.entry(key).or_default().entries.push(Entry { pod, sequence, after: None, note: (note, end) });
    }

    /// For a pod that came with its node.
    pub fn expect(&mut self, entry: Entry<usize>, departure: Duration) {
        self.leaving.insert((departure, entry.pod, entry.sequence));
    }

    /// Places whatever may start, and returns it.
    pub fn run(&mut self, placer: &mut Placer, now: Duration) -> Result<Vec<Entry<usize>>> {
        let mut placed = Vec::new();
        while self.leaving.first().is_some_and(|(time, ..)| *time < now) {
            self.leaving.pop_first();
        }
        while let Some((first, mut job)) = self.waiting.pop_first() {
            if !self.start(placer, &mut job, now, &mut placed)? {
                if self.backfills && !self.waiting.is_empty() {
                    self.backfill(placer, &job, now, &mut placed)?;
                }
                self.waiting.insert(first, job);
                break;
            }
        }
        Ok(placed)
    }

    fn end_of(&self, member: &Member, now: Duration) -> Option<Duration> {
        member.note.1.map(|end| if self.keeps_duration { now + end } else { end })
    }

    /// Says whether none of the job is left waiting.
    fn start(
        &mut self,
        placer: &mut Placer,
        job: &mut Job,
        now: Duration,
        placed: &mut Vec<Entry<usize>>,
    ) -> Result<bool> {
        let started = place(placer, job)?;
        let ends = started.iter().filter_map(|it| Some((self.end_of(it, now)?, it.pod, it.sequence)));
        self.leaving.extend(Vec::from_iter(ends));
        placed.extend(started.iter().map(|it| Entry {
            pod: it.pod,
            sequence: it.sequence,
            after: None,
            note: it.note.0,
        }));
        job.entries.retain(|it| placer.holds(it.pod, it.sequence) && placer.pod(it.pod).is_pending());
        Ok(job.entries.is_empty())
    }

    /// EASY backfilling, by the trace's true times: a job may pass if it is gone when the first could start, or if the
    /// first could then start beside it.
    fn backfill(
        &mut self,
        placer: &mut Placer,
        first: &Job,
        now: Duration,
        placed: &mut Vec<Entry<usize>>,
    ) -> Result<()> {
        let (mut promised, mut refused) = (None, BTreeSet::new());
        for key in Vec::from_iter(self.waiting.keys().copied().take(Self::DEPTH)) {
            let Some(mut job) = self.waiting.remove(&key) else { continue };
            job.entries.retain(|it| placer.holds(it.pod, it.sequence));
            let Some(template) = job.entries.first().map(|it| placer.pod(it.pod).template.clone()) else { continue };
            let alone = (job.entries.len() == 1).then_some(Arc::as_ptr(&template));
            let fits = alone.is_none_or(|it| !refused.contains(&it))
                && tentatively(placer, |placer| Ok(!place(placer, &job)?.is_empty()))?;
            refused.extend(alone.filter(|_| !fits));
            if fits && promised.is_none() {
                promised = Some(self.earliest(placer, first)?);
            }
            let may_pass = match promised.flatten() {
                Some(time)
                    if fits && job.entries.iter().any(|it| self.end_of(it, now).is_none_or(|end| end > time)) =>
                {
                    tentatively(placer, |placer| place(placer, &job).and_then(|_| self.fits_at(placer, first, time)))?
                }
                _ => fits,
            };
            if !(may_pass && self.start(placer, &mut job, now, placed)?) {
                self.waiting.insert(key, job);
            }
        }
        Ok(())
    }

    /// When enough will have left for the job to start, if ever.
    fn earliest(&self, placer: &mut Placer, job: &Job) -> Result<Option<Duration>> {
        tentatively(placer, |placer| {
            for (time, pod, sequence) in &self.leaving {
                if placer.holds(*pod, *sequence) {
                    placer.remove_pod(*pod);
                    if !place(placer, job)?.is_empty() {
                        return Ok(Some(*time));
                    }
                }
            }
            Ok(None)
        })
    }

    /// It leaves the cluster as it would be then.
    fn fits_at(&self, placer: &mut Placer, job: &Job, time: Duration) -> Result<bool> {
        for (_, pod, sequence) in self.leaving.iter().take_while(|(end, ..)| *end <= time) {
            if placer.holds(*pod, *sequence) {
                placer.remove_pod(*pod);
            }
        }
        Ok(!place(placer, job)?.is_empty())
    }
}

fn place(placer: &mut Placer, job: &Job) -> Result<Vec<Member>> {
    let mut queue = Queue::default();
    queue.pass_over_journal(placer);
    job.entries.iter().for_each(|entry| queue.add(*entry));
    Ok(queue.run(placer, &Queueing::default())?.placed)
}

fn tentatively<T>(placer: &mut Placer, work: impl FnOnce(&mut Placer) -> Result<T>) -> Result<T> {
    placer.begin();
    let outcome = work(placer);
    placer.rollback();
    outcome
}

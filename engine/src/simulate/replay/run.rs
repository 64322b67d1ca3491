//! The clock: at each instant pods leave, pods arrive, and then waiting pods are placed for as long as any fits.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Duration;

use ahash::AHashMap;

use super::queue::Queue;
use super::trace::Trace;
use super::tree::Rank;
use super::{Fate, Meter, Replay, ReplayOptions, Stay};
use crate::admission::Admission;
use crate::cluster::{Draft, NodeId, PodId};
use crate::error::Result;
use crate::model::{Pod, Text};
use crate::runtime::Runtime;
use crate::schedule::{Entry, Outcome, Placer, Queueing, Victim};

/// Attempts and instants between two reports of progress.
pub const STEPS_BETWEEN_REPORTS: usize = 256;

pub fn play(trace: Trace, options: &ReplayOptions, runtime: &Runtime) -> Result<Replay> {
    let mut run = Run::new(Placer::new(trace.world.snapshot.clone(), runtime), trace.stays, options);
    let mut next = Some(run.next_event().unwrap_or_default());
    while let Some(now) = next {
        run.now = now;
        run.instant(runtime)?;
        next = run.next_event();
        // A pod that leaves as it comes makes one instant take two rounds.
        if next != Some(now) {
            run.meter.sample(now.as_secs_f64(), run.running, run.waiting, next.is_none());
        }
    }
    for index in 0..run.stays.len() {
        if run.stays[index].fate == Fate::Unschedulable {
            (run.stays[index].message, run.stays[index].departure) = (run.latest_refusal(index), None);
        }
    }
    run.stays.append(&mut run.residents_preempted);
    let world = trace.world.edit(|draft| {
        *draft = Draft::new(run.placer.into_snapshot());
        Ok(())
    })?;
    Ok(Replay { stays: run.stays, meter: run.meter, world })
}

struct Run {
    placer: Placer,
    admission: Admission,
    queue: Queue,
    meter: Meter,
    keeps_duration: bool,
    stays: Vec<Stay>,
    residents_preempted: Vec<Stay>,
    ranks: Vec<Rank>,
    stay_by_rank: Vec<u32>,
    /// The id of each stay's pod while it is in the cluster, and the reverse.
    ids: Vec<Option<PodId>>,
    stay_by_id: AHashMap<PodId, usize>,
    departures: BinaryHeap<Reverse<(Duration, usize)>>,
    now: Duration,
    arrived: usize,
    running: usize,
    waiting: usize,
    steps: usize,
}

impl Run {
    fn new(placer: Placer, stays: Vec<Stay>, options: &ReplayOptions) -> Self {
        let mut stay_by_rank: Vec<u32> = (0..stays.len() as u32).collect();
        stay_by_rank.sort_by_cached_key(|stay| Reverse(stays[*stay as usize].pod.priority()));
        let mut ranks = vec![0; stays.len()];
        stay_by_rank.iter().zip(0..).for_each(|(stay, rank)| ranks[*stay as usize] = rank);
        Self {
            admission: Admission::new(),
            queue: Queue::new(&placer, stay_by_rank.iter().map(|stay| &stays[*stay as usize].pod)),
            meter: Meter::new(&placer, options.step.as_secs_f64()),
            keeps_duration: options.keep_duration,
            residents_preempted: Vec::new(),
            ids: vec![None; stays.len()],
            stay_by_id: AHashMap::new(),
            departures: BinaryHeap::new(),
            now: Duration::ZERO,
            arrived: 0,
            running: placer.nodes().map(|(node, _)| placer.pods_on(node).len()).sum(),
            waiting: 0,
            steps: 0,
            placer,
            stays,
            ranks,
            stay_by_rank,
        }
    }

    fn next_departure(&self) -> Option<Duration> {
        self.departures.peek().map(|Reverse((time, _))| *time)
    }

    fn next_arrival(&self) -> Option<Duration> {
        self.stays.get(self.arrived).map(|stay| stay.arrival)
    }

    fn next_event(&self) -> Option<Duration> {
        self.next_departure().into_iter().chain(self.next_arrival()).min()
    }

    fn instant(&mut self, runtime: &Runtime) -> Result<()> {
        while self.next_departure() == Some(self.now)
            && let Some(Reverse((_, stay))) = self.departures.pop()
        {
            self.depart(stay);
        }
        while self.next_arrival() == Some(self.now) {
            self.arrive(self.arrived)?;
            self.arrived += 1;
        }
        while let Some(rank) = self.queue.next(&self.placer) {
            self.attempt(rank)?;
            self.report_progress(runtime)?;
        }
        self.report_progress(runtime)
    }

    fn report_progress(&mut self, runtime: &Runtime) -> Result<()> {
        self.steps += 1;
        if self.steps.is_multiple_of(STEPS_BETWEEN_REPORTS) {
            runtime.progress("replaying", self.arrived, self.stays.len())
        } else {
            Ok(())
        }
    }

    fn arrive(&mut self, index: usize) -> Result<()> {
        let stay = &mut self.stays[index];
        if stay.fate != Fate::Unschedulable {
            return Ok(());
        }
        if let Err(rejection) = self.admission.charge(&self.placer, &stay.pod.template) {
            (stay.fate, stay.message) = (Fate::Rejected, Some(rejection.message(&stay.pod.name)));
            return Ok(());
        }
        let id = self.placer.put_pod(stay.pod.clone())?;
        self.ids[index] = Some(id);
        self.stay_by_id.insert(id, index);
        if !self.keeps_duration {
            self.schedule_departure(index);
        }
        match self.placer.node_of(id) {
            Some(node) => self.start(index, node),
            None => self.enqueue(index),
        }
        Ok(())
    }

    fn schedule_departure(&mut self, index: usize) {
        self.departures.extend(self.stays[index].departure.map(|time| Reverse((time, index))));
    }

    fn enqueue(&mut self, index: usize) {
        self.queue.push(self.ranks[index]);
        self.waiting += 1;
    }

    fn dequeue(&mut self, index: usize) {
        self.queue.remove(self.ranks[index]);
        self.waiting -= 1;
    }

    fn attempt(&mut self, rank: Rank) -> Result<()> {
        let index = self.stay_by_rank[rank as usize] as usize;
        let pod = self.ids[index].expect("a waiting pod is in the cluster");
        let schedule = self.placer.schedule(&[Entry { pod, after: None }], &Queueing { preempt: true, watch: None })?;
        for victim in schedule.victims {
            self.preempted(victim, index);
        }
        match schedule.outcomes[0] {
            Outcome::Unschedulable => {
                let refusal = self.placer.refusal(&self.stays[index].pod);
                self.queue.note_failure(&self.placer, rank, refusal);
            }
            Outcome::Placed(node) => {
                self.dequeue(index);
                self.start(index, node);
            }
            Outcome::Skipped(skip) => {
                self.dequeue(index);
                let message = crate::control::skip_message(skip, &self.stays[index].pod);
                (self.stays[index].fate, self.stays[index].message) = (Fate::Skipped, Some(message));
            }
        }
        Ok(())
    }

    fn start(&mut self, index: usize, node: NodeId) {
        let stay = &mut self.stays[index];
        (stay.fate, stay.start) = (Fate::Placed, Some(self.now));
        stay.pod.node = Some(self.placer.node(node).name.clone());
        self.running += 1;
        self.meter.count(&stay.pod, 1);
        self.queue.note_arrival(&self.placer, &stay.pod, node);
        if self.keeps_duration {
            stay.departure = stay.departure.map(|departure| self.now + (departure - stay.arrival));
            self.schedule_departure(index);
        }
    }

    fn depart(&mut self, index: usize) {
        let Some(id) = self.ids[index].take() else { return };
        self.stay_by_id.remove(&id);
        if self.stays[index].fate == Fate::Unschedulable {
            (self.stays[index].fate, self.stays[index].message) = (Fate::Abandoned, self.latest_refusal(index));
            self.dequeue(index);
        }
        let pod = self.placer.remove_pod(id);
        self.left(&pod);
    }

    /// A victim that was there from the start joins the trace, so that the result tells of it.
    fn preempted(&mut self, victim: Victim, by: usize) {
        self.left(&victim.pod);
        let message = Some(arcstr::format!("preempted by {}", self.stays[by].pod.key()));
        match self.stay_by_id.remove(&victim.id) {
            Some(index) => {
                self.ids[index] = None;
                let stay = &mut self.stays[index];
                (stay.fate, stay.departure, stay.message) = (Fate::Preempted, Some(self.now), message);
            }
            None => self.residents_preempted.push(Stay {
                departure: Some(self.now),
                fate: Fate::Preempted,
                message,
                arrival: self.stays[0].arrival,
                ..Stay::of(victim.pod)
            }),
        }
    }

    fn left(&mut self, pod: &Pod) {
        self.admission.release(pod);
        if let Some(node) = pod.node.as_ref().and_then(|name| self.placer.find_node(name)) {
            self.running -= 1;
            self.meter.count(pod, -1);
            self.queue.note_departure(&self.placer, pod, node);
        }
    }

    fn latest_refusal(&self, index: usize) -> Option<Text> {
        self.queue.latest_refusal(self.ranks[index]).cloned()
    }
}

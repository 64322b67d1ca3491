//! A trace as timers: at each instant pods leave, pods arrive, and then the queue runs.

mod gangs;
mod go_random;
mod inflate;
mod line;
mod meter;
mod stay;
#[cfg(test)]
mod tests;
mod trace;

use std::sync::Arc;
use std::time::Duration;

use ahash::AHashMap;
pub use gangs::{Job, jobs};
use line::Line;
pub use line::QueueOrder;
pub use meter::Gauge;
use meter::Meter;
pub use stay::{Fate, Replay, Stay};
use trace::Trace;

use super::clock::Clock;
use crate::admission::Admission;
use crate::cluster::{Draft, PodId};
use crate::control::{World, skip_message};
use crate::error::{Error, Result};
use crate::model::Pod;
use crate::policy::Policy;
use crate::policy::gpus::Mix;
use crate::runtime::Runtime;
use crate::schedule::{Entry, Placer, Queue, Queueing, Victim};

crate::options::options! {
    /// How a trace is replayed.
    pub struct ReplayOptions {
        /// Puts off each pod's departure by as long as it waited, as for a job that has its work to do.
        /// Otherwise a pod leaves at its departure, placed or not.
        keep_duration: bool,
        /// The least time between two rows of `utilisation`. By default there is one for every change.
        step: Duration,
        /// The order of the pods that wait.
        queue: QueueOrder,
        /// Runs the FGD paper's experiment, and passes over the pods' times. They are shuffled by the seed, brought to
        /// this multiple of the cluster's GPUs, and offered once each. Nothing leaves, waits or preempts.
        inflate: Option<f64>,
    }
}

/// Each has the position of its stay. Within an instant they fire in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Timer {
    Departure(usize),
    Arrival(usize),
}

struct Player {
    placer: Placer,
    admission: Admission,
    queue: Queue<usize>,
    /// Takes the place of the queue, unless the order is by priority.
    line: Option<Line>,
    clock: Clock<Timer>,
    meter: Meter,
    keeps_duration: bool,
    stays: Vec<Stay>,
    /// The id of each stay's pod while it is in the cluster, and the reverse.
    ids: Vec<Option<PodId>>,
    stay_by_id: AHashMap<PodId, usize>,
    running: usize,
    waiting: usize,
    /// Attempts and instants so far.
    steps: usize,
}

const STEPS_BETWEEN_REPORTS: usize = 256;

pub fn replay(world: &World, options: &ReplayOptions, runtime: &Runtime) -> Result<Replay> {
    world.require_nodes()?;
    if let Some(factor) = options.inflate {
        if options.keep_duration || options.queue != QueueOrder::Priority {
            return Err(Error::usage("when pods are inflated none waits or leaves, so there is no queue or duration"));
        }
        return inflate::inflate(world, factor, options.step, runtime);
    }
    let Trace { world, mut stays } = Trace::of(world, runtime)?;
    gangs::state_minimums(&mut stays);
    let is_about_gpus = runtime.policy.as_ref().is_some_and(Policy::is_for_gpus)
        || stays.iter().any(|stay| stay.pod.rules().gpu_share.is_some());
    let templates = stays.iter().map(|stay| (&stay.pod.template, 1));
    let mix = is_about_gpus.then(|| Arc::new(Mix::new(&world.snapshot, templates, Mix::POPULAR)));
    let policy = runtime.policy.clone().map(|policy| Policy { mix: mix.clone(), ..policy });
    let (placer, count) = (Placer::new(world.snapshot.clone(), &Runtime { policy, ..runtime.clone() }), stays.len());
    let mut player = Player {
        admission: Admission::new(),
        queue: Queue::default(),
        line: Line::new(options.queue, options.keep_duration),
        clock: Clock::default(),
        meter: Meter::new(&placer, options.step.as_secs_f64()),
        keeps_duration: options.keep_duration,
        ids: vec![None; count],
        stay_by_id: AHashMap::new(),
        running: placer.nodes().map(|(node, _)| placer.pods_on(node).len()).sum(),
        waiting: 0,
        steps: 0,
        placer,
        stays,
    };
    player.stays.iter().enumerate().for_each(|(index, stay)| player.clock.set(stay.arrival, Timer::Arrival(index)));
    player.clock.advance(Duration::MAX);
    loop {
        let (now, reports) = (player.clock.now, player.steps / STEPS_BETWEEN_REPORTS);
        player.instant()?;
        if player.steps / STEPS_BETWEEN_REPORTS > reports {
            runtime.progress("replaying", player.stays[..count].partition_point(|stay| stay.arrival <= now), count)?;
        }
        let is_last = !player.clock.advance(Duration::MAX);
        // A pod that leaves as it comes makes one instant take two rounds.
        if is_last || player.clock.now > now {
            player.meter.sample(now.as_secs_f64(), player.running, player.waiting, is_last);
        }
        if is_last {
            break;
        }
    }
    for index in player.explain_waiting(0..count)? {
        player.stays[index].departure = None;
    }
    let Player { placer, stays, meter, .. } = player;
    let world = world.edit(|draft| {
        *draft = Draft::new(placer.into_snapshot());
        Ok(())
    })?;
    Ok(Replay { stays, meter, world, curve: Vec::new(), mix })
}

impl Player {
    fn instant(&mut self) -> Result<()> {
        let mut due = Vec::from_iter(std::iter::from_fn(|| self.clock.due()));
        due.sort_unstable();
        let leaving =
            due.iter().map_while(|timer| if let Timer::Departure(index) = timer { Some(*index) } else { None });
        for index in self.explain_waiting(leaving)? {
            self.stays[index].fate = Fate::Abandoned;
            self.waiting -= 1;
        }
        for timer in due {
            match timer {
                Timer::Departure(index) => self.depart(index),
                Timer::Arrival(index) => self.arrive(index)?,
            }
        }
        let mut round = self.queue.run(&mut self.placer, &Queueing { preempt: true, watch: None })?;
        if let Some(line) = &mut self.line {
            round.placed.extend(line.run(&mut self.placer, self.clock.now)?);
        }
        self.steps += 1 + round.attempts;
        self.waiting -= round.placed.len();
        let gone: AHashMap<_, _> = round.victims.iter().map(|victim| (victim.id, &victim.pod)).collect();
        for Entry { pod, note: index, .. } in round.placed {
            self.stays[index].pod.node = gone.get(&pod).copied().unwrap_or_else(|| self.placer.pod(pod)).node.clone();
            self.start(index);
        }
        round.victims.into_iter().for_each(|victim| self.preempted(victim));
        for (Entry { note: index, .. }, skip) in self.queue.among(&self.placer, round.left) {
            if let Some(message) = skip.map(|skip| skip_message(skip, &self.stays[index].pod)) {
                (self.stays[index].fate, self.stays[index].message) = (Fate::Skipped, Some(message));
                self.waiting -= 1;
            }
        }
        Ok(())
    }

    /// Gives those of some stays that are waiting their messages, and returns them.
    fn explain_waiting(&mut self, stays: impl Iterator<Item = usize>) -> Result<Vec<usize>> {
        let waiting = stays.filter(|index| self.stays[*index].fate == Fate::Unschedulable);
        let (indexes, pods): (Vec<_>, Vec<_>) = waiting.filter_map(|index| Some((index, self.ids[index]?))).unzip();
        for (index, message) in indexes.iter().zip(self.placer.refusals(pods)?) {
            let stay = &mut self.stays[*index];
            let fits = self.line.is_some() && stay.pod.gang().is_none() && self.placer.choose(&stay.pod).is_some();
            stay.message =
                Some(if fits { arcstr::literal!("it fits, but waits behind an earlier pod") } else { message });
        }
        Ok(indexes)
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
        let pod = self.placer.put_pod(stay.pod.clone())?;
        self.ids[index] = Some(pod);
        self.stay_by_id.insert(pod, index);
        if let Some(time) = stay.departure.filter(|_| !self.keeps_duration) {
            self.clock.set(time, Timer::Departure(index));
        }
        let entry = Entry { pod, sequence: self.placer.sequence(pod), after: None, note: index };
        if self.placer.node_of(pod).is_some() {
            self.line.iter_mut().zip(stay.departure).for_each(|(line, time)| line.expect(entry, time));
            self.start(index);
        } else {
            match self.line.as_mut().filter(|_| self.placer.skip(&stay.pod).is_none()) {
                Some(line) => line.add(entry, stay),
                None => self.queue.add(entry),
            }
            self.waiting += 1;
        }
        Ok(())
    }

    fn start(&mut self, index: usize) {
        let (stay, now) = (&mut self.stays[index], self.clock.now);
        (stay.fate, stay.start) = (Fate::Placed, Some(now));
        self.running += 1;
        self.meter.count(&stay.pod, 1);
        if let Some(departure) = stay.departure.as_mut().filter(|_| self.keeps_duration) {
            *departure = now + (*departure - stay.arrival);
            self.clock.set(*departure, Timer::Departure(index));
        }
    }

    fn depart(&mut self, index: usize) {
        if let Some(id) = self.ids[index].take() {
            self.stay_by_id.remove(&id);
            let pod = self.placer.remove_pod(id);
            self.left(&pod);
        }
    }

    /// A victim that was there from the start joins the trace, so that the result tells of it.
    fn preempted(&mut self, Victim { pod, id, by, .. }: Victim<usize>) {
        self.left(&pod);
        let message = arcstr::format!("preempted by {}", self.stays[by.note].pod.key());
        let index = self.stay_by_id.remove(&id).inspect(|index| self.ids[*index] = None).unwrap_or_else(|| {
            self.stays.push(Stay { arrival: self.stays[0].arrival, ..Stay::of(pod) });
            self.stays.len() - 1
        });
        let stay = &mut self.stays[index];
        (stay.fate, stay.departure, stay.message) = (Fate::Preempted, Some(self.clock.now), Some(message));
    }

    fn left(&mut self, pod: &Pod) {
        self.admission.release(pod);
        if pod.node.as_ref().is_some_and(|name| self.placer.find_node(name).is_some()) {
            self.running -= 1;
            self.meter.count(pod, -1);
        }
    }
}

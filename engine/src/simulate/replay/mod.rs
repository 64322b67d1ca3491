//! A trace as timers: at each instant pods leave, pods arrive, and then the queue runs.

mod gangs;
mod meter;
mod stay;
#[cfg(test)]
mod tests;
mod trace;

use std::time::Duration;

use ahash::AHashMap;
pub use gangs::{Job, jobs};
pub use meter::{Gauge, Meter};
pub use stay::{Fate, Stay};
use trace::Trace;

use super::clock::Clock;
use crate::admission::Admission;
use crate::cluster::{Draft, PodId};
use crate::control::{World, skip_message};
use crate::error::Result;
use crate::model::Pod;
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
    }
}

pub struct Replay {
    /// In order of arrival, and then the victims among the pods that were there from the start.
    pub stays: Vec<Stay>,
    pub meter: Meter,
    /// After the last event.
    pub world: World,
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
    let Trace { world, mut stays } = Trace::of(world, runtime)?;
    gangs::state_minimums(&mut stays);
    let (placer, count) = (Placer::new(world.snapshot.clone(), runtime), stays.len());
    let mut player = Player {
        admission: Admission::new(),
        queue: Queue::default(),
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
    Ok(Replay { stays, meter, world })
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
        let round = self.queue.run(&mut self.placer, &Queueing { preempt: true, watch: None })?;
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
            self.stays[*index].message = Some(message);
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
        if self.placer.node_of(pod).is_some() {
            self.start(index);
        } else {
            self.queue.add(Entry { pod, sequence: self.placer.sequence(pod), after: None, note: index });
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

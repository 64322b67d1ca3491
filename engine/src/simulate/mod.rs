//! What happens next: a timeline of taints, failures, drains, rollouts and node pressure.
//!
//! The clock jumps from one timer to the next, so idle time costs nothing. At each instant the timers fire, and then
//! the controllers and the scheduler take turns until they have nothing to do.

mod actions;
mod clock;
mod drain;
mod event;
mod history;
mod lifecycle;
mod pods;
mod pressure;
mod taints;

use std::sync::Arc;

pub use clock::Time;
use clock::{Clock, Timer};
pub use event::{Event, parse_events};
pub use history::{Happening, History, Kind};
pub use lifecycle::Zones;
pub use pressure::{EvictionRanking, Resource, Usage, eviction_order};

use crate::control::{Control, PodRecord, WorkloadRecord, World};
use crate::error::Result;
use crate::runtime::Runtime;

/// A simulation is cut short after this many placements, and so many more for each pod of the cluster.
const CHURN: (usize, usize) = (200_000, 20);

#[derive(Clone, Copy)]
pub struct Settings {
    pub until: Time,
    /// From a pod's placement to its being Ready.
    pub startup: Time,
    pub ranking: EvictionRanking,
    /// Only the end matters: nothing is recorded, and rate limits delay nothing that they do not forbid.
    pub is_hurried: bool,
}

pub struct Timeline {
    pub world: World,
    pub history: History,
    /// The pods that are pending at the end, or could not be created.
    pub unplaced: Vec<PodRecord>,
    pub rollouts: Vec<WorkloadRecord>,
    /// How many drains never finished.
    pub blocked_drains: usize,
    /// The time of the last thing that happened.
    pub end: Time,
}

/// Places what is pending, and then lets `events` happen.
pub fn simulate(world: &World, events: Vec<Event>, settings: Settings, runtime: &Runtime) -> Result<Timeline> {
    event::check(&events, &world.snapshot)?;
    let mut control = Control::new(world, runtime);
    control.settle()?;
    control.start_clock();
    let zones = Arc::new(Zones::of(&control.placer));
    let history = History::new(&control.placer);
    let mut simulation = Simulation { history, ..Simulation::new(&mut control, zones, settings) };
    simulation.resume();
    events.into_iter().for_each(|event| simulation.clock.set(event.time, Timer::Act(Box::new(event.action))));
    simulation.run(runtime)?;

    let (blocked_drains, history) = (simulation.drains.unfinished(), simulation.history);
    let unplaced = control.unplaced()?;
    let (rollouts, end) = (control.workload_records(&unplaced), history.events.last().map_or(Time::ZERO, |it| it.time));
    Ok(Timeline { world: control.world(), history, unplaced, rollouts, blocked_drains, end })
}

/// A cluster in time.
pub struct Simulation<'a> {
    control: &'a mut Control,
    settings: Settings,
    clock: Clock,
    history: History,
    deadlines: taints::Deadlines,
    outages: lifecycle::Outages,
    drains: drain::Drains,
    kubelets: pressure::Kubelets,
    failures: pods::Failures,
    /// How many pods have been started.
    started: usize,
    /// Every pod that was preempted.
    pub victims: Vec<crate::model::Pod>,
}

impl<'a> Simulation<'a> {
    /// `control` must have settled, and its clock have been started.
    pub fn new(control: &'a mut Control, zones: Arc<Zones>, settings: Settings) -> Self {
        let (clock, history, deadlines, drains, kubelets, failures, victims) = Default::default();
        Self {
            control,
            settings,
            clock,
            history,
            deadlines,
            outages: lifecycle::Outages::new(zones),
            drains,
            kubelets,
            failures,
            started: 0,
            victims,
        }
    }

    pub fn run(&mut self, runtime: &Runtime) -> Result<()> {
        self.settle()?;
        while self.clock.advance(self.settings.until) {
            runtime.progress("simulating", 0, 0)?;
            while let Some(timer) = self.clock.due() {
                self.fire(timer)?;
            }
            self.review_zones()?;
            self.settle()?;
            self.review_drains();
            if self.started > CHURN.0 + CHURN.1 * self.control.placer.pod_count() {
                let (started, seconds) = (self.started, self.clock.now.as_secs());
                self.control.warnings.raise("endless-churn", "", || {
format!("pods keep being placed where they cannot stay: stopped at {seconds} s, after {started} placements")
});
                break;
            }
        }
        Ok(())
    }

    fn settle(&mut self) -> Result<()> {
        while self.control.step()? {
            self.absorb(None);
        }
        if !self.settings.is_hurried {
            for record in self.control.newly_unplaced()? {
                self.history.note_unplaced(self.clock.now, &record, &self.control.placer);
            }
        }
        Ok(())
    }

    fn fire(&mut self, timer: Timer) -> Result<()> {
        match timer {
            Timer::Act(action) => return self.act(*action),
            Timer::Detect(node, since) => return self.detect(&node, since),
            Timer::Kubelet(node) => return self.run_kubelet(&node),
            Timer::Drain(index) => self.retry_drain(index),
            Timer::Use(readings) => self.take_readings(readings),
            Timer::Resume(controller, top) => self.end_back_off(&controller, &top),
            Timer::RateLimit => self.outages.is_stirred = true,
            Timer::Pod(id, sequence, step) if self.control.placer.holds(id, sequence) => self.take_step(id, step),
            Timer::Pod(..) => {}
        }
        Ok(())
    }
}

//! The loop that fires timers, and tells each actor what the others have done.

use std::sync::Arc;

use super::actors::{Actors, Outcome, Scaling};
use super::back_off::Failures;
use super::clock::{Clock, Time};
use super::drain::Drains;
use super::event::{self, Action, Change, Event, Nodes};
use super::history::{EventType, History};
use super::kubelet::{EvictionRanking, Kubelets, PRESSURE};
use super::node_lifecycle::{NodeLifecycle, Zones};
use super::sequels::Sequels;
use super::taint_eviction::TaintEviction;
use super::timed::{Deletion, Notice, PodTimer, SHORTEST_LIFE, TimedCluster, Timer};
use crate::cluster::{NodeId, PodId};
use crate::control::{Control, PodRecord, Status, WorkloadRecord, World, replicas_of};
use crate::error::Result;
use crate::model::{Node, Object, Pod, Quota, Selector, Taint, Text};
use crate::runtime::Runtime;

/// A simulation is cut short after this many placements, and so many more for each pod of the cluster.
const CHURN: (usize, usize) = (200_000, 20);
/// Helm's default `--timeout`.
const HOOK_TIMEOUT: Time = Time::from_secs(300);

#[derive(Clone, Copy)]
pub struct Settings {
    pub until: Time,
    /// From a pod's placement to its being Ready.
    pub startup: Time,
    pub ranking: EvictionRanking,
    /// Only the end matters: nothing is recorded, and rate limits delay nothing that they do not forbid.
    pub skips_to_end: bool,
}

impl Settings {
    /// For as long as anything happens, with pods that are Ready at once.
    pub const TO_REST: Self =
        Self { until: Time::MAX, startup: Time::ZERO, ranking: EvictionRanking::Kubelet, skips_to_end: false };
}

pub struct Timeline {
    pub world: World,
    pub history: History,
    /// The pods that are pending at the end, or could not be created.
    pub unplaced: Vec<PodRecord>,
    pub rollouts: Vec<WorkloadRecord>,
    /// How many drains never finished.
    pub blocked_drains: usize,
    pub rejected_writes: usize,
    /// The nodes that are down at the end.
    pub failed_nodes: Vec<Text>,
    /// The time of the last thing that happened.
    pub end: Time,
    pub outcome: Outcome,
}

/// Places what is pending, and then lets `events` happen.
pub fn simulate(
    world: &World,
    events: Vec<Event>,
    settings: Settings,
    scaling: &Scaling,
    runtime: &Runtime,
) -> Result<Timeline> {
    event::check(&events, &world.snapshot, scaling.has_autoscaler())?;
    let mut control = Control::new(world, runtime);
    control.settle()?;
    control.start_clock();
    let zones = Arc::new(Zones::of(&control.placer));
    let mut simulation = Simulation::new(&mut control, zones, settings);
    simulation.cluster.history = History::new(&simulation.cluster.control.placer);
    simulation.scale_with(scaling, None);
    simulation.resume();
    events.into_iter().for_each(|event| simulation.cluster.clock.set(event.time, Timer::Act(Box::new(event.action))));
    simulation.run(runtime)?;

    for timer in simulation.cluster.clock.timers() {
        let what = match timer {
            Timer::Act(_) => "an event",
            Timer::Use(_) => "a row of the usage table",
            _ => continue,
        };
        simulation.cluster.control.warnings.raise("unplayed-event", what, || {
            format!(
                "{what} was never played, since the run ended before its time (--until is {} s)",
                settings.until.as_secs()
            )
        });
    }
    simulation.sequels.finish(&mut simulation.cluster);
    let outcome = simulation.actors.map(|it| it.finish(&mut simulation.cluster)).transpose()?.unwrap_or_default();
    let (blocked_drains, history) = (simulation.drains.unfinished(), simulation.cluster.history);
    let failed_nodes = simulation.cluster.failed_nodes.into_keys().collect();
    let unplaced = control.unplaced()?;
    let (rollouts, end) = (control.workload_records(&unplaced), history.end());
    Ok(Timeline {
        world: control.world(),
        rejected_writes: control.rejected.len(),
        history,
        unplaced,
        rollouts,
        blocked_drains,
        failed_nodes,
        end: end.max(outcome.last_row),
        outcome,
    })
}

pub struct Simulation<'a> {
    cluster: TimedCluster<'a>,
    until: Time,
    taint_eviction: TaintEviction,
    node_lifecycle: NodeLifecycle,
    drains: Drains,
    kubelets: Kubelets,
    failures: Failures,
    sequels: Sequels,
    actors: Option<Actors<'a>>,
    /// How many pods have been started.
    started: usize,
}

impl<'a> Simulation<'a> {
    /// `control` must have settled, and its clock have been started.
    pub fn new(control: &'a mut Control, zones: Arc<Zones>, settings: Settings) -> Self {
        let Settings { until, startup, ranking, skips_to_end } = settings;
        let failed_nodes = zones.down.iter().map(|name| (name.clone(), None)).collect();
        let (history, notices, victims, taint_eviction, drains, failures, sequels) = Default::default();
        let clock = Clock::default();
        let cluster = TimedCluster { control, clock, history, startup, skips_to_end, failed_nodes, notices, victims };
        let (node_lifecycle, kubelets) = (NodeLifecycle::new(zones), Kubelets::new(ranking));
        Self {
            cluster,
            until,
            taint_eviction,
            node_lifecycle,
            drains,
            kubelets,
            failures,
            sequels,
            actors: None,
            started: 0,
        }
    }

    /// Lets nodes be launched, but for those that an `outage` selects.
    pub fn scale_with(&mut self, scaling: &'a Scaling, outage: Option<Selector>) {
        self.actors.insert(Actors::new(&mut self.cluster, scaling)).machines.outages.extend(outage);
    }

    pub fn fail(&mut self, node: NodeId) {
        self.node_lifecycle.fail(&mut self.cluster, node);
    }

    pub fn remove(&mut self, node: NodeId) {
        self.node_lifecycle.remove(&mut self.cluster, node);
    }

    /// Every pod that was preempted.
    pub fn into_victims(self) -> Vec<Pod> {
        self.cluster.victims
    }

    /// Starts the timers that a live cluster would have running.
    fn resume(&mut self) {
        let Self { cluster, .. } = self;
        let leaving = cluster.placer.pods().filter(|(_, pod)| pod.status.terminating).map(|(id, _)| id);
        Vec::from_iter(leaving).into_iter().for_each(|id| cluster.stop_later(id, None));
        cluster.notices.extend(cluster.control.placer.nodes().map(|(id, _)| Notice::Retainted(id)));
        self.notify();
    }

    pub fn run(&mut self, runtime: &Runtime) -> Result<()> {
        self.settle()?;
        while self.cluster.clock.advance(self.until) {
            runtime.progress("simulating", 0, 0)?;
            while let Some(timer) = self.cluster.clock.due() {
                self.fire(timer)?;
                self.notify();
            }
            // The zones' sizes matter only while some node is down.
            let actors = self.actors.as_mut().filter(|_| !self.cluster.failed_nodes.is_empty());
            if actors.is_some_and(|it| std::mem::take(&mut it.machines.have_changed)) {
                self.node_lifecycle.recount(&self.cluster.control.placer);
            }
            self.node_lifecycle.review_zones(&mut self.cluster)?;
            self.notify();
            self.settle()?;
            self.drains.review(&mut self.cluster);
            self.review_actors()?;
            let asked_for = self.actors.as_ref().map_or(0, Actors::placements);
            if self.started > CHURN.0 + CHURN.1 * self.cluster.placer.pod_count() + asked_for {
                let (started, seconds) = (self.started, self.cluster.clock.now.as_secs());
                let why = format!("pods keep being placed where they cannot stay: stopped at {seconds} s");
                self.cluster
                    .control
                    .warnings
                    .raise("endless-churn", "", || format!("{why}, after {started} placements"));
                break;
            }
        }
        Ok(())
    }

    fn review_actors(&mut self) -> Result<()> {
        let Some(actors) = &mut self.actors else { return Ok(()) };
        if actors.review(&mut self.cluster)? {
            self.cluster.wake_at(self.cluster.clock.now);
            self.notify();
        } else if !(self.sequels.is_empty() || actors.is_busy() || self.drains.is_under_way()) {
            self.sequels.review(&mut self.cluster, actors.is_playing_load());
        }
        Ok(())
    }

    fn settle(&mut self) -> Result<()> {
        while self.cluster.control.step()? {
            self.cluster.read_log(None);
            self.notify();
        }
        if let Some(hook) = self.cluster.control.newly_awaited_hook() {
            self.cluster.clock.after(HOOK_TIMEOUT, Timer::Hook(hook));
        }
        if !self.cluster.skips_to_end {
            for record in self.cluster.control.newly_unplaced()? {
                let kind = match record.status {
                    Status::Rejected => EventType::Rejected,
                    Status::Skipped => EventType::Skipped,
                    _ => EventType::Unschedulable,
                };
                let pod = record.pod(&self.cluster.placer).clone();
                self.cluster.note_pod(kind, "", &pod, record.message().cloned().unwrap_or_default());
            }
        }
        Ok(())
    }

    fn notify(&mut self) {
        while !self.cluster.notices.is_empty() {
            for notice in std::mem::take(&mut self.cluster.notices) {
                match notice {
                    Notice::Placed(id) => self.start(id),
                    Notice::Disrupted(pod, cause) => self.failures.note_disrupted(&mut self.cluster, &pod, cause),
                    Notice::Restarted(pod) => self.failures.note_restarted(&mut self.cluster, &pod),
                    Notice::Stopped(id, pod) => {
                        self.failures.note_stopped(&mut self.cluster, &pod);
                        self.kubelets.note_stopped(&mut self.cluster, id, &pod);
                    }
                    Notice::Retainted(node) => self.taint_eviction.review_taints(&mut self.cluster, node),
                }
            }
        }
    }

    fn fire(&mut self, timer: Timer) -> Result<()> {
        let cluster = &mut self.cluster;
        match timer {
            Timer::Act(action) => self.act(*action)?,
            Timer::Detect(node, since) => self.node_lifecycle.detect(cluster, &node, since)?,
            Timer::Kubelet(node) => self.kubelets.synchronize(cluster, &node)?,
            Timer::Drain(index) => self.drains.retry(cluster, index),
            Timer::Use(readings) => self.kubelets.take_readings(cluster, readings),
            Timer::Hook(hook) => cluster.control.time_out_hook(hook),
            Timer::Resume(back_off) => self.failures.end_back_off(cluster, &back_off),
            Timer::RateLimit => self.node_lifecycle.is_due = true,
            Timer::Pod(id, sequence, timer) if cluster.placer.holds(id, sequence) => self.fire_for_pod(id, timer),
            Timer::Pod(..) | Timer::Wake => {}
        }
        Ok(())
    }

    fn fire_for_pod(&mut self, id: PodId, timer: PodTimer) {
        let placer = &self.cluster.control.placer;
        let is_running =
            placer.pod(id).is_active() && placer.node_of(id).is_some() && !self.cluster.is_on_failed_node(id);
        match timer {
            PodTimer::Ready if is_running => self.cluster.become_ready(id),
            PodTimer::Available if is_running => self.cluster.control.set_ready(id, true, true),
            PodTimer::Ready | PodTimer::Available => {}
            PodTimer::Deadline => self.taint_eviction.meet_deadline(&mut self.cluster, id),
            PodTimer::Refusal if is_running => self.refuse_or_start(id),
            PodTimer::Refusal => {}
            PodTimer::Stop if self.cluster.is_on_failed_node(id) => {
                let why = "it stays Terminating, since no kubelet confirms that it has stopped";
                self.cluster.note_pod(EventType::Stuck, "", &placer.pod(id).clone(), why);
                if self.cluster.placer.count::<Quota>() > 0 {
                    self.cluster.control.write_off(id);
                }
            }
            PodTimer::Stop | PodTimer::Force => self.cluster.finish(id),
            PodTimer::Collect => {
                let pod = placer.pod(id).clone();
                self.cluster.control.purge(id, arcstr::literal!("its node was removed"));
                self.cluster
                    .read_log(Some(Deletion { kind: EventType::Removed, ..Deletion::eviction("NodeRemoved", None) }));
                self.cluster.notices.push(Notice::Stopped(id, pod));
            }
        }
    }

    fn start(&mut self, id: PodId) {
        self.started += 1;
        if self.kubelets.refusal(&self.cluster, id).is_some() {
            return self.cluster.set_pod_timer(id, SHORTEST_LIFE, PodTimer::Refusal);
        }
        match self.cluster.startup {
            Time::ZERO => self.fire_for_pod(id, PodTimer::Ready),
            startup => self.cluster.set_pod_timer(id, startup, PodTimer::Ready),
        }
        // A replacement that is evicted in its turn goes round for ever, and the end state would never come.
        if !self.cluster.skips_to_end {
            self.taint_eviction.review_tolerations(&mut self.cluster, id, SHORTEST_LIFE);
            self.kubelets.note_started(&mut self.cluster, id);
        }
    }

    fn refuse_or_start(&mut self, id: PodId) {
        match self.kubelets.refusal(&self.cluster, id) {
            Some(why) => self.cluster.evict(id, Deletion::eviction(PRESSURE, Some(SHORTEST_LIFE)), why),
            None => self.start(id),
        }
    }

    fn act(&mut self, action: Action) -> Result<()> {
        match action {
            Action::Sequence(events) => self.sequels.begin(events).into_iter().try_for_each(|first| self.act(first))?,
            Action::Request(request) => {
                self.actors.as_mut().map(|it| it.grant(&mut self.cluster, request, self.until)).transpose()?;
            }
            Action::On(named, change) => {
                let placer = &self.cluster.control.placer;
                let nodes: Vec<_> = match &named {
                    Nodes::Named(names) => names.iter().filter_map(|name| placer.find_node(name)).collect(),
                    Nodes::Selected(selector) => {
                        placer.nodes().filter(|(_, it)| selector.matches(&it.labels)).map(|(id, _)| id).collect()
                    }
                };
                if nodes.is_empty() {
                    let now = self.cluster.clock.now.as_secs();
                    self.cluster
                        .control
                        .warnings
                        .raise("no-effect", "no node", || format!("an event at {now} s finds no node"));
                }
                self.actors.iter_mut().try_for_each(|it| it.follow(&mut self.cluster, (&named, &nodes), &change))?;
                let before = self.state_of(&nodes);
                nodes.iter().try_for_each(|node| self.change(*node, &change).map(|()| self.notify()))?;
                let is_process = matches!(change, Change::Drain(_) | Change::Upgrade(_));
                if let Some(Some((first, _))) =
                    before.first().filter(|_| !is_process && before == self.state_of(&nodes))
                {
                    self.warn_of_no_effect(format_args!("node {}", first.name));
                }
                match change {
                    Change::Drain(flags) => self.drains.start(&mut self.cluster, &nodes, flags),
                    Change::Label(_) | Change::Remove => self.node_lifecycle.recount(&self.cluster.control.placer),
                    _ => {}
                }
            }
            Action::Scale(key, replicas) => {
                let placer = &self.cluster.control.placer;
                if placer.workload(&key).is_none_or(|it| replicas_of(placer, it) == replicas) {
                    self.warn_of_no_effect(&key);
                }
                self.cluster.note_workload(EventType::Scaled, &key, format!("to {replicas} replicas"));
                self.cluster.control.scale(&key, replicas)?;
            }
            Action::Apply(file, objects) => {
                self.cluster.note(EventType::Applied, "", None, file);
                let name = |it: &Object| if let Object::Node(node) = it { Some(node.name.clone()) } else { None };
                let nodes: Vec<_> = objects.iter().filter_map(name).collect();
                let before = self.cluster.rejected.len();
                self.cluster.control.apply(objects)?;
                for write in self.cluster.control.rejected.clone().drain(before..) {
                    match write.workload() {
                        Some(key) => self.cluster.note_workload(EventType::Rejected, &key, write.message.to_string()),
                        None => self.cluster.note(EventType::Rejected, "", None, write.message),
                    }
                }
                self.node_lifecycle.recount(&self.cluster.control.placer);
                let nodes = nodes.iter().filter_map(|name| self.cluster.control.placer.find_node(name));
                self.cluster.notices.extend(nodes.map(Notice::Retainted));
            }
            Action::Use(usage) => {
                for (time, readings) in usage.by_time() {
                    self.cluster.clock.after(time, Timer::Use(readings));
                }
            }
        }
        Ok(())
    }

    /// Each node that is still there, and whether it has failed.
    fn state_of(&self, nodes: &[NodeId]) -> Vec<Option<(Arc<Node>, bool)>> {
        let state = |node: &Arc<Node>| (node.clone(), self.cluster.failed_nodes.contains_key(&node.name));
        nodes.iter().map(|id| self.cluster.placer.get_node(*id).map(state)).collect()
    }

    fn warn_of_no_effect(&mut self, subject: impl std::fmt::Display) {
        let message = format!("an event at {} s leaves {subject} as it was", self.cluster.clock.now.as_secs());
        self.cluster.control.warnings.raise("no-effect", &message, || message.clone());
    }

    fn change(&mut self, node: NodeId, change: &Change) -> Result<()> {
        match change {
            Change::Taint(removed, added) => {
                let goes = |taint: &Taint| {
                    removed.iter().any(|(key, effect)| *key == taint.key && effect.is_none_or(|it| it == taint.effect))
                };
                self.cluster.retaint(node, goes, added)?
            }
            Change::Label(labels) => self.cluster.edit_node(node, |node| {
                let told = labels.iter().map(|(key, value)| {
                    node.labels = node.labels.without(key).with(value.clone().map(|value| (key.clone(), value)));
                    value.as_ref().map_or(format!("{key}-"), |value| format!("{key}={value}"))
                });
                (EventType::Labelled, Vec::from_iter(told).join(" "))
            })?,
            Change::Cordon(_) | Change::Drain(_) => self.cluster.edit_node(node, |node| {
                let is_on = !matches!(change, Change::Cordon(false));
                node.set_cordon(is_on);
                (if is_on { EventType::Cordoned } else { EventType::Uncordoned }, String::new())
            })?,
            Change::Fail => self.fail(node),
            Change::Recover => self.node_lifecycle.recover(&mut self.cluster, node)?,
            Change::Remove => self.remove(node),
            Change::Upgrade(_) => {}
        }
        Ok(())
    }
}

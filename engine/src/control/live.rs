//! A cluster whose controllers are running, one step at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ahash::{AHashMap, AHashSet};

use super::owners::{self, Mobility, desired_replicas, is_stateful, mobility, workload_of};
use super::queue::Waiting;
use super::record::{PodRecord, Standing, Status};
use super::world::{Agenda, World};
use super::{apply, with_allocatable};
use crate::admission::Admission;
use crate::cluster::{NodeId, PodId};
use crate::error::{Result, Warnings};
use crate::model::*;
use crate::runtime::Runtime;
use crate::schedule::{Explanation, Placer, Sleepers};

#[derive(Clone, Copy)]
pub struct Policy {
    /// Pods that were pending before count in the verdict too.
    pub strict: bool,
    pub preempts: bool,
    /// A victim's controller makes another pod.
    pub replaces_victims: bool,
    /// Time passes: the caller says when a deleted pod is gone, and when a placed one is ready.
    pub timed: bool,
}

impl Default for Policy {
    fn default() -> Self {
        Self { strict: false, preempts: true, replaces_victims: true, timed: false }
    }
}

pub struct Control {
    pub placer: Placer,
    pub policy: Policy,
    pub warnings: Warnings,
    pub(super) runtime: Runtime,
    pub(super) cronjobs: bool,
    /// Pods from this sequence number on were made here.
    pub(super) first_sequence: u64,
    pub(super) admission: Admission,
    pub(super) state: State,
    /// The state, the quota usage and the length of the log when each open transaction began.
    saved: Vec<(State, Admission, usize)>,
    /// The pods that were placed, removed or preempted, in order.
    pub(super) log: Vec<PodRecord>,
    /// The pod whose last attempt is to be explained.
    pub(super) watch: Option<Key>,
    pub(super) explanation: Option<Explanation>,
}

/// All that a rollback must restore besides the cluster.
#[derive(Clone, Default)]
pub(super) struct State {
    /// What was applied and has not been taken in.
    pub agenda: Arc<Agenda>,
    pub has_intake: bool,
    /// The workloads that have been reconciled or are about to be, in input order.
    pub tracks: Vec<Track>,
    pub track_of: AHashMap<WorkloadKey, usize>,
    /// The tracks that are due.
    pub due: BTreeSet<usize>,
    /// Copies of displaced pods whose controllers the input lacks.
    pub copies: Vec<Pod>,
    /// Pods without a workload that admission refused.
    pub refused: Vec<PodRecord>,
    /// How many of those `newly_unplaced` has given, and the tracks that it must look at again.
    pub announced: usize,
    pub reconciled: Vec<usize>,
    pub waiting: Vec<Waiting>,
    /// Something has changed that may let a waiting pod in.
    pub is_stirred: bool,
    /// The templates that fitted nowhere, and that nothing since could have helped.
    pub sleepers: Sleepers,
    /// How often the queue has run.
    pub rounds: usize,
    /// The names of pods that have gone, which new ones avoid so that results are unambiguous.
    pub retired: AHashSet<(Text, PodName)>,
    /// It does not know which names have been given, and does not look for the lowest that is free.
    pub has_forgotten: bool,
    /// Pods that are Ready and not yet past `minReadySeconds`.
    pub warming: AHashSet<PodId>,
    pub stale_budgets: BTreeSet<Key>,
    /// The templates that budgets were last touched for and that was last placed, to save repeating it for replicas.
    pub touched: Option<Arc<PodTemplate>>,
    pub last_placed: Option<Arc<PodTemplate>>,
    /// How many tracks listen.
    pub listeners: usize,
    /// Workloads whose victims were not replaced.
    pub bereaved: BTreeSet<WorkloadKey>,
    /// By namespace, the tracks that a quota has refused.
    pub over_quota: BTreeMap<Text, BTreeSet<usize>>,
}

/// How one topmost workload is getting on.
#[derive(Clone)]
pub(super) struct Track {
    pub key: WorkloadKey,
    /// The input changed its template or its replicas.
    pub changed: bool,
    /// The number that its next pod's name starts from.
    pub next_name: u32,
    /// The template of its latest replicas, which later ones share if theirs is equal.
    pub template: Option<Arc<PodTemplate>>,
    /// The pods that it could not create when it last tried.
    pub refused: Vec<PodRecord>,
    /// It has had outdated pods.
    pub rolls: bool,
    /// What its rollout waits for, if it is unfinished.
    pub stall: Option<Text>,
    /// It has more to do once a pod of its own is placed, ready or gone.
    pub listens: bool,
    /// `newly_unplaced` has told that it is refused.
    pub is_announced: bool,
    /// It makes no pod until it is woken, as a Job that backs off.
    pub is_held: bool,
}

impl Control {
    pub fn new(world: &World, runtime: &Runtime) -> Self {
        Self::owning(world.clone(), runtime)
    }

    /// What nobody else shares with `world` is changed in place, and not copied first.
    pub fn owning(world: World, runtime: &Runtime) -> Self {
        let mut warnings = world.warnings;
        if let Some(node) = world.snapshot.absent_node() {
            warnings.raise("missing-node", "", || {
                format!("pods run on node {node}, which the input lacks, so they take no room")
            });
        }
        Self {
            first_sequence: world.snapshot.next_sequence(),
            placer: Placer::new(world.snapshot, runtime),
            policy: Policy::default(),
            warnings,
            runtime: runtime.clone(),
            cronjobs: world.cronjobs,
            admission: Admission::new(),
            state: State { agenda: world.agenda, has_intake: true, ..State::default() },
            saved: Vec::new(),
            log: Vec::new(),
            watch: None,
            explanation: None,
        }
    }

    /// The cluster as it stands. Workloads that still lack something stay on its agenda.
    pub fn world(&mut self) -> World {
        self.refresh_budgets();
        let mut agenda =
            if self.state.has_intake { Agenda::clone(&self.state.agenda) } else { self.state.agenda.cleared() };
        for (index, track) in self.state.tracks.iter().enumerate() {
            if track.listens || track.is_held || !track.refused.is_empty() || self.state.due.contains(&index) {
                agenda.add(&track.key, &self.placer);
            }
        }
        self.state.bereaved.iter().for_each(|key| _ = agenda.add(key, &self.placer));
        let mut warnings = self.warnings.clone();
        warnings.merge(self.admission.warnings());
        World { snapshot: self.placer.snapshot(), warnings, cronjobs: self.cronjobs, agenda: Arc::new(agenda) }
    }

    /// Lets the controllers and the scheduler take turns until neither has anything to do.
    pub fn settle(&mut self) -> Result<()> {
        while self.step()? {}
        Ok(())
    }

    /// One turn of each. Says whether there was anything to do.
    pub fn step(&mut self) -> Result<bool> {
        let state = &self.state;
        let is_busy = state.has_intake || state.is_stirred || !state.due.is_empty() || !state.copies.is_empty();
        if is_busy {
            self.sync()?;
            self.schedule()?;
        }
        Ok(is_busy)
    }

    /// The controllers' turn: new pods are admitted in input order, and are then pending.
    pub fn sync(&mut self) -> Result<()> {
        if std::mem::take(&mut self.state.has_intake) {
            self.take_in()?;
        }
        for pod in std::mem::take(&mut self.state.copies) {
            self.create_copy(pod)?;
        }
        let mut due = Vec::from_iter(std::mem::take(&mut self.state.due));
        due.sort_by_cached_key(|track| self.placer.workload_position(&self.state.tracks[*track].key));
        due.into_iter().try_for_each(|track| self.reconcile(track))
    }

    fn take_in(&mut self) -> Result<()> {
        let cleared = Arc::new(self.state.agenda.cleared());
        let agenda = std::mem::replace(&mut self.state.agenda, cleared);
        self.state.stale_budgets.extend(agenda.budgets.iter().cloned());
        agenda.claims.iter().for_each(|key| self.admit_claim(key));

        let (mut goals, mut wanted) = (Vec::new(), 0);
        for (key, goal) in agenda.in_order() {
            let Some(workload) = self.placer.workload(key).filter(|it| owners::is_top_level(&self.placer, it)) else {
                continue;
            };
            wanted += desired_replicas(&self.placer, workload) as usize;
            limits::PODS.check(wanted).map_err(|error| error.in_object(key))?;
            let track = self.track(key);
            self.state.tracks[track].changed |= goal.changed;
            goals.push((goal.sequence, track));
        }
        let lacking = wanted.saturating_sub(self.placer.pod_count());
        self.placer.expect_pods(lacking);
        self.state.waiting.reserve(lacking);
        let queued: AHashSet<_> = self.state.waiting.iter().map(|waiting| waiting.id).collect();
        let pods = self
            .placer
            .pending()
            .into_iter()
            .filter(|id| !queued.contains(id))
            .map(|id| (id, self.placer.sequence(id)));
        let mut pods = pods.collect::<Vec<_>>().into_iter().peekable();
        for (index, (sequence, track)) in goals.iter().enumerate() {
            while let Some((id, sequence)) = pods.next_if(|(_, own)| own < sequence) {
                self.take_in_pod(id, sequence);
            }
            if index % 256 == 255 {
                self.runtime.progress("creating pods", index, goals.len())?;
            }
            self.reconcile(*track)?;
        }
        pods.for_each(|(id, sequence)| self.take_in_pod(id, sequence));
        Ok(())
    }

    pub(super) fn track(&mut self, key: &WorkloadKey) -> usize {
        let State { tracks, track_of, .. } = &mut self.state;
        *track_of.entry(key.clone()).or_insert_with(|| {
            let (changed, next_name, template, refused, rolls, stall, listens, is_announced, is_held) =
                Default::default();
            tracks.push(Track {
                key: key.clone(),
                changed,
                next_name,
                template,
                refused,
                rolls,
                stall,
                listens,
                is_announced,
                is_held,
            });
            tracks.len() - 1
        })
    }

    pub(super) fn track_of_pod(&self, pod: &Pod) -> Option<usize> {
        self.state.track_of.get(&workload_of(&self.placer, pod)?.key).copied()
    }

    /// Lets time pass from now on, in a cluster that has settled. What has happened so far is not told again.
    pub fn start_clock(&mut self) {
        self.withdraw_followers();
        self.log.clear();
        self.state.waiting.iter_mut().for_each(|waiting| waiting.is_announced = true);
        self.state
            .due
            .extend((0..self.state.tracks.len()).filter(|track| !self.state.tracks[*track].refused.is_empty()));
        self.policy.timed = true;
    }

    /// Drops the controllers' memory, and leaves pending pods alone from now on, so that a transaction is cheap.
    pub fn start_afresh(&mut self) {
        let stale_budgets = std::mem::take(&mut self.state.stale_budgets);
        self.state = State { stale_budgets, has_forgotten: true, ..State::default() };
        self.log.clear();
    }

    /// What happened since this was last called, in order.
    pub fn take_log(&mut self) -> Vec<PodRecord> {
        let mut log = std::mem::take(&mut self.log);
        log.retain(|record| record.is_current(&self.placer));
        log
    }
}

/// Changes. None of them places a pod.
impl Control {
    /// `kubectl apply`.
    pub fn apply(&mut self, objects: Vec<Object>) -> Result<()> {
        apply::apply(&mut self.placer, Arc::make_mut(&mut self.state.agenda), &mut self.warnings, objects)?;
        // Classes, LimitRanges and quotas may have changed.
        self.warnings.merge(std::mem::take(&mut self.admission).warnings());
        self.state.due.extend(std::mem::take(&mut self.state.over_quota).into_values().flatten());
        self.state.has_intake = true;
        self.stir();
        Ok(())
    }

    pub fn scale(&mut self, key: &WorkloadKey, replicas: u32) -> Result<()> {
        limits::PODS.check(replicas as usize).map_err(|error| error.in_object(key))?;
        if let Some(workload) = self.placer.workload(key) {
            let scaled = Workload { replicas: Some(replicas), ..Workload::clone(workload) };
            self.placer.store(Arc::new(scaled));
            self.wake(key);
        }
        Ok(())
    }

    /// Has a topmost workload reconciled at the next step.
    pub fn wake(&mut self, key: &WorkloadKey) {
        let track = self.track(key);
        self.state.due.insert(track);
    }

    /// Keeps a workload from making pods, or lets it again.
    pub fn hold(&mut self, key: &WorkloadKey, is_held: bool) {
        let track = self.track(key);
        self.state.tracks[track].is_held = is_held;
        self.state.due.insert(track);
    }

    /// Adds or changes a node. DaemonSets follow.
    pub fn put_node(&mut self, node: Arc<Node>) -> Result<NodeId> {
        let node = with_allocatable(&self.placer, node);
        let earlier = self.placer.find_node(&node.name).map(|id| self.placer.node(id));
        let is_only_tainted = earlier.is_some_and(|earlier| node.only_adds_taints_to(earlier));
        let daemons = self.placer.daemon_sets();
        let stirred =
            daemons.filter(|it| earlier.is_none_or(|earlier| super::controllers::is_stirred(it, earlier, &node)));
        stirred.map(|it| it.key.clone()).collect::<Vec<_>>().iter().for_each(|key| self.wake(key));
        if is_only_tainted {
            self.state.is_stirred = true;
            self.state.sleepers.wake_for_taint();
        } else {
            self.stir();
        }
        self.placer.put_node(node)
    }

    /// Deletes a node. Returns the pods that were on it or meant for it, which stay until they are purged.
    pub fn remove_node(&mut self, node: NodeId) -> Vec<PodId> {
        let name = Some(self.placer.node(node).name.clone());
        let meant = self.pending().filter(|id| self.placer.pod(*id).pinned_to == name);
        let pods = self.placer.pods_on(node).iter().copied().chain(meant).collect();
        self.placer.remove_node(node);
        self.stir();
        pods
    }

    /// Deletes a pod with no grace period.
    pub fn purge(&mut self, id: PodId, why: Text) {
        let (sequence, pod) = (self.placer.sequence(id), self.remove(id));
        if mobility(&pod) != Mobility::Daemon {
            self.replace(&pod, true);
        }
        if !pod.status.terminating {
            self.log.push(PodRecord::absent(pod, sequence, Status::Removed, why, Standing::default()));
        }
    }

    /// Deletes a pod, which its controller replaces. If time passes, it is terminating until [`Self::finish`].
    pub fn delete(&mut self, id: PodId, why: Text) {
        let pod = self.placer.pod(id).clone();
        self.retire(id, why);
        self.replace(&pod, self.placer.get_pod(id).is_none());
    }

    /// The same, for a controller that wants no replacement.
    pub(super) fn retire(&mut self, id: PodId, why: Text) {
        let (sequence, pod) = (self.placer.sequence(id), self.placer.pod(id).clone());
        if self.policy.timed && self.placer.node_of(id).is_some() {
            self.placer.update_pod(id, |pod| pod.status.terminating = true);
            self.touch_budgets(&pod.template);
            self.state.is_stirred = true;
            self.state.sleepers.wake_for(&pod);
        } else {
            self.remove(id);
        }
        self.log.push(PodRecord::absent(pod, sequence, Status::Removed, why, Standing::default()));
    }

    /// A pod has stopped, and is gone.
    pub fn finish(&mut self, id: PodId) -> Pod {
        let pod = self.remove(id);
        self.replace(&pod, true);
        pod
    }

    /// A terminating pod has outlasted its grace period, and no longer counts against a quota.
    pub fn write_off(&mut self, id: PodId) {
        self.release(&self.placer.pod(id).clone());
        self.placer.update_pod(id, |pod| pod.status.overdue = true);
    }

    /// `is_available` is false while it is Ready and not yet past `minReadySeconds`.
    pub fn set_ready(&mut self, id: PodId, is_ready: bool, is_available: bool) {
        self.placer.set_ready(id, is_ready);
        _ = if is_ready && !is_available { self.state.warming.insert(id) } else { self.state.warming.remove(&id) };
        self.touch_budgets(&self.placer.pod(id).template.clone());
        self.tell_listener(id);
    }

    /// Wakes the pod's workload, if that waits for news of its pods.
    pub(super) fn tell_listener(&mut self, id: PodId) {
        let track = (self.state.listeners > 0).then(|| self.track_of_pod(self.placer.pod(id))).flatten();
        self.state.due.extend(track.filter(|track| self.state.tracks[*track].listens));
    }

    fn remove(&mut self, id: PodId) -> Pod {
        let pod = self.placer.remove_pod(id);
        self.forget(id, &pod);
        pod
    }

    /// The bookkeeping for a pod that has left the cluster.
    pub(super) fn forget(&mut self, id: PodId, pod: &Pod) {
        self.release(pod);
        self.touch_budgets(&pod.template);
        self.drop_ephemeral_claims(pod);
        self.state.warming.remove(&id);
        self.state.retired.insert((pod.namespace().clone(), pod.name.clone()));
        self.stir();
    }

    fn release(&mut self, pod: &Pod) {
        self.admission.release(pod);
        self.state.due.extend(self.state.over_quota.remove(pod.namespace()).into_iter().flatten());
    }

    /// Tells a pod's controller that it is terminating, or `is_gone`.
    pub(super) fn replace(&mut self, pod: &Pod, is_gone: bool) {
        if let Some(key) = workload_of(&self.placer, pod).map(|workload| workload.key.clone()) {
            self.wake(&key);
        } else if mobility(pod) == Mobility::Movable && if is_stateful(pod) { is_gone } else { pod.is_active() } {
            self.state.copies.push(pod.clone());
        }
    }
}

/// Transactions, which nest. Beginning one copies the controllers' state, so they suit scenarios and not single pods.
impl Control {
    pub fn begin(&mut self) {
        self.placer.begin();
        self.saved.push((self.state.clone(), self.admission.clone(), self.log.len()));
    }

    pub fn commit(&mut self) {
        self.placer.commit();
        self.saved.pop();
    }

    pub fn rollback(&mut self) {
        self.placer.rollback();
        if let Some((state, admission, logged)) = self.saved.pop() {
            self.state = state;
            self.admission.clone_from(&admission);
            self.log.truncate(logged);
        }
    }
}

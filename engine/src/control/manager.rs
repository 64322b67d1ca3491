//! The controller manager: it watches the API server, and syncs the workloads that have something to do.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use ahash::{AHashMap, AHashSet};

use super::allocatable::with_allocatable;
use super::backlog::Backlog;
use super::budget::{self, Denial};
use super::controllers::{self, FirstSet, Lookahead, Reconciler, desired_replicas};
use super::hooks::Order;
use super::informer::{Informer, Observed};
use super::owners::{is_stateful, is_top_level, replicas_of};
use super::record::{PodRecord, Rollout, Status, WorkloadRecord};
use super::server::ApiServer;
use super::work_queue::{Item, WorkQueue};
use super::world::World;
use super::{apply, queue};
use crate::cluster::{NodeId, PodId};
use crate::error::Result;
use crate::model::*;
use crate::runtime::Runtime;

/// A control plane: an [`ApiServer`], as which it is changed, and the controllers that follow it.
pub struct Control {
    server: ApiServer,
    runs_cron_jobs: bool,
    work: WorkQueue,
    /// As it was when each open transaction began.
    saved: Vec<WorkQueue>,
}

impl Deref for Control {
    type Target = ApiServer;

    #[inline]
    fn deref(&self) -> &ApiServer {
        &self.server
    }
}

impl DerefMut for Control {
    #[inline]
    fn deref_mut(&mut self) -> &mut ApiServer {
        &mut self.server
    }
}

impl Control {
    pub fn new(world: &World, runtime: &Runtime) -> Self {
        Self::owning(world.clone(), runtime)
    }

    /// What nobody else shares with `world` is changed in place, and not copied first.
    pub fn owning(world: World, runtime: &Runtime) -> Self {
        let server = ApiServer::new(world.snapshot, world.warnings, runtime);
        let work = WorkQueue { backlog: world.backlog, has_backlog: true, ..WorkQueue::default() };
        Self { server, runs_cron_jobs: world.cronjobs, work, saved: Vec::new() }
    }

    /// The cluster as it stands. Workloads that still lack something stay in its backlog.
    pub fn world(&mut self) -> World {
        let backlog = self.backlog_left();
        self.world_with(backlog)
    }

    /// The same at the end, when the controllers' memory can go before the budgets take some.
    pub(super) fn into_world(mut self) -> World {
        let backlog = self.backlog_left();
        self.work = WorkQueue::default();
        self.world_with(backlog)
    }

    fn backlog_left(&mut self) -> Backlog {
        self.watch_events();
        let Self { server, work, .. } = self;
        let mut backlog = if work.has_backlog { Backlog::clone(&work.backlog) } else { work.backlog.cleared() };
        for (index, item) in work.items.iter().enumerate() {
            let is_held = item.state.is_held || !item.state.held_nodes.is_empty();
            if item.unfinished.is_some() || is_held || !item.state.refused.is_empty() || work.due.contains(&index) {
                backlog.add(&item.key, &server.placer);
            }
        }
        backlog.releases.extend(work.helm.left());
        work.preempted.iter().for_each(|key| _ = backlog.add(key, &server.placer));
        backlog
    }

    fn world_with(&mut self, backlog: Backlog) -> World {
        self.refresh_budgets();
        let mut warnings = self.warnings.clone();
        warnings.merge(self.admission.warnings());
        World { snapshot: self.placer.snapshot(), warnings, cronjobs: self.runs_cron_jobs, backlog: Arc::new(backlog) }
    }

    /// Lets the controllers and the scheduler take turns until neither has anything to do.
    pub fn settle(&mut self) -> Result<()> {
        while self.step()? {}
        Ok(())
    }

    /// One turn of each. Says whether there was anything to do.
    pub fn step(&mut self) -> Result<bool> {
        self.watch_events();
        self.follow_releases()?;
        let is_busy = self.is_busy();
        if is_busy {
            self.sync()?;
            self.schedule()?;
            self.work.read_journal(&self.server.placer);
        }
        Ok(is_busy)
    }

    fn is_busy(&mut self) -> bool {
        let Self { server, work, .. } = self;
        work.has_backlog
            || !(work.due.is_empty() && work.orphans.is_empty())
            || server.session.queue.has_work(&mut server.placer)
    }

    /// Takes note of the writes that were refused, and gives Helm its turn.
    fn follow_releases(&mut self) -> Result<()> {
        let mut orders = Vec::new();
        if !(self.work.backlog.releases.is_empty() && self.work.backlog.rejected.is_empty()) {
            let backlog = Arc::make_mut(&mut self.work.backlog);
            self.server.rejected.append(&mut backlog.rejected);
            orders = self.work.helm.add(backlog);
        }
        if !self.work.helm.is_idle() {
            let is_settled = !self.is_busy();
            orders.extend(self.work.helm.advance(&mut self.server, is_settled));
        }
        for order in orders {
            match order {
                Order::Hold(key) => self.hold(&key, true),
                Order::Start(key) => self.hold(&key, false),
                Order::Admit(id) => self.queue_input_pod(id, self.placer.sequence(id)),
                Order::Submit(pod) => {
                    let id = self.placer.put_pod(pod)?;
                    self.work.refused.extend(self.server.submit(id, self.server.placer.sequence(id)).err());
                }
            }
        }
        self.watch_events();
        Ok(())
    }

    /// The controllers' turn: new pods are admitted in input order, and are then pending.
    pub fn sync(&mut self) -> Result<()> {
        self.watch_events();
        if std::mem::take(&mut self.work.has_backlog) {
            self.sync_backlog()?;
        }
        std::mem::take(&mut self.work.orphans).into_iter().try_for_each(|pod| self.replace_orphan(pod))?;
        let mut due = Vec::from_iter(std::mem::take(&mut self.work.due));
        due.sort_by_cached_key(|item| self.placer.workload_position(&self.work.items[*item].key));
        due.into_iter().try_for_each(|item| self.sync_item(item))
    }

    /// Catches up with the journal and the API server.
    fn watch_events(&mut self) {
        let Self { server, work, .. } = self;
        work.read_journal(&server.placer);
        server.session.events.drain(..).for_each(|event| work.take_event(&server.placer, event));
    }

    fn item_above(&self, template: &PodTemplate) -> Option<usize> {
        self.work.item_above(&self.placer, template)
    }

    fn sync_backlog(&mut self) -> Result<()> {
        let cleared = Arc::new(self.work.backlog.cleared());
        let backlog = std::mem::replace(&mut self.work.backlog, cleared);
        backlog.claims.iter().for_each(|key| self.admit_claim(key));

        let (ApiServer { placer, warnings, runtime, session, .. }, mut wanted) = (&mut self.server, 0);
        let (stale, budgets) = (&mut session.budgets.keys, &backlog.budgets);
        let note_budgets = || stale.extend(budgets.iter().cloned());
        let applied = runtime.beside(budgets.len() > Lookahead::WINDOW, note_budgets, || backlog.in_order());
        let mut items = Vec::with_capacity(applied.len());
        self.work.reserve(applied.len());
        let found = runtime.map_many(&applied, |(key, _)| {
            let workload = placer.workload(key).filter(|it| is_top_level(placer, it))?;
            Some((workload.clone(), desired_replicas(placer, workload), Lookahead::is_for(workload)))
        });
        for ((key, applied), found) in applied.into_iter().zip(found) {
            let Some((workload, replicas, starts)) = found else { continue };
            controllers::revise(placer, warnings, applied.earlier.as_deref(), &workload);
            wanted += replicas as usize;
            limits::PODS.check(wanted).map_err(|error| error.in_object(key))?;
            let item = self.work.item(key);
            self.work.items[item].state.changed |= applied.changed;
            items.push((applied.sequence, item, (starts && applied.earlier.is_none()).then_some(workload)));
        }
        drop(backlog);
        let lacking = wanted.saturating_sub(placer.pod_count());
        self.placer.expect_workloads(items.len().min(lacking));
        let queued: AHashSet<_> = self.pending().chain(self.work.helm.held_pods(&self.placer)).collect();
        let (mut pods, first_new) = (self.placer.pending(), self.placer.next_sequence());
        pods.retain(|id| !queued.contains(id));
        self.session.queue.reserve(lacking + pods.len());
        let mut pods = pods.into_iter().peekable();
        let mut queue_before = |control: &mut Self, end: u64| {
            while let Some(id) = pods.peek().copied() {
                // A controller may have removed it since, and given its id to a new pod.
                match control.placer.get_glance(id).map(|it| it.sequence).filter(|own| *own < first_new) {
                    Some(own) if own >= end => break,
                    Some(own) => control.queue_input_pod(id, own),
                    None => {}
                }
                pods.next();
            }
        };
        let (runtime, mut firsts) = (self.runtime.clone(), Vec::new());
        let mut lookahead = (items.len() > Lookahead::WINDOW).then(|| Lookahead::new(&self.placer)).flatten();
        for (start, window) in (0..).step_by(Lookahead::WINDOW).zip(items.chunks(Lookahead::WINDOW)) {
            if start > 0 {
                runtime.progress("creating pods", start, items.len())?;
            }
            let coming = items[start + window.len()..].iter().take(Lookahead::WINDOW).map(|(.., new)| new);
            let (is_worth_a_thread, mut known) =
                (coming.clone().any(Option::is_some), std::mem::take(&mut firsts).into_iter());
            let look_ahead = || firsts.extend(coming.map(|new| Some(lookahead.as_mut()?.first_set(new.as_ref()?))));
            runtime.beside(is_worth_a_thread, look_ahead, || {
                window.iter().try_for_each(|(sequence, item, _)| {
                    queue_before(self, *sequence);
                    self.sync_with(*item, !self.policy.timed, known.next().flatten().unwrap_or_default())
                })
            })?;
        }
        queue_before(self, first_new);
        Ok(())
    }

    #[inline]
    fn queue_input_pod(&mut self, id: PodId, sequence: u64) {
        match self.placer.pod(id) {
            pod if pod.status.exists => {
                let is_changed = self.item_above(&pod.template).is_some_and(|item| self.work.items[item].state.changed);
                let origin = self.origin_of(id, is_changed);
                self.enqueue(id, sequence, origin, None);
            }
            _ => self.work.refused.extend(self.server.submit(id, sequence).err()),
        }
    }

    fn sync_item(&mut self, index: usize) -> Result<()> {
        self.sync_with(index, !self.policy.timed, FirstSet::default())
    }

    fn sync_with(&mut self, index: usize, lists_followers: bool, mut first: FirstSet) -> Result<()> {
        let Self { server, work, .. } = self;
        work.due.remove(&index);
        work.synced.extend(server.policy.timed.then_some(index));
        let Item { key, state, unfinished, .. } = &mut work.items[index];
        // A Job that backs off still removes pods.
        let is_idle = state.is_held && !matches!(key.kind, WorkloadKind::Job | WorkloadKind::CronJob);
        let look_up = || {
            let workload = server.placer.workload(key).filter(|it| is_top_level(&server.placer, it))?.clone();
            Some(within_bounds(server, workload))
        };
        let Some(workload) = (!is_idle).then(|| first.as_written.take().or_else(look_up)).flatten() else {
            return Ok(());
        };
        server.admission.add_warnings(&first.warnings);
        state.has_followers = false;
        // The names of pods that were refused are tried again.
        state.next_name -= state.next_name.min(std::mem::take(&mut state.refused).len() as u32);
        let (runs_cron_jobs, skips_used_names) = (self.runs_cron_jobs, work.skips_used_names);
        let mut api =
            Reconciler { server, workload: &workload, state, runs_cron_jobs, skips_used_names, lists_followers, first };
        let progress = controllers::sync(&mut api, &workload)?;
        state.rolls |= progress.rolls;
        state.is_rolling = (state.is_rolling || progress.rolls) && progress.unfinished.is_some();
        work.watchers = work.watchers + usize::from(progress.unfinished.is_some()) - usize::from(unfinished.is_some());
        *unfinished = progress.unfinished;
        work.due.extend(progress.goes_on.then_some(index));
        if state.refused.iter().any(|record| record.status == Status::Rejected) {
            work.over_quota.entry(key.namespace.clone()).or_default().insert(index);
        }
        self.watch_events();
        Ok(())
    }

    fn replace_orphan(&mut self, pod: Pod) -> Result<()> {
        let stem = pod.owner().map_or(&*pod.name, |owner| &owner.name);
        let mut numbered = (0_u32..).map(|number| compact_str::format_compact!("{stem}-{number}"));
        let fresh = (!is_stateful(&pod)).then(|| numbered.find(|name| self.is_unused(pod.namespace(), name)));
        let refused = self.create_copy(fresh.flatten().unwrap_or(pod.name.clone()), pod.template)?;
        self.work.refused.extend(refused);
        Ok(())
    }

    /// Lets time pass from now on, in a cluster that has settled. What has happened so far is not told again.
    pub fn start_clock(&mut self) {
        self.withdraw_followers();
        self.take_log();
        let Self { server, work, .. } = self;
        work.due.extend((0..work.items.len()).filter(|item| !work.items[*item].state.refused.is_empty()));
        server.policy.timed = true;
    }

    /// Drops the controllers' memory, and leaves pending pods alone from now on, so that a transaction is cheap.
    pub fn start_afresh(&mut self) {
        self.forget_session();
        let backlog = Arc::new(self.work.backlog.cleared());
        self.work = WorkQueue { backlog, skips_used_names: true, ..WorkQueue::default() };
        self.work.pass_over_journal(&self.server.placer);
    }

    pub(super) fn withdraw_followers(&mut self) {
        for record in self.server.withdraw_followers() {
            let item = self.item_above(&record.pod(&self.placer).template);
            item.map_or(&mut self.work.refused, |item| self.work.items[item].state.refused.make_mut()).push(record);
        }
    }
}

/// Changes. None of them places a pod.
impl Control {
    /// `kubectl apply`. What it refuses joins `rejected`.
    pub fn apply(&mut self, objects: Vec<Object>) -> Result<()> {
        let Self { server, work, .. } = self;
        let backlog = Arc::make_mut(&mut work.backlog);
        apply::apply(&mut server.placer, backlog, &mut server.warnings, vec![objects], &server.runtime)?;
        server.rejected.append(&mut backlog.rejected);
        // Owners, classes, LimitRanges and quotas may have changed.
        server.informer = Informer::default();
        server.warnings.merge(std::mem::take(&mut server.admission).warnings());
        work.due.extend(std::mem::take(&mut work.over_quota).into_values().flatten());
        work.has_backlog = true;
        Ok(())
    }

    /// As the scale subresource does. An autoscaler's bounds act at the next step.
    pub fn scale(&mut self, key: &WorkloadKey, replicas: u32) -> Result<()> {
        limits::PODS.check(replicas as usize).map_err(|error| error.in_object(key))?;
        if let Some(workload) = self.placer.workload(key) {
            let scaled = Workload { replicas: Some(replicas), ..Workload::clone(workload) };
            self.placer.store(Arc::new(scaled));
            self.wake(key);
        }
        Ok(())
    }

    /// Has a topmost workload synced at the next step.
    pub fn wake(&mut self, key: &WorkloadKey) {
        self.work.wake(key);
    }

    /// Keeps a workload from making pods, or lets it again.
    pub fn hold(&mut self, key: &WorkloadKey, is_held: bool) {
        self.work.wake(key).state.is_held = is_held;
    }

    /// The same for a DaemonSet's pod on one node.
    pub fn hold_on(&mut self, key: &WorkloadKey, node: &Text, is_held: bool) {
        let nodes = self.work.wake(key).state.held_nodes.make_mut();
        _ = if is_held { nodes.insert(node.clone()) } else { nodes.remove(node) };
    }

    /// A number for the hook that Helm has begun to wait for since this was last called.
    pub fn newly_awaited_hook(&mut self) -> Option<usize> {
        let awaited = self.work.helm.awaited();
        awaited.filter(|_| std::mem::replace(&mut self.work.reported_hook, awaited) != awaited)
    }

    /// Helm gives up on that hook, if it still waits for it.
    pub fn time_out_hook(&mut self, hook: usize) {
        if self.work.helm.awaited() == Some(hook) {
            self.work.helm.give_up(&mut self.server).iter().for_each(|key| self.hold(key, false));
        }
    }

    /// Adds or changes a node. DaemonSets follow.
    pub fn put_node(&mut self, node: Arc<Node>) -> Result<NodeId> {
        let node = with_allocatable(&self.placer, node);
        self.placer.put_node(node).inspect(|_| self.watch_events())
    }

    /// Brings the budgets up to date. Each transaction begins by copying the list of those that are not.
    pub fn refresh_budgets(&mut self) {
        let ApiServer { placer, session, informer, runtime, .. } = &mut self.server;
        session.budgets.refresh(placer, informer, &session.newly_ready, runtime);
    }

    /// What the Eviction API answers for this pod now.
    pub fn may_evict(&mut self, id: PodId) -> Result<(), Denial> {
        let ApiServer { placer, session, informer, .. } = &mut self.server;
        let observed = Observed(placer, &session.newly_ready);
        budget::decide(placer, placer.pod(id), |it| budget::followed_health(informer, observed, it))
    }
}

/// An autoscaler brings its target within its bounds without reading any metric.
fn within_bounds(server: &mut ApiServer, workload: Arc<Workload>) -> Arc<Workload> {
    let (replicas, key) = (replicas_of(&server.placer, &workload), &workload.key);
    if !key.kind.has_scale() || replicas == workload.replicas.unwrap_or(1) {
        return workload;
    }
    if let Some(stated) = workload.replicas {
        server.warnings.raise("autoscaler-bounds", "", || {
            format!("the autoscaler of {key} does not allow {stated} replicas, and makes them {replicas}")
        });
    }
    let bounded = Arc::new(Workload { replicas: Some(replicas), ..Workload::clone(&workload) });
    server.placer.store(bounded.clone());
    bounded
}

/// Results.
impl Control {
    /// The pods that could not be created.
    pub fn refused(&self) -> impl Iterator<Item = &PodRecord> {
        self.work.refused.iter().chain(self.work.items.iter().flat_map(|item| item.state.refused.iter()))
    }

    /// Every pod that is pending or could not be created, with the reason as things stand.
    pub fn unplaced(&mut self) -> Result<Vec<PodRecord>> {
        let terse = Vec::from_iter((0..self.work.items.len()).filter(|it| self.work.items[*it].state.has_followers));
        terse.into_iter().try_for_each(|item| self.sync_with(item, true, FirstSet::default()))?;
        let pending = self.session.queue.pending(&self.placer);
        let mut records = queue::describe(&mut self.placer, pending)?;
        records.extend(self.refused().cloned().chain(self.work.helm.skipped_pods(&self.placer)));
        Ok(records)
    }

    /// The pods that have failed for the first time since this was last called.
    pub fn newly_unplaced(&mut self) -> Result<Vec<PodRecord>> {
        let Self { server, work, .. } = self;
        let fresh = server.session.queue.among(&server.placer, std::mem::take(&mut server.session.unreported));
        let mut records = queue::describe(&mut server.placer, fresh)?;
        for item in std::mem::take(&mut work.synced) {
            let item = &mut work.items[item];
            let mut rejected = item.state.refused.iter().filter(|record| record.status == Status::Rejected).peekable();
            if !std::mem::replace(&mut item.is_reported, rejected.peek().is_some()) {
                records.extend(rejected.cloned());
            }
        }
        records.extend(work.refused[work.reported..].iter().cloned());
        work.reported = work.refused.len();
        Ok(records)
    }

    /// Each workload that was synced, given the pods that are `unplaced`.
    pub fn workload_records(&self, unplaced: &[PodRecord]) -> Vec<WorkloadRecord> {
        let mut causes = AHashMap::new();
        if self.work.items.iter().any(|item| item.unfinished.is_some()) {
            for record in unplaced.iter().rev() {
                let item = self.item_above(&record.pod(&self.placer).template);
                causes.extend(item.map(|item| (&self.work.items[item].key, record)));
            }
        }
        let records = self.runtime.map_many(&self.work.items, |item| {
            let workload = self.placer.workload(&item.key)?;
            let stall = item.unfinished.as_ref().filter(|_| item.state.is_rolling).map(|stall| {
                match causes.get(&item.key).and_then(|it| Some((it, it.message()?))) {
                    Some((record, why)) => {
                        arcstr::format!("pod {} is {}: {why}", record.pod(&self.placer).name, record.status.name())
                    }
                    None => stall.clone(),
                }
            });
            Some(WorkloadRecord {
                key: item.key.clone(),
                desired: desired_replicas(&self.placer, workload),
                fails: stall.is_some() && (item.state.changed || !workload.exists || self.policy.strict),
                rollout: item.state.rolls.then(|| stall.map_or(Rollout::Complete, Rollout::Stalled)),
            })
        });
        #[expect(clippy::filter_map_identity, reason = "`flatten` would not collect in place")]
        let mut records = records.into_iter().filter_map(|record| record).collect();
        self.work.helm.amend(&self.server, &mut records);
        records
    }
}

/// Transactions, which nest. Beginning one copies the controllers' state, so they suit scenarios and not single pods.
impl Control {
    pub fn begin(&mut self) {
        self.watch_events();
        self.server.begin();
        self.saved.push(self.work.clone());
    }

    pub fn commit(&mut self) {
        self.server.commit();
        self.saved.pop();
    }

    pub fn rollback(&mut self) {
        self.server.rollback();
        self.saved.pop().into_iter().for_each(|work| self.work = work);
        self.work.pass_over_journal(&self.server.placer);
    }
}

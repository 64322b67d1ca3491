//! A cluster, and what its controllers have yet to do.

use std::collections::BTreeSet;
use std::sync::Arc;

use ahash::AHashMap;

use super::{apply, owners};
use crate::admission;
use crate::cluster::{Draft, Snapshot};
use crate::error::{Error, Result, Warnings};
use crate::model::{Key, Object, SchedulerConfig, Workload, WorkloadKey, WorkloadKind};

/// A value that is cheap to clone. Pods that await admission are in the snapshot, without `status.exists`.
#[derive(Clone, Default)]
pub struct World {
    pub snapshot: Snapshot,
    pub warnings: Warnings,
    /// Whether each CronJob counts for one run.
    pub cronjobs: bool,
    pub(super) agenda: Arc<Agenda>,
}

/// What was applied and not yet acted on, so that placing costs only as much as has changed.
#[derive(Clone, Default)]
pub(super) struct Agenda {
    goals: AHashMap<WorkloadKey, Goal>,
    applied: u64,
    /// Claims that await admission.
    pub claims: Vec<Key>,
    /// Budgets that came without a status.
    pub budgets: Vec<Key>,
    /// ReplicaSets that own pods, are absent, and belong to no Deployment so far.
    pub absent_sets: BTreeSet<Key>,
}

/// A workload that may lack pods, or have too many or the wrong ones.
#[derive(Clone)]
pub(super) struct Goal {
    /// Its place in the input among workloads.
    order: u64,
    /// Its place among pods: it follows those with a lower sequence number.
    pub sequence: u64,
    /// The version that its pods were made for, if another has replaced it.
    pub earlier: Option<Arc<Workload>>,
    pub changed: bool,
}

impl Agenda {
    pub fn goal(&self, key: &WorkloadKey) -> Option<&Goal> {
        self.goals.get(key)
    }

    /// The workload's goal, which goes behind everything that `snapshot` holds if it is new.
    pub fn add(&mut self, key: &WorkloadKey, snapshot: &Snapshot) -> &mut Goal {
        self.applied += 1;
        let goal = Goal { order: self.applied, sequence: snapshot.next_sequence(), earlier: None, changed: false };
        self.goals.entry(key.clone()).or_insert(goal)
    }

    pub fn add_all(&mut self, kind: WorkloadKind, snapshot: &Snapshot) {
        snapshot
            .workloads()
            .filter(|workload| workload.key.kind == kind)
            .for_each(|it| _ = self.add(&it.key, snapshot));
    }

    /// As [`Self::add`], but one that is already there also moves to the back.
    pub fn push(&mut self, key: &WorkloadKey, snapshot: &Snapshot) -> &mut Goal {
        let order = self.applied + 1;
        let goal = self.add(key, snapshot);
        (goal.order, goal.sequence) = (order, snapshot.next_sequence());
        goal
    }

    pub fn in_order(&self) -> Vec<(&WorkloadKey, &Goal)> {
        let mut goals: Vec<_> = self.goals.iter().collect();
        goals.sort_unstable_by_key(|(_, goal)| goal.order);
        goals
    }

    /// What still holds once every goal and claim has been seen to.
    pub fn cleared(&self) -> Self {
        Self { absent_sets: self.absent_sets.clone(), ..Self::default() }
    }
}

impl World {
    /// The world after `kubectl apply`, before any controller or scheduler has acted.
    pub fn apply(&self, objects: Vec<Object>) -> Result<Self> {
        let Self { snapshot, mut warnings, cronjobs, mut agenda } = self.clone();
        let mut draft = Draft::new(snapshot);
        apply::apply(&mut draft, Arc::make_mut(&mut agenda), &mut warnings, objects)?;
        Ok(Self { snapshot: draft.into_snapshot(), warnings, cronjobs, agenda })
    }

    /// The world with objects changed verbatim. No controller notices.
    pub fn edit(&self, change: impl FnOnce(&mut Draft) -> Result<()>) -> Result<Self> {
        let mut draft = Draft::new(self.snapshot.clone());
        change(&mut draft)?;
        Ok(Self { snapshot: draft.into_snapshot(), ..self.clone() })
    }

    /// The world with some workloads changed, each keeping its place in the input.
    pub fn revise(&self, workloads: Vec<Workload>) -> Self {
        let (mut draft, mut agenda) = (Draft::new(self.snapshot.clone()), Agenda::clone(&self.agenda));
        for workload in workloads {
            let place = agenda.goal(&workload.key).map(|goal| (goal.order, goal.sequence));
            let (key, workload) = (workload.key.clone(), Arc::new(workload));
            apply::apply_workload(&mut draft, &mut agenda, workload);
            agenda
                .goals
                .get_mut(&key)
                .zip(place)
                .into_iter()
                .for_each(|(goal, place)| (goal.order, goal.sequence) = place);
        }
        Self { snapshot: draft.into_snapshot(), agenda: Arc::new(agenda), ..self.clone() }
    }

    /// The world with the scheduler's configuration that `other` has.
    pub fn with_config_of(self, other: &Self) -> Self {
        let mut draft = Draft::new(self.snapshot);
        match other.snapshot.all::<SchedulerConfig>().next() {
            Some(config) => draft.store(config.clone()),
            None => _ = draft.remove::<SchedulerConfig>(&Key::default()),
        }
        Self { snapshot: draft.into_snapshot(), ..self }
    }

    /// Counts one run of each CronJob from now on.
    pub fn run_cronjobs(&mut self) {
        self.cronjobs = true;
        Arc::make_mut(&mut self.agenda).add_all(WorkloadKind::CronJob, &self.snapshot);
    }

    pub fn require_nodes(&self) -> Result<()> {
        if self.snapshot.node_count() > 0 {
            return Ok(());
        }
        Err(Error::input("the input has no nodes: add the output of `kubectl get nodes -o json`, or a table of nodes"))
    }

    /// Objects that give this world again when applied to an empty one. What is still to be placed comes last, in its order.
    pub fn objects(&self) -> impl Iterator<Item = Object> {
        let is_settled = |object: &Object| match object {
            Object::Pod(pod) => !pod.is_pending(),
            Object::Workload(workload) => self.agenda.goal(&workload.key).is_none(),
            _ => true,
        };
        self.snapshot
            .objects()
            .filter(is_settled)
            .chain(self.unsettled_objects())
            .map(|object| self.with_status(object))
    }

    fn unsettled_objects(&self) -> impl Iterator<Item = Object> {
        let mut pods = self.snapshot.pending().into_iter().peekable();
        let versions = self.agenda.in_order().into_iter().flat_map(|(key, goal)| {
            let versions = goal.earlier.iter().chain(self.snapshot.workload(key));
            versions.map(|workload| (goal.sequence, workload.clone()))
        });
        let mut workloads = versions.peekable();
        std::iter::from_fn(move || {
            let next_pod = pods.peek().map_or(u64::MAX, |id| self.snapshot.sequence(*id));
            match workloads.next_if(|(sequence, _)| *sequence <= next_pod) {
                Some((_, workload)) => Some(Object::Workload(workload)),
                None => pods.next().map(|id| Object::Pod(self.snapshot.pod(id).clone())),
            }
        })
    }

    /// Fills in the figures that are counted when needed, and not kept.
    fn with_status(&self, object: Object) -> Object {
        match object {
            Object::Quota(quota) => Object::Quota(Arc::new(admission::with_usage(&self.snapshot, &quota))),
            Object::Workload(set)
                if set.key.kind == WorkloadKind::ReplicaSet && !owners::is_top_level(&self.snapshot, &set) =>
            {
                let replicas = Some(owners::active_pods(&self.snapshot, &set.key).count() as u32);
                Object::Workload(Arc::new(Workload { replicas, ..Workload::clone(&set) }))
            }
            object => object,
        }
    }
}

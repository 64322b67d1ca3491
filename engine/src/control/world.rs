//! A cluster, and what its controllers have yet to do.

use std::sync::Arc;

use super::backlog::Backlog;
use super::{apply, owners};
use crate::admission;
use crate::cluster::{Draft, Snapshot};
use crate::error::{Error, Result, Warnings};
use crate::input::kinds::{Kinds, Resources};
use crate::model::{Autoscaler, Key, Object, Release, SchedulerConfig, Workload, WorkloadKind};
use crate::runtime::Runtime;

/// A value that is cheap to clone. Pods that await admission are in the snapshot, without `status.exists`.
#[derive(Clone, Default)]
pub struct World {
    pub snapshot: Snapshot,
    pub warnings: Warnings,
    /// Whether each CronJob counts for one run.
    pub cronjobs: bool,
    pub(super) backlog: Arc<Backlog>,
}

impl World {
    /// The world after `kubectl apply`, before any controller or scheduler has acted.
    pub fn apply(&self, objects: Vec<Object>) -> Result<Self> {
        self.apply_parts(vec![objects], &Runtime::alone())
    }

    /// The same with threads, for objects that come in parts, which spares holding them twice.
    pub fn apply_parts(&self, objects: Vec<Vec<Object>>, runtime: &Runtime) -> Result<Self> {
        let Self { snapshot, mut warnings, cronjobs, mut backlog } = self.clone();
        let mut draft = Draft::new(snapshot);
        apply::apply(&mut draft, Arc::make_mut(&mut backlog), &mut warnings, objects, runtime)?;
        Ok(Self { snapshot: draft.into_snapshot(), warnings, cronjobs, backlog })
    }

    /// The world after `kubectl patch` of one of its objects. The error is the API server's refusal.
    pub fn patch(&self, object: &Object, patch: &serde_json::Value) -> Result<Self> {
        self.apply(vec![admission::patched(&self.snapshot, object, patch)?])
    }

    /// The world with more kinds known to every later [`Self::apply`].
    pub fn describing(&self, kinds: Kinds) -> Self {
        let mut world = self.clone();
        if !kinds.is_empty() {
            world.resources_mut().describe(kinds);
        }
        world
    }

    /// The world in which every later [`Self::apply`] makes a gang of each object of these kinds.
    pub fn with_gangs_of(mut self, kinds: &[String]) -> Self {
        if !kinds.is_empty() {
            self.resources_mut().gang_kinds.extend_from_slice(kinds);
        }
        self
    }

    pub fn warn_if_unknown(&mut self, gang_kind: &str) {
        let owners = self
            .snapshot
            .pods()
            .filter_map(|(_, pod)| pod.owner())
            .chain(self.snapshot.workloads().filter_map(|it| it.owner.as_deref()));
        let mut kinds = WorkloadKind::ALL.map(WorkloadKind::name).into_iter().chain(owners.map(|it| it.kind.clone()));
        if !kinds.any(|kind| kind.eq_ignore_ascii_case(gang_kind)) {
            self.warnings.raise("no-effect", gang_kind, || {
                format!("--gang {gang_kind:.64}: no pod of the cluster belongs to such a kind")
            });
        }
    }

    pub fn resources(&self) -> &Resources {
        &self.backlog.resources
    }

    fn resources_mut(&mut self) -> &mut Resources {
        Arc::make_mut(&mut Arc::make_mut(&mut self.backlog).resources)
    }

    /// `objects` with what would stand for each custom resource in an empty cluster, in its place.
    pub fn expand(&mut self, mut objects: Vec<Object>) -> Result<Vec<Object>> {
        let is_described = |it: &mut Object| matches!(it, Object::Resource(it) if self.resources().describes(it));
        let mut empty = Self::default();
        *empty.resources_mut() = self.resources().emptied();
        let made = empty.apply(objects.extract_if(.., is_described).collect())?;
        self.warnings.merge(&made.warnings);
        self.resources_mut().unused_files = made.resources().unused_files.clone();
        objects.extend(made.objects());
        Ok(objects)
    }

    /// The world with objects changed verbatim. No controller notices.
    pub fn edit(&self, change: impl FnOnce(&mut Draft) -> Result<()>) -> Result<Self> {
        let mut draft = Draft::new(self.snapshot.clone());
        change(&mut draft)?;
        Ok(Self { snapshot: draft.into_snapshot(), ..self.clone() })
    }

    /// The world with some workloads changed, each keeping its place in the input. An autoscaler's bounds widen to
    /// allow a new number of replicas, or the question would be about the old one.
    pub fn revise(&self, workloads: Vec<Workload>) -> Self {
        let (mut draft, mut backlog) = (Draft::new(self.snapshot.clone()), Backlog::clone(&self.backlog));
        for workload in workloads {
            let key = workload.key.clone();
            let is_scaled = |replicas: &u32| draft.workload(&key).is_some_and(|it| it.replicas != Some(*replicas));
            let replicas = workload.replicas.filter(|replicas| *replicas > 0 && is_scaled(replicas));
            if let Some((replicas, it)) =
                replicas.zip(draft.workload(&key).and_then(|it| owners::autoscaler_of(&draft, it)))
            {
                let (min_replicas, max_replicas) = (it.min_replicas.min(replicas), it.max_replicas.max(replicas));
                draft.store(Arc::new(Autoscaler { min_replicas, max_replicas, ..Autoscaler::clone(it) }));
            }
            apply::apply_workload(&mut draft, &mut backlog, Arc::new(workload));
            self.backlog.get(&key).into_iter().for_each(|earlier| backlog.restore(&key, earlier));
        }
        Self { snapshot: draft.into_snapshot(), backlog: Arc::new(backlog), ..self.clone() }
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
        Arc::make_mut(&mut self.backlog).add_all(WorkloadKind::CronJob, &self.snapshot);
    }

    pub fn require_nodes(&self) -> Result<()> {
        if self.snapshot.node_count() > 0 {
            return Ok(());
        }
        Err(Error::input("the input has no nodes: add the output of `kubectl get nodes -o json`, or a table of nodes"))
    }

    /// Objects that give this world again when applied to an empty one. What is still to be placed comes last, in its order.
    pub fn objects(&self) -> impl Iterator<Item = Object> {
        self.objects_on(&Runtime::alone())
    }

    /// The same on several threads, since most objects but pods have a text to parse.
    pub fn objects_on<'a>(&'a self, runtime: &Runtime) -> impl Iterator<Item = Object> + use<'a> {
        let is_settled = |object: &Object| match object {
            Object::Pod(pod) => !pod.is_pending(),
            Object::ResourceClaim(claim) => claim.refusal.is_none(),
            Object::Workload(workload) => self.backlog.get(&workload.key).is_none(),
            _ => true,
        };
        let settled = self.snapshot.objects().filter(is_settled);
        let Backlog { releases, rejected, .. } = &*self.backlog;
        let rejected = (!rejected.is_empty()).then(|| Release { rejected: rejected.clone(), ..Release::default() });
        let releases = releases.iter().cloned().chain(rejected).map(|release| Object::Release(Arc::new(release)));
        let mut objects = settled.chain(self.unsettled_objects()).peekable();
        let before_pods = Vec::from_iter(std::iter::from_fn(|| objects.next_if(|it| !matches!(it, Object::Pod(_)))));
        let finish = |object| admission::abridged(&self.snapshot, self.with_status(object));
        let finished = runtime.map(&before_pods, |object| finish(object.clone()));
        finished.into_iter().flatten().chain(objects.filter_map(finish)).chain(releases)
    }

    fn unsettled_objects(&self) -> impl Iterator<Item = Object> {
        let mut pods = self.snapshot.pending().into_iter().peekable();
        let versions = self.backlog.in_order().into_iter().flat_map(|(key, entry)| {
            let versions = entry.earlier.iter().chain(self.snapshot.workload(key));
            versions.map(|workload| (entry.sequence, workload.clone()))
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
            object => object,
        }
    }
}

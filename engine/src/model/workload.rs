//! Objects that create pods, and those that select them.

use std::fmt;
use std::num::NonZero;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use super::{
    Behavior, Claim, FailureRule, Labels, Lifetime, List, Manifest, Metric, Operated, Ordinals, Owner, PodTemplate,
    Rare, Selector, Shared, Text, Timestamp, Usual, WorkloadKind,
};

impl Owner {
    pub fn new(kind: WorkloadKind, name: Text) -> Self {
        Self { api_version: kind.api_version(), kind: kind.name(), name }
    }

    /// `None` for a controller that is not built in, even if it borrows the name of one.
    pub fn workload_kind(&self) -> Option<WorkloadKind> {
        WorkloadKind::from_name(&self.kind)
            .filter(|kind| self.api_version.is_empty() || self.api_version == kind.api_version())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct WorkloadKey {
    pub namespace: Text,
    pub name: Text,
    pub kind: WorkloadKind,
}

/// `Deployment shop/web`.
impl fmt::Display for WorkloadKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} {}/{}", self.kind, self.namespace, self.name)
    }
}

/// It is read and written as its [`WorkloadExtras`] too.
#[derive(Clone, Debug, PartialEq)]
pub struct Workload {
    pub key: WorkloadKey,
    /// It came with a `uid`.
    pub exists: bool,
    pub created: Option<NonZero<Timestamp>>,
    /// Its own controller, such as a ReplicaSet's Deployment.
    pub owner: Option<Shared<Owner>>,
    /// `replicas`, or a Job's `parallelism`; `None` if omitted.
    pub replicas: Option<u32>,
    /// Empty for a Job that leaves it to the API server.
    pub selector: Selector,
    /// As written: in the workload's namespace, with no owner, and not defaulted.
    pub template: Arc<PodTemplate>,
    pub min_ready_seconds: u32,
    pub details: WorkloadDetails,
    /// `None` for one that nothing can be merged into, such as a table's or one that a controller made.
    pub manifest: Option<Shared<Manifest>>,
    pub extras: Rare<WorkloadExtras>,
}

/// What few workloads have.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct WorkloadExtras {
    /// The template's `spec.nodeName`.
    pub node_name: Option<Text>,
    /// Of all its new pods.
    pub lifetime: Option<Box<Lifetime>>,
    /// It stands for pods that an operator runs.
    pub operated: Option<Arc<Operated>>,
}

impl Usual for WorkloadExtras {
    const USUAL: &Self = &Self { node_name: None, lifetime: None, operated: None };
}

impl Deref for Workload {
    type Target = WorkloadExtras;

    #[inline]
    fn deref(&self) -> &WorkloadExtras {
        &self.extras
    }
}

impl DerefMut for Workload {
    fn deref_mut(&mut self) -> &mut WorkloadExtras {
        self.extras.make_mut()
    }
}

impl Workload {
    /// A new Deployment with the default strategy, in its template's namespace.
    pub fn deployment(name: Text, replicas: u32, selector: Selector, template: PodTemplate) -> Self {
        let rolling = RollingUpdate { max_surge: Portion::Percent(25), max_unavailable: Portion::Percent(25) };
        Self {
            key: WorkloadKey { namespace: template.namespace.clone(), name, kind: WorkloadKind::Deployment },
            exists: false,
            created: None,
            owner: None,
            replicas: Some(replicas),
            selector,
            template: Arc::new(template),
            min_ready_seconds: 0,
            details: WorkloadDetails::Deployment(DeploymentDetails { rolling: Some(rolling), ..Default::default() }),
            manifest: None,
            extras: Rare::default(),
        }
    }

    /// The numbers of a StatefulSet's pods when it has so many.
    pub fn ordinals(&self, replicas: u32) -> Ordinals<'_> {
        let first = if let WorkloadDetails::StatefulSet(details) = &self.details { details.first_ordinal } else { 0 };
        Ordinals::new(self.operated.as_ref().map_or(&[], |it| &it.ordinals), first, replicas)
    }

    /// The claim that a StatefulSet's pod gets from a claim template.
    pub fn claim_name(&self, template: &str, pod: &str) -> Text {
        match self.operated.as_ref().and_then(|it| it.claim_suffixes.get(template)) {
            Some(suffix) => [pod, suffix].concat().into(),
            None => [template, "-", pod].concat().into(),
        }
    }

    /// Whether no old pod may go until every new one is available.
    pub fn is_blue_green(&self) -> bool {
        self.operated.as_ref().is_some_and(|it| it.is_blue_green)
    }
}

/// What only some kinds have.
#[derive(Clone, Debug, PartialEq)]
pub enum WorkloadDetails {
    /// A ReplicaSet or a ReplicationController.
    Replicas(ReplicaSetDetails),
    Deployment(DeploymentDetails),
    StatefulSet(Box<StatefulSetDetails>),
    DaemonSet(Box<DaemonSetDetails>),
    /// A Job, or a CronJob's job template.
    Job(Box<JobDetails>),
}

/// What a Deployment notes on its ReplicaSets.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ReplicaSetDetails {
    pub revision: Option<u32>,
    /// The Deployment's replicas when it last scaled this set, and those with its surge.
    pub desired_replicas: Option<u32>,
    pub max_replicas: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct DeploymentDetails {
    /// `None` for the `Recreate` strategy.
    pub rolling: Option<RollingUpdate>,
    pub paused: bool,
    /// Its controller had not yet seen this generation when the input was taken.
    pub is_unobserved: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct StatefulSetDetails {
    /// `podManagementPolicy: Parallel`.
    pub parallel: bool,
    pub first_ordinal: u32,
    /// `updateStrategy.type: OnDelete`.
    pub on_delete: bool,
    pub partition: u32,
    pub max_unavailable: Option<Portion>,
    /// The strategy is `RollingUpdate` and has no `rollingUpdate`, which is then not defaulted.
    pub lacks_rolling_update: bool,
    /// `persistentVolumeClaimRetentionPolicy.whenScaled: Delete`.
    pub deletes_claims: bool,
    pub claim_templates: List<Claim>,
    /// `status.updateRevision`.
    pub revision: Option<Text>,
    /// `status.currentRevision`: the one before, until every pod is updated and Ready.
    pub current_revision: Option<Text>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct DaemonSetDetails {
    /// `None` for the `OnDelete` strategy.
    pub rolling: Option<RollingUpdate>,
    /// The hash of its template's revision, if that is known.
    pub revision: Option<Text>,
    /// The generation of its template, which its pods carry too.
    pub generation: Option<Text>,
}

/// A template that a StatefulSet or a DaemonSet has had.
#[derive(Clone, Debug, PartialEq)]
pub struct ControllerRevision {
    pub namespace: Text,
    pub name: Text,
    pub owner: Option<Shared<Owner>>,
    /// What its pods have as their `controller-revision-hash`.
    pub hash: Text,
    pub number: i64,
    /// `None` for a custom controller's, which may hold anything.
    pub template: Option<Arc<PodTemplate>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct JobDetails {
    pub completions: Option<u32>,
    pub indexed: bool,
    pub manual_selector: bool,
    /// The Job's `suspend`, or the CronJob's.
    pub suspended: bool,
    pub backoff_limit: Option<u32>,
    pub backoff_limit_per_index: Option<u32>,
    pub max_failed_indexes: Option<u32>,
    pub failure_policy: Vec<FailureRule>,
    /// `podReplacementPolicy: Failed`, stated or implied by a `podFailurePolicy`.
    pub replaces_only_failed: bool,
    /// It states `activeDeadlineSeconds`, or a `successPolicy`. Neither is modelled.
    pub has_deadline: bool,
    pub has_success_policy: bool,
    pub status: JobStatus,
}

impl JobDetails {
    /// How many of its pods may fail before it does.
    pub fn failure_limit(&self) -> u32 {
        self.backoff_limit.unwrap_or(if self.backoff_limit_per_index.is_some() { u32::MAX } else { 6 })
    }

    /// Whether it makes no more pods, as it has finished or is about to be found to have failed.
    pub fn is_over(&self) -> bool {
        self.status.finished
            || self.status.failed > self.failure_limit()
            || self.max_failed_indexes.is_some_and(|most| self.status.failed_indexes.count() > most)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct JobStatus {
    pub succeeded: u32,
    pub failed: u32,
    pub completed_indexes: Indexes,
    pub failed_indexes: Indexes,
    /// It has a condition that says that it is complete or has failed, or soon will.
    pub finished: bool,
}

/// Some of an indexed Job's indexes, as inclusive ranges.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Indexes(pub Vec<(u32, u32)>);

impl Indexes {
    /// Of a text such as `1,3-5`.
    pub fn parse(text: &str) -> Self {
        let range = |text: &str| {
            let (first, last) = text.split_once('-').unwrap_or((text, text));
            Some((first.parse().ok()?, last.parse().ok()?))
        };
        Self(text.split(',').filter_map(range).collect())
    }

    pub fn contains(&self, index: u32) -> bool {
        self.0.iter().any(|(first, last)| (*first..=*last).contains(&index))
    }

    pub fn count(&self) -> u32 {
        self.0.iter().map(|(first, last)| last.saturating_add(1).saturating_sub(*first)).fold(0, u32::saturating_add)
    }
}

impl fmt::Display for Indexes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.0.iter().map(|(first, last)| format!("{first}-{last}"))).join(","))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RollingUpdate {
    pub max_surge: Portion,
    pub max_unavailable: Portion,
}

/// A number of pods, or a percentage of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Portion {
    Count(u32),
    Percent(u32),
}

impl Portion {
    pub fn rounded_up(self, total: u32) -> u32 {
        self.of(total).ceil() as u32
    }

    pub fn rounded_down(self, total: u32) -> u32 {
        self.of(total).floor() as u32
    }

    fn of(self, total: u32) -> f64 {
        match self {
            Self::Count(count) => count.into(),
            Self::Percent(percent) => f64::from(percent) * f64::from(total) / 100.0,
        }
    }
}

/// A HorizontalPodAutoscaler.
#[derive(Clone, Debug, PartialEq)]
pub struct Autoscaler {
    pub namespace: Text,
    pub name: Text,
    pub target_kind: Text,
    pub target_name: Text,
    pub min_replicas: u32,
    pub max_replicas: u32,
    /// At least one.
    pub metrics: List<Metric>,
    pub behavior: Option<Box<Behavior>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Service {
    pub namespace: Text,
    pub name: Text,
    /// An empty one selects nothing.
    pub selector: Labels,
}

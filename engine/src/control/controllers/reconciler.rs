//! What every controller is given for one sync of one workload, and what it gives back.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use crate::cluster::{PodId, Vacancy};
use crate::control::record::{Origin, PodRecord, Status};
use crate::control::server::ApiServer;
use crate::error::Result;
use crate::model::*;

/// Replicas are named and stored so many at a time, which lets the cache misses of the name index overlap.
const BATCH: usize = 64;

pub const SCALED_DOWN: Text = arcstr::literal!("scaled down");
pub const REPLACED: Text = arcstr::literal!("replaced by a new template");

/// Where a step leaves a workload.
#[derive(Default)]
pub struct Progress {
    /// It has outdated pods.
    pub rolls: bool,
    /// Why it is not yet whole and up to date, in case that turns out to be for good.
    pub unfinished: Option<Text>,
    /// It can go on at once, after the scheduler has had its turn.
    pub goes_on: bool,
}

impl Progress {
    pub fn awaiting(rolls: bool, goes_on: bool) -> Self {
        Self { rolls, unfinished: Some(arcstr::literal!("too few of its pods are ready for it to go on")), goes_on }
    }
}

/// What a controller remembers of a topmost workload from one sync to the next.
#[derive(Clone, Default)]
pub struct SyncState {
    /// The input changed its template or its replicas.
    pub changed: bool,
    /// It has had outdated pods.
    pub rolls: bool,
    /// The number that its next pod's name starts from.
    pub next_name: u32,
    /// The template of its latest replicas, which later ones share if theirs is equal.
    template: Option<Arc<PodTemplate>>,
    /// The pods that it could not create when it last tried.
    pub refused: Vec<PodRecord>,
}

/// The API server, as the controller of one workload uses it.
pub struct Reconciler<'a> {
    pub server: &'a mut ApiServer,
    pub workload: &'a Workload,
    pub state: &'a mut SyncState,
    pub runs_cron_jobs: bool,
    /// It does not know which names have been given, and does not look for the lowest that is free.
    pub skips_used_names: bool,
}

impl Deref for Reconciler<'_> {
    type Target = ApiServer;

    fn deref(&self) -> &ApiServer {
        self.server
    }
}

impl DerefMut for Reconciler<'_> {
    fn deref_mut(&mut self) -> &mut ApiServer {
        self.server
    }
}

impl Reconciler<'_> {
    /// Creates a workload's pod, or notes its refusal. `after` is a pod that must be placed first.
    pub fn create(&mut self, workload: &Workload, pod: Pod, after: Option<(PodId, Origin)>) -> Result<Option<PodId>> {
        let created = self.server.create_pod(self.with_status(workload, pod), after)?;
        Ok(created.map_err(|record| self.state.refused.push(record)).ok())
    }

    /// Notes a pod that the workload wants and cannot create.
    pub fn refuse(&mut self, pod: Pod, status: Status, message: Text, origin: Origin) {
        self.state.refused.push(PodRecord::absent(pod, self.placer.next_sequence(), status, message, origin));
    }

    /// Creates `count` replicas of a template, named by their workload and a number.
    pub fn create_replicas(&mut self, workload: &Workload, template: &Arc<PodTemplate>, count: u32) -> Result<()> {
        let admitted = self.admit(template).ok();
        if self.state.template != admitted {
            self.state.template = admitted;
        }
        let is_plain = workload.node_name.is_none()
            && template.spec.outside_volumes() == 0
            && template.spec.rules.resource_claims.is_empty();
        let like = self.state.template.clone().filter(|_| is_plain);
        let like = like.map(|template| self.with_status(workload, Pod::new("", template)));
        let mut names = Vec::with_capacity(BATCH.min(count as usize));
        for made in (0..count as usize).step_by(BATCH) {
            if made % (BATCH << 10) == BATCH << 9 {
                self.runtime.progress("creating pods", made, count as usize)?;
            }
            self.name_replicas(BATCH.min(count as usize - made), &mut names);
            if let Some(like) = &like {
                self.create_alike(like, &mut names)?;
            }
            for (name, _) in names.drain(..) {
                self.create(workload, Pod::ready(name, template.clone()), None)?;
            }
        }
        Ok(())
    }

    fn name_replicas(&mut self, count: usize, names: &mut Vec<(PodName, Vacancy)>) {
        let (mut stem, mut number, mut digits) =
            (PodName::new(&self.workload.key.name), self.state.next_name, itoa::Buffer::new());
        stem.push('-');
        while names.len() < count {
            let mut name = stem.clone();
            name.push_str(digits.format(number));
            number += 1;
            names.extend(self.unused_name(&self.workload.key.namespace, &name).map(|vacancy| (name, vacancy)));
        }
        self.state.next_name = number;
    }

    fn with_status(&self, workload: &Workload, mut pod: Pod) -> Pod {
        (pod.status.exists, pod.status.ready) = (true, !self.policy.timed);
        (pod.node, pod.status.lifetime) = (workload.node_name.clone(), workload.lifetime.clone());
        pod
    }

    /// Warns if a live pod has a container that its workload's template lacks, as a webhook would add.
    pub fn check_sidecars(&mut self, workload: &Workload, live: Option<&PodId>) {
        let own = &workload.template.spec.containers;
        let containers = live.into_iter().flat_map(|id| self.server.placer.pod(*id).spec().containers.iter());
        if let Some(extra) = containers.into_iter().find(|it| own.iter().all(|written| written.name != it.name)) {
            let why = format!("live pods of {} have a container {} that its template lacks", workload.key, extra.name);
            self.server
                .warnings
                .raise("injected-sidecar", &extra.name, || format!("{why}, so new pods are placed without it"));
        }
    }

    pub fn warn_of_on_delete(&mut self, workload: &Workload) {
        self.warnings.raise("on-delete", &workload.key.name, || {
            format!("{} has the OnDelete strategy, so its pods keep their old template", workload.key)
        });
    }
}

/// The template of a controller's pods, with the labels that it adds.
pub fn owned_template(controller: &Workload, labels: impl IntoIterator<Item = (Text, Text)>) -> Arc<PodTemplate> {
    let (template, mut labels) = (&controller.template, labels.into_iter().peekable());
    Arc::new(PodTemplate {
        labels: if labels.peek().is_some() { template.labels.with(labels) } else { template.labels.clone() },
        owner: Some(Arc::new(Owner::new(controller.key.kind, controller.key.name.clone()))),
        ..PodTemplate::clone(template)
    })
}

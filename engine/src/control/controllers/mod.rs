//! One step of each kind of workload's controller.

mod daemon_set;
mod deployment;
mod job;
mod replicas;
mod stateful_set;

use std::sync::Arc;

pub use daemon_set::{daemon_runs_on, is_stirred};
pub use job::job_width;

use super::live::Control;
use super::owners::{is_ready, is_top_level};
use crate::cluster::PodId;
use crate::error::Result;
use crate::model::{Owner, PodTemplate, Text, Workload, WorkloadDetails, WorkloadKind};

const SCALED_DOWN: Text = arcstr::literal!("scaled down");
const REPLACED: Text = arcstr::literal!("replaced by a new template");

/// Where a step leaves a workload.
#[derive(Default)]
struct Progress {
    /// It has outdated pods.
    rolls: bool,
    /// Why it is not yet whole and up to date, in case that turns out to be for good.
    unfinished: Option<Text>,
    /// It can go on at once, after the scheduler has had its turn.
    goes_on: bool,
}

impl Progress {
    fn awaiting(rolls: bool, goes_on: bool) -> Self {
        Self { rolls, unfinished: Some(arcstr::literal!("too few of its pods are ready for it to go on")), goes_on }
    }
}

impl Control {
    pub(super) fn reconcile(&mut self, track: usize) -> Result<()> {
        self.state.due.remove(&track);
        self.state.last_placed = None;
        self.state.reconciled.extend(self.policy.timed.then_some(track));
        let held = &mut self.state.tracks[track];
        let workload = self.placer.workload(&held.key).filter(|it| !held.is_held && is_top_level(&self.placer, it));
        let Some(workload) = workload.cloned() else { return Ok(()) };
        // The names of pods that were refused are tried again.
        held.next_name -= held.next_name.min(std::mem::take(&mut held.refused).len() as u32);
        let progress = match &workload.details {
            WorkloadDetails::Replicas => self.sync_replicas(track, &workload)?,
            WorkloadDetails::Deployment(details) => self.sync_deployment(track, &workload, details)?,
            WorkloadDetails::StatefulSet(details) => self.sync_stateful_set(track, &workload, details)?,
            WorkloadDetails::DaemonSet(details) => self.sync_daemon_set(track, &workload, details)?,
            WorkloadDetails::Job(_) if workload.key.kind == WorkloadKind::CronJob => {
                self.sync_cron_job(track, &workload)?
            }
            WorkloadDetails::Job(_) => self.sync_job(track, &workload)?,
        };
        let held = &mut self.state.tracks[track];
        held.rolls |= progress.rolls;
        self.state.listeners -= usize::from(held.listens);
        held.listens = progress.unfinished.is_some();
        self.state.listeners += usize::from(held.listens);
        held.stall = progress.unfinished.filter(|_| held.rolls);
        self.state.due.extend(progress.goes_on.then_some(track));
        Ok(())
    }

    fn is_available(&self, id: PodId) -> bool {
        is_ready(self.placer.pod(id)) && !self.state.warming.contains(&id)
    }

    /// Warns if a live pod has a container that its workload's template lacks, as a webhook would add.
    fn check_sidecars(&mut self, workload: &Workload, live: Option<&PodId>) {
        let own = &workload.template.spec.containers;
        let containers = live.into_iter().flat_map(|id| self.placer.pod(*id).spec().containers.iter());
        if let Some(extra) = containers.into_iter().find(|it| own.iter().all(|written| written.name != it.name)) {
            self.warnings.raise("injected-sidecar", &extra.name, || {
                format!(
                    "live pods of {} have a container {} that its template lacks, so new pods are placed without it",
                    workload.key, extra.name
                )
            });
        }
    }
}

/// The template of a controller's pods, with the labels that it adds.
fn owned_template(controller: &Workload, labels: impl IntoIterator<Item = (Text, Text)>) -> Arc<PodTemplate> {
    let (template, mut labels) = (&controller.template, labels.into_iter().peekable());
    Arc::new(PodTemplate {
        namespace: template.namespace.clone(),
        labels: if labels.peek().is_some() { template.labels.with(labels) } else { template.labels.clone() },
        owner: Some(Arc::new(Owner::new(controller.key.kind, controller.key.name.clone()))),
        spec: template.spec.clone(),
    })
}

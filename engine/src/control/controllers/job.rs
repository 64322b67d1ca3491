//! Jobs, which run so many pods at a time, and CronJobs, which count for one run.

use std::sync::Arc;

use ahash::AHashSet;
use arcstr::literal;

use super::{Progress, SCALED_DOWN, owned_template};
use crate::control::live::Control;
use crate::control::owners::children;
use crate::error::Result;
use crate::model::*;

const INDEX: Text = literal!("batch.kubernetes.io/job-completion-index");

/// How many pods a Job runs at this moment.
pub fn job_width(job: &Workload) -> u32 {
    let (WorkloadDetails::Job(details), parallelism) = (&job.details, job.replicas.unwrap_or(1)) else { return 0 };
    match details.completions {
        _ if details.suspended || details.finished => 0,
        Some(completions) => parallelism.min(completions.saturating_sub(details.succeeded)),
        None => parallelism,
    }
}

impl Control {
    pub(super) fn sync_job(&mut self, track: usize, job: &Workload) -> Result<Progress> {
        let WorkloadDetails::Job(details) = &job.details else { unreachable!("only Jobs come here") };
        let mut pods = self.placer.pods_of_workload(&job.key);
        pods.retain(|id| !self.placer.pod(*id).status.phase.is_finished());
        let active: Vec<_> = pods.iter().copied().filter(|id| self.placer.pod(*id).is_active()).collect();
        let width = job_width(job) as usize;
        if active.len() > width {
            self.remove_surplus(&active, &[], active.len() - width, &SCALED_DOWN);
            return Ok(Progress::default());
        }
        let counted = if details.replaces_only_failed { &pods } else { &active };
        // Without a number of completions, the first success tells the rest to wind down.
        let lacking = if details.completions.is_none() && details.succeeded > 0 {
            0
        } else {
            width.saturating_sub(counted.len())
        };
        if lacking == 0 {
            return Ok(Progress::default());
        }
        self.check_sidecars(job, active.first());
        let template = owned_template(job, added_labels(job, details));
        if !details.indexed {
            return self.create_replicas(track, job, &template, lacking as u32).map(|()| Progress::default());
        }
        let taken: AHashSet<u32> =
            counted.iter().filter_map(|id| self.placer.pod(*id).labels().get(&INDEX)?.parse().ok()).collect();
        let is_done =
            |index: &u32| details.completed_indexes.iter().any(|(first, last)| (first..=last).contains(&index));
        for index in
            (0..details.completions.unwrap_or(u32::MAX)).filter(|it| !taken.contains(it) && !is_done(it)).take(lacking)
        {
            let labels = template.labels.with([(INDEX, itoa::Buffer::new().format(index).into())]);
            let own = Arc::new(PodTemplate { labels, ..PodTemplate::clone(&template) });
            let next_name = &mut self.state.tracks[track].next_name;
            *next_name = index.max(*next_name);
            self.create_replicas(track, job, &own, 1)?;
        }
        Ok(Progress::default())
    }

    pub(super) fn sync_cron_job(&mut self, track: usize, cron_job: &Workload) -> Result<Progress> {
        let mut jobs: Vec<_> = children(&self.placer, &cron_job.key).into_iter().cloned().collect();
        if self.cronjobs && job_width(cron_job) > 0 && jobs.iter().all(|job| job_width(job) == 0) {
            let WorkloadKey { namespace, name, .. } = &cron_job.key;
            let key = |run: u32| WorkloadKey {
                namespace: namespace.clone(),
                name: arcstr::format!("{name}-{run}"),
                kind: WorkloadKind::Job,
            };
            let key = (0..).map(key).find(|key| self.placer.workload(key).is_none()).expect("there is no end of names");
            let owner = Some(Arc::new(Owner::new(WorkloadKind::CronJob, name.clone())));
            jobs.push(Arc::new(Workload { key, owner, exists: true, created: None, ..cron_job.clone() }));
            self.placer.store(jobs[jobs.len() - 1].clone());
        }
        jobs.iter().try_for_each(|job| self.sync_job(track, job).map(drop))?;
        Ok(Progress::default())
    }
}

/// What the API server adds to a Job's template, unless it has already.
fn added_labels(job: &Workload, details: &JobDetails) -> Vec<(Text, Text)> {
    let (name, uid) = (&job.key.name, &crate::control::revision::of_name(&job.key));
    let labels = [
        (literal!("job-name"), name),
        (literal!("batch.kubernetes.io/job-name"), name),
        (literal!("controller-uid"), uid),
        (literal!("batch.kubernetes.io/controller-uid"), uid),
    ];
    let missing =
        labels.into_iter().filter(|(key, _)| !details.manual_selector && job.template.labels.get(key).is_none());
    missing.map(|(key, value)| (key, value.clone())).collect()
}

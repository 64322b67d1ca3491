//! Jobs, which run so many pods at a time, and CronJobs, which count for one run.

use std::sync::Arc;

use ahash::AHashSet;
use arcstr::literal;

use super::reconciler::{Progress, Reconciler, SCALED_DOWN, owned_template};
use super::replica_set::remove_surplus;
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

pub fn sync(api: &mut Reconciler, job: &Workload) -> Result<Progress> {
    let WorkloadDetails::Job(details) = &job.details else { unreachable!("only Jobs come here") };
    let mut pods = api.placer.pods_of_workload(&job.key);
    pods.retain(|id| !api.placer.pod(*id).status.phase.is_finished());
    let active: Vec<_> = pods.iter().copied().filter(|id| api.placer.pod(*id).is_active()).collect();
    let width = job_width(job) as usize;
    if active.len() > width {
        remove_surplus(api, &active, &[], active.len() - width, &SCALED_DOWN);
        return Ok(Progress::default());
    }
    let counted = if details.replaces_only_failed { &pods } else { &active };
    // Without a number of completions, the first success tells the rest to wind down.
    let lacking =
        if details.completions.is_none() && details.succeeded > 0 { 0 } else { width.saturating_sub(counted.len()) };
    if lacking == 0 {
        return Ok(Progress::default());
    }
    api.check_sidecars(job, active.first());
    let template = owned_template(job, added_labels(job, details));
    if !details.indexed {
        return api.create_replicas(job, &template, lacking as u32).map(|()| Progress::default());
    }
    let taken: AHashSet<u32> =
        counted.iter().filter_map(|id| api.placer.pod(*id).labels().get(&INDEX)?.parse().ok()).collect();
    let is_done = |index: &u32| details.completed_indexes.iter().any(|(first, last)| (first..=last).contains(&index));
    for index in
        (0..details.completions.unwrap_or(u32::MAX)).filter(|it| !taken.contains(it) && !is_done(it)).take(lacking)
    {
        let labels = template.labels.with([(INDEX, itoa::Buffer::new().format(index).into())]);
        let own = Arc::new(PodTemplate { labels, ..PodTemplate::clone(&template) });
        api.state.next_name = index.max(api.state.next_name);
        api.create_replicas(job, &own, 1)?;
    }
    Ok(Progress::default())
}

pub(super) fn sync_cron_job(api: &mut Reconciler, cron_job: &Workload) -> Result<Progress> {
    let mut jobs: Vec<_> = children(&api.placer, &cron_job.key).into_iter().cloned().collect();
    if api.runs_cron_jobs && job_width(cron_job) > 0 && jobs.iter().all(|job| job_width(job) == 0) {
        let name = &cron_job.key.name;
        let first = WorkloadKey { kind: WorkloadKind::Job, ..cron_job.key.clone() };
        let key = |run: u32| WorkloadKey { name: arcstr::format!("{name}-{run}"), ..first.clone() };
        let key = (0..).map(key).find(|key| api.placer.workload(key).is_none()).expect("there is no end of names");
        let owner = Some(Arc::new(Owner::new(WorkloadKind::CronJob, name.clone())));
        jobs.push(Arc::new(Workload { key, owner, exists: true, created: None, ..cron_job.clone() }));
        api.placer.store(jobs[jobs.len() - 1].clone());
    }
    jobs.iter().try_for_each(|job| sync(api, job).map(drop))?;
    Ok(Progress::default())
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

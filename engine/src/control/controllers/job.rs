//! Jobs, which run so many pods at a time, and CronJobs, which count for one run.

use std::sync::Arc;

use ahash::AHashSet;
use arcstr::literal;

use super::reconciler::{Progress, Reconciler, SCALED_DOWN, owned_template};
use super::replicas::with_replicas;
use crate::admission::admit_workload;
use crate::control::owners::children;
use crate::error::Result;
use crate::model::*;

/// How many pods a Job runs at this moment.
pub fn job_width(job: &Workload) -> u32 {
    let (WorkloadDetails::Job(details), parallelism) = (&job.details, job.replicas.unwrap_or(1)) else { return 0 };
    match details.completions {
        _ if details.suspended || details.is_over() => 0,
        Some(completions) => {
            let ended = details.status.succeeded.saturating_add(details.status.failed_indexes.count());
            parallelism.min(completions.saturating_sub(ended))
        }
        None => parallelism,
    }
}

pub fn sync(api: &mut Reconciler, job: &Workload) -> Result<Progress> {
    let WorkloadDetails::Job(details) = &job.details else { unreachable!("only Jobs come here") };
    let (status, width) = (&details.status, job_width(job));
    let (pods, surplus) = with_replicas(api, job, |api, pods| (pods.counts(job), pods.surplus(api, job, job, width)));
    surplus.into_iter().for_each(|id| api.retire(id, SCALED_DOWN));
    let lacking = width.saturating_sub(pods.active + if details.replaces_only_failed { pods.terminating } else { 0 });
    // Without a number of completions, the first success tells the rest to wind down.
    if lacking == 0 || api.state.is_held || (details.completions.is_none() && status.succeeded > 0) {
        return Ok(Progress::default());
    }
    let template = owned_template(job, added_labels(job, details));
    if !details.indexed {
        return api.create_replicas(job, &template, lacking).map(|()| Progress::default());
    }
    let counts = |pod: &Pod| pod.is_active() || (details.replaces_only_failed && !pod.status.phase.is_finished());
    let counted = api.pods_of(job).filter(|it| counts(it.pod));
    let taken: AHashSet<u32> =
        counted.filter_map(|it| it.pod.labels().get(&names::COMPLETION_INDEX)?.parse().ok()).collect();
    let is_done = |index: &u32| status.completed_indexes.contains(*index) || status.failed_indexes.contains(*index);
    for index in (0..details.completions.unwrap_or(u32::MAX))
        .filter(|it| !taken.contains(it) && !is_done(it))
        .take(lacking as usize)
    {
        let labels = template.labels.with([(names::COMPLETION_INDEX, itoa::Buffer::new().format(index).into())]);
        let own = Arc::new(PodTemplate { labels, ..PodTemplate::clone(&template) });
        api.state.next_name = index.max(api.state.next_name);
        api.create_replicas(job, &own, 1)?;
    }
    Ok(Progress::default())
}

pub(super) fn sync_cron_job(api: &mut Reconciler, cron_job: &Workload) -> Result<Progress> {
    let mut jobs: Vec<_> = children(&api.placer, &cron_job.key).into_iter().cloned().collect();
    if api.runs_cron_jobs && !api.state.is_held && job_width(cron_job) > 0 && jobs.iter().all(|job| job_width(job) == 0)
    {
        let name = &cron_job.key.name;
        let first = WorkloadKey { kind: WorkloadKind::Job, ..cron_job.key.clone() };
        let key = |run: u32| WorkloadKey { name: arcstr::format!("{name}-{run}"), ..first.clone() };
        let key = (0..).map(key).find(|key| api.placer.workload(key).is_none()).expect("there is no end of names");
        if let Err(why) = admit_workload(&mut api.placer, &key) {
            return Ok(api.stall(why));
        }
        let owner = Some(Owner::new(WorkloadKind::CronJob, name.clone()).into());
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

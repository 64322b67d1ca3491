//! The gangs of a trace.

use std::sync::Arc;
use std::time::Duration;

use ahash::AHashMap;

use super::stay::Stay;
use crate::model::{Key, Membership, PodTemplate};

/// One gang, or one pod that is in none.
#[derive(Default)]
pub struct Job {
    pub size: usize,
    /// From when the last of those that started with it came, if it has started.
    pub wait: Option<Duration>,
}

pub fn jobs(stays: &[Stay]) -> Vec<Job> {
    let (mut jobs, mut gangs) = (Vec::new(), AHashMap::<Key, (usize, Option<(Duration, Duration)>)>::new());
    for stay in stays {
        let started = stay.start.map(|start| (start, start - stay.arrival));
        let Some(gang) = stay.pod.gang() else {
            jobs.push(Job { size: 1, wait: started.map(|(_, wait)| wait) });
            continue;
        };
        let (size, first) = gangs.entry(gang).or_default();
        (*size, *first) = (*size + 1, started.into_iter().chain(*first).min());
    }
    jobs.extend(gangs.into_values().map(|(size, first)| Job { size, wait: first.map(|(_, wait)| wait) }));
    jobs.sort_by_key(|job| (job.size, job.wait));
    jobs
}

/// A gang that needs all its pods needs those that are still to come too.
pub fn state_minimums(stays: &mut [Stay]) {
    let mut sizes = AHashMap::<Key, Option<u32>>::new();
    for (gang, membership) in stays.iter().filter_map(|stay| Some((stay.pod.gang()?, stay.pod.rules().gang.as_ref()?)))
    {
        let size = sizes.entry(gang).or_insert(Some(0));
        *size = size.filter(|_| membership.minimum.is_none() && membership.pod_group.is_none()).map(|it| it + 1);
    }
    let mut last = None::<[Arc<PodTemplate>; 2]>;
    for pod in stays.iter_mut().map(|stay| &mut stay.pod) {
        let Some((minimum, membership)) = pod.gang().and_then(|gang| sizes[&gang]).zip(pod.rules().gang.clone()) else {
            continue;
        };
        let stated =
            || Arc::new(pod.template.in_gang(Membership { minimum: Some(minimum), ..Membership::clone(&membership) }));
        let known = last.take().filter(|[before, _]| Arc::ptr_eq(before, &pod.template));
        pod.template = last.insert(known.unwrap_or_else(|| [pod.template.clone(), stated()]))[1].clone();
    }
}

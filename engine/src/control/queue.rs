//! Why pods are still in the scheduler's queue.

use super::record::{Origin, PodRecord, Status};
use crate::error::Result;
use crate::model::{Pod, Text};
use crate::rules;
use crate::schedule::{Entry, Placer, Skip};

pub fn skip_message(skip: Skip, pod: &Pod) -> Text {
    match skip {
        Skip::Gated => arcstr::literal!("Scheduling is blocked due to non-empty scheduling gates"),
        Skip::OtherScheduler => arcstr::format!("no profile has the scheduler name {}", pod.rules().scheduler_name),
        Skip::PreEnqueue => arcstr::literal!("it waits for an object that it names"),
        Skip::Predecessor => arcstr::literal!("its StatefulSet creates pods in order, and an earlier one is not ready"),
    }
}

/// Why each of some pods is pending, as things stand.
pub(super) fn describe(placer: &mut Placer, pods: Vec<(Entry<Origin>, Option<Skip>)>) -> Result<Vec<PodRecord>> {
    let tried = pods.iter().filter(|(_, skip)| skip.is_none());
    let mut messages = placer.refusals(tried.map(|(it, _)| it.pod))?.into_iter();
    let record = |(Entry { pod, sequence, note, .. }, skip): (_, Option<Skip>)| {
        let (status, message) = match skip {
            Some(Skip::PreEnqueue) => (Status::Skipped, rules::pre_enqueue(placer, placer.pod(pod))),
            Some(skip) => (Status::Skipped, Some(skip_message(skip, placer.pod(pod)))),
            None => (Status::Unschedulable, messages.next()),
        };
        PodRecord::present(pod, sequence, status, message, note)
    };
    Ok(pods.into_iter().map(record).collect())
}

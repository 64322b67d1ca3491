//! One pod's turn: its cycle, and preemption if that finds no node.

use crate::cluster::PodId;
use crate::model::Pod;
use crate::schedule::explain::Explanation;
use crate::schedule::placer::Placer;
use crate::schedule::preemption::Preemption;

/// A pending pod, and whatever its owner wants back with it.
#[derive(Clone, Copy, Debug)]
pub struct Entry<T> {
    pub pod: PodId,
    /// It tells the pod from a later one that gets its id.
    pub sequence: u64,
    /// An older pod that must be placed before this one is tried.
    pub after: Option<PodId>,
    pub note: T,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Queueing {
    pub preempt: bool,
    /// A pod whose last attempt is to be explained.
    pub watch: Option<PodId>,
}

/// A pod that preemption removed.
#[derive(Clone, Debug)]
pub struct Victim<T> {
    pub pod: Pod,
    /// The id that it had, and its place in input order.
    pub id: PodId,
    pub sequence: u64,
    pub by: Entry<T>,
}

/// What one run of the queue did.
pub struct Round<T> {
    /// In order of arrival. Some may have been preempted since.
    pub placed: Vec<Entry<T>>,
    /// Those that have had their first turn, and are waiting.
    pub left: Vec<Entry<T>>,
    pub victims: Vec<Victim<T>>,
    pub explanation: Option<Explanation>,
    /// How many cycles it ran.
    pub attempts: usize,
}

/// Says whether the pod was placed. Victims leave at once, and their preemptor has the next cycle.
#[inline]
pub fn attempt<T: Copy>(placer: &mut Placer, queueing: &Queueing, round: &mut Round<T>, entry: Entry<T>) -> bool {
    round.attempts += 1;
    if queueing.watch == Some(entry.pod) {
        round.explanation = Some(placer.explain(&placer.pod(entry.pod).clone()));
    }
    while placer.place(entry.pod).is_none() {
        let remedy = placer.ask(entry.pod, |cycle| cycle.post_filter());
        let preemption = queueing.preempt.then(|| seek_victims(placer, entry.pod)).flatten();
        remedy.iter().for_each(|it| it.apply(placer));
        let Some(preemption) = preemption else { return remedy.is_some() && attempt(placer, queueing, round, entry) };
        preempt(placer, round, entry, preemption);
    }
    true
}

/// A pod that may preempt and finds no victims loses its nomination.
fn seek_victims(placer: &mut Placer, id: PodId) -> Option<Preemption> {
    let pod = placer.pod(id).clone();
    let is_nominated = pod.status.nominated_node.is_some();
    (is_nominated || placer.lowest_priority()? < pod.priority()).then_some(())?;
    let mut cycle = placer.cycle(&pod);
    let found = cycle.ineligibility().is_none().then(|| cycle.preemption(None))?;
    if found.is_none() && is_nominated {
        placer.update_pod(id, |pod| _ = pod.status.nominate(None));
    }
    found
}

fn preempt<T: Copy>(placer: &mut Placer, round: &mut Round<T>, by: Entry<T>, Preemption { node, victims }: Preemption) {
    let victim = |id| Victim { sequence: placer.sequence(id), pod: placer.remove_pod(id), id, by };
    round.victims.extend(victims.into_iter().map(victim));
    let (name, priority) = (Some(placer.node(node).name.clone()), placer.pod(by.pod).priority());
    let is_outranked =
        |id: &PodId| placer.pod(*id).status.nominated_node == name && placer.pod(*id).priority() < priority;
    for rival in Vec::from_iter(placer.nominated().iter().copied().filter(is_outranked)) {
        placer.update_pod(rival, |pod| _ = pod.status.nominate(None));
    }
    placer.update_pod(by.pod, |pod| _ = pod.status.nominate(name));
}

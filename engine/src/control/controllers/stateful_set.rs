//! StatefulSets: numbered pods with claims of their own, made and replaced in order.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::history;
use super::reconciler::{Progress, REPLACED, Reconciler, SCALED_DOWN, owned_template, template_for};
use crate::cluster::PodId;
use crate::control::informer::{Index, Seen, tally};
use crate::control::owners::{is_ready, replicas_of};
use crate::control::queue::skip_message;
use crate::control::record::{Origin, Status};
use crate::control::revision::{self, Current};
use crate::error::Result;
use crate::model::{Claim, Pod, PodTemplate, StatefulSetDetails, Text, Volume, VolumeSource, Workload, names};
use crate::schedule::Skip;

/// All of a StatefulSet that says what becomes of each pod.
struct Goal {
    workload: Arc<Workload>,
    count: u32,
    partition: u32,
    update: Current,
    current: Option<Text>,
}

impl Goal {
    /// How many wanted ordinals come before this one, if it is wanted.
    fn position(&self, ordinal: u32) -> Option<u32> {
        self.workload.ordinals(self.count).position(ordinal)
    }
}

/// Its pods by ordinal.
struct Pods {
    goal: Goal,
    /// Those that it wants, and those that it does not.
    replicas: BTreeMap<u32, PodId>,
    condemned: BTreeMap<u32, PodId>,
    /// The wanted ordinals that lack an available pod, and those whose pod is to be replaced.
    unavailable: BTreeSet<u32>,
    outdated: BTreeSet<u32>,
    /// Pods that are finished or terminating.
    leaving: BTreeSet<PodId>,
    /// A pod under another name stands for the lowest ordinal that was free.
    aliases: BTreeMap<PodId, u32>,
    /// `status.readyReplicas`, `updatedReplicas` and `currentReplicas`.
    ready: u32,
    updated: u32,
    current: u32,
}

impl Pods {
    fn new(goal: Goal) -> Self {
        let (replicas, condemned, outdated, leaving, aliases, ready, updated, current) = Default::default();
        let unavailable = goal.workload.ordinals(goal.count).iter().collect();
        Self { goal, replicas, condemned, unavailable, outdated, leaving, aliases, ready, updated, current }
    }

    fn ordinal_of(&mut self, Seen { id, pod, .. }: Seen, is_there: bool) -> u32 {
        let named = pod.name.rsplit_once('-').and_then(|(_, number)| number.parse().ok());
        if !is_there {
            return self.aliases.remove(&id).or(named).unwrap_or_default();
        }
        let is_free = |at: &u32| !self.replicas.contains_key(at) && !self.condemned.contains_key(at);
        named.filter(is_free).unwrap_or_else(|| {
            let vacant = self.unavailable.iter().copied().find(is_free);
            let free =
                vacant.or_else(|| self.goal.workload.ordinals(u32::MAX).iter().find(is_free)).unwrap_or(u32::MAX);
            self.aliases.insert(id, free);
            free
        })
    }
}

impl Index for Pods {
    fn shift(&mut self, seen @ Seen { id, pod, is_available, .. }: Seen, is_there: bool) {
        let ordinal = self.ordinal_of(seen, is_there);
        let (Goal { partition, update, current, .. }, position) = (&self.goal, self.goal.position(ordinal));
        let (is_outdated, is_wanted) = (update.outdates(pod), position.is_some());
        tally(&mut self.ready, is_ready(pod), is_there);
        tally(&mut self.updated, pod.is_active() && !is_outdated, is_there);
        tally(&mut self.current, pod.is_active() && pod.labels().get(&revision::LABEL) == current.as_ref(), is_there);
        let pods = if is_wanted { &mut self.replicas } else { &mut self.condemned };
        _ = if is_there { pods.insert(ordinal, id) } else { pods.remove(&ordinal) };
        if !pod.is_active() {
            set(&mut self.leaving, id, is_there);
        }
        if is_wanted && is_available {
            set(&mut self.unavailable, ordinal, !is_there);
        }
        if is_outdated && position >= Some(*partition) {
            set(&mut self.outdated, ordinal, is_there);
        }
    }
}

fn set<T: Ord>(members: &mut BTreeSet<T>, member: T, is_there: bool) {
    _ = if is_there { members.insert(member) } else { members.remove(&member) };
}

/// What the pods before an ordinal mean for it, when pods are made in order.
#[derive(Clone, Copy)]
enum Predecessors {
    Available,
    /// It may be tried once this pod is placed.
    Pending(PodId, Origin),
    Unavailable(Origin),
}

pub fn sync(api: &mut Reconciler, workload: &Arc<Workload>, details: &StatefulSetDetails) -> Result<Progress> {
    let count = replicas_of(&api.placer, workload);
    let is_current = |it: &Pods| Arc::ptr_eq(&it.goal.workload, workload) && it.goal.count == count;
    let goal = || Goal {
        workload: workload.clone(),
        count,
        partition: details.partition,
        update: Current::new(details.revision.as_ref(), None, &workload.template),
        current: details.current_revision.clone(),
    };
    let step = |api: &mut Reconciler, pods: &mut Pods| {
        let gone = Vec::from_iter(pods.leaving.iter().copied().filter(|id| !api.lingers(*id)));
        gone.iter().for_each(|id| _ = api.finish(*id));
        gone.is_empty().then(|| update(api, details, pods))
    };
    loop {
        if let Some(progress) = api.with_index(workload, is_current, |_| Pods::new(goal()), step) {
            return progress;
        }
    }
}

fn update(api: &mut Reconciler, details: &StatefulSetDetails, pods: &Pods) -> Result<Progress> {
    let (workload, count) = (api.workload, pods.goal.count);
    let rolls = !pods.outdated.is_empty() && !details.on_delete;
    if !pods.outdated.is_empty() && details.on_delete {
        api.warn_of_on_delete(workload);
    }
    let is_between = details.current_revision.is_some() && details.current_revision != details.revision;
    if is_between && !details.on_delete && pods.updated.min(pods.ready) >= count {
        history::complete(&mut api.placer, workload);
    }

    let is_whole = pods.unavailable.is_empty();
    fill_ordinals(api, details, pods)?;
    if !is_whole && (!details.parallel || !api.state.refused.is_empty()) {
        let has_more = rolls || api.policy.timed || api.state.is_rolling || !pods.condemned.is_empty();
        return Ok(if has_more { Progress::awaiting(rolls, false) } else { Progress::default() });
    }
    if let Some(goes_on) = remove_condemned(api, details, pods) {
        return Ok(Progress::awaiting(rolls, goes_on));
    }
    let Some(highest) = pods.outdated.last().filter(|_| rolls) else {
        return Ok(if is_whole || !api.state.is_rolling {
            Progress::default()
        } else {
            Progress::awaiting(false, false)
        });
    };
    let stated = details.max_unavailable.filter(|_| api.placer.switches().stateful_set_max_unavailable);
    if let Some(most) = stated.map(|it| it.rounded_down(count) as usize).filter(|most| *most > 1) {
        let active =
            pods.outdated.iter().rev().map(|at| pods.replicas[at]).filter(|id| api.placer.pod(*id).is_active());
        let due = Vec::from_iter(active.take(most.saturating_sub(pods.unavailable.len())));
        due.iter().for_each(|id| api.retire(*id, REPLACED));
        return Ok(Progress::awaiting(true, !due.is_empty()));
    }
    // From the highest ordinal down, each once those above it are back.
    let id = pods.replicas[highest];
    let is_due = api.placer.pod(id).is_active() && pods.unavailable.last().is_none_or(|last| last <= highest);
    if is_due {
        api.retire(id, REPLACED);
    }
    Ok(Progress::awaiting(true, is_due))
}

/// From the highest ordinal down. If it must wait for one, says whether it can go on at once.
fn remove_condemned(api: &mut Reconciler, details: &StatefulSetDetails, pods: &Pods) -> Option<bool> {
    for (ordinal, id) in pods.condemned.iter().rev() {
        // In order, it removes an unavailable pod only if that is the first one.
        let is_behind = || pods.condemned.range(..ordinal).any(|(_, lower)| !api.is_available(*lower));
        if !details.parallel && !api.is_available(*id) && is_behind() {
            return Some(false);
        }
        if api.placer.pod(*id).is_active() {
            if details.deletes_claims {
                hand_claims_to(api, details, *id);
            }
            api.retire(*id, SCALED_DOWN);
        }
        let is_gone = api.placer.get_pod(*id).is_none();
        if !details.parallel && (api.policy.timed || !is_gone) {
            return Some(is_gone);
        }
    }
    None
}

/// Makes the pod their owner, so that they go when it does.
fn hand_claims_to(api: &mut Reconciler, details: &StatefulSetDetails, id: PodId) {
    let (namespace, pod) = (&api.workload.key.namespace, Text::from(api.placer.pod(id).name.as_str()));
    for name in claim_names(api.workload, details, &pod) {
        if let Some(claim) = api.placer.find::<Claim>(namespace, &name) {
            let owned = Claim { owner_pod: Some(pod.clone()), ..Claim::clone(claim) };
            api.placer.store(Arc::new(owned));
        }
    }
}

fn claim_names(workload: &Workload, details: &StatefulSetDetails, pod: &str) -> Vec<Text> {
    details.claim_templates.iter().map(|claim| workload.claim_name(&claim.name, pod)).collect()
}

/// Creates the pods that it lacks, as far as it may.
fn fill_ordinals(api: &mut Reconciler, details: &StatefulSetDetails, pods: &Pods) -> Result<()> {
    let held_back = if details.lacks_rolling_update { pods.current } else { details.partition };
    let (mut before, mut templates) = (Predecessors::Available, [None, None]);
    for &ordinal in &pods.unavailable {
        if matches!(before, Predecessors::Unavailable(_)) && !api.lists_followers {
            api.state.has_followers = true;
            break;
        }
        let (id, origin) = match pods.replicas.get(&ordinal) {
            Some(id) => (Some(*id), api.origin_of(*id, api.state.changed)),
            None => {
                let is_held_back = pods.goal.position(ordinal) < Some(held_back);
                let shared = &mut templates[usize::from(is_held_back)];
                let shared = shared.get_or_insert_with(|| versioned_template(api, details, is_held_back));
                create_ordinal(api, details, (shared, ordinal), before)?
            }
        };
        before = match (before, id) {
            _ if details.parallel => Predecessors::Available,
            (Predecessors::Unavailable(origin), _) => Predecessors::Unavailable(origin),
            (_, Some(id)) if !api.policy.timed && api.placer.pod(id).is_pending() => Predecessors::Pending(id, origin),
            (_, Some(id)) if api.is_available(id) => before,
            _ => Predecessors::Unavailable(origin),
        };
    }
    Ok(())
}

/// That of the current revision for an ordinal that `is_held_back`, and otherwise the latest.
fn versioned_template(api: &mut Reconciler, details: &StatefulSetDetails, is_held_back: bool) -> Arc<PodTemplate> {
    let workload = api.workload;
    let current = details.current_revision.as_ref().filter(|_| details.current_revision != details.revision);
    let Some(current) = current.filter(|_| is_held_back) else {
        let revision = details.revision.clone().unwrap_or_else(|| revision::of(&workload.template));
        return owned_template(workload, [(revision::LABEL, revision)]);
    };
    let template = history::find(&api.placer, workload, current).cloned().unwrap_or_else(|| {
        api.warnings.raise("assumed-revision", "StatefulSet", || {
            format!("the input lacks the revision {current} of {}, so the latest template stands in", workload.key)
        });
        workload.template.clone()
    });
    template_for(workload, &template, [(revision::LABEL, current.clone())])
}

fn create_ordinal(
    api: &mut Reconciler,
    details: &StatefulSetDetails,
    (shared, ordinal): (&PodTemplate, u32),
    before: Predecessors,
) -> Result<(Option<PodId>, Origin)> {
    let workload = api.workload;
    let index = Text::from(itoa::Buffer::new().format(ordinal));
    let name = Text::from([&workload.key.name, "-", &index].concat());
    let claims = claim_names(workload, details, &name);
    let labels = [(names::POD_NAME, name.clone()), (names::POD_INDEX, index)];
    let mut template = PodTemplate { labels: shared.labels.with(labels), ..shared.clone() };
    if !claims.is_empty() {
        let own = details.claim_templates.iter().zip(&claims);
        let own = own.map(|(it, claim)| Volume { name: it.name.clone(), source: VolumeSource::Claim(claim.clone()) });
        let kept =
            shared.spec.volumes.iter().filter(|volume| details.claim_templates.iter().all(|it| it.name != volume.name));
        template.spec.volumes = own.chain(kept.cloned()).collect();
    }
    let pod = Pod::ready(name.as_str(), Arc::new(template));
    let (after, origin) = match before {
        Predecessors::Available => (None, Origin::New),
        Predecessors::Pending(id, origin) => (Some((id, origin)), origin),
        Predecessors::Unavailable(origin) => {
            let message = skip_message(Skip::Predecessor, &pod);
            api.refuse(pod, Status::Skipped, message, origin);
            return Ok((None, origin));
        }
    };
    for (template, claim) in details.claim_templates.iter().zip(claims) {
        let namespace = workload.key.namespace.clone();
        if let Err(why) = api.create_claim(Claim { namespace, name: claim, owner_pod: None, ..template.clone() }) {
            api.refuse(pod, Status::Rejected, why, origin);
            return Ok((None, origin));
        }
    }
    Ok((api.create(workload, pod, after)?, origin))
}

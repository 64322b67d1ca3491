//! StatefulSets: numbered pods with claims of their own, made and replaced in order.

use std::collections::BTreeMap;
use std::sync::Arc;

use arcstr::literal;

use super::reconciler::{Progress, REPLACED, Reconciler, SCALED_DOWN, owned_template};
use crate::cluster::PodId;
use crate::control::owners::replicas_of;
use crate::control::queue::skip_message;
use crate::control::record::{Origin, Status};
use crate::control::revision;
use crate::error::Result;
use crate::model::{Claim, Ordinals, Pod, PodTemplate, StatefulSetDetails, Text, Volume, VolumeSource, Workload};
use crate::schedule::Skip;

type Pods = BTreeMap<u32, PodId>;

/// What the pods before an ordinal mean for it, when pods are made in order.
#[derive(Clone, Copy)]
enum Predecessors {
    Available,
    /// It may be tried once this pod is placed.
    Pending(PodId, Origin),
    Unavailable(Origin),
}

pub fn sync(api: &mut Reconciler, workload: &Workload, details: &StatefulSetDetails) -> Result<Progress> {
    let wanted = workload.ordinals(replicas_of(&api.placer, workload));
    let mut pods = BTreeMap::new();
    for id in api.placer.pods_of_workload(&workload.key) {
        let pod = api.placer.pod(id);
        let ordinal = pod.name.rsplit_once('-').and_then(|(_, number)| number.parse::<u32>().ok());
        match ordinal {
            // With no time passing, a pod that is on its way out is as good as gone.
            _ if pod.status.phase.is_finished() || (pod.status.terminating && !api.policy.timed) => _ = api.finish(id),
            Some(ordinal) => _ = pods.insert(ordinal, id),
            // A pod under another name stands for the lowest ordinal that is free.
            None => {
                pods.extend(workload.ordinals(u32::MAX).iter().find(|at| !pods.contains_key(at)).map(|at| (at, id)))
            }
        }
    }
    let current = revision::Current::new(details.revision.as_ref(), &workload.template);
    let is_outdated = |api: &Reconciler, ordinal: u32, id: PodId| {
        wanted.position(ordinal).is_some_and(|at| at >= details.partition) && current.outdates(api.placer.pod(id))
    };
    let mut rolls = pods.iter().any(|(ordinal, id)| is_outdated(api, *ordinal, *id));
    if rolls && details.on_delete {
        api.warn_of_on_delete(workload);
        rolls = false;
    }

    let is_whole = fill_ordinals(api, details, wanted.clone(), &pods)?;
    if !is_whole && !details.parallel {
        let has_more = rolls || api.policy.timed || api.state.rolls || pods.keys().any(|at| !wanted.contains(at));
        return Ok(if has_more { Progress::awaiting(rolls, false) } else { Progress::default() });
    }
    let surplus: Vec<_> =
        pods.iter().rev().filter(|(ordinal, _)| !wanted.contains(ordinal)).map(|(_, id)| *id).collect();
    let is_stepwise = api.policy.timed && !details.parallel && !surplus.is_empty();
    for id in surplus.iter().take(if is_stepwise { 1 } else { usize::MAX }) {
        if api.placer.pod(*id).is_active() {
            api.retire(*id, SCALED_DOWN);
        }
    }
    if is_stepwise {
        return Ok(Progress::awaiting(rolls, api.placer.get_pod(surplus[0]).is_none()));
    }
    if !rolls {
        return Ok(if is_whole || !api.state.rolls { Progress::default() } else { Progress::awaiting(false, false) });
    }
    // From the highest ordinal down, each once those above it are back.
    for ordinal in wanted.iter().rev() {
        match pods.get(&ordinal) {
            Some(id) if is_outdated(api, ordinal, *id) && api.placer.pod(*id).is_active() => {
                api.retire(*id, REPLACED);
                return Ok(Progress::awaiting(true, true));
            }
            Some(id) if api.is_available(*id) => {}
            _ => break,
        }
    }
    Ok(Progress::awaiting(true, false))
}

/// Creates the pods that it lacks, as far as it may. Says whether all were there and available already.
fn fill_ordinals(api: &mut Reconciler, details: &StatefulSetDetails, wanted: Ordinals, pods: &Pods) -> Result<bool> {
    let workload = api.workload;
    let (mut before, mut is_whole, mut shared) = (Predecessors::Available, true, None);
    for ordinal in wanted.iter() {
        let (id, origin) = match (pods.get(&ordinal), before) {
            (Some(id), _) if api.is_available(*id) => continue,
            (Some(id), _) => (Some(*id), api.origin_of(*id, api.state.changed)),
            (None, _) => {
                let shared = shared.get_or_insert_with(|| {
                    api.check_sidecars(workload, pods.values().next().filter(|_| !api.state.changed));
                    let revision = details.revision.clone().unwrap_or_else(|| revision::of(&workload.template));
                    owned_template(workload, [(revision::LABEL, revision)])
                });
                create_ordinal(api, workload, details, (shared, ordinal), before)?
            }
        };
        is_whole = false;
        before = match (before, id) {
            _ if details.parallel => Predecessors::Available,
            (Predecessors::Unavailable(origin), _) => Predecessors::Unavailable(origin),
            (_, Some(id)) if !api.policy.timed && api.placer.pod(id).is_pending() => Predecessors::Pending(id, origin),
            (_, Some(id)) if api.is_available(id) => before,
            _ => Predecessors::Unavailable(origin),
        };
    }
    Ok(is_whole)
}

fn create_ordinal(
    api: &mut Reconciler,
    workload: &Workload,
    details: &StatefulSetDetails,
    (shared, ordinal): (&PodTemplate, u32),
    before: Predecessors,
) -> Result<(Option<PodId>, Origin)> {
    let name = arcstr::format!("{}-{ordinal}", workload.key.name);
    let claims: Vec<Text> =
        details.claim_templates.iter().map(|claim| workload.claim_name(&claim.name, &name)).collect();
    let labels = [
        (literal!("statefulset.kubernetes.io/pod-name"), name.clone()),
        (literal!("apps.kubernetes.io/pod-index"), itoa::Buffer::new().format(ordinal).into()),
    ];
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

//! DaemonSets: a pod on each node that qualifies.

use std::sync::Arc;

use ahash::AHashMap;
use arcstr::literal;
use smallvec::SmallVec;

use super::reconciler::{Progress, REPLACED, Reconciler, owned_template};
use crate::cluster::{NodeId, PodId};
use crate::control::revision::{self, Current};
use crate::error::Result;
use crate::model::*;

/// The tolerations that the controller gives every pod.
fn added_tolerations(rules: &PodRules) -> impl Iterator<Item = Toleration> + Clone + use<> {
    use names::*;
    let unreachable = [NOT_READY, UNREACHABLE].map(|key| Toleration::exists(key, Effect::NoExecute, None));
    let unfit = [DISK_PRESSURE, MEMORY_PRESSURE, PID_PRESSURE, UNSCHEDULABLE];
    let unfit = unfit.into_iter().chain(rules.host_network.then_some(NETWORK_UNAVAILABLE));
    unreachable.into_iter().chain(unfit.map(|key| Toleration::exists(key, Effect::NoSchedule, None)))
}

/// Whether a new pod is made for the node, and whether one that is there may stay.
fn qualifies(workload: &Workload, node: &Node) -> (bool, bool) {
    let rules = &workload.template.spec.rules;
    let is_selected = workload.node_name.as_ref().is_none_or(|name| *name == node.name) && rules.selects_node(node);
    let is_tolerated = |taint: &&Taint| {
        taint.is_tolerated_by(&rules.tolerations) || added_tolerations(rules).any(|it| it.tolerates(taint))
    };
    let bars = |effect| node.taints.iter().filter(|taint| taint.effect == effect).any(|taint| !is_tolerated(&taint));
    let may_stay = is_selected && !bars(Effect::NoExecute);
    (may_stay && !bars(Effect::NoSchedule), may_stay)
}

pub fn daemon_runs_on(workload: &Workload, node: &Node) -> bool {
    qualifies(workload, node).0
}

/// Whether a change to a node gives the controller something to do.
pub fn is_affected(workload: &Workload, before: &Node, after: &Node) -> bool {
    let (before, after) = (qualifies(workload, before), qualifies(workload, after));
    (after.0 && !before.0) || (before.1 && !after.1)
}

/// The template that its pods share, each pinned to its node.
pub fn daemon_template(workload: &Workload) -> Arc<PodTemplate> {
    let known =
        if let WorkloadDetails::DaemonSet(details) = &workload.details { details.revision.clone() } else { None };
    let revision = known.unwrap_or_else(|| revision::of(&workload.template));
    let mut template =
        owned_template(workload, [(revision::LABEL, revision), (literal!("pod-template-generation"), literal!("1"))]);
    let rules = Arc::make_mut(&mut template).spec.rules_mut();
    rules.node_affinity.required = None;
    for added in added_tolerations(rules) {
        let is_same =
            |it: &&mut Toleration| (&it.key, it.operator, it.effect) == (&added.key, added.operator, added.effect);
        match rules.tolerations.iter_mut().find(is_same) {
            Some(held) => *held = added,
            None => rules.tolerations.push(added),
        }
    }
    template
}

/// A node whose pod is outdated, with its successor if that has been made.
struct Handover {
    node: NodeId,
    old: PodId,
    new: Option<PodId>,
}

pub fn sync(api: &mut Reconciler, workload: &Workload, details: &DaemonSetDetails) -> Result<Progress> {
    let (template, current) = (daemon_template(workload), Current::new(details.revision.as_ref(), &workload.template));
    let mut by_node = AHashMap::<NodeId, SmallVec<[PodId; 2]>>::new();
    let own = api.placer.pods_of_workload(&workload.key);
    for id in &own {
        let pod = api.placer.pod(*id);
        let node = api.placer.node_of(*id).or_else(|| api.placer.find_node(pod.pinned_to.as_ref()?));
        let counts = pod.is_active() || (pod.status.terminating && api.policy.timed);
        node.filter(|_| counts).into_iter().for_each(|node| by_node.entry(node).or_default().push(*id));
    }
    let (mut handovers, mut desired, mut unavailable) = (Vec::new(), 0, 0);
    for node in api.placer.nodes().map(|(id, _)| id).collect::<Vec<_>>() {
        let (runs, may_stay) = qualifies(workload, api.placer.node(node));
        let mut pods = by_node.remove(&node).unwrap_or_default();
        let is_vacant = pods.is_empty();
        pods.retain(|id| api.placer.pod(*id).is_active());
        if !may_stay {
            pods.into_iter().for_each(|id| api.retire(id, literal!("its node no longer qualifies")));
            continue;
        }
        let [old, mut new] =
            [true, false].map(|is_old| pods.iter().copied().find(|id| current.outdates(api.placer.pod(*id)) == is_old));
        if runs && is_vacant {
            let live = own.first().filter(|id| api.placer.get_pod(**id).is_some() && !api.state.changed);
            api.check_sidecars(workload, live);
            new = create_daemon(api, &template, node)?;
        }
        desired += u32::from(runs);
        match old.filter(|_| runs) {
            Some(old) => handovers.push(Handover { node, old, new }),
            None => unavailable += u32::from(runs && !new.is_some_and(|id| api.is_available(id))),
        }
    }
    match details.rolling {
        _ if handovers.is_empty() => {
            Ok(if unavailable > 0 && api.state.rolls { Progress::awaiting(false, false) } else { Progress::default() })
        }
        Some(rolling) => {
            let limits = [rolling.max_surge, rolling.max_unavailable].map(|portion| portion.rounded_up(desired));
            hand_over(api, &template, handovers, limits, unavailable)
        }
        None => {
            api.warn_of_on_delete(workload);
            Ok(Progress::default())
        }
    }
}

/// Replaces as many outdated pods as the surge or, without one, the unavailability allows.
fn hand_over(
    api: &mut Reconciler,
    template: &Arc<PodTemplate>,
    mut handovers: Vec<Handover>,
    [surge, most_unavailable]: [u32; 2],
    unavailable: u32,
) -> Result<Progress> {
    // An old pod that is not available anyway goes first, whatever the limits.
    handovers.sort_by_key(|it| (it.new.is_none(), api.is_available(it.old)));
    let (mut busy, limit) = if surge > 0 { (0, surge) } else { (unavailable, most_unavailable.max(1)) };
    let mut goes_on = false;
    for Handover { node, old, mut new } in handovers {
        if new.is_none() && api.is_available(old) && busy >= limit {
            break;
        }
        let leaves_first = surge == 0 || !api.is_available(old);
        if leaves_first {
            api.retire(old, REPLACED);
            goes_on = true;
        }
        if new.is_none() && !(leaves_first && api.policy.timed) {
            new = create_daemon(api, template, node)?;
        }
        if !new.is_some_and(|id| api.is_available(id)) {
            busy += 1;
        } else if !leaves_first {
            api.retire(old, REPLACED);
            goes_on = true;
        }
    }
    Ok(Progress::awaiting(true, goes_on))
}

fn create_daemon(api: &mut Reconciler, template: &Arc<PodTemplate>, node: NodeId) -> Result<Option<PodId>> {
    let workload = api.workload;
    let node = api.placer.node(node).name.clone();
    let plain = compact_str::format_compact!("{}-{node}", workload.key.name);
    let numbered = (1_u32..).map(|number| compact_str::format_compact!("{plain}-{number}"));
    let mut names = std::iter::once(plain.clone()).chain(numbered);
    let name = names.find(|name| api.placer.find_pod(&template.namespace, name).is_none());
    let pod = Pod { pinned_to: Some(node), ..Pod::ready(name.expect("there is no end of names"), template.clone()) };
    api.create(workload, pod, None)
}

//! DaemonSets: a pod on each node that qualifies.

use std::collections::BTreeSet;
use std::sync::Arc;

use ahash::AHashMap;
use arcstr::literal;
use smallvec::SmallVec;

use super::reconciler::{Progress, REPLACED, Reconciler, owned_template};
use crate::cluster::{PodId, Snapshot};
use crate::control::informer::{Index, Seen, tally};
use crate::control::owners::is_ready;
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

/// Whether a node that is new or has changed gives the controller something to do.
pub fn is_affected(workload: &Workload, before: Option<&Node>, after: &Node) -> bool {
    let (before, after) = (before.map(|node| qualifies(workload, node)), qualifies(workload, after));
    before.is_none_or(|before| (after.0 && !before.0) || (before.1 && !after.1))
}

/// The template that its pods share, each pinned to its node.
pub fn daemon_template(workload: &Workload) -> Arc<PodTemplate> {
    let details = if let WorkloadDetails::DaemonSet(details) = &workload.details { Some(details) } else { None };
    let hash = details.and_then(|it| it.revision.clone()).unwrap_or_else(|| revision::of(&workload.template));
    let generation = details.and_then(|it| it.generation.clone()).unwrap_or(literal!("1"));
    let mut template = owned_template(workload, [(revision::LABEL, hash), (revision::GENERATION, generation)]);
    let rules = Arc::make_mut(&mut template).spec.rules_mut();
    rules.node_affinity.required = None;
    for added in added_tolerations(rules) {
        let is_same = |it: &Toleration| (&it.key, it.operator, it.effect) == (&added.key, added.operator, added.effect);
        match rules.tolerations.iter().position(is_same) {
            Some(at) => rules.tolerations.edit(|held| held[at] = added),
            None => rules.tolerations.push(added),
        }
    }
    template
}

/// How a node counts in a rollout.
#[derive(Clone, Copy, Default)]
struct Standing {
    /// A new pod would be made for it.
    runs: bool,
    /// It has or should have a pod, and the one that counts, the old before the new, is available or is not.
    is_available: bool,
    is_unavailable: bool,
    /// Its old pod, and whether a new one is beside it.
    old: Option<PodId>,
    is_surging: bool,
}

/// Its pods by the name of their node, and the sums of the nodes' standings.
struct Daemons {
    /// The version of the DaemonSet that it is for.
    workload: Arc<Workload>,
    nodes: AHashMap<Text, (SmallVec<[PodId; 2]>, Standing)>,
    /// The nodes to review, as they or their pods have changed or they still lack a pod.
    stale: Vec<Text>,
    /// Those whose only pod is old and available: where a new one would not be made, and where it would.
    candidates: [BTreeSet<Text>; 2],
    desired: u32,
    available: u32,
    unavailable: u32,
    /// Of the desired ones.
    lacking: u32,
    outdated: u32,
    surging: u32,
}

impl Index for Daemons {
    fn shift(&mut self, Seen { id, pod, .. }: Seen, is_there: bool) {
        let Some(node) = pod.node.as_ref().or(pod.pinned_to.as_ref()) else { return };
        let pods = &mut self.nodes.entry(node.clone()).or_default().0;
        if is_there {
            pods.push(id)
        } else {
            pods.retain(|held| *held != id)
        }
        self.stale.push(node.clone());
    }

    fn note_node(&mut self, name: &Text) {
        self.stale.push(name.clone());
    }
}

impl Daemons {
    fn new(snapshot: &Snapshot, workload: Arc<Workload>) -> Self {
        let stale = snapshot.nodes().map(|(_, node)| node.name.clone()).collect();
        let nodes = AHashMap::with_capacity(snapshot.node_count());
        let (candidates, desired, available, unavailable, lacking, outdated, surging) = Default::default();
        Self { workload, nodes, stale, candidates, desired, available, unavailable, lacking, outdated, surging }
    }

    fn count(&mut self, node: &Text, standing: Standing) {
        let before = std::mem::replace(&mut self.nodes.entry(node.clone()).or_default().1, standing);
        for (it, is_there) in [(before, false), (standing, true)] {
            tally(&mut self.desired, it.runs, is_there);
            tally(&mut self.available, it.is_available, is_there);
            tally(&mut self.unavailable, it.is_unavailable, is_there);
            tally(&mut self.lacking, it.runs && it.is_unavailable, is_there);
            tally(&mut self.outdated, it.old.is_some(), is_there);
            tally(&mut self.surging, it.is_surging, is_there);
            if it.old.is_some() && it.is_available && !it.is_surging {
                let candidates = &mut self.candidates[usize::from(it.runs)];
                _ = if is_there { candidates.insert(node.clone()) } else { candidates.remove(node) };
            }
        }
    }
}

/// One pass of the controller. Whenever it deletes a pod, it takes another.
struct Pass<'a> {
    details: &'a DaemonSetDetails,
    current: &'a Current,
    /// Made when the first pod is.
    template: Option<Arc<PodTemplate>>,
    surges: bool,
    rolls: bool,
    is_to_repeat: bool,
}

pub fn sync(api: &mut Reconciler, workload: &Arc<Workload>, details: &DaemonSetDetails) -> Result<Progress> {
    let current = &Current::new(details.revision.as_ref(), details.generation.as_ref(), &workload.template);
    let surges = details.rolling.is_some_and(|it| it.max_surge.rounded_up(1) > 0);
    let mut pass = Pass { details, current, template: None, surges, rolls: false, is_to_repeat: false };
    if !api.state.is_rolling && api.placer.cohorts().of_workload(&workload.key).next().is_none() {
        return pass.start(api).map(|()| Progress::default());
    }
    loop {
        let is_current = |it: &Daemons| Arc::ptr_eq(&it.workload, workload);
        let empty = |snapshot: &Snapshot| Daemons::new(snapshot, workload.clone());
        let progress = api.with_index(workload, is_current, empty, |api, pods| pass.run(api, pods))?;
        if !std::mem::take(&mut pass.is_to_repeat) {
            return Ok(progress);
        }
        api.state.refused = Default::default();
    }
}

impl Pass<'_> {
    /// What a pass comes to while there is no pod, which takes no index.
    fn start(&mut self, api: &mut Reconciler) -> Result<()> {
        let nodes = api.placer.nodes().filter(|(_, node)| daemon_runs_on(api.workload, node));
        let names = Vec::from_iter(nodes.map(|(_, node)| node.name.clone()));
        api.placer.expect_pods(names.len());
        names.iter().try_for_each(|node| self.create(api, node).map(drop))
    }

    fn run(&mut self, api: &mut Reconciler, pods: &mut Daemons) -> Result<Progress> {
        let mut stale = std::mem::take(&mut pods.stale);
        stale.sort_unstable();
        stale.dedup();
        for node in stale {
            let standing = self.review(api, pods, &node)?;
            pods.count(&node, standing);
        }
        match self.details.rolling {
            _ if pods.outdated == 0 || self.is_to_repeat => {}
            Some(rolling) => self.roll(api, pods, rolling)?,
            None => api.warn_of_on_delete(api.workload),
        }
        let has_old = pods.outdated > 0 && self.details.rolling.is_some();
        self.rolls |= has_old;
        Ok(match has_old || (pods.lacking > 0 && (self.rolls || api.state.is_rolling)) {
            true => Progress::awaiting(self.rolls, false),
            false => Progress { rolls: self.rolls, ..Progress::default() },
        })
    }

    /// Does for one node whatever no limit holds back.
    fn review(&mut self, api: &mut Reconciler, pods: &mut Daemons, name: &Text) -> Result<Standing> {
        let Some(node) = api.placer.find_node(name) else { return Ok(Standing::default()) };
        let (runs, may_stay) = qualifies(api.workload, api.placer.node(node));
        let mut active = pods.nodes.get(name).map(|(pods, _)| pods.clone()).unwrap_or_default();
        let is_occupied = active.iter().any(|id| api.placer.pod(*id).is_active() || api.lingers(*id));
        active.retain(|id| api.placer.pod(*id).is_active());
        active.sort_by_key(|id| {
            let pod = api.placer.pod(*id);
            (pod.node.is_none(), pod.status.created.map_or(Timestamp::MAX, |it| it.get()), api.placer.sequence(*id))
        });
        // The oldest pod stays, or with a surge the oldest of each kind.
        let kept = &active[..if !may_stay {
            0
        } else if self.surges {
            active.len()
        } else {
            active.len().min(1)
        }];
        let [old, new] = [true, false]
            .map(|is_old| kept.iter().copied().find(|id| self.current.outdates(api.placer.pod(*id)) == is_old));
        for id in active.iter().filter(|id| ![old, new].contains(&Some(**id))) {
            let why =
                if may_stay { literal!("its node has another") } else { literal!("its node no longer qualifies") };
            self.delete(api, *id, why);
        }
        let is_available = old.or(new).is_some_and(|id| api.is_available(id));
        let is_unavailable = (runs || is_occupied) && !is_available;
        let standing = Standing { runs, is_available, is_unavailable, old, is_surging: old.and(new).is_some() };
        let lacks_pod = match (old, new) {
            (None, None) => runs && (self.surges || !is_occupied),
            (Some(_), None) => runs && self.surges && !is_available,
            (_, Some(_)) => false,
        };
        // An old pod that is not available anyway is replaced first, whatever the limits.
        let goes = |old: &PodId| match new {
            Some(new) => !is_ready(api.placer.pod(*old)) || api.is_available(new),
            None => self.details.rolling.is_some() && !is_available && !lacks_pod,
        };
        if let Some(old) = old.filter(goes) {
            self.rolls = true;
            self.delete(api, old, REPLACED);
        } else if lacks_pod && self.create(api, name)? {
            self.is_to_repeat |= old.is_some();
        } else if lacks_pod {
            pods.stale.push(name.clone());
        }
        Ok(standing)
    }

    /// Replaces as many available pods as the surge or, without one, the unavailability allows.
    fn roll(&mut self, api: &mut Reconciler, pods: &Daemons, rolling: RollingUpdate) -> Result<()> {
        let [surge, most_unavailable] =
            [rolling.max_surge, rolling.max_unavailable].map(|it| it.rounded_up(pods.desired));
        let [unwanted, wanted] = &pods.candidates;
        let leaving: Vec<_> = if surge == 0 {
            let most = most_unavailable.max(u32::from(pods.desired > 0));
            wanted.iter().chain(unwanted).take(most.saturating_sub(pods.unavailable) as usize).collect()
        } else {
            for node in wanted.iter().take(surge.saturating_sub(pods.surging) as usize) {
                self.create(api, node)?;
            }
            // Where no new pod may run, an old one stays until enough others are available.
            unwanted.iter().take(pods.available.saturating_sub(pods.desired) as usize).collect()
        };
        leaving.into_iter().filter_map(|node| pods.nodes[node].1.old).for_each(|id| self.delete(api, id, REPLACED));
        Ok(())
    }

    fn delete(&mut self, api: &mut Reconciler, id: PodId, why: Text) {
        api.retire(id, why);
        self.is_to_repeat = true;
    }

    /// Says whether the pod was made.
    fn create(&mut self, api: &mut Reconciler, node: &Text) -> Result<bool> {
        let workload = api.workload;
        if api.state.held_nodes.contains(node) {
            return Ok(false);
        }
        let template = self.template.get_or_insert_with(|| daemon_template(workload));
        let plain = PodName::from_iter([workload.key.name.as_str(), "-", node.as_str()]);
        let numbered = (1_u32..).map(|number| compact_str::format_compact!("{plain}-{number}"));
        let mut names = std::iter::once(plain.clone()).chain(numbered);
        let name = names.find(|name| api.placer.find_pod(&template.namespace, name).is_none());
        let pod = Pod::ready(name.expect("there is no end of names"), template.clone());
        Ok(api.create(workload, Pod { pinned_to: Some(node.clone()), ..pod }, None)?.is_some())
    }
}

//! PodDisruptionBudgets: the disruption controller's sums, and the Eviction API's answer.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use ahash::{AHashMap, AHashSet};

use super::informer::{Index, Informer, Observed, Seen, Subject, tally};
use super::owners::{self, is_ready, is_ready_at, replicas_of};
use crate::cluster::{Draft, Glance, PodId, Snapshot};
use crate::model::{Budget, Key, Owner, Phase, Pod, PodTemplate, Portion, Selector, Shared, Text};
use crate::runtime::Runtime;

/// A budget's status.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Health {
    pub expected: i32,
    pub desired: i32,
    pub healthy: i32,
    pub allowed: i32,
    /// It needs the scale of an owner that has none.
    pub sync_failed: bool,
}

/// The pods that a budget selects.
#[derive(Default)]
struct Selected {
    selector: Option<Selector>,
    pods: u32,
    ready: u32,
    /// How many pods each controller has, and how many of those are active.
    owners: AHashMap<Shared<Owner>, [u32; 2]>,
}

impl Index for Selected {
    fn shift(&mut self, seen: Seen, is_there: bool) {
        self.count(Glance::of(seen.pod), is_there);
    }
}

impl Selected {
    fn count(&mut self, pod: Glance, is_there: bool) {
        tally(&mut self.pods, true, is_there);
        tally(&mut self.ready, is_ready_at(pod), is_there);
        let Some(owner) = &pod.template().owner else { return };
        let [all, active] = match self.owners.get_mut(owner) {
            Some(counts) => counts,
            None => self.owners.entry(owner.clone()).or_default(),
        };
        tally(all, true, is_there);
        tally(active, pod.like.is_active(), is_there);
        if *all == 0 {
            self.owners.remove(owner);
        }
    }

    fn health(&self, snapshot: &Snapshot, budget: &Budget) -> Health {
        let Some(selector) = &budget.selector else { return Health::default() };
        let disrupted = budget.disrupted_pods.iter().filter_map(|name| snapshot.find_pod(&budget.namespace, name));
        let disrupted = disrupted.map(|id| snapshot.pod(id)).filter(|it| is_ready(it) && selector.matches(it.labels()));
        let healthy = self.ready.saturating_sub(disrupted.count() as u32);
        let scale = || self.scale(snapshot, budget);
        let goal = match (budget.max_unavailable, budget.min_available) {
            (Some(most), _) => scale().map(|scale| (scale, scale.saturating_sub(most.rounded_up(scale)))),
            (None, Some(Portion::Count(least))) => Some((self.pods, least)),
            (None, Some(least)) => scale().map(|scale| (scale, least.rounded_up(scale))),
            (None, None) => Some((0, 0)),
        };
        let (expected, desired) = goal.unwrap_or_default();
        let [expected, desired, healthy] = [expected, desired, healthy].map(|it| i32::try_from(it).unwrap_or(i32::MAX));
        let allowed = if expected > 0 { (healthy - desired).max(0) } else { 0 };
        Health { expected, desired, healthy, allowed, sync_failed: goal.is_none() }
    }

    /// The replicas that the controllers of its pods want, or `None` if one of them has no such number. A controller
    /// that the input lacks is taken to want the pods that it has, or as many as the budget's status says.
    fn scale(&self, snapshot: &Snapshot, budget: &Budget) -> Option<u32> {
        let (mut counted, mut scale, mut least) = (AHashSet::new(), 0_u32, 0);
        for (owner, [_, active]) in &self.owners {
            if budget.sync_failed || owner.workload_kind().is_some_and(|kind| !kind.has_scale()) {
                return None;
            }
            let controller = owners::find(snapshot, &budget.namespace, owner);
            let wanted = match controller.map(|it| owners::parent(snapshot, it).unwrap_or(it)) {
                Some(workload) if counted.insert(&workload.key) => replicas_of(snapshot, workload),
                Some(_) => 0,
                None => {
                    least = budget.expected_pods.unwrap_or(0);
                    *active
                }
            };
            scale = scale.saturating_add(wanted);
        }
        Some(scale.max(least))
    }
}

fn pods_under(snapshot: &Snapshot, budget: &Budget) -> Vec<PodId> {
    budget.selector.as_ref().map_or_else(Vec::new, |selector| snapshot.pods_matching(&budget.namespace, selector))
}

/// Whether the pod counts among the budget's healthy ones.
pub fn is_healthy(budget: &Budget, pod: &Pod) -> bool {
    *pod.namespace() == budget.namespace
        && is_ready(pod)
        && budget.selector.as_ref().is_some_and(|selector| selector.matches(pod.labels()))
        && !budget.disrupted_pods.iter().any(|name| *name == pod.name.as_str())
}

/// It reads each of the budget's pods.
pub fn budget_health(snapshot: &Snapshot, budget: &Budget) -> Health {
    let mut selected = Selected::default();
    pods_under(snapshot, budget).into_iter().for_each(|id| selected.count(snapshot.glance(id), true));
    selected.health(snapshot, budget)
}

/// The same, at the cost of what has changed.
pub(super) fn followed_health(informer: &mut Informer, observed: Observed, budget: &Budget) -> Health {
    let subject = Subject::Budget(Key::new(&budget.namespace, &budget.name));
    let start =
        || (Selected { selector: budget.selector.clone(), ..Selected::default() }, pods_under(observed.0, budget));
    let selected = informer.take(observed, subject, |it: &Selected| it.selector == budget.selector, start);
    let health = selected.index.health(observed.0, budget);
    informer.put_back(selected);
    health
}

/// Before a pod is deleted. If the input lacks its controller, only its budgets can remember how many that wants.
pub(super) fn remember_scale(draft: &mut Draft, pod: &Pod) {
    if pod.owner().is_some() && draft.count::<Budget>() > 0 && owners::controller_of(draft, pod).is_none() {
        let unknowing = draft.budgets_selecting(pod.namespace(), pod.labels()).filter(|it| it.expected_pods.is_none());
        for budget in Vec::from_iter(unknowing.cloned()) {
            let expected_pods = Some(budget_health(draft, &budget).expected as u32).filter(|count| *count > 0);
            draft.store(Arc::new(Budget { expected_pods, ..Budget::clone(&budget) }));
        }
    }
}

/// Why the Eviction API refuses.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Denial {
    pub budget: Text,
    /// `None` if several budgets select the pod, which no waiting cures.
    pub health: Option<Health>,
}

impl fmt::Display for Denial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(Health { desired, healthy, sync_failed, .. }) = self.health else {
            let why = "which the eviction subresource does not support";
            return write!(f, "This pod has more than one PodDisruptionBudget, {why}.");
        };
        write!(f, "Cannot evict pod as it would violate the pod's disruption budget. ")?;
        write!(f, "The disruption budget {} ", self.budget)?;
        match sync_failed {
            true => write!(f, "is still being processed by the server: an owner of its pods has no scale"),
            false => write!(f, "needs {desired} healthy pods and has {healthy} currently"),
        }
    }
}

/// What the Eviction API answers for this pod now. `Control::may_evict` is quicker at a series of such questions.
pub fn may_evict(snapshot: &Snapshot, pod: &Pod) -> Result<(), Denial> {
    decide(snapshot, pod, |budget| budget_health(snapshot, budget))
}

pub(super) fn decide(snapshot: &Snapshot, pod: &Pod, health_of: impl FnOnce(&Budget) -> Health) -> Result<(), Denial> {
    let is_starting = pod.status.phase == Phase::Pending && !pod.status.ready;
    if pod.node.is_none() || is_starting || !pod.is_active() {
        return Ok(());
    }
    let mut budgets = snapshot.budgets_selecting(pod.namespace(), pod.labels());
    let Some(budget) = budgets.next() else { return Ok(()) };
    let denial = |health| Denial { budget: budget.name.clone(), health };
    if budgets.next().is_some() {
        return Err(denial(None));
    }
    let health = health_of(budget);
    let spares_unhealthy = budget.always_evicts_unhealthy || (health.healthy >= health.desired && health.desired > 0);
    if health.allowed > 0 || (!is_ready(pod) && spares_unhealthy) { Ok(()) } else { Err(denial(Some(health))) }
}

/// The budgets whose status may be out of date.
#[derive(Clone, Default)]
pub(super) struct StaleBudgets {
    pub keys: BTreeSet<Key>,
    /// The template that was noted last, to save repeating it for replicas.
    latest: Option<Arc<PodTemplate>>,
}

impl StaleBudgets {
    /// After a change to a pod of this template.
    #[inline]
    pub fn note(&mut self, snapshot: &Snapshot, template: &Arc<PodTemplate>) {
        if snapshot.count::<Budget>() > 0 && !self.latest.as_ref().is_some_and(|last| Arc::ptr_eq(last, template)) {
            let budgets = snapshot.budgets_selecting(&template.namespace, &template.labels);
            self.keys.extend(budgets.map(|budget| Key::new(&budget.namespace, &budget.name)));
            self.latest = Some(template.clone());
        }
    }

    /// Whether nothing is left to note.
    pub fn has_all(&self, snapshot: &Snapshot, runtime: &Runtime) -> bool {
        let count = snapshot.count::<Budget>();
        let are_there = || runtime.map_many(&Vec::from_iter(&self.keys), |key| snapshot.get::<Budget>(key).is_some());
        self.keys.len() >= count && are_there().into_iter().filter(|it| *it).count() == count
    }

    /// Brings `disruptionsAllowed`, which preemption reads, up to date.
    pub fn refresh(
        &mut self,
        draft: &mut Draft,
        informer: &mut Informer,
        newly_ready: &AHashSet<PodId>,
        runtime: &Runtime,
    ) {
        let (keys, snapshot) = (Vec::from_iter(std::mem::take(self).keys), &**draft);
        let counted = runtime.map_many(&keys, |key| {
            let budget = snapshot.get::<Budget>(key)?;
            Some((budget.clone(), budget.disruptions_allowed.is_none().then(|| budget_health(snapshot, budget))))
        });
        for (budget, first) in counted.into_iter().flatten() {
            let health = first.unwrap_or_else(|| followed_health(informer, Observed(draft, newly_ready), &budget));
            let disruptions_allowed = Some(health.allowed);
            if budget.disruptions_allowed != disruptions_allowed {
                draft.store(Arc::new(Budget { disruptions_allowed, ..Budget::clone(&budget) }));
            }
        }
    }
}

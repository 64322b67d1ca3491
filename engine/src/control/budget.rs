//! PodDisruptionBudgets: the disruption controller's sums, and the Eviction API's answer.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use ahash::AHashMap;

use super::owners::{is_ready, replicas_of, workload_of};
use crate::cluster::{Draft, Snapshot};
use crate::model::{Budget, Key, Owner, Phase, Pod, PodTemplate, Portion, Text, WorkloadKey, WorkloadKind};

/// A budget's status.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Health {
    pub expected: i32,
    pub desired: i32,
    pub healthy: i32,
    pub allowed: i32,
}

pub fn budget_health(snapshot: &Snapshot, budget: &Budget) -> Health {
    let Some(selector) = &budget.selector else { return Health::default() };
    let pods: Vec<&Pod> =
        snapshot.pods_matching(&budget.namespace, selector).into_iter().map(|id| snapshot.pod(id)).collect();
    let is_disrupted = |pod: &Pod| budget.disrupted_pods.iter().any(|name| name == pod.name.as_str());
    let healthy = pods.iter().filter(|pod| is_ready(pod) && !is_disrupted(pod)).count() as i32;
    let goal = match (budget.max_unavailable, budget.min_available) {
        (Some(most), _) => scale(snapshot, &pods).map(|scale| (scale, scale.saturating_sub(most.rounded_up(scale)))),
        (None, Some(Portion::Count(least))) => Some((pods.len() as u32, least)),
        (None, Some(least)) => scale(snapshot, &pods).map(|scale| (scale, least.rounded_up(scale))),
        (None, None) => None,
    };
    let signed = |count: u32| i32::try_from(count).unwrap_or(i32::MAX);
    let (expected, desired) = goal.map_or((0, 0), |(expected, desired)| (signed(expected), signed(desired)));
    Health { expected, desired, healthy, allowed: if expected > 0 { (healthy - desired).max(0) } else { 0 } }
}

/// The replicas that the controllers of `pods` want, or `None` if one of them has no such number.
/// A controller that the input lacks is taken to want the pods that it has.
fn scale(snapshot: &Snapshot, pods: &[&Pod]) -> Option<u32> {
    let mut wanted = AHashMap::<&WorkloadKey, u32>::new();
    let (mut unknown, mut last) = (0, None::<&Owner>);
    for (pod, owner) in pods.iter().filter_map(|pod| Some((pod, pod.owner()?))) {
        if last == Some(owner) {
            continue;
        }
        if matches!(owner.workload_kind(), Some(WorkloadKind::DaemonSet | WorkloadKind::Job)) {
            return None;
        }
        match workload_of(snapshot, pod) {
            Some(workload) => {
                wanted.insert(&workload.key, replicas_of(snapshot, workload));
                last = Some(owner);
            }
            None => unknown += u32::from(pod.is_active()),
        }
    }
    Some(wanted.into_values().fold(unknown, u32::saturating_add))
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
        let Some(Health { desired, healthy, .. }) = self.health else {
            let why = "which the eviction subresource does not support";
            return write!(f, "This pod has more than one PodDisruptionBudget, {why}.");
        };
        write!(f, "Cannot evict pod as it would violate the pod's disruption budget. ")?;
        write!(f, "The disruption budget {} needs {desired} healthy pods and has {healthy} currently", self.budget)
    }
}

/// What the Eviction API answers for this pod now.
pub fn may_evict(snapshot: &Snapshot, pod: &Pod) -> Result<(), Denial> {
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
    let health = budget_health(snapshot, budget);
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

    /// Brings `disruptionsAllowed`, which preemption reads, up to date.
    pub fn refresh(&mut self, draft: &mut Draft) {
        for key in std::mem::take(self).keys {
            let Some(budget) = draft.get::<Budget>(&key) else { continue };
            let disruptions_allowed = Some(budget_health(draft, budget).allowed);
            if budget.disruptions_allowed != disruptions_allowed {
                draft.store(Arc::new(Budget { disruptions_allowed, ..Budget::clone(budget) }));
            }
        }
    }
}

//! What Karpenter knows of each node, and what keeps one from being a candidate for disruption.

use arcstr::literal;

use super::offerings::{Offerings, has_drifted};
use crate::cluster::{NodeId, PodId, Snapshot};
use crate::control::is_ready;
use crate::input::table::Seconds;
use crate::model::{
    AutoscalerAnnotations as Annotations, Budget, ConsolidationPolicy, DisruptionReason, NodePool, names,
};
use crate::simulate::autoscalers::holds::{Hold, disruptions_allowed, held_by_budget};
use crate::simulate::autoscalers::pods::{Ages, SizedPod, Sizes};
use crate::simulate::clock::Time;

/// For so long a new node is still meant for the pods that it was launched for.
const NOMINATION: Time = Time::from_secs(20);

pub struct Candidate {
    /// `None` if Karpenter does not manage it.
    pub pool: Option<usize>,
    /// Zero if it is not known, so that nothing is cheaper.
    pub price: f64,
    pub is_spot: bool,
    pub has_drifted: bool,
    /// Zero for the nodes of the input.
    pub born: Time,
    /// When a pod last came or went, and the sum of the sequence numbers by which that shows.
    changed: (Time, u64),
    /// Those that would need another node, and their sizes, largest first.
    pub pods: Vec<SizedPod>,
    pub sizes: Vec<[i64; 3]>,
    /// Of disrupting it.
    pub cost: f64,
    /// By its own annotation or a pod's.
    protection: Option<Hold>,
}

impl Candidate {
    /// `time` is when it may last have changed.
    pub fn of(
        snapshot: &Snapshot,
        id: NodeId,
        (earlier, time): (Option<Self>, Time),
        known: (&Offerings, &mut Sizes, &Ages),
    ) -> Self {
        let (node, (offerings, sizes, ages)) = (snapshot.node(id), known);
        let (pool, pods) = (offerings.pool_of(node), sizes.movable(snapshot, snapshot.pods_on(id)));
        let mut sizes = Vec::from_iter(pods.iter().map(|(_, it)| [it.request.cpu, it.request.memory, 1]));
        sizes.sort_unstable_by(|a, b| b.cmp(a));
        let sum = pods.iter().map(|(id, _)| snapshot.sequence(*id)).fold(0, u64::wrapping_add);
        let cost = |(id, _): &SizedPod| {
            let pod = snapshot.pod(*id);
            (1.0 + f64::from(pod.status.deletion_cost) / 2_f64.powi(27) + f64::from(pod.priority()) / 2_f64.powi(25))
                .clamp(0.0, 10.0)
        };
        let keys = [Annotations::DO_NOT_DISRUPT, Annotations::DO_NOT_CONSOLIDATE];
        let own = keys.into_iter().find(|key| node.autoscaler_annotations.has(key, "true"));
        let of_pods = || {
            let ends = snapshot.pods_on(id).iter().map(|id| (protected_until(snapshot, *id, ages), *id));
            let (until, id) = ends.max().filter(|(until, _)| *until > time)?;
            let why = arcstr::format!("pod {} is annotated {}", snapshot.pod(id).key(), Annotations::DO_NOT_DISRUPT);
            Some(Hold { why, until })
        };
        let unpriced = if offerings.catalog.has_prices() { 0.0 } else { 1.0 };
        Self {
            pool,
            price: offerings.catalog.price_of(node).unwrap_or(unpriced),
            is_spot: node.labels.get(&names::CAPACITY_TYPE).is_some_and(|it| it == "spot"),
            has_drifted: pool.is_some_and(|pool| has_drifted(&offerings.pools[pool].0, node)),
            born: earlier.as_ref().map_or(time, |it| it.born),
            changed: earlier.map(|it| it.changed).filter(|(_, earlier)| *earlier == sum).unwrap_or((time, sum)),
            cost: 1.0 + pods.iter().map(cost).sum::<f64>(),
            protection: own.map(|key| arcstr::format!("it is annotated {key}").into()).or_else(of_pods),
            pods,
            sizes,
        }
    }

    /// When its pool's `consolidateAfter` will have passed; `None` for `Never`.
    pub fn rests_from(&self, pool: &NodePool) -> Option<Time> {
        pool.disruption.consolidate_after.map(|after| self.changed.0.saturating_add(after))
    }

    /// All that holds it but its pods' budgets, which cost more to ask.
    pub fn hold(&self, pool: &NodePool, reason: DisruptionReason, now: Time) -> Option<Hold> {
        let is_forced = reason == DisruptionReason::Drifted && pool.disruption.termination_grace.is_some();
        let protection =
            self.protection.as_ref().filter(|it| it.until > now && !(is_forced && it.why.starts_with("pod ")));
        if protection.is_some() {
            return protection.cloned();
        }
        if !self.born.is_zero() && now < self.born + NOMINATION {
            return Some(Hold { why: literal!("it has just been launched"), until: self.born + NOMINATION });
        }
        match (reason, self.rests_from(pool)) {
            (DisruptionReason::Drifted, _) => None,
            (_, None) => Some(literal!("its NodePool has consolidateAfter: Never").into()),
            (DisruptionReason::Underutilized, _) if pool.disruption.policy == ConsolidationPolicy::WhenEmpty => {
                Some(literal!("its NodePool consolidates only empty nodes").into())
            }
            (_, Some(until)) => {
                (now < until).then_some(Hold { why: literal!("its NodePool's consolidateAfter has not passed"), until })
            }
        }
    }

    pub fn budget_hold(&self, snapshot: &Snapshot) -> Option<Hold> {
        self.pods.iter().find_map(|(id, size)| match size.budgets(snapshot) {
            [] => None,
            [key] => {
                let (pod, budget) = (snapshot.pod(*id), snapshot.get::<Budget>(key)?);
                let is_exempt = budget.always_evicts_unhealthy && !is_ready(pod);
                (!is_exempt && disruptions_allowed(snapshot, budget) <= 0).then(|| held_by_budget(pod, budget))
            }
            _ => Some(arcstr::format!("pod {} has more than one budget", snapshot.pod(*id).key()).into()),
        })
    }
}

/// By `do-not-disrupt`, which is `true` or a duration from the pod's start.
pub fn protected_until(snapshot: &Snapshot, id: PodId, ages: &Ages) -> Time {
    let pod = snapshot.pod(id);
    let marks = &pod.rules().autoscaler_annotations;
    match marks.get(Annotations::DO_NOT_DISRUPT).or(marks.get(Annotations::DO_NOT_EVICT)).filter(|_| pod.is_active()) {
        Some(value) if value == "true" => Time::MAX,
        Some(value) if value.ends_with(['h', 'm', 's']) => {
            value.parse().map_or(Time::ZERO, |it: Seconds| ages.reaches(snapshot, id, it.duration()))
        }
        _ => Time::ZERO,
    }
}

//! PodTopologySpread (§5.5, §6.5).

use std::collections::{BTreeMap, BTreeSet};

use super::{Cycle, Host, Trial, Verdict, for_good, for_now};
use crate::model::*;

/// A hard constraint, and its pods in each domain.
pub struct Skew {
    constraint: SpreadConstraint,
    counts: BTreeMap<Text, i64>,
    fewest: i64,
}

impl Cycle<'_> {
    pub(super) fn count_skews(&self) -> Vec<Skew> {
        let hard = self.constraints(true);
        let skew = |constraint: &SpreadConstraint| {
            let counts = self.count_by_domain(constraint, &hard);
            Skew { constraint: constraint.clone(), fewest: counts.values().copied().min().unwrap_or(0), counts }
        };
        hard.iter().map(skew).collect()
    }

    pub(super) fn filter_spread(&self, trial: Trial) -> Verdict {
        let node = trial.host.node;
        for Skew { constraint, counts, fewest } in &self.skews {
            let Some(domain) = node.labels.get(&constraint.topology_key) else {
                return for_good("node(s) didn't match pod topology spread constraints (missing required label)");
            };
            let (mut here, mut fewest) = (counts.get(domain).copied().unwrap_or(0), *fewest);
            let change = trial.change(|other| self.selects(constraint, other));
            if change != 0 && self.is_eligible(node, constraint, self.skews.iter().map(|skew| &skew.constraint)) {
                here += change;
                fewest = counts.iter().filter(|(other, _)| *other != domain).map(|(_, n)| *n).fold(here, i64::min);
            }
            if counts.len() < constraint.min_domains.unwrap_or(1) as usize {
                fewest = 0;
            }
            if here + i64::from(self.selects(constraint, &self.pod)) - fewest > constraint.max_skew.into() {
                return for_now("node(s) didn't match pod topology spread constraints");
            }
        }
        Ok(())
    }

    pub(super) fn score_spread(&self, feasible: &[&Host]) -> Vec<i64> {
        let soft = self.constraints(false);
        if soft.is_empty() {
            return vec![0; feasible.len()];
        }
        let is_strict = !self.pod.rules().spread.is_empty() || self.profile.default_spread.is_some();
        let needed = if is_strict { &soft[..] } else { &[] };
        let mut sums: Vec<Option<f64>> = feasible.iter().map(|it| has_keys(it.node, needed).then_some(0.0)).collect();
        for constraint in &soft {
            let (key, counts) = (&constraint.topology_key, self.count_by_domain(constraint, needed));
            let scored = feasible.iter().filter(|host| has_keys(host.node, needed));
            let domains = scored.map(|host| host.node.labels.get(key).cloned().unwrap_or_default());
            let size = if *key == names::HOSTNAME { domains.count() } else { domains.collect::<BTreeSet<_>>().len() };
            for (host, sum) in feasible.iter().zip(&mut sums) {
                let (Some(sum), Some(domain)) = (sum, host.node.labels.get(key)) else { continue };
                let in_domain = counts.get(domain).copied().unwrap_or(0);
                let count = if *key == names::HOSTNAME { self.count_on(host, constraint) } else { in_domain };
                *sum += count as f64 * ((size + 2) as f64).ln() + f64::from(constraint.max_skew - 1);
            }
        }
        let raws: Vec<Option<i64>> = sums.iter().map(|sum| sum.map(|sum| sum.round() as i64)).collect();
        let (low, high) = (raws.iter().flatten().min().unwrap_or(&0), raws.iter().flatten().max().unwrap_or(&0));
        let score = |raw: i64| if *high == 0 { 100 } else { 100 * (high + low - raw) / high };
        raws.iter().map(|raw| raw.map_or(0, score)).collect()
    }

    /// The hard or the soft constraints in force, each with its whole selector.
    fn constraints(&self, hard: bool) -> Vec<SpreadConstraint> {
        let mut constraints = self.pod.rules().spread.to_vec();
        for SpreadConstraint { selector, match_label_keys, .. } in &mut constraints {
            let own = |key: &Text| Some(Requirement::equal(key.clone(), self.pod.labels().get(key)?.clone()));
            if let Some(selector) = selector {
                selector.requirements.extend(match_label_keys.iter().filter_map(own));
            }
        }
        if constraints.is_empty()
            && let Some(selector) = Some(self.default_selector()).filter(|selector| !selector.is_empty())
        {
            let system = || [(names::HOSTNAME, 3), (names::ZONE, 5)].map(|(k, n)| SpreadConstraint::new(k, n, false));
            constraints = self.profile.default_spread.clone().unwrap_or_else(|| system().into());
            constraints.iter_mut().for_each(|constraint| constraint.selector = Some(selector.clone()));
        }
        constraints.retain(|constraint| constraint.hard == hard);
        constraints
    }

    fn default_selector(&self) -> Selector {
        let services = self.cluster.services.values().filter(|service| service.namespace == *self.pod.namespace());
        let services = services.map(|service| Selector::from_labels(&service.selector));
        let services = services.filter(|selector| selector.matches(self.pod.labels()));
        let controller = self.pod.owner().and_then(|owner| {
            use WorkloadKind::{ReplicaSet, ReplicationController, StatefulSet};
            let kind =
                owner.workload_kind().filter(|it| matches!(it, ReplicaSet | ReplicationController | StatefulSet))?;
            let key = WorkloadKey { namespace: self.pod.namespace().clone(), name: owner.name.clone(), kind };
            Some(self.cluster.workloads.get(&key)?.selector.clone())
        });
        Selector { requirements: services.chain(controller).flat_map(|it| it.requirements.to_vec()).collect() }
    }

    fn count_by_domain(&self, constraint: &SpreadConstraint, needed: &[SpreadConstraint]) -> BTreeMap<Text, i64> {
        let mut counts = BTreeMap::new();
        for host in self.hosts.iter().filter(|host| self.is_eligible(host.node, constraint, needed)) {
            let domain = host.node.labels.get(&constraint.topology_key).cloned().unwrap_or_default();
            *counts.entry(domain).or_default() += self.count_on(host, constraint);
        }
        counts
    }

    fn count_on(&self, host: &Host, constraint: &SpreadConstraint) -> i64 {
        if constraint.selector.as_ref().is_none_or(Selector::is_empty) {
            return 0;
        }
        let pods = host.tenants.iter().map(|tenant| &tenant.pod);
        pods.filter(|other| !other.status.terminating && self.selects(constraint, other)).count() as i64
    }

    fn selects(&self, constraint: &SpreadConstraint, other: &Pod) -> bool {
        other.namespace() == self.pod.namespace()
            && constraint.selector.as_ref().is_some_and(|selector| selector.matches(other.labels()))
    }

    fn is_eligible<'c>(
        &self,
        node: &Node,
        constraint: &SpreadConstraint,
        needed: impl IntoIterator<Item = &'c SpreadConstraint>,
    ) -> bool {
        has_keys(node, needed)
            && (!constraint.honor_affinity || self.pod.rules().selects_node(node))
            && (!constraint.honor_taints || self.tolerates(node))
    }
}

fn has_keys<'c>(node: &Node, constraints: impl IntoIterator<Item = &'c SpreadConstraint>) -> bool {
    constraints.into_iter().all(|constraint| node.labels.get(&constraint.topology_key).is_some())
}

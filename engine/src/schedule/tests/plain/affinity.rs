//! InterPodAffinity (§5.6, §6.6).

use std::collections::BTreeMap;

use super::{Cycle, Host, Trial, Verdict, for_good, for_now};
use crate::model::*;

/// A number for each topology key and value.
#[derive(Clone, Default)]
struct Domains(BTreeMap<(Text, Text), i64>);

impl Domains {
    fn add(&mut self, node: &Node, key: &Text, amount: i64) {
        if let Some(value) = node.labels.get(key) {
            *self.0.entry((key.clone(), value.clone())).or_default() += amount;
        }
    }

    /// 0 if the node lacks the key.
    fn at(&self, node: &Node, key: &Text) -> i64 {
        let value = node.labels.get(key).filter(|_| !self.0.is_empty());
        value.and_then(|value| self.0.get(&(key.clone(), value.clone()))).copied().unwrap_or(0)
    }

    /// The sum over all the domains that the node is in.
    fn around(&self, node: &Node) -> i64 {
        node.labels.iter().map(|(key, _)| self.at(node, key)).sum()
    }

    fn total(&self) -> i64 {
        self.0.values().sum()
    }
}

/// The domains that the required terms mark.
#[derive(Clone, Default)]
pub struct Marks {
    wanted: Domains,
    shunned: Domains,
    /// By other pods' anti-affinity to the incoming one.
    forbidden: Domains,
}

impl Cycle<'_> {
    pub(super) fn mark_domains(&self) -> Marks {
        let mut marks = Marks::default();
        for host in &self.hosts {
            host.tenants.iter().for_each(|tenant| self.mark(&mut marks, host.node, &tenant.pod, 1));
        }
        marks
    }

    fn mark(&self, marks: &mut Marks, node: &Node, other: &Pod, amount: i64) {
        let PodRules { pod_affinity, pod_anti_affinity, .. } = self.pod.rules();
        if pod_affinity.required.iter().all(|term| self.own_term_matches(term, other)) {
            pod_affinity.required.iter().for_each(|term| marks.wanted.add(node, &term.topology_key, amount));
        }
        for term in pod_anti_affinity.required.iter().filter(|term| self.own_term_matches(term, other)) {
            marks.shunned.add(node, &term.topology_key, amount);
        }
        for term in other.rules().pod_anti_affinity.required.iter().filter(|term| self.is_matched_by(term, other)) {
            marks.forbidden.add(node, &term.topology_key, amount);
        }
    }

    pub(super) fn filter_affinity(&self, trial: Trial) -> Verdict {
        let (node, rules, marks) = (trial.host.node, self.pod.rules(), &self.marks);
        let (wanted, shunned) = (&rules.pod_affinity.required, &rules.pod_anti_affinity.required);
        if wanted.is_empty() && shunned.is_empty() && marks.forbidden.0.is_empty() {
            return Ok(());
        }
        let mut change = Marks::default();
        trial.removed.iter().for_each(|tenant| self.mark(&mut change, node, &tenant.pod, -1));
        trial.added.iter().for_each(|tenant| self.mark(&mut change, node, &tenant.pod, 1));

        let mut keys = wanted.iter().map(|term| &term.topology_key);
        let has_keys = keys.clone().all(|key| node.labels.get(key).is_some());
        let is_first = || {
            marks.wanted.total() + change.wanted.total() == 0
                && wanted.iter().all(|term| self.own_term_matches(term, &self.pod))
        };
        if !has_keys || !(keys.all(|key| marks.wanted.at(node, key) + change.wanted.at(node, key) > 0) || is_first()) {
            return for_good("node(s) didn't match pod affinity rules");
        }
        if marks.shunned.around(node) + change.shunned.around(node) > 0 {
            return for_now("node(s) didn't match pod anti-affinity rules");
        }
        if marks.forbidden.around(node) + change.forbidden.around(node) > 0 {
            return for_now("node(s) didn't satisfy existing pods anti-affinity rules");
        }
        Ok(())
    }

    pub(super) fn score_affinity(&self, feasible: &[&Host]) -> Vec<i64> {
        let own = self.preferred_terms(&self.pod);
        if own.is_empty() && self.profile.ignore_preferred_terms_of_existing_pods {
            return vec![0; feasible.len()];
        }
        let mut domains = Domains::default();
        for host in &self.hosts {
            for other in host.tenants.iter().map(|tenant| &tenant.pod) {
                let hard = other.rules().pod_affinity.required.iter();
                let hard = hard.map(|term| (term, self.profile.hard_pod_affinity_weight));
                let theirs =
                    hard.chain(self.preferred_terms(other)).filter(|(term, _)| self.is_matched_by(term, other));
                let ours = own.iter().copied().filter(|(term, _)| self.own_term_matches(term, other));
                theirs.chain(ours).for_each(|(term, weight)| domains.add(host.node, &term.topology_key, weight));
            }
        }
        let raws: Vec<i64> = feasible.iter().map(|host| domains.around(host.node)).collect();
        let (low, high) = (raws.iter().min().unwrap_or(&0), raws.iter().max().unwrap_or(&0));
        let score = |raw: &i64| (100.0 * ((raw - low) as f64 / (high - low) as f64)) as i64;
        raws.iter().map(|raw| if low == high { 0 } else { score(raw) }).collect()
    }

    /// With their signed weights.
    fn preferred_terms<'p>(&self, pod: &'p Pod) -> Vec<(&'p PodTerm, i64)> {
        let factor = self.profile.soft_pod_affinity_weight;
        let signed = |terms: &'p PodTerms, sign: i64| {
            terms.preferred.iter().map(move |it| (&it.term, sign * factor * i64::from(it.weight)))
        };
        signed(&pod.rules().pod_affinity, 1).chain(signed(&pod.rules().pod_anti_affinity, -1)).collect()
    }

    /// For the incoming pod's terms, a namespace selector that matches no labels at all takes in every namespace.
    fn own_term_matches(&self, term: &PodTerm, other: &Pod) -> bool {
        let takes_all = term.namespace_selector.as_ref().is_some_and(|selector| selector.matches(&Labels::default()));
        term.selects(other.labels())
            && ((takes_all && self.cluster.minor >= 34) || self.is_in_scope(term, &self.pod, other.namespace()))
    }

    fn is_matched_by(&self, term: &PodTerm, holder: &Pod) -> bool {
        term.selects(self.pod.labels()) && self.is_in_scope(term, holder, self.pod.namespace())
    }

    fn is_in_scope(&self, term: &PodTerm, holder: &Pod, namespace: &Text) -> bool {
        match &term.namespace_selector {
            _ if term.namespaces.contains(namespace) => true,
            Some(selector) => selector.matches(&self.cluster.namespace_labels(namespace)),
            None => term.namespaces.is_empty() && holder.namespace() == namespace,
        }
    }
}

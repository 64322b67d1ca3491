//! Karpenter takes a pod's preferences for hard rules, and gives them up one at a time.

use std::cmp::Reverse;
use std::rc::Rc;
use std::sync::Arc;

use ahash::AHashMap;

use super::offerings::Offerings;
use crate::kernels::Bits;
use crate::model::*;

/// A pod's rules after some of its preferences have been given up.
pub struct Attempt {
    rules: Arc<PodRules>,
    /// Those whose labels and taints suit it.
    pub offerings: Bits,
    /// The labels that a claim can no longer leave open once it has the pod.
    pub topology_keys: Vec<Text>,
}

impl Attempt {
    pub fn applied_to(&self, pod: &Pod) -> Pod {
        let mut pod = pod.clone();
        if !Arc::ptr_eq(&pod.spec().rules, &self.rules) {
            Arc::make_mut(&mut pod.template).spec.rules = self.rules.clone();
        }
        pod
    }
}

/// Each entry keeps the rules alive by whose address it is known.
#[derive(Default)]
pub struct Preferences(AHashMap<*const PodRules, (Arc<PodRules>, Rc<[Attempt]>)>);

impl Preferences {
    /// The strictest first.
    pub fn attempts(&mut self, pod: &Pod, offerings: &Offerings) -> Rc<[Attempt]> {
        let own = &pod.spec().rules;
        let make = || {
            let attempt =
                |rules: PodRules| attempt(if rules == **own { own.clone() } else { Arc::new(rules) }, offerings);
            let mut taints = offerings.pools.iter().flat_map(|(pool, _)| &pool.taints);
            let has_soft_taints = taints.any(|taint| !taint.is_hard());
            let stages =
                std::iter::successors(Some(heaviest_first(own)), |rules| relaxed(rules.clone(), has_soft_taints));
            (own.clone(), stages.map(hardened).map(attempt).collect())
        };
        self.0.entry(Arc::as_ptr(own)).or_insert_with(make).1.clone()
    }
}

fn attempt(rules: Arc<PodRules>, offerings: &Offerings) -> Attempt {
    let suits =
        |node: &Node| rules.selects_node(node) && node.taints.iter().all(|it| it.is_tolerated_by(&rules.tolerations));
    let suitable = (0..offerings.all.len()).filter(|it| suits(offerings.all[*it].node()));
    let keys = rules.spread.iter().map(|it| &it.topology_key).chain(rules.pod_terms().map(|it| &it.topology_key));
    let topology_keys = keys.filter(|key| **key != names::HOSTNAME).cloned().collect();
    Attempt { offerings: Bits::of(offerings.all.len(), suitable), topology_keys, rules }
}

fn heaviest_first(rules: &PodRules) -> PodRules {
    let mut rules = rules.clone();
    rules.node_affinity.preferred.edit(|all| all.sort_by_key(|it| Reverse(it.weight)));
    for terms in [&mut rules.pod_affinity, &mut rules.pod_anti_affinity] {
        terms.preferred.edit(|all| all.sort_by_key(|it| Reverse(it.weight)));
    }
    rules
}

/// `None` if nothing is left to give up.
fn relaxed(mut rules: PodRules, has_soft_taints: bool) -> Option<PodRules> {
    let lenient = Toleration::exists(Text::new(), Effect::PreferNoSchedule, None);
    if let Some(terms) = rules.node_affinity.required.as_mut().filter(|terms| terms.len() > 1) {
        terms.remove(0);
    } else if !rules.pod_affinity.preferred.is_empty() {
        rules.pod_affinity.preferred.remove(0);
    } else if !rules.pod_anti_affinity.preferred.is_empty() {
        rules.pod_anti_affinity.preferred.remove(0);
    } else if !rules.node_affinity.preferred.is_empty() {
        rules.node_affinity.preferred.remove(0);
    } else if let Some(soft) = rules.spread.iter().position(|it| !it.hard) {
        rules.spread.remove(soft);
    } else if has_soft_taints && !rules.tolerations.contains(&lenient) {
        rules.tolerations.push(lenient);
    } else {
        return None;
    }
    Some(rules)
}

/// Of its node terms only the first that is required and the first that is preferred count.
fn hardened(mut rules: PodRules) -> PodRules {
    let NodeAffinity { required, preferred } = &mut rules.node_affinity;
    required.iter_mut().for_each(|terms| terms.truncate(1));
    if let Some(Weighted { term, .. }) = std::mem::take(preferred).first() {
        let terms = required.get_or_insert_with(|| vec![NodeTerm::default()]);
        terms.iter_mut().for_each(|own| own.expressions.extend(term.expressions.iter().cloned()));
    }
    for PodTerms { required, preferred } in [&mut rules.pod_affinity, &mut rules.pod_anti_affinity] {
        required.extend(std::mem::take(preferred).iter().map(|it| it.term.clone()));
    }
    rules.spread.edit_each(|it| it.hard = true);
    rules
}

//! InterPodAffinity.

use super::Reason;
use super::tally::{Cell, Tally};
use crate::cluster::Snapshot;
use crate::model::{Labels, Namespace, Plugin, PodRules, PodTemplate, PodTerm, Profile, Text, names};

/// What a tally of one topology key counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Pods that match all of the incoming pod's required affinity terms.
    Wanted,
    /// Pods that match one of its required anti-affinity terms.
    Shunned,
    /// Pods whose required anti-affinity matches it.
    Forbidding,
    /// The signed weights of preferred terms, in both directions.
    Attracting,
}

/// How a pod and its neighbours bear on each other under one profile.
pub struct Affinity {
    filters: bool,
    scores: bool,
    hard_weight: i64,
    soft_weight: i64,
    /// The pod matches its own required terms, so it may be the first of its group.
    wants_itself: bool,
    has_required: bool,
}

impl Affinity {
    pub fn new(snapshot: &Snapshot, profile: &Profile, pod: &PodTemplate) -> Self {
        let (rules, plugin) = (&pod.spec.rules, Plugin::InterPodAffinity);
        let is_ignored = profile.ignore_preferred_terms_of_existing_pods && preferred(rules).next().is_none();
        Self {
            filters: profile.filters_by(plugin),
            scores: profile.weight(plugin) > 0 && !is_ignored,
            hard_weight: profile.hard_pod_affinity_weight,
            soft_weight: profile.soft_pod_affinity_weight,
            wants_itself: rules.pod_affinity.required.iter().all(|term| seeks(snapshot, pod, term, pod)),
            has_required: !(rules.pod_affinity.required.is_empty() && rules.pod_anti_affinity.required.is_empty()),
        }
    }

    /// The tallies that the filter needs even while they are empty.
    pub fn required<'a>(&self, pod: &'a PodTemplate) -> impl Iterator<Item = (Role, &'a Text)> + use<'a> {
        let (rules, filters) = (&pod.spec.rules, self.filters);
        let wanted = rules.pod_affinity.required.iter().map(|term| (Role::Wanted, &term.topology_key));
        let shunned = rules.pod_anti_affinity.required.iter().map(|term| (Role::Shunned, &term.topology_key));
        wanted.chain(shunned).filter(move |_| filters)
    }

    /// Reports what `other` adds to the tally of each role and key, in the domains of its node.
    pub fn effects(
        &self,
        snapshot: &Snapshot,
        pod: &PodTemplate,
        other: &PodTemplate,
        mut add: impl FnMut(Role, &Text, i64),
    ) {
        let (own, theirs) = (&pod.spec.rules, &other.spec.rules);
        let we_seek = |term: &PodTerm| seeks(snapshot, pod, term, other);
        let they_seek = |term: &PodTerm| term.selects(&pod.labels) && reaches(snapshot, other, term, &pod.namespace);
        if self.filters {
            if own.pod_affinity.required.iter().all(we_seek) {
                own.pod_affinity.required.iter().for_each(|term| add(Role::Wanted, &term.topology_key, 1));
            }
            for term in own.pod_anti_affinity.required.iter().filter(|term| we_seek(term)) {
                add(Role::Shunned, &term.topology_key, 1);
            }
            for term in theirs.pod_anti_affinity.required.iter().filter(|term| they_seek(term)) {
                add(Role::Forbidding, &term.topology_key, 1);
            }
        }
        if self.scores {
            let soft = |(term, weight)| (term, weight * self.soft_weight);
            let hard = theirs.pod_affinity.required.iter().map(|term| (term, self.hard_weight));
            let theirs = hard.chain(preferred(theirs).map(soft)).filter(|(term, _)| they_seek(term));
            for (term, weight) in theirs.chain(preferred(own).map(soft).filter(|(term, _)| we_seek(term))) {
                add(Role::Attracting, &term.topology_key, weight);
            }
        }
    }

    /// The slices run in step. `shift` is what a trial adds to each tally at this node, and is empty otherwise;
    /// `forbidden` is what it adds under keys that have no tally.
    #[inline]
    pub fn check(
        &self,
        roles: &[(Role, Text)],
        tallies: &[Tally],
        cells: &[Cell],
        shift: &[i64],
        forbidden: i64,
    ) -> Option<Reason> {
        let (mut is_unlabelled, mut is_alone, mut wanted) = (false, false, 0);
        let (mut shunned, mut forbidden, mut is_skipped) = (0, forbidden, !self.has_required);
        for (at, ((role, _), tally)) in roles.iter().zip(tallies).enumerate() {
            let change = shift.get(at).copied().unwrap_or(0);
            let count = tally.count(cells[at]).map(|count| count + change);
            match role {
                Role::Wanted => {
                    (is_unlabelled, is_alone) = (is_unlabelled || count.is_none(), is_alone || count <= Some(0));
                    wanted += tally.total() + change;
                }
                Role::Shunned => shunned += count.unwrap_or(0),
                Role::Forbidding => {
                    forbidden += count.unwrap_or(0);
                    is_skipped &= tally.total() == 0;
                }
                Role::Attracting => {}
            }
        }
        match () {
            // The PreFilter has turned the plugin off, so not even a nominated pod's terms are read.
            () if is_skipped => None,
            () if is_unlabelled || (is_alone && !(wanted == 0 && self.wants_itself)) => Some(Reason::PodAffinity),
            () if shunned > 0 => Some(Reason::PodAntiAffinity),
            () => (forbidden > 0).then_some(Reason::ExistingAntiAffinity),
        }
    }

    #[inline]
    pub fn raw_score(roles: &[(Role, Text)], tallies: &[Tally], cells: &[Cell]) -> f64 {
        let attracting = roles.iter().zip(tallies).zip(cells).filter(|(((role, _), _), _)| *role == Role::Attracting);
        attracting.filter_map(|((_, tally), cell)| tally.count(*cell)).sum::<i64>() as f64
    }
}

/// With their signed weights.
fn preferred(rules: &PodRules) -> impl Iterator<Item = (&PodTerm, i64)> {
    let drawn = rules.pod_affinity.preferred.iter().map(|it| (&it.term, i64::from(it.weight)));
    drawn.chain(rules.pod_anti_affinity.preferred.iter().map(|it| (&it.term, -i64::from(it.weight))))
}

/// Whether a term of the incoming pod matches `other`. Here alone, a namespace selector that would match a namespace
/// with no labels takes in every namespace.
fn seeks(snapshot: &Snapshot, pod: &PodTemplate, term: &PodTerm, other: &PodTemplate) -> bool {
    let takes_all = || term.namespace_selector.as_ref().is_some_and(|selector| selector.matches(&Labels::default()));
    term.selects(&other.labels) && (takes_all() || reaches(snapshot, pod, term, &other.namespace))
}

/// Whether a term of `holder` looks into `namespace`.
fn reaches(snapshot: &Snapshot, holder: &PodTemplate, term: &PodTerm, namespace: &Text) -> bool {
    match &term.namespace_selector {
        _ if term.namespaces.contains(namespace) => true,
        None => term.namespaces.is_empty() && holder.namespace == *namespace,
        Some(selector) => match snapshot.find::<Namespace>("", namespace) {
            Some(known) => selector.matches(&known.labels),
            None => selector.matches(&Labels::from_iter([(names::NAMESPACE_NAME, namespace.clone())])),
        },
    }
}

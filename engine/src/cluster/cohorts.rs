//! Pods that only their ordinals tell apart, so that a selector is matched once for all of them.

use std::sync::Arc;

use smallvec::SmallVec;

use super::PodId;
use super::members::Members;
use super::postings::{Ids, Postings, SelectorIndex, label_term, label_terms, positive};
use super::shared::{NameIndex, Slab, hash_of};
use crate::model::{Owner, PodTemplate, Selector, Shared, Text, WorkloadKey, names, unshared};

/// Pods alike in namespace, [shared labels](shared_labels), owner, priority and pod affinity terms.
#[derive(Clone)]
pub struct Cohort {
    /// One member's template. Only the parts named above hold for the others.
    pub template: Arc<PodTemplate>,
    /// Those that are terminating are kept apart, as some rules do not count them.
    members: Members,
    terminating: Option<Box<Members>>,
    /// As much of its identity's as a [`NameIndex`] keeps.
    hash: u32,
}

impl Cohort {
    /// Each list, and whether its pods are terminating.
    #[inline]
    pub fn lists(&self) -> impl Iterator<Item = (&Members, bool)> {
        std::iter::once((&self.members, false)).chain(self.terminating.as_deref().map(|it| (it, true)))
    }

    #[inline]
    pub fn pods(&self) -> impl Iterator<Item = PodId> {
        self.lists().flat_map(|(members, _)| members.pods())
    }

    #[inline(always)]
    fn list_mut(&mut self, terminating: bool) -> &mut Members {
        if terminating { self.terminating.get_or_insert_default() } else { &mut self.members }
    }

    #[inline]
    fn takes(&self, template: &Arc<PodTemplate>) -> bool {
        let (own, rules) = (&self.template, &template.spec.rules);
        let same_terms = || {
            Arc::ptr_eq(&own.spec.rules, rules)
                || (own.spec.rules.pod_affinity == rules.pod_affinity
                    && own.spec.rules.pod_anti_affinity == rules.pod_anti_affinity)
        };
        Arc::ptr_eq(own, template)
            || ((own.labels == template.labels || shared_labels(own).eq(shared_labels(template)))
                && own.namespace == template.namespace
                && own.owner == template.owner
                && own.priority() == template.priority()
                && same_terms())
    }
}

fn shared_labels(template: &PodTemplate) -> impl Iterator<Item = (&Text, &Text)> {
    template.labels.iter().filter(|(key, _)| !names::is_ordinal(key))
}

/// The cohorts that some selectors may match. [`Snapshot::alike`](super::Snapshot::alike) gives their pods.
#[derive(Default)]
pub struct Found {
    /// With repeats.
    pub(super) cohorts: Ids,
    /// A selector reads an ordinal, and so must be held against each pod.
    pub(super) reads_ordinals: bool,
}

fn owner_term(namespace: &str, kind: &str, name: &str) -> u64 {
    hash_of((namespace, kind, name))
}

#[derive(Clone, Default)]
pub struct Cohorts {
    /// Each is shared by itself, as a few may have most of the pods.
    slab: Slab<Shared<Cohort>>,
    by_identity: NameIndex,
    /// By label, by namespace and by owner.
    by_trait: Postings,
    /// The selectors of the members' pod affinity and anti-affinity terms.
    terms: SelectorIndex,
    /// Replicas arrive together, so this is the first place to look.
    last_joined: u32,
}

impl Cohorts {
    #[inline]
    pub fn get(&self, id: u32) -> &Cohort {
        &self.slab[id]
    }

    pub fn in_namespace(&self, namespace: &str) -> impl Iterator<Item = &Cohort> {
        let candidates = self.by_trait.get(hash_of(namespace)).map(|id| self.get(id));
        candidates.filter(move |cohort| cohort.template.namespace == namespace)
    }

    /// Whether any may carry the label of this [`label_term`].
    #[inline]
    pub fn have_label(&self, term: u64) -> bool {
        self.by_trait.ids(term).is_some()
    }

    pub fn owned_by(&self, namespace: &str, kind: &str, name: &str) -> impl Iterator<Item = &Cohort> {
        self.by_trait.get(owner_term(namespace, kind, name)).map(|id| self.get(id)).filter(move |cohort| {
            let owner = cohort.template.owner.as_deref();
            cohort.template.namespace == namespace && owner.is_some_and(|own| own.kind == kind && own.name == name)
        })
    }

    /// Those of a built-in controller, and not of a custom one that borrows its kind.
    pub fn of_workload<'a>(&'a self, key: &'a WorkloadKey) -> impl Iterator<Item = &'a Cohort> {
        let term = owner_term(&key.namespace, &key.kind.name(), &key.name);
        self.by_trait.get(term).map(|id| self.get(id)).filter(|Cohort { template, .. }| {
            let is_it = |owner: &Owner| owner.name == key.name && owner.workload_kind() == Some(key.kind);
            template.namespace == key.namespace && template.owner.as_deref().is_some_and(is_it)
        })
    }

    /// Adds to `found` each cohort that `selector` may match. `None` looks in every namespace.
    pub fn selected_by(&self, namespace: Option<&str>, selector: &Selector, found: &mut Found) {
        found.reads_ordinals |= selector.requirements.iter().any(|it| names::is_ordinal(&it.key));
        let (found, mut rarest) = (&mut found.cohorts, None);
        // A ReplicaSet's hash comes last, and is the rarest.
        for requirement in positive(selector).rev().filter(|it| !names::is_ordinal(&it.key)) {
            let mut sets = SmallVec::<[_; 2]>::new();
            label_terms(requirement).filter_map(|it| self.by_trait.ids(it)).for_each(|set| sets.push(set));
            let size: usize = sets.iter().map(|set| set.len()).sum();
            if size <= 2 {
                return sets.iter().for_each(|set| set.add_to(found));
            } else if rarest.as_ref().is_none_or(|(least, _)| size < *least) {
                rarest = Some((size, sets));
            }
        }
        match (rarest, namespace.map(|namespace| self.by_trait.ids(hash_of(namespace)))) {
            (_, Some(None)) => {}
            (Some((_, sets)), Some(Some(local))) => sets.iter().for_each(|set| set.add_shared_to(local, found)),
            (Some((_, sets)), None) => sets.iter().for_each(|set| set.add_to(found)),
            (None, Some(Some(local))) => local.add_to(found),
            (None, None) => found.extend(self.slab.iter().map(|(id, _)| id)),
        }
    }

    /// Adds those that have a pod affinity term which may select such a pod.
    pub fn selecting(&self, pod: &PodTemplate, found: &mut Found) {
        self.terms.candidates(&pod.namespace, &pod.labels, &mut found.cohorts);
    }

    /// The cohorts that have pod affinity terms, by what those select.
    pub fn terms(&self) -> &SelectorIndex {
        &self.terms
    }

    /// Makes room for about so many more cohorts.
    pub(super) fn reserve(&mut self, more: usize) {
        self.by_identity.reserve(more);
        self.by_trait.reserve(3 * more);
    }

    /// The cohort of such pods, which the caller must add to.
    #[inline(always)]
    pub(super) fn of(&mut self, template: &Arc<PodTemplate>) -> u32 {
        if !self.slab.get(self.last_joined).is_some_and(|cohort| cohort.takes(template)) {
            self.last_joined = self.open(template);
        }
        self.last_joined
    }

    #[inline(always)]
    pub(super) fn members_mut(&mut self, cohort: u32, terminating: bool) -> &mut Members {
        unshared(&mut self.slab[cohort]).list_mut(terminating)
    }

    /// Returns the pod that takes over the position.
    pub(super) fn leave(&mut self, id: u32, terminating: bool, position: u32) -> Option<PodId> {
        let cohort = unshared(&mut self.slab[id]);
        let moved = cohort.list_mut(terminating).swap_remove(position as usize);
        cohort.terminating.take_if(|it| it.is_empty());
        if cohort.members.is_empty() && cohort.terminating.is_none() {
            let cohort = self.slab.remove(id);
            self.by_identity.remove(cohort.hash.into(), id);
            self.index(id, &cohort.template, false);
        }
        moved
    }

    fn open(&mut self, template: &Arc<PodTemplate>) -> u32 {
        let rules = &template.spec.rules;
        let identity = hash_of((&template.namespace, template.owner.as_ref().map(|owner| &owner.name)));
        let identity = shared_labels(template).fold(identity, |hash, label| hash_of((hash, label)));
        // The pods of one controller seldom differ in their terms alone, which are long to hash.
        let terms = rules.pod_terms().filter(|_| template.owner.is_none());
        let hash = terms.fold(identity, |hash, term| hash_of((hash, term)));
        self.by_identity.find(hash, |id| self.slab[id].takes(template)).unwrap_or_else(|| {
            let cohort = Cohort {
                template: template.clone(),
                terminating: None,
                members: Members::default(),
                hash: hash as u32,
            };
            let id = self.slab.insert(Shared::new(cohort));
            self.by_identity.insert(hash, id);
            self.index(id, template, true);
            id
        })
    }

    fn index(&mut self, id: u32, template: &PodTemplate, present: bool) {
        let namespace = template.namespace.as_str();
        let labels = shared_labels(template).map(|(key, value)| label_term(key, value));
        let owner = template.owner.iter().map(|owner| owner_term(namespace, &owner.kind, &owner.name));
        for term in labels.chain(owner).chain([hash_of(namespace)]) {
            self.by_trait.set(term, id, present);
        }
        for term in template.spec.rules.pod_terms() {
            if let Some(selector) = &term.selector {
                self.terms.set(id, (!term.names_namespaces()).then_some(namespace), selector, present);
            }
        }
    }
}

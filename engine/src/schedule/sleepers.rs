//! Pods that fitted nowhere, each waiting for a change that could help it.
//!
//! A placement only takes room, so it helps a pod only by meeting its affinity or raising the floor of its spread. A
//! pod that starts terminating keeps its room, and a new taint only closes a node, so those bear on spread alone.

use std::collections::BTreeSet;
use std::sync::Arc;

use ahash::HashMap;

use super::queue::is_replica_of;
use crate::cluster::{SelectorIndex, Snapshot};
use crate::model::{Pod, PodTemplate, Selector, Text};
use crate::rules::constraints_of;

/// Queue positions that fail alike.
#[derive(Clone)]
struct Group {
    positions: Vec<u32>,
    /// That of its pods, if their fate depends on nothing else.
    template: Option<Arc<PodTemplate>>,
    /// The pods whose placement wakes them, each selector with its namespace unless it may look into several.
    watches: Vec<(Option<Text>, Selector)>,
    /// It may gain from a node being closed.
    minds_taints: bool,
}

/// A caller may keep them from one run of the queue to the next, if it reports every change in between.
#[derive(Clone, Default)]
pub struct Sleepers {
    groups: HashMap<u32, Group>,
    /// Keyed by the address of a template that the group keeps alive.
    by_template: HashMap<usize, u32>,
    index: SelectorIndex,
    latest: u32,
    /// The positions to try again.
    pub(super) awake: BTreeSet<u32>,
}

impl Sleepers {
    pub(super) fn add(&mut self, snapshot: &Snapshot, position: u32, pod: &Pod) {
        let (rules, own) = (pod.rules(), Some(pod.namespace()));
        let wanted =
            rules.pod_affinity.required.iter().map(|it| (own.filter(|_| !it.names_namespaces()), it.selector.clone()));
        let profile = snapshot.scheduler_config().profile(&rules.scheduler_name);
        let spread = profile.into_iter().flat_map(|profile| constraints_of(snapshot, profile, &pod.template));
        let spread: Vec<_> = spread.filter(|constraint| constraint.hard).collect();
        // Another pod may bind a shared claim, or leave only one node, which then needs no scoring.
        let is_malformed = rules.node_affinity.preferred.iter().any(|it| !it.term.is_well_formed());
        let anyone = (is_malformed || pod.spec().outside_volumes() > 0).then(|| (None, Some(Selector::default())));
        let minds_taints = is_malformed || spread.iter().any(|constraint| constraint.honor_taints);
        let watches = wanted.chain(spread.into_iter().map(|constraint| (own, constraint.selector))).chain(anyone);
        let watches: Vec<_> = watches.filter_map(|(scope, selector)| Some((scope.cloned(), selector?))).collect();

        self.latest += 1;
        watches.iter().for_each(|(scope, selector)| self.index.insert(self.latest, scope.as_deref(), selector));
        let template = is_replica_of(pod, &pod.template).then(|| pod.template.clone());
        self.by_template.extend(template.as_ref().map(|template| (Arc::as_ptr(template).addr(), self.latest)));
        self.groups.insert(self.latest, Group { positions: vec![position], template, watches, minds_taints });
    }

    /// Puts a pod to sleep untried if one just like it is asleep, and says whether it did.
    #[inline]
    pub(super) fn join(&mut self, position: u32, pod: &Pod) -> bool {
        let group = self.group_of(pod).and_then(|id| self.groups.get_mut(&id));
        group.map(|group| group.positions.push(position)).is_some()
    }

    #[inline]
    pub(super) fn group_of(&self, pod: &Pod) -> Option<u32> {
        if self.by_template.is_empty() || !is_replica_of(pod, &pod.template) {
            return None;
        }
        self.by_template.get(&Arc::as_ptr(&pod.template).addr()).copied()
    }

    /// Positions mean nothing to the next run, so only the groups that its pods could join are kept.
    pub(super) fn end_run(&mut self) {
        self.wake_where(|group| group.template.is_none() || group.positions.is_empty());
        self.groups.values_mut().for_each(|group| group.positions.clear());
        self.awake.clear();
    }

    /// After a pod has been placed, or has started terminating.
    #[inline]
    pub fn wake_for(&mut self, pod: &Pod) {
        if !self.index.is_empty() {
            let mut groups = Vec::new();
            self.index.candidates(pod.namespace(), pod.labels(), &mut groups);
            groups.into_iter().for_each(|id| self.wake(id));
        }
    }

    /// After a node has gained a taint.
    pub fn wake_for_taint(&mut self) {
        self.wake_where(|group| group.minds_taints);
    }

    /// After room has been freed, or any other change.
    pub fn wake_all(&mut self) {
        if !self.groups.is_empty() {
            self.awake.extend(std::mem::take(&mut self.groups).into_values().flat_map(|group| group.positions));
            (self.by_template, self.index) = Default::default();
        }
    }

    fn wake_where(&mut self, is_due: impl Fn(&Group) -> bool) {
        let due: Vec<_> = self.groups.iter().filter(|(_, group)| is_due(group)).map(|(id, _)| *id).collect();
        due.into_iter().for_each(|id| self.wake(id));
    }

    fn wake(&mut self, id: u32) {
        let Some(Group { positions, template, watches, .. }) = self.groups.remove(&id) else { return };
        watches.iter().for_each(|(scope, selector)| self.index.remove(id, scope.as_deref(), selector));
        template.into_iter().for_each(|template| _ = self.by_template.remove(&Arc::as_ptr(&template).addr()));
        self.awake.extend(positions);
    }
}

//! Pods that fitted nowhere, each waiting for a change that could help it.
//!
//! A placement only takes room, so it helps a pod only by meeting its affinity or raising the floor of its spread.

use std::collections::BTreeSet;

use ahash::HashMap;

use crate::cluster::{SelectorIndex, Snapshot};
use crate::model::{Pod, Selector, Text};
use crate::rules::constraints_of;

/// Queue positions that failed alike.
struct Group {
    positions: Vec<u32>,
    /// The pods whose placement wakes them, each selector with its namespace unless it may look into several.
    watches: Vec<(Option<Text>, Selector)>,
}

#[derive(Default)]
pub struct Sleepers {
    groups: HashMap<u32, Group>,
    index: SelectorIndex,
    latest: u32,
    /// The positions to try again.
    pub awake: BTreeSet<u32>,
}

impl Sleepers {
    pub fn add(&mut self, snapshot: &Snapshot, position: u32, pod: &Pod) {
        let (rules, own) = (pod.rules(), Some(pod.namespace()));
        let wanted =
            rules.pod_affinity.required.iter().map(|it| (own.filter(|_| !it.names_namespaces()), it.selector.clone()));
        let profile = snapshot.scheduler_config().profile(&rules.scheduler_name);
        let spread = profile.into_iter().flat_map(|profile| constraints_of(snapshot, profile, &pod.template));
        let spread = spread.filter(|constraint| constraint.hard).map(|constraint| (own, constraint.selector));
        // Another pod may bind a shared claim, or leave only one node, which then needs no scoring.
        let is_malformed = rules.node_affinity.preferred.iter().any(|it| !it.term.is_well_formed());
        let anyone = (is_malformed || pod.spec().outside_volumes() > 0).then(|| (None, Some(Selector::default())));
        let watches =
            wanted.chain(spread).chain(anyone).filter_map(|(scope, selector)| Some((scope.cloned(), selector?)));

        self.latest += 1;
        let group = Group { positions: vec![position], watches: watches.collect() };
        group.watches.iter().for_each(|(scope, selector)| self.index.insert(self.latest, scope.as_deref(), selector));
        self.groups.insert(self.latest, group);
    }

    /// Adds a pod that is like the one added last, when nothing has changed since.
    pub fn add_alike(&mut self, position: u32) {
        self.groups.get_mut(&self.latest).expect("nothing has woken it").positions.push(position);
    }

    #[inline]
    pub fn wake_for(&mut self, placed: &Pod) {
        if !self.index.is_empty() {
            let mut groups = Vec::new();
            self.index.candidates(placed.namespace(), placed.labels(), &mut groups);
            for id in groups {
                let Some(Group { positions, watches }) = self.groups.remove(&id) else { continue };
                watches.iter().for_each(|(scope, selector)| self.index.remove(id, scope.as_deref(), selector));
                self.awake.extend(positions);
            }
        }
    }

    /// After room has been freed.
    pub fn wake_all(&mut self) {
        self.awake.extend(std::mem::take(&mut self.groups).into_values().flat_map(|group| group.positions));
        self.index = SelectorIndex::default();
    }
}

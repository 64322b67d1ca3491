//! A pod template compiled against a cluster: what every scheduling cycle of its replicas starts from.

use std::sync::Arc;

use super::sieve::{Sieve, Sieves};
use crate::cluster::{Demand, View};
use crate::model::{Container, Plugin, PodTemplate, Profile, Text};
use crate::rules::volumes::AttachSlots;
use crate::rules::{Needs, Neighbours, images};

/// The weight of each Score plugin, which is 0 for one that is off.
#[derive(Clone, Copy)]
pub struct Weights {
    pub taints: i64,
    pub node_affinity: i64,
    pub fit: i64,
    pub spread: i64,
    pub pod_affinity: i64,
    pub balance: i64,
    pub images: i64,
}

impl Weights {
    fn of(profile: &Profile) -> Self {
        Self {
            taints: profile.weight(Plugin::TaintToleration),
            node_affinity: profile.weight(Plugin::NodeAffinity),
            fit: profile.weight(Plugin::NodeResourcesFit),
            spread: profile.weight(Plugin::PodTopologySpread),
            pod_affinity: profile.weight(Plugin::InterPodAffinity),
            balance: profile.weight(Plugin::NodeResourcesBalancedAllocation),
            images: profile.weight(Plugin::ImageLocality),
        }
    }
}

pub struct Cycle {
    /// The template that it was compiled for. Its containers may not be those of the pod at hand.
    template: Arc<PodTemplate>,
    containers: Arc<[Container]>,
    pub profile: Arc<Profile>,
    pub weights: Weights,
    pub sieve: Arc<Sieve>,
    pub needs: Needs,
    pub images: Option<Vec<u8>>,
    pub neighbours: Neighbours,
    pub attach_slots: AttachSlots,
}

impl Cycle {
    pub fn new(view: View, sieves: &mut Sieves, template: &Arc<PodTemplate>) -> Self {
        let (config, spec) = (view.snapshot.scheduler_config(), &template.spec);
        let profile = config.profile_or_first(&spec.rules.scheduler_name).cloned().unwrap_or_default();
        let sieve = sieves.get(view, &profile, &spec.rules);
        Self {
            template: template.clone(),
            containers: spec.containers.clone(),
            weights: Weights::of(&profile),
            needs: Needs::new(&profile, spec, Demand::of(spec)),
            images: images::scores(view, &spec.containers),
            neighbours: Neighbours::new(view, &profile, template, sieve.surroundings()),
            attach_slots: AttachSlots::default(),
            sieve,
            profile,
        }
    }

    /// Whether its rules and counts hold for `other` too. Labels that no selector reads make no difference, which
    /// lets the pods of a StatefulSet or an indexed Job share one.
    pub fn suits(&self, view: View, other: &PodTemplate) -> bool {
        let own = &*self.template;
        let is_unread = |key: &Text| !self.neighbours.reads(key) && !view.snapshot.reads_label(key);
        let covers = |one: &PodTemplate, two: &PodTemplate| {
            one.labels.iter().all(|(key, value)| two.labels.get(key) == Some(value) || is_unread(key))
        };
        own.owner == other.owner
            && own.namespace == other.namespace
            && own.spec.rules == other.spec.rules
            && (own.labels == other.labels || (covers(own, other) && covers(other, own)))
    }

    #[inline]
    pub fn has_labels_of(&self, other: &Arc<PodTemplate>) -> bool {
        Arc::ptr_eq(&self.template, other) || self.template.labels == other.labels
    }

    /// Takes on the containers of a template that it suits, and says whether they differ from the last ones.
    pub fn adopt(&mut self, view: View, template: &PodTemplate) -> bool {
        let spec = &template.spec;
        if self.containers == spec.containers {
            return false;
        }
        if !self.containers.iter().map(|it| &it.image).eq(spec.containers.iter().map(|it| &it.image)) {
            self.images = images::scores(view, &spec.containers);
        }
        (self.needs, self.containers) = (Needs::new(&self.profile, spec, Demand::of(spec)), spec.containers.clone());
        true
    }

    /// The weighted scores that depend on this row alone.
    #[inline]
    pub fn own_score(&self, view: View, row: usize) -> i64 {
        let (usage, weights) = (view.usage(row), &self.weights);
        weights.fit * self.needs.fit_score(usage)
            + weights.balance * self.needs.balance_score(usage)
            + self.image_score(row)
    }

    /// No row's own score is above this.
    #[inline]
    pub fn highest_own_score(&self) -> i64 {
        100 * (self.weights.fit + self.weights.balance + if self.images.is_some() { self.weights.images } else { 0 })
    }

    #[inline]
    pub fn image_score(&self, row: usize) -> i64 {
        self.images.as_ref().map_or(0, |scores| self.weights.images * i64::from(scores[row]))
    }
}

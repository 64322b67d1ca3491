//! The list of rules. Filtering, scoring, explaining, preemption, caching and waking all go through it.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::contract::{Enabled, Rule, Scope};
use super::partition::Partition;
use super::tally::{ClassSet, ClassSums, Counters, Sizes, Tally};
use super::values::{Classes, Events, Footprint, Incoming, NodeInfo, Reservation, Signature, Verdict};
use crate::cluster::{Change, NodeId, Snapshot, View};
use crate::kernels::{Ask, Bits};
use crate::model::{Pod, PodTemplate, Text};

/// Declares [`RuleId`] and [`State`], and hands each part of [`Rule`] on to the rule that one of them stands for.
macro_rules! rules {
    ($($(#[$only:meta])* $module:ident::$rule:ident,)*) => {
        $($(#[$only])* use super::$module::$rule;)*

        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum RuleId {
            $($(#[$only])* $rule,)*
        }

        /// A rule that has been prepared.
        #[derive(Clone)]
        pub enum State {
            $($(#[$only])* $rule($rule),)*
        }

        impl RuleId {
            pub const ALL: &[Self] = &[$($(#[$only])* Self::$rule,)*];

            pub fn name(self) -> &'static str {
                match self { $($(#[$only])* Self::$rule => stringify!($rule),)* }
            }

            #[inline]
            pub fn prepare(self, view: View, incoming: &Incoming) -> Result<Option<State>, Text> {
                match self { $($(#[$only])* Self::$rule => Ok($rule::prepare(view, incoming)?.map(State::$rule)),)* }
            }
        }

        /// Evaluates `$body` with `R` as the type of the rule `$id`.
        macro_rules! with_type {
            ($id:expr, $R:ident => $body:expr) => {
                match $id { $($(#[$only])* RuleId::$rule => { type $R = $rule; $body })* }
            };
        }

        macro_rules! with_state {
            ($state:expr, $it:ident => $body:expr) => {
                match $state { $($(#[$only])* State::$rule($it) => $body,)* }
            };
        }

        /// What a node has left of a resource or of slots, as a footprint names them.
        pub fn free(snapshot: &Snapshot, node: NodeId, name: &str) -> i64 {
            $($(#[$only])* if let Some(free) = $rule::free_slots(snapshot, node, name) { return free })*
            snapshot.usage(node).free(name)
        }

        /// The first rule's reason not to try the pod.
        #[inline]
        pub fn pre_enqueue(snapshot: &Snapshot, pod: &Pod) -> Option<Text> {
            $($(#[$only])* if let Some(why) = $rule::pre_enqueue(snapshot, pod) { return Some(why) })*
            None
        }

        /// What every rule would write if the pod were bound to the node.
        #[inline]
        pub fn reserve(snapshot: &Snapshot, pod: &Pod, node: NodeId) -> Vec<Reservation> {
            let mut reservations = Vec::new();
            $($(#[$only])* $rule::reserve(snapshot, pod, node, &mut reservations);)*
            reservations
        }
    };
}

rules! {
    node_unschedulable::NodeUnschedulable,
    taint_toleration::TaintToleration,
    node_affinity::NodeAffinity,
    node_ports::NodePorts,
    node_resources_fit::NodeResourcesFit,
    volume_restrictions::VolumeRestrictions,
    node_volume_limits::NodeVolumeLimits,
    volume_binding::VolumeBinding,
    volume_zone::VolumeZone,
    pod_topology_spread::PodTopologySpread,
    inter_pod_affinity::InterPodAffinity,
    dynamic_resources::DynamicResources,
    node_declared_features::NodeDeclaredFeatures,
    node_resources_balanced_allocation::NodeResourcesBalancedAllocation,
    image_locality::ImageLocality,
    shared_gpus::SharedGpus,
    #[cfg(test)] licence_seats::LicenceSeats,
}

impl RuleId {
    pub fn enabled(self) -> Enabled {
        with_type!(self, R => R::ENABLED)
    }

    pub fn scope(self) -> Scope {
        with_type!(self, R => R::SCOPE)
    }

    pub fn asks_only_for_room(self) -> bool {
        with_type!(self, R => R::ASKS_ONLY_FOR_ROOM)
    }

    pub fn reads_size(self) -> bool {
        with_type!(self, R => R::READS_SIZE)
    }

    pub fn allows_batches(self) -> bool {
        with_type!(self, R => R::ALLOWS_BATCHES)
    }

    #[inline]
    pub fn prepares_ahead(self) -> bool {
        with_type!(self, R => R::PREPARES_AHEAD)
    }

    #[inline]
    pub fn has_same_key<'a>(self, one: &Incoming<'a>, other: &Incoming<'a>) -> bool {
        with_type!(self, R => R::key(one) == R::key(other))
    }

    pub fn hash_key(self, incoming: &Incoming, hasher: &mut impl Hasher) {
        with_type!(self, R => R::key(incoming).hash(hasher))
    }

    pub fn wakes_on(self, incoming: &Incoming, events: &mut Events) {
        with_type!(self, R => R::wakes_on(incoming, events))
    }

    pub fn reads_label(self, key: &str) -> bool {
        with_type!(self, R => R::reads_label(key))
    }

    pub fn footprint(self, incoming: &Incoming, footprint: &mut Footprint) {
        with_type!(self, R => R::footprint(incoming, footprint))
    }
}

macro_rules! forward {
    ($(fn $method:ident $(<$life:lifetime>)? ($this:ty $(, $name:ident: $type:ty)*) $(-> $result:ty)?;)*) => {
        impl State {
            $(
                #[inline(always)]
                pub fn $method $(<$life>)? (self: $this $(, $name: $type)*) $(-> $result)? {
                    with_state!(self, rule => rule.$method($($name),*))
                }
            )*
        }
    };
}

forward! {
    fn count_pods(&mut Self, view: View);
    fn filters(&Self) -> bool;
    fn check(&Self, node: &NodeInfo) -> Verdict;
    fn lowest_priority_read(&Self) -> i32;
    fn errors(&Self) -> Option<&Bits>;
    fn post_filter(&Self, view: View, is_refused: &dyn Fn(usize) -> bool) -> Option<Reservation>;
    fn node_names<'a>(&'a Self, pod: &'a Pod) -> Option<&'a [Text]>;
    fn holds_after(&Self, view: View, row: usize, pods: usize) -> bool;
    fn scores(&Self) -> bool;
    fn score_error(&Self) -> Option<Text>;
    fn pre_score(&mut Self, view: View, feasible: &dyn Fn() -> Bits);
    fn score(&Self, node: &NodeInfo) -> i64;
    fn normalize(&Self, scores: &mut [i64]);
    fn partition(&Self, view: View, partition: &mut Partition);
    fn signature(&Self, view: View, row: usize, signature: &mut Signature);
    fn keep_classes(&Self, view: View, classes: &impl Classes, kept: &mut Vec<usize>);
    fn score_classes(&mut Self, view: View, classes: &impl Classes, feasible: &[usize], scores: &mut [i64]);
    fn counters<'a>(&'a mut Self, view: View<'a>, template: &Arc<PodTemplate>, counters: &mut Counters<'a>) -> usize;
    fn keep_tallied(&Self, tallies: &[Tally], classes: ClassSet) -> ClassSet;
    fn score_tallied(&Self, tallies: &[Tally], feasible: ClassSet, sizes: &Sizes, weight: i64, sums: &mut ClassSums);
    fn pods_read(&Self) -> usize;
    fn generation(&Self) -> Option<u64>;
    fn each_score(&Self, view: View, rows: &Bits, report: impl FnMut(usize, i64));
    fn sweep(&Self, view: View, weight: i64, rows: &mut Bits, ask: &mut Ask) -> bool;
}

impl State {
    /// False if the rule must be prepared again.
    #[inline(always)]
    pub fn follow(&mut self, view: View, changes: &[Change], changed: &mut Vec<usize>) -> bool {
        with_state!(self, rule => {
            let has_followed = changes.iter().all(|change| rule.follow(view, change, changed));
            has_followed.then(|| rule.caught_up(view, changed)).is_some()
        })
    }
}

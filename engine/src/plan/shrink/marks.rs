//! What keeps a node however much room there is elsewhere.

use crate::cluster::{NodeId, Snapshot};
use crate::control::{Mobility, is_per_node, mobility};
use crate::input::table::Seconds;
use crate::model::{AutoscalerAnnotations as Annotations, Pod, Text, Timestamp};

/// Asked of a cluster that was placed from `given`.
pub struct Marks<'a> {
    given: &'a Snapshot,
    /// The latest time that any pod mentions, which the present is no earlier than.
    now: Timestamp,
}

impl<'a> Marks<'a> {
    pub fn new(given: &'a Snapshot) -> Self {
        let times = given.pods().flat_map(|(_, pod)| [pod.status.created, pod.status.started]).flatten();
        Self { given, now: times.max().map_or(0, |time| time.get()) }
    }

    /// Why a node may not be removed, if so.
    pub fn hold(&self, snapshot: &Snapshot, id: NodeId) -> Option<Text> {
        let node = snapshot.node(id);
        if node.is_control_plane() {
            return Some(arcstr::literal!("it is a control-plane node"));
        }
        let marks = [Annotations::SCALE_DOWN_DISABLED, Annotations::DO_NOT_DISRUPT, Annotations::DO_NOT_CONSOLIDATE];
        if let Some(key) = marks.into_iter().find(|key| node.autoscaler_annotations.has(key, "true")) {
            return Some(arcstr::format!("it is annotated {key}=true"));
        }
        let mut pods = snapshot.pods_on(id).iter().map(|id| snapshot.pod(*id)).filter(|pod| pod.is_active());
        pods.find_map(|pod| match self.mark(pod) {
            Some((key, value)) => Some(arcstr::format!("pod {} is annotated {key}={value}", pod.key())),
            None if self.is_lost(pod) => {
                Some(arcstr::format!("pod {} has no controller, and would be lost", pod.key()))
            }
            None => None,
        })
    }

    /// Whether it is a bare pod that is only planned, and so can be planned elsewhere.
    pub fn is_planned(&self, pod: &Pod) -> bool {
        let given = || self.given.find_pod(pod.namespace(), &pod.name);
        mobility(pod) == Mobility::Bare && given().is_some_and(|id| self.given.pod(id).node.is_none())
    }

    fn is_lost(&self, pod: &Pod) -> bool {
        mobility(pod) == Mobility::Bare && !is_per_node(pod) && !self.is_planned(pod)
    }

    /// Karpenter heeds its annotation on any pod, and cluster-autoscaler its own only on those that would move.
    fn mark<'p>(&self, pod: &'p Pod) -> Option<(&'static str, &'p Text)> {
        let protects = |(key, value): &(&str, &Text)| match *key {
            Annotations::SAFE_TO_EVICT => *value == "false" && !is_per_node(pod),
            _ if *value == "true" => true,
            Annotations::DO_NOT_DISRUPT if value.ends_with(['h', 'm', 's']) => {
                value.parse().is_ok_and(|time: Seconds| {
                    let end = |start: Timestamp| start.saturating_add_unsigned(time.duration().as_secs());
                    pod.status.started.is_none_or(|start| end(start.get()) > self.now)
                })
            }
            _ => false,
        };
        let keys = [Annotations::DO_NOT_DISRUPT, Annotations::DO_NOT_EVICT, Annotations::SAFE_TO_EVICT];
        keys.into_iter().filter_map(|key| Some((key, pod.rules().autoscaler_annotations.get(key)?))).find(protects)
    }
}

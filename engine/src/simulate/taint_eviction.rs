//! The taint eviction controller.

use ahash::AHashMap;

use super::clock::{Time, seconds};
use super::timed::{Deletion, PodTimer, TimedCluster};
use crate::cluster::{NodeId, PodId};
use crate::model::{Effect, Node, Pod, Taint};

#[derive(Default)]
pub struct TaintEviction {
    /// When each pod's toleration runs out, by its sequence number.
    deadlines: AHashMap<u64, Time>,
}

/// The `NoExecute` taint that a pod tolerates for the shortest time, and that time, which is `None` if it has no
/// toleration for it. It is the first matching toleration that counts, and not the most generous.
fn least_tolerated<'a>(pod: &Pod, node: &'a Node) -> Option<(Option<i64>, &'a Taint)> {
    let toleration_seconds =
        |taint: &'a Taint| match pod.rules().tolerations.iter().find(|toleration| toleration.tolerates(taint)) {
            Some(toleration) => toleration.seconds.map(|seconds| (Some(seconds), taint)),
            None => Some((None, taint)),
        };
    node.taints.iter().filter(|taint| taint.effect == Effect::NoExecute).filter_map(toleration_seconds).min()
}

impl TaintEviction {
    /// After a node's taints have changed.
    pub fn review_taints(&mut self, cluster: &mut TimedCluster, node: NodeId) {
        for id in cluster.placer.pods_on(node).to_vec() {
            self.review_tolerations(cluster, id, Time::ZERO);
            if cluster.placer.pod(id).status.terminating && cluster.is_given_up(id) {
                cluster.finish(id);
            }
        }
    }

    /// The pod stays for `least` in any case. A deadline that is set is neither brought forward nor put off.
    pub fn review_tolerations(&mut self, cluster: &mut TimedCluster, id: PodId, least: Time) {
        let placer = &cluster.control.placer;
        let (pod, sequence) = (placer.pod(id), placer.sequence(id));
        match placer.node_of(id).filter(|_| pod.is_active()).and_then(|node| least_tolerated(pod, placer.node(node))) {
            None => _ = self.deadlines.remove(&sequence),
            Some((None, _)) if least.is_zero() => self.evict_for_taint(cluster, id),
            Some((toleration_seconds, _)) if !self.deadlines.contains_key(&sequence) => {
                let toleration_seconds = seconds(toleration_seconds.unwrap_or(0)).max(least);
                self.deadlines.insert(sequence, cluster.clock.now.saturating_add(toleration_seconds));
                cluster.set_pod_timer(id, toleration_seconds, PodTimer::Deadline);
            }
            Some(_) => {}
        }
    }

    pub fn meet_deadline(&mut self, cluster: &mut TimedCluster, id: PodId) {
        if self.deadlines.get(&cluster.placer.sequence(id)) == Some(&cluster.clock.now) {
            self.evict_for_taint(cluster, id);
        }
    }

    fn evict_for_taint(&mut self, cluster: &mut TimedCluster, id: PodId) {
        let placer = &cluster.control.placer;
        self.deadlines.remove(&placer.sequence(id));
        let node = placer.node_of(id).filter(|_| placer.pod(id).is_active());
        let why = match node.and_then(|node| least_tolerated(placer.pod(id), placer.node(node))) {
            Some(_) if cluster.skips_to_end => Default::default(),
            Some((None, taint)) => arcstr::format!("it does not tolerate the taint {taint}"),
            Some((Some(seconds), taint)) => arcstr::format!("it tolerates the taint {taint} for {seconds} s"),
            None => return,
        };
        cluster.evict(id, Deletion::eviction("Taint", None), why);
    }
}

//! The taint eviction controller.

use ahash::AHashMap;

use super::Simulation;
use super::clock::{Time, seconds};
use super::pods::{Cause, Step};
use crate::cluster::{NodeId, PodId};
use crate::model::{Effect, Node, Pod, Taint};

const OUT_OF_SERVICE: &str = "node.kubernetes.io/out-of-service";

/// When each pod's toleration runs out, by its sequence number.
#[derive(Default)]
pub struct Deadlines(AHashMap<u64, Time>);

/// The `NoExecute` taint that a pod bears for the shortest time, and that time, which is `None` if it has no
/// toleration for it. It is the first matching toleration that counts, and not the most generous.
fn least_borne<'a>(pod: &Pod, node: &'a Node) -> Option<(Option<i64>, &'a Taint)> {
    let patience =
        |taint: &'a Taint| match pod.rules().tolerations.iter().find(|toleration| toleration.tolerates(taint)) {
            Some(toleration) => toleration.seconds.map(|seconds| (Some(seconds), taint)),
            None => Some((None, taint)),
        };
    node.taints.iter().filter(|taint| taint.effect == Effect::NoExecute).filter_map(patience).min()
}

impl Simulation<'_> {
    /// After a node's taints have changed.
    pub(super) fn review_taints(&mut self, node: NodeId) {
        let placer = &self.control.placer;
        let is_written_off = placer.node(node).taints.iter().any(|taint| taint.key == OUT_OF_SERVICE);
        for id in placer.pods_on(node).to_vec() {
            self.review_tolerations(id, Time::ZERO);
            if is_written_off && self.control.placer.pod(id).status.terminating && self.is_cut_off(id) {
                self.finish(id);
            }
        }
    }

    /// The pod stays for `least` in any case. A deadline that is set is neither brought forward nor put off.
    pub(super) fn review_tolerations(&mut self, id: PodId, least: Time) {
        let placer = &self.control.placer;
        let (pod, sequence) = (placer.pod(id), placer.sequence(id));
        match placer.node_of(id).filter(|_| pod.is_active()).and_then(|node| least_borne(pod, placer.node(node))) {
            None => _ = self.deadlines.0.remove(&sequence),
            Some((None, _)) if least.is_zero() => self.evict_for_taint(id),
            Some((patience, _)) if !self.deadlines.0.contains_key(&sequence) => {
                let patience = seconds(patience.unwrap_or(0)).max(least);
                self.deadlines.0.insert(sequence, self.clock.now.saturating_add(patience));
                self.set_step(id, patience, Step::Deadline);
            }
            Some(_) => {}
        }
    }

    pub(super) fn meet_deadline(&mut self, id: PodId) {
        if self.deadlines.0.get(&self.control.placer.sequence(id)) == Some(&self.clock.now) {
            self.evict_for_taint(id);
        }
    }

    fn evict_for_taint(&mut self, id: PodId) {
        let placer = &self.control.placer;
        self.deadlines.0.remove(&placer.sequence(id));
        let node = placer.node_of(id).filter(|_| placer.pod(id).is_active());
        let why = match node.and_then(|node| least_borne(placer.pod(id), placer.node(node))) {
            Some(_) if self.settings.is_hurried => Default::default(),
            Some((None, taint)) => arcstr::format!("it does not tolerate the taint {taint}"),
            Some((Some(seconds), taint)) => arcstr::format!("it tolerates the taint {taint} for {seconds} s"),
            None => return,
        };
        self.evict(id, Cause::eviction("Taint", None), why);
    }
}

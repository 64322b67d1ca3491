//! Every step with no time between: what the cluster comes to.

use super::live::{Control, Policy};
use super::owners::desired_replicas;
use super::queue::skip_message;
use super::record::{PodRecord, Rollout, Status, WorkloadRecord};
use super::world::World;
use crate::error::Result;
use crate::model::{Claim, ClaimOrigin, Key, VolumeSource};
use crate::runtime::Runtime;
use crate::schedule::{Explanation, Outcome, Skip};

#[derive(Clone, Default)]
pub struct PlaceOptions {
    pub strict: bool,
    /// A pod whose last attempt is to be explained.
    pub explain: Option<Key>,
}

pub struct Placement {
    pub world: World,
    pub ok: bool,
    /// In input order.
    pub pods: Vec<PodRecord>,
    pub workloads: Vec<WorkloadRecord>,
    pub explanation: Option<Explanation>,
}

pub fn place(world: World, options: &PlaceOptions, runtime: &Runtime) -> Result<Placement> {
    let mut control = Control::owning(world, runtime);
    control.policy = Policy { strict: options.strict, replaces_victims: false, ..Policy::default() };
    control.watch = options.explain.clone();
    control.settle()?;
    control.into_placement()
}

impl Control {
    /// All that has happened to a cluster that has settled.
    pub fn into_placement(mut self) -> Result<Placement> {
        self.withdraw_followers();
        let mut pods = self.take_log();
        let unplaced = self.unplaced()?;
        let watched = self.watch.as_ref().and_then(|key| self.placer.find_pod(&key.namespace, &key.name));
        if let Some(record) = unplaced.iter().find(|it| it.status == Status::Unschedulable && it.id() == watched) {
            self.explanation = Some(self.placer.explain(&record.pod(&self.placer).clone()));
        }
        let workloads = self.workload_records(&unplaced);
        pods.extend(unplaced);
        if !pods.is_sorted_by_key(|record| record.sequence) {
            pods.sort_by_key(|record| record.sequence);
        }
        let ok = !pods.iter().any(|record| record.fails) && !workloads.iter().any(|record| record.fails);
        Ok(Placement { world: self.world(), ok, pods, workloads, explanation: self.explanation })
    }

    /// A StatefulSet's pods are queued together, but those behind one that found no node would never have been created.
    pub(super) fn withdraw_followers(&mut self) {
        let is_follower = |it: &mut super::queue::Waiting| it.outcome == Some(Outcome::Skipped(Skip::Predecessor));
        for waiting in self.state.waiting.extract_if(.., is_follower).collect::<Vec<_>>() {
            let pod = self.placer.remove_pod(waiting.id);
            self.admission.release(&pod);
            self.drop_ephemeral_claims(&pod);
            for volume in &pod.spec().volumes {
                let VolumeSource::Claim(name) = &volume.source else { continue };
                let key = Key::new(pod.namespace(), name);
                let is_unused = |it: &Claim| {
                    it.origin == ClaimOrigin::Generated && it.selected_node.is_none() && it.volume_name.is_none()
                };
                if self.placer.get::<Claim>(&key).is_some_and(|claim| is_unused(claim)) {
                    self.drop_claim(&key);
                }
            }
            let (track, message) = (self.track_of_pod(&pod), skip_message(Skip::Predecessor, &pod));
            let refused = track.map_or(&mut self.state.refused, |track| &mut self.state.tracks[track].refused);
            refused.push(PodRecord::absent(pod, waiting.sequence, Status::Skipped, message, waiting.standing));
        }
    }

    /// Each workload that was reconciled, given the pods that are `unplaced`.
    pub fn workload_records(&self, unplaced: &[PodRecord]) -> Vec<WorkloadRecord> {
        let mut causes = vec![None; self.state.tracks.len()];
        if self.state.tracks.iter().any(|track| track.stall.is_some()) {
            for record in unplaced.iter().rev() {
                self.track_of_pod(record.pod(&self.placer)).into_iter().for_each(|track| causes[track] = Some(record));
            }
        }
        let records = self.state.tracks.iter().zip(causes).filter_map(|(track, cause)| {
            let workload = self.placer.workload(&track.key)?;
            let stall = track.stall.as_ref().map(|stall| match cause.and_then(|it| Some((it, it.message.as_ref()?))) {
                Some((record, why)) => {
                    arcstr::format!("pod {} is {}: {why}", record.pod(&self.placer).name, record.status.name())
                }
                None => stall.clone(),
            });
            Some(WorkloadRecord {
                key: track.key.clone(),
                desired: desired_replicas(&self.placer, workload),
                fails: stall.is_some() && (track.changed || !workload.exists || self.policy.strict),
                rollout: track.rolls.then(|| stall.map_or(Rollout::Complete, Rollout::Stalled)),
            })
        });
        records.collect()
    }
}

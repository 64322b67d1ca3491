//! Deployments, which keep their pods through a ReplicaSet for each template.

use std::sync::Arc;

use super::{Progress, REPLACED, SCALED_DOWN};
use crate::cluster::PodId;
use crate::control::live::Control;
use crate::control::owners::{active_pods, children, replicas_of};
use crate::control::{partial, revision};
use crate::error::Result;
use crate::model::{DeploymentDetails, Timestamp, Workload, WorkloadKind};

/// A ReplicaSet and its active pods.
type Set = (Arc<Workload>, Vec<PodId>);

impl Control {
    pub(super) fn sync_deployment(
        &mut self,
        track: usize,
        workload: &Workload,
        details: &DeploymentDetails,
    ) -> Result<Progress> {
        let desired = replicas_of(&self.placer, workload);
        let (current, old) = self.sets_of(track, workload);
        let [new_pods, old_pods] =
            [&current, &old].map(|sets| sets.iter().flat_map(|(_, pods)| pods.clone()).collect::<Vec<_>>());
        let all = [&new_pods[..], &old_pods].concat();
        let rolls = !old_pods.is_empty();
        if details.paused {
            // It still scales, with whatever template it ran last.
            self.remove_surplus(&all, &all, all.len().saturating_sub(desired as usize), &SCALED_DOWN);
            if let Some((set, _)) = current.iter().chain(&old).max_by_key(|(_, pods)| !pods.is_empty()) {
                self.add_replicas(track, workload, set, &all, desired)?;
            }
            return Ok(Progress {
                rolls,
                unfinished: rolls.then(|| "the Deployment is paused".into()),
                goes_on: false,
            });
        }
        self.remove_surplus(&new_pods, &all, new_pods.len().saturating_sub(desired as usize), &SCALED_DOWN);

        let limits =
            details.rolling.map(|it| (it.max_surge.rounded_up(desired), it.max_unavailable.rounded_down(desired)));
        let is_leaving = |(set, _): &Set| {
            self.placer.pods_of_workload(&set.key).iter().any(|id| self.placer.pod(*id).status.terminating)
        };
        let target = match limits {
            Some((surge, _)) => desired.min(desired.saturating_add(surge).saturating_sub(old_pods.len() as u32)),
            None if rolls || (self.policy.timed && old.iter().any(is_leaving)) => 0,
            None => desired,
        };
        let before = self.placer.next_sequence();
        if target as usize > new_pods.len() {
            let set = current.last().map_or_else(|| self.create_set(workload), |(set, _)| set.clone());
            if let Some((set, pods)) = old.iter().find(|(_, pods)| !pods.is_empty()) {
                self.check_sidecars(set, pods.first());
            }
            self.add_replicas(track, workload, &set, &new_pods, target)?;
        }
        let available =
            new_pods.iter().filter(|id| self.placer.get_pod(**id).is_some() && self.is_available(**id)).count();
        if !rolls {
            let is_whole = available >= desired as usize || (!self.state.tracks[track].rolls && target == desired);
            return Ok(if is_whole { Progress::default() } else { Progress::awaiting(false, false) });
        }
        // New pods meet the scheduler while the old ones are still there.
        if self.placer.next_sequence() > before || new_pods.len() > desired as usize {
            return Ok(Progress::awaiting(true, true));
        }
        let least = match limits {
            Some((0, 0)) => desired.saturating_sub(1),
            Some((_, unavailable)) => desired.saturating_sub(unavailable),
            None => 0,
        };
        let spare = (old_pods.len() + available).saturating_sub(least as usize);
        self.scale_down(&old, &all, spare.min(old_pods.len()));
        Ok(Progress::awaiting(true, spare > 0))
    }

    /// Removes so many old pods: those that are not available anyway, and then the oldest sets' first.
    fn scale_down(&mut self, old: &[Set], all: &[PodId], mut count: usize) {
        let mut shares = vec![0; old.len()];
        for takes_healthy in [false, true] {
            for ((_, pods), share) in old.iter().zip(&mut shares) {
                let more = count.min(pods.iter().filter(|id| self.is_available(**id) == takes_healthy).count());
                (*share, count) = (*share + more, count - more);
            }
        }
        for ((_, pods), share) in old.iter().zip(shares) {
            let related: Vec<_> = all.iter().copied().filter(|id| self.placer.get_pod(*id).is_some()).collect();
            self.remove_surplus(pods, &related, share, &REPLACED);
        }
    }

    /// Those of its template, and the others. Each list has the oldest first.
    fn sets_of(&self, track: usize, workload: &Workload) -> (Vec<Set>, Vec<Set>) {
        let mut sets = children(&self.placer, &workload.key);
        sets.sort_by_key(|set| set.created.unwrap_or(Timestamp::MAX));
        let sets = sets.into_iter().map(|set| (set.clone(), active_pods(&self.placer, &set.key).collect()));
        let (current, old): (Vec<Set>, _) =
            sets.partition(|(set, _)| revision::same_template(&set.template, &workload.template));
        // A live Deployment that the input has not changed is not rolled out, whatever its ReplicaSets look like.
        let track = &self.state.tracks[track];
        let is_at_rest = current.is_empty() && workload.exists && !track.changed && !track.rolls;
        if is_at_rest { (old, current) } else { (current, old) }
    }

    fn create_set(&mut self, deployment: &Workload) -> Arc<Workload> {
        let key = &deployment.key;
        let names = (0..)
            .map(|salt| revision::salted(&deployment.template, salt))
            .map(|hash| (arcstr::format!("{}-{hash}", key.name), hash));
        let mut free = names
            .filter(|(name, _)| self.placer.find_workload(&key.namespace, WorkloadKind::ReplicaSet, name).is_none());
        let (name, hash) = free.next().expect("there is no end of names");
        let set = Arc::new(partial::replica_set(deployment, name, Some(hash)));
        self.placer.store(set.clone());
        set
    }
}

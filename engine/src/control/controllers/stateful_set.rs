//! StatefulSets: numbered pods with claims of their own, made and replaced in order.

use std::collections::BTreeMap;
use std::sync::Arc;

use arcstr::literal;

use super::{Progress, REPLACED, SCALED_DOWN, owned_template};
use crate::cluster::PodId;
use crate::control::live::Control;
use crate::control::owners::replicas_of;
use crate::control::record::{Standing, Status};
use crate::control::{revision, skip_message};
use crate::error::Result;
use crate::model::{Pod, PodTemplate, StatefulSetDetails, Text, Volume, VolumeSource, Workload};
use crate::schedule::Skip;

/// What the pods before an ordinal mean for it, when pods are made in order.
#[derive(Clone, Copy)]
enum Way {
    Clear,
    /// It may be tried once this pod is placed.
    Behind(PodId, Standing),
    Blocked(Standing),
}

impl Control {
    pub(super) fn sync_stateful_set(
        &mut self,
        track: usize,
        workload: &Workload,
        details: &StatefulSetDetails,
    ) -> Result<Progress> {
        let wanted = details.first_ordinal..details.first_ordinal.saturating_add(replicas_of(&self.placer, workload));
        let mut pods = BTreeMap::new();
        for id in self.placer.pods_of_workload(&workload.key) {
            let pod = self.placer.pod(id);
            let ordinal = pod.name.rsplit_once('-').and_then(|(_, number)| number.parse::<u32>().ok());
            match ordinal {
                // With no time passing, a pod that is on its way out is as good as gone.
                _ if pod.status.phase.is_finished() || (pod.status.terminating && !self.policy.timed) => {
                    _ = self.finish(id)
                }
                Some(ordinal) => _ = pods.insert(ordinal, id),
                // A pod under another name stands for the lowest ordinal that is free.
                None => pods.extend((wanted.start..).find(|at| !pods.contains_key(at)).map(|at| (at, id))),
            }
        }
        let current = revision::Current::new(details.revision.as_ref(), &workload.template);
        let is_outdated = |control: &Self, ordinal: u32, id: PodId| {
            wanted.contains(&ordinal)
                && ordinal - wanted.start >= details.partition
                && current.outdates(control.placer.pod(id))
        };
        let mut rolls = pods.iter().any(|(ordinal, id)| is_outdated(self, *ordinal, *id));
        if rolls && details.on_delete {
            self.warn_of_on_delete(workload);
            rolls = false;
        }

        let is_whole = self.fill_ordinals(track, workload, details, wanted.clone(), &pods)?;
        if !is_whole && !details.parallel {
            let has_more = rolls
                || self.policy.timed
                || self.state.tracks[track].rolls
                || pods.keys().any(|at| !wanted.contains(at));
            return Ok(if has_more { Progress::awaiting(rolls, false) } else { Progress::default() });
        }
        let surplus: Vec<_> =
            pods.iter().rev().filter(|(ordinal, _)| !wanted.contains(ordinal)).map(|(_, id)| *id).collect();
        let is_stepwise = self.policy.timed && !details.parallel && !surplus.is_empty();
        for id in surplus.iter().take(if is_stepwise { 1 } else { usize::MAX }) {
            if self.placer.pod(*id).is_active() {
                self.retire(*id, SCALED_DOWN);
            }
        }
        if is_stepwise {
            return Ok(Progress::awaiting(rolls, self.placer.get_pod(surplus[0]).is_none()));
        }
        if !rolls {
            return Ok(if is_whole || !self.state.tracks[track].rolls {
                Progress::default()
            } else {
                Progress::awaiting(false, false)
            });
        }
        // From the highest ordinal down, each once those above it are back.
        for ordinal in wanted.clone().rev() {
            match pods.get(&ordinal) {
                Some(id) if is_outdated(self, ordinal, *id) && self.placer.pod(*id).is_active() => {
                    self.retire(*id, REPLACED);
                    return Ok(Progress::awaiting(true, true));
                }
                Some(id) if self.is_available(*id) => {}
                _ => break,
            }
        }
        Ok(Progress::awaiting(true, false))
    }

    /// Creates the pods that it lacks, as far as it may. Says whether all were there and available already.
    fn fill_ordinals(
        &mut self,
        track: usize,
        workload: &Workload,
        details: &StatefulSetDetails,
        wanted: std::ops::Range<u32>,
        pods: &BTreeMap<u32, PodId>,
    ) -> Result<bool> {
        let (mut way, mut is_whole, mut shared) = (Way::Clear, true, None);
        for ordinal in wanted {
            let (id, standing) = match (pods.get(&ordinal), way) {
                (Some(id), _) if self.is_available(*id) => continue,
                (Some(id), _) => (Some(*id), self.standing_of(track, *id)),
                (None, _) => {
                    let shared = shared.get_or_insert_with(|| {
                        self.check_sidecars(
                            workload,
                            pods.values().next().filter(|_| !self.state.tracks[track].changed),
                        );
                        let revision = details.revision.clone().unwrap_or_else(|| revision::of(&workload.template));
                        owned_template(workload, [(revision::LABEL, revision)])
                    });
                    self.create_ordinal(track, workload, details, (shared, ordinal), way)?
                }
            };
            is_whole = false;
            way = match (way, id) {
                _ if details.parallel => Way::Clear,
                (Way::Blocked(standing), _) => Way::Blocked(standing),
                (_, Some(id)) if !self.policy.timed && self.placer.pod(id).is_pending() => Way::Behind(id, standing),
                (_, Some(id)) if self.is_available(id) => way,
                _ => Way::Blocked(standing),
            };
        }
        Ok(is_whole)
    }

    fn standing_of(&self, track: usize, id: PodId) -> Standing {
        let is_ours = self.placer.sequence(id) >= self.first_sequence || self.placer.pod(id).status.repacked;
        if is_ours { Standing::default() } else { self.earlier_standing(self.state.tracks[track].changed) }
    }

    fn create_ordinal(
        &mut self,
        track: usize,
        workload: &Workload,
        details: &StatefulSetDetails,
        (shared, ordinal): (&PodTemplate, u32),
        way: Way,
    ) -> Result<(Option<PodId>, Standing)> {
        let name = arcstr::format!("{}-{ordinal}", workload.key.name);
        let claims: Vec<Text> =
            details.claim_templates.iter().map(|claim| arcstr::format!("{}-{name}", claim.name)).collect();
        let labels = [
            (literal!("statefulset.kubernetes.io/pod-name"), name.clone()),
            (literal!("apps.kubernetes.io/pod-index"), itoa::Buffer::new().format(ordinal).into()),
        ];
        let mut template = PodTemplate { labels: shared.labels.with(labels), ..shared.clone() };
        if !claims.is_empty() {
            let own = details.claim_templates.iter().zip(&claims);
            let own =
                own.map(|(it, claim)| Volume { name: it.name.clone(), source: VolumeSource::Claim(claim.clone()) });
            let kept = shared
                .spec
                .volumes
                .iter()
                .filter(|volume| details.claim_templates.iter().all(|it| it.name != volume.name));
            template.spec.volumes = own.chain(kept.cloned()).collect();
        }
        let pod = Pod::ready(name.as_str(), Arc::new(template));
        let (after, standing) = match way {
            Way::Clear => (None, Standing::default()),
            Way::Behind(id, standing) => (Some((id, standing)), standing),
            Way::Blocked(standing) => {
                let message = skip_message(Skip::Predecessor, &pod);
                self.refuse(track, pod, Status::Skipped, message, standing);
                return Ok((None, standing));
            }
        };
        for (template, claim) in details.claim_templates.iter().zip(claims) {
            if let Err(why) = self.create_claim(template, &workload.key.namespace, claim, None) {
                self.refuse(track, pod, Status::Rejected, why, standing);
                return Ok((None, standing));
            }
        }
        Ok((self.create(track, workload, pod, after)?, standing))
    }

    pub(super) fn warn_of_on_delete(&mut self, workload: &Workload) {
        self.warnings.raise("on-delete", &workload.key.name, || {
            format!("{} has the OnDelete strategy, so its pods keep their old template", workload.key)
        });
    }
}

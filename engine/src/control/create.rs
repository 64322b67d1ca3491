//! New pods, from admission to the queue.

use std::sync::Arc;

use super::live::{Control, Track};
use super::owners::is_stateful;
use super::queue::Waiting;
use super::record::{PodRecord, Standing, Status};
use crate::admission::Mode;
use crate::cluster::{PodId, Vacancy};
use crate::error::Result;
use crate::model::*;
use crate::rules::volumes;

/// Replicas are named and stored so many at a time, which lets the cache misses of the name index overlap.
const BATCH: usize = 64;

impl Control {
    /// Admits a pending pod of the input, unless the API server has it already, and queues it.
    #[inline]
    pub(super) fn take_in_pod(&mut self, id: PodId, sequence: u64) {
        if !self.placer.holds(id, sequence) {
            return;
        }
        let pod = self.placer.pod(id);
        if pod.status.exists {
            let is_changed = self.track_of_pod(pod).is_some_and(|track| self.state.tracks[track].changed);
            let standing = self.earlier_standing(is_changed);
            return self.enqueue(id, sequence, if pod.status.repacked { Standing::default() } else { standing }, None);
        }
        let verdict = self.admission.template(&self.placer, &pod.template, Mode::New);
        match verdict.and_then(|template| self.admission.charge(&self.placer, &template).map(|()| template)) {
            Ok(template) => {
                self.placer.admit_pod(id, template);
                self.enqueue(id, sequence, Standing::default(), None);
            }
            Err(rejection) => {
                let pod = self.placer.remove_pod(id);
                let message = rejection.message(&pod.name);
                self.state.refused.push(PodRecord::absent(
                    pod,
                    sequence,
                    Status::Rejected,
                    message,
                    Standing::default(),
                ));
            }
        }
    }

    /// That of a pod which was pending before.
    pub(super) fn earlier_standing(&self, is_changed: bool) -> Standing {
        Standing { preexisting: true, excused: !is_changed && !self.policy.strict }
    }

    /// A written claim that is refused never exists, and its pods then say that it is not found.
    pub(super) fn admit_claim(&mut self, key: &Key) {
        let Some(claim) = self.placer.get::<Claim>(key).filter(|claim| !claim.exists) else { return };
        match self.admission.claim(&self.placer, Claim::clone(claim)) {
            Ok(claim) => self.placer.store(Arc::new(Claim { refused: false, ..claim })),
            Err(rejection) => {
                let refused = Claim { refused: true, ..Claim::clone(claim) };
                self.placer.store(Arc::new(refused));
                self.warnings.raise("rejected-claim", &key.name, || rejection.message(&key.name).to_string());
            }
        }
    }

    /// Makes a claim from its template, unless there is one of that name. The error is why it was refused.
    pub(super) fn create_claim(
        &mut self,
        template: &Claim,
        namespace: &Text,
        name: Text,
        pod: Option<Text>,
    ) -> Result<(), Text> {
        if self.placer.find::<Claim>(namespace, &name).is_none() {
            let claim = Claim { namespace: namespace.clone(), name: name.clone(), owner_pod: pod, ..template.clone() };
            let claim = self.admission.claim(&self.placer, claim).map_err(|rejection| rejection.message(&name))?;
            self.placer.store(Arc::new(claim));
        }
        Ok(())
    }

    pub(super) fn drop_ephemeral_claims(&mut self, pod: &Pod) {
        for (name, _) in ephemeral_claims(pod) {
            let key = Key::new(pod.namespace(), &name);
            if self.placer.get::<Claim>(&key).is_some_and(|claim| claim.owner_pod.as_deref() == Some(&pod.name)) {
                self.drop_claim(&key);
            }
        }
    }

    pub(super) fn drop_claim(&mut self, key: &Key) {
        self.placer.remove::<Claim>(key).into_iter().for_each(|claim| self.admission.release_claim(&claim));
    }

    /// Creates `count` replicas of a template, named by their workload and a number.
    pub(super) fn create_replicas(
        &mut self,
        track: usize,
        workload: &Workload,
        template: &Arc<PodTemplate>,
        count: u32,
    ) -> Result<()> {
        let admitted = self.admission.template(&self.placer, template, Mode::New).ok();
        let is_plain = workload.node_name.is_none() && template.spec.outside_volumes() == 0;
        let shared = &mut self.state.tracks[track].template;
        if *shared != admitted {
            *shared = admitted;
        }
        let like = shared.clone().filter(|_| is_plain).map(|template| self.newborn(workload, Pod::new("", template)));
        let mut names = Vec::with_capacity(BATCH.min(count as usize));
        for made in (0..count as usize).step_by(BATCH) {
            if made % (BATCH << 10) == BATCH << 9 {
                self.runtime.progress("creating pods", made, count as usize)?;
            }
            self.name_replicas(track, &template.namespace, BATCH.min(count as usize - made), &mut names);
            if let Some(like) = &like {
                self.create_alike(like, &mut names)?;
            }
            for (name, _) in names.drain(..) {
                self.create(track, workload, Pod::ready(name, template.clone()), None)?;
            }
        }
        Ok(())
    }

    fn name_replicas(&mut self, track: usize, namespace: &Text, count: usize, names: &mut Vec<(PodName, Vacancy)>) {
        let Track { key, next_name, .. } = &self.state.tracks[track];
        let (mut stem, mut number, mut digits) = (PodName::new(&key.name), *next_name, itoa::Buffer::new());
        stem.push('-');
        while names.len() < count {
            let mut name = stem.clone();
            name.push_str(digits.format(number));
            number += 1;
            names.extend(self.vacancy(namespace, &name).map(|vacancy| (name, vacancy)));
        }
        self.state.tracks[track].next_name = number;
    }

    /// Takes from `names` as many as the quotas allow, and queues a copy of an admitted pod under each.
    fn create_alike(&mut self, like: &Pod, names: &mut Vec<(PodName, Vacancy)>) -> Result<()> {
        let charged =
            (0..names.len()).take_while(|_| self.admission.charge(&self.placer, &like.template).is_ok()).count();
        let waiting = &mut self.state.waiting;
        self.placer
            .add_replicas(like, names.drain(..charged), |id, sequence| waiting.push(Waiting::new(id, sequence)))?;
        self.state.is_stirred = true;
        Ok(())
    }

    #[inline(always)]
    fn vacancy(&self, namespace: &Text, name: &PodName) -> Option<Vacancy> {
        let retired = &self.state.retired;
        self.placer
            .vacancy(namespace, name)
            .filter(|_| retired.is_empty() || !retired.contains(&(namespace.clone(), name.clone())))
    }

    /// Admits and queues a workload's pod, or notes its refusal. `after` is a pod that must be placed first.
    pub(super) fn create(
        &mut self,
        track: usize,
        workload: &Workload,
        mut pod: Pod,
        after: Option<(PodId, Standing)>,
    ) -> Result<Option<PodId>> {
        let standing = after.map_or_else(Standing::default, |(_, standing)| standing);
        let Some(vacancy) = self.placer.vacancy(pod.namespace(), &pod.name) else {
            let message = arcstr::format!("pods \"{}\" already exists", pod.name);
            self.refuse(track, pod, Status::Rejected, message, standing);
            return Ok(None);
        };
        let verdict = self.admission.template(&self.placer, &pod.template, Mode::New).and_then(|template| {
            pod.template = template;
            self.admission.charge(&self.placer, &pod.template)
        });
        if let Err(rejection) = verdict {
            let message = rejection.message(&pod.name);
            self.refuse(track, pod, Status::Rejected, message, standing);
            return Ok(None);
        }
        let (sequence, pod) = (self.placer.next_sequence(), self.newborn(workload, pod));
        let id = self.placer.add_pod(vacancy, pod)?;
        // Even a pod that names its node may be what another's affinity waits for.
        self.state.is_stirred = true;
        match workload.node_name {
            Some(_) => self.note_placed(id, sequence, standing),
            None => self.enqueue(id, sequence, standing, after.map(|(id, _)| id)),
        }
        Ok(Some(id))
    }

    /// A workload's pod as it is once admitted.
    fn newborn(&self, workload: &Workload, mut pod: Pod) -> Pod {
        (pod.status.exists, pod.status.ready) = (true, !self.policy.timed);
        (pod.node, pod.status.lifetime) = (workload.node_name.clone(), workload.lifetime.clone());
        pod
    }

    /// Notes a pod that a workload wants and cannot create.
    pub(super) fn refuse(&mut self, track: usize, pod: Pod, status: Status, message: Text, standing: Standing) {
        if status == Status::Rejected {
            self.state.over_quota.entry(pod.namespace().clone()).or_default().insert(track);
        }
        let record = PodRecord::absent(pod, self.placer.next_sequence(), status, message, standing);
        self.state.tracks[track].refused.push(record);
    }

    /// Stands in for a controller that the input lacks, whose pod was admitted once and would be again.
    pub(super) fn create_copy(&mut self, original: Pod) -> Result<()> {
        let stem = original.owner().map_or(&*original.name, |owner| &owner.name);
        let mut numbered = (0_u32..).map(|number| compact_str::format_compact!("{stem}-{number}"));
        let fresh =
            (!is_stateful(&original)).then(|| numbered.find(|name| self.vacancy(original.namespace(), name).is_some()));
        let mut pod = Pod::new(fresh.flatten().unwrap_or(original.name.clone()), original.template.clone());
        (pod.status.exists, pod.status.ready) = (true, !self.policy.timed);
        let sequence = self.placer.next_sequence();
        if let Err(rejection) = self.admission.charge(&self.placer, &pod.template) {
            let message = rejection.message(&pod.name);
            self.state.refused.push(PodRecord::absent(pod, sequence, Status::Rejected, message, Standing::default()));
        } else if let Some(vacancy) = self.placer.vacancy(pod.namespace(), &pod.name) {
            let id = self.placer.add_pod(vacancy, pod)?;
            self.enqueue(id, sequence, Standing::default(), None);
        }
        Ok(())
    }

    /// Takes a pod off its node, to be placed again under the same name.
    pub fn requeue(&mut self, id: PodId) {
        self.placer.unbind(id);
        self.stir();
        self.enqueue(id, self.placer.sequence(id), Standing::default(), None);
    }

    #[inline]
    fn enqueue(&mut self, id: PodId, sequence: u64, standing: Standing, after: Option<PodId>) {
        if !self.placer.pod(id).spec().volumes.is_empty() {
            self.prepare_volumes(&self.placer.pod(id).clone());
        }
        self.state.waiting.push(Waiting { after, standing, ..Waiting::new(id, sequence) });
        self.state.is_stirred = true;
    }

    fn prepare_volumes(&mut self, pod: &Pod) {
        for (name, template) in ephemeral_claims(pod) {
            if let Err(why) = self.create_claim(template, pod.namespace(), name.clone(), Some(pod.name.as_str().into()))
            {
                self.warnings.raise("rejected-claim", &name, || why.to_string());
            }
        }
        volumes::warn(&self.placer, pod, &mut self.warnings);
    }
}

fn ephemeral_claims(pod: &Pod) -> impl Iterator<Item = (Text, &Claim)> {
    pod.spec().volumes.iter().filter_map(|volume| match &volume.source {
        VolumeSource::Ephemeral(template) => Some((arcstr::format!("{}-{}", pod.name, volume.name), &**template)),
        _ => None,
    })
}

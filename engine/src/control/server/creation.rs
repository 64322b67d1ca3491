//! Creating pods and claims: each is admitted, charged to its quotas, and stored.

use std::sync::Arc;

use super::{ApiServer, Predecessor};
use crate::admission::{Mode, Rejection};
use crate::cluster::{NumberedNames, PodId};
use crate::control::claim_owners::ephemeral_claims;
use crate::control::record::{Origin, PodRecord, Status};
use crate::control::resource_claims;
use crate::error::Result;
use crate::model::*;
use crate::rules::claims;
use crate::schedule::Entry;

impl ApiServer {
    pub(in crate::control) fn admit(&mut self, template: &Arc<PodTemplate>) -> Result<Arc<PodTemplate>, Rejection> {
        self.admission.template(&self.placer, template, Mode::New)
    }

    fn admit_and_charge(&mut self, template: &Arc<PodTemplate>) -> Result<Arc<PodTemplate>, Rejection> {
        self.admit(template).and_then(|template| self.admission.charge(&self.placer, &template).map(|()| template))
    }

    /// Admits and queues a pod of the input that the API server has not seen.
    #[inline]
    pub(in crate::control) fn submit(&mut self, id: PodId, sequence: u64) -> Result<(), PodRecord> {
        if let Some(rules) = self.admission.rules_of_resized(&self.placer, &self.placer.pod(id).template) {
            self.placer.admit_pod(id, rules, |own| Arc::make_mut(own).spec.rules = rules.clone());
        } else {
            match self.admit_and_charge(&self.placer.pod(id).template.clone()) {
                Ok(template) => self.placer.admit_pod(id, &template.spec.rules, |own| *own = template.clone()),
                Err(rejection) => return Err(rejected(self.placer.remove_pod(id), sequence, &rejection, Origin::New)),
            }
        }
        self.enqueue(id, sequence, Origin::New, None);
        Ok(())
    }

    /// Admits and queues a controller's pod.
    pub(in crate::control) fn create_pod(
        &mut self,
        mut pod: Pod,
        after: Predecessor,
    ) -> Result<Result<PodId, PodRecord>> {
        let (sequence, origin) = (self.placer.next_sequence(), after.map_or(Origin::New, |(_, origin)| origin));
        let Some(vacancy) = self.placer.vacancy(pod.namespace(), &pod.name) else {
            let message = arcstr::format!("pods \"{}\" already exists", pod.name);
            return Ok(Err(PodRecord::absent(pod, sequence, Status::Rejected, message, origin)));
        };
        if let Some(membership) = pod.rules().gang.as_ref().filter(|it| it.per_ordinal) {
            pod.template = Arc::new(pod.template.in_gang(membership.of_pod(&pod.name)));
        }
        if !self.admission.next_ordinal(&self.placer, &mut pod.template) {
            match self.admit_and_charge(&pod.template) {
                Ok(template) => pod.template = template,
                Err(rejection) => return Ok(Err(rejected(pod, sequence, &rejection, origin))),
            }
        }
        let id = self.placer.add_pod(vacancy, pod)?;
        if self.placer.pod(id).node.is_some() {
            self.note_placed(id, sequence, origin);
        } else {
            self.enqueue(id, sequence, origin, after.map(|(id, _)| id));
        }
        Ok(Ok(id))
    }

    /// Queues a copy of an admitted pod under as many of the free `names` as the quotas allow, and keeps the others.
    pub(in crate::control) fn create_alike(&mut self, like: &Pod, names: &mut NumberedNames) -> Result<()> {
        let all = names.numbers.clone();
        names.truncate(self.admission.charge_replicas(&self.placer, &like.template, all.len()));
        let add = |pod, sequence| {
            self.session.queue.add(Entry { pod, sequence, after: None, note: Origin::New });
            self.informer.touch(pod);
        };
        if !names.numbers.is_empty() {
            self.placer.add_replicas(like, names, add)?;
        }
        names.numbers = names.numbers.end..all.end;
        Ok(())
    }

    /// Stands in for a controller that the input lacks, whose pod was admitted once.
    pub(in crate::control) fn create_copy(
        &mut self,
        name: PodName,
        template: Arc<PodTemplate>,
    ) -> Result<Option<PodRecord>> {
        let (mut pod, sequence) = (Pod::new(name, template), self.placer.next_sequence());
        (pod.status.exists, pod.status.ready) = (true, !self.policy.timed);
        let admitted = self.admission.copy(&self.placer, pod.template.clone());
        match admitted.and_then(|template| self.admission.charge(&self.placer, &template).map(|()| template)) {
            Ok(template) => pod.template = template,
            Err(rejection) => return Ok(Some(rejected(pod, sequence, &rejection, Origin::New))),
        }
        if let Some(vacancy) = self.placer.vacancy(pod.namespace(), &pod.name) {
            let id = self.placer.add_pod(vacancy, pod)?;
            self.enqueue(id, sequence, Origin::New, None);
        }
        Ok(None)
    }

    /// False if a pod has this name, or has had it.
    pub(in crate::control) fn is_unused(&self, namespace: &Text, name: &PodName) -> bool {
        self.placer.find_pod(namespace, name).is_none() && !self.was_used(namespace, name)
    }

    /// How many of the names are unused before the first that is not.
    pub(in crate::control) fn unused_names(&self, namespace: &Text, names: &NumberedNames) -> usize {
        let vacant = self.placer.vacant_names(names);
        let used = || names.iter().take(vacant).position(|name| self.was_used(namespace, &name));
        (!self.session.used_names.is_empty()).then(used).flatten().unwrap_or(vacant)
    }

    fn was_used(&self, namespace: &Text, name: &PodName) -> bool {
        let used = &self.session.used_names;
        !used.is_empty() && used.contains(&(namespace.clone(), name.clone()))
    }

    /// A written claim that is refused never exists, and its pods then say that it is not found.
    pub(in crate::control) fn admit_claim(&mut self, key: &Key) {
        let Some(claim) = self.placer.get::<Claim>(key).filter(|claim| !claim.exists) else { return };
        match self.admission.claim(&self.placer, Claim::clone(claim), ClaimOrigin::Written) {
            Ok(claim) => self.placer.store(Arc::new(Claim { refused: false, ..claim })),
            Err(rejection) => {
                let refused = Claim { refused: true, ..Claim::clone(claim) };
                self.placer.store(Arc::new(refused));
                self.warnings.raise("rejected-claim", &key.name, || rejection.message(&key.name).to_string());
            }
        }
    }

    /// Creates a claim, unless there is one of that name. The error is why it was refused.
    pub(in crate::control) fn create_claim(&mut self, claim: Claim) -> Result<(), Text> {
        if self.placer.find::<Claim>(&claim.namespace, &claim.name).is_none() {
            let name = claim.name.clone();
            let admitted = self.admission.claim(&self.placer, claim, ClaimOrigin::Generated);
            self.placer.store(Arc::new(admitted.map_err(|rejection| rejection.message(&name))?));
        }
        Ok(())
    }

    #[inline]
    pub(in crate::control) fn enqueue(&mut self, id: PodId, sequence: u64, origin: Origin, after: Option<PodId>) {
        if !self.placer.pod(id).spec().volumes.is_empty() {
            self.prepare_volumes(id);
        }
        if !self.placer.pod(id).rules().resource_claims.is_empty() {
            resource_claims::warn(&self.placer, self.placer.pod(id), &mut self.warnings);
            resource_claims::create(&mut self.placer, &mut self.admission, id);
        }
        self.session.queue.add(Entry { pod: id, sequence, after, note: origin });
    }

    fn prepare_volumes(&mut self, id: PodId) {
        let pod = self.placer.pod(id);
        let own = |(name, template): (Text, &Claim)| {
            let (namespace, owner_pod) = (pod.namespace().clone(), Some(pod.name.as_str().into()));
            Claim { namespace, name, owner_pod, ..template.clone() }
        };
        for claim in Vec::from_iter(ephemeral_claims(pod).map(own)) {
            let name = claim.name.clone();
            if let Err(why) = self.create_claim(claim) {
                self.warnings.raise("rejected-claim", &name, || why.to_string());
            }
        }
        claims::warn(&self.placer, self.placer.pod(id), &mut self.warnings);
    }
}

fn rejected(pod: Pod, sequence: u64, rejection: &Rejection, origin: Origin) -> PodRecord {
    let message = rejection.message(&pod.name);
    PodRecord::absent(pod, sequence, Status::Rejected, message, origin)
}

//! The claims that come and go with a pod.

use std::sync::Arc;

use crate::admission::Admission;
use crate::cluster::Draft;
use crate::model::{Claim, Key, PersistentVolume, Pod, Text, VolumeSource};
use crate::rules::claims::claim_name;

/// The name and the template of each.
pub(super) fn ephemeral_claims(pod: &Pod) -> impl Iterator<Item = (Text, &Claim)> {
    pod.spec().volumes.iter().filter_map(|volume| match &volume.source {
        VolumeSource::Ephemeral(template) => Some((claim_name(pod, volume)?, &**template)),
        _ => None,
    })
}

/// Its ephemeral ones, and those that its StatefulSet handed to it on scaling down.
pub(super) fn delete_owned_claims(draft: &mut Draft, admission: &mut Admission, pod: &Pod) {
    for name in pod.spec().volumes.iter().filter_map(|volume| claim_name(pod, volume)) {
        delete_claim_if(draft, admission, pod.namespace(), &name, |claim| {
            claim.owner_pod.as_deref() == Some(&pod.name)
        });
    }
}

pub(super) fn delete_claim_if(
    draft: &mut Draft,
    admission: &mut Admission,
    namespace: &Text,
    name: &Text,
    goes: impl FnOnce(&Claim) -> bool,
) {
    let Some(claim) = draft.find::<Claim>(namespace, name).filter(|claim| goes(claim)).cloned() else { return };
    draft.remove::<Claim>(&Key::new(namespace, name));
    admission.release_claim(&claim);
    // A released volume is never bound again, not even to a new claim of that name.
    if let Some(volume) = claim.volume_name.as_ref().and_then(|name| draft.find::<PersistentVolume>("", name)) {
        draft.store(Arc::new(PersistentVolume { claim: None, available: false, ..PersistentVolume::clone(volume) }));
    }
}

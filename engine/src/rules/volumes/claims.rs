//! Where each of a pod's claims stands, and the PreFilter refusals that follow from that.

use std::sync::Arc;

use arcstr::{format, literal};
use smallvec::SmallVec;

use crate::cluster::Snapshot;
use crate::error::Warnings;
use crate::model::{
    Claim, ClaimOrigin, PersistentVolume, Plugin, Pod, Profile, StorageClass, Text, Volume, VolumeSource,
};

/// One claim as one pod uses it.
pub struct Use<'a> {
    pub claim: &'a Arc<Claim>,
    /// The pod names the claim, as opposed to holding its template.
    pub named: bool,
    pub state: State<'a>,
}

#[derive(Clone, Copy)]
pub enum State<'a> {
    Bound(&'a Arc<PersistentVolume>),
    /// Bound to a volume that does not exist.
    Dangling(&'a Text),
    /// It waits for its first consumer.
    Delayed(&'a Arc<StorageClass>),
    /// It should have been bound at once, and was not.
    Unbound,
    /// The input does not say where its volume is or will be, so it is taken to be available everywhere.
    Unsettled(Gap),
}

#[derive(Clone, Copy)]
pub enum Gap {
    NoVolumes,
    NoClass,
    BindsAtOnce,
}

pub type Uses<'a> = SmallVec<[Use<'a>; 2]>;

/// The pod's claims, or the first refusal of the profile's PreFilters.
pub fn resolve<'a>(snapshot: &'a Snapshot, profile: &Profile, pod: &Pod) -> Result<Uses<'a>, Text> {
    let (mut uses, mut missing, mut unusable) = (Uses::new(), None, None);
    for volume in &pod.spec().volumes {
        let Some(name) = claim_name(pod, volume) else { continue };
        let named = matches!(volume.source, VolumeSource::Claim(_));
        let fault = match snapshot.find::<Claim>(pod.namespace(), &name).filter(|claim| !claim.refused) {
            Some(claim) => {
                uses.push(Use { claim, named, state: state_of(snapshot, claim) });
                fault_of(claim, pod, named)
            }
            None if !named => {
                Some(format!("waiting for ephemeral volume controller to create the persistentvolumeclaim \"{name}\""))
            }
            None if snapshot.was_given::<Claim>() => {
                Some(missing.get_or_insert_with(|| format!("persistentvolumeclaim \"{name}\" not found")).clone())
            }
            None => None,
        };
        unusable = unusable.or(fault);
    }
    let unbound = uses.iter().any(|it| matches!(it.state, State::Unbound));
    let unbound = unbound.then_some(literal!("pod has unbound immediate PersistentVolumeClaims"));
    let dangling = uses.iter().find_map(|it| match it.state {
        State::Dangling(volume) if it.named => Some(format!("persistentvolume \"{volume}\" not found")),
        _ => None,
    });
    let refusal = profile.pre_filters.iter().find_map(|plugin| match plugin {
        Plugin::VolumeRestrictions => missing.as_ref(),
        Plugin::VolumeBinding => unusable.as_ref().or(unbound.as_ref()),
        Plugin::VolumeZone => missing.as_ref().or(dangling.as_ref()),
        _ => None,
    });
    refusal.cloned().map_or(Ok(uses), Err)
}

/// Warns of each claim of a pod that is taken to be available everywhere.
pub fn warn(snapshot: &Snapshot, pod: &Pod, warnings: &mut Warnings) {
    for name in pod.spec().volumes.iter().filter_map(|volume| claim_name(pod, volume)) {
        let cause = match snapshot.find::<Claim>(pod.namespace(), &name).map(|claim| state_of(snapshot, claim)) {
            None if !snapshot.was_given::<Claim>() => "the input has no PersistentVolumeClaims",
            Some(State::Unsettled(Gap::NoVolumes)) => "the input has no PersistentVolumes",
            Some(State::Unsettled(Gap::NoClass)) => "the input lacks its StorageClass",
            Some(State::Unsettled(Gap::BindsAtOnce)) => "its StorageClass binds at once, wherever it chooses",
            _ => continue,
        };
        warnings.raise("unsettled-claim", cause, || {
            std::format!("claim {}/{name} is taken to be available on every node: {cause}", pod.namespace())
        });
    }
}

pub fn claim_name(pod: &Pod, volume: &Volume) -> Option<Text> {
    match &volume.source {
        VolumeSource::Claim(name) => Some(name.clone()),
        VolumeSource::Ephemeral(_) => Some(format!("{}-{}", pod.name, volume.name)),
        VolumeSource::EmptyDir { .. } | VolumeSource::Disk(_) => None,
    }
}

pub fn class_of<'a>(snapshot: &'a Snapshot, claim: &Claim) -> Option<&'a Arc<StorageClass>> {
    snapshot.find("", claim.class.as_ref()?)
}

/// The volumes whose `claimRef` names the claim.
pub fn promised_to<'a>(snapshot: &'a Snapshot, claim: &Claim) -> impl Iterator<Item = &'a Arc<PersistentVolume>> {
    let names_it = |(namespace, name): &(Text, Text)| (namespace, name) == (&claim.namespace, &claim.name);
    let candidates = snapshot.children_of::<PersistentVolume>("", &claim.name);
    candidates.filter(move |volume| volume.claim.as_ref().is_some_and(names_it))
}

fn state_of<'a>(snapshot: &'a Snapshot, claim: &'a Claim) -> State<'a> {
    if let Some(name) = &claim.volume_name {
        return match snapshot.find("", name) {
            Some(volume) => State::Bound(volume),
            None if snapshot.was_given::<PersistentVolume>() => State::Dangling(name),
            None => State::Unsettled(Gap::NoVolumes),
        };
    }
    let class = class_of(snapshot, claim);
    let is_live = claim.exists && claim.origin == ClaimOrigin::Live;
    let names_class = claim.class.as_ref().is_some_and(|name| !name.is_empty());
    match class {
        Some(class) if class.delayed => State::Delayed(class),
        None if is_live && names_class && !snapshot.was_given::<StorageClass>() => State::Unsettled(Gap::NoClass),
        _ if is_live => State::Unbound,
        _ => match promised_to(snapshot, claim).next() {
            Some(volume) => State::Bound(volume),
            None => State::Unsettled(if class.is_some() { Gap::BindsAtOnce } else { Gap::NoClass }),
        },
    }
}

fn fault_of(claim: &Claim, pod: &Pod, named: bool) -> Option<Text> {
    let Claim { namespace, name, .. } = claim;
    if claim.lost {
        let volume = claim.volume_name.as_deref().unwrap_or_default();
        Some(format!("persistentvolumeclaim \"{name}\" bound to non-existent persistentvolume \"{volume}\""))
    } else if claim.terminating {
        Some(format!("persistentvolumeclaim \"{name}\" is being deleted"))
    } else if !named && claim.owner_pod.as_deref() != Some(&pod.name) {
        Some(format!("PVC {namespace}/{name} was not created for pod {} (pod is not owner)", pod.key()))
    } else {
        None
    }
}

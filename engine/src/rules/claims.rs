//! Where each of a pod's claims stands, as the four volume plugins read it.

use std::hash::Hash;
use std::sync::Arc;

use arcstr::format;
use smallvec::SmallVec;

use super::values::{Events, Incoming};
use crate::cluster::{NodeId, PodId, Snapshot, touch};
use crate::error::Warnings;
use crate::model::{
    Claim, ClaimOrigin, CsiNode, Disk, MIGRATED, PersistentVolume, Plugin, Pod, Selector, StorageClass, Text, Volume,
    VolumeSource,
};

/// One claim as one pod uses it.
pub struct Use<'a> {
    pub claim: &'a Arc<Claim>,
    /// The pod names the claim, as opposed to holding its template.
    pub named: bool,
    pub standing: Standing<'a>,
}

#[derive(Clone, Copy)]
pub enum Standing<'a> {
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

/// A pod's claims.
#[derive(Default)]
pub struct Claims<'a> {
    pub uses: SmallVec<[Use<'a>; 2]>,
    /// Why the first that the pod names cannot be found, and why the first cannot be used for any reason.
    pub missing: Option<Text>,
    pub unusable: Option<Text>,
}

impl<'a> Claims<'a> {
    /// `None` if no volume bears on placement.
    #[inline]
    pub fn of(snapshot: &'a Snapshot, pod: &Pod) -> Option<Self> {
        (pod.spec().outside_volumes() > 0).then(|| {
            let mut claims = Self::default();
            pod.spec().volumes.iter().for_each(|volume| claims.add(snapshot, pod, volume));
            claims
        })
    }

    fn add(&mut self, snapshot: &'a Snapshot, pod: &Pod, volume: &Volume) {
        let Some(name) = claim_name(pod, volume) else { return };
        let named = volume.is_named_claim();
        let fault = match snapshot.find::<Claim>(pod.namespace(), &name).filter(|claim| !claim.refused) {
            Some(claim) => {
                self.uses.push(Use { claim, named, standing: standing_of(snapshot, claim) });
                fault_of(claim, pod, named)
            }
            None if !named => {
                Some(format!("waiting for ephemeral volume controller to create the persistentvolumeclaim \"{name}\""))
            }
            None if snapshot.was_given::<Claim>() => {
                Some(self.missing.get_or_insert_with(|| format!("persistentvolumeclaim \"{name}\" not found")).clone())
            }
            None => None,
        };
        self.unusable = self.unusable.take().or(fault);
    }
}

/// The claims of a pod that has them to itself, while none has a volume or a node. The volume plugins say the same to
/// any pod whose claims differ only in their names.
pub struct NewClaims(SmallVec<[Arc<Claim>; 2]>);

impl NewClaims {
    /// `None` if it has any other volume that bears on placement.
    pub fn of(snapshot: &Snapshot, pod: &Pod) -> Option<Self> {
        let mut claims = SmallVec::<[Arc<Claim>; 2]>::new();
        for name in pod.spec().named_claims() {
            let claim = snapshot.find::<Claim>(pod.namespace(), name)?;
            let is_new = (&claim.volume_name, &claim.selected_node, &claim.provisioned_in) == (&None, &None, &None)
                && (snapshot.count::<PersistentVolume>() == 0 || promised_to(snapshot, claim).next().is_none());
            let is_shared = snapshot.is_claim_shared(pod.namespace(), name) || claims.iter().any(|it| it.name == *name);
            claims.push((is_new && !is_shared).then(|| claim.clone())?);
        }
        (claims.len() == pod.spec().outside_volumes()).then_some(Self(claims))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn differ_only_in_name(&self, other: &Self) -> bool {
        self.0.len() == other.0.len()
            && self.0.iter().zip(&other.0).all(|(own, theirs)| own.differs_only_in_name(theirs))
    }

    /// Reads what it will take to reserve the claims of some pods on their nodes, so that the waits for memory overlap.
    pub fn read_ahead(snapshot: &Snapshot, bindings: &[(PodId, NodeId)]) {
        let claims = bindings
            .iter()
            .map(|(id, _)| snapshot.pod(*id))
            .flat_map(|pod| pod.spec().named_claims().map(|name| (pod.namespace().as_str(), name.as_str())));
        snapshot.read_ahead::<Claim>(&Vec::from_iter(claims), |it| it.exists.into());
        let nodes = Vec::from_iter(bindings.iter().map(|(_, node)| snapshot.node(*node)));
        touch(&nodes, |node| node.labels.entries().last().map_or(0, |(key, _)| key.len()));
        let names = Vec::from_iter(nodes.iter().map(|node| ("", node.name.as_str())));
        snapshot.read_ahead::<CsiNode>(&names, |it| it.drivers.len());
    }
}

/// What the volume plugins read of a pod. An ephemeral claim is named after it.
pub fn key(pod: &Pod) -> impl Hash + PartialEq {
    let volumes = &pod.spec().volumes;
    let is_named = volumes.iter().any(|volume| matches!(volume.source, VolumeSource::Ephemeral(_)));
    (!volumes.is_empty()).then(|| (volumes, pod.namespace(), is_named.then_some(&pod.name)))
}

/// Refuses the pod for a fault, if the plugin's PreFilter runs.
pub fn pre_filter(incoming: &Incoming, plugin: Plugin, fault: Option<Text>) -> Result<(), Text> {
    fault.filter(|_| incoming.profile.pre_filters.contains(&plugin)).map_or(Ok(()), Err)
}

/// What changes where a claim stands, or who else uses its volume. Says whether the pod has any volume.
pub fn wakes_on(pod: &Pod, events: &mut Events) -> bool {
    let has_volumes = pod.spec().outside_volumes() > 0;
    if has_volumes {
        let anyone = (None, Selector::default());
        events.pods.extend(Some(anyone).filter(|anyone| !events.pods.contains(anyone)));
        events.object::<Claim>();
        events.object::<PersistentVolume>();
        events.object::<StorageClass>();
    }
    has_volumes
}

pub fn disks_of(pod: &Pod) -> impl Iterator<Item = &Disk> {
    pod.spec().volumes.iter().filter_map(|volume| match &volume.source {
        VolumeSource::Disk(disk) => Some(&**disk),
        _ => None,
    })
}

/// The CSI driver that serves a StorageClass's provisioner.
pub fn driver_of(provisioner: &Text) -> Text {
    let migrated = MIGRATED.into_iter().find(|(_, in_tree, _)| provisioner == in_tree);
    migrated.map_or_else(|| provisioner.clone(), |(.., driver)| driver)
}

/// Warns of each claim of a pod that is taken to be available everywhere.
pub fn warn(snapshot: &Snapshot, pod: &Pod, warnings: &mut Warnings) {
    for name in pod.spec().volumes.iter().filter_map(|volume| claim_name(pod, volume)) {
        let cause = match snapshot.find::<Claim>(pod.namespace(), &name).map(|claim| standing_of(snapshot, claim)) {
            None if !snapshot.was_given::<Claim>() => "the input has no PersistentVolumeClaims",
            Some(Standing::Unsettled(Gap::NoVolumes)) => "the input has no PersistentVolumes",
            Some(Standing::Unsettled(Gap::NoClass)) => "the input lacks its StorageClass",
            Some(Standing::Unsettled(Gap::BindsAtOnce)) => "its StorageClass binds at once, wherever it chooses",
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
        VolumeSource::EmptyDir { .. } | VolumeSource::Disk(_) | VolumeSource::Image(_) => None,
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

fn standing_of<'a>(snapshot: &'a Snapshot, claim: &'a Claim) -> Standing<'a> {
    if let Some(name) = &claim.volume_name {
        return match snapshot.find("", name) {
            Some(volume) => Standing::Bound(volume),
            None if snapshot.was_given::<PersistentVolume>() => Standing::Dangling(name),
            None => Standing::Unsettled(Gap::NoVolumes),
        };
    }
    let class = class_of(snapshot, claim);
    let is_live = claim.exists && claim.origin == ClaimOrigin::Live;
    let names_class = claim.class.as_ref().is_some_and(|name| !name.is_empty());
    match class {
        Some(class) if class.delayed => Standing::Delayed(class),
        None if is_live && names_class && !snapshot.was_given::<StorageClass>() => Standing::Unsettled(Gap::NoClass),
        _ if is_live => Standing::Unbound,
        _ => match promised_to(snapshot, claim).next() {
            Some(volume) => Standing::Bound(volume),
            None => Standing::Unsettled(if class.is_some() { Gap::BindsAtOnce } else { Gap::NoClass }),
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

//! The four volume plugins (§5.7), for claims that the API server already has.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Cycle, Refusal, Trial, Verdict, for_good, for_now};
use crate::model::*;

#[derive(Clone, Default)]
pub struct Storage {
    pub minor: u32,
    claims: BTreeMap<Key, Arc<Claim>>,
    volumes: BTreeMap<Text, Arc<PersistentVolume>>,
    classes: BTreeMap<Text, Arc<StorageClass>>,
    csi_nodes: BTreeMap<Text, Arc<CsiNode>>,
    drivers: BTreeMap<Text, Arc<CsiDriver>>,
    capacities: BTreeMap<Text, Arc<StorageCapacity>>,
    attachments: BTreeMap<Text, Arc<VolumeAttachment>>,
}

const NO_VOLUME: &str = "node(s) didn't find available persistent volumes to bind";

impl Storage {
    pub fn put(&mut self, object: Object) {
        match object {
            Object::Claim(it) => drop(self.claims.insert(Key::new(&it.namespace, &it.name), it)),
            Object::PersistentVolume(it) => drop(self.volumes.insert(it.name.clone(), it)),
            Object::StorageClass(it) => drop(self.classes.insert(it.name.clone(), it)),
            Object::CsiNode(it) => drop(self.csi_nodes.insert(it.name.clone(), it)),
            Object::CsiDriver(it) => drop(self.drivers.insert(it.name.clone(), it)),
            Object::StorageCapacity(it) => drop(self.capacities.insert(it.name.clone(), it)),
            Object::VolumeAttachment(it) => drop(self.attachments.insert(it.name.clone(), it)),
            other => unreachable!("the scheduler does not read {other:?}"),
        }
    }

    /// What the PreFilter of `plugin` has against the pod. With no claims at all, each is taken to be available.
    pub fn rejection(&self, plugin: Plugin, pod: &Pod) -> Option<String> {
        let missing = claim_keys(pod).find(|key| !self.claims.is_empty() && !self.claims.contains_key(key));
        let missing = missing.map(|key| format!("persistentvolumeclaim {:?} not found", key.name));
        let unusable = |Claim { name, volume_name, lost, terminating, .. }: &Claim| match volume_name {
            Some(volume) if *lost => {
                Some(format!("persistentvolumeclaim {name:?} bound to non-existent persistentvolume {volume:?}"))
            }
            _ => terminating.then(|| format!("persistentvolumeclaim {name:?} is being deleted")),
        };
        let is_immediate = |claim| !self.is_delayed(claim) && claim.volume_name.is_none();
        match plugin {
            Plugin::VolumeRestrictions => missing,
            Plugin::VolumeBinding => missing.or_else(|| self.claims_of(pod).find_map(unusable)).or_else(|| {
                self.claims_of(pod).any(is_immediate).then(|| "pod has unbound immediate PersistentVolumeClaims".into())
            }),
            _ => None,
        }
    }

    /// The provisioned claims that no pod holds on their node, each with the labels of the nodes that its volume serves.
    pub fn settled<'a>(&self, pod: &Pod, pods: impl Iterator<Item = &'a Pod> + Clone) -> Vec<(Text, Labels)> {
        let is_shared = |mode: &AccessMode| matches!(mode, AccessMode::ReadWriteMany | AccessMode::ReadOnlyMany);
        let is_free = |claim: &&Claim| {
            let uses = |user: &Pod| claim_keys(user).any(|key| key == Key::new(&claim.namespace, &claim.name));
            claim.access_modes.iter().any(is_shared)
                || !pods.clone().any(|user| uses(user) && user.node == claim.selected_node)
        };
        let delayed = self.claims_of(pod).filter(|claim| self.is_delayed(claim));
        delayed.filter(is_free).filter_map(|claim| Some((claim.name.clone(), claim.provisioned_in.clone()?))).collect()
    }

    pub fn filter_binding(&self, pod: &Pod, node: &Node, settled: &[(Text, Labels)]) -> Verdict {
        let mut reasons = Vec::new();
        let is_inside = |(_, labels): &(Text, Labels)| Selector::from_labels(labels).matches(&node.labels);
        if !self.bound_volumes(pod).all(|volume| reaches(volume, node)) || !settled.iter().all(is_inside) {
            reasons.push(match self.minor {
                33.. => "node(s) didn't match PersistentVolume's node affinity".into(),
                _ => "node(s) had volume node affinity conflict".into(),
            });
        }
        reasons.extend(self.bindings(pod, node, settled).err().map(String::from));
        if reasons.is_empty() { Ok(()) } else { Err(Refusal { reasons, resolvable: false }) }
    }

    /// For each class that is scored, what the delayed claims request and what that is a share of.
    pub fn shares(&self, pod: &Pod, node: &Node, settled: &[(Text, Labels)]) -> Vec<(i64, i64)> {
        let (bindings, mut classes) = (self.bindings(pod, node, settled).unwrap_or_default(), BTreeMap::new());
        for (claim, volume) in bindings.iter().filter_map(|(claim, volume)| Some((claim, volume.as_ref()?))) {
            let (requested, whole) = classes.get(&claim.class).copied().unwrap_or((0, 0));
            classes.insert(&claim.class, (requested + claim.request.units(), whole + volume.capacity.units()));
        }
        let is_tracked = classes.is_empty() && self.drivers.values().any(|driver| driver.storage_capacity);
        for (claim, _) in bindings.iter().filter(|(claim, _)| is_tracked && claim.provisioned_in.is_none()) {
            let pool = self.capacities.values().find(|pool| has_room(pool, claim, node)).unwrap();
            let (requested, _) = classes.get(&claim.class).copied().unwrap_or((0, 0));
            classes.insert(&claim.class, (requested + claim.request.units(), pool.capacity.unwrap().units()));
        }
        classes.into_values().collect()
    }

    /// Binds each delayed claim to its volume, or pins it to the node.
    pub fn reserve(&mut self, pod: &Pod, node: &Node, settled: &[(Text, Labels)]) {
        for (mut claim, volume) in self.bindings(pod, node, settled).unwrap_or_default() {
            if let Some(mut volume) = volume {
                claim.volume_name = Some(volume.name.clone());
                (volume.claim, volume.available) = (Some((claim.namespace.clone(), claim.name.clone())), false);
                self.put(Object::PersistentVolume(volume.into()));
            } else if claim.provisioned_in.is_none() {
                claim.provisioned_in = self.topology(&claim, node);
                claim.selected_node = Some(node.name.clone());
            }
            self.put(Object::Claim(claim.into()));
        }
    }

    /// Each delayed claim with its volume, or with `None` if one is to be provisioned.
    fn bindings(
        &self,
        pod: &Pod,
        node: &Node,
        settled: &[(Text, Labels)],
    ) -> Result<Vec<(Claim, Option<PersistentVolume>)>, &'static str> {
        let mut delayed: Vec<&Claim> = self.claims_of(pod).filter(|claim| self.is_delayed(claim)).collect();
        delayed.retain(|claim| settled.iter().all(|(name, _)| *name != claim.name));
        if delayed.iter().any(|claim| claim.selected_node.as_ref().is_some_and(|selected| *selected != node.name)) {
            return Err(NO_VOLUME);
        }
        delayed.sort_by_key(|claim| claim.selected_node.is_none().then_some(claim.request));
        let mut bindings: Vec<(Claim, Option<PersistentVolume>)> = Vec::new();
        for claim in delayed {
            let taken: Vec<&Text> = bindings.iter().filter_map(|(_, volume)| Some(&volume.as_ref()?.name)).collect();
            let volume = self.volume_for(claim, node, &taken).filter(|_| claim.selected_node.is_none()).cloned();
            if volume.is_none() && claim.provisioned_in.is_none() {
                self.provision(claim, node)?;
            }
            bindings.push((claim.clone(), volume));
        }
        Ok(bindings)
    }

    /// The node's values of the keys that its driver names, or else its zone.
    fn topology(&self, claim: &Claim, node: &Node) -> Option<Labels> {
        let provisioner = &self.class_of(claim)?.provisioner;
        let driver = self.csi_nodes.get(&node.name).and_then(|it| it.drivers.iter().find(|it| it.name == *provisioner));
        let keys = driver.map_or(vec![names::ZONE], |driver| driver.topology_keys.clone());
        keys.into_iter().map(|key| Some((key.clone(), node.labels.get(&key)?.clone()))).collect()
    }

    fn volume_for(&self, claim: &Claim, node: &Node, taken: &[&Text]) -> Option<&PersistentVolume> {
        let suitable = self.volumes.values().map(|volume| &**volume).filter(|volume| {
            Some(&volume.class) == claim.class.as_ref()
                && volume.capacity >= claim.request
                && (volume.block, &volume.attributes_class) == (claim.block, &claim.attributes_class)
                && !volume.terminating
                && !taken.contains(&&volume.name)
        });
        let own = Some((claim.namespace.clone(), claim.name.clone()));
        if let Some(promised) = suitable.clone().find(|volume| volume.claim == own) {
            return reaches(promised, node).then_some(promised);
        }
        let free = suitable.filter(|volume| {
            (volume.claim.is_none() && volume.available && reaches(volume, node))
                && claim.selector.as_ref().is_none_or(|selector| selector.matches(&volume.labels))
                && claim.access_modes.iter().all(|mode| volume.access_modes.contains(mode))
        });
        free.min_by_key(|volume| volume.capacity)
    }

    fn provision(&self, claim: &Claim, node: &Node) -> Result<(), &'static str> {
        let StorageClass { provisioner, allowed_topologies, .. } = self.class_of(claim).ok_or(NO_VOLUME)?;
        let is_allowed = allowed_topologies.is_empty() || allowed_topologies.iter().any(|it| it.matches(&node.labels));
        if provisioner == "kubernetes.io/no-provisioner" || !is_allowed {
            return Err(NO_VOLUME);
        }
        let is_tracked = self.drivers.get(provisioner).is_some_and(|driver| driver.storage_capacity);
        if is_tracked && !self.capacities.values().any(|pool| has_room(pool, claim, node)) {
            return Err("node(s) did not have enough free storage");
        }
        Ok(())
    }

    pub fn filter_zones(&self, pod: &Pod, node: &Node) -> Verdict {
        use names::{BETA_REGION, BETA_ZONE, REGION, ZONE};
        let keys = [(ZONE, ZONE), (REGION, REGION), (BETA_ZONE, ZONE), (BETA_REGION, REGION)];
        let mut volumes = self.bound_volumes(pod);
        let suits = |volume: &PersistentVolume| {
            keys.iter().all(|(key, current)| {
                let own = node.labels.get(key).or(node.labels.get(current));
                volume.labels.get(key).is_none_or(|all| all.split("__").any(|one| own.is_some_and(|own| own == one)))
            })
        };
        if keys.iter().all(|(key, _)| node.labels.get(key).is_none()) || volumes.all(suits) {
            return Ok(());
        }
        for_good("node(s) had no available volume zone")
    }

    /// The driver and the identity of each volume that the pod attaches.
    fn attached_by(&self, pod: &Pod) -> Vec<(Text, Text)> {
        let identity = |claim: &Claim| match claim.volume_name.as_ref().and_then(|name| self.volumes.get(name)) {
            Some(volume) => volume.csi.clone(),
            None => {
                Some((self.class_of(claim)?.provisioner.clone(), format!("{}/{}", claim.namespace, claim.name).into()))
            }
        };
        self.claims_of(pod).filter_map(identity).collect()
    }

    fn claims_of<'s>(&'s self, pod: &'s Pod) -> impl Iterator<Item = &'s Claim> {
        claim_keys(pod).filter_map(|key| self.claims.get(&key).map(|claim| &**claim))
    }

    fn bound_volumes<'s>(&'s self, pod: &'s Pod) -> impl Iterator<Item = &'s PersistentVolume> {
        self.claims_of(pod).filter_map(|claim| Some(&**self.volumes.get(claim.volume_name.as_ref()?)?))
    }

    fn class_of(&self, claim: &Claim) -> Option<&StorageClass> {
        Some(self.classes.get(claim.class.as_ref()?)?)
    }

    fn is_delayed(&self, claim: &Claim) -> bool {
        claim.volume_name.is_none() && self.class_of(claim).is_some_and(|class| class.delayed)
    }
}

impl Cycle<'_> {
    pub(super) fn filter_disks(&self, trial: Trial) -> Verdict {
        for wanted in disks(&self.pod) {
            if trial.tenants().flat_map(|tenant| disks(&tenant.pod)).any(|held| clash(wanted, held)) {
                return for_now("node(s) had no available disk");
            }
        }
        let claims = self.cluster.storage.claims_of(&self.pod);
        for claim in claims.filter(|claim| claim.access_modes.contains(&AccessMode::ReadWriteOncePod)) {
            let uses = |pod: &Pod| claim_keys(pod).any(|key| key == Key::new(&claim.namespace, &claim.name));
            let users = self.hosts.iter().flat_map(|host| &host.tenants).filter(|tenant| uses(&tenant.pod));
            if users.count() as i64 + trial.change(uses) > 0 {
                return for_now(if self.cluster.minor < 34 {
                    "node has pod using PersistentVolumeClaim with the same name and ReadWriteOncePod access mode"
                } else {
                    "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already \
                     in-use by another pod"
                });
            }
        }
        Ok(())
    }

    pub(super) fn filter_attachments(&self, trial: Trial) -> Verdict {
        let (storage, node) = (&self.cluster.storage, &trial.host.node.name);
        let drivers = storage.csi_nodes.get(node).map_or(&[][..], |it| &it.drivers);
        for (driver, _) in storage.attached_by(&self.pod).into_iter().filter(|_| storage.minor >= 37) {
            let is_required = storage.drivers.get(&driver).is_some_and(|it| it.is_required_on_node);
            if is_required && drivers.iter().all(|it| it.name != driver) {
                return for_now(&format!("{driver} CSI driver is not installed on the node"));
            }
        }
        let mut used: BTreeSet<_> = trial.tenants().flat_map(|tenant| storage.attached_by(&tenant.pod)).collect();
        let new: BTreeSet<_> = storage.attached_by(&self.pod).into_iter().filter(|it| !used.contains(it)).collect();
        let attachments =
            storage.attachments.values().filter(|attachment| attachment.node == *node && storage.minor > 31);
        used.extend(attachments.filter_map(|it| storage.volumes.get(it.volume.as_ref()?)?.csi.clone()));
        for (name, _) in &new {
            let allocatable = trial.host.node.allocatable.get(&format!("attachable-volumes-csi-{name}"));
            let attach_limit = drivers.iter().find(|it| it.name == *name).and_then(|it| it.attach_limit);
            let attach_limit = attach_limit.or(allocatable.filter(|_| storage.minor == 31).map(|it| it.units() as u32));
            let count = |volumes: &BTreeSet<(Text, Text)>| volumes.iter().filter(|(driver, _)| driver == name).count();
            if attach_limit.is_some_and(|limit| count(&used) + count(&new) > limit as usize) {
                return for_now("node(s) exceed max volume count");
            }
        }
        Ok(())
    }
}

fn has_room(pool: &StorageCapacity, claim: &Claim, node: &Node) -> bool {
    Some(&pool.class) == claim.class.as_ref()
        && pool.node_topology.as_ref().is_some_and(|selector| selector.matches(&node.labels))
        && pool.largest.is_some_and(|largest| largest >= claim.request)
}

fn claim_keys(pod: &Pod) -> impl Iterator<Item = Key> {
    pod.spec().volumes.iter().filter_map(|volume| match &volume.source {
        VolumeSource::Claim(name) => Some(Key::new(pod.namespace(), name)),
        _ => None,
    })
}

fn disks(pod: &Pod) -> impl Iterator<Item = &Disk> {
    pod.spec().volumes.iter().filter_map(|volume| match &volume.source {
        VolumeSource::Disk(disk) => Some(&**disk),
        _ => None,
    })
}

fn clash(one: &Disk, other: &Disk) -> bool {
    let is_written = !(one.read_only && other.read_only);
    (one.kind, &one.id) == (other.kind, &other.id)
        && match one.kind {
            DiskKind::AwsElasticBlockStore => true,
            DiskKind::GcePersistentDisk | DiskKind::Iscsi => is_written,
            DiskKind::Rbd => is_written && one.monitors.iter().any(|monitor| other.monitors.contains(monitor)),
            DiskKind::AzureDisk | DiskKind::Cinder => false,
        }
}

fn reaches(volume: &PersistentVolume, node: &Node) -> bool {
    let matches = |term: &NodeTerm| !term.is_empty() && term.expressions.iter().all(|it| it.matches(&node.labels));
    volume.node_affinity.as_ref().is_none_or(|terms| terms.iter().any(matches))
}

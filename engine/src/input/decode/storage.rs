//! Volumes, claims, and what provisions and attaches them.

use super::values::timestamp;
use super::{Decoder, Header};
use crate::input::syntax::Value;
use crate::input::words::{ACCESS_MODES, CLAIM_ORIGINS, DISKS, VOLUME_MODES};
use crate::model::*;

const BETA_CLASS: &str = "volume.beta.kubernetes.io/storage-class";

impl Decoder<'_> {
    /// `None` for a volume that has no bearing on placement or eviction.
    pub(super) fn volume(&mut self, volume: Value) -> Option<Volume> {
        let sources = volume.entries().filter(|(field, _)| *field != "name");
        let unstated = VolumeSource::EmptyDir { size_limit: None, in_memory: false };
        let source = sources.clone().find_map(|(kind, source)| match kind {
            "persistentVolumeClaim" => Some(VolumeSource::Claim(self.text(source.get("claimName").required()))),
            "ephemeral" => {
                Some(VolumeSource::Ephemeral(self.claim_spec(source.get("volumeClaimTemplate").required()).into()))
            }
            "emptyDir" => Some(VolumeSource::EmptyDir {
                size_limit: source.get("sizeLimit").quantity(),
                in_memory: source.get("medium").str() == "Memory",
            }),
            "image" => Some(VolumeSource::Image(self.text(source.get("reference")))),
            _ => self.disk(kind, source).map(|disk| VolumeSource::Disk(Box::new(disk))),
        });
        let source = source.or_else(|| (sources.count() == 0).then_some(unstated))?;
        Some(Volume { name: self.text(volume.get("name")), source })
    }

    fn disk(&mut self, field: &str, source: Value) -> Option<Disk> {
        let (_, kind, id) = DISKS.into_iter().find(|(known, ..)| *known == field && source.is_present())?;
        let id = match (kind, source.get(id).str()) {
            (DiskKind::Rbd, image) => arcstr::format!("{}/{image}", source.get("pool").optional_str().unwrap_or("rbd")),
            (_, id) => id.into(),
        };
        Some(Disk { kind, id, monitors: self.texts(source.get("monitors")), read_only: source.get("readOnly").flag() })
    }

    /// Of a claim or a claim's template.
    pub(super) fn claim_spec(&mut self, claim: Value) -> Claim {
        let spec = claim.get("spec").required();
        let class = claim
            .get("metadata")
            .get("annotations")
            .get(BETA_CLASS)
            .present()
            .or(spec.get("storageClassName").present());
        Claim {
            class: class.map(|class| self.text(class)),
            attributes_class: self.optional_text(spec.get("volumeAttributesClassName")),
            request: spec.get("resources").get("requests").get("storage").quantity().unwrap_or_default(),
            access_modes: access_modes(spec),
            block: spec.get("volumeMode").word(VOLUME_MODES) == Some(true),
            selector: self.selector(spec.get("selector")),
            volume_name: self.optional_text(spec.get("volumeName")),
            ..Claim::default()
        }
    }

    pub(super) fn claim(&mut self, header: &Header) -> Claim {
        let (namespace, name) = self.key(header);
        let label = |pair: &str| pair.split_once('=').map(|(key, value)| (key.into(), value.into()));
        let reach = header.annotation(names::PROVISIONED_IN).optional_str();
        let unstated = if header.exists { ClaimOrigin::Live } else { ClaimOrigin::Written };
        Claim {
            namespace,
            name,
            exists: header.exists,
            origin: header.annotation(names::CLAIM_ORIGIN).word(CLAIM_ORIGINS).unwrap_or(unstated),
            selected_node: self.optional_text(header.annotation("volume.kubernetes.io/selected-node")),
            provisioned_in: reach.map(|labels| labels.split(',').filter_map(label).collect()),
            owner_pod: self.owner(header.metadata).filter(|owner| owner.kind == "Pod").map(|owner| owner.name.clone()),
            lost: header.object.get("status").get("phase").str() == "Lost",
            terminating: header.metadata.get("deletionTimestamp").is_present(),
            ..self.claim_spec(header.object)
        }
    }

    pub(super) fn persistent_volume(&mut self, header: &Header) -> PersistentVolume {
        let spec = header.object.get("spec").required();
        let (claim, csi) = (spec.get("claimRef").present(), spec.get("csi").present());
        let in_tree = spec.entries().find_map(|(field, source)| self.disk(field, source)).and_then(|disk| {
            MIGRATED
                .into_iter()
                .find(|(kind, ..)| *kind == disk.kind)
                .map(|(kind, _, driver)| (kind, (driver, disk.handle())))
        });
        let (in_tree, as_csi) = in_tree.unzip();
        PersistentVolume {
            name: self.interner.text(header.name),
            labels: self.labels(header.metadata.get("labels")),
            class: self.text(header.annotation(BETA_CLASS).present().unwrap_or(spec.get("storageClassName"))),
            attributes_class: self.optional_text(spec.get("volumeAttributesClassName")),
            capacity: spec.get("capacity").get("storage").quantity().unwrap_or_default(),
            access_modes: access_modes(spec),
            block: spec.get("volumeMode").word(VOLUME_MODES) == Some(true),
            node_affinity: spec.get("nodeAffinity").get("required").present().map(|required| self.node_terms(required)),
            claim: claim.map(|claim| (self.text(claim.get("namespace")), self.text(claim.get("name")))),
            available: matches!(header.object.get("status").get("phase").str(), "" | "Available"),
            terminating: header.metadata.get("deletionTimestamp").is_present(),
            csi: csi.map(|csi| (self.text(csi.get("driver")), self.text(csi.get("volumeHandle")))).or(as_csi),
            in_tree,
        }
    }

    pub(super) fn storage_class(&mut self, header: &Header) -> StorageClass {
        let (object, mut allowed_topologies) = (header.object, Vec::new());
        for term in object.get("allowedTopologies").items() {
            let requirement = |item: Value| Requirement {
                key: self.text(item.get("key").required()),
                operator: Operator::In,
                values: self.texts::<Vec<_>>(item.get("values")).into(),
            };
            allowed_topologies
                .push(Selector { requirements: term.get("matchLabelExpressions").items().map(requirement).collect() });
        }
        let marks = ["storageclass.kubernetes.io/is-default-class", "storageclass.beta.kubernetes.io/is-default-class"];
        StorageClass {
            name: self.interner.text(header.name),
            provisioner: self.text(object.get("provisioner")),
            delayed: object.get("volumeBindingMode").word(&[("Immediate", false), ("WaitForFirstConsumer", true)])
                == Some(true),
            allowed_topologies,
            is_default: marks.into_iter().any(|mark| header.annotation(mark).str() == "true"),
            created: timestamp(header.metadata.get("creationTimestamp")),
        }
    }

    pub(super) fn csi_node(&mut self, header: &Header) -> CsiNode {
        let name = self.interner.text(header.name);
        let migrated = header.annotation(names::MIGRATED_PLUGINS).str().split(',').filter(|it| !it.is_empty());
        let migrated_plugins = migrated.map(|plugin| self.interner.text(plugin)).collect();
        let driver = |item: Value| CsiNodeDriver {
            name: self.text(item.get("name").required()),
            attach_limit: item.get("allocatable").get("count").count(),
            topology_keys: self.texts(item.get("topologyKeys")),
        };
        let drivers = header.object.get("spec").get("drivers").items().map(driver).collect();
        CsiNode { name, migrated_plugins, drivers: self.interner.drivers(drivers) }
    }

    pub(super) fn csi_driver(&mut self, header: &Header) -> CsiDriver {
        let storage_capacity = header.object.get("spec").get("storageCapacity").flag();
        let is_required_on_node = header.object.get("spec").get("preventPodSchedulingIfMissing").flag();
        CsiDriver { name: self.interner.text(header.name), storage_capacity, is_required_on_node }
    }

    pub(super) fn storage_capacity(&mut self, header: &Header) -> StorageCapacity {
        let ((namespace, name), object) = (self.key(header), header.object);
        StorageCapacity {
            namespace,
            name,
            class: self.text(object.get("storageClassName").required()),
            node_topology: self.selector(object.get("nodeTopology")),
            largest: object.get("maximumVolumeSize").quantity().or(object.get("capacity").quantity()),
            capacity: object.get("capacity").quantity(),
        }
    }

    pub(super) fn attachment(&mut self, header: &Header) -> VolumeAttachment {
        let spec = header.object.get("spec").required();
        VolumeAttachment {
            name: self.interner.text(header.name),
            attacher: self.text(spec.get("attacher")),
            node: self.text(spec.get("nodeName")),
            volume: self.optional_text(spec.get("source").get("persistentVolumeName")),
        }
    }
}

fn access_modes(spec: Value) -> List<AccessMode> {
    spec.get("accessModes").items().filter_map(|mode| mode.word(ACCESS_MODES)).collect()
}

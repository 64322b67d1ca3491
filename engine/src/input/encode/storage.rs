//! Volumes, claims, and what provisions and attaches them.

use serde_json::{Value, json};

use super::values::*;
use crate::input::time;
use crate::input::words::{ACCESS_MODES, CLAIM_ORIGINS, DISKS, word_for};
use crate::model::*;

const GROUP: &str = "storage.k8s.io/v1";

pub fn volume(volume: &Volume) -> Value {
    let (field, source) = match &volume.source {
        VolumeSource::Claim(name) => ("persistentVolumeClaim", json!({"claimName": name.as_str()})),
        VolumeSource::Ephemeral(claim) => ("ephemeral", json!({"volumeClaimTemplate": {"spec": claim_spec(claim)}})),
        VolumeSource::EmptyDir { size_limit, in_memory } => (
            "emptyDir",
            json!({"sizeLimit": size_limit.map(|size| size.to_string()), "medium": in_memory.then_some("Memory")}),
        ),
        VolumeSource::Image(image) => ("image", json!({"reference": image.as_str()})),
        VolumeSource::Disk(disk) => {
            let (field, _, key) =
                DISKS.into_iter().find(|(_, kind, _)| *kind == disk.kind).expect("every kind is listed");
            let (pool, id) = disk.id.split_once('/').filter(|_| disk.kind == DiskKind::Rbd).unwrap_or(("", &disk.id));
            (field, json!({key: id, "pool": text(pool), "monitors": texts(&disk.monitors), "readOnly": disk.read_only}))
        }
    };
    json!({"name": volume.name.as_str(), field: kept(source)})
}

pub fn claim_spec(claim: &Claim) -> Value {
    json!({
        "storageClassName": claim.class.as_deref(),
        "volumeAttributesClassName": claim.attributes_class.as_deref(),
        "resources": {"requests": {"storage": claim.request.to_string()}},
        "accessModes": access_modes(&claim.access_modes),
        "volumeMode": claim.block.then_some("Block"),
        "selector": selector(claim.selector.as_ref()),
        "volumeName": claim.volume_name.as_deref(),
    })
}

pub fn claim(claim: &Claim) -> Value {
    let owner = claim.owner_pod.clone().map(|name| Owner { api_version: "v1".into(), kind: "Pod".into(), name });
    let metadata = json!({
        "name": claim.name.as_str(),
        "namespace": claim.namespace.as_str(),
        "uid": uid(claim.exists, "Claim", &claim.namespace, &claim.name),
        "ownerReferences": owners(&claim.namespace, owner.as_ref()),
        "deletionTimestamp": deletion(claim.terminating),
        "annotations": {
            "volume.kubernetes.io/selected-node": claim.selected_node.as_deref(),
            names::CLAIM_ORIGIN: word_for(CLAIM_ORIGINS, claim.origin),
            names::PROVISIONED_IN: claim.provisioned_in.as_ref().map(Labels::to_string),
        },
    });
    let body = json!({"spec": claim_spec(claim), "status": {"phase": claim.lost.then_some("Lost")}});
    manifest("v1", "PersistentVolumeClaim", metadata, body)
}

pub fn persistent_volume(volume: &PersistentVolume) -> Value {
    let metadata = json!({"name": volume.name.as_str(), "labels": labels(&volume.labels), "deletionTimestamp": deletion(volume.terminating)});
    let mut spec = json!({
        "storageClassName": text(&volume.class),
        "volumeAttributesClassName": volume.attributes_class.as_deref(),
        "capacity": {"storage": volume.capacity.to_string()},
        "accessModes": access_modes(&volume.access_modes),
        "volumeMode": volume.block.then_some("Block"),
        "nodeAffinity": {"required": node_terms(volume.node_affinity.as_deref())},
        "claimRef": volume.claim.as_ref().map(|(namespace, name)| named(namespace, name)),
        "csi": volume.csi.as_ref().map(|(driver, handle)| json!({"driver": driver.as_str(), "volumeHandle": handle.as_str()})),
    });
    if let Some((field, _, key)) = DISKS.into_iter().find(|(_, kind, _)| Some(*kind) == volume.in_tree) {
        spec[field] = json!({key: spec["csi"].take()["volumeHandle"]});
    }
    let phase = if volume.available { "Available" } else { "Bound" };
    manifest("v1", "PersistentVolume", metadata, json!({"spec": spec, "status": {"phase": phase}}))
}

pub fn class(class: &StorageClass) -> Value {
    let metadata = json!({
        "name": class.name.as_str(),
        "creationTimestamp": class.created.and_then(time::format),
        "annotations": {"storageclass.kubernetes.io/is-default-class": class.is_default.then_some("true")},
    });
    let expression = |it: &Requirement| json!({"key": it.key.as_str(), "values": texts(&it.values)});
    let body = json!({
        "provisioner": class.provisioner.as_str(),
        "volumeBindingMode": if class.delayed { "WaitForFirstConsumer" } else { "Immediate" },
        "allowedTopologies": each(&class.allowed_topologies, |term| json!({"matchLabelExpressions": each(&term.requirements, expression)})),
    });
    manifest(GROUP, "StorageClass", metadata, body)
}

pub fn csi_node(node: &CsiNode) -> Value {
    let driver = |it: &CsiNodeDriver| {
        let (name, keys) = (it.name.as_str(), texts(&it.topology_keys));
        json!({"name": name, "nodeID": node.name.as_str(), "allocatable": {"count": it.attach_limit}, "topologyKeys": keys})
    };
    let annotations = json!({names::MIGRATED_PLUGINS: text(&node.migrated_plugins.join(","))});
    let metadata = json!({"name": node.name.as_str(), "annotations": annotations});
    manifest(GROUP, "CSINode", metadata, json!({"spec": {"drivers": each(&node.drivers, driver)}}))
}

pub fn csi_driver(driver: &CsiDriver) -> Value {
    let spec = json!({"storageCapacity": driver.storage_capacity, "preventPodSchedulingIfMissing": driver.is_required_on_node});
    manifest(GROUP, "CSIDriver", named("", &driver.name), json!({"spec": spec}))
}

pub fn capacity(capacity: &StorageCapacity) -> Value {
    let body = json!({
        "storageClassName": capacity.class.as_str(),
        "nodeTopology": selector(capacity.node_topology.as_ref()),
        "capacity": capacity.capacity.map(|size| size.to_string()),
        "maximumVolumeSize": capacity.largest.filter(|size| Some(*size) != capacity.capacity).map(|size| size.to_string()),
    });
    manifest(GROUP, "CSIStorageCapacity", named(&capacity.namespace, &capacity.name), body)
}

pub fn attachment(it: &VolumeAttachment) -> Value {
    let source = json!({"persistentVolumeName": it.volume.as_deref()});
    let spec = json!({"attacher": it.attacher.as_str(), "nodeName": it.node.as_str(), "source": source});
    manifest(GROUP, "VolumeAttachment", named("", &it.name), json!({"spec": spec}))
}

fn access_modes(modes: &[AccessMode]) -> Value {
    each(modes, |mode| word_for(ACCESS_MODES, *mode).into())
}

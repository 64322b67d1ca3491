//! Objects back to plain manifests, which read as the same objects. They hold only what `model` does.

mod autoscaler;
mod configuration;
mod devices;
mod gangs;
mod node_pool;
mod pod;
mod policy;
mod release;
mod security;
mod storage;
mod values;
mod vertical_autoscaler;
mod workload;

use std::io::{self, Write};

use serde_json::{Value, json};

use super::words::SAVED_FORMAT;
use crate::model::*;
use crate::runtime::Runtime;
use values::*;

/// One List in JSON, which is YAML too, with an object on each line.
pub fn write(objects: impl Iterator<Item = Object>, runtime: &Runtime, out: &mut (dyn Write + Send)) -> io::Result<()> {
    list(&json!({}), objects, runtime, out)
}

/// The same, marked as the state of a cluster, which is read back as it is and not as a release.
pub fn save(objects: impl Iterator<Item = Object>, runtime: &Runtime, out: &mut (dyn Write + Send)) -> io::Result<()> {
    list(&json!({"annotations": {names::FORMAT: SAVED_FORMAT.to_string()}}), objects, runtime, out)
}

fn list(
    metadata: &Value,
    mut objects: impl Iterator<Item = Object>,
    runtime: &Runtime,
    out: &mut (dyn Write + Send),
) -> io::Result<()> {
    const BATCH: usize = 1 << 15;
    write!(out, r#"{{"apiVersion": "v1", "kind": "List", "metadata": {metadata}, "items": ["#)?;
    let mut batch = Vec::new();
    for written in (0..).step_by(BATCH) {
        batch.clear();
        batch.extend(objects.by_ref().take(BATCH));
        runtime.write_in_pieces(out, batch.len(), |piece, text| {
            let mut pods = pod::Writer::default();
            for index in piece {
                text.extend_from_slice(if written + index == 0 { b"\n" } else { b",\n" });
                match &batch[index] {
                    Object::Pod(pod) => pods.write(pod, text),
                    other => push(text, &object(other)),
                }
            }
        })?;
        if batch.len() < BATCH {
            break;
        }
    }
    out.write_all(b"\n]}\n")
}

pub fn object(object: &Object) -> Value {
    match object {
        Object::Pod(pod) => {
            let mut text = Vec::new();
            pod::Writer::default().write(pod, &mut text);
            serde_json::from_slice(&text).expect("a pod is written as JSON")
        }
        Object::Unstructured(it) => release::unstructured(it),
        Object::Written(it) => release::unstructured(&it.clone().into()),
        Object::Injection(it) => release::injection(it),
        Object::Release(it) => release::release(it, self::object),
        Object::Node(it) => node(it),
        Object::Workload(it) => workload::workload(it),
        Object::ControllerRevision(it) => workload::controller_revision(it),
        Object::Service(it) => workload::service(it),
        Object::Autoscaler(it) => autoscaler::autoscaler(it),
        Object::Namespace(it) => policy::namespace(it),
        Object::VerticalAutoscaler(it) => vertical_autoscaler::vertical_autoscaler(it),
        Object::Budget(it) => policy::budget(it),
        Object::PriorityClass(it) => policy::priority_class(it),
        Object::RuntimeClass(it) => policy::runtime_class(it),
        Object::LimitRange(it) => policy::limit_range(it),
        Object::Quota(it) => policy::quota(it),
        Object::Claim(it) => storage::claim(it),
        Object::PersistentVolume(it) => storage::persistent_volume(it),
        Object::StorageClass(it) => storage::class(it),
        Object::CsiNode(it) => storage::csi_node(it),
        Object::CsiDriver(it) => storage::csi_driver(it),
        Object::StorageCapacity(it) => storage::capacity(it),
        Object::VolumeAttachment(it) => storage::attachment(it),
        Object::DeviceClass(it) => devices::class(it),
        Object::ResourceSlice(it) => devices::slice(it),
        Object::ResourceClaim(it) => devices::claim(it),
        Object::ResourceClaimTemplate(it) => devices::template(it),
        Object::PodGroup(it) => gangs::pod_group(it),
        Object::TopologyLevels(it) => gangs::topology(it),
        Object::HyperNode(it) => gangs::hyper_node(it),
        Object::NodePool(it) => node_pool::node_pool(it),
        Object::NodeClass(it) => node_pool::node_class(it),
        Object::SchedulerConfig(it) => configuration::scheduler(it),
        Object::KubeletConfig(it) => configuration::kubelet(it),
        Object::Version(version, basis) => configuration::cluster(*version, *basis),
        Object::Resource(_) => unreachable!("a cluster holds only what stands for one"),
    }
}

fn node(node: &Node) -> Value {
    let annotations = labels(&node.autoscaler_annotations.0);
    let images = each(&node.images, |image| json!({"names": [image.name.as_str()], "sizeBytes": image.size}));
    let body = json!({
        "spec": {"taints": each(&node.taints, taint), "unschedulable": node.unschedulable},
        "status": {
            "allocatable": resources(&node.allocatable),
            "capacity": resources(&node.capacity),
            "images": images,
            "nodeInfo": {"kubeletVersion": node.kubelet_version.map(|version| format!("v{version}"))},
            "declaredFeatures": texts(&node.declared_features),
        },
    });
    manifest(
        "v1",
        "Node",
        json!({"name": node.name.as_str(), "labels": labels(&node.labels), "annotations": annotations}),
        body,
    )
}

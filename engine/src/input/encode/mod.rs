//! Objects back to plain manifests, which read as the same objects. They hold only what `model` does.

mod configuration;
mod node_pool;
mod pod;
mod policy;
mod security;
mod storage;
mod values;
mod workload;

use std::io::{self, Write};

use serde_json::{Value, json};

use super::words::SAVED_FORMAT;
use crate::model::*;
use values::*;

/// One List in JSON, which is YAML too, with an object on each line.
pub fn write(objects: impl Iterator<Item = Object>, out: &mut dyn Write) -> io::Result<()> {
    list(&json!({}), objects, out)
}

/// The same, marked as the state of a cluster, which is read back as it is and not as a release.
pub fn save(objects: impl Iterator<Item = Object>, out: &mut dyn Write) -> io::Result<()> {
    list(&json!({"annotations": {names::FORMAT: SAVED_FORMAT.to_string()}}), objects, out)
}

fn list(metadata: &Value, objects: impl Iterator<Item = Object>, out: &mut dyn Write) -> io::Result<()> {
    write!(out, r#"{{"apiVersion": "v1", "kind": "List", "metadata": {metadata}, "items": ["#)?;
    let (mut pods, mut line) = (pod::Writer::default(), Vec::new());
    for (index, object) in objects.enumerate() {
        line.clear();
        line.extend_from_slice(if index == 0 { b"\n" } else { b",\n" });
        let manifest = match &object {
            Object::Pod(pod) => {
                pods.write(pod, &mut line)?;
                out.write_all(&line)?;
                continue;
            }
            Object::Node(it) => node(it),
            Object::Workload(it) => workload::workload(it),
            Object::Service(it) => workload::service(it),
            Object::Autoscaler(it) => workload::autoscaler(it),
            Object::Namespace(it) => policy::namespace(it),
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
            Object::NodePool(it) => node_pool::node_pool(it),
            Object::NodeClass(it) => node_pool::node_class(it),
            Object::SchedulerConfig(it) => configuration::scheduler(it),
            Object::KubeletConfig(it) => configuration::kubelet(it),
        };
        serde_json::to_writer(&mut line, &manifest)?;
        out.write_all(&line)?;
    }
    out.write_all(b"\n]}\n")
}

fn node(node: &Node) -> Value {
    let annotations = labels(&node.autoscaler_annotations.0);
    let images = each(&node.images, |image| json!({"names": [image.name.as_str()], "sizeBytes": image.size}));
    let body = json!({
        "spec": {"taints": each(&node.taints, taint), "unschedulable": node.unschedulable},
        "status": {"allocatable": resources(&node.allocatable), "capacity": resources(&node.capacity), "images": images},
    });
    manifest(
        "v1",
        "Node",
        json!({"name": node.name.as_str(), "labels": labels(&node.labels), "annotations": annotations}),
        body,
    )
}

//! Karpenter's NodePool and EC2NodeClass.

use serde_json::{Value, json};

use super::configuration::level;
use super::values::*;
use crate::model::*;

pub fn node_pool(pool: &NodePool) -> Value {
    let claim = json!({
        "requirements": requirements(&pool.requirements),
        "taints": each(&pool.taints, taint),
        "startupTaints": each(&pool.startup_taints, taint),
        "nodeClassRef": {"name": pool.node_class.as_deref()},
    });
    let spec = json!({
        "template": kept(json!({"metadata": {"labels": labels(&pool.labels)}, "spec": claim})),
        "limits": resources(&pool.limits),
        "weight": (pool.weight > 0).then_some(pool.weight),
        "replicas": pool.replicas,
    });
    manifest("karpenter.sh/v1", "NodePool", named("", &pool.name), json!({"spec": spec}))
}

pub fn node_class(class: &NodeClass) -> Value {
    let root = |size: &Quantity| json!({"rootVolume": true, "ebs": {"volumeSize": size.to_string()}});
    let spec = json!({
        "amiFamily": class.is_bottlerocket.then_some("Bottlerocket"),
        "blockDeviceMappings": each(class.disk.as_slice(), root),
        "instanceStorePolicy": class.uses_instance_store.then_some("RAID0"),
        "kubelet": {
            "maxPods": class.max_pods,
            "podsPerCore": class.pods_per_core,
            "kubeReserved": resources(&class.kube_reserved),
            "systemReserved": resources(&class.system_reserved),
            "evictionHard": {
                "memory.available": class.memory_threshold.map(level),
                "nodefs.available": class.disk_threshold.map(level),
            },
        },
    });
    let status = json!({"subnets": each(&class.zones, |zone| json!({"zone": zone.as_str()}))});
    manifest("karpenter.k8s.aws/v1", "EC2NodeClass", named("", &class.name), json!({"spec": spec, "status": status}))
}

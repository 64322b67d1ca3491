//! Karpenter's NodePool and EC2NodeClass.

use serde_json::{Value, json};

use super::configuration::level;
use super::values::*;
use crate::input::words::{CONSOLIDATION_POLICIES, DISRUPTION_REASONS, word_for};
use crate::model::*;

pub fn node_pool(pool: &NodePool) -> Value {
    let mut listed = requirements(&pool.requirements);
    for (key, least) in &pool.min_values {
        let position = pool.requirements.iter().position(|it| it.key == *key);
        position.into_iter().for_each(|position| listed[position]["minValues"] = json!(least));
    }
    let Disruption { policy, consolidate_after, expire_after, termination_grace, budgets } = &pool.disruption;
    let time = |time: &Option<std::time::Duration>| time.map(|it| format!("{}s", it.as_secs_f64()));
    let budget = |it: &NodeBudget| {
        let (schedule, duration) = it.schedule.as_ref().map(|(start, length)| (&**start, &**length)).unzip();
        let nodes = if let Portion::Count(count) = it.nodes { count.to_string().into() } else { portion(it.nodes) };
        let reasons = each(&it.reasons, |reason| word_for(DISRUPTION_REASONS, *reason).into());
        json!({"nodes": nodes, "reasons": reasons, "schedule": schedule, "duration": duration})
    };
    let claim = json!({
        "requirements": listed,
        "expireAfter": time(expire_after).unwrap_or("Never".into()),
        "terminationGracePeriod": time(termination_grace),
        "taints": each(&pool.taints, taint),
        "startupTaints": each(&pool.startup_taints, taint),
        "nodeClassRef": {"name": pool.node_class.as_deref()},
    });
    let spec = json!({
        "template": kept(json!({"metadata": {"labels": labels(&pool.labels)}, "spec": claim})),
        "limits": resources(&pool.limits),
        "weight": (pool.weight > 0).then_some(pool.weight),
        "replicas": pool.replicas,
        "disruption": {
            "consolidationPolicy": word_for(CONSOLIDATION_POLICIES, *policy),
            "consolidateAfter": time(consolidate_after).unwrap_or("Never".into()),
            "budgets": each(budgets, budget),
        },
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

//! Manifests for tests, with only what a test cares about left to say.

use serde_json::{Value, json};

use crate::support::{HOST, ZONE};

pub trait With {
    /// Sets the field at a path such as `spec/template/spec/nodeName`. A number in it is a position in a list.
    fn with(self, path: &str, value: impl Into<Value>) -> Self;

    /// Sets a field of a pod's spec, or of a workload's template's.
    fn with_spec(self, path: &str, value: impl Into<Value>) -> Self;
}

impl With for Value {
    fn with(mut self, path: &str, value: impl Into<Value>) -> Self {
        *path.split('/').fold(&mut self, |held, key| match key.parse::<usize>() {
            Ok(position) => &mut held[position],
            Err(_) => &mut held[key],
        }) = value.into();
        self
    }

    fn with_spec(self, path: &str, value: impl Into<Value>) -> Self {
        let spec = if self["kind"] == "Pod" { "spec" } else { "spec/template/spec" };
        self.with(&format!("{spec}/{path}"), value)
    }
}

pub fn object(kind: &str, name: &str, spec: Value) -> Value {
    json!({"kind": kind, "metadata": {"name": name}, "spec": spec})
}

/// Its zone is its name's first letter, and it has 4Gi for each core.
pub fn node(name: &str, cores: u64) -> Value {
    object("Node", name, json!({}))
        .with("metadata/labels", json!({HOST: name, ZONE: name[..1]}))
        .with("status/allocatable", json!({"cpu": cores, "memory": format!("{}Gi", 4 * cores), "pods": 110}))
}

fn pod_spec(milli: u64) -> Value {
    let requests = json!({"cpu": format!("{milli}m"), "memory": format!("{milli}Mi")});
    json!({"containers": [{"name": "main", "image": "app:1", "resources": {"requests": requests}}]})
}

/// It asks for as many Mi as millicores.
pub fn pod(name: &str, milli: u64) -> Value {
    object("Pod", name, pod_spec(milli)).with("metadata/labels/app", name)
}

pub fn selector(app: &str) -> Value {
    json!({"matchLabels": {"app": app}})
}

pub fn workload(kind: &str, name: &str, replicas: u64, milli: u64) -> Value {
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": pod_spec(milli)});
    object(kind, name, json!({"replicas": replicas, "selector": selector(name), "template": template}))
}

pub fn deployment(name: &str, replicas: u64, milli: u64) -> Value {
    workload("Deployment", name, replicas, milli)
}

pub fn daemon_set(name: &str, milli: u64) -> Value {
    workload("DaemonSet", name, 0, milli).with("spec/replicas", ())
}

pub fn budget(app: &str, field: &str, value: impl Into<Value>) -> Value {
    object("PodDisruptionBudget", app, json!({"selector": selector(app), field: value.into()}))
}

pub fn priority_class(name: &str, value: i64) -> Value {
    json!({"kind": "PriorityClass", "metadata": {"name": name}, "value": value})
}

/// No two replicas share a value of `key`.
pub fn apart(workload: Value, key: &str) -> Value {
    let term = json!([{"topologyKey": key, "labelSelector": workload["spec"]["selector"]}]);
    workload.with_spec("affinity/podAntiAffinity/requiredDuringSchedulingIgnoredDuringExecution", term)
}

/// A hard spread over zones.
pub fn spread(workload: Value) -> Value {
    let selector = &workload["spec"]["selector"];
    let rule =
        json!([{"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": selector}]);
    workload.with_spec("topologySpreadConstraints", rule)
}

/// Its pods go to this node if they can.
pub fn drawn_to(workload: Value, node: &str) -> Value {
    let term = json!({"matchExpressions": [{"key": HOST, "operator": "In", "values": [node]}]});
    let preferred = json!([{"weight": 100, "preference": term}]);
    workload.with_spec("affinity/nodeAffinity/preferredDuringSchedulingIgnoredDuringExecution", preferred)
}

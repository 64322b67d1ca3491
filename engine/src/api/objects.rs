//! Nodes, pods and workloads that are built in code. Each is a [`Source`], and is checked when it is loaded.
//!
//! A quantity is a number of cores or bytes, or text such as `500m` or `16Gi`.

use std::fmt::Display;

use serde_json::{Value, json};

use crate::input::Source;
pub use crate::model::Effect;

/// The field at `path`, which is made if it is missing.
fn field<'a>(manifest: &'a mut Value, path: &[&str]) -> &'a mut Value {
    path.iter().fold(manifest, |held, key| match key.parse::<usize>() {
        Ok(index) if held.get(index).is_some() => &mut held[index],
        _ if held.is_object() => &mut held[*key],
        _ => {
            *held = json!({});
            &mut held[*key]
        }
    })
}

fn push(manifest: &mut Value, path: &[&str], item: Value) {
    match field(manifest, path) {
        Value::Array(items) => items.push(item),
        other => *other = json!([item]),
    }
}

macro_rules! manifests {
    ($($(#[$about:meta])* $name:ident,)*) => {$(
        $(#[$about])*
        #[derive(Clone, Debug)]
        #[must_use]
        pub struct $name(Value);

        impl $name {
            /// Sets a label of the object itself.
            pub fn label(self, key: &str, value: &str) -> Self {
                self.with(&["metadata", "labels", key], value)
            }

            /// Sets any field of the manifest. A number in `path` is a position in a list.
            pub fn with(mut self, path: &[&str], value: impl Into<Value>) -> Self {
                *field(&mut self.0, path) = value.into();
                self
            }
        }

        impl From<$name> for Source {
            fn from(object: $name) -> Self {
                Self::bytes("built in code", object.0.to_string().into_bytes())
            }
        }
    )*};
}

manifests! {
    /// A Node.
    Node,
    /// A Pod with one container, or the template of a [`Workload`].
    Pod,
    /// A Deployment, StatefulSet, DaemonSet or Job.
    Workload,
}

impl Node {
    /// A node that has its hostname label and room for 110 pods.
    pub fn new(name: &str, cpu: impl Display, memory: impl Display) -> Self {
        let node = Self(json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}}));
        let node = node.label(&crate::model::names::HOSTNAME, name);
        node.allocatable("cpu", cpu).allocatable("memory", memory).allocatable("pods", 110)
    }

    /// Sets how much of a resource it has for pods.
    pub fn allocatable(self, resource: &str, quantity: impl Display) -> Self {
        self.with(&["status", "allocatable", resource], quantity.to_string())
    }

    /// Adds a taint.
    pub fn taint(mut self, key: &str, value: &str, effect: Effect) -> Self {
        push(&mut self.0, &["spec", "taints"], json!({"key": key, "value": value, "effect": format!("{effect:?}")}));
        self
    }
}

impl Pod {
    /// A pod that requests nothing.
    pub fn new(name: &str) -> Self {
        let spec = json!({"containers": [{"name": "main", "image": name}]});
        Self(json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}))
    }

    /// Sets its namespace, which a workload made of it takes too.
    pub fn namespace(self, namespace: &str) -> Self {
        self.with(&["metadata", "namespace"], namespace)
    }

    /// Sets a request. A GPU or any other extended resource takes a [`limit`](Self::limit) instead.
    pub fn request(self, resource: &str, quantity: impl Display) -> Self {
        self.with(&["spec", "containers", "0", "resources", "requests", resource], quantity.to_string())
    }

    /// Sets a limit, which is also the request if there is none.
    pub fn limit(self, resource: &str, quantity: impl Display) -> Self {
        self.with(&["spec", "containers", "0", "resources", "limits", resource], quantity.to_string())
    }

    /// Keeps it to nodes that have this label.
    pub fn node_selector(self, key: &str, value: &str) -> Self {
        self.with(&["spec", "nodeSelector", key], value)
    }

    /// Tolerates every taint that has this key.
    pub fn toleration(mut self, key: &str) -> Self {
        push(&mut self.0, &["spec", "tolerations"], json!({"key": key, "operator": "Exists"}));
        self
    }

    /// Keeps it out of each domain of `topology_key` that has a pod with this label.
    pub fn anti_affinity(mut self, topology_key: &str, (key, value): (&str, &str)) -> Self {
        let path = ["spec", "affinity", "podAntiAffinity", "requiredDuringSchedulingIgnoredDuringExecution"];
        push(&mut self.0, &path, json!({"topologyKey": topology_key, "labelSelector": {"matchLabels": {key: value}}}));
        self
    }

    /// Requires that the domains of `topology_key` differ by at most `max_skew` in their pods with this label.
    pub fn spread(mut self, topology_key: &str, (key, value): (&str, &str), max_skew: u32) -> Self {
        let mut rule = json!({"topologyKey": topology_key, "maxSkew": max_skew, "whenUnsatisfiable": "DoNotSchedule"});
        rule["labelSelector"] = json!({"matchLabels": {key: value}});
        push(&mut self.0, &["spec", "topologySpreadConstraints"], rule);
        self
    }
}

/// Each is named after its pod, which gets the label `app=NAME` unless it has one of that key.
impl Workload {
    /// A Deployment.
    pub fn deployment(pod: Pod, replicas: u32) -> Self {
        Self::of("apps/v1", "Deployment", pod).with(&["spec", "replicas"], replicas)
    }

    /// A StatefulSet.
    pub fn stateful_set(pod: Pod, replicas: u32) -> Self {
        Self::of("apps/v1", "StatefulSet", pod).with(&["spec", "replicas"], replicas)
    }

    /// A DaemonSet.
    pub fn daemon_set(pod: Pod) -> Self {
        Self::of("apps/v1", "DaemonSet", pod)
    }

    /// A Job.
    pub fn job(pod: Pod, parallelism: u32) -> Self {
        let job = Self::of("batch/v1", "Job", pod.with(&["spec", "restartPolicy"], "Never"));
        job.with(&["spec", "parallelism"], parallelism).with(&["spec", "selector"], ())
    }

    fn of(version: &str, kind: &str, Pod(mut pod): Pod) -> Self {
        let [name, namespace] = ["name", "namespace"].map(|key| field(&mut pod, &["metadata", key]).take());
        let app = field(&mut pod, &["metadata", "labels", "app"]);
        *app = if app.is_null() { name.clone() } else { app.take() };
        let template = json!({"metadata": pod["metadata"], "spec": pod["spec"]});
        let spec = json!({"selector": {"matchLabels": pod["metadata"]["labels"]}, "template": template});
        Self(
            json!({"apiVersion": version, "kind": kind, "metadata": {"name": name, "namespace": namespace}, "spec": spec}),
        )
    }
}

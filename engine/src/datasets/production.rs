//! A cluster as people have them: quotas, Services, budgets, autoscalers, priorities, DaemonSets and zonal disks.

use serde_json::{Value, json};

use super::random::Random;
use crate::error::Warnings;
use crate::input::Interner;
use crate::input::watch::Reader;
use crate::model::Object;
use crate::model::names::{HOSTNAME, ZONE};

const DRIVER: &str = "ebs.csi.aws.com";
const PODS_OF_A_TEAM: usize = 300;
/// How many of a team's Deployments have so many replicas.
const DEPLOYMENTS: [(usize, usize); 7] = [(6, 1), (10, 2), (10, 3), (6, 5), (5, 10), (2, 20), (1, 50)];

/// With a namespace for each team, and as many teams as make about so many pods.
pub fn cluster(nodes: usize, pods: usize, seed: u64) -> impl Iterator<Item = Object> + Send {
    let teams = (0..pods / PODS_OF_A_TEAM).flat_map(move |index| team(index, Random::new((seed << 32) + index as u64)));
    objects((0..nodes).flat_map(node).chain(platform(nodes)).chain(teams))
}

pub fn objects(manifests: impl Iterator<Item = Value> + Send) -> impl Iterator<Item = Object> + Send {
    let mut interner = Interner::default();
    manifests.flat_map(move |manifest| {
        let reader = Reader { interner: &mut interner, warnings: &mut Warnings::default() };
        let read = reader.objects(&manifest.to_string(), None).flatten().expect("the manifest is valid");
        read.into_iter().map(|(object, _)| object)
    })
}

fn manifest(version: &str, kind: &str, namespace: Option<&str>, name: &str, rest: Value) -> Value {
    with(json!({"apiVersion": version, "kind": kind, "metadata": {"name": name, "namespace": namespace}}), rest)
}

fn with(mut object: Value, more: Value) -> Value {
    if let (Value::Object(fields), Value::Object(more)) = (&mut object, more) {
        fields.extend(more);
    }
    object
}

fn node(index: usize) -> [Value; 2] {
    let (pool, memory) = match (index % 25, index % 5) {
        (24, _) => ("gpu", "60Gi"),
        (_, 3) => ("memory", "124Gi"),
        _ => ("general", "60Gi"),
    };
    let (name, mut size) = (format!("node-{index:05}"), json!({"cpu": "15890m", "memory": memory, "pods": "110"}));
    let mut taints = Vec::new();
    if pool == "gpu" {
        size["nvidia.com/gpu"] = "4".into();
        taints.push(json!({"key": "dedicated", "value": "gpu", "effect": "NoSchedule"}));
    }
    let state = json!({"spec": {"taints": taints}, "status": {"allocatable": size, "capacity": size}});
    let mut node = manifest("v1", "Node", None, &name, state);
    node["metadata"]["labels"] = json!({
        HOSTNAME.as_str(): name, ZONE.as_str(): (["zone-a", "zone-b", "zone-c"][index % 3]), "pool": pool,
        "rack": format!("r{}", index / 20), "batch": format!("b{}", index % 10),
        "node.kubernetes.io/instance-type": format!("{pool}-16"), "kubernetes.io/os": "linux",
    });
    let driver = json!({"name": DRIVER, "nodeID": name, "topologyKeys": [ZONE.as_str()], "allocatable": {"count": 25}});
    [node, manifest("storage.k8s.io/v1", "CSINode", None, &name, json!({"spec": {"drivers": [driver]}}))]
}

/// What belongs to no team. Two of its workloads grow with the cluster.
fn platform(nodes: usize) -> Vec<Value> {
    let class = |(name, value)| manifest("scheduling.k8s.io/v1", "PriorityClass", None, name, json!({"value": value}));
    let mut objects = Vec::from([("low", -10), ("normal", 100), ("high", 1000), ("agents", 100_000)].map(class));
    let disk = json!({"provisioner": DRIVER, "volumeBindingMode": "WaitForFirstConsumer"});
    objects.push(manifest("storage.k8s.io/v1", "StorageClass", None, "disk", disk));
    for name in ["cni", "proxy", "logs", "metrics"] {
        let rules = json!({"tolerations": [{"operator": "Exists"}], "priorityClassName": "agents"});
        objects.push(App { namespace: "kube-system", name, replicas: None }.workload("DaemonSet", 100, 128, rules));
    }
    for (name, replicas, rules) in
        [("web", nodes, spread("web", "DoNotSchedule")), ("ingress", nodes / 10, never_together("ingress"))]
    {
        let app = App { namespace: "edge", name, replicas: Some(replicas) };
        objects.push(app.workload("Deployment", 500, 1024, with(rules, json!({"priorityClassName": "high"}))));
        objects.extend([app.service(), app.budget("10%")]);
        objects.extend((replicas > 0).then(|| app.autoscaler()));
    }
    objects
}

fn team(index: usize, mut random: Random) -> Vec<Value> {
    let namespace = &*format!("team-{index}");
    let quota = json!({"spec": {"hard": {"requests.cpu": "2000", "pods": "5000"}}});
    let defaults = json!({"type": "Container", "defaultRequest": {"cpu": "50m", "memory": "64Mi"}});
    let mut objects = vec![
        manifest("v1", "Namespace", None, namespace, json!({})),
        manifest("v1", "ResourceQuota", Some(namespace), "quota", quota),
        manifest("v1", "LimitRange", Some(namespace), "defaults", json!({"spec": {"limits": [defaults]}})),
    ];
    let sizes = DEPLOYMENTS.into_iter().flat_map(|(count, replicas)| std::iter::repeat_n(replicas, count));
    for (number, replicas) in sizes.enumerate() {
        let name = &*format!("svc-{number}");
        let mut rules = match random.between(0, 6) {
            3 => spread(name, "ScheduleAnyway"),
            4 => spread(name, "DoNotSchedule"),
            5 => rather_apart(name),
            6 => never_together(name),
            _ => json!({}),
        };
        rules["priorityClassName"] = random.choice(&["low", "normal", "normal", "high"]).into();
        if random.fraction() < 0.2 {
            rules["nodeSelector"] = json!({"pool": "general"});
        }
        let millicores = random.choice(&[50, 100, 100, 200, 250, 500, 1000]);
        let mebibytes = random.choice(&[128, 256, 512, 512, 1024, 2048]);
        let app = App { namespace, name, replicas: Some(replicas) };
        objects.extend([app.workload("Deployment", millicores, mebibytes, rules), app.service()]);
        objects.extend((replicas > 1 && random.fraction() < 0.6).then(|| app.budget(1)));
        objects.extend((random.fraction() < 0.5).then(|| app.autoscaler()));
    }
    for (name, replicas) in [("db", 3), ("queue", 5)] {
        let app = App { namespace, name, replicas: Some(replicas) };
        let rules = with(never_together(name), json!({"priorityClassName": "high"}));
        let mut set = app.workload("StatefulSet", 1000, 4096, rules);
        set["spec"]["serviceName"] = name.into();
        set["spec"]["volumeClaimTemplates"] = json!([{
            "metadata": {"name": "data"},
            "spec": {"accessModes": ["ReadWriteOnce"], "storageClassName": "disk", "resources": {"requests": {"storage": "50Gi"}}},
        }]);
        objects.extend([set, app.service(), app.budget(1)]);
    }
    objects
}

struct App<'a> {
    namespace: &'a str,
    name: &'a str,
    replicas: Option<usize>,
}

impl App<'_> {
    fn object(&self, version: &str, kind: &str, spec: Value) -> Value {
        manifest(version, kind, Some(self.namespace), self.name, json!({"spec": spec}))
    }

    fn workload(&self, kind: &str, millicores: u32, mebibytes: u32, rules: Value) -> Value {
        let resources = json!({
            "requests": {"cpu": format!("{millicores}m"), "memory": format!("{mebibytes}Mi")},
            "limits": {"memory": format!("{}Mi", 2 * mebibytes)},
        });
        let spec = with(rules, json!({"containers": [{"name": "main", "image": "app:1", "resources": resources}]}));
        let template = json!({"metadata": {"labels": {"app": self.name}}, "spec": spec});
        let spec = json!({"replicas": self.replicas, "selector": selector(self.name), "template": template});
        self.object("apps/v1", kind, spec)
    }

    fn service(&self) -> Value {
        self.object("v1", "Service", json!({"selector": {"app": self.name}}))
    }

    fn budget(&self, unavailable: impl Into<Value>) -> Value {
        let spec = json!({"maxUnavailable": unavailable.into(), "selector": selector(self.name)});
        self.object("policy/v1", "PodDisruptionBudget", spec)
    }

    fn autoscaler(&self) -> Value {
        let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": self.name});
        let most = self.replicas.map(|replicas| 4 * replicas);
        let spec = json!({"scaleTargetRef": target, "minReplicas": self.replicas, "maxReplicas": most});
        self.object("autoscaling/v2", "HorizontalPodAutoscaler", spec)
    }
}

fn selector(app: &str) -> Value {
    json!({"matchLabels": {"app": app}})
}

fn term(app: &str, key: &str) -> Value {
    json!({"labelSelector": selector(app), "topologyKey": key})
}

fn spread(app: &str, when_unsatisfiable: &str) -> Value {
    let limits = json!({"maxSkew": 1, "whenUnsatisfiable": when_unsatisfiable, "nodeTaintsPolicy": "Honor"});
    json!({"topologySpreadConstraints": [with(term(app, &ZONE), limits)]})
}

fn never_together(app: &str) -> Value {
    json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term(app, &HOSTNAME)]}}})
}

fn rather_apart(app: &str) -> Value {
    let weighted = json!({"weight": 100, "podAffinityTerm": term(app, &HOSTNAME)});
    json!({"affinity": {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [weighted]}}})
}

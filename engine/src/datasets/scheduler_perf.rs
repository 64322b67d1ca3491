//! The main workloads of kube-scheduler's own benchmark, `test/integration/scheduler_perf`, by their names there.

use serde_json::{Value, json};

use crate::model::names::{HOSTNAME, ZONE};

const MOONS: &[&str] = &["moon-1", "moon-2", "moon-3"];

pub struct Case {
    pub name: &'static str,
    zones: &'static [&'static str],
    /// The pods that are there first, and then those that are measured. Each has its count on 5,000 nodes.
    pods: [(Template, usize); 2],
}

#[derive(Clone, Copy, PartialEq)]
enum Template {
    Plain,
    /// Its kind of affinity, whether that is required, its topology key and its colour.
    Affine(&'static str, bool, Topology, &'static str),
    Zoned,
    Spread(&'static str),
    Low,
    High,
}

#[derive(Clone, Copy, PartialEq)]
enum Topology {
    Host,
    Zone,
}

const fn alike(name: &'static str, zones: &'static [&'static str], template: Template, counts: [usize; 2]) -> Case {
    Case { name, zones, pods: [(template, counts[0]), (template, counts[1])] }
}

pub static CASES: [Case; 9] = {
    use Template::*;
    use Topology::*;
    [
        alike("SchedulingBasic", &[], Plain, [1000, 10_000]),
        alike("SchedulingPodAntiAffinity", &[], Affine("podAntiAffinity", true, Host, "green"), [1000, 2000]),
        alike("SchedulingPodAffinity", &["zone1"], Affine("podAffinity", true, Zone, "blue"), [5000, 5000]),
        alike("SchedulingPreferredPodAffinity", &[], Affine("podAffinity", false, Host, "red"), [5000, 5000]),
        alike(
            "SchedulingPreferredPodAntiAffinity",
            &[],
            Affine("podAntiAffinity", false, Host, "yellow"),
            [5000, 5000],
        ),
        alike("SchedulingNodeAffinity", &["zone1"], Zoned, [5000, 10_000]),
        Case { name: "TopologySpreading", zones: MOONS, pods: [(Plain, 5000), (Spread("DoNotSchedule"), 5000)] },
        Case {
            name: "PreferredTopologySpreading",
            zones: MOONS,
            pods: [(Plain, 5000), (Spread("ScheduleAnyway"), 5000)],
        },
        Case { name: "PreemptionBasic", zones: &[], pods: [(Low, 20_000), (High, 5000)] },
    ]
};

impl Case {
    /// How many pods are there first, and how many are measured unless the caller says, in step with the nodes.
    pub fn counts(&self, nodes: usize) -> [usize; 2] {
        self.pods.map(|(_, count)| count * nodes / 5000)
    }

    /// The first pods are on the nodes in turn, so only the measured ones are placed.
    pub fn manifests(&'static self, nodes: usize, measured: usize) -> impl Iterator<Item = Value> + Send {
        let global = |kind: &str, name: &str| json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}});
        let class = json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "high"}, "value": 10});
        let [(first, _), (second, _)] = self.pods;
        let node = move |index: usize| {
            let (mut node, size) =
                (global("Node", &node_name(index)), json!({"cpu": "4", "memory": "32Gi", "pods": "110"}));
            node["metadata"]["labels"] = json!({HOSTNAME.as_str(): node_name(index)});
            if !self.zones.is_empty() {
                node["metadata"]["labels"][ZONE.as_str()] = self.zones[index % self.zones.len()].into();
            }
            node["status"] = json!({"capacity": size, "allocatable": size});
            node
        };
        let running = (0..self.counts(nodes)[0]).map(move |index| {
            let mut pod = first.pod("sched-0", index);
            pod["spec"]["nodeName"] = node_name(index % nodes).into();
            pod
        });
        let others = ["sched-0", "sched-1"].map(|name| global("Namespace", name)).into_iter();
        let others = others.chain((second == Template::High).then_some(class));
        (0..nodes)
            .map(node)
            .chain(others)
            .chain(running)
            .chain((0..measured).map(move |index| second.pod("sched-1", index)))
    }
}

fn node_name(index: usize) -> String {
    format!("scheduler-perf-{index:05}")
}

impl Template {
    fn pod(self, namespace: &str, index: usize) -> Value {
        let (mut labels, mut cpu, mut spec) = (json!({}), "100m", json!({}));
        let (required, preferred) =
            ("requiredDuringSchedulingIgnoredDuringExecution", "preferredDuringSchedulingIgnoredDuringExecution");
        match self {
            Self::Plain => {}
            Self::Affine(kind, is_required, topology, colour) => {
                labels["color"] = colour.into();
                let key = if topology == Topology::Host { HOSTNAME } else { ZONE };
                let term = json!({
                    "labelSelector": {"matchLabels": labels}, "topologyKey": key.as_str(), "namespaces": ["sched-1", "sched-0"],
                });
                spec["affinity"][kind] = match is_required {
                    true => json!({required: [term]}),
                    false => json!({preferred: [{"weight": 1, "podAffinityTerm": term}]}),
                };
            }
            Self::Zoned => {
                let zones = json!({"key": ZONE.as_str(), "operator": "In", "values": ["zone1", "zone2"]});
                spec["affinity"]["nodeAffinity"][required] =
                    json!({"nodeSelectorTerms": [{"matchExpressions": [zones]}]});
            }
            Self::Spread(action) => {
                labels["color"] = "blue".into();
                spec["topologySpreadConstraints"] = json!([{
                    "maxSkew": 5, "topologyKey": ZONE.as_str(), "whenUnsatisfiable": action,
                    "labelSelector": {"matchLabels": labels},
                }]);
            }
            Self::Low => cpu = "900m",
            Self::High => (cpu, spec["priorityClassName"]) = ("3", "high".into()),
        }
        let size = json!({"cpu": cpu, "memory": "500Mi"});
        spec["containers"] =
            json!([{"name": "pause", "image": "pause", "resources": {"requests": size, "limits": size}}]);
        let metadata = json!({"name": format!("pod-{index}"), "namespace": namespace, "labels": labels});
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
    }
}

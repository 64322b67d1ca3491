//! Sizes from observed use, in each form that it is exported in.

use serde_json::{Value, json};

use crate::objects::*;
use crate::support::*;

fn limited(workload: Value, limits: Value) -> Value {
    workload.with_spec("containers/0/resources/limits", limits)
}

fn audited(objects: &[Value], usage: &str, flags: &str) -> Value {
    let (scratch, objects) = (Scratch::new(), stream(&[&[node("a1", 16)], objects].concat()));
    answer_to(&format!("audit - --usage {} {flags}", scratch.file("usage", usage)), objects)
}

fn suggested(usage: &str, flags: &str) -> Vec<String> {
    lines(rows(&audited(&[deployment("web", 2, 4000)], usage, flags)["suggestions"]), "cpu memory cpuLimit")
}

fn prometheus(labels: Value, values: &[&str]) -> String {
    let metric = labels.with("namespace", "default").with("pod", "web-5d9c7b8f6-x7k2p").with("container", "main");
    let values = Vec::from_iter((0..).step_by(60).zip(values));
    json!({"status": "success", "data": {"result": [{"metric": metric, "values": values}]}}).to_string()
}

fn autoscaler(controlled: &str) -> Value {
    let policy = json!([{"containerName": "*", "controlledValues": controlled}]);
    let advice = json!([{"containerName": "main", "target": {"cpu": "3", "memory": "262144k"}}]);
    object("VerticalPodAutoscaler", "web", json!({"targetRef": {"kind": "Deployment", "name": "web"}}))
        .with("spec/resourcePolicy/containerPolicies", policy)
        .with("status/recommendation/containerRecommendations", advice)
}

#[test]
fn a_percentile_passes_over_a_spike_and_the_default_does_not() {
    let usage = prometheus(json!({"resource": "cpu"}), &[&["6", "NaN"], &["1.75"; 19][..]].concat());
    assert_eq!(suggested(&usage, ""), ["7200m 14400m"]);
    assert_eq!(suggested(&usage, "--cpu p95 --keep-limits"), ["2100m"]);
    assert_eq!(suggested(&usage, "--cpu p95 --min-cpu 3"), ["3 6"]);
}

#[test]
fn each_export_is_read() {
    let counter = prometheus(json!({"__name__": "container_cpu_usage_seconds_total"}), &["600", "660", "6", "36"]);
    let memory = prometheus(json!({}), &["104857600"]);
    let top = "NAMESPACE  POD    NAME  CPU(cores)  MEMORY(bytes)\ndefault    web-0  main  1000m       100Mi\n";
    let twice = "NAME CPU(cores) MEMORY(bytes)\r\nweb-0 5m 100Mi\r\n\r\nNAME CPU(cores) MEMORY(bytes)\nweb-1 1 9Mi";
    for usage in [&format!("{counter}\n{memory}"), top, twice] {
        assert_eq!(suggested(usage, ""), ["1200m 120Mi 2400m"], "{usage}");
    }
    assert_eq!(suggested(&autoscaler("").to_string(), ""), ["3 250Mi 6"]);
    let refused = [
        (r#"{"status": "error", "error": "query timed out"}"#, "query timed out"),
        (r#"{"data": {"result": []}}"#, "no samples"),
        (r#"{"data": {"result": [{"metric": {}, "value": [0, "1"]}]}}"#, "sum by"),
        ("NAME CPU(cores) CPU% MEMORY(bytes) MEMORY%\n", "is of nodes"),
        ("NAME CPU(cores) MEMORY(bytes)\nweb-0 lots 1Mi\n", ":2: CPU(cores)"),
    ];
    for (usage, why) in refused {
        piped(&format!("audit {SHOP} --usage -"), usage).assert_refused(&[why]);
    }
}

#[test]
fn a_replaced_pod_counts_for_the_workload_that_named_it() {
    let long = "l".repeat(52);
    let objects =
        [deployment("web", 1, 1), deployment("web-api", 1, 1), daemon_set("agent", 1), deployment(&long, 1, 1)];
    let cut = format!("{long}-5d9c7x7k2p");
    let pods = ["web-5d9c7b8f6-x7k2p", "web-api-5d9c7b8f6-x7k2p", "agent-x7k2p", &cut, "web-admin-x7k2p", "web-cache"];
    let usage = String::from_iter(pods.iter().zip(1..).map(|(pod, cores)| format!("{pod},{cores}\n")));
    let answer = audited(&objects, &format!("pod,cpu\n{usage}"), "--request-factor 1");
    assert_eq!(lines(rows(&answer["suggestions"]), "cpu"), ["3", "4", "1", "2"]);
    assert_eq!(having(&answer["warnings"], "code", "unmatched-usage").count(), 2);
}

#[test]
fn what_a_size_changes_is_said() {
    let guaranteed = [limited(deployment("web", 1, 1000), json!({"cpu": 1, "memory": "1000Mi"}))];
    let answer = audited(&guaranteed, "workload,cpu,memory\nweb,500m,900Mi\n", "--keep-limits");
    let columns = "currentCpu cpu cpuLimit memory currentQos qos";
    assert_eq!(lines(rows(&answer["suggestions"]), columns), ["1 600m 1 1000Mi Guaranteed Burstable"]);
    assert_eq!(lines(rows(&answer["warnings"]), "code"), ["qos-change"]);
    let answer = audited(&[deployment("web", 1, 10)], "workload,cpu,memory\nweb,1,10Mi\nweb,1,90Mi\n", "--memory p50");
    assert_eq!(lines(rows(&answer["warnings"]), "code"), ["new-cpu-limit", "limit-below-peak"]);
}

#[test]
fn an_autoscaler_needs_another_target_for_the_same_replicas() {
    let target = json!({"kind": "Deployment", "name": "web"});
    let autoscaler = object("HorizontalPodAutoscaler", "web", json!({"scaleTargetRef": target, "maxReplicas": 9}));
    let answer = audited(&[deployment("web", 2, 1000), autoscaler], "workload,cpu\nweb,500m\n", "--request-factor 1");
    assert_eq!(lines(rows(&answer["sizes"]), "autoscalerTarget equivalentTarget"), ["80 160"]);
    assert_eq!(having(&answer["warnings"], "code", "autoscaler-target").count(), 1);
}

#[test]
fn the_saving_leaves_out_nodes_that_could_go_anyway() {
    let objects = [node("a2", 16), node("a3", 16), node("a4", 16), deployment("web", 8, 4000)];
    let answer = audited(&objects, "workload,cpu\nweb,1\n", "--savings");
    assert_eq!(lines([&answer["summary"]], "nodesBefore nodesNeeded nodesAfter nodesSaved"), ["4 2 1 1"]);
}

#[test]
fn suggestions_read_back_whoever_owns_the_pods() {
    let owner = json!([{"apiVersion": "example.com/v1", "kind": "Database", "name": "pg", "controller": true}]);
    let operated = pod("pg-1", 1000).with("metadata/ownerReferences", owner).with_spec("nodeName", "a1");
    let objects = stream(&[node("a1", 16), operated, deployment("web", 1, 10), daemon_set("web", 10)]);
    let scratch = Scratch::new();
    let (usage, sizes) = (scratch.file("usage", "pod,workload,cpu\npg-1,,1\n,web,1\n"), scratch.path("sizes.csv"));
    piped(&format!("audit - --usage {usage} --request-factor 2 --table suggestions --out {sizes}"), &*objects);
    let placed = answer_to(&format!("place - --requests {sizes}"), objects);
    assert_eq!((&placed["nodes"][0]["cpuRequested"], &placed["warnings"]), (&json!(6.0), &json!([])));
}

#[test]
fn recommendations_apply_as_their_autoscaler_would_apply_them() {
    let sized = |controlled| {
        let objects = [node("a1", 16), limited(deployment("web", 1, 1000), json!({"cpu": 2})), autoscaler(controlled)];
        let mut saved = Vec::new();
        cluster(&objects).write(&mut saved).unwrap();
        let reloaded = podfit::Cluster::load([podfit::Source::bytes("saved", saved)]).unwrap();
        let workloads = reloaded.with_vpa_requests().unwrap().workloads();
        ["cpu", "cpu_limit"].map(|column| workloads.get(0, column).unwrap().as_f64().unwrap())
    };
    assert_eq!([sized("RequestsAndLimits"), sized("RequestsOnly")], [[3.0, 6.0], [2.0, 2.0]]);
    podfit(&format!("place {SHOP} --requests vpa")).assert_refused(&["no VerticalPodAutoscaler"]);
}

//! HorizontalPodAutoscalers under a load table, and the events `add`, `delete`, `restart` and `then`.

use std::time::Duration;

use podfit::events::{Event, Nodes};
use podfit::rows::TimelineRow;
use podfit::{SimulateOptions, Source, TableSource};
use serde_json::{Value, json};

use crate::objects::*;
use crate::simulation::{simulated, timeline};
use crate::support::*;

pub fn table(text: &str) -> TableSource {
    Source::bytes("table.csv", text.as_bytes().to_vec()).into()
}

/// It aims at half of the cpu request.
pub fn horizontal(name: &str, most: u32) -> Value {
    let target = json!({"kind": "Deployment", "name": name});
    let spec = json!({"scaleTargetRef": target, "maxReplicas": most, "targetCPUUtilizationPercentage": 50});
    object("HorizontalPodAutoscaler", name, spec)
}

pub fn codes(answer: &Value) -> Vec<String> {
    lines(rows(&answer["warnings"]), "code")
}

fn loaded(objects: &[Value], load: &str) -> Value {
    simulated(objects, &[], SimulateOptions::default().load(table(load)))
}

fn sizes(answer: &Value) -> Vec<String> {
    let sizes = lines(having(&answer["events"], "type", "Scaled"), "time message");
    sizes.iter().map(|line| line.replace(" replicas", "")).collect()
}

fn slow(objects: &[Value], events: &[&str]) -> Value {
    simulated(objects, events, SimulateOptions::default().startup(Duration::from_secs(20)))
}

#[test]
fn replicas_follow_the_load_up_at_once_and_down_after_the_window() {
    let objects = [node("a", 64), deployment("web", 2, 1000), horizontal("web", 50)];
    let answer = loaded(&objects, "time,workload,cpu\n0,web,1\n100,web,10\n1h,web,10.9\n2h,web,2\n");
    assert_eq!(sizes(&answer), ["105 to 4", "120 to 8", "135 to 16", "150 to 20", "7485 to 4"]);
    assert_eq!(lines(rows(&answer["timeline"]), "time pods")[4..], ["150 20", "7515 4"]);
    assert!(answer["ok"] == true && codes(&answer).is_empty());
}

#[test]
fn pending_replicas_damp_growth() {
    let answer =
        loaded(&[node("a", 2), deployment("web", 2, 1000), horizontal("web", 50)], "time,workload,cpu\n0,web,3\n");
    assert_eq!(sizes(&answer), ["15 to 4", "30 to 6"]);
    assert_eq!(lines(rows(&answer["timeline"]).last(), "nodes pods pending"), ["1 6 4"]);
}

#[test]
fn a_behavior_and_a_memory_target_outlast_saving() {
    let metric = json!([{"type": "Resource", "resource": {"name": "memory", "target": {"averageValue": "1Gi"}}}]);
    let policy = json!([{"type": "Pods", "value": 3, "periodSeconds": 60}]);
    let autoscaler = horizontal("web", 9).with("spec/metrics", metric).with("spec/behavior/scaleUp/policies", policy);
    let mut saved = Vec::new();
    cluster(&[node("a", 8), deployment("web", 2, 100), autoscaler]).write(&mut saved).unwrap();
    let saved: Value = serde_json::from_slice(&saved).unwrap();
    assert_eq!(sizes(&loaded(&[saved], "time,workload,memory\n0,web,20Gi\n")), ["15 to 5", "75 to 8", "135 to 9"]);
}

#[test]
fn its_own_tolerance_holds_from_1_35() {
    let autoscaler = horizontal("web", 50).with("spec/behavior/scaleUp/tolerance", "0.01");
    let scaled = |version: &str| {
        let node = node("a", 64).with("status/nodeInfo/kubeletVersion", version);
        sizes(&loaded(&[node, deployment("web", 10, 1000), autoscaler.clone()], "time,workload,cpu\n0,web,5.3\n"))
    };
    assert_eq!([scaled("v1.34.3"), scaled("v1.35.0")], [vec![], vec!["15 to 11"]]);
}

#[test]
fn dates_count_from_the_first() {
    let objects = [node("a", 8), deployment("web", 2, 1000), horizontal("web", 50)];
    let answer =
        loaded(&objects, "time,workload,cpu\n2025-03-01T08:00:00Z,web,1\n2025-03-01T08:10:00Z,deployment/web,2\n");
    assert_eq!(sizes(&answer), ["600 to 4"]);
}

#[test]
fn a_metric_that_cannot_be_had_forbids_scaling_down_and_is_warned_of() {
    let metrics = json!([
        {"type": "Resource", "resource": {"name": "cpu", "target": {"averageUtilization": 50}}},
        {"type": "External", "external": {"metric": {"name": "queue"}, "target": {"value": 5}}},
    ]);
    let objects = [node("a", 8), deployment("web", 2, 1000), horizontal("web", 9).with("spec/metrics", metrics)];
    let answer = loaded(&objects, "time,workload,cpu\n0,web,2\n1h,web,0\n0,other,1\n2d,web,1\n");
    assert_eq!(sizes(&answer), ["15 to 4"]);
    assert_eq!(codes(&answer), ["unplayed-event", "failed-metric", "unmatched-load"]);
}

#[test]
fn a_wrong_load_table_is_refused_with_its_place() {
    let scratch = Scratch::new();
    for (text, parts) in [
        ("time,workload,cpu\n0,web,lots\n", ["load.csv:2", "cpu"]),
        ("time,workload,cpu\n0,web,1\n0,web,2\n", ["load.csv:3", "row 2 has another value"]),
        ("time,workload,cpu\n-5,web,1\n", ["load.csv:2", "negative"]),
        ("workload,cpu\nweb,1\n", ["load.csv:1", "time"]),
        ("time,workload,cpu\n0,web,\n", ["load.csv", "no values"]),
    ] {
        podfit(&format!("simulate {SHOP} --do 'load {}'", scratch.file("load.csv", text))).assert_refused(&parts);
    }
}

#[test]
fn then_waits_for_a_launch_and_for_a_drain() {
    let objects = [node("a", 4), deployment("web", 1, 100), daemon_set("logs", 100)];
    let events = ["add a --zone b", "then drain a --ignore-daemonsets", "then @10 delete node/a"];
    let answer = slow(&objects, &events);
    assert_eq!(
        timeline(&answer, &["NodeAdded", "Evicted", "Drained", "NodeRemoved"]),
        ["60 NodeAdded new-0001", "80 Evicted web-0 a", "110 Drained a", "120 NodeRemoved a"]
    );
    assert_eq!(answer["summary"]["peakNodes"], 2);
    assert_eq!(lines(rows(&answer["workloads"]), "name secondsDown"), ["logs 0", "web 20"]);

    let blocked = slow(
        &[node("a", 4), deployment("web", 1, 100), budget("web", "minAvailable", 1)],
        &["drain a", "then remove a"],
    );
    assert_eq!((codes(&blocked), &blocked["summary"]["nodesRemoved"]), (vec!["unplayed-event".into()], &json!(0)));
}

#[test]
fn downtime_is_told_and_can_fail_the_run() {
    let input = stream(&[node("a", 4), node("b", 4), drawn_to(deployment("web", 2, 100), "a")]);
    let run = |flags| piped(&format!("simulate - --do 'drain a' --startup 20s {flags}"), input.clone());
    assert!(run("").stdout.starts_with("After 30s: 1 workload fell to zero Ready pods for up to 20s."));
    assert_eq!([run("").code, run("--fail-on downtime").code], [0, 1]);
    assert_eq!(piped("simulate - --do 'scale deploy/web --replicas 0' --fail-on downtime", input).code, 0);
}

#[test]
fn what_is_deleted_frees_its_room_and_is_not_missed() {
    for kind in ["Deployment", "StatefulSet"] {
        let objects = [node("a", 4), workload(kind, "old", 4, 1000), deployment("new", 1, 2000)];
        let answer = slow(&objects, &[&format!("delete {kind}/old")]);
        assert_eq!(timeline(&answer, &["Placed"]), ["30 Placed new-0 a"]);
        assert_eq!(lines(rows(&answer["pods"]), "name"), ["new-0"]);
        assert!(answer["ok"] == true && answer["summary"]["workloadsDown"] == 0);
    }
    let objects = [node("a", 4), node("b", 4), deployment("web", 1, 100), budget("web", "minAvailable", 1)];
    assert_eq!(timeline(&slow(&objects, &["drain a", "@1m delete pdb/web"]), &["Evicted"]), ["60 Evicted web-0 a"]);
    assert_eq!(timeline(&slow(&objects, &["delete pod web-0"]), &["Removed", "Placed"]).len(), 2);
}

#[test]
fn a_restart_rolls_each_pod_once() {
    for kind in ["Deployment", "StatefulSet"] {
        let restart = format!("kubectl rollout restart {kind}/web");
        let answer = slow(&[node("a", 4), workload(kind, "web", 3, 100)], &[&restart, &format!("then {restart}")]);
        assert_eq!(timeline(&answer, &["Placed"]).len(), 6);
        assert_eq!(lines(rows(&answer["workloads"]), "finalReady rollout secondsDown"), ["3 Complete 0"]);
    }
}

#[test]
fn nodes_of_a_type_go_round_its_zones_and_are_priced() {
    let options = SimulateOptions::default().catalog(root().join("datasets/examples/catalog.csv"));
    let events = [
        Event::add("general-8x32", 3, None),
        Event::remove(Nodes::Named("new-0002")).then().at(Duration::from_hours(1)),
    ];
    let shop = podfit::Cluster::load([root().join(SHOP).join("nodes.yaml")]).unwrap();
    let report = shop.simulate(events, &options).unwrap();
    let added = lines(having(&json_of(&report)["events"], "type", "NodeAdded"), "message");
    assert_eq!(added, ["general-8x32 in zone-a", "general-8x32 in zone-b", "general-8x32 in zone-c"]);
    let rows = Vec::from_iter(report.rows::<TimelineRow>().unwrap().iter().map(|it| (it.time, it.nodes, it.cost)));
    assert_eq!(rows, [(0.0, 7, Some(2.54)), (60.0, 10, Some(3.62)), (3660.0, 9, Some(3.26))]);
    assert!((report.get("total_cost").unwrap().as_f64().unwrap() - (2.54 / 60.0 + 3.62)).abs() < 1e-8);
}

#[test]
fn an_event_that_names_nothing_is_refused() {
    for (event, part) in [
        ("add general-a9", "did you mean"),
        ("add general-a1 --count 0", "--count"),
        ("add general-a1 --count 2000000", "limit"),
        ("delete deploy/none -n shop", "no Deployment shop/none"),
        ("delete secret/a", "the kind must be"),
        ("restart job/a", "the kind must be"),
        ("then cordon general-a1", "no event comes before it"),
        ("upgrade --all --max-surge 0 --max-unavailable 0", "no node could be upgraded"),
    ] {
        podfit(&format!("simulate {SHOP} --do '{event}'")).assert_refused(&[part]);
    }
}

#[test]
fn a_workload_may_be_written_with_its_namespace_or_its_kind() {
    let objects = [node("a", 64), deployment("web", 2, 1000), horizontal("web", 4)];
    let named = |name| loaded(&objects, &format!("time,workload,cpu\n0,{name},2\n"));
    for name in ["default/web", "deploy/web", "default/Deployment/web"] {
        assert_eq!(sizes(&named(name)), ["15 to 4"], "{name}");
    }
    assert_eq!(codes(&named("shop/web")), ["unmatched-load"]);
}

#[test]
fn a_load_table_that_may_be_misread_gets_a_warning() {
    let objects = [node("a", 64), deployment("web", 2, 1000), horizontal("web", 4)];
    for (load, words) in [
        ("time,workload,cpu\n0,web,1\n1,web,1\n2,web,1\n", "write hours as 9h"),
        ("time,workload,cpu\n45717.25,web,1\n45717.5,web,1\n", "a spreadsheet's number for a day"),
        ("time,workload,pod,cpu\n0,web,web-0,1\n0,web,web-1,1\n", "give the sum"),
    ] {
        let said = lines(rows(&loaded(&objects, load)["warnings"]), "message");
        assert!(matches!(&said[..], [only] if only.contains(words)), "{load} gave {said:?}");
    }
}

//! podfit beside recordings of the real controllers, kubectl and kube-scheduler's start-up.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::support::*;

const CASES: &str = "datasets/controllers";

/// The pods of a saved cluster by image, and by whether they have a node.
fn census(saved: &str) -> Value {
    let (list, mut counts) = (serde_json::from_str::<Value>(&read(saved)).unwrap(), BTreeMap::<_, usize>::new());
    for pod in having(&list["items"], "kind", "Pod") {
        let state = if pod["spec"]["nodeName"].is_null() { "pending" } else { "bound" };
        *counts.entry(format!("{} {state}", pod["spec"]["containers"][0]["image"].as_str().unwrap())).or_default() += 1;
    }
    json!(counts)
}

/// Checks the pods that the case starts with, and those that it ends with both from its dump and from its manifests.
/// Returns the answer from the dump, and the recording.
fn replayed(case: &str) -> (Value, Value) {
    let (scratch, folder) = (Scratch::new(), format!("{CASES}/{case}"));
    let expected: Value = serde_json::from_str(&read(format!("{folder}/expected.json"))).unwrap();
    let (before, after) = (scratch.path("before.json"), scratch.path("after.json"));
    answer(&format!("place {folder}/cluster.yaml --save {before}"));
    assert_eq!(census(&before), expected["before"], "before");

    let [_, from_dump] = [before, format!("{folder}/dump.json.gz")].map(|start| {
        let answer = answer(&match root().join(&folder).join("events.txt").exists() {
            true => format!("simulate {start} --script {folder}/events.txt --save {after}"),
            false => format!("place {start} {folder}/change.yaml --save {after}"),
        });
        assert_eq!(census(&after), expected["after"], "from {start}");
        answer
    });
    (from_dump, expected)
}

fn assert_removes_the_same_pods(case: &str) {
    let (answer, expected) = replayed(case);
    let mut removed = lines(having(&answer["pods"], "status", "Removed"), "name");
    removed.sort();
    assert_eq!(removed, Vec::from_iter(expected["deleted"].as_object().unwrap().keys().cloned()));
}

#[test]
fn each_controller_makes_and_removes_the_same_pods() {
    assert_removes_the_same_pods("expansion");
}

#[test]
fn scaling_down_removes_as_many() {
    let (answer, expected) = replayed("scale-down");
    assert_eq!(answer["summary"]["removed"], expected["deleted"].as_object().unwrap().len());
}

#[test]
fn rollouts_stall_at_the_same_point() {
    for case in ["rollout-anti-affinity", "rollout-quota", "rollout-too-large"] {
        let (answer, _) = replayed(case);
        assert!(answer["ok"] == false && answer["summary"]["stalled"].as_u64() > Some(0), "{case}");
    }
}

#[test]
fn a_taint_evicts_the_same_pods_at_the_same_times() {
    let (answer, expected) = replayed("taint-tiers");
    // The recording has the first pod of each name. Its replacement goes back to the node, and round again.
    let (mut seen, recorded) = (BTreeSet::new(), &expected["deleted"]);
    let evicted =
        Vec::from_iter(having(&answer["events"], "type", "Evicted").filter(|it| seen.insert(it["name"].as_str())));
    assert_eq!(evicted.len(), recorded.as_object().unwrap().len());
    for event in evicted {
        let lag = recorded[event["name"].as_str().unwrap()].as_f64().unwrap() - event["time"].as_f64().unwrap();
        assert!((0.0..1.5).contains(&lag), "{event} came {lag} s before the real one");
    }
}

#[test]
fn a_drain_gets_as_far_under_budgets() {
    let (answer, expected) = replayed("drain-budgets");
    assert_eq!(answer["summary"]["evicted"], expected["deleted"].as_object().unwrap().len());
    assert_eq!(answer["summary"]["blockedDrains"], 1);
}

#[test]
fn a_profile_is_refused_if_kube_scheduler_would_not_start_with_it() {
    let profiles: BTreeMap<String, Value> =
        serde_saphyr::from_str(&read(format!("{CASES}/configurations.yaml"))).unwrap();
    let starts: Value = serde_json::from_str(&read(format!("{CASES}/configurations.expected.json"))).unwrap();
    let disagrees = |(name, profile): &(String, Value)| {
        let config = json!({"kind": "KubeSchedulerConfiguration", "profiles": [profile]});
        let run = piped(&format!("place {SHOP} -"), config.to_string());
        // What guides describe, or another build of the scheduler could start with, is accepted with a warning.
        if starts[name] == true { run.code == 2 } else { run.code < 2 && !run.stderr.contains("warning:") }
    };
    assert_eq!(Vec::from_iter(profiles.into_iter().filter(disagrees).map(|(name, _)| name)), [""; 0]);
}

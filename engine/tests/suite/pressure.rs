//! The kubelet's evictions and the kernel's kills, held to `docs/spec/eviction.md`.

use podfit::{EvictionRanking, SimulateOptions};
use serde_json::{Value, json};

use crate::objects::*;
use crate::simulation::{simulated, timeline};
use crate::support::*;

/// One node of 8Gi of memory and 100Gi of disk under a kubelet with these `settings`.
fn under(settings: Value, pods: &[Value], usage: &str, ranking: EvictionRanking) -> Value {
    let capacity = json!({"cpu": 8, "memory": "8Gi", "ephemeral-storage": "100Gi", "pods": 110});
    let node = object("Node", "a", json!({})).with("status/capacity", capacity);
    let objects = [&[settings.with("kind", "KubeletConfiguration"), node, priority_class("high", 9)], pods].concat();
    let scratch = Scratch::new();
    let event = format!("usage {}", scratch.file("usage.csv", usage));
    simulated(&objects, &[&event], SimulateOptions::default().eviction_ranking(ranking))
}

fn hard(signal: &str, level: &str) -> Value {
    json!({"evictionHard": {signal: level}})
}

fn evicted(settings: Value, usage: &str) -> Vec<String> {
    let pods = [pod("one", 1000), pod("two", 1000), pod("three", 1000)];
    lines(having(&under(settings, &pods, usage, EvictionRanking::Kubelet)["events"], "type", "Evicted"), "time name")
}

#[test]
fn the_two_rankings_differ_on_a_pod_within_its_request() {
    let pods = [pod("modest", 4000), pod("greedy", 1000).with_spec("priorityClassName", "high")];
    let first = |ranking| {
        let answer =
            under(hard("memory.available", "1Gi"), &pods, "pod,memory\nmodest,3900Mi\ngreedy,3500Mi\n", ranking);
        timeline(&answer, &["Evicted"])
    };
    assert_eq!(first(EvictionRanking::Kubelet), ["0 Evicted greedy a"]);
    assert_eq!(first(EvictionRanking::PriorityFirst), ["0 Evicted modest a"]);
}

#[test]
fn a_soft_threshold_waits_for_its_grace_period_and_its_taint_for_the_transition() {
    let settings =
        json!({"evictionSoft": {"memory.available": "2Gi"}, "evictionSoftGracePeriod": {"memory.available": "1m"}});
    assert_eq!(evicted(settings.clone(), "time,pod,memory\n0,one,5Gi\n50,one,1Gi\n"), [""; 0]);
    let answer = under(settings, &[pod("one", 1000)], "time,pod,memory\n5,one,7Gi\n", EvictionRanking::Kubelet);
    assert_eq!(
        timeline(&answer, &["Tainted", "Evicted", "Untainted"]),
        ["10 Tainted a", "70 Evicted one a", "380 Untainted a"]
    );
}

#[test]
fn a_minimum_reclaim_takes_more_pods() {
    let (settings, usage) = (hard("memory.available", "1Gi"), "pod,memory\none,2600Mi\ntwo,2500Mi\nthree,2400Mi\n");
    assert_eq!(evicted(settings.clone(), usage), ["0 one"]);
    assert_eq!(
        evicted(settings.with("evictionMinimumReclaim", json!({"memory.available": "3Gi"})), usage),
        ["0 one", "1 two"]
    );
}

#[test]
fn every_signal_evicts_its_largest_user() {
    assert_eq!(evicted(json!({}), "pod,ephemeral-storage\none,30Gi\ntwo,61Gi\n"), ["0 two"]);
    assert_eq!(evicted(json!({}), "pod,inodes\none,10\nthree,6400000\n"), ["0 three"]);
    assert_eq!(evicted(hard("pid.available", "10%"), "pod,pids\none,4000000\ntwo,9\n"), ["0 one"]);
    assert_eq!(evicted(hard("memory.available", "1Gi"), "node,pod,memory\na,,4000Mi\n,two,1500Mi\n"), ["0 two"]);
}

#[test]
fn a_limit_is_the_kernels_business_and_the_pod_stays() {
    let limited = pod("one", 1000).with_spec("containers/0/resources/limits/memory", "2Gi");
    let answer = under(json!({}), &[limited], "time,pod,memory\n3,one,3Gi\n", EvictionRanking::Kubelet);
    assert_eq!(timeline(&answer, &["OOMKilled", "Evicted"]), ["3 OOMKilled one a"]);
    assert_eq!(lines(rows(&answer["pods"]), "name node"), ["one a"]);
}

#[test]
fn allocatable_is_capacity_less_reservations_and_the_threshold() {
    let settings = hard("memory.available", "1Gi").with("kubeReserved", json!({"cpu": "500m", "memory": "2Gi"}));
    let node = object("Node", "a", json!({})).with("status/capacity", json!({"cpu": 8, "memory": "8Gi"}));
    let plan = answer_to("place -", stream(&[node, settings.with("kind", "KubeletConfiguration")]));
    assert_eq!(lines(rows(&plan["nodes"]), "cpuAllocatable memoryAllocatable podsAllocatable"), ["7.5 5368709120 110"]);
}

#[test]
fn a_usage_tables_dates_count_from_its_first_row() {
    let scratch = Scratch::new();
    for [first, second] in [["0", "30"], ["2026-01-01T08:00:00Z", "2026-01-01 08:00:30"], ["1767254400", "1767254430"]]
    {
        let usage =
            scratch.file("usage.csv", format!("time,pod,memory\n{first},cache-0,1Mi\n{second},cache-0,1100Mi\n"));
        let result = answer(&format!("simulate datasets/examples/memory-pressure --do '@1m usage {usage}'"));
        assert_eq!(lines(having(&result["events"], "type", "OOMKilled").take(1), "time"), ["90"], "{first}");
    }
}

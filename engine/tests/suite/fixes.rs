//! The smallest changes that let a pod fit.

use serde_json::{Value, json};

use crate::objects::*;
use crate::support::*;

#[track_caller]
fn assert_offers(objects: &[Value], pod: &str, words: &[&str]) {
    let fixes = json_of(&cluster(objects).explain(pod).unwrap())["fixes"].to_string();
    words.iter().for_each(|word| assert!(fixes.contains(word), "{word} is not in {fixes}"));
}

#[test]
fn each_kind_of_obstacle_has_its_fix() {
    let tainted = node("a", 4).with("spec/taints", json!([{"key": "team", "value": "ml", "effect": "NoSchedule"}]));
    assert_offers(&[tainted, pod("web", 100)], "web", &["team=ml:NoSchedule"]);
    assert_offers(&[node("a", 4), pod("one", 2500), pod("two", 2000)], "two", &["cpu", "1500m"]);
    assert_offers(&[node("a", 4), pod("web", 100).with_spec("nodeSelector/disk", "ssd")], "web", &["disk=ssd"]);
    assert_offers(&[node("a", 4), apart(deployment("db", 2, 100), ZONE)], "db-1", &[ZONE, "prefer"]);
    assert_offers(&[node("a", 4), node("b", 1), spread(deployment("web", 4, 1000))], "web-3", &["maxSkew"]);
}

#[test]
fn a_change_that_would_not_be_enough_is_not_offered() {
    let answer =
        json_of(&cluster(&[node("a", 4).with("status/allocatable/pods", 0), pod("web", 9000)]).explain("web").unwrap());
    assert!(!answer["fixes"].to_string().contains("lower"), "{}", answer["fixes"]);
}

#[test]
fn explain_names_the_victims_or_why_there_are_none() {
    let urgent = |milli| pod("urgent", milli).with_spec("priorityClassName", "high");
    let explained = |urgent| {
        let objects = [node("a", 1), priority_class("high", 9), pod("batch", 800).with_spec("nodeName", "a"), urgent];
        json_of(&cluster(&objects).explain("urgent").unwrap())
    };
    assert_eq!(lines(rows(&explained(urgent(500))["victims"]), "name"), ["batch"]);
    let never = explained(urgent(1500))["summary"].to_string();
    assert!(never.contains("Preemption is not helpful"), "{never}");
}

#[test]
fn each_replica_of_a_batch_is_explained_as_the_cluster_stood_at_its_turn() {
    let cluster = cluster(&[node("a", 1), node("b", 2), deployment("web", 3, 1000)]);
    let feasible = [0, 1, 2].map(|number| {
        let mut explained = json_of(&cluster.explain(&format!("web-{number}")).unwrap());
        assert_eq!(rows(&explained["nodes"]).len(), 2);
        explained["summary"]["feasible"].take()
    });
    assert_eq!(feasible, [2, 2, 1]);
}

//! Pool upgrades on each cloud, and the audit's rules for them and for autoscalers.

use podfit::{AuditOptions, Cloud, SimulateOptions};
use serde_json::{Value, json};

use crate::karpenter::{annotated, labelled, node_pool, replica};
use crate::load::{horizontal, table};
use crate::objects::*;
use crate::simulation::{simulated, timeline};
use crate::support::*;

const CATALOG: &str = "type,cpu,memory,price\nold,4,16Gi,60\nbig,8,32Gi,120\n";

fn pool() -> Vec<Value> {
    let member = |name| labelled(labelled(node(name, 4), "pool", "main"), "node.kubernetes.io/instance-type", "old");
    Vec::from_iter(["a1", "a2", "a3", "b1", "b2", "b3"].map(member))
}

fn upgraded(cloud: Cloud, more: &[Value], flags: &str) -> Value {
    let options = SimulateOptions::default().cloud(cloud).catalog(table(CATALOG));
    simulated(&[&pool()[..], more].concat(), &[&format!("upgrade -l pool=main {flags}")], options)
}

fn outcome(answer: &Value) -> String {
    lines(rows(&answer["upgrades"]), "status upgraded duration peakNodes").concat()
}

#[test]
fn each_cloud_surges_in_its_own_way() {
    let busy =
        [apart(deployment("web", 5, 100), HOST).with_spec("terminationGracePeriodSeconds", 0), daemon_set("logs", 100)];
    for (cloud, flags, expected) in [
        (Cloud::Gke, "", "Complete 6 360 7"),
        (Cloud::Gke, "--max-surge 50%", "Complete 6 120 9"),
        (Cloud::Gke, "--max-surge 0 --max-unavailable 1", "Complete 6 360 6"),
        (Cloud::Aks, "", "Complete 6 360 7"),
        (Cloud::Aks, "--max-surge 2", "Complete 6 180 8"),
        (Cloud::Eks, "", "Complete 6 420 10"),
        (Cloud::Eks, "--max-unavailable 3", "Complete 6 180 10"),
    ] {
        let answer = upgraded(cloud, &busy, flags);
        assert_eq!(outcome(&answer), expected, "{cloud:?} {flags}");
        let mut zones = lines(having(&answer["events"], "type", "NodeAdded"), "message");
        zones.sort();
        assert_eq!(zones, [["old in a"; 3], ["old in b"; 3]].concat());
        assert_eq!(answer["ok"], true);
    }
    assert_eq!(upgraded(Cloud::Gke, &busy, "")["summary"]["extraCost"], 6.0, "six nodes for a minute each");
    assert_eq!(timeline(&upgraded(Cloud::Eks, &busy, ""), &["Cordoned"])[5], "60 Cordoned b3");
    assert_eq!(timeline(&upgraded(Cloud::Aks, &busy, ""), &["NodeAdded"])[1], "120 NodeAdded a1");
}

#[test]
fn each_cloud_has_its_way_with_a_budget_that_blocks() {
    let held = [drawn_to(deployment("db", 1, 100), "a1"), budget("db", "minAvailable", 1)];
    let [eks, aks, gke] = [Cloud::Eks, Cloud::Aks, Cloud::Gke].map(|cloud| upgraded(cloud, &held, ""));
    assert_eq!([outcome(&eks), outcome(&aks)], ["Failed 0 960 10", "Failed 0 1860 7"]);
    assert_eq!([&eks["ok"], &aks["ok"], &gke["ok"]], [false, false, true]);
    assert_eq!(timeline(&gke, &["Evicted"])[0], "3660 Evicted db-0 a1");
    assert_eq!(gke["summary"]["workloadsDown"], 1);
    assert_eq!(timeline(&upgraded(Cloud::Eks, &held, "--force"), &["Evicted"]), ["960 Evicted db-0 a1"]);
}

#[test]
fn another_type_keeps_the_pools_labels() {
    let picky = deployment("web", 2, 6000).with_spec("nodeSelector", json!({"pool": "main"}));
    let answer = upgraded(Cloud::Gke, &[picky], "--to big");
    assert_eq!(lines(rows(&answer["timeline"]).last(), "nodes pending cost"), ["6 0 720"]);
}

fn findings(objects: &[Value], rule: &str) -> Vec<String> {
    let report = cluster(objects).audit(&AuditOptions::default().rules(vec![rule.to_owned()])).unwrap();
    lines(rows(&json_of(&report)["findings"]), "name message")
}

#[test]
fn the_audit_finds_what_would_hold_an_upgrade_or_a_scale_down() {
    let eks = |name| labelled(node(name, 4), "eks.amazonaws.com/nodegroup", "main");
    let pinned = annotated(replica("batch", 100, "b"), "cluster-autoscaler.kubernetes.io/safe-to-evict", "false");
    let objects = |least| {
        [eks("a"), eks("b"), eks("c"), replica("db", 100, "a"), budget("db", "minAvailable", least), pinned.clone()]
    };
    let why = "on a the budget db never lets pod default/db go, and after 15 minutes the upgrade fails";
    assert_eq!(
        findings(&objects(1), "upgrade-blocks"),
        [format!("main an upgrade would block at 1 of its nodes: {why}")]
    );
    assert!(findings(&objects(0), "upgrade-blocks").is_empty());
    assert_eq!([1, 0].map(|least| findings(&objects(least), "node-never-scales-down").len()), [2, 1]);
}

#[test]
fn the_audit_finds_autoscalers_that_cannot_reach_their_aim() {
    let own = labelled(node("a", 4), "karpenter.sh/nodepool", "main");
    let objects = |most| {
        [node_pool("main").with("spec/limits/cpu", 10), own.clone(), deployment("web", 2, 500), horizontal("web", most)]
    };
    let why = "main at their autoscalers' maxima its pods request 10500m cpu, and its limit is 10";
    assert_eq!([20, 21].map(|most| findings(&objects(most), "maxima-exceed-pool")), [vec![], vec![why]]);
    let mut objects = objects(5);
    assert!(findings(&objects, "target-without-requests").is_empty());
    objects[2]["spec"]["template"]["spec"]["containers"]
        .as_array_mut()
        .unwrap()
        .push(json!({"name": "proxy", "image": "proxy"}));
    assert_eq!(findings(&objects, "target-without-requests").len(), 1);
}

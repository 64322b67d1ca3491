//! cluster-autoscaler, held to what its own tests expect of its estimator, and to its rules and timers for scaling down.

use podfit::{GrowOptions, NodeAutoscaler, ShrinkOptions, SimulateOptions};
use serde_json::{Value, json};

use crate::karpenter::{annotated, labelled, replica};
use crate::load::table;
use crate::objects::*;
use crate::simulation::{simulated, timeline};
use crate::support::*;

const AUTOSCALER: NodeAutoscaler = NodeAutoscaler::ClusterAutoscaler;

fn member(name: &str, cores: u64, group: &str) -> Value {
    labelled(node(name, cores), "eks.amazonaws.com/nodegroup", group)
}

fn bounds(groups: &[&str]) -> Vec<String> {
    groups.iter().map(|group| group.to_string()).collect()
}

fn played(objects: &[Value], events: &[&str], groups: &[&str]) -> Value {
    simulated(objects, events, SimulateOptions::default().autoscaler(AUTOSCALER).groups(bounds(groups)))
}

fn reasons(objects: &[Value], groups: &[&str]) -> Vec<String> {
    let report = cluster(objects).shrink(&ShrinkOptions::default().autoscaler(AUTOSCALER).groups(bounds(groups)));
    lines(rows(&json_of(&report.unwrap())["keep"]), "node reason")
}

/// The nodes added from an empty group of this size, and the pods left over. One small node is there, in another zone.
fn estimate(size: &str, most: u32, workloads: &[Value]) -> String {
    let catalog = table(&format!("type,cpu,memory,pods,price,zones\nnew,{size},10,1,mars\n"));
    let old = labelled(node("jupiter", 1), "pool", "old").with("status/allocatable/cpu", "1m");
    let options =
        GrowOptions::default().catalog(catalog).autoscaler(AUTOSCALER).groups(bounds(&[&format!("new=0:{most}")]));
    let report = cluster(&[workloads, &[old]].concat()).grow(&options).unwrap();
    lines([&json_of(&report)["summary"]], "nodesAdded unfixable").concat()
}

#[test]
fn the_estimator_packs_as_its_own_tests_say() {
    assert_eq!(estimate("1,2Gi", 99, &[deployment("web", 10, 350)]), "5 0");
    assert_eq!(estimate("10,20Gi", 99, &[deployment("web", 20, 10)]), "2 0");
    let ported =
        deployment("web", 8, 200).with_spec("containers/0/ports", json!([{"containerPort": 5555, "hostPort": 5555}]));
    assert_eq!(estimate("1,5Gi", 99, &[ported]), "8 0");
    assert_eq!(estimate("1,5Gi", 5, &[deployment("web", 20, 500)]), "5 10");
    let by_zone = spread(deployment("web", 8, 20)).with_spec("topologySpreadConstraints/0/maxSkew", 2);
    assert_eq!(
        estimate("1,5Gi", 99, &[by_zone.clone().with_spec("topologySpreadConstraints/0/topologyKey", HOST)]),
        "4 0"
    );
    assert_eq!(estimate("1,5Gi", 99, &[by_zone]), "1 6");
    let expendable = deployment("filler", 3, 500).with_spec("priorityClassName", "low");
    assert_eq!(estimate("1,5Gi", 99, &[priority_class("low", -11), expendable]), "0 3");
}

#[test]
fn one_group_wins_each_round_by_the_least_waste() {
    let full = [member("a", 2, "small"), member("b", 8, "large"), replica("x", 2000, "a"), replica("y", 8000, "b")];
    let added = |pods: &[Value]| {
        lines(having(&played(&[&full[..], pods].concat(), &[], &[])["events"], "type", "NodeAdded"), "time message")
    };
    assert_eq!(added(&[deployment("web", 1, 1900)]), ["70 in a"]);
    assert_eq!(added(&[deployment("web", 7, 1100)]), ["70 in b"]);
    let picky = |name, group| {
        deployment(name, 1, 1900).with_spec("nodeSelector", json!({"eks.amazonaws.com/nodegroup": group}))
    };
    assert_eq!(added(&[picky("one", "large"), picky("two", "small")])[..2], ["70 in a", "80 in b"]);
}

#[test]
fn a_node_goes_after_ten_minutes_and_not_so_soon_after_a_scale_up() {
    let objects = [
        member("a1", 4, "main"),
        member("a2", 4, "main"),
        member("a3", 4, "main"),
        replica("x", 1000, "a1"),
        replica("y", 2000, "a2"),
    ];
    let answer = played(&objects, &[], &[]);
    assert_eq!(
        timeline(&answer, &["Evicted", "NodeRemoved"]),
        ["615 NodeRemoved a3", "615 Evicted x a1", "645 NodeRemoved a1"]
    );
    assert_eq!(timeline(&played(&objects, &[], &["main=2:5"]), &["NodeRemoved"]), ["615 NodeRemoved a3"]);

    let other = [member("b", 8, "other"), replica("z", 8000, "b"), deployment("late", 0, 5000)];
    let answer = played(&[&objects[..], &other].concat(), &["@5m scale deploy/late --replicas 1"], &[]);
    assert_eq!(timeline(&answer, &["NodeAdded", "NodeRemoved"])[..2], ["370 NodeAdded new-0001", "915 NodeRemoved a3"]);
}

#[test]
fn each_hold_is_named() {
    const PREFIX: &str = "cluster-autoscaler.kubernetes.io";
    let (own, web) = (|| member("a", 4, "main"), || replica("web", 1000, "a"));
    let marked = |object, key: &str, value| annotated(object, &format!("{PREFIX}/{key}"), value);
    let with_volume =
        |kind: &str, source: Value| web().with_spec("volumes", json!([{"name": "scratch", kind: source}]));
    let held = |objects: &[Value]| {
        reasons(&[objects, &[node("spare", 4)]].concat(), &[]).into_iter().find(|it| it.starts_with("a "))
    };
    for (objects, part) in [
        (vec![own(), replica("web", 2001, "a")], "more than 50%"),
        (vec![marked(own(), "scale-down-disabled", "true")], "scale-down-disabled"),
        (vec![own(), pod("web", 100).with_spec("nodeName", "a")], "has no ReplicaSet"),
        (vec![own(), marked(web(), "safe-to-evict", "false")], "safe-to-evict=false"),
        (vec![own(), with_volume("emptyDir", json!({}))], "local storage"),
        (vec![own(), with_volume("hostPath", json!({"path": "/tmp"}))], "local storage"),
        (vec![own(), web(), budget("web", "minAvailable", 1)], "the budget web"),
        (vec![own(), web().with_spec("nodeSelector", json!({ZONE: "a"}))], "would fit on no other node"),
    ] {
        assert!(held(&objects).is_some_and(|why| why.contains(part)), "{part}: {:?}", held(&objects));
    }
    for pod in [
        replica("web", 2000, "a"),
        with_volume("emptyDir", json!({"medium": "Memory"})),
        marked(with_volume("emptyDir", json!({})), "safe-to-evict-local-volumes", "other,scratch"),
        marked(with_volume("emptyDir", json!({})), "safe-to-evict", "true"),
    ] {
        assert_eq!(held(&[own(), pod]), None);
    }
    assert_eq!(reasons(&[own()], &["main=1:3"]), ["a its node group is at its minimum"]);
    let system = played(&[own(), node("spare", 4), web().with("metadata/namespace", "kube-system")], &[], &[]);
    assert_eq!(timeline(&system, &["Evicted"]), ["4215 Evicted web a"]);
}

#[test]
fn wrong_options_are_refused() {
    for (flags, part) in [
        ("--group generl=1:3", "did you mean general"),
        ("--group general=3:1", "NAME=MIN:MAX"),
        ("--reserve 20%", "cannot be used with --autoscaler"),
    ] {
        podfit(&format!("grow {SHOP} --autoscaler cluster-autoscaler {flags}")).assert_refused(&[part]);
    }
}

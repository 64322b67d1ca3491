//! A new node is a whole node, and what none can fix is named by its cause.

use podfit::{GrowOptions, ShrinkOptions};
use serde_json::{Value, json};

use crate::objects::*;
use crate::planning::grown;
use crate::support::*;

const FOUR_CORES: &str = "type,cpu,memory,price,zones\nplain,4,16Gi,1,a b c\n";
const DRIVER: &str = "disk.example.com";

fn copied(objects: &[Value]) -> Value {
    json_of(&cluster(objects).grow(&GrowOptions::default()).unwrap())
}

fn annotated(object: Value, key: &str, value: &str) -> Value {
    object.with("metadata/annotations", json!({key: value}))
}

fn static_pod(node: &str, milli: u64) -> Value {
    annotated(pod(&format!("proxy-{node}"), milli), "kubernetes.io/config.mirror", "1").with_spec("nodeName", node)
}

/// A node that attaches five volumes, and a StatefulSet with one for each replica.
fn with_disks(replicas: u64) -> Vec<Value> {
    let driver = json!({"name": DRIVER, "nodeID": "a", "allocatable": {"count": 5}});
    let class = json!({"kind": "StorageClass", "metadata": {"name": "disk"}, "provisioner": DRIVER});
    let claim = json!({"accessModes": ["ReadWriteOnce"], "storageClassName": "disk"});
    let claim = object("PersistentVolumeClaim", "data", claim.with("resources/requests/storage", "1Gi"));
    vec![
        node("a", 4),
        object("CSINode", "a", json!({"drivers": [driver]})),
        class.with("volumeBindingMode", "WaitForFirstConsumer"),
        workload("StatefulSet", "db", replicas, 10).with("spec/volumeClaimTemplates", json!([claim])),
    ]
}

#[test]
fn it_has_an_architecture_and_so_runs_the_daemon_sets_that_select_one() {
    let agent = daemon_set("agent", 1000).with_spec("nodeSelector", json!({"kubernetes.io/arch": "amd64"}));
    let objects = [agent, deployment("web", 12, 1000)];
    let added = |catalog| grown(&objects, catalog, GrowOptions::default())["summary"]["nodesAdded"].take();
    assert_eq!([FOUR_CORES, "type,cpu,memory,price,arch\narm,4,16Gi,1,aarch64\n"].map(added), [4, 3]);
}

#[test]
fn it_has_the_static_pods_of_the_workers() {
    let objects = [node("a", 4), static_pod("a", 100), deployment("web", 12, 1000)];
    assert_eq!(copied(&objects)["summary"]["nodesAdded"], 3);
    assert_eq!(grown(&objects, FOUR_CORES, GrowOptions::default())["summary"]["nodesAdded"], 3);
}

#[test]
fn it_lacks_the_taints_that_pass_and_keeps_the_others() {
    let added = |key: &str| {
        let tainted = node("a", 4).with("spec/taints", json!([{"key": key, "effect": "NoSchedule"}]));
        copied(&[tainted, deployment("web", 8, 1000)])["summary"]["nodesAdded"].take()
    };
    let keys = ["node.cilium.io/agent-not-ready", "node.kubernetes.io/disk-pressure", "karpenter.sh/disrupted", "team"];
    assert_eq!(keys.map(added), [2, 2, 2, 0]);
}

#[test]
fn it_attaches_no_more_volumes_than_its_model() {
    let answer = copied(&with_disks(40));
    assert_eq!(lines([&answer["summary"]], "nodesAdded lowerBound"), ["7 7"]);
    assert_eq!(answer["summary"]["bindingResource"], format!("attachable-volumes-csi-{DRIVER}"));

    let guessed = grown(&with_disks(40), FOUR_CORES, GrowOptions::default());
    assert_eq!(guessed["summary"]["nodesAdded"], 7);
    assert!(lines(rows(&guessed["warnings"]), "code").contains(&"assumed-node".into()));
    let catalog = "type,cpu,memory,price,max_volumes\nfew,4,16Gi,1,5\nmany,4,16Gi,2,35\n";
    assert_eq!(lines(rows(&grown(&with_disks(40), catalog, GrowOptions::default())["add"]), "type count"), ["many 1"]);
}

#[test]
fn a_volume_that_replicas_share_is_attached_once() {
    let mut objects = with_disks(0);
    let claim = objects.pop().unwrap()["spec"]["volumeClaimTemplates"][0].take();
    let volumes = json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]);
    objects.push(claim.with("spec/accessModes", json!(["ReadWriteMany"])));
    objects.push(deployment("web", 80, 100).with_spec("volumes", volumes));
    assert_eq!(lines([&copied(&objects)["summary"]], "nodesAdded lowerBound"), ["1 1"]);
}

#[test]
fn a_resource_that_the_profile_ignores_is_not_bought_for() {
    let fit = json!({"name": "NodeResourcesFit", "args": {"ignoredResources": ["example.com/fpga"]}});
    let config = json!({"kind": "KubeSchedulerConfiguration", "profiles": [{"pluginConfig": [fit]}]});
    let asking = deployment("web", 8, 1000).with_spec("containers/0/resources/limits", json!({"example.com/fpga": 1}));
    let answer = grown(&[config, asking], FOUR_CORES, GrowOptions::default());
    assert_eq!(lines([&answer["summary"]], "nodesAdded unfixable"), ["2 0"]);
}

#[test]
fn no_purchase_strands_its_own_daemon_set_pod() {
    let catalog = "type,cpu,memory,price\ntiny,1,4Gi,0.01\nplain,4,16Gi,1\n";
    // The agent comes last in the input, so other pods could take its room.
    let answer = grown(&[deployment("web", 5, 1000), daemon_set("agent", 1500)], catalog, GrowOptions::default());
    assert_eq!((&answer["ok"], lines(rows(&answer["add"]), "type count")), (&json!(true), vec!["plain 3".into()]));
}

#[test]
fn what_no_node_can_fix_is_named_by_its_cause() {
    let cause = |workload: Value, catalog: &str| {
        let answer = grown(&[node("a", 1), workload], catalog, GrowOptions::default());
        answer["unfixable"][0]["message"].as_str().unwrap().split(':').next().unwrap().to_owned()
    };
    let picky = deployment("web", 1, 100).with_spec("nodeSelector/disk", "ssd");
    assert_eq!(cause(apart(deployment("db", 4, 2000), ZONE), FOUR_CORES), "needs a fourth zone");
    assert_eq!(cause(picky, FOUR_CORES), "needs the label disk=ssd, which no type of node has");
    assert!(cause(pod("huge", 9000), FOUR_CORES).starts_with("needs a node with 9 cpu free"));
    let by_rack = spread(deployment("web", 1, 100)).with_spec("topologySpreadConstraints/0/topologyKey", "rack");
    assert_eq!(cause(by_rack, FOUR_CORES), "needs the label rack for its spread, which no type of node has");
    let web = || deployment("web", 3, 3000);
    assert!(
        cause(web(), "type,cpu,memory,price,taints\nt,4,16Gi,1,team:NoSchedule\n").starts_with("needs a toleration")
    );
    assert_eq!(
        cause(web(), "type,cpu,memory,price,max\nt,4,16Gi,1,2\n"),
        "needs more of t than the catalog's max allows"
    );
}

#[test]
fn shrink_keeps_what_an_autoscaler_may_not_remove() {
    let resident = |node: &str, key, value| {
        let pinned = drawn_to(deployment(&format!("on-{node}"), 1, 100), node);
        pinned.with(
            "spec/template/metadata/annotations",
            Value::Object([(String::from(key), json!(value))].into_iter().collect()),
        )
    };
    let objects = [
        annotated(node("a", 4), "cluster-autoscaler.kubernetes.io/scale-down-disabled", "true"),
        annotated(node("b", 4), "karpenter.sh/do-not-disrupt", "true"),
        node("c", 4),
        node("d", 4),
        node("e", 4),
        resident("c", "cluster-autoscaler.kubernetes.io/safe-to-evict", "false"),
        resident("d", "karpenter.sh/do-not-disrupt", "true"),
        resident("e", "karpenter.sh/do-not-disrupt", "false"),
    ];
    let answer = json_of(&cluster(&objects).shrink(&ShrinkOptions::default()).unwrap());
    assert_eq!(lines(rows(&answer["remove"]), "node"), ["e"]);
    assert!(lines(rows(&answer["keep"]), "reason").iter().all(|why| why.contains("is annotated")), "{answer}");
}

#[test]
fn shrink_takes_a_reserve_and_the_terms_of_survive() {
    let nodes = ["a", "b", "c"].into_iter().flat_map(|zone| (0..3).map(move |at| node(&format!("{zone}{at}"), 4)));
    let whole = cluster(&Vec::from_iter(nodes.chain([spread(workload("StatefulSet", "db", 3, 1000))])));
    let removed = |options| whole.shrink(&options).unwrap().table("remove").unwrap().len();
    assert_eq!(removed(ShrinkOptions::default().reserve(0.85)), 4);
    // A StatefulSet's pod on a silent node is never replaced, so no cluster passes the full test.
    assert_eq!(removed(ShrinkOptions::default().survive(ZONE)), 0);
    assert_eq!(removed(ShrinkOptions::default().survive(ZONE).available(true)), 6);
}

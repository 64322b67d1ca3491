//! Karpenter, held to what its own test suites expect of provisioning, topology and disruption.

use std::time::Duration;

use podfit::{GrowOptions, NodeAutoscaler, ShrinkOptions, SimulateOptions, SurviveOptions};
use serde_json::{Value, json};

use crate::load::{codes, table};
use crate::objects::*;
use crate::simulation::{simulated, timeline};
use crate::support::*;

const KARPENTER: NodeAutoscaler = NodeAutoscaler::Karpenter;
const TYPE: &str = "node.kubernetes.io/instance-type";
const CATALOG: &str = "\
type,cpu,memory,pods,price,zones,labels,nvidia.com/gpu
small,2,8Gi,10,1,a b c,kubernetes.io/arch=amd64,
medium,4,16Gi,10,2,a b c,kubernetes.io/arch=amd64,
large,16,64Gi,20,5,a b c,kubernetes.io/arch=amd64,
arm,16,64Gi,20,6,a b c,kubernetes.io/arch=arm64,
gpu,4,16Gi,10,1.5,a b c,kubernetes.io/arch=amd64,1
";

pub fn node_pool(name: &str) -> Value {
    object("NodePool", name, json!({"template": {"spec": {"requirements": []}}})).with("apiVersion", "karpenter.sh/v1")
}

fn pool() -> Value {
    node_pool("default")
}

fn requiring(pool: Value, key: &str, values: &[&str]) -> Value {
    pool.with("spec/template/spec/requirements", json!([{"key": key, "operator": "In", "values": values}]))
}

fn budgeted(budgets: Value) -> Value {
    pool().with("spec/disruption/budgets", budgets)
}

pub fn labelled(mut object: Value, key: &str, value: &str) -> Value {
    object["metadata"]["labels"][key] = value.into();
    object
}

pub fn annotated(mut object: Value, key: &str, value: &str) -> Value {
    object["metadata"]["annotations"][key] = value.into();
    object
}

/// A running pod whose ReplicaSet the input lacks.
pub fn replica(name: &str, milli: u64, node: &str) -> Value {
    let owner = json!([{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": name, "controller": true}]);
    pod(name, milli).with("metadata/ownerReferences", owner).with_spec("nodeName", node)
}

fn managed(name: &str, kind: &str) -> Value {
    let cores = if kind == "small" {
        2
    } else if kind == "medium" {
        4
    } else {
        16
    };
    labelled(labelled(node(name, cores), "karpenter.sh/nodepool", "default"), TYPE, kind)
}

fn grown(objects: &[Value]) -> Value {
    json_of(&cluster(objects).grow(&GrowOptions::default().catalog(table(CATALOG)).autoscaler(KARPENTER)).unwrap())
}

fn bought(objects: &[Value]) -> Vec<String> {
    lines(rows(&grown(objects)["add"]), "count type zone")
}

fn played(objects: &[Value], events: &[&str]) -> Value {
    simulated(objects, events, SimulateOptions::default().catalog(table(CATALOG)).autoscaler(KARPENTER))
}

fn changes(answer: &Value) -> Vec<String> {
    let events = rows(&answer["events"]).iter().filter(|it| it["type"] == "NodeAdded" || it["type"] == "NodeRemoved");
    lines(events, "time type reason message")
}

fn shrunk(objects: &[Value]) -> Value {
    json_of(&cluster(objects).shrink(&ShrinkOptions::default().catalog(table(CATALOG)).autoscaler(KARPENTER)).unwrap())
}

#[test]
fn a_batch_takes_the_cheapest_type_that_holds_it_and_grows_until_the_largest_is_full() {
    assert_eq!(bought(&[pool(), deployment("web", 5, 10)]), ["1 small a"]);
    assert_eq!(bought(&[pool(), deployment("web", 3, 1000)]), ["1 medium a"], "a GPU type is the last resort");
    assert_eq!(bought(&[pool(), deployment("web", 17, 1000)]), ["1 large a", "1 small b"]);
    assert_eq!(bought(&[pool(), deployment("web", 25, 1)]), ["1 large a", "1 small b"], "pods count too");
    assert_eq!(bought(&[pool(), deployment("web", 2, 1000), daemon_set("logs", 100)]), ["1 medium a"]);
    let answer = grown(&[pool(), deployment("web", 5, 1000), pod("huge", 17_000)]);
    assert_eq!(lines([&answer["summary"]], "cost bestCost duration unfixable"), ["5 2.5 61 1"]);
}

#[test]
fn pods_that_need_different_nodes_get_them() {
    let on = |name, key: &str, value: &str| pod(name, 100).with_spec("nodeSelector", json!({key: value}));
    let arch = "kubernetes.io/arch";
    assert_eq!(bought(&[pool(), on("x", arch, "amd64"), on("y", arch, "arm64")]), ["1 arm b", "1 small a"]);
    assert_eq!(bought(&[pool(), pod("any", 200), on("y", ZONE, "c")]), ["1 small c"], "the zone stays open");
    assert_eq!(bought(&[pool(), on("x", ZONE, "b"), on("y", ZONE, "c")]), ["1 small b", "1 small c"]);
    assert!(bought(&[pool(), on("x", "undefined", "key")]).is_empty());
    assert!(bought(&[requiring(pool(), ZONE, &["a"]), on("x", ZONE, "b")]).is_empty());
    let ported =
        deployment("web", 2, 100).with_spec("containers/0/ports", json!([{"containerPort": 80, "hostPort": 80}]));
    assert_eq!(bought(&[pool(), ported]).len(), 2);
    let trainer = pod("trainer", 100).with_spec("containers/0/resources/limits", json!({"nvidia.com/gpu": 1}));
    assert_eq!(bought(&[pool(), pod("any", 200), trainer]), ["1 gpu a"]);
}

#[test]
fn a_spread_counts_every_domain_that_a_pool_could_make() {
    let skew = |objects: &[Value]| {
        let mut counts = lines(rows(&grown(objects)["nodes"]), "pods");
        counts.sort();
        counts.join(" ")
    };
    let web = |replicas| spread(deployment("web", replicas, 100));
    assert_eq!(skew(&[pool(), web(4)]), "1 1 2");
    assert_eq!(skew(&[requiring(pool(), ZONE, &["a", "b"]), web(4)]), "2 2");
    assert_eq!(
        skew(&[requiring(pool(), ZONE, &["a", "b"]), web(3).with_spec("topologySpreadConstraints/0/minDomains", 3)]),
        "1 1"
    );
    let by_host = web(4).with_spec("topologySpreadConstraints/0/topologyKey", HOST);
    assert_eq!(skew(&[pool(), by_host.clone()]), "1 1 1 1");
    assert_eq!(skew(&[pool(), by_host.with_spec("topologySpreadConstraints/0/maxSkew", 4)]), "4");
    assert_eq!(skew(&[pool(), apart(deployment("web", 4, 100), ZONE)]), "1 1 1");
}

#[test]
fn a_preference_buys_a_node_and_is_given_up_only_if_it_must_be() {
    let term = |zone: &str| json!({"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]});
    let liking = |terms: &[(i32, &str)]| {
        let terms =
            Value::from_iter(terms.iter().map(|(weight, zone)| json!({"weight": weight, "preference": term(zone)})));
        pod("web", 100).with_spec("affinity/nodeAffinity/preferredDuringSchedulingIgnoredDuringExecution", terms)
    };
    assert_eq!(bought(&[pool(), liking(&[(1, "a"), (100, "nowhere"), (50, "b")])]), ["1 small b"]);
    let required = "affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms";
    assert_eq!(
        bought(&[pool(), pod("web", 100).with_spec(required, json!([term("nowhere"), term("c"), term("a")]))]),
        ["1 small c"]
    );
    let soft =
        spread(deployment("web", 3, 100)).with_spec("topologySpreadConstraints/0/whenUnsatisfiable", "ScheduleAnyway");
    assert_eq!(bought(&[pool(), soft]).len(), 3);
}

#[test]
fn pools_go_by_weight_within_their_taints_limits_and_min_values() {
    let pools = |objects: &[Value]| lines(rows(&grown(objects)["add"]), "nodePool type");
    let heavy = requiring(node_pool("a-heavy"), TYPE, &["medium"]).with("spec/weight", 10);
    assert_eq!(pools(&[pool(), heavy.clone(), pod("web", 100)]), ["a-heavy medium"]);
    assert_eq!(pools(&[pool(), node_pool("zebra"), pod("web", 100)]), ["zebra small"]);
    let tainted = heavy.clone().with("spec/template/spec/taints", json!([{"key": "own", "effect": "NoSchedule"}]));
    assert_eq!(pools(&[pool(), tainted, pod("web", 100)]), ["default small"]);
    assert_eq!(
        pools(&[pool(), heavy.with("spec/limits/cpu", 4), deployment("web", 5, 1000)]),
        ["a-heavy medium", "default small"]
    );
    let varied =
        requiring(pool(), TYPE, &["small", "medium", "large"]).with("spec/template/spec/requirements/0/minValues", 2);
    assert_eq!(pools(&[varied, deployment("web", 8, 1000)]), ["default medium"; 2]);
    assert!(codes(&grown(&[pod("web", 100)])).contains(&"assumed-pool".into()));
}

#[test]
fn a_node_on_its_way_is_counted() {
    let answer = played(
        &[pool(), deployment("web", 1, 500)],
        &["@20 scale deploy/web --replicas 4", "@40 scale deploy/web --replicas 5"],
    );
    assert_eq!(timeline(&answer, &["NodeAdded"]), ["61 NodeAdded new-0001", "101 NodeAdded new-0002"]);
}

#[test]
fn empty_nodes_go_as_fast_as_the_budgets_allow() {
    let times = |pool: Value| {
        let nodes = (0..10).map(|number| managed(&format!("a{number}"), "small"));
        lines(having(&played(&Vec::from_iter(nodes.chain([pool])), &[])["events"], "type", "NodeRemoved"), "time")
            .join(" ")
    };
    assert_eq!(times(budgeted(json!([{"nodes": "100%"}]))), ["15"; 10].join(" "));
    assert_eq!(times(budgeted(json!([{"nodes": "100%"}, {"nodes": "4"}]))), "15 15 15 15 30 30 30 30 45 45");
    assert_eq!(times(budgeted(json!([{"nodes": "0", "reasons": ["Empty"]}]))), "");
    assert!(times(pool().with("spec/disruption/consolidateAfter", "1m")).starts_with("75 90 105"));
    assert_eq!(times(pool().with("spec/disruption/consolidateAfter", "Never")), "");
}

#[test]
fn a_node_is_deleted_or_replaced_only_by_a_cheaper_one() {
    let lone = [pool(), managed("a", "large"), replica("web", 1000, "a")];
    assert_eq!(
        changes(&played(&lone, &[])),
        ["75 NodeAdded Underutilized small in b", "105 NodeRemoved Underutilized large in a"]
    );
    assert_eq!(
        changes(&played(&[&lone[..], &[node("b", 4)]].concat(), &[])),
        ["45 NodeRemoved Underutilized large in a"]
    );
    let answer = shrunk(&[pool(), managed("a", "small"), replica("web", 1000, "a")]);
    assert_eq!(
        lines(rows(&answer["keep"]), "reason"),
        ["its pods do not all fit elsewhere, and no cheaper node holds the rest"]
    );
}

#[test]
fn three_nodes_merge_into_one_but_two_not_into_their_like() {
    let all = || budgeted(json!([{"nodes": "100%"}]));
    let fleet = |kind, names: &[&str], milli| {
        let each = names.iter().flat_map(|name| [managed(name, kind), replica(&format!("web-{name}"), milli, name)]);
        Vec::from_iter(each.chain([all()]))
    };
    let answer = shrunk(&fleet("large", &["a1", "a2", "a3"], 500));
    assert_eq!(lines([&answer["summary"]], "nodesRemoved nodesAdded costBefore cost duration"), ["3 1 15 1 105"]);
    assert_eq!(lines([&shrunk(&fleet("small", &["a1", "a2"], 500))["summary"]], "nodesRemoved nodesAdded"), ["1 0"]);
}

#[test]
fn each_hold_is_named() {
    const MARK: &str = "karpenter.sh/do-not-disrupt";
    let (large, web) = (|| managed("a", "large"), || replica("web", 1000, "a"));
    for (objects, part) in [
        (vec![pool(), annotated(large(), MARK, "true"), web()], "it is annotated"),
        (vec![pool(), large(), annotated(web(), MARK, "true")], "pod default/web is annotated"),
        (vec![pool(), large(), web(), budget("web", "minAvailable", 1)], "the budget web"),
        (vec![pool().with("spec/disruption/consolidationPolicy", "WhenEmpty"), large(), web()], "only empty nodes"),
        (vec![budgeted(json!([{"nodes": "0"}])), large(), web()], "budgets allow no disruption"),
        (vec![pool(), large(), web().with_spec("nodeSelector", json!({HOST: "a"}))], "would fit on no other node"),
        (vec![pool(), labelled(node("a", 16), TYPE, "large"), web()], "no NodePool"),
    ] {
        let reasons = lines(rows(&shrunk(&objects)["keep"]), "reason");
        assert!(reasons.len() == 1 && reasons[0].contains(part), "{part}: {reasons:?}");
    }
    let timed = played(&[pool(), large(), annotated(web(), MARK, "30m")], &[]);
    assert_eq!(timeline(&timed, &["Tainted"]), ["1815 Tainted a"]);
    assert_eq!(shrunk(&[pool(), large(), annotated(web(), MARK, "yes")])["summary"]["nodesRemoved"], 1);
}

#[test]
fn spot_is_not_replaced_by_spot() {
    let catalog = "type,cpu,memory,price,spot,zones\nsmall,2,8Gi,1,0.3,a\nlarge,16,64Gi,5,2,a\n";
    let added = |capacity_type| {
        let node = labelled(managed("a", "large"), "karpenter.sh/capacity-type", capacity_type);
        let options = ShrinkOptions::default().catalog(table(catalog)).autoscaler(KARPENTER);
        lines(
            rows(&json_of(&cluster(&[pool(), node, replica("web", 1000, "a")]).shrink(&options).unwrap())["add"]),
            "type capacityType",
        )
    };
    assert_eq!([added("on-demand"), added("spot")], [vec!["small spot"], vec![]]);
}

#[test]
fn a_command_that_has_lapsed_after_its_wait_is_dropped() {
    let objects = [pool(), managed("a", "small"), deployment("web", 0, 1000)];
    assert!(changes(&played(&objects, &["@10 scale deploy/web --replicas 1"])).is_empty());
}

#[test]
fn drift_replaces_first_and_expiry_does_not() {
    let rest = [managed("a", "small"), replica("web", 1000, "a")];
    let drifted = played(&[&[requiring(pool(), TYPE, &["medium"])], &rest[..]].concat(), &[]);
    assert_eq!(changes(&drifted), ["60 NodeAdded Drifted medium in b", "90 NodeRemoved Drifted small in a"]);
    let expiring = [&[pool().with("spec/template/spec/expireAfter", "20h")], &rest[..]].concat();
    let mut saved = Vec::new();
    cluster(&expiring).write(&mut saved).unwrap();
    let expired = played(&[serde_json::from_slice(&saved).unwrap()], &[]);
    assert_eq!(changes(&expired), ["72030 NodeRemoved Expired small in a", "72061 NodeAdded Provisioning small in b"]);
    assert_eq!(lines(rows(&expired["workloads"]), "secondsDown"), ["61"]);
}

#[test]
fn nothing_is_launched_in_a_zone_that_is_lost() {
    let objects = [
        pool().with("spec/disruption/consolidateAfter", "Never"),
        managed("a", "small"),
        managed("b", "small"),
        deployment("web", 4, 1000),
    ];
    let options = SurviveOptions::default().catalog(table(CATALOG)).autoscaler(KARPENTER);
    assert!(!cluster(&objects).survive(ZONE, &SurviveOptions::default()).unwrap().ok());
    assert_eq!(
        lines(rows(&json_of(&cluster(&objects).survive(ZONE, &options).unwrap())["domains"]), "ok nodesAdded"),
        ["true 1"; 2]
    );
    let outage = played(&objects, &[&format!("fail -l '{ZONE} in (a,c)'")]);
    assert_eq!(changes(&outage), ["411 NodeAdded Provisioning small in b"]);
}

#[test]
fn the_example_day_ends_as_it_began() {
    let day = podfit::Cluster::load([root().join("datasets/examples/day")]).unwrap();
    let [catalog, load] = ["catalog.csv", "day/load.csv"].map(|file| root().join("datasets/examples").join(file));
    let options = SimulateOptions::default().catalog(catalog).load(load).startup(Duration::from_secs(20));
    let answer = json_of(&day.simulate([""; 0], &options.clone().autoscaler(KARPENTER)).unwrap());
    let costs = Vec::from_iter(rows(&answer["timeline"]).iter().map(|it| it["cost"].as_f64().unwrap()));
    assert!(
        answer["ok"] == true
            && costs.iter().any(|cost| *cost > 3.0 * costs[0])
            && costs[costs.len() - 1] < 1.5 * costs[0]
    );
    assert_eq!(json_of(&day.simulate([""; 0], &options.autoscaler(KARPENTER)).unwrap()), answer);
}

#[test]
fn nodes_that_cannot_go_do_not_hide_one_that_can() {
    let held = (10..40).flat_map(|number| {
        let name = format!("a{number}");
        [
            managed(&name, "large"),
            replica(&format!("web-{name}"), 100, &name).with_spec("nodeSelector", json!({HOST: name})),
        ]
    });
    let answer = played(&Vec::from_iter(held.chain([pool(), managed("b", "small"), replica("free", 100, "b")])), &[]);
    assert_eq!(changes(&answer), ["75 NodeRemoved Underutilized small in b"]);
}

//! `cost` and `forecast`.

use podfit::{CostOptions, ForecastOptions, Source};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::objects::*;
use crate::support::*;

const CATALOG: &str = "type,cpu,memory,price,max\nsmall,4,16Gi,1,\n";

fn typed(name: &str) -> Value {
    let mut node = node(name, 4);
    node["metadata"]["labels"]["node.kubernetes.io/instance-type"] = "small".into();
    node
}

fn table(text: &str) -> Source {
    Source::bytes("table.csv", text.as_bytes())
}

fn costs(objects: &[Value], options: CostOptions) -> Value {
    json_of(&cluster(objects).cost(table(CATALOG), &options).unwrap())
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[test]
fn a_price_is_split_as_opencost_splits_it() {
    let cores = pod("web", 2000).with_spec("containers/0/resources/requests/memory", 0);
    let expected = 2.0 * 0.031611 / (4.0 * 0.031611 + 16.0 * 0.004237);
    assert!(
        (number(&costs(&[typed("a1"), cores], CostOptions::default())["costs"][0]["requested"]) - expected).abs()
            < 1e-8
    );
}

#[test]
fn groups_and_idle_room_add_up_to_the_bill() {
    check(16, (prop::collection::vec((1..9u64, 1..3000u64), 1..5), 0..3usize), |(sizes, by)| {
        let mut objects = vec![typed("a1"), typed("b1"), daemon_set("agent", 50)];
        objects
            .extend(sizes.iter().zip(["w", "x", "y", "z"]).map(|((count, milli), it)| deployment(it, *count, *milli)));
        // It takes more than its node has.
        objects.extend([typed("c1"), pod("greedy", 6000).with_spec("nodeName", "c1")]);
        let answer = costs(&objects, CostOptions::default().by(["namespace", "workload", "label:app"][by]));
        let requested = rows(&answer["costs"]).iter().map(|row| number(&row["requested"])).sum::<f64>();
        assert!((requested + number(&answer["summary"]["idle"]) - 3.0).abs() < 1e-6);
        assert!(number(&answer["summary"]["daemonSets"]) > 0.0 && answer["summary"]["total"] == 3.0);
        assert!(rows(&answer["nodes"]).iter().all(|row| number(&row["requested"]) <= 1.0));
    });
}

#[test]
fn use_is_priced_at_its_mean_and_what_has_no_price_is_said() {
    let objects = [typed("a1"), node("b1", 0), deployment("web", 2, 1000), deployment("ads", 1, 100)];
    let usage = table("pod,cpu,memory\nweb-0,250m,250Mi\nweb-5d9c7b8f6-x7k2p,750m,750Mi\n");
    let answer = costs(&objects, CostOptions::default().by("workload").usages([usage.into()]));
    let [web, ads] = [0, 1].map(|at| &answer["costs"][at]);
    assert!((2.0 * number(&web["used"]) - number(&web["requested"])).abs() < 1e-8 && ads["used"].is_null());
    assert!(["no-price", "no-samples"].iter().all(|code| having(&answer["warnings"], "code", code).count() > 0));
    podfit(&format!("cost {SHOP}")).assert_refused(&["--catalog"]);
    podfit(&format!("cost {SHOP} --by team")).assert_refused(&["label:KEY"]);
}

fn forecast(objects: &[Value], months: usize, growth: &[&str], catalog: &str) -> Value {
    json_of(&cluster(objects).forecast(months, growth, &ForecastOptions::default().catalog(table(catalog))).unwrap())
}

#[test]
fn demand_follows_the_rate_and_nodes_are_kept() {
    let workloads = (0..50).map(|at| deployment(&format!("w{at}"), 2 + at % 3, 100 + 10 * (at % 7)));
    let nodes = ["a1", "a2", "a3", "b1", "b2", "b3"].map(typed);
    let answer = forecast(&Vec::from_iter(workloads.chain(nodes)), 12, &["4%"], CATALOG);
    let months = rows(&answer["months"]);
    for (month, pair) in (1..).zip(months.windows(2)) {
        let expected = number(&months[0]["cpu"]) * 1.04f64.powi(month);
        assert!((number(&pair[1]["cpu"]) / expected - 1.0).abs() < 0.005, "{pair:?}");
        assert_eq!(number(&pair[1]["nodes"]), number(&pair[0]["nodes"]) + number(&pair[1]["nodesAdded"]));
        assert_eq!(number(&pair[1]["cost"]), number(&pair[1]["nodes"]));
    }
    assert!(rows(&answer["nodes"]).iter().all(|node| node["price"] == 1.0));
    let first = months.iter().find(|month| month["nodesAdded"] != 0).unwrap();
    assert_eq!((months.len(), &answer["summary"]["fullAt"]), (13, &first["month"]));
    assert!(answer["summary"]["cause"].as_str().unwrap().contains("Insufficient cpu"));
}

#[test]
fn single_and_stateful_workloads_grow_only_if_named() {
    let elsewhere = deployment("ads", 4, 10).with("metadata/namespace", "other");
    let objects = [typed("a1"), deployment("one", 1, 10), workload("StatefulSet", "db", 2, 10), elsewhere];
    let grown = |growth| lines(rows(&forecast(&objects, 2, growth, CATALOG)["workloads"]), "name replicasAfter");
    assert_eq!(grown(&["100%"]), ["ads 16"]);
    assert_eq!(grown(&["100%", "other=-50%", "default/db=100%", "default/one=100%"]), ["ads 1", "db 8", "one 4"]);
    podfit(&format!("forecast {SHOP} --growth 4")).assert_refused(&["such as 4%"]);
    podfit(&format!("forecast {SHOP} --growth shpo=4%")).assert_refused(&["names no workload"]);
    podfit(&format!("forecast {SHOP} --growth 900%")).assert_refused(&["limit"]);
}

#[test]
fn a_quota_or_the_end_of_the_catalog_is_a_shortfall_that_no_node_helps() {
    let quota = object("ResourceQuota", "team", json!({"hard": {"pods": 5}}));
    let limited = forecast(&[typed("a1"), deployment("web", 2, 10), quota], 3, &["100%"], CATALOG);
    assert_eq!((&limited["ok"], &limited["summary"]["fullAt"]), (&json!(false), &json!(2)));
    assert!(limited["summary"]["cause"].as_str().unwrap().contains("exceeded quota"));
    let scarce = forecast(&[typed("a1"), deployment("web", 4, 1000)], 3, &["100%"], &CATALOG.replace("1,\n", "1,2\n"));
    assert_eq!(lines(rows(&scarce["months"]), "nodes unplaced"), ["1 0", "2 0", "3 4", "3 20"]);
}

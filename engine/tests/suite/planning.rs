//! `headroom`, `grow` and `shrink` on cases whose answers are known.

use podfit::{Cluster, GenerateOptions, GrowOptions, HeadroomOptions, PlaceOptions, ShrinkOptions};
use serde_json::{Value, json};

use crate::objects::*;
use crate::support::*;

pub fn grown(objects: &[Value], catalog: &str, options: GrowOptions) -> Value {
    let scratch = Scratch::new();
    let catalog = podfit::TableSource::from(scratch.file("catalog.csv", catalog));
    json_of(&cluster(objects).grow(&options.catalog(catalog)).unwrap())
}

#[test]
fn headroom_says_what_stops_the_next_copy() {
    let copies = |of: &[Value]| {
        let cluster = cluster(&[node("a", 4), node("b", 4), deployment("web", 2, 1000)]);
        json_of(&cluster.headroom([source(of)], &HeadroomOptions::default()).unwrap())["summary"].take()
    };
    let by_size = copies(&[deployment("api", 2, 500), pod("cron", 500)]);
    assert!(by_size["copies"] == 4 && by_size["limit"].as_str().unwrap().contains("Insufficient cpu"), "{by_size}");
    let by_rule = copies(&[apart(deployment("db", 1, 10), HOST)]);
    assert!(by_rule["copies"] == 2 && by_rule["limit"].as_str().unwrap().contains("anti-affinity"), "{by_rule}");
    assert_eq!(copies(&[pod("nothing", 0)])["copies"], 218);
}

#[test]
fn headroom_gives_the_reason_that_place_would_for_one_more_copy() {
    let stop = |objects: &[Value], of: &[Value]| {
        let summary =
            json_of(&cluster(objects).headroom([source(of)], &HeadroomOptions::default()).unwrap())["summary"].take();
        format!("{} {} {}", summary["copies"], summary["limitingWorkload"], summary["limit"])
    };
    // A third copy fits on top of two, and three from the start do not.
    let uneven = stop(&[node("a", 2), node("b", 6)], &[deployment("small", 1, 1000), deployment("large", 1, 1500)]);
    assert!(uneven.starts_with(r#"2 "default/large""#) && uneven.contains("2 Insufficient cpu"), "{uneven}");

    let quota = object("ResourceQuota", "sets", json!({"hard": {"count/replicasets.apps": 0}}));
    let refused = stop(&[node("a", 4), quota], &[deployment("web", 1, 100)]);
    assert!(refused.starts_with(r#"0 "default/web""#) && refused.contains("exceeded quota: sets"), "{refused}");

    let paused =
        stop(&[node("a", 4)], &[deployment("web", 1, 100), deployment("idle", 1, 100).with("spec/paused", true)]);
    assert_eq!(paused, r#"0 "default/idle" "its controller makes no more pods""#);
}

#[test]
fn packing_needs_no_more_nodes_than_cluster_autoscaler() {
    let sized = |name, replicas, cpu, memory| {
        deployment(name, replicas, 0)
            .with_spec("containers/0/resources/requests", json!({"cpu": cpu, "memory": memory}))
    };
    let objects = [sized("small", 50_000, "50m", 100), sized("large", 1000, "95m", 190)];
    let answer = grown(&objects, "type,cpu,memory,pods,price\nnode,1,5000,100,1\n", GrowOptions::default().pack(true));
    let summary = &answer["summary"];
    assert!(answer["ok"] == true && summary["nodesAdded"].as_u64() <= Some(2595), "{summary}");
    assert_eq!(summary["lowerBound"].as_f64(), Some(2595.0));
}

#[test]
fn new_nodes_pay_for_their_daemon_sets_and_keep_within_their_maximum() {
    let objects = [daemon_set("agent", 1000), deployment("web", 14, 1000)];
    let catalog = "type,cpu,memory,price,max\nsmall,2,8Gi,1,\nlarge,8,32Gi,5,1\n";
    let answer = grown(&objects, catalog, GrowOptions::default());
    assert_eq!(lines(rows(&answer["add"]), "type count cost"), ["small 7 7", "large 1 5"]);
}

#[test]
fn a_reserve_and_a_zone_loss_each_take_more() {
    let (objects, catalog) = ([deployment("web", 12, 1000)], "type,cpu,memory,price,zones\nnode,4,16Gi,1,a b c\n");
    let added = |options| grown(&objects, catalog, options)["summary"]["nodesAdded"].take();
    assert_eq!(added(GrowOptions::default()), 3);
    assert_eq!(added(GrowOptions::default().reserve(0.2)), 4);
    assert_eq!(added(GrowOptions::default().survive(ZONE)), 5);
}

#[test]
fn more_types_to_choose_from_cost_no_more_than_the_best_alone() {
    let cluster = Cluster::generate("spread", &GenerateOptions::default().nodes(50_usize).pods(3000_usize)).unwrap();
    let (scratch, all) = (Scratch::new(), read("datasets/examples/catalog.csv"));
    let one =
        String::from_iter(all.split_inclusive('\n').filter(|it| it.starts_with("type") || it.starts_with("general-8")));
    let [all, one] = [all, one].map(|catalog| {
        let options = GrowOptions::default().catalog(podfit::TableSource::from(scratch.file("catalog.csv", catalog)));
        json_of(&cluster.grow(&options).unwrap())["summary"]["cost"].as_f64().unwrap()
    });
    assert!(0.0 < all && all <= one * 1.05, "{all} against {one}");
}

#[test]
fn a_question_with_no_answer_ends() {
    let objects =
        [node("a", 1), pod("huge", 64_000), pod("fine", 2000), pod("picky", 1).with_spec("nodeSelector/disk", "ssd")];
    let answer = grown(&objects, "type,cpu,memory,price\nfree,4,16Gi,0\n", GrowOptions::default());
    assert_eq!(lines(rows(&answer["unfixable"]), "name"), ["huge", "picky"]);
    assert_eq!((&answer["ok"], &answer["summary"]["nodesAdded"]), (&json!(false), &json!(1)));
}

#[test]
fn shrink_says_why_each_node_stays() {
    let objects = [
        node("a", 4),
        node("b", 4),
        node("c", 4),
        node("d", 4),
        pod("bare", 100).with_spec("nodeName", "a"),
        drawn_to(deployment("guarded", 1, 100), "b"),
        budget("guarded", "minAvailable", 1),
        deployment("pinned", 1, 100).with_spec("nodeSelector", json!({HOST: "c"})),
        drawn_to(deployment("free", 1, 100), "d"),
    ];
    let placed = cluster(&objects).place(&PlaceOptions::default()).unwrap().cluster();
    let answer = json_of(&placed.shrink(&ShrinkOptions::default()).unwrap());
    assert_eq!(lines(rows(&answer["remove"]), "node"), ["d"]);
    for (kept, why) in
        lines(rows(&answer["keep"]), "reason").iter().zip(["no controller", "budget", "affinity/selector"])
    {
        assert!(kept.contains(why), "{kept}");
    }
}

#[test]
fn the_options_that_change_a_cluster_first() {
    let scaler = json!({"scaleTargetRef": {"kind": "Deployment", "name": "web"}, "minReplicas": 2, "maxReplicas": 7});
    let web = deployment("web", 0, 100).with("spec/replicas", ()).with_spec("schedulerName", "custom");
    let objects = stream(&[node("a", 4), web, object("HorizontalPodAutoscaler", "web", scaler)]);
    let placed = |flags: &str| answer_to(&format!("place - {flags}"), objects.as_str())["summary"]["placed"].take();
    let flags = ["", "--scale 1.5", "--scale hpa-max"].map(|flags| format!("--scheduler-alias custom {flags}"));
    assert_eq!((placed(""), flags.map(|flags| placed(&flags))), (json!(0), [2, 3, 7].map(Value::from)));

    let crowded =
        cluster(&[node("a", 4), deployment("web", 4, 100)]).place(&PlaceOptions::default()).unwrap().cluster();
    let repacked = crowded.apply([source(&[node("b", 4)])]).unwrap().repack().unwrap();
    assert_eq!(lines(rows(&json_of(&repacked.place(&PlaceOptions::default()).unwrap())["nodes"]), "pods"), ["2", "2"]);
}

#[test]
fn a_reserve_that_a_node_pool_forbids_is_not_laid_to_the_catalog_alone() {
    let pool = json!({"template": {"spec": {"requirements": []}}, "limits": {"cpu": 4}});
    let objects = [object("NodePool", "main", pool).with("apiVersion", "karpenter.sh/v1"), deployment("web", 4, 1000)];
    let scratch = Scratch::new();
    let catalog = scratch.file("catalog.csv", "type,cpu,memory,price\nplain,4,16Gi,1\n");
    let run = piped(&format!("grow - --catalog {catalog} --reserve 20%"), stream(&objects));
    assert!(run.code == 1 && run.stdout.contains("a NodePool's limits allow too little"), "{run:?}");
}

//! The typed API means what the text that it stands for does.

use std::time::Duration;

use podfit::embed::Choices;
use podfit::events::{DrainOptions, Event, Nodes};
use podfit::objects::{Effect, Node, Pod, Workload};
use podfit::rows::{EventRow, EventType, NodeRow, PodRow, PodStatus};
use podfit::{Cluster, PlaceOptions, Report, SimulateOptions};
use serde_json::json;

use crate::objects::*;
use crate::support::*;

const GPU: &str = "nvidia.com/gpu";

fn place(cluster: &Cluster) -> Report {
    cluster.place(&PlaceOptions::default().strict(true)).unwrap()
}

fn nodes() -> Cluster {
    let plain = |name: &str| Node::new(name, 4, "16Gi").label(ZONE, &name[..1]);
    let gpu = plain("c1").allocatable(GPU, 1).taint("gpu", "yes", Effect::NoSchedule);
    Cluster::load([plain("a1"), plain("a2"), plain("b1"), gpu]).unwrap()
}

#[test]
fn each_thing_that_a_builder_sets_bears_on_placement() {
    let placed = |workload: Workload| {
        let pods = place(&nodes().apply([workload]).unwrap()).rows::<PodRow>().unwrap();
        Vec::from_iter(pods.into_iter().map(|pod| pod.node.unwrap_or("-".into()))).join(" ")
    };
    let web = || Pod::new("web").request("cpu", "1500m");
    assert_eq!(placed(Workload::deployment(web(), 7)), "a1 b1 a2 b1 a1 a2 -");
    assert_eq!(placed(Workload::stateful_set(web().anti_affinity(ZONE, ("app", "web")), 3)), "a1 b1 -");
    assert_eq!(placed(Workload::deployment(web().label("app", "own").spread(ZONE, ("app", "own"), 1), 3)), "a1 b1 -");
    assert_eq!(placed(Workload::daemon_set(web().node_selector(ZONE, "a"))), "a1 a2");
    assert_eq!(placed(Workload::job(web().limit(GPU, 1).toleration("gpu"), 2)), "c1 -");
    assert_eq!(placed(Workload::deployment(web().with(&["spec", "nodeName"], "b1"), 1).label("team", "x")), "b1");
}

#[test]
fn a_built_object_is_checked_as_its_manifest_is() {
    let error = Cluster::load([Pod::new("web").namespace("shop").request("memory", "1GB")]).unwrap_err();
    assert_eq!(error.object(), Some("Pod shop/web"));
    assert_eq!(error.field(), Some("spec.containers[0].resources.requests.memory"));
    let past_the_end = Pod::new("web").with(&["spec", "containers", "5", "name"], "x");
    assert_eq!(Cluster::load([past_the_end]).unwrap_err().field(), Some("spec.containers"));
}

#[test]
fn rows_hold_what_the_json_does() {
    let plan = place(&Cluster::load([root().join(SHOP)]).unwrap());
    let (pods, nodes, json) = (plan.rows::<PodRow>().unwrap(), plan.rows::<NodeRow>().unwrap(), json_of(&plan));
    let pod = |it: &PodRow| format!("{} {:?} {} {}", it.name, it.status, it.cpu, json!(it.other_requests));
    assert_eq!(Vec::from_iter(pods.iter().map(pod)), lines(rows(&json["pods"]), "name status cpu otherRequests"));
    let node = |it: &NodeRow| format!("{} {} {}", it.name, it.pods, it.memory_requested);
    assert_eq!(Vec::from_iter(nodes.iter().map(node)), lines(rows(&json["nodes"]), "name pods memoryRequested"));
    assert_eq!(plan.cluster().pods().rows::<PodRow>().unwrap()[0].status, PodStatus::Running);
    let error = plan.table("nodes").unwrap().rows::<PodRow>().unwrap_err();
    assert!(error.message().contains("missing field `namespace`"), "{error}");
}

#[test]
fn typed_events_play_as_written_ones_do() {
    let (a1, zone_b) = (Nodes::Named("a1"), Nodes::Selected("topology.kubernetes.io/zone in (b)"));
    let drain = DrainOptions::default().ignore_daemonsets(true).timeout(Duration::from_secs(90));
    let pairs = [
        (Event::taint(a1, "spot", "yes", Effect::NoExecute), "taint a1 spot=yes:NoExecute"),
        (Event::untaint(a1, "spot"), "taint a1 spot-"),
        (Event::label(a1, "disk", Some("ssd")), "label a1 disk=ssd"),
        (Event::label(a1, "disk", None), "label a1 disk-"),
        (Event::drain(zone_b, &drain), "drain b1 --ignore-daemonsets --timeout 90s"),
        (Event::uncordon(zone_b), "uncordon b1"),
        (Event::cordon(a1).at(Duration::from_secs(1)), "cordon a1"),
        (Event::scale("shop", "deployment/web", 5), "scale deployment/web --replicas 5 -n shop"),
        (Event::fail(a1), "fail a1"),
        (Event::recover(a1), "recover a1"),
        (Event::remove(a1), "remove a1"),
    ];
    let web = Workload::deployment(Pod::new("web").namespace("shop").request("cpu", 1), 3);
    let cluster = nodes().apply([web, Workload::daemon_set(Pod::new("agent"))]).unwrap();
    let typed = pairs.iter().zip(0..).map(|((event, _), at)| event.clone().at(Duration::from_secs(600 * at)));
    let written = pairs.iter().zip(0..).map(|((_, line), at)| format!("@{at}0m {line}"));
    let timeline = cluster.simulate(typed, &SimulateOptions::default()).unwrap();
    let events = timeline.rows::<EventRow>().unwrap();
    assert_eq!(events, cluster.simulate(written, &SimulateOptions::default()).unwrap().rows().unwrap());
    assert!([EventType::Drained, EventType::Scaled].iter().all(|it| events.iter().any(|event| event.r#type == *it)));
    assert!(!timeline.rows::<PodRow>().unwrap().is_empty());
    for name in ["--all", "a1 a2", "a1\nfail a2"] {
        assert!(cluster.simulate([Event::fail(Nodes::Named(name))], &SimulateOptions::default()).is_err(), "{name}");
    }
}

#[test]
fn placing_each_pending_pod_of_a_live_cluster_gives_what_place_does() {
    let workloads = [apart(deployment("db", 4, 900), HOST), spread(deployment("web", 5, 700)), daemon_set("agent", 50)];
    let cluster = cluster(&[&[node("a1", 2), node("a2", 4), node("b1", 4)], &workloads[..]].concat());
    let mut live = cluster.live().unwrap();
    for key in live.pending() {
        let pod = live.compile_stored(&key).unwrap();
        live.place(&pod, key.split_once('/').unwrap().1, &Choices::default()).unwrap();
    }
    assert_eq!(live.pending(), ["default/db-3"]);
    let seats = |cluster: &Cluster| {
        let pods = cluster.pods().rows::<PodRow>().unwrap();
        std::collections::BTreeMap::from_iter(pods.into_iter().map(|pod| (pod.name, (pod.node, pod.workload))))
    };
    let frozen = live.freeze().unwrap();
    assert_eq!(seats(&frozen), seats(&place(&cluster).cluster()));
    assert_eq!(lines(rows(&json_of(&place(&frozen))["pods"]), "name status"), ["db-3 Unschedulable"]);

    // The frozen cluster keeps its state, and its controllers make up for what the live one has lost.
    live.delete_pod("default/web-0").unwrap();
    assert_eq!((frozen.pods().len(), live.pod_count()), (12, 11));
    assert_eq!(place(&live.freeze().unwrap()).get("placed").unwrap().as_i64(), Some(1));
}

#[test]
fn a_live_cluster_says_which_pods_it_lacks() {
    let quota = object("ResourceQuota", "few", json!({"hard": {"pods": 2}}));
    let live = cluster(&[node("a", 4), quota, deployment("web", 3, 100)]).live().unwrap();
    assert_eq!(live.pending(), ["default/web-0", "default/web-1"]);
    let frozen = live.freeze().unwrap();
    assert_eq!(Vec::from_iter(frozen.warnings().map(|warning| warning.code)), ["pod-not-created"]);
    assert_eq!(lines(rows(&json_of(&place(&frozen))["pods"]), "status"), ["Placed", "Placed", "Rejected"]);
}

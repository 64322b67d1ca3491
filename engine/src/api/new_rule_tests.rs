//! `rules/licence_seats.rs` is one file and one line of the list. Every operation must obey it.

use crate::objects::{Node, Pod, Workload};
use crate::rows::{EventRow, EventType, PodRow, PodStatus};
use crate::{Cluster, GrowOptions, PlaceOptions, Report, SimulateOptions, Source};

fn cluster(replicas: u32) -> Cluster {
    let node = |name, cpu, seats| Node::new(name, cpu, "16Gi").label("seats/cad", seats);
    let nodes = [node("large", 64, "0"), node("one-seat", 4, "1"), node("two-seats", 4, "2")];
    Cluster::load(nodes).unwrap().apply([Workload::deployment(licensed("cad"), replicas as _)]).unwrap()
}

fn licensed(name: &str) -> Pod {
    Pod::new(name).label("licence", "cad").request("cpu", "100m")
}

fn nodes_of(report: &Report, status: PodStatus) -> Vec<String> {
    let pods: Vec<PodRow> = report.rows().unwrap();
    pods.into_iter().filter(|pod| pod.status == status).filter_map(|pod| pod.node).collect()
}

#[test]
fn place_filters_and_scores_by_it() {
    let plan = cluster(4).place(&PlaceOptions::default()).unwrap();
    assert_eq!(nodes_of(&plan, PodStatus::Placed), ["two-seats", "one-seat", "two-seats"]);
    let pods: Vec<PodRow> = plan.rows().unwrap();
    assert_eq!(pods[3].message.as_deref(), Some("0/3 nodes are available: 3 node(s) had no free seat."));
}

#[test]
fn explain_gives_its_reason_and_its_score() {
    let text = cluster(1).explain("cad-0").unwrap().to_string();
    assert!(text.contains("had no free seat") && text.contains("LICENCESEATS"), "{text}");
}

#[test]
fn preemption_frees_a_seat() {
    let full = cluster(3).place(&PlaceOptions::default()).unwrap().cluster();
    let class = "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 100}";
    let urgent = licensed("urgent").with(&["spec", "priorityClassName"], "high");
    let changed = full.apply([Source::bytes("class", class.as_bytes().to_vec()), urgent.into()]).unwrap();
    let plan = changed.place(&PlaceOptions::default()).unwrap();
    assert_eq!(nodes_of(&plan, PodStatus::Preempted), ["one-seat"]);
    assert_eq!(nodes_of(&plan, PodStatus::Placed), ["one-seat"]);
}

#[test]
fn simulate_wakes_a_pod_when_a_seat_can_be_had() {
    let events = ["cordon one-seat", "@1m scale deployment/cad --replicas 3", "@2m uncordon one-seat"];
    let running = cluster(1).place(&PlaceOptions::default()).unwrap().cluster();
    let timeline = running.simulate(events, &SimulateOptions::default()).unwrap();
    let events: Vec<EventRow> = timeline.rows().unwrap();
    let last = events.iter().rfind(|event| event.r#type == EventType::Placed).unwrap();
    assert_eq!((last.time, last.node.as_deref()), (120.0, Some("one-seat")));
}

#[test]
fn grow_buys_seats() {
    let growth = cluster(7).grow(&GrowOptions::default()).unwrap();
    let pods: Vec<PodRow> = growth.cluster().pods().rows().unwrap();
    assert!(growth.ok() && pods.len() == 7 && pods.iter().all(|pod| pod.node.is_some()), "{growth}");
    assert_eq!(growth.get("nodes_added").and_then(|it| it.as_f64()), Some(2.0), "{growth}");
}

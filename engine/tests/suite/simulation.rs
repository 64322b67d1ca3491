//! Timelines of taints, failures, drains and rollouts, held to `docs/spec/eviction.md`.

use std::time::Duration;

use podfit::{SimulateOptions, SurviveOptions};
use serde_json::{Value, json};

use crate::objects::*;
use crate::support::*;

pub fn simulated(objects: &[Value], events: &[&str], options: SimulateOptions) -> Value {
    json_of(&cluster(objects).simulate(events, &options).unwrap())
}

/// The events of some types, each as its time, type, pod and node.
pub fn timeline(answer: &Value, types: &[&str]) -> Vec<String> {
    lines(
        rows(&answer["events"]).iter().filter(|it| types.iter().any(|kind| it["type"] == *kind)),
        "time type name node",
    )
}

fn run(objects: &[Value], events: &[&str]) -> Value {
    simulated(objects, events, SimulateOptions::default())
}

#[test]
fn a_taint_that_goes_in_time_evicts_nobody() {
    let patience = json!([{"key": "spot", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 60}]);
    let objects =
        [node("a", 4), node("b", 4), drawn_to(deployment("web", 1, 100), "a").with_spec("tolerations", patience)];
    assert_eq!(timeline(&run(&objects, &["@10 taint a spot:NoExecute"]), &["Evicted"])[0], "70 Evicted web-0 a");
    assert_eq!(run(&objects, &["taint a spot:NoExecute", "@59 taint a spot-"])["summary"]["evicted"], 0);
}

#[test]
fn pods_that_go_back_to_where_they_cannot_stay_do_not_stop_the_clock() {
    let no_patience = json!([{"key": "spot", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 0}]);
    let web = deployment("web", 1, 100).with_spec("terminationGracePeriodSeconds", 0);
    for restless in [web.clone().with_spec("tolerations", no_patience), web.with_spec("nodeName", "a")] {
        let options = SimulateOptions::default().until(Duration::from_secs(3));
        let answer = simulated(&[node("a", 4), restless.clone()], &["taint a spot:NoExecute"], options);
        assert_eq!(lines(having(&answer["events"], "type", "Evicted"), "time"), ["0", "1", "2", "3"]);

        let answer = run(&[node("a", 4), restless.clone().with("spec/replicas", 30)], &["taint a spot:NoExecute"]);
        assert_eq!(lines(rows(&answer["warnings"]), "code"), ["endless-churn"]);

        let tainted = node("b", 4).with("spec/taints", json!([{"key": "spot", "effect": "NoExecute"}]));
        let losses = cluster(&[node("a", 4), tainted, restless]).survive(ZONE, &SurviveOptions::default()).unwrap();
        assert_eq!(losses.table("domains").unwrap().len(), 2);
    }
}

#[test]
fn a_waiting_pod_is_placed_in_the_second_that_something_helps_it() {
    // Node b has no room, and so is an empty domain that holds a spread back.
    let placed = |workloads: &[Value], event| {
        let objects = [&[node("a", 8), node("b", 1)], workloads].concat();
        let mut events = timeline(&run(&objects, &["@7 taint a soft:PreferNoSchedule", event]), &["Placed"]);
        events.sort();
        events
    };
    let (web, rule) = (spread(deployment("web", 2, 1500)), "topologySpreadConstraints/0");
    let honouring = web.clone().with_spec(&format!("{rule}/nodeTaintsPolicy"), "Honor");
    assert_eq!(placed(&[honouring], "@10 taint b closed:NoSchedule"), ["10 Placed web-1 a"]);

    let both = json!({"matchExpressions": [{"key": "app", "operator": "In", "values": ["old", "web"]}]});
    let rivals = [deployment("old", 1, 1500), web.with_spec(&format!("{rule}/labelSelector"), both)];
    assert_eq!(placed(&rivals, "@10 scale deploy/old --replicas 0"), ["10 Placed web-0 a"]);

    let term = json!([{"topologyKey": HOST, "labelSelector": selector("db")}]);
    let follower = deployment("web", 1, 1500)
        .with_spec("affinity/podAffinity/requiredDuringSchedulingIgnoredDuringExecution", term);
    for db in [deployment("db", 0, 1500), deployment("db", 0, 1500).with_spec("nodeName", "a")] {
        assert_eq!(
            placed(&[follower.clone(), db], "@10 scale deploy/db --replicas 1"),
            ["10 Placed db-0 a", "10 Placed web-0 a"]
        );
    }
}

#[test]
fn each_controller_answers_a_failed_node_in_its_own_way() {
    let job = workload("Job", "job", 1, 100).with_spec("restartPolicy", "Never");
    let workloads = [deployment("web", 1, 100), workload("StatefulSet", "db", 1, 100), job, pod("bare", 100)];
    let objects =
        [vec![node("a", 4), node("b", 4), daemon_set("agent", 10)], workloads.map(|it| drawn_to(it, "a")).into()];
    let answer = run(&objects.concat(), &["fail a", "@1h recover a"]);
    assert_eq!(timeline(&answer, &["Placed"]), ["350 Placed web-1 b", "360 Placed job-1 b", "3600 Placed db-0 a"]);
    assert_eq!(
        lines(rows(&answer["workloads"]), "name lowestReady finalReady"),
        ["agent 1 2", "bare 0 0", "db 0 1", "job 0 1", "web 0 1"]
    );
}

#[test]
fn a_zone_is_tainted_a_node_every_ten_seconds_and_not_at_all_when_most_of_it_is_down() {
    let nodes = ["a1", "a2", "a3", "a4", "a5", "b1"].map(|name| node(name, 4));
    let objects = [&nodes[..], &[apart(deployment("web", 6, 100), HOST)]].concat();
    let times = |event| lines(having(&run(&objects, &[event])["events"], "type", "Evicted"), "time");
    assert_eq!(times("fail a1 a2"), ["350", "360"]);
    assert_eq!(times("fail a1 a2 a3"), [""; 0]);
    assert_eq!(times("fail -l topology.kubernetes.io/zone=a"), ["350", "360", "370", "380", "390"]);
    assert_eq!(times("fail --all"), [""; 0]);
}

#[test]
fn a_drain_waits_for_each_replacement_under_a_budget() {
    let web = drawn_to(deployment("web", 3, 100), "a").with_spec("topologySpreadConstraints", json!([]));
    let objects =
        [node("a", 4), node("b", 4).with("spec/unschedulable", true), web, budget("web", "maxUnavailable", 1)];
    let answer =
        simulated(&objects, &["uncordon b", "drain a"], SimulateOptions::default().startup(Duration::from_secs(12)));
    assert_eq!(
        timeline(&answer, &["Evicted", "Drained"]),
        ["0 Evicted web-0 a", "15 Evicted web-1 a", "30 Evicted web-2 a", "60 Drained a"]
    );
    assert_eq!(lines(rows(&answer["workloads"]), "lowestReady finalReady"), ["2 3"]);
}

#[test]
fn a_drain_needs_kubectls_flags() {
    let scratch = deployment("web", 1, 100).with_spec("volumes", json!([{"name": "tmp", "emptyDir": {}}]));
    let objects = [node("a", 4), daemon_set("agent", 10), scratch, pod("bare", 100)];
    let refused = run(&objects, &["drain a"]);
    assert_eq!((&refused["summary"]["evicted"], timeline(&refused, &["DrainBlocked"]).len()), (&json!(0), 3));
    assert_eq!(run(&objects, &["drain a --ignore-daemonsets --delete-emptydir-data --force"])["summary"]["evicted"], 2);
}

#[test]
fn a_rollout_takes_a_step_as_each_pod_gets_ready() {
    let (scratch, strategy) = (Scratch::new(), json!({"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}));
    let web = deployment("web", 2, 100).with("spec/strategy", strategy);
    let release = scratch.file("release.json", web.clone().with_spec("containers/0/image", "app:2").to_string());
    let options = SimulateOptions::default().startup(Duration::from_secs(20));
    let answer = simulated(&[node("a", 4), web], &[&format!("apply {release}")], options);
    assert_eq!(lines(having(&answer["events"], "type", "Placed"), "time"), ["0", "20"]);
    assert_eq!(lines(rows(&answer["workloads"]), "lowestReady finalReady rollout"), ["2 2 Complete"]);
}

#[test]
fn scaling_up_preempts_and_the_victim_comes_back_when_there_is_room() {
    let urgent = deployment("urgent", 0, 1000).with_spec("priorityClassName", "high");
    let objects = [node("a", 1), priority_class("high", 9), urgent, deployment("batch", 1, 1000)];
    let answer = run(&objects, &["scale deployment/urgent --replicas 1", "@1m scale deploy/urgent --replicas=0"]);
    assert_eq!(
        timeline(&answer, &["Placed", "Preempted", "Unschedulable"]),
        ["0 Preempted batch-0 a", "0 Placed urgent-0 a", "0 Unschedulable batch-1", "90 Placed batch-1 a"]
    );
}

#[test]
fn survive_tells_a_silent_node_from_a_deleted_one() {
    let objects = [node("a", 4), node("b", 4), workload("StatefulSet", "db", 2, 100), daemon_set("agent", 10)];
    let losses = |options| json_of(&cluster(&objects).survive(ZONE, &options).unwrap());
    let silent = losses(SurviveOptions::default());
    assert_eq!(lines(rows(&silent["domains"]), "domain displaced replaced stranded"), ["a 1 0 1", "b 1 0 1"]);
    assert!(silent["workloads"][0]["reason"].as_str().unwrap().contains("stuck Terminating"));
    assert_eq!(losses(SurviveOptions::default().remove(true))["ok"], true);
    assert_eq!(losses(SurviveOptions::default().available(true))["ok"], true);
}

/// With over 50 nodes, each loss is taken back and the next is tried in the same cluster.
#[test]
fn a_loss_that_is_taken_back_leaves_no_pod_name_or_quota_to_the_next() {
    let mut objects = Vec::from_iter((0..60).map(|number| node(&format!("a{number:02}"), 4)));
    objects.extend([deployment("web", 600, 100), budget("web", "maxUnavailable", 10)]);
    // A terminating pod still counts, until its grace period is over.
    objects.push(object("ResourceQuota", "pods", json!({"hard": {"pods": 610}})));
    let cluster = cluster(&objects).place(&podfit::PlaceOptions::default()).unwrap().cluster();
    for options in [SurviveOptions::default(), SurviveOptions::default().remove(true)] {
        let losses = json_of(&cluster.survive(HOST, &options).unwrap());
        assert_eq!(lines(rows(&losses["domains"]), "displaced replaced stranded"), ["10 10 0"; 60]);
    }
}

#[test]
fn an_event_that_changes_nothing_or_is_never_reached_is_a_warning() {
    let scratch = Scratch::new();
    let usage = format!("usage {}", scratch.file("usage.csv", "time,pod,memory\n0,web-0,1Mi\n2d,web-0,2Mi\n"));
    let input = stream(&[node("a", 4), deployment("web", 1, 100)]);
    let codes = |event: &str| {
        lines(rows(&answer_to(&format!("simulate - --do '{event}'"), input.as_str())["warnings"]), "code")
    };
    for event in ["uncordon a", "recover a", "taint a absent-", "label a absent-", "scale deploy/web --replicas 1"] {
        assert_eq!(codes(event), ["no-effect"], "{event}");
    }
    for event in ["@2d cordon a", &usage] {
        assert_eq!(codes(event), ["unplayed-event"], "{event}");
    }
    assert_eq!(["cordon a", "fail a"].map(codes), [[""; 0]; 2]);
}

#[test]
fn a_deadline_that_is_not_played_is_warned_of() {
    let job = object("Job", "batch", json!({"template": {"spec": pod("batch", 100)["spec"]}}));
    let job = job.with_spec("restartPolicy", "Never");
    let timed = job.clone().with("spec/activeDeadlineSeconds", 60);
    let cases = [
        (timed.clone(), 1),
        (job.clone().with("spec/successPolicy/rules", json!([{"succeededCount": 1}])), 1),
        (pod("bare", 100).with_spec("activeDeadlineSeconds", 60), 1),
        (timed.with("spec/suspend", true), 0),
        (job, 0),
    ];
    for (object, count) in cases {
        let (given, mut saved) = (cluster(&[node("a", 4), object.clone()]), Vec::new());
        given.write(&mut saved).unwrap();
        for cluster in [given, podfit::Cluster::load([podfit::Source::bytes("saved", saved)]).unwrap()] {
            let answer = json_of(&cluster.simulate(["@5m cordon a"], &SimulateOptions::default()).unwrap());
            assert_eq!(having(&answer["warnings"], "code", "unplayed-deadline").count(), count, "{object}");
        }
    }
}

#[test]
fn a_run_lasts_until_its_last_pod_is_ready() {
    let options = SimulateOptions::default().startup(Duration::from_secs(45));
    let answer = simulated(&[node("a", 4), deployment("web", 1, 100)], &["@10 scale deploy/web --replicas 2"], options);
    assert_eq!(answer["summary"]["duration"], 55.0);
}

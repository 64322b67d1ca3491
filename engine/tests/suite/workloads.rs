//! The workload controllers, budgets and drains, each case held to upstream's source or to a recording.

use std::time::Duration;

use podfit::SimulateOptions;
use serde_json::{Value, json};

use crate::objects::*;
use crate::simulation::{simulated, timeline};
use crate::support::*;

/// An event that is an object applies it.
fn run(objects: &[Value], events: &[Value]) -> Value {
    let scratch = Scratch::new();
    let line = |(at, event): (usize, &Value)| match event.as_str() {
        Some(event) => format!("@{at}h {event}"),
        None => format!("@{at}h apply {}", scratch.file(&format!("{at}.json"), event.to_string())),
    };
    let events = Vec::from_iter(events.iter().enumerate().map(line));
    simulated(objects, &Vec::from_iter(events.iter().map(String::as_str)), SimulateOptions::default())
}

fn placed(objects: &[Value], flags: &str) -> Value {
    answer_to(&format!("place - {flags}"), stream(objects))
}

/// How many of the pods have each combination of these columns.
fn census(answer: &Value, columns: &str) -> Vec<String> {
    let mut all = lines(rows(&answer["pods"]), columns);
    all.sort();
    all.chunk_by(|a, b| a == b).map(|alike| format!("{}x {}", alike.len(), alike[0])).collect()
}

fn codes(answer: &Value) -> Vec<String> {
    lines(rows(&answer["warnings"]), "code")
}

fn sized(workload: &Value, milli: u64) -> Value {
    workload.clone().with_spec("containers/0/resources/requests/cpu", format!("{milli}m"))
}

fn live(object: Value) -> Value {
    object.with("metadata/uid", "1")
}

fn owned(object: Value, kind: &str, name: &str) -> Value {
    let version = if ["Rollout", "Herd"].contains(&kind) { "example.com/v1" } else { "apps/v1" };
    let owner = json!([{"apiVersion": version, "kind": kind, "name": name, "controller": true}]);
    live(object).with("metadata/ownerReferences", owner)
}

/// A running pod of the app that its name starts with.
fn running(name: &str, kind: &str, owner: &str, node: &str) -> Value {
    let app = name.split('-').next().unwrap();
    owned(pod(name, 100), kind, owner).with("metadata/labels/app", app).with_spec("nodeName", node)
}

fn autoscaler(kind: &str, name: &str, least: u64, most: u64) -> Value {
    let spec = json!({"scaleTargetRef": {"kind": kind, "name": name}, "minReplicas": least, "maxReplicas": most});
    object("HorizontalPodAutoscaler", name, spec)
}

fn job(limit: u64) -> Value {
    let job = workload("Job", "train", 1, 100).with_spec("restartPolicy", "Never");
    drawn_to(job, "a").with("spec/backoffLimit", limit).with("spec/replicas", ())
}

#[test]
fn a_stalled_rollout_is_scaled_in_proportion_and_stays_so_when_saved() {
    let limits = json!({"maxSurge": 3, "maxUnavailable": 2});
    let web = deployment("web", 10, 100).with("spec/strategy/rollingUpdate", limits);
    let (objects, shares) = ([node("a", 4), web.clone()], ["11x 0.1 Placed", "7x 9 Unschedulable"]);
    let answer = run(&objects, &[sized(&web, 9000), json!("scale deploy/web --replicas 15")]);
    assert_eq!(census(&answer, "cpu status"), shares);

    let scratch = Scratch::new();
    let [first, second] = ["1.json", "2.json"].map(|name| scratch.path(name));
    placed(&objects, &format!("--save {first}"));
    answer_to(&format!("place {first} - --save {second}"), sized(&web, 9000).to_string());
    let answer = crate::support::answer(&format!("simulate {second} --do 'scale deploy/web --replicas 15'"));
    assert_eq!(census(&answer, "cpu status"), shares);
}

#[test]
fn an_old_replica_set_replaces_its_own_pods() {
    let web = drawn_to(deployment("web", 4, 100), "a");
    let answer = run(&[node("a", 4), node("b", 4), web.clone()], &[sized(&web, 9000), json!("drain a")]);
    assert_eq!(census(&answer, "cpu node"), ["3x 0.1 b", "2x 9"]);
}

#[test]
fn a_paused_deployment_scales_with_its_old_template() {
    let web = deployment("web", 2, 100);
    let next = sized(&web, 200).with("spec/replicas", 4).with("spec/paused", true);
    assert_eq!(census(&run(&[node("a", 4), web], std::slice::from_ref(&next)), "cpu"), ["4x 0.1"]);
    assert_eq!(codes(&placed(&[node("a", 4), next], "")), ["paused"]);
}

#[test]
fn a_dump_without_replica_sets_goes_on_towards_its_youngest_pod() {
    let made = |hash: &str, day: u8| {
        running(&format!("web-{hash}-1"), "ReplicaSet", &format!("web-{hash}"), "a")
            .with("metadata/labels/pod-template-hash", hash)
            .with("metadata/creationTimestamp", format!("2026-01-0{day}T00:00:00Z"))
    };
    let answer = placed(&[node("a", 4), live(deployment("web", 2, 100)), made("new", 2), made("old", 1)], "");
    assert_eq!(census(&answer, "status name"), ["1x Placed web-0", "1x Removed web-old-1"]);
}

#[test]
fn a_stripped_replica_set_is_up_to_date_unless_its_deployment_was_not_yet_observed() {
    let set = owned(workload("ReplicaSet", "web", 1, 1), "Deployment", "web").with("metadata/name", "web-x");
    let dump = |observed: u64| {
        let web = live(deployment("web", 1, 100)).with("metadata/generation", 2);
        let web = web.with("status/observedGeneration", observed);
        placed(&[node("a", 4), web, set.clone(), running("web-x-1", "ReplicaSet", "web-x", "a")], "")
    };
    assert_eq!((census(&dump(2), "status"), codes(&dump(2))), (vec![], vec!["assumed-revision".to_owned()]));
    assert_eq!(census(&dump(1), "status"), ["1x Placed", "1x Removed"]);
}

#[test]
fn scaling_down_takes_the_pod_that_turned_ready_last_and_then_the_one_that_restarts_most() {
    let replica = |name: &str, ready: u8, restarts: u8| {
        let since = format!("2026-01-0{ready}T00:00:00Z");
        running(name, "ReplicaSet", "web", "a")
            .with("status/conditions", json!([{"type": "Ready", "status": "True", "lastTransitionTime": since}]))
            .with("status/containerStatuses", json!([{"name": "main", "restartCount": restarts}]))
    };
    let pods = [replica("web-late", 2, 0), replica("web-shaky", 1, 3), replica("web-steady", 1, 0)];
    let (scratch, set) = (Scratch::new(), live(workload("ReplicaSet", "web", 3, 100)));
    let saved = scratch.path("saved.json");
    placed(&[&[node("a", 4), set], &pods[..]].concat(), &format!("--save {saved}"));
    let answer = answer(&format!("simulate {saved} --do 'scale rs/web --replicas 1'"));
    assert_eq!(lines(having(&answer["events"], "type", "Removed"), "name"), ["web-late", "web-shaky"]);
}

#[test]
fn ordinals_below_a_partition_come_back_from_the_current_revision_until_all_are_updated() {
    let db = drawn_to(workload("StatefulSet", "db", 3, 100), "a");
    let at = |partition: u64| sized(&db, 200).with("spec/updateStrategy/rollingUpdate/partition", partition);
    let objects = [node("a", 4), node("b", 4), db.clone()];
    assert_eq!(census(&run(&objects, &[at(2), json!("drain a")]), "cpu node"), ["2x 0.1 b", "1x 0.2 b"]);
    assert_eq!(census(&run(&objects, &[at(0), at(2), json!("drain a")]), "cpu node"), ["3x 0.2 b"]);
    assert_eq!(timeline(&run(&objects, &[at(2), db]), &["Removed"]), ["0 Removed db-2 a", "3600 Removed db-2 a"]);
}

#[test]
fn a_dump_gives_the_current_revision_by_its_object_or_else_by_its_pods() {
    let old = workload("StatefulSet", "db", 2, 100);
    let db = live(sized(&old, 200)).with("spec/updateStrategy/rollingUpdate/partition", 2);
    let db = db.with("status", json!({"currentRevision": "db-old", "updateRevision": "db-new"}));
    let revision = owned(object("ControllerRevision", "db-old", Value::Null), "StatefulSet", "db");
    let revision = revision.with("data/spec/template", old["spec"]["template"].clone().with("$patch", "replace"));
    let first = running("db-0", "StatefulSet", "db", "a").with("metadata/labels/controller-revision-hash", "db-old");
    let given = |more: &[Value]| placed(&[&[node("a", 4), db.clone()], more].concat(), "");
    assert_eq!(census(&given(std::slice::from_ref(&first)), "name cpu"), ["1x db-1 0.1"]);
    assert_eq!(census(&given(std::slice::from_ref(&revision)), "cpu"), ["2x 0.1"]);
    assert_eq!(codes(&given(&[])), ["assumed-revision"]);
    // Going back to that template replaces none of its pods.
    let back = old.with("spec/updateStrategy/rollingUpdate/partition", 0);
    assert_eq!(census(&given(&[revision, first, back]), "name status"), ["1x db-1 Placed"]);
}

#[test]
fn scaling_down_deletes_claims_only_if_the_policy_says_so() {
    let quota = object("ResourceQuota", "disks", json!({"hard": {"persistentvolumeclaims": 9}}));
    let claim = json!([{"metadata": {"name": "data"}, "spec": {"resources": {"requests": {"storage": "1Gi"}}}}]);
    let db = workload("StatefulSet", "db", 3, 100).with("spec/volumeClaimTemplates", claim);
    for (policy, left) in [("Delete", "1"), ("Retain", "3")] {
        let (scratch, db) =
            (Scratch::new(), db.clone().with("spec/persistentVolumeClaimRetentionPolicy/whenScaled", policy));
        let saved = scratch.path("saved.json");
        placed(&[node("a", 4), quota.clone(), db], &format!("--save {saved}"));
        assert_eq!(
            lines(rows(&answer(&format!("place {saved} --scale 0.3 --table quotas"))["quotas"]), "used"),
            [left]
        );
    }
}

#[test]
fn a_pod_on_a_dead_node_stays_until_something_needs_no_kubelet() {
    let db = drawn_to(workload("StatefulSet", "db", 1, 100), "a");
    let ready_on = |db: &Value, events: &[Value]| {
        lines(having(&run(&[node("a", 4), node("b", 4), db.clone()], events)["pods"], "status", "Placed"), "node")
    };
    assert_eq!(ready_on(&db, &[json!("fail a")]), [""; 0]);
    assert_eq!(ready_on(&db.clone().with_spec("terminationGracePeriodSeconds", 0), &[json!("fail a")]), ["b"]);
    assert_eq!(ready_on(&db, &[json!("taint a node.kubernetes.io/out-of-service:NoSchedule"), json!("fail a")]), ["b"]);

    let scratch = Scratch::new();
    let saved = scratch.path("saved.json");
    answer_to(&format!("simulate - --do 'fail a' --save {saved}"), stream(&[node("a", 4), node("b", 4), db]));
    assert_eq!(census(&answer(&format!("place {saved}")), "status"), [""; 0]);
}

#[test]
fn a_daemon_set_in_a_dump_replaces_the_pods_of_earlier_generations() {
    let agent = live(daemon_set("agent", 100));
    let agent = agent.with("metadata/annotations", json!({"deprecated.daemonset.template.generation": "2"}));
    let made = |node: &str, generation: &str| {
        let labels = json!({"app": "agent", "pod-template-generation": generation, "controller-revision-hash": node});
        running(&format!("agent-on-{node}"), "DaemonSet", "agent", node).with("metadata/labels", labels)
    };
    let answer = placed(&[node("a", 4), node("b", 4), agent, made("a", "1"), made("b", "2")], "");
    assert_eq!(census(&answer, "status node"), ["1x Placed a", "1x Removed a"]);
}

#[test]
fn a_dead_node_stalls_a_daemon_sets_rollout_and_is_otherwise_not_held_against_it() {
    let agent = daemon_set("agent", 100).with_spec("tolerations", json!([{"operator": "Exists"}]));
    let proxy = running("proxy-c", "Node", "c", "c");
    let stray = running("logs-c", "DaemonSet", "logs", "c");
    let objects = [node("a", 4), node("b", 4), node("c", 4), agent.clone(), proxy, stray];
    for event in ["fail c", "remove c"] {
        let answer = run(&objects, &[json!(event)]);
        assert_eq!(lines(having(&answer["workloads"], "name", "agent"), "desired initialReady finalReady"), ["2 3 2"]);
        assert_eq!(answer["ok"], true, "{event}");
    }
    let stalled = run(&objects, &[json!("fail c"), sized(&agent, 200)]);
    assert_eq!(lines(having(&stalled["workloads"], "name", "agent"), "rollout"), ["Stalled"]);
    assert_eq!((&stalled["ok"], &stalled["summary"]["placed"]), (&json!(false), &json!(0)));
}

#[test]
fn a_daemon_set_does_not_back_off_from_a_taint() {
    let objects = [node("a", 4), node("b", 4), node("c", 4), daemon_set("agent", 100)];
    let answer = simulated(&objects, &["taint --all x:NoExecute", "@31 taint --all x-"], SimulateOptions::default());
    assert_eq!(lines(having(&answer["events"], "type", "Placed"), "time"), ["31"; 3]);
}

#[test]
fn a_job_fails_by_its_limits_its_policy_and_its_earlier_failures() {
    let outcome = |job: Value, flags: &str| {
        let answer = run(&[node("a", 4), node("b", 4), job], &[json!(format!("drain a {flags}"))]);
        let told = timeline(&answer, &["JobFailed", "Placed"]);
        assert_eq!(answer["ok"], !told[0].contains("JobFailed"));
        told.join(", ")
    };
    let on = |action: &str, key: &str, test: Value| {
        job(0).with("spec/podFailurePolicy/rules", json!([{"action": action, key: test}]))
    };
    let ignoring = on("Ignore", "onPodConditions", json!([{"type": "DisruptionTarget"}]));
    assert_eq!(outcome(job(1), ""), "10 Placed train-1 b");
    assert_eq!(outcome(live(job(1)).with("status/failed", 1), ""), "0 JobFailed train");
    assert_eq!(outcome(ignoring.clone(), ""), "40 Placed train-1 b");
    assert_eq!(outcome(ignoring, "--disable-eviction"), "30 JobFailed train");
    let strict = on("FailJob", "onExitCodes", json!({"operator": "NotIn", "values": [1]}));
    assert_eq!(outcome(strict.with("spec/backoffLimit", 6), ""), "30 JobFailed train");
    let indexed = job(6).with("spec/completionMode", "Indexed").with("spec/completions", 1);
    assert_eq!(outcome(indexed.with("spec/backoffLimitPerIndex", 0), ""), "0 JobFailed train");
}

#[test]
fn an_autoscalers_bounds_act_at_once_except_on_zero_and_on_a_question() {
    let with = |replicas| [node("a", 4), deployment("web", replicas, 100), autoscaler("Deployment", "web", 3, 5)];
    let count = |replicas, flags| rows(&placed(&with(replicas), flags)["pods"]).len();
    assert_eq!([count(1, ""), count(9, ""), count(0, ""), count(4, "--scale 2")], [3, 5, 0, 8]);
    assert_eq!(codes(&placed(&with(9), "")), ["autoscaler-bounds"]);
    let events = [json!("scale deploy/web --replicas 9"), autoscaler("Deployment", "web", 3, 8)];
    assert_eq!(census(&run(&with(4), &events), "status"), ["5x Placed"]);
}

#[test]
fn an_absent_owners_autoscaler_scales_its_largest_replica_set() {
    let set = |name, replicas| owned(workload("ReplicaSet", name, replicas, 10), "Rollout", "api");
    let objects = [node("a", 4), set("now", 2), set("then", 0), autoscaler("Rollout", "api", 1, 7)];
    assert_eq!(census(&placed(&objects, "--scale hpa-max"), "status"), ["7x Placed"]);
    assert_eq!(codes(&placed(&[node("a", 4), objects[3].clone()], "--scale hpa-max")), ["no-autoscalers"]);
}

#[test]
fn a_budget_keeps_the_scale_of_an_owner_that_the_input_lacks() {
    let evicted = |kind: &str, status: Value| {
        let pods = ["db-0", "db-1", "db-2"].map(|name| running(name, kind, "db", "a"));
        let objects = [&[node("a", 4), budget("db", "maxUnavailable", 1).with("status", status)], &pods[..]].concat();
        run(&objects, &[json!("drain a")])["summary"]["evicted"].clone()
    };
    assert_eq!([evicted("StatefulSet", Value::Null), evicted("Herd", Value::Null)], [1, 1]);
    assert_eq!(evicted("Herd", json!({"expectedPods": 4})), 0);
    assert_eq!(evicted("Herd", json!({"conditions": [{"type": "DisruptionAllowed", "reason": "SyncFailed"}]})), 0);
}

#[test]
fn a_pod_under_two_budgets_makes_kubectl_go_on_to_the_next_node() {
    let budgets = ["one", "two"].map(|name| budget("web", "maxUnavailable", 1).with("metadata/name", name));
    let workloads = ["web", "free"].map(|name| drawn_to(deployment(name, 1, 100), "a"));
    let objects = [&[node("a", 4), node("b", 4), node("c", 4)], &budgets[..], &workloads].concat();
    let answer = run(&objects, &[json!("drain a b")]);
    assert_eq!(
        timeline(&answer, &["DrainBlocked", "Evicted", "Drained"]),
        ["0 DrainBlocked web-0 a", "0 Evicted free-0 a", "30 Drained b"]
    );
    assert_eq!(answer["summary"]["blockedDrains"], 1);
}

#[test]
fn an_applied_selector_that_matches_no_template_is_refused_new_or_not() {
    let astray = |name| deployment(name, 2, 100).with("spec/selector", selector("other"));
    let answer = run(&[node("a", 4), deployment("web", 1, 100)], &[astray("web"), astray("api")]);
    assert_eq!(lines(rows(&answer["workloads"]), "name finalReady rollout"), ["api 0 Rejected", "web 1 Rejected"]);
    assert_eq!(codes(&answer), ["rejected-write"; 2]);
}

#[test]
fn the_cgroup_of_all_pods_runs_out_before_the_node_does() {
    let scratch = Scratch::new();
    let usage = scratch.file("usage.csv", "time,pod,memory\n5,app,5Gi\n");
    let objects = [node("a", 1).with("status/capacity/memory", "8Gi"), pod("app", 100)];
    let answer = run(&objects, &[json!(format!("usage {usage}"))]);
    assert_eq!(timeline(&answer, &["OOMKilled", "Evicted"]), ["5 OOMKilled app a"]);
}

#[test]
fn large_workloads_roll_one_pod_at_a_time_through_a_drain() {
    let nodes = Vec::from_iter((0..40).map(|at| node(&format!("n{at:02}"), 4)));
    let one = json!({"maxSurge": 0, "maxUnavailable": 1});
    let web = deployment("web", 40, 100).with("spec/strategy/rollingUpdate", one);
    for old in [web, workload("StatefulSet", "web", 40, 100), daemon_set("web", 100)] {
        let scratch = Scratch::new();
        let release = format!("apply {}", scratch.file("release.json", sized(&old, 200).to_string()));
        let objects = [&nodes[..], &[old, budget("web", "minAvailable", 39)]].concat();
        let options = SimulateOptions::default().startup(Duration::from_secs(7));
        let answer = simulated(&objects, &[&release, "@100 drain n00 n01 --ignore-daemonsets"], options);
        assert_eq!(census(&answer, "cpu ready"), ["40x 0.2 true"]);
        assert_eq!(timeline(&answer, &["Drained"]).len(), 2);
        assert!(answer["ok"] == true && answer["workloads"][0]["lowestReady"].as_u64() >= Some(38));
    }
}

#[test]
fn replicas_go_round_equal_nodes_however_many_each_has() {
    let names = Vec::from_iter((1..=3).flat_map(|number| ["a", "b", "c"].map(|zone| format!("{zone}{number}"))));
    let mut objects = Vec::from_iter(names.iter().map(|name| node(name, 64)));
    let rule = |key, action| json!({"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": action, "labelSelector": selector("web")});
    let rules = json!([rule(ZONE, "DoNotSchedule"), rule(HOST, "ScheduleAnyway")]);
    objects.push(deployment("web", 900, 100).with_spec("topologySpreadConstraints", rules));
    let result = answer_to("place -", stream(&objects));
    let rounds = lines(rows(&result["pods"]), "node");
    assert_eq!(rounds.len(), 900);
    for round in rounds.chunks(names.len()) {
        assert!(names.iter().all(|name| round.contains(name)), "{round:?}");
    }
}

//! What a release changes of the objects that are there already.

use serde_json::{Value, json};

use crate::objects::*;
use crate::support::*;

/// Whether applying `later` to a cluster that runs `earlier` replaces its pods, directly and after a save.
fn rolls(earlier: &Value, later: &Value) -> bool {
    let scratch = Scratch::new();
    let placed = cluster(&[node("a", 8), earlier.clone()]).place(&Default::default()).unwrap().cluster();
    placed.save(scratch.path("saved")).unwrap();
    let [direct, saved] = [placed, podfit::Cluster::load([scratch.path("saved")]).unwrap()].map(|cluster| {
        let applied = cluster.apply([source(std::slice::from_ref(later))]).unwrap();
        json_of(&applied.place(&Default::default()).unwrap())["summary"]["removed"] != 0
    });
    assert_eq!(direct, saved, "{later}");
    direct
}

#[test]
fn any_difference_between_defaulted_templates_is_rolled_out() {
    let env = |names: [&str; 2]| json!(names.map(|name| json!({"name": name, "value": "1"})));
    let changes = [
        ("containers/0/env", env(["B", "A"])),
        ("containers/0/env/0/value", json!("01")),
        ("containers/0/args", json!(["--fast"])),
        ("containers/0/securityContext", json!({})),
        ("containers/0/readinessProbe/periodSeconds", json!(5)),
        ("containers/0/resources/requests/ephemeral-storage", json!("0")),
        ("affinity", json!({})),
        ("enableServiceLinks", json!(true)),
    ];
    let spellings = [
        ("containers/0/readinessProbe/httpGet", json!({"port": 80, "path": "/", "scheme": "HTTP"})),
        ("containers/0/readinessProbe/periodSeconds", json!(10)),
        ("containers/0/imagePullPolicy", json!("IfNotPresent")),
        ("containers/0/resources/requests/cpu", json!(0.1)),
        ("containers/0/command", json!([])),
        ("volumes/0/secret/defaultMode", json!("0644")),
        ("volumes/1/emptyDir", json!({})),
        ("serviceAccount", json!("robot")),
        ("securityContext", json!({})),
        ("nodeSelector", json!({})),
        ("hostNetwork", json!(false)),
    ];
    for kind in ["Deployment", "StatefulSet", "DaemonSet"] {
        let earlier = workload(kind, "web", 1, 100)
            .with_spec("containers/0/env", env(["A", "B"]))
            .with_spec("containers/0/readinessProbe/httpGet/port", 80)
            .with_spec("containers/0/resources/limits/ephemeral-storage", "0")
            .with_spec("volumes", json!([{"name": "key", "secret": {"secretName": "key"}}, {"name": "scratch"}]))
            .with_spec("serviceAccountName", "robot");
        let respelt = spellings.iter().fold(earlier.clone(), |it, (path, value)| it.with_spec(path, value.clone()));
        assert!(!rolls(&earlier, &respelt), "{kind}");
        assert!(rolls(&earlier, &earlier.clone().with("spec/template/metadata/annotations/checksum", "2")), "{kind}");
        for (path, value) in changes.iter().filter(|_| kind == "Deployment") {
            assert!(rolls(&earlier, &earlier.clone().with_spec(path, value.clone())), "{path}");
        }
    }
}

#[test]
fn a_merge_key_overrides_the_fields_above_it() {
    let text =
        "kind: Pod\nmetadata: {name: a}\nspec:\n  containers:\n  - {name: a, resources: {requests: &base {cpu: 1}}}\n";
    let cpu = |requests: &str| {
        let text = format!("{}\n---\n{text}  - {{name: b, resources: {{requests: {requests}}}}}\n", node("a", 16));
        answer_to("place -", text)["pods"][0]["cpu"].as_f64().unwrap()
    };
    assert_eq!(cpu("{cpu: 8, <<: *base}"), 2.0);
    assert_eq!(cpu("{<<: *base, cpu: 8}"), 9.0);
    assert_eq!(cpu("{<<: [{cpu: 3}, *base]}"), 4.0);
}

/// As a dump has it, with `record` as what kubectl last applied.
fn live(object: &Value, record: Option<&Value>) -> Value {
    let live = object.clone().with("metadata/uid", "1");
    record.map_or(live.clone(), |record| {
        live.with(
            "metadata/annotations",
            json!({"kubectl.kubernetes.io/last-applied-configuration": record.to_string()}),
        )
    })
}

/// The result of placing `release` where `earlier` has been placed, which a save at either point does not change.
fn released(earlier: &[Value], release: &[Value]) -> Value {
    let reopened = |cluster: &podfit::Cluster| {
        let mut text = Vec::new();
        cluster.write(&mut text).unwrap();
        assert!(!String::from_utf8_lossy(&text).contains("hunter2"));
        podfit::Cluster::load([podfit::Source::bytes("saved", text)]).unwrap()
    };
    let placed = cluster(&[&[node("a", 8)], earlier].concat()).place(&Default::default()).unwrap().cluster();
    let [direct, late] = [&placed, &reopened(&placed)].map(|it| it.apply([source(release)]).unwrap());
    let [direct, others @ ..] =
        [&direct, &late, &reopened(&direct)].map(|it| json_of(&it.place(&Default::default()).unwrap()));
    for other in others {
        assert_eq!((&direct["ok"], &direct["pods"]), (&other["ok"], &other["pods"]));
    }
    direct
}

fn codes(result: &Value) -> Vec<String> {
    lines(rows(&result["warnings"]), "code")
}

fn placed_cpu(result: &Value) -> Vec<String> {
    lines(having(&result["pods"], "status", "Placed"), "cpu")
}

#[test]
fn a_three_way_merge_deletes_what_the_record_has_and_keeps_what_others_added() {
    let env = |names: &[&str]| Value::from_iter(names.iter().map(|name| json!({"name": name, "value": "hunter2"})));
    let written = deployment("web", 2, 100).with_spec("containers/0/env", env(&["A", "C"]));
    let agent = json!({"name": "agent", "image": "agent:1", "resources": {"requests": {"cpu": "50m"}}});
    let mut patched = written.clone().with("spec/replicas", 3).with_spec("containers/0/env", env(&["A", "B", "C"]));
    patched["spec"]["template"]["spec"]["containers"].as_array_mut().unwrap().push(agent);
    let dump = [live(&patched, Some(&written))];
    let counts = |release: &Value| {
        lines(rows(&released(&dump, std::slice::from_ref(release))["workloads"]), "desired placed removed")
    };

    assert_eq!(counts(&written), ["2 0 1"]);
    let mut unscaled = written.clone();
    unscaled["spec"].as_object_mut().unwrap().remove("replicas");
    assert_eq!(counts(&unscaled), ["1 0 2"]);
    assert_eq!(counts(&written.clone().with_spec("containers/0/env", env(&["A"]))), ["2 2 3"]);
    let emptied = written.clone().with_spec("containers/0/resources", json!({}));
    assert_eq!(placed_cpu(&released(&dump, &[emptied])), ["0.05", "0.05"]);
    // With no record the release replaces the template, and an omitted count stays.
    assert_eq!(placed_cpu(&released(&[live(&patched, None)], &[unscaled])), ["0.1"; 3]);
}

#[test]
fn a_server_side_apply_leaves_what_another_manager_owns() {
    let rolling = json!({"type": "RollingUpdate", "rollingUpdate": {"maxSurge": "25%", "maxUnavailable": "25%"}});
    let selector = json!({"f:nodeSelector": {}});
    let managed = json!([
        {"manager": "helm", "operation": "Apply", "fieldsV1": {"f:spec": {"f:selector": {}, "f:template": {"f:spec": selector}}}},
        {"manager": "autoscaler", "operation": "Update", "subresource": "scale", "fieldsV1": {"f:spec": {"f:replicas": {}}}},
    ]);
    let held = deployment("web", 3, 100).with_spec("nodeSelector", json!({ZONE: "a"})).with("spec/strategy", rolling);
    let dump = [live(&held, None).with("metadata/managedFields", managed)];
    let mut release = deployment("web", 2, 100);

    let forced = released(&dump, &[release.clone()]);
    assert_eq!(lines(rows(&forced["workloads"]), "desired rollout"), ["2 Complete"]);
    assert_eq!(codes(&forced), ["apply-conflict"]);
    release["spec"].as_object_mut().unwrap().remove("replicas");
    let shared = released(&dump, &[release.clone()]);
    assert_eq!((lines(rows(&shared["workloads"]), "desired placed"), codes(&shared)), (vec!["3 3".into()], vec![]));
    let recreated = released(&dump, &[release.with("spec/strategy/type", "Recreate")]);
    assert!(recreated["workloads"][0]["message"].as_str().unwrap().contains("spec.strategy.rollingUpdate: Forbidden"));
}

#[test]
fn helms_secret_is_a_record() {
    use base64::prelude::{BASE64_STANDARD, Engine};
    let written = deployment("web", 1, 100).with("apiVersion", "apps/v1");
    let packed = gzipped(json!({"manifest": format!("---\n{written}\n")}).to_string().as_bytes());
    let secret = json!({
        "kind": "Secret",
        "type": "helm.sh/release.v1",
        "metadata": {"name": "sh.helm.release.v1.web.v1", "uid": "2", "labels": {"status": "deployed"}},
        "data": {"release": BASE64_STANDARD.encode(BASE64_STANDARD.encode(packed))},
    });
    let held = live(&written.clone().with_spec("nodeSelector", json!({ZONE: "a"})), None);
    assert_eq!(released(&[held.clone(), secret], std::slice::from_ref(&written))["summary"]["removed"], 0);
    assert_eq!(released(&[held], &[written])["summary"]["removed"], 1);
}

#[test]
fn other_kinds_are_merged_too() {
    let written = object("ResourceQuota", "all", json!({"hard": {"cpu": "1"}}));
    let quota = live(&written.clone().with("spec/hard/pods", "5"), Some(&written));
    let release = object("ResourceQuota", "all", json!({"hard": {"memory": "1Gi"}}));
    assert_eq!(lines(rows(&released(&[quota], &[release])["quotas"]), "resource"), ["memory", "pods"]);

    let relabelled = object("Node", "a", json!({})).with("metadata/labels/disk", "ssd");
    let choosy = pod("choosy", 100).with_spec("nodeSelector", json!({ZONE: "a", "disk": "ssd"}));
    assert_eq!(released(&[], &[relabelled, choosy])["ok"], true);
}

fn job(name: &str, milli: u64) -> Value {
    let template = json!({"spec": pod(name, milli)["spec"]});
    object("Job", name, json!({"template": template})).with_spec("restartPolicy", "Never")
}

#[test]
fn an_update_of_an_immutable_field_leaves_the_whole_object_as_it_was() {
    let size = |size: &str| json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}});
    let claims = |gibibytes| json!([{"metadata": {"name": "data"}, "spec": size(gibibytes)}]);
    let set = workload("StatefulSet", "db", 1, 100).with("spec/volumeClaimTemplates", claims("1Gi"));
    let relabelled =
        |it: Value| it.with("spec/selector", selector("new")).with("spec/template/metadata/labels/app", "new");
    let class = json!({"kind": "StorageClass", "metadata": {"name": "fast"}, "provisioner": "x", "parameters": {"key": "hunter2"}});
    let claim = object("PersistentVolumeClaim", "data", size("2Gi")).with("spec/volumeName", "disk");
    let refusals = [
        (
            deployment("web", 1, 100),
            relabelled(deployment("web", 2, 100)),
            "Deployment \"web\" is invalid: spec.selector",
        ),
        (daemon_set("logs", 100), relabelled(daemon_set("logs", 100)), "field is immutable"),
        (set.clone(), set.clone().with("spec/volumeClaimTemplates", claims("2Gi")), "updates to statefulset spec"),
        (set.clone(), set.clone().with("spec/serviceName", "other"), "updates to statefulset spec"),
        (job("once", 100), job("once", 100).with_spec("containers/0/args", json!(["hunter2"])), "spec.template"),
        (job("once", 100), job("once", 100).with("spec/completions", 2), "spec.completions"),
        (pod("bare", 100), pod("bare", 200), "pod updates may not change"),
        (priority_class("high", 1), priority_class("high", 2), "value: Forbidden"),
        (class.clone(), class.clone().with("parameters/key", "other"), "updates to parameters are forbidden"),
        (claim.clone(), claim.clone().with("spec/resources/requests/storage", "1Gi"), "can not be less"),
    ];
    for (earlier, later, why) in refusals {
        let result = released(std::slice::from_ref(&earlier), std::slice::from_ref(&later));
        assert_eq!((&result["ok"], &result["summary"]["pods"]), (&json!(false), &json!(0)), "{later}");
        let message =
            having(&result["warnings"], "code", "rejected-write").next().unwrap()["message"].as_str().unwrap();
        assert!(message.contains(why) && !message.contains("hunter2"), "{message}");
        assert!(rows(&result["workloads"]).iter().all(|row| row["rollout"] == "Rejected"));
        assert_eq!(released(std::slice::from_ref(&earlier), std::slice::from_ref(&earlier))["ok"], true, "{earlier}");
    }
    let suspended = job("later", 100).with("spec/suspend", true);
    let directed = suspended.clone().with("spec/suspend", false).with_spec("nodeSelector", json!({ZONE: "a"}));
    assert_eq!(placed_cpu(&released(&[suspended], &[directed])), ["0.1"]);
    assert_eq!(released(&[pod("bare", 100)], &[pod("bare", 100).with_spec("containers/0/image", "app:2")])["ok"], true);
}

fn hook(object: Value, events: &str, weight: i64) -> Value {
    object.with("metadata/annotations", json!({"helm.sh/hook": events, "helm.sh/hook-weight": weight.to_string()}))
}

#[test]
fn hooks_run_one_at_a_time_around_the_release() {
    let release = [
        deployment("web", 1, 5000),
        hook(job("second", 8000), "pre-install, Pre-Upgrade", 1),
        hook(pod("first", 8000), "pre-install", -1),
        hook(job("after", 3000), "post-install", 0),
        hook(job("upgrading", 100), "post-upgrade", 0),
        hook(job("leaving", 9000), "pre-delete,test", 0),
    ];
    let installed = released(&[], &release);
    let expected = ["first Placed", "second-0 Placed", "web-0 Placed", "after-0 Placed"];
    assert_eq!(lines(rows(&installed["pods"]), "name status"), expected);
    assert_eq!(installed["nodes"][0]["pods"], 1);

    let input = stream(&[&[node("a", 8)], &release[..]].concat());
    assert_eq!(
        lines(rows(&answer_to("place - --helm upgrade", input)["pods"]), "name"),
        ["second-0", "web-0", "upgrading-0"]
    );
    assert_eq!(codes(&answer(&format!("place {SHOP} --helm install"))), ["no-effect"]);
}

#[test]
fn a_hook_that_cannot_run_stops_its_release() {
    let dump = [live(&deployment("web", 1, 5000), None)];
    let result = released(&dump, &[deployment("web", 1, 100), hook(job("migrate", 4000), "pre-upgrade", 0)]);
    assert_eq!(lines(rows(&result["pods"]), "name status"), ["migrate-0 Unschedulable"]);
    assert_eq!(
        lines(having(&result["workloads"], "name", "web"), "rollout message"),
        ["Stalled Helm waits for the hook migrate"]
    );

    let finished =
        live(&job("migrate", 100), None).with("status/conditions", json!([{"type": "Complete", "status": "True"}]));
    let mut again = hook(job("migrate", 200), "pre-upgrade", 0);
    assert_eq!(placed_cpu(&released(std::slice::from_ref(&finished), &[again.clone()])), ["0.2"]);
    again["metadata"]["annotations"]["helm.sh/hook-delete-policy"] = "hook-succeeded".into();
    let refused = released(&[finished], &[again]);
    assert_eq!(
        lines(having(&refused["workloads"], "name", "migrate"), "message"),
        ["jobs.batch \"migrate\" already exists"]
    );
}

#[test]
fn whatever_has_run_makes_its_next_release_an_upgrade() {
    let migrate = hook(job("migrate", 100_000), "pre-upgrade", 0);
    let cluster = object("Cluster", "pg", json!({"instances": 1})).with("apiVersion", "postgresql.cnpg.io/v1");
    let web = deployment("web", 1, 100);
    let owner = json!([{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-x", "controller": true}]);
    let member = live(&pod("web", 100), None).with("metadata/ownerReferences", owner).with_spec("nodeName", "a");
    let same = [web.clone(), deployment("web", 0, 100), workload("StatefulSet", "db", 1, 100), pod("bare", 1), cluster];
    for (earlier, later) in same.map(|it| (it.clone(), it)).into_iter().chain([(member, web.clone())]) {
        let result = released(&[earlier], &[later.clone(), migrate.clone()]);
        assert_eq!(lines(rows(&result["pods"]), "name status"), ["migrate-0 Unschedulable"], "{later}");
    }

    let installed = released(&[], &[web.clone(), migrate]);
    assert_eq!((&installed["ok"], codes(&installed)), (&json!(true), vec!["assumed-install".into()]));
    assert_eq!(codes(&released(&[], &[web, hook(job("both", 100), "pre-install,pre-upgrade", 0)])), [""; 0]);
}

#[test]
fn events_and_diffs_run_the_hooks_that_are_guessed_or_asked_for() {
    let scratch = Scratch::new();
    let release = [deployment("web", 1, 200), hook(job("migrate", 100_000), "pre-upgrade", 0)];
    let release = scratch.file("release", stream(&release));
    let [empty, running] = [stream(&[node("a", 8)]), stream(&[node("a", 8), deployment("web", 1, 100)])];
    for question in [format!("simulate - --do 'apply {release}'"), format!("diff - --head {release}")] {
        for (input, flag, is_ok) in
            [(&running, "", false), (&running, "--helm install", true), (&empty, "--helm upgrade", false)]
        {
            let result = answer_to(&format!("{question} {flag}"), input.as_str());
            assert_eq!(result["ok"], is_ok, "{question} {flag}");
            assert!(!codes(&result).contains(&"no-effect".into()), "{question} {flag}");
        }
    }
}

#[test]
fn bare_pods_and_operators_wait_for_the_pre_hooks() {
    let result = released(&[], &[pod("bare", 5000), hook(job("migrate", 5000), "pre-install", 0)]);
    assert_eq!(lines(rows(&result["pods"]), "name status"), ["bare Placed", "migrate-0 Placed"]);

    let database = object("Cluster", "pg", json!({"instances": 1})).with("apiVersion", "postgresql.cnpg.io/v1");
    let stuck = [pod("bare", 100), database, hook(job("migrate", 9000), "pre-install", 0)];
    let result = released(&[], &stuck);
    assert_eq!(lines(rows(&result["pods"]), "name status"), ["bare Skipped", "migrate-0 Unschedulable"]);
    assert_eq!(result["pods"][0]["message"], "Helm waits for the hook migrate");

    let scratch = Scratch::new();
    let line = format!("simulate - --do 'apply {}'", scratch.file("release", stream(&stuck)));
    let result = answer_to(&line, stream(&[node("a", 8)]));
    assert_eq!(
        lines(having(&result["pods"], "name", "bare"), "status message"),
        ["Skipped Helm gave up on the hook migrate"]
    );
}

#[test]
fn merges_come_out_as_on_a_real_api_server() {
    let recorded: Value = serde_json::from_str(&read("engine/tests/fixtures/merges.json")).unwrap();
    for (live, outcome) in
        rows(&recorded).iter().flat_map(|it| rows(&it["outcomes"]).iter().map(|own| (&it["live"], own)))
    {
        let (release, is_refused) = (&outcome["release"], outcome["spec"].is_null());
        let result = released(std::slice::from_ref(live), std::slice::from_ref(release));
        assert_eq!(result["summary"]["rejectedWrites"], u64::from(is_refused), "{release}");
        if !is_refused {
            // The real outcome changes nothing of a cluster that has the release.
            let real = live.clone().with("spec", outcome["spec"].clone());
            assert_eq!(released(&[live.clone(), release.clone()], &[real])["summary"]["pods"], 0, "{outcome}");
        }
    }
}

/// Every place in a value, as a JSON pointer.
fn places(value: &Value, at: String, found: &mut Vec<String>) {
    let step = |name: &str| format!("{at}/{}", name.replace('~', "~0").replace('/', "~1"));
    match value {
        Value::Object(map) => map.iter().for_each(|(name, inner)| places(inner, step(name), found)),
        Value::Array(items) => items.iter().zip(0..).for_each(|(it, index)| places(it, format!("{at}/{index}"), found)),
        _ => {}
    }
    found.push(at);
}

#[test]
fn no_damage_to_a_live_object_or_its_release_panics() {
    let recorded: Value = serde_json::from_str(&read("engine/tests/fixtures/merges.json")).unwrap();
    let junk =
        [json!(null), json!([]), json!({}), json!("x"), json!([[], 1, {"name": {}}]), json!({"$patch": "delete"})];
    let damage = proptest::collection::vec((0..10_000_usize, 0..junk.len()), 1..4);
    check(300, (0..2_usize, 0..8_usize, damage), |(method, outcome, damage)| {
        let mut pair = json!([recorded[method]["live"], recorded[method]["outcomes"][outcome]["release"]]);
        for (place, with) in damage {
            let mut found = Vec::new();
            places(&pair, String::new(), &mut found);
            *pair.pointer_mut(&found[place % (found.len() - 1)]).unwrap() = junk[with].clone();
        }
        if let Ok(cluster) = podfit::Cluster::load([source(rows(&pair))]) {
            let mut text = Vec::new();
            cluster.write(&mut text).unwrap();
            assert!(podfit::Cluster::load([podfit::Source::bytes("saved", text)]).is_ok(), "{pair}");
        }
    });
}

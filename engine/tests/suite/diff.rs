//! `diff`, and the recipe for a pull request.

use podfit::{Cluster, DiffOptions};
use serde_json::{Value, json};

use crate::objects::*;
use crate::support::*;

fn nodes() -> Vec<Value> {
    ["a1", "b1", "c1"].map(|name| node(name, 8).with("metadata/labels/pool", "general")).into()
}

fn diffed(standing: &[Value], base: &[Value], head: &[Value]) -> Value {
    let options = DiffOptions::default().base([source(base)]);
    json_of(&cluster(&[&nodes(), standing].concat()).diff([source(head)], &options).unwrap())
}

#[test]
fn workloads_have_their_before_and_after_with_the_largest_change_first() {
    let base = [deployment("ads", 2, 500), deployment("same", 2, 100), deployment("web", 3, 200)];
    let head = [deployment("new", 1, 100), deployment("same", 2, 100), deployment("web", 3, 2000)];
    let diff = diffed(&[], &base, &head);
    assert_eq!(
        lines(rows(&diff["workloads"]), "name change replicasBefore replicasAfter cpuBefore cpuAfter rollout"),
        ["web Changed 3 3 0.6 6 Complete", "ads Deleted 2 0 1 0", "new Added 0 1 0 0.1"]
    );
    // The peak has the third new replica beside the last old one.
    assert_eq!(lines(having(&diff["pools"], "resource", "cpu"), "pool before peak after"), ["general 1.8 6.5 6.3"]);
    assert_eq!(diff["ok"], true);
}

#[test]
fn a_quota_shows_the_surge_of_a_rollout() {
    let quota = object("ResourceQuota", "team", json!({"hard": {"requests.cpu": 10}}));
    let head = deployment("web", 4, 1000).with_spec("containers/0/image", "app:2");
    let diff = diffed(&[quota], &[deployment("web", 4, 1000)], &[head]);
    assert_eq!(lines(rows(&diff["quotas"]), "name resource before peak after hard"), ["team requests.cpu 4 5 4 10"]);
    assert_eq!(lines(rows(&diff["workloads"]), "name change"), ["web Changed"]);
}

#[test]
fn only_what_is_new_fails() {
    let quota = object("ResourceQuota", "team", json!({"hard": {"pods": 1}})).with("metadata/namespace", "small");
    let old = [quota, deployment("huge", 1, 9000), deployment("refused", 2, 10).with("metadata/namespace", "small")];
    let harmless = diffed(&old, &[deployment("web", 3, 100)], &[deployment("web", 4, 100)]);
    assert_eq!(
        lines(rows(&harmless["troubles"]), "name status new"),
        ["huge Unschedulable false", "refused Rejected false"]
    );
    assert_eq!(harmless["ok"], true);
    let worse = diffed(&old, &[], &[deployment("huge", 3, 9000)]);
    assert_eq!(lines(&rows(&worse["troubles"])[..1], "name new podsBefore podsAfter"), ["huge true 1 3"]);
    assert_eq!(worse["ok"], false);
}

#[test]
fn findings_come_and_go_and_fail_by_severity() {
    let careless = |name| deployment(name, 3, 1).with_spec("containers/0/resources", ());
    let (scratch, head) = (Scratch::new(), [deployment("web", 3, 100), careless("ads"), careless("old")]);
    let base = [careless("web"), careless("old")];
    let diff = diffed(&[], &base, &head);
    assert_eq!(lines(rows(&diff["findings"]), "change rule name"), ["New best-effort ads", "Resolved best-effort web"]);
    let [base, head] = [("base", &base[..]), ("head", &head)].map(|(name, it)| scratch.file(name, stream(it)));
    let code = |flags| piped(&format!("diff - --base {base} --head {head} {flags}"), stream(&nodes())).code;
    assert_eq!([code(""), code("--fail-on error")], [1, 0]);
}

#[test]
fn a_write_that_is_refused_is_a_trouble() {
    let live = deployment("web", 3, 100).with("metadata/uid", "1");
    let head = deployment("other", 3, 100).with("metadata/name", "web");
    let diff = diffed(&[live], &[], &[head]);
    assert_eq!(lines(rows(&diff["troubles"]), "name status new"), ["web Refused true"]);
    assert_eq!(lines(rows(&diff["workloads"]), "name change rollout"), ["web Changed Rejected"]);
}

#[test]
fn a_base_makes_the_hooks_those_of_an_upgrade() {
    let hook = |event: &str| {
        let job = workload("Job", event, 1, 9000).with("spec/selector", ()).with("spec/replicas", ());
        job.with_spec("restartPolicy", "Never").with("metadata/annotations", json!({"helm.sh/hook": event}))
    };
    let release = [deployment("web", 3, 100), hook("pre-install"), hook("pre-upgrade")];
    let diff = diffed(&[], &release, &release);
    assert_eq!(lines(having(&diff["troubles"], "status", "Unschedulable"), "name new"), ["pre-upgrade true"]);
}

#[test]
fn zones_show_what_can_no_longer_be_lost() {
    let diff = diffed(&[], &[deployment("web", 6, 2000)], &[deployment("web", 9, 2000)]);
    assert_eq!(lines(&rows(&diff["zones"])[..1], "zone okBefore okAfter strandedAfter"), ["a true false 1"]);
}

#[test]
fn two_clusters_compare_with_their_costs() {
    let shop = Cluster::load([root().join(SHOP)]).unwrap();
    let bigger = shop.add_nodes("gpu-a1", 1, &Default::default()).unwrap();
    let options = DiffOptions::default().catalog(root().join("datasets/examples/catalog.csv"));
    let summary = &json_of(&shop.compare(&bigger, &options).unwrap())["summary"];
    assert_eq!(lines([summary], "costBefore costAfter costUnit newTroubles"), ["2.54 3.94 hour 0"]);
    assert_eq!(json_of(&bigger.compare(&shop, &options).unwrap())["summary"]["newTroubles"], 1);
}

/// The chart's templates are plain manifests, so `cat` renders them as Helm does, where that is not installed.
#[cfg(unix)]
#[test]
fn the_recipe_gates_a_branch() {
    let scratch = Scratch::new();
    let [dump, base] = [nodes(), vec![deployment("web", 3, 200), deployment("ads", 3, 100)]].map(|it| stream(&it));
    let head = stream(&[deployment("web", 3, 20_000)]);
    for (name, text) in [("dump.json", dump), ("base", base), ("head", head)] {
        scratch.file(name, text.replace('\n', "\n---\n"));
    }
    scratch.file("helm", "#!/bin/sh\ncat \"$3\"/templates/*\n");
    let script = r#"
        chmod +x helm && PATH="$(dirname "$0"):$PATH:$PWD" && mkdir -p chart/templates && git init -q -b main
        printf 'apiVersion: v2\nname: shop\nversion: 1.0.0\n' >chart/Chart.yaml && cp base chart/templates/all.yaml
        git add chart && git -c user.name=a -c user.email=a@example.com -c commit.gpgsign=false commit -qm base
        sh "$1" dump.json shop chart shop main; echo "exit $?"
        cp head chart/templates/all.yaml
        sh "$1" dump.json shop chart shop main; echo "exit $?""#;
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", script, env!("CARGO_BIN_EXE_podfit")]).arg(root().join("docs/gate.sh"));
    let output = shell.current_dir(scratch.path("")).output().unwrap();
    let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    let parts = ["**Yes.** It fits: no workload", "exit 0", "**No.** It does not fit", "shop/ads | Deleted", "exit 1"];
    assert!(parts.map(|part| said.find(part).unwrap_or_else(|| panic!("{part} is not in {said}"))).is_sorted());
}

#[test]
fn a_size_has_the_sidecars_that_only_live_pods_show() {
    let sidecar = json!({"name": "vault", "image": "vault:1", "resources": {"requests": {"cpu": "500m"}}});
    let owner = json!([{"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "db", "controller": true}]);
    let mut member = pod("db-0", 1000).with("metadata/labels/app", "db").with("metadata/ownerReferences", owner);
    member["spec"]["containers"].as_array_mut().unwrap().push(sidecar);
    let set = workload("StatefulSet", "db", 1, 1000);
    let dump = [set.clone(), member.with_spec("nodeName", "a1")].map(|it| it.with("metadata/uid", "1"));
    let cluster = cluster(&[&nodes(), &dump[..]].concat());
    let diff = json_of(&cluster.diff([source(&[set.with("spec/replicas", 3)])], &DiffOptions::default()).unwrap());
    assert_eq!(lines(rows(&diff["workloads"]), "cpuBefore cpuAfter"), ["1.5 4.5"]);
    assert_eq!(lines(having(&diff["pools"], "resource", "cpu"), "before after"), ["1.5 4.5"]);
}

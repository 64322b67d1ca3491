//! What is refused says where and why, and what is not modelled is a warning.

use serde_json::{Value, json};

use crate::objects::*;
use crate::support::*;

fn placing(object: Value) -> Run {
    piped("place -", stream(&[node("a", 4), object]))
}

#[test]
fn a_wrong_value_is_named_with_its_file_line_object_and_field() {
    let scratch = Scratch::new();
    let file = scratch.file("shop.yaml", read(format!("{SHOP}/shop.yaml")).replace("cpu: 750m", "cpu: 750 millis"));
    let line = read(&file).lines().position(|line| line.contains("750 millis")).unwrap() + 1;
    podfit(&format!("place {SHOP}/nodes.yaml {file}")).assert_refused(&[
        &format!("{file}:{line}: Deployment shop/checkout: spec.template.spec.containers[0].resources.requests.cpu"),
        "expected",
    ]);
}

#[test]
fn invalid_objects_are_refused() {
    let odd = json!({"matchExpressions": [{"key": "app", "operator": "Like", "values": ["web"]}]});
    let limits = json!({"limits": [{"type": "Container", "min": {"cpu": 2}, "max": {"cpu": 1}}]});
    let cases = [
        (deployment("web", 1, 1).with("spec/selector", odd), "Deployment default/web: spec.selector"),
        (deployment("web", 1, 1).with("spec/replicas", -1), "spec.replicas"),
        (deployment("web", 1, 1).with("spec/selector", selector("other")), "selector"),
        (deployment("web", 1, 1).with_spec("containers", "main"), "containers"),
        (object("LimitRange", "sizes", limits), "LimitRange default/sizes: spec.limits[0]"),
        (object("ResourceQuota", "team", json!({"hard": {"pods": -1}})), "ResourceQuota default/team: spec.hard"),
        (budget("web", "minAvailable", 1).with("spec/maxUnavailable", 1), "PodDisruptionBudget default/web: spec"),
        (budget("web", "minAvailable", "150%"), "spec.minAvailable"),
        (node("b", 1).with("status/allocatable/cpu", " -1"), "status.allocatable.cpu"),
        (priority_class("top", 2_000_000_000), "PriorityClass top: value"),
        (node("b", 1).with("spec/taints", json!([{"key": "a", "effect": "Never"}])), "spec.taints[0].effect"),
        (json!({"metadata": {"name": "web"}}), "kind"),
    ];
    cases.into_iter().for_each(|(object, place)| placing(object).assert_refused(&["standard input:2", place]));
}

#[test]
fn unreadable_input_is_refused() {
    let whole = stream(&[node("a", 4)]);
    piped("place -", &whole[..whole.len() - 9]).assert_refused(&["standard input:1", "JSON"]);
    piped("place -", &gzipped(whole.as_bytes())[..40]).assert_refused(&["gzip"]);
    piped("place -", "kind: Pod\nmetadata:\n  name: {{ .Values.name }}\n").assert_refused(&[":3", "helm template"]);
    piped("place -", [0xff, 0x00, 0x9f]).assert_refused(&["standard input"]);
    piped("place -", "kind:\u{a0}Pod\nmetadata: {}\n").assert_refused(&["no-break spaces"]);
    podfit("place no/such.yaml").assert_refused(&["no/such.yaml"]);
    podfit(&format!("place {SHOP}/shop.yaml")).assert_refused(&["no nodes"]);
}

#[test]
fn wrong_arguments_are_refused() {
    let cases = [
        ("explain --pod shop/wep-1", "did you mean shop/web-1?"),
        ("survive --by zone", "did you mean topology.kubernetes.io/zone?"),
        ("simulate --do 'reboot general-a1'", "cordon NODES"),
        ("simulate --do 'taint general-a1 spot'", "taint NODES KEY[=VALUE]:EFFECT"),
        ("simulate --do 'drain general-a9'", "there is no node general-a9"),
        ("simulate --do 'scale deployment/web --replicas 3'", "did you mean Deployment shop/web?"),
        ("simulate --do '@soon cordon general-a1'", "@soon"),
        ("audit --rule skews", "did you mean skew?"),
        ("place --table pod", "pods, nodes"),
        ("place --scale=-1", "negative"),
        ("place -o prometheus", "audit"),
        ("grow --reserve 120%", "below 100%"),
    ];
    cases.into_iter().for_each(|(line, words)| podfit(&format!("{line} {SHOP}")).assert_refused(&[words]));
}

#[test]
fn a_wrong_table_is_named_with_its_row_and_column() {
    let scratch = Scratch::new();
    let cases = [
        ("grow --catalog", "type,cpu,memory\nsmall,4,16Gi\n", ["table.csv", "price"]),
        ("grow --catalog", "type,cpu,memory,price\nsmall,4,16Gi,-1\n", ["table.csv:2", "price"]),
        ("grow --catalog", "type,cpu,memory,price\nsmall,4,16Gi,1\nlarge,8,32 gigs,2\n", ["table.csv:3", "memory"]),
        ("audit --usage", "pod,memory\nweb-0,1Gb\n", ["table.csv:2", "memory"]),
        ("place --requests", "namespace,workload,cpu\nshop,nothing,1\n", ["table.csv:2", "workload"]),
        ("place --node-table", "name,cpu\na,4\n", ["table.csv", "memory"]),
        ("replay --pod-table", "name,cpu,memory,arrival,departure\na,1,1Gi,9,5\n", ["table.csv:2", "departure"]),
    ];
    for (line, table, words) in cases {
        podfit(&format!("{line} {} {SHOP}", scratch.file("table.csv", table))).assert_refused(&words);
    }
}

#[test]
fn a_refused_pod_is_an_answer_and_the_others_go_on() {
    let quota = object("ResourceQuota", "team", json!({"hard": {"pods": 2}}));
    let plan = answer_to("place -", stream(&[node("a", 4), quota, deployment("web", 3, 100)]));
    assert_eq!(
        lines(rows(&plan["pods"]), "status qos"),
        ["Placed Burstable", "Placed Burstable", "Rejected Burstable"]
    );
    assert_eq!(lines(rows(&plan["quotas"]), "resource used hard"), ["pods 2 2"]);
    assert_eq!(plan["ok"], false);
}

#[test]
fn what_bears_on_placement_and_is_passed_over_is_a_warning() {
    let web = || deployment("web", 1, 100);
    let volume = json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]);
    let cases = [
        (web().with_spec("toleration", json!([])), "did you mean tolerations? [unknown-field]"),
        (web().with_spec("nodeselector", json!({"a": "b"})), "did you mean nodeSelector? [unknown-field]"),
        (web().with("spec/affinity", json!({"nodeAffinity": {}})), "it belongs in the pod's spec"),
        (web().with_spec("resourceClaims", json!([{"name": "gpu", "resourceClaimName": "gpu"}])), "[resource-claims]"),
        (web().with_spec("volumes", volume), "[unsettled-claim]"),
        (web().with("kind", "CloneSet").with("apiVersion", "apps.kruise.io/v1alpha1"), "[unknown-kind]"),
        (pod("web", 1).with_spec("nodeName", "gone"), "[missing-node]"),
        (json!({"kind": "KubeSchedulerConfiguration", "extenders": [{"urlPrefix": "x"}]}), "[extender]"),
    ];
    for (object, words) in cases {
        let run = placing(object);
        assert!(run.code == 0 && run.stderr.contains(words), "{words}: {run:?}");
    }
    assert!(podfit(&format!("place {SHOP} -")).stderr.contains("standard input is empty [empty-file]"));
    assert!(piped(&format!("audit {SHOP} --usage -"), "pod,memory\nweb-0,1Gi\n").stderr.contains("[unmatched-usage]"));
    assert_eq!(placing(object("ConfigMap", "settings", json!({}))).stderr, "");
}

#[test]
fn an_option_or_a_recipe_that_changes_nothing_is_a_warning() {
    let codes = |flags: &str, object: serde_json::Value| {
        lines(rows(&answer_to(&format!("place - {flags}"), stream(&[node("a", 4), object]))["warnings"]), "code")
    };
    for flags in ["--scale 2", "--repack", "--cronjobs", "--scheduler-alias volcano"] {
        assert_eq!(codes(flags, pod("web", 100)), ["no-effect"], "{flags}");
    }
    assert_eq!(codes("--scale 2", deployment("web", 1, 100)), [""; 0]);
    let scratch = Scratch::new();
    for table in ["workload,cpu\n", "workload,cpu\nweb,\n", "workload,cpu\nweb,1\nweb,2\n"] {
        assert_eq!(codes(&format!("--requests {}", scratch.file("sizes.csv", table)), pod("web", 100)), ["no-effect"]);
    }
    let release = object("HelmRelease", "shop", json!({})).with("apiVersion", "helm.toolkit.fluxcd.io/v2");
    assert_eq!(codes("", release), ["unbuilt-kustomization"]);
}

#[test]
fn standard_input_is_read_only_once() {
    podfit(&format!("diff {SHOP} --base - --head -")).assert_refused(&["only once"]);
}

#[test]
fn an_option_that_changes_nothing_or_lacks_its_unit_gets_a_warning() {
    let audit = format!("audit {SHOP} --usage datasets/examples/shop-usage.json");
    for (line, words) in [
        (format!("grow {SHOP}/nodes.yaml --node-startup 5m"), "--node-startup changes nothing"),
        (format!("simulate {SHOP} --do 'cordon gpu-a1' --eviction-ranking priority-first"), "without a usage event"),
        (format!("place {SHOP} --policy '\"poool\" in labels'"), "poool, which no node has"),
        ("generate uniform --nodes 1 --policy fgd".into(), "no pod is placed"),
        (format!("{audit} --min-cpu 50"), "50, is read as cores"),
        (format!("{audit} --min-memory 64"), "64, is read as bytes"),
    ] {
        assert!(podfit(&line).stderr.contains(words), "{line}");
    }
}

//! The pods that operators run.

use podfit::{Cluster, LoadOptions, PlaceOptions, Source};
use serde_json::{Value, json};

use crate::objects::*;
use crate::support::*;

const CACHE: &str = "datasets/examples/cache.yaml";
const CACHE_KIND: &str = "datasets/examples/cache-kind.yaml";

fn custom(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    object(kind, name, spec).with("apiVersion", api_version)
}

fn live(object: Value) -> Value {
    object.with("metadata/uid", "1")
}

fn owned(object: Value, api_version: &str, kind: &str, name: &str) -> Value {
    let owner = json!([{"apiVersion": api_version, "kind": kind, "name": name, "controller": true}]);
    live(object).with("metadata/ownerReferences", owner)
}

fn cores(cores: u64) -> Value {
    json!({"requests": {"cpu": cores}})
}

fn place(objects: &[Value]) -> Value {
    json_of(&cluster(objects).place(&PlaceOptions::default()).unwrap())
}

fn fates(answer: &Value) -> Vec<String> {
    let mut fates = lines(rows(&answer["pods"]), "name status cpu");
    fates.sort();
    fates
}

fn codes(answer: &Value) -> Vec<String> {
    lines(rows(&answer["warnings"]), "code")
}

fn postgres(instances: u64, size: u64) -> Value {
    let spec = json!({"instances": instances, "storage": {"size": "1Gi"}, "resources": cores(size)});
    custom("postgresql.cnpg.io/v1", "Cluster", "pg", spec)
}

/// With a sidecar that the resource does not show, and a gap in its numbers.
fn postgres_dump() -> Vec<Value> {
    let instance = |(serial, node): (u32, &str)| {
        let name = format!("pg-{serial}");
        let containers = json!([
            {"name": "postgres", "image": "postgres:17", "resources": cores(1)},
            {"name": "backup", "image": "barman", "resources": {"requests": {"cpu": "500m"}}},
        ]);
        let volumes = json!([{"name": "pgdata", "persistentVolumeClaim": {"claimName": name}}]);
        let pod = object("Pod", &name, json!({"nodeName": node, "containers": containers, "volumes": volumes}));
        let labels = json!({"cnpg.io/cluster": "pg", "cnpg.io/podRole": "instance", "cnpg.io/instanceName": name});
        owned(pod.with("metadata/labels", labels), "postgresql.cnpg.io/v1", "Cluster", "pg")
    };
    [node("a", 4), node("b", 4)].into_iter().chain([(1, "a"), (3, "b")].map(instance)).collect()
}

fn rollout(strategy: Value) -> Value {
    deployment("web", 4, 1000)
        .with("apiVersion", "argoproj.io/v1alpha1")
        .with("kind", "Rollout")
        .with("spec/strategy", strategy)
}

fn rollout_dump(strategy: Value, room: u64) -> Vec<Value> {
    let set = owned(workload("ReplicaSet", "web", 4, 1000), "argoproj.io/v1alpha1", "Rollout", "web");
    let replica =
        |at| pod(&format!("web-5c7-x{at}"), 1000).with("metadata/labels/app", "web").with_spec("nodeName", "a");
    let pods = (0..4).map(|at| owned(replica(at), "apps/v1", "ReplicaSet", "web-5c7"));
    [node("a", room), live(rollout(strategy)), set.with("metadata/name", "web-5c7")].into_iter().chain(pods).collect()
}

#[test]
fn each_kind_makes_the_pods_that_its_operator_would() {
    let text = read("engine/tests/suite/operators.yaml");
    for case in text.split("\n---\n# ").skip(1) {
        let expected =
            case.lines().map(|line| line.trim_start_matches("# ")).take_while(|line| !line.starts_with("apiV"));
        let sources =
            [source(&[node("a", 64), node("b", 64)]), Source::bytes("case", format!("# {case}").into_bytes())];
        let answer = json_of(&Cluster::load(sources).unwrap().place(&PlaceOptions::default()).unwrap());
        let size = |pod: &Value| {
            let mebibytes = (pod["memory"].as_f64().unwrap() / f64::from(1 << 20)).round();
            format!("{} {mebibytes}Mi", lines([pod], "name cpu")[0])
        };
        assert_eq!(Vec::from_iter(rows(&answer["pods"]).iter().map(size)), Vec::from_iter(expected), "{case}");
        assert_eq!((&answer["ok"], &answer["ignored"]), (&json!(true), &json!([])), "{case}");
    }
}

#[test]
fn an_operators_anti_affinity_holds_and_its_pods_keep_their_place_in_the_input() {
    let apart = postgres(2, 1).with("spec/affinity", json!({"podAntiAffinityType": "required", "topologyKey": ZONE}));
    let answer = place(&[node("a1", 2), node("a2", 1), apart, deployment("web", 3, 1000)]);
    let expected = ["pg-1 Placed", "pg-2 Unschedulable", "web-0 Placed", "web-1 Placed", "web-2 Unschedulable"];
    assert_eq!(lines(rows(&answer["pods"]), "name status"), expected);
}

#[test]
fn a_resource_that_helm_makes_only_for_a_test_or_a_deletion_has_no_pods() {
    for (hook, count) in [("test", 0), ("pre-delete", 0), ("pre-install,pre-delete", 2)] {
        let hooked = postgres(2, 1).with("metadata/annotations", json!({"helm.sh/hook": hook}));
        assert_eq!(fates(&place(&[node("a", 4), hooked])).len(), count, "{hook}");
    }
}

#[test]
fn live_pods_count_once_and_are_the_guide_to_a_new_one() {
    let with = |more: &[Value]| place(&[&postgres_dump(), more].concat());
    assert_eq!(fates(&with(&[live(postgres(2, 1))])), [""; 0]);
    assert_eq!(fates(&with(&[live(postgres(2, 1)), postgres(2, 1)])), [""; 0]);
    assert_eq!(fates(&with(&[live(postgres(2, 1)), postgres(3, 1)])), ["pg-4 Placed 1.5"]);
    assert_eq!(fates(&with(&[live(postgres(2, 1)), postgres(1, 1)])), ["pg-3 Removed 1.5"]);
    let blind = with(&[postgres(2, 1)]);
    assert_eq!((fates(&blind), codes(&blind)), (vec![], vec!["missing-resource".to_owned()]));
}

#[test]
fn a_changed_resource_rolls_its_pods() {
    let rolled = |cpu| ["1", "3"].map(|at| [format!("pg-{at} Placed {cpu}"), format!("pg-{at} Removed 1.5")]).concat();
    for before in [vec![live(postgres(2, 1))], vec![]] {
        let with = |after| place(&[postgres_dump(), before.clone(), vec![after]].concat());
        assert_eq!(fates(&with(postgres(2, 2))), rolled("2.5"));
        let stalled = with(postgres(2, 4));
        assert_eq!(
            (lines(rows(&stalled["workloads"]), "name rollout"), &stalled["ok"]),
            (vec!["pg Stalled".into()], &json!(false))
        );
    }
    let restarted = postgres(2, 1).with("spec/env", json!([{"name": "TZ", "value": "UTC"}]));
    assert_eq!(fates(&place(&[postgres_dump(), vec![live(postgres(2, 1)), restarted]].concat())), rolled("1.5"));
}

#[test]
fn a_workload_that_the_operator_made_keeps_what_the_resource_does_not_change() {
    let prometheus = |size| custom("monitoring.coreos.com/v1", "Prometheus", "k8s", json!({"resources": cores(size)}));
    let containers = json!([
        {"name": "prometheus", "image": "prometheus:v3", "resources": cores(1)},
        {"name": "config-reloader", "image": "reloader", "resources": {"requests": {"cpu": "200m"}}},
    ]);
    let set = workload("StatefulSet", "prometheus-k8s", 1, 0).with_spec("containers", containers.clone());
    let pod =
        pod("prometheus-k8s-0", 0).with("metadata/labels/app", "prometheus-k8s").with_spec("containers", containers);
    let dump = [
        node("a", 4),
        live(prometheus(1).with("spec/logLevel", "info").with("spec/nodeSelector", json!({HOST: "a"}))),
        owned(set.with_spec("nodeSelector", json!({HOST: "a"})), "monitoring.coreos.com/v1", "Prometheus", "k8s"),
        owned(pod.with_spec("nodeName", "a"), "apps/v1", "StatefulSet", "prometheus-k8s"),
        node("b", 8),
    ];
    let with = |after: Value| place(&[&dump[..], &[after]].concat());
    assert_eq!(fates(&with(prometheus(1).with("spec/nodeSelector", json!({HOST: "a"})))), [""; 0]);
    assert_eq!(lines(having(&with(prometheus(6))["pods"], "status", "Placed"), "node cpu"), ["b 6.2"]);
}

#[test]
fn blue_green_needs_room_for_both_versions_and_a_plain_canary_does_not() {
    let routed = json!({"canary": {"trafficRouting": {"nginx": {}}}});
    let shrinking =
        routed.clone().with("canary/dynamicStableScale", true).with("canary/steps", json!([{"setWeight": 50}]));
    for (strategy, least) in [(json!({"blueGreen": {}}), 8), (routed, 8), (shrinking, 5), (json!({"canary": {}}), 4)] {
        let release = rollout(strategy.clone()).with_spec("containers/0/image", "app:2");
        let fits = |room| place(&[rollout_dump(strategy.clone(), room), vec![release.clone()]].concat())["ok"] == true;
        assert_eq!((fits(least), least > 4 && fits(least - 1)), (true, false), "{strategy}");
        assert_eq!(fates(&place(&[rollout_dump(strategy.clone(), 4), vec![rollout(strategy)]].concat())), [""; 0]);
    }
}

#[test]
fn a_rollout_borrows_the_template_of_a_deployment_of_its_name() {
    let reference = json!({"kind": "Deployment", "name": "web", "scaleDown": "onsuccess"});
    let rollout = custom("argoproj.io/v1alpha1", "Rollout", "web", json!({"replicas": 2, "workloadRef": reference}));
    let answer = place(&[node("a", 4), rollout, deployment("web", 3, 500)]);
    assert_eq!(fates(&answer), ["web-rollout-0 Placed 0.5", "web-rollout-1 Placed 0.5"]);
}

#[test]
fn a_node_pool_follows_its_kafka() {
    let kafka = |spec| custom("kafka.strimzi.io/v1", "Kafka", "bus", json!({"kafka": spec}));
    let pool = custom("kafka.strimzi.io/v1", "KafkaNodePool", "main", json!({"replicas": 1, "roles": ["broker"]}));
    let pool = pool.with("metadata/labels", json!({"strimzi.io/cluster": "bus"}));
    let placed = cluster(&[node("a", 4), pool, kafka(json!({}))]).place(&PlaceOptions::default()).unwrap().cluster();
    let racked = placed.apply([source(&[kafka(json!({"rack": {"topologyKey": "rack"}}))])]).unwrap();
    let answer = json_of(&racked.place(&PlaceOptions::default()).unwrap());
    assert_eq!(fates(&answer), ["bus-main-0 Removed 0", "bus-main-0 Unschedulable 0"]);
}

#[test]
fn they_scale_take_requests_and_are_replaced() {
    let (scratch, dump) = (Scratch::new(), stream(&[postgres_dump(), vec![live(postgres(2, 1))]].concat()));
    assert_eq!(fates(&answer_to("place - --scale 1.5", dump.clone())), ["pg-4 Placed 1.5"]);
    let table = scratch.file("requests.csv", "workload,container,cpu\nCluster/pg,postgres,2\n");
    let resized = answer_to(&format!("place - --requests {table}"), dump);
    assert_eq!(lines(having(&resized["pods"], "status", "Placed"), "cpu"), ["2.5", "2.5"]);

    let canary = stream(&[rollout_dump(json!({"canary": {}}), 4), vec![node("b", 4)]].concat());
    assert_eq!(answer_to(&format!("survive - --by {HOST}"), canary)["ok"], true);
    let room = answer_to(&format!("headroom - --of {CACHE} --kinds {CACHE_KIND}"), stream(&[node("a", 2)]));
    assert_eq!(room["summary"]["copies"], 2);
}

#[test]
fn a_scaled_object_is_an_autoscaler_and_one_may_target_a_custom_resource() {
    let scaled = |kind: Value| {
        let spec = json!({"scaleTargetRef": {"kind": kind, "name": "web"}, "minReplicaCount": 2, "maxReplicaCount": 7});
        custom("keda.sh/v1alpha1", "ScaledObject", "web", spec)
    };
    for pair in [[scaled(Value::Null), deployment("web", 1, 100)], [scaled("Rollout".into()), rollout(json!({}))]] {
        let input = stream(&[node("a", 8), pair[0].clone(), pair[1].clone().with("spec/replicas", ())]);
        let counts =
            ["place -", "place - --scale hpa-max"].map(|line| rows(&answer_to(line, input.clone())["pods"]).len());
        assert_eq!(counts, [2, 7]);
    }
}

#[test]
fn a_saved_cluster_knows_its_resources_without_their_secrets() {
    let secret = |resource: Value| resource.with("spec/env", json!([{"name": "KEY", "value": "hunter2"}]));
    let (scratch, dump) = (Scratch::new(), [postgres_dump(), vec![live(secret(postgres(2, 1)))]].concat());
    let [saved, again] = ["saved.json", "again.json"].map(|name| scratch.path(name));
    answer_to(&format!("place - --save {saved}"), stream(&dump));
    answer(&format!("place {saved} --save {again}"));
    assert!(read(&saved) == read(&again) && !read(&saved).contains("hunter2"));
    for release in [secret(postgres(2, 1)), secret(postgres(3, 1)), secret(postgres(2, 2))] {
        let direct = place(&[&dump[..], std::slice::from_ref(&release)].concat());
        assert_eq!(fates(&answer_to(&format!("place {saved} -"), stream(&[release]))), fates(&direct));
    }
}

#[test]
fn every_result_counts_what_was_passed_over() {
    let input = stream(&[
        node("a", 4),
        node("b", 4),
        pod("web", 100),
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "one"}}),
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "two"}}),
        custom("kafka.strimzi.io/v1", "KafkaTopic", "orders", json!({"replicas": 3})),
        custom("example.com/v1", "Queue", "jobs", json!({"replicas": 3})),
        custom("example.com/v1", "Search", "all", json!({"nodes": [{"resources": cores(2)}]})),
    ]);
    let ignored =
        ["example.com/v1 Queue 1", "example.com/v1 Search 1", "kafka.strimzi.io/v1 KafkaTopic 1", "v1 ConfigMap 2"];
    for line in [
        "place",
        "explain --pod web",
        "survive --by kubernetes.io/hostname",
        "grow",
        "shrink",
        "audit",
        "simulate --do 'drain a'",
    ] {
        let answer = answer_to(&format!("{line} -"), input.clone());
        assert_eq!(lines(rows(&answer["ignored"]), "apiVersion kind count"), ignored, "{line}");
        assert_eq!(having(&answer["warnings"], "code", "unknown-kind").count(), 2, "{line}");
    }
}

#[test]
fn a_users_description_is_read_as_the_built_in_ones_are() {
    let expected = ["sessions-a-0 Placed 0.3", "sessions-a-1 Placed 0.3", "sessions-b-0 Placed 0.3"];
    assert_eq!(fates(&answer_to(&format!("place - {CACHE} --kinds {CACHE_KIND}"), stream(&[node("a", 2)]))), expected);
    assert!(read("docs/operators.md").contains(&read(CACHE_KIND)));

    let options = LoadOptions::default().kinds([Source::path(root().join(CACHE_KIND))]);
    let described = Cluster::new().apply_with([source(&[node("a", 2)])], &options).unwrap();
    assert_eq!(codes(&json_of(&described.place(&PlaceOptions::default()).unwrap())), ["unused-kinds"]);
    let placed = described.apply([root().join(CACHE)]).unwrap().place(&PlaceOptions::default()).unwrap();
    let fewer = read(CACHE).replace(", {name: b, size: 1}", "");
    let shrunk = placed.cluster().apply([Source::bytes("cache", fewer.into_bytes())]).unwrap();
    assert_eq!(fates(&json_of(&shrunk.place(&PlaceOptions::default()).unwrap())), ["sessions-b-0 Removed 0.3"]);
}

#[test]
fn a_bad_description_or_resource_is_refused_with_its_place() {
    let scratch = Scratch::new();
    for (from, to, parts) in [
        ("replicas:", "replica:", &["kinds.yaml:7", "did you mean replicas?"][..]),
        ("item.size", "itme.size", &["kinds.yaml:7", "unknown name itme"]),
        ("item.size }}", "item.size", &["kinds.yaml:7", "closing }}"]),
        ("$if", "$when", &["kinds.yaml:17", "unknown directive"]),
        ("example.com", "example.com/v1", &["kinds.yaml:1", "without its version"]),
        (
            "kind: StatefulSet",
            "kind: Pod",
            &["cache.yaml:1", "Cache default/sessions", "kinds.yaml:1", "expected kind or like"],
        ),
        ("-{{ item.name }}", "", &["Cache default/sessions", "two groups have one name"]),
        ("spec.shards", "spec.version", &["expected a list in spec.version"]),
        ("{{ spec.version }}", "{% if spec.version %}1{% endif %}", &["kinds.yaml:20", "no {% statements %}"]),
        ("restartOn", "minReplicas", &["minReplicas: expected a whole number"]),
        ("  restartOn", "  gang: {allways: true}\n  restartOn", &["kinds.yaml:20", "did you mean always?"]),
        ("template:\n    spec:", "template:\n    pod:", &["kinds.yaml:14", "expected one of metadata, spec"]),
        ("groups:", "$if: false\ngroups:", &["kinds.yaml:3", "a directive belongs under"]),
    ] {
        let kinds = scratch.file("kinds.yaml", read(CACHE_KIND).replace(from, to));
        podfit(&format!("place {SHOP} {CACHE} --kinds {kinds}")).assert_refused(parts);
    }
    let wrong = stream(&[node("a", 1), postgres(1, 1).with("spec/resources/requests/cpu", "lots")]);
    piped("place -", wrong).assert_refused(&["standard input:2", "Cluster default/pg", "requests.cpu", "lots"]);
}

#[test]
fn a_saved_cluster_asks_for_its_descriptions_again() {
    let scratch = Scratch::new();
    let saved = scratch.path("saved.json");
    // Nothing in it looks like pods.
    let cache =
        |size: u64| custom("example.com/v1", "Cache", "sessions", json!({"shards": [{"name": "a", "size": size}]}));
    answer_to(&format!("place - --kinds {CACHE_KIND} --save {saved}"), stream(&[node("a", 8), cache(1)]));
    let warned = |flags: &str, input: &[Value]| {
        let answer = answer_to(&format!("place {saved} - {flags}"), stream(input));
        having(&answer["warnings"], "code", "unknown-kind").count()
    };
    assert_eq!(warned("", &[cache(3)]), 1);
    assert_eq!(warned(&format!("--kinds {CACHE_KIND}"), &[cache(3)]), 0);
    assert_eq!(warned("", &[cache(3).with("kind", "Other")]), 0);
}

/// The answer for the example's resource, under this description.
fn described(description: impl Into<Vec<u8>>) -> Value {
    answer_to(&format!("place {SHOP}/nodes.yaml {CACHE} --kinds -"), description)
}

#[test]
fn a_description_that_finds_nothing_gets_a_warning() {
    let said = |from, to| lines(rows(&described(read(CACHE_KIND).replace(from, to))["warnings"]), "message").join("\n");
    assert!(said("item.size", "item.sise").ends_with("has no item.sise; did you mean size?"));
    assert!(said("spec.shards", "spec.parts").ends_with("comes to no group of pods"));
}

#[test]
fn a_description_is_read_as_people_type_it() {
    let pods = |description: Vec<u8>| rows(&described(description)["pods"]).len();
    assert_eq!(pods([b"# M\xe4rz\n", read(CACHE_KIND).as_bytes()].concat()), 3);
    assert_eq!(pods(read(CACHE_KIND).replace("  kind: Stateful", "  $if: False\n  kind: Stateful").into()), 0);
    let gangs = |word| rows(&described(format!("{}  gang: {{always: {word}}}", read(CACHE_KIND)))["gangs"]).len();
    assert_eq!([gangs("True"), gangs("False")], [1, 0]);
}

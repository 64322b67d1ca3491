//! What a namespace, its quotas and its webhooks do to new objects.

use serde_json::{Value, json};

use crate::objects::*;
use crate::support::*;

fn namespace(labels: Value, annotations: Value) -> Value {
    json!({"kind": "Namespace", "metadata": {"name": "default", "labels": labels, "annotations": annotations}})
}

/// On the nodes a and b. Saving first changes nothing.
fn place(objects: &[Value]) -> Value {
    let (given, mut text) = (cluster(&[&[node("a", 8), node("b", 8)], objects].concat()), Vec::new());
    given.write(&mut text).unwrap();
    let saved = podfit::Cluster::load([podfit::Source::bytes("saved", text)]).unwrap();
    let [own, copied] = [given, saved].map(|it| json_of(&it.place(&Default::default()).unwrap()));
    assert_eq!((&own["ok"], &own["pods"], &own["quotas"]), (&copied["ok"], &copied["pods"], &copied["quotas"]));
    own
}

fn running(pod: Value, node: &str) -> Value {
    pod.with("metadata/uid", "1").with("metadata/creationTimestamp", "2026-01-01T00:00:00Z").with_spec("nodeName", node)
}

fn owned(pod: Value, kind: &str, name: &str) -> Value {
    pod.with("metadata/ownerReferences", json!([{"kind": kind, "name": name, "controller": true}]))
}

#[test]
fn pod_security_refuses_in_the_api_servers_words() {
    let recorded: Value = serde_json::from_str(&read("engine/tests/fixtures/pod-security.json")).unwrap();
    for case in rows(&recorded) {
        let result = place(&[namespace(case["labels"].clone(), json!({})), object("Pod", "p", case["spec"].clone())]);
        assert_eq!(result["pods"][0]["message"], case["message"], "{}", case["spec"]);
    }
}

#[test]
fn the_copy_of_a_running_pod_meets_todays_policy() {
    let strict = namespace(json!({"pod-security.kubernetes.io/enforce": "restricted"}), json!({}));
    let input = stream(&[node("a", 8), node("b", 8), strict, owned(running(pod("db", 100), "a"), "Cluster", "db")]);
    let result = answer_to("simulate - --do 'drain a'", input);
    let refusal = having(&result["events"], "type", "Rejected").next().unwrap();
    assert!(refusal["message"].as_str().unwrap().contains("violates PodSecurity \"restricted:latest\""));
}

#[test]
fn a_namespaces_node_selector_is_merged_into_new_pods() {
    let pods = [pod("plain", 100), pod("stray", 100).with_spec("nodeSelector", json!({ZONE: "a"}))];
    for (key, whose) in
        [("scheduler.alpha.kubernetes.io/node-selector", "namespace"), ("openshift.io/node-selector", "project")]
    {
        let result = place(&[&[namespace(json!({}), json!({key: format!(" {ZONE} = b")}))], &pods[..]].concat());
        let refusal = format!(
            "pods \"stray\" is forbidden: pod node label selector conflicts with its {whose} node label selector"
        );
        assert_eq!(lines(rows(&result["pods"]), "node message"), ["b".to_owned(), refusal]);
    }
    let scheduler = object("Scheduler", "cluster", json!({"defaultNodeSelector": format!("{ZONE}=b")}));
    assert_eq!(
        place(&[scheduler.with("apiVersion", "config.openshift.io/v1"), pod("plain", 100)])["pods"][0]["node"],
        "b"
    );

    let annotated = namespace(json!({}), json!({"scheduler.alpha.kubernetes.io/node-selector": "pool=none"}));
    let result = place(&[annotated, running(pod("old", 100), "a"), pod("new", 100)]);
    assert_eq!((&result["ok"], &result["warnings"][0]["code"]), (&json!(true), &json!("plugin-off")));
}

#[test]
fn a_namespaces_tolerations_are_added_and_its_whitelist_covers_all() {
    let tainted = node("c", 64).with("spec/taints", json!([{"key": "team", "effect": "NoSchedule"}]));
    let team = json!([{"key": "team", "operator": "Exists"}]).to_string();
    let with = |key: &str| {
        let annotated = namespace(json!({}), json!({format!("scheduler.alpha.kubernetes.io/{key}"): team}));
        lines(rows(&place(&[tainted.clone(), annotated, pod("large", 20_000)])["pods"]), "node message")
    };
    assert_eq!(with("defaultTolerations"), ["c"]);
    assert!(with("tolerationsWhitelist")[0].starts_with("pod tolerations (possibly merged"));
}

#[test]
fn a_terminating_namespace_takes_nothing_new() {
    let ending = namespace(json!({}), json!({})).with("status/phase", "Terminating");
    let old = workload("ReplicaSet", "old", 1, 100).with("metadata/uid", "1");
    let result = place(&[ending, old, deployment("new", 1, 100)]);
    let why = "is forbidden: unable to create new content in namespace default because it is being terminated";
    let expected = [format!("old pods \"old-0\" {why}"), format!("new Rejected deployments.apps \"new\" {why}")];
    assert_eq!(lines(rows(&result["workloads"]), "name rollout message"), expected);
}

#[test]
fn quotas_count_objects_of_any_kind() {
    let quota = |hard: Value| object("ResourceQuota", "objects", json!({"hard": hard}));
    let result =
        place(&[quota(json!({"count/deployments.apps": 1})), deployment("one", 1, 100), deployment("two", 1, 100)]);
    let line = "count/deployments.apps=1";
    let why = format!("is forbidden: exceeded quota: objects, requested: {line}, used: {line}, limited: {line}");
    assert_eq!(
        lines(having(&result["workloads"], "rollout", "Rejected"), "message"),
        [format!("deployments.apps \"two\" {why}")]
    );

    let balanced =
        |name| object("Service", name, json!({"type": "LoadBalancer", "ports": [{"port": 80}, {"port": 443}]}));
    let ingress = |name| object("Ingress", name, json!({})).with("apiVersion", "networking.k8s.io/v1");
    let hard = json!({"services.nodeports": 3, "count/ingresses.networking.k8s.io": 2});
    let result = place(&[quota(hard), balanced("one"), balanced("two"), ingress("one"), ingress("one")]);
    assert_eq!(
        lines(rows(&result["quotas"]), "resource used"),
        ["count/ingresses.networking.k8s.io 1", "services.nodeports 2"]
    );
    assert_eq!(result["summary"]["rejectedWrites"], 1);

    let result =
        place(&[quota(json!({"count/replicasets.apps": 1})), deployment("one", 1, 100), deployment("two", 1, 100)]);
    assert_eq!((&result["ok"], &result["summary"]["placed"]), (&json!(false), &json!(1)));

    // The status knows of objects that the dump lacks.
    let counted = quota(json!({"count/jobs.batch": 3, "secrets": 1}))
        .with("status/used", json!({"count/jobs.batch": 2, "secrets": 1}));
    let job = |name| workload("Job", name, 1, 100).with("spec/selector", ());
    let result = place(&[counted, job("one"), job("two"), object("Secret", "maybe", json!({}))]);
    assert_eq!(lines(having(&result["workloads"], "rollout", "Rejected"), "name"), ["two"]);
    assert_eq!(lines(rows(&result["quotas"]), "used"), ["3", "1"]);
    assert_eq!(having(&result["warnings"], "code", "quota-usage").count(), 1);
}

#[test]
fn quotas_count_services_and_budgets_once_each() {
    let hard = json!({"services": 2, "services.nodeports": 0, "count/poddisruptionbudgets.policy": 1});
    let quota = object("ResourceQuota", "objects", json!({"hard": hard}));
    let service = |name| object("Service", name, json!({"ports": [{"port": 80}]}));
    let (live, opened) = (service("live").with("metadata/uid", "1"), service("new").with("spec/type", "NodePort"));
    let budgets = ["one", "two"].map(|app| budget(app, "minAvailable", 1));
    let result =
        place(&[&[quota, live, service("new"), service("new"), opened, service("late")][..], &budgets].concat());
    let used = ["count/poddisruptionbudgets.policy 1", "services 2", "services.nodeports 0"];
    assert_eq!(lines(rows(&result["quotas"]), "resource used"), used);
    assert_eq!(result["summary"]["rejectedWrites"], 3);
}

#[test]
fn admission_says_the_same_of_a_deployment_however_many_come_before_it() {
    let odd = [
        deployment("early", 1, 10).with_spec("volumes", json!([{"name": "model", "image": {"reference": "m:1"}}])),
        deployment("classless", 1, 10).with_spec("priorityClassName", "absent"),
        deployment("invalid", 1, 10).with_spec("nodeSelector", json!({"not a key": "x"})),
    ];
    let [first, last] = [0, 600].map(|before| {
        let others = (0..before).map(|index| deployment(&format!("idle-{index}"), 0, 10));
        let result = place(&Vec::from_iter(others.chain(odd.clone())));
        (lines(rows(&result["pods"]), "name status node message"), lines(rows(&result["warnings"]), "code message"))
    });
    assert!(first.0.iter().any(|row| row.contains("Rejected")) && !first.1.is_empty(), "{first:?}");
    assert_eq!(first, last);
}

#[test]
fn a_mesh_adds_its_proxy_unless_the_pod_says_no() {
    let istio = namespace(json!({"istio-injection": "enabled"}), json!({}));
    let annotated = |name, key: &str, value| pod(name, 1000).with("metadata/annotations", json!({key: value}));
    let pods = [
        pod("plain", 1000),
        annotated("off", "sidecar.istio.io/inject", "false"),
        annotated("sized", "sidecar.istio.io/proxyCPU", "500m"),
        pod("host", 1000).with_spec("hostNetwork", true),
    ];
    let result = place(&[&[istio], &pods[..]].concat());
    assert_eq!(lines(rows(&result["pods"]), "cpu"), ["1.1", "1", "1.5", "1"]);
    assert_eq!(lines(rows(&result["warnings"]), "code"), ["injected-sidecar"]);

    let linkerd =
        namespace(json!({}), json!({"linkerd.io/inject": "enabled", "config.linkerd.io/proxy-cpu-request": "200m"}));
    assert_eq!(place(&[linkerd, pod("plain", 1000)])["pods"][0]["cpu"], 1.2);
}

#[test]
fn new_pods_get_what_live_ones_have_beyond_their_own_template() {
    let extra = |name: &str, cpu: &str| json!({"name": name, "image": "x:1", "resources": {"requests": {"cpu": cpu}}});
    let with = |mut object: Value, path: &str, container| {
        object.pointer_mut(path).unwrap().as_array_mut().unwrap().push(container);
        object
    };
    let set = with(workload("StatefulSet", "db", 1, 1000), "/spec/template/spec/containers", extra("dropped", "2"));
    let member = owned(running(pod("db-0", 1000), "a"), "StatefulSet", "db").with("metadata/labels/app", "db");
    let member =
        with(with(member, "/spec/containers", extra("dropped", "2")), "/spec/containers", extra("vault", "250m"));
    // In the middle of a rollout, an old pod's containers say nothing of the new template.
    let rolling = workload("StatefulSet", "db", 1, 1000).with("metadata/uid", "2").with("status/updateRevision", "new");
    let old = member.clone().with("metadata/labels/controller-revision-hash", "old");
    assert_eq!(lines(having(&place(&[rolling, old])["pods"], "status", "Placed"), "cpu"), ["1"]);

    let result = place(&[set.with("metadata/uid", "2"), member, workload("StatefulSet", "db", 2, 1000)]);
    assert_eq!(lines(having(&result["pods"], "status", "Placed"), "cpu"), ["1.25", "1.25"]);
}

#[test]
fn a_limit_range_may_have_another_plugins_type() {
    let range =
        object("LimitRange", "images", json!({"limits": [{"type": "openshift.io/Image", "max": {"storage": "1Gi"}}]}));
    assert_eq!(place(&[range, pod("app", 100)])["ok"], true);
}

#[test]
fn reserved_system_cpus_replace_both_reservations() {
    let config = json!({"kind": "KubeletConfiguration", "reservedSystemCPUs": "0-1,1,6", "kubeReserved": {"cpu": 1}});
    let bare = object("Node", "c", json!({})).with("status/capacity", json!({"cpu": 20, "memory": "64Gi"}));
    assert_eq!(
        lines(rows(&place(&[config, bare, pod("more", 17_001), pod("all", 17_000)])["pods"]), "status"),
        ["Unschedulable", "Placed"]
    );
}

#[test]
fn an_in_tree_volume_is_translated_for_nodes_that_have_migrated() {
    let zoned = |name| node(name, 1).with("metadata/labels", json!({"topology.ebs.csi.aws.com/zone": "z"}));
    let migrated = object("CSINode", "d", json!({}))
        .with("metadata/annotations", json!({"storage.alpha.kubernetes.io/migrated-plugins": "kubernetes.io/aws-ebs"}));
    let term = json!({"matchExpressions": [{"key": "failure-domain.beta.kubernetes.io/zone", "operator": "In", "values": ["z"]}]});
    let spec = json!({"awsElasticBlockStore": {"volumeID": "vol-1"}, "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}});
    let claim = object("PersistentVolumeClaim", "data", json!({"volumeName": "old"}));
    let user =
        pod("app", 100).with_spec("volumes", json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]));
    let result = place(&[zoned("c"), zoned("d"), migrated, object("PersistentVolume", "old", spec), claim, user]);
    assert_eq!(result["pods"][0]["node"], "d");
}

#[test]
fn a_container_past_its_own_storage_limit_has_its_pod_evicted() {
    let limited = |name, size| json!({"name": name, "resources": {"limits": {"ephemeral-storage": size}}});
    let app =
        object("Pod", "app", json!({"nodeName": "a", "containers": [limited("main", "10Gi"), limited("logs", "1Gi")]}));
    let scratch = Scratch::new();
    let usage = scratch.file("usage.csv", "time,pod,container,ephemeral-storage\n10,app,main,1Gi\n10,app,logs,2Gi\n");
    let input = stream(&[node("a", 8).with("status/allocatable/ephemeral-storage", "100Gi"), app]);
    let result = answer_to(&format!("simulate - --do 'usage {usage}'"), input);
    let expected = ["Container logs exceeded its local ephemeral storage limit \"1Gi\". "];
    assert_eq!(lines(having(&result["events"], "type", "Evicted"), "message"), expected);
}

#[test]
fn each_pod_of_a_stateful_set_gets_its_own_ordinal_from_match_label_keys() {
    let term = json!({"labelSelector": selector("db"), "topologyKey": HOST, "matchLabelKeys": ["apps.kubernetes.io/pod-index"]});
    let path = "affinity/podAntiAffinity/requiredDuringSchedulingIgnoredDuringExecution";
    let answer = place(&[workload("StatefulSet", "db", 4, 1000).with_spec(path, json!([term]))]);
    assert_eq!(lines(rows(&answer["pods"]), "name node"), ["db-0 a", "db-1 b", "db-2 a", "db-3 b"]);
}

//! Choosing a version of Kubernetes, and the rules that no recording can show.

use podfit::embed::{LiveCluster, LiveOptions};
use podfit::{KubernetesVersion, PlaceOptions};
use serde_json::{Value, json};

use crate::objects::*;
use crate::support::*;

fn running(name: &str, version: &str) -> Value {
    node(name, 4).with("status/nodeInfo/kubeletVersion", version)
}

fn place(version: &str, objects: &[Value]) -> Value {
    answer_to(&format!("place - --kubernetes {version}"), stream(objects))
}

fn outcome(answer: &Value) -> (Vec<String>, Vec<String>) {
    (lines(rows(&answer["pods"]), "status"), lines(rows(&answer["warnings"]), "code"))
}

/// The same from a saved file, which must keep whatever the version reads.
fn scores(version: &str, objects: &[Value], plugin: &str) -> Vec<i64> {
    let explain = |input: Vec<u8>| {
        let answer = answer_to(&format!("explain - --pod web --kubernetes {version}"), input);
        let mut nodes = rows(&answer["nodes"]).to_vec();
        nodes.sort_by_key(|node| node["name"].to_string());
        Vec::from_iter(
            nodes.iter().map(|it| if it["feasible"] == true { it["scores"][plugin].as_i64().unwrap_or(0) } else { -1 }),
        )
    };
    let mut saved = Vec::new();
    cluster(objects).write(&mut saved).unwrap();
    let direct = explain(stream(objects).into());
    assert_eq!(explain(saved), direct);
    direct
}

fn feasible(version: &str, objects: &[Value]) -> Vec<bool> {
    scores(version, objects, "NodeResourcesFit").iter().map(|score| *score >= 0).collect()
}

#[test]
fn the_version_is_the_chosen_one_or_the_newest_kubelets_or_the_nearest_known() {
    for (flag, kubelets, used, warnings) in [
        ("", ["", "fake"], "1.34", 0),
        ("", ["v1.32.10-gke.1", "v1.32.9+k3s1"], "1.32.10", 0),
        ("", ["v1.29.3", "v1.36.1-eks-2d5f260"], "1.36.1", 0),
        ("", ["v1.29.3", "v1.30.0"], "1.31", 1),
        ("--kubernetes v1.33", ["v1.40.0", "v1.36.1"], "1.33", 0),
        ("--kubernetes 1.38.2", ["", ""], "1.37", 1),
    ] {
        let input = stream(&[running("a", kubelets[0]), running("b", kubelets[1]), pod("web", 100)]);
        for command in ["place", "audit", "shrink"] {
            let answer = answer_to(&format!("{command} - {flag}"), input.clone());
            assert_eq!(answer["summary"]["kubernetes"], used, "{command} {flag} {kubelets:?}");
            assert_eq!(having(&answer["warnings"], "code", "unknown-version").count(), warnings);
        }
    }
    for text in ["latest", "1", "1.x", "1.33.4.1", "1.33.", "1,33"] {
        podfit(&format!("place {SHOP} --kubernetes {text}")).assert_refused(&["--kubernetes", "such as 1.36"]);
    }
}

#[test]
fn a_saved_version_holds_and_only_a_chosen_one_outranks_newer_nodes() {
    let scratch = Scratch::new();
    for (flag, expected) in [("--kubernetes 1.32", ["1.32", "1.32", "1.35"]), ("", ["1.33.4", "1.36.0", "1.35"])] {
        let saved = scratch.path("saved.json");
        answer_to(&format!("place - {flag} --save {saved}"), stream(&[running("a", "v1.33.4")]));
        let used = [("v1.31.0", ""), ("v1.36.0", ""), ("v1.36.0", "--kubernetes 1.35")].map(|(kubelet, flag)| {
            answer_to(&format!("place {saved} - {flag}"), stream(&[running("a", kubelet)]))["summary"]["kubernetes"]
                .clone()
        });
        assert_eq!(used, expected);
    }
    let saved = scratch.path("old.json");
    answer_to(&format!("place - --save {saved}"), stream(&[running("a", "v1.29.3")]));
    assert_eq!(outcome(&answer(&format!("place {saved}"))).1, ["unknown-version"]);
}

#[test]
fn a_live_cluster_keeps_its_version() {
    let version: KubernetesVersion = "1.36".parse().unwrap();
    let mut live = LiveCluster::new(&LiveOptions::default().kubernetes(version));
    live.put(&running("a", "v1.37.0").to_string()).unwrap();
    assert_eq!(live.freeze().unwrap().live().unwrap().freeze().unwrap().kubernetes(), version);
}

#[test]
fn the_balance_score_is_one_of_change_from_1_36() {
    let tenant =
        pod("tenant", 2000).with_spec("nodeName", "b").with_spec("containers/0/resources/requests/memory", "0");
    let web = pod("web", 0).with_spec("containers/0/resources/requests/memory", "8Gi");
    let objects = [node("a", 4), node("b", 4), tenant, web];
    let by_version = ["1.35", "1.36"].map(|version| scores(version, &objects, "NodeResourcesBalancedAllocation"));
    assert_eq!(by_version, [[75, 100], [62, 87]]);
}

#[test]
fn a_later_field_is_dropped_unless_a_live_pod_shows_its_gate_to_be_on() {
    let large = |name| pod(name, 100).with_spec("resources", json!({"requests": {"cpu": 5}}));
    assert_eq!(
        outcome(&place("1.33", &[node("a", 4), large("web")])),
        (vec!["Placed".into()], vec!["later-field".into()])
    );
    let live = large("live").with("metadata/uid", "1").with_spec("nodeName", "b");
    for answer in [place("1.34", &[node("a", 4), large("web")]), place("1.33", &[node("b", 6), live, large("web")])] {
        assert_eq!(outcome(&answer), (vec!["Unschedulable".into()], vec![]));
    }
}

#[test]
fn gt_and_lt_tolerations_compare_plain_integers() {
    let tainted = |(name, value)| {
        node(name, 4).with("spec/taints", json!([{"key": "sla", "value": value, "effect": "NoSchedule"}]))
    };
    let nodes = [("a", "1000"), ("b", "950"), ("c", "90"), ("d", "0990"), ("e", "high")].map(tainted);
    let with = |operator, value| {
        let web =
            pod("web", 100).with_spec("tolerations", json!([{"key": "sla", "operator": operator, "value": value}]));
        [&nodes[..], &[web]].concat()
    };
    assert_eq!(feasible("1.35", &with("Gt", "950")), [true, false, false, false, false]);
    assert_eq!(feasible("1.35", &with("Lt", "950")), [false, false, true, false, false]);
    assert_eq!(outcome(&place("1.35", &with("Gt", "950"))), (vec!["Placed".into()], vec!["feature-gate".into()]));
    assert_eq!(outcome(&place("1.34", &with("Gt", "950"))), (vec!["Rejected".into()], vec!["later-field".into()]));
    assert_eq!(outcome(&place("1.35", &with("Gt", "+950"))).0, ["Rejected"]);
}

#[test]
fn a_resize_counts_as_each_version_counts_it() {
    let cpu = |cores: u64| json!({"requests": {"cpu": cores}});
    let status = |name, cores| json!({"name": name, "resources": cpu(cores), "allocatedResources": {"cpu": cores}});
    let live = pod("tenant", 0).with("metadata/uid", "1").with_spec("nodeName", "a");
    let containers = json!([{"name": "grows", "resources": cpu(2)}, {"name": "shrinks", "resources": cpu(1)}]);
    let swapping = live.clone().with_spec("containers", containers);
    let swapping = swapping.with("status/containerStatuses", json!([status("grows", 1), status("shrinks", 3)]));
    let shrinking = live.with_spec("resources", cpu(1)).with("status/resources", cpu(3));
    for (tenant, version, held) in [
        (&swapping, "1.32", 3),
        (&swapping, "1.36", 5),
        (&swapping, "1.37", 4),
        (&shrinking, "1.35", 1),
        (&shrinking, "1.36", 3),
    ] {
        let nodes =
            |more: u64| feasible(version, &[node("a", 6), tenant.clone(), pod("web", (6 - held) * 1000 + more)]);
        assert_eq!([nodes(0), nodes(1)], [[true], [false]], "{version}");
    }
}

#[test]
fn binding_gives_a_pod_its_zone_from_1_35() {
    let term = json!({"topologyKey": HOST, "labelSelector": {"matchLabels": {ZONE: "a"}}});
    let shy = pod("shy", 100)
        .with_spec("affinity/podAntiAffinity/requiredDuringSchedulingIgnoredDuringExecution", json!([term]));
    let objects = [node("a", 4), pod("first", 100), shy];
    assert_eq!(outcome(&place("1.34", &objects)).0, ["Placed", "Placed"]);
    assert_eq!(outcome(&place("1.35", &objects)).0, ["Placed", "Unschedulable"]);
}

#[test]
fn a_node_must_declare_a_pods_features_from_1_36() {
    let declaring = |name, feature| node(name, 4).with("status/declaredFeatures", json!([feature]));
    let nodes =
        [declaring("a", "RestartAllContainersOnContainerExits"), declaring("b", "UserNamespacesHostNetworkSupport")];
    let restarts =
        pod("web", 100).with_spec("containers/0/restartPolicyRules", json!([{"action": "RestartAllContainers"}]));
    let isolated = pod("web", 100).with_spec("hostNetwork", true).with_spec("hostUsers", false);
    for (web, expected) in [(restarts, [true, false]), (isolated, [false, true])] {
        let objects = [&nodes[..], &[web]].concat();
        assert_eq!([feasible("1.35", &objects), feasible("1.36", &objects)], [[true; 2], expected]);
    }
}

#[test]
fn claims_count_from_1_34_and_their_alternatives_score_from_1_35() {
    let resource = |kind, name: &str, spec| object(kind, name, spec).with("apiVersion", "resource.k8s.io/v1");
    let mut objects = vec![node("a", 4), node("b", 4), node("c", 4)];
    for (node, driver) in [("a", "small"), ("b", "large")] {
        let selectors = json!([{"cel": {"expression": format!("device.driver == '{driver}'")}}]);
        objects.push(resource("DeviceClass", driver, json!({"selectors": selectors})));
        let pool = json!({"name": node, "generation": 1, "resourceSliceCount": 1});
        objects.push(resource(
            "ResourceSlice",
            node,
            json!({"driver": driver, "nodeName": node, "pool": pool, "devices": [{"name": "gpu"}]}),
        ));
    }
    let alternatives = ["large", "small"].map(|class| json!({"name": class, "deviceClassName": class}));
    objects.push(resource(
        "ResourceClaim",
        "gpu",
        json!({"devices": {"requests": [{"name": "gpu", "firstAvailable": alternatives}]}}),
    ));
    objects.push(pod("web", 100).with_spec("resourceClaims", json!([{"name": "gpu", "resourceClaimName": "gpu"}])));
    let by_version = ["1.33", "1.34", "1.35"].map(|version| scores(version, &objects, "DynamicResources"));
    assert_eq!(by_version, [[0, 0, 0], [0, 0, -1], [174, 200, -1]]);
    assert_eq!(outcome(&place("1.33", &objects)).1, ["later-field"]);
}

#[test]
fn a_stateful_set_rolls_several_pods_at_once_where_its_version_allows() {
    let set =
        |milli| workload("StatefulSet", "db", 5, milli).with("spec/updateStrategy/rollingUpdate/maxUnavailable", "70%");
    let mut saved = Vec::new();
    cluster(&[node("a", 8), set(1000)]).place(&PlaceOptions::default()).unwrap().cluster().write(&mut saved).unwrap();
    let scratch = Scratch::new();
    let saved = scratch.file("saved.json", saved);
    for (version, removed) in [("1.34", 1), ("1.35.0", 3), ("1.36", 1), ("1.37", 3)] {
        let answer = answer_to(&format!("place {saved} - --kubernetes {version}"), stream(&[set(9000)]));
        assert_eq!((&answer["summary"]["removed"], &answer["ok"]), (&json!(removed), &json!(false)), "{version}");
        assert_eq!(having(&answer["warnings"], "code", "later-field").count(), usize::from(removed == 1));
    }
}

#[test]
fn image_volumes_score_from_1_36() {
    let holder = node("a", 4).with("status/images", json!([{"names": ["model:1"], "sizeBytes": 1000 << 20}]));
    let web = pod("web", 100).with_spec("volumes", json!([{"name": "model", "image": {"reference": "model:1"}}]));
    let objects = [holder, web];
    assert_eq!(["1.35", "1.36", "1.37"].map(|version| scores(version, &objects, "ImageLocality")[0]), [0, 100, 49]);
}

#[test]
fn storage_capacity_scores_and_a_driver_can_be_required_from_1_37() {
    let pool = |(node, size)| {
        let topology = json!({"matchLabels": {HOST: node}});
        json!({"kind": "CSIStorageCapacity", "metadata": {"name": node}, "storageClassName": "lvm", "nodeTopology": topology, "capacity": size})
    };
    let class = json!({"kind": "StorageClass", "metadata": {"name": "lvm"}, "provisioner": "lvm.io", "volumeBindingMode": "WaitForFirstConsumer"});
    let claim = json!({"storageClassName": "lvm", "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "10Gi"}}});
    let objects = |is_required: bool| {
        let mut objects =
            vec![node("a", 4), node("b", 4), class.clone(), object("PersistentVolumeClaim", "data", claim.clone())];
        objects.push(object(
            "CSIDriver",
            "lvm.io",
            json!({"storageCapacity": true, "preventPodSchedulingIfMissing": is_required}),
        ));
        objects.push(object("CSINode", "a", json!({"drivers": [{"name": "lvm.io"}]})));
        objects.extend([("a", "20Gi"), ("b", "100Gi")].map(pool));
        objects.push(
            pod("web", 100)
                .with_spec("volumes", json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}])),
        );
        objects
    };
    assert_eq!(scores("1.36", &objects(true), "VolumeBinding"), [0, 0]);
    assert_eq!(scores("1.37", &objects(false), "VolumeBinding"), [50, 90]);
    assert_eq!(scores("1.37", &objects(true), "VolumeBinding"), [50, -1]);
    let placed = cluster(&objects(true)).place(&PlaceOptions::default()).unwrap();
    assert_eq!(outcome(&json_of(&placed)).1, ["later-field"]);
}

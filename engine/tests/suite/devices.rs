//! Claims on devices, beyond the placements that `datasets/cases/devices` records.

use podfit::embed::{Choices, LiveCluster};
use serde_json::{Value, json};

use crate::support::*;

const DRIVER: &str = "gpu.example.com";

fn object(kind: &str, name: &str, spec: Value) -> Value {
    let version = if kind.starts_with("Resource") && kind != "ResourceQuota" || kind == "DeviceClass" {
        "resource.k8s.io/v1"
    } else {
        "v1"
    };
    json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

/// Nodes `n0` and so on, each with so many GPUs, and a class of them.
fn gpu_nodes(gpus: &[usize]) -> Vec<Value> {
    let mut objects = vec![object("DeviceClass", "gpu", json!({}))];
    for (index, count) in gpus.iter().enumerate() {
        let (name, mut node) = (format!("n{index}"), json!({"kind": "Node"}));
        node["metadata"] = json!({"name": name, "labels": {HOST: name}});
        node["status"] = json!({"allocatable": {"cpu": "64", "memory": "256Gi", "pods": "110"}});
        let device = |at: usize| {
            let attributes = json!({"index": {"int": at}, "model": {"string": "A100"}, "mig": {"bool": false}, "driver": {"version": "1.2.3"}});
            json!({"name": format!("gpu-{at}"), "attributes": attributes, "capacity": {"memory": {"value": "80Gi"}}})
        };
        let pool = json!({"name": name, "resourceSliceCount": 1});
        let spec = json!({"driver": DRIVER, "nodeName": name, "pool": pool, "devices": Vec::from_iter((0..*count).map(device))});
        objects.extend([node, object("ResourceSlice", &format!("{name}-gpus"), spec)]);
    }
    objects
}

fn request(name: &str, count: usize, selectors: &[&str]) -> Value {
    let selectors = Vec::from_iter(selectors.iter().map(|it| json!({"cel": {"expression": it}})));
    json!({"name": name, "exactly": {"deviceClassName": "gpu", "count": count, "selectors": selectors}})
}

fn template(requests: &[Value]) -> Value {
    object("ResourceClaimTemplate", "gpus", json!({"spec": {"devices": {"requests": requests}}}))
}

fn pod_spec() -> Value {
    let container = json!({"name": "main", "image": "main", "resources": {"requests": {"cpu": "1"}}});
    json!({"containers": [container], "resourceClaims": [{"name": "own", "resourceClaimTemplateName": "gpus"}]})
}

fn trainers(replicas: usize) -> Value {
    let (labels, mut deployment) = (json!({"app": "train"}), json!({"apiVersion": "apps/v1", "kind": "Deployment"}));
    let template = json!({"metadata": {"labels": labels}, "spec": pod_spec()});
    deployment["metadata"] = json!({"name": "train"});
    deployment["spec"] = json!({"replicas": replicas, "selector": {"matchLabels": labels}, "template": template});
    deployment
}

fn input(gpus: &[usize], requests: &[Value], replicas: usize) -> String {
    stream(&[gpu_nodes(gpus), vec![template(requests), trainers(replicas)]].concat())
}

#[test]
fn selectors_answer_and_fail_as_kubernetes_does() {
    let own = |rest: &str| format!("device.attributes['{DRIVER}'].{rest}");
    let memory = |rest: &str| format!("device.capacity['{DRIVER}'].memory{rest}");
    let cases = [
        (own("model.lowerAscii().matches('^a1')"), "Placed"),
        (own("index == 0.0"), "Placed"),
        (own("index == '0'"), "cannot allocate all claims"),
        (own("driver.isLessThan(semver('v1.03', true))"), "Placed"),
        (own("driver != '1.2.3'"), "Placed"),
        (own("driver == '1.2.3'"), "error: no such overload"),
        (own("index.lowerAscii() == ''"), "error: no such overload: lowerAscii(int)"),
        (own("model.isGreaterThan(semver('1.0.0'))"), "isGreaterThan(string, kubernetes.Semver)"),
        (own("?absent.orValue(1) == 1"), "Placed"),
        (own("absent || true"), "Placed"),
        (format!("{} && {}", own("left"), own("right")), "no such key: left"),
        (own("model"), "CEL result of type string could not be converted to bool"),
        (format!("int({}) > 0", own("model")), "type conversion error from 'string' to 'int'"),
        (own("model.substring(9) == ''"), "index out of range: 9"),
        (memory(".sub(1).isLessThan(quantity('80Gi'))"), "Placed"),
        (memory(" == quantity('40GB')"), "quantities must match the regular expression"),
        ("has(device.attributes.other) && !('other' in device.attributes)".into(), "Placed"),
        (format!("device.attributes['{DRIVER}'].exists(id, value, id == 'mig' && !value)"), "Placed"),
        (
            "!quantity('1.5Gi').isInteger() && [2, 1].min() == 1 && sets.contains([1], [1]) && isIP('::1')".into(),
            "Placed",
        ),
        ("semver('7.5').major() > 0".into(), "No Major.Minor.Patch elements found"),
        ("isURL(device.driver)".into(), "podfit does not evaluate isURL()"),
    ];
    let mut objects = gpu_nodes(&[32]);
    for (index, (expression, _)) in cases.iter().enumerate() {
        let (name, mut spec) = (format!("p{index}"), pod_spec());
        let mut request = request("gpu", 1, &[expression]);
        request["exactly"]["adminAccess"] = json!(true);
        spec["resourceClaims"] = json!([{"name": "own", "resourceClaimName": name}]);
        objects.extend([
            object("ResourceClaim", &name, json!({"devices": {"requests": [request]}})),
            object("Pod", &name, spec),
        ]);
    }
    let placed = answer_to("place -", stream(&objects));
    for ((expression, expected), line) in cases.iter().zip(lines(rows(&placed["pods"]), "status message")) {
        assert!(line.contains(expected), "{expression} gave {line}");
    }
    assert_eq!(lines(rows(&placed["warnings"]), "code"), ["admin-access", "device-selector"]);
}

#[test]
fn a_selector_that_does_not_compile_is_bad_input() {
    for (expression, why) in [
        ("device.driver ==", "Syntax error"),
        ("device.name == 'a'", "undefined field 'name'"),
        ("device.driver.sort()", "undeclared reference to 'sort'"),
        ("device.capacity['a'].memory >= quantity('1')", "no matching overload for '_>=_'"),
        ("device.capacity['a'].memory == '1Gi'", "no matching overload for '_==_'"),
        ("device.attributes['a'].b < semver('1.0.0')", "no matching overload for '_<_'"),
        ("device.driver in ['a', 1]", "expected type 'string' but found 'int'"),
        ("device.driver.matches('(')", "error parsing regexp"),
        ("device.driver", "must evaluate to bool"),
        (&format!("{}true{}", "(".repeat(4000), ")".repeat(4000)), "compilation failed"),
        (&format!("0{} > 0", " + 1".repeat(2500)), "compilation failed"),
        (&"true && ".repeat(2000), "Too long"),
    ] {
        let run = piped("place -", input(&[1], &[request("gpu", 1, &[expression])], 1));
        run.assert_refused(&["ResourceClaimTemplate default/gpus", "selectors[0].cel.expression", why]);
    }
}

#[test]
fn a_hopeless_search_ends_and_says_how() {
    let message =
        |requests: &[Value]| answer_to("place -", input(&[31], requests, 1))["pods"][0]["message"].to_string();
    assert!(message(&[request("gpu", 32, &[])]).contains("cannot allocate all claims"));
    // These five tell all the devices apart, and can never be met.
    let bit = |at: u32| format!("device.attributes['{DRIVER}'].index / {} % 2 == 1", 1 << at);
    let bits = (0..5).map(|at| request(&format!("bit-{at}"), 1, &[&bit(at)]));
    let requests = Vec::from_iter([request("many", 15, &[]), request("none", 1, &["false"])].into_iter().chain(bits));
    assert!(message(&requests).contains("timed out trying to allocate devices"));
}

#[test]
fn saving_keeps_allocations() {
    let (scratch, one) = (Scratch::new(), [request("gpu", 1, &[&format!("!device.attributes['{DRIVER}'].mig")])]);
    let saved = scratch.path("saved.json");
    let first = answer_to(&format!("place - --save {saved}"), input(&[3], &one, 2));
    assert_eq!(
        lines(rows(&first["devices"]), "pod claim request device"),
        ["train-0 own gpu gpu-0", "train-1 own gpu gpu-1"]
    );
    let second = answer_to(&format!("place {saved} -"), stream(&[trainers(4)]));
    assert_eq!(lines(rows(&second["devices"]), "device"), ["gpu-2"]);
    assert_eq!((&second["summary"]["unschedulable"], &second["warnings"]), (&json!(1), &json!([])));
}

#[test]
fn every_question_counts_devices() {
    let (scratch, two) = (Scratch::new(), [request("gpu", 2, &[])]);
    let file = |replicas| scratch.file(&format!("{replicas}.json"), input(&[4, 4, 0], &two, replicas));
    let survives = |replicas| answer(&format!("survive {} --by {HOST}", file(replicas)))["ok"].clone();
    assert_eq!([survives(2), survives(3)], [true, false]);
    assert_eq!(answer_to(&format!("headroom {} --of -", file(1)), stream(&[trainers(1)]))["summary"]["copies"], 3);
    let grown = answer(&format!("grow {}", file(7)));
    assert_eq!((&grown["ok"], &grown["summary"]["nodesAdded"]), (&json!(true), &json!(2)), "{grown}");
    assert_eq!(answer(&format!("shrink {}", file(2)))["summary"]["nodesRemoved"], 2);
}

#[test]
fn a_rollout_takes_over_the_devices_and_the_quota_that_it_frees() {
    let quota = object("ResourceQuota", "gpus", json!({"hard": {"gpu.deviceclass.resource.k8s.io/devices": "2"}}));
    let scratch = Scratch::new();
    let saved = scratch.path("saved.json");
    answer_to(&format!("place - --save {saved}"), input(&[2], &[request("gpu", 1, &[])], 2) + &stream(&[quota]));
    let mut next = trainers(2);
    next["spec"]["template"]["spec"]["containers"][0]["image"] = json!("next");
    next["spec"]["strategy"] = json!({"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 1}});
    let rolled = answer_to(&format!("place {saved} -"), stream(&[next]));
    assert_eq!((&rolled["ok"], rows(&rolled["devices"]).len()), (&json!(true), 2), "{rolled}");
    assert_eq!(lines(rows(&rolled["quotas"]), "used"), ["2"]);
}

#[test]
fn later_versions_score_alternatives_and_mind_pools_and_taints() {
    let placed = |version: &str, objects: &[Value], requests: &[Value]| {
        let input = stream(&[objects, &[template(requests), trainers(1)]].concat());
        lines(rows(&answer_to(&format!("place - --kubernetes {version}"), input)["pods"]), "node").concat()
    };
    let options =
        [("two", 2), ("one", 1)].map(|(name, count)| json!({"name": name, "deviceClassName": "gpu", "count": count}));
    let either = [json!({"name": "gpu", "firstAvailable": options})];
    assert_eq!(["1.34", "1.35"].map(|version| placed(version, &gpu_nodes(&[1, 2]), &either)), ["n0", "n1"]);

    let (mut objects, one) = (gpu_nodes(&[1, 1, 1]), [request("gpu", 1, &[])]);
    objects[2]["spec"]["pool"]["resourceSliceCount"] = json!(2);
    objects[4]["spec"]["devices"][0]["taints"] = json!([{"key": "hot", "effect": "NoSchedule"}]);
    assert_eq!(["1.34", "1.35", "1.36"].map(|version| placed(version, &objects, &one)), ["n0", "n1", "n2"]);
}

#[test]
fn a_class_stands_for_an_extended_resource_where_a_node_lacks_it() {
    let (mut objects, mut pods) = (gpu_nodes(&[2, 0]), trainers(4));
    objects[0]["spec"]["extendedResourceName"] = json!("example.com/gpu");
    objects[3]["status"]["allocatable"]["example.com/gpu"] = json!("1");
    let container = json!({"name": "main", "image": "main", "resources": {"limits": {"example.com/gpu": "1"}}});
    pods["spec"]["template"]["spec"] = json!({"containers": [container]});
    let input = stream(&[objects, vec![pods]].concat());

    let earlier = answer_to("place - --kubernetes 1.35", input.clone());
    assert_eq!((&earlier["summary"]["placed"], &earlier["warnings"][0]["code"]), (&json!(1), &json!("device-feature")));
    let later = answer_to("place - --kubernetes 1.36", input.clone());
    assert_eq!(
        lines(rows(&later["devices"]), "claim device node"),
        ["extended-resources gpu-0 n0", "extended-resources gpu-1 n0"]
    );
    assert_eq!(
        later["pods"][3]["message"],
        "0/2 nodes are available: 1 Insufficient example.com/gpu, 1 cannot allocate all claims."
    );
    assert_eq!(answer_to("grow - --kubernetes 1.36", input)["summary"]["nodesAdded"], 1);
}

#[test]
fn a_live_cluster_hands_devices_out_and_takes_them_back() {
    let mut live = LiveCluster::new(&Default::default());
    [gpu_nodes(&[1]), vec![template(&[request("gpu", 1, &[])])]]
        .concat()
        .iter()
        .for_each(|it| live.put(&it.to_string()).unwrap());
    let pod = live.compile(&object("Pod", "pod", pod_spec()).to_string()).unwrap();
    let place = |live: &mut LiveCluster, name| live.place(&pod, name, &Choices::default()).unwrap().is_some();
    assert!(place(&mut live, "a") && !place(&mut live, "b"));
    assert_eq!(live.devices("default/a").unwrap(), [["a-own", "gpu", DRIVER, "n0", "gpu-0"]]);
    assert!(live.reservations("default/a").unwrap().is_empty());
    live.unbind("default/a").unwrap();
    assert!(place(&mut live, "b"));
}

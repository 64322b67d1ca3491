//! Shares of GPUs, the policies for them, and the FGD paper's experiment.

use serde_json::{Value, json};

use crate::objects::{self, With, workload};
use crate::support::*;

const EXAMPLE: &str =
    "--node-table datasets/examples/tables/gpu-nodes.csv --pod-table datasets/examples/tables/gpu-pods.csv";

fn ask(command: &str, nodes: &str, pods: &str) -> Value {
    let scratch = Scratch::new();
    let (nodes, pods) = (scratch.file("n.csv", nodes), scratch.file("p.csv", pods));
    answer(&format!("{command} --node-table {nodes} --pod-table {pods}"))
}

fn on_two_gpus(command: &str, pods: &str) -> Value {
    let pods = format!("name,cpu,memory,nvidia.com/gpu,priority\n{}", pods.replace(' ', "\n").replace(':', ",1,1Gi,"));
    ask(command, "name,cpu,memory,nvidia.com/gpu\nn,32,64Gi,2\n", &pods)
}

fn allocated(result: &Value) -> String {
    lines(rows(&result["gpus"]), "allocated").join(" ")
}

#[test]
fn a_share_takes_the_tightest_gpu_and_remainders_never_add_up() {
    let result = on_two_gpus("place", "a:0.6 b:0.7 c:0.5 d:1 e:0.25");
    assert_eq!(allocated(&result), "0.6 0.95");
    let refused = lines(having(&result["pods"], "status", "Unschedulable"), "name message");
    assert!(refused[0].starts_with("c 0/1 nodes are available: 1 node(s) had no GPU with that share free."));
    assert!(refused[1].starts_with("d 0/1 nodes are available: 1 Insufficient nvidia.com/gpu."));
    let result = on_two_gpus("place --policy fgd", "a:1 b:0.5 c:0.5");
    assert_eq!((allocated(&result).as_str(), &result["warnings"]), ("1 1", &json!([])));
}

#[test]
fn the_replicas_of_any_workload_give_back_the_gpus_that_they_took() {
    let share = json!({"nvidia.com/gpu": 1, "nvidia.com/gpucores": 60, "nvidia.com/gpumem-percentage": 60});
    let host = objects::node("n", 8)
        .with("status/allocatable", json!({"cpu": 8, "memory": "8Gi", "pods": 9, "nvidia.com/gpu": 2}));
    for (kind, replicas) in [("Deployment", 1), ("Deployment", 2), ("ReplicaSet", 2), ("StatefulSet", 2)] {
        let web = workload(kind, "web", replicas, 100).with_spec("containers/0/resources/limits", share.clone());
        let line = format!("simulate - --do 'scale {kind}/web --replicas 0' --do '@5m scale {kind}/web --replicas 2'");
        let result = answer_to(&line, stream(&[host.clone(), web]));
        assert_eq!(lines(rows(&result["workloads"]), "finalReady"), ["2"], "{kind} of {replicas}");
    }
}

#[test]
fn preemption_clears_a_gpu_and_no_more() {
    let nodes = "name,cpu,memory,nvidia.com/gpu\nn,32,64Gi,2\n";
    let running = "name,cpu,memory,nvidia.com/gpu,priority,node\na,1,1Gi,0.6,3,n\nb,1,1Gi,0.6,1,n\nc,1,1Gi,0.3,2,n\n";
    for (gpus, victims) in [("1", "b"), ("0.7", "b"), ("2", "a b c")] {
        let result = ask("place", nodes, &format!("{running}new,1,1Gi,{gpus},9,\n"));
        let mut preempted = lines(having(&result["pods"], "status", "Preempted"), "name");
        preempted.sort();
        assert_eq!(preempted.join(" "), victims);
    }
}

#[test]
fn models_are_kept_to_and_a_saved_cluster_keeps_its_gpus() {
    let (scratch, policy) = (Scratch::new(), "--policy random --seed 5");
    let first = answer(&format!("place {EXAMPLE} {policy} --save {}", scratch.path("saved.json")));
    let ranking = lines(having(&first["pods"], "workload", "rank"), "node");
    assert!(ranking.len() == 25 && ranking.iter().all(|node| !node.starts_with("train")));
    let again = answer(&format!("place {}", scratch.path("saved.json")));
    assert_eq!(allocated(&first), allocated(&again));
}

#[test]
fn planning_counts_shares() {
    let nodes = "name,count,cpu,memory,nvidia.com/gpu\nn,2,32,64Gi,2\n";
    let pods = |replicas: u32| format!("name,replicas,cpu,memory,nvidia.com/gpu\nweb,{replicas},1,1Gi,0.4\n");
    assert_eq!(ask("grow", nodes, &pods(17))["summary"]["nodesAdded"], 3);
    assert_eq!(rows(&ask("shrink", nodes, &pods(4))["remove"]).len(), 1);
    let survives = |replicas| ask(&format!("survive --by {HOST}"), nodes, &pods(replicas))["ok"] == true;
    assert!(survives(4) && !survives(5));
}

fn pod(name: &str, metadata: Value, limits: Value) -> Value {
    let container = json!({"name": "main", "image": "app", "resources": {"limits": limits}});
    let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [container]}});
    pod["metadata"]["name"] = name.into();
    pod
}

fn node(metadata: Value, gpus: u32) -> Value {
    let size = json!({"cpu": "32", "memory": "64Gi", "pods": "110", "nvidia.com/gpu": gpus});
    let mut node = json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": {"allocatable": size}});
    node["metadata"]["name"] = "n".into();
    node
}

#[test]
fn hami_shares_memory_and_compute_apart() {
    let listed = json!([{"count": 2, "devmem": 16000, "health": true}, {"count": 2, "devmem": 16000}]).to_string();
    for register in [listed.as_str(), "GPU-a,2,16000,100,NVIDIA-Tesla T4,0,true:"] {
        let placed = |asks: &[(u32, u32)]| {
            let limits = |(memory, cores): &(u32, u32)| json!({"nvidia.com/gpu": 1, "nvidia.com/gpumem": memory, "nvidia.com/gpucores": cores});
            let pods = asks.iter().enumerate().map(|(at, ask)| pod(&format!("p{at}"), json!({}), limits(ask)));
            let node = node(json!({"annotations": {"hami.io/node-nvidia-register": register}}), 20);
            let result = answer_to("place -", stream(&Vec::from_iter([node].into_iter().chain(pods))));
            assert_eq!(lines(rows(&result["warnings"]), "code"), ["gpu-sharing"]);
            lines(having(&result["pods"], "status", "Placed"), "name").join(" ")
        };
        assert_eq!(placed(&[(12000, 10), (4001, 10), (4000, 91), (4000, 90)]), "p0 p3");
        assert_eq!(placed(&[(1, 0), (1, 100), (1, 0), (1, 0), (16001, 0)]), "p0 p2");
    }
}

#[test]
fn kai_keeps_its_groups_and_its_reservations_count_once() {
    let running = |name: &str, mut metadata: Value, limits: Value| {
        metadata["labels"] = json!({"runai-gpu-group": name[..1]});
        let mut pod = pod(name, metadata, limits);
        pod["spec"]["nodeName"] = "n".into();
        pod
    };
    let asking = |key: &str, value: &str| json!({"annotations": {key: value}});
    let mut objects = vec![node(json!({"labels": {"nvidia.com/gpu.memory": "10000"}}), 3)];
    for name in ["x", "y"] {
        objects.push(running(name, json!({"namespace": "kai-resource-reservation"}), json!({"nvidia.com/gpu": 1})));
        objects.push(running(&format!("{name}1"), asking("gpu-fraction", "0.25"), json!({})));
    }
    objects.push(pod("new", asking("gpu-memory", "7500"), json!({})));
    objects[5]["spec"]["schedulerName"] = "kai-scheduler".into();
    assert_eq!(allocated(&answer_to("place -", stream(&objects))), "1 0.25 0");

    objects[0] = node(json!({}), 3);
    assert!(piped("place -", stream(&objects)).stdout.contains("didn't state their GPUs' memory"));
    objects[5] = pod("new", asking("gpu-fraction", "half"), json!({}));
    piped("place -", stream(&objects)).assert_refused(&["gpu-fraction", "such as 0.5"]);
}

#[test]
fn fragmentation_is_what_a_pod_of_the_mix_cannot_use() {
    // No pod can use the 0.4 or the 0.2 that are left.
    let result = on_two_gpus("place", "a:0.6 b:0.8 c:0.9 d:0.9");
    assert_eq!(lines([&result["summary"]], "gpuAllocated gpuFragmented"), ["0.7 0.3"]);
    let result = on_two_gpus("place", "a:0.25 b:0.25 c:0.875 d:0.875");
    assert_eq!(lines(rows(&result["gpus"]), "allocated fragmented"), ["0.5 0.25", "0.875 0.125"]);
}

#[test]
fn inflating_draws_as_go_does() {
    let (nodes, header) =
        ("sn,cpu_milli,memory_mib,gpu,model\nn,64000,65536,3,T4\n", "name,cpu_milli,memory_mib,num_gpu,gpu_milli\n");
    let pods = String::from_iter("fedcba".chars().map(|name| format!("{name},1000,1024,1,500\n")));
    let result = ask("replay --inflate 1.5 --seed 42 --policy fgd", nodes, &format!("{header}{pods}"));
    let order = String::from_iter(lines(rows(&result["pods"]), "name").iter().map(|name| &name[..1]));
    assert_eq!(order, "bcefdadcc");
    assert_eq!(lines([&result["summary"]], "placed unschedulable gpuAllocated"), ["6 3 1"]);
    assert_eq!(lines(&rows(&result["curve"])[2..3], "arrived allocated fragmented"), ["0.5 0.5 0"]);
    assert_eq!(result["warnings"], json!([]));
    for (option, placed) in [("", 3), ("--share-gpus", 6)] {
        assert_eq!(ask(&format!("place {option}"), nodes, &format!("{header}{pods}"))["summary"]["placed"], placed);
    }
    podfit(&format!("replay {EXAMPLE} --inflate 0")).assert_refused(&["above 0"]);
    podfit(&format!("replay {SHOP} --inflate 1 --queue fifo")).assert_refused(&["no queue"]);
}

#[test]
fn the_policies_that_mind_fragmentation_allocate_more() {
    let share = |policy: &str| {
        let result = answer(&format!("replay {EXAMPLE} --inflate 1.3 --seed 42 --policy {policy}"));
        result["summary"]["gpuAllocated"].as_f64().unwrap()
    };
    let least = share("fgd").min(share("most-usable"));
    assert!(["gpu-packing", "gpu-clustering", "dot-product", "random"].map(share).iter().all(|it| *it < least));
}

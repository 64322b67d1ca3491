//! Changing one object at a time.

use podfit::{AddNodesOptions, Cluster, Source};
use serde_json::Value;

use crate::objects::*;
use crate::support::*;

fn running() -> Cluster {
    let objects = [node("a1", 4), node("b1", 4), daemon_set("agent", 10), deployment("web", 2, 100), pod("bare", 10)];
    cluster(&objects).place(&Default::default()).unwrap().cluster()
}

/// Each pod's workload and node, once the cluster has been saved, read again and placed.
fn pods(cluster: &Cluster) -> Vec<String> {
    let mut saved = Vec::new();
    cluster.write(&mut saved).unwrap();
    let [own, reloaded] = [cluster.clone(), Cluster::load([Source::bytes("saved", saved)]).unwrap()].map(|it| {
        let pods = it.place(&Default::default()).unwrap().cluster().pods().rows::<Value>().unwrap();
        let mut lines = lines(&pods, "workload node");
        lines.sort();
        lines
    });
    assert_eq!(own, reloaded);
    own
}

#[test]
fn an_object_is_found_by_any_of_kubectl_s_names() {
    let cluster = running();
    for name in ["deployment/web", "deploy/web", "Deployments.apps/web"] {
        assert_eq!(serde_json::from_str::<Value>(&cluster.get(name, None).unwrap()).unwrap()["spec"]["replicas"], 2);
    }
    assert!(cluster.get("no/a1", "elsewhere").is_ok() && cluster.get("po/bare", None).is_ok());
    let refusal = |name, namespace| cluster.get(name, namespace).unwrap_err().to_string();
    assert!(refusal("deploy/web", "shop").ends_with("did you mean Deployment default/web?"));
    assert!(refusal("web", "default").contains("KIND/NAME"));
}

#[test]
fn what_is_deleted_takes_its_own_along_and_controllers_replace_the_rest() {
    let without = |name| pods(&running().delete(name, None).unwrap());
    assert_eq!(without("deploy/web"), ["a1", "agent a1", "agent b1"]);
    assert_eq!(without("pod/web-0"), pods(&running()));
    assert_eq!(without("node/a1"), ["agent b1", "web b1", "web b1"]);
    let revised = running().with_replicas("deploy/web", None, 3).unwrap();
    assert_eq!(pods(&revised.delete("deploy/web", None).unwrap()).len(), 3);
    let spaced = running().apply([source(&[object("Namespace", "default", Value::Null)])]).unwrap();
    assert_eq!(pods(&spaced.delete("ns/default", None).unwrap()), [""; 0]);
}

#[test]
fn a_patch_is_merged_and_rolled_out() {
    let patch = r#"{"spec": {"template": {"spec": {"nodeSelector": {"topology.kubernetes.io/zone": "b"}}}}}"#;
    assert_eq!(pods(&running().patch("deploy/web", None, patch).unwrap())[3..], ["web b1", "web b1"]);
    assert!(running().patch("deploy/web", None, r#"{"spec": {"replicas": -1}}"#).is_err());
}

#[test]
fn a_custom_resource_goes_with_its_workloads_for_good() {
    let database =
        object("Cluster", "pg", serde_json::json!({"instances": 2})).with("apiVersion", "postgresql.cnpg.io/v1");
    let operated = running().apply([source(&[database])]).unwrap().place(&Default::default()).unwrap().cluster();
    assert_eq!(operated.pods().len(), 7);
    assert!(operated.get("cluster/pg", None).unwrap().contains("instances"));
    // A live pod has the operators look at their resources again.
    let live = pod("live", 1).with("metadata/uid", "1").with_spec("nodeName", "a1");
    assert_eq!(pods(&operated.delete("cluster/pg", None).unwrap().apply([source(&[live])]).unwrap()).len(), 6);
}

#[test]
fn one_workload_scales_and_new_nodes_run_their_daemons() {
    assert_eq!(pods(&running().scale_workload("deploy/web", None, 1.1).unwrap()).len(), 6);
    assert!(running().with_replicas("ds/agent", None, 3).is_err());
    let more = running().add_nodes("a1", 1, &Default::default()).unwrap();
    let more = more.add_nodes("a1", 1, &AddNodesOptions::default().zone("c")).unwrap();
    assert!(pods(&more).contains(&"agent new-a1-1".to_owned()));
    let catalog =
        AddNodesOptions::default().catalog(Source::bytes("types", &b"type,cpu,memory,price\nbig,8,8Gi,1"[..]));
    let nodes = more.add_nodes("big", 2, &catalog).unwrap().nodes().rows::<Value>().unwrap();
    assert_eq!(
        lines(&nodes[2..], "name zone type"),
        ["new-a1-0 a", "new-a1-1 c", "new-big-0 a big", "new-big-1 b big"]
    );
}

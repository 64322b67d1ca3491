//! Each rule of `audit` fires on its fault, and none on a sound cluster.

use podfit::AuditOptions;
use serde_json::{Value, json};

use crate::objects::*;
use crate::support::*;

fn nodes() -> Vec<Value> {
    let tainted = node("c1", 4).with("spec/taints", json!([{"key": "team", "value": "ml", "effect": "NoSchedule"}]));
    vec![node("a1", 4), node("a2", 4), node("b1", 4), tainted]
}

fn found(objects: &[Value]) -> Vec<String> {
    let audit = cluster(&[nodes(), objects.into()].concat()).audit(&AuditOptions::default()).unwrap();
    lines(rows(&json_of(&audit)["findings"]), "rule")
}

#[test]
fn a_sound_cluster_has_no_findings() {
    let agent = daemon_set("agent", 10).with_spec("tolerations", json!([{"operator": "Exists"}]));
    let web = spread(deployment("web", 4, 100)).with_spec("topologySpreadConstraints/0/nodeTaintsPolicy", "Honor");
    assert_eq!(found(&[agent, web, budget("web", "maxUnavailable", 1)]), [""; 0]);
}

#[test]
fn each_rule_finds_its_fault() {
    let web = |replicas| deployment("web", replicas, 100);
    let tolerating = |toleration| web(1).with_spec("tolerations", json!([toleration]));
    let ignoring_taints = spread(web(3)).with_spec("tolerations", json!([{"key": "team", "operator": "Exists"}]));
    let cases = [
        ("skew", vec![spread(web(2)).with_spec("nodeName", "a1")]),
        ("spread-strands-pods", vec![ignoring_taints]),
        ("wildcard-toleration", vec![tolerating(json!({"operator": "Exists"}))]),
        ("toleration-mismatch", vec![tolerating(json!({"key": "team", "value": "ml", "effect": "NoExecute"}))]),
        ("toleration-mismatch", vec![tolerating(json!({"key": "team", "value": "web"}))]),
        ("toleration-without-affinity", vec![tolerating(json!({"key": "team", "value": "ml"}))]),
        (
            "affinity-violated",
            vec![pod("web", 100).with_spec("nodeName", "a1").with_spec("nodeSelector", json!({ZONE: "b"}))],
        ),
        ("affinity-violated", vec![apart(web(2), HOST).with_spec("nodeName", "a1")]),
        ("too-few-domains", vec![apart(web(3), ZONE)]),
        ("rollout-lacks-domain", vec![apart(web(3), HOST)]),
        ("missing-topology-key", vec![apart(web(1), "rack")]),
        ("selector-matches-nothing", vec![web(1).with_spec("nodeSelector/disk", "ssd")]),
        ("selector-matches-nothing", vec![budget("nobody", "minAvailable", 1)]),
        ("single-domain", vec![web(2).with_spec("nodeSelector", json!({ZONE: "a"}))]),
        ("budget-blocks-drain", vec![web(2), budget("web", "minAvailable", "100%")]),
        ("best-effort", vec![web(1).with_spec("containers/0/resources", ())]),
        ("memory-overcommit", vec![web(1).with_spec("containers/0/resources/limits/memory", "17Gi")]),
        ("low-reserve", vec![pod("large", 3300)]),
        ("quota-nearly-spent", vec![web(9), object("ResourceQuota", "team", json!({"hard": {"pods": 10}}))]),
        ("stranded-resources", vec![pod("large", 4000)]),
    ];
    for (rule, objects) in cases {
        assert!(found(&objects).iter().any(|found| found == rule), "{rule} is not among {:?}", found(&objects));
    }
}

#[test]
fn the_verdict_follows_the_rules_workloads_and_severity_asked_for() {
    let code = |flags: &str| podfit(&format!("audit {SHOP} {flags}")).code;
    assert_eq!([code(""), code("--rule skew"), code("--workload shop/checkout")], [1, 0, 0]);
    assert_eq!([code("--rule single-domain"), code("--rule single-domain --fail-on error")], [1, 0]);
}

#[test]
fn usage_gives_an_order_of_eviction_and_sizes() {
    let example = "datasets/examples/memory-pressure";
    let audit = answer(&format!("audit {example} --usage {example}/usage.csv --request-factor 1.5 --limit-factor 3"));
    assert_eq!(lines(rows(&audit["evictions"]), "name")[..3], ["scraper-0", "cache-0", "api-0"]);
    assert_eq!(lines(having(&audit["suggestions"], "workload", "api"), "memory memoryLimit"), ["3750Mi 11250Mi"]);
}

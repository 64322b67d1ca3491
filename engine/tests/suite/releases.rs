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

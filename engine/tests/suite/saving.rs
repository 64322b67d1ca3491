//! `--save`, and the files that earlier releases saved.

use podfit::{Cluster, PlaceOptions, Source};
use serde_json::json;

use crate::objects::*;
use crate::support::*;

fn text_of(cluster: &Cluster) -> Vec<u8> {
    let mut text = Vec::new();
    cluster.write(&mut text).unwrap();
    text
}

#[test]
fn every_recorded_case_reads_back_the_same_before_and_after_it_is_placed() {
    let is_case = |name: &str| !name.contains(".expected.") && !name.ends_with(".md");
    for case in files_under("datasets/cases").into_iter().filter(|path| is_case(&path.to_string_lossy())) {
        let given = Cluster::load([&case]).unwrap();
        for cluster in [given.place(&PlaceOptions::default()).unwrap().cluster(), given] {
            let copy = Cluster::load([Source::bytes("saved", text_of(&cluster))]).unwrap();
            let [own, copied] = [&cluster, &copy].map(|it| json_of(&it.place(&PlaceOptions::default()).unwrap()));
            for table in ["pods", "nodes", "quotas"] {
                assert!(own[table] == copied[table], "{table} of {}", case.display());
            }
        }
    }
}

/// Runs of JSON pods that differ in little are decoded from the one before, and YAML never is.
#[test]
fn pods_that_differ_in_little_read_the_same_from_json_and_yaml() {
    let sizes = [
        json!({"requests": {"cpu": "100m", "memory": "1Gi"}}),
        json!({"requests": {"cpu": "0.1", "memory": "1073741824"}}),
        json!({"requests": {"cpu": "2", "memory": "3Gi"}}),
        json!({"requests": {"cpu": "2"}}),
        json!({"requests": {"cpu": "1", "memory": "1Gi", "example.com/fpga": 1}}),
        json!({"requests": {"cpu": "1", "memory": "1Gi", "example.com/fpga": 2}}),
        json!({"requests": {"cpu": "1", "memory": "1Gi"}, "limits": {"cpu": "1", "memory": "1Gi"}}),
        json!({"requests": {"cpu": "1", "memory": "1Gi"}, "limits": {"cpu": "2", "memory": "1Gi"}}),
        json!({"requests": {"cpu": "3", "memory": "1Gi"}, "limits": {"cpu": "2", "memory": "1Gi"}}),
        json!({"limits": {"cpu": "1", "memory": "1Gi"}}),
        json!({"limits": {"cpu": "300m", "memory": "2Gi"}}),
    ];
    for (first, second) in sizes.iter().flat_map(|first| sizes.iter().map(move |second| (first, second))) {
        let sized = |(size, number): (&serde_json::Value, u8)| {
            pod("web", 1)
                .with("metadata/name", format!("web-{number}"))
                .with_spec("containers/0/resources", size.clone())
        };
        let pods = [first, second, first, second].into_iter().zip(0..).map(sized);
        let objects = Vec::from_iter([node("a", 4), node("b", 2)].into_iter().chain(pods));
        let json = json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string();
        let [json, yaml] = [json.clone(), format!("# YAML\n{json}")].map(|text| {
            let plan = Cluster::load([Source::bytes("pods", text.into_bytes())])
                .ok()?
                .place(&PlaceOptions::default())
                .unwrap();
            Some((json_of(&plan)["pods"].take(), json_of(&plan)["nodes"].take()))
        });
        assert_eq!(json, yaml, "{first} and {second}");
    }
}

#[test]
fn what_the_first_release_saved_still_opens() {
    let saved = "engine/tests/fixtures/saved-0.1.0.json";
    let plan = answer(&format!("place {saved}"));
    assert_eq!(lines(rows(&plan["pods"]), "name preexisting"), ["cache-3 true", "recommender-2 true"]);
    assert_eq!(plan["warnings"], json!([]));
    let fresh = answer(&format!("place {SHOP} datasets/examples/zonal-database"));
    assert_eq!(plan["nodes"], fresh["nodes"]);

    let drain = answer(&format!("simulate {saved} --do 'drain node-a1 --ignore-daemonsets'"));
    assert_eq!(having(&drain["events"], "type", "Drained").count(), 1);
}

#[test]
fn the_second_format_still_has_its_digests_records_and_counts() {
    let recorded: serde_json::Value = serde_json::from_str(&read("engine/tests/fixtures/merges.json")).unwrap();
    let first = &recorded[0]["outcomes"][0]["release"];
    let over =
        |release: &serde_json::Value| answer_to("place engine/tests/fixtures/saved-2.json -", release.to_string());
    assert_eq!(lines(rows(&over(first)["pods"]), "status"), ["Removed"]);
    assert_eq!(over(&first.clone().with_spec("containers/0/env/0/value", "2"))["summary"]["placed"], 2);
    assert_eq!(lines(rows(&over(first)["quotas"]), "resource used"), ["configmaps 1"]);
}

#[test]
fn secrets_and_environment_values_are_never_repeated() {
    let (scratch, secret) = (Scratch::new(), "hunter2");
    let leaky = deployment("web", 2, 100)
        .with_spec("containers/0/env", json!([{"name": "PASSWORD", "value": secret}]))
        .with_spec("containers/0/args", json!([secret]))
        .with("metadata/annotations/note", secret);
    let stored = json!({"kind": "Secret", "metadata": {"name": "db"}, "stringData": {"password": secret}});
    let run =
        piped(&format!("place - -o json --save {}", scratch.path("saved")), stream(&[node("a", 4), leaky, stored]));
    assert_eq!(run.code, 0);

    let broken = [
        format!("kind: Secret\nstringData:\n  password: {secret}: [\n"),
        format!("{{\"kind\": \"Secret\", \"data\": {{\"password\": {secret}}}}}"),
        format!("kind: Secret\nstringData:\n  password: *{secret}\n"),
        format!("kind: Pod\nmetadata: {{name: a}}\nspec:\n  containers: PASSWORD={secret}\n"),
    ];
    let errors = broken.map(|text| piped("place -", text).stderr);
    for text in errors.iter().chain([&run.stdout, &run.stderr, &read(scratch.path("saved"))]) {
        assert!(!text.contains(secret), "{text}");
    }
}

#[test]
fn a_time_is_saved_as_it_was_read() {
    for (year, month, day) in [(1970, 1, 2), (2000, 2, 28), (2024, 2, 29), (2024, 3, 1), (2026, 12, 28), (2100, 3, 1)] {
        let time = format!("{year}-{month:02}-{day:02}T23:04:59Z");
        let saved = text_of(&cluster(&[pod("web", 1).with("metadata/creationTimestamp", time.as_str())]));
        assert!(String::from_utf8(saved).unwrap().contains(&time), "{time}");
    }
}

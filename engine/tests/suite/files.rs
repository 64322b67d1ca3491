//! Files as people save them give the clean file's result.

use serde_json::{Value, json};

use crate::objects::*;
use crate::support::*;

#[track_caller]
fn placed(text: impl Into<Vec<u8>>) -> Vec<String> {
    lines(rows(&answer_to("place -", text)["pods"]), "name status node message")
}

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn encodings_and_line_endings_change_nothing() {
    let yaml = format!("{}---\n{}", read(format!("{SHOP}/nodes.yaml")), read(format!("{SHOP}/shop.yaml")));
    let json = serde_json::to_string_pretty(&serde_saphyr::from_multiple::<Value>(&yaml).unwrap()).unwrap();
    let clean = placed(yaml.as_str());
    assert_eq!(clean.len(), 30);
    let helm =
        yaml.replace("---\n", "---\n# Source: shop/templates/empty.yaml\n\n---\n# Source: shop/templates/a.yaml\n");
    for text in [yaml, helm, format!("{{\"items\": {json}, \"kind\": \"List\"}}")] {
        let windows = text.replace('\n', "\r\n");
        let marked = format!("\u{feff}{windows}");
        for bytes in [gzipped(text.as_bytes()), utf16(&windows), marked.into(), windows.into(), text.into()] {
            assert_eq!(placed(bytes), clean);
        }
    }
}

#[test]
fn anchors_nulls_and_numbers_for_strings_are_read() {
    let text = "
kind: List
items:
  - &node
    kind: Node
    metadata: {name: 1, labels: {generation: 5, spot: true}, annotations: null}
    spec: {taints: ~}
    status: {allocatable: {cpu: 0.5, memory: 1e9, pods: 110}}
  - <<: *node
    metadata: {name: 2}
  - kind: Pod
    metadata: {name: web, creationTimestamp: null}
    spec:
      nodeSelector: {generation: '5', spot: 'true'}
      affinity:
      containers: [{name: main, image: app, resources: {requests: {cpu: .5}, limits: }}]
";
    assert_eq!(placed(text), ["web Placed 1"]);
}

#[test]
fn the_raw_apis_lists_have_items_without_kinds() {
    let list = |item: Value| json!({"apiVersion": "v1", "kind": format!("{}List", item["kind"].as_str().unwrap()), "items": [item.with("kind", ())]});
    assert_eq!(placed(format!("{}{}", list(node("a", 1)), list(pod("web", 100)))), ["web Placed a"]);
}

#[test]
fn a_long_list_gives_the_same_on_any_number_of_threads() {
    let pods = (0..4000).map(|index| pod(&format!("pod-{index}"), 1 + index % 90));
    let items: Vec<_> = (0..50).map(|index| node(&format!("n{index}"), 4)).chain(pods).collect();
    let (clean, list) = (placed(stream(&items)), json!({"items": items, "kind": "List"}));
    for text in [serde_json::to_string_pretty(&list).unwrap(), serde_saphyr::to_string(&list).unwrap()] {
        for threads in [1, 3] {
            let plan = answer_to(&format!("place - --threads {threads}"), text.as_str());
            assert!(lines(rows(&plan["pods"]), "name status node message") == clean);
        }
    }
}

/// In JSON, such pods are read by holding their text against the one before. In YAML, each is parsed.
#[test]
fn an_odd_pod_in_a_long_run_of_like_ones_reads_as_it_does_in_yaml() {
    let sized = |index: u64| pod("web", 1 + index % 90).with("metadata/name", format!("web-{index}"));
    let items: Vec<_> = (0..30).map(|index| node(&format!("n{index}"), 4)).chain((0..2000).map(sized)).collect();
    let clean = json!({"items": items, "kind": "List"}).to_string();
    let (name, cpu, next) = (r#""web-100""#, r#""50m""#, r#"},{"kind":"Pod""#);
    let names = [r#""web\u002d100""#, r#""web\"100""#, r#""web-7""#, r#""""#, "100", "plain"].map(|it| (name, it));
    let sizes = ["0.05", ".05", r#""12Q""#, r#""-1""#, r#""1e30""#, r#""9""#, "null"].map(|it| (cpu, it));
    let joints = [r#"},null,{"kind":"Pod""#, r#"},,{"kind":"Pod""#, "}, # too\n{\"kind\":\"Pod\""].map(|it| (next, it));
    for (usual, odd) in names.into_iter().chain(sizes).chain(joints) {
        let json = clean.replacen(usual, odd, 3);
        assert_ne!(json, clean);
        let [json, yaml] = [json.clone(), format!("# YAML\n{json}")].map(|text| {
            let cluster = podfit::Cluster::load([podfit::Source::bytes("pods", text.into_bytes())]).ok()?;
            Some(json_of(&cluster.place(&Default::default()).unwrap())["pods"].take())
        });
        assert!(json == yaml, "{odd}");
    }
}

/// Nodes times selectors is above the size at which the filter pass is shared between threads.
#[test]
fn the_parallel_filter_pass_gives_each_selector_its_own_nodes() {
    use podfit::objects::{Node, Pod};
    let nodes =
        (0..1000).map(|index| Node::new(&format!("n{index:03}"), 1, "1Gi").label("rack", &(index / 4).to_string()));
    let pods = (0..250).map(|rack| Pod::new(&format!("p{rack}")).node_selector("rack", &rack.to_string()));
    let cluster = podfit::Cluster::load(nodes).unwrap().apply(pods).unwrap();
    for threads in [1, 3] {
        let plan = json_of(&cluster.clone().with_threads(threads).place(&Default::default()).unwrap());
        assert_eq!(
            lines(rows(&plan["pods"]), "node"),
            Vec::from_iter((0..250).map(|rack| format!("n{:03}", 4 * rack)))
        );
    }
}

#[test]
fn a_catalog_from_a_spreadsheet_is_read() {
    let (scratch, clean) = (Scratch::new(), read("datasets/examples/catalog.csv"));
    let bought = |catalog: &[u8]| {
        answer(&format!("grow {SHOP} --scale 2 --catalog {}", scratch.file("catalog.csv", catalog)))["add"].take()
    };
    let european = clean.replace(',', ";").replace(";0.", ";0,").replace(";1.4", ";1,4");
    let titled = format!("Prices for March\n\n{}\n,,,,,,,\n", clean.replacen("type,cpu", " Type , CPU", 1));
    for variant in [european.into(), titled.into(), utf16(&clean.replace(',', "\t").replace('\n', "\r\n"))] {
        assert_eq!(bought(&variant), bought(clean.as_bytes()));
    }
}

#[test]
fn a_release_over_a_dump_keeps_identity_and_replicas() {
    let scratch = Scratch::new();
    let dump = scratch.path("dump.json");
    piped(&format!("place - --save {dump}"), stream(&[node("a", 4), deployment("web", 3, 100)]));
    let over = |release: Value| answer_to(&format!("place {dump} -"), release.to_string());
    assert_eq!(over(deployment("web", 3, 100).with("spec/replicas", ()))["pods"], json!([]));
    assert_eq!(lines(rows(&over(deployment("web", 4, 100))["pods"]), "name status"), ["web-3 Placed"]);
    let rolled = over(deployment("web", 3, 200));
    assert_eq!(lines(rows(&rolled["workloads"]), "placed removed rollout"), ["3 3 Complete"]);
}

#[test]
fn a_pod_that_comes_again_among_many_replaces_the_first_on_any_threads() {
    let mut objects = Vec::from_iter((0..12_000).map(|number| pod(&format!("p-{number}"), 1)));
    [(6000, "p-17"), (6001, "p-5999"), (11_000, "p-7000")]
        .into_iter()
        .for_each(|(at, name)| objects.insert(at, pod(name, 2)));
    objects.push(node("a", 64).with("status/allocatable/pods", 20_000));
    for threads in [1, 3] {
        let first = podfit::Cluster::new().with_threads(threads).apply([source(&objects)]).unwrap();
        let plan = json_of(&first.apply([source(&[pod("p-9000", 2)])]).unwrap().place(&Default::default()).unwrap());
        let millicores = |number| if [17, 5999, 7000, 9000].contains(&number) { 2 } else { 1 };
        let expected = (0..12_000).map(|number| format!("p-{number} 0.00{}", millicores(number)));
        assert!(lines(rows(&plan["pods"]), "name cpu").into_iter().eq(expected), "on {threads} threads");
    }
}

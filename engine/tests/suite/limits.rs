//! Each stated limit is refused by name.

use serde_json::json;

use crate::objects::*;
use crate::support::*;

fn refused(text: impl Into<Vec<u8>>, words: &str) {
    piped(&format!("place {SHOP}/nodes.yaml -"), text).assert_refused(&[words]);
}

#[test]
fn too_many_nodes_or_pods() {
    refused(stream(&[deployment("web", 20_000_001, 1)]), "limit of 20,000,000 pods");
    refused(stream(&[deployment("a", 15_000_000, 1), deployment("b", 15_000_000, 1)]), "limit of 20,000,000 pods");
    podfit(&format!("place {SHOP} --scale 1e9")).assert_refused(&["limit of 20,000,000 pods"]);
    podfit("generate uniform --nodes 1000001").assert_refused(&["limit of 1,000,000 nodes"]);
    piped("place --node-table -", "name,count,cpu,memory\nn,1000001,4,16Gi\n").assert_refused(&["limit of 1,000,000"]);
}

#[test]
fn too_large_or_deep_an_object() {
    let large = "x".repeat(17 << 20);
    refused(stream(&[pod("web", 1).with("metadata/annotations/note", large.as_str())]), "limit of 16 MiB");
    refused(format!("kind: Pod\nmetadata:\n  annotations:\n    note: {large}\n  name: web\n"), "limit of 16 MiB");
    refused(
        stream(&[pod("web", 1).with_spec("containers", vec![json!({"name": "a"}); 1001])]),
        "limit of 1,000 containers",
    );
    let deep = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
    refused(format!("{{\"kind\": \"Pod\", \"spec\": {deep}}}"), "limit of 128 levels");
    refused(format!("kind: Pod\nspec: {deep}"), "limit of 128 levels");
}

#[test]
fn amounts_past_64_bits() {
    let asking = |name, memory| pod(name, 1).with_spec("containers/0/resources/requests", json!({"memory": memory}));
    refused(stream(&[asking("web", "1e30")]), "64 bits");
    refused(stream(&["a", "b"].map(|name| asking(name, "7Ei").with_spec("nodeName", "general-a1"))), "64 bits");
}

#[test]
fn bombs() {
    let levels = (1..12).map(|level| format!("l{level}: &l{level} [{}]\n", format!("*l{},", level - 1).repeat(9)));
    refused(format!("kind: Pod\nl0: &l0 [lol]\n{}", String::from_iter(levels)), "limit for YAML aliases");
    refused(gzipped(&vec![b' '; 4 << 20]).repeat(2000), "limit for gzip");
}

#[test]
fn descriptions_that_grow_without_end() {
    let names = |count, value: &str| {
        let each = (1..count).map(|at: u32| format!("  a{at}: {}\n", value.replace("LAST", &format!("a{}", at - 1))));
        format!("let:\n  a0: {}\n{}", "x".repeat(64), String::from_iter(each))
    };
    for (rest, words) in [
        (names(40, "'{{ LAST }}{{ LAST }}'"), "limit of 10,000,000 steps"),
        (names(200, "{a: '{{ LAST }}'}"), "limit of 128 levels"),
        (names(300, "1"), "limit of 256 names"),
        ("warnings: '{{ name | indent(9999999999, true) }}'".into(), "limit of 1,000,000 steps"),
        (format!("warnings: '{{{{ 1{} }}}}'", "+1".repeat(500)), "limit of 1,000 bytes"),
    ] {
        let line = format!("place {SHOP}/nodes.yaml datasets/examples/cache.yaml --kinds -");
        piped(&line, format!("group: example.com\nkind: Cache\n{rest}")).assert_refused(&[words]);
    }
}

#[test]
fn selectors_that_grow_without_end() {
    let class = |expression: &str| {
        let spec = json!({"selectors": [{"cel": {"expression": expression}}]});
        stream(&[object("DeviceClass", "gpu", spec).with("apiVersion", "resource.k8s.io/v1")])
    };
    for expression in [
        format!("cel.bind(a, 'x', {}a == ''{})", "cel.bind(a, a + a + a + a, ".repeat(14), ")".repeat(14)),
        format!("device.driver{} == ''", ".replace('a', 'aaaaaaaaaaaaaaaa')".repeat(8)),
        format!("[[1]]{}.size() == 0", ".map(a, a + a + a + a)".repeat(14)),
    ] {
        refused(class(&expression), "exceeds cost limit");
    }
    let usual = "device.attributes.all(domain, device.attributes[domain].map(id, id.replace('-', '_').split('.'))
        .filter(parts, parts.size() > 1).map(parts, parts.join('/')).exists(id, id.startsWith('a')))";
    assert_eq!(piped(&format!("place {SHOP}/nodes.yaml -"), class(usual)).stderr, "");
}

//! A quantity as a node's memory, a container's cpu and a quota's limit.

#![no_main]

use podfit_fuzz::{place, shop_nodes, source};
use serde_json::json;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let sizes = json!({"cpu": text, "memory": text, "pods": 110});
    let container = json!({"name": "a", "resources": {"limits": {"cpu": text, "memory": text}}});
    let objects = json!([
        {"kind": "Node", "metadata": {"name": "a"}, "status": {"allocatable": sizes}},
        {"kind": "ResourceQuota", "metadata": {"name": "a"}, "spec": {"hard": {"cpu": text}}},
        {"kind": "Pod", "metadata": {"name": "a"}, "spec": {"containers": [container]}},
    ]);
    place(shop_nodes().apply([source(objects.to_string().as_bytes())]));
});

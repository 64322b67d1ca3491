//! A selector in CEL, compiled and asked about one device.

#![no_main]

use podfit_fuzz::{place, shop_nodes, source};
use serde_json::json;

libfuzzer_sys::fuzz_target!(|expression: &str| {
    let object =
        |kind, spec| json!({"apiVersion": "resource.k8s.io/v1", "kind": kind, "metadata": {"name": "a"}, "spec": spec});
    let attributes = json!({"index": {"int": 1}, "model": {"string": "A100"}, "mig": {"bool": false}, "driver": {"version": "1.2.3"}});
    let devices = json!([{"name": "a", "attributes": attributes, "capacity": {"memory": {"value": "80Gi"}}}]);
    let pool = json!({"name": "a", "resourceSliceCount": 1});
    let pod = json!({"containers": [{"name": "a"}], "resourceClaims": [{"name": "a", "resourceClaimName": "a"}]});
    let objects = json!([
        object("DeviceClass", json!({"selectors": [{"cel": {"expression": expression}}]})),
        object("ResourceSlice", json!({"driver": "a.io", "nodeName": "general-a1", "pool": pool, "devices": devices})),
        object("ResourceClaim", json!({"devices": {"requests": [{"name": "a", "exactly": {"deviceClassName": "a"}}]}})),
        {"kind": "Pod", "metadata": {"name": "a"}, "spec": pod},
    ]);
    place(shop_nodes().apply([source(objects.to_string().as_bytes())]));
});

//! Device classes, slices and claims.

use serde_json::{Value, json};

use super::pod::toleration;
use super::values::*;
use crate::input::time;
use crate::model::*;

const VERSION: &str = "resource.k8s.io/v1";

pub fn class(class: &DeviceClass) -> Value {
    let metadata = json!({"name": class.name.as_str(), "creationTimestamp": class.created.and_then(time::format)});
    let spec =
        json!({"selectors": selectors(&class.selectors), "extendedResourceName": class.extended_resource.as_deref()});
    manifest(VERSION, "DeviceClass", metadata, json!({"spec": spec}))
}

fn selectors(selectors: &[DeviceSelector]) -> Value {
    each(selectors, |it| json!({"cel": {"expression": it.expression().as_str()}}))
}

pub fn slice(slice: &ResourceSlice) -> Value {
    let term = if let SliceNodes::Selected(term) = &slice.nodes { Some(std::slice::from_ref(term)) } else { None };
    let spec = json!({
        "driver": slice.driver.as_str(),
        "pool": {"name": slice.pool.as_str(), "generation": slice.generation, "resourceSliceCount": slice.slice_count},
        "nodeName": slice.node_name().map(Text::as_str),
        "nodeSelector": node_terms(term),
        "allNodes": slice.nodes == SliceNodes::All,
        "devices": each(&slice.devices, device),
    });
    manifest(VERSION, "ResourceSlice", named("", &slice.name), json!({"spec": spec}))
}

fn device(device: &Device) -> Value {
    let attribute = |value: &Attribute| match value {
        Attribute::Int(it) => json!({"int": it}),
        Attribute::Bool(it) => json!({KEPT: {"bool": it}}),
        Attribute::String(it) => json!({"string": it.as_str()}),
        Attribute::Version(it) => json!({"version": it.as_str()}),
    };
    json!({
        "name": device.name.as_str(),
        "attributes": Value::from_iter(device.attributes.iter().map(|(key, it)| (key.as_str(), attribute(it)))),
        "capacity": Value::from_iter(device.capacity.iter().map(|(key, it)| (key.as_str(), json!({"value": it.to_string()})))),
        "taints": each(&device.taints, taint),
    })
}

pub fn template(ResourceClaimTemplate { namespace, name, exists, spec }: &ResourceClaimTemplate) -> Value {
    let mut metadata = named(namespace, name);
    metadata["uid"] = uid(*exists, "ResourceClaimTemplate", namespace, name).into();
    manifest(VERSION, "ResourceClaimTemplate", metadata, json!({"spec": kept(json!({"spec": claim_spec(spec)}))}))
}

pub fn claim(claim: &ResourceClaim) -> Value {
    let (namespace, made_for) = (&claim.namespace, claim.made_for.as_ref());
    let owner =
        made_for.map(|(pod, _)| Owner { api_version: "v1".into(), kind: "Pod".into(), name: pod.as_str().into() });
    let metadata = json!({
        "name": claim.name.as_str(),
        "namespace": namespace.as_str(),
        "uid": uid(claim.exists, "ResourceClaim", namespace, &claim.name),
        "annotations": {names::POD_CLAIM_NAME: made_for.map(|(_, entry)| text(entry))},
        "ownerReferences": owners(namespace, owner.as_ref()),
        "finalizers": claim.is_protected.then_some([names::DELETE_PROTECTION]),
        "deletionTimestamp": deletion(claim.terminating),
    });
    let consumer = |it: &Consumer| json!({"resource": it.resource.as_str(), "name": it.name.as_str(), "uid": uid(true, "Pod", namespace, &it.name)});
    let status = json!({"allocation": claim.allocation.as_deref().map(allocation), "reservedFor": each(&claim.reserved_for, consumer)});
    manifest(VERSION, "ResourceClaim", metadata, json!({"spec": claim_spec(&claim.spec), "status": status}))
}

fn allocation(allocation: &Allocation) -> Value {
    let result = |it: &AllocatedDevice| {
        let [request, driver, pool, device] = [&it.request, &it.driver, &it.pool, &it.device].map(Text::as_str);
        json!({"request": request, "driver": driver, "pool": pool, "device": device, "adminAccess": it.admin_access})
    };
    let selector = match &allocation.nodes {
        AllocationNodes::Named(name) => node_terms(Some(&[NodeTerm::named(name.clone())])),
        AllocationNodes::Selected(terms) => node_terms(Some(terms)),
        AllocationNodes::All => Value::Null,
    };
    kept(json!({"devices": {"results": each(&allocation.devices, result)}, "nodeSelector": selector}))
}

fn claim_spec(claim: &DeviceClaim) -> Value {
    let request = |it: &DeviceRequest| match it.is_first_available {
        true => {
            json!({"name": it.name.as_str(), "firstAvailable": each(&it.sub_requests, |it| sub_request(it, &it.name))})
        }
        false => json!({"name": it.name.as_str(), "exactly": sub_request(&it.sub_requests[0], "")}),
    };
    let constraint = |it: &DeviceConstraint| {
        let field = if it.is_distinct { "distinctAttribute" } else { "matchAttribute" };
        json!({"requests": texts(&it.requests), field: it.attribute.as_str()})
    };
    json!({"devices": {"requests": each(&claim.requests, request), "constraints": each(&claim.constraints, constraint)}})
}

fn sub_request(request: &SubRequest, name: &str) -> Value {
    json!({
        "name": text(name),
        "deviceClassName": request.class.as_str(),
        "selectors": selectors(&request.selectors),
        "allocationMode": if request.count.is_some() { "ExactCount" } else { "All" },
        "count": request.count,
        "adminAccess": request.admin_access,
        "tolerations": each(&request.tolerations, toleration),
    })
}

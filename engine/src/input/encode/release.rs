//! The kinds that only a saved file has.

use serde_json::{Value, json};

use super::pod;
use super::values::*;
use crate::input::words::{HELM_ACTIONS, OWN_VERSION, word_for};
use crate::model::*;

pub fn unstructured(it: &Unstructured) -> Value {
    let saved = it.manifest.as_ref().filter(|manifest| manifest.stage == Stage::Saved);
    let spec = json!({
        "kind": it.kind.as_str(),
        "namespace": text(&it.namespace),
        "extraCosts": resources(&it.extra_costs),
        "manifest": saved.map(|manifest| manifest.json.read()),
    });
    manifest(OWN_VERSION, "Unstructured", named("", &it.id), json!({"spec": spec}))
}

pub fn injection(it: &Injection) -> Value {
    let spec = json!({"names": texts(&it.names), "template": pod::template(&it.pod)});
    manifest(OWN_VERSION, "Injection", named(&it.pod.namespace, &it.id), json!({"spec": spec}))
}

/// `object` writes a hook's own manifest.
pub fn release(release: &Release, object: fn(&Object) -> Value) -> Value {
    let hook = |it: &Hook| {
        json!({
            "name": it.name.as_str(),
            "post": it.is_post,
            "weight": it.weight,
            "replacesEarlier": it.replaces_earlier,
            "deletedAfter": it.is_deleted_after,
            "deletedOnFailure": it.is_deleted_on_failure,
            "object": verbatim(object(&it.object)),
        })
    };
    let key = |kind: &str, namespace: &str, name: &str| json!({"kind": kind, "namespace": namespace, "name": name});
    let rejected = |it: &RejectedWrite| {
        let mut row = key(&it.kind, &it.key.namespace, &it.key.name);
        row["message"] = it.message.as_str().into();
        row
    };
    let workloads = release.workloads.iter().map(|it| key(&it.kind.name(), &it.namespace, &it.name));
    let waiting = Vec::from_iter(workloads.chain(release.pods.iter().map(|it| key("Pod", &it.namespace, &it.name))));
    let spec = json!({
        "action": release.action.map(|action| word_for(HELM_ACTIONS, action)),
        "hooks": each(&release.hooks, hook),
        "workloads": each(&waiting, Value::clone),
        "rejected": each(&release.rejected, rejected),
    });
    manifest(OWN_VERSION, "Release", named("", "release"), json!({"spec": spec}))
}

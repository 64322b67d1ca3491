//! A workload's text as the API server would hold it now, and the part of that which a saved file keeps.

use std::sync::Arc;

use serde_json::{Value, json};

use super::record::{Method, Record};
use crate::cluster::Snapshot;
use crate::input;
use crate::input::schema::{self, Field, default_pull_policy};
use crate::model::*;

const RESTARTED_AT: &str = "kubectl.kubernetes.io/restartedAt";
const LISTS: [&str; 2] = ["initContainers", "containers"];
/// What the API server adds to the template of a Job.
const JOB_LABELS: [&str; 4] =
    ["controller-uid", "job-name", "batch.kubernetes.io/controller-uid", "batch.kubernetes.io/job-name"];
/// What no update may change of a StorageClass and a RuntimeClass, and `model` does not hold.
pub const FIXED_IN_CLASSES: [&str; 3] = ["parameters", "reclaimPolicy", "handler"];

pub struct Stored {
    /// Every scalar in it is a string.
    pub text: Value,
    pub record: Option<Record>,
    /// Nothing has been left out of the text.
    pub is_whole: bool,
}

impl Stored {
    /// `id` is as in [`Unstructured`].
    pub fn read(snapshot: &Snapshot, namespace: &str, id: &str, manifest: Option<&Manifest>, schema: &Field) -> Self {
        let text = manifest.and_then(|it| input::manifest(&it.json.read())).unwrap_or(json!({}));
        let helm = || {
            let held = snapshot.find::<Unstructured>(namespace, &Unstructured::id(HELM_RECORDS, id))?;
            let last = input::manifest(&held.manifest.as_ref()?.json.read())?;
            let method = if last["method"] == "ssa" { Method::ServerSide } else { Method::ThreeWay };
            Some(Record::of_release(method, &last["object"], schema))
        };
        let is_live = manifest.is_some_and(|it| it.stage != Stage::Written);
        let record = is_live.then(|| Record::of_live(&text, schema, helm)).flatten();
        Self { text, record, is_whole: manifest.is_some_and(|it| it.stage != Stage::Saved) }
    }

    fn as_given(snapshot: &Snapshot, workload: &Workload) -> Self {
        let WorkloadKey { namespace, name, kind } = &workload.key;
        let id = Unstructured::id(kind.resource(), name);
        Self::read(snapshot, namespace, &id, workload.manifest.as_deref(), Field::of_kind(&kind.name()))
    }

    /// With what podfit may have changed since it read the text, and the defaults that outlast their cause.
    pub fn of(snapshot: &Snapshot, workload: &Arc<Workload>) -> Self {
        let (mut stored, kind) = (Self::as_given(snapshot, workload), workload.key.kind);
        let mut now = input::manifest_of(&Object::Workload(workload.clone()));
        if let Some(Record { method: Method::ServerSide, others, .. }) = &mut stored.record
            && stored.text["spec"].get("replicas").is_some_and(|replicas| *replicas != now["spec"]["replicas"])
        {
            *place(others, &["spec", "replicas"]) = json!({});
        }
        for field in ["replicas", "parallelism", "paused", "suspend"] {
            *place(&mut stored.text, &["spec", field]) = now["spec"][field].take();
        }
        let spec = place(place(&mut stored.text, template_path(kind)), &["spec"]);
        for list in LISTS {
            for container in items(&place(&mut now, template_path(kind))["spec"][list]) {
                let Some(held) = named(place(spec, &[list]), &container["name"]) else { continue };
                if held["imagePullPolicy"].is_null() {
                    held["imagePullPolicy"] =
                        default_pull_policy(container["image"].as_str().unwrap_or_default()).into();
                }
                for side in ["requests", "limits"] {
                    *place(held, &["resources", side]) = container["resources"][side].clone();
                }
            }
        }
        if let Some(account) = spec.get("serviceAccountName").cloned() {
            spec["serviceAccount"] = account;
        }
        // Status and the annotations of controllers are inherited from the model, and not merged.
        let annotations = stored.text["metadata"]["annotations"].as_object().into_iter().flatten();
        let own: Value =
            annotations.filter(|(key, _)| key.starts_with("podfit/")).map(|(k, v)| (k, v.clone())).collect();
        stored.text = json!({"metadata": {"annotations": own}, "spec": stored.text["spec"].take()});
        stored
    }
}

/// With no record a release replaces the object, but for these fields, which others set or the API server does.
pub fn carry_over(live: &Value, release: &mut Value, kind: WorkloadKind) {
    let in_template = |rest: &[&'static str]| [template_path(kind), rest].concat();
    let mut paths = ["replicas", "paused", "suspend"].map(|field| vec!["spec", field]).to_vec();
    paths.push(in_template(&["metadata", "annotations", RESTARTED_AT]));
    if kind == WorkloadKind::Job && live["spec"]["manualSelector"] != "true" {
        paths.push(vec!["spec", "selector"]);
        paths.extend(JOB_LABELS.map(|label| in_template(&["metadata", "labels", label])));
    }
    paths
        .extend((kind == WorkloadKind::Job && live["spec"]["completions"] == "1").then(|| vec!["spec", "completions"]));
    for path in paths.iter().filter(|path| !at(live, path).is_null()) {
        let (field, outer) = path.split_last().expect("no path is empty");
        if at(release, outer).get(field).is_none() {
            *place(release, path) = at(live, path).clone();
        }
    }
    for path in LISTS.map(|list| in_template(&["spec", list])).iter().filter(|path| at(live, path).is_array()) {
        for container in place(release, path).as_array_mut().into_iter().flatten().filter(|it| it.is_object()) {
            let held = items(at(live, path)).iter().find(|held| held["name"] == container["name"]);
            if let Some(held) = held.filter(|_| container["imagePullPolicy"].is_null()) {
                container["imagePullPolicy"] = held["imagePullPolicy"].clone();
            }
        }
    }
}

/// The object as a saved file holds it: of its text, only what a later merge can keep or must check.
pub fn abridged(snapshot: &Snapshot, object: Object) -> Option<Object> {
    let is_whole = |manifest: &Manifest| manifest.stage != Stage::Saved;
    let mentions_carried = |json: &str| json.contains("imagePullPolicy") || json.contains(RESTARTED_AT);
    // Most written workloads have nothing to keep, which shows without parsing them. No whole text is ever saved.
    let is_bare = |workload: &Workload, manifest: &Manifest| {
        manifest.stage == Stage::Written
            && !matches!(workload.key.kind, WorkloadKind::StatefulSet | WorkloadKind::Job)
            && !mentions_carried(&manifest.json.read())
    };
    Some(match object {
        Object::Workload(workload)
            if workload.manifest.as_deref().is_some_and(|it| is_whole(it) && !is_bare(&workload, it)) =>
        {
            let manifest = abridge(Stored::as_given(snapshot, &workload), &workload).map(Into::into);
            Object::Workload(Arc::new(Workload { manifest, ..Workload::clone(&workload) }))
        }
        Object::Unstructured(it) if it.resource() == HELM_RECORDS => return None,
        Object::Unstructured(it) => {
            let schema = Field::of_resource(it.resource());
            let manifest = it.manifest.as_ref().and_then(|manifest| {
                if !is_whole(manifest) {
                    return Some(manifest.clone());
                }
                let Stored { text, record, .. } = Stored::read(snapshot, &it.namespace, &it.id, Some(manifest), schema);
                let fixed = FIXED_IN_CLASSES.into_iter().filter_map(|name| Some((name, text.get(name)?.clone())));
                saved(fixed.collect(), record, schema)
            });
            let mut quotas = snapshot.in_namespace::<Quota>(&it.namespace);
            let is_counted = quotas.any(|quota| quota.hard.names().any(|line| it.cost(line).is_some()));
            (is_counted || manifest.is_some())
                .then(|| Object::Unstructured(Arc::new(Unstructured { manifest, ..Unstructured::clone(&it) })))?
        }
        other => other,
    })
}

pub fn abridge(Stored { text, record, .. }: Stored, workload: &Workload) -> Option<Manifest> {
    let (kind, schema) = (workload.key.kind, Field::of_kind(&workload.key.kind.name()));
    let (path, mut kept) = (template_path(kind), json!({}));
    if record.is_some() || matches!(kind, WorkloadKind::StatefulSet | WorkloadKind::Job) {
        kept["spec"] = text["spec"].clone();
    }
    let mut template = at(&text, path).clone();
    let is_needed = match &record {
        Some(record) => {
            drop_owned(&mut template, at(&record.own, path), at(&record.others, path), record.method, &schema::TEMPLATE)
        }
        None => {
            template = carried_over(&template, kind);
            !template.is_null()
        }
    };
    if is_needed || !at(&kept, path).is_null() {
        *place(&mut kept, path) = template;
    }
    saved(kept, record, schema)
}

/// What [`carry_over`] could take of a template, less the defaults that [`Stored::of`] fills in again.
fn carried_over(template: &Value, kind: WorkloadKind) -> Value {
    let mut kept = Value::Null;
    let labels = JOB_LABELS.iter().filter(|_| kind == WorkloadKind::Job).map(|label| ["metadata", "labels", label]);
    for path in labels.chain([["metadata", "annotations", RESTARTED_AT]]).filter(|it| !at(template, it).is_null()) {
        *place(&mut kept, &path) = at(template, &path).clone();
    }
    for list in LISTS {
        for container in items(&template["spec"][list]) {
            let (policy, image) = (&container["imagePullPolicy"], container["image"].as_str().unwrap_or_default());
            if policy.is_string() && policy != default_pull_policy(image) {
                let own = named(place(&mut kept, &["spec", list]), &container["name"]);
                own.into_iter().for_each(|own| own["imagePullPolicy"] = policy.clone());
            }
        }
    }
    kept
}

/// Drops the values that the next release must either overwrite or delete. Says whether anything is left.
fn drop_owned(value: &mut Value, own: &Value, others: &Value, method: Method, field: &Field) -> bool {
    match value {
        _ if own.is_null() => {}
        Value::Object(map) if !method.replaces_whole(field) => map.retain(|name, inner| {
            let is_key = field.keys.contains(&name.as_str())
                || matches!(name.as_str(), "imagePullPolicy" | "serviceAccountName");
            is_key || drop_owned(inner, &own[name], &others[name], method, field.get(name))
        }),
        Value::Array(items) if !field.keys.is_empty() => {
            for item in items {
                let key = method.key_of(item, field).unwrap_or_default();
                drop_owned(item, &own[&key], &others[&key], method, field);
            }
        }
        _ => return !others.is_null(),
    }
    true
}

fn saved(mut text: Value, record: Option<Record>, schema: &Field) -> Option<Manifest> {
    hide(&mut text, schema, false);
    record.iter().for_each(|record| Record::store(Some(record), &mut text));
    (text != json!({})).then(|| Manifest::new(Stage::Saved, text.to_string()))
}

/// Puts its digest in place of each value that may be a secret.
fn hide(value: &mut Value, field: &Field, is_private: bool) {
    let is_private = field.is_private.unwrap_or(is_private);
    match value {
        Value::Object(map) => {
            let is_shown = |name: &str| {
                field.keys.contains(&name) || is_read_by_admission(name) || AutoscalerAnnotations::KEYS.contains(&name)
            };
            for (name, inner) in map.iter_mut().filter(|(name, _)| !is_shown(name)) {
                hide(inner, field.get(name), is_private);
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| hide(item, field, is_private)),
        _ if is_private => input::digest(value, field).into_iter().for_each(|it| *value = it.to_string().into()),
        _ => {}
    }
}

pub fn template_path(kind: WorkloadKind) -> &'static [&'static str] {
    if kind == WorkloadKind::CronJob { &["spec", "jobTemplate", "spec", "template"] } else { &["spec", "template"] }
}

/// Null where there is nothing.
pub fn at<'a>(value: &'a Value, path: &[&str]) -> &'a Value {
    path.iter().fold(value, |value, name| &value[name])
}

/// Makes a map of whatever is in the way, such as the `[]` that charts write for an empty one.
pub fn place<'a>(value: &'a mut Value, path: &[&str]) -> &'a mut Value {
    path.iter().fold(value, |value, name| {
        if !value.is_object() {
            *value = Value::Null;
        }
        &mut value[name]
    })
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// The item of this name, which is added if the list lacks it.
fn named<'a>(list: &'a mut Value, name: &Value) -> Option<&'a mut Value> {
    name.as_str()?;
    if !list.is_array() {
        *list = json!([]);
    }
    let items = list.as_array_mut()?;
    let index = items.iter().position(|item| item["name"] == *name).unwrap_or(items.len());
    items.extend((index == items.len()).then(|| json!({"name": name})));
    items.get_mut(index)
}

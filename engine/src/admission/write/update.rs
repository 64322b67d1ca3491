//! One object written over another: merged, read again, and validated.

use std::sync::Arc;

use serde_json::{Value, json};

use super::record::Record;
use super::stored::{self, Stored, at, place, template_path};
use super::{immutable, merge};
use crate::admission::rejection::Rejection;
use crate::cluster::Snapshot;
use crate::error::{Error, Result, Warnings};
use crate::input;
use crate::input::schema::{self, Field};
use crate::model::*;

fn verdict<T>(value: T, faults: Vec<String>) -> Result<T, Rejection> {
    if faults.is_empty() { Ok(value) } else { Err(Rejection::invalid(faults)) }
}

/// Reads a merged text as the object that `like` names.
fn decode(text: &mut Value, like: &Value) -> Result<Object, Rejection> {
    for path in [&["apiVersion"][..], &["kind"], &["metadata", "name"], &["metadata", "namespace"]] {
        *place(text, path) = at(like, path).clone();
    }
    input::object(text)
        .map_err(|error| Rejection::invalid([format!("{}: {}", error.field().unwrap_or("spec"), error.message())]))
}

fn decode_workload(text: &mut Value, key: &WorkloadKey) -> Result<Workload, Rejection> {
    let metadata = json!({"name": key.name.as_str(), "namespace": key.namespace.as_str()});
    let like =
        json!({"apiVersion": key.kind.api_version().as_str(), "kind": key.kind.name().as_str(), "metadata": metadata});
    match decode(text, &like)? {
        Object::Workload(workload) => Ok(Arc::unwrap_or_clone(workload)),
        _ => unreachable!("its kind is a workload's"),
    }
}

fn with_record(mut text: Value, record: Option<&Record>) -> Manifest {
    Record::store(record, &mut text);
    Manifest::new(Stage::Stored, text.to_string())
}

fn warn_of_conflicts(paths: &[String], title: impl std::fmt::Display, warnings: &mut Warnings) {
    for path in paths {
        warnings.raise("apply-conflict", path, || {
            format!("{title}: another manager owns {path}, so a server-side apply fails unless it forces conflicts, as is assumed")
        });
    }
}

/// The workload that a release leaves. Its identity and status are still to be inherited.
pub fn workload(
    snapshot: &Snapshot,
    earlier: &Arc<Workload>,
    written: &Manifest,
    warnings: &mut Warnings,
) -> Result<Workload, Rejection> {
    let (key, mut stored) = (&earlier.key, Stored::of(snapshot, earlier));
    let mut text = input::manifest(&written.json.read()).unwrap_or_default();
    if let Some(record) = &mut stored.record {
        let release = std::mem::replace(&mut text, stored.text.clone());
        warn_of_conflicts(
            &merge::release(&mut text, &release, record, Field::of_kind(&key.kind.name())),
            key,
            warnings,
        );
        let count = if key.kind == WorkloadKind::Job { "parallelism" } else { "replicas" };
        if text["spec"][count].is_null() && !stored.text["spec"][count].is_null() {
            *place(&mut text, &["spec", count]) = "1".into();
        }
    } else {
        stored::carry_over(&stored.text, &mut text, key.kind);
    }
    let later = decode_workload(&mut text, key)?;
    // A table's row, or what the first release saved before it was ever created, says too little to be held to.
    let is_known = earlier.exists || earlier.template.details.is_some();
    let faults = if is_known { immutable::of_workload(earlier, &stored, &later, &text) } else { Vec::new() };
    verdict(Workload { manifest: Some(with_record(text, stored.record.as_ref()).into()), ..later }, faults)
}

/// The same for a kind that keeps no text of its own, with what is to be kept beside it.
pub fn other(
    snapshot: &Snapshot,
    earlier: &Object,
    mut later: Object,
    written: &Unstructured,
    warnings: &mut Warnings,
) -> Result<(Object, Option<Manifest>), Rejection> {
    let (Unstructured { namespace, id, .. }, schema) = (written, Field::of_resource(written.resource()));
    let held = snapshot.find::<Unstructured>(namespace, id).and_then(|it| it.manifest.as_ref());
    let Stored { text: before, mut record, .. } = Stored::read(snapshot, namespace, id, held, schema);
    let release = written.manifest.as_ref().and_then(|it| input::manifest(&it.json.read())).unwrap_or_default();
    match (&mut record, earlier, &mut later) {
        (Some(record), _, later) => {
            let (mut text, like) = texts_of(earlier);
            if matches!(earlier, Object::Quota(_)) {
                *place(&mut text, &["spec", "scopeSelector"]) = Value::Null;
            }
            warn_of_conflicts(&merge::release(&mut text, &release, record, schema), id, warnings);
            *later = decode(&mut text, &like)?;
        }
        (None, Object::Node(was), Object::Node(is)) => {
            let is = Arc::make_mut(is);
            is.labels = beneath(&was.labels, &is.labels, &release["metadata"]["labels"]);
            let annotations = &mut is.autoscaler_annotations.0;
            *annotations = beneath(&was.autoscaler_annotations.0, annotations, &release["metadata"]["annotations"]);
        }
        (None, Object::Namespace(was), Object::Namespace(_)) => {
            let (mut text, like) = texts_of(&Object::Namespace(was.clone()));
            merge::patch(&mut text, &release, schema);
            later = decode(&mut text, &like)?;
        }
        _ => {}
    }
    let faults = immutable::of_other(earlier, &later, held.map(|_| [&before, &release]));
    verdict((later, Some(with_record(release, record.as_ref()))), faults)
}

/// The earlier entries under the later ones, less those that the release sets to null.
fn beneath(earlier: &Labels, later: &Labels, written: &Value) -> Labels {
    let is_deleted =
        |key: &str| written.get(key).is_some_and(Value::is_null) && earlier.get(key).is_some_and(|it| !it.is_empty());
    earlier.entries().iter().chain(later.entries()).filter(|(key, _)| !is_deleted(key)).cloned().collect()
}

/// The object as one would write it, and as it is.
fn texts_of(object: &Object) -> (Value, Value) {
    let whole = input::manifest_of(object);
    let mut written = whole.clone();
    written["status"].take();
    (written, whole)
}

/// The pod that is there, with the little that an update may change.
pub fn pod(earlier: &Pod, later: &Pod) -> Result<Pod, Rejection> {
    let (mut template, written) = (PodTemplate::clone(&earlier.template), &later.template);
    let faults = immutable::of_pod(&earlier.whole_template(), &later.whole_template());
    template.labels = template.labels.with(written.labels.entries().iter().cloned());
    for container in template.spec.containers_mut() {
        let same = written.spec.containers.iter().find(|it| it.name == container.name);
        same.into_iter().for_each(|it| container.image = it.image.clone());
    }
    let (rules, stated) = (template.spec.rules_mut(), &written.spec.rules);
    let added = Vec::from_iter(stated.tolerations.iter().filter(|it| !rules.tolerations.contains(it)).cloned());
    rules.tolerations.extend(added);
    if !rules.scheduling_gates.is_empty() {
        rules.node_selector = rules.node_selector.with(stated.node_selector.entries().iter().cloned());
        rules.node_affinity = stated.node_affinity.clone();
    }
    rules.scheduling_gates = stated.scheduling_gates.clone();
    rules.active_deadline_seconds = stated.active_deadline_seconds.or(rules.active_deadline_seconds);
    verdict(
        Pod { template: Arc::new(template), node: earlier.node.clone().or(later.node.clone()), ..earlier.clone() },
        faults,
    )
}

/// A stored object after a strategic merge patch, ready to be applied. The error is the API server's refusal.
pub fn patched(snapshot: &Snapshot, object: &Object, patch: &Value) -> Result<Object> {
    let patch = input::manifest(&patch.to_string()).ok_or_else(|| Error::usage("expected a patch that is a map"))?;
    let like = input::manifest_of(object);
    let [kind, name] = [&like["kind"], &like["metadata"]["name"]].map(|it| it.as_str().unwrap_or_default());
    let patched = || {
        if let Object::Workload(workload) = object {
            return patched_workload(snapshot, workload, like.clone(), &patch).map(|it| Object::Workload(Arc::new(it)));
        }
        // A quota's stored usage is not its status, and a budget's status follows from its spec.
        let mut text =
            if matches!(object, Object::Quota(_) | Object::Budget(_)) { texts_of(object).0 } else { like.clone() };
        merge::patch(&mut text, &patch, Field::of_kind(kind));
        let later = decode(&mut text, &like)?;
        let faults = match (object, &later) {
            (Object::Pod(was), Object::Pod(is)) if was.status.exists => {
                immutable::of_pod(&was.whole_template(), &is.whole_template())
            }
            (Object::Claim(was), Object::Claim(is)) if was.exists => immutable::of_claim(was, is),
            _ => immutable::of_other(object, &later, None),
        };
        verdict(later, faults)
    };
    patched().map_err(|rejection| Error::input(rejection.of_kind(kind).message(name).as_str()))
}

/// `model` is the text that the model gives.
fn patched_workload(
    snapshot: &Snapshot,
    earlier: &Arc<Workload>,
    model: Value,
    patch: &Value,
) -> Result<Workload, Rejection> {
    let (stored, schema) = (Stored::of(snapshot, earlier), Field::of_kind(&earlier.key.kind.name()));
    let mut text = stored.text.clone();
    merge::patch(&mut text, patch, schema);
    let later = if stored.is_whole {
        decode_workload(&mut text, &earlier.key)?
    } else {
        // The model stands in for the text that was not saved, and its digest moves if the patch changes what that covers.
        let mut whole = json!({"metadata": stored.text["metadata"], "spec": model["spec"]});
        let digest = |text: &Value| input::digest(at(text, template_path(earlier.key.kind)), &schema::TEMPLATE);
        let before = digest(&whole);
        merge::patch(&mut whole, patch, schema);
        let mut later = decode_workload(&mut whole, &earlier.key)?;
        if let Some(details) = Arc::make_mut(&mut later.template).details.as_mut().filter(|_| digest(&whole) != before)
        {
            Arc::make_mut(details).digest = digest(&whole);
        }
        later
    };
    let faults = immutable::of_workload(earlier, &stored, &later, &text);
    let manifest = match stored.is_whole {
        true => Some(with_record(text, stored.record.as_ref())),
        false => earlier.manifest.as_ref().and_then(|_| stored::abridge(Stored { text, ..stored }, &later)),
    };
    verdict(Workload { manifest: manifest.map(Into::into), ..later }, faults)
}

//! Objects by the names that kubectl gives them, such as `deploy/web`.

use std::collections::BTreeSet;

use super::owners::{Family, is_top_level};
use super::world::World;
use crate::cluster::{Snapshot, identify};
use crate::error::{Error, Result};
use crate::input::likely;
use crate::model::{Object, Text, WorkloadKind};

/// A workload's is with its [`WorkloadKind`].
const SHORT_NAMES: [(&str, &str); 13] = [
    ("hpa", "HorizontalPodAutoscaler"),
    ("limits", "LimitRange"),
    ("no", "Node"),
    ("ns", "Namespace"),
    ("pc", "PriorityClass"),
    ("pdb", "PodDisruptionBudget"),
    ("po", "Pod"),
    ("pv", "PersistentVolume"),
    ("pvc", "PersistentVolumeClaim"),
    ("quota", "ResourceQuota"),
    ("sc", "StorageClass"),
    ("svc", "Service"),
    ("vpa", "VerticalPodAutoscaler"),
];

/// Whether `written` is the kind, its plural or its short name, with or without its group.
pub fn names_kind(written: &str, kind: &str) -> bool {
    let word = written.split('.').next().unwrap_or_default().to_ascii_lowercase();
    SHORT_NAMES.contains(&(&word, kind))
        || WorkloadKind::from_name(kind).and_then(WorkloadKind::short_name) == Some(&word)
        || matches!(word.strip_prefix(&kind.to_ascii_lowercase()), Some("" | "s" | "es"))
}

impl Family {
    /// The kind, namespace and name of an object.
    pub fn of_object(object: &Object) -> Self {
        let (kind, namespace, name): (Text, &str, &str) = match (object, identify(object)) {
            (Object::Node(node), _) => ("Node".into(), "", &node.name),
            (Object::Pod(pod), _) => ("Pod".into(), pod.namespace(), &pod.name),
            (Object::Workload(workload), _) => return Self::of_workload(&workload.key),
            (Object::Unstructured(it), _) => (it.kind.clone(), &it.namespace, it.name()),
            (Object::Resource(it), _) => (it.kind.clone(), &it.namespace, &it.name),
            (_, Some((kind, namespace, name))) => (kind.into(), namespace, name),
            (_, None) => (Text::new(), "", ""),
        };
        Self { namespace: namespace.into(), name: name.into(), kind }
    }

    /// Each topmost workload, each controller that only its pods show, and each bare pod.
    pub fn all(snapshot: &Snapshot) -> BTreeSet<Self> {
        let top = snapshot.workloads().filter(|workload| is_top_level(snapshot, workload));
        let mut all = BTreeSet::from_iter(top.map(|workload| Self::of_workload(&workload.key)));
        all.extend(snapshot.pods().map(|(_, pod)| Self::of(snapshot, pod)));
        all
    }
}

/// Every object but the pods, which are many.
pub(super) fn all_but_pods(snapshot: &Snapshot) -> impl Iterator<Item = Object> {
    snapshot.objects().take_while(|object| !matches!(object, Object::Pod(_)))
}

/// `written` is `KIND/NAME`. Kinds that have no namespace pay no heed to `namespace`.
pub fn lookup(world: &World, written: &str, namespace: &str) -> Result<Object> {
    let snapshot = &world.snapshot;
    let Some((kind, name)) = written.split_once('/') else {
        return Err(Error::usage(format!("{written:.100?}: expected KIND/NAME, such as deployment/web")));
    };
    if let Some(id) = snapshot.find_pod(namespace, name).filter(|_| names_kind(kind, "Pod")) {
        return Ok(Object::Pod(snapshot.pod(id).clone()));
    }
    let mut others = Vec::new();
    let custom = world.resources().all().map(|held| Object::Resource(held.resource.clone()));
    for object in all_but_pods(snapshot).filter(|it| !matches!(it, Object::Unstructured(_))).chain(custom) {
        match Family::of_object(&object) {
            it if !names_kind(kind, &it.kind) => {}
            it if it.name == name && (it.namespace.is_empty() || it.namespace == namespace) => return Ok(object),
            it => others.push(it),
        }
    }
    let meant = likely(name, others.iter().map(|it| it.name.as_str()));
    let hint = others.iter().find(|it| it.name == name).or(others.iter().find(|it| Some(it.name.as_str()) == meant));
    let hint = hint.map(|it| format!("; did you mean {it}?")).unwrap_or_default();
    Err(Error::usage(format!("there is no {written:.100} in the namespace {namespace:.100}{hint}")))
}

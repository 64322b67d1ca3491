//! Reading ahead what the control plane is about to want. It changes nothing but how long the next steps take.

use super::owners::{controller_of, parent};
use crate::cluster::{PodId, Snapshot, identify, touch};
use crate::model::{Object, PodTemplate, Workload};

/// Other threads have decoded them, so none is in a near cache.
#[inline(always)]
pub(super) fn decoded(part: &[Object], is_wanted: impl Fn(&Object) -> bool) {
    touch(part, |object| match object {
        _ if !is_wanted(object) => 0,
        Object::Pod(pod) => pod.owner().is_some().into(),
        Object::Node(node) => node.name.len() ^ node.allocatable.names().count(),
        Object::Workload(it) => {
            let stage = it.manifest.as_ref().map_or(0, |it| it.stage as usize);
            stage ^ it.key.name.len() ^ it.selector.requirements.len() ^ it.template.labels.entries().len()
        }
        other => identify(other).map_or(0, |(_, namespace, name)| namespace.len() ^ name.len()),
    });
}

/// What the controllers will want of pods that are about to be lost. Those of a few nodes belong to workloads all over
/// a cluster, so in a large one each read misses the caches.
pub fn displaced(snapshot: &Snapshot, pods: &[PodId]) {
    let pods = Vec::from_iter(pods.iter().map(|id| snapshot.glance(*id).like));
    let templates = Vec::from_iter(pods.iter().map(|it| &*it.template));
    read_templates(&templates);
    touch(&templates, |it| it.owner.as_ref().map_or(0, |owner| owner.kind.len()));
    touch(&templates, |it| it.owner.as_ref().map_or(0, |owner| owner.name.len()));
    touch(&templates, |it| it.labels.iter().map(|(_, value)| value.len()).sum());

    let controllers = Vec::from_iter(pods.iter().filter_map(|pod| Some(&**controller_of(snapshot, pod)?)));
    read_workloads(&controllers);
    read_workloads(&Vec::from_iter(controllers.iter().filter_map(|it| Some(&**parent(snapshot, it)?))));
}

fn read_workloads(workloads: &[&Workload]) {
    touch(workloads, |it| it.selector.requirements.len() ^ it.owner.as_ref().map_or(0, |owner| owner.kind.len()));
    read_templates(&Vec::from_iter(workloads.iter().map(|it| &*it.template)));
}

fn read_templates(templates: &[&PodTemplate]) {
    touch(templates, |it| it.namespace.len());
    touch(templates, |it| it.labels.entries().len() ^ it.spec.containers.len() ^ it.spec.rules.spread.len());
}

//! The revisions of StatefulSets and DaemonSets, which their pods name in a label.

use std::sync::Arc;

use crate::cluster::{Draft, Snapshot};
use crate::control::revision::{self, GENERATION, LABEL};
use crate::model::*;

/// What a workload's status says of its templates.
#[derive(Clone, Default, PartialEq)]
struct Revisions {
    update: Option<Text>,
    current: Option<Text>,
    generation: Option<Text>,
}

impl Revisions {
    fn of(workload: &Workload) -> Self {
        match &workload.details {
            WorkloadDetails::StatefulSet(it) => {
                Self { update: it.revision.clone(), current: it.current_revision.clone(), generation: None }
            }
            WorkloadDetails::DaemonSet(it) => {
                Self { update: it.revision.clone(), current: None, generation: it.generation.clone() }
            }
            _ => Self::default(),
        }
    }

    fn write(self, workload: &mut Workload) {
        match &mut workload.details {
            WorkloadDetails::StatefulSet(it) => (it.revision, it.current_revision) = (self.update, self.current),
            WorkloadDetails::DaemonSet(it) => (it.revision, it.generation) = (self.update, self.generation),
            _ => {}
        }
    }
}

/// Gives a workload that was applied the revision of its template. `earlier` is the version that its pods were made for.
pub fn revise(draft: &mut Draft, earlier: Option<&Workload>, workload: &Workload) {
    let (given, is_daemon_set) = (Revisions::of(workload), workload.key.kind == WorkloadKind::DaemonSet);
    // A later dump brings a status of its own.
    let is_superseded = |earlier: &Workload| match Revisions::of(earlier) {
        old if is_daemon_set => old.generation.zip(given.generation.as_ref()).is_some_and(|(old, new)| old != *new),
        old => given.update.is_some() && given.update != old.update,
    };
    let settled = earlier.filter(|it| !is_superseded(it)).unwrap_or(workload);
    let pods = Vec::from_iter(draft.pods_of_workload(&workload.key).into_iter().map(|id| draft.pod(id)));
    if pods.is_empty() && !settled.exists {
        return;
    }
    let mut next = Revisions::of(settled);
    if is_daemon_set && next.update.is_none() {
        let is_latest =
            |pod: &&&Pod| next.generation.is_some() && pod.labels().get(&GENERATION) == next.generation.as_ref();
        let latest = history(draft, workload).max_by_key(|it| it.number).map(|it| &it.hash);
        next.update = latest.or_else(|| pods.iter().find(is_latest)?.labels().get(&LABEL)).cloned();
    }
    let current =
        next.current.as_ref().filter(|hash| next.current != next.update && find(draft, workload, hash).is_none());
    let copied = current.and_then(|hash| {
        let pod = pods.iter().find(|pod| pod.labels().get(&LABEL) == Some(hash))?;
        Some((hash.clone(), revision::template_of(pod)))
    });
    let youngest = pods.iter().max_by_key(|pod| pod.status.created).and_then(|pod| pod.labels().get(&LABEL)).cloned();
    copied.into_iter().for_each(|(hash, template)| remember(draft, workload, hash, template));

    if !revision::same_template(&settled.template, &workload.template) {
        let before = next.update.or(youngest).unwrap_or_else(|| revision::of(&settled.template));
        remember(draft, workload, before.clone(), settled.template.clone());
        let is_it = |it: &&Arc<ControllerRevision>| {
            it.template.as_ref().is_some_and(|template| revision::same_template(template, &workload.template))
        };
        let reused = history(draft, workload).filter(is_it).max_by_key(|it| it.number).map(|it| it.hash.clone());
        let update = Some(reused.unwrap_or_else(|| revision::of(&workload.template)));
        next =
            Revisions { update, current: next.current.or(Some(before)).filter(|_| !is_daemon_set), generation: None };
    }
    if next != given {
        let mut revised = workload.clone();
        next.write(&mut revised);
        draft.store(Arc::new(revised));
    }
}

/// Once every pod is updated and Ready, even those below a partition are made from the latest template.
pub fn complete(draft: &mut Draft, workload: &Workload) {
    let (revisions, mut completed) = (Revisions::of(workload), workload.clone());
    Revisions { current: revisions.update.clone(), ..revisions }.write(&mut completed);
    draft.store(Arc::new(completed));
}

/// The template of the revision that pods with this label were made from.
pub fn find<'a>(snapshot: &'a Snapshot, workload: &Workload, hash: &Text) -> Option<&'a Arc<PodTemplate>> {
    let mut own = snapshot.children_of::<ControllerRevision>(&workload.key.namespace, &workload.key.name);
    own.find(|it| it.hash == *hash && is_of(it, workload))?.template.as_ref()
}

fn history<'a>(snapshot: &'a Snapshot, workload: &'a Workload) -> impl Iterator<Item = &'a Arc<ControllerRevision>> {
    let own = snapshot.children_of::<ControllerRevision>(&workload.key.namespace, &workload.key.name);
    own.filter(|it| is_of(it, workload))
}

fn is_of(revision: &ControllerRevision, workload: &Workload) -> bool {
    revision.owner.as_ref().is_some_and(|owner| owner.workload_kind() == Some(workload.key.kind))
}

fn remember(draft: &mut Draft, workload: &Workload, hash: Text, template: Arc<PodTemplate>) {
    if find(draft, workload, &hash).is_none() {
        let WorkloadKey { namespace, name, kind } = workload.key.clone();
        let number = history(draft, workload).map(|it| it.number).max().unwrap_or(0).saturating_add(1);
        let own = if hash.starts_with(&format!("{name}-")) { hash.clone() } else { arcstr::format!("{name}-{hash}") };
        let (owner, template) = (Some(Owner::new(kind, name).into()), Some(template));
        draft.store(Arc::new(ControllerRevision { namespace, name: own, owner, hash, number, template }));
    }
}

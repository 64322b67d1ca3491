//! What a release is: an install or an upgrade, with which hooks, and with what waiting for them.

use std::sync::Arc;

use super::backlog::Backlog;
use super::owners::{Family, children};
use super::partial;
use crate::cluster::Snapshot;
use crate::error::Warnings;
use crate::model::*;

/// The release with the hooks that it runs, in their order. Its other objects have been stored.
pub(super) fn selected(snapshot: &Snapshot, backlog: &Backlog, release: &Release, warnings: &mut Warnings) -> Release {
    let action = release.action.unwrap_or_else(|| {
        if is_upgrade(snapshot, backlog, release) {
            return HelmAction::Upgrade;
        }
        warn_of_upgrade_hooks(&release.hooks, warnings);
        HelmAction::Install
    });
    let mut hooks = Vec::from_iter(release.hooks.iter().filter(|hook| hook.action == action).cloned());
    hooks.sort_by(|a, b| (a.is_post, a.weight, &a.name).cmp(&(b.is_post, b.weight, &b.name)));
    Release { action: Some(action), hooks, ..release.clone() }
}

/// A workload that podfit itself has run has no uid, and shows by its ReplicaSets and pods.
fn is_upgrade(snapshot: &Snapshot, backlog: &Backlog, release: &Release) -> bool {
    let has_pods = |family: Family| family.pods(snapshot).into_iter().any(|id| snapshot.pod(id).status.exists);
    let named = |kind: &str, namespace: &Text, name: &Text| Family {
        namespace: namespace.clone(),
        name: name.clone(),
        kind: kind.into(),
    };
    let is_live = |key: &WorkloadKey| {
        snapshot.workload(key).is_some_and(|it| it.exists)
            || !children(snapshot, key).is_empty()
            || has_pods(Family::of_workload(key))
    };
    let jobs = release.hooks.iter().filter_map(|hook| Some(&hook.job()?.key));
    release.workloads.iter().chain(jobs).any(is_live)
        || partial::adopters(snapshot, backlog).any(|it| release.workloads.contains(&it.key))
        || release.pods.iter().any(|it| has_pods(named("Pod", &it.namespace, &it.name)))
        || release.resources.iter().any(|it| has_pods(named(&it.kind, &it.namespace, &it.name)))
}

/// The input may lack what an earlier install left, so an install is only a guess.
fn warn_of_upgrade_hooks(hooks: &[Hook], warnings: &mut Warnings) {
    let is_run = |hook: &Hook| hooks.iter().any(|it| it.action == HelmAction::Install && it.object == hook.object);
    if let Some(Hook { name, .. }) = hooks.iter().find(|hook| hook.runs() && !is_run(hook)) {
        warnings.raise("assumed-install", name, || {
            format!("a release that replaces nothing live is taken to be an install, so its hook {name} is not run; --helm can say")
        });
    }
}

/// Has the workloads that stand for each release's custom resources wait with its own.
pub(super) fn add_operated(snapshot: &Snapshot, releases: &mut [Release]) {
    for release in releases {
        for resource in std::mem::take(&mut release.resources) {
            let is_its = |it: &&Arc<Workload>| {
                it.operated.is_some() && it.owner.as_ref().is_some_and(|it| it.kind == resource.kind)
            };
            let operated = snapshot.children_of(&resource.namespace, &resource.name).filter(is_its);
            release.workloads.extend(operated.map(|it| it.key.clone()));
        }
    }
}

//! `kubectl delete` and `kubectl rollout restart`.

use std::sync::Arc;

use serde_json::json;

use super::history::EventType;
use super::kind::Kind;
use super::timed::{Deletion, TimedCluster};
use crate::admission::patched;
use crate::control::{Family, Mobility, mobility};
use crate::error::Result;
use crate::model::*;

/// Workloads whose pods are stopping. Each stays until they have, or they would pass for pods of an absent controller.
#[derive(Default)]
pub struct Deletions(Vec<Arc<Workload>>);

impl Deletions {
    pub fn delete(&mut self, cluster: &mut TimedCluster, kind: Kind, key: &Key) -> Result<()> {
        let why = arcstr::literal!("it was deleted");
        match kind {
            Kind::Pod => {
                let Some(id) = cluster.placer.find_pod(&key.namespace, &key.name) else { return Ok(()) };
                let pod = cluster.placer.pod(id).clone();
                let family = Family::of(&cluster.placer, &pod);
                cluster.history.deleted.extend((mobility(&pod) == Mobility::Bare).then_some(family));
                if pod.is_active() {
                    cluster.evict(
                        id,
                        Deletion { kind: EventType::Removed, reason: "Deleted", grace: None, is_disruption: false },
                        why,
                    );
                }
            }
            Kind::Workload(kind) => {
                let Some(workload) = cluster.placer.find_workload(&key.namespace, kind, &key.name).cloned() else {
                    return Ok(());
                };
                let family = Family::of_workload(&workload.key);
                cluster.note_workload(EventType::Deleted, &workload.key, String::new());
                cluster.control.hold(&workload.key, true);
                for id in family.pods(&cluster.placer) {
                    if cluster.placer.pod(id).is_active() {
                        cluster.control.delete(id, why.clone());
                    }
                }
                cluster.read_log(None);
                cluster.history.deleted.insert(family);
                self.0.push(workload);
            }
            _ => {
                let key = if kind == Kind::NodePool { &Key::global(&key.name) } else { key };
                cluster.control.placer.remove_of_kind(&kind.to_string(), key);
                cluster.note(EventType::Deleted, "", None, format!("{kind} {}", key.name));
                // Whatever a quota has refused is tried again.
                cluster.control.apply(Vec::new())?;
            }
        }
        Ok(())
    }

    /// Says whether any has ended: its pods are gone, or it has been applied again.
    pub fn review(&mut self, cluster: &mut TimedCluster) -> bool {
        let before = self.0.len();
        self.0.retain(|workload| {
            let (family, placer) = (Family::of_workload(&workload.key), &mut cluster.control.placer);
            if placer.workload(&workload.key).is_some_and(|now| !Arc::ptr_eq(&now.template, &workload.template)) {
                cluster.history.deleted.remove(&family);
            } else if family.pods(placer).into_iter().any(|id| placer.pod(id).status.terminating) {
                return true;
            } else {
                let below = placer.children_of::<Workload>(&family.namespace, &family.name);
                let below = below.filter(|it| it.owner.as_ref().is_some_and(|owner| owner.kind == family.kind));
                let keys = Vec::from_iter(below.chain([workload]).map(|it| it.key.clone()));
                keys.iter().for_each(|key| _ = placer.remove_workload(key));
            }
            cluster.control.hold(&workload.key, false);
            false
        });
        self.0.len() < before
    }
}

pub fn restart(cluster: &mut TimedCluster, key: &WorkloadKey) -> Result<()> {
    let Some(mut workload) = cluster.placer.workload(key).cloned() else { return Ok(()) };
    cluster.note_workload(EventType::Restarted, key, String::new());
    // No two restarts have the same value, as they would not in time either.
    let (name, value) = ("kubectl.kubernetes.io/restartedAt", cluster.history.events.len().to_string());
    let restarted = if workload.template.digest().is_some() && workload.operated.is_none() {
        let patch = json!({"spec": {"template": {"metadata": {"annotations": {name: value}}}}});
        patched(&cluster.placer, &Object::Workload(workload), &patch)?
    } else {
        // No manifest is kept for an annotation to change, and a label does as well.
        let labels = &mut Arc::make_mut(&mut Arc::make_mut(&mut workload).template).labels;
        *labels = labels.with([(name.into(), value.into())]);
        Object::Workload(workload)
    };
    cluster.control.apply(vec![restarted])
}

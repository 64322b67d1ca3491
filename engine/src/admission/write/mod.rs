//! What the API server does to a written object: it merges one that is there, and admits one that is new.

mod immutable;
mod merge;
mod record;
mod stored;
mod update;

use std::sync::Arc;

pub(crate) use stored::abridged;
pub(crate) use update::patched;

use super::object_count;
use super::rejection::Rejection;
use crate::cluster::{Draft, Snapshot};
use crate::error::Warnings;
use crate::input::schema::Field;
use crate::model::*;

/// The writes of one apply, in order.
#[derive(Default)]
pub(crate) struct Writes {
    /// The text of the object that comes next.
    announced: Option<Written>,
    /// The quotas whose `used` is still the whole of their status.
    pub quotas_with_status: Vec<Key>,
    pub rejected: Vec<RejectedWrite>,
    /// How many of those came before a workload's last write that passed.
    mended: ahash::AHashMap<WorkloadKey, usize>,
    pub warnings: Warnings,
}

impl Writes {
    /// With the refusals of earlier applies that nobody has been told of.
    pub fn after(rejected: Vec<RejectedWrite>) -> Self {
        Self { rejected, ..Self::default() }
    }

    /// Less those of workloads that a later write has put right.
    pub fn still_rejected(&self) -> Vec<RejectedWrite> {
        let mended = |write: &RejectedWrite| self.mended.get(&write.workload()?).copied();
        let standing =
            self.rejected.iter().enumerate().filter(|(index, it)| mended(it).is_none_or(|count| count <= *index));
        standing.map(|(_, write)| write.clone()).collect()
    }

    /// What is to be stored for an object, if anything. One that is live or was saved passes as it is.
    #[inline]
    pub fn review(&mut self, draft: &mut Draft, object: Object) -> Option<Object> {
        match object {
            Object::Pod(pod) => Some(Object::Pod(pod)),
            Object::Workload(workload) => {
                let passed = self.workload(draft, workload)?;
                if !self.rejected.is_empty() {
                    self.mended.insert(passed.key.clone(), self.rejected.len());
                }
                Some(Object::Workload(passed))
            }
            Object::Claim(claim) => self.claim(draft, claim).map(Object::Claim),
            Object::Written(it) => {
                self.announced = Some(it);
                None
            }
            Object::Unstructured(it) => {
                let earlier = draft.find::<Unstructured>(&it.namespace, &it.id).cloned();
                if it.exists && earlier.is_none() && it.manifest.is_none() && object_count::needs_no_record(&it) {
                    return None;
                }
                let verdict = if it.exists || earlier.is_some() { Ok(()) } else { self.create(draft, &it, None) };
                self.passed(verdict, &it.kind, &it.namespace, it.name()).map(|()| Object::Unstructured(it))
            }
            other => match self.announced.take() {
                Some(written) => self.other(draft, other, written.into()),
                None => Some(other),
            },
        }
    }

    /// A pod that is written over one which the API server has.
    pub fn pod(&mut self, earlier: &Pod, later: &Pod) -> Option<Pod> {
        self.passed(update::pod(earlier, later), "Pod", later.namespace(), &later.name)
    }

    #[inline]
    fn workload(&mut self, draft: &mut Draft, workload: Arc<Workload>) -> Option<Arc<Workload>> {
        let Some(written) = workload.manifest.as_ref().filter(|it| it.stage == Stage::Written) else {
            return Some(workload);
        };
        let WorkloadKey { namespace, name, kind } = &workload.key;
        let verdict = match draft.workload(&workload.key) {
            Some(earlier) => update::workload(draft, earlier, written, &mut self.warnings).map(Arc::new),
            None if !workload.selector.matches(&workload.template.labels)
                && !matches!(workload.details, WorkloadDetails::Job(_)) =>
            {
                Err(Rejection::invalid(["spec.template.metadata.labels: `selector` does not match template `labels`"]))
            }
            None if admits_any(draft, namespace) => return Some(workload),
            None => self.create(draft, &Unstructured::of_workload(&workload.key), None).map(|()| workload.clone()),
        };
        self.passed(verdict, &kind.name(), namespace, name)
    }

    fn claim(&mut self, draft: &Draft, claim: Arc<Claim>) -> Option<Arc<Claim>> {
        let earlier = draft.find::<Claim>(&claim.namespace, &claim.name).filter(|it| it.exists && !claim.exists);
        let faults = earlier.map(|earlier| immutable::of_claim(earlier, &claim)).unwrap_or_default();
        let verdict = if faults.is_empty() { Ok(claim.clone()) } else { Err(Rejection::invalid(faults)) };
        self.passed(verdict, "PersistentVolumeClaim", &claim.namespace, &claim.name)
    }

    fn other(&mut self, draft: &mut Draft, object: Object, written: Unstructured) -> Option<Object> {
        let held = draft.find::<Unstructured>(&written.namespace, &written.id).cloned();
        let verdict = match draft.counterpart(&object) {
            None => self.create(draft, &written, None).map(|()| {
                // A new object has no record, and an update is held to no text but a class's.
                let is_class = matches!(object, Object::StorageClass(_) | Object::RuntimeClass(_));
                (object, written.manifest.as_ref().filter(|_| is_class).map(record_free))
            }),
            Some(earlier) => update::other(draft, &earlier, object, &written, &mut self.warnings).and_then(|merged| {
                let plain = || Arc::new(Unstructured { extra_costs: Default::default(), ..written.clone() });
                let charged = held.clone().or_else(|| object_count::is_stored(&written).then(plain));
                charged.map_or(Ok(()), |charged| self.create(draft, &written, Some(&charged))).map(|()| merged)
            }),
        };
        let (object, manifest) = self.passed(verdict, &written.kind, &written.namespace, written.name())?;
        let is_counted = !written.namespace.is_empty() && !object_count::needs_no_record(&written);
        let is_needed = is_counted || manifest.is_some() && !matches!(object, Object::Node(_));
        if held.is_some() || is_needed {
            draft.store(Arc::new(Unstructured { manifest, exists: true, ..written }));
        }
        Some(object)
    }

    /// Admits a new object, or what an update adds to the cost of `earlier`.
    fn create(
        &mut self,
        draft: &mut Draft,
        object: &Unstructured,
        earlier: Option<&Unstructured>,
    ) -> Result<(), Rejection> {
        if admits_any(draft, &object.namespace) {
            return Ok(());
        }
        if earlier.is_none() && is_terminating(draft, &object.namespace) {
            return Err(Rejection::terminating(&object.namespace).of_resource(object.resource()));
        }
        object_count::charge(draft, object, earlier, &self.quotas_with_status, &mut self.warnings)
    }

    fn passed<T>(&mut self, verdict: Result<T, Rejection>, kind: &str, namespace: &Text, name: &str) -> Option<T> {
        let refuse = |rejection: Rejection| {
            let message = rejection.of_kind(kind).message(name);
            let rejected = RejectedWrite { kind: kind.into(), key: Key::new(namespace, &name.into()), message };
            self.warnings.raise("rejected-write", &rejected.message, || rejected.warning());
            self.rejected.push(rejected);
        };
        verdict.map_err(refuse).ok()
    }
}

/// A new object's text once it is stored. No record is read from it, whatever annotations it was written with.
fn record_free(written: &Manifest) -> Manifest {
    let json = written.json.read();
    let open = json.trim_end().strip_suffix('}').expect("an object is a map");
    Manifest::new(Stage::Stored, [open, ",\"", record::STORED, "\":null}"].concat())
}

fn is_terminating(snapshot: &Snapshot, namespace: &str) -> bool {
    snapshot.has_watched::<Namespace>() && snapshot.find::<Namespace>("", namespace).is_some_and(|it| it.terminating)
}

/// Whether nothing can refuse a new object of the namespace, pods and claims aside.
fn admits_any(snapshot: &Snapshot, namespace: &str) -> bool {
    !snapshot.has_watched::<Quota>() && !is_terminating(snapshot, namespace)
}

/// Admits a workload that a controller makes. The error is why it is refused.
pub(crate) fn admit_workload(draft: &mut Draft, key: &WorkloadKey) -> Result<(), Text> {
    if admits_any(draft, &key.namespace) {
        return Ok(());
    }
    let verdict = Writes::default().create(draft, &Unstructured::of_workload(key), None);
    verdict.map_err(|rejection| rejection.message(&key.name))
}

/// Whether Helm applies this workload on the server, where it does not mind that a hook is there already.
pub(crate) fn is_applied_server_side(snapshot: &Snapshot, workload: &Workload) -> bool {
    let stored = stored::Stored::read(snapshot, "", "", workload.manifest.as_deref(), Field::of_kind(""));
    stored.record.is_some_and(|record| record.method == record::Method::ServerSide)
}

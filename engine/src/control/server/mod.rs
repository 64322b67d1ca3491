//! The API server and the scheduler beside it: pods and claims are admitted, bound and deleted, and watchers are told.

mod creation;

use std::sync::Arc;

use ahash::{AHashMap, AHashSet};

use super::budget::{self, StaleBudgets};
use super::claim_owners::{delete_claim_if, delete_owned_claims};
use super::informer::Informer;
use super::owners::{Mobility, is_ready, is_stuck, mobility};
use super::queue::skip_message;
use super::record::{Origin, PodRecord, Status};
use super::resource_claims;
use crate::admission::Admission;
use crate::cluster::{NodeId, PodId, Snapshot};
use crate::error::{Result, Warnings};
use crate::model::*;
use crate::runtime::Runtime;
use crate::schedule::{Entry, Explanation, Placer, Queue, Queueing, Skip, Victim};

#[derive(Clone, Copy)]
pub struct Policy {
    /// Pods that were pending before count in the verdict too.
    pub strict: bool,
    pub preempts: bool,
    /// A victim's controller makes another pod.
    pub replaces_victims: bool,
    /// Time passes: the caller says when a deleted pod is gone, and when a placed one is ready.
    pub timed: bool,
}

impl Default for Policy {
    fn default() -> Self {
        Self { strict: false, preempts: true, replaces_victims: true, timed: false }
    }
}

/// A pod that must be placed before another is tried.
pub(super) type Predecessor = Option<(PodId, Origin)>;

/// What the controllers must know, and the journal does not tell.
#[derive(Clone)]
pub(super) enum WatchEvent {
    /// A pod of this template has been Ready for `minReadySeconds`.
    Available(Arc<PodTemplate>),
    /// A pod, as it was, is terminating or gone against its controller's will.
    Deleted { pod: Box<Pod>, is_gone: bool },
    /// The same for a victim that is not to be replaced.
    Preempted(Arc<PodTemplate>),
    /// A namespace's quotas have more room.
    QuotaReleased(Text),
}

pub struct ApiServer {
    pub placer: Placer,
    pub policy: Policy,
    pub warnings: Warnings,
    /// The writes that it has refused, pods' and claims' creations aside.
    pub rejected: Vec<RejectedWrite>,
    pub(super) runtime: Runtime,
    /// Pods from this sequence number on were made here.
    pub(super) first_sequence: u64,
    pub(super) admission: Admission,
    pub(super) session: Session,
    pub(super) informer: Informer,
    /// The session, the quota usage and the length of the log when each open transaction began.
    saved: Vec<(Session, Admission, usize)>,
    /// The pods that were placed, removed or preempted, in order.
    log: Vec<PodRecord>,
    /// The cluster's when the log was last taken.
    removals: u64,
    /// The pod whose last attempt is to be explained.
    pub(super) watch: Option<Key>,
    pub(super) explanation: Option<Explanation>,
}

/// What a rollback must restore besides the cluster.
#[derive(Clone, Default)]
pub(super) struct Session {
    pub queue: Queue<Origin>,
    /// The pods that have failed for the first time, until someone asks for them.
    pub unreported: Vec<Entry<Origin>>,
    pub events: Vec<WatchEvent>,
    pub budgets: StaleBudgets,
    /// The names of pods that have gone, which new ones avoid so that results are unambiguous.
    used_names: AHashSet<(Text, PodName)>,
    /// Pods that are Ready and not yet past `minReadySeconds`.
    pub newly_ready: AHashSet<PodId>,
}

impl ApiServer {
    pub(super) fn new(snapshot: Snapshot, mut warnings: Warnings, runtime: &Runtime) -> Self {
        if let Some(node) = snapshot.absent_node() {
            warnings.raise("missing-node", "", || {
                format!("pods run on node {node}, which the input lacks, so they take no room")
            });
        }
        resource_claims::warn_of_gates(&snapshot, &mut warnings);
        Self {
            first_sequence: snapshot.next_sequence(),
            removals: snapshot.removals(),
            placer: Placer::new(snapshot, runtime),
            policy: Policy::default(),
            warnings,
            rejected: Vec::new(),
            runtime: runtime.clone(),
            admission: Admission::new(),
            session: Session::default(),
            informer: Informer::default(),
            saved: Vec::new(),
            log: Vec::new(),
            watch: None,
            explanation: None,
        }
    }

    /// What happened since this was last called, in order.
    pub fn take_log(&mut self) -> Vec<PodRecord> {
        let mut log = std::mem::take(&mut self.log);
        if std::mem::replace(&mut self.removals, self.placer.removals()) != self.removals {
            log.retain(|record| record.is_current(&self.placer));
        }
        log
    }

    /// The pods that are pending, in the order that they came.
    pub fn pending(&self) -> impl Iterator<Item = PodId> {
        self.session.queue.pending(&self.placer).into_iter().map(|(it, _)| it.pod)
    }

    pub(super) fn is_available(&self, id: PodId) -> bool {
        is_ready(self.placer.pod(id)) && !self.session.newly_ready.contains(&id)
    }

    /// `is_changed` if the input has changed the pod's workload.
    pub(super) fn origin_of(&self, id: PodId, is_changed: bool) -> Origin {
        match self.placer.sequence(id) >= self.first_sequence || self.placer.pod(id).status.repacked {
            true => Origin::New,
            false if is_changed || self.policy.strict => Origin::Preexisting,
            false => Origin::Excused,
        }
    }

    /// Counts the usage of every quota now. A count that is first made inside a transaction goes with it.
    pub fn count_quotas(&mut self) {
        self.admission.open_ledgers(&self.placer);
    }

    /// Leaves pending pods alone from now on, so that a transaction is cheap.
    pub(super) fn forget_session(&mut self) {
        self.session.newly_ready.iter().for_each(|id| self.informer.touch(*id));
        self.session = Session { budgets: std::mem::take(&mut self.session.budgets), ..Session::default() };
        self.log.clear();
    }

    pub(super) fn begin(&mut self) {
        self.session.queue.catch_up(&mut self.placer);
        self.placer.begin();
        self.saved.push((self.session.clone(), self.admission.clone(), self.log.len()));
    }

    pub(super) fn commit(&mut self) {
        self.placer.commit();
        self.saved.pop();
    }

    pub(super) fn rollback(&mut self) {
        self.placer.rollback();
        if let Some((session, admission, logged)) = self.saved.pop() {
            self.session.newly_ready.symmetric_difference(&session.newly_ready).for_each(|id| self.informer.touch(*id));
            self.session = session;
            self.session.queue.pass_over_journal(&self.placer);
            self.admission.clone_from(&admission);
            self.log.truncate(logged);
        }
    }
}

/// Binding and readiness.
impl ApiServer {
    /// Runs the queue, if anything has changed since it last ran.
    pub(super) fn schedule(&mut self) -> Result<()> {
        let Self { placer, session: Session { queue, budgets, unreported, newly_ready, .. }, informer, policy, .. } =
            self;
        if !queue.has_work(placer) {
            return Ok(());
        }
        if policy.preempts && !budgets.keys.is_empty() && queue.may_preempt(placer) {
            budgets.refresh(placer, informer, newly_ready, &self.runtime);
        }
        let watch = self.watch.as_ref().and_then(|key| placer.find_pod(&key.namespace, &key.name));
        let round = queue.run(placer, &Queueing { preempt: policy.preempts, watch })?;
        unreported.extend(round.left.into_iter().filter(|_| policy.timed));
        self.explanation = round.explanation.or(self.explanation.take());
        self.note_victims(round.victims);
        let budgets = &self.session.budgets;
        let are_all_stale = round.placed.len() > 4 * budgets.keys.len() && budgets.has_all(&self.placer, &self.runtime);
        // The records take the entries' memory.
        let placed = round.placed.into_iter().filter_map(|Entry { pod: id, sequence, note, .. }| {
            let pod = self.placer.get_glance(id).filter(|it| it.sequence == sequence)?;
            if !are_all_stale {
                self.session.budgets.note(&self.placer, pod.template());
            }
            if pod.status().ready == self.policy.timed {
                self.placer.set_ready(id, !self.policy.timed);
            }
            Some(PodRecord::present(id, sequence, Status::Placed, None, note))
        });
        let mut records = placed.collect();
        if self.log.is_empty() {
            self.log = records
        } else {
            self.log.append(&mut records)
        }
        Ok(())
    }

    fn note_victims(&mut self, victims: Vec<Victim<Origin>>) {
        let gone: AHashMap<_, _> = victims.iter().map(|victim| (victim.id, victim.pod.clone())).collect();
        for Victim { pod, id, sequence, by: Entry { pod: by, note: origin, .. } } in victims {
            self.note_gone(id, &pod);
            match self.policy.replaces_victims {
                true => self.tell_controller(&pod, true),
                false => self.session.events.push(WatchEvent::Preempted(pod.template.clone())),
            }
            let preemptor = gone.get(&by).unwrap_or_else(|| self.placer.pod(by));
            self.log.push(PodRecord::preempted(pod, sequence, preemptor, origin));
        }
    }

    fn note_placed(&mut self, id: PodId, sequence: u64, origin: Origin) {
        self.placer.set_ready(id, !self.policy.timed);
        self.session.budgets.note(&self.placer, self.placer.glance(id).template());
        self.log.push(PodRecord::present(id, sequence, Status::Placed, None, origin));
    }

    /// Binds a pending pod where the caller has chosen, unfiltered.
    pub fn assume(&mut self, id: PodId, node: NodeId) {
        self.placer.assume(id, node);
        self.note_placed(id, self.placer.sequence(id), Origin::New);
    }

    /// Takes a pod off its node, to be placed again under the same name.
    pub fn requeue(&mut self, id: PodId) {
        self.placer.unbind(id);
        self.enqueue(id, self.placer.sequence(id), Origin::New, None);
    }

    /// `is_available` is false while it is Ready and not yet past `minReadySeconds`.
    pub fn set_ready(&mut self, id: PodId, is_ready: bool, is_available: bool) {
        self.placer.set_ready(id, is_ready);
        let (Session { newly_ready, budgets, events, .. }, template) =
            (&mut self.session, &self.placer.pod(id).template);
        let differs = if is_ready && !is_available { newly_ready.insert(id) } else { newly_ready.remove(&id) };
        if differs {
            events.push(WatchEvent::Available(template.clone()));
            self.informer.touch(id);
        }
        budgets.note(&self.placer, template);
    }
}

/// Deleting.
impl ApiServer {
    /// Deletes a node. Returns the pods that were on it or meant for it, which stay until they are purged.
    pub fn remove_node(&mut self, node: NodeId) -> Vec<PodId> {
        let name = Some(self.placer.node(node).name.clone());
        let meant = self.pending().filter(|id| self.placer.pod(*id).pinned_to == name);
        let pods = self.placer.pods_on(node).iter().copied().chain(meant).collect();
        self.placer.remove_node(node);
        pods
    }

    /// Deletes a pod with no grace period.
    pub fn purge(&mut self, id: PodId, why: Text) {
        let (sequence, pod) = (self.placer.sequence(id), self.remove(id));
        if mobility(&pod) != Mobility::Daemon {
            self.tell_controller(&pod, true);
        }
        if !pod.status.terminating {
            self.log.push(PodRecord::absent(pod, sequence, Status::Removed, why, Origin::New));
        }
    }

    /// Deletes a pod, which its controller replaces. If time passes, it is terminating until [`Self::finish`].
    pub fn delete(&mut self, id: PodId, why: Text) {
        let pod = self.placer.pod(id).clone();
        budget::remember_scale(&mut self.placer, &pod);
        self.retire(id, why);
        self.tell_controller(&pod, self.placer.get_pod(id).is_none());
    }

    /// The same, for a controller that wants no replacement.
    pub(super) fn retire(&mut self, id: PodId, why: Text) {
        let (sequence, pod) = (self.placer.sequence(id), self.placer.pod(id).clone());
        if self.placer.node_of(id).is_some() && (self.policy.timed || is_stuck(&self.placer, &pod)) {
            self.placer.set_terminating(id, true);
            self.session.budgets.note(&self.placer, &pod.template);
        } else {
            self.remove(id);
        }
        self.log.push(PodRecord::absent(pod, sequence, Status::Removed, why, Origin::New));
    }

    /// A pod has stopped, and is gone.
    pub fn finish(&mut self, id: PodId) -> Pod {
        let pod = self.remove(id);
        self.tell_controller(&pod, true);
        pod
    }

    /// A pod has run to its end. It stays, and takes no room.
    pub(super) fn succeed(&mut self, id: PodId) {
        self.placer.update_pod(id, |pod| (pod.status.phase, pod.status.ready) = (Phase::Succeeded, false));
        let namespace = self.placer.pod(id).namespace().clone();
        self.admission.recount(&namespace);
        self.session.events.push(WatchEvent::QuotaReleased(namespace));
    }

    /// Deletes a pod along with its owner. What the log says of it stands.
    pub(super) fn collect(&mut self, id: PodId) {
        let (sequence, pod) = (self.placer.sequence(id), self.remove(id));
        self.log.iter_mut().filter(|it| it.id() == Some(id) && it.sequence == sequence).for_each(|it| it.outlive(&pod));
    }

    /// A terminating pod has outlasted its grace period, and no longer counts against a quota.
    pub fn write_off(&mut self, id: PodId) {
        self.release(&self.placer.pod(id).clone());
        self.placer.set_overdue(id);
    }

    /// A StatefulSet's pods are queued together, but those behind one that found no node would never have been created.
    pub(super) fn withdraw_followers(&mut self) -> Vec<PodRecord> {
        let mut followers = self.session.queue.pending(&self.placer);
        followers.retain(|(_, skip)| *skip == Some(Skip::Predecessor));
        let withdraw = |(Entry { pod: id, sequence, note: origin, .. }, _)| {
            let pod = self.placer.remove_pod(id);
            self.admission.release(&pod);
            delete_owned_claims(&mut self.placer, &mut self.admission, &pod);
            for name in pod.spec().named_claims() {
                delete_claim_if(&mut self.placer, &mut self.admission, pod.namespace(), name, |it| {
                    it.origin == ClaimOrigin::Generated && it.selected_node.is_none() && it.volume_name.is_none()
                });
            }
            let message = skip_message(Skip::Predecessor, &pod);
            PodRecord::absent(pod, sequence, Status::Skipped, message, origin)
        };
        followers.into_iter().map(withdraw).collect()
    }

    pub(super) fn remove(&mut self, id: PodId) -> Pod {
        let pod = self.placer.remove_pod(id);
        self.note_gone(id, &pod);
        pod
    }

    fn note_gone(&mut self, id: PodId, pod: &Pod) {
        self.release(pod);
        delete_owned_claims(&mut self.placer, &mut self.admission, pod);
        self.session.budgets.note(&self.placer, &pod.template);
        self.session.newly_ready.remove(&id);
        self.session.used_names.insert((pod.namespace().clone(), pod.name.clone()));
    }

    fn release(&mut self, pod: &Pod) {
        self.admission.release(pod);
        if !pod.rules().resource_claims.is_empty() {
            resource_claims::retry(&mut self.placer, &mut self.admission, pod.namespace());
        }
        self.session.events.push(WatchEvent::QuotaReleased(pod.namespace().clone()));
    }

    fn tell_controller(&mut self, pod: &Pod, is_gone: bool) {
        self.session.events.push(WatchEvent::Deleted { pod: Box::new(pod.clone()), is_gone });
    }
}

//! What every controller is given for one sync of one workload, and what it gives back.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use crate::cluster::{NumberedNames, PodId, Snapshot};
use crate::control::informer::{Index, Observed, Seen, Subject};
use crate::control::owners::{is_stuck, pods_of};
use crate::control::record::{Origin, PodRecord, Status};
use crate::control::server::ApiServer;
use crate::error::{Result, Warnings};
use crate::model::*;

pub const SCALED_DOWN: Text = arcstr::literal!("scaled down");
pub const REPLACED: Text = arcstr::literal!("replaced by a new template");

/// Where a step leaves a workload.
#[derive(Default)]
pub struct Progress {
    /// It has outdated pods.
    pub rolls: bool,
    /// Why it is not yet whole and up to date, in case that turns out to be for good.
    pub unfinished: Option<Text>,
    /// It can go on at once, after the scheduler has had its turn.
    pub goes_on: bool,
}

impl Progress {
    pub fn awaiting(rolls: bool, goes_on: bool) -> Self {
        Self { rolls, unfinished: Some(arcstr::literal!("too few of its pods are ready for it to go on")), goes_on }
    }
}

/// What a controller remembers of a topmost workload from one sync to the next.
#[derive(Clone, Default)]
pub struct SyncState {
    /// The input changed its template or its replicas.
    pub changed: bool,
    /// It has had outdated pods, and has not been whole and up to date since.
    pub rolls: bool,
    pub is_rolling: bool,
    /// It makes no pod for now, as a Job that backs off, or none on these nodes, as a DaemonSet that does.
    pub is_held: bool,
    pub held_nodes: Rare<BTreeSet<Text>>,
    /// The number that its next pod's name starts from.
    pub next_name: u32,
    /// The template of its latest replicas, which later ones share if theirs is equal.
    template: Option<Arc<PodTemplate>>,
    /// The pods that it could not create when it last tried.
    pub refused: Rare<Vec<PodRecord>>,
    /// Those may lack the pods that wait behind an earlier one of their StatefulSet.
    pub has_followers: bool,
}

/// A new Deployment's ReplicaSet, and the template of its pods if admission takes them.
#[derive(Default)]
pub struct FirstSet {
    /// The Deployment, if it has no owner and no autoscaler changes its replicas.
    pub as_written: Option<Arc<Workload>>,
    pub set: Option<Arc<Workload>>,
    pub admitted: Option<Arc<PodTemplate>>,
    pub warnings: Warnings,
}

/// The API server, as the controller of one workload uses it.
pub struct Reconciler<'a> {
    pub server: &'a mut ApiServer,
    pub workload: &'a Workload,
    pub state: &'a mut SyncState,
    pub runs_cron_jobs: bool,
    /// It does not know which names have been given, and does not look for the lowest that is free.
    pub skips_used_names: bool,
    /// While time passes, a StatefulSet lists the pods that wait their turn only when it is asked to.
    pub lists_followers: bool,
    /// Empty unless it was worked out ahead.
    pub first: FirstSet,
}

impl Deref for Reconciler<'_> {
    type Target = ApiServer;

    fn deref(&self) -> &ApiServer {
        self.server
    }
}

impl DerefMut for Reconciler<'_> {
    fn deref_mut(&mut self) -> &mut ApiServer {
        self.server
    }
}

impl Reconciler<'_> {
    /// Runs `sync` with an index of the workload's pods as they are now: the last one if that `is_current`, or else
    /// an `empty` one, filled.
    pub fn with_index<I: Index, R>(
        &mut self,
        workload: &Workload,
        is_current: impl FnOnce(&I) -> bool,
        empty: impl FnOnce(&Snapshot) -> I,
        sync: impl FnOnce(&mut Self, &mut I) -> R,
    ) -> R {
        let ApiServer { placer, session, informer, .. } = &mut *self.server;
        let (observed, subject) = (Observed(placer, &session.newly_ready), Subject::Workload(workload.key.clone()));
        let mut lease = informer.take(observed, subject, is_current, || (empty(placer), pods_of(placer, workload)));
        let result = sync(self, &mut lease.index);
        self.informer.put_back(lease);
        result
    }

    pub fn pods_of(&self, workload: &Workload) -> impl Iterator<Item = Seen<'_>> {
        let observed = Observed(&self.placer, &self.session.newly_ready);
        pods_of(&self.placer, workload).into_iter().map(move |id| observed.see(id))
    }

    /// Whether a pod is terminating, and has to be waited for. With no time passing, only one that is stuck has.
    pub fn lingers(&self, id: PodId) -> bool {
        let pod = self.placer.pod(id);
        pod.status.terminating && !pod.status.phase.is_finished() && (self.policy.timed || is_stuck(&self.placer, pod))
    }

    /// Creates a workload's pod, or notes its refusal. `after` is a pod that must be placed first.
    pub fn create(&mut self, workload: &Workload, pod: Pod, after: Option<(PodId, Origin)>) -> Result<Option<PodId>> {
        let created = self.server.create_pod(self.with_status(workload, pod), after)?;
        Ok(created.map_err(|record| self.state.refused.make_mut().push(record)).ok())
    }

    /// Notes a pod that the workload wants and cannot create.
    pub fn refuse(&mut self, pod: Pod, status: Status, message: Text, origin: Origin) {
        let record = PodRecord::absent(pod, self.placer.next_sequence(), status, message, origin);
        self.state.refused.make_mut().push(record);
    }

    /// Creates `count` replicas of a template, named by their workload and a number.
    pub fn create_replicas(&mut self, workload: &Workload, template: &Arc<PodTemplate>, count: u32) -> Result<()> {
        let admitted = self.admit(template).ok();
        self.create_admitted(workload, admitted, LazyCell::new(|| template.clone()), count)
    }

    /// The same for the pods of a ReplicaSet, or of a ReplicationController.
    pub fn create_replicas_of(&mut self, controller: &Workload, count: u32) -> Result<()> {
        let (workload, template) = (self.workload, LazyCell::new(|| owned_template(controller, [])));
        let is_its = |it: &mut Arc<PodTemplate>| {
            it.owner.as_ref().is_some_and(|owner| Text::ptr_eq(&owner.name, &controller.key.name))
        };
        let admitted = self.first.admitted.take_if(is_its).or_else(|| self.admit(&template).ok());
        self.create_admitted(workload, admitted, template, count)
    }

    fn create_admitted(
        &mut self,
        workload: &Workload,
        admitted: Option<Arc<PodTemplate>>,
        template: LazyCell<Arc<PodTemplate>, impl FnOnce() -> Arc<PodTemplate>>,
        count: u32,
    ) -> Result<()> {
        if self.state.template != admitted {
            self.state.template = admitted;
        }
        let is_plain = |it: &Arc<PodTemplate>| {
            workload.node_name.is_none() && it.spec.outside_volumes() == 0 && it.spec.rules.resource_claims.is_empty()
        };
        let like = self.state.template.clone().filter(is_plain);
        let like = like.map(|template| self.with_status(workload, Pod::new("", template)));
        let (key, mut made) = (&self.workload.key, 0);
        while made < count {
            let mut names = NumberedNames::new(&key.namespace, &key.name, self.state.next_name, count - made);
            let unused = self.unused_names(&key.namespace, &names);
            self.state.next_name += unused as u32 + u32::from(unused < names.numbers.len());
            names.truncate(unused);
            if (made + unused as u32) >> 15 > made >> 15 {
                self.runtime.progress("creating pods", made as usize, count as usize)?;
            }
            made += unused as u32;
            if let Some(like) = like.as_ref().filter(|_| unused > 0) {
                self.create_alike(like, &mut names)?;
            }
            for name in names.iter() {
                self.create(workload, Pod::ready(name, Arc::clone(&template)), None)?;
            }
        }
        Ok(())
    }

    /// Goes on from the number `least` to one that is free, in strides, so that a long run of used names is not read.
    pub fn skip_used_names(&mut self, least: u32) {
        const LONGEST_STRIDE: u32 = 256;
        let (key, mut next, mut stride) = (&self.workload.key, least.max(self.state.next_name), 1);
        while stride > 0 {
            let last = NumberedNames::new(&key.namespace, &key.name, next + stride - 1, 1);
            (next, stride) = match self.unused_names(&key.namespace, &last) {
                0 => (next + stride, LONGEST_STRIDE.min(2 * stride)),
                _ => (next, stride / 2),
            };
        }
        self.state.next_name = next;
    }

    fn with_status(&self, workload: &Workload, mut pod: Pod) -> Pod {
        (pod.status.exists, pod.status.ready) = (true, !self.policy.timed);
        pod.node = workload.node_name.clone();
        pod.status.set_lifetime(workload.lifetime.clone());
        pod
    }

    /// Retires a pod. With no time passing, one that was made only on the way is not told of.
    pub fn scale_away(&mut self, id: PodId, why: Text) {
        match self.policy.timed || self.placer.sequence(id) < self.first_sequence {
            true => self.retire(id, why),
            false => _ = self.remove(id),
        }
    }

    /// For a workload whose ReplicaSet or Job is refused. That is news even if the workload is not.
    pub fn stall(&mut self, why: Text) -> Progress {
        self.state.changed = true;
        Progress { rolls: true, unfinished: Some(why), goes_on: false }
    }

    pub fn warn_of_on_delete(&mut self, workload: &Workload) {
        self.warnings.raise("on-delete", &workload.key.name, || {
            format!("{} has the OnDelete strategy, so its pods keep their old template", workload.key)
        });
    }
}

/// The template of a controller's pods, with the labels that it adds.
pub fn owned_template(controller: &Workload, labels: impl IntoIterator<Item = (Text, Text)>) -> Arc<PodTemplate> {
    template_for(controller, &controller.template, labels)
}

/// The same from an earlier template.
pub fn template_for(
    controller: &Workload,
    template: &PodTemplate,
    labels: impl IntoIterator<Item = (Text, Text)>,
) -> Arc<PodTemplate> {
    let mut labels = labels.into_iter().peekable();
    Arc::new(PodTemplate {
        labels: if labels.peek().is_some() { template.labels.with(labels) } else { template.labels.clone() },
        owner: Some(Owner::new(controller.key.kind, controller.key.name.clone()).into()),
        ..template.clone()
    })
}

//! Pods come, change, are bound and go.

use std::sync::Arc;

use super::{Draft, Undo, note_move};
use crate::cluster::journal::{Change, Move};
use crate::cluster::objects::Stored;
use crate::cluster::pod_names::{LentNames, NameHash, NumberedNames};
use crate::cluster::records::Record;
use crate::cluster::touch::touch;
use crate::cluster::{Demand, NodeId, PodId, Snapshot, Vacancy};
use crate::error::{Error, Result};
use crate::model::{Pod, PodRules, PodStatus, PodTemplate, ResourceClaim, Text, limits};

impl Draft {
    /// Adds a pod, or replaces the one of that name, which keeps its id and its place in input order.
    pub fn put_pod(&mut self, pod: Pod) -> Result<PodId> {
        let hash = NameHash::new(pod.namespace(), &pod.name);
        let earlier = self.snapshot.pods.find(hash, pod.namespace(), &pod.name);
        self.check_limits(&pod, earlier)?;
        let sequence = match earlier {
            Some(id) => self.take_pod(id).sequence,
            None => self.snapshot.pods.new_sequence(),
        };
        Ok(self.insert_pod(Some(hash), pod, sequence))
    }

    /// Adds a pod under a name that [`Snapshot::vacancy`] has just found to be free.
    pub fn add_pod(&mut self, Vacancy(hash): Vacancy, pod: Pod) -> Result<PodId> {
        self.check_limits(&pod, None)?;
        let sequence = self.snapshot.pods.new_sequence();
        Ok(self.insert_pod(hash, pod, sequence))
    }

    /// A vacancy for each of the first few pods, which must be the next to be added, in this order. If they are not,
    /// their names take room in the index and find nothing.
    pub fn index_names<'a>(&mut self, pods: impl Iterator<Item = &'a Pod>) -> Vec<Vacancy> {
        let mut ids = self.snapshot.pods.fresh_ids();
        self.snapshot.pods.by_name.insert_free(&mut ids, pods)
    }

    /// Lets `work` have names indexed on one thread while it adds pods on another. Meanwhile no pod is found by name,
    /// and none may be added but with a vacancy from that index.
    pub fn lend_names<R>(&mut self, work: impl FnOnce(&mut Self, &mut LentNames) -> R) -> R {
        let pods = &mut self.snapshot.pods;
        let mut lent = LentNames { ids: pods.fresh_ids(), names: std::mem::take(&mut pods.by_name) };
        let result = work(self, &mut lent);
        self.snapshot.pods.by_name = lent.names;
        result
    }

    /// Adds copies of a pending pod that has no claims, under [free names](Snapshot::vacant_names). `added`
    /// hears of each id and sequence number.
    pub fn add_replicas(&mut self, like: &Pod, names: &NumberedNames, mut added: impl FnMut(PodId, u64)) -> Result<()> {
        limits::PODS.check(self.pod_count() + names.numbers.len())?;
        let mut undo = (!self.marks.is_empty()).then_some(&mut self.undo);
        self.snapshot.pods.insert_replicas(like, names, |id, sequence| {
            undo.iter_mut().for_each(|undo| undo.push(Undo::AddPod(id)));
            added(id, sequence);
        });
        Ok(())
    }

    /// Prepares for about so many more pods that come one by one.
    pub fn expect_pods(&mut self, more: usize) {
        self.snapshot.pods.reserve(more);
    }

    /// Prepares for about so many more workloads' first pods.
    pub fn expect_workloads(&mut self, more: usize) {
        self.snapshot.pods.cohorts.reserve(more);
    }

    /// Changes anything about a pod but its name and namespace. It keeps its id.
    pub fn update_pod(&mut self, id: PodId, change: impl FnOnce(&mut Pod)) {
        let Record { mut pod, sequence, .. } = self.take_pod(id);
        let had_node = pod.node.is_some();
        change(&mut pod);
        if pod.status.phase.is_finished() || had_node && pod.node.is_none() {
            self.release_claims(&pod, pod.status.phase.is_finished());
        }
        self.insert_pod(Some(NameHash::new(pod.namespace(), &pod.name)), pod, sequence);
    }

    /// Changes a pending pod as admission does, which gives it these `rules`, and marks it as existing.
    #[inline]
    pub fn admit_pod(&mut self, id: PodId, rules: &PodRules, change: impl FnOnce(&mut Arc<PodTemplate>)) {
        let admit = |pod: &mut Pod| {
            change(&mut pod.template);
            pod.status.exists = true;
        };
        // Admission leaves names, labels, owners and volumes alone, so only these can change what is indexed.
        let own = self.pod(id);
        let is_alike = (&rules.pod_affinity, &rules.pod_anti_affinity, rules.priority.unwrap_or(0))
            == (&own.rules().pod_affinity, &own.rules().pod_anti_affinity, own.priority());
        if self.marks.is_empty() && is_alike {
            self.snapshot.pods.edit(id, admit);
            self.journal.note(|| Change::Pending(id));
        } else {
            self.update_pod(id, admit);
        }
    }

    /// Says whether a pod is Ready, which no index depends on.
    #[inline]
    pub fn set_ready(&mut self, id: PodId, ready: bool) {
        if self.glance(id).status().ready != ready {
            self.edit_status(id, |status| status.ready = ready);
        }
    }

    /// Says that a terminating pod has outlasted its grace period, which no index depends on either.
    pub fn set_overdue(&mut self, id: PodId) {
        self.edit_status(id, |status| status.overdue = true);
    }

    /// Says whether a pod is terminating.
    pub fn set_terminating(&mut self, id: PodId, terminating: bool) {
        let Record { node, ref pod, .. } = *self.snapshot.pods.record(id);
        if node == NodeId::NONE {
            self.update_pod(id, |pod| pod.status.terminating = terminating);
        } else if pod.status.terminating != terminating {
            note_move(&mut self.journal, &self.snapshot, id, node, -1);
            self.snapshot.pods.set_terminating(id, terminating);
            note_move(&mut self.journal, &self.snapshot, id, node, 1);
            self.note_if_nowhere(id);
            self.remember(|| Undo::Terminating { pod: id, was: !terminating });
        }
    }

    pub(super) fn edit_status(&mut self, id: PodId, change: impl FnOnce(&mut PodStatus)) {
        if !self.marks.is_empty() {
            self.undo.push(Undo::Status { pod: id, was: self.glance(id).status().clone() });
        }
        self.snapshot.pods.edit(id, |pod| change(&mut pod.status));
        self.journal.note(|| Change::Status(id));
    }

    pub fn remove_pod(&mut self, id: PodId) -> Pod {
        let pod = self.take_pod(id).pod;
        self.release_claims(&pod, true);
        pod
    }

    /// Frees the devices of a pod that has left its node, and deletes its own claims if it `has_ended`.
    pub fn release_claims(&mut self, pod: &Pod, has_ended: bool) {
        for entry in self.claim_entries(pod) {
            match self.snapshot.released(pod, entry, has_ended) {
                Some((_, Some(after))) => self.store(Arc::new(after)),
                Some((before, None)) => drop(self.discard::<ResourceClaim>(before.identity())),
                None => {}
            }
        }
    }

    /// Puts a pod on a node, unfiltered, and clears its nomination.
    #[inline]
    pub fn bind(&mut self, id: PodId, node: NodeId) {
        if !self.pod(id).is_pending() {
            let name = self.node(node).name.clone();
            return self.update_pod(id, |pod| pod.node = Some(name));
        }
        if self.pod(id).rules().gpu_share.is_some() {
            let name = self.node(node).name.clone();
            return self.update_pod(id, |pod| {
                pod.node = Some(name);
                pod.status.nominate(None);
                pod.hold_gpus(Default::default());
            });
        }
        let nominated = self.snapshot.pods.settle(id, self.snapshot.nodes.slot(node).name.clone());
        self.occupy(id, node);
        if let Some(promised) = nominated.as_ref().and_then(|name| self.find_node(name)).filter(|it| *it != node) {
            self.journal.note(|| Change::Unnominated(promised));
        }
        self.remember(|| Undo::Bind { pod: id, nominated });
    }

    /// The same for pending pods of one priority, with the same volumes, no nomination and no share of a GPU.
    /// `demands` has one for each, or one for all.
    pub fn bind_batch(&mut self, bindings: &[(PodId, NodeId)], demands: &[Demand]) {
        let Some(volumes) = bindings.first().map(|(id, _)| self.glance(*id).like.spec().outside_volumes()) else {
            return;
        };
        debug_assert!(bindings.iter().all(|(id, _)| self.glance(*id).like.rules().gpu_share.is_none()));
        let Snapshot { pods, nodes, .. } = &mut self.snapshot;
        // Counting a reference waits for every earlier read, so all that will miss the cache is read before any is.
        touch(bindings, |(_, node)| nodes.slot(*node).stamp as usize ^ nodes.slot(*node).usage.load.pods as usize);
        for ((id, node), demand) in bindings.iter().zip(demands.iter().cycle()) {
            nodes.admit(*node, *id, demand, volumes);
        }
        let is_plain = demands.iter().all(|it| it.request.others.is_empty());
        let note = |alike: &[(PodId, NodeId)], template: &Arc<PodTemplate>| {
            self.journal.note_all(alike.iter().map(|&(pod, node)| {
                let (stamp, template) = (nodes.slot(node).stamp, template.clone());
                Change::Moved(Move { pod, node, stamp, template, terminating: false, is_plain, sign: 1 })
            }));
        };
        pods.bind_batch(bindings, |node| &nodes.slot(node).name, note);
        if !self.marks.is_empty() {
            self.undo.extend(bindings.iter().map(|(pod, _)| Undo::Bind { pod: *pod, nominated: None }));
        }
    }

    /// Takes a pod off its node, so that it is pending.
    pub fn unbind(&mut self, id: PodId) {
        self.update_pod(id, |pod| pod.node = None);
    }

    #[inline]
    fn check_limits(&mut self, pod: &Pod, earlier: Option<PodId>) -> Result<()> {
        limits::PODS.check(self.pod_count() + usize::from(earlier.is_none()))?;
        let Some(node) = occupied_by(pod).and_then(|name| self.snapshot.nodes.find(name)) else { return Ok(()) };
        let (usage, request) =
            (self.snapshot.usage(node), &self.last_demand.of(pod.spec(), self.snapshot.switches()).request);
        let mut overflow = usage.overflow(request);
        if let Some(id) = earlier.filter(|id| overflow.is_some() && self.snapshot.pods.record(*id).node == node) {
            let mut others = usage.clone();
            others.shift(&Demand::of(self.snapshot.pod(id).spec(), self.snapshot.switches()), -1);
            overflow = others.overflow(request);
        }
        let Some(resource) = overflow else { return Ok(()) };
        let message = format!("the {resource} requests on its node add up to more than the limit of 64 bits");
        Err(Error::limit(message).in_object(format_args!("Pod {}", pod.key())))
    }

    #[inline]
    pub(super) fn insert_pod(&mut self, hash: Option<NameHash>, mut pod: Pod, sequence: u64) -> PodId {
        let node = occupied_by(&pod).map(|name| self.snapshot.nodes.open(name));
        if let Some(share) = &pod.rules().gpu_share {
            let gpus = node.map(|node| self.snapshot.usage(node).gpus());
            pod.hold_gpus(gpus.map(|(gpus, count)| gpus.seats(count, share)).unwrap_or_default());
        }
        let id = self.snapshot.pods.insert(hash, pod, sequence);
        if let Some(node) = node {
            self.occupy(id, node);
        }
        self.note_if_nowhere(id);
        self.remember(|| Undo::AddPod(id));
        id
    }

    #[inline]
    fn note_if_nowhere(&mut self, id: PodId) {
        if self.snapshot.node_of(id).is_none() {
            self.journal.note(|| Change::Pending(id));
        }
    }

    pub(super) fn take_pod(&mut self, id: PodId) -> Record {
        self.note_if_nowhere(id);
        self.vacate(id);
        let record = self.snapshot.pods.remove(id);
        let nominated = record.pod.status.nominated_node.as_ref().filter(|_| record.pod.is_pending());
        if let Some(promised) = nominated.and_then(|name| self.find_node(name)) {
            self.journal.note(|| Change::Unnominated(promised));
        }
        self.remember(|| Undo::RemovePod(id, Box::new(record.clone())));
        record
    }

    #[inline]
    fn occupy(&mut self, id: PodId, node: NodeId) {
        let Snapshot { pods, nodes, kubernetes, .. } = &mut self.snapshot;
        pods.seat(id, node);
        let pod = &pods.record(id).pod;
        nodes.admit(node, id, self.last_demand.of(pod.spec(), &kubernetes.switches), pod.spec().outside_volumes());
        note_move(&mut self.journal, &self.snapshot, id, node, 1);
    }

    pub(super) fn vacate(&mut self, id: PodId) {
        let node = self.snapshot.pods.record(id).node;
        if node != NodeId::NONE {
            note_move(&mut self.journal, &self.snapshot, id, node, -1);
            let Snapshot { pods, nodes, kubernetes, .. } = &mut self.snapshot;
            let pod = &pods.record(id).pod;
            nodes.release(
                node,
                id,
                self.last_demand.of(pod.spec(), &kubernetes.switches),
                pod.spec().outside_volumes(),
            );
            pods.seat(id, NodeId::NONE);
        }
    }
}

fn occupied_by(pod: &Pod) -> Option<&Text> {
    pod.node.as_ref().filter(|_| !pod.status.phase.is_finished())
}

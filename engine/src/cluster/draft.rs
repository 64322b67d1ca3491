//! Changes to a cluster, and transactions that take them back.

use std::ops::Deref;
use std::sync::Arc;

use super::journal::{Change, Journal, Move, NodeChange};
use super::nodes::new_stamp;
use super::objects::{Identity, Objects, Receiver, Stored};
use super::pod_names::{NameHash, NumberedNames};
use super::records::Record;
use super::usage::LastDemand;
use super::{Demand, NodeId, PodId, Snapshot, Vacancy};
use crate::error::{Error, Result};
use crate::model::{Key, Kubernetes, Node, Object, Pod, PodRules, PodTemplate, Text, Workload, WorkloadKey, limits};

/// A cluster being changed. It stores objects as they are given, and never expands, admits or places.
///
/// A change that fails leaves it as it was.
#[derive(Default)]
pub struct Draft {
    snapshot: Snapshot,
    undo: Vec<Undo>,
    /// The length of `undo` when each open transaction began.
    marks: Vec<usize>,
    journal: Journal,
    last_demand: LastDemand,
}

enum Undo {
    AddPod(PodId),
    RemovePod(PodId, Box<Record>),
    Bind { pod: PodId, nominated: Option<Text> },
    Ready { pod: PodId, was: bool },
    SetNode { name: Text, node: Option<Arc<Node>>, stamp: u64 },
    SetObject(Box<dyn FnOnce(&mut Draft) + Send + Sync>),
}

impl Deref for Draft {
    type Target = Snapshot;

    #[inline]
    fn deref(&self) -> &Snapshot {
        &self.snapshot
    }
}

impl Draft {
    pub fn new(snapshot: Snapshot) -> Self {
        Self { snapshot, ..Self::default() }
    }

    /// The same with a journal, for a draft that something will follow.
    pub fn with_journal(snapshot: Snapshot) -> Self {
        Self { journal: Journal::kept(), ..Self::new(snapshot) }
    }

    /// A copy with no open transaction, for a reader at `cursor` to go on following, if that is worth it.
    pub fn fork(&self, cursor: u64) -> Option<Self> {
        Some(Self { journal: self.journal.tail(cursor)?, ..Self::new(self.snapshot()) })
    }

    /// The cluster as it stands, with the changes of any open transaction.
    pub fn snapshot(&self) -> Snapshot {
        self.snapshot.clone()
    }

    pub fn into_snapshot(self) -> Snapshot {
        self.snapshot
    }

    #[inline]
    pub fn journal(&self) -> &Journal {
        &self.journal
    }

    /// For the reader that must miss nothing to call once it has caught up.
    #[inline]
    pub fn trim_journal(&mut self) {
        self.journal.trim();
    }

    /// Adds an object, or replaces the one of the same kind and name.
    pub fn put(&mut self, object: Object) -> Result<()> {
        match object {
            Object::Node(node) => drop(self.put_node(node)?),
            Object::Pod(pod) => drop(self.put_pod(pod)?),
            other => Objects::dispatch(other, self),
        }
        Ok(())
    }

    /// The pods that are on nodes stay there, and count as this version counts them.
    pub fn set_kubernetes(&mut self, kubernetes: Kubernetes) {
        let old = std::mem::replace(&mut self.snapshot.kubernetes, kubernetes);
        if old.switches != kubernetes.switches {
            let Snapshot { pods, nodes, .. } = &mut self.snapshot;
            for (_, record) in pods.iter().filter(|(_, record)| record.node != NodeId::NONE) {
                let [before, after] = [old, kubernetes].map(|it| Demand::of(record.pod.spec(), &it.switches));
                if before != after {
                    nodes.recount(record.node, &before, &after);
                }
            }
            self.last_demand = LastDemand::default();
            self.journal.note(|| Change::Object(Arc::new(kubernetes.switches)));
        }
        self.remember(|| Undo::SetObject(Box::new(move |draft| draft.set_kubernetes(old))));
    }

    /// Adds or replaces any object but a node or a pod.
    pub fn store<T: Stored>(&mut self, object: Arc<T>) {
        let old = T::store_mut(&mut self.snapshot.objects).put(object.clone());
        old.iter().chain([&object]).for_each(|version| self.journal.note(|| Change::Object(version.clone())));
        self.remember(|| {
            Undo::SetObject(Box::new(move |draft| match old {
                Some(old) => draft.store(old),
                None => drop(draft.discard::<T>(object.identity())),
            }))
        });
    }

    pub fn remove<T: Stored>(&mut self, key: &Key) -> Option<Arc<T>> {
        self.discard((&key.namespace, &key.name, None))
    }

    /// Removes any object but a node, a pod or a workload, by the name that manifests give its kind.
    pub fn remove_of_kind(&mut self, kind: &str, key: &Key) {
        Objects::remove_of_kind(self, kind, key);
    }

    /// Its pods stay.
    pub fn remove_workload(&mut self, key: &WorkloadKey) -> Option<Arc<Workload>> {
        self.discard((&key.namespace, &key.name, Some(key.kind)))
    }

    fn discard<T: Stored>(&mut self, identity: Identity<'_>) -> Option<Arc<T>> {
        let old = T::store_mut(&mut self.snapshot.objects).remove(identity)?;
        self.journal.note(|| Change::Object(old.clone()));
        let kept = old.clone();
        self.remember(|| Undo::SetObject(Box::new(move |draft| draft.store(kept))));
        Some(old)
    }
}

impl Receiver for Draft {
    fn receive<T: Stored>(&mut self, object: Arc<T>) {
        self.store(object);
    }

    fn remove<T: Stored>(&mut self, key: &Key) {
        Draft::remove::<T>(self, key);
    }
}

/// Nodes.
impl Draft {
    /// Adds a node, or replaces the one of that name, which keeps its id and its pods.
    pub fn put_node(&mut self, node: Arc<Node>) -> Result<NodeId> {
        let stamp = match self.find_node(&node.name) {
            Some(id) => self.node_stamp(id),
            None => limits::NODES.check(self.node_count() + 1).map(|()| new_stamp())?,
        };
        Ok(self.set_node(&node.name.clone(), Some(node), stamp))
    }

    /// Its pods stay, and count again if a node of that name returns.
    pub fn remove_node(&mut self, id: NodeId) -> Arc<Node> {
        let node = self.node(id).clone();
        self.set_node(&node.name, None, 0);
        node
    }

    fn set_node(&mut self, name: &Text, node: Option<Arc<Node>>, stamp: u64) -> NodeId {
        let id = self.snapshot.nodes.open(name);
        let old_stamp = self.node_stamp(id);
        if node.is_none() {
            self.note_all_on(id, -1);
        }
        let old = self.snapshot.nodes.set(id, node.clone(), stamp);
        if old != node {
            let stamp = if node.is_some() { stamp } else { old_stamp };
            self.journal.note(|| Change::Node(Arc::new(NodeChange { id, stamp, before: old.clone(), after: node })));
        }
        if old.is_none() {
            self.note_all_on(id, 1);
        }
        self.remember(|| Undo::SetNode { name: name.clone(), node: old, stamp: old_stamp });
        id
    }

    fn note_all_on(&mut self, node: NodeId, sign: i8) {
        let pods = self.snapshot.get_node(node).map_or(&[][..], |_| self.snapshot.pods_on(node));
        pods.iter().for_each(|pod| note_move(&mut self.journal, &self.snapshot, *pod, node, sign));
    }
}

/// Pods.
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
        Ok(self.insert_pod(hash, pod, sequence))
    }

    /// Adds a pod under a name that [`Snapshot::vacancy`] has just found to be free.
    pub fn add_pod(&mut self, Vacancy(hash): Vacancy, pod: Pod) -> Result<PodId> {
        self.check_limits(&pod, None)?;
        let sequence = self.snapshot.pods.new_sequence();
        Ok(self.insert_pod(hash, pod, sequence))
    }

    /// The same for copies of a pending pod that has no claims, under [free names](Snapshot::vacant_names). `added`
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
        self.insert_pod(NameHash::new(pod.namespace(), &pod.name), pod, sequence);
    }

    /// Changes a pending pod as admission does, which gives it these `rules`, and marks it as existing.
    #[inline]
    pub fn admit_pod(&mut self, id: PodId, rules: &PodRules, change: impl FnOnce(&mut Arc<PodTemplate>)) {
        let admit = |pod: &mut Pod| {
            change(&mut pod.template);
            pod.status.exists = true;
        };
        // Admission leaves names, labels, owners and volumes alone, so only these can change what is indexed.
        let is_alike = rules.pod_terms().next().is_none() && rules.priority.unwrap_or(0) == self.pod(id).priority();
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
            self.snapshot.pods.edit(id, |pod| pod.status.ready = ready);
            self.journal.note(|| Change::Ready(id));
            self.remember(|| Undo::Ready { pod: id, was: !ready });
        }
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
                Some((before, None)) => drop(self.discard::<crate::model::ResourceClaim>(before.identity())),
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
        let Snapshot { pods, nodes, .. } = &mut self.snapshot;
        // Counting a reference waits for every earlier read, so all that will miss the cache is read before any is.
        let slots = bindings.iter().map(|(_, node)| nodes.slot(*node));
        std::hint::black_box(slots.fold(0, |sum, slot| sum ^ slot.stamp ^ slot.usage.load.pods as u64));
        for ((id, node), demand) in bindings.iter().zip(demands.iter().cycle()) {
            nodes.admit(*node, *id, demand, volumes);
        }
        let note = |pod, node, template| {
            let moved = Move { pod, node, stamp: nodes.slot(node).stamp, template, terminating: false, sign: 1 };
            self.journal.note(|| Change::Moved(moved));
        };
        pods.bind_batch(bindings, |node| &nodes.slot(node).name, note);
        bindings.iter().for_each(|(pod, _)| self.remember(|| Undo::Bind { pod: *pod, nominated: None }));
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
    fn insert_pod(&mut self, hash: NameHash, mut pod: Pod, sequence: u64) -> PodId {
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

    fn take_pod(&mut self, id: PodId) -> Record {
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

    fn vacate(&mut self, id: PodId) {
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

/// A pod on a node that is absent is nowhere, as far as the journal tells.
#[inline(always)]
fn note_move(journal: &mut Journal, snapshot: &Snapshot, id: PodId, node: NodeId, sign: i8) {
    let (pod, stamp) = (snapshot.pod(id), snapshot.node_stamp(node));
    if stamp != 0 {
        let terminating = pod.status.terminating;
        journal
            .note(|| Change::Moved(Move { pod: id, node, stamp, template: pod.template.clone(), terminating, sign }));
    }
}

fn occupied_by(pod: &Pod) -> Option<&Text> {
    pod.node.as_ref().filter(|_| !pod.status.phase.is_finished())
}

/// Transactions, which nest. `commit` and `rollback` end the innermost, and do nothing if none is open.
impl Draft {
    pub fn begin(&mut self) {
        self.marks.push(self.undo.len());
    }

    /// The pods that the open transactions have added, changed or removed, in order of id.
    pub fn touched_pods(&self) -> Vec<PodId> {
        let pod_of = |step: &Undo| match step {
            Undo::AddPod(pod) | Undo::RemovePod(pod, _) | Undo::Bind { pod, .. } | Undo::Ready { pod, .. } => {
                Some(*pod)
            }
            Undo::SetNode { .. } | Undo::SetObject(_) => None,
        };
        let mut pods = Vec::from_iter(self.undo.iter().filter_map(pod_of));
        pods.sort_unstable();
        pods.dedup();
        pods
    }

    pub fn commit(&mut self) {
        self.marks.pop();
        if self.marks.is_empty() {
            self.undo.clear();
        }
    }

    /// Restores every object, under the id that it had.
    pub fn rollback(&mut self) {
        let Some(mark) = self.marks.pop() else { return };
        // With no marks, the steps back are not themselves remembered.
        let outer = std::mem::take(&mut self.marks);
        while let Some(step) = (self.undo.len() > mark).then(|| self.undo.pop()).flatten() {
            match step {
                Undo::AddPod(id) => drop(self.take_pod(id)),
                Undo::RemovePod(_, record) => {
                    let hash = NameHash::new(record.pod.namespace(), &record.pod.name);
                    self.insert_pod(hash, record.pod, record.sequence);
                }
                Undo::Bind { pod, nominated } => {
                    self.vacate(pod);
                    self.snapshot.pods.edit(pod, |pod| {
                        pod.node = None;
                        pod.status.nominate(nominated);
                    });
                }
                Undo::Ready { pod, was } => self.set_ready(pod, was),
                Undo::SetNode { name, node, stamp } => drop(self.set_node(&name, node, stamp)),
                Undo::SetObject(restore) => restore(self),
            }
        }
        self.marks = outer;
    }

    #[inline]
    fn remember(&mut self, step: impl FnOnce() -> Undo) {
        if !self.marks.is_empty() {
            self.undo.push(step());
        }
    }
}

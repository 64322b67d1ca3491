//! Changes to a cluster.

mod pods;
mod transactions;

use std::ops::Deref;
use std::sync::Arc;

use super::journal::{Change, Journal, Move, NodeChange};
use super::nodes::new_stamp;
use super::objects::{Identity, Objects, Receiver, Stored};
use super::records::Record;
use super::usage::LastDemand;
use super::{Demand, NodeId, PodId, Snapshot};
use crate::error::Result;
use crate::model::{Key, Kubernetes, Node, Object, PodStatus, Text, Workload, WorkloadKey, limits};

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
    Status { pod: PodId, was: PodStatus },
    Terminating { pod: PodId, was: bool },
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
        let (undo, marks, journal, last_demand) = Default::default();
        Self { snapshot, undo, marks, journal, last_demand }
    }

    /// The same with a journal, for a draft that something will follow.
    pub fn with_journal(snapshot: Snapshot) -> Self {
        Self { journal: Journal::kept(), ..Self::new(snapshot) }
    }

    /// A copy with no open transaction, for a reader at `cursor` to go on following, if that is worth it.
    pub fn fork(&self, cursor: u64) -> Option<Self> {
        Some(Self { journal: self.journal.tail(cursor)?, ..Self::new(self.snapshot()) })
    }

    /// The same for the readers of another `journal`, which ends with things as they stood here at `cursor`.
    pub fn fork_after(&self, mut journal: Journal, cursor: u64) -> Option<Self> {
        journal.note_all(self.journal.few_since(cursor)?.iter().cloned());
        Some(Self { journal, ..Self::new(self.snapshot()) })
    }

    /// It keeps none from then on.
    pub fn take_journal(&mut self) -> Journal {
        std::mem::take(&mut self.journal)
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

    /// Before many policies are stored. They are indexed when one is first looked for other than by name, or when
    /// [a copy](Snapshot::policies) is told to [catch up](Snapshot::catch_up_indexes), which another thread may do.
    pub fn put_off_indexes(&mut self) {
        self.snapshot.objects.put_off_indexes();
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

/// A pod on a node that is absent is nowhere, as far as the journal tells.
#[inline(always)]
fn note_move(journal: &mut Journal, snapshot: &Snapshot, id: PodId, node: NodeId, sign: i8) {
    let (pod, stamp) = (snapshot.pod(id), snapshot.node_stamp(node));
    if stamp != 0 {
        let terminating = pod.status.terminating;
        journal.note(|| {
            Change::Moved(Move {
                pod: id,
                node,
                stamp,
                template: pod.template.clone(),
                terminating,
                is_plain: false,
                sign,
            })
        });
    }
}

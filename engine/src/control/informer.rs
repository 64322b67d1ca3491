//! What controllers know of their pods, kept up to date from the journal so that a sync costs only what has changed.

use std::any::Any;

use ahash::{AHashMap, AHashSet};
use smallvec::SmallVec;

use super::owners;
use crate::cluster::{Change, Draft, Move, PodId, Snapshot};
use crate::model::{Key, Pod, Text, Workload, WorkloadKey};

/// Fewer pods than this are quicker to read again than to follow. Tests are small, and must try the following too.
const FEW: usize = if cfg!(debug_assertions) { 2 } else { 64 };

/// A pod as an index is told of it.
#[derive(Clone, Copy)]
pub struct Seen<'a> {
    pub id: PodId,
    pub sequence: u64,
    pub pod: &'a Pod,
    pub is_available: bool,
}

/// What one controller works out from the pods of one object.
pub trait Index: Any + Send + Sync {
    /// A pod comes or goes. One that changes goes as it was, and then comes as it is.
    fn shift(&mut self, seen: Seen, is_there: bool);

    /// For a DaemonSet's: this node came, went or changed.
    fn note_node(&mut self, _name: &Text) {}
}

/// Whose pods an index has.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Subject {
    Workload(WorkloadKey),
    Budget(Key),
}

impl Subject {
    fn namespace(&self) -> &Text {
        match self {
            Self::Workload(key) => &key.namespace,
            Self::Budget(key) => &key.namespace,
        }
    }
}

/// An index that a controller is using. It sees what the controller does only once it is back and taken again.
pub struct Lease<I> {
    pub index: Box<I>,
    slot: Option<usize>,
}

/// It holds nothing that the cluster does not, so a rollback is to it just more changes.
#[derive(Default)]
pub struct Informer {
    cursor: u64,
    /// Pods of which the journal says nothing: replicas added in bulk, and those that have turned available.
    touched: Vec<PodId>,
    /// Most objects are synced once, so an index gets a slot only when it is wanted for the second time.
    slots: AHashMap<Subject, Option<usize>>,
    indexes: Vec<Option<Box<dyn Index>>>,
    /// Those of the subjects that have had a slot. Other pods' owners and budgets need not be looked up.
    namespaces: AHashSet<Text>,
    pods: AHashMap<PodId, Stored>,
}

/// A pod as the indexes in these slots know it.
struct Stored {
    pod: Pod,
    sequence: u64,
    is_available: bool,
    slots: SmallVec<[usize; 2]>,
}

/// The cluster, and its pods that are Ready and not yet past `minReadySeconds`.
#[derive(Clone, Copy)]
pub struct Observed<'a>(pub &'a Draft, pub &'a AHashSet<PodId>);

impl<'a> Observed<'a> {
    pub fn see(self, id: PodId) -> Seen<'a> {
        let (pod, sequence) = (self.0.pod(id), self.0.sequence(id));
        Seen { id, sequence, pod, is_available: owners::is_ready(pod) && !self.1.contains(&id) }
    }
}

impl Informer {
    #[inline]
    pub fn touch(&mut self, id: PodId) {
        if !self.indexes.is_empty() {
            self.touched.push(id);
        }
    }

    /// The index of `subject` as the cluster stands. Unless one is kept that `is_current`, `start` gives an empty one
    /// and the pods to fill it with.
    pub fn take<I: Index>(
        &mut self,
        observed: Observed,
        subject: Subject,
        is_current: impl FnOnce(&I) -> bool,
        start: impl FnOnce() -> (I, Vec<PodId>),
    ) -> Lease<I> {
        self.follow(observed);
        let known = self.slots.get(&subject).copied();
        let kept = known.flatten().and_then(|slot| (self.indexes[slot].take()? as Box<dyn Any>).downcast::<I>().ok());
        if let Some(index) = kept.filter(|index| is_current(index)) {
            return Lease { index, slot: known.flatten() };
        }
        let (mut index, pods) = start();
        pods.iter().for_each(|id| index.shift(observed.see(*id), true));
        let slot = (known.is_some() && pods.len() >= FEW).then_some(self.indexes.len());
        if let Some(slot) = slot {
            self.indexes.push(None);
            for id in pods {
                let slots = &mut self.pods.entry(id).or_insert_with(|| Stored::of(observed.see(id))).slots;
                slots.retain(|earlier| self.indexes[*earlier].is_some());
                slots.push(slot);
            }
            self.namespaces.insert(subject.namespace().clone());
            self.slots.insert(subject, Some(slot));
        } else if pods.len() >= FEW {
            self.slots.insert(subject, None);
        }
        Lease { index: Box::new(index), slot }
    }

    /// No other index may have been taken since.
    pub fn put_back<I: Index>(&mut self, Lease { index, slot }: Lease<I>) {
        if let Some(slot) = slot {
            self.indexes[slot] = Some(index);
        }
    }

    fn follow(&mut self, observed @ Observed(draft, _): Observed) {
        let changes = draft.journal().read(&mut self.cursor);
        if self.indexes.is_empty() {
            return;
        }
        // The pods of a controller that is gone no longer belong to the workload above it.
        let is_gone = |change: &Change| change.object::<Workload>().is_some_and(|it| draft.workload(&it.key).is_none());
        let Some(changes) = changes.filter(|changes| !changes.iter().any(is_gone)) else {
            *self = Self { cursor: self.cursor, ..Self::default() };
            return;
        };
        let mut ids = std::mem::take(&mut self.touched);
        for change in changes {
            match change {
                Change::Moved(Move { pod, .. }) | Change::Pending(pod) | Change::Status(pod) => ids.push(*pod),
                Change::Node(node) => {
                    let either = node.after.as_ref().or(node.before.as_ref());
                    either.into_iter().for_each(|node| self.note_node(draft, &node.name));
                }
                _ => {}
            }
        }
        ids.sort_unstable();
        ids.dedup();
        // All go before any comes, since a pod may have taken another's name.
        for id in &ids {
            self.pods.remove(id).into_iter().for_each(|old| old.shift(*id, &mut self.indexes, false));
        }
        ids.retain(|id| draft.get_glance(*id).is_some_and(|it| self.namespaces.contains(it.like.namespace())));
        for id in ids {
            let slots = self.slots_of(draft, draft.pod(id));
            if !slots.is_empty() {
                let new = Stored { slots, ..Stored::of(observed.see(id)) };
                new.shift(id, &mut self.indexes, true);
                self.pods.insert(id, new);
            }
        }
    }

    fn note_node(&mut self, snapshot: &Snapshot, name: &Text) {
        for set in snapshot.daemon_sets() {
            let slot = self.slots.get(&Subject::Workload(set.key.clone())).copied().flatten();
            slot.and_then(|slot| self.indexes[slot].as_mut()).into_iter().for_each(|index| index.note_node(name));
        }
    }

    fn slots_of(&self, snapshot: &Snapshot, pod: &Pod) -> SmallVec<[usize; 2]> {
        let controller = owners::controller_of(snapshot, pod);
        let workloads = controller.into_iter().chain(controller.and_then(|it| owners::parent(snapshot, it)));
        let budgets = snapshot.budgets_selecting(pod.namespace(), pod.labels());
        let subjects = (workloads.map(|it| Subject::Workload(it.key.clone())))
            .chain(budgets.map(|it| Subject::Budget(Key::new(&it.namespace, &it.name))));
        subjects.filter_map(|subject| *self.slots.get(&subject)?).collect()
    }
}

impl Stored {
    fn of(Seen { sequence, pod, is_available, .. }: Seen) -> Self {
        Self { pod: pod.clone(), sequence, is_available, slots: SmallVec::new() }
    }

    fn shift(&self, id: PodId, indexes: &mut [Option<Box<dyn Index>>], is_there: bool) {
        let seen = Seen { id, sequence: self.sequence, pod: &self.pod, is_available: self.is_available };
        self.slots.iter().for_each(|slot| indexes[*slot].iter_mut().for_each(|index| index.shift(seen, is_there)));
    }
}

/// Counts something in or out, if `counts`.
pub fn tally(count: &mut u32, counts: bool, is_there: bool) {
    *count = if is_there { *count + u32::from(counts) } else { *count - u32::from(counts) };
}

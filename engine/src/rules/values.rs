//! What passes between the scheduler and its rules.

use std::any::{Any, TypeId};
use std::cell::OnceCell;
use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use crate::cluster::{Draft, NodeChange, PodId, Snapshot, Stored, Usage, View};
use crate::kernels::Bits;
use crate::model::{Key, Node, Pod, Profile, Request, Selector, Text};

/// The pod that is being scheduled.
pub struct Incoming<'a> {
    pub snapshot: &'a Snapshot,
    pub profile: &'a Arc<Profile>,
    pub pod: &'a Pod,
    request: OnceCell<Request>,
}

impl<'a> Incoming<'a> {
    #[inline]
    pub fn new(snapshot: &'a Snapshot, profile: &'a Arc<Profile>, pod: &'a Pod) -> Self {
        Self { snapshot, profile, pod, request: OnceCell::new() }
    }

    pub fn request(&self) -> &Request {
        self.request.get_or_init(|| Request::of(self.pod.spec()))
    }
}

/// A node with its pods: as it is, or as it would be if some left and others came.
#[derive(Clone, Copy)]
pub struct NodeInfo<'a> {
    pub view: View<'a>,
    pub row: usize,
    /// With the difference that those pods make. `None` until someone needs it.
    pub usage: Option<&'a Usage>,
    pub removed: &'a [PodId],
    pub added: &'a [PodId],
}

impl<'a> NodeInfo<'a> {
    #[inline]
    pub fn new(view: View<'a>, row: usize) -> Self {
        Self { view, row, usage: None, removed: &[], added: &[] }
    }

    #[inline]
    pub fn node(&self) -> &'a Node {
        self.view.table.node(self.row)
    }

    #[inline]
    pub fn usage(&self) -> &'a Usage {
        self.usage.unwrap_or_else(|| self.view.usage(self.row))
    }

    pub fn pods(&self) -> impl Iterator<Item = &'a Pod> + Clone + use<'a> {
        let (snapshot, removed) = (self.view.snapshot, self.removed);
        let staying = snapshot.pods_on(self.view.table.id(self.row)).iter().filter(move |pod| !removed.contains(pod));
        staying.chain(self.added).map(|pod| snapshot.pod(*pod))
    }

    /// Each pod that would leave with -1, and each that would come with 1.
    #[inline]
    pub fn differences(&self) -> impl Iterator<Item = (&'a Pod, i64)> + use<'a> {
        let snapshot = self.view.snapshot;
        let signed = move |pods: &'a [PodId], sign| pods.iter().map(move |pod| (snapshot.pod(*pod), sign));
        signed(self.removed, -1).chain(signed(self.added, 1))
    }

    #[inline]
    pub fn is_as_it_stands(&self) -> bool {
        self.removed.is_empty() && self.added.is_empty()
    }
}

pub type Verdict = Result<(), Refusal>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Refusal {
    /// In kube-scheduler's words.
    pub reasons: SmallVec<[Text; 2]>,
    /// No eviction could help.
    pub is_unresolvable: bool,
}

impl Refusal {
    /// Preemption might make the node pass.
    #[inline]
    pub fn unschedulable(reason: Text) -> Self {
        Self { reasons: smallvec![reason], is_unresolvable: false }
    }

    #[inline]
    pub fn unresolvable(reason: Text) -> Self {
        Self { reasons: smallvec![reason], is_unresolvable: true }
    }

    /// It passes if there are no reasons.
    #[inline]
    pub fn into_verdict(self) -> Verdict {
        if self.reasons.is_empty() { Ok(()) } else { Err(self) }
    }
}

pub type Signature = Vec<i64>;

/// Some sets of rows, numbered from 0, in each of which all rows have one signature.
pub trait Classes {
    fn example(&self, class: usize) -> usize;
    fn size(&self, class: usize) -> usize;
    /// One number of the signature that the asking rule gave.
    fn signature(&self, class: usize, position: usize) -> i64;
    fn rows(&self, classes: &[usize]) -> Bits;
    /// While this stays the same, so do the rows of the feasible classes taken together.
    fn version(&self) -> u64;
}

/// The changes that a pod which fits nowhere waits for.
#[derive(Clone, Default)]
pub struct Events {
    /// A pod that one of these selects comes to any node or leaves one. Each has its namespace, or looks into all.
    pub pods: Vec<(Option<Text>, Selector)>,
    /// The same, but only when it leaves.
    pub leavers: Vec<(Option<Text>, Selector)>,
    /// A pod leaves whose required anti-affinity selects the waiting one.
    pub repellers: bool,
    /// One of these is true of a change to any node.
    pub nodes: Vec<fn(&NodeChange) -> bool>,
    /// An object of one of these kinds changes.
    pub objects: SmallVec<[TypeId; 1]>,
    /// Anything at all, and a larger pod may fare better than a smaller one.
    pub anything: bool,
}

impl Events {
    pub fn object<T: Any>(&mut self) {
        self.objects.extend(Some(TypeId::of::<T>()).filter(|kind| !self.objects.contains(kind)));
    }
}

/// What a pod takes of any node, under its profile.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Footprint {
    /// What must be free, in the scheduler's units. `pods` is among them.
    pub resources: SmallVec<[(Text, i64); 3]>,
    /// What else it takes for itself alone, such as a driver's volume attachments. Its rule says how many a node has.
    pub slots: Vec<(Text, i64)>,
    /// No node takes two such pods.
    pub is_one_per_node: bool,
}

impl Footprint {
    pub fn amounts(&self) -> impl Iterator<Item = &(Text, i64)> {
        self.resources.iter().chain(&self.slots)
    }

    pub fn get(&self, resource: &str) -> i64 {
        self.amounts().find(|(name, _)| name == resource).map_or(0, |(_, amount)| *amount)
    }
}

/// What binding a pod writes for one of its claims.
#[derive(Clone)]
pub struct Reservation {
    pub claim: Text,
    /// What the claim is given, if that exists already.
    pub taken: Option<Text>,
    /// It is a claim on devices, and not on a volume.
    pub is_of_devices: bool,
    writes: SmallVec<[Arc<dyn Write>; 2]>,
}

trait Write: Send + Sync {
    fn apply(&self, draft: &mut Draft);
    fn undo(&self, draft: &mut Draft) -> bool;
}

/// An object before and after.
impl<T: Stored> Write for [Arc<T>; 2] {
    fn apply(&self, draft: &mut Draft) {
        draft.store(self[1].clone());
    }

    fn undo(&self, draft: &mut Draft) -> bool {
        draft.has(&self[1]).then(|| draft.store(self[0].clone())).is_some()
    }
}

/// A new object.
impl<T: Stored> Write for [Arc<T>; 1] {
    fn apply(&self, draft: &mut Draft) {
        draft.store(self[0].clone());
    }

    fn undo(&self, draft: &mut Draft) -> bool {
        let (namespace, name, _) = self[0].identity();
        draft.has(&self[0]) && draft.remove::<T>(&Key::new(&namespace.into(), &name.into())).is_some()
    }
}

impl Reservation {
    pub fn new(claim: Text, taken: Option<Text>) -> Self {
        Self { claim, taken, is_of_devices: false, writes: SmallVec::new() }
    }

    pub fn of_devices(claim: Text) -> Self {
        Self { is_of_devices: true, ..Self::new(claim, None) }
    }

    pub fn creating<T: Stored>(mut self, object: T) -> Self {
        self.writes.push(Arc::new([Arc::new(object)]));
        self
    }

    pub fn replacing<T: Stored>(mut self, before: &Arc<T>, after: T) -> Self {
        self.writes.push(Arc::new([before.clone(), Arc::new(after)]));
        self
    }

    pub fn apply(&self, draft: &mut Draft) {
        self.writes.iter().for_each(|write| write.apply(draft));
    }

    /// It stops at an object that has been written since, and leaves that as it is.
    pub fn undo(&self, draft: &mut Draft) {
        _ = self.writes.iter().all(|write| write.undo(draft));
    }
}

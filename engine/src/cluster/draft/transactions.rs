//! Transactions, which take changes back.

use super::{Draft, Undo};
use crate::cluster::PodId;
use crate::cluster::pod_names::NameHash;

/// They nest. `commit` and `rollback` end the innermost, and do nothing if none is open.
impl Draft {
    pub fn begin(&mut self) {
        self.marks.push(self.undo.len());
    }

    /// The pods that the open transactions have added, changed or removed, in order of id.
    pub fn touched_pods(&self) -> Vec<PodId> {
        let pod_of = |step: &Undo| match step {
            Undo::AddPod(pod)
            | Undo::RemovePod(pod, _)
            | Undo::Bind { pod, .. }
            | Undo::Status { pod, .. }
            | Undo::Terminating { pod, .. } => Some(*pod),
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
            // One large transaction, such as a new list of all pods, should not take room for good.
            self.undo.shrink_to(256);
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
                    self.insert_pod(Some(hash), record.pod, record.sequence);
                }
                Undo::Bind { pod, nominated } => {
                    self.vacate(pod);
                    self.snapshot.pods.edit(pod, |pod| {
                        pod.node = None;
                        pod.status.nominate(nominated);
                    });
                }
                Undo::Status { pod, was } => self.edit_status(pod, |status| *status = was),
                Undo::Terminating { pod, was } => self.set_terminating(pod, was),
                Undo::SetNode { name, node, stamp } => drop(self.set_node(&name, node, stamp)),
                Undo::SetObject(restore) => restore(self),
            }
        }
        self.marks = outer;
    }

    #[inline]
    pub(super) fn remember(&mut self, step: impl FnOnce() -> Undo) {
        if !self.marks.is_empty() {
            self.undo.push(step());
        }
    }
}

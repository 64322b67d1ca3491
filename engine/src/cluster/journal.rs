//! Every change to a draft, in order. Whatever derives something from the cluster holds a cursor into it.

use std::any::Any;
use std::sync::Arc;

use super::{NodeId, PodId};
use crate::model::{DeviceClass, Node, PodTemplate, SchedulerConfig, Switches};

#[derive(Clone)]
pub enum Change {
    Moved(Move),
    /// A pod that is on no node, as a pending one is not, was changed or removed, or came by itself.
    Pending(PodId),
    /// A pod's status changed in what no rule reads, such as whether it is Ready.
    Status(PodId),
    /// A pending pod is no longer promised room on this node.
    Unnominated(NodeId),
    Node(Arc<NodeChange>),
    /// Any other object came or went. One that is replaced does both.
    Object(Arc<dyn Any + Send + Sync>),
}

/// A pod came to a node, or left it. A node's pods leave before it does, and come after it.
#[derive(Clone)]
pub struct Move {
    pub pod: PodId,
    pub node: NodeId,
    /// The node's, which tells it from a later one with the same id.
    pub stamp: u64,
    pub template: Arc<PodTemplate>,
    pub terminating: bool,
    /// True only if it asks for nothing but cpu and memory.
    pub is_plain: bool,
    /// 1 for an arrival and -1 for a departure.
    pub sign: i8,
}

/// A node came, went or changed.
pub struct NodeChange {
    pub id: NodeId,
    pub stamp: u64,
    pub before: Option<Arc<Node>>,
    pub after: Option<Arc<Node>>,
}

impl Change {
    /// Whether the scheduler's configuration or its version changed, so that no earlier answer holds.
    #[inline]
    pub fn reconfigures(&self) -> bool {
        self.object::<SchedulerConfig>().is_some()
            || self.object::<Switches>().is_some()
            || self.object::<DeviceClass>().is_some()
    }

    /// What a rollback would note of it.
    fn reversed(&self) -> Self {
        match self {
            Self::Moved(moved) => Self::Moved(Move { sign: -moved.sign, ..moved.clone() }),
            Self::Node(it) => {
                Self::Node(Arc::new(NodeChange { before: it.after.clone(), after: it.before.clone(), ..**it }))
            }
            Self::Pending(_) | Self::Status(_) | Self::Unnominated(_) | Self::Object(_) => self.clone(),
        }
    }

    /// The object that came or went, if it is of this kind.
    pub fn object<T: Any>(&self) -> Option<&T> {
        if let Self::Object(object) = self { object.downcast_ref() } else { None }
    }
}

impl NodeChange {
    /// Whether the node is there before and after, and `part` of it is the same.
    pub fn keeps<T: PartialEq>(&self, part: impl Fn(&Node) -> &T) -> bool {
        self.before.as_ref().zip(self.after.as_ref()).is_some_and(|(before, after)| part(before) == part(after))
    }
}

/// It keeps only the latest changes. A reader that has fallen behind them starts afresh.
#[derive(Default)]
pub struct Journal {
    changes: Vec<Change>,
    /// The cursor of the first of `changes`.
    start: u64,
    /// A draft that nothing reads keeps no journal.
    is_kept: bool,
    /// The cursor behind the last change to a node that has been forgotten.
    nodes_forgotten: u64,
}

impl Journal {
    /// How many changes outlast a [`trim`](Self::trim), and how many may pile up without one.
    const KEPT: usize = 1 << 11;
    const MOST: usize = 1 << 16;
    /// So many may be made after a trim, and none is forgotten.
    pub const MOST_UNREAD: usize = 1 << 14;

    pub(super) fn kept() -> Self {
        Self { is_kept: true, ..Self::default() }
    }

    /// One that has only the changes from `cursor` on and the latest few, unless they are many or forgotten.
    pub(super) fn tail(&self, cursor: u64) -> Option<Self> {
        let start = self.end().saturating_sub(64).max(self.start).min(cursor);
        Some(Self { changes: self.few_since(start)?.to_vec(), start, is_kept: true, nodes_forgotten: start })
    }

    /// The changes from `cursor` on, unless they are forgotten or too many to be worth carrying to another journal.
    pub fn few_since(&self, mut cursor: u64) -> Option<&[Change]> {
        self.read(&mut cursor).filter(|changes| changes.len() <= 256)
    }

    /// The journal that takes its readers back to how things stood at `cursor`, if few changes have come since.
    pub fn back_to(mut self, cursor: u64) -> Option<Self> {
        let reversed = Vec::from_iter(self.few_since(cursor)?.iter().rev().map(Change::reversed));
        self.changes.extend(reversed);
        Some(self)
    }

    /// The cursor of a reader that has seen everything.
    #[inline]
    pub fn end(&self) -> u64 {
        self.start + self.changes.len() as u64
    }

    /// The changes from `cursor` on, which it moves to the end. `None` if some have been forgotten.
    #[inline]
    pub fn read(&self, cursor: &mut u64) -> Option<&[Change]> {
        self.changes.get(std::mem::replace(cursor, self.end()).checked_sub(self.start)? as usize..)
    }

    /// Whether a node has changed from `cursor` on, which it can tell even if it has forgotten how.
    pub fn has_node_changes(&self, cursor: u64) -> bool {
        let mut kept = self.changes.iter().skip(cursor.saturating_sub(self.start) as usize);
        cursor < self.nodes_forgotten || kept.any(|change| matches!(change, Change::Node(_)))
    }

    /// Forgets all but the latest changes, once there are enough to be worth it.
    #[inline]
    pub fn trim(&mut self) {
        if self.changes.len() >= 2 * Self::KEPT {
            let is_burst = self.changes.len() >= 3 * Self::KEPT;
            self.forget(self.changes.len() - Self::KEPT);
            // The room that one burst took is kept only while more follow.
            if !is_burst && self.changes.capacity() > 3 * Self::KEPT {
                self.changes.shrink_to(3 * Self::KEPT);
            }
        }
    }

    #[inline]
    pub(super) fn note(&mut self, change: impl FnOnce() -> Change) {
        self.note_all(std::iter::once_with(change));
    }

    #[inline]
    pub(super) fn note_all(&mut self, changes: impl Iterator<Item = Change>) {
        if self.is_kept {
            if self.changes.len() >= Self::MOST {
                self.forget(self.changes.len());
            }
            self.changes.extend(changes);
        }
    }

    #[cold]
    fn forget(&mut self, count: usize) {
        for (change, behind) in self.changes.drain(..count).zip(self.start + 1..) {
            if matches!(change, Change::Node(_)) {
                self.nodes_forgotten = behind;
            }
        }
        self.start += count as u64;
    }
}

#[cfg(test)]
mod tests {
    use crate::cluster::{Draft, Snapshot};
    use crate::model::{Node, Object, Pod};

    #[test]
    fn a_change_to_a_node_is_known_after_it_is_forgotten() {
        let mut draft = Draft::with_journal(Snapshot::default());
        draft.put(Object::Node(Node::default().into())).unwrap();
        let behind = draft.journal().end();
        for number in 0..3 * super::Journal::KEPT {
            draft.put(Object::Pod(Pod::new(format!("web-{number}"), Default::default()))).unwrap();
        }
        draft.trim_journal();
        let journal = draft.journal();
        assert!(journal.read(&mut { behind }).is_none());
        assert!(journal.has_node_changes(behind - 1) && !journal.has_node_changes(behind));
    }
}

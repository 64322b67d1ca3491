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
    /// A pod turned Ready, or ceased to be.
    Ready(PodId),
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
}

impl Journal {
    /// How many changes outlast a [`trim`](Self::trim), and how many may pile up without one.
    const KEPT: usize = 1 << 11;
    const MOST: usize = 1 << 16;

    pub(super) fn kept() -> Self {
        Self { is_kept: true, ..Self::default() }
    }

    /// One that has only the changes from `cursor` on, unless they are many or forgotten.
    pub(super) fn tail(&self, cursor: u64) -> Option<Self> {
        let changes = self.read(&mut { cursor }).filter(|changes| changes.len() <= 256)?;
        Some(Self { changes: changes.to_vec(), start: cursor, is_kept: true })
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

    /// Forgets all but the latest changes, once there are enough to be worth it.
    #[inline]
    pub fn trim(&mut self) {
        if self.changes.len() >= 2 * Self::KEPT {
            self.forget(self.changes.len() - Self::KEPT);
        }
    }

    #[inline]
    pub(super) fn note(&mut self, change: impl FnOnce() -> Change) {
        if self.is_kept {
            if self.changes.len() == Self::MOST {
                self.forget(Self::MOST);
            }
            self.changes.push(change());
        }
    }

    #[cold]
    fn forget(&mut self, count: usize) {
        self.changes.drain(..count);
        self.start += count as u64;
    }
}

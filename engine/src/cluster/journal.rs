//! What has changed in a draft since its caches last looked.

use std::sync::Arc;

use super::NodeId;
use crate::model::{Node, PodTemplate};

/// A pod came to a node, or left it.
#[derive(Clone)]
pub struct Move {
    pub node: NodeId,
    pub template: Arc<PodTemplate>,
    pub terminating: bool,
    /// 1 for an arrival and -1 for a departure.
    pub sign: i8,
}

#[derive(Default)]
pub struct Journal {
    pub moves: Vec<Move>,
    /// Nodes that came, went or changed.
    pub nodes: Vec<NodeId>,
    /// An object changed that compiled pods derive something from, such as a profile, a Service or a workload.
    pub selectors: bool,
    /// More happened than is worth replaying, and the lists above are incomplete.
    pub overflowed: bool,
}

impl Journal {
    const LENGTH: usize = 1 << 14;

    #[inline]
    pub(super) fn note_move(&mut self, node: NodeId, template: &Arc<PodTemplate>, terminating: bool, sign: i8) {
        self.overflowed |= self.moves.len() == Self::LENGTH;
        if !self.overflowed {
            self.moves.push(Move { node, template: template.clone(), terminating, sign });
        }
    }

    pub(super) fn note_node(&mut self, id: NodeId, before: Option<&Arc<Node>>, after: Option<&Arc<Node>>) {
        self.overflowed |= self.nodes.len() == Self::LENGTH;
        if !self.overflowed && before != after {
            self.nodes.push(id);
        }
    }

    pub fn clear(&mut self) {
        self.moves.clear();
        self.nodes.clear();
        (self.selectors, self.overflowed) = (false, false);
    }
}

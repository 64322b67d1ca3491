//! A cluster with one more whole node of some offers, to ask the scheduler which of them a pod could use.

use ahash::AHashMap;

use crate::cluster::NodeId;
use crate::kernels::Bits;
use crate::model::Pod;
use crate::schedule::Placer;

pub struct Probe {
    pub placer: Placer,
    /// That of each offer that is open, and then any others that answers are wanted for.
    pub nodes: Vec<Option<NodeId>>,
    /// Each distinct answer so far: whether a pod may use each of `nodes`.
    pub classes: Vec<Vec<bool>>,
    positions: AHashMap<Bits, usize>,
}

/// Which rules are asked.
#[derive(Clone, Copy)]
pub enum Asking {
    /// Those that read only the node, whose refusal no placement changes.
    Eligible,
    /// All but those that ask for room or count the pods on other nodes.
    Suited,
}

impl Probe {
    pub fn new(placer: Placer, nodes: Vec<Option<NodeId>>) -> Self {
        Self { placer, nodes, classes: Vec::new(), positions: AHashMap::new() }
    }

    /// The position of the pod's answer among `classes`.
    pub fn class_of(&mut self, pod: &Pod, asking: Asking) -> usize {
        let (view, rows) = match asking {
            Asking::Eligible => self.placer.eligible_rows(pod),
            Asking::Suited => self.placer.suited_rows(pod, self.nodes.iter().flatten().copied()),
        };
        *self.positions.entry(rows).or_insert_with_key(|rows| {
            let passes =
                |node: &Option<NodeId>| node.and_then(|id| view.table.row_of(id)).is_some_and(|it| rows.has(it));
            self.classes.push(self.nodes.iter().map(passes).collect());
            self.classes.len() - 1
        })
    }

    /// Whether the offer's node would take the pod now.
    pub fn fits(&mut self, pod: &Pod, offer: usize) -> bool {
        self.nodes[offer].is_some_and(|node| self.placer.fits(pod, node))
    }
}

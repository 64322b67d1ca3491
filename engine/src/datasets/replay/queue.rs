//! The waiting pods, and which of them is worth trying next.
//!
//! Trying every waiting pod after every departure would cost waiting × events. But a pod that fitted nowhere can fit
//! later only on a node that has since lost a pod, or because a pod that its rules concern has come or gone. So a
//! search starts from those nodes, and walks a [`Tree`] of requests in queue order, past all that is too large.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
use std::sync::Arc;

use ahash::{AHashMap, AHashSet};

use super::classes::Classes;
use super::rooms::{Reach, Rooms};
use super::tree::{Below, BranchId, Rank, Tree};
use crate::cluster::{NodeId, Snapshot};
use crate::model::{Pod, Text};

pub struct Queue {
    /// By rank. Replicas form a group, in which only the first is tried. Each group is a point of the tree.
    group_of: Vec<u32>,
    groups: Vec<Group>,
    waiting: BTreeSet<(u32, Rank)>,
    classes: Classes,
    /// For each class, whether a node with room has refused it since it was last woken.
    is_blocked: Vec<bool>,
    tree: Tree,
    rooms: Rooms,
    search: Search,
}

struct Group {
    class: usize,
    priority: i32,
    reach: Reach,
    /// It has not failed since its first pod came, so it may fit anywhere.
    is_fresh: bool,
    latest_refusal: Option<Text>,
}

/// Lasts until nothing more is worth trying.
#[derive(Default)]
struct Search {
    frontier: BinaryHeap<Reverse<(Rank, BranchId)>>,
    /// The rank under which each branch is in the frontier.
    listed: AHashMap<BranchId, Rank>,
    /// The nodes that have lost a pod.
    freed: Vec<NodeId>,
    is_freed: AHashSet<NodeId>,
    /// The nodes that may still take a class, where these differ from `freed`.
    open: AHashMap<usize, Vec<NodeId>>,
}

impl Queue {
    /// An empty queue for `pods`, which are in order of rank and not yet in `snapshot`.
    pub fn new<'a>(snapshot: &Snapshot, pods: impl Iterator<Item = &'a Pod>) -> Self {
        let (mut known, mut examples) = (AHashMap::new(), Vec::new());
        let group = |pod: &'a Pod| {
            let own_claims = (!pod.spec().volumes.is_empty()).then_some(&pod.name);
            *known.entry((Arc::as_ptr(&pod.template), &pod.pinned_to, own_claims)).or_insert_with(|| {
                examples.push(pod);
                examples.len() as u32 - 1
            })
        };
        let group_of = pods.map(group).collect();
        let rooms = Rooms::new(snapshot, &examples);
        let classes = Classes::new(snapshot, &examples, &rooms);
        let needs = examples.iter().flat_map(|pod| rooms.need(snapshot, pod)).collect();
        let tree = Tree::new(rooms.dimensions(), needs, &classes.members);
        let group = |(index, pod): (usize, &&Pod)| Group {
            class: tree.branch(tree.leaf(index)).class.unwrap_or_default(),
            priority: pod.priority(),
            reach: rooms.reach_of(snapshot, pod),
            is_fresh: false,
            latest_refusal: None,
        };
        let groups = examples.iter().enumerate().map(group).collect();
        let is_blocked = vec![false; classes.members.len()];
        Self { group_of, groups, waiting: BTreeSet::new(), classes, is_blocked, tree, rooms, search: Search::default() }
    }

    pub fn push(&mut self, rank: Rank) {
        let group = self.group_of[rank as usize];
        let leaf = self.tree.leaf(group as usize);
        self.waiting.insert((group, rank));
        if self.tree.branch(leaf).first.is_none_or(|first| rank < first) {
            self.tree.set_first(group as usize, Some(rank));
            self.groups[group as usize].is_fresh = true;
            self.search.list(&self.tree, leaf);
        }
    }

    pub fn remove(&mut self, rank: Rank) {
        let group = self.group_of[rank as usize];
        self.waiting.remove(&(group, rank));
        if self.tree.branch(self.tree.leaf(group as usize)).first == Some(rank) {
            let next = self.waiting.range((group, rank)..=(group, Rank::MAX)).next();
            self.tree.set_first(group as usize, next.map(|(_, rank)| *rank));
        }
    }

    pub fn note_arrival(&mut self, snapshot: &Snapshot, pod: &Pod, node: NodeId) {
        self.rooms.forget(node);
        self.wake(snapshot, pod, false);
    }

    pub fn note_departure(&mut self, snapshot: &Snapshot, pod: &Pod, node: NodeId) {
        self.rooms.forget(node);
        if self.search.is_freed.insert(node) {
            self.search.freed.push(node);
        }
        self.search.open.values_mut().for_each(|open| open.push(node));
        self.tree.root().into_iter().for_each(|root| self.search.list(&self.tree, root));
        self.wake(snapshot, pod, true);
    }

    fn wake(&mut self, snapshot: &Snapshot, pod: &Pod, has_left: bool) {
        for class in self.classes.affected_by(pod, has_left) {
            let root = self.tree.class_root(class);
            if std::mem::take(&mut self.is_blocked[class]) && self.tree.branch(root).first.is_some() {
                self.search.open.insert(class, snapshot.nodes().map(|(node, _)| node).collect());
                self.search.list(&self.tree, root);
            }
        }
    }

    /// The first waiting pod that might fit. It must be removed, or noted as a failure, before the next call.
    pub fn next(&mut self, snapshot: &Snapshot) -> Option<Rank> {
        while let Some((rank, id)) = self.search.pop(&self.tree) {
            let below = self.tree.branch(id).below;
            match below {
                Below::Point(group) if self.groups[group as usize].is_fresh || self.has_room(snapshot, id, rank) => {
                    self.search.list(&self.tree, id);
                    return Some(rank);
                }
                Below::Fork(children) if self.has_room(snapshot, id, rank) => {
                    children.into_iter().for_each(|child| self.search.list(&self.tree, child));
                }
                _ => {}
            }
        }
        self.search = Search::default();
        None
    }

    /// Whether a node that is open to the branch could hold the least that its pods ask for.
    fn has_room(&mut self, snapshot: &Snapshot, id: BranchId, first: Rank) -> bool {
        let group = &self.groups[self.group_of[first as usize] as usize];
        let (reach, nodes) = match self.tree.branch(id).class {
            Some(class) => (group.reach, self.search.open.get(&class).unwrap_or(&self.search.freed)),
            None => (self.rooms.reach_at(group.priority), &self.search.freed),
        };
        // The nodes that were freed last are the least likely to have been filled again.
        nodes.iter().rev().any(|node| self.rooms.holds(snapshot, *node, reach, self.tree.least(id)))
    }

    /// What the scheduler last said to this pod, or to one just like it.
    pub fn latest_refusal(&self, rank: Rank) -> Option<&Text> {
        self.groups[self.group_of[rank as usize] as usize].latest_refusal.as_ref()
    }

    /// Each node that had room for the pod has refused it for a reason that holds for its whole class.
    pub fn note_failure(&mut self, snapshot: &Snapshot, rank: Rank, refusal: Text) {
        let index = self.group_of[rank as usize] as usize;
        self.groups[index].latest_refusal = Some(refusal);
        let Group { class, reach, ref mut is_fresh, .. } = self.groups[index];
        let mut had_room = |node: NodeId| self.rooms.holds(snapshot, node, reach, self.tree.point(index));
        let is_blocked = &mut self.is_blocked[class];
        if std::mem::take(is_fresh) && self.classes.depends_on_others[class] && !*is_blocked {
            *is_blocked = snapshot.nodes().any(|(node, _)| had_room(node));
        }
        if !self.search.freed.is_empty() || self.search.open.contains_key(&class) {
            let open = self.search.open.entry(class).or_insert_with(|| self.search.freed.clone());
            *is_blocked |= open.extract_if(.., |node| had_room(*node)).count() > 0;
        }
    }
}

impl Search {
    fn list(&mut self, tree: &Tree, id: BranchId) {
        let Some(first) = tree.branch(id).first else { return };
        if self.listed.insert(id, first) != Some(first) {
            self.frontier.push(Reverse((first, id)));
        }
    }

    /// The listed branch with the earliest waiting pod.
    fn pop(&mut self, tree: &Tree) -> Option<(Rank, BranchId)> {
        loop {
            let Reverse((rank, id)) = self.frontier.pop()?;
            if self.listed.get(&id) == Some(&rank) {
                self.listed.remove(&id);
                if tree.branch(id).first == Some(rank) {
                    return Some((rank, id));
                }
                self.list(tree, id);
            }
        }
    }
}

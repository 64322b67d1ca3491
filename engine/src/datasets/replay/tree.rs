//! A k-d tree over the requests of a trace, which finds the first waiting pod that is small enough for some room.
//!
//! Its shape is fixed at the start. Each branch knows the earliest pod that waits below it and the least that any pod
//! below it asks of each resource, so a search leaves a branch as soon as even that least would not fit.

use std::ops::Range;

/// A pod's place in the queue; lower is earlier.
pub type Rank = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BranchId(u32);

pub struct Branch {
    parent: Option<BranchId>,
    pub below: Below,
    /// The class of all the points below, if they have only one.
    pub class: Option<usize>,
    /// `None` if nothing waits below.
    pub first: Option<Rank>,
}

#[derive(Clone, Copy)]
pub enum Below {
    Point(u32),
    Fork([BranchId; 2]),
}

pub struct Tree {
    dimensions: usize,
    /// For each point, an amount of each resource.
    points: Vec<i64>,
    branches: Vec<Branch>,
    /// For each branch where something waits, the least of each resource.
    least: Vec<i64>,
    leaves: Vec<BranchId>,
    class_roots: Vec<BranchId>,
}

impl Tree {
    /// `classes` divides the points. It splits between classes first, so that each class has a branch to itself.
    pub fn new(dimensions: usize, points: Vec<i64>, classes: &[Vec<u32>]) -> Self {
        let count = points.len() / dimensions;
        let mut tree = Self {
            dimensions,
            points,
            branches: Vec::with_capacity(2 * count),
            least: vec![0; 2 * count * dimensions],
            leaves: vec![BranchId(0); count],
            class_roots: Vec::with_capacity(classes.len()),
        };
        let mut roots = Vec::with_capacity(classes.len());
        for (class, members) in classes.iter().enumerate() {
            let mut leaves: Vec<_> = members.iter().map(|point| (*point, tree.add_leaf(*point, class))).collect();
            let root = tree.join(&mut leaves, Some(class), 0);
            tree.class_roots.push(root);
            roots.push((members[0], root));
        }
        if !roots.is_empty() {
            tree.join(&mut roots, None, 0);
        }
        tree
    }

    pub fn root(&self) -> Option<BranchId> {
        self.branches.len().checked_sub(1).map(|last| BranchId(last as u32))
    }

    pub fn class_root(&self, class: usize) -> BranchId {
        self.class_roots[class]
    }

    pub fn leaf(&self, point: usize) -> BranchId {
        self.leaves[point]
    }

    pub fn branch(&self, id: BranchId) -> &Branch {
        &self.branches[id.0 as usize]
    }

    pub fn least(&self, id: BranchId) -> &[i64] {
        &self.least[self.span(id.0)]
    }

    pub fn point(&self, point: usize) -> &[i64] {
        &self.points[self.span(point as u32)]
    }

    /// Sets the earliest pod that waits at a point.
    pub fn set_first(&mut self, point: usize, first: Option<Rank>) {
        let mut id = self.leaves[point];
        self.branches[id.0 as usize].first = first;
        while let Some(parent) = self.branch(id).parent {
            self.summarise(parent);
            id = parent;
        }
    }

    fn summarise(&mut self, id: BranchId) {
        let Below::Fork(children) = self.branch(id).below else { return };
        let waiting = children.map(|child| self.branch(child).first.map(|first| (first, self.span(child.0).start)));
        let waiting = || waiting.into_iter().flatten();
        self.branches[id.0 as usize].first = waiting().map(|(first, _)| first).min();
        for (dimension, own) in self.span(id.0).enumerate() {
            self.least[own] = waiting().map(|(_, start)| self.least[start + dimension]).min().unwrap_or(0);
        }
    }

    fn span(&self, index: u32) -> Range<usize> {
        index as usize * self.dimensions..(index as usize + 1) * self.dimensions
    }

    fn add(&mut self, below: Below, class: Option<usize>) -> BranchId {
        self.branches.push(Branch { parent: None, below, class, first: None });
        BranchId(self.branches.len() as u32 - 1)
    }

    fn add_leaf(&mut self, point: u32, class: usize) -> BranchId {
        let id = self.add(Below::Point(point), Some(class));
        let (own, source) = (self.span(id.0), self.span(point));
        self.least[own].copy_from_slice(&self.points[source]);
        self.leaves[point as usize] = id;
        id
    }

    /// Joins branches, each with a point that stands for it, by halving them along one resource after another.
    fn join(&mut self, parts: &mut [(u32, BranchId)], class: Option<usize>, turn: usize) -> BranchId {
        if let [(_, only)] = parts {
            return *only;
        }
        let amount = |part: &(u32, BranchId), turn: usize| self.point(part.0 as usize)[turn % self.dimensions];
        let varies = |turn: &usize| parts.iter().any(|part| amount(part, *turn) != amount(&parts[0], *turn));
        let turn = (turn..turn + self.dimensions).find(varies).unwrap_or(turn);
        let middle = parts.len() / 2;
        parts.select_nth_unstable_by_key(middle, |part| amount(part, turn));
        let children = <[_; 2]>::from(parts.split_at_mut(middle)).map(|half| self.join(half, class, turn + 1));
        let id = self.add(Below::Fork(children), class);
        for child in children {
            self.branches[child.0 as usize].parent = Some(id);
        }
        id
    }
}

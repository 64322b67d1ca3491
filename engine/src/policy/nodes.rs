//! The nodes as a policy sees them: columns of doubles in name order, kept up to date a row at a time.

use std::fmt;
use std::ops::{Deref, Range};
use std::sync::Arc;

use super::pod::in_units;
use crate::cluster::{Usage, View};
use crate::kernels::Bits;
use crate::model::{Node, Text, names};

/// A number for each node. A clone shares its memory, and keeps its values when the cluster moves on.
#[derive(Clone, Default)]
pub struct Column {
    memory: Arc<[f64]>,
    /// They start on a cache line, or each of a sweep's loads would straddle two.
    rows: Range<usize>,
}

impl Deref for Column {
    type Target = [f64];

    #[inline]
    fn deref(&self) -> &[f64] {
        &self.memory[self.rows.clone()]
    }
}

impl fmt::Debug for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Column").field(&&**self).finish()
    }
}

impl Column {
    pub(super) fn zeros(len: usize) -> Self {
        const LINE: usize = 64;
        let memory = Arc::from_iter(std::iter::repeat_n(0.0, len + LINE / size_of::<f64>()));
        let start = Arc::<[f64]>::as_ptr(&memory).addr().wrapping_neg() % LINE / size_of::<f64>();
        Self { memory, rows: start..start + len }
    }

    pub(super) fn of(values: impl ExactSizeIterator<Item = f64>) -> Self {
        let mut column = Self::zeros(values.len());
        column.edit().iter_mut().zip(values).for_each(|(cell, value)| *cell = value);
        column
    }

    /// It is copied only if a caller has kept a clone.
    #[inline]
    pub(super) fn edit(&mut self) -> &mut [f64] {
        &mut Arc::make_mut(&mut self.memory)[self.rows.clone()]
    }
}

/// Every node before the placement, with a row for each in name order. A clone is cheap.
#[derive(Clone, Debug, Default)]
pub struct Nodes {
    nodes: Arc<[Arc<Node>]>,
    slots: Arc<[u32]>,
    resources: Vec<Resource>,
    zeros: Column,
    pub(super) fits: Bits,
    pub(super) score: Column,
}

#[derive(Clone, Debug)]
struct Resource {
    name: Text,
    allocatable: Column,
    free: Column,
}

impl Nodes {
    /// Of these rows of the table.
    pub(super) fn new(view: View, rows: &[usize]) -> Self {
        let column = |of: &dyn Fn(&Usage) -> f64| Column::of(rows.iter().map(|row| of(view.usage(*row))));
        let resource = |name: Text| Resource {
            allocatable: column(&|usage| amounts(usage, &name)[0]),
            free: column(&|usage| amounts(usage, &name)[1]),
            name,
        };
        Self {
            nodes: rows.iter().map(|row| view.table.node(*row).clone()).collect(),
            slots: rows.iter().map(|row| view.table.id(*row).index() as u32).collect(),
            resources: view.snapshot.resources().into_iter().map(resource).collect(),
            zeros: Column::zeros(rows.len()),
            fits: Bits::none(rows.len()),
            score: Column::zeros(rows.len()),
        }
    }

    #[inline]
    pub(super) fn refresh(&mut self, row: usize, usage: &Usage) {
        self.resources.iter_mut().for_each(|it| it.free.edit()[row] = amounts(usage, &it.name)[1]);
    }

    /// How many rows each column has.
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    /// Whether there are no nodes.
    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    /// The name of the node in a row.
    pub fn name(&self, row: usize) -> &str {
        &self.nodes[row].name
    }

    /// The value of one of its labels.
    pub fn label(&self, row: usize, key: &str) -> Option<&str> {
        self.nodes[row].labels.get(key).map(Text::as_str)
    }

    /// Each row's slot in bitmaps and columns, when the cluster is a live one.
    pub fn slots(&self) -> &[u32] {
        &self.slots
    }

    /// Whether the node in a row passes the filters for the pod.
    pub fn fits(&self, row: usize) -> bool {
        self.fits.has(row)
    }

    /// `cpu`, `memory`, `pods` and whatever else some node has.
    pub fn resources(&self) -> impl Iterator<Item = &str> {
        self.resources.iter().map(|it| it.name.as_str())
    }

    /// What each node offers to pods, in cores, bytes or units. It is all zeros for a resource that none has.
    pub fn allocatable(&self, resource: &str) -> &Column {
        self.resource(resource).map_or(&self.zeros, |it| &it.allocatable)
    }

    /// That, less what its pods request. The remainders of shared GPUs are added up here, as they are for no pod.
    pub fn free(&self, resource: &str) -> &Column {
        self.resource(resource).map_or(&self.zeros, |it| &it.free)
    }

    /// The profile's own weighted total where the pod fits, if the rule [reads it](crate::policy::Rule::reads_score). Else 0.
    pub fn score(&self) -> &Column {
        &self.score
    }

    fn resource(&self, name: &str) -> Option<&Resource> {
        self.resources.iter().find(|it| it.name == name)
    }
}

/// Allocatable and free, in cores, bytes or units.
#[inline]
pub fn amounts(usage: &Usage, resource: &str) -> [f64; 2] {
    let (allocatable, requested) = usage.of(resource);
    let [allocatable, free] = [allocatable, allocatable.saturating_sub(requested)].map(|it| in_units(resource, it));
    [allocatable, if resource == names::NVIDIA_GPU { usage.free_gpu_thousandths() as f64 / 1000.0 } else { free }]
}

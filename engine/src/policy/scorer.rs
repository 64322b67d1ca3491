//! A policy at work on one cluster: its columns, and the values that it keeps from one pod to the next.

use std::ops::Range;

use smallvec::SmallVec;

use super::choice::{Kind, Policy};
use super::expression::{Inputs, Spare};
use super::gpus::GpuScorer;
use super::named::Named;
use super::nodes::{Column, Nodes};
use super::pod::Pod;
use crate::cluster::View;
use crate::error::{Error, ErrorKind, Result};
use crate::kernels::{self, Bits, Isa};
use crate::model::{self, names};

/// A *position* is a node's row in [`Nodes`], which has no gaps and is in name order. A *row* is the table's.
pub struct Scorer {
    pub policy: Policy,
    by_gpu: Option<GpuScorer>,
    nodes: Nodes,
    rows: Vec<usize>,
    positions: Vec<usize>,
    /// Each row is its own position, as it is until nodes come or go.
    is_aligned: bool,
    has_gpus: bool,
    /// What the policy works out from the nodes alone.
    fixed: Vec<Column>,
    values: Column,
    spare: Spare,
    /// What the policy read of the pod that `values` are for, if they hold for the next pod that has the same.
    key: Option<SmallVec<[f64; 4]>>,
    /// The positions that have changed since.
    changed: Vec<usize>,
}

impl Scorer {
    pub fn new(policy: Policy) -> Self {
        let (nodes, rows, positions, fixed, values, spare, key, changed) = Default::default();
        let by_gpu = match policy.kind {
            Kind::Named(Named::ByGpu(named)) => Some(GpuScorer::new(named, policy.mix.clone())),
            _ => None,
        };
        Self {
            policy,
            by_gpu,
            nodes,
            rows,
            positions,
            is_aligned: true,
            has_gpus: false,
            fixed,
            values,
            spare,
            key,
            changed,
        }
    }

    pub fn reads_score(&self) -> bool {
        match &self.policy.kind {
            Kind::Named(_) => false,
            Kind::Expression(expression) => expression.reads_score,
            Kind::Rule(rule) => rule.reads_score(),
        }
    }

    /// Reads all the nodes afresh.
    pub fn restart(&mut self, view: View) {
        self.rows = view.table.in_name_order(view.table.present());
        self.positions = vec![0; view.table.len()];
        self.rows.iter().enumerate().for_each(|(position, row)| self.positions[*row] = position);
        self.is_aligned = self.rows.iter().copied().eq(0..self.rows.len());
        self.nodes = Nodes::new(view, &self.rows);
        self.has_gpus = self.nodes.allocatable(&names::NVIDIA_GPU).iter().any(|gpus| *gpus > 0.0);
        self.fixed = match &self.policy.kind {
            Kind::Named(named) => Vec::from_iter(named.inverses(&self.nodes)),
            Kind::Expression(expression) => expression.labels.iter().map(|label| label.column(&self.nodes)).collect(),
            Kind::Rule(_) => Vec::new(),
        };
        self.by_gpu.iter_mut().for_each(|scorer| scorer.restart(view, &self.rows));
        (self.values, self.key) = (Column::zeros(self.rows.len()), None);
    }

    /// Takes in that a pod has come to a row or left it.
    #[inline]
    pub fn refresh(&mut self, view: View, row: usize, is_arrival: bool) {
        if let Some(scorer) = &mut self.by_gpu {
            return scorer.refresh(self.positions[row], is_arrival);
        }
        self.nodes.refresh(self.positions[row], view.usage(row));
        // A sweep scores some dozens of rows in the time that it takes to score one alone.
        if self.changed.len() > self.rows.len() / 64 + 4 {
            self.key = None;
        } else {
            self.changed.push(self.positions[row]);
        }
    }

    /// Starts a decision among the `feasible` rows.
    pub fn open(&mut self, feasible: Bits) {
        let positions = feasible.iter().map(|row| self.positions[row]);
        self.nodes.fits = if self.is_aligned { feasible.clone() } else { Bits::of(self.rows.len(), positions) };
    }

    /// The same, where `write` writes the profile's totals by row, and returns the feasible rows.
    pub fn open_with_totals(&mut self, write: impl FnOnce(&mut [f64]) -> Bits) {
        let score = self.nodes.score.edit();
        let feasible = if self.is_aligned {
            score.fill(0.0);
            write(score)
        } else {
            let mut by_row = vec![0.0; self.positions.len()];
            let feasible = write(&mut by_row);
            score.iter_mut().zip(&self.rows).for_each(|(score, row)| *score = by_row[*row]);
            feasible
        };
        self.open(feasible);
    }

    /// Works out the values, with an `extra` score by node id, and gives the first feasible row with the highest.
    pub fn best(&mut self, view: View, pod: &model::Pod, extra: Option<&[i32]>) -> Result<Option<usize>> {
        if self.nodes.fits.is_empty() {
            return Ok(None);
        }
        let failure = |why| Error::new(ErrorKind::Policy, why).in_object(format_args!("Pod {}", pod.key()));
        match &mut self.by_gpu {
            Some(scorer) => scorer.fill(view, pod, &self.nodes.fits, self.values.edit()),
            None => self.evaluate(view.isa, &Pod::new(pod)).map_err(failure)?,
        }
        if let Some(extra) = extra {
            let extras = self.nodes.slots().iter().map(|slot| f64::from(extra[*slot as usize]));
            self.values.edit().iter_mut().zip(extras).for_each(|(value, extra)| *value += extra);
            self.key = None;
        }
        match kernels::highest(view.isa, &self.values, self.nodes.fits.words()) {
            Ok(best) => Ok(best.map(|position| self.rows[position])),
            Err(at) => Err(failure(format!("the policy gives NaN for node {}, where it fits", self.nodes.name(at)))),
        }
    }

    /// The value that `best` has found for each feasible row.
    pub fn values(&self) -> impl Iterator<Item = (usize, f64)> {
        self.nodes.fits.iter().map(|position| (self.rows[position], self.values[position]))
    }

    /// The feasible rows whose value is that of `row`.
    pub fn ties(&self, view: View, row: usize) -> Bits {
        let tied = self.tied_positions(view, row);
        if self.is_aligned { tied } else { view.rows(tied.iter().map(|position| self.rows[position])) }
    }

    /// Of those, the one of lowest rank, if the policy has ranks.
    pub fn first_in_rank(&self, view: View, row: usize) -> Option<usize> {
        let ranks = self.policy.ranks.as_ref()?;
        self.tied_positions(view, row)
            .iter()
            .min_by_key(|position| ranks[*position])
            .map(|position| self.rows[position])
    }

    fn tied_positions(&self, view: View, row: usize) -> Bits {
        let mut tied = self.nodes.fits.clone();
        kernels::keep_equal(view.isa, &self.values, self.values[self.positions[row]], tied.words_mut());
        tied
    }

    /// The GPU for a share of one, where that need not be the tightest.
    pub fn gpu_for(&mut self, view: View, pod: &model::Pod, row: usize) -> Option<u16> {
        self.by_gpu.as_mut()?.gpu_for(view, pod, self.positions[row])
    }

    fn evaluate(&mut self, isa: Isa, pod: &Pod) -> Result<(), String> {
        let Self { nodes, fixed, has_gpus, values, spare, .. } = self;
        let values = values.edit();
        let key = match &self.policy.kind {
            Kind::Named(named) => named.key(pod, *has_gpus),
            Kind::Expression(expression) => expression.requests.iter().map(|name| pod.request(name)).collect(),
            Kind::Rule(rule) => {
                values.fill(0.0);
                return rule.score(pod, nodes, values).map_err(|cause| format!("the policy failed: {cause}"));
            }
        };
        let mut fill = |rows: Range<usize>| match &self.policy.kind {
            Kind::Named(named) => named.fill(isa, pod, (nodes, fixed), *has_gpus, rows.clone(), &mut values[rows]),
            Kind::Expression(expression) => {
                Inputs { isa, nodes, requests: &key, labels: fixed }.fill(
                    &expression.root,
                    rows.clone(),
                    &mut values[rows],
                    spare,
                );
            }
            Kind::Rule(_) => {}
        };
        if self.key.as_ref() == Some(&key) {
            self.changed.iter().for_each(|position| fill(*position..position + 1));
        } else {
            fill(0..self.rows.len());
        }
        self.changed.clear();
        self.key = (!self.reads_score()).then_some(key);
        Ok(())
    }
}

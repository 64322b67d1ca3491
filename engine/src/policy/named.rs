//! The policies that have names.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use super::nodes::{Column, Nodes};
use super::pod::Pod;
use crate::kernels::Isa;
use crate::model::names::NVIDIA_GPU;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Named {
    BestFit,
    WorstFit,
    FirstFit,
    DotProduct,
    Random,
    ByGpu(ByGpu),
}

/// Those that look at each GPU, and have a scorer of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ByGpu {
    Fgd,
    Packing,
    Clustering,
    MostUsable,
}

/// The FGD paper's simulator divides by its largest node, whatever the cluster: millicores, and thousandths of a GPU.
const LARGEST: [f64; 2] = [128_000.0, 8_000.0];

impl Named {
    pub const ALL: &[(&str, Self)] = &[
        ("best-fit", Self::BestFit),
        ("worst-fit", Self::WorstFit),
        ("first-fit", Self::FirstFit),
        ("dot-product", Self::DotProduct),
        ("random", Self::Random),
        ("fgd", Self::ByGpu(ByGpu::Fgd)),
        ("gpu-packing", Self::ByGpu(ByGpu::Packing)),
        ("gpu-clustering", Self::ByGpu(ByGpu::Clustering)),
        ("most-usable", Self::ByGpu(ByGpu::MostUsable)),
    ];

    pub fn name(self) -> &'static str {
        Self::ALL.iter().find(|(_, named)| *named == self).map_or("", |(name, _)| name)
    }

    /// All that it reads of a pod.
    pub(super) fn key(self, pod: &Pod, has_gpus: bool) -> SmallVec<[f64; 4]> {
        match self {
            Self::FirstFit | Self::Random | Self::ByGpu(_) => smallvec![],
            Self::BestFit | Self::DotProduct if has_gpus => smallvec![pod.request("cpu"), pod.request(&NVIDIA_GPU)],
            Self::BestFit | Self::WorstFit | Self::DotProduct => smallvec![pod.request("cpu"), pod.request("memory")],
        }
    }

    /// One over what it divides by for each node, if it divides.
    pub(super) fn inverses(self, nodes: &Nodes) -> Option<Column> {
        let factors = match self {
            Self::BestFit | Self::WorstFit => wholes,
            Self::DotProduct => squares,
            Self::FirstFit | Self::Random | Self::ByGpu(_) => return None,
        };
        let sizes = nodes.allocatable("cpu").iter().zip(&**nodes.allocatable("memory"));
        Some(Column::of(sizes.map(|(cpu, memory)| factors(*cpu, *memory)).map(|[cpu, memory]| 1.0 / (cpu * memory))))
    }

    /// Writes the values of some rows. `fixed` has its [`inverses`](Self::inverses).
    pub(super) fn fill(
        self,
        isa: Isa,
        pod: &Pod,
        (nodes, fixed): (&Nodes, &[Column]),
        has_gpus: bool,
        rows: Range<usize>,
        out: &mut [f64],
    ) {
        let free = |resource| &nodes.free(resource)[rows.clone()];
        let allocatable = |resource| &nodes.allocatable(resource)[rows.clone()];
        let (cpu, memory) = (pod.request("cpu"), pod.request("memory"));
        let shares =
            || [free("cpu"), allocatable("cpu"), free("memory"), allocatable("memory"), &fixed[0][rows.clone()]];
        let left = move |[free_cpu, all_cpu, free_memory, all_memory, inverse]: [f64; 5]| {
            let [all_cpu, all_memory] = wholes(all_cpu, all_memory);
            quotient(
                50.0 * ((free_cpu - cpu) * all_memory + (free_memory - memory) * all_cpu),
                all_cpu * all_memory,
                inverse,
            )
        };
        let (millicores, milligpus) = (thousandths(cpu), thousandths(pod.request(&NVIDIA_GPU)));
        let gpu = NVIDIA_GPU;
        let amounts = [free("cpu"), free(&gpu)];
        match self {
            Self::FirstFit => out.iter_mut().zip(rows.clone()).for_each(|(value, row)| *value = 0.0 - row as f64),
            Self::Random | Self::ByGpu(_) => out.fill(0.0),
            Self::BestFit if has_gpus => sweep(isa, out, amounts, move |free| {
                let [cpu, gpus] = [thousandths(free[0]) - millicores, thousandths(free[1]) - milligpus];
                ((1.0 - (of_largest(cpu, 0) * 0.5 + of_largest(gpus, 1) * 0.5)) * 100.0).trunc()
            }),
            Self::DotProduct if has_gpus => sweep(isa, out, amounts, move |free| {
                let cpu = of_largest(thousandths(free[0]), 0) * (millicores / LARGEST[0]);
                (100.0 * (1.0 - (cpu + of_largest(thousandths(free[1]), 1) * (milligpus / LARGEST[1])) / 2.0)).trunc()
            }),
            Self::BestFit => sweep(isa, out, shares(), move |row| 100.0 - left(row)),
            Self::WorstFit => sweep(isa, out, shares(), left),
            Self::DotProduct => {
                sweep(isa, out, shares(), move |[free_cpu, all_cpu, free_memory, all_memory, inverse]| {
                    let [by_cpu, by_memory] = squares(all_cpu, all_memory);
                    quotient(
                        50.0 * (free_cpu * cpu * by_memory + free_memory * memory * by_cpu),
                        by_cpu * by_memory,
                        inverse,
                    )
                })
            }
        }
    }
}

/// A node's cpu and memory as divisors, so that one which has neither counts as full.
#[inline(always)]
fn wholes(cpu: f64, memory: f64) -> [f64; 2] {
    [at_least(cpu, 1e-3), at_least(memory, 1.0)]
}

#[inline(always)]
fn squares(cpu: f64, memory: f64) -> [f64; 2] {
    [at_least(cpu * cpu, 1e-6), at_least(memory * memory, 1.0)]
}

/// The whole number of thousandths that a column's value was made from.
#[inline(always)]
fn thousandths(amount: f64) -> f64 {
    (amount * 1000.0).round_ties_even()
}

#[inline(always)]
fn of_largest(amount: f64, at: usize) -> f64 {
    quotient(amount, LARGEST[at], 1.0 / LARGEST[at])
}

/// `amount / divisor` without the slow division. One step corrects the product to within 2^-104 of the quotient, so
/// equal quotients round alike. For a divisor as small as those of `LARGEST`, no quotient is so near a tie.
#[inline(always)]
fn quotient(amount: f64, divisor: f64, inverse: f64) -> f64 {
    (amount * inverse).mul_add(-divisor, amount).mul_add(inverse, amount * inverse)
}

/// `f64::max` without its care for NaN, which costs two more instructions.
#[inline(always)]
fn at_least(value: f64, least: f64) -> f64 {
    if value > least { value } else { least }
}

#[inline(always)]
fn sweep<const N: usize>(isa: Isa, out: &mut [f64], columns: [&[f64]; N], formula: impl Fn([f64; N]) -> f64) {
    isa.vectorize(
        #[inline(always)]
        move || {
            // Read through the closure, each would be loaded again after every store, and nothing widened.
            let (out, columns, formula) = (out, columns, formula);
            assert!(columns.iter().all(|column| column.len() == out.len()));
            for (row, value) in out.iter_mut().enumerate() {
                let mut cells = [0.0; N];
                cells.iter_mut().zip(&columns).for_each(|(cell, column)| *cell = column[row]);
                *value = formula(cells);
            }
        },
    );
}

#[test]
fn a_share_of_the_largest_node_is_the_quotient() {
    for amount in (-1000..300_000).map(f64::from) {
        assert_eq!([0, 1].map(|at| of_largest(amount, at)), LARGEST.map(|largest| amount / largest));
    }
}

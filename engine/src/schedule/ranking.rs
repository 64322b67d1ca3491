//! The four scores that are normalised over the feasible nodes.
//!
//! They depend on a node only through its [`Spot`], so they are worked out once for each distinct spot.

use super::cycle::Cycle;
use super::sieve::Level;
use crate::kernels::{self, Bits, Isa};
use crate::model::Plugin;
use crate::rules::{Cells, node_affinity, taints};

/// All that spread, pod affinity and the normalised scores read of a row.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Spot {
    pub level: Level,
    pub cells: Cells,
}

impl Spot {
    #[inline]
    pub fn of(cycle: &Cycle, row: usize) -> Self {
        Self { level: cycle.sieve.level_of(row), cells: cycle.neighbours.cells(row) }
    }
}

#[derive(Default)]
pub struct Ranking {
    highest: Level,
    /// Each is empty where the plugin has nothing to say.
    skews: Vec<f64>,
    attractions: Vec<f64>,
    /// The domains of each soft constraint, and the weights that follow from them. Logarithms are slow, and the
    /// numbers seldom change from one replica to the next.
    domains: Vec<usize>,
    weighed: Vec<usize>,
    weights: Vec<f64>,
}

impl Ranking {
    /// `spots` has every feasible spot with its number of rows, and `feasible` gives those rows.
    #[inline]
    pub fn rank<'a>(
        &mut self,
        isa: Isa,
        cycle: &Cycle,
        spots: impl Iterator<Item = (&'a Spot, usize)> + Clone,
        feasible: impl Fn() -> Bits,
    ) {
        let neighbours = &cycle.neighbours;
        self.highest = spots.clone().fold(Level::default(), |highest, (Spot { level, .. }, _)| Level {
            taints: highest.taints.max(level.taints),
            affinity: highest.affinity.max(level.affinity),
        });
        self.skews.clear();
        neighbours.count_domains(
            spots.clone().map(|(spot, size)| (&spot.cells[..], size)),
            feasible,
            &mut self.domains,
        );
        if !self.domains.is_empty() {
            if !self.domains.iter().eq(&self.weighed) {
                self.weighed.clone_from(&self.domains);
                self.weights.clear();
                self.weights.extend(self.domains.iter().map(|domains| ((domains + 2) as f64).ln()));
            }
            self.skews.extend(spots.clone().map(|(spot, _)| neighbours.raw_skew(&spot.cells, &self.weights)));
            kernels::skew_scores(isa, &mut self.skews);
        }
        self.attractions.clear();
        if neighbours.has_attraction() {
            self.attractions.extend(spots.map(|(spot, _)| neighbours.raw_attraction(&spot.cells)));
            kernels::affinity_scores(isa, &mut self.attractions);
        }
    }

    /// The weighted scores of the spot at `index` of those ranked.
    #[inline]
    pub fn scores(&self, cycle: &Cycle, index: usize, spot: &Spot) -> [(Plugin, i64); 4] {
        let (weights, of) = (&cycle.weights, |scores: &[f64]| scores.get(index).map_or(0, |score| *score as i64));
        [
            (Plugin::TaintToleration, weights.taints * taints::score(spot.level.taints, self.highest.taints)),
            (
                Plugin::NodeAffinity,
                weights.node_affinity * node_affinity::score(spot.level.affinity, self.highest.affinity),
            ),
            (Plugin::PodTopologySpread, weights.spread * of(&self.skews)),
            (Plugin::InterPodAffinity, weights.pod_affinity * of(&self.attractions)),
        ]
    }

    #[inline]
    pub fn total(&self, cycle: &Cycle, index: usize, spot: &Spot) -> i64 {
        self.scores(cycle, index, spot).iter().map(|(_, score)| score).sum()
    }
}

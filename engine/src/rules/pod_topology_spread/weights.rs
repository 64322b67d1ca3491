//! A soft constraint weighs more, the more domains the feasible nodes are in.

use super::PodTopologySpread;
use super::constraint::Constraint;
use super::scoring::{points_of, weight_of};
use crate::cluster::View;
use crate::kernels::Bits;
use crate::rules::domain_counts::DomainCounts;
use crate::rules::values::Classes;

impl PodTopologySpread {
    #[inline]
    pub(super) fn weigh(&mut self, at: usize, domains: usize) {
        self.weights[at] = weight_of(domains);
    }

    /// What one soft constraint adds to a node's raw score, from the count of its domain.
    #[inline(always)]
    pub(super) fn points(&self, at: usize) -> impl Fn(Option<i64>) -> f64 {
        let points = points_of(&self.soft()[at], self.weights[at]);
        let unlabelled = if self.requires_all_keys { f64::NEG_INFINITY } else { 0.0 };
        move |count| count.map_or(unlabelled, &points)
    }

    /// How many domains of a soft constraint the rows are in. Those without the label share one.
    pub(super) fn domains_of_rows(&self, view: View, constraint: &Constraint, mut rows: Bits) -> usize {
        for other in self.soft().iter().filter(|_| self.requires_all_keys) {
            rows &= other.counts.topology(view).labelled();
        }
        if constraint.eligible.is_none() {
            return rows.count();
        }
        let topology = constraint.counts.topology(view);
        let has_blank = constraint.fallback.is_some_and(|blank| topology.rows_of(blank).any(|row| rows.has(row)));
        topology.domains_among(&rows) + usize::from(!has_blank && !rows.is_within(topology.labelled()))
    }

    /// The same from signatures, or `None` where they cannot tell domains apart.
    #[inline(always)]
    pub(super) fn domains_of_classes(
        &self,
        view: View,
        at: usize,
        classes: &impl Classes,
        feasible: &[usize],
    ) -> Option<usize> {
        let (constraint, soft) = (&self.soft()[at], self.hard..self.constraints.len());
        let is_labelled =
            |class: usize| soft.clone().all(|at| classes.signature(class, at) != DomainCounts::UNLABELLED);
        let counted = feasible.iter().copied().filter(|class| !self.requires_all_keys || is_labelled(*class));
        if constraint.eligible.is_none() {
            return Some(counted.map(|class| classes.size(class)).sum());
        }
        let (topology, mut large, mut small, mut unlabelled) = (constraint.counts.topology(view), 0_u64, 0, false);
        for class in counted {
            let signature = classes.signature(class, self.hard + at);
            match DomainCounts::large_domain(signature) {
                domain if domain < topology.large_count() => large |= 1 << domain,
                _ if constraint.fallback.is_some() => return None,
                _ if signature == DomainCounts::UNLABELLED => unlabelled = true,
                _ if topology.is_per_row() => small += classes.size(class),
                _ => return None,
            }
        }
        Some(large.count_ones() as usize + small + usize::from(unlabelled))
    }
}

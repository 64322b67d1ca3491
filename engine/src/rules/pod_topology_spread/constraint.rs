//! One constraint, with the pods that it counts in each domain.

use smallvec::SmallVec;

use crate::cluster::{Domain, Found, Topology, View};
use crate::kernels::Bits;
use crate::model::{PodTemplate, SpreadConstraint, Text, names};
use crate::rules::domain_counts::DomainCounts;

#[derive(Clone)]
pub struct Constraint {
    pub spec: SpreadConstraint,
    pub counts: DomainCounts,
    /// The rows whose pods count. A soft constraint by hostname counts each node's own, whatever the node.
    pub eligible: Option<Bits>,
    /// Where the pods of rows without the label count, if anywhere.
    pub fallback: Option<Domain>,
    pub selects_self: bool,
    /// For a hard constraint: how many eligible domains have each count, lowest count first, and how many in all.
    histogram: Vec<(i64, usize)>,
    domains: usize,
}

/// How the pods that a hard constraint counts stand now.
pub struct Balance {
    pub skew: i64,
    /// How many domains are eligible, and how many pods they have.
    pub domains: usize,
    pub pods: i64,
    /// By domain, unless there are many.
    pub counts: Vec<(Text, i64)>,
}

impl Constraint {
    pub fn new(view: View, spec: SpreadConstraint, pod: &PodTemplate, eligible: Option<Bits>) -> Self {
        let id = if eligible.is_some() { view.table.topology_id(&spec.topology_key) } else { view.table.hosts() };
        let topology = view.table.topology_at(id);
        let domains = eligible.as_ref().filter(|_| spec.hard).map_or(0, |rows| topology.domains_among(rows));
        Self {
            counts: DomainCounts::new(view, id),
            fallback: eligible.as_ref().and_then(|_| topology.blank()),
            selects_self: spec.selector.as_ref().is_some_and(|selector| selector.matches(&pod.labels)),
            histogram: Vec::from_iter((domains > 0).then_some((0, domains))),
            domains,
            eligible,
            spec,
        }
    }

    pub fn is_by_host(spec: &SpreadConstraint) -> bool {
        !spec.hard && spec.topology_key == names::HOSTNAME
    }

    /// Whether it counts a pod of its namespace. A pod that preemption removes or a nomination adds is counted even
    /// if it is terminating or the selector is empty, which a `settled` one is not.
    pub fn selects(&self, other: &PodTemplate, terminating: bool, settled: bool) -> bool {
        let selector = self.spec.selector.as_ref().filter(|it| !(settled && (terminating || it.is_empty())));
        selector.is_some_and(|selector| selector.matches(&other.labels))
    }

    #[inline]
    pub fn is_eligible(&self, row: usize) -> bool {
        self.eligible.as_ref().is_none_or(|rows| rows.has(row))
    }

    /// Where a row's pods count, if they do.
    #[inline(always)]
    pub fn domain_of(&self, topology: &Topology, row: usize) -> Option<Domain> {
        topology.domain_of(row).or(self.fallback).filter(|_| self.is_eligible(row))
    }

    /// After the first pods have been added to `counts` directly, which is quicker for many.
    fn tally_all(&mut self) {
        if self.spec.hard && self.counts.total() > 0 {
            for count in SmallVec::<[i64; 8]>::from_iter(self.counts.above_zero()) {
                self.tally(count, true);
                self.tally(0, false);
            }
        }
    }

    /// Returns the domain whose count has changed.
    #[inline(always)]
    pub fn add(&mut self, topology: &Topology, row: usize, amount: i64) -> Option<Domain> {
        let domain = self.domain_of(topology, row)?;
        let count = self.counts.add(domain, amount);
        if self.spec.hard {
            self.tally(count, true);
            self.tally(count - amount, false);
        }
        Some(domain)
    }

    /// For a row that has no pods.
    pub fn set_eligible(&mut self, view: View, row: usize, is_eligible: bool) {
        let (topology, Some(rows)) = (self.counts.topology(view), &mut self.eligible) else { return };
        rows.set(row, is_eligible);
        let is_alone = |domain: &Domain| topology.rows_of(*domain).all(|other| other == row || !rows.has(other));
        if self.spec.hard && topology.domain_of(row).filter(is_alone).is_some() {
            self.domains = if is_eligible { self.domains + 1 } else { self.domains - 1 };
            self.tally(0, is_eligible);
        }
    }

    #[inline]
    fn tally(&mut self, count: i64, one_more: bool) {
        match self.histogram.binary_search_by_key(&count, |(held, _)| *held) {
            Ok(index) if one_more => self.histogram[index].1 += 1,
            Ok(index) if self.histogram[index].1 == 1 => drop(self.histogram.remove(index)),
            Ok(index) => self.histogram[index].1 -= 1,
            Err(index) => self.histogram.insert(index, (count, 1)),
        }
    }

    /// The most pods that a domain may have and still take this one, if its own went from `count` by `difference`.
    #[inline]
    pub fn most(&self, count: i64, difference: i64) -> i64 {
        self.most_above(self.lowest(count, difference))
    }

    /// The same from the lowest count among the eligible domains.
    #[inline]
    pub fn most_above(&self, lowest: i64) -> i64 {
        self.global_minimum(lowest) + i64::from(self.spec.max_skew) - i64::from(self.selects_self)
    }

    /// For how many replicas a tally can stand in for it. One of hosts does not follow their lowest count.
    pub fn most_tallied(&self, view: View) -> usize {
        match self.histogram.first() {
            _ if self.fallback.is_some() => 0,
            Some((_, at_lowest)) if self.counts.topology(view).is_per_row() => *at_lowest,
            _ => usize::MAX,
        }
    }

    /// It is 0 while fewer than `minDomains` are eligible.
    #[inline]
    fn global_minimum(&self, lowest: i64) -> i64 {
        if (self.domains as i64) < self.spec.min_domains.unwrap_or(1).into() { 0 } else { lowest }
    }

    #[inline]
    fn lowest(&self, count: i64, difference: i64) -> i64 {
        if difference == 0 {
            return self.histogram.first().map_or(0, |(lowest, _)| *lowest);
        }
        let others = self.histogram.iter().find(|held| **held != (count, 1));
        others.map_or(count + difference, |(lowest, _)| (count + difference).min(*lowest))
    }

    pub fn balance(&self, view: View) -> Balance {
        const MOST_NAMED: usize = 12;
        let topology = self.counts.topology(view);
        let named = |domain| {
            let row = topology.rows_of(domain).find(|row| self.is_eligible(*row))?;
            Some((view.table.node(row).labels.get(&self.spec.topology_key)?.clone(), self.counts.get(domain)))
        };
        let listed = if self.domains <= MOST_NAMED { topology.domain_count() as Domain } else { 0 };
        let mut counts: Vec<_> = (0..listed).filter_map(named).collect();
        counts.sort_unstable();
        let skew = self.histogram.last().map_or(0, |(highest, _)| *highest) - self.global_minimum(self.lowest(0, 0));
        Balance { skew, domains: self.domains, pods: self.counts.total(), counts }
    }
}

/// Counts the pods that are on nodes for constraints with one selector, from the few cohorts that it can match.
/// Returns the lowest priority among those that it selects.
pub fn count_placed(view: View, namespace: &Text, constraints: &mut [Constraint]) -> i32 {
    let (snapshot, mut found, mut lowest) = (view.snapshot, Found::default(), i32::MAX);
    constraints[0].spec.selector.iter().for_each(|it| snapshot.cohorts().selected_by(Some(namespace), it, &mut found));
    snapshot.alike(found).for_each(|cohort| {
        let rows = cohort.members.iter().filter_map(|(_, node)| view.table.row_of(*node));
        if rows.clone().next().is_some()
            && cohort.template.namespace == *namespace
            && constraints[0].selects(cohort.template, false, true)
        {
            lowest = lowest.min(cohort.template.priority());
            for constraint in constraints.iter_mut().filter(|_| !cohort.terminating) {
                let topology = constraint.counts.topology(view);
                constraint.counts.reserve(view, cohort.kin);
                for row in rows.clone() {
                    constraint.domain_of(topology, row).into_iter().for_each(|it| _ = constraint.counts.add(it, 1));
                }
            }
        }
    });
    constraints.iter_mut().for_each(Constraint::tally_all);
    lowest
}

/// The positions of the constraints that count such a pod.
pub fn selecting(constraints: &[Constraint], other: &PodTemplate, terminating: bool) -> SmallVec<[usize; 4]> {
    let (mut selecting, mut selects) = (SmallVec::new(), false);
    for (at, constraint) in constraints.iter().enumerate() {
        if at == 0 || constraint.spec.selector != constraints[at - 1].spec.selector {
            selects = constraint.selects(other, terminating, true);
        }
        if selects {
            selecting.push(at);
        }
    }
    selecting
}

//! The counts of other pods that topology spread and pod affinity judge a node by.
//!
//! They are set up from the few cohorts that the pod's selectors can match, and then follow each pod that moves.

use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use super::pod_affinity::{Affinity, Role};
use super::spread::{Balance, Spread};
use super::tally::{Cell, Tally};
use super::{Groups, Reason};
use crate::cluster::{Move, View};
use crate::kernels::Bits;
use crate::model::{Pod, PodTemplate, Profile, Selector, Text};

/// A row's cell in each tally.
pub type Cells = SmallVec<[Cell; 4]>;

/// What one pod adds to the tallies at these positions.
type Effects = SmallVec<[(usize, i64); 4]>;

/// What the pod's node rules say of each row, which the spread policies may honour.
#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    pub selected: &'a Bits,
    pub tainted: &'a Bits,
}

/// How the counts at one node would differ if some pods came to it or left it.
#[derive(Clone, Default)]
pub struct Shift {
    amounts: SmallVec<[i64; 4]>,
    forbidden: i64,
}

pub struct Neighbours {
    pod: Arc<PodTemplate>,
    spread: Spread,
    affinity: Affinity,
    /// One for each spread constraint, and then one for each of `roles`.
    tallies: Vec<Tally>,
    roles: Vec<(Role, Text)>,
    /// The effects of the last template that moved, which is nearly always that of the next.
    latest: (Arc<PodTemplate>, bool, Effects),
}

impl Neighbours {
    pub fn new(view: View, profile: &Profile, pod: &Arc<PodTemplate>, around: Surroundings) -> Self {
        let (spread, tallies) = Spread::new(view, profile, pod, around);
        let affinity = Affinity::new(view.snapshot, profile, pod);
        let latest = (pod.clone(), false, Effects::new());
        let mut counts = Self { pod: pod.clone(), spread, affinity, tallies, roles: Vec::new(), latest };
        for (role, key) in counts.affinity.required(pod) {
            counts.open(view, role, key);
        }
        // Opening the tallies that its own replicas will need saves regrouping the rows after the first of them.
        counts.latest.2 = counts.effects(view, pod, false);

        let (cohorts, mut candidates) = (view.snapshot.cohorts(), Vec::new());
        counts.selectors().for_each(|(namespace, selector)| cohorts.selected_by(namespace, selector, &mut candidates));
        cohorts.terms().candidates(&pod.namespace, &pod.labels, &mut candidates);
        candidates.sort_unstable();
        candidates.dedup();
        for cohort in candidates.into_iter().map(|id| cohorts.get(id)) {
            let rows = cohort.members.iter().filter_map(|(_, node)| view.table.row_of(*node));
            if rows.clone().next().is_some() {
                for (at, amount) in counts.effects(view, &cohort.template, cohort.terminating) {
                    counts.tallies[at].reserve(cohort.members.len());
                    rows.clone().for_each(|row| _ = counts.tallies[at].add(row, amount));
                }
            }
        }
        counts
    }

    /// Each of the pod's own selectors, with its namespace unless it may look into several.
    fn selectors(&self) -> impl Iterator<Item = (Option<&str>, &Selector)> {
        let own = self.pod.namespace.as_str();
        let spread = self.spread.skews.iter().map(move |skew| (Some(own), &skew.constraint.selector));
        let terms =
            self.pod.spec.rules.pod_terms().map(move |it| ((!it.names_namespaces()).then_some(own), &it.selector));
        spread.chain(terms).filter_map(|(namespace, selector)| Some((namespace, selector.as_ref()?)))
    }

    /// Whether the pod's own rules look at its label `key`.
    pub fn reads(&self, key: &Text) -> bool {
        self.selectors().any(|(_, selector)| selector.requirements.iter().any(|it| it.key == *key))
            || self.pod.spec.rules.spread.iter().any(|constraint| constraint.match_label_keys.contains(key))
    }

    fn effects(&mut self, view: View, other: &PodTemplate, terminating: bool) -> Effects {
        let mut effects = Effects::new();
        if other.namespace == self.pod.namespace {
            effects.extend(self.spread.counting(other, terminating, false).map(|at| (at, 1)));
        }
        let mut by_role = SmallVec::<[_; 4]>::new();
        self.affinity
            .effects(view.snapshot, &self.pod, other, |role, key, amount| by_role.push((role, key.clone(), amount)));
        effects.extend(by_role.into_iter().map(|(role, key, amount)| (self.open(view, role, &key), amount)));
        effects
    }

    fn find(&self, role: Role, key: &Text) -> Option<usize> {
        self.roles.iter().position(|held| held.0 == role && held.1 == *key).map(|at| self.spread.skews.len() + at)
    }

    fn open(&mut self, view: View, role: Role, key: &Text) -> usize {
        self.find(role, key).unwrap_or_else(|| {
            self.roles.push((role, key.clone()));
            self.tallies.push(Tally::new(view.table.topology(key)));
            self.tallies.len() - 1
        })
    }

    /// Counts a pod that came to `row` or left it, and adds to `changed` each row whose cells are now different.
    #[inline]
    pub fn follow(&mut self, view: View, moved: &Move, row: usize, changed: &mut Vec<usize>) {
        if !Arc::ptr_eq(&self.latest.0, &moved.template) || self.latest.1 != moved.terminating {
            let effects = self.effects(view, &moved.template, moved.terminating);
            self.latest = (moved.template.clone(), moved.terminating, effects);
        }
        for (at, amount) in &self.latest.2 {
            let tally = &mut self.tallies[*at];
            if let Some(domain) = tally.add(row, amount * i64::from(moved.sign)) {
                changed.extend(tally.topology.rows_of(domain));
            }
        }
    }

    /// Adds to a trial on `row` a pod that comes, with `sign` 1, or leaves, with -1.
    pub fn shift(&self, view: View, shift: &mut Shift, row: usize, other: &Pod, sign: i64) {
        if shift.amounts.is_empty() {
            shift.amounts = smallvec![0; self.tallies.len()];
        }
        if *other.namespace() == self.pod.namespace {
            let counting = self.spread.counting(&other.template, other.status.terminating, true);
            counting.filter(|at| self.tallies[*at].is_eligible(row)).for_each(|at| shift.amounts[at] += sign);
        }
        self.affinity.effects(view.snapshot, &self.pod, &other.template, |role, key, _| match self.find(role, key) {
            _ if role == Role::Attracting || view.table.node(row).labels.get(key).is_none() => {}
            Some(at) => shift.amounts[at] += sign,
            None => shift.forbidden += sign,
        });
    }
}

/// Reading the counts.
impl Neighbours {
    /// It grows when a pod arrives whose terms name a new key.
    #[inline]
    pub fn tally_count(&self) -> usize {
        self.tallies.len()
    }

    #[inline]
    pub fn cells(&self, row: usize) -> Cells {
        self.tallies.iter().map(|tally| tally.cell(row)).collect()
    }

    /// Splits `groups` further, until the rows of each have equal cells.
    pub fn refine(&self, groups: &mut Groups) {
        for tally in &self.tallies {
            groups.split(tally.topology.parts());
            tally.split_by_count(groups);
        }
    }

    #[inline]
    pub fn check_spread(&self, cells: &[Cell], shift: &Shift) -> Option<Reason> {
        self.spread.check(&self.tallies, cells, &shift.amounts)
    }

    #[inline]
    pub fn check_affinity(&self, cells: &[Cell], shift: &Shift) -> Option<Reason> {
        let from = self.spread.skews.len();
        let amounts = shift.amounts.get(from..).unwrap_or_default();
        self.affinity.check(&self.roles, &self.tallies[from..], &cells[from..], amounts, shift.forbidden)
    }

    /// Whether both filters pass as things stand.
    #[inline]
    pub fn admit(&self, cells: &[Cell]) -> bool {
        let from = self.spread.skews.len();
        self.spread.check(&self.tallies, cells, &[]).is_none()
            && (self.roles.is_empty()
                || self.affinity.check(&self.roles, &self.tallies[from..], &cells[from..], &[], 0).is_none())
    }

    pub fn balances(&self, view: View) -> Vec<Balance> {
        self.spread.balances(view, &self.tallies)
    }

    pub fn has_hard_spread(&self) -> bool {
        self.spread.hard > 0
    }

    /// Whether pod affinity can refuse a node as things stand.
    pub fn has_hard_affinity(&self) -> bool {
        self.roles.iter().any(|(role, _)| *role != Role::Attracting)
    }

    #[inline]
    pub fn has_attraction(&self) -> bool {
        self.roles.iter().any(|(role, _)| *role == Role::Attracting)
    }

    /// Writes the number of domains that the feasible rows span, for each soft constraint. `groups` has those rows
    /// by their cells and `feasible` gives them one by one, which is needed only for keys such as racks.
    #[inline]
    pub fn count_domains<'a>(
        &self,
        groups: impl Iterator<Item = (&'a [Cell], usize)> + Clone,
        feasible: impl Fn() -> Bits,
        domains: &mut Vec<usize>,
    ) {
        domains.clear();
        domains.extend(self.spread.soft().map(|at| {
            let counted = self.spread.domains_of(&self.tallies, at, groups.clone());
            counted.unwrap_or_else(|| self.spread.domains_among(&self.tallies, at, &feasible()))
        }));
    }

    #[inline]
    pub fn raw_skew(&self, cells: &[Cell], weights: &[f64]) -> f64 {
        self.spread.raw_score(&self.tallies, cells, weights)
    }

    #[inline]
    pub fn raw_attraction(&self, cells: &[Cell]) -> f64 {
        let from = self.spread.skews.len();
        Affinity::raw_score(&self.roles, &self.tallies[from..], &cells[from..])
    }
}

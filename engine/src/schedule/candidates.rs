//! The eligible rows where a pod has room, in classes, kept up to date from one replica to the next.
//!
//! A placement moves a row or two between classes. The next decision then filters and scores a dozen classes in place
//! of thousands of nodes, and compares the best row of each.

use ahash::HashMap;
use smallvec::SmallVec;

use super::class::{Class, Listing, Scored, Scorer};
use super::eligible::EligibleNodes;
use super::framework::States;
use super::usage_scores::{Unwritten, UsageScores};
use crate::cluster::{NodeId, View};
use crate::kernels::{Bits, ones};
use crate::rules::{Classes, Partition, Signature};

/// The rules whose answers are kept, by scope.
pub struct Rules<'a> {
    pub view: View<'a>,
    pub eligible: &'a EligibleNodes,
    pub usage: &'a States,
    pub topology: &'a mut States,
}

#[derive(Default)]
pub struct Candidates {
    /// The only rows that may take the pod, if its claims, nominated pods or the caller rule out others.
    pub restriction: Option<Bits>,
    scores: UsageScores,
    listing: Listing,
    /// Those that have a set come first.
    classes: Vec<Class>,
    with_sets: usize,
    /// That of each class in turn: its tier among the eligible nodes, and then what each rule of topology gives.
    signatures: Vec<i64>,
    /// Filled once there are too many classes to search one by one.
    by_signature: HashMap<Signature, usize>,
    indexed: usize,
    /// The classes that passed the last `filter`, and what each adds to its rows' scores.
    contenders: Vec<usize>,
    shared: Vec<i64>,
    /// The filters' generation when the contenders were found, unless a class has since emptied or filled.
    filtered_at: Option<u64>,
    /// Whether some rule of topology filters.
    is_filtered: bool,
    /// It rises whenever the rows of the contenders may have changed.
    version: u64,
    /// The part of `shared` that comes from tiers and from rules with a generation, and that generation.
    steady: Vec<i64>,
    scored_at: Option<u64>,
    raw: Vec<i64>,
    /// What each tier adds, while just the tiers in this mask contend.
    tier_scores: (u64, Vec<i64>),
    /// The last signature, and where the part of each rule of topology starts in any.
    signature: Signature,
    starts: SmallVec<[usize; 2]>,
}

impl Candidates {
    /// For a run that is given other eligible nodes.
    pub fn forget_tiers(&mut self) {
        self.tier_scores.0 = 0;
    }

    /// Starts again, in the memory that it has.
    pub fn rebuild(&mut self, rules: &Rules, restriction: Option<Bits>) {
        let (view, eligible) = (rules.view, &rules.eligible.rows);
        let mut rows = restriction.as_ref().map_or_else(|| eligible.clone(), |it| it.and(eligible));
        self.restriction = restriction;
        self.scores.sweep(view, rules.usage, &mut rows);
        self.listing.clear();
        self.by_signature.clear();
        self.classes.clear();
        self.signatures.clear();
        (self.with_sets, self.indexed, self.filtered_at) = (0, 0, None);
        (self.version, self.is_filtered) = (self.version + 1, rules.topology.filters().next().is_some());
        self.starts.resize(rules.topology.prepared.len(), 0);

        let mut partition = Partition::new(view.isa, rows);
        if self.scores.bounds.is_empty() {
            partition.set_all_apart();
        }
        view.table.late_rows().for_each(|row| partition.set_apart(row));
        partition.split(rules.eligible.tiers.iter().map(|(_, rows)| rows));
        rules.topology.partition(view, &mut partition);
        for part in partition.into_parts() {
            let row = part.example;
            self.sign(rules, row);
            if let Some(set) = part.rows {
                self.add_class(view, row, set);
                self.with_sets += 1;
            } else {
                let (score, class) = (self.scores.settle(view, rules.usage, row), self.class_of(view));
                let mut scorer =
                    Scorer { view, rules: rules.usage, scores: &mut self.scores, listing: &mut self.listing };
                self.classes[class].put(&mut scorer, row, score, true);
            }
        }
    }

    #[inline(always)]
    fn sign(&mut self, rules: &Rules, row: usize) {
        self.signature.clear();
        self.signature.push(rules.eligible.tier_of(row) as i64);
        for (it, start) in rules.topology.prepared.iter().zip(&mut self.starts) {
            if it.filters || it.scores {
                *start = self.signature.len();
                it.state.signature(rules.view, row, &mut self.signature);
            }
        }
    }

    /// Whether a row's usage score is kept, so that nothing reads its usage until it is judged again.
    pub fn keeps_scores(&self) -> bool {
        !self.scores.bounds.is_empty()
    }

    pub fn is_all_usual(&self) -> bool {
        self.scores.is_all_usual()
    }

    /// Judges a row again.
    #[inline]
    pub fn update(&mut self, rules: &Rules, row: usize, unwritten: Option<Unwritten>) {
        let held = self.class_holding(row);
        let is_open = rules.eligible.rows.has(row) && self.restriction.as_ref().is_none_or(|rows| rows.has(row));
        let score = is_open.then(|| self.scores.judge(rules.view, rules.usage, row, unwritten)).flatten();
        let class = score.map(|_| {
            self.sign(rules, row);
            held.filter(|held| are_equal(self.signature_of(*held), &self.signature))
                .unwrap_or_else(|| self.class_of(rules.view))
        });
        if held != class {
            self.version += u64::from(held.and(class).is_none() || self.is_filtered);
            held.into_iter().for_each(|held| self.classes[held].remove(&mut self.listing, row));
            if held.into_iter().chain(class).any(|id| self.classes[id].size == 0) {
                self.filtered_at = None;
            }
        }
        if let Some((id, score)) = class.zip(score) {
            let mut scorer =
                Scorer { view: rules.view, rules: rules.usage, scores: &mut self.scores, listing: &mut self.listing };
            self.classes[id].put(&mut scorer, row, score, held != class);
        }
    }

    #[inline]
    fn class_holding(&self, row: usize) -> Option<usize> {
        let in_set = self.classes[..self.with_sets].iter().position(|class| class.has_in_set(row));
        in_set.or_else(|| self.listing.get(&(row as u32)).map(|(class, _)| *class as usize))
    }

    #[inline(always)]
    fn signature_of(&self, class: usize) -> &[i64] {
        &self.signatures[class * self.signature.len()..][..self.signature.len()]
    }

    /// That of the last signature.
    fn class_of(&mut self, view: View) -> usize {
        const FEW: usize = 24;
        let (signature, mut known) = (&self.signature, self.signatures.chunks_exact(self.signature.len()));
        let found = if self.classes.len() <= FEW {
            known.position(|held| are_equal(held, signature))
        } else {
            self.by_signature.extend(known.enumerate().skip(self.indexed).map(|(id, held)| (held.to_vec(), id)));
            self.indexed = self.classes.len();
            self.by_signature.get(signature).copied()
        };
        found.unwrap_or_else(|| self.add_class(view, 0, Bits::default()))
    }

    fn add_class(&mut self, view: View, example: usize, set: Bits) -> usize {
        self.signatures.extend_from_slice(&self.signature);
        self.classes.push(Class::new(view, self.classes.len(), example, set));
        self.classes.len() - 1
    }

    /// Whether so many classes have emptied that starting again would be faster than stepping over them.
    #[inline]
    pub fn is_cluttered(&self) -> bool {
        let live = || self.classes.iter().filter(|class| class.size > 0).count();
        self.classes.len() > self.with_sets + 128 && self.classes.len() > self.with_sets + 128 + 2 * live()
    }
}

/// Decisions.
impl Candidates {
    /// Applies the filters that count other pods.
    #[inline]
    pub fn filter(&mut self, rules: &Rules) {
        let generation = rules.topology.filters().try_fold(0, |sum, it| Some(sum + it.state.generation()?));
        if std::mem::replace(&mut self.filtered_at, generation).is_some_and(|last| Some(last) == generation) {
            return;
        }
        let mut contenders = std::mem::take(&mut self.contenders);
        contenders.clear();
        contenders.extend(0..self.classes.len());
        if self.classes.iter().any(|class| class.size == 0) {
            contenders.retain(|id| self.classes[*id].size > 0);
        }
        for (at, it) in rules.topology.prepared.iter().enumerate().filter(|(_, it)| it.filters) {
            it.state.keep_classes(rules.view, &self.seen_from(rules.view, self.starts[at]), &mut contenders);
        }
        (self.contenders, self.scored_at) = (contenders, None);
        self.version += u64::from(self.is_filtered);
    }

    /// The rows that the last `filter` left.
    pub fn feasible(&self, view: View) -> Bits {
        self.seen_from(view, 0).rows(&self.contenders)
    }

    #[inline]
    pub fn feasible_count(&self) -> usize {
        self.contenders.iter().map(|id| self.classes[*id].size).sum()
    }

    #[inline(always)]
    fn seen_from<'a>(&'a self, view: View<'a>, start: usize) -> RuleView<'a> {
        let (signatures, width) = (self.signatures.get(start..).unwrap_or_default(), self.signature.len());
        RuleView { view, classes: &self.classes, listing: &self.listing, signatures, width, version: self.version }
    }

    /// Works out the normalised scores, which all the rows of a class share.
    #[inline]
    fn score_classes(&mut self, rules: &mut Rules) {
        let (generation, is_steady) = rules.topology.scorers().fold((0, true), |(sum, is_steady), it| {
            it.state.generation().map_or((sum, false), |generation| (sum + generation, is_steady))
        });
        if self.scored_at.replace(generation) != Some(generation) {
            self.score_tiers(rules.eligible);
            self.add_topology(rules, true);
            if is_steady {
                return;
            }
            self.steady.clone_from(&self.shared);
        } else if is_steady {
            return;
        } else {
            self.shared.copy_from_slice(&self.steady);
        }
        self.add_topology(rules, false);
    }

    /// Starts `shared` with the scores of the rules that read only the node.
    #[inline]
    fn score_tiers(&mut self, eligible: &EligibleNodes) {
        let (signatures, width) = (&self.signatures[..], self.signature.len());
        self.shared.clear();
        self.shared.extend(self.contenders.iter().map(|id| signatures[id * width]));
        let (known, scores) = &mut self.tier_scores;
        let contending = self.shared.iter().fold(0, |mask, tier| mask | 1 << tier.min(&63));
        if std::mem::replace(known, contending) != contending || contending >> 63 == 1 {
            eligible.score_tiers(self.shared.iter().map(|tier| *tier as usize), scores);
        }
        self.shared.iter_mut().for_each(|tier| *tier = scores[*tier as usize]);
    }

    /// Adds to `shared` the scores of the rules that have a generation, or of those that have none.
    #[inline(always)]
    fn add_topology(&mut self, rules: &mut Rules, is_steady: bool) {
        for (at, it) in rules.topology.prepared.iter_mut().enumerate() {
            if it.scores && it.state.generation().is_some() == is_steady {
                let mut raw = std::mem::take(&mut self.raw);
                raw.resize(self.contenders.len(), 0);
                it.state.score_classes(
                    rules.view,
                    &self.seen_from(rules.view, self.starts[at]),
                    &self.contenders,
                    &mut raw,
                );
                it.state.normalize(&mut raw);
                self.shared.iter_mut().zip(&raw).for_each(|(sum, score)| *sum += it.step.weight * score);
                self.raw = raw;
            }
        }
    }

    /// Of the rows that the last `filter` left, the first by name with the highest total.
    #[inline]
    pub fn best(&mut self, rules: &mut Rules) -> Option<Scored> {
        if self.contenders.len() == 1 {
            // What all rows share cannot change the choice.
            self.shared.clear();
            self.shared.push(0);
            self.scored_at = None;
        } else {
            self.score_classes(rules);
        }
        let highest = self.scores.highest;
        let mut scorer =
            Scorer { view: rules.view, rules: rules.usage, scores: &mut self.scores, listing: &mut self.listing };
        // A class that shares the most goes first, so that the others can mostly be passed over.
        let (mut first, mut most) = (*self.contenders.first()?, self.shared[0]);
        for (id, shared) in self.contenders.iter().zip(&self.shared) {
            if *shared > most {
                (first, most) = (*id, *shared);
            }
        }
        let mut best = self.classes[first].best(&mut scorer).plus(most);
        for (id, shared) in self.contenders.iter().zip(&self.shared) {
            if shared + highest >= best.score {
                best = best.max(self.classes[*id].best(&mut scorer).plus(*shared));
            }
        }
        Some(best)
    }

    /// The same with an `extra` score for each node id. Only a row whose extra could make it win is looked at.
    pub fn best_with(&mut self, rules: &mut Rules, extra: &[i32]) -> Option<Scored> {
        let (view, plain) = (rules.view, self.best(rules)?);
        let mut best = plain.plus(extra[view.table.id(plain.row).index()].into());
        for (chunk, first) in extra.chunks(16).zip((0..).step_by(16)) {
            let least = (best.score - plain.score) as i32;
            let promising = chunk.iter().rev().fold(0, |bits, more| bits << 1 | u64::from(*more >= least));
            for at in ones(promising) {
                let Some(row) = view.table.row_of(NodeId::from_index(first + at)) else { continue };
                let Some(shared) = self.shared_by(row).map(|shared| shared + i64::from(chunk[at])) else { continue };
                if self.scores.bounds.get(row).is_none_or(|bound| shared + i64::from(*bound) >= best.score) {
                    best = best.max(Scored::new(view, row, shared + self.scores.settle(view, rules.usage, row)));
                }
            }
        }
        Some(best)
    }

    /// What the class of a feasible row adds to its score.
    #[inline]
    fn shared_by(&self, row: usize) -> Option<i64> {
        Some(self.shared[self.contenders.binary_search(&self.class_holding(row)?).ok()?])
    }

    /// Every row that has the `total` that `best` has just found.
    pub fn ties(&mut self, rules: &Rules, total: i64) -> Bits {
        let (highest, mut tied) = (self.scores.highest, rules.view.no_rows());
        let mut scorer =
            Scorer { view: rules.view, rules: rules.usage, scores: &mut self.scores, listing: &mut self.listing };
        for (id, shared) in self.contenders.iter().zip(&self.shared) {
            if shared + highest >= total && shared + self.classes[*id].best(&mut scorer).score == total {
                self.classes[*id].mark_ties(&mut scorer, &mut tied);
            }
        }
        tied
    }

    /// Reports the total of each row that the last `filter` left, in no order.
    #[inline]
    pub fn each_total(&mut self, rules: &mut Rules, mut report: impl FnMut(usize, i64)) {
        self.score_classes(rules);
        let mut scorer =
            Scorer { view: rules.view, rules: rules.usage, scores: &mut self.scores, listing: &mut self.listing };
        for (id, shared) in self.contenders.iter().zip(&self.shared) {
            self.classes[*id].each_score(&mut scorer, |row, score| report(row, shared + score));
        }
    }

    /// The same into a column, whose other rows it leaves.
    pub fn write_totals(&mut self, rules: &mut Rules, totals: &mut [f64]) {
        self.score_classes(rules);
        let mut scorer =
            Scorer { view: rules.view, rules: rules.usage, scores: &mut self.scores, listing: &mut self.listing };
        for (id, shared) in self.contenders.iter().zip(&self.shared) {
            self.classes[*id].write_totals(&mut scorer, *shared, totals);
        }
    }
}

/// The classes, with the signatures from where one rule's part of them starts.
struct RuleView<'a> {
    view: View<'a>,
    classes: &'a [Class],
    listing: &'a Listing,
    signatures: &'a [i64],
    width: usize,
    version: u64,
}

impl Classes for RuleView<'_> {
    #[inline(always)]
    fn example(&self, class: usize) -> usize {
        self.classes[class].example
    }

    #[inline(always)]
    fn size(&self, class: usize) -> usize {
        self.classes[class].size
    }

    #[inline(always)]
    fn signature(&self, class: usize, position: usize) -> i64 {
        self.signatures[class * self.width + position]
    }

    fn version(&self) -> u64 {
        self.version
    }

    fn rows(&self, classes: &[usize]) -> Bits {
        let mut rows = self.view.no_rows();
        classes.iter().for_each(|id| self.classes[*id].mark(self.listing, &mut rows));
        rows
    }
}

/// They are too short for `memcmp` to pay, and differ most often at the end.
#[inline]
fn are_equal(one: &[i64], other: &[i64]) -> bool {
    one.len() == other.len() && one.iter().zip(other).rev().all(|(one, other)| one == other)
}

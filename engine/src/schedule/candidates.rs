//! The eligible rows where a pod has room, in classes, kept up to date from one replica to the next.
//!
//! A placement moves a row or two between classes. The next decision then filters and scores a few classes in place
//! of thousands of nodes, and compares the best row of each of their buckets.

use smallvec::SmallVec;

use super::bounds_by_id::BoundsById;
use super::bucket::{Bucket, Listing};
use super::class_scores::{ClassScores, TierScores};
use super::classes::Classes;
use super::eligible::EligibleNodes;
use super::framework::States;
use super::leaders::{Scored, Scorer, Swept};
use crate::cluster::{NodeId, View};
use crate::kernels::{self, Bits, ones};
use crate::rules::{Classes as _, Partition, Signature};

/// The rules whose answers are kept, by scope.
pub struct Rules<'a> {
    pub view: View<'a>,
    pub eligible: &'a EligibleNodes,
    pub usage: &'a States,
    pub topology: &'a mut States,
}

impl Rules<'_> {
    #[inline(always)]
    fn scorer<'a>(&'a self, swept: &'a mut Swept) -> Scorer<'a> {
        swept.scorer(self.view, self.eligible, self.usage)
    }
}

#[derive(Clone, Default)]
pub struct Candidates {
    /// The only rows that may take the pod, if its claims, nominated pods or the caller rule out others.
    restriction: Option<Bits>,
    swept: Swept,
    by_id: BoundsById,
    listing: Listing,
    classes: Classes,
    /// The bucket of the last row that was the best.
    winner: usize,
    /// The classes that have rows, and those of them that passed the last `filter`.
    filled: Vec<usize>,
    contenders: Vec<usize>,
    /// No bucket has emptied or filled since.
    has_same_buckets: bool,
    /// Whether some rule of topology filters, and the generation of those that do at that time.
    is_filtered: bool,
    filtered_at: Option<u64>,
    /// It rises whenever the rows of the contenders may have changed.
    version: u64,
    /// What the last rebuild did besides its sweep, as a number of updates.
    rebuild_work: usize,
    shared: ClassScores,
    tiers: TierScores,
    /// The last signature, and where the part of each rule of topology starts in any.
    signature: Signature,
    starts: SmallVec<[usize; 2]>,
}

impl Candidates {
    /// For a run that is given other eligible nodes.
    pub fn forget_tiers(&mut self) {
        self.tiers.forget();
    }

    /// For a run that is given other rules.
    pub fn forget_work(&mut self) {
        self.rebuild_work = 0;
    }

    /// Starts again, in the memory that it has.
    pub fn rebuild(&mut self, rules: &Rules, restriction: Option<Bits>) {
        let (view, eligible) = (rules.view, &rules.eligible.rows);
        let mut rows = restriction.as_ref().map_or_else(|| eligible.clone(), |it| it.and(eligible));
        self.restriction = restriction;
        self.swept.sweep(view, rules.eligible, rules.usage, &mut rows);
        self.by_id.clear();
        self.listing.clear();
        self.classes.clear();
        (self.has_same_buckets, self.is_filtered) = (false, rules.topology.filters().next().is_some());
        self.version += 1;
        self.starts.resize(rules.topology.prepared.len(), 0);
        self.shared.restart(rules.topology);

        let mut partition = Partition::new(view.isa, rows);
        if !self.keeps_scores() {
            partition.set_all_apart();
        }
        view.table.late_rows().for_each(|row| partition.set_apart(row));
        partition.split(rules.eligible.tiers.iter().map(|(_, rows)| rows));
        rules.topology.partition(view, &mut partition);
        self.rebuild_work = partition.work();
        for part in partition.into_parts() {
            let (row, tier) = (part.example, self.sign(rules, part.example));
            if let Some(set) = part.rows {
                self.classes.add_set(view, &self.signature, tier, row, set);
            } else {
                let (mut scorer, id) =
                    (rules.scorer(&mut self.swept), self.classes.bucket_for(view, &self.signature, tier));
                let score = scorer.settle(row);
                self.classes.buckets[id].put(&mut scorer, &mut self.listing, row, score, true);
                self.classes.note_arrival(id);
            }
        }
    }

    /// Takes another restriction, unless it is so unlike the last that it gives it back for a rebuild.
    #[inline]
    pub fn restrict(&mut self, rules: &Rules, restriction: Option<Bits>) -> Result<(), Option<Bits>> {
        if self.restriction != restriction {
            let all = &rules.eligible.rows;
            let differing = self.restriction.as_ref().unwrap_or(all).unlike(restriction.as_ref().unwrap_or(all));
            if kernels::count(rules.view.isa, differing.words()) > self.most_updates(rules.view) {
                return Err(restriction);
            }
            self.restriction = restriction;
            differing.iter().for_each(|row| self.update(rules, row));
        }
        Ok(())
    }

    /// A rebuild costs less than more of them would: a sweep scores 64 rows in the time that it takes to judge one.
    pub fn most_updates(&self, view: View) -> usize {
        view.table.len() / 64 + 16 + self.rebuild_work
    }

    /// Works out a row's signature, and returns its tier.
    #[inline(always)]
    fn sign(&mut self, rules: &Rules, row: usize) -> usize {
        self.signature.clear();
        for (it, start) in rules.topology.prepared.iter().zip(&mut self.starts) {
            if it.filters || it.scores {
                *start = self.signature.len();
                it.state.signature(rules.view, row, &mut self.signature);
            }
        }
        rules.eligible.tier_of(row)
    }

    fn keeps_scores(&self) -> bool {
        !self.swept.scores.bounds.is_empty()
    }

    pub fn is_all_usual(&self) -> bool {
        self.swept.scores.is_all_usual()
    }

    #[inline]
    pub fn is_cluttered(&self) -> bool {
        self.classes.is_cluttered()
    }

    /// Judges a row again.
    #[inline]
    pub fn update(&mut self, rules: &Rules, row: usize) {
        let held = self.classes.bucket_holding(&self.listing, row, self.winner);
        let is_open = rules.eligible.rows.has(row) && self.restriction.as_ref().is_none_or(|rows| rows.has(row));
        let score = is_open.then(|| self.swept.scores.judge(rules.view, rules.usage, row, None)).flatten();
        let bucket = score.map(|_| {
            let tier = self.sign(rules, row);
            self.classes.bucket_after(rules.view, held, &self.signature, tier)
        });
        let moves = held != bucket;
        if let Some(held) = held.filter(|_| moves) {
            self.classes.buckets[held].remove(&mut self.listing, row);
            self.classes.forget_best(held);
            self.has_same_buckets &= !self.classes.note_departure(held);
        }
        if let Some((id, score)) = bucket.zip(score) {
            self.classes.buckets[id].put(&mut rules.scorer(&mut self.swept), &mut self.listing, row, score, moves);
            self.by_id.put(rules.view, row, id, score);
            self.classes.forget_best(id);
            self.has_same_buckets &= !(moves && self.classes.note_arrival(id));
        }
        self.version += u64::from(moves && (held.and(bucket).is_none() || self.is_filtered));
    }
}

/// Decisions.
impl Candidates {
    /// Applies the filters that count other pods.
    #[inline(always)]
    pub fn filter(&mut self, rules: &Rules) {
        if !self.has_same_buckets || self.is_filtered {
            self.filter_again(rules);
        }
    }

    fn filter_again(&mut self, rules: &Rules) {
        let generation = rules.topology.filters().try_fold(0, |sum, it| Some(sum + it.state.generation()?));
        if !std::mem::replace(&mut self.has_same_buckets, true) {
            self.filled.clear();
            self.filled.extend((0..self.classes.all.len()).filter(|id| self.classes.all[*id].size > 0));
        } else if generation.is_some() && generation == self.filtered_at {
            return;
        }
        self.contenders.clone_from(&self.filled);
        for (it, start) in rules.topology.prepared.iter().zip(&self.starts).filter(|(it, _)| it.filters) {
            let classes = self.classes.seen_from(rules.view, &self.listing, *start, self.version);
            it.state.keep_classes(rules.view, &classes, &mut self.contenders);
        }
        (self.filtered_at, self.version) = (generation, self.version + u64::from(self.is_filtered));
        self.shared.forget(self.contenders.len());
        if self.tiers.update(rules.eligible, &self.classes, &self.contenders) {
            self.classes.all.iter_mut().for_each(|class| class.best = None);
        }
    }

    /// The rows that the last `filter` left.
    pub fn feasible(&self, view: View) -> Bits {
        self.classes.seen_from(view, &self.listing, 0, self.version).rows(&self.contenders)
    }

    #[inline]
    pub fn feasible_count(&self) -> usize {
        self.contenders.iter().map(|id| self.classes.all[*id].size).sum()
    }

    #[inline(always)]
    fn score_classes(&mut self, rules: &mut Rules) {
        let seen_by = |at: usize| self.classes.seen_from(rules.view, &self.listing, self.starts[at], self.version);
        self.shared.update(rules.view, rules.topology, &self.contenders, seen_by);
    }

    /// Visits the contenders' buckets that have rows, each with what it adds to their usage scores.
    #[inline(always)]
    fn each_bucket(&mut self, rules: &Rules, mut visit: impl FnMut(&mut Bucket, &mut Scorer, &Listing, i64)) {
        let (Classes { all, buckets, .. }, mut scorer) = (&mut self.classes, rules.scorer(&mut self.swept));
        for (class, shared) in self.contenders.iter().zip(self.shared.sums()) {
            for id in &all[*class].buckets {
                let bucket = &mut buckets[*id as usize];
                if bucket.size > 0 {
                    visit(bucket, &mut scorer, &self.listing, shared + self.tiers.scores[bucket.tier]);
                }
            }
        }
    }

    /// Of the rows that the last `filter` left, the first by name with the highest total.
    #[inline(always)]
    pub fn best(&mut self, rules: &mut Rules) -> Option<Scored> {
        // What all rows share cannot change the choice.
        if self.contenders.len() > 1 {
            self.score_classes(rules);
        }
        let (highest, Classes { all, buckets, .. }) = (self.swept.scores.highest, &mut self.classes);
        let (mut best, mut holder) = (Scored::LOWEST, *self.contenders.first()?);
        for (id, shared) in self.contenders.iter().zip(self.shared.sums()) {
            let own = match all[*id].best {
                Some((own, _)) => own,
                None if shared + self.tiers.highest + highest < best.score => continue,
                None => {
                    all[*id].find_best(buckets, &mut rules.scorer(&mut self.swept), &self.listing, &self.tiers.scores)
                }
            };
            (best, holder) =
                std::hint::select_unpredictable(own.plus(*shared) > best, (own.plus(*shared), *id), (best, holder));
        }
        (_, self.winner) = all[holder].best?;
        Some(best)
    }

    /// The same with an `extra` score for each node id. Only a row whose extra and bound could make it win is looked at.
    pub fn best_with(&mut self, rules: &mut Rules, extra: &[i32]) -> Option<Scored> {
        /// The tests' clusters are small, and must have more too.
        const FEW: usize = if cfg!(test) { 8 } else { 64 };
        let (view, plain) = (rules.view, self.best(rules)?);
        let mut best = plain.plus(extra[view.table.id(plain.row).index()].into());
        if !self.keeps_scores() {
            return Some(self.challenge_all(rules, extra, best));
        }
        let (mut next, mut seen, most_added) = (0, 0, self.shared.sums().iter().max()? + self.tiers.highest);
        self.cover_ids(view, most_added);
        let extra = &extra[..self.by_id.as_slice().len()];
        while let Some((first, promising)) =
            kernels::next_at_least(view.isa, (extra, self.by_id.as_slice()), next, best.score - most_added)
        {
            seen += promising.count_ones() as usize;
            if seen > FEW + first / 4 {
                // Finding a row's bucket costs several times as much as reading it there.
                return Some(self.challenge_all(rules, extra, best));
            }
            for id in ones(promising).map(|bit| first + bit) {
                let Some(row) = view.table.row_of(NodeId::from_index(id)) else { continue };
                let (more, bound) = (i64::from(extra[id]), i64::from(self.by_id.as_slice()[id]));
                let may_win = |score: i64| Scored::new(view, row, score + more) > best;
                if may_win(plain.score.min(most_added + bound))
                    && let Some((bucket, added)) = self.contender_holding(row)
                {
                    let score = rules.scorer(&mut self.swept).settle(row);
                    self.by_id.put(view, row, bucket, score);
                    best = best.max(Scored::new(view, row, added + more + score));
                }
            }
            next = first + 64;
        }
        Some(best)
    }

    /// Has the bounds by id hold for the contenders, none of whose buckets adds more than `most_added`.
    fn cover_ids(&mut self, view: View, most_added: i64) {
        let (classes, tiers) = (&self.classes, &self.tiers);
        let lags = self.contenders.iter().zip(self.shared.sums()).flat_map(|(class, shared)| {
            classes.buckets_of(*class).map(move |it| (it.id(), most_added - shared - tiers.scores[it.tier]))
        });
        self.by_id.cover(view, (classes, &self.listing), &self.swept.scores.bounds, lags);
    }

    /// `best`, or the row that beats it by most with its `extra` score.
    fn challenge_all(&mut self, rules: &Rules, extra: &[i32], mut best: Scored) -> Scored {
        let more = |row: usize| i64::from(extra[rules.view.table.id(row).index()]);
        self.each_bucket(rules, |it, scorer, listing, added| {
            it.challenge(scorer, listing, |row| added + more(row), &mut best)
        });
        best
    }

    /// The bucket of a feasible row, and what that adds to its score.
    #[inline]
    fn contender_holding(&self, row: usize) -> Option<(usize, i64)> {
        let id = self.classes.bucket_holding(&self.listing, row, self.winner)?;
        let Bucket { class, tier, .. } = &self.classes.buckets[id];
        Some((id, self.shared.sums()[self.contenders.binary_search(class).ok()?] + self.tiers.scores[*tier]))
    }

    /// Every row that has the `total` that `best` has just found.
    pub fn ties(&mut self, rules: &Rules, total: i64) -> Bits {
        let (highest, mut tied) = (self.swept.scores.highest, rules.view.no_rows());
        self.each_bucket(rules, |bucket, scorer, listing, added| {
            if added + highest >= total && added + bucket.best(scorer, listing).score == total {
                bucket.mark_ties(scorer, listing, &mut tied);
            }
        });
        tied
    }

    /// Reports the total of each row that the last `filter` left, in no order.
    #[inline]
    pub fn each_total(&mut self, rules: &mut Rules, mut report: impl FnMut(usize, i64)) {
        self.score_classes(rules);
        self.each_bucket(rules, |it, scorer, listing, added| {
            it.each_score(scorer, listing, |row, score| report(row, added + score))
        });
    }

    /// The same into a column, whose other rows it leaves.
    pub fn write_totals(&mut self, rules: &mut Rules, totals: &mut [f64]) {
        self.score_classes(rules);
        self.each_bucket(rules, |bucket, scorer, listing, added| bucket.write_totals(scorer, listing, added, totals));
    }
}

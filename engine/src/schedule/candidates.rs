//! The eligible rows where a pod has room, in classes, kept up to date from one replica to the next.
//!
//! A placement moves a row or two between classes. The next decision then filters and scores a few classes in place
//! of thousands of nodes, and compares the best row of each of their buckets.

use smallvec::SmallVec;

use super::bucket::{Bucket, Kept, Scored, Scorer};
use super::classes::{Classes, RuleView};
use super::eligible::EligibleNodes;
use super::framework::States;
use super::usage_scores::Unwritten;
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
    fn scorer<'a>(&'a self, kept: &'a mut Kept) -> Scorer<'a> {
        kept.scorer(self.view, self.eligible, self.usage)
    }
}

#[derive(Clone, Default)]
pub struct Candidates {
    /// The only rows that may take the pod, if its claims, nominated pods or the caller rule out others.
    restriction: Option<Bits>,
    kept: Kept,
    classes: Classes,
    /// The bucket of the last row that was the best.
    winner: usize,
    /// The classes that passed the last `filter`, and what the rules of topology add to each one's scores.
    contenders: Vec<usize>,
    shared: Vec<i64>,
    /// The filters' generation when the contenders were found, unless a class has since emptied or filled.
    filtered_at: Option<u64>,
    /// Whether some rule of topology filters.
    is_filtered: bool,
    /// It rises whenever the rows of the contenders may have changed.
    version: u64,
    /// The positions of the rules of topology that score, and how many of them, which come first, have a generation.
    scorers: Vec<usize>,
    steady_scorers: usize,
    /// The part of `shared` that comes from those, and that generation.
    steady: Vec<i64>,
    scored_at: Option<u64>,
    raw: Vec<i64>,
    tiers: TierScores,
    /// The last signature, and where the part of each rule of topology starts in any.
    signature: Signature,
    starts: SmallVec<[usize; 2]>,
}

/// What each tier adds, while just the tiers in a mask contend.
#[derive(Clone, Default)]
struct TierScores {
    contending: u64,
    scores: Vec<i64>,
    highest: i64,
}

impl Candidates {
    /// For a run that is given other eligible nodes.
    pub fn forget_tiers(&mut self) {
        self.tiers.contending = 0;
    }

    /// Starts again, in the memory that it has.
    pub fn rebuild(&mut self, rules: &Rules, restriction: Option<Bits>) {
        let (view, eligible) = (rules.view, &rules.eligible.rows);
        let mut rows = restriction.as_ref().map_or_else(|| eligible.clone(), |it| it.and(eligible));
        self.restriction = restriction;
        self.kept.scores.sweep(view, rules.usage, &mut rows);
        self.kept.clear(rules.eligible);
        self.classes.clear();
        (self.filtered_at, self.is_filtered) = (None, rules.topology.filters().next().is_some());
        self.version += 1;
        let prepared = &rules.topology.prepared;
        self.starts.resize(prepared.len(), 0);
        self.scorers.clear();
        self.scorers.extend((0..prepared.len()).filter(|at| prepared[*at].scores));
        self.scorers.sort_by_key(|at| prepared[*at].state.generation().is_none());
        self.steady_scorers = self.scorers.partition_point(|at| prepared[*at].state.generation().is_some());

        let mut partition = Partition::new(view.isa, rows);
        if !self.keeps_scores() {
            partition.set_all_apart();
        }
        view.table.late_rows().for_each(|row| partition.set_apart(row));
        partition.split(rules.eligible.tiers.iter().map(|(_, rows)| rows));
        rules.topology.partition(view, &mut partition);
        for part in partition.into_parts() {
            let (row, tier) = (part.example, self.sign(rules, part.example));
            if let Some(set) = part.rows {
                self.classes.add_set(view, &self.signature, tier, row, set);
            } else {
                let (mut scorer, id) =
                    (rules.scorer(&mut self.kept), self.classes.bucket_for(view, &self.signature, tier));
                let score = scorer.settle(row);
                self.classes.buckets[id].put(&mut scorer, row, score, true);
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
            if kernels::count(rules.view.isa, differing.words()) > Self::most_updates(rules.view) {
                return Err(restriction);
            }
            self.restriction = restriction;
            differing.iter().for_each(|row| self.update(rules, row, None));
        }
        Ok(())
    }

    /// A rebuild costs less than more of them would: a sweep scores 64 rows in the time that it takes to judge one.
    pub fn most_updates(view: View) -> usize {
        view.table.len() / 64 + 16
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

    /// Whether a row's usage score is kept, so that nothing reads its usage until it is judged again.
    pub fn keeps_scores(&self) -> bool {
        !self.kept.scores.bounds.is_empty()
    }

    pub fn is_all_usual(&self) -> bool {
        self.kept.scores.is_all_usual()
    }

    #[inline]
    pub fn is_cluttered(&self) -> bool {
        self.classes.is_cluttered()
    }

    /// Judges a row again.
    #[inline]
    pub fn update(&mut self, rules: &Rules, row: usize, unwritten: Option<Unwritten>) {
        let held = self.classes.bucket_holding(&self.kept.listing, row, self.winner);
        let is_open = rules.eligible.rows.has(row) && self.restriction.as_ref().is_none_or(|rows| rows.has(row));
        let score = is_open.then(|| self.kept.scores.judge(rules.view, rules.usage, row, unwritten)).flatten();
        let bucket = score.map(|_| {
            let tier = self.sign(rules, row);
            self.classes.bucket_after(rules.view, held, &self.signature, tier)
        });
        let (moves, mut is_news) = (held != bucket, false);
        if let Some(held) = held.filter(|_| moves) {
            self.classes.buckets[held].remove(&mut self.kept.listing, row);
            is_news = self.classes.note_departure(held);
        }
        if let Some((id, score)) = bucket.zip(score) {
            self.classes.buckets[id].put(&mut rules.scorer(&mut self.kept), row, score, moves);
            is_news |= moves && self.classes.note_arrival(id);
        }
        self.version += u64::from(moves && (held.and(bucket).is_none() || self.is_filtered));
        if is_news {
            self.filtered_at = None;
        }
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
        contenders.extend(self.classes.all.iter().enumerate().filter(|(_, it)| it.size > 0).map(|(id, _)| id));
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
        self.contenders.iter().map(|id| self.classes.all[*id].size).sum()
    }

    #[inline(always)]
    fn seen_from<'a>(&'a self, view: View<'a>, start: usize) -> RuleView<'a> {
        self.classes.seen_from(view, &self.kept.listing, start, self.version)
    }

    /// Works out the normalised scores, which all the rows of a class share.
    #[inline]
    fn score_classes(&mut self, rules: &mut Rules) {
        let (steady, unsteady) = self.scorers.split_at(self.steady_scorers);
        let generation = steady.iter().filter_map(|at| rules.topology.prepared[*at].state.generation()).sum();
        let is_current = self.scored_at.replace(generation) == Some(generation);
        let mut add = |at: &usize, sums: &mut Vec<i64>, is_first: bool| {
            let (it, scores) = (&mut rules.topology.prepared[*at], if is_first { &mut *sums } else { &mut self.raw });
            let classes = self.classes.seen_from(rules.view, &self.kept.listing, self.starts[*at], self.version);
            scores.resize(self.contenders.len(), 0);
            it.state.score_classes(rules.view, &classes, &self.contenders, scores);
            it.state.normalize(scores);
            match is_first {
                true => sums.iter_mut().for_each(|score| *score *= it.step.weight),
                false => sums.iter_mut().zip(&self.raw).for_each(|(sum, score)| *sum += it.step.weight * score),
            }
        };
        if !is_current {
            steady.iter().enumerate().for_each(|(nth, at)| add(at, &mut self.steady, nth == 0));
        } else if unsteady.is_empty() {
            return;
        }
        if !steady.is_empty() {
            self.shared.clone_from(&self.steady);
        } else if unsteady.is_empty() {
            self.shared.clear();
            self.shared.resize(self.contenders.len(), 0);
        }
        unsteady.iter().enumerate().for_each(|(nth, at)| add(at, &mut self.shared, nth + steady.len() == 0));
    }

    /// Works out the scores of the rules that read only the node.
    #[inline]
    fn score_tiers(&mut self, eligible: &EligibleNodes) {
        let contending = self.contenders.iter().fold(0, |tiers, id| tiers | self.classes.all[*id].tiers);
        if std::mem::replace(&mut self.tiers.contending, contending) != contending || contending >> 63 == 1 {
            let tiers = || self.contenders.iter().flat_map(|id| self.classes.buckets_of(*id)).map(|it| it.tier);
            eligible.score_tiers(tiers(), &mut self.tiers.scores);
            self.tiers.highest = tiers().map(|tier| self.tiers.scores[tier]).max().unwrap_or(0);
        }
    }

    /// Visits the contenders' buckets that have rows, each with what it adds to their usage scores.
    #[inline(always)]
    fn each_bucket(&mut self, rules: &Rules, mut visit: impl FnMut(&mut Bucket, &mut Scorer, i64)) {
        let (Classes { all, buckets, .. }, mut scorer) = (&mut self.classes, rules.scorer(&mut self.kept));
        for (class, shared) in self.contenders.iter().zip(&self.shared) {
            for id in &all[*class].buckets {
                let bucket = &mut buckets[*id as usize];
                if bucket.size > 0 {
                    visit(bucket, &mut scorer, shared + self.tiers.scores[bucket.tier]);
                }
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
        self.score_tiers(rules.eligible);
        let (highest, tiers) = (self.kept.scores.highest, &self.tiers);
        let (Classes { all, buckets, .. }, mut scorer) = (&mut self.classes, rules.scorer(&mut self.kept));
        // A bucket that adds much goes first, so that the others can mostly be passed over.
        let (class, shared) = self.contenders.iter().zip(&self.shared).max_by_key(|(_, shared)| **shared)?;
        let added = |it: &Bucket| if it.size > 0 { tiers.scores[it.tier] } else { i64::MIN };
        let mut winner = all[*class].buckets.iter().map(|id| *id as usize).max_by_key(|id| added(&buckets[*id]))?;
        let mut best = buckets[winner].best(&mut scorer).plus(shared + added(&buckets[winner]));
        for (class, shared) in self.contenders.iter().zip(&self.shared) {
            if shared + tiers.highest + highest < best.score {
                continue;
            }
            for id in all[*class].buckets.iter().map(|id| *id as usize) {
                let (added, bucket) = (added(&buckets[id]), &mut buckets[id]);
                if added >= best.score - highest - shared {
                    let own = bucket.best(&mut scorer).plus(shared + added);
                    (best, winner) = std::hint::select_unpredictable(own > best, (own, id), (best, winner));
                }
            }
        }
        self.winner = winner;
        Some(best)
    }

    /// The same with an `extra` score for each node id. Only a row whose extra could make it win is looked at.
    pub fn best_with(&mut self, rules: &mut Rules, extra: &[i32]) -> Option<Scored> {
        /// The tests' clusters are small, and must have more too.
        const FEW: usize = if cfg!(test) { 8 } else { 64 };
        let (view, plain) = (rules.view, self.best(rules)?);
        let mut best = plain.plus(extra[view.table.id(plain.row).index()].into());
        let (mut next, mut seen, most_added) = (0, 0, self.shared.iter().max()? + self.tiers.highest);
        while let Some((first, promising)) =
            kernels::next_at_least(view.isa, extra, next, (best.score - plain.score) as i32)
        {
            seen += promising.count_ones() as usize;
            if seen > FEW + first / 4 {
                // Finding a row's bucket costs several times as much as reading it there.
                let more = |row: usize| i64::from(extra[view.table.id(row).index()]);
                self.each_bucket(rules, |it, scorer, added| it.challenge(scorer, |row| added + more(row), &mut best));
                break;
            }
            for id in ones(promising).map(|bit| first + bit) {
                let Some(row) = view.table.row_of(NodeId::from_index(id)) else { continue };
                let (more, bound) = (i64::from(extra[id]), self.kept.scores.bounds.get(row).map(|it| i64::from(*it)));
                let may_win = |added: i64| bound.is_none_or(|it| Scored::new(view, row, added + it + more) > best);
                if may_win(most_added)
                    && Scored::new(view, row, plain.score + more) > best
                    && let Some(added) = self.added_to(row).filter(|added| may_win(*added))
                {
                    best = best.max(Scored::new(view, row, added + more + rules.scorer(&mut self.kept).settle(row)));
                }
            }
            next = first + 64;
        }
        Some(best)
    }

    /// What the bucket of a feasible row adds to its score.
    #[inline]
    fn added_to(&self, row: usize) -> Option<i64> {
        let bucket = &self.classes.buckets[self.classes.bucket_holding(&self.kept.listing, row, self.winner)?];
        Some(self.shared[self.contenders.binary_search(&bucket.class).ok()?] + self.tiers.scores[bucket.tier])
    }

    /// Every row that has the `total` that `best` has just found.
    pub fn ties(&mut self, rules: &Rules, total: i64) -> Bits {
        let (highest, mut tied) = (self.kept.scores.highest, rules.view.no_rows());
        self.each_bucket(rules, |bucket, scorer, added| {
            if added + highest >= total && added + bucket.best(scorer).score == total {
                bucket.mark_ties(scorer, &mut tied);
            }
        });
        tied
    }

    /// Reports the total of each row that the last `filter` left, in no order.
    #[inline]
    pub fn each_total(&mut self, rules: &mut Rules, mut report: impl FnMut(usize, i64)) {
        self.score_classes(rules);
        self.score_tiers(rules.eligible);
        self.each_bucket(rules, |it, scorer, added| it.each_score(scorer, |row, score| report(row, added + score)));
    }

    /// The same into a column, whose other rows it leaves.
    pub fn write_totals(&mut self, rules: &mut Rules, totals: &mut [f64]) {
        self.score_classes(rules);
        self.score_tiers(rules.eligible);
        self.each_bucket(rules, |bucket, scorer, added| bucket.write_totals(scorer, added, totals));
    }
}

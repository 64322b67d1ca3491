//! Choosing for one replica after another while nothing else happens.
//!
//! As among the candidates of a cycle, the rows are in classes that offer their best. But here only the row that was
//! just chosen can change, and where it then belongs is known in advance. So the rules of topology give way to tallies,
//! no row has to be found again, and one that has had its replica is scored only if its new class could win.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use smallvec::SmallVec;

use super::batch::Batch;
use super::eligible::EligibleNodes;
use super::framework::States;
use super::leaders::{Scored, ScoredSet, Scorer, Swept};
use crate::cluster::View;
use crate::kernels::{self, Bits, ones};
use crate::model::PodTemplate;
use crate::rules::{ByClass, ClassSet, ClassSums, Counter, Counters, MOST_CLASSES, Sizes, Standing, Tally};

const MOST_TIERS: usize = 16;

/// Its memory is used again by the next.
pub struct Replicas {
    swept: Swept,
    /// One for each counter, and then those that earlier batches have left.
    tallies: Vec<Tally>,
    tallied: usize,
    /// The position of each rule that filters, and of each that scores, with that of its first tally.
    filters: Vec<(usize, usize)>,
    scorers: Vec<(usize, usize)>,
    classes: Vec<Class>,
    sizes: Sizes,
    /// The classes whose best is known.
    known: ClassSet,
    best: ByClass<Scored>,
    sums: ClassSums,
    /// One for each class and tier in turn, and then those that earlier batches have left.
    bins: Vec<Bin>,
    tiers: Tiers,
    /// Sets whose memory is free.
    spare: Vec<Bits>,
    /// The class and the row of the last replica, until they have been told of it.
    taken: Option<(usize, usize)>,
}

#[derive(Default)]
struct Class {
    /// Those that it has rows of, and the one that has its best.
    tiers: u64,
    best_tier: usize,
    /// Where a row of it goes once it has a replica.
    successor: Option<usize>,
}

#[derive(Default)]
struct Tiers {
    len: usize,
    contending: u64,
    /// Each of those with what it adds to a score, the most first.
    scores: SmallVec<[(usize, i64); 4]>,
}

/// The rows of one class and tier.
#[derive(Default)]
struct Bin {
    set: ScoredSet,
    /// Those that came one by one.
    heap: BinaryHeap<Scored>,
    unscored: Vec<usize>,
}

impl Bin {
    #[inline]
    fn is_empty(&self) -> bool {
        self.set.len() == 0 && self.heap.is_empty() && self.unscored.is_empty()
    }

    #[inline(always)]
    fn best(&mut self, scorer: &mut Scorer, batch: &Batch) -> Scored {
        while let Some(row) = self.unscored.pop() {
            self.heap.push(judge(scorer, row, batch).expect("the row has room"));
        }
        self.set.best(scorer).max(self.heap.peek().copied()).expect("the bin has a row")
    }

    #[inline]
    fn remove_best(&mut self, row: usize) {
        if self.set.has(row) { self.set.remove(row) } else { _ = self.heap.pop() }
    }
}

#[inline(always)]
fn judge(scorer: &mut Scorer, row: usize, batch: &Batch) -> Option<Scored> {
    let unwritten = Some(batch.unwritten(row)).filter(|it| it.count > 0);
    Some(Scored::new(scorer.view, row, scorer.swept.scores.judge(scorer.view, scorer.rules, row, unwritten)?))
}

impl Default for Replicas {
    fn default() -> Self {
        let (swept, tallies, filters, scorers, classes, sizes, sums, bins, tiers, spare) = Default::default();
        let best = [Scored::LOWEST; MOST_CLASSES];
        Self {
            swept,
            tallies,
            tallied: 0,
            filters,
            scorers,
            classes,
            sizes,
            spare,
            known: 0,
            best,
            sums,
            bins,
            tiers,
            taken: None,
        }
    }
}

/// Sorting the rows into classes.
impl Replicas {
    /// Says for how many replicas of the template it will do, which is 0 if the rows or the rules are not simple enough.
    /// They may take only the eligible rows that are `open`.
    pub fn start(
        &mut self,
        view: View,
        (eligible, open): (&EligibleNodes, &Bits),
        usage: &States,
        topology: &mut States,
        template: &Arc<PodTemplate>,
    ) -> usize {
        let (mut counters, mut most) = (Counters::new(), usize::MAX);
        self.filters.clear();
        self.scorers.clear();
        for (at, it) in topology.prepared.iter_mut().enumerate().filter(|(_, it)| it.filters || it.scores) {
            self.filters.extend(it.filters.then_some((at, counters.len())));
            self.scorers.extend(it.scores.then_some((at, counters.len())));
            most = most.min(it.state.counters(view, template, &mut counters));
        }
        let is_simple = most > 0
            && eligible.tiers.len() <= MOST_TIERS
            && counters.iter().all(|it| it.can_be_tallied(&eligible.rows));
        is_simple.then(|| self.sort(view, (eligible, open), usage, &counters)).flatten().map_or(0, |()| most)
    }

    fn sort(
        &mut self,
        view: View,
        (eligible, open): (&EligibleNodes, &Bits),
        usage: &States,
        counters: &[Counter],
    ) -> Option<()> {
        let mut rows = self.spare.pop().unwrap_or_default();
        rows.clone_from(open);
        self.swept.sweep(view, eligible, usage, &mut rows);
        (!self.swept.scores.bounds.is_empty()).then_some(())?;
        self.tallies.resize_with(self.tallies.len().max(counters.len()), Tally::default);
        self.tallies.iter_mut().zip(counters).for_each(|(tally, counter)| tally.restart(counter));
        self.classes.clear();
        self.sizes.clear();
        (self.tallied, self.known, self.taken) = (counters.len(), 0, None);
        (self.tiers.len, self.tiers.contending) = (eligible.tiers.len(), 0);

        let mut apart = Vec::from_iter(view.table.late_rows());
        counters.iter().for_each(|it| it.each_apart(|row| apart.push(row)));
        for row in apart {
            if rows.has(row) {
                rows.set(row, false);
                let (bin, _) = self.bin_for(eligible, counters, row, 1)?;
                bin.unscored.push(row);
            }
        }
        self.split(view, eligible, counters, &rows, &partitions(eligible, counters))?;
        self.spare.push(rows);
        // Some must be left for the rows that get a replica.
        (self.classes.len() <= MOST_CLASSES * 3 / 4).then_some(())
    }

    /// Gives a bin each set of `rows` that none of the partitions divides.
    fn split(
        &mut self,
        view: View,
        eligible: &EligibleNodes,
        counters: &[Counter],
        rows: &Bits,
        partitions: &[Parts],
    ) -> Option<()> {
        let (parts, finer) = partitions.split_first().expect("there is one at least");
        for part in parts {
            let mut shared =
                self.spare.pop().filter(|it| it.words().len() == rows.words().len()).unwrap_or_else(|| view.no_rows());
            let len = kernels::intersect(view.isa, rows.words(), part.words(), shared.words_mut());
            if len > 0 && finer.is_empty() {
                let (bin, tier) = self.bin_for(eligible, counters, shared.first()?, len)?;
                shared = bin.set.fill(tier, shared, len);
            } else if len > 0 {
                self.split(view, eligible, counters, &shared, finer)?;
            }
            self.spare.push(shared);
        }
        Some(())
    }

    /// The bin and the tier for so many rows that are like `row`, which the caller must put there.
    fn bin_for(
        &mut self,
        eligible: &EligibleNodes,
        counters: &[Counter],
        row: usize,
        len: usize,
    ) -> Option<(&mut Bin, usize)> {
        let (class, tier) = (self.class_of(|at, _| counters[at].standing(row))?, eligible.tier_of(row));
        self.note_arrivals(class, tier, len);
        Some((&mut self.bins[class * self.tiers.len + tier], tier))
    }

    /// That of the rows which stand so in each tally. It is made if need be, unless there are too many.
    #[inline]
    fn class_of(&mut self, standing: impl Fn(usize, &Tally) -> Standing) -> Option<usize> {
        let (class, mut standings) = (self.classes.len(), SmallVec::<[_; 6]>::new());
        let mut alike = ClassSet::MAX.checked_shr((MOST_CLASSES - class) as u32).unwrap_or(0);
        for (at, tally) in self.tallies[..self.tallied].iter().enumerate() {
            standings.push(standing(at, tally));
            alike = tally.having(alike, standings[at]);
        }
        ones(alike).next().or_else(|| (class < MOST_CLASSES).then(|| self.add_class(&standings)))
    }

    fn add_class(&mut self, standings: &[Standing]) -> usize {
        let class = self.classes.len();
        self.tallies.iter_mut().zip(standings).for_each(|(tally, standing)| tally.add_class(class, *standing));
        self.classes.push(Class::default());

        let bins = class * self.tiers.len..(class + 1) * self.tiers.len;
        self.bins.resize_with(self.bins.len().max(bins.end), Bin::default);
        for bin in &mut self.bins[bins] {
            bin.set.clear();
            bin.heap.clear();
            bin.unscored.clear();
        }
        class
    }

    #[inline(always)]
    fn note_arrivals(&mut self, class: usize, tier: usize, count: usize) {
        self.sizes.add(class, count);
        self.classes[class].tiers |= 1 << tier;
        self.known &= !(1 << class);
    }
}

/// Sets that hold each eligible row once.
type Parts<'a> = SmallVec<[&'a Bits; 4]>;

/// By tier and by each topology, where those tell any rows apart.
fn partitions<'a>(eligible: &'a EligibleNodes, counters: &[Counter<'a>]) -> SmallVec<[Parts<'a>; 3]> {
    let mut all = SmallVec::<[Parts; 3]>::new();
    for (at, Counter { topology, .. }) in counters.iter().enumerate() {
        let is_new = counters[..at].iter().all(|earlier| !std::ptr::eq(earlier.topology, *topology));
        if is_new && topology.parts().nth(1).is_some() {
            all.push(topology.parts().collect());
        }
    }
    if all.is_empty() || eligible.tiers.len() > 1 {
        all.insert(0, eligible.tiers.iter().map(|(_, rows)| rows).collect());
    }
    all
}

/// Choosing.
impl Replicas {
    /// Gives a row to each pod of the batch, for as long as each has one and the classes last.
    pub fn choose(
        &mut self,
        view: View,
        eligible: &EligibleNodes,
        usage: &States,
        topology: &States,
        batch: &mut Batch,
    ) {
        let mut swept = std::mem::take(&mut self.swept);
        let mut scorer = swept.scorer(view, eligible, usage);
        while !batch.is_done() {
            // Nobody may ever want to know where the last row went.
            if self.taken.take().is_some_and(|(class, row)| self.follow(&mut scorer, batch, class, row).is_none()) {
                break;
            }
            let passing = |classes, &(at, first): &(usize, usize)| {
                topology.prepared[at].state.keep_tallied(&self.tallies[first..], classes)
            };
            let feasible = self.filters.iter().fold(self.sizes.filled(), passing);
            if feasible == 0 {
                break;
            }
            self.score(eligible, topology, feasible);
            let class = self.best_class(&mut scorer, batch, feasible);
            batch.take(view, self.best[class].row);
            self.taken = Some((class, self.best[class].row));
        }
        self.swept = swept;
    }

    /// What all rows share cannot change the choice, and is left out.
    #[inline(always)]
    fn score(&mut self, eligible: &EligibleNodes, topology: &States, feasible: ClassSet) {
        if !feasible.is_power_of_two() {
            for (it, first) in self.scorers.iter().map(|(at, first)| (&topology.prepared[*at], *first)) {
                it.state.score_tallied(&self.tallies[first..], feasible, &self.sizes, it.step.weight, &mut self.sums);
            }
        }
        let contending =
            if self.tiers.len == 1 { 1 } else { ones(feasible).fold(0, |all, class| all | self.classes[class].tiers) };
        if std::mem::replace(&mut self.tiers.contending, contending) != contending {
            self.score_tiers(eligible);
        }
    }

    #[inline(never)]
    fn score_tiers(&mut self, eligible: &EligibleNodes) {
        let (Tiers { contending, scores, .. }, mut all) = (&mut self.tiers, Vec::new());
        if !contending.is_power_of_two() {
            eligible.score_tiers(ones(*contending), &mut all);
        }
        scores.clear();
        ones(*contending).for_each(|tier| scores.push((tier, all.get(tier).copied().unwrap_or(0))));
        scores.sort_unstable_by_key(|(_, score)| Reverse(*score));
        self.known = 0;
    }

    /// The one whose best row has the highest total.
    #[inline(always)]
    fn best_class(&mut self, scorer: &mut Scorer, batch: &Batch, feasible: ClassSet) -> usize {
        let (reach, mut best, mut winner) = (self.tiers.scores[0].1 + scorer.swept.scores.highest, Scored::LOWEST, 0);
        let (known, unknown) = (feasible & self.known, feasible & !self.known);
        let mut offer = |best: &mut Scored, class: usize, own: Scored| {
            (*best, winner) = std::hint::select_unpredictable(own > *best, (own, class), (*best, winner));
        };
        ones(known).for_each(|class| offer(&mut best, class, self.best[class].plus(self.sums.take(class))));
        for class in ones(unknown) {
            let shared = self.sums.take(class);
            if shared + reach >= best.score {
                offer(&mut best, class, self.find_best(scorer, batch, class).plus(shared));
            }
        }
        winner
    }

    /// With what its tier adds.
    #[inline(always)]
    fn find_best(&mut self, scorer: &mut Scorer, batch: &Batch, class: usize) -> Scored {
        let (Class { tiers, best_tier, .. }, mut best) = (&mut self.classes[class], Scored::LOWEST);
        for &(tier, added) in &self.tiers.scores {
            if *tiers >> tier & 1 == 1 && added + scorer.swept.scores.highest >= best.score {
                let own = self.bins[class * self.tiers.len + tier].best(scorer, batch).plus(added);
                if own > best {
                    (best, *best_tier) = (own, tier);
                }
            }
        }
        (self.best[class], self.known) = (best, self.known | 1 << class);
        best
    }

    /// After the best row of a class has got a replica. `None` if there is no class left for it.
    #[inline(always)]
    fn follow(&mut self, scorer: &mut Scorer, batch: &Batch, class: usize, row: usize) -> Option<()> {
        let successor = self.classes[class].successor.or_else(|| self.find_successor(class))?;
        self.tallies[..self.tallied].iter_mut().for_each(|tally| tally.count_replica(class));
        self.known &= !(1 << class);
        let tier = self.classes[class].best_tier;
        let [from, to] = [class, successor].map(|class| class * self.tiers.len + tier);
        if from != to && scorer.swept.scores.surely_passes(scorer.view, row, batch.unwritten(row)) {
            self.remove_best(class, tier, row);
            self.bins[to].unscored.push(row);
            self.note_arrivals(successor, tier, 1);
            return Some(());
        }
        match judge(scorer, row, batch) {
            Some(own) if from == to && self.bins[to].set.has(row) => {
                self.bins[to].set.put(scorer.swept, row, own.score)
            }
            Some(own) => {
                self.remove_best(class, tier, row);
                self.bins[to].heap.push(own);
                self.note_arrivals(successor, tier, 1);
            }
            None => self.remove_best(class, tier, row),
        }
        Some(())
    }

    #[inline(never)]
    fn find_successor(&mut self, class: usize) -> Option<usize> {
        self.classes[class].successor = self.class_of(|_, tally| tally.standing_after(class));
        self.classes[class].successor
    }

    #[inline(always)]
    fn remove_best(&mut self, class: usize, tier: usize, row: usize) {
        let bin = &mut self.bins[class * self.tiers.len + tier];
        bin.remove_best(row);
        self.sizes.remove_one(class);
        if bin.is_empty() {
            self.classes[class].tiers &= !(1 << tier);
        }
    }
}

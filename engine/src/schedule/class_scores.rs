//! What the rules add that cannot tell the rows of a class, or of a tier, apart. It is normalised among those that contend.

use super::classes::{Classes, RuleView};
use super::eligible::EligibleNodes;
use super::framework::States;
use crate::cluster::View;

/// What the rules of topology add to each contender.
#[derive(Clone, Default)]
pub struct ClassScores {
    /// One for each rule that scores. Those that have a generation come first, as they are seldom worked out again.
    stages: Vec<Stage>,
    /// How many of them are in use, and how many of those are of the present contenders.
    len: usize,
    known: usize,
    zeros: Vec<i64>,
}

#[derive(Clone, Default)]
struct Stage {
    /// The rule's position.
    at: usize,
    generation: Option<u64>,
    /// Its weighted scores plus those of the rules before it.
    sums: Vec<i64>,
}

impl ClassScores {
    /// Starts again, in the memory that it has.
    pub fn restart(&mut self, topology: &States) {
        (self.len, self.known) = (0, 0);
        for is_steady in [true, false] {
            for (at, it) in topology.prepared.iter().enumerate() {
                if it.scores && it.state.generation().is_some() == is_steady {
                    self.stages.resize_with(self.stages.len().max(self.len + 1), Stage::default);
                    self.stages[self.len].at = at;
                    self.len += 1;
                }
            }
        }
    }

    /// For so many other contenders, which all get 0 until the next [`update`](Self::update).
    #[inline]
    pub fn forget(&mut self, contenders: usize) {
        self.known = 0;
        self.zeros.resize(self.zeros.len().max(contenders), 0);
    }

    /// In the order of the contenders. It may be longer.
    #[inline]
    pub fn sums(&self) -> &[i64] {
        self.stages[..self.known].last().map_or(&self.zeros, |it| &it.sums)
    }

    /// `seen_by` gives the classes as the rule at a position sees them.
    #[inline(always)]
    pub fn update<'a>(
        &mut self,
        view: View,
        topology: &mut States,
        contenders: &[usize],
        seen_by: impl Fn(usize) -> RuleView<'a>,
    ) {
        let mut before = &self.zeros[..];
        for (nth, stage) in self.stages[..self.len].iter_mut().enumerate() {
            let it = &mut topology.prepared[stage.at];
            let generation = it.state.generation();
            if nth >= self.known || generation.is_none() || generation != stage.generation {
                stage.sums.resize(contenders.len(), 0);
                it.state.score_classes(view, &seen_by(stage.at), contenders, &mut stage.sums);
                it.state.normalize(&mut stage.sums);
                stage.sums.iter_mut().zip(before).for_each(|(sum, before)| *sum = *sum * it.step.weight + before);
                (stage.generation, self.known) = (generation, nth + 1);
            }
            before = &stage.sums;
        }
    }
}

/// What the rules that read only the node add to each tier.
#[derive(Clone, Default)]
pub struct TierScores {
    /// The tiers that they were worked out among.
    contending: u64,
    pub scores: Vec<i64>,
    pub highest: i64,
}

impl TierScores {
    /// Says whether they may have changed.
    #[inline]
    pub fn update(&mut self, eligible: &EligibleNodes, classes: &Classes, contenders: &[usize]) -> bool {
        let contending = contenders.iter().fold(0, |tiers, id| tiers | classes.all[*id].tiers);
        let is_news = std::mem::replace(&mut self.contending, contending) != contending || contending >> 63 == 1;
        if is_news {
            let tiers = || contenders.iter().flat_map(|id| classes.buckets_of(*id)).map(|it| it.tier);
            eligible.score_tiers(tiers(), &mut self.scores);
            self.highest = tiers().map(|tier| self.scores[tier]).max().unwrap_or(0);
        }
        is_news
    }

    /// For other eligible nodes.
    pub fn forget(&mut self) {
        self.contending = 0;
    }
}

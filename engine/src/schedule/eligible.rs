//! The filter pass: all that the rules of [`Scope::Node`] say of each row. No placement can change it, so it is done
//! once for each distinct key, by bitset algebra, and in parallel where there are many.

use std::sync::{Arc, OnceLock};

use ahash::{HashMap, HashSet};
use smallvec::SmallVec;

use super::framework::{Framework, Keys, States};
use crate::cluster::{View, hash_of};
use crate::kernels::Bits;
use crate::model::{Pod, Shared, Text, unshared};
use crate::rules::{NodeInfo, Part, Partition, Refusal, RuleId, Scope};
use crate::runtime::Runtime;

/// One for each rule that scores.
pub type RawScores = SmallVec<[i64; 2]>;

#[derive(Clone)]
pub struct EligibleNodes {
    pub framework: Arc<Framework>,
    /// The pod that the rules were prepared for.
    pod: Pod,
    pub states: States,
    pub score_error: Option<Text>,
    /// The rows that pass, and the same in tiers of equal raw scores.
    pub rows: Bits,
    pub tiers: Vec<(RawScores, Bits)>,
    refusals: OnceLock<Vec<(RuleId, Part, Refusal)>>,
    /// How many of the changed rows it has judged again.
    cursor: usize,
}

impl EligibleNodes {
    fn new(view: View, framework: &Arc<Framework>, pod: &Pod, cursor: usize) -> Self {
        let (mut states, mut partition) = (States::default(), Partition::new(view.isa, view.table.present().clone()));
        states.prepare_all(view, framework.steps(Scope::Node), &framework.incoming(view.snapshot, pod), &mut []);
        states.partition(view, &mut partition);
        let score_error = states.scorers().find_map(|it| it.state.score_error());
        let (framework, pod, rows) = (framework.clone(), pod.clone(), view.no_rows());
        let mut eligible =
            Self { framework, pod, states, score_error, rows, tiers: Vec::new(), refusals: OnceLock::new(), cursor };
        partition.into_parts().for_each(|part| eligible.judge(view, &part));
        eligible
    }

    /// Adds rows that are in no tier, if they pass.
    fn judge(&mut self, view: View, part: &Part) {
        let node = NodeInfo::new(view, part.example);
        if self.states.pass(&node) {
            let scores: RawScores = self.states.scorers().map(|it| it.state.score(&node)).collect();
            let tier = self.tiers.iter().position(|(held, _)| *held == scores).unwrap_or_else(|| {
                self.tiers.push((scores, view.no_rows()));
                self.tiers.len() - 1
            });
            part.mark(&mut self.tiers[tier].1, true);
            part.mark(&mut self.rows, true);
        }
    }

    fn judge_again(&mut self, view: View, row: usize) {
        self.refusals.take();
        self.rows.set(row, false);
        self.tiers.iter_mut().for_each(|(_, rows)| rows.set(row, false));
        if view.table.present().has(row) {
            self.judge(view, &Part { example: row, rows: None });
        }
    }

    /// The rows that one of its rules refuses, and why.
    pub fn refused_by(&self, view: View, rule: RuleId) -> impl Iterator<Item = (&Part, &Refusal)> {
        let all = self.refusals.get_or_init(|| {
            let (refused, mut all) = (view.table.present().without(&self.rows), Vec::new());
            for it in self.states.filters() {
                for part in it.partition(view, &refused).into_parts() {
                    let refusal = it.state.check(&NodeInfo::new(view, part.example)).err();
                    all.extend(refusal.map(|refusal| (it.step.rule, part, refusal)));
                }
            }
            all
        });
        all.iter().filter(move |(own, ..)| *own == rule).map(|(_, part, refusal)| (part, refusal))
    }

    /// Of a row that passes.
    #[inline]
    pub fn tier_of(&self, row: usize) -> usize {
        self.tiers.iter().position(|(_, rows)| rows.has(row)).unwrap_or_default()
    }

    /// The weighted sum of each tier's scores, normalised among those that are `contending`.
    pub fn score_tiers(&self, contending: impl Iterator<Item = usize>, sums: &mut Vec<i64>) {
        sums.clear();
        sums.resize(self.tiers.len(), 1);
        let tiers = SmallVec::<[usize; 8]>::from_iter(contending.filter(|tier| std::mem::take(&mut sums[*tier]) == 1));
        for (at, it) in self.states.scorers().enumerate() {
            let mut scores = SmallVec::<[i64; 8]>::from_iter(tiers.iter().map(|tier| self.tiers[*tier].0[at]));
            it.state.normalize(&mut scores);
            tiers.iter().zip(scores).for_each(|(tier, score)| sums[*tier] += it.step.weight * score);
        }
    }

    /// The only nodes that are filtered at all for a pod that it serves, and the rule that says so.
    #[inline]
    pub fn node_names<'a>(&'a self, pod: &'a Pod) -> Option<(RuleId, &'a [Text])> {
        self.states.prepared.iter().find_map(|it| Some((it.step.rule, it.state.node_names(pod)?)))
    }

    pub fn admits(&self, view: View, pod: &Pod, row: usize) -> bool {
        self.rows.has(row) && self.node_names(pod).is_none_or(|(_, names)| names.contains(&view.table.node(row).name))
    }

    /// Whether it holds for this pod too.
    #[inline]
    pub fn serves(&self, view: View, pod: &Pod) -> bool {
        let incoming = self.framework.incoming(view.snapshot, pod);
        pod.rules().scheduler_name == self.pod.rules().scheduler_name
            && Keys(self.framework.steps(Scope::Node), &incoming).are_those_of(&self.pod)
    }
}

/// Those made since the table was. A position holds until [`is_full`](Self::is_full) has the caller start again.
#[derive(Clone, Default)]
pub struct EligibleCache {
    all: Vec<Shared<EligibleNodes>>,
    by_key: HashMap<u64, usize>,
    /// The rows of the nodes that have changed, in order.
    changed: Shared<Vec<u32>>,
}

impl EligibleCache {
    /// Threads are worth waking for this many rows in all. The tests' clusters are small, and must reach them too.
    const ROWS_WORTH_SHARING: usize = if cfg!(test) { 1 } else { 200_000 };

    /// One takes under a byte a row, so this many are at most 32 MiB, or 64 of them on the largest cluster.
    fn capacity(view: View) -> usize {
        let rows = view.table.len().max(1);
        (rows / 4).min((32 << 20) / rows).max(64)
    }

    pub fn is_full(&self, view: View) -> bool {
        self.all.len() > Self::capacity(view) || self.changed.len() > 1024 + 4 * view.table.len()
    }

    pub fn note_changed(&mut self, row: usize) {
        if !self.all.is_empty() {
            unshared(&mut self.changed).push(row as u32);
        }
    }

    /// As it was when it was last used.
    #[inline]
    pub fn peek(&self, position: usize) -> &EligibleNodes {
        &self.all[position]
    }

    #[inline]
    pub fn get(&mut self, view: View, position: usize) -> &EligibleNodes {
        if self.all[position].cursor < self.changed.len() {
            let eligible = unshared(&mut self.all[position]);
            for row in &self.changed[std::mem::replace(&mut eligible.cursor, self.changed.len())..] {
                eligible.judge_again(view, *row as usize);
            }
        }
        &self.all[position]
    }

    pub fn position_for(&mut self, view: View, framework: &Arc<Framework>, pod: &Pod) -> usize {
        // Most pods are like one of the first, and a key is quicker to compare than to hash.
        if let Some(position) = self.all.iter().take(4).position(|it| it.serves(view, pod)) {
            return position;
        }
        let key = key_of(view, framework, pod);
        match self.by_key.get(&key).filter(|position| self.all[**position].serves(view, pod)) {
            Some(position) => *position,
            None => self.add(key, EligibleNodes::new(view, framework, pod, self.changed.len())),
        }
    }

    /// Makes those that some pods will need first, on all threads, if that is enough work to pay for waking them.
    pub fn prefetch<'a>(
        &mut self,
        view: View,
        runtime: &Runtime,
        pods: impl Iterator<Item = (Arc<Framework>, &'a Pod)>,
    ) {
        let (mut seen, mut wanted, cursor) = (HashSet::default(), Vec::new(), self.changed.len());
        let room = Self::capacity(view).saturating_sub(self.all.len());
        for (index, (framework, pod)) in pods.enumerate() {
            // Where few of the first are new, it is not worth reading them all.
            if wanted.len() == room || index > 64 * (4 + wanted.len()) {
                break;
            }
            let key = key_of(view, &framework, pod);
            wanted.extend((!self.by_key.contains_key(&key) && seen.insert(key)).then_some((key, framework, pod)));
        }
        if wanted.len() * view.table.len() >= Self::ROWS_WORTH_SHARING {
            let made =
                runtime.map(&wanted, |(key, framework, pod)| (*key, EligibleNodes::new(view, framework, pod, cursor)));
            made.into_iter().for_each(|(key, eligible)| _ = self.add(key, eligible));
        }
    }

    fn add(&mut self, key: u64, eligible: EligibleNodes) -> usize {
        self.by_key.insert(key, self.all.len());
        self.all.push(Shared::new(eligible));
        self.all.len() - 1
    }
}

fn key_of(view: View, framework: &Framework, pod: &Pod) -> u64 {
    let incoming = framework.incoming(view.snapshot, pod);
    hash_of((&pod.rules().scheduler_name, Keys(framework.steps(Scope::Node), &incoming)))
}

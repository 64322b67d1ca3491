//! The rules that a profile runs, and their states for one pod.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::ahead::Early;
use crate::cluster::{Snapshot, View, hash_of};
use crate::kernels::Bits;
use crate::model::{Plugin, Pod, Profile, Switches, Text};
use crate::rules::{Enabled, Footprint, Incoming, NodeInfo, Partition, RuleId, Scope, State};

/// One rule as a profile runs it. Each position is in the profile's list for that step.
#[derive(Clone, Copy)]
pub struct Step {
    pub rule: RuleId,
    pub pre_filter: Option<u8>,
    pub filter: Option<u8>,
    pub score: Option<u8>,
    pub weight: i64,
}

impl Step {
    /// `None` if the profile does not run the rule.
    pub fn of(rule: RuleId, profile: &Profile, switches: &Switches) -> Option<Self> {
        match rule.enabled() {
            Enabled::Always { weight } => {
                let last = Some(u8::MAX);
                Some(Self { rule, pre_filter: last, filter: last, score: last.filter(|_| weight > 0), weight })
            }
            Enabled::By(plugin) if !plugin.is_in(switches) => None,
            Enabled::By(plugin) => {
                let position = |list: &[Plugin]| list.iter().position(|it| *it == plugin).map(|at| at as u8);
                let (pre_filter, filter) = (position(&profile.pre_filters), position(&profile.filters));
                let score = profile.scores.iter().position(|(it, _)| *it == plugin).map(|at| at as u8);
                let score = score.filter(|_| plugin.scores_in(switches));
                pre_filter.or(filter).or(score).map(|_| Self {
                    rule,
                    pre_filter,
                    filter,
                    score,
                    weight: score.map_or(0, |_| profile.weight(plugin)),
                })
            }
        }
    }
}

pub struct Framework {
    pub profile: Arc<Profile>,
    by_scope: [Vec<Step>; 4],
}

impl Framework {
    pub fn new(profile: Arc<Profile>, switches: &Switches) -> Self {
        let mut by_scope: [Vec<_>; 4] = Default::default();
        for step in RuleId::ALL.iter().filter_map(|rule| Step::of(*rule, &profile, switches)) {
            by_scope[step.rule.scope() as usize].push(step);
        }
        Self { profile, by_scope }
    }

    #[inline]
    pub fn steps(&self, scope: Scope) -> &[Step] {
        &self.by_scope[scope as usize]
    }

    pub fn all_steps(&self) -> impl Iterator<Item = &Step> + Clone {
        self.by_scope.iter().flatten()
    }

    /// Those that can refuse a pod.
    pub fn filters(&self) -> impl Iterator<Item = &Step> + Clone {
        self.all_steps().filter(|step| step.pre_filter.or(step.filter).is_some())
    }

    pub fn footprint(&self, snapshot: &Snapshot, pod: &Pod) -> Footprint {
        let (incoming, mut footprint) = (self.incoming(snapshot, pod), Footprint::default());
        self.all_steps().filter(|it| it.filter.is_some()).for_each(|it| it.rule.footprint(&incoming, &mut footprint));
        footprint
    }

    #[inline]
    pub fn incoming<'a>(&'a self, snapshot: &'a Snapshot, pod: &'a Pod) -> Incoming<'a> {
        Incoming::new(snapshot, &self.profile, pod)
    }
}

/// What some rules read of a pod, to compare and to hash.
pub struct Keys<'a, S>(pub S, pub &'a Incoming<'a>);

impl<'a, S: IntoIterator<Item = &'a Step> + Clone> Keys<'a, S> {
    #[inline]
    pub fn are_those_of(&self, other: &'a Pod) -> bool {
        let other = Incoming::new(self.1.snapshot, self.1.profile, other);
        self.0.clone().into_iter().all(|step| step.rule.has_same_key(self.1, &other))
    }

    pub fn digest(&self) -> u64 {
        hash_of(self)
    }
}

impl<'a, S: IntoIterator<Item = &'a Step> + Clone> Hash for Keys<'a, S> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.0.clone().into_iter().for_each(|step| step.rule.hash_key(self.1, hasher));
    }
}

/// A rule that applies to a pod.
#[derive(Clone)]
pub struct Prepared {
    pub step: Step,
    pub state: State,
    pub filters: bool,
    pub scores: bool,
}

impl Prepared {
    /// Drops the rows that it refuses.
    pub fn keep_passing(&self, view: View, rows: &mut Bits) {
        for part in self.partition(view, rows).into_parts() {
            if self.state.check(&NodeInfo::new(view, part.example)).is_err() {
                part.mark(rows, false);
            }
        }
    }

    pub fn partition(&self, view: View, rows: &Bits) -> Partition {
        let mut partition = Partition::new(view.isa, rows.clone());
        self.state.partition(view, &mut partition);
        partition
    }
}

/// The rules of one scope, as they are prepared for a pod.
#[derive(Clone, Default)]
pub struct States {
    pub prepared: Vec<Prepared>,
    /// The PreFilters that refuse every node.
    pub rejections: Vec<(Step, Text)>,
}

impl States {
    /// Starts again, in the memory that it has, and from those of the states that were made `early`.
    #[inline]
    pub fn prepare_all(&mut self, view: View, steps: &[Step], incoming: &Incoming, early: &mut Early) {
        self.prepared.clear();
        self.rejections.clear();
        for step in steps {
            match early.iter_mut().find_map(|it| it.take_if(|(rule, _)| *rule == step.rule)) {
                Some((_, state)) => self.push(view, *step, state),
                None => self.add(view, *step, incoming),
            }
        }
    }

    pub fn prepare_again(&mut self, view: View, step: Step, incoming: &Incoming) {
        if let Some(at) = self.prepared.iter().position(|it| it.step.rule == step.rule) {
            self.prepared.swap_remove(at);
        }
        self.rejections.retain(|(held, _)| held.rule != step.rule);
        self.add(view, step, incoming);
    }

    #[inline]
    fn add(&mut self, view: View, step: Step, incoming: &Incoming) {
        match step.rule.prepare(view, incoming) {
            Ok(Some(state)) => self.push(view, step, state),
            Ok(None) => {}
            Err(reason) => self.rejections.push((step, reason)),
        }
    }

    #[inline(always)]
    fn push(&mut self, view: View, step: Step, state: State) {
        // A state is large, so it is completed in its place.
        let it = self.prepared.push_mut(Prepared { step, state, filters: false, scores: false });
        it.state.count_pods(view);
        (it.filters, it.scores) = (step.filter.is_some() && it.state.filters(), step.weight > 0 && it.state.scores());
    }

    /// Whether no rule applies.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.prepared.is_empty() && self.rejections.is_empty()
    }

    #[inline]
    pub fn filters(&self) -> impl Iterator<Item = &Prepared> + Clone {
        self.prepared.iter().filter(|it| it.filters)
    }

    #[inline]
    pub fn scorers(&self) -> impl Iterator<Item = &Prepared> + Clone {
        self.prepared.iter().filter(|it| it.scores)
    }

    /// Those that do either.
    #[inline]
    pub fn active(&self) -> impl Iterator<Item = &Prepared> {
        self.prepared.iter().filter(|it| it.filters || it.scores)
    }

    #[inline]
    pub fn pass(&self, node: &NodeInfo) -> bool {
        self.filters().all(|it| it.state.check(node).is_ok())
    }

    pub fn partition(&self, view: View, partition: &mut Partition) {
        self.active().for_each(|it| it.state.partition(view, partition));
    }
}

//! Topology spread constraints: the pod's own, or the defaults for the pods of its Services and its controller.

mod constraint;
mod defaults;
mod eligibility;
mod following;
mod scoring;
mod weights;

use std::hash::Hash;
use std::sync::Arc;

use arcstr::literal;
pub use constraint::Balance;
use constraint::{Constraint, count_placed, selecting};
pub use defaults::controller_selector;
use defaults::{Constraints, constraints_of};
use eligibility::{eligible_rows, keys_required};
use scoring::{IGNORED, normalized, rounded, tallied_points};
use smallvec::SmallVec;

use super::contract::{Enabled, Rule, Scope};
use super::node_affinity;
use super::partition::Partition;
use super::read_labels::{ReadLabels, reads};
use super::tally::{ClassSet, ClassSums, Counter, Counters, Sizes, Tally};
use super::values::{Classes, Events, Incoming, NodeInfo, Refusal, Signature, Verdict};
use crate::cluster::{Change, Snapshot, View};
use crate::kernels::Bits;
use crate::model::{Plugin, PodTemplate, Profile, Service, Text, Workload};

#[derive(Clone)]
pub struct PodTopologySpread {
    pod: Arc<PodTemplate>,
    profile: Arc<Profile>,
    /// The hard ones come first.
    constraints: Vec<Constraint>,
    hard: usize,
    /// A node that lacks the key of any soft constraint is ignored. Only the system's defaults are lenient.
    requires_all_keys: bool,
    /// For each soft constraint, the weight that follows from how many domains the feasible nodes are in.
    weights: SmallVec<[f64; 2]>,
    /// The version of the classes that those were worked out for, if they were.
    weighed_at: Option<u64>,
    /// The last template that moved, whether it was terminating, and the constraints that count it.
    latest: (Arc<PodTemplate>, bool, SmallVec<[usize; 4]>),
    /// Rows that have pods, and whose eligibility is behind their node's until the rule has caught up.
    unsettled: Vec<usize>,
    /// Of the pods that its selectors have matched.
    lowest_priority: i32,
}

impl Rule for PodTopologySpread {
    const ENABLED: Enabled = Enabled::By(Plugin::PodTopologySpread);
    const SCOPE: Scope = Scope::Topology;
    const PREPARES_AHEAD: bool = true;

    fn key<'a>(incoming: &Incoming<'a>) -> impl Hash + PartialEq + use<'a> {
        let &Incoming { snapshot, profile, pod, .. } = incoming;
        let (rules, is_default) = (pod.rules(), pod.rules().spread.is_empty());
        let is_read = move |key: &Text| match is_default {
            true if snapshot.services_read(key) => true,
            true => profile.default_spread.is_some() && reads(controller_selector(snapshot, &pod.template), key),
            false => {
                rules.spread.iter().any(|it| reads(it.selector.as_ref(), key) || it.match_label_keys.contains(key))
            }
        };
        let owner = pod.template.owner.as_ref().filter(|_| is_default);
        let policies = (&rules.node_selector, &rules.node_affinity.required, &rules.tolerations, pin(incoming));
        (owner, pod.namespace(), &rules.spread, policies, ReadLabels(pod.labels(), is_read))
    }

    fn prepare(view: View, incoming: &Incoming) -> Result<Option<Self>, Text> {
        let &Incoming { snapshot, profile, pod, .. } = incoming;
        let pod = pin(incoming).map_or_else(|| pod.template.clone(), |_| pod.whole_template());
        let specs = in_force(snapshot, profile, &pod);
        let requires_all_keys = !pod.spec.rules.spread.is_empty() || profile.default_spread.is_some();
        let (hard, mut constraints) = (specs.partition_point(|spec| spec.hard), Vec::with_capacity(specs.len()));
        for spec in &specs {
            let keys = keys_required(spec, specs.iter(), requires_all_keys);
            let eligible = (!Constraint::is_by_host(spec)).then(|| eligible_rows(view, &pod, spec, keys));
            constraints.push(Constraint::new(view, spec.clone(), &pod, eligible));
        }
        Ok(Some(Self {
            lowest_priority: pod.priority(),
            weights: SmallVec::from_elem(0.0, constraints.len() - hard),
            weighed_at: None,
            unsettled: Vec::new(),
            latest: (pod.clone(), false, selecting(&constraints, &pod, false)),
            profile: profile.clone(),
            pod,
            constraints,
            hard,
            requires_all_keys,
        }))
    }

    fn count_pods(&mut self, view: View) {
        for alike in self.constraints.chunk_by_mut(|one, next| one.spec.selector == next.spec.selector) {
            self.lowest_priority = self.lowest_priority.min(count_placed(view, &self.pod.namespace, alike));
        }
    }

    fn filters(&self) -> bool {
        self.hard > 0
    }

    fn check(&self, node: &NodeInfo) -> Verdict {
        for constraint in &self.constraints[..self.hard] {
            let Some(count) = constraint.counts.at(node.view, node.row) else {
                let reason = literal!("node(s) didn't match pod topology spread constraints (missing required label)");
                return Err(Refusal::unresolvable(reason));
            };
            let difference = if node.is_as_it_stands() { 0 } else { self.difference(constraint, node) };
            if count + difference > constraint.most(count, difference) {
                return Err(Refusal::unschedulable(literal!("node(s) didn't match pod topology spread constraints")));
            }
        }
        Ok(())
    }

    /// An empty selector counts no pod that stays, but each that preemption removes.
    fn lowest_priority_read(&self) -> i32 {
        let takes_all = |it: &Constraint| it.spec.selector.as_ref().is_some_and(|selector| selector.is_empty());
        if self.constraints.iter().any(takes_all) { i32::MIN } else { self.lowest_priority }
    }

    fn scores(&self) -> bool {
        !self.soft().is_empty()
    }

    fn pre_score(&mut self, view: View, feasible: &dyn Fn() -> Bits) {
        self.weighed_at = None;
        (0..self.weights.len()).for_each(|at| self.weigh(at, self.domains_of_rows(view, &self.soft()[at], feasible())));
    }

    fn score(&self, node: &NodeInfo) -> i64 {
        let counts = self.soft().iter().map(|constraint| constraint.counts.at(node.view, node.row));
        rounded(counts.enumerate().map(|(at, count)| self.points(at)(count)).fold(0.0, |sum, points| sum + points))
    }

    #[inline]
    fn normalize(&self, scores: &mut [i64]) {
        // Without a sign, the score of a node that is ignored is the highest.
        let (low, high) = scores.iter().fold((u64::MAX, 0), |(low, high), raw| (low.min(*raw as u64), high.max(*raw)));
        scores.iter_mut().for_each(|raw| *raw = if *raw == IGNORED { 0 } else { normalized(*raw, low as i64, high) });
    }

    #[inline]
    fn follow(&mut self, view: View, change: &Change, changed: &mut Vec<usize>) -> bool {
        match change {
            Change::Moved(moved) if self.turn_to(&moved.template, moved.terminating) => {
                self.count_latest(view, view.table.row_stamped(moved.node, moved.stamp), moved.sign.into(), changed);
            }
            Change::Node(node) => self.follow_node(view, node),
            Change::Object(_) => return self.keeps_defaults(view.snapshot, change),
            Change::Moved(_) | Change::Pending(_) | Change::Status(_) | Change::Unnominated(_) => {}
        }
        true
    }

    #[inline]
    fn caught_up(&mut self, view: View, changed: &mut Vec<usize>) {
        while let Some(row) = self.unsettled.pop() {
            self.settle(view, row, changed);
        }
    }

    fn pods_read(&self) -> usize {
        self.constraints.iter().map(|it| it.counts.total() as usize).sum()
    }

    fn wakes_on(&Incoming { snapshot, profile, pod, .. }: &Incoming, events: &mut Events) {
        let has_hard_defaults = profile.default_spread.iter().flatten().any(|spec| spec.hard);
        if pod.rules().spread.is_empty() && has_hard_defaults {
            events.object::<Service>();
            events.object::<Workload>();
        }
        for spec in in_force(snapshot, profile, &pod.template).into_iter().filter(|spec| spec.hard) {
            events.pods.extend(spec.selector.map(|selector| (Some(pod.namespace().clone()), selector)));
            // A domain that ceases to be eligible may have been the one that held the minimum down.
            events.nodes.push(|node| !node.keeps(|node| &node.labels));
            if spec.honor_taints {
                events.nodes.push(|node| !node.keeps(|node| &node.taints));
            }
        }
    }

    fn partition(&self, view: View, partition: &mut Partition) {
        self.constraints.iter().for_each(|constraint| constraint.counts.partition(view, partition));
    }

    #[inline]
    fn keep_classes(&self, _: View, classes: &impl Classes, kept: &mut Vec<usize>) {
        for (at, constraint) in self.constraints[..self.hard].iter().enumerate() {
            let (most, count_of, mut len) = (constraint.most(0, 0), constraint.counts.by_signature(), 0);
            let all = &mut kept[..];
            // Which zones pass changes with each replica, so a branch here would be mispredicted.
            for next in 0..all.len() {
                all[len] = all[next];
                len += usize::from(count_of(classes.signature(all[next], at)).is_some_and(|count| count <= most));
            }
            kept.truncate(len);
        }
    }

    #[inline]
    fn score_classes(&mut self, view: View, classes: &impl Classes, feasible: &[usize], scores: &mut [i64]) {
        if self.weighed_at.replace(classes.version()) != Some(classes.version()) {
            for at in 0..self.weights.len() {
                let domains = self.domains_of_classes(view, at, classes, feasible);
                let of_rows = || self.domains_of_rows(view, &self.soft()[at], classes.rows(feasible));
                self.weigh(at, domains.unwrap_or_else(of_rows));
            }
        }
        let points = |at: usize| {
            let (points, count_of) = (self.points(at), self.soft()[at].counts.by_signature());
            let position = self.hard + at;
            move |class: usize| points(count_of(classes.signature(class, position)))
        };
        let each = scores.iter_mut().zip(feasible);
        match self.weights.len() {
            1 => {
                let only = points(0);
                each.for_each(|(score, class)| *score = rounded(only(*class)));
            }
            2 => {
                let (first, second) = (points(0), points(1));
                each.for_each(|(score, class)| *score = rounded(first(*class) + second(*class)));
            }
            _ => each.for_each(|(score, class)| *score = self.score(&NodeInfo::new(view, classes.example(*class)))),
        }
    }

    #[inline]
    fn signature(&self, view: View, row: usize, signature: &mut Signature) {
        self.constraints.iter().for_each(|constraint| signature.push(constraint.counts.signature(view, row)));
    }

    fn counters<'a>(&'a mut self, view: View<'a>, template: &Arc<PodTemplate>, counters: &mut Counters<'a>) -> usize {
        if self.soft().len() > 2 {
            return 0;
        }
        self.turn_to(template, false);
        for (at, Constraint { counts, eligible, .. }) in self.constraints.iter().enumerate() {
            counters.push(Counter::new(view, counts, self.latest.2.contains(&at).into(), eligible.as_ref()));
        }
        self.constraints.iter().map(|it| it.most_tallied(view)).min().unwrap_or(usize::MAX)
    }

    #[inline]
    fn keep_tallied(&self, tallies: &[Tally], classes: ClassSet) -> ClassSet {
        self.constraints[..self.hard].iter().zip(tallies).fold(classes, |classes, (constraint, tally)| {
            let most = tally.lowest().map_or_else(|| constraint.most(0, 0), |lowest| constraint.most_above(lowest));
            tally.classes_where(classes, |count| count <= most)
        })
    }

    #[inline]
    fn score_tallied(&self, tallies: &[Tally], feasible: ClassSet, sizes: &Sizes, weight: i64, sums: &mut ClassSums) {
        let tallies = &tallies[self.hard..self.constraints.len()];
        let counted =
            if self.requires_all_keys { tallies.iter().fold(feasible, |all, it| all & it.labelled) } else { feasible };
        let weighted = |raw, low, high| weight * normalized(raw, low, high);
        if tallies.len() == 2 {
            let first = tallied_points(&self.soft()[0], &tallies[0], counted, sizes);
            let second = tallied_points(&self.soft()[1], &tallies[1], counted, sizes);
            sums.add(counted, |class| rounded(first(class) + second(class)), weighted);
        } else {
            let only = tallied_points(&self.soft()[0], &tallies[0], counted, sizes);
            sums.add(counted, |class| rounded(only(class)), weighted);
        }
    }
}

impl PodTopologySpread {
    /// How the pods stand under each hard constraint.
    pub fn balances(&self, view: View) -> Vec<Balance> {
        self.constraints[..self.hard].iter().map(|constraint| constraint.balance(view)).collect()
    }

    #[inline]
    fn soft(&self) -> &[Constraint] {
        &self.constraints[self.hard..]
    }

    /// What the pods that would leave a node or come to it do to the count of its domain.
    fn difference(&self, constraint: &Constraint, node: &NodeInfo) -> i64 {
        let others = node.differences().filter(|(other, _)| *other.namespace() == self.pod.namespace);
        let counted = others.filter(|(other, _)| constraint.selects(&other.template, false, false));
        if constraint.is_eligible(node.row) { counted.map(|(_, sign)| sign).sum() } else { 0 }
    }
}

/// A DaemonSet pod's node, if having only one eligible node can change anything.
fn pin<'a>(incoming: &Incoming<'a>) -> Option<&'a Text> {
    let may_filter = !incoming.pod.rules().spread.is_empty() || incoming.profile.default_spread.is_some();
    incoming.pod.pinned_to.as_ref().filter(|_| may_filter).or_else(|| node_affinity::pin_to_filter(incoming))
}

/// The constraints that the profile acts on, the hard ones first.
fn in_force(snapshot: &Snapshot, profile: &Profile, pod: &PodTemplate) -> Constraints {
    let (plugin, mut specs) = (Plugin::PodTopologySpread, constraints_of(snapshot, profile, pod));
    let (filters, scores) = (profile.filters_by(plugin), profile.weight(plugin) > 0);
    if !(filters && scores && specs.is_sorted_by_key(|spec| !spec.hard)) {
        specs.retain(|spec| if spec.hard { filters } else { scores });
        specs.sort_by_key(|spec| !spec.hard);
    }
    specs
}

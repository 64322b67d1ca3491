//! Pod affinity and anti-affinity, both the incoming pod's and that of the pods already placed.
//!
//! The counts are set up from the few cohorts that can match, and then follow each pod that moves.

use std::hash::Hash;
use std::sync::Arc;

use arcstr::literal;
use smallvec::SmallVec;

use super::contract::{Enabled, Rule, Scope};
use super::domain_counts::DomainCounts;
use super::partition::Partition;
use super::read_labels::{ReadLabels, reads};
use super::tally::{ClassSet, ClassSums, Counter, Counters, Sizes, Tally};
use super::values::{Events, Footprint, Incoming, NodeInfo, Refusal, Signature, Verdict};
use crate::cluster::{Change, Found, Snapshot, View};
use crate::model::{Labels, Namespace, Plugin, PodRules, PodTemplate, PodTerm, Selector, Text, names};

/// What is counted under one topology key.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Counted {
    /// Pods that match all of the incoming pod's required affinity terms.
    Affinity,
    /// Pods that match one of its required anti-affinity terms.
    AntiAffinity,
    /// Pods whose required anti-affinity matches it.
    ExistingAntiAffinity,
    /// The signed weights of preferred terms, in both directions.
    Weights,
}

#[derive(Clone)]
pub struct InterPodAffinity {
    pod: Arc<PodTemplate>,
    filters: bool,
    /// Of the required affinity of placed pods and of preferred terms. `None` if nothing is scored.
    weights: Option<[i64; 2]>,
    /// The pod matches its own required terms, so it may be the first of its group.
    matches_itself: bool,
    counts: Vec<(Counted, Text, DomainCounts)>,
    /// What the last template that moved adds to each of `counts`. The next is nearly always the same.
    latest: (Arc<PodTemplate>, Additions),
    generation: u64,
    pods_read: usize,
    /// Of the pods that it has counted for a verdict.
    lowest_priority: i32,
}

type Additions = SmallVec<[(usize, i64); 4]>;

impl Rule for InterPodAffinity {
    const ENABLED: Enabled = Enabled::By(Plugin::InterPodAffinity);
    const SCOPE: Scope = Scope::Topology;
    const PREPARES_AHEAD: bool = true;

    fn key<'a>(&Incoming { snapshot, pod, .. }: &Incoming<'a>) -> impl Hash + PartialEq + use<'a> {
        let rules = pod.rules();
        let is_read = move |key: &Text| {
            snapshot.cohorts().terms().reads(key) || rules.pod_terms().any(|term| reads(term.selector.as_ref(), key))
        };
        (pod.namespace(), &rules.pod_affinity, &rules.pod_anti_affinity, ReadLabels(pod.labels(), is_read))
    }

    fn prepare(view: View, &Incoming { snapshot, profile, pod, .. }: &Incoming) -> Result<Option<Self>, Text> {
        let (pod, rules) = (&pod.template, pod.rules());
        let is_ignored = profile.ignore_preferred_terms_of_existing_pods && preferred(rules).next().is_none();
        let mut rule = Self {
            pod: pod.clone(),
            filters: profile.filters_by(Plugin::InterPodAffinity),
            weights: (profile.weight(Plugin::InterPodAffinity) > 0 && !is_ignored)
                .then_some([profile.hard_pod_affinity_weight, profile.soft_pod_affinity_weight]),
            matches_itself: rules.pod_affinity.required.iter().all(|term| seeks(snapshot, pod, term, pod)),
            counts: Vec::new(),
            latest: (pod.clone(), Additions::new()),
            generation: 0,
            pods_read: 0,
            lowest_priority: i32::MAX,
        };
        for term in rules.pod_affinity.required.iter().filter(|_| profile.filters_by(Plugin::InterPodAffinity)) {
            rule.open(view, Counted::Affinity, &term.topology_key);
        }
        // Opening the counts that its own replicas will need saves preparing again after the first of them.
        rule.latest.1 = rule.additions(view, pod);
        Ok(Some(rule))
    }

    fn count_pods(&mut self, view: View) {
        let (cohorts, pod, mut found) = (view.snapshot.cohorts(), &self.pod, Found::default());
        for (namespace, selector) in pod.spec.rules.pod_terms().filter_map(|term| selection(pod, term)) {
            cohorts.selected_by(namespace.map(Text::as_str), selector, &mut found);
        }
        cohorts.selecting(pod, &mut found);
        view.snapshot.alike(found).for_each(|cohort| {
            self.pods_read += cohort.members.len();
            let rows = cohort.members.iter().filter_map(|(_, node)| view.table.row_of(*node));
            for (at, amount) in rows.clone().next().map(|_| self.additions(view, cohort.template)).unwrap_or_default() {
                let counts = &mut self.counts[at].2;
                counts.reserve(view, cohort.kin);
                let topology = counts.topology(view);
                rows.clone()
                    .filter_map(|row| topology.domain_of(row))
                    .for_each(|domain| _ = counts.add(domain, amount));
            }
        });
    }

    fn filters(&self) -> bool {
        self.has_required_terms() || self.counts.iter().any(|(counted, ..)| *counted != Counted::Weights)
    }

    #[inline(always)]
    fn check(&self, node: &NodeInfo) -> Verdict {
        let (mut is_unlabelled, mut is_alone, mut matching) = (false, false, 0);
        let (mut repelling, mut is_skipped) = ([0; 2], !self.has_required_terms());
        let mut differences = SmallVec::<[i64; 4]>::new();
        if !node.is_as_it_stands() {
            differences.resize(self.counts.len(), 0);
            self.count_differences(node, &mut differences, &mut repelling);
        }
        for (at, (counted, _, counts)) in self.counts.iter().enumerate() {
            let count = || counts.at(node.view, node.row);
            match counted {
                Counted::Affinity => {
                    let (count, difference) = (count(), differences.get(at).copied().unwrap_or(0));
                    is_unlabelled |= count.is_none();
                    is_alone |= count.is_none_or(|count| count + difference <= 0);
                    matching += counts.total() + difference;
                }
                Counted::AntiAffinity => repelling[0] += count().unwrap_or(0),
                Counted::ExistingAntiAffinity => {
                    repelling[1] += count().unwrap_or(0);
                    is_skipped &= counts.total() == 0;
                }
                Counted::Weights => {}
            }
        }
        if is_skipped {
            // PreFilter has turned the plugin off, so not even a nominated pod's terms are read.
            Ok(())
        } else if is_unlabelled || (is_alone && !(matching == 0 && self.matches_itself)) {
            Err(Refusal::unresolvable(literal!("node(s) didn't match pod affinity rules")))
        } else if repelling[0] > 0 {
            Err(Refusal::unschedulable(literal!("node(s) didn't match pod anti-affinity rules")))
        } else if repelling[1] > 0 {
            Err(Refusal::unschedulable(literal!("node(s) didn't satisfy existing pods anti-affinity rules")))
        } else {
            Ok(())
        }
    }

    fn lowest_priority_read(&self) -> i32 {
        self.lowest_priority
    }

    fn scores(&self) -> bool {
        self.counts.iter().any(|(counted, ..)| *counted == Counted::Weights)
    }

    #[inline]
    fn score(&self, node: &NodeInfo) -> i64 {
        let weights = self.counts.iter().filter(|(counted, ..)| *counted == Counted::Weights);
        weights.fold(0, |sum, (.., counts)| sum + counts.at(node.view, node.row).unwrap_or(0))
    }

    fn normalize(&self, scores: &mut [i64]) {
        let (low, high) = scores.iter().fold((i64::MAX, i64::MIN), |(low, high), raw| (low.min(*raw), high.max(*raw)));
        scores.iter_mut().for_each(|raw| *raw = normalized(*raw, low, high));
    }

    #[inline]
    fn follow(&mut self, view: View, change: &Change, changed: &mut Vec<usize>) -> bool {
        let Change::Moved(moved) = change else { return change.object::<Namespace>().is_none() };
        let opened = self.counts.len();
        if self.turn_to(view, &moved.template) {
            self.count_latest(view, view.table.row_stamped(moved.node, moved.stamp), moved.sign, changed);
        }
        self.counts.len() == opened
    }

    fn pods_read(&self) -> usize {
        self.pods_read
    }

    fn wakes_on(&Incoming { pod, .. }: &Incoming, events: &mut Events) {
        let rules = pod.rules();
        for (terms, list) in [(&rules.pod_affinity, &mut events.pods), (&rules.pod_anti_affinity, &mut events.leavers)]
        {
            let selections = terms.required.iter().filter_map(|term| selection(&pod.template, term));
            list.extend(selections.map(|(namespace, selector)| (namespace.cloned(), selector.clone())));
        }
        events.repellers = true;
        events.nodes.push(|node| node.before.is_some() && node.after.is_some() && !node.keeps(|node| &node.labels));
        events.object::<Namespace>();
    }

    fn footprint(&Incoming { snapshot, pod, .. }: &Incoming, footprint: &mut Footprint) {
        let mut by_host = pod.rules().pod_anti_affinity.required.iter().filter(|it| it.topology_key == names::HOSTNAME);
        footprint.is_one_per_node |= by_host.any(|term| seeks(snapshot, &pod.template, term, &pod.template));
    }

    fn partition(&self, view: View, partition: &mut Partition) {
        self.counts.iter().for_each(|(.., counts)| counts.partition(view, partition));
    }

    fn generation(&self) -> Option<u64> {
        Some(self.generation)
    }

    #[inline]
    fn signature(&self, view: View, row: usize, signature: &mut Signature) {
        self.counts.iter().for_each(|(.., counts)| signature.push(counts.signature(view, row)));
    }

    fn counters<'a>(&'a mut self, view: View<'a>, template: &Arc<PodTemplate>, counters: &mut Counters<'a>) -> usize {
        self.turn_to(view, template);
        for (at, (.., counts)) in self.counts.iter().enumerate() {
            let step = self.latest.1.iter().filter(|(own, _)| *own == at).map(|(_, amount)| amount).sum();
            counters.push(Counter::new(view, counts, step, None));
        }
        usize::MAX
    }

    #[inline]
    fn keep_tallied(&self, tallies: &[Tally], mut classes: ClassSet) -> ClassSet {
        let (mut accompanied, mut matching) = (classes, 0);
        for ((counted, ..), tally) in self.counts.iter().zip(tallies) {
            match counted {
                Counted::Affinity => {
                    (classes, accompanied) = (classes & tally.labelled, accompanied & tally.above_zero);
                    matching += tally.total;
                }
                Counted::AntiAffinity | Counted::ExistingAntiAffinity => classes &= !tally.above_zero,
                Counted::Weights => {}
            }
        }
        if matching == 0 && self.matches_itself { classes } else { classes & accompanied }
    }

    #[inline]
    fn score_tallied(&self, tallies: &[Tally], feasible: ClassSet, _: &Sizes, weight: i64, sums: &mut ClassSums) {
        let weights = self.counts.iter().zip(tallies).filter(|((counted, ..), _)| *counted == Counted::Weights);
        let raw = |class: usize| weights.clone().map(|(_, tally)| tally.counts[class]).sum();
        sums.add(feasible, raw, |raw, low, high| weight * normalized(raw, low, high));
    }
}

impl InterPodAffinity {
    #[inline]
    fn has_required_terms(&self) -> bool {
        let rules = &self.pod.spec.rules;
        !(rules.pod_affinity.required.is_empty() && rules.pod_anti_affinity.required.is_empty())
    }

    /// Makes the template the one that moved last, and says whether its pods count.
    #[inline]
    fn turn_to(&mut self, view: View, template: &Arc<PodTemplate>) -> bool {
        if !Arc::ptr_eq(&self.latest.0, template) {
            self.latest = (template.clone(), self.additions(view, template));
        }
        !self.latest.1.is_empty()
    }

    /// For a pod of that template.
    #[inline(always)]
    fn count_latest(&mut self, view: View, row: usize, sign: i8, changed: &mut Vec<usize>) {
        self.pods_read = self.pods_read.saturating_add_signed(sign.into());
        for (at, amount) in &self.latest.1 {
            let (counted, _, counts) = &mut self.counts[*at];
            let (topology, had_none) = (counts.topology(view), counts.total() == 0);
            let Some(domain) = topology.domain_of(row) else { continue };
            counts.add(domain, amount * i64::from(sign));
            // Of the totals, a verdict reads only whether each is zero.
            let is_news = *counted != Counted::Weights && had_none != (counts.total() == 0);
            self.generation += u64::from(is_news || counts.is_large(domain));
            if !counts.is_large(domain) {
                topology.neighbours(domain, row, changed);
            }
        }
    }

    /// Reports what `other` adds under each key, in the domains of its node.
    fn count(&self, snapshot: &Snapshot, other: &PodTemplate, mut add: impl FnMut(Counted, &Text, i64)) {
        let (pod, own, theirs) = (&self.pod, &self.pod.spec.rules, &other.spec.rules);
        let we_seek = |term: &PodTerm| seeks(snapshot, pod, term, other);
        let they_seek = |term: &PodTerm| reaches(snapshot, other, term, &pod.namespace) && term.selects(&pod.labels);
        if self.filters {
            if own.pod_affinity.required.iter().all(we_seek) {
                own.pod_affinity.required.iter().for_each(|term| add(Counted::Affinity, &term.topology_key, 1));
            }
            for term in own.pod_anti_affinity.required.iter().filter(|term| we_seek(term)) {
                add(Counted::AntiAffinity, &term.topology_key, 1);
            }
            for term in theirs.pod_anti_affinity.required.iter().filter(|term| they_seek(term)) {
                add(Counted::ExistingAntiAffinity, &term.topology_key, 1);
            }
        }
        if let Some([hard, soft]) = self.weights {
            let soft = |(term, weight)| (term, weight * soft);
            let hard = theirs.pod_affinity.required.iter().map(|term| (term, hard));
            let theirs = hard.chain(preferred(theirs).map(soft)).filter(|(term, _)| they_seek(term));
            for (term, weight) in theirs.chain(preferred(own).map(soft).filter(|(term, _)| we_seek(term))) {
                add(Counted::Weights, &term.topology_key, weight);
            }
        }
    }

    /// The same by position in `counts`, which grows by what it lacks.
    fn additions(&mut self, view: View, other: &Arc<PodTemplate>) -> Additions {
        if [&self.pod, other].iter().all(|it| it.spec.rules.pod_terms().next().is_none()) {
            return Additions::new();
        }
        let mut found = SmallVec::<[_; 4]>::new();
        self.count(view.snapshot, other, |counted, key, amount| found.push((counted, key.clone(), amount)));
        if found.iter().any(|(counted, ..)| *counted != Counted::Weights) {
            self.lowest_priority = self.lowest_priority.min(other.priority());
        }
        found.into_iter().map(|(counted, key, amount)| (self.open(view, counted, &key), amount)).collect()
    }

    /// What the pods that would leave a node or come to it do to each count of affinity, and to the two sums of
    /// anti-affinity.
    fn count_differences(&self, node: &NodeInfo, affinity: &mut [i64], repelling: &mut [i64; 2]) {
        for (other, sign) in node.differences() {
            self.count(node.view.snapshot, &other.template, |counted, key, _| match counted {
                _ if node.node().labels.get(key).is_none() => {}
                Counted::Affinity => self.position(counted, key).into_iter().for_each(|at| affinity[at] += sign),
                Counted::AntiAffinity => repelling[0] += sign,
                Counted::ExistingAntiAffinity => repelling[1] += sign,
                Counted::Weights => {}
            });
        }
    }

    fn position(&self, counted: Counted, key: &Text) -> Option<usize> {
        self.counts.iter().position(|held| held.0 == counted && held.1 == *key)
    }

    fn open(&mut self, view: View, counted: Counted, key: &Text) -> usize {
        self.position(counted, key).unwrap_or_else(|| {
            self.counts.push((counted, key.clone(), DomainCounts::new(view, view.table.topology_id(key))));
            self.counts.len() - 1
        })
    }
}

#[inline(always)]
fn normalized(raw: i64, low: i64, high: i64) -> i64 {
    if raw == low { 0 } else { (100.0 * ((raw - low) as f64 / (high - low) as f64)) as i64 }
}

/// A term's selector, with its namespace unless it may look into several.
fn selection<'a>(pod: &'a PodTemplate, term: &'a PodTerm) -> Option<(Option<&'a Text>, &'a Selector)> {
    Some(((!term.names_namespaces()).then_some(&pod.namespace), term.selector.as_ref()?))
}

/// With their signed weights.
fn preferred(rules: &PodRules) -> impl Iterator<Item = (&PodTerm, i64)> {
    let drawn = rules.pod_affinity.preferred.iter().map(|it| (&it.term, i64::from(it.weight)));
    drawn.chain(rules.pod_anti_affinity.preferred.iter().map(|it| (&it.term, -i64::from(it.weight))))
}

/// Whether a term of the incoming pod matches `other`. Here alone, and not in every version, a namespace selector that
/// would match a namespace with no labels takes in every namespace.
fn seeks(snapshot: &Snapshot, pod: &PodTemplate, term: &PodTerm, other: &PodTemplate) -> bool {
    let takes_all = || {
        snapshot.switches().negative_namespace_selector_takes_all
            && term.namespace_selector.as_ref().is_some_and(|selector| selector.matches(&Labels::default()))
    };
    (takes_all() || reaches(snapshot, pod, term, &other.namespace)) && term.selects(&other.labels)
}

/// Whether a term of `holder` looks into `namespace`.
fn reaches(snapshot: &Snapshot, holder: &PodTemplate, term: &PodTerm, namespace: &Text) -> bool {
    match &term.namespace_selector {
        _ if term.namespaces.contains(namespace) => true,
        None => term.namespaces.is_empty() && holder.namespace == *namespace,
        Some(selector) => match snapshot.find::<Namespace>("", namespace) {
            Some(known) => selector.matches(&known.labels),
            None => selector.matches(&Labels::from_iter([(names::NAMESPACE_NAME, namespace.clone())])),
        },
    }
}

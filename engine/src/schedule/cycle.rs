//! One pod's scheduling cycle: its verdict on a node, its choice among them all, and why there is none.

use std::collections::BTreeMap;

use smallvec::SmallVec;

use super::batch::Batch;
use super::candidates::{Candidates, Rules};
use super::draw::Draw;
use super::eligible::EligibleNodes;
use super::framework::{Keys, Prepared, States};
use super::leaders::Scored;
use super::rankings::Rankings;
use super::run::Run;
use super::tenants::Tenants;
use super::usage_scores::UsageScores;
use crate::cluster::{Demand, PodId, View};
use crate::kernels::Bits;
use crate::model::{Pod, PreemptionPolicy, Text};
use crate::rules::{NodeInfo, Part, Refusal, Reservation, RuleId, Scope, Verdict};

pub const NEVER_PREEMPTS: &str = "not eligible due to preemptionPolicy=Never.";
pub const NOT_HELPFUL: Text = arcstr::literal!("Preemption is not helpful for scheduling");

pub struct Cycle<'a> {
    pub view: View<'a>,
    pub pod: &'a Pod,
    pub eligible: &'a EligibleNodes,
    pub run: &'a mut Run,
    pub tenants: &'a mut Tenants,
    pub rankings: &'a mut Rankings,
    late_rows_scored: &'a mut usize,
    pub draw: Option<Draw>,
    /// The pending pods that are promised room before this one, by row.
    nominees: Option<BTreeMap<usize, Vec<PodId>>>,
    /// The only nodes that are filtered at all, and the rule that says so.
    node_names: Option<(RuleId, &'a [Text])>,
}

/// What the filters make of every row.
pub struct Diagnosis {
    pub reasons: Reasons,
    /// The rows where preemption might help.
    pub resolvable: Bits,
}

/// How many nodes gave each reason. A node with several counts for each.
#[derive(Default)]
pub struct Reasons(BTreeMap<Text, usize>);

impl Reasons {
    pub fn add(&mut self, refusal: Refusal, nodes: usize) {
        refusal.reasons.into_iter().for_each(|reason| *self.0.entry(reason).or_default() += nodes);
    }

    pub fn sentence(&self, nodes: usize) -> Text {
        let mut parts: Vec<_> = self.0.iter().map(|(reason, count)| format!("{count} {reason}")).collect();
        parts.sort_unstable();
        arcstr::format!("0/{nodes} nodes are available: {}.", parts.join(", "))
    }
}

impl<'a> Cycle<'a> {
    #[inline]
    pub fn new(
        view: View<'a>,
        pod: &'a Pod,
        eligible: &'a EligibleNodes,
        run: &'a mut Run,
        (tenants, rankings): (&'a mut Tenants, &'a mut Rankings),
        late_rows_scored: &'a mut usize,
        seed: Option<u64>,
    ) -> Self {
        let mut nominees = None::<BTreeMap<_, Vec<_>>>;
        for (id, other) in view.snapshot.nominated().iter().map(|id| (*id, view.snapshot.pod(*id))) {
            if other.priority() >= pod.priority()
                && (&other.name, other.namespace()) != (&pod.name, pod.namespace())
                && let Some(row) = other.status.nominated_node.as_ref().and_then(|name| view.row_named(name))
            {
                nominees.get_or_insert_default().entry(row).or_default().push(id);
            }
        }
        Self {
            view,
            pod,
            eligible,
            run,
            tenants,
            rankings,
            late_rows_scored,
            draw: seed.map(|seed| Draw::new(seed, pod)),
            nominees,
            node_names: eligible.node_names(pod),
        }
    }

    #[inline]
    pub fn states(&self) -> [&States; 4] {
        [&self.eligible.states, &self.run.usage, &self.run.cluster, &self.run.topology]
    }

    /// The first PreFilter's reason to refuse every node.
    #[inline]
    pub fn rejection(&self) -> Option<&Text> {
        let rejections = self.states().into_iter().flat_map(|states| &states.rejections);
        rejections.min_by_key(|(step, _)| step.pre_filter).map(|(_, reason)| reason)
    }

    pub fn promised_rows(&self) -> impl Iterator<Item = usize> {
        self.nominees.iter().flat_map(BTreeMap::keys).copied()
    }

    #[inline]
    pub fn nominated_row(&self) -> Option<usize> {
        self.view.row_named(self.pod.status.nominated_node.as_ref()?)
    }

    /// In the profile's order.
    pub fn filters(&self) -> SmallVec<[&Prepared; 12]> {
        let mut filters: SmallVec<_> = self.states().into_iter().flat_map(States::filters).collect();
        filters.sort_by_key(|it: &&Prepared| it.step.filter);
        filters
    }
}

/// One node.
impl Cycle<'_> {
    /// The first filter that fails decides.
    pub fn verdict(&self, node: &NodeInfo) -> Verdict {
        if let Some((rule, _)) = self.node_names.filter(|(_, names)| !names.contains(&node.node().name)) {
            return Err(not_named(rule));
        }
        let filters = self.filters();
        self.with_and_without_nominees(node, |node| filters.iter().try_for_each(|it| it.state.check(node)))
    }

    /// The same with no reason, for an eligible row.
    pub fn passes(&self, node: &NodeInfo) -> bool {
        let pass = |node: &NodeInfo| self.states()[1..].iter().all(|states| states.pass(node));
        self.with_and_without_nominees(node, |node| pass(node).then_some(()).ok_or(())).is_ok()
    }

    pub fn fits(&self, row: usize) -> bool {
        self.eligible.admits(self.view, self.pod, row)
            && self.rejection().is_none()
            && self.passes(&NodeInfo::new(self.view, row))
    }

    /// A node must pass both with the pods that are nominated to it and without them.
    fn with_and_without_nominees<E>(
        &self,
        node: &NodeInfo,
        check: impl Fn(&NodeInfo) -> Result<(), E>,
    ) -> Result<(), E> {
        if let Some(added) = self.nominees.as_ref().and_then(|all| all.get(&node.row)) {
            let mut usage = node.usage().clone();
            let snapshot = self.view.snapshot;
            added.iter().for_each(|pod| usage.shift(&Demand::of(snapshot.pod(*pod).spec(), snapshot.switches()), 1));
            check(&NodeInfo { usage: Some(&usage), added, ..*node })?;
        }
        check(node)
    }
}

/// All nodes.
impl Cycle<'_> {
    /// The candidates among the rows that are `offered`, filtered, and how many of them are feasible.
    #[inline]
    pub fn candidates(&mut self, offered: Option<Bits>) -> (&mut Candidates, Rules<'_>, usize) {
        let restriction = if self.is_plain() { offered } else { Some(self.restriction(offered)) };
        let (candidates, rules, was_rebuilt) = self.run.candidates(self.view, self.eligible, restriction);
        *self.late_rows_scored += if was_rebuilt { self.view.table.late_rows().len() } else { 0 };
        candidates.filter(&rules);
        let feasible = candidates.feasible_count();
        (candidates, rules, feasible)
    }

    /// The feasible rows among those `offered`, for a caller who wants no score.
    pub fn feasible(&mut self, offered: Option<Bits>) -> Bits {
        let view = self.view;
        if !(self.run.has_sizes_in_turn() && self.is_plain()) {
            return self.candidates(offered).0.feasible(view);
        }
        let mut rows = offered.map_or_else(|| self.eligible.rows.clone(), |rows| rows.and(&self.eligible.rows));
        UsageScores::keep_passing(view, &self.run.usage, &mut rows);
        rows
    }

    /// Whether all that decides it is kept from one cycle to the next.
    #[inline]
    fn is_plain(&self) -> bool {
        self.run.cluster.is_empty()
            && self.nominees.is_none()
            && self.node_names.is_none()
            && self.states().iter().all(|it| it.rejections.is_empty())
    }

    /// Whether the rules that are kept choose for the pod as they would for any replica, and binding it writes no more.
    pub fn is_anonymous(&self) -> bool {
        self.is_plain() && self.draw.is_none() && self.eligible.score_error.is_none()
    }

    /// The rows that are open to it, if the rules would say the same to a pod with another ordinal and new claims.
    pub fn rows_for_any_ordinal(&self) -> Option<Bits> {
        let is_usual = self.nominees.is_none()
            && self.node_names.is_none()
            && self.draw.is_none()
            && self.rejection().is_none()
            && self.eligible.score_error.is_none()
            && self.run.cluster.prepared.iter().all(|it| it.step.rule.allows_batches() && !it.scores);
        let plain =
            is_usual.then(|| Pod { template: self.pod.template.without_ordinal().into(), ..self.pod.clone() })?;
        let framework = &self.eligible.framework;
        let kept = framework.all_steps().filter(|step| step.rule.scope() != Scope::Cluster);
        Keys(kept, &framework.incoming(self.view.snapshot, self.pod))
            .are_those_of(&plain)
            .then(|| self.restriction(None))
    }

    /// Whether it takes only the node that the pod is pinned to, as it stands, to decide for any pod of its template.
    pub fn goes_by_pin(&self) -> bool {
        let is_alone = self.run.cluster.is_empty()
            && self.run.topology.filters().next().is_none()
            && self.view.snapshot.nominated().is_empty();
        is_alone && self.run.ignores_pin() && self.run.allows_batches() && self.rejection().is_none()
    }

    /// Gives each of those its node, for as long as it fits there.
    pub fn choose_pinned(&self, batch: &mut Batch) {
        while !batch.is_done() {
            let Some((_, [name])) = self.eligible.node_names(self.view.snapshot.pod(batch.next())) else { return };
            let is_open = |row: &usize| self.eligible.rows.has(*row) && batch.unwritten(*row).count == 0;
            match self
                .view
                .row_named(name)
                .filter(|row| is_open(row) && self.run.usage.pass(&NodeInfo::new(self.view, *row)))
            {
                Some(row) => batch.take(self.view, row),
                None => return,
            }
        }
    }

    /// Applies what is not kept from one cycle to the next.
    fn restriction(&self, offered: Option<Bits>) -> Bits {
        let (view, mut rows) = (self.view, self.eligible.rows.clone());
        offered.iter().chain(&self.named_rows()).for_each(|only| rows &= only);
        if self.rejection().is_some() {
            rows.clear();
        }
        self.run.cluster.filters().for_each(|it| it.keep_passing(view, &mut rows));
        self.promised_rows().filter(|row| !self.fits(*row)).for_each(|row| rows.set(row, false));
        rows
    }

    fn named_rows(&self) -> Option<Bits> {
        self.node_names.map(|(_, names)| self.view.rows(names.iter().filter_map(|name| self.view.row_named(name))))
    }

    /// The row that kube-scheduler would choose among those `offered`, with an `extra` score for each node id.
    #[inline]
    pub fn choose(&mut self, offered: Option<Bits>, extra: Option<&[i32]>) -> Option<usize> {
        let (view, draw, is_unscorable) = (self.view, self.draw, self.eligible.score_error.is_some());
        let is_open = |row: &usize| offered.as_ref().is_none_or(|rows| rows.has(*row)) && self.fits(*row);
        if let Some(row) = self.nominated_row().filter(is_open) {
            return Some(row);
        }
        if !self.run.cluster.is_empty() && self.filter_error(offered.as_ref()).is_some() {
            return None;
        }
        if let Some((_, [name])) = self.node_names {
            return view.row_named(name).filter(is_open);
        }
        if (extra.is_some() && draw.is_some()) || self.run.cluster.scorers().next().is_some() {
            return self.choose_by_totals(offered, extra);
        }
        let (candidates, mut rules, feasible) = self.candidates(offered);
        (feasible == 1 || !is_unscorable).then_some(())?;
        let best = match extra {
            Some(extra) => candidates.best_with(&mut rules, extra)?,
            None => candidates.best(&mut rules)?,
        };
        draw.map_or(Some(best.row), |draw| draw.among(view, &candidates.ties(&rules, best.score)))
    }

    /// Scores that are not kept have to be added row by row.
    fn choose_by_totals(&mut self, offered: Option<Bits>, extra: Option<&[i32]>) -> Option<usize> {
        let (view, mut best, mut tied) = (self.view, i64::MIN, Vec::new());
        let feasible = self.each_total(offered, |row, total| {
            let total = total + extra.map_or(0, |scores| i64::from(scores[view.table.id(row).index()]));
            if total > best {
                best = total;
                tied.clear();
            }
            tied.extend((total == best).then_some(row));
        });
        match self.draw {
            _ if feasible > 1 && self.eligible.score_error.is_some() => None,
            Some(draw) => draw.among(view, &view.rows(tied)),
            None => tied.into_iter().max_by_key(|row| Scored::new(view, *row, best)),
        }
    }

    /// Reports the total of each feasible row among those `offered`, in no order, and returns how many there are.
    #[inline]
    pub fn each_total(&mut self, offered: Option<Bits>, mut report: impl FnMut(usize, i64)) -> usize {
        let (view, mut more) = (self.view, Vec::new());
        if self.run.cluster.scorers().next().is_some() {
            let rows = self.candidates(offered.clone()).0.feasible(view);
            more.resize(view.table.len(), 0);
            for it in self.run.cluster.prepared.iter_mut().filter(|it| it.scores) {
                rows.iter().zip(scores_anew(view, it, &rows)).for_each(|(row, score)| more[row] += score);
            }
        }
        let (candidates, mut rules, feasible) = self.candidates(offered);
        match more.is_empty() {
            true => candidates.each_total(&mut rules, report),
            false => candidates.each_total(&mut rules, |row, total| report(row, total + more[row])),
        }
        feasible
    }

    /// The same into a column by row. Returns the feasible rows, and leaves the others' totals as they were.
    pub fn write_totals(&mut self, offered: Option<Bits>, totals: &mut [f64]) -> Bits {
        let view = self.view;
        if self.run.cluster.scorers().next().is_some() {
            self.each_total(offered.clone(), |row, total| totals[row] = total as f64);
            return self.candidates(offered).0.feasible(view);
        }
        let (candidates, mut rules, _) = self.candidates(offered);
        candidates.write_totals(&mut rules, totals);
        candidates.feasible(view)
    }

    /// Runs each filter over the rows that the earlier ones left.
    pub fn diagnose(&self) -> Diagnosis {
        let (view, mut left) = (self.view, self.view.table.present().clone());
        let mut diagnosis = Diagnosis { reasons: Reasons::default(), resolvable: view.no_rows() };
        let mut note = |part: &Part, verdict: Verdict, left: &mut Bits| {
            let Err(refusal) = verdict else { return };
            part.mark(left, false);
            part.mark(&mut diagnosis.resolvable, !refusal.is_unresolvable);
            diagnosis.reasons.add(refusal, part.size());
        };
        if let Some(((rule, _), others)) = self.node_names.zip(self.named_rows().map(|named| left.without(&named)))
            && let Some(example) = others.first()
        {
            let mut refusal = not_named(rule);
            refusal.reasons.retain(|_| view.snapshot.switches().counts_unnamed_nodes);
            note(&Part { example, rows: Some(others) }, Err(refusal), &mut left);
        }
        for row in Vec::from_iter(self.promised_rows().filter(|row| left.has(*row))) {
            note(&Part { example: row, rows: None }, self.verdict(&NodeInfo::new(view, row)), &mut left);
        }
        for it in self.filters() {
            if it.step.rule.scope() == Scope::Node {
                for (part, refusal) in self.eligible.refused_by(view, it.step.rule) {
                    part.among(&left).into_iter().for_each(|part| note(&part, Err(refusal.clone()), &mut left));
                }
                continue;
            }
            if left.is_empty() {
                break;
            }
            for part in it.partition(view, &left).into_parts() {
                note(&part, it.state.check(&NodeInfo::new(view, part.example)), &mut left);
            }
        }
        diagnosis
    }

    /// kube-scheduler's sentence for a pod that has no node.
    pub fn refusal(&mut self) -> Text {
        let nodes = self.view.snapshot.node_count();
        if nodes == 0 {
            return arcstr::literal!("no nodes available to schedule pods");
        }
        if let Some(rejection) = self.rejection() {
            return arcstr::format!("0/{nodes} nodes are available: {rejection}.");
        }
        self.error().unwrap_or_else(|| match self.diagnose().reasons {
            reasons if reasons.0.is_empty() => self.refusal_without_reasons(nodes),
            reasons => reasons.sentence(nodes),
        })
    }

    /// Where no node is counted, kube-scheduler's sentence goes straight on to what preemption says.
    fn refusal_without_reasons(&self, nodes: usize) -> Text {
        let opening = format!("0/{nodes} nodes are available:");
        match (self.eligible.framework.profile.preempts, self.pod.rules().preemption_policy.unwrap_or_default()) {
            (false, _) => opening.into(),
            (true, PreemptionPolicy::Never) => arcstr::format!("{opening} preemption: {NEVER_PREEMPTS}"),
            (true, _) => arcstr::format!("{opening} preemption: {opening} {nodes} {NOT_HELPFUL}."),
        }
    }

    /// What ends the cycle although some node may fit.
    pub fn error(&mut self) -> Option<Text> {
        self.filter_error(None).or_else(|| self.score_error())
    }

    fn score_error(&mut self) -> Option<Text> {
        self.eligible.score_error.clone().filter(|_| self.candidates(None).2 > 1)
    }
}

/// Errors, and what rules do for a pod that fits nowhere.
impl Cycle<'_> {
    /// The error of the first node, among those `offered`, that gets as far as a rule which fails on it.
    #[inline]
    pub fn filter_error(&self, offered: Option<&Bits>) -> Option<Text> {
        self.run.cluster.filters().find_map(|it| {
            let rows = it.state.errors().filter(|_| self.rejection().is_none())?.and(&self.eligible.rows);
            let mut rows = self.view.table.in_name_order(&rows).into_iter();
            rows.find_map(|row| offered.is_none_or(|rows| rows.has(row)).then(|| self.reason_of(it, row))?)
        })
    }

    /// What a rule writes to give a pod that fits nowhere another chance.
    pub fn post_filter(&self) -> Option<Reservation> {
        let mut rules = self.run.cluster.filters();
        let found = rules.find_map(|it| it.state.post_filter(self.view, &|row| self.reason_of(it, row).is_some()));
        found.filter(|_| self.rejection().is_none() && self.filter_error(None).is_none())
    }

    /// If this rule is the first to refuse the row.
    fn reason_of(&self, rule: &Prepared, row: usize) -> Option<Text> {
        let node = NodeInfo::new(self.view, row);
        let refusal = self.verdict(&node).err()?;
        (rule.state.check(&node).err()? == refusal).then(|| refusal.reasons.into_iter().next())?
    }
}

fn not_named(rule: RuleId) -> Refusal {
    Refusal::unresolvable(arcstr::format!("node(s) didn't satisfy plugin(s) [{}]", rule.name()))
}

/// A rule's weighted score for each of the feasible `rows`, by its single-node form alone.
pub fn scores_of(view: View, rule: &Prepared, rows: &Bits) -> Vec<i64> {
    let mut scores = Vec::from_iter(rows.iter().map(|row| rule.state.score(&NodeInfo::new(view, row))));
    rule.state.normalize(&mut scores);
    scores.into_iter().map(|score| score * rule.step.weight).collect()
}

/// The same after PreScore.
pub fn scores_anew(view: View, rule: &mut Prepared, rows: &Bits) -> Vec<i64> {
    rule.state.pre_score(view, &|| rows.clone());
    scores_of(view, rule, rows)
}

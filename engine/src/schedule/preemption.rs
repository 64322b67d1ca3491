//! DefaultPreemption.
//!
//! Finding a node's victims takes a filter run for each of its pods. So nodes are tried in the order of a cheap lower
//! bound on the harm of preempting there, and only while that beats the best so far.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use arcstr::literal;

use super::cycle::{Cycle, NEVER_PREEMPTS, NOT_HELPFUL, Reasons};
use super::framework::Prepared;
use super::harm::{Candidate, Harm, Needed, harm_for_room, least_harm, reprieves, victims_for_room};
use super::tenants::Tenant;
use crate::cluster::{Demand, NodeId, PodId, Usage};
use crate::kernels::Bits;
use crate::model::{PreemptionPolicy, Text};
use crate::rules::{NodeInfo, Refusal, Scope};

const MAIN: [&str; 3] = ["cpu", "memory", "pods"];

/// The pods whose removal makes room on a node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Preemption {
    pub node: NodeId,
    /// Most important first.
    pub victims: Vec<PodId>,
}

impl Cycle<'_> {
    /// Why no victims are looked for, if they are not. The text is empty where kube-scheduler says nothing.
    pub fn ineligibility(&mut self) -> Option<&'static str> {
        let snapshot = self.view.snapshot;
        let is_leaving = |id: &PodId| {
            let other = snapshot.pod(*id);
            other.status.terminating && other.status.preempted && other.priority() < self.pod.priority()
        };
        let awaits_victims = |row: usize| {
            self.verdict(&NodeInfo::new(self.view, row)).is_err_and(|refusal| !refusal.is_unresolvable)
                && snapshot.pods_on(self.view.table.id(row)).iter().any(is_leaving)
        };
        if !self.eligible.framework.profile.preempts || self.rejection().is_some() {
            Some("")
        } else if self.pod.rules().preemption_policy == Some(PreemptionPolicy::Never) {
            Some(NEVER_PREEMPTS)
        } else if self.nominated_row().is_some_and(awaits_victims) {
            Some("not eligible due to a terminating pod on the nominated node.")
        } else {
            self.error().map(|_| "")
        }
    }

    /// The least harmful way to make room on one of the rows `offered`, for a pod that is eligible and fits on none.
    pub fn preemption(&mut self, offered: Option<&Bits>) -> Option<Preemption> {
        if self.view.snapshot.lowest_priority()? >= self.pod.priority() {
            return None;
        }
        let (view, mut resolvable) = (self.view, self.diagnose().resolvable);
        offered.into_iter().for_each(|rows| resolvable &= rows);
        let footprint = self.eligible.framework.footprint(view.snapshot, self.pod);
        let needed = MAIN.map(|resource| footprint.get(resource));
        let priority = self.pod.priority();
        let (mut for_room, stays_so) = self.refused_for_room(&mut resolvable);
        if footprint.resources.iter().any(|(name, _)| !MAIN.contains(&name.as_str())) {
            for_room.clear();
        }
        // A kept ranking has every row, and knows nothing of this pod's draw.
        let is_worth_ranking = self.draw.is_none() && resolvable.count() > view.table.len() / 8;
        let mut unranked = resolvable.without(&for_room);
        let is_mostly_room = unranked.count() <= view.table.len() / 32;
        let mut ranking =
            is_worth_ranking.then(|| self.rankings.take(view, self.tenants, (priority, needed), is_mostly_room));
        match &ranking {
            Some(ranking) if ranking.is_exact() => {}
            Some(_) => unranked.clear(),
            None => unranked.clone_from(&resolvable),
        }
        resolvable -= &unranked;
        let mut bounds: BinaryHeap<_> = unranked.iter().filter_map(|row| self.bound(row, needed, &for_room)).collect();
        let mut best = None::<(Candidate, Vec<PodId>)>;
        loop {
            let limit = best.as_ref().map(|(best, _)| *best);
            let leads = |it: &Candidate, bounds: &BinaryHeap<Reverse<Candidate>>| {
                limit.iter().chain(bounds.peek().map(|it| &it.0)).all(|other| it < other)
            };
            while let Some(row) =
                ranking.as_mut().and_then(|it| self.rankings.next_if(view, self.tenants, it, |it| leads(it, &bounds)))
            {
                bounds.extend(resolvable.has(row).then(|| self.bound(row, needed, &for_room)).flatten());
            }
            let Some(Reverse(bound)) = bounds.pop().filter(|it| limit.is_none_or(|limit| it.0 < limit)) else { break };
            let row = bound.row as usize;
            let by_size = || victims_for_room(view, row, self.tenants.below(row, priority), (priority, needed));
            let found = match stays_so && for_room.has(row) {
                true => by_size().and_then(|victims| self.weighed(victims.collect())),
                false => self.victims(row).ok(),
            };
            if let Some((harm, victims)) = found
                && limit.is_none_or(|limit| Candidate { harm, ..bound } < limit)
            {
                best = Some((Candidate { harm, ..bound }, victims));
            }
        }
        ranking.into_iter().for_each(|ranking| self.rankings.give_back(ranking));
        best.map(|(chosen, victims)| Preemption { node: view.table.id(chosen.row as usize), victims })
    }

    /// Each of `rows` where evictions would make room for a pod that is eligible, the least harmful first.
    pub fn preemptions(&mut self, rows: Option<Bits>) -> Vec<Preemption> {
        let (view, mut resolvable) = (self.view, self.diagnose().resolvable);
        rows.iter().for_each(|rows| resolvable &= rows);
        resolvable.iter().for_each(|row| self.tenants.load(view, row));
        let mut found = Vec::from_iter(resolvable.iter().filter_map(|row| Some((self.victims(row).ok()?, row))));
        found.sort_by_key(|((harm, _), row)| (*harm, view.table.rank(*row)));
        found.into_iter().map(|((_, victims), row)| Preemption { node: view.table.id(row), victims }).collect()
    }

    /// The sentence that says why no eviction would help.
    pub fn preemption_refusal(&mut self) -> Text {
        let (view, resolvable, mut reasons) = (self.view, self.diagnose().resolvable, Reasons::default());
        for row in view.table.present().iter() {
            let refusal = if resolvable.has(row) {
                self.tenants.load(view, row);
                self.victims(row).err().unwrap_or_default()
            } else {
                Refusal::unresolvable(NOT_HELPFUL)
            };
            reasons.add(refusal, 1);
        }
        reasons.sentence(view.snapshot.node_count())
    }

    /// Drops from `rows` those that no eviction can help, and returns those that are refused only for want of room.
    /// Says too whether no eviction can make another rule refuse them.
    fn refused_for_room(&self, rows: &mut Bits) -> (Bits, bool) {
        let mut others = self.filters();
        others.retain(|it| !it.step.rule.asks_only_for_room() && it.step.rule.scope() != Scope::Node);
        let is_fixed = |it: &&Prepared| it.state.lowest_priority_read() >= self.pod.priority();
        others.iter().filter(|it| is_fixed(it)).for_each(|it| it.keep_passing(self.view, rows));
        let mut for_room = rows.and(&self.eligible.rows);
        others.iter().filter(|it| !is_fixed(it)).for_each(|it| it.keep_passing(self.view, &mut for_room));
        self.promised_rows().for_each(|row| for_room.set(row, false));
        (for_room, others.iter().all(is_fixed))
    }

    /// The row as it would rank at best for this very pod.
    #[inline]
    fn bound(&mut self, row: usize, needed: Needed, for_room: &Bits) -> Option<Reverse<Candidate>> {
        let (view, priority) = (self.view, self.pod.priority());
        self.tenants.load(view, row);
        let bound = if for_room.has(row) { harm_for_room } else { least_harm };
        let harm = bound(view, row, self.tenants.below(row, priority), (priority, needed))?;
        let lot = (self.draw.map_or(0, |draw| draw.lot_of(&view.table.node(row).name)), view.table.rank(row));
        Some(Reverse(Candidate { harm, lot, row: row as u32 }))
    }

    /// Removes every pod of lower priority, then spares as many as it can.
    fn victims(&self, row: usize) -> Result<(Harm, Vec<PodId>), Refusal> {
        let (snapshot, tenants) = (self.view.snapshot, self.tenants.below(row, self.pod.priority()));
        let none = || Refusal::unresolvable(literal!("No preemption victims found for incoming pod"));
        if tenants.is_empty() {
            return Err(none());
        }
        let demands: Vec<_> =
            tenants.iter().map(|tenant| Demand::of(snapshot.pod(tenant.pod).spec(), snapshot.switches())).collect();
        let (mut usage, mut removed) = (self.view.usage(row).clone(), Vec::from_iter(tenants.iter().map(|it| it.pod)));
        demands.iter().for_each(|demand| usage.shift(demand, -1));
        self.verdict(&self.without(row, &usage, &removed))?;

        let mut victims = Vec::from_iter(reprieves(tenants, self.pod.priority()));
        victims.retain(|(at, tenant)| {
            usage.shift(&demands[*at], 1);
            removed.retain(|pod| *pod != tenant.pod);
            let must_go = !self.passes(&self.without(row, &usage, &removed));
            if must_go {
                usage.shift(&demands[*at], -1);
                removed.push(tenant.pod);
            }
            must_go
        });
        self.weighed(victims).ok_or_else(none)
    }

    /// The harm of evicting the tenants at some positions, and their pods with the most important first.
    fn weighed(&self, mut victims: Vec<(usize, &Tenant)>) -> Option<(Harm, Vec<PodId>)> {
        victims.sort_unstable_by_key(|(at, _)| Reverse(*at));
        let harm = Harm::of(victims.iter().map(|(_, it)| *it), self.pod.priority())?;
        Some((harm, victims.into_iter().map(|(_, tenant)| tenant.pod).collect()))
    }

    fn without<'a>(&'a self, row: usize, usage: &'a Usage, removed: &'a [PodId]) -> NodeInfo<'a> {
        NodeInfo { usage: Some(usage), removed, ..NodeInfo::new(self.view, row) }
    }
}

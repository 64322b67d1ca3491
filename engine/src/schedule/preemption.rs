//! DefaultPreemption.
//!
//! Finding a node's victims takes a filter run for each of its pods. So each node first gets a cheap lower bound on
//! the harm of preempting there, and only nodes whose bound beats the best so far are tried.

use std::cmp::Reverse;

use arcstr::literal;
use smallvec::SmallVec;

use super::cycle::{Cycle, Reasons};
use super::tenants::Tenant;
use crate::cluster::{Demand, NodeId, PodId, Snapshot, Usage};
use crate::model::{Budget, PreemptionPolicy, Text, Timestamp};
use crate::rules::{NodeInfo, Refusal};

/// The pods whose removal makes room on a node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Preemption {
    pub node: NodeId,
    /// Most important first.
    pub victims: Vec<PodId>,
}

/// kube-scheduler's measure of a set of victims, in the order that it compares them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Harm {
    violations: usize,
    highest_priority: i32,
    priority_sum: i64,
    victims: usize,
    earliest_start: Reverse<Timestamp>,
}

/// A priority made positive, so that more victims always add up to more.
fn weight(tenant: &Tenant) -> i64 {
    i64::from(tenant.priority) + (1 << 31)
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
            Some("not eligible due to preemptionPolicy=Never.")
        } else if self.nominated_row().is_some_and(awaits_victims) {
            Some("not eligible due to a terminating pod on the nominated node.")
        } else {
            self.score_error().map(|_| "")
        }
    }

    /// The least harmful way to make room for a pod that is eligible and fits nowhere.
    pub fn preemption(&mut self) -> Option<Preemption> {
        if self.view.snapshot.lowest_priority()? >= self.pod.priority() {
            return None;
        }
        let (view, resolvable) = (self.view, self.diagnose().resolvable);
        let footprint = self.eligible.framework.footprint(view.snapshot, self.pod);
        let needed = ["cpu", "memory", "pods"].map(|resource| footprint.get(resource));
        resolvable.iter().for_each(|row| self.tenants.load(view, row));
        let lot = |row: usize| {
            (self.draw.map_or(0, |draw| draw.lot_of(&view.table.node(row).name)), view.table.rank(row), row)
        };
        let bounds: Vec<_> =
            resolvable.iter().filter_map(|row| Some((self.least_harm(row, needed)?, lot(row)))).collect();
        let mut best = None;
        for bound @ (_, lot) in bounds.iter().min().into_iter().chain(&bounds) {
            if best.as_ref().is_none_or(|(rank, _)| bound < rank)
                && let Ok((harm, victims)) = self.victims(lot.2)
                && best.as_ref().is_none_or(|(rank, _)| (harm, *lot) < *rank)
            {
                best = Some(((harm, *lot), victims));
            }
        }
        best.map(|((_, (.., row)), victims)| Preemption { node: view.table.id(row), victims })
    }

    /// The sentence that says why no eviction would help.
    pub fn preemption_refusal(&mut self) -> Text {
        let (view, resolvable, mut reasons) = (self.view, self.diagnose().resolvable, Reasons::default());
        for row in view.table.present().iter() {
            let refusal = if resolvable.has(row) {
                self.tenants.load(view, row);
                self.victims(row).err().unwrap_or_default()
            } else {
                Refusal::unresolvable(literal!("Preemption is not helpful for scheduling"))
            };
            reasons.add(refusal, 1);
        }
        reasons.sentence(view.snapshot.node_count())
    }

    /// No set of victims on this row does less harm, and `None` means that none makes room.
    ///
    /// If the least important pods up to some one do not free enough, a victim is at least as important as the next.
    /// And there are no fewer victims than the shortfall takes of the row's largest pod.
    #[inline]
    fn least_harm(&self, row: usize, needed: [i64; 3]) -> Option<Harm> {
        let (tenants, load) = (self.tenants.below(row, self.pod.priority()), &self.view.usage(row).load);
        let free = [load.free(0), load.free(1), load.max_pods - load.pods];
        let [cpu, memory, pods] =
            [0, 1, 2].map(|at| if needed[at] > 0 { needed[at].saturating_sub(free[at]) } else { 0 });
        let mut left = [cpu, memory, pods];
        let top = tenants.iter().find(|Tenant { amounts, .. }| {
            left = [left[0].saturating_sub(amounts[0]), left[1].saturating_sub(amounts[1]), left[2] - 1];
            left.iter().all(|short| *short <= 0)
        })?;
        let fewest = |short: i64, at: usize| {
            if short <= top.amounts[at] {
                return 1;
            }
            let rivals = tenants.iter().take_while(|tenant| tenant.priority <= top.priority);
            (short - 1) / rivals.map(|tenant| tenant.amounts[at]).fold(1, i64::max) + 1
        };
        let victims = fewest(cpu, 0).max(fewest(memory, 1)).max(pods);
        Some(Harm {
            violations: 0,
            highest_priority: top.priority,
            priority_sum: weight(top) + (victims - 1) * weight(&tenants[0]),
            victims: victims as usize,
            earliest_start: Reverse(top.start),
        })
    }

    /// Removes every pod of lower priority, then spares as many as it can: first those that a budget protects, and
    /// within each group the more important first.
    fn victims(&self, row: usize) -> Result<(Harm, Vec<PodId>), Refusal> {
        let (snapshot, tenants) = (self.view.snapshot, self.tenants.below(row, self.pod.priority()));
        let none = || Refusal::unresolvable(literal!("No preemption victims found for incoming pod"));
        if tenants.is_empty() {
            return Err(none());
        }
        let demands: Vec<_> = tenants.iter().map(|tenant| Demand::of(snapshot.pod(tenant.pod).spec())).collect();
        let (mut usage, mut removed) = (self.view.usage(row).clone(), Vec::from_iter(tenants.iter().map(|it| it.pod)));
        demands.iter().for_each(|demand| usage.shift(demand, -1));
        self.verdict(&self.without(row, &usage, &removed))?;

        let mut reprieves: Vec<_> = (0..tenants.len()).rev().zip(violating(snapshot, tenants)).collect();
        reprieves.sort_by_key(|(_, is_violating)| !is_violating);
        reprieves.retain(|(at, _)| {
            usage.shift(&demands[*at], 1);
            removed.retain(|pod| *pod != tenants[*at].pod);
            let must_go = !self.passes(&self.without(row, &usage, &removed));
            if must_go {
                usage.shift(&demands[*at], -1);
                removed.push(tenants[*at].pod);
            }
            must_go
        });
        reprieves.sort_unstable_by_key(|(at, _)| Reverse(*at));
        let victims = reprieves.iter().map(|(at, _)| &tenants[*at]);
        let top = victims.clone().next().ok_or_else(none)?;
        let harm = Harm {
            violations: reprieves.iter().filter(|(_, is_violating)| *is_violating).count(),
            highest_priority: top.priority,
            priority_sum: victims.clone().map(weight).sum(),
            victims: reprieves.len(),
            earliest_start: Reverse(top.start),
        };
        Ok((harm, victims.map(|tenant| tenant.pod).collect()))
    }

    fn without<'a>(&'a self, row: usize, usage: &'a Usage, removed: &'a [PodId]) -> NodeInfo<'a> {
        NodeInfo { usage: Some(usage), removed, ..NodeInfo::new(self.view, row) }
    }
}

/// For each pod from the most important down, whether removing it and those before it overdraws one of its budgets.
fn violating<'a>(snapshot: &'a Snapshot, tenants: &'a [Tenant]) -> impl Iterator<Item = bool> {
    let mut spent = SmallVec::<[&Budget; 8]>::new();
    tenants.iter().rev().map(move |tenant| {
        let pod = snapshot.pod(tenant.pod);
        let protects = |budget: &&Budget| {
            budget.selector.as_ref().is_some_and(|selector| !selector.is_empty())
                && !pod.labels().is_empty()
                && !budget.disrupted_pods.iter().any(|name| *name == pod.name.as_str())
        };
        let budgets =
            snapshot.budgets_selecting(pod.namespace(), pod.labels()).map(|budget| &**budget).filter(protects);
        budgets.fold(false, |is_violating, budget| {
            spent.push(budget);
            let taken = spent.iter().filter(|other| std::ptr::eq(**other, budget)).count();
            is_violating || taken as i64 > budget.disruptions_allowed.unwrap_or(0).into()
        })
    })
}

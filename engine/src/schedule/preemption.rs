//! DefaultPreemption.
//!
//! Finding a node's victims takes a filter run for each of its pods. So each node first gets a cheap lower bound on
//! the harm of preempting there, and only nodes whose bound beats the best so far are tried.

use std::cmp::Reverse;

use smallvec::SmallVec;

use super::attempt::{Attempt, Reasons, Trial};
use crate::cluster::{Demand, NodeId, PodId, Snapshot, View};
use crate::model::{Budget, PreemptionPolicy, Request, Text, Timestamp};
use crate::rules::{Reason, Refusal};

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

#[derive(Clone, Copy)]
struct Tenant {
    pod: PodId,
    priority: i32,
    start: Timestamp,
    /// Cpu and memory.
    amounts: [i64; 2],
}

impl Tenant {
    /// Made positive, so that more victims always add up to more.
    fn weight(&self) -> i64 {
        i64::from(self.priority) + (1 << 31)
    }
}

/// Each row's pods, least important first, kept while the row is unchanged.
#[derive(Default)]
pub struct Tenancies(Vec<Option<Box<[Tenant]>>>);

impl Tenancies {
    #[inline]
    pub fn forget(&mut self, row: usize) {
        self.0.get_mut(row).into_iter().for_each(|tenants| *tenants = None);
    }

    fn load(&mut self, view: View, row: usize) {
        self.0.resize(view.table.len(), None);
        self.0[row].get_or_insert_with(|| {
            let snapshot = view.snapshot;
            let tenant = |id: &PodId| {
                let (pod, Request { cpu, memory, .. }) = (snapshot.pod(*id), Request::of(snapshot.pod(*id).spec()));
                let start = pod.status.started.map_or(Timestamp::MAX, |time| time.get());
                Tenant { pod: *id, priority: pod.priority(), start, amounts: [cpu, memory] }
            };
            let mut tenants: Box<[Tenant]> = snapshot.pods_on(view.table.id(row)).iter().map(tenant).collect();
            tenants.sort_unstable_by_key(|it| {
                let pod = snapshot.pod(it.pod);
                (it.priority, Reverse((it.start, pod.namespace(), &pod.name)))
            });
            tenants
        });
    }

    /// Those of a loaded row that a pod of this priority outranks.
    #[inline]
    fn below(&self, row: usize, priority: i32) -> &[Tenant] {
        let tenants = self.0[row].as_deref().unwrap_or_default();
        match tenants.last() {
            Some(last) if last.priority < priority => tenants,
            _ => &tenants[..tenants.partition_point(|tenant| tenant.priority < priority)],
        }
    }
}

impl Attempt<'_> {
    /// Why no victims are looked for, if they are not. The text is empty where kube-scheduler says nothing.
    pub fn ineligibility(&mut self) -> Option<&'static str> {
        let snapshot = self.view.snapshot;
        let is_leaving = |id: &PodId| {
            let other = snapshot.pod(*id);
            other.status.terminating && other.status.preempted && other.priority() < self.pod.priority()
        };
        let awaits_victims = |row: usize| {
            let refusal = self.verdict(row);
            !refusal.passes() && !refusal.hopeless && snapshot.pods_on(self.view.table.id(row)).iter().any(is_leaving)
        };
        if !self.cycle().profile.preempts || self.rejection.is_some() {
            Some("")
        } else if self.pod.rules().preemption_policy == Some(PreemptionPolicy::Never) {
            Some("not eligible due to preemptionPolicy=Never.")
        } else if self.nominated_row().is_some_and(awaits_victims) {
            Some("not eligible due to a terminating pod on the nominated node.")
        } else {
            self.cannot_be_scored().then_some("")
        }
    }

    /// The least harmful way to make room for a pod that is eligible and fits nowhere.
    pub fn preemption(&mut self) -> Option<Preemption> {
        if self.view.snapshot.lowest_priority()? >= self.pod.priority() {
            return None;
        }
        let (view, mendable) = (self.view, self.sift().mendable);
        mendable.iter().for_each(|row| self.tenancies.load(view, row));
        let lot = |row: usize| (self.draw.map_or(0, |draw| draw.lot_of(&view.table.node(row).name)), row);
        let bounds: Vec<_> = mendable.iter().filter_map(|row| Some((self.least_harm(row)?, lot(row)))).collect();
        let mut best = None;
        for bound @ (_, lot) in bounds.iter().min().into_iter().chain(&bounds) {
            if best.as_ref().is_none_or(|(rank, _)| bound < rank)
                && let Ok((harm, victims)) = self.victims(lot.1)
                && best.as_ref().is_none_or(|(rank, _)| (harm, *lot) < *rank)
            {
                best = Some(((harm, *lot), victims));
            }
        }
        best.map(|((_, (_, row)), victims)| Preemption { node: view.table.id(row), victims })
    }

    /// The sentence that says why no eviction would help.
    pub fn preemption_refusal(&mut self) -> Text {
        let (mendable, mut reasons) = (self.sift().mendable, Reasons::new());
        for row in self.view.table.present().iter() {
            let refusal = if mendable.has(row) && !self.verdict(row).hopeless {
                self.tenancies.load(self.view, row);
                self.victims(row).err().unwrap_or_default()
            } else {
                Some(Reason::PreemptionUnhelpful).into()
            };
            refusal.reasons.into_iter().for_each(|reason| *reasons.entry(reason).or_default() += 1);
        }
        self.sentence(&reasons)
    }

    /// No set of victims on this row does less harm, and `None` means that none makes room.
    ///
    /// If the least important pods up to some one do not free enough, a victim is at least as important as the next.
    /// And there are no fewer victims than the shortfall takes of the row's largest pod.
    #[inline]
    fn least_harm(&self, row: usize) -> Option<Harm> {
        let tenants = self.tenancies.below(row, self.pod.priority());
        let [cpu, memory, pods] = self.cycle().needs.shortfall(self.view.usage(row));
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
            priority_sum: top.weight() + (victims - 1) * tenants[0].weight(),
            victims: victims as usize,
            earliest_start: Reverse(top.start),
        })
    }

    /// Removes every pod of lower priority, then spares as many as it can: first those that a budget protects, and
    /// within each group the more important first.
    fn victims(&self, row: usize) -> Result<(Harm, Vec<PodId>), Refusal> {
        let (snapshot, tenants) = (self.view.snapshot, self.tenancies.below(row, self.pod.priority()));
        if tenants.is_empty() {
            return Err(Some(Reason::NoVictims).into());
        }
        let mut trial = self.trial(row);
        let demands: Vec<_> = tenants.iter().map(|tenant| Demand::of(snapshot.pod(tenant.pod).spec())).collect();
        let remove = |trial: &mut Trial, at: usize| {
            self.shift(trial, tenants[at].pod, &demands[at], -1);
            trial.gone.push(tenants[at].pod);
        };
        (0..tenants.len()).for_each(|at| remove(&mut trial, at));
        let refusal = self.judge(&trial);
        if !refusal.passes() {
            return Err(refusal);
        }
        let mut reprieves: Vec<_> = (0..tenants.len()).rev().zip(violating(snapshot, tenants)).collect();
        reprieves.sort_by_key(|(_, is_violating)| !is_violating);
        reprieves.retain(|(at, _)| {
            self.shift(&mut trial, tenants[*at].pod, &demands[*at], 1);
            trial.gone.retain(|pod| *pod != tenants[*at].pod);
            let must_go = !self.judge(&trial).passes();
            must_go.then(|| remove(&mut trial, *at)).is_some()
        });
        reprieves.sort_unstable_by_key(|(at, _)| Reverse(*at));
        let victims = reprieves.iter().map(|(at, _)| &tenants[*at]);
        let top = victims.clone().next().ok_or(Refusal::from(Some(Reason::NoVictims)))?;
        let harm = Harm {
            violations: reprieves.iter().filter(|(_, is_violating)| *is_violating).count(),
            highest_priority: top.priority,
            priority_sum: victims.clone().map(Tenant::weight).sum(),
            victims: reprieves.len(),
            earliest_start: Reverse(top.start),
        };
        Ok((harm, victims.map(|tenant| tenant.pod).collect()))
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

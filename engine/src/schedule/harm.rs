//! The least harm that making room on a node can do.

use std::cmp::Reverse;

use super::tenants::Tenant;
use crate::cluster::View;
use crate::model::Timestamp;

/// kube-scheduler's measure of a set of victims, in the order that it compares them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Harm {
    pub violations: u32,
    pub highest_priority: i32,
    pub priority_sum: i64,
    pub victims: usize,
    pub earliest_start: Reverse<Timestamp>,
}

/// Cpu, memory and pods.
pub type Needed = [i64; 3];

impl Harm {
    /// Of a victim that no budget protects.
    #[inline]
    pub fn of_one(priority: i32, start: Timestamp) -> Self {
        Self {
            violations: 0,
            highest_priority: priority,
            priority_sum: weight(priority),
            victims: 1,
            earliest_start: Reverse(start),
        }
    }

    /// Of victims in any order, to a preemptor of this priority. `None` if there are none.
    #[inline]
    pub fn of<'a>(victims: impl Iterator<Item = &'a Tenant>, priority: i32) -> Option<Self> {
        let alone = |it: &Tenant| Self {
            violations: (it.violates_above < priority).into(),
            ..Self::of_one(it.priority, it.start)
        };
        victims.map(alone).reduce(|one, other| {
            let (highest_priority, earliest_start) =
                (one.highest_priority, one.earliest_start).max((other.highest_priority, other.earliest_start));
            Self {
                violations: one.violations + other.violations,
                highest_priority,
                priority_sum: one.priority_sum + other.priority_sum,
                victims: one.victims + other.victims,
                earliest_start,
            }
        })
    }
}

/// A priority made positive, so that more victims always add up to more.
fn weight(priority: i32) -> i64 {
    i64::from(priority) + (1 << 31)
}

/// The order in which pods are spared: first those that a budget protects, and in each group the more important first.
#[inline]
pub fn reprieves(tenants: &[Tenant], priority: i32) -> impl Iterator<Item = (usize, &Tenant)> {
    let group = move |violates| {
        tenants.iter().enumerate().rev().filter(move |(_, it)| (it.violates_above < priority) == violates)
    };
    group(true).chain(group(false))
}

#[inline]
fn shortfall(view: View, row: usize, needed: Needed) -> Needed {
    let load = &view.usage(row).load;
    let free = [load.free(0), load.free(1), load.max_pods - load.pods];
    [0, 1, 2].map(|at| if needed[at] > 0 { needed[at].saturating_sub(free[at]) } else { 0 })
}

/// The victims on a row where nothing but room decides who is spared, with their positions. `None` if none make enough.
#[inline]
pub fn victims_for_room<'a>(
    view: View,
    row: usize,
    tenants: &'a [Tenant],
    (priority, needed): (i32, Needed),
) -> Option<impl Iterator<Item = (usize, &'a Tenant)> + use<'a>> {
    let plus = |short: [i128; 3], it: &Tenant, sign: i128| {
        [short[0] + sign * i128::from(it.amounts[0]), short[1] + sign * i128::from(it.amounts[1]), short[2] + sign]
    };
    let fits = |short: &[i128; 3]| short.iter().all(|short| *short <= 0);
    let all_gone = tenants.iter().fold(shortfall(view, row, needed).map(i128::from), |short, it| plus(short, it, -1));
    let mut short = Some(all_gone).filter(fits)?;
    let mut must_go = move |it: &Tenant| Some(plus(short, it, 1)).filter(fits).map(|spared| short = spared).is_none();
    Some(reprieves(tenants, priority).filter(move |(_, it)| must_go(it)))
}

/// The harm of evicting those.
#[inline]
pub fn harm_for_room(view: View, row: usize, tenants: &[Tenant], (priority, needed): (i32, Needed)) -> Option<Harm> {
    Harm::of(victims_for_room(view, row, tenants, (priority, needed))?.map(|(_, it)| it), priority)
}

/// No victims among `tenants` that free so much on their row do less harm, and `None` means that none do.
#[inline]
pub fn least_harm(view: View, row: usize, tenants: &[Tenant], (priority, needed): (i32, Needed)) -> Option<Harm> {
    let short = shortfall(view, row, needed);
    least_among(tenants.iter().filter(|tenant| tenant.violates_above >= priority), short)
        .or_else(|| Some(Harm { violations: 1, ..least_among(tenants.iter(), short)? }))
}

/// If the least important pods up to some one do not free enough, a victim is at least as important as the next.
/// And there are no fewer victims than the shortfall takes of the row's largest pod.
#[inline]
fn least_among<'a>(tenants: impl Iterator<Item = &'a Tenant> + Clone, [cpu, memory, pods]: Needed) -> Option<Harm> {
    let mut left = [cpu, memory, pods];
    let top = tenants.clone().find(|Tenant { amounts, .. }| {
        left = [left[0].saturating_sub(amounts[0]), left[1].saturating_sub(amounts[1]), left[2] - 1];
        left.iter().all(|short| *short <= 0)
    })?;
    let fewest = |short: i64, at: usize| {
        if short <= top.amounts[at] {
            return 1;
        }
        let rivals = tenants.clone().take_while(|tenant| tenant.priority <= top.priority);
        (short - 1) / rivals.map(|tenant| tenant.amounts[at]).fold(1, i64::max) + 1
    };
    let victims = fewest(cpu, 0).max(fewest(memory, 1)).max(pods);
    Some(Harm {
        violations: 0,
        highest_priority: top.priority,
        priority_sum: weight(top.priority) + (victims - 1) * weight(tenants.clone().next()?.priority),
        victims: victims as usize,
        earliest_start: Reverse(top.start),
    })
}

/// A row, in the order that preemption prefers them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Candidate {
    pub harm: Harm,
    /// The seeded draw, and then the name.
    pub lot: (u64, u64),
    pub row: u32,
}

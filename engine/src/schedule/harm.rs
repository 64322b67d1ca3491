//! The least harm that making room on a node can do, and the nodes in that order, kept from one preemptor to the next.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use ahash::HashMap;

use super::tenants::{Tenant, Tenants};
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
    /// Of victims in any order, to a preemptor of this priority. `None` if there are none.
    #[inline]
    pub fn of<'a>(victims: impl Iterator<Item = &'a Tenant>, priority: i32) -> Option<Self> {
        let alone = |it: &Tenant| Self {
            violations: (it.violates_above < priority).into(),
            highest_priority: it.priority,
            priority_sum: weight(it),
            victims: 1,
            earliest_start: Reverse(it.start),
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
fn weight(tenant: &Tenant) -> i64 {
    i64::from(tenant.priority) + (1 << 31)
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

/// The harm on a row where nothing but room decides who is spared. `None` if no victims make enough.
#[inline]
pub fn harm_for_room(view: View, row: usize, tenants: &[Tenant], (priority, needed): (i32, Needed)) -> Option<Harm> {
    let plus = |short: [i128; 3], it: &Tenant, sign: i128| {
        [short[0] + sign * i128::from(it.amounts[0]), short[1] + sign * i128::from(it.amounts[1]), short[2] + sign]
    };
    let fits = |short: &[i128; 3]| short.iter().all(|short| *short <= 0);
    let all_gone = tenants.iter().fold(shortfall(view, row, needed).map(i128::from), |short, it| plus(short, it, -1));
    let mut short = Some(all_gone).filter(fits)?;
    let must_go = |it: &&Tenant| Some(plus(short, it, 1)).filter(fits).map(|spared| short = spared).is_none();
    Harm::of(reprieves(tenants, priority).map(|(_, it)| it).filter(must_go), priority)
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
        priority_sum: weight(top) + (victims - 1) * weight(tenants.clone().next()?),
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

/// Every row by the least harm for a pod of one priority and about one size. What holds for a smaller pod holds for a larger one.
pub struct Ranking {
    /// Each with the number of changes that it has seen. It is stale if its row has changed since.
    heap: BinaryHeap<Reverse<(Candidate, u32)>>,
    /// Those that this preemptor has looked at, which go back for the next.
    taken: Vec<Reverse<(Candidate, u32)>>,
    key: (i32, Needed),
    cursor: usize,
}

#[derive(Default)]
pub struct Rankings {
    by_size: HashMap<(i32, Needed), Ranking>,
    /// The rows that have changed, in order, and for each row the length of this after its latest change.
    changes: Vec<u32>,
    changed_at: Vec<u32>,
    /// How many of `BITS` have been given up, because there were too many rankings to keep up to date.
    dropped_bits: u32,
}

impl Rankings {
    const MOST: usize = 96;
    const MOST_BYTES: usize = 64 << 20;
    /// Sizes that agree in so many leading bits share a ranking.
    const BITS: u32 = 5;

    #[inline]
    pub fn note_changed(&mut self, row: usize) {
        if let Some(changed_at) = self.changed_at.get_mut(row) {
            self.changes.push(row as u32);
            *changed_at = self.changes.len() as u32;
            if self.changes.len() > 16 * self.changed_at.len() {
                *self = Self { dropped_bits: self.dropped_bits, ..Self::default() };
            }
        }
    }

    /// Lends one that is up to date, unless there is no room to keep another.
    pub fn take(&mut self, view: View, tenants: &mut Tenants, priority: i32, needed: Needed) -> Option<Ranking> {
        let (bits, rows) = (Self::BITS - self.dropped_bits, view.table.len());
        let key = (priority, needed.map(|amount| amount & -1 << (64 - amount.leading_zeros()).saturating_sub(bits)));
        let kept = self.by_size.remove(&key).filter(|it| it.heap.len() + self.changes.len() - it.cursor < 3 * rows);
        if self.by_size.len() >= Self::MOST.min(Self::MOST_BYTES.div_ceil(rows * 2 * size_of::<(Candidate, u32)>())) {
            if bits > 1 {
                self.by_size.clear();
                self.dropped_bits += 1;
            }
            return None;
        }
        self.changed_at.resize(rows, 0);
        let cursor = self.changes.len();
        let entry = |row: usize| {
            tenants.load(view, row);
            let harm = least_harm(view, row, tenants.below(row, priority), key)?;
            Some(Reverse((Candidate { harm, lot: (0, view.table.rank(row)), row: row as u32 }, cursor as u32)))
        };
        let Some(mut ranking) = kept else {
            let heap = view.table.present().iter().filter_map(entry).collect();
            return Some(Ranking { heap, taken: Vec::new(), key, cursor });
        };
        let changes = (ranking.cursor..cursor).map(|at| (at, self.changes[at] as usize));
        let latest = changes.filter(|(at, row)| self.changed_at[*row] as usize == at + 1).map(|(_, row)| row);
        ranking.heap.extend(latest.filter(|row| view.table.present().has(*row)).filter_map(entry));
        Some(Ranking { cursor, ..ranking })
    }

    /// The next row of a ranking, if it is `wanted`.
    pub fn next_if(&self, ranking: &mut Ranking, wanted: impl Fn(&Candidate) -> bool) -> Option<usize> {
        loop {
            let entry @ Reverse((candidate, seen)) = *ranking.heap.peek().filter(|Reverse((it, _))| wanted(it))?;
            ranking.heap.pop();
            if seen >= self.changed_at[candidate.row as usize] {
                ranking.taken.push(entry);
                return Some(candidate.row as usize);
            }
        }
    }

    pub fn give_back(&mut self, mut ranking: Ranking) {
        ranking.heap.extend(ranking.taken.drain(..));
        self.by_size.insert(ranking.key, ranking);
    }
}

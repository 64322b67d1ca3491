//! The nodes in the order of the least harm that preempting there can do, kept from one preemptor to the next.
//!
//! No victims do less harm than a node's least important pod alone, whoever preempts. So all rows are kept in that
//! order, and a ranking measures them in turn, only as far as its preemptors have had to look.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
use std::ops::Bound;

use ahash::HashMap;

use super::harm::{Candidate, Harm, Needed, harm_for_room, least_harm};
use super::tenants::Tenants;
use crate::cluster::View;
use crate::model::Timestamp;

/// A row by its least important pod. They order as their candidates do.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Floor {
    priority: i32,
    start: Reverse<Timestamp>,
    rank: u64,
    row: u32,
}

impl Floor {
    fn of(view: View, tenants: &mut Tenants, row: usize) -> Option<Self> {
        view.table.present().has(row).then(|| tenants.load(view, row))?;
        let least = tenants.below(row, i32::MAX).first()?;
        Some(Self {
            priority: least.priority,
            start: Reverse(least.start),
            rank: view.table.rank(row),
            row: row as u32,
        })
    }

    fn candidate(self) -> Candidate {
        Candidate { harm: Harm::of_one(self.priority, self.start.0), lot: (0, self.rank), row: self.row }
    }
}

/// The preemptors that share a ranking.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Preemptors {
    priority: i32,
    /// The least that one of them needs. What holds for a smaller pod holds for a larger one.
    needed: Needed,
    /// They need just that, and read the ranking only for rows where nothing but room decides.
    is_exact: bool,
}

/// With the number of changes that it has seen. It is stale if its row has changed since.
type Entry = (Candidate, u32);

/// The rows up to some floor, by the least harm for some preemptors.
pub struct Ranking {
    preemptors: Preemptors,
    last: Option<Floor>,
    /// While it is lent, the floor that follows that one.
    next: Option<Floor>,
    heap: BinaryHeap<Reverse<Entry>>,
    /// Those that earlier preemptors have looked at, the first last. The next mostly looks at them all again.
    front: Vec<Entry>,
    /// Those that this one has looked at, in order.
    taken: Vec<Entry>,
    cursor: usize,
    /// How many more rows are worth measuring again, before starting afresh would have cost less.
    credit: isize,
}

impl Ranking {
    const CREDIT_A_ROW: isize = 4;

    fn new(preemptors: Preemptors, cursor: usize) -> Self {
        Self {
            preemptors,
            last: None,
            next: None,
            heap: BinaryHeap::new(),
            front: Vec::new(),
            taken: Vec::new(),
            cursor,
            credit: 0,
        }
    }

    pub fn is_exact(&self) -> bool {
        self.preemptors.is_exact
    }

    fn first(&self) -> Option<&Entry> {
        self.front.last().into_iter().chain(self.heap.peek().map(|Reverse(entry)| entry)).min()
    }

    fn remove(&mut self, first: &Entry) {
        if self.front.pop_if(|it| it == first).is_none() {
            self.heap.pop();
        }
    }

    fn measure(&mut self, view: View, tenants: &Tenants, floor: Floor) {
        let (Preemptors { priority, needed, is_exact }, row) = (self.preemptors, floor.row as usize);
        let bound = if is_exact { harm_for_room } else { least_harm };
        let harm = bound(view, row, tenants.below(row, priority), (priority, needed));
        self.heap.extend(harm.map(|harm| Reverse((Candidate { harm, ..floor.candidate() }, self.cursor as u32))));
    }
}

#[derive(Default)]
pub struct Rankings {
    by_size: HashMap<Preemptors, Ranking>,
    /// By row, and in order. They have seen so many of the changes.
    floors: Vec<Option<Floor>>,
    order: BTreeSet<Floor>,
    cursor: usize,
    /// The rows that have changed, in order, and for each row the length of this after its latest change.
    changes: Vec<u32>,
    changed_at: Vec<u32>,
    /// How often there were too many rankings to keep. The first time ends exact ones, and each further time gives up
    /// one of `BITS`.
    overflows: u32,
}

impl Rankings {
    const MOST: usize = if cfg!(test) { 6 } else { 96 };
    const MOST_BYTES: usize = 64 << 20;
    /// Sizes that agree in so many leading bits share a ranking.
    const BITS: u32 = 5;

    #[inline]
    pub fn note_changed(&mut self, row: usize) {
        if let Some(changed_at) = self.changed_at.get_mut(row) {
            self.changes.push(row as u32);
            *changed_at = self.changes.len() as u32;
            if self.changes.len() > 16 * self.changed_at.len() {
                *self = Self { overflows: self.overflows, ..Self::default() };
            }
        }
    }

    /// Lends one that is up to date. It is exact only if it `may_be`.
    pub fn take(
        &mut self,
        view: View,
        tenants: &mut Tenants,
        (priority, needed): (i32, Needed),
        may_be: bool,
    ) -> Ranking {
        self.follow(view, tenants);
        let bits = Self::BITS - self.overflows.saturating_sub(1);
        let rounded = needed.map(|amount| amount & -1 << (64 - amount.leading_zeros()).saturating_sub(bits));
        let is_exact = may_be && self.overflows == 0;
        let preemptors = Preemptors { priority, needed: if is_exact { needed } else { rounded }, is_exact };
        // Passing over a change costs about a twentieth of measuring a row.
        let is_worth_keeping = |it: &Ranking| (self.cursor - it.cursor) as isize <= 20 * it.credit;
        let Some(mut ranking) = self.by_size.remove(&preemptors).filter(is_worth_keeping) else {
            return Ranking { next: self.order.first().copied(), ..Ranking::new(preemptors, self.cursor) };
        };
        let changed =
            changed_since(&self.changes, &self.changed_at, std::mem::replace(&mut ranking.cursor, self.cursor));
        for floor in changed.filter_map(|row| self.floors[row]) {
            if Some(floor) <= ranking.last {
                ranking.measure(view, tenants, floor);
                ranking.credit -= 1;
            }
        }
        Ranking { next: self.after(ranking.last).next(), ..ranking }
    }

    fn after(&self, last: Option<Floor>) -> impl Iterator<Item = Floor> {
        self.order.range((last.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded)).copied()
    }

    fn follow(&mut self, view: View, tenants: &mut Tenants) {
        if self.floors.is_empty() {
            self.floors = Vec::from_iter((0..view.table.len()).map(|row| Floor::of(view, tenants, row)));
            self.order = self.floors.iter().flatten().copied().collect();
            self.changed_at = vec![0; view.table.len()];
        }
        let cursor = std::mem::replace(&mut self.cursor, self.changes.len());
        for row in changed_since(&self.changes, &self.changed_at, cursor) {
            let new = Floor::of(view, tenants, row);
            let old = std::mem::replace(&mut self.floors[row], new);
            if old != new {
                old.inspect(|old| _ = self.order.remove(old));
                self.order.extend(new);
            }
        }
    }

    /// The next row of a ranking, if it is `wanted`.
    pub fn next_if(
        &self,
        view: View,
        tenants: &Tenants,
        ranking: &mut Ranking,
        wanted: impl Fn(&Candidate) -> bool,
    ) -> Option<usize> {
        let (priority, mut unmeasured) = (ranking.preemptors.priority, None);
        loop {
            let first = ranking.first().copied();
            let leads =
                |floor: &Floor| floor.priority < priority && first.is_none_or(|(first, _)| floor.candidate() < first);
            if let Some(floor) = ranking.next.filter(leads) {
                wanted(&floor.candidate()).then(|| ranking.measure(view, tenants, floor))?;
                (ranking.last, ranking.credit) = (Some(floor), ranking.credit + Ranking::CREDIT_A_ROW);
                ranking.next = unmeasured.get_or_insert_with(|| self.after(Some(floor))).next();
                continue;
            }
            let entry @ (candidate, seen) = first.filter(|(candidate, _)| wanted(candidate))?;
            ranking.remove(&entry);
            if seen >= self.changed_at[candidate.row as usize] {
                ranking.taken.push(entry);
                return Some(candidate.row as usize);
            }
        }
    }

    pub fn give_back(&mut self, mut ranking: Ranking) {
        ranking.front.extend(ranking.taken.drain(..).rev());
        self.by_size.insert(ranking.preemptors, ranking);
        let bytes_each = self.floors.len() * 2 * size_of::<Entry>();
        if self.by_size.len() > Self::MOST.min(Self::MOST_BYTES.div_ceil(bytes_each)) {
            self.by_size.clear();
            self.overflows = Self::BITS.min(self.overflows + 1);
        }
    }
}

/// Each row once.
fn changed_since<'a>(changes: &'a [u32], changed_at: &'a [u32], cursor: usize) -> impl Iterator<Item = usize> + 'a {
    let rows = (cursor..).zip(&changes[cursor..]).map(|(at, row)| (at, *row as usize));
    rows.filter(|(at, row)| changed_at[*row] as usize == at + 1).map(|(_, row)| row)
}

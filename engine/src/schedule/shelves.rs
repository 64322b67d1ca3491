//! The eligible rows sorted by size, for pods that each ask for another amount of cpu and memory and are otherwise alike.
//!
//! No ranking of the nodes holds for two such pods, and a sweep for each would cost as much as the cluster is large.
//! `kernels/shelves.rs` says how most rows are passed over.

use std::collections::BTreeMap;
use std::ops::Range;

use smallvec::SmallVec;

use super::eligible::EligibleNodes;
use super::leaders::Scored;
use crate::cluster::{Change, Journal, Load, NodeId, View};
use crate::kernels::{self, Isa, ones};
use crate::model::Request;

/// More than this cost as much to search as a sweep does. It is also as many tiers as a mask has bits.
const MOST_SHELVES: usize = 64;
/// The usual score of a row that has room.
const SCORES: Range<i64> = 50..201;

/// Rows of one tier and nearly one size, in name order. It has its own copy of each, at a *slot*, so a pod can be
/// counted there before it is bound.
struct Shelf {
    tier: usize,
    /// The rank and the id of each slot's node.
    nodes: Vec<(u64, NodeId)>,
    loads: Vec<Line>,
    bounds: kernels::Shelf,
    scores_change: bool,
    /// A slot that had room when the shelf was last asked.
    witness: usize,
}

/// A load that is in one cache line, and not across two.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Line(Load);

impl Shelf {
    fn new(view: View, tier: usize, rows: Vec<u32>, scores_change: bool) -> Self {
        let loads = Vec::from_iter(rows.iter().map(|row| Line(view.usage(*row as usize).load)));
        let nodes =
            Vec::from_iter(rows.iter().map(|row| (view.table.rank(*row as usize), view.table.id(*row as usize))));
        let bounds = kernels::Shelf::new(loads.iter().map(|it| it.0.allocatable), scores_change);
        let mut shelf = Self { tier, nodes, loads, bounds, scores_change, witness: 0 };
        (0..rows.len()).for_each(|slot| shelf.write(slot));
        shelf.bounds.measure(view.isa, 0..rows.len());
        shelf
    }

    #[inline]
    fn change(&mut self, isa: Isa, slot: usize, change: impl FnOnce(&mut Load)) {
        change(&mut self.loads[slot].0);
        self.write(slot);
        self.bounds.measure(isa, slot..slot + 1);
    }

    #[inline]
    fn write(&mut self, slot: usize) {
        let load @ Load { allocatable: whole, requested, pods, max_pods, .. } = self.loads[slot].0;
        if pods >= max_pods {
            return self.bounds.close(slot);
        }
        let ceiling = || kernels::ceiling([0, 1].map(|at| kernels::fraction(requested[at], whole[at])));

        self.bounds.set(slot, whole, load.left(), if self.scores_change { ceiling() } else { 100.0 });
    }

    #[inline]
    fn has_room(&mut self, isa: Isa, amounts: [i64; 2]) -> bool {
        let mut witness = Some(self.witness).filter(|slot| self.loads[*slot].0.has_room(amounts));
        if witness.is_none() {
            self.bounds.query(amounts).search(isa, 0, &mut |slot| {
                witness = self.loads[slot].0.has_room(amounts).then_some(slot);
                witness.map_or(0, |_| i32::MAX)
            });
        }
        witness.inspect(|slot| self.witness = *slot).is_some()
    }
}

pub struct Shelves {
    /// The position of the eligible nodes that it holds.
    pub eligible: usize,
    isa: Isa,
    cursor: u64,
    shelves: Vec<Shelf>,
    /// The shelf and the slot of each row that has one.
    places: Vec<Option<(u8, u32)>>,
    /// What each tier adds, while just the tiers in this mask have room.
    tier_scores: (u64, Vec<i64>),
}

impl Shelves {
    /// `None` if the rows are of too many sizes.
    pub fn new(view: View, journal: &Journal, position: usize, eligible: &EligibleNodes) -> Option<Self> {
        let (columns, mut by_size) = (view.table.columns(), BTreeMap::<_, Vec<u32>>::new());
        // The pods ask for both resources, so they fit no row that is irregular.
        for row in view.table.in_name_order(&eligible.rows.without(&columns.irregular)) {
            // Six bits of a mantissa tell sizes apart that differ by a sixty-fourth.
            let size = columns.room().percent.map(|column| column[row].to_bits() >> 17);
            by_size.entry((eligible.tier_of(row), size)).or_default().push(row as u32);
        }
        (by_size.len().max(eligible.tiers.len()) <= MOST_SHELVES).then_some(())?;
        let (mut places, scores_change) =
            (vec![None; view.table.len()], view.snapshot.switches().balance_scores_change);
        for (rows, shelf) in by_size.values().zip(0..) {
            rows.iter().zip(0..).for_each(|(row, slot)| places[*row as usize] = Some((shelf, slot)));
        }
        let shelves =
            by_size.into_iter().map(|((tier, _), rows)| Shelf::new(view, tier, rows, scores_change)).collect();
        Some(Self {
            eligible: position,
            isa: view.isa,
            cursor: journal.end(),
            shelves,
            places,
            tier_scores: (0, Vec::new()),
        })
    }

    /// False if it must be made again, as it must after any change to a node.
    pub fn follow(&mut self, view: View, journal: &Journal) -> bool {
        let Some(changes) = journal.read(&mut self.cursor) else { return false };
        if changes.iter().any(|change| matches!(change, Change::Node(_))) {
            return false;
        }
        for row in changes.iter().filter_map(|change| view.table.row_changed(change)) {
            if let Some((shelf, slot)) = self.places[row] {
                self.shelves[usize::from(shelf)].change(view.isa, slot as usize, |load| *load = view.usage(row).load);
            }
        }
        true
    }

    /// Counts a pod on the node that a cycle would choose. Its binding must be the next change to the cluster, after
    /// those counted before.
    #[inline]
    pub fn place(&mut self, eligible: &EligibleNodes, request: &Request) -> Option<NodeId> {
        let (shelf, slot) = self.choose(eligible, request)?;
        self.shelves[shelf].change(self.isa, slot, |load| load.shift(request, 1));
        self.cursor += 1;
        Some(self.shelves[shelf].nodes[slot].1)
    }

    /// A shelf and a slot.
    fn choose(&mut self, eligible: &EligibleNodes, request: &Request) -> Option<(usize, usize)> {
        let (isa, amounts, mut contending) = (self.isa, [request.cpu, request.memory], 0_u64);
        for shelf in &mut self.shelves {
            contending |= u64::from(contending >> shelf.tier & 1 == 0 && shelf.has_room(isa, amounts)) << shelf.tier;
        }
        if std::mem::replace(&mut self.tier_scores.0, contending) != contending {
            eligible.score_tiers(ones(contending), &mut self.tier_scores.1);
        }
        let shared = &self.tier_scores.1;
        let lowest = ones(contending).map(|tier| shared[tier]).max()? + SCORES.start;

        let (mut rivals, mut highest) = (SmallVec::<[_; 8]>::new(), lowest);
        for (position, shelf) in self.shelves.iter().enumerate() {
            if contending >> shelf.tier & 1 == 1 && shared[shelf.tier] + SCORES.end > lowest {
                let query = shelf.bounds.query(amounts);
                let bound = shared[shelf.tier] + i64::from(query.highest_bound(isa));
                highest = highest.max(bound);
                rivals.push((position, shelf, query, bound));
            }
        }
        // The best row mostly reaches its bound or is a point short, and a search for that much looks at few bays.
        [highest, highest - 1, highest - 3, lowest].into_iter().find_map(|least| {
            let (mut best, mut holder) = (None::<Scored>, 0);
            for (position, shelf, query, bound) in &rivals {
                let (least, shared) = (best.map_or(least, |best| best.score), shared[shelf.tier]);
                let mut judge = |slot: usize| {
                    let scored = |total| Scored::ranked(shelf.nodes[slot].0, slot, total);
                    let total =
                        shelf.loads[slot].0.usual_score([amounts; 2], shelf.scores_change).map(|it| it + shared);
                    if let Some(own) = total.filter(|it| *it >= least).map(scored).filter(|own| Some(*own) > best) {
                        (best, holder) = (Some(own), *position);
                    }
                    // A later row wins a tie only while the rows are still ahead of the best by name.
                    let needed = |best: Scored| best.score + i64::from(best >= scored(best.score));
                    (best.map_or(least, needed) - shared).max(0) as i32
                };
                if *bound >= least {
                    query.search(isa, (least - shared).max(0) as i32, &mut judge);
                }
            }
            best.map(|best| (holder, best.row))
        })
    }
}

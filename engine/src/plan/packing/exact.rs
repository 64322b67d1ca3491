//! Packing a few items into given bins by backtracking, for the tight cases that greedy rules miss.

use super::{Item, Size, holds, take, times};

/// It gives up after this many placements.
const STEPS: usize = 30_000;

/// The bin of every piece, item after item, if a way to pack them all is found. Large items should come first.
pub fn fill_exactly(rooms: &[Size], items: &[Item]) -> Option<Vec<usize>> {
    let pieces = items.iter().enumerate().flat_map(|(index, item)| std::iter::repeat_n(index, item.count)).collect();
    let mut backtracking = Backtracking { items, pieces, rooms: rooms.to_vec(), chosen: Vec::new(), steps: 0 };
    backtracking.extend().then_some(backtracking.chosen)
}

struct Backtracking<'a> {
    items: &'a [Item],
    /// The item that each piece is one of.
    pieces: Vec<usize>,
    rooms: Vec<Size>,
    chosen: Vec<usize>,
    steps: usize,
}

impl Backtracking<'_> {
    fn extend(&mut self) -> bool {
        let Some(&index) = self.pieces.get(self.chosen.len()) else { return true };
        if self.steps >= STEPS || !self.has_room_for_the_rest(index) {
            return false;
        }
        let item = &self.items[index];
        // Pieces of one item are alike, so they take bins in rising order.
        let siblings = self.pieces.partition_point(|piece| *piece < index)..self.chosen.len();
        let first = self.chosen[siblings.clone()].last().copied().unwrap_or(0);
        for bin in first..self.rooms.len() {
            let sharing = self.chosen[siblings.clone()].iter().filter(|chosen| **chosen == bin).count();
            let open = item.allowed[bin] && sharing < item.per_bin && holds(&self.rooms[bin], &item.size);
            if !open || (bin > first + 1 && self.are_alike(bin - 1, bin)) {
                continue;
            }
            self.steps += 1;
            take(&mut self.rooms[bin], &item.size, 1);
            self.chosen.push(bin);
            if self.extend() {
                return true;
            }
            self.chosen.pop();
            take(&mut self.rooms[bin], &item.size, -1);
        }
        false
    }

    /// Whether each later item would fit if it were the only one.
    fn has_room_for_the_rest(&self, current: usize) -> bool {
        self.items[current + 1..].iter().all(|item| {
            let rooms = self.rooms.iter().zip(&item.allowed).filter(|(_, allowed)| **allowed);
            rooms.map(|(room, _)| times(&item.size, room).min(item.per_bin).min(item.count)).sum::<usize>()
                >= item.count
        })
    }

    fn are_alike(&self, a: usize, b: usize) -> bool {
        self.rooms[a] == self.rooms[b] && self.items.iter().all(|item| item.allowed[a] == item.allowed[b])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_packing_that_first_fit_misses() {
        let item = |size, count| Item { size: [size][..].into(), count, per_bin: usize::MAX, allowed: vec![true; 2] };
        let rooms = [[10][..].into(), [10][..].into()];
        assert_eq!(fill_exactly(&rooms, &[item(4, 2), item(3, 4)]), Some(vec![0, 1, 0, 0, 1, 1]));
        assert_eq!(fill_exactly(&rooms, &[item(6, 3)]), None);
    }
}

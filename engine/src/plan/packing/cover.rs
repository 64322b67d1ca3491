//! Which bins to buy, and what to put in each: the cutting-stock problem with several kinds of stock.
//!
//! A linear program chooses among loads, and its dual prices suggest better loads until none is found. The whole part
//! of its solution is bought, and what is left is solved again. The cost follows the kinds of item, not their number.

use super::linear::{Program, TOLERANCE};
use super::{Bin, Item, Size, holds, relative_prices, take, times};

/// The most times that loads are generated for one program.
const ROUNDS: usize = 40;
/// In most rounds they are generated only for the kinds of bin that did best the last time.
const LIKELY_BINS: usize = 16;
const ALL_BINS_EVERY: usize = 8;

/// What goes in one bin.
#[derive(Clone, Debug, PartialEq)]
pub struct Load {
    pub bin: usize,
    /// Item and how many of it.
    pub items: Vec<(usize, usize)>,
}

impl Load {
    /// Whether a bin of kind `index` could take the same items.
    pub fn suits(&self, index: usize, bin: &Bin, items: &[Item]) -> bool {
        let mut total = Size::from_elem(0, bin.room.len());
        self.items.iter().for_each(|(item, count)| take(&mut total, &items[*item].size, -(*count as i64)));
        holds(&bin.room, &total) && self.items.iter().all(|(item, _)| items[*item].allowed[index])
    }
}

/// Loads, and how many bins of each, that hold as many of the items as the limits allow at a low price.
pub fn cover(bins: &[Bin], items: &[Item]) -> Vec<(Load, usize)> {
    let mut rest = Remainder {
        bins,
        items,
        prices: relative_prices(bins),
        wanted: items.iter().map(|item| item.count).collect(),
        stock: bins.iter().map(|bin| bin.limit).collect(),
    };
    let (mut bought, mut known) = (Vec::new(), Vec::new());
    loop {
        let shares = rest.relax(&known);
        let before = bought.len();
        for (load, copies) in rounded(&shares) {
            rest.buy(load, copies, &mut bought);
        }
        if bought.len() == before {
            return bought;
        }
        known = shares.into_iter().map(|(load, _)| load).collect();
    }
}

/// The whole bins of a fractional solution or, if it has none, one each of the loads that are nearest to whole.
fn rounded(shares: &[(Load, f64)]) -> Vec<(&Load, usize)> {
    let mut ranked: Vec<_> = shares.iter().map(|(load, share)| (load, share + 1e-6)).collect();
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
    let whole = ranked.iter().take_while(|(_, share)| *share >= 1.0).count();
    let bins: f64 = ranked.iter().map(|(_, share)| share).sum();
    ranked.truncate(if whole > 0 { whole } else { (bins as usize / 3).max(1) });
    ranked.into_iter().map(|(load, share)| (load, (share as usize).max(1))).collect()
}

/// What is still to be packed, and the bins that are left for it.
struct Remainder<'a> {
    bins: &'a [Bin],
    items: &'a [Item],
    prices: Vec<f64>,
    wanted: Vec<usize>,
    /// By family.
    stock: Vec<usize>,
}

impl Remainder<'_> {
    fn buy(&mut self, load: &Load, mut copies: usize, bought: &mut Vec<(Load, usize)>) {
        while let Some(load) = self.still_wanted(load).filter(|_| copies > 0) {
            let whole = load.items.iter().map(|(item, count)| self.wanted[*item] / count);
            let now = whole.fold(copies.min(self.stock[self.bins[load.bin].family]), usize::min);
            load.items.iter().for_each(|(item, count)| self.wanted[*item] -= count * now);
            self.stock[self.bins[load.bin].family] -= now;
            copies -= now;
            bought.push((load, now));
        }
    }

    /// `load` without the items that are packed already, unless that is all of them or its bins have run out.
    fn still_wanted(&self, load: &Load) -> Option<Load> {
        let clipped = load.items.iter().map(|&(item, count)| (item, count.min(self.wanted[item])));
        let items: Vec<_> = clipped.filter(|(_, count)| *count > 0).collect();
        (!items.is_empty() && self.stock[self.bins[load.bin].family] > 0).then_some(Load { bin: load.bin, items })
    }

    /// The cheapest fractional purchase that can be found, starting from the `known` loads.
    fn relax(&self, known: &[Load]) -> Vec<(Load, f64)> {
        let pieces: usize = self.wanted.iter().sum();
        let scarce: Vec<usize> =
            self.in_stock().filter(|bin| self.bins[*bin].family == *bin && self.stock[*bin] < pieces).collect();
        let limits = scarce.iter().map(|bin| -(self.stock[*bin] as f64));
        let mut program = Program::new(self.wanted.iter().map(|count| *count as f64).chain(limits));
        let entries = |load: &Load| -> Vec<(usize, f64)> {
            let limit =
                scarce.binary_search(&self.bins[load.bin].family).ok().map(|index| (self.items.len() + index, -1.0));
            load.items.iter().map(|(item, count)| (*item, *count as f64)).chain(limit).collect()
        };

        let mut distinct = Vec::from_iter(self.in_stock().filter(|bin| !self.repeats_the_last(*bin)));
        let (mut loads, mut shares, mut cost) = (Vec::new(), Vec::new(), f64::MAX);
        let mut fresh: Vec<Load> = known.iter().filter_map(|load| self.still_wanted(load)).collect();
        fresh.extend((0..self.items.len()).filter_map(|item| self.plain_load(item)));
        for round in 0..ROUNDS {
            let before = loads.len();
            loads.extend(fresh.drain(..).filter(|load| program.add(self.prices[load.bin], entries(load))));
            let Some(optimum) = (loads.len() > before).then(|| program.solve()).flatten() else { break };
            let has_stalled = (TOLERANCE..cost * 1e-6).contains(&(cost - optimum.cost));
            (shares, cost) = (optimum.columns, optimum.cost);
            if has_stalled {
                break;
            }
            let gain = |load: &Load| {
                let worth: f64 = entries(load).iter().map(|(row, count)| optimum.prices[*row] * count).sum();
                (worth / self.prices[load.bin] * 1e9) as i64
            };
            let asked = if round % ALL_BINS_EVERY == 0 { distinct.len() } else { distinct.len().min(LIKELY_BINS) };
            fresh.extend(distinct[..asked].iter().map(|bin| self.best_load(*bin, &optimum.prices)));
            fresh.sort_by_cached_key(|load| std::cmp::Reverse(gain(load)));
            distinct.iter_mut().zip(&fresh).for_each(|(bin, load)| *bin = load.bin);
        }
        shares.into_iter().map(|(column, share)| (loads[column].clone(), share)).collect()
    }

    fn in_stock(&self) -> impl Iterator<Item = usize> {
        (0..self.bins.len()).filter(|bin| self.stock[self.bins[*bin].family] > 0)
    }

    /// Whether a kind of bin could take just what the one before it could, as a type of node in another zone does.
    fn repeats_the_last(&self, bin: usize) -> bool {
        let (Some(last), own) = (self.bins[..bin].last(), &self.bins[bin]) else { return false };
        (last.family, last.price, &last.room) == (own.family, own.price, &own.room)
            && self.items.iter().all(|item| item.allowed[bin - 1] == item.allowed[bin])
    }

    /// The most of `item` that a bin of this kind may be given, whatever its room.
    fn quota(&self, item: usize, bin: usize) -> usize {
        if self.items[item].allowed[bin] { self.wanted[item].min(self.items[item].per_bin) } else { 0 }
    }

    /// The cheapest load that holds nothing but `item`.
    fn plain_load(&self, item: usize) -> Option<Load> {
        let count = |bin: usize| self.quota(item, bin).min(times(&self.items[item].size, &self.bins[bin].room));
        let each = |bin: usize| self.prices[bin] / count(bin) as f64;
        let bin = self.in_stock().filter(|bin| count(*bin) > 0).min_by(|a, b| each(*a).total_cmp(&each(*b)))?;
        Some(Load { bin, items: vec![(item, count(bin))] })
    }

    /// A valuable load, built greedily. An item's bulk is its share of the room that is left, so that whichever
    /// resource is running out counts for most.
    fn best_load(&self, bin: usize, values: &[f64]) -> Load {
        let mut room = self.bins[bin].room.clone();
        let mut counts = vec![0; self.items.len()];
        let mut open: Vec<usize> = (0..self.items.len()).filter(|item| values[*item] > TOLERANCE).collect();
        loop {
            open.retain(|&item| counts[item] < self.quota(item, bin) && holds(&room, &self.items[item].size));
            let density = |item: usize| {
                let shares =
                    self.items[item].size.iter().zip(&room).map(|(size, room)| *size as f64 / *room.max(&1) as f64);
                values[item].powi(2) / shares.map(|share| share * share).sum::<f64>()
            };
            let Some((item, _)) = open.iter().map(|item| (*item, density(*item))).max_by(|a, b| a.1.total_cmp(&b.1))
            else {
                let items = counts.into_iter().enumerate().filter(|(_, count)| *count > 0).collect();
                return Load { bin, items };
            };
            let more = times(&self.items[item].size, &room).div_ceil(3).min(self.quota(item, bin) - counts[item]);
            take(&mut room, &self.items[item].size, more as i64);
            counts[item] += more;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bins(kinds: &[(f64, &[i64], usize)]) -> Vec<Bin> {
        let bin = |(family, (price, room, limit))| Bin { price, room: Size::from_slice(room), family, limit };
        kinds.iter().copied().enumerate().map(bin).collect()
    }

    fn item(size: &[i64], count: usize, kinds_of_bin: usize) -> Item {
        Item { size: size.into(), count, per_bin: usize::MAX, allowed: vec![true; kinds_of_bin] }
    }

    /// The bins of each kind and the items packed, once every load is seen to fit.
    fn totals(bins: &[Bin], items: &[Item]) -> (Vec<usize>, usize) {
        let (mut used, mut packed) = (vec![0; bins.len()], 0);
        for (load, copies) in cover(bins, items) {
            assert!(load.suits(load.bin, &bins[load.bin], items));
            used[load.bin] += copies;
            packed += copies * load.items.iter().map(|(_, count)| count).sum::<usize>();
        }
        (used, packed)
    }

    #[test]
    fn pairs_items_that_want_different_resources() {
        let items = [item(&[3, 1], 500, 1), item(&[1, 3], 500, 1)];
        assert_eq!(totals(&bins(&[(1.0, &[8, 8], usize::MAX)]), &items), (vec![250], 1000));
    }

    #[test]
    fn turns_to_a_dearer_bin_when_the_cheap_ones_run_out() {
        let bins = bins(&[(1.0, &[10], 3), (5.0, &[10], 4)]);
        assert_eq!(totals(&bins, &[item(&[5], 10, 2)]), (vec![3, 2], 10));
        assert_eq!(totals(&bins, &[item(&[5], 100, 2)]), (vec![3, 4], 14));
    }

    #[test]
    fn a_family_shares_its_limit() {
        let mut bins = bins(&[(1.0, &[10], 3), (1.0, &[10], 3)]);
        bins[1].family = 0;
        assert_eq!(totals(&bins, &[item(&[5], 10, 2)]).1, 6);
    }

    #[test]
    fn keeps_apart_items_that_may_not_share() {
        let apart = Item { per_bin: 1, ..item(&[1], 7, 2) };
        let bins = bins(&[(1.0, &[2], usize::MAX), (2.0, &[100], usize::MAX)]);
        assert_eq!(totals(&bins, &[apart]), (vec![7, 0], 7));
    }
}

//! What makes a purchase one that can be run as node groups: few types, each even over its zones.

use std::collections::{BTreeMap, BTreeSet};

use crate::control::catalog::{Catalog, Purchase};
use crate::error::{Error, Result};
use crate::model::Text;
use crate::plan::packing::{Bin, Item, times};

#[derive(Clone, Copy, Default)]
pub struct Fleet {
    pub max_types: Option<usize>,
    /// No zone gets two nodes more than another, of any one type or of all together.
    pub balances_zones: bool,
}

pub(super) fn types<'a>(catalog: &'a Catalog, purchase: &[usize]) -> BTreeSet<&'a Text> {
    catalog.bought(purchase).map(|(offer, _)| &catalog.offers[offer].kind).collect()
}

impl Fleet {
    pub(super) fn check(self) -> Result<()> {
        if self.max_types == Some(0) { Err(Error::usage("the most types must be at least 1")) } else { Ok(()) }
    }

    pub(super) fn has_few_types(self, catalog: &Catalog, purchase: &[usize]) -> bool {
        self.max_types.is_none_or(|most| types(catalog, purchase).len() <= most)
    }

    /// The purchase with nodes added where zones lag or, if a limit forbids that, with its own shared out.
    pub(super) fn balanced(self, catalog: &Catalog, purchase: Purchase) -> Purchase {
        if !self.balances_zones {
            return purchase;
        }
        let mut raised = purchase.clone();
        let families =
            Vec::from_iter(catalog.families().filter(|zones| purchase[zones.clone()].iter().any(|it| *it > 0)));
        for zones in &families {
            let most = raised[zones.clone()].iter().copied().max().unwrap_or(0);
            raised[zones.clone()].iter_mut().for_each(|count| *count = (*count).max(most - 1));
        }
        loop {
            let mut totals = BTreeMap::<_, usize>::new();
            families
                .iter()
                .cloned()
                .flatten()
                .for_each(|it| *totals.entry(catalog.offers[it].zone()).or_default() += raised[it]);
            let total = |offer: usize| totals[&catalog.offers[offer].zone()];
            let lags = |offer: &usize| {
                catalog
                    .relatives(*offer)
                    .any(|other| raised[other] > raised[*offer] && total(other) > total(*offer) + 1)
            };
            let price = |offer: &usize| catalog.offers[*offer].price;
            let Some(offer) =
                families.iter().cloned().flatten().filter(lags).min_by(|a, b| price(a).total_cmp(&price(b)))
            else {
                break;
            };
            raised[offer] += 1;
        }
        if catalog.is_within_limits(&raised) { raised } else { catalog.evened(&purchase) }
    }
}

/// Which offers are of the `most` types that together seem to hold the most items, and then to cost the least.
pub(super) fn choose_types(catalog: &Catalog, bins: &[Bin], items: &[Item], most: usize) -> Vec<bool> {
    let mut by_type = BTreeMap::<&Text, Vec<usize>>::new();
    catalog.offers.iter().enumerate().for_each(|(index, offer)| by_type.entry(&offer.kind).or_default().push(index));
    // For each type and item, its cheapest offer and what one of the item costs there.
    let cheapest = |offers: &[usize], item: &Item| {
        let each = |bin: &Bin| bin.price.max(1e-9) / times(&item.size, &bin.room).min(item.per_bin) as f64;
        let usable = offers.iter().filter(|offer| item.allowed[**offer] && bins[**offer].limit > 0);
        usable.map(|offer| (bins[*offer].family, each(&bins[*offer]))).min_by(|a, b| a.1.total_cmp(&b.1))
    };
    let costs =
        Vec::from_iter(by_type.values().map(|offers| Vec::from_iter(items.iter().map(|item| cheapest(offers, item)))));
    let mut chosen = Vec::new();
    // Each is chosen a second time, once the others are known.
    for turn in 0..2 * most.min(costs.len()) {
        if turn >= most.min(costs.len()) {
            chosen.remove(0);
        }
        let with = |kind: usize| {
            estimate(bins, items, &Vec::from_iter(chosen.iter().chain([&kind]).map(|it| &costs[*it][..])))
        };
        let estimates = (0..costs.len()).filter(|kind| !chosen.contains(kind)).map(|kind| (with(kind), kind));
        let best = estimates.min_by(|(a, _), (b, _)| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
        chosen.extend(best.map(|(_, kind)| kind));
    }
    let names = BTreeSet::from_iter(
        by_type.keys().enumerate().filter(|(kind, _)| chosen.contains(kind)).map(|(_, name)| *name),
    );
    catalog.offers.iter().map(|offer| names.contains(&offer.kind)).collect()
}

/// How many items are left out and what the rest cost, if each goes where it is cheapest and packs perfectly.
fn estimate(bins: &[Bin], items: &[Item], types: &[&[Option<(usize, f64)>]]) -> (usize, f64) {
    let (mut left_out, mut loads) = (0, BTreeMap::<usize, Vec<&Item>>::new());
    for (index, item) in items.iter().enumerate() {
        match types.iter().filter_map(|costs| costs[index]).min_by(|a, b| a.1.total_cmp(&b.1)) {
            Some((bin, _)) => loads.entry(bin).or_default().push(item),
            None => left_out += item.count,
        }
    }
    let mut cost = 0.0;
    for (bin, items) in loads.iter().map(|(bin, items)| (&bins[*bin], items)) {
        let filled = |at: usize| {
            items.iter().map(|it| it.size[at] as f64 * it.count as f64).sum::<f64>() / bin.room[at].max(1) as f64
        };
        let alone = items.iter().map(|it| it.count as f64 / times(&it.size, &bin.room).clamp(1, it.per_bin) as f64);
        let count = (0..bin.room.len()).map(filled).chain(alone).fold(1.0, f64::max).ceil();
        let pieces: usize = items.iter().map(|item| item.count).sum();
        left_out += (pieces as f64 * (1.0 - bin.limit as f64 / count)).ceil() as usize;
        cost += bin.price * count;
    }
    (left_out, cost)
}

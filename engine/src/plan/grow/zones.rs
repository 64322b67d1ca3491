//! Whether a purchase is even over all zones, those where its types are not on offer included.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::cluster::Snapshot;
use crate::control::Workers;
use crate::control::catalog::Catalog;
use crate::error::Warnings;
use crate::model::Text;

fn on_offer(catalog: &Catalog) -> BTreeSet<&Text> {
    catalog.offers.iter().filter_map(|offer| offer.zone()).collect()
}

/// The offers of the types that can be had in every zone that any can, if only some types can.
pub fn offered_everywhere(catalog: &Catalog) -> Option<Vec<usize>> {
    let zones = on_offer(catalog).len();
    let offers = Vec::from_iter(catalog.families().filter(|family| family.len() >= zones).flatten());
    (1..catalog.offers.len()).contains(&offers.len()).then_some(offers)
}

/// Over the zones where anything is on offer.
pub fn is_even(catalog: &Catalog, purchase: &[usize]) -> bool {
    lagging(catalog, purchase, &on_offer(catalog)).is_none()
}

/// Workers' zones count here even if nothing can be bought in them.
pub fn warn_if_uneven(catalog: &Catalog, purchase: &[usize], before: &Snapshot, warnings: &mut Warnings) {
    let mut zones = on_offer(catalog);
    zones.extend(Workers::models(before).into_iter().filter_map(|id| before.node(id).zone()));
    if let Some((zone, kind)) = lagging(catalog, purchase, &zones) {
        warnings.raise("uneven-zones", zone, || {
            format!(
                "despite --balance-zones, {zone} gets fewer new nodes than another zone: {kind} is not on offer there"
            )
        });
    }
}

/// A zone that is two nodes behind another, in one type or in all, with a type that is bought and that it lacks.
fn lagging<'a>(catalog: &'a Catalog, purchase: &[usize], zones: &BTreeSet<&'a Text>) -> Option<(&'a Text, &'a Text)> {
    let is_in = |offer: &usize, zone: &Text| catalog.offers[*offer].zone() == Some(zone);
    let count = |offers: &Range<usize>, zone: &Text| {
        offers.clone().filter(|it| purchase[*it] > 0 && is_in(it, zone)).map(|it| purchase[it]).sum::<usize>()
    };
    let lags = |offers: &Range<usize>, zone| zones.iter().any(|other| count(offers, other) > count(offers, zone) + 1);
    catalog.families().filter(|family| family.clone().any(|it| purchase[it] > 0)).find_map(|family| {
        let mut lacking = zones.iter().filter(|zone| !family.clone().any(|it| is_in(&it, zone)));
        let zone = lacking.find(|zone| lags(&family, zone) || lags(&(0..purchase.len()), zone))?;
        Some((*zone, &catalog.offers[family.start].kind))
    })
}

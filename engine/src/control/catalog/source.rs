//! A catalog from what the user gives: types, prices, a region and a cloud.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::cloud::Cloud;
use super::copies::offer_copies;
use super::described::{Site, offer_types};
use super::offers::Catalog;
use super::pools::Pool;
use crate::cluster::Snapshot;
use crate::control::node_template::Workers;
use crate::error::{Error, Result, Warnings};
use crate::input::catalog::{PriceList, instance_types};
use crate::input::table::TableSource;
use crate::model::{InstanceType, Price, Text, names};

#[derive(Clone, Debug, Default)]
pub struct CatalogSource {
    /// A table of types, or a cloud's list of them. Without one, the cluster's own kinds of node are on offer.
    pub table: Option<TableSource>,
    pub prices: Option<TableSource>,
    pub region: Option<String>,
    pub cloud: Option<Cloud>,
    /// Spot nodes may be bought, though no NodePool says so.
    pub spot: bool,
}

impl CatalogSource {
    /// For a source with neither a table nor prices, which is not read.
    pub fn warn_if_unread(&self, warnings: &mut Warnings) {
        self.warn_of_unused(&[], false, warnings);
    }

    /// `types` are those of its table.
    fn warn_of_unused(&self, types: &[InstanceType], uses_region: bool, warnings: &mut Warnings) {
        let no_regions = if self.prices.is_some() { "the price list has no regions" } else { "there is no price list" };
        let is_nominal = types.iter().any(|it| it.nominal.is_some());
        let unused = [
            ("--cloud", self.cloud.is_some() && !is_nominal, "there is no catalog of nominal sizes"),
            ("--region", self.region.is_some() && !uses_region, no_regions),
            ("--spot", self.spot && types.iter().all(|it| it.price.spot.is_none()), "no type has a spot price"),
        ];
        for (option, _, why) in unused.into_iter().filter(|(_, is_unused, _)| *is_unused) {
            warnings.raise("no-effect", option, || format!("{option} changes nothing, since {why}"));
        }
    }
}

impl Catalog {
    /// What can be bought for the cluster in `snapshot`, under its NodePools.
    pub fn read(source: &CatalogSource, snapshot: &Snapshot, warnings: &mut Warnings) -> Result<Self> {
        let workers = Workers::of(snapshot);
        let zones = Vec::from_iter(workers.zones().cloned());
        let list = source.prices.as_ref().map(|table| PriceList::read(table, warnings)).transpose()?;
        let types = source.table.as_ref().map(|table| instance_types(table, &zones, list.as_ref(), warnings));
        let mut types = types.transpose()?.unwrap_or_default();
        let region = region(source, list.as_ref(), &types, &workers)?;
        let uses_region = uses_region(list.as_ref(), &types, &workers);
        let mut catalog = Self::default();
        let listed = list.map(|list| list.in_region(region.as_ref())).unwrap_or_default();
        let known = types.iter().map(|it| &it.name).chain(snapshot.nodes().filter_map(|(_, it)| it.instance_type()));
        if let Some(file) = source.prices.as_ref().map(TableSource::name)
            && !known.into_iter().any(|name| listed.contains_key(&name.to_ascii_lowercase()))
        {
            warnings.raise("no-effect", &file, || format!("{file} prices no type of the catalog or of the nodes"));
        }
        catalog.set_prices(&mut types, listed);

        let pools = Pool::all(snapshot, &mut catalog);
        if let Some(table) = &source.table {
            types.retain(|it| {
                it.locations.is_empty() || it.locations.iter().any(|(own, _)| Some(own) == region.as_ref())
            });
            leave_out_unpriced(&mut types, warnings).map_err(|error| error.in_file(table.name()))?;
            let cloud = cloud(source, &types, snapshot).map_err(|error| error.in_file(table.name()))?;
            let site = Site { snapshot, workers: &workers, cloud, region, buys_spot: source.spot };
            offer_types(&mut catalog, &types, &site, &pools, warnings)?;
        } else {
            offer_copies(&mut catalog, snapshot, &pools, warnings)?;
        }
        let used = BTreeSet::from_iter(catalog.offers.iter().filter_map(|offer| offer.node_pool()));
        for name in pools.iter().map(|pool| &pool.spec.name).filter(|name| !used.contains(name)) {
            warnings.raise("empty-node-pool", name, || format!("the NodePool {name} allows no type that is on offer"));
        }
        source.warn_of_unused(&types, uses_region, warnings);
        catalog.name_nodes_for(snapshot);
        Ok(catalog)
    }

    /// A price list wins over the types' own prices, and also prices nodes of types that the catalog lacks.
    fn set_prices(&mut self, types: &mut [InstanceType], listed: ahash::AHashMap<String, Price>) {
        let prices = Arc::make_mut(&mut self.prices);
        for InstanceType { name, price, zones, .. } in types {
            let other = listed.get(&name.to_ascii_lowercase()).copied().unwrap_or_default();
            *price = Price { on_demand: other.on_demand.or(price.on_demand), spot: other.spot.or(price.spot) };
            prices.entry(name.to_ascii_lowercase()).or_default().push((zones.clone(), *price));
        }
        listed
            .into_iter()
            .for_each(|(name, price)| _ = prices.entry(name).or_insert_with(|| vec![(Vec::new(), price)]));
    }
}

/// The one that was asked for, or else the cluster's, or else the only one that the files have.
fn region(
    source: &CatalogSource,
    list: Option<&PriceList>,
    types: &[InstanceType],
    workers: &Workers,
) -> Result<Option<Text>> {
    let priced = BTreeSet::from_iter(list.into_iter().flat_map(PriceList::regions));
    let listed = BTreeSet::from_iter(types.iter().flat_map(|it| &it.locations).map(|(region, _)| region));
    let mut known = [(&priced, &source.prices), (&listed, &source.table)].into_iter().filter(|(it, _)| !it.is_empty());
    // `eastus` begins `eastus2-1` too.
    let has_a_zone = |region: &&&Text| workers.zones().any(|zone| zone.starts_with(region.as_str()));
    let by_zone = priced.union(&listed).filter(has_a_zone).max_by_key(|region| region.len()).copied();
    let only = known.clone().find(|(regions, _)| regions.len() == 1).and_then(|(regions, _)| regions.first().copied());
    let asked = source.region.as_ref().map(|name| Text::from(name.trim().to_ascii_lowercase()));
    let region = asked.or(workers.agreed(&names::REGION).or(by_zone).or(only).cloned());
    match known.find(|(regions, _)| region.as_ref().is_none_or(|region| !regions.contains(region))) {
        None => Ok(region),
        Some((regions, file)) => {
            let trouble =
                region.map_or("has several regions".into(), |it| format!("has nothing for the region {it:.60?}"));
            let (first, rest) = (regions.iter().take(8).map(|it| it.as_str()), (regions.len() > 8).then_some("…"));
            let message = format!("{trouble}: give --region one of {}", Vec::from_iter(first.chain(rest)).join(", "));
            Err(Error::usage(message).in_file(file.as_ref().map(TableSource::name).unwrap_or_default()))
        }
    }
}

/// A region picks prices and types. It also gives a nominal type its region and zones, unless the nodes do.
fn uses_region(list: Option<&PriceList>, types: &[InstanceType], workers: &Workers) -> bool {
    let nodes_tell = workers.agreed(&names::REGION).is_some() && workers.zones().next().is_some();
    list.is_some_and(|list| list.regions().next().is_some())
        || types.iter().any(|it| !it.locations.is_empty() || it.nominal.is_some() && !nodes_tell)
}

/// Names come before the nodes' labels, so that a cluster can be priced on another cloud.
fn cloud(source: &CatalogSource, types: &[InstanceType], snapshot: &Snapshot) -> Result<Option<Cloud>> {
    let by_nodes = || snapshot.nodes().find_map(|(_, node)| Cloud::of_node(node));
    let cloud = source.cloud.or_else(|| types.iter().find_map(Cloud::of_type)).or_else(by_nodes);
    if cloud.is_none() && types.iter().any(|it| it.nominal.is_some()) {
        return Err(Error::usage("nominal sizes need a cloud's formula: give --cloud eks, gke or aks"));
    }
    Ok(cloud)
}

fn leave_out_unpriced(types: &mut Vec<InstanceType>, warnings: &mut Warnings) -> Result<()> {
    let unpriced = Vec::from_iter(types.extract_if(.., |it| it.price == Price::default()));
    let Some(first) = unpriced.first().map(|it| &it.name) else { return Ok(()) };
    if types.is_empty() {
        return Err(Error::input(format!("none of its types has a price, starting with {first:.60?}")));
    }
    warnings.raise("no-price", "", || match unpriced.len() {
        1 => format!("{first} has no price, and is left out"),
        count => format!("{first} and {} more types have no price, and are left out", count - 1),
    });
    Ok(())
}

//! Offers from instance types, of which only a description is known.

use std::collections::{BTreeMap, BTreeSet};

use arcstr::literal;

use super::cloud::{Cloud, is_spot, spot_keys};
use super::offers::{Catalog, Offer};
use super::pools::{Known, Pool};
use super::selected;
use super::sizing::{Launcher, Sizing};
use crate::cluster::Snapshot;
use crate::control::node_template::{Guess, NodeTemplate, Workers};
use crate::error::{Result, Warnings};
use crate::model::*;

/// Where the nodes are to run.
pub struct Site<'a> {
    pub snapshot: &'a Snapshot,
    pub workers: &'a Workers<'a>,
    /// There is one if any size is nominal.
    pub cloud: Option<Cloud>,
    pub region: Option<Text>,
    /// Spot nodes may be bought for any pod, though no NodePool says so.
    pub buys_spot: bool,
}

/// A type with what all its offers share.
struct Row<'a> {
    listed: &'a InstanceType,
    labels: Labels,
    /// The position of its `max` among the catalog's limits.
    limit: Option<usize>,
}

struct Maker<'a> {
    site: &'a Site<'a>,
    sizing: Option<Sizing>,
    known: Known<'a>,
    has_volumes: bool,
}

/// Offers each type in each way that it can be had.
pub fn offer_types(
    catalog: &mut Catalog,
    types: &[InstanceType],
    site: &Site,
    pools: &[Pool],
    warnings: &mut Warnings,
) -> Result<()> {
    let (snapshot, required_by_pods) = (site.snapshot, selected::requirements(site.snapshot));
    let has_pools = snapshot.count::<NodePool>() > 0;
    let row = |listed| Row::new(listed, site.cloud.filter(|_| has_pools || listed.nominal.is_some()), catalog);
    let rows = Vec::from_iter(types.iter().map(row));
    let keys = rows.iter().filter(|_| has_pools).flat_map(|row| row.labels.iter().map(|(key, _)| key.clone()));
    let maker = Maker {
        site,
        sizing: site.cloud.map(|cloud| Sizing::new(cloud, snapshot)),
        known: Known { keys: keys.collect(), required_by_pods: &required_by_pods },
        has_volumes: snapshot.count::<Claim>() + snapshot.count::<StorageClass>() > 0,
    };
    let [ordinary, spot] = [false, true].map(|is_spot| Labels::from_iter(maker.capacity_labels(None, is_spot)));
    let is_spot_needed = required_by_pods.iter().any(|it| it.matches(&spot) && !it.matches(&ordinary));
    let has_spot_prices = types.iter().any(|listed| listed.price.spot.is_some());

    for (pool, row) in pools
        .iter()
        .map(Some)
        .chain((!has_pools).then_some(None))
        .flat_map(|pool| rows.iter().map(move |row| (pool, row)))
    {
        let (price, before) = (row.listed.price, catalog.offers.len());
        let is_settled = spot_keys().any(|key| row.labels.get(&key).is_some());
        let own = if is_spot(&row.labels) { price.spot.or(price.on_demand) } else { price.on_demand };
        for family in
            own.map(|price| maker.families(row, pool, is_spot(&row.labels), price, warnings)).unwrap_or_default()
        {
            catalog.add_family(family)?;
        }
        // Where no type has a spot price, the ordinary one is the most that a pool of spot nodes can cost.
        let is_spot_only = pool.is_some() && !has_spot_prices && catalog.offers.len() == before;
        let spot_price = price.spot.or(price.on_demand.filter(|_| is_spot_only));
        let is_open = pool.is_some() || site.buys_spot;
        let Some(price) = spot_price.filter(|_| !is_settled && (is_open || is_spot_needed)) else { continue };
        for mut family in maker.families(row, pool, true, price, warnings) {
            family.iter_mut().for_each(|offer| offer.is_last_resort = !is_open);
            catalog.add_family(family)?;
        }
    }
    Ok(())
}

impl<'a> Row<'a> {
    fn new(listed: &'a InstanceType, cloud: Option<Cloud>, catalog: &mut Catalog) -> Self {
        let named = is_label_value(&listed.name).then(|| (names::INSTANCE_TYPE, listed.name.clone()));
        let implied = cloud.map(|cloud| cloud.labels(listed)).unwrap_or_default();
        Self {
            listed,
            labels: implied.with(named.into_iter().chain(listed.labels.entries().iter().cloned())),
            limit: listed.max.map(|max| catalog.add_limit(literal!("the catalog's max"), max.into())),
        }
    }
}

impl Maker<'_> {
    /// A type's offers in its zones, for each set of labels that the pool can give it.
    fn families(
        &self,
        row: &Row,
        pool: Option<&Pool>,
        is_spot: bool,
        price: f64,
        warnings: &mut Warnings,
    ) -> Vec<Vec<Offer>> {
        let (workers, mut families) = (self.site.workers, BTreeMap::<usize, Vec<Offer>>::new());
        let cloud = self.site.cloud.filter(|_| row.listed.nominal.is_some());
        let says_how = cloud.is_some() || pool.is_some() || row.listed.price.spot.is_some();
        let (zones, is_guessed) = self.zones(row.listed, pool);
        for zone in zones {
            let keys = [names::ZONE].into_iter().chain(cloud.map(|cloud| cloud.facts().zone_key.clone()));
            let place = keys.filter_map(|key| Some((key, zone.clone()?)));
            let region =
                self.site.region.clone().filter(|_| cloud.is_some() && workers.agreed(&names::REGION).is_none());
            let capacity = self.capacity_labels(pool, is_spot).filter(|_| says_how);
            let implied = place.chain(region.map(|region| (names::REGION, region))).chain(capacity);
            let labels = workers.complete(&implied.chain(row.labels.entries().iter().cloned()).collect());
            let variants = pool.map_or_else(|| vec![labels.clone()], |pool| pool.admit(&labels, &self.known, warnings));
            for (variant, labels) in variants.into_iter().enumerate() {
                let mut template = self.template(row.listed, pool, labels);
                template.guesses.extend(workers.guesses_architecture(&row.labels).then_some(Guess::Architecture));
                template.guesses.extend(is_guessed.then_some(Guess::Zone));
                let mut offer = Offer::new(row.listed.name.clone(), price, template);
                offer.charges.extend(row.limit.map(|limit| (limit, 1)));
                pool.into_iter().for_each(|pool| pool.charge(&mut offer));
                families.entry(variant).or_default().push(offer);
            }
        }
        families.into_values().collect()
    }

    /// Karpenter's label, and the cloud's own unless Karpenter starts the node on AWS.
    fn capacity_labels(&self, pool: Option<&Pool>, is_spot: bool) -> impl Iterator<Item = (Text, Text)> {
        let cloud = self.site.cloud.filter(|cloud| pool.is_none() || *cloud != Cloud::Eks);
        let value = if is_spot { literal!("spot") } else { literal!("on-demand") };
        cloud.and_then(|cloud| cloud.capacity_label(is_spot)).into_iter().chain([(names::CAPACITY_TYPE, value)])
    }

    /// Where a type can be had, and whether those zones are made up.
    fn zones(&self, listed: &InstanceType, pool: Option<&Pool>) -> (Vec<Option<Text>>, bool) {
        let some = |zones: &mut dyn Iterator<Item = &Text>| Vec::from_iter(zones.cloned().map(Some));
        if !listed.zones.is_empty() {
            return (some(&mut listed.zones.iter()), false);
        }
        let mut used = BTreeSet::from_iter(self.site.workers.zones());
        used.extend(pool.into_iter().flat_map(Pool::zones));
        let (region, cloud) = (self.site.region.as_ref(), self.site.cloud.filter(|_| listed.nominal.is_some()));
        let here = listed.locations.iter().filter(|(own, _)| region.is_none_or(|region| own == region));
        let on_offer = BTreeSet::from_iter(here.clone().filter_map(|(_, zone)| zone.as_ref()));
        // Zones of another region, or invented ones, say nothing about those on offer.
        let is_comparable = used.iter().any(|zone| here.clone().any(|(region, _)| zone.starts_with(region.as_str())));
        match (cloud, region) {
            _ if !listed.locations.is_empty() && here.clone().next().is_none() => (Vec::new(), false),
            _ if is_comparable => (some(&mut used.intersection(&on_offer).copied()), false),
            _ if !used.is_empty() => (some(&mut used.into_iter()), false),
            _ if !on_offer.is_empty() => (some(&mut on_offer.into_iter()), false),
            (Some(cloud), Some(region)) if listed.locations.is_empty() => {
                (cloud.facts().zones.map(|suffix| Some(arcstr::format!("{region}{suffix}"))).into(), true)
            }
            _ => (vec![None], false),
        }
    }

    fn template(&self, listed: &InstanceType, pool: Option<&Pool>, labels: Labels) -> NodeTemplate {
        let (workers, model) = (self.site.workers, self.site.workers.model(&labels));
        let taints = pool.map_or_else(|| listed.taints.clone(), |pool| pool.taints(&listed.taints));
        let (capacity, allocatable) = (listed.allocatable.clone(), listed.allocatable.clone());
        let mut node = Node { labels, taints, capacity, allocatable, ..Node::default() };
        let (Some(size), Some(sizing), Some(cloud)) = (&listed.nominal, &self.sizing, self.site.cloud) else {
            let mut template = workers.template(node, model.map(|(_, copy)| copy));
            listed
                .max_volumes
                .into_iter()
                .for_each(|it| workers.drivers().for_each(|driver| template.set_attach_limit(driver, it)));
            return template;
        };

        let class = pool.and_then(|pool| pool.class);
        let is_alike =
            |real: &Node| class.is_none() || real.labels.get(&names::NODE_POOL) == node.labels.get(&names::NODE_POOL);
        match &model {
            Some((real, copy)) if is_alike(real) => {
                node.allocatable.fill_from(&copy.node.allocatable);
                node.capacity.fill_from(&copy.node.capacity);
            }
            _ => {
                let memory = model.as_ref().map(|(real, _)| real.capacity.amount("memory")).filter(|bytes| *bytes > 0);
                let launcher = pool.map_or(Launcher::Service, |_| Launcher::Karpenter(class));
                let is_arm = node.labels.get(&names::ARCH).is_some_and(|arch| arch == "arm64");
                [node.capacity, node.allocatable] = sizing.size(size, is_arm, launcher, &listed.allocatable, memory);
            }
        }
        node.taints
            .extend(cloud.taints(&node.labels).filter(|taint| node.taints.iter().all(|own| own.key != taint.key)));

        let (driver, is_real) = (&cloud.facts().driver, model.is_some());
        let mut template = workers.template(node, model.map(|(_, copy)| copy));
        template.guesses.extend((!is_real).then_some(Guess::Memory));
        match (sizing.attach_limit(size, listed.max_volumes), template.attach_limit(driver)) {
            (_, Some(_)) if is_real => {}
            (Some(limit), _) => template.set_attach_limit(driver, limit),
            (None, Some(_)) => {}
            (None, None) => template.guesses.extend(self.has_volumes.then_some(Guess::AttachLimit)),
        }
        template
    }
}

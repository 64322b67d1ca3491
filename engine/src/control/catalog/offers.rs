//! Offers, the limits on them, and purchases among them.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use ahash::{AHashMap, AHashSet};
use smallvec::SmallVec;

use super::cloud::is_spot;
use crate::cluster::Snapshot;
use crate::control::node_template::NodeTemplate;
use crate::error::{Error, Result, Warnings};
use crate::model::{Node, Price, Text, names};

/// How many nodes of each offer.
pub type Purchase = Vec<usize>;

/// Leaves room for an index in a name that must be a label value too.
const STEM_BYTES: usize = 50;
const MOST_OFFERS: usize = 200_000;

/// One type of node in one zone.
#[derive(Clone, Debug)]
pub struct Offer {
    pub kind: Text,
    pub price: f64,
    pub template: Arc<NodeTemplate>,
    /// It is on offer only because some pods can use nothing else.
    pub is_last_resort: bool,
    /// What one node takes of each of the catalog's limits that bear on it.
    pub charges: SmallVec<[(usize, i64); 2]>,
    /// The first of the offers that differ from it only in zone. They stand together.
    pub family: usize,
    /// What the names of its nodes start with.
    stem: String,
}

impl Offer {
    pub(super) fn new(kind: Text, price: f64, template: NodeTemplate) -> Self {
        let (is_last_resort, charges, family, stem) = Default::default();
        Self { kind, price, template: Arc::new(template), is_last_resort, charges, family, stem }
    }

    pub fn zone(&self) -> Option<&Text> {
        self.template.node.zone()
    }

    pub fn node_pool(&self) -> Option<&Text> {
        self.template.node.labels.get(&names::NODE_POOL)
    }

    pub fn is_spot(&self) -> bool {
        is_spot(&self.template.node.labels)
    }
}

/// A price with the zones that it is for, or none for all.
type ZonalPrice = (Vec<Text>, Price);

/// A ceiling that several offers share.
#[derive(Clone, Debug)]
pub(super) struct Limit {
    /// Such as `the catalog's max`.
    pub name: Text,
    pub left: i64,
}

#[derive(Clone, Debug, Default)]
pub struct Catalog {
    pub offers: Vec<Offer>,
    pub(super) limits: Vec<Limit>,
    /// By type in lower case.
    pub(super) prices: Arc<AHashMap<String, Vec<ZonalPrice>>>,
}

/// Making one.
impl Catalog {
    /// Adds the offers of one type in each of its zones.
    pub(super) fn add_family(&mut self, offers: impl IntoIterator<Item = Offer>) -> Result<()> {
        let family = self.offers.len();
        self.offers.extend(offers.into_iter().map(|offer| Offer { family, ..offer }));
        if self.offers.len() > MOST_OFFERS {
            return Err(Error::limit("past the limit of 200,000 types times zones, capacity types and NodePools"));
        }
        Ok(())
    }

    /// Returns its position.
    pub(super) fn add_limit(&mut self, name: Text, left: i64) -> usize {
        self.limits.push(Limit { name, left });
        self.limits.len() - 1
    }

    /// Gives each offer names that no node of this cluster has.
    pub fn name_nodes_for(&mut self, snapshot: &Snapshot) {
        let nodes = snapshot.nodes().map(|(_, node)| &node.name);
        let named = nodes.chain(snapshot.pods().filter_map(|(_, pod)| pod.node.as_ref()));
        let earlier = named.filter(|name| name.starts_with("new-")).filter_map(|name| name.rsplit_once('-'));
        let mut taken: AHashSet<String> = earlier.map(|(stem, _)| stem.to_owned()).collect();
        for offer in &mut self.offers {
            let plain = plain_stem(offer);
            let mut choices = std::iter::once(plain.clone()).chain((2..).map(|number| format!("{plain}.{number}")));
            offer.stem = choices.find(|stem| taken.insert(stem.clone())).expect("the choices never end");
        }
    }

    /// A catalog of some of the offers, which must be given in order.
    pub fn only(&self, offers: &[usize]) -> Self {
        let mut narrow = Self { offers: Vec::new(), limits: self.limits.clone(), prices: self.prices.clone() };
        for relatives in offers.chunk_by(|a, b| self.offers[*a].family == self.offers[*b].family) {
            let family = narrow.offers.len();
            narrow.offers.extend(relatives.iter().map(|offer| Offer { family, ..self.offers[*offer].clone() }));
        }
        narrow
    }

    /// What can still be bought after this purchase.
    pub fn after(&self, purchase: &[usize]) -> Self {
        let left = self.stock(purchase).left;
        let limits = self.limits.iter().zip(left).map(|(limit, left)| Limit { left, ..limit.clone() }).collect();
        Self { limits, ..self.clone() }
    }
}

/// Nodes.
impl Catalog {
    pub fn has_prices(&self) -> bool {
        !self.prices.is_empty()
    }

    /// What any node costs, by its instance type and zone. A spot node with no spot price costs the ordinary one.
    pub fn price_of(&self, node: &Node) -> Option<f64> {
        let rows = self.prices.get(&node.instance_type()?.to_ascii_lowercase())?;
        let is_here = |(zones, _): &&ZonalPrice| node.zone().is_some_and(|zone| zones.contains(zone));
        let (_, price) = rows.iter().find(is_here).or(rows.first())?;
        price.spot.filter(|_| is_spot(&node.labels)).or(price.on_demand)
    }

    /// The name of the node of that number among those of an offer.
    pub fn name(&self, offer: usize, number: usize) -> Text {
        arcstr::format!("{}-{number}", self.offers[offer].stem)
    }

    /// Each node of a purchase, with its name.
    pub fn nodes(&self, purchase: &[usize]) -> Vec<(&NodeTemplate, Text)> {
        let numbered = self.bought(purchase).flat_map(|(offer, count)| (0..count).map(move |it| (offer, it)));
        numbered.map(|(offer, number)| (&*self.offers[offer].template, self.name(offer, number))).collect()
    }

    /// The offer that a node of this name is of, if it is one of a purchase.
    pub fn offer_of(&self, node: &str, purchase: &[usize]) -> Option<usize> {
        let (stem, _) = node.rsplit_once('-')?;
        self.bought(purchase).map(|(offer, _)| offer).find(|offer| self.offers[*offer].stem == stem)
    }

    /// Warns of whatever a purchase takes for granted.
    pub fn warn(&self, purchase: &[usize], before: &Snapshot, warnings: &mut Warnings) {
        let architectures = BTreeSet::from_iter(before.nodes().filter_map(|(_, node)| node.labels.get(&names::ARCH)));
        for offer in self.bought(purchase).map(|(offer, _)| &self.offers[offer]) {
            offer.template.warn(warnings);
            if offer.is_spot() && !self.prices.is_empty() {
                warnings.raise("spot-price", "", || {
                    format!("{} is bought as spot, whose price changes and which may not be on offer", offer.kind)
                });
            }
            let arch = offer.template.node.labels.get(&names::ARCH).filter(|_| offer.node_pool().is_none());
            let is_new =
                |arch: &&Text| if architectures.is_empty() { *arch != "amd64" } else { !architectures.contains(arch) };
            if let Some(arch) = arch.filter(is_new) {
                warnings.raise("other-architecture", arch, || {
                    format!("{} is {arch}, as no node is so far: images must be built for it, or a NodePool can rule it out", offer.kind)
                });
            }
        }
    }
}

/// Purchases.
impl Catalog {
    pub fn nothing(&self) -> Purchase {
        vec![0; self.offers.len()]
    }

    /// Each offer that a purchase has any of, with how many.
    pub fn bought<'a>(&self, purchase: &'a [usize]) -> impl Iterator<Item = (usize, usize)> + Clone + use<'a> {
        purchase.iter().copied().enumerate().filter(|(_, count)| *count > 0)
    }

    pub fn cost(&self, purchase: &[usize]) -> f64 {
        tidy(self.bought(purchase).fold(0.0, |sum, (offer, count)| sum + self.offers[offer].price * count as f64))
    }

    /// The offers of each family.
    pub fn families(&self) -> impl Iterator<Item = Range<usize>> {
        (0..self.offers.len()).filter(|offer| self.offers[*offer].family == *offer).map(|first| self.relatives(first))
    }

    /// The offers of this one's family.
    pub fn relatives(&self, offer: usize) -> Range<usize> {
        let family = self.offers[offer].family;
        family..family + self.offers[family..].iter().take_while(|other| other.family == family).count()
    }

    /// What the limits leave after a purchase.
    pub fn stock(&self, purchase: &[usize]) -> Stock<'_> {
        let mut stock = Stock { catalog: self, left: self.limits.iter().map(|limit| limit.left).collect() };
        self.bought(purchase).for_each(|(offer, count)| stock.charge(offer, count));
        stock
    }

    /// `purchase` and as much of `more` as the limits allow.
    pub fn sum(&self, purchase: &[usize], more: impl IntoIterator<Item = usize>) -> Purchase {
        let mut stock = self.stock(purchase);
        purchase.iter().zip(more).enumerate().map(|(offer, (held, more))| held + stock.take(offer, more)).collect()
    }

    pub fn is_within_limits(&self, purchase: &[usize]) -> bool {
        let stock = self.stock(purchase);
        self.bought(purchase)
            .flat_map(|(offer, _)| &self.offers[offer].charges)
            .all(|(limit, _)| stock.left[*limit] >= 0)
    }

    /// As many of each type as `purchase` has, shared evenly among its zones.
    pub fn evened(&self, purchase: &[usize]) -> Purchase {
        let (mut even, mut turn) = (self.nothing(), 0);
        for zones in self.families() {
            for _ in 0..purchase[zones.clone()].iter().sum() {
                even[zones.start + turn % zones.len()] += 1;
                turn += 1;
            }
        }
        even
    }
}

pub struct Stock<'a> {
    catalog: &'a Catalog,
    left: Vec<i64>,
}

impl Stock<'_> {
    /// How many more of an offer can be had; `usize::MAX` if there is no limit.
    pub fn left(&self, offer: usize) -> usize {
        self.allowances(offer).map(|(count, _)| count).min().unwrap_or(usize::MAX)
    }

    /// The name of a limit that allows no more of an offer.
    pub fn exhausted(&self, offer: usize) -> Option<&Text> {
        self.allowances(offer).find(|(count, _)| *count == 0).map(|(_, limit)| &self.catalog.limits[limit].name)
    }

    /// Takes as many as can be had, up to `count`, and returns their number.
    pub fn take(&mut self, offer: usize, count: usize) -> usize {
        let count = count.min(self.left(offer));
        self.charge(offer, count);
        count
    }

    fn allowances(&self, offer: usize) -> impl Iterator<Item = (usize, usize)> {
        let charges = self.catalog.offers[offer].charges.iter();
        charges.map(|(limit, each)| ((self.left[*limit].max(0) / each) as usize, *limit))
    }

    fn charge(&mut self, offer: usize, count: usize) {
        for (limit, each) in &self.catalog.offers[offer].charges {
            self.left[*limit] = self.left[*limit].saturating_sub(each.saturating_mul(count as i64));
        }
    }
}

/// A sum of prices without the noise of binary fractions, so that equal costs compare equal.
pub fn tidy(cost: f64) -> f64 {
    // Adding zero turns the -0 of an empty sum into 0.
    if cost < 1e6 { (cost * 1e9).round() / 1e9 + 0.0 } else { cost }
}

fn plain_stem(offer: &Offer) -> String {
    let text = format!("new-{}-{}", offer.kind, offer.zone().map_or("", Text::as_str)).to_ascii_lowercase();
    let words: Vec<_> =
        text.split(|mark: char| !mark.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let mut stem = words.join("-");
    stem.truncate(STEM_BYTES);
    stem.trim_end_matches('-').to_owned()
}

//! The nodes that can be bought.

mod kinds;
mod table;

use std::sync::Arc;

use ahash::AHashSet;

use crate::cluster::Snapshot;
use crate::model::{Node, Text, names};

/// How many nodes of each offer.
pub type Purchase = Vec<usize>;

/// Leaves room for an index in a name that must be a label value too.
const STEM_BYTES: usize = 50;

/// One type of node in one zone.
#[derive(Clone, Debug)]
pub struct Offer {
    pub kind: Text,
    pub price: f64,
    /// The first offer of its row of the catalog. They stand together, and share `limit`.
    pub family: usize,
    pub limit: usize,
    /// What its nodes are like. A label whose value is this one's name takes each node's name.
    pub like: Node,
}

impl Offer {
    pub fn zone(&self) -> Option<&Text> {
        self.like.labels.get(&names::ZONE)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Catalog {
    pub offers: Vec<Offer>,
    /// What the names of each offer's nodes start with.
    stems: Vec<String>,
}

impl Catalog {
    fn new(offers: Vec<Offer>, snapshot: &Snapshot) -> Self {
        let nodes = snapshot.nodes().map(|(_, node)| &node.name);
        let named = nodes.chain(snapshot.pods().filter_map(|(_, pod)| pod.node.as_ref()));
        let earlier = named.filter(|name| name.starts_with("new-")).filter_map(|name| name.rsplit_once('-'));
        let mut taken: AHashSet<String> = earlier.map(|(stem, _)| stem.to_owned()).collect();
        let mut stem = |offer: &Offer| {
            let plain = plain_stem(offer);
            let mut choices = std::iter::once(plain.clone()).chain((2..).map(|number| format!("{plain}.{number}")));
            choices.find(|stem| taken.insert(stem.clone())).expect("the choices never end")
        };
        Self { stems: offers.iter().map(&mut stem).collect(), offers }
    }

    /// The node of that number among those of an offer. No other node has its name.
    pub fn node(&self, offer: usize, number: usize) -> Arc<Node> {
        let (like, name) = (&self.offers[offer].like, arcstr::format!("{}-{number}", self.stems[offer]));
        let own = like.labels.iter().filter(|(_, value)| !like.name.is_empty() && **value == like.name);
        let own = own.map(|(key, _)| key.clone()).chain([names::HOSTNAME]).map(|key| (key, name.clone()));
        Arc::new(Node { labels: like.labels.with(own), name: name.clone(), ..like.clone() })
    }

    /// The nodes that `purchase` has beyond `owned`, each with its offer.
    pub fn nodes(&self, owned: &[usize], purchase: &[usize]) -> impl Iterator<Item = (usize, Arc<Node>)> {
        let numbers = owned.iter().zip(purchase).map(|(from, to)| *from..*to).enumerate();
        numbers.flat_map(move |(offer, numbers)| numbers.map(move |number| (offer, self.node(offer, number))))
    }

    pub fn nothing(&self) -> Purchase {
        vec![0; self.offers.len()]
    }

    pub fn cost(&self, purchase: &[usize]) -> f64 {
        let sum = self.offers.iter().zip(purchase).fold(0.0, |sum, (offer, count)| sum + offer.price * *count as f64);
        tidy(sum)
    }

    /// The offers that share a limit with `offer`.
    pub fn relatives(&self, offer: usize) -> std::ops::Range<usize> {
        let family = self.offers[offer].family;
        family..family + self.offers[family..].iter().take_while(|other| other.family == family).count()
    }

    /// How many more of an offer the limits allow; `usize::MAX` if there is none.
    pub fn left(&self, offer: usize, purchase: &[usize]) -> usize {
        match self.offers[offer].limit {
            usize::MAX => usize::MAX,
            limit => limit.saturating_sub(purchase[self.relatives(offer)].iter().sum()),
        }
    }

    /// `purchase` and as much of `more` as the limits allow.
    pub fn sum(&self, purchase: &[usize], more: impl IntoIterator<Item = usize>) -> Purchase {
        let mut sum = purchase.to_vec();
        for (offer, count) in more.into_iter().enumerate() {
            sum[offer] += count.min(self.left(offer, &sum));
        }
        sum
    }

    /// As many of each type as `purchase` has, shared evenly among its zones.
    pub fn evened(&self, purchase: &[usize]) -> Purchase {
        let mut even = self.nothing();
        let mut turn = 0;
        for family in (0..self.offers.len()).filter(|offer| self.offers[*offer].family == *offer) {
            let zones = self.relatives(family);
            for _ in 0..purchase[zones.clone()].iter().sum() {
                even[family + turn % zones.len()] += 1;
                turn += 1;
            }
        }
        even
    }
}

/// A sum of prices without the noise of binary fractions, so that equal costs compare equal.
pub fn tidy(cost: f64) -> f64 {
    if cost < 1e6 { (cost * 1e9).round() / 1e9 } else { cost }
}

fn plain_stem(offer: &Offer) -> String {
    let text = format!("new-{}-{}", offer.kind, offer.zone().map_or("", Text::as_str)).to_ascii_lowercase();
    let words: Vec<_> =
        text.split(|mark: char| !mark.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let mut stem = words.join("-");
    stem.truncate(STEM_BYTES);
    stem.trim_end_matches('-').to_owned()
}

//! The purchase that seems to do most with a given sum of money.
//!
//! The necessary conditions say which mix of types is cheapest, but a scheduler needs room to spare beyond them. So the
//! sum buys the mix that has the same slack in every condition, and in none more than a known answer has.

use std::collections::BTreeMap;

use super::bound::Condition;
use super::problem::Problem;
use crate::control::catalog::Purchase;
use crate::plan::packing::{Bin, Constraints};

/// A slack is looked for this many times for each sum, or until its mix costs within this share of the sum.
const STEPS: usize = 10;
const NEAR: f64 = 0.01;
/// What is left of a sum after the whole nodes of its mix goes on at most this many more.
const ODD_NODES: usize = 6;

/// Where the shares of the types come from.
#[derive(Clone, Copy, PartialEq)]
pub enum Recipe {
    Conditions,
    /// Those of the known answer, in case it meets a need that no condition shows.
    Answer,
}

pub struct Mixer<'a> {
    problem: &'a Problem<'a>,
    conditions: &'a [Condition],
    answer: Purchase,
    /// The answer's slack in each condition.
    slacks: Vec<f64>,
    bins: Vec<Bin>,
    /// Each slack that has been solved for, in rising order, with the cost and the counts of its mix.
    mixes: Vec<(f64, f64, Vec<f64>)>,
}

impl<'a> Mixer<'a> {
    pub fn new(problem: &'a Problem<'a>, conditions: &'a [Condition], answer: &Purchase) -> Self {
        let slacks = Vec::from_iter(conditions.iter().map(|it| it.slack_of(answer).max(0.0)));
        let is_wanted = |offer: usize| {
            let is_in_use = || answer[problem.catalog.relatives(offer)].iter().any(|count| *count > 0);
            problem.open[offer] && problem.roomy.as_ref().is_none_or(|roomy| roomy[offer] || is_in_use())
        };
        let bins = problem.bins.iter().enumerate();
        let bins = bins.map(|(offer, bin)| Bin { limit: if is_wanted(offer) { bin.limit } else { 0 }, ..bin.clone() });
        let mut mixer =
            Self { problem, conditions, answer: answer.clone(), slacks, bins: bins.collect(), mixes: Vec::new() };
        mixer.mixes = vec![mixer.mix(0.0), mixer.mix(1.0)];
        mixer
    }

    /// It costs no more than `sum`.
    pub fn spend(&mut self, sum: f64, recipe: Recipe) -> Purchase {
        let (catalog, (slack, mix_cost, mix)) = (&self.problem.catalog, self.mix_near(sum));
        let (cost, counts) = match recipe {
            Recipe::Conditions => (mix_cost, mix),
            Recipe::Answer => (catalog.cost(&self.answer), self.answer.iter().map(|count| *count as f64).collect()),
        };
        let counts = Vec::from_iter(counts.iter().map(|count| count * (sum / cost).min(1.0 + NEAR)));
        let mut purchase = self.whole_nodes(&counts, recipe);
        let wanted = self.constraints(slack + NEAR);
        for _ in 0..ODD_NODES {
            let (left, stock) = (sum - catalog.cost(&purchase), catalog.stock(&purchase));
            let is_possible = |offer: &usize| {
                let held: usize = purchase[catalog.relatives(*offer)].iter().sum();
                self.bins[*offer].price <= left && held < self.bins[*offer].limit && stock.left(*offer) > 0
            };
            let Some(offer) = wanted.most_helpful(&purchase, self.by_zone(&purchase).into_iter().filter(is_possible))
            else {
                break;
            };
            purchase[offer] += 1;
        }
        purchase
    }

    fn constraints(&self, slack: f64) -> Constraints<'_> {
        Constraints::new(
            &self.bins,
            self.conditions.iter().zip(&self.slacks).map(|(it, most)| it.with_slack(slack.min(*most))),
        )
    }

    fn mix(&self, slack: f64) -> (f64, f64, Vec<f64>) {
        let counts = self.constraints(slack).in_part();
        (slack, counts.iter().zip(&self.bins).map(|(count, bin)| count * bin.price).sum(), counts)
    }

    fn mix_near(&mut self, sum: f64) -> (f64, f64, Vec<f64>) {
        let miss = |mix: &(f64, f64, Vec<f64>)| (mix.1 - sum).abs();
        for step in 0..STEPS {
            let above = self.mixes.partition_point(|mix| mix.1 < sum);
            let (Some(low), Some(high)) = (self.mixes.get(above.wrapping_sub(1)), self.mixes.get(above)) else { break };
            if miss(low).min(miss(high)) <= NEAR * sum {
                break;
            }
            // Interpolating alone would creep along where the cost levels off.
            let share = if step % 2 == 0 { (sum - low.1) / (high.1 - low.1) } else { 0.5 };
            self.mixes.insert(above, self.mix(low.0 + share * (high.0 - low.0)));
        }
        self.mixes.iter().min_by(|a, b| miss(a).total_cmp(&miss(b))).cloned().expect("there are two at least")
    }

    /// Each type's whole nodes. No condition knows of spread or volumes, so they take the zones as the answer does.
    fn whole_nodes(&self, counts: &[f64], recipe: Recipe) -> Purchase {
        let (catalog, mut purchase) = (&self.problem.catalog, self.problem.catalog.nothing());
        let as_they_are = Vec::from_iter(counts.iter().map(|count| (count + 1e-6) as usize));
        let mut families = Vec::from_iter(catalog.families());
        families.sort_by(|a, b| catalog.offers[b.start].price.total_cmp(&catalog.offers[a.start].price));
        let mut zones = Zones::new(self.problem, &self.answer, &purchase);
        for family in families {
            for _ in 0..(counts[family.clone()].iter().sum::<f64>() + 1e-6) as usize {
                let offer = family
                    .clone()
                    .min_by(|a, b| zones.fullness(*a).total_cmp(&zones.fullness(*b)))
                    .unwrap_or(family.start);
                purchase[offer] += 1;
                zones.add(offer, 1);
            }
        }
        let necessary = self.constraints(0.0);
        let is_worse = necessary.margin(&purchase).min(1.0) < necessary.margin(&as_they_are).min(1.0);
        if is_worse || (recipe == Recipe::Answer && !zones.are_even) { as_they_are } else { purchase }
    }

    /// The offers, those of the zones that have least first.
    fn by_zone(&self, purchase: &Purchase) -> Vec<usize> {
        let (zones, mut offers) =
            (Zones::new(self.problem, &self.answer, purchase), Vec::from_iter(0..self.bins.len()));
        offers.sort_by_cached_key(|offer| zones.fullness(*offer).to_bits());
        offers
    }
}

/// The cores that a purchase has in each zone, beside those that an answer has.
struct Zones<'a> {
    problem: &'a Problem<'a>,
    cores: BTreeMap<Option<&'a str>, [f64; 2]>,
    /// The answer's are so nearly equal that the difference is taken for chance.
    are_even: bool,
}

impl<'a> Zones<'a> {
    fn new(problem: &'a Problem<'a>, answer: &Purchase, purchase: &Purchase) -> Self {
        let mut cores = BTreeMap::<_, [f64; 2]>::new();
        for (index, offer) in problem.catalog.offers.iter().enumerate() {
            cores.entry(offer.zone().map(|zone| zone.as_str())).or_default()[1] +=
                answer[index] as f64 * problem.bins[index].room[0] as f64;
        }
        let most = cores.values().map(|[_, known]| *known).fold(0.0, f64::max);
        let mut zones = Self { problem, are_even: cores.values().all(|[_, known]| *known >= 0.7 * most), cores };
        problem.catalog.bought(purchase).for_each(|(offer, count)| zones.add(offer, count));
        zones
    }

    fn zone(&self, offer: usize) -> Option<&'a str> {
        self.problem.catalog.offers[offer].zone().map(|zone| zone.as_str())
    }

    fn add(&mut self, offer: usize, count: usize) {
        self.cores.entry(self.zone(offer)).or_default()[0] += count as f64 * self.problem.bins[offer].room[0] as f64;
    }

    /// Of the offer's zone.
    fn fullness(&self, offer: usize) -> f64 {
        let [held, known] = self.cores[&self.zone(offer)];
        if self.are_even { held } else { (held + 1.0) / (known + 1e-9) }
    }
}

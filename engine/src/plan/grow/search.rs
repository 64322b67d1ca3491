//! The search for a cheaper purchase than the first.
//!
//! Purchases are tried in an order that is fixed. Other threads try those that are likely to come next, which saves
//! time and changes nothing else.

use std::ops::Range;

use ahash::{AHashMap, AHashSet};

use super::bound::Condition;
use super::enlarge::FirstAnswer;
use super::mix::{Mixer, Recipe};
use super::problem::Problem;
use super::trial::Trial;
use crate::control::catalog::Purchase;
use crate::error::{Error, Result};
use crate::model::limits;
use crate::plan::bisect::last_passing;
use crate::plan::packing::{Bin, Constraints};

/// Sums that differ by less than this share are not told apart.
const PRECISION: f64 = 0.002;
/// The most sums that are tried with one recipe.
const MOST_SUMS: usize = 12;
/// A purchase that leaves out no more pods than this may have failed by chance.
const NEAR_MISS: usize = 2;
/// With fewer trials than this, single nodes are not worth giving back or trading.
const SMALL_BUDGET: usize = 20;

/// The cheapest purchase that can be found which does as well as the first.
pub fn cheapest(problem: &Problem, conditions: &[Condition], first: FirstAnswer) -> Result<Trial> {
    if first.best.purchase.iter().all(|count| *count == 0) {
        return Ok(first.best);
    }
    let constraints = Constraints::new(&problem.bins, conditions.iter().map(|it| it.with_slack(0.0)));
    let (budget, floor) = (first.best.budget(problem), constraints.least_cost());
    let range = Bracket {
        low: floor,
        is_low_tried: false,
        high: 0.0,
        short_at: first.short_at,
        next: first.estimate,
        passes: 0,
        missed: 0,
    };
    let mut mixer = Mixer::new(problem, conditions, &first.best.purchase);
    let mut search = Search {
        problem,
        constraints,
        tried: AHashSet::new(),
        ahead: AHashMap::new(),
        budget,
        best: first.best,
        missed: 0,
        near_misses: Vec::new(),
    };
    let is_mixed = search.narrow(&mut mixer, Recipe::Conditions, range)?;
    if !is_mixed {
        search.budget += search.tried.len();
        search.narrow(&mut mixer, Recipe::Answer, range)?;
    }
    search.retry_near_misses()?;
    if is_mixed && budget < SMALL_BUDGET {
        return Ok(search.best);
    }
    search.trim()?;
    if search.has_budget() && search.go_through_the_list()? {
        return Ok(search.best);
    }
    // Where a rule keeps zones level, one type bought evenly can cost far less than any mix that is like the first.
    search.budget = search.budget.max(search.tried.len() + budget / 2);
    if search.try_single_types()? {
        search.trim()?;
    }
    search.swap()?;
    Ok(search.best)
}

/// The sums between one that is too little and one that is enough.
#[derive(Clone, Copy)]
struct Bracket {
    low: f64,
    /// Until a sum has failed, `low` is only the lower bound, and the search steps down from `high`.
    is_low_tried: bool,
    high: f64,
    /// Where another mix fell short, and the sum to try next if there is a better guess than the rule's.
    short_at: f64,
    next: Option<f64>,
    passes: i32,
    /// How many pods were left out at `low`, if that is known.
    missed: usize,
}

impl Bracket {
    fn sum(&self) -> Option<f64> {
        let step = ((self.high - self.short_at) / 2.0).max(PRECISION * self.high * 2_f64.powi(2 * self.passes));
        let middle = self.low.midpoint(self.high);
        let by_rule = if self.is_low_tried { middle } else { middle.max(self.high - step) };
        let sum = self.next.filter(|sum| (self.low..self.high * (1.0 - PRECISION)).contains(sum)).unwrap_or(by_rule);
        (self.high - self.low > PRECISION * self.high).then_some(sum)
    }

    fn passed(self, cost: f64) -> Self {
        Self { high: cost, next: None, passes: self.passes + 1, ..self }
    }

    /// The pods that are left out fall about in step with the sum, so two failures point to where none would be.
    fn failed(self, sum: f64, missed: usize) -> Self {
        let is_falling = (1..self.missed).contains(&missed);
        let end = is_falling.then(|| sum + (sum - self.low) * missed as f64 / (self.missed - missed) as f64);
        Self { low: sum, is_low_tried: true, next: end, missed, ..self }
    }
}

struct Search<'a> {
    problem: &'a Problem<'a>,
    constraints: Constraints<'a>,
    tried: AHashSet<Purchase>,
    /// The trials that other threads have made.
    ahead: AHashMap<Purchase, Result<Trial>>,
    budget: usize,
    best: Trial,
    /// How many more pods than that the latest trial left out.
    missed: usize,
    near_misses: Vec<Purchase>,
}

impl Search<'_> {
    fn cost(&self) -> f64 {
        self.problem.catalog.cost(&self.best.purchase)
    }

    fn has_budget(&self) -> bool {
        self.tried.len() < self.budget
    }

    /// The purchase as it would be made, if it is new, allowed, cheaper than the best, and might be enough.
    fn promising(&self, purchase: Purchase) -> Option<Purchase> {
        let Problem { catalog, fleet, bins, .. } = self.problem;
        let rank = |purchase: &Purchase| (catalog.cost(purchase), purchase.iter().sum::<usize>());
        let is_even = fleet.balanced(catalog, purchase.clone()) == purchase;
        let purchase = if is_even { purchase } else { fleet.balanced(catalog, catalog.evened(&purchase)) };
        let is_in_stock = |(offer, _)| purchase[catalog.relatives(offer)].iter().sum::<usize>() <= bins[offer].limit;
        let is_promising = rank(&purchase) < rank(&self.best.purchase)
            && self.constraints.are_met_by(&purchase)
            && fleet.has_few_types(catalog, &purchase)
            && catalog.is_within_limits(&purchase)
            && catalog.bought(&purchase).all(is_in_stock);
        (is_promising && !self.tried.contains(&purchase)).then_some(purchase)
    }

    /// Keeps the purchase if it is cheaper and does as well, and says whether it did.
    fn attempt(&mut self, purchase: Purchase, likely_next: impl IntoIterator<Item = Purchase>) -> Result<bool> {
        let (problem, has_budget) = (self.problem, self.has_budget());
        let Some(purchase) = self.promising(purchase).filter(|_| has_budget) else { return Ok(false) };
        problem.runtime.progress("trying cheaper purchases", self.tried.len(), self.budget)?;
        if !self.ahead.contains_key(&purchase) {
            let width = problem.quiet.thread_count().min(self.budget - self.tried.len());
            let next = likely_next
                .into_iter()
                .take(100 * width)
                .filter_map(|it| self.promising(it))
                .filter(|it| *it != purchase);
            let batch = Vec::from_iter([purchase.clone()].into_iter().chain(next).take(width));
            let runtime = if batch.len() > 1 { problem.quiet.nested() } else { problem.quiet.clone() };
            let trials = problem.quiet.map(&batch, |purchase| Trial::of(problem, purchase, &runtime));
            self.ahead = batch.into_iter().zip(trials).collect();
        }
        let mut trial = self.ahead.remove(&purchase).expect("it has been tried")?;
        let is_kept = trial.matches(&self.best.shortfall, problem)?;
        self.missed = trial.shortfall.beyond(&self.best.shortfall);
        self.near_misses.extend((1..=NEAR_MISS).contains(&self.missed).then(|| purchase.clone()));
        self.tried.insert(purchase);
        Ok(is_kept.then(|| self.best = trial).is_some())
    }

    /// Tries purchases in order until one is kept, and says whether any was.
    fn attempt_each(&mut self, purchases: &[Purchase]) -> Result<bool> {
        for (index, purchase) in purchases.iter().enumerate() {
            if self.has_budget() && self.attempt(purchase.clone(), purchases[index + 1..].iter().cloned())? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Closes in on the least sum that is enough with one recipe. Says whether it found any that is.
    fn narrow(&mut self, mixer: &mut Mixer, recipe: Recipe, bracket: Bracket) -> Result<bool> {
        let (mut bracket, start) = (Bracket { high: self.cost(), ..bracket }, self.tried.len());
        for _ in 0..MOST_SUMS {
            let is_hopeless = recipe == Recipe::Conditions && bracket.passes == 0 && self.tried.len() >= start + 3;
            let Some(sum) = bracket.sum().filter(|_| self.has_budget() && !is_hopeless) else { break };
            let purchase = mixer.spend(sum, recipe);
            // Each sum is spent whatever the threads, since the mixer learns from it.
            let next = [bracket.passed(self.problem.catalog.cost(&purchase)), bracket.failed(sum, 0)];
            let next = Vec::from_iter(next.iter().filter_map(Bracket::sum).map(|sum| mixer.spend(sum, recipe)));
            self.missed = 0;
            let has_passed = self.attempt(purchase, next)?;
            bracket = if has_passed { bracket.passed(self.cost()) } else { bracket.failed(sum, self.missed) };
        }
        Ok(bracket.passes > 0)
    }

    /// Tries the cheapest purchase that nearly did with the counts of its main type moved on by a zone at a time.
    fn retry_near_misses(&mut self) -> Result<()> {
        let catalog = &self.problem.catalog;
        let Some(near) = self.near_misses.iter().min_by(|a, b| catalog.cost(a).total_cmp(&catalog.cost(b))) else {
            return Ok(());
        };
        let spent =
            |zones: &Range<usize>| near[zones.clone()].iter().sum::<usize>() as f64 * catalog.offers[zones.start].price;
        let main = catalog.families().max_by(|a, b| spent(a).total_cmp(&spent(b))).unwrap_or_default();
        let turned = |purchase: &Purchase| {
            let mut turned = purchase.clone();
            turned[main.clone()].rotate_right(1);
            Some(turned).filter(|turned| turned != near)
        };
        self.attempt_each(&Vec::from_iter(std::iter::successors(turned(near), turned).take(3))).map(drop)
    }

    /// Gives back nodes, many at first and then fewer, starting with the type that most is spent on.
    fn trim(&mut self) -> Result<()> {
        let (catalog, mut step) = (&self.problem.catalog, self.best.purchase.iter().sum::<usize>().div_ceil(8));
        while step > 0 && self.has_budget() {
            let spent = |zones: &Range<usize>| {
                self.best.purchase[zones.clone()].iter().sum::<usize>() as f64 * catalog.offers[zones.start].price
            };
            let mut families = Vec::from_iter(
                catalog.families().filter(|zones| self.best.purchase[zones.clone()].iter().any(|it| *it > 0)),
            );
            families.sort_by(|a, b| spent(b).total_cmp(&spent(a)));
            let is_ample = self.budget > 100 || step == 1;
            let fewer = Vec::from_iter(
                families.into_iter().filter(|_| is_ample).map(|zones| fewer(&self.best.purchase, zones, step)),
            );
            if !self.attempt_each(&fewer)? {
                step /= 2;
            }
        }
        Ok(())
    }

    /// Tries every cheaper purchase that might do, cheapest first. Says whether that has settled the matter.
    fn go_through_the_list(&mut self) -> Result<bool> {
        let catalog = &self.problem.catalog;
        let (mut list, is_whole) = match self.constraints.cheaper_than(self.cost()) {
            Some(list) => (list, true),
            None => (self.constraints.by_family().cheaper_than(self.cost()).unwrap_or_default(), false),
        };
        list.retain(|(_, purchase)| self.problem.fleet.has_few_types(catalog, purchase));
        // When they cannot all be tried, those with the most to spare are the likeliest.
        let left = (self.budget - self.tried.len()) * 3 / 4;
        let is_cut = list.len() > left;
        if is_cut {
            list.sort_by_cached_key(|(_, purchase)| std::cmp::Reverse(self.constraints.margin(purchase).to_bits()));
            list.truncate(left);
            list.sort_by(|a, b| a.0.total_cmp(&b.0));
        }
        let forms = |(_, purchase): (f64, Purchase)| {
            (!is_whole).then(|| catalog.evened(&purchase)).into_iter().chain([purchase])
        };
        self.attempt_each(&Vec::from_iter(list.into_iter().flat_map(forms)))?;
        Ok(is_whole && !is_cut)
    }

    /// For each type that the money so far would buy enough of, the fewest that do. Says whether any was kept.
    fn try_single_types(&mut self) -> Result<bool> {
        let (Problem { catalog, bins, .. }, before) = (self.problem, self.cost());
        for family in catalog.families().map(|zones| zones.start).filter(|family| bins[*family].price > 0.0) {
            let Bin { price, limit, .. } = &bins[family];
            let most =
                ((self.cost() / price).ceil() as usize).saturating_sub(1).min(*limit).min(limits::NODES.most / 2);
            let mut is_enough = |count: usize| {
                let mut purchase = catalog.nothing();
                purchase[family] = count;
                Ok::<_, Error>(self.has_budget() && self.attempt(catalog.evened(&purchase), [])?)
            };
            if is_enough(most)? {
                last_passing(0, most.saturating_sub(1), 1, |count| Ok(!is_enough(count)?))?;
            }
        }
        Ok(self.cost() < before)
    }

    /// Trades one or two nodes for one of another offer, the smallest saving first.
    fn swap(&mut self) -> Result<()> {
        let (catalog, bins) = (&self.problem.catalog, &self.problem.bins);
        while self.has_budget() {
            let mut trades = Vec::new();
            for (from, held) in catalog.bought(&self.best.purchase) {
                for (count, to) in (1..=held.min(2)).flat_map(|count| (0..bins.len()).map(move |to| (count, to))) {
                    trades.push((bins[to].price - count as f64 * bins[from].price, from, count, to));
                }
            }
            trades.retain(|trade| trade.0 <= 0.0);
            trades.sort_by(|a, b| b.0.total_cmp(&a.0));
            let traded = trades.into_iter().filter_map(|(_, from, count, to)| {
                let mut purchase = self.best.purchase.clone();
                purchase[from] -= count;
                purchase[to] += 1;
                self.promising(purchase)
            });
            if !self.attempt_each(&Vec::from_iter(traded.take(self.budget)))? {
                break;
            }
        }
        Ok(())
    }
}

/// The purchase with `count` fewer of these offers, taken in proportion and then from the most numerous.
fn fewer(purchase: &Purchase, offers: Range<usize>, count: usize) -> Purchase {
    let (mut less, total) = (purchase.clone(), purchase[offers.clone()].iter().sum::<usize>());
    let wanted = total.saturating_sub(count);
    less[offers.clone()].iter_mut().for_each(|held| *held = (*held * wanted).div_ceil(total.max(1)));
    while less[offers.clone()].iter().sum::<usize>() > wanted {
        less[offers.clone()].iter_mut().max().into_iter().for_each(|most| *most -= 1);
    }
    less
}

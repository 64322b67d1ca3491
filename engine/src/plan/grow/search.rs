//! The search among purchases. Its effort is counted in pods placed, so that the answer does not depend on the clock.

use ahash::AHashSet;

use super::Problem;
use super::trial::Trial;
use crate::error::Result;
use crate::model::limits;
use crate::plan::catalog::Purchase;
use crate::plan::packing::Constraints;

const MOST_ROUNDS: usize = 60;
/// Rounds in a row that may bring no pod in before the rest are taken to be beyond help.
const PATIENCE: usize = 3;
/// About how many pods and nodes may be placed in all the trials of cheaper purchases, and the fewest and most trials.
const EFFORT: usize = 4_000_000;
const TRIALS: (usize, usize) = (10, 4000);

impl Problem<'_> {
    /// Buys for whatever is left over, until nothing is or more nodes make no difference.
    pub(super) fn first_answer(&self) -> Result<Trial> {
        let mut best = if self.goal.packs { self.packed(None)? } else { self.trial(&self.catalog.nothing())? };
        let (mut latest, mut stalls) = (None::<Trial>, 0);
        for round in 0..MOST_ROUNDS {
            self.runtime.progress("adding nodes", round, 0)?;
            let from = latest.as_ref().unwrap_or(&best);
            if from.shortfall() == [0; 3] || stalls == PATIENCE {
                break;
            }
            let enlarged = self.enlarged(from, stalls > 0)?;
            // The scheduler spreads small pods over new nodes too, so later rounds buy more than is left over.
            let boost = 1 + stalls + round / 3;
            let purchase = self
                .catalog
                .sum(&from.purchase, enlarged.iter().zip(&from.purchase).map(|(new, old)| (new - old) * boost));
            if purchase == from.purchase
                || purchase.iter().sum::<usize>() + self.world.snapshot.node_count() + self.bins.len()
                    > limits::NODES.most
            {
                break;
            }
            let trial = self.trial(&purchase)?;
            (best, latest, stalls) =
                if trial.shortfall() < best.shortfall() { (trial, None, 0) } else { (best, Some(trial), stalls + 1) };
        }
        Ok(best)
    }

    /// The cheapest purchase that can be found which does as well as `first`.
    pub(super) fn improve(&self, first: Trial, constraints: &Constraints) -> Result<Trial> {
        let snapshot = &first.world.snapshot;
        let weight =
            (snapshot.pod_count() + snapshot.node_count() + 200) * if self.goal.survive.is_some() { 4 } else { 1 };
        let budget = (EFFORT / weight).clamp(TRIALS.0, TRIALS.1);
        let mut search = Search { problem: self, constraints, tried: AHashSet::new(), budget, best: first };
        search.trim()?;
        if !search.go_through_the_list()? {
            search.try_single_types()?;
            search.swap()?;
        }
        Ok(search.best)
    }
}

struct Search<'a> {
    problem: &'a Problem<'a>,
    constraints: &'a Constraints<'a>,
    tried: AHashSet<Purchase>,
    budget: usize,
    best: Trial,
}

impl Search<'_> {
    fn cost(&self) -> f64 {
        self.problem.catalog.cost(&self.best.purchase)
    }

    /// Keeps the purchase if it is cheaper and does as well, and says whether it did.
    fn attempt(&mut self, purchase: Purchase) -> Result<bool> {
        let rank = |purchase: &Purchase| (self.problem.catalog.cost(purchase), purchase.iter().sum::<usize>());
        let is_promising = rank(&purchase) < rank(&self.best.purchase) && self.constraints.are_met_by(&purchase);
        if !is_promising || self.tried.len() >= self.budget || !self.tried.insert(purchase.clone()) {
            return Ok(false);
        }
        self.problem.runtime.progress("trying cheaper purchases", self.tried.len(), self.budget)?;
        let trial = self.problem.trial(&purchase)?;
        let is_as_good = trial.shortfall().iter().zip(self.best.shortfall()).all(|(new, old)| *new <= old);
        Ok(is_as_good.then(|| self.best = trial).is_some())
    }

    /// Gives back nodes, many at first and then fewer, starting with the type that most is spent on.
    fn trim(&mut self) -> Result<()> {
        let (catalog, mut step) = (self.problem.catalog, self.best.purchase.iter().sum::<usize>().div_ceil(4));
        while step > 0 {
            let mut families =
                Vec::from_iter((0..catalog.offers.len()).filter(|offer| catalog.offers[*offer].family == *offer));
            let spent = |family: usize| {
                catalog.relatives(family).map(|at| self.best.purchase[at]).sum::<usize>() as f64
                    * catalog.offers[family].price
            };
            families.sort_by(|a, b| spent(*b).total_cmp(&spent(*a)));
            let all = (step > 1).then_some(0..catalog.offers.len());
            let is_ample = self.budget > 10 * TRIALS.0;
            for offers in all
                .into_iter()
                .chain(families.into_iter().map(|family| catalog.relatives(family)).filter(|_| is_ample || step == 1))
            {
                while self.attempt(fewer(&self.best.purchase, offers.clone(), step))? {}
            }
            step /= 2;
        }
        Ok(())
    }

    /// Tries every cheaper purchase that might do, cheapest first. Says whether that has settled the matter.
    fn go_through_the_list(&mut self) -> Result<bool> {
        let catalog = self.problem.catalog;
        let (list, is_whole) = match self.constraints.cheaper_than(self.cost()) {
            Some(list) => (list, true),
            None => (self.constraints.by_family().cheaper_than(self.cost()).unwrap_or_default(), false),
        };
        // When they cannot all be tried, those with the most to spare are the likeliest.
        let (mut list, left) = (list, (self.budget - self.tried.len()) * 3 / 4);
        let is_cut = list.len() > left;
        if is_cut {
            list.sort_by(|a, b| self.constraints.margin(&b.1).total_cmp(&self.constraints.margin(&a.1)));
            list.truncate(left);
            list.sort_by(|a, b| a.0.total_cmp(&b.0));
        }
        for (_, purchase) in list {
            if !is_whole && self.attempt(catalog.evened(&purchase))? || self.attempt(purchase)? {
                break;
            }
        }
        Ok(is_whole && !is_cut)
    }

    /// As many of one type as the money so far would buy, spread over its zones.
    fn try_single_types(&mut self) -> Result<()> {
        let catalog = self.problem.catalog;
        for (family, offer) in
            catalog.offers.iter().enumerate().filter(|(at, offer)| offer.family == *at && offer.price > 0.0)
        {
            let mut purchase = catalog.nothing();
            purchase[family] = ((self.cost() / offer.price).ceil() as usize)
                .saturating_sub(1)
                .min(offer.limit)
                .min(limits::NODES.most / 2);
            if self.attempt(catalog.evened(&purchase))? {
                self.trim()?;
            }
        }
        Ok(())
    }

    /// Trades one or two nodes for one of another offer.
    fn swap(&mut self) -> Result<()> {
        let catalog = self.problem.catalog;
        let offers = || 0..catalog.offers.len();
        for (count, from, to) in [1, 2]
            .into_iter()
            .flat_map(|count| offers().flat_map(move |from| offers().map(move |to| (count, from, to))))
        {
            while self.best.purchase[from] >= count {
                let less = fewer(&self.best.purchase, from..from + 1, count);
                if !self.attempt(catalog.sum(&less, offers().map(|offer| usize::from(offer == to))))? {
                    break;
                }
            }
        }
        Ok(())
    }
}

/// The purchase with `count` fewer of these offers, taken in proportion and then from the most numerous.
fn fewer(purchase: &Purchase, offers: std::ops::Range<usize>, count: usize) -> Purchase {
    let (mut less, total) = (purchase.clone(), purchase[offers.clone()].iter().sum::<usize>());
    let wanted = total.saturating_sub(count);
    less[offers.clone()].iter_mut().for_each(|held| *held = (*held * wanted).div_ceil(total.max(1)));
    while less[offers.clone()].iter().sum::<usize>() > wanted {
        less[offers.clone()].iter_mut().max().into_iter().for_each(|most| *most -= 1);
    }
    less
}

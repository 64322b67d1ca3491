//! Linear conditions that every purchase must meet, and the least that meeting them can cost.

use super::linear::{Optimum, Program};
use super::{Bin, relative_prices};

/// Listing purchases gives up after this many steps, or this many purchases.
const STEPS: usize = 2_000_000;
const LISTED: usize = 20_000;
/// It goes one call deeper for each kind of bin.
const LISTED_BINS: usize = 1500;
/// Forgives the rounding of sums, always in the direction that keeps a bound true.
const SLACK: f64 = 1e-9;

/// The bins that are bought must together supply at least `wanted`.
#[derive(Clone, Debug)]
pub struct Constraint {
    /// What one bin of each kind supplies.
    pub supply: Vec<f64>,
    pub wanted: f64,
}

impl Constraint {
    fn share_met_by(&self, counts: &[usize]) -> f64 {
        self.supply.iter().zip(counts).map(|(each, count)| each * *count as f64).sum::<f64>() / self.wanted
    }
}

pub struct Constraints<'a> {
    bins: &'a [Bin],
    /// Each scaled so that its best bin supplies 1.
    rows: Vec<Constraint>,
}

impl<'a> Constraints<'a> {
    /// Constraints that no bin can help with are left out.
    pub fn new(bins: &'a [Bin], constraints: impl IntoIterator<Item = Constraint>) -> Self {
        let scaled = |Constraint { supply, wanted }| {
            // Bins are whole, so one that more than meets a constraint is worth no more than one that just does.
            let supply = supply.iter().map(|supply| supply.min(wanted).max(0.0));
            let best = supply.clone().fold(0.0, f64::max);
            (best > 0.0).then(|| Constraint { supply: supply.map(|part| part / best).collect(), wanted: wanted / best })
        };
        Self { bins, rows: constraints.into_iter().filter_map(scaled).collect() }
    }

    pub fn are_met_by(&self, counts: &[usize]) -> bool {
        self.margin(counts) >= 1.0 - SLACK
    }

    /// How many times over the purchase meets the constraint that it meets worst.
    pub fn margin(&self, counts: &[usize]) -> f64 {
        self.rows.iter().map(|row| row.share_met_by(counts)).fold(f64::INFINITY, f64::min)
    }

    /// The same constraints when the first of each family stands for the best of it, and the others supply nothing.
    pub fn by_family(&self) -> Self {
        let merged = |row: &Constraint| {
            let mut supply = vec![0.0_f64; self.bins.len()];
            self.bins.iter().zip(&row.supply).for_each(|(bin, own)| supply[bin.family] = supply[bin.family].max(*own));
            Constraint { supply, wanted: row.wanted }
        };
        Self { bins: self.bins, rows: self.rows.iter().map(merged).collect() }
    }

    /// The cheapest purchase if bins could be bought in part.
    pub fn in_part(&self) -> Vec<f64> {
        let mut counts = vec![0.0; self.bins.len()];
        self.solved().into_iter().flat_map(|optimum| optimum.columns).for_each(|(bin, share)| counts[bin] = share);
        counts
    }

    pub fn rounded_up(&self) -> Vec<usize> {
        self.in_part()
            .iter()
            .zip(self.bins)
            .map(|(share, bin)| ((share - 1e-6).ceil() as usize).min(bin.limit))
            .collect()
    }

    /// Which of these bins brings a purchase nearest to meeting the constraints, if any helps. The first wins a tie.
    pub fn most_helpful(&self, counts: &[usize], bins: impl Iterator<Item = usize>) -> Option<usize> {
        let short =
            self.rows.iter().map(|row| (row, 1.0 - row.share_met_by(counts))).filter(|(_, short)| *short > SLACK);
        let short = Vec::from_iter(short);
        let help =
            |bin: usize| short.iter().map(|(row, short)| short * short.min(row.supply[bin] / row.wanted)).sum::<f64>();
        let helps = bins.map(|bin| (bin, help(bin))).filter(|(_, help)| *help > 0.0);
        helps
            .min_by(|a, b| b.1.total_cmp(&a.1).then(self.bins[a.0].price.total_cmp(&self.bins[b.0].price)))
            .map(|(bin, _)| bin)
    }

    /// A cost that no purchase which meets the constraints is below.
    ///
    /// Any prices for the constraints give one: what they are worth at those prices, less the most that bins which are
    /// worth more than they cost could save. So the bound holds even if the program was solved inexactly.
    pub fn least_cost(&self) -> f64 {
        let dearest = self.bins.iter().map(|bin| bin.price).fold(0.0, f64::max);
        let Some(Optimum { prices, .. }) = self.solved() else { return 0.0 };
        let priced = || self.rows.iter().zip(&prices).map(|(constraint, price)| (constraint, price.max(0.0) * dearest));
        let worth = |bin: usize| priced().map(|(constraint, price)| constraint.supply[bin] * price).sum::<f64>();
        let (scarce, plentiful): (Vec<usize>, Vec<usize>) = (0..self.bins.len()).partition(|bin| self.is_scarce(*bin));
        let scale = plentiful.iter().map(|bin| self.bins[*bin].price / worth(*bin)).fold(1.0, f64::min);
        let mut savings = vec![0.0_f64; self.bins.len()];
        for index in scarce {
            let Bin { price, family, limit, .. } = self.bins[index];
            savings[family] = savings[family].max((worth(index) * scale - price) * limit as f64);
        }
        let total: f64 = priced().map(|(constraint, price)| constraint.wanted * price * scale).sum();
        self.up_to_a_possible_cost((total - savings.iter().sum::<f64>()).max(0.0))
    }

    /// Every purchase that meets them for less than `ceiling`, cheapest first, unless there are too many to list.
    ///
    /// Bins that supply nothing are not bought.
    pub fn cheaper_than(&self, ceiling: f64) -> Option<Vec<(f64, Vec<usize>)>> {
        if self.bins.len() > LISTED_BINS {
            return None;
        }
        let supplies = |bin: usize| self.rows.is_empty() || self.rows.iter().any(|row| row.supply[bin] > 0.0);
        let is_listed = (0..self.bins.len()).map(supplies).collect();
        let mut rates = vec![vec![f64::INFINITY; self.rows.len()]; self.bins.len() + 1];
        for (index, bin) in self.bins.iter().enumerate().rev() {
            let best = |(constraint, later): (&Constraint, &f64)| later.min(bin.price / constraint.supply[index]);
            rates[index] = self.rows.iter().zip(&rates[index + 1]).map(best).collect();
        }
        let mut enumeration = Enumeration {
            constraints: self,
            rates,
            ceiling,
            is_listed,
            counts: Vec::new(),
            found: Vec::new(),
            steps: 0,
        };
        enumeration.extend(0.0, self.rows.iter().map(|constraint| constraint.wanted * (1.0 - SLACK)).collect())?;
        enumeration.found.sort_by(|a, b| a.0.total_cmp(&b.0));
        Some(enumeration.found)
    }

    fn is_scarce(&self, bin: usize) -> bool {
        self.bins[bin].limit < usize::MAX
    }

    fn solved(&self) -> Option<Optimum> {
        let scarce: Vec<usize> =
            (0..self.bins.len()).filter(|bin| self.is_scarce(*bin) && self.bins[*bin].family == *bin).collect();
        let limits = scarce.iter().map(|bin| -(self.bins[*bin].limit as f64));
        let mut program = Program::new(self.rows.iter().map(|constraint| constraint.wanted).chain(limits));
        for (bin, price) in relative_prices(self.bins).into_iter().enumerate() {
            let limit = scarce.binary_search(&self.bins[bin].family).ok().map(|index| (self.rows.len() + index, -1.0));
            program.add(price, self.rows.iter().map(|constraint| constraint.supply[bin]).enumerate().chain(limit));
        }
        program.solve()
    }

    /// Every cost is a multiple of the prices' greatest common divisor, if they have one in millionths.
    fn up_to_a_possible_cost(&self, cost: f64) -> f64 {
        let mut divisor = 0;
        for bin in self.bins {
            let millionths = bin.price * 1e6;
            if (millionths - millionths.round()).abs() > 1e-4 || millionths > 1e15 {
                return cost * (1.0 - SLACK);
            }
            let mut other = millionths.round() as u64;
            while other > 0 {
                (divisor, other) = (other, divisor % other);
            }
        }
        let step = divisor.max(1) as f64;
        (cost * (1.0 - SLACK) * 1e6 / step).ceil() * step / 1e6
    }
}

/// A depth-first walk over the count of each kind of bin.
struct Enumeration<'a> {
    constraints: &'a Constraints<'a>,
    /// For each kind of bin and each constraint, the lowest price of a unit from that kind or a later one.
    rates: Vec<Vec<f64>>,
    ceiling: f64,
    is_listed: Vec<bool>,
    counts: Vec<usize>,
    found: Vec<(f64, Vec<usize>)>,
    steps: usize,
}

impl Enumeration<'_> {
    fn extend(&mut self, mut cost: f64, mut short: Vec<f64>) -> Option<()> {
        let index = self.counts.len();
        let Some(bin) = self.constraints.bins.get(index) else {
            self.found.push((cost, self.counts.clone()));
            self.steps += index;
            return (self.found.len() <= LISTED).then_some(());
        };
        let left = bin.limit.saturating_sub(self.counts[bin.family..].iter().sum());
        for count in 0..=if self.is_listed[index] { left } else { 0 } {
            self.steps += 1 + short.len();
            if self.steps > STEPS {
                return None;
            } else if !self.is_affordable(index, cost, &short) {
                break;
            } else if self.is_affordable(index + 1, cost, &short) {
                self.counts.push(count);
                self.extend(cost, short.clone())?;
                self.counts.pop();
            }
            cost += bin.price;
            short.iter_mut().zip(&self.constraints.rows).for_each(|(short, row)| *short -= row.supply[index]);
        }
        Some(())
    }

    /// Whether the kinds of bin from `first` on might make up what is `short` and stay below the ceiling.
    fn is_affordable(&self, first: usize, cost: f64, short: &[f64]) -> bool {
        let unmet = short.iter().zip(&self.rates[first]).filter(|(short, _)| **short > 0.0);
        cost + unmet.map(|(short, rate)| short * rate).fold(0.0, f64::max) < self.ceiling * (1.0 - SLACK)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bins(prices_and_limits: &[(f64, usize)]) -> Vec<Bin> {
        let bin = |(family, &(price, limit))| Bin { price, room: Default::default(), family, limit };
        prices_and_limits.iter().enumerate().map(bin).collect()
    }

    #[test]
    fn the_bound_is_a_cost_that_the_prices_can_add_up_to() {
        let bins = bins(&[(0.5, usize::MAX), (1.5, usize::MAX)]);
        let constraints = Constraints::new(&bins, [Constraint { supply: vec![1.0, 4.0], wanted: 9.0 }]);
        assert_eq!(constraints.least_cost(), 3.5);
        assert_eq!(constraints.cheaper_than(4.1), Some(vec![(3.5, vec![1, 2]), (4.0, vec![2, 2]), (4.0, vec![5, 1])]));
    }

    #[test]
    fn the_bound_knows_that_cheap_bins_run_out() {
        let bins = bins(&[(1.0, 2), (10.0, usize::MAX)]);
        let constraints = Constraints::new(&bins, [Constraint { supply: vec![1.0, 1.0], wanted: 5.0 }]);
        assert_eq!((constraints.least_cost(), constraints.rounded_up()), (32.0, vec![2, 3]));
    }

    #[test]
    fn listing_ends_when_bins_are_free() {
        let bins = bins(&[(0.0, usize::MAX), (1.0, usize::MAX)]);
        let constraints = Constraints::new(&bins, [Constraint { supply: vec![1.0, 1.0], wanted: 5.0 }]);
        assert_eq!((constraints.least_cost(), constraints.cheaper_than(1.0)), (0.0, None));
    }
}

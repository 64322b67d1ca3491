//! Covering programs on microlp, which is given the dual: a column is a constraint, and the penalty a ceiling on a price.

use microlp::{ComparisonOp, OptimizationDirection, Problem, Solution, Variable};

use super::terms::{IN_USE, LEAST_WORTH, Optimum, PENALTY};

pub struct Program {
    dual: Problem,
    prices: Vec<Variable>,
    /// A new column is solved on from here, which is many times faster than starting again.
    latest: Option<Solution>,
}

impl Program {
    pub fn new(wanted: impl IntoIterator<Item = f64>) -> Self {
        let mut dual = Problem::new(OptimizationDirection::Maximize);
        let price = |wanted| dual.add_var(wanted, (0.0, if wanted > 0.0 { PENALTY } else { f64::INFINITY }));
        Self { prices: wanted.into_iter().map(price).collect(), dual, latest: None }
    }

    pub fn add(&mut self, cost: f64, entries: impl IntoIterator<Item = (usize, f64)>) -> bool {
        let terms = Vec::from_iter(entries.into_iter().map(|(row, coefficient)| (self.prices[row], coefficient)));
        let worth = |at: &Solution| terms.iter().map(|(price, count)| at.var_value(*price) * count).sum::<f64>();
        let is_taken = self.latest.as_ref().is_none_or(|latest| worth(latest) > cost * LEAST_WORTH);
        if is_taken {
            self.dual.add_constraint(&terms, ComparisonOp::Le, cost);
            let extended = self.latest.take().and_then(|it| it.add_constraint(terms, ComparisonOp::Le, cost).ok());
            self.latest = extended.and_then(|(outcome, _)| outcome.into_solution().ok());
        }
        is_taken
    }

    pub fn solve(&mut self) -> Option<Optimum> {
        self.latest = self.latest.take().or_else(|| self.dual.solve().ok()?.into_solution().ok());
        let solution = self.latest.as_ref()?;
        Some(Optimum {
            cost: solution.objective(),
            prices: self.prices.iter().map(|price| solution.var_value(*price)).collect(),
            columns: solution.duals()?.iter().copied().enumerate().filter(|(_, value)| *value > IN_USE).collect(),
        })
    }
}

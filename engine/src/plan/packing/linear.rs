//! Covering programs: minimise `cost · x` where `A x ≥ wanted` and `x ≥ 0`.
//!
//! The solver is given the dual, in which a column is a constraint. A row may be left short at a penalty, which there
//! is a ceiling on its price, so there is always a solution.

use microlp::{ComparisonOp, OptimizationDirection, Problem, Variable};

/// The cost of leaving one unit of a row uncovered. Callers keep their costs at or below 1.
const PENALTY: f64 = 1e3;
pub const TOLERANCE: f64 = 1e-9;

pub struct Program {
    dual: Problem,
    prices: Vec<Variable>,
}

pub struct Optimum {
    pub cost: f64,
    /// What one more unit of each row would cost.
    pub prices: Vec<f64>,
    /// The columns that are in use, numbered in the order they were added, with their values.
    pub columns: Vec<(usize, f64)>,
}

impl Program {
    /// A row that wants nothing or less is a limit, and is never broken.
    pub fn new(wanted: impl IntoIterator<Item = f64>) -> Self {
        let mut dual = Problem::new(OptimizationDirection::Maximize);
        let price = |wanted| dual.add_var(wanted, (0.0, if wanted > 0.0 { PENALTY } else { f64::INFINITY }));
        Self { prices: wanted.into_iter().map(price).collect(), dual }
    }

    /// Adds a column, given as its rows and their coefficients.
    pub fn add(&mut self, cost: f64, entries: impl IntoIterator<Item = (usize, f64)>) {
        let worth = entries.into_iter().map(|(row, coefficient)| (self.prices[row], coefficient));
        self.dual.add_constraint(worth, ComparisonOp::Le, cost);
    }

    /// `None` if the solver fails on the numbers.
    pub fn solve(&self) -> Option<Optimum> {
        let solution = self.dual.solve().ok()?.into_solution().ok()?;
        Some(Optimum {
            cost: solution.objective(),
            prices: self.prices.iter().map(|price| solution.var_value(*price)).collect(),
            columns: solution.duals()?.iter().copied().enumerate().filter(|(_, value)| *value > 1e-7).collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn leaves_a_row_short_before_it_breaks_a_limit() {
        let mut program = Program::new([100.0, -2.0]);
        program.add(1.0, [(0, 10.0), (1, -1.0)]);
        assert_eq!(program.solve().unwrap().columns, [(0, 2.0)]);
    }
}

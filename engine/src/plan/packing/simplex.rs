//! The revised simplex method for covering programs: minimise `cost · x` where `A x ≥ wanted` and `x ≥ 0`.
//!
//! Columns may be added between solves. A row may be left short at a penalty, so there is always a solution.

/// The cost of leaving one unit of a row uncovered. Callers keep their costs at or below 1.
const PENALTY: f64 = 1e3;
pub const TOLERANCE: f64 = 1e-9;

struct Column {
    cost: f64,
    /// Row and coefficient.
    entries: Vec<(usize, f64)>,
}

pub struct Program {
    /// A surplus and a shortfall for each row, then the caller's.
    columns: Vec<Column>,
    /// For each row, the column that is basic in it, and that column's value.
    basis: Vec<usize>,
    values: Vec<f64>,
    /// The inverse of the basis, by rows.
    inverse: Vec<Vec<f64>>,
    prices: Vec<f64>,
}

impl Program {
    pub fn new(wanted: &[f64]) -> Self {
        let rows = wanted.len();
        let mut program = Self {
            columns: Vec::new(),
            basis: Vec::new(),
            values: wanted.iter().map(|wanted| wanted.abs()).collect(),
            inverse: vec![vec![0.0; rows]; rows],
            prices: Vec::new(),
        };
        for (row, wanted) in wanted.iter().enumerate() {
            program.add(0.0, vec![(row, -1.0)]);
            // A limit is a row that wants nothing or less, and must never be the cheaper one to break.
            let short = *wanted > 0.0;
            program.add(if short { PENALTY } else { PENALTY.powi(3) }, vec![(row, 1.0)]);
            program.basis.push(2 * row + usize::from(short));
            program.inverse[row][row] = if short { 1.0 } else { -1.0 };
            program.prices.push(if short { PENALTY } else { 0.0 });
        }
        program
    }

    pub fn add(&mut self, cost: f64, entries: Vec<(usize, f64)>) {
        self.columns.push(Column { cost, entries });
    }

    /// Pivots to the optimum. The number of pivots is bounded, so a degenerate program cannot cycle for ever.
    pub fn solve(&mut self) {
        for _ in 0..100 + 10 * self.basis.len() {
            let gains = self.columns.iter().map(|column| self.gain(column.cost, &column.entries)).enumerate();
            let entering = gains.filter(|(_, gain)| *gain > TOLERANCE).max_by(|a, b| a.1.total_cmp(&b.1));
            if entering.and_then(|(column, gain)| self.pivot(column, gain)).is_none() {
                return;
            }
        }
    }

    /// By how much a column is worth more than it costs at the present prices.
    pub fn gain(&self, cost: f64, entries: &[(usize, f64)]) -> f64 {
        entries.iter().map(|(row, coefficient)| self.prices[*row] * coefficient).sum::<f64>() - cost
    }

    /// What one more unit of each row would cost: the dual solution.
    pub fn prices(&self) -> &[f64] {
        &self.prices
    }

    pub fn cost(&self) -> f64 {
        self.basis.iter().zip(&self.values).map(|(column, value)| self.columns[*column].cost * value).sum()
    }

    /// The caller's columns that are in use, numbered in the order they were added, with their values.
    pub fn solution(&self) -> Vec<(usize, f64)> {
        let basic = self.basis.iter().zip(&self.values).filter(|(_, value)| **value > 1e-7);
        basic.filter_map(|(column, value)| Some((column.checked_sub(2 * self.basis.len())?, *value))).collect()
    }

    fn pivot(&mut self, entering: usize, gain: f64) -> Option<()> {
        let entries = &self.columns[entering].entries;
        let along = |line: &Vec<f64>| entries.iter().map(|(row, coefficient)| line[*row] * coefficient).sum();
        let direction: Vec<f64> = self.inverse.iter().map(along).collect();
        let ratio = |row: usize| self.values[row].max(0.0) / direction[row];
        let leaving = (0..direction.len())
            .filter(|row| direction[*row] > 1e-7)
            .min_by(|a, b| ratio(*a).total_cmp(&ratio(*b)).then(direction[*b].total_cmp(&direction[*a])))?;

        let step = ratio(leaving);
        let line: Vec<f64> = self.inverse[leaving].iter().map(|entry| entry / direction[leaving]).collect();
        for (row, factor) in direction.iter().enumerate().filter(|(_, factor)| **factor != 0.0) {
            subtract(&mut self.inverse[row], &line, *factor);
            self.values[row] -= step * factor;
        }
        subtract(&mut self.prices, &line, gain);
        (self.basis[leaving], self.values[leaving], self.inverse[leaving]) = (entering, step, line);
        Some(())
    }
}

fn subtract(from: &mut [f64], line: &[f64], factor: f64) {
    for (entry, part) in from.iter_mut().zip(line) {
        *entry -= factor * part;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_optimum_and_its_prices() {
        let mut program = Program::new(&[4.0, 6.0]);
        program.add(0.2, vec![(0, 1.0), (1, 1.0)]);
        program.add(0.3, vec![(0, 1.0), (1, 3.0)]);
        program.solve();
        assert!((program.cost() - 0.9).abs() < 1e-9);
        assert!((program.prices()[0] - 0.15).abs() < 1e-9 && (program.prices()[1] - 0.05).abs() < 1e-9);
    }

    #[test]
    fn leaves_a_row_short_before_it_breaks_a_limit() {
        let mut program = Program::new(&[100.0, -2.0]);
        program.add(1.0, vec![(0, 10.0), (1, -1.0)]);
        program.solve();
        assert_eq!(program.solution(), [(0, 2.0)]);
    }
}

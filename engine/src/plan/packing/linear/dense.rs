//! The revised simplex method with a dense inverse, for programs with few rows and for a build without microlp.

use super::terms::{IN_USE, LEAST_WORTH, Optimum, PENALTY, TOLERANCE};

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
    is_solved: bool,
}

impl Program {
    pub fn new(wanted: impl IntoIterator<Item = f64>) -> Self {
        let wanted = Vec::from_iter(wanted);
        let rows = wanted.len();
        let mut program = Self {
            columns: Vec::new(),
            basis: Vec::new(),
            values: wanted.iter().map(|wanted| wanted.abs()).collect(),
            inverse: vec![vec![0.0; rows]; rows],
            prices: Vec::new(),
            is_solved: false,
        };
        for (row, wanted) in wanted.iter().enumerate() {
            program.add(0.0, [(row, -1.0)]);
            // A limit is a row that wants nothing or less, and must never be the cheaper one to break.
            let short = *wanted > 0.0;
            program.add(if short { PENALTY } else { PENALTY.powi(3) }, [(row, 1.0)]);
            program.basis.push(2 * row + usize::from(short));
            program.inverse[row][row] = if short { 1.0 } else { -1.0 };
            program.prices.push(if short { PENALTY } else { 0.0 });
        }
        program
    }

    pub fn add(&mut self, cost: f64, entries: impl IntoIterator<Item = (usize, f64)>) -> bool {
        let column = Column { cost, entries: Vec::from_iter(entries) };
        let is_taken = !self.is_solved || self.worth(&column) > cost * LEAST_WORTH;
        self.columns.extend(is_taken.then_some(column));
        is_taken
    }

    /// The number of pivots is bounded, so a degenerate program cannot cycle for ever.
    pub fn solve(&mut self) -> Option<Optimum> {
        for _ in 0..100 + 10 * self.basis.len() {
            let gains = self.columns.iter().map(|column| self.worth(column) - column.cost).enumerate();
            let entering = gains.filter(|(_, gain)| *gain > TOLERANCE).max_by(|a, b| a.1.total_cmp(&b.1));
            if entering.and_then(|(column, gain)| self.pivot(column, gain)).is_none() {
                break;
            }
        }
        self.is_solved = true;
        let basic = || self.basis.iter().copied().zip(self.values.iter().copied());
        let callers = |(column, value): (usize, f64)| Some((column.checked_sub(2 * self.basis.len())?, value));
        let mut columns = Vec::from_iter(basic().filter(|(_, value)| *value > IN_USE).filter_map(callers));
        columns.sort_unstable_by_key(|(column, _)| *column);
        let cost = basic().map(|(column, value)| self.columns[column].cost * value).sum();
        Some(Optimum { cost, prices: self.prices.clone(), columns })
    }

    fn worth(&self, column: &Column) -> f64 {
        column.entries.iter().map(|(row, coefficient)| self.prices[*row] * coefficient).sum()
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

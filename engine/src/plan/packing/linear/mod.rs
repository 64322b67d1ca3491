//! Covering programs: minimise `cost · x` where `A x ≥ wanted` and `x ≥ 0`.
//!
//! A row may be left short at a penalty, so there is always a solution.

mod dense;
#[cfg(feature = "sparse-solver")]
mod sparse;
mod terms;

pub use terms::{Optimum, TOLERANCE};

/// A pivot of the dense solver costs the square of its rows, and the sparse one factorises again for each new column.
/// Usual purchases are below this, and far faster on the first. Where the two draw level has not been measured.
#[cfg(feature = "sparse-solver")]
const MOST_DENSE_ROWS: usize = 256;

pub enum Program {
    Dense(dense::Program),
    #[cfg(feature = "sparse-solver")]
    Sparse(Box<sparse::Program>),
}

impl Program {
    /// A row that wants nothing or less is a limit, and is never broken.
    pub fn new(wanted: impl IntoIterator<Item = f64>) -> Self {
        match Vec::from_iter(wanted) {
            #[cfg(feature = "sparse-solver")]
            wanted if wanted.len() > MOST_DENSE_ROWS => Self::Sparse(sparse::Program::new(wanted).into()),
            wanted => Self::Dense(dense::Program::new(wanted)),
        }
    }

    /// Adds a column, given as its rows and their coefficients, and says whether it did. Once the program has been
    /// solved, it takes only a column that is worth more than it costs.
    pub fn add(&mut self, cost: f64, entries: impl IntoIterator<Item = (usize, f64)>) -> bool {
        match self {
            Self::Dense(it) => it.add(cost, entries),
            #[cfg(feature = "sparse-solver")]
            Self::Sparse(it) => it.add(cost, entries),
        }
    }

    /// `None` if the solver fails on the numbers.
    pub fn solve(&mut self) -> Option<Optimum> {
        match self {
            Self::Dense(it) => it.solve(),
            #[cfg(feature = "sparse-solver")]
            Self::Sparse(it) => it.solve(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One for each solver. The larger is filled up with rows that want nothing.
    fn programs(wanted: [f64; 2]) -> [Program; 2] {
        [0, 300].map(|idle| Program::new(wanted.into_iter().chain(vec![0.0; idle])))
    }

    #[test]
    fn leaves_a_row_short_before_it_breaks_a_limit() {
        for mut program in programs([100.0, -2.0]) {
            program.add(1.0, [(0, 10.0), (1, -1.0)]);
            assert_eq!(program.solve().unwrap().columns, [(0, 2.0)]);
        }
    }

    #[test]
    fn once_solved_it_takes_only_a_column_that_lowers_the_cost() {
        for mut program in programs([12.0, 12.0]) {
            (0..2).for_each(|row| _ = program.add(1.0, [(row, 4.0)]));
            assert_eq!(program.solve().unwrap().cost, 6.0);
            assert!(!program.add(1.0, [(0, 2.0), (1, 1.0)]));
            assert!(program.add(1.0, [(0, 4.0), (1, 2.0)]));
            let optimum = program.solve().unwrap();
            assert_eq!((optimum.cost, optimum.columns), (4.5, vec![(1, 1.5), (2, 3.0)]));
        }
    }

    #[cfg(feature = "sparse-solver")]
    #[test]
    fn a_large_program_goes_to_the_sparse_solver() {
        assert!(matches!(programs([1.0; 2]), [Program::Dense(_), Program::Sparse(_)]));
    }

    #[cfg(feature = "sparse-solver")]
    proptest::proptest! {
        #[test]
        fn the_dense_solver_finds_the_same_cost_and_prices_that_prove_it(
            wanted in proptest::collection::vec(0..500_i32, 6),
            limit in 0..40_i32,
            columns in proptest::collection::vec((1..=100_i32, proptest::collection::vec(0..5_i32, 6), 0..2_i32), 1..30),
        ) {
            let wanted = Vec::from_iter(wanted.into_iter().chain([-limit]).map(f64::from));
            let (mut sparse, mut dense) = (sparse::Program::new(wanted.clone()), dense::Program::new(wanted.clone()));
            for (cost, counts, is_limited) in columns {
                let entries = Vec::from_iter(counts.into_iter().chain([-is_limited]).map(f64::from).enumerate());
                sparse.add(f64::from(cost) / 100.0, entries.clone());
                dense.add(f64::from(cost) / 100.0, entries);
            }
            let (sparse, dense) = (sparse.solve().unwrap(), dense.solve().unwrap());
            let worth: f64 = dense.prices.iter().zip(&wanted).map(|(price, wanted)| price * wanted).sum();
            for cost in [dense.cost, worth] {
                proptest::prop_assert!((cost - sparse.cost).abs() <= 1e-6 * sparse.cost.max(1.0), "{cost} for {}", sparse.cost);
            }
        }
    }
}

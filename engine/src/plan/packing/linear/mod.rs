//! Covering programs: minimise `cost · x` where `A x ≥ wanted` and `x ≥ 0`.
//!
//! A row may be left short at a penalty, so there is always a solution.

#[cfg(any(test, not(feature = "sparse-solver")))]
mod dense;
#[cfg(feature = "sparse-solver")]
mod sparse;
mod terms;

#[cfg(not(feature = "sparse-solver"))]
pub use dense::Program;
#[cfg(feature = "sparse-solver")]
pub use sparse::Program;
pub use terms::{Optimum, TOLERANCE};

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn leaves_a_row_short_before_it_breaks_a_limit() {
        let mut program = Program::new([100.0, -2.0]);
        program.add(1.0, [(0, 10.0), (1, -1.0)]);
        assert_eq!(program.solve().unwrap().columns, [(0, 2.0)]);
    }

    proptest! {
        #[test]
        fn the_dense_solver_finds_the_same_cost_and_prices_that_prove_it(
            wanted in vec(0..500_i32, 6),
            limit in 0..40_i32,
            columns in vec((1..=100_i32, vec(0..5_i32, 6), 0..2_i32), 1..30),
        ) {
            let wanted = Vec::from_iter(wanted.into_iter().chain([-limit]).map(f64::from));
            let (mut usual, mut dense) = (Program::new(wanted.clone()), dense::Program::new(wanted.clone()));
            for (cost, counts, is_limited) in columns {
                let entries = Vec::from_iter(counts.into_iter().chain([-is_limited]).map(f64::from).enumerate());
                usual.add(f64::from(cost) / 100.0, entries.clone());
                dense.add(f64::from(cost) / 100.0, entries);
            }
            let (usual, dense) = (usual.solve().unwrap(), dense.solve().unwrap());
            let worth: f64 = dense.prices.iter().zip(&wanted).map(|(price, wanted)| price * wanted).sum();
            for cost in [dense.cost, worth] {
                prop_assert!((cost - usual.cost).abs() <= 1e-6 * usual.cost.max(1.0), "{cost} for {}", usual.cost);
            }
        }
    }
}

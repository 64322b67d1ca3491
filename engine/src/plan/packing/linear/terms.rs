//! What both solvers go by, and what they give.

/// The cost of leaving one unit of a row uncovered. Callers keep their costs at or below 1.
pub const PENALTY: f64 = 1e3;
pub const TOLERANCE: f64 = 1e-9;
/// A solved program takes a column only if it is worth more than this many times its cost.
pub const LEAST_WORTH: f64 = 1.0 + 1e-4;
/// A smaller value of a column is rounding.
pub const IN_USE: f64 = 1e-7;

pub struct Optimum {
    pub cost: f64,
    /// What one more unit of each row would cost.
    pub prices: Vec<f64>,
    /// The columns that are in use, numbered in the order they were added, with their values.
    pub columns: Vec<(usize, f64)>,
}

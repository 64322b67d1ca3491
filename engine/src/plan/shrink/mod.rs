//! Which nodes can go, and which cheaper ones could take their place?

mod drain;
mod marks;
mod removal;
mod replacement;

pub use marks::Marks;
pub use removal::{Shrinkage, shrink};
pub use replacement::{Bill, priced, replace};

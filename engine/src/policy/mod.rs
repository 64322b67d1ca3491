//! Scores of your own, in place of the profile's: by name, as an expression, or as a [`Rule`].
//!
//! The filters stay. Of the nodes that pass them, the one with the highest value wins.

mod choice;
mod expression;
pub(crate) mod gpus;
mod named;
mod nodes;
mod parse;
mod pod;
mod rule;
mod scorer;

pub(crate) use choice::Kind;
pub use choice::Policy;
pub(crate) use named::Named;
pub(crate) use nodes::amounts;
pub use nodes::{Column, Nodes};
pub use pod::Pod;
pub use rule::{Failure, Rule};
pub(crate) use scorer::Scorer;

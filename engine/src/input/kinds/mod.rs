//! Kinds that operators run, described as data. `docs/operators.md` has the format.
//!
//! The built-in descriptions and a user's go through one interpreter, which turns a custom resource into the workloads
//! and other objects that stand for it.

mod description;
mod expand;
mod expression;
mod resources;
mod template;
mod values;

pub use description::Kinds;
pub use expand::{Expander, Group};
pub use resources::{Held, ResourceKey, Resources};

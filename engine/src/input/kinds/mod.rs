//! Kinds that operators run, described as data. `docs/operators.md` has the format.
//!
//! The built-in descriptions and a user's go through one interpreter, which turns a custom resource into the workloads
//! and other objects that stand for it.

#[cfg(feature = "operators")]
mod description;
#[cfg(feature = "operators")]
mod expand;
mod expansion;
#[cfg(feature = "operators")]
mod expression;
mod resources;
#[cfg(feature = "operators")]
mod template;
#[cfg(not(feature = "operators"))]
mod undescribed;
#[cfg(feature = "operators")]
mod values;

#[cfg(feature = "operators")]
pub use self::{
    description::{Description, HOW_TO_DESCRIBE, Kinds},
    expand::Expander,
    values::Contents,
};
pub use expansion::Group;
pub use resources::{Held, ResourceKey, Resources};
#[cfg(not(feature = "operators"))]
pub use undescribed::{Contents, Description, Expander, HOW_TO_DESCRIBE, Kinds};

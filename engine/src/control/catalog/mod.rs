//! The nodes that can be bought, and what any node costs.
//!
//! An instance type becomes one offer for each NodePool, capacity type and zone in which it can be had.

mod cloud;
mod copies;
mod described;
mod offers;
mod pools;
mod selected;
mod sizing;
mod source;

pub use cloud::{Cloud, is_spot};
pub use offers::{Catalog, Offer, Purchase, tidy};
pub use selected::topology_keys;
pub use source::CatalogSource;

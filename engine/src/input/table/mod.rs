//! Tables, as people save them and as data frames hand them over.
//!
//! Whatever the source, a [`Table`] holds its cells as text, with nested values as JSON. So a cell has one meaning in
//! CSV, Parquet and Arrow, and one parser.

mod arrow;
mod cell;
mod delimited;
mod doubts;
mod header;
mod nodes;
mod number;
mod pods;
mod rename;
mod rows;
mod source;
mod totals;

pub(super) use cell::Money;
pub use nodes::{NODE_COLUMNS, nodes, nodes_of};
pub use pods::{POD_COLUMNS, lifetime, pods, pods_of, require_models};
pub use rename::Rename;
pub use rows::{Column, Row, Table};
pub(super) use source::Contents;
pub use source::TableSource;

pub use super::time::Seconds;

//! Node types and their prices, for the questions that put a price on their answer.

use crate::cluster::Snapshot;
use crate::control::catalog::{Catalog, CatalogSource, Cloud};
use crate::error::{Result, Warnings};
use crate::input::table::TableSource;
use crate::options::options;

options! {
    /// What nodes can be bought, and what they cost by the hour. A path or a table converts to one.
    pub struct CatalogOptions {
        /// A table of node types, or a cloud's JSON list of them.
        types: Option<TableSource>,
        /// A table of `type`, `region`, `on_demand` and `spot`.
        prices: Option<TableSource>,
        /// Whose prices and zones count. The default is the cluster's.
        region: Option<String>,
        /// Whose formula turns a nominal size into a node. The default comes from the types' names or the nodes' labels.
        cloud: Option<Cloud>,
        /// Buys spot nodes too, though no NodePool says so.
        spot: bool,
    }
}

impl<T: Into<TableSource>> From<T> for CatalogOptions {
    fn from(types: T) -> Self {
        Self::default().types(types)
    }
}

impl CatalogOptions {
    pub(super) fn has_prices(&self) -> bool {
        self.types.is_some() || self.prices.is_some()
    }

    /// With no types, the cluster's own kinds of node are on offer.
    pub(super) fn read(&self, snapshot: &Snapshot, warnings: &mut Warnings) -> Result<Catalog> {
        Catalog::read(&self.source(), snapshot, warnings)
    }

    /// `None` if it has no prices.
    pub(super) fn priced(&self, snapshot: &Snapshot, warnings: &mut Warnings) -> Result<Option<Catalog>> {
        if !self.has_prices() {
            self.source().warn_if_unread(warnings);
        }
        self.has_prices().then(|| self.read(snapshot, warnings)).transpose()
    }

    fn source(&self) -> CatalogSource {
        let Self { types, prices, region, cloud, spot } = self.clone();
        CatalogSource { table: types, prices, region, cloud, spot }
    }
}

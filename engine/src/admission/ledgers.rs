//! The ledger of each namespace whose quotas have been counted.

use std::sync::Arc;

use ahash::AHashMap;

use super::quota::Ledger;
use crate::cluster::{Slab, Snapshot};
use crate::model::Text;

/// Each transaction begins with a clone, which takes constant time.
#[derive(Clone, Default)]
pub struct Ledgers {
    places: Arc<AHashMap<Text, u32>>,
    all: Slab<Arc<Ledger>, 16>,
}

impl Ledgers {
    pub fn get_mut(&mut self, namespace: &str) -> Option<&mut Ledger> {
        Some(Arc::make_mut(&mut self.all[*self.places.get(namespace)?]))
    }

    /// The same, counted first if need be. `None` if the namespace has no quota.
    pub fn open(&mut self, snapshot: &Snapshot, namespace: &Text) -> Option<&mut Ledger> {
        let place = self.places.get(namespace).copied().or_else(|| {
            let place = self.all.insert(Arc::new(Ledger::open(snapshot, namespace)?));
            Arc::make_mut(&mut self.places).insert(namespace.clone(), place);
            Some(place)
        })?;
        Some(Arc::make_mut(&mut self.all[place]))
    }

    pub fn close(&mut self, namespace: &str) {
        if let Some(place) = self.places.get(namespace).copied() {
            Arc::make_mut(&mut self.places).remove(namespace);
            self.all.remove(place);
        }
    }
}

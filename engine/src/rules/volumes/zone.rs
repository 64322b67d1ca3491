//! VolumeZone: the zone and region labels of bound volumes.

use super::claims::{State, Use};
use crate::cluster::View;
use crate::kernels::Bits;
use crate::model::{Node, Text, names};
use crate::rules::Reason;

/// Each label, and the one that stands in for it on a node that lacks it.
const KEYS: [(Text, Text); 4] = [
    (names::BETA_ZONE, names::ZONE),
    (names::BETA_REGION, names::REGION),
    (names::ZONE, names::ZONE),
    (names::REGION, names::REGION),
];

/// A position in `KEYS` and the values that it may have, joined by `__`.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Zones(Vec<(usize, Text)>);

impl Zones {
    pub(super) fn of(claims: &[Use]) -> Self {
        let mut zones = Vec::new();
        for it in claims.iter().filter(|it| it.named) {
            let State::Bound(volume) = it.state else { continue };
            let labels = KEYS.into_iter().enumerate();
            let labels = labels.filter_map(|(index, (key, _))| Some((index, volume.labels.get(&key)?.clone())));
            zones.extend(labels.filter(|(_, values)| values.split("__").all(|value| !value.is_empty())));
        }
        Self(zones)
    }

    /// The rows that pass `check`.
    pub fn reaching(&self, view: View) -> Bits {
        let mut rows = view.table.present().clone();
        for ((key, stand_in), values) in self.0.iter().map(|(index, values)| (KEYS[*index].clone(), values)) {
            let [(labelled, mut met), (_, standing_in)] = [key, stand_in].map(|key| {
                let (topology, mut met) = (view.table.topology(&key), view.no_rows());
                values
                    .split("__")
                    .filter_map(|value| topology.domain_named(value))
                    .for_each(|domain| topology.mark(domain, &mut met, true));
                (topology, met)
            });
            met |= &standing_in.without(labelled.labelled());
            met |= &KEYS
                .iter()
                .fold(rows.clone(), |zoneless, (key, _)| zoneless.without(view.table.topology(key).labelled()));
            rows &= &met;
        }
        rows
    }

    pub fn check(&self, node: &Node) -> Option<Reason> {
        let is_met = |(index, values): &(usize, Text)| {
            let (key, stand_in) = &KEYS[*index];
            let own = node.labels.get(key).or_else(|| node.labels.get(stand_in));
            own.is_some_and(|own| values.split("__").any(|value| own == value))
        };
        let has_a_zone = || KEYS.iter().any(|(key, _)| node.labels.get(key).is_some());
        (!self.0.iter().all(is_met) && has_a_zone()).then_some(Reason::VolumeZone)
    }
}

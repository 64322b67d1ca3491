//! The zone and region labels of bound volumes.

use std::hash::Hash;

use arcstr::literal;

use super::claims::{self, Claims, Standing};
use super::contract::{Enabled, Rule, Scope};
use super::partition::Partition;
use super::values::{Events, Incoming, NodeInfo, Refusal, Verdict};
use crate::cluster::View;
use crate::model::{Plugin, Text, names};

/// Each label, and the one that stands in for it on a node that lacks it.
const KEYS: [(Text, Text); 4] = [
    (names::BETA_ZONE, names::ZONE),
    (names::BETA_REGION, names::REGION),
    (names::ZONE, names::ZONE),
    (names::REGION, names::REGION),
];

/// Each has a position in `KEYS` and the values that it may have, joined by `__`.
#[derive(Clone)]
pub struct VolumeZone(Vec<(usize, Text)>);

impl Rule for VolumeZone {
    const ENABLED: Enabled = Enabled::By(Plugin::VolumeZone);
    const SCOPE: Scope = Scope::Cluster;
    const ALLOWS_BATCHES: bool = true;

    fn key<'a>(incoming: &Incoming<'a>) -> impl Hash + PartialEq + use<'a> {
        claims::key(incoming.pod)
    }

    fn prepare(_: View, incoming: &Incoming) -> Result<Option<Self>, Text> {
        let Some(Claims { uses, mut missing, .. }) = Claims::of(incoming.snapshot, incoming.pod) else {
            return Ok(None);
        };
        let mut zones = Vec::new();
        for standing in uses.iter().filter(|it| it.named).map(|it| it.standing) {
            if let Standing::Dangling(volume) = standing {
                missing.get_or_insert_with(|| arcstr::format!("persistentvolume \"{volume}\" not found"));
            } else if let Standing::Bound(volume) = standing {
                let labels = KEYS.into_iter().enumerate();
                let labels = labels.filter_map(|(index, (key, _))| Some((index, volume.labels.get(&key)?.clone())));
                zones.extend(labels.filter(|(_, values)| values.split("__").all(|value| !value.is_empty())));
            }
        }
        claims::pre_filter(incoming, Plugin::VolumeZone, missing).map(|()| Some(Self(zones)))
    }

    fn filters(&self) -> bool {
        !self.0.is_empty()
    }

    fn check(&self, node: &NodeInfo) -> Verdict {
        let labels = &node.node().labels;
        let is_met = |(index, values): &(usize, Text)| {
            let (key, stand_in) = &KEYS[*index];
            labels
                .get(key)
                .or_else(|| labels.get(stand_in))
                .is_some_and(|own| values.split("__").any(|value| own == value))
        };
        if !self.0.iter().all(is_met) && KEYS.iter().any(|(key, _)| labels.get(key).is_some()) {
            return Err(Refusal::unresolvable(literal!("node(s) had no available volume zone")));
        }
        Ok(())
    }

    fn wakes_on(incoming: &Incoming, events: &mut Events) {
        claims::wakes_on(incoming.pod, events);
    }

    fn partition(&self, view: View, partition: &mut Partition) {
        KEYS.iter().for_each(|(key, _)| partition.split_by(view.table.topology(key).labelled()));
        for (index, values) in &self.0 {
            for topology in <[Text; 2]>::from(KEYS[*index].clone()).map(|key| view.table.topology(&key)) {
                let mut met = view.no_rows();
                let domains = values.split("__").filter_map(|value| topology.domain_named(value));
                domains.for_each(|domain| topology.mark(domain, &mut met, true));
                partition.split_by(&met);
            }
        }
    }
}

//! A catalog as a table.

use std::collections::BTreeMap;

use ahash::AHashMap;
use arcstr::literal;

use super::{Catalog, Offer};
use crate::cluster::Snapshot;
use crate::error::{Error, Result, Warnings};
use crate::input::table::{Column, Row, Table, TableSource};
use crate::model::{Labels, Node, Notation, Quantity, Text, is_label_value, names};

const COLUMNS: &[&str] = &["type", "cpu", "memory", "price", "pods", "zones", "zone", "labels", "taints", "max"];
const DEFAULT_PODS: u32 = 110;
/// Types times zones. Each is a column of every linear program, and a node in every probe.
const MOST_OFFERS: usize = 10_000;
const MOST_PRICE: f64 = 1e12;

pub(super) const INSTANCE_TYPE: Text = literal!("node.kubernetes.io/instance-type");
const OS: Text = literal!("kubernetes.io/os");
const ARCH: Text = literal!("kubernetes.io/arch");

impl Catalog {
    /// Reads a catalog of nodes for the cluster in `snapshot`.
    pub fn read(source: &TableSource, snapshot: &Snapshot, warnings: &mut Warnings) -> Result<Self> {
        let table = Table::open(source, COLUMNS)?;
        let (columns, setting) = (Columns::of(&table)?, Setting::of(snapshot));
        let (mut offers, mut lines) = (Vec::new(), AHashMap::new());
        for row in table.rows() {
            let offer = columns.offer(row, offers.len())?;
            for zone in columns.zones(row, &offer, &setting)? {
                if let Some(line) = lines.insert((offer.kind.clone(), zone.clone()), row.line()) {
                    let place = zone.map(|zone| format!(" in {zone}")).unwrap_or_default();
                    return Err(row.error(columns.kind, format!("row {line} also offers {:?}{place}", offer.kind)));
                }
                if offers.len() == MOST_OFFERS {
                    return Err(row.locate(columns.kind, Error::limit("past the limit of 10,000 types times zones")));
                }
                let labels = setting.labels(&offer, zone);
                offers.push(Offer { like: Node { labels, ..offer.like.clone() }, ..offer.clone() });
            }
        }
        if offers.is_empty() {
            return Err(Error::input("the catalog has no rows").in_file(table.name()));
        }
        table.check(warnings);
        Ok(Self::new(offers, snapshot))
    }
}

struct Columns {
    kind: Column,
    sizes: [Column; 2],
    price: Column,
    resources: Vec<(Text, Column)>,
    pods: Option<Column>,
    zones: Option<Column>,
    labels: Option<Column>,
    taints: Option<Column>,
    max: Option<Column>,
}

impl Columns {
    fn of(table: &Table) -> Result<Self> {
        Ok(Self {
            kind: table.require("type")?,
            sizes: [table.require("cpu")?, table.require("memory")?],
            price: table.require("price")?,
            resources: table.resources(),
            pods: table.column("pods"),
            zones: table.column("zones").or(table.column("zone")),
            labels: table.column("labels"),
            taints: table.column("taints"),
            max: table.column("max"),
        })
    }

    fn offer(&self, row: Row, family: usize) -> Result<Offer> {
        self.sizes.iter().try_for_each(|size| row.filled(*size).map(drop))?;
        let mut size = row.resources(&self.resources)?;
        let pods = row.get(self.pods)?.unwrap_or(DEFAULT_PODS);
        size.set(names::PODS, Quantity::from_units(pods.into(), Notation::Decimal));
        let price: f64 = row.need(self.price)?;
        if !(0.0..=MOST_PRICE).contains(&price) {
            let why = if price < 0.0 { "must not be negative" } else { "must be at most 1e12" };
            return Err(row.error(self.price, format!("{:?}: {why}", row.text(self.price))));
        }
        let like = Node {
            labels: row.get(self.labels)?.unwrap_or_default(),
            taints: row.get(self.taints)?.unwrap_or_default(),
            capacity: size.clone(),
            allocatable: size,
            ..Node::default()
        };
        let limit = row.get::<u32>(self.max)?.map_or(usize::MAX, |max| max as usize);
        Ok(Offer { kind: row.need(self.kind)?, price: price.abs(), family, limit, like })
    }

    /// Those that the row names, in its column or its labels, or else all that the cluster has.
    fn zones(&self, row: Row, offer: &Offer, setting: &Setting) -> Result<Vec<Option<Text>>> {
        let mut zones: Vec<Text> = row.get(self.zones)?.unwrap_or_default();
        if let Some(column) = self.zones {
            if let Some(zone) = zones.iter().find(|zone| !is_label_value(zone)) {
                let rule = "up to 63 letters, digits, '-', '_' and '.'";
                return Err(row.error(column, format!("{zone:?}: a zone is named by {rule}")));
            }
            if offer.zone().is_some_and(|own| zones.iter().any(|zone| zone != own)) {
                return Err(row.error(column, "the labels name another zone"));
            }
        }
        if zones.is_empty() {
            zones = offer.zone().map_or_else(|| setting.zones.keys().cloned().collect(), |zone| vec![zone.clone()]);
        }
        zones.sort_unstable();
        zones.dedup();
        Ok(if zones.is_empty() { vec![None] } else { zones.into_iter().map(Some).collect() })
    }
}

/// The labels that a kubelet and a cloud would give a node here, which DaemonSets and volumes select by.
struct Setting {
    common: Labels,
    /// A zone's region, and the other names that storage drivers have for the zone label.
    zones: BTreeMap<Text, Labels>,
}

impl Setting {
    fn of(snapshot: &Snapshot) -> Self {
        let nodes = || snapshot.nodes().map(|(_, node)| node);
        let agreed = |key: Text| {
            let value = nodes().next()?.labels.get(&key)?;
            nodes().all(|node| node.labels.get(&key) == Some(value)).then(|| (key, value.clone()))
        };
        let common =
            [(OS, literal!("linux"))].into_iter().chain([OS, ARCH, names::REGION].into_iter().filter_map(agreed));
        let mut zones = BTreeMap::new();
        for (node, zone) in nodes().filter_map(|node| Some((node, node.labels.get(&names::ZONE)?))) {
            let tells_the_place =
                |(key, value): &&(Text, Text)| (value == zone && key.ends_with("zone")) || *key == names::REGION;
            zones
                .entry(zone.clone())
                .or_insert_with(|| node.labels.entries().iter().filter(tells_the_place).cloned().collect());
        }
        Self { common: common.collect(), zones }
    }

    fn labels(&self, offer: &Offer, zone: Option<Text>) -> Labels {
        let of_zone = zone.as_ref().and_then(|zone| self.zones.get(zone)).map(Labels::entries).unwrap_or_default();
        let kind = is_label_value(&offer.kind).then(|| (INSTANCE_TYPE, offer.kind.clone()));
        let own = offer.like.labels.entries().iter().cloned();
        self.common.with(of_zone.iter().cloned().chain(kind).chain(own).chain(zone.map(|zone| (names::ZONE, zone))))
    }
}

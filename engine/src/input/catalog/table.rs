//! A catalog as a table, of allocatable or of nominal sizes.

use ahash::AHashMap;

use super::prices::{PriceList, Prices};
use crate::error::{Result, Warnings};
use crate::input::table::{Column, Row, Table};
use crate::model::*;

pub const COLUMNS: &[&str] = &[
    "type",
    "cpu",
    "memory",
    "price",
    "on_demand",
    "spot",
    "pods",
    "max_pods",
    "zones",
    "zone",
    "labels",
    "taints",
    "max",
    "arch",
    "max_volumes",
    // Those from here on go with nominal sizes.
    "vcpus",
    "memory_mib",
    "gpus",
    "gpu_resource",
    "gpu_model",
    "enis",
    "ips_per_eni",
    "extra",
];
const NOMINAL_COLUMNS: usize = 8;
const DEFAULT_PODS: u32 = 110;

pub fn read(
    table: Table,
    zones: &[Text],
    list: Option<&PriceList>,
    warnings: &mut Warnings,
) -> Result<Vec<InstanceType>> {
    let has = |name| table.column(name).is_some();
    let is_nominal = has("vcpus") && (has("memory_mib") || !has("cpu"));
    let table = if is_nominal { table } else { table.narrowed(&COLUMNS[..COLUMNS.len() - NOMINAL_COLUMNS]) };
    let name = table.require("type")?;
    let sizes = if is_nominal { ["vcpus", "memory_mib"] } else { ["cpu", "memory"] };
    sizes.iter().try_for_each(|size| table.require(size).map(drop))?;
    let prices = Prices::of(&table, ["price", "on_demand"], list, warnings);
    if list.is_none() && !prices.has_column() {
        table.require("price")?;
    }
    let own_zones = table.either(["zones", "zone"], warnings);
    let columns = Columns { table: &table, resources: table.resources(), is_nominal, prices, zones: own_zones };
    let (mut types, mut lines) = (Vec::new(), AHashMap::new());
    for row in table.rows() {
        let listed = columns.instance_type(row, row.need(name)?)?;
        // Lists that count whole GiB give their smallest types none.
        if listed.nominal.as_ref().is_some_and(|size| size.memory_mib == 0) {
            let error = row.error(table.require("memory_mib")?, format!("{:.60} has no memory", listed.name));
            if table.rows().len() == 1 {
                return Err(error);
            }
            warnings.raise("implausible-quantity", table.name(), || format!("{error}, and is left out"));
            continue;
        }
        let offered = if listed.zones.is_empty() { zones } else { &listed.zones };
        for zone in offered.iter().map(Some).chain(offered.is_empty().then_some(None)) {
            if let Some(line) = lines.insert((listed.name.to_ascii_lowercase(), zone.cloned()), row.line()) {
                let place = zone.map(|zone| format!(" in {zone}")).unwrap_or_default();
                return Err(row.error(name, format!("row {line} also offers {:?}{place}", listed.name)));
            }
        }
        types.push(listed);
    }
    for [given, other] in [["enis", "ips_per_eni"], ["ips_per_eni", "enis"]] {
        if table.column(given).is_some() && table.column(other).is_none() {
            table.pass_over(given, &format!("it needs {other}"), warnings);
        }
    }
    table.warn_of_unread(&["region"], "every row is on offer, and only a table for --prices has regions", warnings);
    table.check_nodes(warnings);
    Ok(types)
}

/// An architecture by Go's name for it, which is the kubelet's.
pub fn architecture(written: &str) -> Text {
    match written.to_ascii_lowercase().as_str() {
        "x86_64" | "x86-64" | "x64" => "amd64".into(),
        "aarch64" => "arm64".into(),
        other => other.into(),
    }
}

struct Columns<'a> {
    table: &'a Table,
    resources: Vec<(Text, Column)>,
    is_nominal: bool,
    prices: Prices,
    zones: Option<Column>,
}

impl Columns<'_> {
    fn get(&self, name: &str) -> Option<Column> {
        self.table.column(name)
    }

    fn instance_type(&self, row: Row, name: Text) -> Result<InstanceType> {
        let mut allocatable = row.resources(&self.resources)?;
        let is_stated = allocatable.get("cpu").and(allocatable.get("memory")).is_some();
        let nominal = (self.is_nominal && !is_stated).then(|| self.nominal(row)).transpose()?;
        let mut pods = row.get::<u32>(self.get("pods"))?;
        if nominal.is_none() {
            ["cpu", "memory"].iter().try_for_each(|size| row.filled(self.table.require(size)?).map(drop))?;
            pods = pods.or(row.get(self.get("max_pods"))?).or(Some(DEFAULT_PODS));
            if let Some((name, count)) = self.accelerators(row)?.filter(|(name, _)| allocatable.get(name).is_none()) {
                allocatable.set(name.clone(), quantity_of(&name, count.into()));
            }
        }
        pods.into_iter().for_each(|pods| allocatable.set(names::PODS, quantity_of("pods", pods.into())));
        let labels = self.labels(row)?;
        Ok(InstanceType {
            name,
            nominal,
            allocatable,
            taints: row.get(self.get("taints"))?.unwrap_or_default(),
            zones: self.zones(row, &labels)?,
            labels,
            locations: Vec::new(),
            price: self.prices.read(row)?,
            max: row.get(self.get("max"))?,
            max_volumes: row.get(self.get("max_volumes"))?,
        })
    }

    fn nominal(&self, row: Row) -> Result<NominalSize> {
        let vcpus = self.table.require("vcpus")?;
        let extra = self.extra(row)?;
        let is_set = |key: &str| extra.get(key).is_some_and(|value| value.eq_ignore_ascii_case("true"));
        Ok(NominalSize {
            vcpus: Some(row.need(vcpus)?)
                .filter(|count| *count > 0)
                .ok_or_else(|| row.error(vcpus, "must be above 0"))?,
            memory_mib: row.need(self.table.require("memory_mib")?)?,
            accelerators: self.accelerators(row)?,
            accelerator_model: row.get(self.get("gpu_model"))?,
            interfaces: row.get(self.get("enis"))?.zip(row.get(self.get("ips_per_eni"))?),
            max_pods: row.get(self.get("max_pods"))?,
            shares_slots: is_set("shared-slots"),
            shares_cores: is_set("shared-core"),
            extra: extra.without("shared-slots").without("shared-core"),
        })
    }

    fn accelerators(&self, row: Row) -> Result<Option<(Text, u32)>> {
        let resource = row.get::<Text>(self.get("gpu_resource"))?.unwrap_or(names::NVIDIA_GPU);
        if let Some(column) = self.get("gpu_resource").filter(|_| !is_extended(&resource)) {
            return Err(row.error(column, format!("{resource:.60?}: expected a resource such as nvidia.com/gpu")));
        }
        Ok(row.get::<u32>(self.get("gpus"))?.filter(|count| *count > 0).map(|count| (resource, count)))
    }

    fn extra(&self, row: Row) -> Result<Labels> {
        let Some(column) = self.get("extra") else { return Ok(Labels::default()) };
        let entry = |text: &str| match text.split_once('=') {
            Some((key, value)) => Ok((key.trim().into(), value.trim().into())),
            None => Err(row.error(column, format!("{text:.60?}: expected entries such as category=m;generation=7"))),
        };
        row.text(column).split(';').filter(|text| !text.trim().is_empty()).map(entry).collect()
    }

    fn labels(&self, row: Row) -> Result<Labels> {
        let labels: Labels = row.get(self.get("labels"))?.unwrap_or_default();
        let Some(column) = self.get("arch").filter(|column| !row.text(*column).is_empty()) else { return Ok(labels) };
        let arch = architecture(row.text(column));
        if !is_label_value(&arch) {
            Err(row.error(column, format!("{arch:.60?}: expected one architecture, such as amd64 or arm64")))
        } else if labels.get(&names::ARCH).is_some_and(|other| *other != arch) {
            Err(row.error(column, "the labels name another architecture"))
        } else {
            Ok(labels.with([(names::ARCH, arch)]))
        }
    }

    /// Those that the row names, in its column or its labels.
    fn zones(&self, row: Row, labels: &Labels) -> Result<Vec<Text>> {
        let (column, own) = (self.zones, labels.get(&names::ZONE));
        let (mut zones, own): (Vec<Text>, _) =
            (row.get(column)?.unwrap_or_default(), own.or(labels.get(&names::BETA_ZONE)));
        if let Some(column) = column {
            if let Some(zone) = zones.iter().find(|zone| !is_label_value(zone)) {
                let rule = "up to 63 letters, digits, '-', '_' and '.'";
                return Err(row.error(column, format!("{zone:?}: a zone is named by {rule}")));
            }
            if own.is_some_and(|own| zones.iter().any(|zone| zone != own)) {
                return Err(row.error(column, "the labels name another zone"));
            }
        }
        zones.extend(own.cloned());
        zones.sort_unstable();
        zones.dedup();
        Ok(zones)
    }
}

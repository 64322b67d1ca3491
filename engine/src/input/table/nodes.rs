//! The nodes table.

use std::sync::Arc;

use ahash::AHashMap;

use super::header::quoted;
use super::{Column, Row, Table, TableSource};
use crate::error::{Error, Result, Warnings};
use crate::model::{GpuShare, Labels, Node, Notation, Object, Quantity, Text, is_label_value, limits, names};

pub const NODE_COLUMNS: &[&str] = &["name", "cpu", "memory", "count", "pods", "zone", "labels", "taints", "gpu_model"];
const DEFAULT_PODS: u32 = 110;

/// Reads a nodes table.
pub fn nodes(source: &TableSource, warnings: &mut Warnings) -> Result<Vec<Object>> {
    nodes_of(&Table::open(source, NODE_COLUMNS)?, warnings)
}

/// One node for each row, or with a `count` that many, named `NAME-0`, `NAME-1` and so on.
pub fn nodes_of(table: &Table, warnings: &mut Warnings) -> Result<Vec<Object>> {
    let columns = NodeColumns::of(table)?;
    let total = table.total(columns.count, limits::NODES)?;
    let (mut objects, mut lines) = (Vec::with_capacity(total), AHashMap::with_capacity(total));
    for row in table.rows() {
        let (like, count) = (columns.node(row)?, row.get::<u32>(columns.count)?);
        for index in 0..count.unwrap_or(1) {
            let name = if count.is_some() { arcstr::format!("{}-{index}", like.name) } else { like.name.clone() };
            if let Some(line) = lines.insert(name.clone(), row.line()) {
                return Err(row.error(columns.name, format!("row {line} also has a node called {}", quoted(&name))));
            }
            let own = like.labels.get(&names::HOSTNAME).filter(|_| count.is_none());
            let labels = like.labels.with([(names::HOSTNAME, own.unwrap_or(&name).clone())]);
            objects.push(Object::Node(Arc::new(Node { name, labels, ..like.clone() })));
        }
    }
    table.check_nodes(warnings);
    Ok(objects)
}

struct NodeColumns {
    name: Column,
    sizes: [Column; 2],
    resources: Vec<(Text, Column)>,
    count: Option<Column>,
    pods: Option<Column>,
    zone: Option<Column>,
    labels: Option<Column>,
    taints: Option<Column>,
    gpu_model: Option<Column>,
}

impl NodeColumns {
    fn of(table: &Table) -> Result<Self> {
        Ok(Self {
            name: table.require("name")?,
            sizes: [table.require("cpu")?, table.require("memory")?],
            resources: table.resources(),
            count: table.column("count"),
            pods: table.column("pods"),
            zone: table.column("zone"),
            labels: table.column("labels"),
            taints: table.column("taints"),
            gpu_model: table.column("gpu_model"),
        })
    }

    fn node(&self, row: Row) -> Result<Node> {
        self.sizes.iter().try_for_each(|size| row.filled(*size).map(drop))?;
        let mut size = row.resources(&self.resources)?;
        let pods = row.get(self.pods)?.unwrap_or(DEFAULT_PODS);
        size.set(names::PODS, Quantity::from_units(pods.into(), Notation::Decimal));
        Ok(Node {
            name: row.need(self.name)?,
            labels: self.labels(row)?,
            taints: row.get(self.taints)?.unwrap_or_default(),
            capacity: size.clone(),
            allocatable: size,
            ..Node::default()
        })
    }

    fn labels(&self, row: Row) -> Result<Labels> {
        let mut labels: Labels = row.get(self.labels)?.unwrap_or_default();
        for (column, key, what) in [(self.zone, names::ZONE, "zone"), (self.gpu_model, GpuShare::MODEL, "model")] {
            let (Some(column), Some(value)) = (column, row.get::<Text>(column)?) else { continue };
            let refuse = |why: String| -> Error { row.error(column, format!("{}: {why}", quoted(&value))) };
            if value == "NA" {
                let why = format!("could be a {what} or an empty cell; empty it, or give the {what} among the labels");
                return Err(refuse(why));
            }
            if !is_label_value(&value) {
                return Err(refuse(format!("expected one {what}, of up to 63 letters, digits, '-', '_' and '.'")));
            }
            if labels.get(&key).is_some_and(|other| *other != value) {
                return Err(refuse(format!("the labels name another {what}")));
            }
            labels = labels.with([(key, value)]);
        }
        Ok(labels)
    }
}

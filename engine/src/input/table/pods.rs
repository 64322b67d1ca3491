//! The pods table.

use std::collections::BTreeSet;
use std::hash::Hash;
use std::sync::Arc;

use ahash::AHashMap;
use arcstr::literal;
use serde_json::{Value, json};
use smallvec::SmallVec;

use super::header::quoted;
use super::{Column, Row, Seconds, Table, TableSource};
use crate::error::{Error, Result, Warnings};
use crate::input::{self, Source};
use crate::model::*;
use crate::runtime::Runtime;

pub const POD_COLUMNS: &[&str] = &[
    "name",
    "cpu",
    "memory",
    "namespace",
    "replicas",
    "node",
    "priority",
    "labels",
    "node_selector",
    "tolerations",
    "affinity",
    "topology_spread_constraints",
    "arrival",
    "departure",
    "gang",
    "gang_minimum",
    "gang_topology",
    "duration",
    "gpu_model",
];

/// Selects the replicas of one row, whatever labels it shares with others.
const ROW_LABEL: Text = literal!("podfit/row");

/// The arrival and departure in a row, if it has either.
pub fn lifetime(row: Row, arrival: Option<Column>, departure: Option<Column>) -> Result<Option<Box<Lifetime>>> {
    let time = |column| row.get(column).map(|time| time.map(Seconds::duration));
    let refuse = |why| row.error(departure.expect("only a departure can be too early"), why);
    Lifetime::between(time(arrival)?, time(departure)?).map_err(refuse)
}

/// Narrows the required node affinity to nodes with one of these models of GPU.
pub fn require_models(rules: &mut PodRules, models: Vec<Text>) {
    let requirement = Requirement { key: GpuShare::MODEL, operator: Operator::In, values: models.into() };
    let terms =
        rules.node_affinity.required.get_or_insert_with(|| vec![NodeTerm { expressions: vec![], fields: vec![] }]);
    terms.iter_mut().for_each(|term| term.expressions.push(requirement.clone()));
}

/// Reads a pods table.
pub fn pods(source: &TableSource, default_namespace: Option<&str>, warnings: &mut Warnings) -> Result<Vec<Object>> {
    pods_of(&Table::open(source, POD_COLUMNS)?, default_namespace, 0, warnings)
}

/// A pod for each row, or a Deployment for one with `replicas`, and a PriorityClass for each priority.
///
/// `most_cores` is what the largest node has, which is no implausible request.
pub fn pods_of(
    table: &Table,
    default_namespace: Option<&str>,
    most_cores: i64,
    warnings: &mut Warnings,
) -> Result<Vec<Object>> {
    let columns = PodColumns::of(table, default_namespace.map_or(names::DEFAULT_NAMESPACE, Text::from))?;
    table.total(columns.replicas, limits::PODS)?;
    let (mut objects, mut shared) = (Vec::with_capacity(table.rows().len()), SharedParts::default());
    let mut lines = AHashMap::with_capacity(table.rows().len());
    for row in table.rows() {
        let (name, namespace) = (row.filled(columns.name)?, columns.namespace(row));
        if let Some(line) = lines.insert((namespace, name), row.line()) {
            return Err(row.error(columns.name, format!("row {line} is also called {}", quoted(name))));
        }
        let template = shared.template(&columns, row, warnings)?;
        let (replicas, node) = (row.get::<u32>(columns.replicas)?, row.get::<Text>(columns.node)?);
        if let Some((column, node)) = columns
            .node
            .zip(node.as_ref())
            .filter(|(_, it)| !it.contains(char::is_alphanumeric) || it.contains(['<', '/']))
        {
            return Err(row.error(column, format!("{}: expected a node's name, or an empty cell", quoted(node))));
        }
        let lifetime = columns.lifetime(row)?;
        objects.push(match replicas {
            Some(replicas) => {
                let deployment = deployment(name, row.line(), replicas, &template);
                let extras = WorkloadExtras { node_name: node, lifetime, operated: None }.into();
                Object::Workload(Arc::new(Workload { extras, ..deployment }))
            }
            None => {
                let mut pod = Pod::ready(name, template);
                pod.node = node;
                pod.status.set_lifetime(lifetime);
                Object::Pod(pod)
            }
        });
    }
    objects.extend(shared.priorities.into_iter().map(|value| Object::PriorityClass(priority_class(value).into())));
    table.check_machine_sized(most_cores.max(99).saturating_add(1), warnings);
    Ok(objects)
}

fn deployment(name: &str, line: u64, replicas: u32, template: &PodTemplate) -> Workload {
    let own = if is_label_value(name) { name.into() } else { line.to_string().into() };
    let selector = Selector { requirements: [Requirement::equal(ROW_LABEL, Text::clone(&own))].into() };
    let template = PodTemplate { labels: template.labels.with([(ROW_LABEL, own)]), ..template.clone() };
    Workload::deployment(name.into(), replicas, selector, template)
}

/// The API server takes a priority only from a class.
fn priority_class(value: i32) -> PriorityClass {
    let name = arcstr::format!("priority-{}{}", if value < 0 { "minus-" } else { "" }, value.unsigned_abs());
    PriorityClass { name, value, global_default: false, preemption_policy: PreemptionPolicy::default() }
}

struct PodColumns {
    name: Column,
    sizes: [Column; 2],
    resources: Vec<(Text, Column)>,
    namespace: Option<Column>,
    default_namespace: Text,
    replicas: Option<Column>,
    node: Option<Column>,
    priority: Option<Column>,
    labels: Option<Column>,
    node_selector: Option<Column>,
    tolerations: Option<Column>,
    affinity: Option<Column>,
    spread: Option<Column>,
    arrival: Option<Column>,
    departure: Option<Column>,
    /// Its name, its minimum and its topology.
    gang: [Option<Column>; 3],
    duration: Option<Column>,
    gpus: Option<Column>,
    gpu_model: Option<Column>,
}

impl PodColumns {
    fn of(table: &Table, default_namespace: Text) -> Result<Self> {
        Ok(Self {
            name: table.require("name")?,
            sizes: [table.require("cpu")?, table.require("memory")?],
            resources: table.resources(),
            namespace: table.column("namespace"),
            default_namespace,
            replicas: table.column("replicas"),
            node: table.column("node"),
            priority: table.column("priority"),
            labels: table.column("labels"),
            node_selector: table.column("node_selector"),
            tolerations: table.column("tolerations"),
            affinity: table.column("affinity"),
            spread: table.column("topology_spread_constraints"),
            arrival: table.column("arrival"),
            departure: table.column("departure"),
            gang: ["gang", "gang_minimum", "gang_topology"].map(|name| table.column(name)),
            duration: table
                .column("arrival")
                .and(table.column("duration"))
                .filter(|_| table.column("departure").is_none()),
            gpus: table.column(&names::NVIDIA_GPU),
            gpu_model: table.column("gpu_model"),
        })
    }

    fn namespace<'a>(&'a self, row: Row<'a>) -> &'a str {
        Some(row.text(self.namespace)).filter(|text| !text.is_empty()).unwrap_or(&self.default_namespace)
    }

    fn lifetime(&self, row: Row) -> Result<Option<Box<Lifetime>>> {
        let (Some(column), Some(duration)) = (self.duration, row.get::<Seconds>(self.duration)?) else {
            return lifetime(row, self.arrival, self.departure);
        };
        let arrival = row.get(self.arrival)?.map(Seconds::duration).unwrap_or_default();
        Lifetime::between(Some(arrival), Some(arrival + duration.duration())).map_err(|why| row.error(column, why))
    }

    fn gpu_share(&self, row: Row) -> Result<Option<GpuShare>> {
        let thousandths = row.get::<Quantity>(self.gpus)?.map(|gpus| gpus.milli());
        Ok(thousandths.filter(|it| (1..1000).contains(it)).map(|it| GpuShare::of_one(it as u32)))
    }

    fn container(&self, row: Row) -> Result<Container> {
        self.sizes.iter().try_for_each(|size| row.filled(*size).map(drop))?;
        let mut requests = row.resources(&self.resources)?;
        if self.gpu_share(row)?.is_some() {
            requests = requests.without(&names::NVIDIA_GPU);
        }
        let is_split = |name: &Text| is_extended(name) && requests.get(name).is_some_and(|amount| !amount.is_whole());
        if let Some((_, column)) = self.resources.iter().find(|(name, _)| is_split(name)) {
            return Err(row.error(*column, "Kubernetes hands this resource out in whole units only"));
        }
        Ok(Container::requesting(&requests))
    }

    fn membership(&self, row: Row) -> Result<Option<Arc<Membership>>> {
        let [name, minimum, topology] = self.gang;
        let Some(gang) = row.get::<Text>(name)? else {
            let stray = [minimum, topology].into_iter().flatten().find(|column| !row.text(*column).is_empty());
            return stray.map_or(Ok(None), |column| Err(row.error(column, "the row has no gang")));
        };
        let topology = row.get::<Text>(topology)?.map(TopologyRequest::within);
        Ok(Some(Arc::new(Membership { minimum: row.get(minimum)?, topology, ..Membership::of(gang) })))
    }

    fn rules(&self, row: Row, warnings: &mut Warnings) -> Result<PodRules> {
        let priority = row.get(self.priority)?;
        let mut rules = PodRules {
            priority,
            priority_class: priority.map(|value| priority_class(value).name),
            node_selector: row.get(self.node_selector)?.unwrap_or_default(),
            gang: self.membership(row)?,
            gpu_share: self.gpu_share(row)?.map(Arc::new),
            ..PodRules::default()
        };
        if let Some(read) = manifest_field(row, self.affinity, "affinity", warnings)? {
            (rules.node_affinity, rules.pod_affinity) = (read.node_affinity, read.pod_affinity);
            rules.pod_anti_affinity = read.pod_anti_affinity;
        }
        if let Some(read) = manifest_field(row, self.spread, "topologySpreadConstraints", warnings)? {
            rules.spread = read.spread;
        }
        row.get(self.gpu_model)?.into_iter().for_each(|models| require_models(&mut rules, models));
        let objects = self.tolerations.filter(|column| row.text(*column).contains('{'));
        rules.tolerations = match manifest_field(row, objects, "tolerations", warnings)? {
            Some(read) => read.tolerations,
            None => row.get::<Vec<_>>(self.tolerations)?.unwrap_or_default().into(),
        };
        Ok(rules)
    }
}

/// Reads a cell as that field of a pod's spec, through the reader of manifests, so that it means just the same.
fn manifest_field(row: Row, column: Option<Column>, field: &str, warnings: &mut Warnings) -> Result<Option<PodRules>> {
    let (Some(column), Some(mut value)) = (column, row.get::<Value>(column)?) else { return Ok(None) };
    if field != "affinity" && value.is_object() {
        value = json!([value]);
    }
    let manifest = json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": format!("row-{}", row.line())},
        "spec": {field: value, "containers": [{"name": "main", "image": "main"}]},
    });
    let source = Source::bytes(row.table.name(), manifest.to_string().into_bytes());
    let refuse = |error: Error| {
        let parts: Vec<_> = error.field().into_iter().chain([error.message()]).collect();
        row.error(column, parts.join(": "))
    };
    let read = input::read(&[source], None, &Runtime::alone(), warnings).map_err(refuse)?;
    let Some(Object::Pod(pod)) = read.first() else { return Ok(None) };
    match pod.rules().defects.first() {
        Some(defect) => Err(row.error(column, defect.as_str())),
        None => Ok(Some(pod.rules().clone())),
    }
}

type Texts<'a> = SmallVec<[&'a str; 4]>;

/// Rows that are written alike share their parts, which saves memory and lets the engine do their work once.
#[derive(Default)]
struct SharedParts<'a> {
    namespaces: AHashMap<&'a str, Text>,
    labels: AHashMap<&'a str, Labels>,
    containers: AHashMap<Texts<'a>, Containers>,
    rules: AHashMap<[&'a str; 10], Arc<PodRules>>,
    templates: AHashMap<TemplateCells<'a>, Arc<PodTemplate>>,
    priorities: BTreeSet<i32>,
}

/// The cells of a namespace and labels, of sizes, and of rules.
type TemplateCells<'a> = ([&'a str; 2], Texts<'a>, [&'a str; 10]);

impl<'a> SharedParts<'a> {
    fn template(&mut self, columns: &'a PodColumns, row: Row<'a>, warnings: &mut Warnings) -> Result<Arc<PodTemplate>> {
        let (namespace, labels) = (columns.namespace(row), row.text(columns.labels));
        let sizes: Texts = columns.resources.iter().map(|(_, column)| row.text(*column)).collect();
        let [gang, minimum, topology] = columns.gang;
        let rules = [
            columns.priority,
            columns.node_selector,
            columns.tolerations,
            columns.affinity,
            columns.spread,
            gang,
            minimum,
            topology,
            columns.gpus,
            columns.gpu_model,
        ]
        .map(|column| row.text(column));
        remembered(&mut self.templates, ([namespace, labels], sizes.clone(), rules), || {
            let spec = PodSpec {
                containers: remembered(&mut self.containers, sizes, || {
                    Ok(Containers::from_iter([columns.container(row)?]))
                })?,
                rules: remembered(&mut self.rules, rules, || columns.rules(row, warnings).map(Arc::new))?,
                volumes: List::default(),
            };
            self.priorities.extend(spec.rules.priority);
            let labels = remembered(&mut self.labels, labels, || Ok(row.get(columns.labels)?.unwrap_or_default()))?;
            Ok(Arc::new(PodTemplate {
                details: None,
                namespace: remembered(&mut self.namespaces, namespace, || Ok(namespace.into()))?,
                labels: spec.rules.gang.as_ref().map(|gang| gang.label(&labels)).unwrap_or(labels),
                owner: None,
                spec,
            }))
        })
    }
}

fn remembered<K: Hash + Eq, V: Clone>(
    memo: &mut AHashMap<K, V>,
    key: K,
    make: impl FnOnce() -> Result<V>,
) -> Result<V> {
    /// Where rows are all different, remembering them all would only cost memory.
    const MOST: usize = 1 << 15;
    if let Some(known) = memo.get(&key) {
        return Ok(known.clone());
    }
    if memo.len() == MOST {
        memo.clear();
    }
    Ok(memo.entry(key).or_insert(make()?).clone())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_that_are_written_alike_share_their_parts() {
        let table = Source::bytes("t.csv", *b"name,cpu,memory,priority\na,1,1Gi,\nb,1,1Gi,7\nc,1,1Gi,\n");
        let read = pods(&table.into(), None, &mut Warnings::default()).unwrap();
        let [Object::Pod(a), Object::Pod(b), Object::Pod(c), _] = &read[..] else { panic!("{read:?}") };
        assert!(
            Arc::ptr_eq(&a.template, &c.template) && Containers::ptr_eq(&a.spec().containers, &b.spec().containers)
        );
    }
}

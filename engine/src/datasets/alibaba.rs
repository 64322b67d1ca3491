//! Alibaba's 2023 GPU cluster trace. `datasets/README.md` credits it and says where to get it.

use std::sync::Arc;

use ahash::AHashMap;

use super::generate::GPU;
use crate::error::{Result, Warnings};
use crate::input::table::{Column, Row, Table, lifetime, require_models};
use crate::model::names::{CPU, DEFAULT_NAMESPACE, HOSTNAME, MEMORY, PODS};
use crate::model::*;

pub const NODE_COLUMNS: &[&str] = &["sn", "cpu_milli", "memory_mib", "gpu", "model"];
pub const POD_COLUMNS: &[&str] =
    &["name", "cpu_milli", "memory_mib", "num_gpu", "gpu_milli", "gpu_spec", "creation_time", "deletion_time"];

pub fn nodes(table: &Table) -> Result<Vec<Object>> {
    let (names, sizes, model) = (table.require("sn")?, Sizes::of(table, "gpu")?, table.column("model"));
    table.total(None, limits::NODES)?;
    table.require_distinct(names)?;
    let node = |row: Row| {
        let name: Text = row.need(names)?;
        let mut size = resources(sizes.read(row)?);
        size.set(PODS, quantity_of("pods", 110));
        let labels = [(HOSTNAME, name.clone())]
            .into_iter()
            .chain(row.get(model)?.map(|model| (GpuShare::MODEL, model)))
            .collect();
        Ok(Object::Node(Arc::new(Node { name, labels, capacity: size.clone(), allocatable: size, ..Node::default() })))
    };
    table.rows().map(node).collect()
}

/// A pod that shared a GPU in the trace is given a whole one, as Kubernetes would give it. A label keeps its share.
pub fn pods(table: &Table, namespace: Option<&str>, warnings: &mut Warnings) -> Result<Vec<Object>> {
    let (names, sizes) = (table.require("name")?, Sizes::of(table, "num_gpu")?);
    let [share, models, arrival, departure] =
        ["gpu_milli", "gpu_spec", "creation_time", "deletion_time"].map(|name| table.column(name));
    table.require_distinct(names)?;
    let namespace = namespace.map_or(DEFAULT_NAMESPACE, Text::from);
    let (mut pods, mut templates, mut sharing) = (Vec::new(), AHashMap::new(), 0);
    for row in table.rows() {
        let (name, size) = (row.filled(names)?, sizes.read(row)?);
        let share = row.get::<u32>(share)?.filter(|share| (1..1000).contains(share) && size[2] == 1);
        let template = templates.entry((size, share, row.get::<Vec<Text>>(models)?));
        let template = template
            .or_insert_with_key(|(size, share, models)| self::template(&namespace, *size, *share, models.clone()));
        let mut pod = Pod::ready(name, template.clone());
        pod.status.set_lifetime(lifetime(row, arrival, departure)?);
        pods.push(Object::Pod(pod));
        sharing += usize::from(share.is_some());
    }
    if sharing > 0 {
        warnings.raise("fractional-gpus", "", || {
            let (file, pods) = (table.name(), pods.len());
            format!("{file}: {sharing} of {pods} pods ask for part of a GPU, and each is rounded up to a whole one")
                + " unless --share-gpus is given"
        });
    }
    Ok(pods)
}

/// The columns for millicores, mebibytes and GPUs.
struct Sizes([Column; 3]);

impl Sizes {
    fn of(table: &Table, gpus: &str) -> Result<Self> {
        Ok(Self([table.require("cpu_milli")?, table.require("memory_mib")?, table.require(gpus)?]))
    }

    fn read(&self, row: Row) -> Result<[u32; 3]> {
        let [cpu, memory, gpus] = self.0.map(|column| row.need(column));
        Ok([cpu?, memory?, gpus?])
    }
}

fn resources(size: [u32; 3]) -> ResourceList {
    let [millicores, mebibytes, gpus] = size.map(i64::from);
    let amounts = [(CPU, millicores), (MEMORY, mebibytes << 20)].into_iter().chain((gpus > 0).then_some((GPU, gpus)));
    amounts.map(|(name, amount)| (name.clone(), quantity_of(&name, amount))).collect()
}

fn template(namespace: &Text, size: [u32; 3], share: Option<u32>, models: Option<Vec<Text>>) -> Arc<PodTemplate> {
    let mut spec = PodSpec { containers: vec![Container::requesting(&resources(size))].into(), ..PodSpec::default() };
    models.into_iter().for_each(|models| require_models(spec.rules_mut(), models));
    let labels = share.iter().map(|share| (GpuShare::ROUNDED_UP, share.to_string().into())).collect();
    Arc::new(PodTemplate { namespace: namespace.clone(), labels, spec, ..PodTemplate::default() })
}

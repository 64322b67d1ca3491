//! Node groups, as the nodes' labels show them and `--group` bounds them.

use std::collections::BTreeMap;
use std::sync::Arc;

use arcstr::literal;

use crate::cluster::Snapshot;
use crate::control::catalog::Catalog;
use crate::control::{NodeTemplate, Workers};
use crate::error::{Error, Result, Warnings};
use crate::input::likely;
use crate::model::{Node, Text, names};

/// Those of groups that are not the clouds' managed ones.
const OTHER_LABELS: [&str; 3] = ["alpha.eksctl.io/nodegroup-name", "kops.k8s.io/instancegroup", "agentpool"];
/// Its pools are a group in each zone.
const ZONAL_LABEL: &str = "cloud.google.com/gke-nodepool";

pub struct Group {
    pub name: Text,
    pub min: usize,
    pub max: usize,
    /// One for each of its zones. The first stands for all in a forecast.
    pub templates: Vec<Arc<NodeTemplate>>,
}

#[derive(Default)]
pub struct Groups {
    pub all: Vec<Group>,
    /// By name, and by zone if a group has only one.
    positions: BTreeMap<(Text, Option<Text>), usize>,
    /// The types of the catalog that are groups.
    types: Vec<Text>,
    /// No node shows a group, so all are taken to be of one.
    is_one: bool,
}

impl Groups {
    pub fn new(
        snapshot: &Snapshot,
        catalog: Option<&Catalog>,
        written: &[String],
        warnings: &mut Warnings,
    ) -> Result<Self> {
        let bounds: BTreeMap<_, _> = written.iter().map(|text| parse_bounds(text)).collect::<Result<_>>()?;
        let (mut groups, workers) = (Self::default(), Workers::models(snapshot));
        let has_labels = workers.iter().any(|id| groups.key(snapshot.node(*id)).is_some());
        let takes_all = !has_labels && bounds.is_empty();
        let offers =
            catalog.iter().flat_map(|it| &it.offers).filter(|it| takes_all || bounds.contains_key(it.kind.as_str()));
        let offers = Vec::from_iter(offers.filter(|offer| !offer.is_spot()));
        groups.types = Vec::from_iter(offers.iter().map(|offer| offer.kind.clone()));
        groups.types.dedup();
        groups.is_one = !has_labels && offers.is_empty();
        for id in workers {
            groups.add(snapshot.node(id), || Arc::new(NodeTemplate::copying(snapshot, id, &[])));
        }
        offers.into_iter().for_each(|offer| groups.add(&offer.template.node, || offer.template.clone()));

        if let Some(name) = bounds.keys().find(|name| groups.all.iter().all(|group| group.name != **name)) {
            let mut known = Vec::from_iter(groups.all.iter().map(|group| group.name.as_str()));
            known.dedup();
            let hint = likely(name, known.iter().copied()).map_or_else(
                || format!("{:.230}", [&["expected a type of the catalog"], &known[..]].concat().join(", or ")),
                |it| format!("did you mean {it}?"),
            );
            return Err(Error::usage(format!("--group: there is no node group {name:.100}; {hint}")));
        }
        for Group { name, min, max, templates } in &mut groups.all {
            match bounds.get(name.as_str()) {
                Some(own) => (*min, *max) = *own,
                None => warnings.raise("assumed-pool", "bounds", || {
                    format!(
                        "groups such as {name} are taken to have no minimum and no maximum: give --group {name}=MIN:MAX"
                    )
                }),
            }
            if let [first, _, ..] = &templates[..] {
                warnings.raise("assumed-pool", "zones", || {
                    let zone = first.node.zone().map_or("", Text::as_str);
                    format!("the group {name} spans zones, and is forecast in any one: here {zone}. Pods that need another get no node")
                });
            }
        }
        Ok(groups)
    }

    fn add(&mut self, node: &Node, template: impl FnOnce() -> Arc<NodeTemplate>) {
        let Some(key) = self.key(node) else { return };
        let position = *self.positions.entry(key.clone()).or_insert_with(|| {
            self.all.push(Group { name: key.0, min: 0, max: usize::MAX, templates: Vec::new() });
            self.all.len() - 1
        });
        let templates = &mut self.all[position].templates;
        if templates.iter().all(|known| known.node.zone() != node.zone()) {
            templates.push(template());
        }
    }

    fn key(&self, node: &Node) -> Option<(Text, Option<Text>)> {
        let labels = &node.labels;
        if let Some(name) = node.instance_type().filter(|name| self.types.contains(name)) {
            return Some((name.clone(), None));
        }
        (!node.is_control_plane() && labels.get(&names::NODE_POOL).is_none()).then_some(())?;
        let (clouds, plain) = names::POOL_LABELS.split_at(4);
        let name = clouds.iter().chain(&OTHER_LABELS).chain(plain).find_map(|key| labels.get(key)).cloned();
        Some((name.or(self.is_one.then_some(literal!("default")))?, labels.get(ZONAL_LABEL).and(node.zone()).cloned()))
    }

    pub fn position_of(&self, node: &Node) -> Option<usize> {
        self.positions.get(&self.key(node)?).copied()
    }
}

fn parse_bounds(text: &str) -> Result<(&str, (usize, usize))> {
    let parts = || {
        let (name, bounds) = text.split_once('=')?;
        let (min, max) = bounds.split_once(':')?;
        Some((name.trim(), (min.trim().parse().ok()?, max.trim().parse().ok()?))).filter(|(_, (min, max))| min <= max)
    };
    parts()
        .ok_or_else(|| Error::usage(format!("--group {text:.100?}: expected NAME=MIN:MAX, with MIN no more than MAX")))
}

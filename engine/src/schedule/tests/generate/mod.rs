//! Random clusters whose few names and values make rules meet often.

mod dice;
mod features;
mod nodes;
mod pods;
mod policies;
mod storage;
mod terms;

use std::cell::Cell;
use std::ops::Deref;

pub use dice::Dice;
pub use features::Feature;
pub use pods::App;

use crate::model::*;

const NAMESPACES: [&str; 3] = ["default", "shop", "batch"];
const TIERS: [&str; 3] = ["web", "cache", "db"];
const POOLS: [&str; 3] = ["general", "compute", "spot"];
const GPU: &str = "example.com/gpu";
const HUGEPAGES: &str = "hugepages-2Mi";
const DRIVER: &str = "disks.example.com";
const SECOND_SCHEDULER: &str = "second";

pub struct Generator {
    dice: Dice,
    /// Rules and pods refer to the first so many nodes, whether or not they are there.
    node_count: usize,
    zones: usize,
    /// How many apps have been made, and how many other things that need a name.
    apps: Cell<usize>,
    serial: Cell<usize>,
}

impl Deref for Generator {
    type Target = Dice;

    fn deref(&self) -> &Dice {
        &self.dice
    }
}

impl Generator {
    pub fn new(dice: Dice, node_count: usize) -> Self {
        Self { zones: dice.pick(&[1, 2, 3, 3, 3, 5, 20]), dice, node_count, apps: 0.into(), serial: 0.into() }
    }

    /// Nodes and policies, and `running` apps whose pods were put on nodes with no regard to the rules.
    pub fn cluster(&self, running: usize) -> Vec<Object> {
        let mut objects = self.policies();
        objects.extend(self.storage());
        objects.extend((0..self.node_count).map(|index| Object::Node(self.node(node_name(index)).into())));
        for _ in 0..running {
            let App { objects: own, pods, .. } = self.app(self.within(1..=self.node_count.div_ceil(2)));
            objects.extend(own.into_iter().chain(pods.into_iter().map(|pod| Object::Pod(self.running(pod)))));
        }
        objects
    }

    pub fn minor_version(&self) -> u32 {
        if self.has(Feature::Versions) { self.pick(&[31, 31, 32, 33, 35, 36, 37, 37]) } else { 34 }
    }

    /// One in ten is past those that the cluster began with.
    pub fn any_node(&self) -> Text {
        node_name(self.below(self.node_count + self.node_count.div_ceil(10)))
    }

    fn any_zone(&self) -> Text {
        arcstr::format!("zone-{}", self.below(self.zones))
    }

    /// A recent app, or one that is about to be made.
    fn any_app(&self) -> Text {
        app_name((self.apps.get() + 1).saturating_sub(self.below(6)))
    }

    fn any_namespace(&self) -> Text {
        if self.uses(Feature::Namespaces, 60) { self.text(&NAMESPACES) } else { names::DEFAULT_NAMESPACE }
    }

    fn fresh_name(&self, prefix: &str) -> Text {
        arcstr::format!("{prefix}-{}", self.serial.replace(self.serial.get() + 1))
    }

    fn text(&self, choices: &[&str]) -> Text {
        self.pick(choices).into()
    }
}

/// Name order is not the order of arrival.
fn node_name(index: usize) -> Text {
    arcstr::format!("node-{:02}-{index}", index * 37 % 100)
}

fn app_name(index: usize) -> Text {
    arcstr::format!("app-{index}")
}

fn label(key: &str, value: impl Into<Text>) -> (Text, Text) {
    (key.into(), value.into())
}

fn amounts<'a>(entries: impl IntoIterator<Item = (&'a str, i64)>) -> ResourceList {
    entries.into_iter().map(|(name, amount)| (name.into(), quantity_of(name, amount))).collect()
}

fn requirement(key: &str, operator: Operator, values: impl IntoIterator<Item = Text>) -> Requirement {
    Requirement { key: key.into(), operator, values: values.into_iter().collect() }
}

fn selector(key: &str, value: Text) -> Selector {
    Selector { requirements: [Requirement::equal(key.into(), value)].into() }
}

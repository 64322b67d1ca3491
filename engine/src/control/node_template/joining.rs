//! Whole nodes come to a cluster whose controllers run, and go from it.

use super::pods::is_per_node;
use super::template::NodeTemplate;
use crate::cluster::NodeId;
use crate::control::manager::Control;
use crate::control::owners::{Mobility, mobility};
use crate::control::world::World;
use crate::error::Result;
use crate::model::{CsiNode, Key, Object, Text};

impl World {
    /// The world with new nodes under names that are free, as if they had come last in the input.
    pub fn with_nodes(&self, nodes: &[(&NodeTemplate, Text)]) -> Result<Self> {
        let joined = self.apply(nodes.iter().map(|(template, name)| Object::Node(template.named(name))).collect())?;
        joined.edit(|draft| nodes.iter().try_for_each(|(template, name)| template.equip(draft, name)))
    }
}

impl Control {
    /// Adds a whole node under a name that is free. DaemonSets follow.
    pub fn add_node(&mut self, template: &NodeTemplate, name: &Text) -> Result<NodeId> {
        let id = self.put_node(template.named(name))?;
        template.equip(&mut self.placer, name).map(|()| id)
    }

    /// Deletes a node at once, with its CSINode and its pods.
    pub fn delete_node(&mut self, node: NodeId) {
        let name = self.placer.node(node).name.clone();
        self.placer.remove::<CsiNode>(&Key::global(&name));
        for id in self.remove_node(node) {
            let pod = self.placer.pod(id);
            // The stand-in for a controller that the input lacks would make such a pod again elsewhere.
            if is_per_node(pod) && mobility(pod) == Mobility::Movable {
                self.placer.remove_pod(id);
            } else {
                self.purge(id, Text::new());
            }
        }
    }
}

//! A node must declare the features that a pod needs of its kubelet.

use std::hash::Hash;

use arcstr::literal;

use super::contract::{Enabled, Rule, Scope};
use super::partition::Partition;
use super::values::{Incoming, NodeInfo, Refusal, Verdict};
use crate::cluster::View;
use crate::model::{Node, Plugin, Text};

#[derive(Clone)]
pub struct NodeDeclaredFeatures(Vec<&'static str>);

impl Rule for NodeDeclaredFeatures {
    const ENABLED: Enabled = Enabled::By(Plugin::NodeDeclaredFeatures);
    const SCOPE: Scope = Scope::Node;

    fn key<'a>(incoming: &Incoming<'a>) -> impl Hash + PartialEq + use<'a> {
        incoming.pod.spec().required_features()
    }

    fn prepare(_: View, incoming: &Incoming) -> Result<Option<Self>, Text> {
        let needed = Vec::from_iter(incoming.pod.spec().required_features().into_iter().flatten());
        Ok((!needed.is_empty()).then_some(Self(needed)))
    }

    fn check(&self, node: &NodeInfo) -> Verdict {
        if !self.is_met_by(node.node()) {
            return Err(Refusal::unresolvable(literal!("node(s) didn't match Pod's required features")));
        }
        Ok(())
    }

    fn partition(&self, view: View, partition: &mut Partition) {
        partition.split_by(&view.rows(view.table.present().iter().filter(|row| self.is_met_by(view.table.node(*row)))));
    }
}

impl NodeDeclaredFeatures {
    fn is_met_by(&self, node: &Node) -> bool {
        self.0.iter().all(|needed| node.declared_features.iter().any(|declared| declared == needed))
    }
}

//! Cordons.

use std::hash::Hash;

use arcstr::literal;

use super::contract::{Enabled, Rule, Scope};
use super::partition::Partition;
use super::values::{Incoming, NodeInfo, Refusal, Verdict};
use crate::cluster::View;
use crate::model::{Effect, Plugin, Taint, Text, names};

#[derive(Clone)]
pub struct NodeUnschedulable;

impl Rule for NodeUnschedulable {
    const ENABLED: Enabled = Enabled::By(Plugin::NodeUnschedulable);
    const SCOPE: Scope = Scope::Node;

    fn key<'a>(incoming: &Incoming<'a>) -> impl Hash + PartialEq + use<'a> {
        &incoming.pod.rules().tolerations
    }

    fn prepare(_: View, incoming: &Incoming) -> Result<Option<Self>, Text> {
        let cordon = Taint::new(names::UNSCHEDULABLE, Effect::NoSchedule);
        Ok((!cordon.is_tolerated_by(&incoming.pod.rules().tolerations)).then_some(Self))
    }

    fn check(&self, node: &NodeInfo) -> Verdict {
        if node.node().unschedulable {
            return Err(Refusal::unresolvable(literal!("node(s) were unschedulable")));
        }
        Ok(())
    }

    fn partition(&self, view: View, partition: &mut Partition) {
        partition.split_by(view.table.cordoned());
    }
}

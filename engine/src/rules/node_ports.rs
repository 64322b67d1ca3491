//! Host ports must be free.

use std::hash::Hash;

use arcstr::literal;

use super::contract::{Enabled, Rule, Scope};
use super::values::{Footprint, Incoming, NodeInfo, Refusal, Verdict};
use crate::cluster::View;
use crate::model::{Plugin, Port, Text};

#[derive(Clone)]
pub struct NodePorts(Vec<Port>);

impl Rule for NodePorts {
    const ENABLED: Enabled = Enabled::By(Plugin::NodePorts);
    const SCOPE: Scope = Scope::Usage;
    const ALLOWS_BATCHES: bool = true;

    fn key<'a>(incoming: &Incoming<'a>) -> impl Hash + PartialEq + use<'a> {
        Vec::from_iter(ports(incoming))
    }

    fn prepare(_: View, incoming: &Incoming) -> Result<Option<Self>, Text> {
        Ok(Some(Self(ports(incoming).cloned().collect())).filter(|ports| !ports.0.is_empty()))
    }

    fn check(&self, node: &NodeInfo) -> Verdict {
        if node.usage().ports.iter().any(|held| self.0.iter().any(|own| held.clashes_with(own))) {
            return Err(Refusal::unschedulable(literal!("node(s) didn't have free ports for the requested pod ports")));
        }
        Ok(())
    }

    fn footprint(incoming: &Incoming, footprint: &mut Footprint) {
        footprint.is_one_per_node |= ports(incoming).next().is_some();
    }
}

fn ports<'a>(incoming: &Incoming<'a>) -> impl Iterator<Item = &'a Port> + use<'a> {
    incoming.pod.spec().host_ports(incoming.snapshot.switches().sidecars_hold_ports)
}

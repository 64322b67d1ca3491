//! The example of a new rule, which is compiled only for the tests.
//!
//! A pod with the label `licence: cad` takes a seat of that licence, and a node with `seats/cad: 2` has two. Nodes
//! with more free seats score higher.

use std::hash::Hash;

use super::contract::{Enabled, Rule, Scope};
use super::values::{Incoming, NodeInfo, Refusal, Verdict};
use crate::cluster::View;
use crate::model::Text;

#[derive(Clone)]
pub struct LicenceSeats {
    licence: Text,
    node_label: String,
}

impl Rule for LicenceSeats {
    const ENABLED: Enabled = Enabled::Always { weight: 5 };
    const SCOPE: Scope = Scope::Usage;

    fn key<'a>(incoming: &Incoming<'a>) -> impl Hash + PartialEq + use<'a> {
        incoming.pod.labels().get("licence")
    }

    fn prepare(_: View, incoming: &Incoming) -> Result<Option<Self>, Text> {
        let licence = incoming.pod.labels().get("licence");
        Ok(licence.map(|licence| Self { licence: licence.clone(), node_label: format!("seats/{licence}") }))
    }

    fn check(&self, node: &NodeInfo) -> Verdict {
        if self.free(node) > 0 { Ok(()) } else { Err(Refusal::unschedulable("node(s) had no free seat".into())) }
    }

    fn reads_label(key: &str) -> bool {
        key.starts_with("seats/")
    }

    fn scores(&self) -> bool {
        true
    }

    fn score(&self, node: &NodeInfo) -> i64 {
        (10 * self.free(node)).clamp(0, 100)
    }
}

impl LicenceSeats {
    fn free(&self, node: &NodeInfo) -> i64 {
        let seats = node.node().labels.get(&self.node_label).and_then(|seats| seats.parse().ok()).unwrap_or(0);
        seats - node.pods().filter(|pod| pod.labels().get("licence") == Some(&self.licence)).count() as i64
    }
}

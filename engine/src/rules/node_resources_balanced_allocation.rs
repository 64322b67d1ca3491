//! A node scores higher the more evenly its resources would be used.

use std::hash::Hash;

use smallvec::SmallVec;

use super::contract::{Enabled, Rule, Scope};
use super::resource::{Resource, requests};
use super::values::{Incoming, NodeInfo};
use crate::cluster::View;
use crate::kernels::{Ask, Bits};
use crate::model::{Plugin, Text};

pub struct NodeResourcesBalancedAllocation(SmallVec<[(Resource, i64); 2]>);

impl Rule for NodeResourcesBalancedAllocation {
    const ENABLED: Enabled = Enabled::By(Plugin::NodeResourcesBalancedAllocation);
    const SCOPE: Scope = Scope::Usage;

    fn key<'a>(incoming: &Incoming<'a>) -> impl Hash + PartialEq + use<'a> {
        requests(incoming.pod.spec())
    }

    fn prepare(_: View, incoming: &Incoming) -> Result<Option<Self>, Text> {
        let amounts = incoming.profile.balanced_resources.iter().map(|name| (name, incoming.request().get(name)));
        let rule = Self(amounts.filter_map(|(name, amount)| Some((Resource::scored(name, amount)?, amount))).collect());
        Ok(rule.0.iter().any(|(_, amount)| *amount != 0).then_some(rule))
    }

    fn filters(&self) -> bool {
        false
    }

    fn scores(&self) -> bool {
        true
    }

    #[inline]
    fn score(&self, node: &NodeInfo) -> i64 {
        let usage = node.usage();
        let fractions = self.0.iter().filter_map(|(resource, amount)| {
            let (whole, held) = resource.of(usage);
            (whole != 0).then(|| (held.saturating_add(*amount) as f64 / whole as f64).min(1.0))
        });
        let mut each = fractions.clone();
        let deviation = match (each.next(), each.next(), each.next()) {
            (Some(first), Some(second), None) => ((first - second) / 2.0).abs(),
            (_, _, Some(_)) => standard_deviation(fractions),
            _ => 0.0,
        };
        ((1.0 - deviation) * 100.0) as i64
    }

    fn sweep(&self, _: View, weight: i64, _: &mut Bits, ask: &mut Ask) -> bool {
        match self.0[..] {
            [_] => {}
            [(Resource::Main(0), cpu), (Resource::Main(1), memory)]
            | [(Resource::Main(1), memory), (Resource::Main(0), cpu)] => {
                (ask.amounts, ask.imbalance) = ([cpu as f32, memory as f32], 0.5);
            }
            _ => return false,
        }
        ask.balance_weight = weight as f32;
        true
    }
}

#[cold]
fn standard_deviation(values: impl Iterator<Item = f64> + Clone) -> f64 {
    let count = values.clone().count() as f64;
    let mean = values.clone().sum::<f64>() / count;
    (values.map(|value| (value - mean) * (value - mean)).sum::<f64>() / count).sqrt()
}

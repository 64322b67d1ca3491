//! A node scores higher the more evenly its resources would be used, or in later versions the more the pod evens them out.

use std::hash::Hash;

use smallvec::SmallVec;

use super::contract::{Enabled, Rule, Scope};
use super::resource::{Resource, requests};
use super::values::{Incoming, NodeInfo};
use crate::cluster::{Usage, View};
use crate::kernels::{self, Ask, Bits};
use crate::model::{Plugin, Text};

#[derive(Clone)]
pub struct NodeResourcesBalancedAllocation {
    amounts: SmallVec<[(Resource, i64); 2]>,
    scores_change: bool,
}

impl Rule for NodeResourcesBalancedAllocation {
    const ENABLED: Enabled = Enabled::By(Plugin::NodeResourcesBalancedAllocation);
    const SCOPE: Scope = Scope::Usage;
    const READS_SIZE: bool = true;
    const ALLOWS_BATCHES: bool = true;
    const PREPARES_AHEAD: bool = true;

    fn key<'a>(incoming: &Incoming<'a>) -> impl Hash + PartialEq + use<'a> {
        requests(incoming.pod.spec())
    }

    fn prepare(view: View, incoming: &Incoming) -> Result<Option<Self>, Text> {
        let amounts = incoming.profile.balanced_resources.iter().map(|name| (name, incoming.request().get(name)));
        let amounts = amounts.filter_map(|(name, amount)| Some((Resource::scored(name, amount)?, amount)));
        let (amounts, switches) = (SmallVec::<[_; 2]>::from_iter(amounts), view.snapshot.switches());
        let applies = amounts.iter().any(|(_, amount)| *amount != 0) || !switches.balance_skips_best_effort;
        Ok(applies.then_some(Self { amounts, scores_change: switches.balance_scores_change }))
    }

    fn filters(&self) -> bool {
        false
    }

    fn scores(&self) -> bool {
        true
    }

    #[inline]
    fn score(&self, node: &NodeInfo) -> i64 {
        let after = self.balance(node.usage(), 1);
        if self.scores_change { 50 + (50 + after - self.balance(node.usage(), 0)) / 2 } else { after }
    }

    fn sweep(&self, _: View, weight: i64, _: &mut Bits, ask: &mut Ask) -> bool {
        match self.amounts[..] {
            [_] if !self.scores_change => {}
            [(Resource::Main(0), cpu), (Resource::Main(1), memory)]
            | [(Resource::Main(1), memory), (Resource::Main(0), cpu)] => {
                (ask.amounts, ask.scores_change) = ([cpu as f32, memory as f32], self.scores_change);
                ask.imbalance = if self.scores_change { 0.25 } else { 0.5 };
            }
            _ => return false,
        }
        ask.balance_weight = weight as f32;
        true
    }
}

impl NodeResourcesBalancedAllocation {
    /// With so many `copies` of the pod.
    #[inline]
    fn balance(&self, usage: &Usage, copies: i64) -> i64 {
        let fractions = self.amounts.iter().filter_map(|(resource, amount)| {
            let (whole, held) = resource.of(usage);
            (whole != 0).then(|| kernels::fraction(held.saturating_add(amount * copies), whole))
        });
        let mut each = fractions.clone();
        match (each.next(), each.next(), each.next()) {
            (Some(first), Some(second), None) => kernels::balance([first, second]),
            (_, _, Some(_)) => ((1.0 - standard_deviation(fractions)) * 100.0) as i64,
            _ => 100,
        }
    }
}

#[cold]
fn standard_deviation(values: impl Iterator<Item = f64> + Clone) -> f64 {
    let count = values.clone().count() as f64;
    let mean = values.clone().sum::<f64>() / count;
    (values.map(|value| (value - mean) * (value - mean)).sum::<f64>() / count).sqrt()
}

//! Requests must be free, and the profile's strategy scores what they would leave.

use std::hash::Hash;

use arcstr::literal;
use smallvec::SmallVec;

use super::contract::{Enabled, Rule, Scope};
use super::partition::Partition;
use super::resource::{Resource, requests, shape};
use super::values::{Footprint, Incoming, NodeInfo, Refusal, Verdict};
use crate::cluster::{Load, View};
use crate::kernels::{self, Ask, Bits, percent};
use crate::model::{Plugin, Strategy, Text, is_extended, names};

#[derive(Clone)]
pub struct NodeResourcesFit {
    filters: bool,
    /// What must be free.
    needed: SmallVec<[(Resource, i64); 2]>,
    /// The amounts that the score adds, with their weights.
    scored: SmallVec<[(Resource, i64, i64); 2]>,
    strategy: Strategy,
}

impl Rule for NodeResourcesFit {
    const ENABLED: Enabled = Enabled::By(Plugin::NodeResourcesFit);
    const SCOPE: Scope = Scope::Usage;
    const ASKS_ONLY_FOR_ROOM: bool = true;
    const READS_SIZE: bool = true;
    const ALLOWS_BATCHES: bool = true;
    const PREPARES_AHEAD: bool = true;

    fn key<'a>(incoming: &Incoming<'a>) -> impl Hash + PartialEq + use<'a> {
        requests(incoming.pod.spec())
    }

    fn prepare(_: View, incoming: &Incoming) -> Result<Option<Self>, Text> {
        let (fit, filters) = (&incoming.profile.fit, incoming.profile.filters_by(Plugin::NodeResourcesFit));
        let (mut needed, mut scored) = (SmallVec::new(), SmallVec::new());
        each_needed(incoming, |resource, amount| needed.push((resource, amount)));
        for (name, weight) in &fit.resources {
            let amount = incoming.pod.spec().scored_request(name);
            if let Some(resource) = Resource::scored(name, amount) {
                scored.push((resource, amount, *weight));
            }
        }
        Ok(Some(Self { filters, needed, scored, strategy: fit.strategy.clone() }))
    }

    #[inline]
    fn check(&self, node: &NodeInfo) -> Verdict {
        let usage = node.usage();
        let is_full = usage.load.pods >= usage.load.max_pods;
        let mut lacking = self.needed.iter().filter(|(resource, amount)| *amount > resource.free(usage)).peekable();
        if is_full || lacking.peek().is_some() { Err(refusal(node, is_full, lacking)) } else { Ok(()) }
    }

    fn scores(&self) -> bool {
        true
    }

    #[inline]
    fn score(&self, node: &NodeInfo) -> i64 {
        let (usage, mut sum, mut weights) = (node.usage(), 0, 0);
        let Load { allocatable, non_zero, .. } = &usage.load;
        for (resource, amount, weight) in &self.scored {
            let (whole, held) =
                resource.main().map_or_else(|| resource.of(usage), |at| (allocatable[at], non_zero[at]));
            if whole == 0 {
                continue;
            }
            let used = whole.min(held.saturating_add(*amount));
            let score = match &self.strategy {
                Strategy::LeastAllocated => percent(whole - used, whole),
                Strategy::MostAllocated => percent(used, whole),
                Strategy::RequestedToCapacityRatio(points) => match shape(points, percent(used, whole)) {
                    0 => continue,
                    score => score,
                },
            };
            (sum, weights) = (sum + score * weight, weights + weight);
        }
        match (&self.strategy, weights) {
            (_, 0) => 0,
            (Strategy::RequestedToCapacityRatio(_), _) => (sum as f64 / weights as f64).round() as i64,
            (_, 2) => sum / 2,
            _ => sum / weights,
        }
    }

    fn footprint(incoming: &Incoming, footprint: &mut Footprint) {
        each_needed(incoming, |resource, amount| footprint.resources.push((resource.name(), amount)));
        footprint.resources.push((names::PODS, 1));
    }

    fn partition(&self, view: View, partition: &mut Partition) {
        partition.split_by(&view.table.columns().full);
        for (resource, amount) in &self.needed {
            let short = below(view, resource, *amount, view.table.present(), false);
            partition.split_by(&short);
            partition.split_by(&below(view, resource, *amount, &short, true));
        }
    }

    fn sweep(&self, view: View, weight: i64, rows: &mut Bits, ask: &mut Ask) -> bool {
        let is_linear = !matches!(self.strategy, Strategy::RequestedToCapacityRatio(_));
        if weight > 0 && !(is_linear && self.scored.iter().all(|(resource, ..)| resource.main().is_some())) {
            return false;
        }
        let weights: i64 = self.scored.iter().map(|(_, _, weight)| weight).sum();
        for (resource, amount, share) in self.scored.iter().filter(|_| weights > 0) {
            let Some(at) = resource.main() else { continue };
            (ask.scored_amounts[at], ask.exact[1][at]) = (*amount as f32, *amount);
            ask.shares[at] += *share as f32 / weights as f32;
        }
        (ask.fit_weight, ask.packs) = (weight as f32, self.strategy == Strategy::MostAllocated);
        if self.filters {
            *rows -= &view.table.columns().full;
            for (resource, amount) in &self.needed {
                match resource.main() {
                    Some(at) => (ask.needed[at], ask.exact[0][at]) = (*amount as f32, *amount),
                    None => {
                        *rows -= &below(view, resource, *amount, rows, false);
                        ask.needs_others = true;
                    }
                }
            }
        }
        true
    }
}

/// The pod's requests, less those that the profile ignores and those that devices may stand for.
#[inline]
fn each_needed(incoming: &Incoming, mut report: impl FnMut(Resource, i64)) {
    let (fit, request) = (&incoming.profile.fit, incoming.request());
    let is_ignored = |name: &Text| {
        let in_group = |group: &Text| name.split('/').next() == Some(group);
        (fit.ignored_resources.contains(name) || fit.ignored_groups.iter().any(in_group)) && is_extended(name)
            || incoming.snapshot.class_for_resource(name).is_some()
    };
    for (at, amount) in [request.cpu, request.memory].into_iter().enumerate().filter(|(_, amount)| *amount > 0) {
        report(Resource::Main(at), amount);
    }
    for (name, amount) in request.others.iter().filter(|(name, _)| !is_ignored(name)) {
        report(Resource::Other(name.clone()), *amount);
    }
}

#[cold]
fn refusal<'a>(node: &NodeInfo, is_full: bool, lacking: impl Iterator<Item = &'a (Resource, i64)>) -> Refusal {
    let (mut refusal, switches) = (Refusal::default(), node.view.snapshot.switches());
    refusal.reasons.extend(is_full.then_some(literal!("Too many pods")));
    for (resource, amount) in lacking {
        refusal.is_unresolvable |= *amount > resource.of(node.usage()).0 && switches.too_large_is_unresolvable;
        refusal.reasons.push(match resource {
            Resource::Main(0) => literal!("Insufficient cpu"),
            Resource::Main(_) => literal!("Insufficient memory"),
            Resource::Other(name) => arcstr::format!("Insufficient {name}"),
        });
    }
    refusal
}

/// Those of `rows` that have less than `amount` free, or less than that `in_all`.
pub(super) fn below(view: View, resource: &Resource, amount: i64, rows: &Bits, in_all: bool) -> Bits {
    let (mut short, mut unsure) = (rows.clone(), rows.clone());
    if let Some(column) = view.table.columns().of(&resource.name()) {
        let amounts = if in_all { &column.allocatable } else { &column.free };
        kernels::rows_below(view.isa, amounts, amount as f32, short.words_mut(), unsure.words_mut());
    }
    let exact = |usage| if in_all { resource.of(usage).0 } else { resource.free(usage) };
    unsure.iter().for_each(|row| short.set(row, amount > exact(view.usage(row))));
    short
}

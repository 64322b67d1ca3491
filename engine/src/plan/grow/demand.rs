//! Pods as items for bin packing.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::probe::{Asking, Probe};
use super::problem::Problem;
use crate::model::Pod;
use crate::plan::packing::{Item, Size, holds};

/// The linear program slows with the square of this, so beyond it sizes are rounded up until they coincide.
const MOST_BATCHES: usize = 96;

/// Pods that count as one item.
pub struct Batch {
    pub item: Item,
    /// Their positions among the pods that were given.
    pub members: Vec<usize>,
}

/// Groups the pods that a new node could take now.
///
/// Spread and affinity pick a zone for the next replica only, so unless `is_strict` they rule out no offer.
pub fn batches(problem: &Problem, probe: &mut Probe, pods: &[&Pod], is_strict: bool) -> Vec<Batch> {
    let mut runs = Vec::<Batch>::new();
    for (index, pod) in pods.iter().enumerate() {
        let before = pods[..index].last().filter(|before| are_alike(before, pod));
        // A pod that waits its turn in a StatefulSet has no claims yet, so the one before it stands for it.
        let is_absent = || probe.placer.find_pod(pod.namespace(), &pod.name).is_none();
        let is_told = before.is_some_and(|before| Arc::ptr_eq(&before.template, &pod.template) || is_absent());
        let own = (!is_told).then(|| item(problem, probe, pod, is_strict));
        match (runs.last_mut().filter(|_| before.is_some()), own) {
            (Some(run), None) => run.members.push(index),
            (Some(run), Some(own)) if own == run.item => run.members.push(index),
            (_, own) => runs.extend(own.map(|item| Batch { item, members: vec![index] })),
        }
    }
    runs.retain(|run| run.item.allowed.contains(&true));
    let mut ever_coarser = (0..).map(|coarseness| merged(&runs, coarseness));
    ever_coarser.find(|batches| batches.len() <= MOST_BATCHES).expect("in the end few are left")
}

/// One pod as an item.
fn item(problem: &Problem, probe: &mut Probe, pod: &Pod, is_strict: bool) -> Item {
    let (offers, (size, per_bin)) = (&problem.catalog.offers, problem.footprint(&mut probe.placer, pod));
    let class = probe.class_of(pod, Asking::Suited);
    let suited = problem.bins.iter().zip(&probe.classes[class]).zip(&problem.flaws);
    let mut allowed = Vec::from_iter(suited.map(|((bin, it), flaw)| *it && flaw.is_none() && holds(&bin.room, &size)));
    if is_strict {
        allowed.iter_mut().enumerate().for_each(|(offer, allowed)| *allowed = *allowed && probe.fits(pod, offer));
    } else if !(0..offers.len()).any(|offer| allowed[offer] && probe.fits(pod, offer)) {
        allowed.fill(false);
    }
    if offers.iter().zip(&allowed).any(|(offer, allowed)| *allowed && !offer.is_last_resort) {
        offers.iter().zip(&mut allowed).for_each(|(offer, allowed)| *allowed &= !offer.is_last_resort);
    }
    Item { size, count: 1, per_bin, allowed }
}

/// Runs that are alike as one batch, at sizes that keep fewer leading bits as `coarseness` grows.
fn merged(runs: &[Batch], coarseness: u32) -> Vec<Batch> {
    let rounded = |amount: &i64| match coarseness {
        0 => *amount,
        _ => (*amount as u64)
            .next_multiple_of(1 << (64 - amount.leading_zeros()).saturating_sub(6_u32.saturating_sub(coarseness)))
            as i64,
    };
    let mut batches = BTreeMap::<_, (Batch, usize)>::new();
    for Batch { item, members } in runs {
        let key = (item.size.iter().map(rounded).collect::<Size>(), &item.allowed, item.per_bin);
        let (batch, longest) =
            batches.entry(key).or_insert_with(|| (Batch { item: item.clone(), members: Vec::new() }, 0));
        batch.item.size.iter_mut().zip(&item.size).for_each(|(most, size)| *most = (*most).max(*size));
        batch.members.extend(members);
        *longest = members.len().max(*longest);
    }
    let counted = |(Batch { item, members }, longest): (Batch, usize)| {
        // Pods that shun only their own replicas may share a node with those of other runs.
        let (count, per_bin) = (members.len(), item.per_bin.saturating_mul(members.len() / longest));
        Batch { item: Item { count, per_bin, ..item }, members }
    };
    let mut batches: Vec<_> = batches.into_values().rev().map(counted).collect();
    if coarseness > 6 {
        batches.sort_by_key(|batch| std::cmp::Reverse(batch.item.count));
        batches.truncate(MOST_BATCHES);
    }
    batches
}

/// Whether they are replicas, though each may have claims of its own.
pub fn are_alike(one: &Pod, other: &Pod) -> bool {
    let (a, b) = (&one.template, &other.template);
    Arc::ptr_eq(a, b)
        || (a.owner == b.owner
            && (a.owner.is_some() || a.labels == b.labels)
            && a.namespace == b.namespace
            && a.spec.containers == b.spec.containers
            && a.spec.rules == b.spec.rules)
}

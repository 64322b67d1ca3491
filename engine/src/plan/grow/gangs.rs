//! Gangs that must stay within one domain, as items that only the nodes of that domain may take.

use std::collections::{BTreeMap, BTreeSet};

use super::demand::batches;
use super::probe::Probe;
use super::problem::Problem;
use crate::cluster::PodId;
use crate::model::Pod;
use crate::plan::packing::Item;

/// Takes such members out of `pods`. Each gang gets the domain where making up what it lacks looks cheapest.
pub fn confine(problem: &Problem, probe: &mut Probe, pods: &mut Vec<&Pod>, is_strict: bool) -> Vec<Item> {
    let mut gangs = BTreeMap::<_, Vec<PodId>>::new();
    for (pod, gang) in pods.iter().filter_map(|pod| Some((pod, pod.gang()?))) {
        let id = probe.placer.find_pod(pod.namespace(), &pod.name);
        gangs.entry(gang).or_default().extend(id.filter(|id| probe.placer.pod(*id).is_pending()));
    }
    let (mut items, mut confined, mut used) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
    for (gang, pending) in gangs {
        for need in probe.placer.gang_needs(&gang, &pending, &probe.nodes) {
            confined.extend(need.pods.iter().copied());
            let members = Vec::from_iter(need.pods.iter().map(|id| probe.placer.pod(*id).clone()));
            let own = Vec::from_iter(
                batches(problem, probe, &Vec::from_iter(&members), is_strict).into_iter().map(|it| it.item),
            );
            let Some(largest) = (0..own.len()).max_by_key(|at| own[*at].count) else { continue };
            let Item { size, count, per_bin, allowed } = &own[largest];
            let cost = |offer: usize| {
                let (domain, room) = need.rooms[offer].as_ref().filter(|_| allowed[offer])?;
                // An earlier gang has been promised what room there is. One that has enough lacks something else.
                let lacking = if used.contains(domain) || room >= count { *count } else { count - room };
                let each = size.iter().zip(&problem.bins[offer].room).filter(|(size, _)| **size > 0);
                let each = each.map(|(size, room)| (room / size) as usize).fold(*per_bin, usize::min).max(1);
                Some((lacking.div_ceil(each) as f64 * problem.bins[offer].price, domain, lacking))
            };
            let Some((_, domain, lacking)) = (0..allowed.len()).filter_map(cost).min_by(|a, b| a.0.total_cmp(&b.0))
            else {
                continue;
            };
            used.insert(domain.clone());
            for (at, mut item) in own.into_iter().enumerate() {
                let is_inside = |offer: usize| need.rooms[offer].as_ref().is_some_and(|(own, _)| own == domain);
                item.allowed.iter_mut().enumerate().for_each(|(offer, allowed)| *allowed &= is_inside(offer));
                item.count = if at == largest { lacking } else { item.count };
                items.push(item);
            }
        }
    }
    if !confined.is_empty() {
        pods.retain(|pod| probe.placer.find_pod(pod.namespace(), &pod.name).is_none_or(|id| !confined.contains(&id)));
    }
    merged(items)
}

/// Items that differ only in their number, as one.
fn merged(items: Vec<Item>) -> Vec<Item> {
    let mut counts = BTreeMap::new();
    for Item { size, count, per_bin, allowed } in items.into_iter().filter(|item| item.allowed.contains(&true)) {
        *counts.entry((size, per_bin, allowed)).or_default() += count;
    }
    counts.into_iter().map(|((size, per_bin, allowed), count)| Item { size, count, per_bin, allowed }).collect()
}

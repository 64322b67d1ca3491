//! Leaving out the offers that another beats in every way, which in a cloud's whole list is most of them.

use std::collections::BTreeMap;

use super::demand::are_alike;
use super::probe::Asking;
use super::problem::Problem;
use crate::control::catalog::{Offer, topology_keys};
use crate::control::is_per_node;
use crate::error::Result;
use crate::plan::packing::{Size, holds};

/// Up to so many offers, all are kept: the scheduler may do better with a smaller node than with a larger.
const FEW: usize = 64;

/// In order. For each of the others, one of these is as large, costs no more, and takes every pod that it does.
pub fn undominated(problem: &Problem) -> Result<Vec<usize>> {
    let (offers, bins) = (&problem.catalog.offers, &problem.bins);
    if offers.len() <= FEW {
        return Ok((0..offers.len()).collect());
    }
    let (snapshot, mut probe) = (&problem.created, problem.probe(&problem.created, &problem.open)?);
    let pods = Vec::from_iter(snapshot.pods().map(|(_, pod)| pod).filter(|pod| !is_per_node(pod)));
    pods.chunk_by(|one, next| are_alike(one, next)).for_each(|run| _ = probe.class_of(run[0], Asking::Suited));
    let mut keys = topology_keys(snapshot);
    keys.extend(problem.goal.survive.as_ref().map(|test| test.by.clone()));

    let mut rivals = BTreeMap::<_, Vec<usize>>::new();
    for (index, offer) in offers.iter().enumerate() {
        let classes = Vec::from_iter(probe.classes.iter().map(|usable| usable[index]));
        let domains = Vec::from_iter(keys.iter().map(|key| offer.template.node.labels.get(key)));
        let traits = (classes, domains, offer.zone(), offer.is_last_resort, problem.flaws[index].is_some());
        rivals.entry(traits).or_default().push(index);
    }
    let mut kept = Vec::new();
    for mut rivals in rivals.into_values() {
        let size = |offer: &usize| -> &Size { &bins[*offer].room };
        rivals.sort_by(|a, b| bins[*a].price.total_cmp(&bins[*b].price).then_with(|| size(b).cmp(size(a))));
        let first = kept.len();
        for offer in rivals {
            let beats = |other: &usize| holds(size(other), size(&offer)) && is_as_free(&offers[*other], &offers[offer]);
            if !kept[first..].iter().any(beats) {
                kept.push(offer);
            }
        }
    }
    kept.sort_unstable();
    Ok(kept)
}

/// Whether the limits always allow one offer in the place of the other.
fn is_as_free(one: &Offer, other: &Offer) -> bool {
    one.charges.iter().all(|(limit, each)| other.charges.iter().any(|theirs| theirs.0 == *limit && theirs.1 >= *each))
}

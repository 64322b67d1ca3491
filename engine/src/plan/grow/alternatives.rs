//! What the new nodes run out of, and what the answer would cost with its main type exchanged for another.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::demand::are_alike;
use super::probe::Asking;
use super::problem::Problem;
use super::trial::Trial;
use crate::control::catalog::Purchase;
use crate::control::{Family, is_per_node};
use crate::error::Result;
use crate::model::{Pod, Text};
use crate::plan::packing::{Size, holds};

const MOST_ALTERNATIVES: usize = 5;
/// They are put to the engine only where this many trials are cheap, and each then gets so many.
const AMPLE_BUDGET: usize = 60;
const TRIALS_EACH: usize = 5;

#[derive(Clone)]
pub struct Alternative {
    /// One of the offers of the type, and how many nodes of it take the place of all those of `instead_of`.
    pub offer: usize,
    pub count: usize,
    pub instead_of: Text,
    pub purchase: Purchase,
    /// The engine has placed the cluster with it, as opposed to its having as much room as the answer.
    pub is_confirmed: bool,
}

/// The pods on an answer's new nodes of some offers.
struct Tenants<'a> {
    /// Replicas stand together.
    pods: Vec<&'a Pod>,
    /// Of each resource: what they ask for together, the most that one does, and what their nodes have.
    total: Vec<f64>,
    largest: Size,
    room: Vec<f64>,
    /// The fewest nodes that keep apart those that must be.
    fewest_nodes: usize,
}

impl<'a> Tenants<'a> {
    fn of(problem: &Problem, answer: &'a Trial, offers: Range<usize>) -> Self {
        let (snapshot, zeros) = (&answer.world.snapshot, vec![0.0; problem.resources.len()]);
        let (largest, mut apart) = (Size::from_elem(0, zeros.len()), BTreeMap::<Family, usize>::new());
        let mut tenants = Self { pods: Vec::new(), total: zeros.clone(), largest, room: zeros, fewest_nodes: 1 };
        for (offer, number) in offers.flat_map(|offer| (0..answer.purchase[offer]).map(move |it| (offer, it))) {
            tenants.room.iter_mut().zip(&problem.bins[offer].room).for_each(|(sum, room)| *sum += *room as f64);
            let pods = snapshot
                .find_node(&problem.catalog.name(offer, number))
                .into_iter()
                .flat_map(|id| snapshot.pods_on(id));
            tenants.pods.extend(pods.map(|id| snapshot.pod(*id)).filter(|pod| !is_per_node(pod)));
        }
        tenants.pods.sort_by_key(|pod| (pod.namespace(), pod.owner().map(|owner| &owner.name)));
        let mut placer = problem.placer(snapshot);
        for pod in &tenants.pods {
            let (size, per_node) = problem.footprint(&mut placer, pod);
            tenants.total.iter_mut().zip(&size).for_each(|(sum, size)| *sum += *size as f64);
            tenants.largest.iter_mut().zip(size).for_each(|(most, size)| *most = size.max(*most));
            if per_node == 1 {
                *apart.entry(Family::of(snapshot, pod)).or_default() += 1;
            }
        }
        Self { fewest_nodes: apart.into_values().max().unwrap_or(1), ..tenants }
    }

    /// The position of the resource of which they take the largest share, and that share.
    fn fullest(&self) -> Option<(usize, f64)> {
        let shares = self.total.iter().zip(&self.room).map(|(total, room)| total / room.max(1.0)).enumerate();
        shares.filter(|(_, share)| *share > 0.0).min_by(|a, b| b.1.total_cmp(&a.1))
    }

    /// How many nodes with this room hold them when filled to that share.
    fn nodes(&self, room: &Size, share: f64) -> usize {
        let counts = self.total.iter().zip(room).map(|(total, room)| total / share / (*room).max(1) as f64 - 1e-6);
        (counts.fold(0.0, f64::max).ceil() as usize).max(self.fewest_nodes)
    }
}

pub fn binding(problem: &Problem, best: &Trial) -> Option<(Text, f64)> {
    let (at, share) = Tenants::of(problem, best, 0..problem.bins.len()).fullest()?;
    Some((problem.resources[at].clone(), share))
}

pub fn runners_up(problem: &Problem, best: &Trial) -> Result<Vec<Alternative>> {
    let (catalog, bins) = (&problem.catalog, &problem.bins);
    let held = |zones: &Range<usize>| best.purchase[zones.clone()].iter().sum::<usize>();
    let spent = |zones: &Range<usize>| held(zones) as f64 * bins[zones.start].price;
    let main = catalog.families().filter(|zones| held(zones) > 0).min_by(|a, b| spent(b).total_cmp(&spent(a)));
    let Some(main) = main else { return Ok(Vec::new()) };
    let tenants = Tenants::of(problem, best, main.clone());
    let (kind, share) = (&catalog.offers[main.start].kind, tenants.fullest().map_or(1.0, |(_, share)| share));

    let mut probe = problem.probe(&problem.created, &vec![true; bins.len()])?;
    for run in tenants.pods.chunk_by(|one, next| are_alike(one, next)) {
        probe.class_of(problem.as_created(run[0]), Asking::Suited);
    }
    // Each zone's nodes go to the same zone if the type is on offer there.
    let exchange = |zones: &Range<usize>, count: usize| {
        let mut purchase = best.purchase.clone();
        purchase[main.clone()].fill(0);
        let seats = main.clone().flat_map(|offer| {
            (0..best.purchase[offer]).map(move |it| (it as f64 / best.purchase[offer] as f64, offer))
        });
        let mut seats = Vec::from_iter(seats);
        seats.sort_by(|a, b| a.0.total_cmp(&b.0));
        for (turn, (_, old)) in seats.iter().cycle().take(count).enumerate() {
            let same = zones.clone().find(|new| catalog.offers[*new].zone() == catalog.offers[*old].zone());
            purchase[same.unwrap_or(zones.start + turn % zones.len())] += 1;
        }
        problem.fleet.balanced(catalog, purchase)
    };
    let suits = |zones: &Range<usize>| {
        let (offer, bin) = (&catalog.offers[zones.start], &bins[zones.start]);
        offer.kind != *kind
            && (!problem.fleet.balances_zones || zones.len() >= main.len())
            && problem.flaws[zones.start].is_none()
            && offer.is_last_resort == catalog.offers[main.start].is_last_resort
            && holds(&bin.room, &tenants.largest)
            && probe.classes.iter().all(|usable| usable[zones.clone()].contains(&true))
    };
    // The search has found nothing cheaper than the answer, so a count that would be is taken to be too small.
    let is_ample = best.budget(problem) >= AMPLE_BUDGET;
    let count = |zones: &Range<usize>| {
        let bin = &bins[zones.start];
        let as_dear = if bin.price > 0.0 { (spent(&main) / bin.price - 1e-9).ceil() as usize } else { 1 };
        tenants.nodes(&bin.room, if is_ample && !problem.goal.asks_more() { 1.0 } else { share }).max(as_dear)
    };
    let candidates = catalog.families().filter(suits).map(|zones| (count(&zones), zones));
    let mut candidates = Vec::from_iter(candidates.filter(|(count, _)| *count <= 100 * held(&main)));
    candidates.sort_by(|a, b| (a.0 as f64 * bins[a.1.start].price).total_cmp(&(b.0 as f64 * bins[b.1.start].price)));
    let mut kinds = BTreeSet::new();
    let is_new = |(count, zones): &(usize, Range<usize>)| {
        catalog.is_within_limits(&exchange(zones, *count)) && kinds.insert(&catalog.offers[zones.start].kind)
    };
    let candidates = Vec::from_iter(candidates.into_iter().filter(is_new).take(MOST_ALTERNATIVES));

    let found = problem.quiet.map(&candidates, |(count, zones)| {
        let counts = std::iter::successors(Some(*count), |count| Some(count + 1 + count / 16));
        for purchase in
            counts.take(TRIALS_EACH).map(|count| exchange(zones, count)).take_while(|it| catalog.is_within_limits(it))
        {
            if !is_ample || Trial::of(problem, &purchase, &problem.quiet.nested())?.matches(&best.shortfall, problem)? {
                let count = purchase[zones.clone()].iter().sum::<usize>() - held(zones);
                return Ok(Some(Alternative {
                    offer: zones.start,
                    count,
                    instead_of: kind.clone(),
                    purchase,
                    is_confirmed: is_ample,
                }));
            }
        }
        Ok(None)
    });
    let mut found = found.into_iter().filter_map(Result::transpose).collect::<Result<Vec<_>>>()?;
    found.sort_by(|a, b| catalog.cost(&a.purchase).total_cmp(&catalog.cost(&b.purchase)));
    Ok(found)
}

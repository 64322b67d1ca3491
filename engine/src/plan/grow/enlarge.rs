//! A first answer: buying for whatever a trial leaves short, until nothing is or more nodes make no difference.

use super::demand::batches;
use super::fleet::{choose_types, types};
use super::problem::Problem;
use super::trial::{Shortfall, Trial};
use crate::cluster::Snapshot;
use crate::control::catalog::Purchase;
use crate::control::{Status, is_per_node};
use crate::error::Result;
use crate::model::{Pod, limits};
use crate::plan::packing::{Constraint, Constraints, Item, times};
use crate::plan::survive::{Loss, Test, after_loss};

const MOST_ROUNDS: usize = 60;
/// Rounds in a row that may bring no pod in before the rest are taken to be beyond help.
const PATIENCE: usize = 3;
/// A round buys for the loss of this many domains, the worst first.
const LOSSES_PER_ROUND: usize = 3;
/// The last pods come in ever more slowly, so a round buys this much more than the trend asks, within a limit.
const OVERSHOOT: f64 = 1.5;
const MOST_GAIN: f64 = 6.0;
/// With so many pods, small nodes are given up if what they leave over would bring their cost to this many times as much.
const MANY_PODS: usize = 1000;
const FAR: f64 = 1.12;
const LARGE_PODS_A_NODE: usize = 6;

pub struct FirstAnswer {
    pub best: Trial,
    /// The cost of the last purchase before it that fell short, and where the trend of those says that they stop.
    pub short_at: f64,
    pub estimate: Option<f64>,
    /// On the way, some DaemonSet pod lost its room to pods that came before it.
    saw_crowding: bool,
}

/// It also settles what the search that follows may use.
pub fn first_answer(problem: &mut Problem) -> Result<FirstAnswer> {
    let mut first = with_room_for_daemons(problem)?;
    if let Some(most) = problem.fleet.max_types {
        let bought = types(&problem.catalog, &first.best.purchase);
        if bought.len() > most {
            problem.open = fewer_types(problem, &first.best, most)?;
            first = with_room_for_daemons(problem)?;
        } else if !bought.is_empty() {
            problem.open = problem.catalog.offers.iter().map(|offer| bought.contains(&offer.kind)).collect();
        }
    }
    for zones in problem.catalog.families().filter(|zones| problem.catalog.offers[zones.start].is_last_resort) {
        let needed = first.best.purchase[zones.clone()].iter().sum();
        problem.bins[zones].iter_mut().for_each(|bin| bin.limit = needed);
    }
    Ok(first)
}

/// A scheduler that fills one node after another crowds out DaemonSet pods however many nodes there are.
fn with_room_for_daemons(problem: &mut Problem) -> Result<FirstAnswer> {
    problem.daemons_go_first = false;
    let first = enlarged(problem)?;
    if !first.saw_crowding || problem.goal.packs || first.best.shortfall == Shortfall::default() {
        return Ok(first);
    }
    problem.daemons_go_first = true;
    let second = enlarged(problem)?;
    problem.daemons_go_first = second.best.shortfall < first.best.shortfall;
    Ok(if problem.daemons_go_first { second } else { first })
}

/// The offers of the few types that suit the pods which an answer has on its new nodes, or had to move there.
fn fewer_types(problem: &Problem, answer: &Trial, most: usize) -> Result<Vec<bool>> {
    let (snapshot, given) = (&answer.world.snapshot, &problem.world.snapshot);
    let is_new =
        |pod: &&Pod| !is_per_node(pod) && pod.node.as_ref().is_some_and(|node| given.find_node(node).is_none());
    let mut pods = Vec::from_iter(snapshot.pods().map(|(_, pod)| pod).filter(is_new));
    if pods.is_empty() {
        pods.extend(snapshot.pods().map(|(_, pod)| pod).filter(|pod| pod.node.is_some() && !is_per_node(pod)));
    }
    let pods = Vec::from_iter(pods.into_iter().map(|pod| problem.as_created(pod)));
    let batches = batches(problem, &mut problem.probe(&problem.created, &problem.open)?, &pods, false);
    let items = Vec::from_iter(batches.into_iter().map(|batch| batch.item));
    Ok(choose_types(&problem.catalog, &problem.bins, &items, most))
}

/// Packing likes small nodes that it can fill exactly. If the scheduler does not, it starts again with large ones.
fn enlarged(problem: &mut Problem) -> Result<FirstAnswer> {
    let mut roomy = problem.roomy.is_none().then(|| roomy_offers(problem)).flatten();
    loop {
        match rounds(problem, roomy.as_deref())? {
            Some(first) => return Ok(first),
            None => problem.roomy = roomy.take(),
        }
    }
}

/// Which offers hold several of nearly the largest pods, if only some do and there are too many pods to try much.
fn roomy_offers(problem: &Problem) -> Option<Vec<bool>> {
    let (pending, mut placer) = (problem.created.pending(), problem.placer(&problem.created));
    if pending.len() < MANY_PODS || problem.goal.packs {
        return None;
    }
    let sample = pending.iter().step_by(pending.len() / MANY_PODS).map(|id| problem.created.pod(*id));
    let mut sizes = Vec::from_iter(sample.map(|pod| problem.footprint(&mut placer, pod).0));
    let rank = sizes.len() * 19 / 20;
    let large = [0, 1].map(|at| sizes.select_nth_unstable_by_key(rank, |it| it[at]).1[at]);
    let roomy = Vec::from_iter(problem.bins.iter().map(|bin| times(&large, &bin.room) >= LARGE_PODS_A_NODE));
    (roomy.contains(&true) && roomy.contains(&false)).then_some(roomy)
}

/// `None` if the first purchase is far from enough, and over a quarter of its cost is not for `roomy` offers.
fn rounds(problem: &Problem, roomy: Option<&[bool]>) -> Result<Option<FirstAnswer>> {
    let (catalog, mut trial, mut best) = (&problem.catalog, Trial::first(problem)?, None::<FirstAnswer>);
    let (mut nearest, mut stalls, mut saw_crowding, mut trend) = (None, 0, false, Trend::default());
    for round in 0.. {
        problem.runtime.progress("adding nodes", round, 0)?;
        saw_crowding |= trial.crowded_out(problem).next().is_some();
        let mut enlarged = for_unplaced(problem, &trial, stalls > 0)?;
        // Losses say little while pods that a node would help are still waiting for one.
        let is_placed = enlarged == trial.purchase;
        if is_placed {
            trial.lose_domains(problem, &problem.quiet)?;
            enlarged = for_the_goal(problem, &trial, stalls > 0)?;
        } else if problem.goal.survive.is_some() {
            trial.shortfall.stranded = usize::MAX;
        }
        let Shortfall { daemons, unplaced, .. } = trial.shortfall;
        let distance = Shortfall { daemons: 0, unplaced: daemons + unplaced, ..trial.shortfall };
        stalls = if nearest.is_none_or(|nearest| distance < nearest) { 0 } else { stalls + 1 };
        nearest = nearest.into_iter().chain([distance]).min();
        if stalls == 1 {
            enlarged =
                Some(for_unplaced(problem, &trial, true)?).filter(|it| *it != trial.purchase).unwrap_or(enlarged);
        }
        if let Some(roomy) = roomy.filter(|_| round == 1 && !is_placed) {
            let large = Vec::from_iter(trial.purchase.iter().zip(roomy).map(|(count, it)| count * usize::from(*it)));
            let [large, spent, needed] = [&large, &trial.purchase, &enlarged].map(|it| catalog.cost(it));
            if needed > FAR * spent && large < 0.75 * spent {
                return Ok(None);
            }
        }
        let (short_at, estimate) = (trend.cost, trend.end);
        let gain = trend.follow(catalog.cost(&trial.purchase), catalog.cost(&enlarged), is_placed);
        // The scheduler spreads small pods over new nodes too, so later rounds buy more than is left over.
        let factor = (gain * OVERSHOOT).max((1 + stalls + round / 3) as f64);
        let more =
            enlarged.iter().zip(&trial.purchase).map(|(new, old)| ((new - old) as f64 * factor).round() as usize);
        let purchase = problem.fleet.balanced(catalog, catalog.sum(&trial.purchase, more));
        let nodes = purchase.iter().sum::<usize>() + problem.world.snapshot.node_count() + problem.bins.len();
        let is_last = purchase == trial.purchase || stalls == PATIENCE || round == MOST_ROUNDS;
        if best.as_ref().is_none_or(|it| trial.shortfall < it.best.shortfall) {
            best = Some(FirstAnswer { best: trial, short_at, estimate, saw_crowding });
        }
        if is_last || nodes > limits::NODES.most {
            break;
        }
        trial = Trial::of(problem, &purchase, &problem.quiet)?;
    }
    let mut first = best.expect("the first trial is better than none");
    if first.best.shortfall.stranded == usize::MAX {
        first.best.lose_domains(problem, &problem.quiet)?;
    }
    Ok(Some(FirstAnswer { saw_crowding, ..first }))
}

/// How what is left over shrinks as more is spent.
#[derive(Default)]
struct Trend {
    /// Of the latest trial: its cost, that of nodes for what it left over, and whether that was for the goal.
    cost: f64,
    left: f64,
    is_for_goal: bool,
    /// The cost at which nothing would be left over, if it goes on as it did.
    end: Option<f64>,
}

impl Trend {
    /// Takes in a trial and the cost of the purchase that should make it up. Returns how many times that it will take.
    fn follow(&mut self, cost: f64, enlarged: f64, is_for_goal: bool) -> f64 {
        let left = enlarged - cost;
        let is_falling = self.is_for_goal == is_for_goal && left < self.left;
        let gain = is_falling.then(|| ((cost - self.cost) / (self.left - left)).clamp(1.0, MOST_GAIN));
        *self = Self { cost, left, is_for_goal, end: gain.map(|gain| cost + gain * left) };
        gain.unwrap_or(0.0)
    }
}

/// A larger purchase that should hold the pods that have no node. It is the same one if no node would help.
fn for_unplaced(problem: &Problem, trial: &Trial, is_strict: bool) -> Result<Purchase> {
    // More room anywhere draws other pods away from a DaemonSet's node.
    let unpinned = |pod: &Pod| Pod { pinned_to: None, ..pod.clone() };
    let daemons = Vec::from_iter(trial.crowded_out(problem).filter(|_| !problem.daemons_go_first).map(unpinned));
    let waiting = trial.unplaced().filter(|(record, pod)| {
        // A StatefulSet's pods behind one that does not fit need room too.
        let is_follower = record.status == Status::Skipped && record.id().is_none();
        pod.pinned_to.is_none() && (record.status == Status::Unschedulable || is_follower)
    });
    let pods = Vec::from_iter(waiting.map(|(_, pod)| pod).chain(&daemons));
    covering(problem, &trial.world.snapshot, &trial.purchase, &pods, &problem.open, is_strict)
}

/// The same for the losses that are not survived or, failing that, for the reserve.
fn for_the_goal(problem: &Problem, trial: &Trial, is_strict: bool) -> Result<Purchase> {
    let (catalog, mut purchase) = (&problem.catalog, trial.purchase.clone());
    if let Some(test) = &problem.goal.survive {
        let worst = &trial.losses[..trial.losses.len().min(LOSSES_PER_ROUND)];
        for own in problem.quiet.map(worst, |loss| for_loss(problem, trial, test, loss, is_strict)) {
            purchase = catalog.sum(&purchase, own?.iter().zip(&purchase).map(|(own, held)| own.saturating_sub(*held)));
        }
    }
    if purchase == trial.purchase && trial.shortfall.lacks_reserve {
        let mut bins = problem.bins_left(&purchase);
        (0..bins.len())
            .filter(|it| !problem.open[*it] || catalog.offers[*it].is_last_resort)
            .for_each(|it| bins[it].limit = 0);
        let lacking = [0, 1].map(|at| Constraint { supply: problem.reserve_supply(at), wanted: trial.deficit[at] });
        purchase = catalog.sum(&purchase, catalog.evened(&Constraints::new(&bins, lacking).rounded_up()));
    }
    Ok(purchase)
}

fn for_loss(problem: &Problem, trial: &Trial, test: &Test, loss: &Loss, is_strict: bool) -> Result<Purchase> {
    let pods = loss.in_need_of_room(&trial.world.snapshot);
    if pods.is_empty() {
        return Ok(trial.purchase.clone());
    }
    let after = after_loss(&trial.world, test, &loss.domain, &problem.quiet)?;
    let open = Vec::from_iter(problem.outside(&test.by, &loss.domain).iter().zip(&problem.open).map(|(a, b)| a & b));
    covering(problem, &after, &trial.purchase, &Vec::from_iter(&pods), &open, is_strict)
}

/// What is `owned`, and nodes of the `open` offers for these pods.
fn covering(
    problem: &Problem,
    snapshot: &Snapshot,
    owned: &Purchase,
    pods: &[&Pod],
    open: &[bool],
    is_strict: bool,
) -> Result<Purchase> {
    let mut purchase = owned.clone();
    if !pods.is_empty() {
        let (mut probe, mut pods) = (problem.probe(snapshot, open)?, pods.to_vec());
        let mut items = super::gangs::confine(problem, &mut probe, &mut pods, is_strict);
        items.extend(batches(problem, &mut probe, &pods, is_strict).into_iter().map(|batch| batch.item));
        let bins = problem.bins_left(owned);
        if let Some(roomy) = &problem.roomy {
            for Item { allowed, .. } in &mut items {
                let few = Vec::from_iter((0..bins.len()).map(|it| allowed[it] && roomy[it] && bins[it].limit > 0));
                if few.contains(&true) {
                    *allowed = few;
                }
            }
        }
        problem.loads(&bins, &items, owned).iter().for_each(|load| purchase[load.bin] += 1);
    }
    Ok(purchase)
}

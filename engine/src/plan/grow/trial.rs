//! One purchase put to the engine.

use std::cmp::Reverse;

use super::pack::{pack, start_daemons};
use super::problem::Problem;
use crate::control::catalog::Purchase;
use crate::control::{Control, Placement, PodRecord, Status, World};
use crate::error::Result;
use crate::model::Pod;
use crate::plan::goal::Totals;
use crate::plan::packing::holds;
use crate::plan::survive::Loss;
use crate::runtime::Runtime;

/// Effort is counted in pods and nodes, so that no answer depends on the clock.
const EFFORT: f64 = 2e7;
/// The fewest and the most trials of cheaper purchases.
const TRIALS: (usize, usize) = (8, 4000);

pub struct Trial {
    pub purchase: Purchase,
    pub world: World,
    /// Every pod that was placed, or is not.
    pub pods: Vec<PodRecord>,
    /// The losses that are not survived, the worst first, once [`Self::lose_domains`] has looked.
    pub losses: Vec<Loss>,
    /// How much more allocatable cpu and memory the reserve takes.
    pub deficit: [f64; 2],
    pub shortfall: Shortfall,
}

/// How far a trial is from the goal, the gravest part first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Shortfall {
    /// The DaemonSet pods of new nodes that found no room there. A purchase with any is no answer.
    pub daemons: usize,
    /// The other pods that have no node, those of new nodes aside.
    pub unplaced: usize,
    /// Summed over the losses that are not survived.
    pub stranded: usize,
    pub lacks_reserve: bool,
}

impl Shortfall {
    /// How many more pods it leaves out than another.
    pub fn beyond(&self, other: &Self) -> usize {
        let pods = |it: &Self| it.stranded.saturating_add(it.daemons + it.unplaced);
        pods(self).saturating_sub(pods(other))
    }

    pub fn is_nowhere_above(&self, other: &Self) -> bool {
        self.daemons <= other.daemons
            && self.unplaced <= other.unplaced
            && self.stranded <= other.stranded
            && self.lacks_reserve <= other.lacks_reserve
    }
}

impl Trial {
    /// Places the whole input with these nodes added. Nothing is preempted, since the point is to need no victim.
    pub fn of(problem: &Problem, purchase: &Purchase, runtime: &Runtime) -> Result<Self> {
        if problem.goal.packs {
            return pack(problem, Some(purchase), runtime).map(|packed| Self::judged(problem, packed));
        }
        let mut control = Control::owning(problem.world.with_nodes(&problem.catalog.nodes(purchase))?, runtime);
        control.policy.preempts = false;
        if problem.daemons_go_first {
            start_daemons(&mut control)?;
        }
        control.settle()?;
        Ok(Self::judged(problem, (purchase.clone(), control.into_placement()?)))
    }

    /// Where a search starts: with no new node or, when packing, with those that are bought on the way.
    pub fn first(problem: &Problem) -> Result<Self> {
        match problem.goal.packs {
            true => {
                let packed = pack(problem, None, &problem.quiet)?;
                match problem.fleet.balanced(&problem.catalog, packed.0.clone()) {
                    even if even == packed.0 => Ok(Self::judged(problem, packed)),
                    even => Self::of(problem, &even, &problem.quiet),
                }
            }
            false => Self::of(problem, &problem.catalog.nothing(), &problem.quiet),
        }
    }

    fn judged(problem: &Problem, (purchase, Placement { world, pods, .. }): (Purchase, Placement)) -> Self {
        let deficit = problem.goal.deficit(&Totals::of(&world.snapshot));
        let mut shortfall = Shortfall { lacks_reserve: deficit.iter().any(|short| *short > 0.0), ..Default::default() };
        let mut trial = Self { purchase, world, pods, losses: Vec::new(), deficit, shortfall };
        for (record, pod) in trial.unplaced() {
            match pod.pinned_to.as_ref().and_then(|node| problem.catalog.offer_of(node, &trial.purchase)) {
                Some(_) => shortfall.daemons += usize::from(record.status == Status::Unschedulable),
                None => shortfall.unplaced += 1,
            }
        }
        trial.shortfall = shortfall;
        trial
    }

    /// Adds what comes of each loss that the goal names. That costs more than the rest, so it is asked for apart.
    pub fn lose_domains(&mut self, problem: &Problem, runtime: &Runtime) -> Result<()> {
        self.losses = problem.goal.fatal_losses(&self.world, runtime)?;
        self.losses.sort_by_key(|loss| Reverse(loss.unschedulable.len()));
        let casualties = self.losses.iter().flat_map(|loss| &loss.workloads).filter(|casualty| !casualty.ok);
        self.shortfall.stranded = casualties.map(|casualty| casualty.stranded.max(1)).sum();
        Ok(())
    }

    /// Whether it does as well as another. Losses are looked at only if the rest does.
    pub fn matches(&mut self, other: &Shortfall, problem: &Problem) -> Result<bool> {
        if self.shortfall.is_nowhere_above(other) {
            self.lose_domains(problem, &problem.quiet)?;
        }
        Ok(self.shortfall.is_nowhere_above(other))
    }

    /// About how many trials like this one are worth making. In a larger cluster, one node matters less.
    pub fn budget(&self, problem: &Problem) -> usize {
        let snapshot = &self.world.snapshot;
        let weight = (snapshot.pod_count() + snapshot.node_count() + 200) as f64;
        let trials = EFFORT / (weight * weight.sqrt()) / if problem.goal.survive.is_some() { 4.0 } else { 1.0 };
        (trials as usize).clamp(TRIALS.0, TRIALS.1)
    }

    pub fn unplaced(&self) -> impl Iterator<Item = (&PodRecord, &Pod)> {
        let records = self.pods.iter().filter(|record| !matches!(record.status, Status::Placed | Status::Removed));
        records.map(|record| (record, record.pod(&self.world.snapshot)))
    }

    /// The DaemonSet pods whose room went to pods that this trial placed before them.
    pub fn crowded_out<'a>(&'a self, problem: &'a Problem) -> impl Iterator<Item = &'a Pod> {
        let (given, mut placer) = (&problem.world.snapshot, problem.placer(&self.world.snapshot));
        let had_room = move |pod: &&Pod| {
            let Some(name) = &pod.pinned_to else { return false };
            given
                .find_node(name)
                .is_none_or(|id| holds(&problem.room(given, id), &problem.footprint(&mut placer, pod).0))
        };
        self.unplaced()
            .filter(|(record, _)| record.status == Status::Unschedulable)
            .map(|(_, pod)| pod)
            .filter(had_room)
    }
}

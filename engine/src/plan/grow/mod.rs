//! Which nodes should be added, as cheaply as can be found?
//!
//! Bin packing on bare numbers proposes a purchase, and the engine places the whole cluster with it. What is left over
//! is packed again until nothing is. The rest of the effort goes on cheaper purchases, each confirmed in the same way.

mod alternatives;
mod bound;
mod causes;
mod demand;
mod enlarge;
mod fleet;
mod gangs;
mod mix;
mod pack;
mod probe;
mod problem;
mod search;
mod shortlist;
mod trial;
mod zones;

use ahash::AHashMap;

pub use alternatives::Alternative;
use enlarge::first_answer;
pub use fleet::Fleet;
use problem::Problem;
use trial::{Shortfall, Trial};

use super::goal::Goal;
use super::packing::Constraints;
use crate::control::World;
use crate::control::catalog::{Catalog, Purchase};
use crate::error::Result;
use crate::model::{Pod, Text};
use crate::runtime::Runtime;

pub struct Growth {
    /// With the nodes added and the pods placed.
    pub world: World,
    pub catalog: Catalog,
    pub purchase: Purchase,
    pub lower_bound: f64,
    /// The pods that no node would help, each with why.
    pub unfixable: Vec<(Pod, Text)>,
    /// No purchase that was found keeps the reserve.
    pub lacks_reserve: bool,
    /// What the new nodes are fullest of, with the share of it that is taken.
    pub binding: Option<(Text, f64)>,
    /// The cheapest first.
    pub alternatives: Vec<Alternative>,
}

impl Growth {
    pub fn cost(&self) -> f64 {
        self.catalog.cost(&self.purchase)
    }

    pub fn nodes_added(&self) -> usize {
        self.purchase.iter().sum()
    }
}

pub fn grow(world: &World, catalog: Catalog, goal: &Goal, fleet: Fleet, runtime: &Runtime) -> Result<Growth> {
    goal.check()?;
    fleet.check()?;
    let whole = Problem::new(world, catalog, goal, fleet, runtime)?;
    let mut answer = Answer::among(&whole, &shortlist::undominated(&whole)?)?;
    if fleet.balances_zones && !zones::is_even(&whole.catalog, &answer.best.purchase) {
        answer = answer.or_in_every_zone(&whole)?;
    }
    let Answer { best, lower_bound, unfixable, binding, daemons_go_first } = answer;
    let whole = Problem { daemons_go_first, ..whole };
    let alternatives = alternatives::runners_up(&whole, &best)?;
    let (lacks_reserve, catalog, purchase, mut grown) =
        (best.shortfall.lacks_reserve, whole.catalog, best.purchase, best.world);
    catalog.warn(&purchase, &world.snapshot, &mut grown.warnings);
    if fleet.balances_zones {
        zones::warn_if_uneven(&catalog, &purchase, &world.snapshot, &mut grown.warnings);
    }
    if daemons_go_first {
        grown.warnings.raise("daemons-first", "", || {
            "this holds only if DaemonSet pods are placed before the others: give them a higher priority".into()
        });
    }
    Ok(Growth { world: grown, catalog, purchase, lower_bound, unfixable, lacks_reserve, binding, alternatives })
}

/// What one search finds. Its purchase is of the whole catalog.
struct Answer {
    best: Trial,
    lower_bound: f64,
    unfixable: Vec<(Pod, Text)>,
    binding: Option<(Text, f64)>,
    daemons_go_first: bool,
}

impl Answer {
    fn among(whole: &Problem, offers: &[usize]) -> Result<Self> {
        let mut problem = whole.only(offers);
        let first = first_answer(&mut problem)?;
        let conditions = bound::conditions(&problem, &first.best)?;
        let mut best = search::cheapest(&problem, &conditions, first)?;
        // Where some pods stay out, the best answer may hold others than the first did.
        let conditions =
            if best.shortfall == Shortfall::default() { conditions } else { bound::conditions(&problem, &best)? };
        let lower_bound = Constraints::new(&problem.bins, conditions.iter().map(|it| it.with_slack(0.0))).least_cost();
        let (unfixable, binding) = (causes::unfixable(&problem, &best)?, alternatives::binding(&problem, &best));

        let mut purchase = whole.catalog.nothing();
        offers.iter().zip(&best.purchase).for_each(|(offer, count)| purchase[*offer] = *count);
        best.purchase = purchase;
        Ok(Self { best, lower_bound, unfixable, binding, daemons_go_first: problem.daemons_go_first })
    }

    /// An answer of the types that every zone has, if they do as well.
    fn or_in_every_zone(self, whole: &Problem) -> Result<Self> {
        let Some(offers) = zones::offered_everywhere(&whole.catalog) else { return Ok(self) };
        let shortlist = shortlist::undominated(&whole.only(&offers))?;
        let mut even = Self::among(whole, &Vec::from_iter(shortlist.into_iter().map(|at| offers[at])))?;
        if !even.best.shortfall.is_nowhere_above(&self.best.shortfall) {
            return Ok(self);
        }
        // The bound and the causes speak of the whole catalog.
        even.lower_bound = even.lower_bound.min(self.lower_bound);
        let causes = AHashMap::from_iter(self.unfixable.iter().map(|(pod, why)| (pod.key().to_string(), why)));
        for (pod, why) in &mut even.unfixable {
            causes.get(&pod.key().to_string()).into_iter().for_each(|first| why.clone_from(first));
        }
        Ok(even)
    }
}

//! Whether some nodes can go, and what must be launched in their place.

use arcstr::literal;

use super::batch::Batch;
use super::candidates::Candidate;
use super::offerings::{Offerings, covers};
use super::preferences::Preferences;
use super::room::Room;
use crate::cluster::NodeId;
use crate::control::catalog::tidy;
use crate::error::Result;
use crate::model::{ConsolidationPolicy, DisruptionReason, Text};
use crate::schedule::Placer;
use crate::simulate::autoscalers::forecast::Forecast;
use crate::simulate::autoscalers::pods::SizedPod;
use crate::simulate::autoscalers::watch::Watch;
use crate::simulate::clock::Time;
use crate::simulate::machines::Machines;

/// Under the policy `Balanced`, the least share of a pool's price to save for each share of its disruption cost.
const BALANCE: f64 = 0.5;
const NOTHING_CHEAPER: Text = literal!("its pods do not all fit elsewhere, and no cheaper node holds the rest");

/// The offerings to launch first, or why the nodes must stay.
pub type Plan = Result<Vec<usize>, Text>;

/// The cluster as one round sees it.
pub struct Survey<'a> {
    pub placer: &'a mut Placer,
    pub now: Time,
    pub nodes: &'a Watch<Candidate>,
    pub offerings: &'a Offerings,
    pub preferences: &'a mut Preferences,
    pub machines: &'a Machines,
    /// The nodes that are down or on their way out, in order of id.
    pub unfit: Vec<NodeId>,
    /// The pods that are pending, or have yet to leave such a node.
    pub waiting: Vec<SizedPod>,
    pub room: Option<Room>,
}

impl Survey<'_> {
    /// A node whose pods have changed within `consolidateAfter` is given no more.
    fn receivers(&self, reason: DisruptionReason) -> impl Fn(NodeId) -> bool + use<'_> {
        move |id| {
            let rests =
                |pool: usize| self.nodes[id].rests_from(&self.offerings.pools[pool].0).is_none_or(|it| it <= self.now);
            self.unfit.binary_search(&id).is_err()
                && (reason == DisruptionReason::Drifted || self.nodes[id].pool.is_none_or(rests))
        }
    }

    /// False if, by their sizes alone, what the other nodes cannot take fits on no cheaper one.
    pub fn is_worth_trying(&mut self, set: &[NodeId]) -> bool {
        let room =
            self.room.take().unwrap_or_else(|| Room::new(self.placer, self.receivers(DisruptionReason::Underutilized)));
        let left = match set {
            [only] => self.room.insert(room).left_over(set, &self.nodes[*only].sizes),
            _ => {
                let mut sizes = Vec::from_iter(set.iter().flat_map(|id| &self.nodes[*id].sizes).copied());
                sizes.sort_unstable_by(|a, b| b.cmp(a));
                self.room.insert(room).left_over(set, &sizes)
            }
        };
        let price = self.price(set);
        left == [0; 3]
            || self.offerings.frontier.iter().take_while(|(own, _)| *own < price).any(|(_, room)| covers(*room, left))
    }

    fn price(&self, set: &[NodeId]) -> f64 {
        tidy(set.iter().map(|id| self.nodes[*id].price).sum())
    }

    pub fn plan(&mut self, set: &[NodeId], reason: DisruptionReason) -> Result<Plan> {
        let moved = Vec::from_iter(set.iter().flat_map(|id| &self.nodes[*id].pods).cloned());
        if moved.is_empty() {
            return Ok(Ok(Vec::new()));
        }
        let (offerings, is_drift) = (self.offerings, reason == DisruptionReason::Drifted);
        let ceiling = (!is_drift).then(|| self.price(set));
        let mut ids = Vec::from_iter(moved.iter().map(|(id, _)| *id));
        ids.sort_unstable();
        let mut takes_pods = vec![false; self.placer.node_id_limit()];
        let receives = self.receivers(reason);
        self.placer.nodes().for_each(|(id, _)| takes_pods[id.index()] = receives(id));
        drop(receives);
        set.iter().for_each(|id| takes_pods[id.index()] = false);

        let mut forecast = Forecast::begin(self.placer, |id| takes_pods[id.index()]);
        let launching = forecast.add_launching(self.machines, &offerings.daemons)?;
        let mut batch = Batch::new(forecast, offerings, self.machines, &[set, &self.unfit].concat());
        let failed = batch.place([moved, self.waiting.clone()].concat(), self.preferences, ceiling)?;
        let is_early = batch.seats.iter().any(|(pod, node)| launching.contains(node) && ids.binary_search(pod).is_ok());
        let (is_dear, mut claims) = (ceiling.is_some_and(|it| batch.exceeds(it)), std::mem::take(&mut batch.claims));
        drop(batch);

        if !is_drift && claims.len() > 1 {
            return Ok(Err(literal!("its pods would need more than one new node")));
        } else if is_dear {
            return Ok(Err(NOTHING_CHEAPER));
        } else if let Some(id) = failed.into_iter().find(|id| ids.binary_search(id).is_ok()) {
            return Ok(Err(arcstr::format!(
                "pod {} would fit on no other node, old or new",
                self.placer.pod(id).key()
            )));
        } else if is_early {
            return Ok(Err(literal!("its pods would need a node that has not joined yet")));
        }
        if let (false, [claim]) = (is_drift, &mut claims[..])
            && let Err(why) = self.keep_cheaper(set, &mut claim.offerings)
        {
            return Ok(Err(why));
        }
        let launches = Vec::from_iter(claims.iter().map(|claim| claim.choice(offerings)));
        let saving = self.price(set) - launches.iter().map(|it| offerings.all[*it].offer.price).sum::<f64>();
        Ok(match is_drift || self.is_balanced(set, saving) {
            true => Ok(launches),
            false => Err(literal!("it would save too little for the disruption, under the policy Balanced")),
        })
    }

    fn keep_cheaper(&self, set: &[NodeId], choices: &mut Vec<u32>) -> Result<(), Text> {
        let of = |position: &u32| &self.offerings.all[*position as usize];
        if choices.iter().any(|it| of(it).is_spot) {
            if set.iter().all(|id| self.nodes[*id].is_spot) {
                return Err(literal!("its pods need a new node, and one spot node is not replaced by another"));
            }
            choices.retain(|it| of(it).is_spot);
        }
        let price = self.price(set);
        choices.retain(|it| of(it).offer.price < price);
        // To replace several nodes by the like of one of them is to delete the others.
        let is_on_offer = |id: &&NodeId| {
            choices.iter().any(|it| of(it).node().instance_type() == self.placer.node(**id).instance_type())
        };
        let alike = set
            .iter()
            .filter(|_| set.len() > 1)
            .filter(is_on_offer)
            .map(|id| self.nodes[*id].price)
            .fold(price, f64::min);
        choices.retain(|it| of(it).offer.price < alike);
        match self.offerings.are_varied_enough(choices) {
            true => Ok(()),
            false if choices.is_empty() => Err(NOTHING_CHEAPER),
            false => Err(literal!("too few cheaper types hold its pods for its NodePool's minValues")),
        }
    }

    fn is_balanced(&self, set: &[NodeId], saving: f64) -> bool {
        let pools = self.offerings.pools.iter().enumerate();
        pools.filter(|(_, (pool, _))| pool.disruption.policy == ConsolidationPolicy::Balanced).all(|(pool, _)| {
            let sums = |ids: &mut dyn Iterator<Item = NodeId>| {
                let own = ids.map(|id| &self.nodes[id]).filter(|it| it.pool == Some(pool));
                own.fold((0.0, 0.0), |(price, cost), it| (price + it.price, cost + it.cost))
            };
            let ((price, cost), (all_price, all_cost)) =
                (sums(&mut set.iter().copied()), sums(&mut self.placer.nodes().map(|(id, _)| id)));
            cost == 0.0 || (saving * price / self.price(set) / all_price) / (cost / all_cost) >= BALANCE
        })
    }
}

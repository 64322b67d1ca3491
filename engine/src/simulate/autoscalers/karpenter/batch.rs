//! Karpenter's packing of one batch: onto nodes that there are, then onto its claims, then onto a new claim.
//!
//! A claim is a node whose type is still open. Its room is a matter of which offerings are left. Every other question
//! goes to the engine, about a stand-in that has the labels of one of them.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::offerings::{Amounts, Offering, Offerings};
use super::preferences::{Attempt, Preferences};
use crate::cluster::{NodeId, PodId};
use crate::error::Result;
use crate::model::{NodePool, Pod, Request, Text, names};
use crate::simulate::autoscalers::forecast::Forecast;
use crate::simulate::autoscalers::pods::SizedPod;
use crate::simulate::machines::Machines;

pub struct Claim {
    /// Those that hold its pods, in the order of [`Offerings::all`].
    pub offerings: Vec<u32>,
    pub pods: Vec<PodId>,
    requests: Amounts,
    stand_in: StandIn,
}

#[derive(Clone, Copy)]
struct StandIn {
    node: NodeId,
    /// Whose labels it has.
    offering: u32,
}

impl Claim {
    /// The cheapest, and of equals the one in the zone that the forecast had it in.
    pub fn choice(&self, offerings: &Offerings) -> usize {
        let of = |position: u32| &offerings.all[position as usize];
        let cheapest = self.offerings.iter().take_while(|it| of(**it).offer.price == of(self.offerings[0]).offer.price);
        let mut same_zone = cheapest.filter(|it| of(**it).offer.zone() == of(self.stand_in.offering).offer.zone());
        *same_zone.next().unwrap_or(&self.offerings[0]) as usize
    }
}

pub struct Batch<'a> {
    forecast: Forecast<'a>,
    offerings: &'a Offerings,
    machines: &'a Machines,
    /// The fewest pods first.
    pub claims: Vec<Claim>,
    /// The pods that went to nodes that there are.
    pub seats: Vec<(PodId, NodeId)>,
    /// For each pool, what is left of each of its limits.
    limits: Vec<Vec<(Text, i64)>>,
    /// Stand-ins with no pod, at most one for a pool and a zone.
    spares: Vec<StandIn>,
    stand_ins: usize,
    /// The topology keys and attempts whose every domain has a node.
    covered: Vec<(Text, *const Attempt)>,
    /// The nodes and claims of each zone, once a claim has had to choose.
    zone_sizes: Option<BTreeMap<Option<Text>, usize>>,
}

impl<'a> Batch<'a> {
    /// The nodes that are `leaving` count against no limit.
    pub fn new(forecast: Forecast<'a>, offerings: &'a Offerings, machines: &'a Machines, leaving: &[NodeId]) -> Self {
        let left = |(position, (pool, _)): (usize, &(Arc<NodePool>, _))| {
            let mut limits = Vec::from_iter(pool.limits.names().map(|name| (name.clone(), pool.limits.amount(name))));
            for (id, node) in forecast.placer.nodes().take_while(|_| !pool.limits.is_empty()) {
                if offerings.pool_of(node) == Some(position) && !leaving.contains(&id) {
                    limits
                        .iter_mut()
                        .for_each(|(name, left)| *left = left.saturating_sub(NodePool::charge(node, name)));
                }
            }
            limits
        };
        let limits = offerings.pools.iter().enumerate().map(left).collect();
        let (claims, seats, spares, covered, zone_sizes) = Default::default();
        Self { forecast, offerings, machines, claims, seats, limits, spares, stand_ins: 0, covered, zone_sizes }
    }

    /// Returns the pods that fit nowhere. Under a `ceiling` it gives up once one cheaper node cannot be enough.
    pub fn place(
        &mut self,
        mut pods: Vec<SizedPod>,
        preferences: &mut Preferences,
        ceiling: Option<f64>,
    ) -> Result<Vec<PodId>> {
        let placer = &mut *self.forecast.placer;
        pods.sort_by_cached_key(|(id, size)| (Reverse([size.request.cpu, size.request.memory]), placer.sequence(*id)));
        for (id, _) in &pods {
            if placer.pod(*id).node.is_some() {
                placer.unbind(*id);
            }
        }
        loop {
            let (count, mut failed, mut last_failed) = (pods.len(), Vec::<SizedPod>::new(), None);
            for (id, size) in pods {
                let pod = size.unowned(self.forecast.placer.pod(id));
                let template = Some(Arc::as_ptr(&pod.template)).filter(|_| pod.spec().outside_volumes() == 0);
                let is_hopeless =
                    ceiling.is_some_and(|it| self.exceeds(it)) || template.is_some_and(|it| last_failed == Some(it));
                last_failed = None;
                if is_hopeless || !self.place_one(id, &pod, &size.request, preferences)? {
                    last_failed = template;
                    failed.push((id, size));
                }
            }
            if failed.is_empty() || failed.len() == count {
                return Ok(failed.into_iter().map(|(id, _)| id).collect());
            }
            pods = failed;
        }
    }

    pub fn exceeds(&self, ceiling: f64) -> bool {
        let is_dear = |claim: &Claim| claim.offerings.iter().all(|it| self.offering(*it).offer.price >= ceiling);
        self.claims.len() > 1 || self.claims.iter().any(is_dear)
    }

    fn place_one(&mut self, id: PodId, pod: &Pod, request: &Request, preferences: &mut Preferences) -> Result<bool> {
        for attempt in preferences.attempts(pod, self.offerings).iter() {
            let pod = attempt.applied_to(pod);
            self.cover_domains(&pod, attempt)?;
            if let Some(node) = self.forecast.seat(id, &pod, request) {
                self.seats.push((id, node));
                return Ok(true);
            }
            if self.join_claim(id, &pod, request, attempt)? || self.open_claim(id, &pod, request, attempt)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn offering(&self, position: u32) -> &'a Offering {
        &self.offerings.all[position as usize]
    }

    /// A spread counts every domain that a pool could make, a new hostname among them.
    fn cover_domains(&mut self, pod: &Pod, attempt: &Attempt) -> Result<()> {
        for key in pod.rules().spread.iter().map(|it| &it.topology_key) {
            if self.covered.iter().any(|(held, of)| held == key && std::ptr::eq(*of, attempt)) {
                continue;
            }
            self.covered.push((key.clone(), attempt));
            let mut seen = Vec::new();
            for position in attempt.offerings.iter().take(if *key == names::HOSTNAME { 1 } else { usize::MAX }) {
                let value = self.offerings.all[position].node().labels.get(key);
                if seen.contains(&value) {
                    continue;
                }
                seen.push(value);
                let has_node = || self.forecast.placer.nodes().any(|(_, node)| node.labels.get(key) == value);
                if *key == names::HOSTNAME || (value.is_some() && !has_node()) {
                    self.stand_in(position as u32)?;
                }
            }
        }
        Ok(())
    }

    fn join_claim(&mut self, id: PodId, pod: &Pod, request: &Request, attempt: &Attempt) -> Result<bool> {
        for position in 0..self.claims.len() {
            let claim = &self.claims[position];
            let (requests, mut stand_in) = (claim.requests.with(request), claim.stand_in);
            let suits = |it: &u32| attempt.offerings.has(*it as usize) && self.offering(*it).room.holds(&requests);
            let offerings = Vec::from_iter(claim.offerings.iter().copied().filter(suits));
            if let Some(offerings) = self.admit(&mut stand_in, offerings, pod, attempt)? {
                self.forecast.placer.assume(id, stand_in.node);
                let claim = &mut self.claims[position];
                (claim.offerings, claim.requests, claim.stand_in) = (offerings, requests, stand_in);
                claim.pods.push(id);
                self.claims.sort_by_key(|claim| claim.pods.len());
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn open_claim(&mut self, id: PodId, pod: &Pod, request: &Request, attempt: &Attempt) -> Result<bool> {
        let requests = Amounts::default().with(request);
        for (pool, (_, range)) in self.offerings.pools.iter().enumerate() {
            let suits = |position: &usize| {
                let it = &self.offerings.all[*position];
                attempt.offerings.has(*position)
                    && it.room.holds(&requests)
                    && self.limits[pool].iter().all(|(name, left)| NodePool::charge(it.node(), name) <= *left)
                    && self.machines.is_available(it.node())
            };
            let offerings = Vec::from_iter(range.clone().filter(suits).map(|position| position as u32));
            for first in self.first_of_each_zone(&offerings) {
                let zone = self.offering(first).offer.zone();
                let is_here = |it: &StandIn| {
                    (self.offering(it.offering).pool, self.offering(it.offering).offer.zone()) == (pool, zone)
                };
                let mut stand_in = match self.spares.iter().position(is_here) {
                    Some(spare) => self.spares.swap_remove(spare),
                    None => self.stand_in(first)?,
                };
                self.relabel(&mut stand_in, first)?;
                let is_open = |it: &u32| !pins_zone(pod, attempt) || self.offering(*it).offer.zone() == zone;
                let open = offerings.iter().copied().filter(is_open).collect();
                let Some(offerings) = self.admit(&mut stand_in, open, pod, attempt)? else {
                    self.spares.push(stand_in);
                    continue;
                };
                // The type is still open, so the limits are charged for the largest that it could be.
                for (name, left) in &mut self.limits[pool] {
                    let charges =
                        offerings.iter().map(|it| NodePool::charge(self.offerings.all[*it as usize].node(), name));
                    *left -= charges.max().unwrap_or(0);
                }
                *self.zone_sizes.get_or_insert_default().entry(zone.cloned()).or_default() += 1;
                self.forecast.placer.assume(id, stand_in.node);
                self.claims.insert(0, Claim { offerings, pods: vec![id], requests, stand_in });
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Where upstream may take any zone, the one with the fewest nodes comes first.
    fn first_of_each_zone(&mut self, offerings: &[u32]) -> Vec<u32> {
        let (mut firsts, all) = (Vec::<u32>::new(), &self.offerings.all);
        let zone = |position: u32| all[position as usize].offer.zone();
        for position in offerings {
            if firsts.iter().all(|first| zone(*first) != zone(*position)) {
                firsts.push(*position);
            }
        }
        if !firsts.is_empty() {
            let sizes = self.zone_sizes.get_or_insert_with(|| {
                let mut sizes = BTreeMap::<_, usize>::new();
                self.forecast.placer.nodes().for_each(|(_, node)| *sizes.entry(node.zone()).or_default() += 1);
                sizes.into_iter().map(|(zone, size)| (zone.cloned(), size)).collect()
            });
            firsts.sort_by_key(|first| sizes.get(&zone(*first).cloned()));
        }
        firsts
    }

    /// What is left of `offerings` with the pod on the stand-in, which is moved to another domain if the pod needs that.
    fn admit(
        &mut self,
        stand_in: &mut StandIn,
        offerings: Vec<u32>,
        pod: &Pod,
        attempt: &Attempt,
    ) -> Result<Option<Vec<u32>>> {
        let (all, before) = (&self.offerings.all, stand_in.offering);
        let zone = (pod.spec().outside_volumes() > 0).then_some(names::ZONE);
        let keys = || attempt.topology_keys.iter().chain(&zone);
        let agree = |a: u32, b: u32| {
            keys().all(|key| all[a as usize].node().labels.get(key) == all[b as usize].node().labels.get(key))
        };
        // Labels that change cost the engine an index, so it keeps those it has if it can, and failing that its zone.
        let is_near =
            |it: &u32| agree(*it, before) && all[*it as usize].offer.zone() == all[before as usize].offer.zone();
        let has_all =
            |position: u32| all[position as usize].room.has_kinds_of(pod) && attempt.offerings.has(position as usize);
        let near = offerings.iter().copied().find(is_near).map(|near| if has_all(before) { before } else { near });
        let mut tried = Vec::new();
        for position in near.into_iter().chain(offerings.iter().copied()) {
            if tried.iter().any(|other| agree(*other, position)) {
                continue;
            }
            tried.push(position);
            self.relabel(stand_in, position)?;
            if self.forecast.placer.fits(pod, stand_in.node) {
                let left = Vec::from_iter(offerings.iter().copied().filter(|it| agree(*it, position)));
                if self.offerings.are_varied_enough(&left) {
                    return Ok(Some(left));
                }
            }
        }
        self.relabel(stand_in, before).map(|()| None)
    }

    /// Names recur from one forecast to the next with the same zone, so the engine finds their rows ready.
    fn stand_in(&mut self, offering: u32) -> Result<StandIn> {
        let template = self.offering(offering).stand_in(&self.offerings.daemons);
        self.stand_ins += 1;
        let name = arcstr::format!("~{}~{:06}", template.node.zone().map_or("", Text::as_str), self.stand_ins);
        Ok(StandIn { node: template.put_in(self.forecast.placer, &name)?, offering })
    }

    fn relabel(&mut self, stand_in: &mut StandIn, offering: u32) -> Result<()> {
        if std::mem::replace(&mut stand_in.offering, offering) != offering {
            let template = self.offering(offering).stand_in(&self.offerings.daemons);
            let node = template.named(&self.forecast.placer.node(stand_in.node).name);
            self.forecast.placer.put_node(node)?;
        }
        Ok(())
    }
}

fn pins_zone(pod: &Pod, attempt: &Attempt) -> bool {
    pod.spec().outside_volumes() > 0 || attempt.topology_keys.iter().any(|key| key.ends_with("zone"))
}

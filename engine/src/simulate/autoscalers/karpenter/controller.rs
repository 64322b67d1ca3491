//! Karpenter on the clock: when a batch closes, when a round of disruption starts, and what it then does to nodes.

use std::sync::Arc;

use super::batch::Batch;
use super::candidates::{Candidate, protected_until};
use super::consolidation::Survey;
use super::disruption::{Command, Pass, Round};
use super::offerings::Offerings;
use super::preferences::Preferences;
use crate::cluster::{Draft, NodeId};
use crate::error::Result;
use crate::model::{DisruptionReason, Effect, Taint, Text};
use crate::simulate::autoscalers::forecast::Forecast;
use crate::simulate::autoscalers::holds::{PERIOD, Rounds};
use crate::simulate::autoscalers::pods::{Ages, SizedPod, Sizes, Unschedulable};
use crate::simulate::autoscalers::watch::Watch;
use crate::simulate::clock::{Time, seconds};
use crate::simulate::history::EventType;
use crate::simulate::machines::Machines;
use crate::simulate::retirement::{Progress, Retirement, Terms};
use crate::simulate::timed::TimedCluster;

/// A batch closes so long after its last new pod, and at the latest [`PERIOD`] after its first.
const IDLE: Time = Time::from_secs(1);
const VALIDATION: Time = Time::from_secs(15);

pub struct Karpenter {
    offerings: Arc<Offerings>,
    preferences: Preferences,
    sizes: Sizes,
    unschedulable: Unschedulable,
    /// When the open batch must close at the latest, and when it will if no other pod comes.
    batch: Option<(Time, Time)>,
    /// The sequence number of the newest pod that a batch has had, and when the last batch closed.
    newest: u64,
    last_batch: Time,
    retirements: Vec<Retirement>,
    disruption: Option<Disruption>,
}

struct Disruption {
    until: Time,
    nodes: Watch<Candidate>,
    ages: Ages,
    rounds: Rounds,
    pass: Pass,
    /// Something has changed since the last round.
    is_stale: bool,
    /// It waits to be validated at the next round.
    command: Option<Command>,
}

impl Karpenter {
    pub fn new(offerings: Arc<Offerings>, draft: &Draft, removes_until: Time) -> Self {
        let disruption = (!removes_until.is_zero()).then(|| {
            let (nodes, ages, (rounds, pass, command)) = (Watch::new(draft), Ages::new(draft), Default::default());
            Disruption { until: removes_until, nodes, ages, rounds, pass, is_stale: true, command }
        });
        let (preferences, sizes, unschedulable, batch, newest, last_batch, retirements) = Default::default();
        Self { offerings, preferences, sizes, unschedulable, batch, newest, last_batch, retirements, disruption }
    }

    pub fn is_deciding(&self) -> bool {
        self.batch.is_some()
    }

    pub fn review(&mut self, cluster: &mut TimedCluster, machines: &mut Machines, may_remove: bool) -> Result<bool> {
        let (now, mut acted) = (cluster.clock.now, false);
        self.retirements.retain_mut(|retirement| {
            let progress = retirement.advance(cluster, machines);
            acted |= progress != Progress::Idle;
            progress != Progress::Gone
        });
        if acted {
            return Ok(true);
        }
        if let Some(disruption) = &mut self.disruption {
            if disruption.nodes.follow(&cluster.placer, now) {
                disruption.is_stale = true;
                disruption.pass.note_change();
            }
            disruption.ages.follow(&cluster.placer, now);
        }
        if self.unschedulable.has_news(&cluster.placer) {
            self.renew_offerings(cluster);
            self.extend_batch(cluster);
        }
        if self.batch.take_if(|(_, closes)| *closes <= now).is_some() {
            self.provision(cluster, machines)?;
        }
        let Some(disruption) = self.disruption.as_mut().filter(|it| may_remove && now <= it.until) else {
            return Ok(false);
        };
        if disruption.is_stale && disruption.command.is_none() {
            disruption.rounds.request(cluster, now);
        }
        if disruption.rounds.starts(now) { self.disrupt(cluster, machines) } else { Ok(false) }
    }

    fn renew_offerings(&mut self, cluster: &TimedCluster) {
        if let Some(offerings) = self.offerings.renewed(&cluster.placer) {
            (self.offerings, self.preferences) = (Arc::new(offerings), Preferences::default());
            self.disruption.iter_mut().for_each(|it| it.nodes.forget(cluster.clock.now));
        }
    }

    /// A pod that has had its batch gets another every [`PERIOD`], if anything has changed.
    fn extend_batch(&mut self, cluster: &mut TimedCluster) {
        let sequences = self.unschedulable.pods(cluster).into_iter().map(|id| cluster.placer.sequence(id));
        let (now, Some(newest)) = (cluster.clock.now, sequences.max()) else { return };
        let latest = self.batch.map_or(now + PERIOD, |(latest, _)| latest);
        let closes = match self.batch {
            _ if newest > self.newest => latest.min(now + IDLE),
            Some(_) => return,
            None => (now + IDLE).max(self.last_batch + PERIOD),
        };
        (self.batch, self.newest) = (Some((latest, closes)), self.newest.max(newest));
        cluster.wake_at(closes);
    }

    /// The nodes that are down or on their way out, and the pods that need a node on that account or any other.
    fn unsettled(&mut self, cluster: &TimedCluster) -> (Vec<NodeId>, Vec<SizedPod>) {
        let placer = &cluster.placer;
        let mut nodes = Vec::from_iter(self.retirements.iter().filter_map(|it| placer.find_node(&it.node)));
        let mut pods = self.unschedulable.pods(cluster);
        pods.extend(nodes.iter().flat_map(|id| placer.pods_on(*id)));
        nodes.extend(cluster.failed_nodes.keys().filter_map(|name| placer.find_node(name)));
        nodes.sort_unstable();
        nodes.dedup();
        (nodes, self.sizes.movable(placer, &pods))
    }

    fn provision(&mut self, cluster: &mut TimedCluster, machines: &mut Machines) -> Result<()> {
        let ((unfit, pods), offerings) = (self.unsettled(cluster), self.offerings.clone());
        let leaving = Vec::from_iter(self.retirements.iter().filter_map(|it| cluster.placer.find_node(&it.node)));
        let mut forecast = Forecast::begin(&mut cluster.control.placer, |id| unfit.binary_search(&id).is_err());
        forecast.add_launching(machines, &offerings.daemons)?;
        let mut batch = Batch::new(forecast, &offerings, machines, &leaving);
        let has_failures = !batch.place(pods, &mut self.preferences, None)?.is_empty();
        let claims = std::mem::take(&mut batch.claims);
        drop(batch);
        self.pass_over_forecast(cluster);
        self.last_batch = cluster.clock.now;
        for claim in claims.iter().rev() {
            self.launch(cluster, machines, claim.choice(&offerings), "Provisioning")?;
            self.unschedulable.note_launch(cluster, &claim.pods);
        }
        // The limits were charged for more than was launched.
        if has_failures && !claims.is_empty() {
            self.extend_batch(cluster);
        }
        Ok(())
    }

    fn launch(
        &self,
        cluster: &mut TimedCluster,
        machines: &mut Machines,
        offering: usize,
        reason: &'static str,
    ) -> Result<Text> {
        let offering = &self.offerings.all[offering];
        if offering.is_spot && self.offerings.catalog.has_prices() {
            cluster.control.warnings.raise("spot-price", "", || {
                format!(
                    "{} is launched as the cheapest spot type, where the cloud also weighs what it has to spare",
                    offering.offer.kind
                )
            });
        }
        machines.launch(cluster, offering.offer.template.clone(), reason)
    }

    fn pass_over_forecast(&mut self, cluster: &TimedCluster) {
        self.unschedulable.pass_over(&cluster.placer);
        self.disruption.iter_mut().for_each(|it| it.nodes.pass_over(&cluster.placer));
    }

    fn with_round<T>(
        &mut self,
        cluster: &mut TimedCluster,
        machines: &Machines,
        play: impl FnOnce(&mut Round, &mut Pass) -> Result<T>,
    ) -> Result<Option<T>> {
        cluster.control.refresh_budgets();
        if self.sizes.follow_budgets(&cluster.placer) {
            self.disruption.iter_mut().for_each(|it| it.nodes.forget(cluster.clock.now));
        }
        let (unfit, waiting) = self.unsettled(cluster);
        let Self { offerings, preferences, sizes, disruption: Some(Disruption { nodes, ages, pass, .. }), .. } = self
        else {
            return Ok(None);
        };
        let (now, placer) = (cluster.clock.now, &mut cluster.control.placer);
        nodes.refresh(placer, |id, earlier, time| Candidate::of(placer, id, (earlier, time), (offerings, sizes, ages)));
        let survey = Survey { placer, now, nodes, offerings, preferences, machines, unfit, waiting, room: None };
        let result = play(&mut Round::new(survey), pass);
        self.pass_over_forecast(cluster);
        result.map(Some)
    }

    fn disrupt(&mut self, cluster: &mut TimedCluster, machines: &mut Machines) -> Result<bool> {
        let Some(disruption) = &mut self.disruption else { return Ok(false) };
        let (now, earlier) = (cluster.clock.now, disruption.command.take());
        disruption.is_stale = false;
        let played = self.with_round(cluster, machines, |round, pass| {
            let command = match &earlier {
                Some(command) => round.validate(command),
                None => round.decide(pass),
            };
            Ok((command?, round.release))
        })?;
        let (command, release) = played.unwrap_or((None, Time::MAX));
        let (expired, expiry) = self.expired(cluster);
        let Some(disruption) = &mut self.disruption else { return Ok(false) };
        match command {
            _ if !expired.is_empty() => {
                expired.into_iter().try_for_each(|id| self.retire(cluster, id, "Expired", Vec::new()))?
            }
            Some(command) if earlier.is_some() || command.reason == DisruptionReason::Drifted => {
                disruption.rounds.set(cluster, now);
                self.execute(cluster, machines, command)?;
            }
            Some(command) => {
                disruption.command = Some(command);
                disruption.rounds.set(cluster, now + VALIDATION);
                return Ok(false);
            }
            None => {
                let goes_on = earlier.is_some() || disruption.pass.goes_on;
                disruption.rounds.request(cluster, if goes_on { now } else { release.min(expiry) });
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The nodes that have expired, and when the next will.
    fn expired(&self, cluster: &TimedCluster) -> (Vec<NodeId>, Time) {
        let (mut expired, mut next) = (Vec::new(), Time::MAX);
        for (id, node) in cluster.placer.nodes() {
            let end = self.disruption.as_ref().map(|it| &it.nodes[id]).and_then(|candidate| {
                Some(candidate.born.saturating_add(self.offerings.pools[candidate.pool?].0.disruption.expire_after?))
            });
            match end {
                Some(end) if end > cluster.clock.now => next = next.min(end),
                Some(_) if self.retirements.iter().all(|it| it.node != node.name) => expired.push(id),
                _ => {}
            }
        }
        (expired, next)
    }

    fn execute(&mut self, cluster: &mut TimedCluster, machines: &mut Machines, command: Command) -> Result<()> {
        let reason = ["Empty", "Drifted", "Underutilized"][command.reason as usize];
        let launched: Vec<_> =
            command.launches.iter().map(|it| self.launch(cluster, machines, *it, reason)).collect::<Result<_>>()?;
        let nodes = Vec::from_iter(command.nodes.iter().filter_map(|name| cluster.placer.find_node(name)));
        nodes.into_iter().try_for_each(|id| self.retire(cluster, id, reason, launched.clone()))
    }

    fn retire(
        &mut self,
        cluster: &mut TimedCluster,
        id: NodeId,
        reason: &'static str,
        awaited: Vec<Text>,
    ) -> Result<()> {
        let taint = Taint::new(arcstr::literal!("karpenter.sh/disrupted"), Effect::NoSchedule);
        cluster.edit_node(id, |node| {
            node.taints.extend((!node.taints.contains(&taint)).then(|| taint.clone()));
            (EventType::Tainted, taint.to_string())
        })?;
        let placer = &cluster.placer;
        let deadline = self
            .offerings
            .pool_of(placer.node(id))
            .and_then(|pool| self.offerings.pools[pool].0.disruption.termination_grace);
        let grace = placer.pods_on(id).iter().map(|pod| placer.pod(*pod).rules().termination_grace_seconds).max();
        let patience = deadline.map(|deadline| deadline.saturating_sub(seconds(grace.unwrap_or(0))));
        let terms = Terms { reason, patience, forces: true, longest_grace: deadline, ..Terms::default() };
        let mut retirement = Retirement::new(cluster, id, terms, awaited);
        self.disruption.iter().for_each(|it| retirement.protect(|pod| protected_until(&cluster.placer, pod, &it.ages)));
        self.retirements.push(retirement);
        Ok(())
    }

    pub fn holds(&mut self, cluster: &mut TimedCluster, machines: &Machines) -> Result<Vec<(Text, Text)>> {
        self.disruption.iter_mut().for_each(|it| _ = it.nodes.follow(&cluster.placer, cluster.clock.now));
        let nodes = Vec::from_iter(cluster.placer.nodes().map(|(id, node)| (id, node.name.clone())));
        let ask = |round: &mut Round, _: &mut Pass| {
            nodes.into_iter().map(|(id, name)| Ok((name, round.why_it_stays(id)?))).collect()
        };
        Ok(self.with_round(cluster, machines, ask)?.unwrap_or_default())
    }
}

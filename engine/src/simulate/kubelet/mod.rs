//! The kubelet's eviction manager. It runs only on nodes of which a usage table says something.

mod kernel;
mod ranking;
mod signals;

use ahash::{AHashMap, AHashSet};
use kernel::{excess, oom_score};
pub use ranking::{EvictionRanking, eviction_order};
use signals::{Breach, CONDITIONS, Observations, capacity, pods_memory_limit, resource_of};

use super::clock::{Time, next_tick, seconds};
use super::history::EventType;
use super::timed::{Deletion, Notice, TimedCluster, Timer};
use super::usage::{Meter, Meters, Reading, Resource, User};
use crate::admission::{Qos, qos};
use crate::cluster::{NodeId, PodId};
use crate::error::Result;
use crate::model::{Container, Effect, Pod, Quantity, RestartPolicy, Taint, Text, VolumeSource, names, quantity_of};

const PERIOD: Time = Time::from_secs(10);
pub const PRESSURE: &str = "NodePressure";

#[derive(Default)]
pub struct Kubelets {
    ranking: EvictionRanking,
    meters: Meters,
    /// Stands in for `meters` for a pod that uses its request.
    blank: Meters,
    by_node: AHashMap<Text, Kubelet>,
    /// The sequence numbers of the pods that were killed since their last reading.
    restarted: AHashSet<u64>,
}

#[derive(Default)]
struct Kubelet {
    observed: Observations,
    /// The pod that it has evicted, and waits for.
    evicting: Option<PodId>,
    /// Its next round.
    due: Option<Time>,
}

impl Kubelets {
    pub fn new(ranking: EvictionRanking) -> Self {
        Self { ranking, ..Self::default() }
    }

    fn meter<'a>(&'a self, cluster: &'a TimedCluster, id: PodId) -> Meter<'a> {
        let placer = &cluster.control.placer;
        let meters = if self.restarted.contains(&placer.sequence(id)) { &self.blank } else { &self.meters };
        meters.of_pod(placer, placer.pod(id))
    }

    /// By the node's pods, and by the system.
    fn used(&self, cluster: &TimedCluster, node: NodeId, resource: Resource) -> [i64; 2] {
        let placer = &cluster.control.placer;
        let pods =
            placer.pods_on(node).iter().map(|id| self.meter(cluster, *id).total(resource)).fold(0, i64::saturating_add);
        [pods, self.meters.of_node(&placer.node(node).name, resource).unwrap_or(0)]
            .map(|amount| amount.min(i64::MAX / 2))
    }

    pub fn take_readings(&mut self, cluster: &mut TimedCluster, readings: Vec<Reading>) {
        readings.iter().for_each(|reading| self.meters.set(reading));
        let mut nodes = std::collections::BTreeSet::new();
        for Reading { user, .. } in &readings {
            if let User::Node(name) = user {
                nodes.insert(name.clone());
            }
            let server = &mut **cluster.control;
            let pods = user.pods(&server.placer, &mut server.warnings);
            for id in pods.into_iter().filter(|id| !cluster.is_on_failed_node(*id)).collect::<Vec<_>>() {
                self.restarted.remove(&cluster.placer.sequence(id));
                if let Some(node) = cluster.placer.pod(id).node.clone() {
                    nodes.insert(node);
                    self.enforce_memory_limit(cluster, id);
                }
            }
        }
        nodes.iter().for_each(|node| self.note_growth(cluster, node));
    }

    /// After use has grown. Between two of the kubelet's rounds, only the kernel can act.
    fn note_growth(&mut self, cluster: &mut TimedCluster, name: &Text) {
        let next = next_tick(cluster.clock.now, Time::ZERO, PERIOD);
        if let Some(node) = cluster.placer.find_node(name).filter(|_| next > cluster.clock.now) {
            self.reclaim_memory(cluster, node);
        }
        self.set_round(cluster, name, next);
    }

    fn set_round(&mut self, cluster: &mut TimedCluster, node: &Text, time: Time) {
        let due = &mut self.by_node.entry(node.clone()).or_default().due;
        if due.is_none_or(|due| time < due) {
            *due = Some(time);
            cluster.clock.set(time, Timer::Kubelet(node.clone()));
        }
    }

    /// Why the kubelet would refuse a new pod, which tolerates the taint that kept the others away.
    pub fn refusal(&self, cluster: &TimedCluster, id: PodId) -> Option<Text> {
        let pod = cluster.placer.pod(id);
        let kubelet = self.by_node.get(pod.node.as_ref()?).filter(|_| !cluster.is_on_failed_node(id))?;
        let holding = CONDITIONS.into_iter().zip(kubelet.observed.conditions).filter(|(_, state)| state.is_some());
        let conditions: Vec<_> = holding.map(|((_, name), _)| name).collect();
        let bears_memory =
            Taint::new(names::MEMORY_PRESSURE, Effect::NoSchedule).is_tolerated_by(&pod.rules().tolerations);
        let is_spared = conditions == ["MemoryPressure"] && (qos(pod.spec()) != Qos::BestEffort || bears_memory);
        (!conditions.is_empty() && !is_spared && !ranking::is_critical(pod))
            .then(|| arcstr::format!("The node had condition: [{}]. ", conditions.join(" ")))
    }

    /// A pod has started, and adds to what its node uses.
    pub fn note_started(&mut self, cluster: &mut TimedCluster, id: PodId) {
        let node = cluster.placer.pod(id).node.as_ref();
        let Some(node) = node.filter(|_| !self.meters.is_empty() && !cluster.is_on_failed_node(id)).cloned() else {
            return;
        };
        if self.by_node.contains_key(&node) || self.meter(cluster, id).is_listed() {
            self.enforce_memory_limit(cluster, id);
            self.note_growth(cluster, &node);
        }
    }

    /// A pod has gone. If the kubelet was waiting for that, it looks again at once.
    pub fn note_stopped(&mut self, cluster: &mut TimedCluster, id: PodId, pod: &Pod) {
        let Some((node, kubelet)) = pod.node.as_ref().and_then(|node| Some((node, self.by_node.get_mut(node)?))) else {
            return;
        };
        let was_awaited = kubelet.evicting.take_if(|evicting| *evicting == id).is_some();
        let now = cluster.clock.now;
        self.set_round(cluster, node, if was_awaited { now } else { next_tick(now, Time::ZERO, PERIOD) });
    }

    pub fn synchronize(&mut self, cluster: &mut TimedCluster, name: &Text) -> Result<()> {
        let (now, placer) = (cluster.clock.now, &cluster.control.placer);
        let kubelet = self.by_node.entry(name.clone()).or_default();
        let is_waiting =
            kubelet.evicting.is_some_and(|id| placer.get_pod(id).is_some_and(|pod| pod.status.terminating));
        let is_due =
            kubelet.due.take_if(|due| *due == now).is_some() && !is_waiting && !cluster.failed_nodes.contains_key(name);
        let Some(node) = placer.find_node(name).filter(|_| is_due) else { return Ok(()) };

        let (config, mut observed) = (placer.kubelet_config().clone(), std::mem::take(&mut kubelet.observed));
        let before = observed.conditions;
        let breach = observed.observe(now, placer.node(node), &config, |resource| self.used(cluster, node, resource));
        for (((key, _), before), after) in CONDITIONS.into_iter().zip(before).zip(observed.conditions) {
            if before.is_some() != after.is_some() {
                cluster.set_condition(node, key, after.is_some())?;
            }
        }
        let grace = |pod: &Pod, breach: &Breach| match breach.threshold.grace_seconds {
            0 => 1,
            _ => config.max_pod_grace_seconds.min(pod.rules().termination_grace_seconds).max(1),
        };
        let victim = self.over_storage_limit(cluster, node).map(|(id, why)| (id, why, 1)).or_else(|| {
            let (id, why) = self.first_to_go(cluster, node, breach.as_ref()?)?;
            Some((id, why, grace(cluster.placer.pod(id), breach.as_ref()?)))
        });
        let (next, evicting) = (observed.next_change(&config), victim.as_ref().map(|(id, ..)| *id));
        self.by_node.insert(name.clone(), Kubelet { observed, evicting, due: None });
        match victim {
            Some((id, why, grace)) => cluster.evict(id, Deletion::eviction(PRESSURE, Some(seconds(grace))), why),
            None => self.reclaim_memory(cluster, node),
        }
        next.into_iter().for_each(|time| self.set_round(cluster, name, next_tick(time, Time::ZERO, PERIOD)));
        Ok(())
    }

    fn active_meters<'a>(&'a self, cluster: &'a TimedCluster, node: NodeId) -> (Vec<PodId>, Vec<Meter<'a>>) {
        let meters = cluster.placer.pods_on(node).iter().map(|id| (*id, self.meter(cluster, *id)));
        meters.filter(|(_, meter)| meter.pod.is_active()).unzip()
    }

    /// A pod above its own storage limit goes whatever the node has left. Its `emptyDir` volumes are taken to hold all
    /// that it uses, if each has a limit.
    fn over_storage_limit(&self, cluster: &TimedCluster, node: NodeId) -> Option<(PodId, Text)> {
        let (ids, meters) = self.active_meters(cluster, node);
        ids.into_iter().zip(meters).filter(|(_, meter)| !ranking::is_critical(meter.pod)).find_map(|(id, meter)| {
            let (spec, usage) = (meter.pod.spec(), meter.total(Resource::Disk));
            let on_disk = spec.volumes.iter().filter_map(|volume| match volume.source {
                VolumeSource::EmptyDir { size_limit, in_memory: false } => Some(size_limit),
                _ => None,
            });
            let volumes = on_disk.reduce(|sum, limit| Some(sum? + limit?)).flatten();
            let volumes = volumes.filter(|_| usage > meter.request(Resource::Disk));
            let own = (spec.effective_limit("ephemeral-storage"), "the total limit of containers");
            let mut limits = [own, (volumes, "the limit of its emptyDir volumes")].into_iter();
            let is_past = |limit: Option<Quantity>, usage: i64| limit.filter(|it| !it.is_zero() && usage > it.units());
            let of_pod = limits.find_map(|(limit, whose)| {
                Some(arcstr::format!("Pod ephemeral local storage usage exceeds {whose} {}. ", is_past(limit, usage)?))
            });
            let of_container = |it: &Container| {
                let limit = is_past(it.limits.get("ephemeral-storage"), meter.of_container(it, Resource::Disk)?)?;
                Some(arcstr::format!("Container {} exceeded its local ephemeral storage limit \"{limit}\". ", it.name))
            };
            Some((id, of_pod.or_else(|| meter.containers().find_map(of_container))?))
        })
    }

    fn first_to_go(&self, cluster: &TimedCluster, node: NodeId, breach: &Breach) -> Option<(PodId, Text)> {
        let (resource, (ids, meters)) = (resource_of(breach.threshold.signal), self.active_meters(cluster, node));
        let order = eviction_order(&meters, resource, self.ranking);
        let (first, name) = (order.first()?, resource.name());
        let [level, available] = [breach.level, breach.available].map(|amount| quantity_of(name, amount));
        let mut why =
            format!("The node was low on resource: {name}. Threshold quantity: {level}, available: {available}. ");
        for container in meters[first.index].containers().filter(|_| resource <= Resource::Disk) {
            let request = container.requests.get(name).unwrap_or_default();
            let usage = meters[first.index].of_container(container, resource).filter(|usage| *usage > request.units());
            if let Some(usage) = usage.map(|usage| quantity_of(name, usage)) {
                why += &format!("Container {} was using {usage}, request is {request}, ", container.name);
                why += &format!("has larger consumption of {name}. ");
            }
        }
        Some((ids[first.index], arcstr::format!("{why}It ranked first of {}: {}.", order.len(), first.why)))
    }

    fn enforce_memory_limit(&mut self, cluster: &mut TimedCluster, id: PodId) {
        if let Some(why) = Some(self.meter(cluster, id)).filter(|meter| meter.pod.is_active()).and_then(excess) {
            self.kill(cluster, id, "MemoryLimit", why);
        }
    }

    /// Kills until what is used fits in the node's memory, and what the pods use in their cgroup.
    fn reclaim_memory(&mut self, cluster: &mut TimedCluster, node: NodeId) {
        let Some(whole) = capacity(cluster.placer.node(node), Resource::Memory) else { return };
        let limit = pods_memory_limit(cluster.placer.node(node), cluster.placer.kubelet_config(), whole);
        while let [pods, system] = self.used(cluster, node, Resource::Memory)
            && (pods + system > whole || pods > limit)
        {
            let growing = cluster.placer.pods_on(node).iter().map(|id| (*id, self.meter(cluster, *id)));
            let growing = growing
                .filter(|(_, it)| it.pod.is_active() && it.total(Resource::Memory) > it.request(Resource::Memory));
            let Some((score, id)) = growing.map(|(id, meter)| (oom_score(meter, whole), id)).max() else { return };
            let what = if pods + system > whole { "the node" } else { "the cgroup of the node's pods" };
            let why = format!("{what} ran out of memory before the kubelet acted, and its OOM score");
            self.kill(cluster, id, "NodeMemory", arcstr::format!("{why} of {score} was the highest"));
        }
    }

    /// A pod that restarts in place uses its request until a later row says otherwise.
    fn kill(&mut self, cluster: &mut TimedCluster, id: PodId, reason: &'static str, why: Text) {
        let placer = &cluster.control.placer;
        self.restarted.insert(placer.sequence(id));
        if placer.pod(id).rules().restart_policy == RestartPolicy::Never {
            let (kind, grace) = (EventType::OOMKilled, Some(Time::ZERO));
            return cluster.evict(id, Deletion { kind, reason, grace, is_disruption: false }, why);
        }
        cluster.control.placer.update_pod(id, |pod| pod.status.edit(|it| it.restarts = it.restarts.saturating_add(1)));
        let pod = cluster.placer.pod(id).clone();
        cluster.note_pod(EventType::OOMKilled, reason, &pod, why);
        cluster.notices.push(Notice::Restarted(pod));
    }
}

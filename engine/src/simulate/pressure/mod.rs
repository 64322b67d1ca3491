//! The kubelet's eviction manager. It runs only on nodes of which a usage table says something.

mod kernel;
mod ranking;
mod signals;
mod usage;

use std::fmt::Write;

use ahash::{AHashMap, AHashSet};
pub use ranking::{EvictionRanking, eviction_order};
use signals::{Breach, CONDITIONS, Watch, resource_of};
use usage::{Meter, Meters, User};
pub use usage::{Reading, Resource, Usage};

use super::Simulation;
use super::clock::{Time, Timer, next_beat, seconds};
use super::pods::Cause;
use crate::admission::{Qos, qos};
use crate::cluster::{NodeId, PodId};

use crate::error::Result;
use crate::model::{Effect, Pod, Taint, Text, VolumeSource, names, quantity_of};

const PERIOD: Time = Time::from_secs(10);
pub const PRESSURE: &str = "NodePressure";

#[derive(Default)]
pub struct Kubelets {
    meters: Meters,
    /// Stands in for `meters` for a pod that uses its request.
    blank: Meters,
    by_node: AHashMap<Text, Kubelet>,
    /// The sequence numbers of the pods that were killed since their last reading.
    restarted: AHashSet<u64>,
}

#[derive(Default)]
struct Kubelet {
    watch: Watch,
    /// The pod that it has evicted, and waits for.
    evicting: Option<PodId>,
    /// Its next round.
    due: Option<Time>,
}

impl Simulation<'_> {
    fn meter(&self, id: PodId) -> Meter<'_> {
        let (placer, kubelets) = (&self.control.placer, &self.kubelets);
        let meters = if kubelets.restarted.contains(&placer.sequence(id)) { &kubelets.blank } else { &kubelets.meters };
        meters.of_pod(placer, placer.pod(id))
    }

    /// By the node's pods, and by the system.
    fn used(&self, node: NodeId, resource: Resource) -> [i64; 2] {
        let placer = &self.control.placer;
        let pods = placer.pods_on(node).iter().map(|id| self.meter(*id).total(resource)).fold(0, i64::saturating_add);
        [pods, self.kubelets.meters.of_node(&placer.node(node).name, resource).unwrap_or(0)]
            .map(|amount| amount.min(i64::MAX / 2))
    }

    pub(super) fn take_readings(&mut self, readings: Vec<Reading>) {
        readings.iter().for_each(|reading| self.kubelets.meters.set(reading));
        let mut nodes = std::collections::BTreeSet::new();
        for Reading { user, .. } in &readings {
            if let User::Node(name) = user {
                nodes.insert(name.clone());
            }
            let pods = user.pods(&self.control.placer, &mut self.control.warnings);
            for id in pods.into_iter().filter(|id| !self.is_cut_off(*id)).collect::<Vec<_>>() {
                self.kubelets.restarted.remove(&self.control.placer.sequence(id));
                if let Some(node) = self.control.placer.pod(id).node.clone() {
                    nodes.insert(node);
                    self.enforce_memory_limit(id);
                }
            }
        }
        nodes.iter().for_each(|node| self.stir_kubelet(node));
    }

    /// After use has grown. Between two of the kubelet's rounds, only the kernel can act.
    fn stir_kubelet(&mut self, name: &Text) {
        let next = next_beat(self.clock.now, Time::ZERO, PERIOD);
        if let Some(node) = self.control.placer.find_node(name).filter(|_| next > self.clock.now) {
            self.reclaim_memory(node);
        }
        self.set_round(name, next);
    }

    fn set_round(&mut self, node: &Text, time: Time) {
        let due = &mut self.kubelets.by_node.entry(node.clone()).or_default().due;
        if due.is_none_or(|due| time < due) {
            *due = Some(time);
            self.clock.set(time, Timer::Kubelet(node.clone()));
        }
    }

    /// Why the kubelet would refuse a new pod, which tolerates the taint that kept the others away.
    pub(super) fn kubelet_objection(&self, id: PodId) -> Option<Text> {
        let pod = self.control.placer.pod(id);
        let kubelet = self.kubelets.by_node.get(pod.node.as_ref()?).filter(|_| !self.is_cut_off(id))?;
        let holding = CONDITIONS.into_iter().zip(kubelet.watch.conditions).filter(|(_, state)| state.is_some());
        let conditions: Vec<_> = holding.map(|((_, name), _)| name).collect();
        let bears_memory =
            Taint::new(names::MEMORY_PRESSURE, Effect::NoSchedule).is_tolerated_by(&pod.rules().tolerations);
        let is_spared = conditions == ["MemoryPressure"] && (qos(pod.spec()) != Qos::BestEffort || bears_memory);
        (!conditions.is_empty() && !is_spared && !ranking::is_critical(pod))
            .then(|| arcstr::format!("The node had condition: [{}]. ", conditions.join(" ")))
    }

    /// A pod has started, and adds to what its node uses.
    pub(super) fn meter_new_pod(&mut self, id: PodId) {
        let node = self.control.placer.pod(id).node.as_ref();
        let Some(node) = node.filter(|_| !self.kubelets.meters.is_empty() && !self.is_cut_off(id)).cloned() else {
            return;
        };
        if self.kubelets.by_node.contains_key(&node) || self.meter(id).is_listed() {
            self.enforce_memory_limit(id);
            self.stir_kubelet(&node);
        }
    }

    /// A pod has gone. If the kubelet was waiting for that, it looks again at once.
    pub(super) fn kubelet_lost(&mut self, id: PodId, pod: &Pod) {
        let Some((node, kubelet)) =
            pod.node.as_ref().and_then(|node| Some((node, self.kubelets.by_node.get_mut(node)?)))
        else {
            return;
        };
        let was_awaited = kubelet.evicting.take_if(|evicting| *evicting == id).is_some();
        self.set_round(node, if was_awaited { self.clock.now } else { next_beat(self.clock.now, Time::ZERO, PERIOD) });
    }

    pub(super) fn run_kubelet(&mut self, name: &Text) -> Result<()> {
        let (now, placer) = (self.clock.now, &self.control.placer);
        let kubelet = self.kubelets.by_node.entry(name.clone()).or_default();
        let is_waiting =
            kubelet.evicting.is_some_and(|id| placer.get_pod(id).is_some_and(|pod| pod.status.terminating));
        let is_due = kubelet.due.take_if(|due| *due == now).is_some() && !is_waiting && !self.outages.is_down(name);
        let Some(node) = placer.find_node(name).filter(|_| is_due) else { return Ok(()) };

        let (config, mut watch) = (placer.kubelet_config().clone(), std::mem::take(&mut kubelet.watch));
        let before = watch.conditions;
        let breach = watch.observe(now, placer.node(node), &config, |resource| self.used(node, resource));
        for (((key, _), before), after) in CONDITIONS.into_iter().zip(before).zip(watch.conditions) {
            if before.is_some() != after.is_some() {
                self.set_condition(node, key, after.is_some())?;
            }
        }
        let grace = |pod: &Pod, breach: &Breach| match breach.threshold.grace_seconds {
            0 => 1,
            _ => config.max_pod_grace_seconds.min(pod.rules().termination_grace_seconds).max(1),
        };
        let victim = self.over_storage_limit(node).map(|(id, why)| (id, why, 1)).or_else(|| {
            let (id, why) = self.first_to_go(node, breach.as_ref()?)?;
            Some((id, why, grace(self.control.placer.pod(id), breach.as_ref()?)))
        });
        let (next, evicting) = (watch.next_change(&config), victim.as_ref().map(|(id, ..)| *id));
        self.kubelets.by_node.insert(name.clone(), Kubelet { watch, evicting, due: None });
        match victim {
            Some((id, why, grace)) => self.evict(id, Cause::eviction(PRESSURE, Some(seconds(grace))), why),
            None => self.reclaim_memory(node),
        }
        next.into_iter().for_each(|time| self.set_round(name, next_beat(time, Time::ZERO, PERIOD)));
        Ok(())
    }

    fn active_meters(&self, node: NodeId) -> (Vec<PodId>, Vec<Meter<'_>>) {
        self.control
            .placer
            .pods_on(node)
            .iter()
            .map(|id| (*id, self.meter(*id)))
            .filter(|(_, meter)| meter.pod.is_active())
            .unzip()
    }

    /// A pod above its own storage limit goes whatever the node has left. Its `emptyDir` volumes are taken to hold all
    /// that it uses, if each has a limit.
    fn over_storage_limit(&self, node: NodeId) -> Option<(PodId, Text)> {
        let (ids, meters) = self.active_meters(node);
        ids.into_iter().zip(meters).filter(|(_, meter)| !ranking::is_critical(meter.pod)).find_map(|(id, meter)| {
            let (spec, usage) = (meter.pod.spec(), meter.total(Resource::Disk));
            let on_disk = spec.volumes.iter().filter_map(|volume| match volume.source {
                VolumeSource::EmptyDir { size_limit, in_memory: false } => Some(size_limit),
                _ => None,
            });
            let volumes = on_disk
                .reduce(|sum, limit| Some(sum? + limit?))
                .flatten()
                .filter(|_| usage > meter.request(Resource::Disk));
            let limits = [
                (spec.effective_limit("ephemeral-storage"), "the total limit of containers"),
                (volumes, "the limit of its emptyDir volumes"),
            ];
            let (limit, whose) = limits
                .into_iter()
                .find_map(|(limit, whose)| Some((limit.filter(|it| !it.is_zero() && usage > it.units())?, whose)))?;
            Some((id, arcstr::format!("Pod ephemeral local storage usage exceeds {whose} {limit}. ")))
        })
    }

    fn first_to_go(&self, node: NodeId, breach: &Breach) -> Option<(PodId, Text)> {
        let (resource, (ids, meters)) = (resource_of(breach.threshold.signal), self.active_meters(node));
        let order = eviction_order(&meters, resource, self.settings.ranking);
        let (first, name) = (order.first()?, resource.name());
        let [level, available] = [breach.level, breach.available].map(|amount| quantity_of(name, amount));
        let mut why =
            format!("The node was low on resource: {name}. Threshold quantity: {level}, available: {available}. ");
        for container in meters[first.index].containers().filter(|_| resource <= Resource::Disk) {
            let request = container.requests.get(name).unwrap_or_default();
            if let Some(usage) =
                meters[first.index].of_container(container, resource).filter(|usage| *usage > request.units())
            {
                let usage = quantity_of(name, usage);
                let _ = write!(
                    why,
                    "Container {} was using {usage}, request is {request}, has larger consumption of {name}. ",
                    container.name
                );
            }
        }
        Some((ids[first.index], arcstr::format!("{why}It ranked first of {}: {}.", order.len(), first.why)))
    }
}

//! The node lifecycle controller: noticing that nodes are down, and tainting them no faster than their zone allows.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use ahash::AHashMap;

use super::clock::{Time, Timer};
use super::pods::Step;
use super::{Kind, Simulation};
use crate::cluster::{NodeId, PodId, Snapshot};
use crate::error::Result;
use crate::model::{Effect, Node, Taint, Text, names};

const DETECTION: Time = Time::from_secs(50);
const COLLECTION: Time = Time::from_secs(40);
const NORMAL_GAP: Time = Time::from_secs(10);
const CAUTIOUS_GAP: Time = Time::from_secs(100);
const LARGE_ZONE: usize = 50;

/// A region and a zone.
type Zone = [Option<Text>; 2];

fn zone_of(node: &Node) -> Zone {
    [[names::BETA_REGION, names::REGION], [names::BETA_ZONE, names::ZONE]]
        .map(|keys| keys.iter().find_map(|key| node.labels.get(key)).cloned())
}

fn is_counted(node: &Node) -> bool {
    node.labels.get("node.kubernetes.io/exclude-disruption").is_none()
}

fn is_condition(taint: &Taint) -> bool {
    taint.key == names::UNREACHABLE || taint.key == names::NOT_READY
}

/// The size of each zone, and the nodes whose taints say that they are down.
pub struct Zones {
    sizes: AHashMap<Zone, usize>,
    down: Vec<Text>,
}

impl Zones {
    pub fn of(snapshot: &Snapshot) -> Self {
        let (mut sizes, nodes) = (AHashMap::new(), snapshot.nodes().map(|(_, node)| node));
        nodes.clone().filter(|node| is_counted(node)).for_each(|node| *sizes.entry(zone_of(node)).or_default() += 1);
        Self {
            sizes,
            down: nodes.filter(|node| node.taints.iter().any(is_condition)).map(|node| node.name.clone()).collect(),
        }
    }
}

pub struct Outages {
    zones: Arc<Zones>,
    /// The nodes that are down, each with when it failed until that is noticed.
    down: BTreeMap<Text, Option<Time>>,
    /// By zone, the nodes that wait for their `NoExecute` taint, and when the last got it.
    queues: BTreeMap<Zone, (VecDeque<Text>, Option<Time>)>,
    pub is_stirred: bool,
}

impl Outages {
    pub fn new(zones: Arc<Zones>) -> Self {
        let down = zones.down.iter().map(|name| (name.clone(), None)).collect();
        Self { zones, down, queues: BTreeMap::new(), is_stirred: false }
    }

    pub fn set_zones(&mut self, zones: Zones) {
        (self.zones, self.is_stirred) = (Arc::new(zones), true);
    }

    pub fn is_down(&self, node: &Text) -> bool {
        !self.down.is_empty() && self.down.contains_key(node)
    }
}

impl Simulation<'_> {
    /// Whether the pod's kubelet is silent.
    pub(super) fn is_cut_off(&self, pod: PodId) -> bool {
        self.control.placer.pod(pod).node.as_ref().is_some_and(|node| self.outages.is_down(node))
    }

    pub fn fail(&mut self, node: NodeId) {
        let name = self.control.placer.node(node).name.clone();
        if !self.outages.is_down(&name) {
            self.history.note(self.clock.now, Kind::NodeFailed, Some(&name), "", Text::new);
            self.outages.down.insert(name.clone(), Some(self.clock.now));
            self.clock.after(DETECTION, Timer::Detect(name, self.clock.now));
        }
    }

    pub(super) fn detect(&mut self, name: &Text, since: Time) -> Result<()> {
        let node = self.control.placer.find_node(name).filter(|_| self.outages.down.get(name) == Some(&Some(since)));
        let Some(node) = node else { return Ok(()) };
        self.outages.down.insert(name.clone(), None);
        self.outages.queues.entry(zone_of(self.control.placer.node(node))).or_default().0.push_back(name.clone());
        self.outages.is_stirred = true;
        self.history.note(self.clock.now, Kind::NodeUnreachable, Some(name), "", || "no heartbeat for 50 s".into());
        self.control.placer.pods_on(node).to_vec().into_iter().for_each(|pod| self.cease_to_be_ready(pod));
        self.set_condition(node, names::UNREACHABLE, true)
    }

    pub(super) fn recover(&mut self, node: NodeId) -> Result<()> {
        let name = self.control.placer.node(node).name.clone();
        if self.outages.down.remove(&name).is_none() {
            return Ok(());
        }
        self.outages.queues.values_mut().for_each(|(queue, _)| queue.retain(|waiting| *waiting != name));
        self.outages.is_stirred = true;
        self.history.note(self.clock.now, Kind::NodeRecovered, Some(&name), "", Text::new);
        self.retaint(node, is_condition, &[])?;
        for id in self.control.placer.pods_on(node).to_vec() {
            if self.control.placer.pod(id).status.terminating {
                self.finish(id)
            } else {
                self.set_step(id, self.settings.startup, Step::Ready)
            }
        }
        Ok(())
    }

    pub fn remove(&mut self, node: NodeId) {
        let name = self.control.placer.node(node).name.clone();
        self.history.note(self.clock.now, Kind::NodeRemoved, Some(&name), "", Text::new);
        self.outages.down.remove(&name);
        self.control.placer.pods_on(node).to_vec().into_iter().for_each(|pod| self.cease_to_be_ready(pod));
        self.control.remove_node(node).into_iter().for_each(|pod| self.set_step(pod, COLLECTION, Step::Collect));
    }

    /// Gives `NoExecute` taints to as many unreachable nodes as the state of their zones allows by now.
    pub(super) fn review_zones(&mut self) -> Result<()> {
        if !std::mem::take(&mut self.outages.is_stirred) {
            return Ok(());
        }
        let (placer, mut unready) = (&self.control.placer, AHashMap::<Zone, usize>::new());
        let noticed = self
            .outages
            .down
            .iter()
            .filter(|(_, since)| since.is_none())
            .filter_map(|(name, _)| placer.find_node(name));
        let noticed: Vec<_> = noticed.collect();
        noticed
            .iter()
            .map(|id| placer.node(*id))
            .filter(|node| is_counted(node))
            .for_each(|node| *unready.entry(zone_of(node)).or_default() += 1);
        let zones = self.outages.zones.clone();
        if !unready.is_empty() && zones.sizes.iter().all(|(zone, size)| unready.get(zone) == Some(size)) {
            return self.stand_down(noticed);
        }
        for zone in self.outages.queues.keys().cloned().collect::<Vec<_>>() {
            let [size, unready] = [&zones.sizes, &unready].map(|counts| counts.get(&zone).copied().unwrap_or(0));
            let gap = match unready < size && unready >= 3 && unready as f32 / size as f32 >= 0.55 {
                true if size <= LARGE_ZONE => continue,
                _ if self.settings.is_hurried => Time::ZERO,
                true => CAUTIOUS_GAP,
                false => NORMAL_GAP,
            };
            while let Some(node) = self.next_to_taint(&zone, gap) {
                self.retaint(node, |_| false, &[Taint::new(names::UNREACHABLE, Effect::NoExecute)])?;
            }
        }
        Ok(())
    }

    fn next_to_taint(&mut self, zone: &Zone, gap: Time) -> Option<NodeId> {
        let (queue, last) = self.outages.queues.get_mut(zone).filter(|(queue, _)| !queue.is_empty())?;
        if let Some(next) = last.map(|last| last + gap).filter(|next| *next > self.clock.now) {
            self.clock.set(next, Timer::RateLimit);
            return None;
        }
        *last = Some(self.clock.now);
        std::iter::from_fn(|| queue.pop_front()).find_map(|name| self.control.placer.find_node(&name))
    }

    /// With every zone down, the controller takes the fault to be its own, and evicts nothing.
    fn stand_down(&mut self, nodes: Vec<NodeId>) -> Result<()> {
        let is_evicting = |taint: &Taint| is_condition(taint) && taint.effect == Effect::NoExecute;
        for id in nodes {
            let node = self.control.placer.node(id);
            if node.taints.iter().any(is_evicting) {
                self.outages.queues.entry(zone_of(node)).or_default().0.push_back(node.name.clone());
                self.retaint(id, is_evicting, &[])?;
            }
        }
        Ok(())
    }
}

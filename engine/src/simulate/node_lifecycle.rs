//! The node lifecycle controller: noticing that nodes are down, and tainting them no faster than their zone allows.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use ahash::AHashMap;

use super::clock::Time;
use super::history::EventType;
use super::timed::{PodTimer, TimedCluster, Timer};
use crate::cluster::{NodeId, Snapshot};
use crate::control::is_down;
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

/// The nodes that the controller knows to be down.
fn noticed<'a>(cluster: &'a TimedCluster) -> impl Iterator<Item = NodeId> + 'a {
    let names = cluster.failed_nodes.iter().filter(|(_, since)| since.is_none());
    names.filter_map(|(name, _)| cluster.placer.find_node(name))
}

fn unready(cluster: &TimedCluster) -> AHashMap<Zone, usize> {
    let (mut counts, nodes) = (AHashMap::new(), noticed(cluster).map(|id| cluster.placer.node(id)));
    nodes.filter(|node| is_counted(node)).for_each(|node| *counts.entry(zone_of(node)).or_default() += 1);
    counts
}

/// The size of each zone, and the nodes whose taints say that they are down.
pub struct Zones {
    sizes: AHashMap<Zone, usize>,
    pub down: Vec<Text>,
}

impl Zones {
    pub fn of(snapshot: &Snapshot) -> Self {
        let (mut sizes, nodes) = (AHashMap::new(), snapshot.nodes().map(|(_, node)| node));
        nodes.clone().filter(|node| is_counted(node)).for_each(|node| *sizes.entry(zone_of(node)).or_default() += 1);
        Self { sizes, down: nodes.filter(|node| is_down(node)).map(|node| node.name.clone()).collect() }
    }
}

pub struct NodeLifecycle {
    zones: Arc<Zones>,
    /// By zone, the nodes that wait for their `NoExecute` taint, and when the last got it.
    queues: BTreeMap<Zone, (VecDeque<Text>, Option<Time>)>,
    /// By zone, how many nodes have been noticed to be down, until that may have changed.
    unready: Option<AHashMap<Zone, usize>>,
    /// The state of some zone, or its rate limit, may have changed.
    pub is_due: bool,
}

impl NodeLifecycle {
    pub fn new(zones: Arc<Zones>) -> Self {
        Self { zones, queues: BTreeMap::new(), unready: None, is_due: false }
    }

    /// After nodes have come, gone or been labelled.
    pub fn recount(&mut self, snapshot: &Snapshot) {
        (self.zones, self.unready, self.is_due) = (Arc::new(Zones::of(snapshot)), None, true);
    }

    pub fn fail(&mut self, cluster: &mut TimedCluster, node: NodeId) {
        let name = cluster.placer.node(node).name.clone();
        if !cluster.failed_nodes.contains_key(&name) {
            cluster.note(EventType::NodeFailed, "", Some(&name), "");
            cluster.failed_nodes.insert(name.clone(), Some(cluster.clock.now));
            cluster.clock.after(DETECTION, Timer::Detect(name, cluster.clock.now));
        }
    }

    pub fn detect(&mut self, cluster: &mut TimedCluster, name: &Text, since: Time) -> Result<()> {
        let node = cluster.placer.find_node(name).filter(|_| cluster.failed_nodes.get(name) == Some(&Some(since)));
        let Some(node) = node else { return Ok(()) };
        cluster.failed_nodes.insert(name.clone(), None);
        self.queues.entry(zone_of(cluster.placer.node(node))).or_default().0.push_back(name.clone());
        (self.unready, self.is_due) = (None, true);
        cluster.note(EventType::NodeUnreachable, "", Some(name), "no heartbeat for 50 s");
        cluster.placer.pods_on(node).to_vec().into_iter().for_each(|pod| cluster.cease_to_be_ready(pod));
        cluster.set_condition(node, names::UNREACHABLE, true)
    }

    pub fn recover(&mut self, cluster: &mut TimedCluster, node: NodeId) -> Result<()> {
        let name = cluster.placer.node(node).name.clone();
        if cluster.failed_nodes.remove(&name).is_none() {
            return Ok(());
        }
        self.queues.values_mut().for_each(|(queue, _)| queue.retain(|waiting| *waiting != name));
        (self.unready, self.is_due) = (None, true);
        cluster.note(EventType::NodeRecovered, "", Some(&name), "");
        cluster.retaint(node, is_condition, &[])?;
        for id in cluster.placer.pods_on(node).to_vec() {
            if cluster.placer.pod(id).status.terminating {
                cluster.finish(id)
            } else {
                cluster.set_pod_timer(id, cluster.startup, PodTimer::Ready)
            }
        }
        Ok(())
    }

    pub fn remove(&mut self, cluster: &mut TimedCluster, node: NodeId) {
        let name = cluster.placer.node(node).name.clone();
        cluster.note(EventType::NodeRemoved, "", Some(&name), "");
        cluster.failed_nodes.remove(&name);
        self.unready = None;
        cluster.placer.pods_on(node).to_vec().into_iter().for_each(|pod| cluster.cease_to_be_ready(pod));
        let pods = cluster.control.remove_node(node);
        pods.into_iter().for_each(|pod| cluster.set_pod_timer(pod, COLLECTION, PodTimer::Collect));
    }

    /// Gives `NoExecute` taints to as many unreachable nodes as the state of their zones allows by now.
    pub fn review_zones(&mut self, cluster: &mut TimedCluster) -> Result<()> {
        if !std::mem::take(&mut self.is_due) {
            return Ok(());
        }
        let (zones, unready) = (self.zones.clone(), self.unready.get_or_insert_with(|| unready(cluster)).clone());
        if !unready.is_empty() && zones.sizes.iter().all(|(zone, size)| unready.get(zone) == Some(size)) {
            return self.stop_evicting(cluster);
        }
        for zone in self.queues.keys().cloned().collect::<Vec<_>>() {
            let [size, unready] = [&zones.sizes, &unready].map(|counts| counts.get(&zone).copied().unwrap_or(0));
            let gap = match unready < size && unready >= 3 && unready as f32 / size as f32 >= 0.55 {
                true if size <= LARGE_ZONE => continue,
                _ if cluster.skips_to_end => Time::ZERO,
                true => CAUTIOUS_GAP,
                false => NORMAL_GAP,
            };
            while let Some(node) = self.next_to_taint(cluster, &zone, gap) {
                cluster.retaint(node, |_| false, &[Taint::new(names::UNREACHABLE, Effect::NoExecute)])?;
            }
        }
        Ok(())
    }

    fn next_to_taint(&mut self, cluster: &mut TimedCluster, zone: &Zone, gap: Time) -> Option<NodeId> {
        let (queue, last) = self.queues.get_mut(zone).filter(|(queue, _)| !queue.is_empty())?;
        if let Some(next) = last.map(|last| last + gap).filter(|next| *next > cluster.clock.now) {
            cluster.clock.set(next, Timer::RateLimit);
            return None;
        }
        *last = Some(cluster.clock.now);
        std::iter::from_fn(|| queue.pop_front()).find_map(|name| cluster.placer.find_node(&name))
    }

    /// With every zone down, the controller takes the fault to be its own, and evicts nothing.
    fn stop_evicting(&mut self, cluster: &mut TimedCluster) -> Result<()> {
        let is_evicting = |taint: &Taint| is_condition(taint) && taint.effect == Effect::NoExecute;
        for id in Vec::from_iter(noticed(cluster)) {
            let node = cluster.placer.node(id);
            if node.taints.iter().any(is_evicting) {
                self.queues.entry(zone_of(node)).or_default().0.push_back(node.name.clone());
                cluster.retaint(id, is_evicting, &[])?;
            }
        }
        Ok(())
    }
}

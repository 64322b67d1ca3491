//! The cloud's part: a machine that is launched joins some time later, and one that is terminated goes at once.

use std::collections::VecDeque;
use std::sync::Arc;

use super::clock::Time;
use super::history::EventType;
use super::timed::{Deletion, TimedCluster};
use crate::cluster::NodeId;
use crate::control::{NodeTemplate, controller_of, is_per_node};
use crate::error::Result;
use crate::model::{Node, Selector, Text, limits};

pub struct Launch {
    pub name: Text,
    pub template: Arc<NodeTemplate>,
    /// Who asked for it.
    reason: &'static str,
    joins: Time,
}

#[derive(Default)]
pub struct Machines {
    /// From a launch to a Ready node.
    pub startup: Time,
    pub launching: VecDeque<Launch>,
    /// No autoscaler can get a machine with such labels, since their zone or the like is down.
    pub outages: Vec<Selector>,
    /// Nodes have come or gone since someone last cleared it.
    pub have_changed: bool,
    pub launched: usize,
    pub terminated: usize,
}

impl Machines {
    pub fn is_available(&self, node: &Node) -> bool {
        !self.outages.iter().any(|outage| outage.matches(&node.labels))
    }

    pub fn is_launching(&self, name: &Text) -> bool {
        self.launching.iter().any(|launch| launch.name == *name)
    }

    /// Returns the name that its node will have. They rise, which is the order that the node table takes best.
    pub fn launch(
        &mut self,
        cluster: &mut TimedCluster,
        template: Arc<NodeTemplate>,
        reason: &'static str,
    ) -> Result<Text> {
        let name = loop {
            self.launched += 1;
            let name = arcstr::format!("new-{:04}", self.launched);
            if [Some(&**cluster.placer), cluster.history.start.as_ref()]
                .iter()
                .flatten()
                .all(|it| it.find_node(&name).is_none())
            {
                break name;
            }
        };
        self.launch_as(cluster, name.clone(), template, reason).map(|()| name)
    }

    pub fn launch_as(
        &mut self,
        cluster: &mut TimedCluster,
        name: Text,
        template: Arc<NodeTemplate>,
        reason: &'static str,
    ) -> Result<()> {
        limits::NODES.check(cluster.placer.node_count() + self.launching.len() + 1)?;
        let joins = cluster.clock.now + self.startup;
        if self.launching.back().is_none_or(|last| last.joins != joins) {
            cluster.wake_at(joins);
        }
        self.launching.push_back(Launch { name, template, reason, joins });
        Ok(())
    }

    /// Says whether any node joined.
    pub fn review(&mut self, cluster: &mut TimedCluster) -> Result<bool> {
        let (now, mut joined) = (cluster.clock.now, Vec::new());
        while let Some(Launch { name, template, reason, .. }) = self.launching.pop_front_if(|it| it.joins <= now) {
            template.warn(&mut cluster.control.warnings);
            cluster.note(EventType::NodeAdded, reason, Some(&name), described(&template.node));
            joined.push(cluster.control.add_node(&template, &name)?);
        }
        if joined.is_empty() {
            return Ok(false);
        }
        // DaemonSet pods tolerate a node that is still starting, and so are there before any other.
        cluster.control.sync()?;
        joined.sort_unstable();
        for id in cluster.placer.pending() {
            let pod = cluster.placer.pod(id);
            let node = pod.pinned_to.as_ref().and_then(|name| cluster.placer.find_node(name));
            let Some(node) = node.filter(|node| joined.binary_search(node).is_ok()) else { continue };
            let pod = pod.clone();
            if cluster.placer.skip(&pod).is_none() && cluster.control.placer.fits(&pod, node) {
                cluster.control.assume(id, node);
            }
        }
        cluster.read_log(None);
        self.have_changed = true;
        Ok(true)
    }

    pub fn terminate(&mut self, cluster: &mut TimedCluster, id: NodeId, reason: &'static str) {
        let node = cluster.placer.node(id).clone();
        cluster.note(EventType::NodeRemoved, reason, Some(&node.name), described(&node));
        cluster.failed_nodes.remove(&node.name);
        for id in cluster.placer.pods_on(id).to_vec() {
            let pod = cluster.placer.pod(id);
            match is_per_node(pod) && controller_of(&cluster.placer, pod).is_none() {
                // No workload is the less ready for a static pod that goes with its node.
                true => cluster.control.set_ready(id, false, false),
                false => cluster.cease_to_be_ready(id),
            }
        }
        cluster.control.delete_node(id);
        // Nor does a DaemonSet back off for it.
        let heard = cluster.notices.len();
        cluster.read_log(Some(Deletion { kind: EventType::Removed, ..Deletion::eviction("NodeRemoved", None) }));
        cluster.notices.truncate(heard);
        (self.have_changed, self.terminated) = (true, self.terminated + 1);
    }
}

/// `m5.large in zone-a`.
fn described(node: &Node) -> String {
    let zone = node.zone().map(|zone| format!("in {zone}"));
    Vec::from_iter(node.instance_type().map(Text::to_string).into_iter().chain(zone)).join(" ")
}

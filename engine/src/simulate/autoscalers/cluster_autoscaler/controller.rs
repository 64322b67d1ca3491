//! cluster-autoscaler on the clock: its loop, its delays, and what it does to nodes.

use std::sync::Arc;

use arcstr::literal;

use super::drainability::is_expendable;
use super::groups::Groups;
use super::scale_down::{PARALLELISM, ScaleDown, Scene};
use super::scale_up;
use crate::cluster::{Draft, NodeId, PodId};
use crate::error::Result;
use crate::model::{Effect, Taint, Text, names};
use crate::simulate::autoscalers::holds::Rounds;
use crate::simulate::autoscalers::pods::{Sizes, Unschedulable};
use crate::simulate::clock::Time;
use crate::simulate::history::EventType;
use crate::simulate::machines::Machines;
use crate::simulate::retirement::{Progress, Retirement, Terms};
use crate::simulate::timed::TimedCluster;

/// It waits until the oldest pending pod is so old, in case more are coming; longer if one wants a GPU.
const POD_AGE: [Time; 2] = [Time::from_secs(2), Time::from_secs(30)];
/// No node goes for so long after a scale-up, and after a drain has failed.
const DELAY_AFTER_ADD: Time = Time::from_mins(10);
const DELAY_AFTER_FAILURE: Time = Time::from_mins(3);
const CANDIDATE: Text = literal!("DeletionCandidateOfClusterAutoscaler");
const TO_BE_DELETED: Text = literal!("ToBeDeletedByClusterAutoscaler");
const TERMS: Terms = Terms {
    reason: "ScaleDown",
    delay: Time::from_secs(5),
    linger: Time::ZERO,
    patience: Some(Time::from_mins(2)),
    forces: false,
    longest_grace: Some(Time::from_mins(10)),
};

pub struct ClusterAutoscaler {
    groups: Arc<Groups>,
    sizes: Sizes,
    unschedulable: Unschedulable,
    /// Since when some pod has been pending.
    pending_since: Option<Time>,
    up: Rounds,
    down: Rounds,
    scale_down: Option<ScaleDown>,
    /// Between which times a node may start to go.
    removes: std::ops::RangeInclusive<Time>,
    /// Each with whether it had pods to evict.
    retirements: Vec<(Retirement, bool)>,
}

impl ClusterAutoscaler {
    pub fn new(groups: Arc<Groups>, draft: &Draft, removes_until: Time) -> Self {
        let scale_down = (!removes_until.is_zero()).then(|| ScaleDown::new(draft));
        let (sizes, unschedulable, pending_since, up, down, retirements) = Default::default();
        Self {
            groups,
            sizes,
            unschedulable,
            pending_since,
            up,
            down,
            scale_down,
            removes: Time::ZERO..=removes_until,
            retirements,
        }
    }

    pub fn is_deciding(&self) -> bool {
        self.up.is_requested()
    }

    pub fn review(&mut self, cluster: &mut TimedCluster, machines: &mut Machines, may_remove: bool) -> Result<bool> {
        if self.advance_retirements(cluster, machines)? {
            return Ok(true);
        }
        let now = cluster.clock.now;
        if let Some(scale_down) = &mut self.scale_down {
            scale_down.ages.follow(&cluster.placer, now);
            scale_down.changed = if scale_down.nodes.follow(&cluster.placer, now) { now } else { scale_down.changed };
        }
        if self.unschedulable.has_news(&cluster.placer) {
            self.down.request(cluster, if self.scale_down.is_some() { now } else { Time::MAX });
            let pods = self.pending(cluster);
            self.pending_since = self.pending_since.or(Some(now)).filter(|_| !pods.is_empty());
            let wants_gpu =
                pods.iter().any(|id| self.sizes.of(cluster.placer.pod(*id)).request.get(&names::NVIDIA_GPU) > 0);
            self.pending_since
                .into_iter()
                .for_each(|since| self.up.request(cluster, since + POD_AGE[usize::from(wants_gpu)]));
        }
        let unready = cluster.failed_nodes.values().filter(|since| since.is_none()).count();
        let is_healthy = unready <= 3 || unready as f64 <= 0.45 * cluster.placer.node_count() as f64;
        if self.up.starts(now) && is_healthy {
            self.scale_up(cluster, machines)?;
        }
        let may_remove = may_remove && is_healthy && now <= *self.removes.end();
        if may_remove && self.down.starts(now) { self.scale_down(cluster) } else { Ok(false) }
    }

    fn pending(&self, cluster: &TimedCluster) -> Vec<PodId> {
        let mut pods = self.unschedulable.pods(cluster);
        pods.retain(|id| !is_expendable(cluster.placer.pod(*id)));
        pods
    }

    fn scale_up(&mut self, cluster: &mut TimedCluster, machines: &mut Machines) -> Result<()> {
        let pods = self.pending(cluster);
        let pods = self.sizes.movable(&cluster.placer, &pods);
        let best = scale_up::best(&mut cluster.control.placer, &self.groups, machines, pods)?;
        self.pass_over_forecast(cluster);
        if let Some(expansion) = best {
            expansion.templates.into_iter().try_for_each(|it| machines.launch(cluster, it, "ScaleUp").map(drop))?;
            self.unschedulable.note_launch(cluster, &expansion.pods);
            self.up.request(cluster, cluster.clock.now);
            self.pause(cluster.clock.now + DELAY_AFTER_ADD);
        }
        Ok(())
    }

    fn pause(&mut self, until: Time) {
        self.removes = until.max(*self.removes.start())..=*self.removes.end();
    }

    fn pass_over_forecast(&mut self, cluster: &TimedCluster) {
        self.unschedulable.pass_over(&cluster.placer);
        self.scale_down.iter_mut().for_each(|it| it.nodes.pass_over(&cluster.placer));
    }

    fn scene<'a>(
        groups: &'a Groups,
        sizes: &'a mut Sizes,
        cluster: &TimedCluster,
        retirements: &[(Retirement, bool)],
    ) -> Scene<'a> {
        let find = |name: &Text| cluster.placer.find_node(name);
        let mut leaving = Vec::from_iter(retirements.iter().filter_map(|(it, _)| find(&it.node)));
        let mut down = Vec::from_iter(cluster.failed_nodes.keys().filter_map(find));
        leaving.sort_unstable();
        down.sort_unstable();
        Scene { groups, sizes, now: cluster.clock.now, leaving, down }
    }

    fn scale_down(&mut self, cluster: &mut TimedCluster) -> Result<bool> {
        let Some(state) = &mut self.scale_down else { return Ok(false) };
        cluster.control.refresh_budgets();
        let mut scene = Self::scene(&self.groups, &mut self.sizes, cluster, &self.retirements);
        let placer = &mut cluster.control.placer;
        let mut surplus = state.refresh(placer, &mut scene);
        let (mut changed, retry) = state.find_unneeded(placer, &mut scene, &surplus);
        let (mut due, mut next) = state.due(placer, &scene);
        if scene.now < *self.removes.start() && !std::mem::take(&mut due).is_empty() {
            next = *self.removes.start();
        }
        let (mut is_draining, mut going) = (self.retirements.iter().any(|(_, drains)| *drains), Vec::new());
        for id in due {
            if self.retirements.len() + going.len() == PARALLELISM || (is_draining && !state.is_empty(id)) {
                break;
            } else if state.confirm(placer, id, &mut scene, &mut surplus) {
                is_draining |= !state.is_empty(id);
                going.push((id, !state.is_empty(id)));
            } else {
                changed.extend(state.nodes[id].unneeded_since.is_none().then_some(id));
            }
        }
        let changed = Vec::from_iter(changed.into_iter().map(|id| (id, state.nodes[id].unneeded_since.is_some())));
        self.pass_over_forecast(cluster);
        self.down.request(cluster, next.min(retry));
        changed
            .iter()
            .try_for_each(|(id, is_on)| mark(cluster, *id, Taint::new(CANDIDATE, Effect::PreferNoSchedule), *is_on))?;
        for (id, drains) in &going {
            mark(cluster, *id, Taint::new(TO_BE_DELETED, Effect::NoSchedule), true)?;
            self.retirements.push((Retirement::new(cluster, *id, TERMS, Vec::new()), *drains));
        }
        Ok(!(changed.is_empty() && going.is_empty()))
    }

    fn advance_retirements(&mut self, cluster: &mut TimedCluster, machines: &mut Machines) -> Result<bool> {
        let (mut acted, mut abandoned) = (false, Vec::new());
        self.retirements.retain_mut(|(retirement, _)| {
            let progress = retirement.advance(cluster, machines);
            acted |= progress != Progress::Idle;
            abandoned.extend(cluster.placer.find_node(&retirement.node).filter(|_| progress == Progress::GaveUp));
            matches!(progress, Progress::Idle | Progress::Evicted)
        });
        for id in abandoned {
            mark(cluster, id, Taint::new(TO_BE_DELETED, Effect::NoSchedule), false)?;
            mark(cluster, id, Taint::new(CANDIDATE, Effect::PreferNoSchedule), false)?;
            self.scale_down.iter_mut().for_each(|it| it.note_failure(id, cluster.clock.now));
            self.pause(cluster.clock.now + DELAY_AFTER_FAILURE);
        }
        Ok(acted)
    }

    pub fn holds(&mut self, cluster: &mut TimedCluster) -> Vec<(Text, Text)> {
        let Some(state) = &mut self.scale_down else { return Vec::new() };
        state.nodes.follow(&cluster.placer, cluster.clock.now);
        cluster.control.refresh_budgets();
        let mut scene = Self::scene(&self.groups, &mut self.sizes, cluster, &self.retirements);
        let placer = &mut cluster.control.placer;
        let (surplus, nodes) =
            (state.refresh(placer, &mut scene), Vec::from_iter(placer.nodes().map(|(id, it)| (id, it.name.clone()))));
        nodes.into_iter().map(|(id, name)| (name, state.why_it_stays(placer, id, &mut scene, &surplus))).collect()
    }
}

fn mark(cluster: &mut TimedCluster, id: NodeId, taint: Taint, is_on: bool) -> Result<()> {
    cluster.edit_node(id, |node| {
        node.taints.retain(|held| held.key != taint.key);
        node.taints.extend(is_on.then(|| taint.clone()));
        (if is_on { EventType::Tainted } else { EventType::Untainted }, taint.to_string())
    })
}

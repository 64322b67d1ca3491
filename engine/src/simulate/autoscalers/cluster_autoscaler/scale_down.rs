//! Which nodes are unneeded, since when, and which of them may go now.

use arcstr::literal;

use super::drainability::{self, Spent, is_expendable};
use super::groups::Groups;
use crate::cluster::{Draft, NodeId, Snapshot};
use crate::model::{AutoscalerAnnotations as Annotations, Text, names};
use crate::schedule::Placer;
use crate::simulate::autoscalers::forecast::Forecast;
use crate::simulate::autoscalers::holds::Hold;
use crate::simulate::autoscalers::pods::{Ages, Sizes};
use crate::simulate::autoscalers::watch::Watch;
use crate::simulate::clock::Time;

const THRESHOLD: f64 = 0.5;
/// How long a node must be unneeded, and how long if it is not Ready.
const UNNEEDED: [Time; 2] = [Time::from_mins(10), Time::from_mins(20)];
/// Before a node that could not go is tried again.
const RECHECK: Time = Time::from_mins(5);
/// So many nodes go at once, and the moves of so many earlier ones stand while another is tried.
pub const PARALLELISM: usize = 10;
/// The most that one round tries for the first time.
const TRIES_A_ROUND: usize = 20;

pub struct Member {
    group: Option<usize>,
    utilization: f64,
    /// The cpu and memory of the pods that would need another node; `None` if there is no such pod.
    movable: Option<[i64; 2]>,
    pub unneeded_since: Option<Time>,
    /// When it last could not go, and why.
    failure: Option<(Time, Hold)>,
}

pub struct ScaleDown {
    pub nodes: Watch<Member>,
    pub ages: Ages,
    /// When the cluster last changed.
    pub changed: Time,
}

/// One round's view of the cluster.
pub struct Scene<'a> {
    pub groups: &'a Groups,
    pub sizes: &'a mut Sizes,
    pub now: Time,
    /// Both in order of id.
    pub leaving: Vec<NodeId>,
    pub down: Vec<NodeId>,
}

impl Scene<'_> {
    fn is_down(&self, id: NodeId) -> bool {
        self.down.binary_search(&id).is_ok()
    }

    fn is_leaving(&self, id: NodeId) -> bool {
        self.leaving.binary_search(&id).is_ok()
    }
}

impl ScaleDown {
    pub fn new(draft: &Draft) -> Self {
        Self { nodes: Watch::new(draft), ages: Ages::new(draft), changed: Time::ZERO }
    }

    /// Returns how many nodes each group has above its minimum.
    pub fn refresh(&mut self, snapshot: &Snapshot, scene: &mut Scene) -> Vec<usize> {
        self.nodes.refresh(snapshot, |id, earlier, _| {
            let (mut all, mut movable) = ([0; 3], None::<[i64; 2]>);
            for pod in snapshot
                .pods_on(id)
                .iter()
                .map(|id| snapshot.pod(*id))
                .filter(|pod| pod.is_active() && !is_expendable(pod))
            {
                let size = scene.sizes.of(pod);
                let (cpu, memory) = (size.request.cpu, size.request.memory);
                all = [all[0] + cpu, all[1] + memory, all[2] + size.request.get(&names::NVIDIA_GPU)];
                movable = if size.is_per_node {
                    movable
                } else {
                    Some(movable.map_or([cpu, memory], |it| [it[0] + cpu, it[1] + memory]))
                };
            }
            let share = |amount: i64, name: &str| amount as f64 / snapshot.allocatable(id, name).max(1) as f64;
            let utilization = match snapshot.allocatable(id, &names::NVIDIA_GPU) {
                0 => share(all[0], "cpu").max(share(all[1], "memory")),
                _ => share(all[2], &names::NVIDIA_GPU),
            };
            let (unneeded_since, failure) = earlier.map(|it| (it.unneeded_since, it.failure)).unwrap_or_default();
            Member { group: scene.groups.position_of(snapshot.node(id)), utilization, movable, unneeded_since, failure }
        });
        let mut sizes = vec![0_usize; scene.groups.all.len()];
        let staying = snapshot.nodes().filter(|(id, _)| !scene.is_leaving(*id));
        staying.filter_map(|(id, _)| self.nodes[id].group).for_each(|group| sizes[group] += 1);
        sizes.iter().zip(&scene.groups.all).map(|(size, group)| size.saturating_sub(group.min)).collect()
    }

    fn ineligibility(&self, snapshot: &Snapshot, id: NodeId, scene: &Scene, surplus: &[usize]) -> Option<Text> {
        let member = &self.nodes[id];
        Some(match member.group {
            None => literal!("it is in no node group"),
            Some(_) if scene.is_leaving(id) => literal!("its drain has not finished"),
            Some(_) if snapshot.node(id).autoscaler_annotations.has(Annotations::SCALE_DOWN_DISABLED, "true") => {
                literal!("it is annotated cluster-autoscaler.kubernetes.io/scale-down-disabled=true")
            }
            Some(_) if member.utilization > THRESHOLD => literal!("more than 50% of it is requested"),
            Some(group) if surplus[group] == 0 => literal!("its node group is at its minimum"),
            Some(_) => return None,
        })
    }

    /// Returns the nodes that have become unneeded or ceased to be, and when the next is worth trying.
    pub fn find_unneeded(&mut self, placer: &mut Placer, scene: &mut Scene, surplus: &[usize]) -> (Vec<NodeId>, Time) {
        let (mut changed, mut unneeded, mut candidates, mut next) = (Vec::new(), Vec::new(), Vec::new(), Time::MAX);
        // What the nodes that stay would have free, once the pods of all the unneeded ones were on them.
        let mut free = [0_i64; 2];
        for (id, _) in placer.nodes() {
            let is_eligible = self.ineligibility(placer, id, scene, surplus).is_none();
            let member = &mut self.nodes[id];
            changed.extend(member.unneeded_since.take_if(|_| !is_eligible && !scene.is_leaving(id)).map(|_| id));
            let retry = member.failure.as_ref().map_or(Time::ZERO, |(time, hold)| {
                (*time + RECHECK).max(if self.changed > *time { Time::ZERO } else { hold.until })
            });
            match member.unneeded_since {
                _ if !is_eligible => {}
                Some(_) => unneeded.extend(member.movable.map(|_| id)),
                None if retry <= scene.now => {
                    candidates.push((id, [0, 1].map(|at| placer.usage(id).load.free(at).max(0))))
                }
                None => next = next.min(retry),
            }
            let taken = member.unneeded_since.map(|_| member.movable.unwrap_or_default());
            let own = |at: usize| taken.map_or(placer.usage(id).load.free(at).max(0), |taken| -taken[at]);
            free = [0, 1].map(|at| free[at].saturating_add(own(at)));
        }
        if candidates.is_empty() {
            return (changed, next);
        }
        candidates.sort_by_key(|(id, _)| {
            (self.nodes[*id].movable.is_some(), self.nodes[*id].failure.as_ref().map(|(time, _)| *time))
        });
        next = if candidates.len() > TRIES_A_ROUND { scene.now } else { next };
        unneeded.truncate(PARALLELISM);
        let stays = |id| !scene.is_leaving(id) && (self.nodes[id].unneeded_since.is_none() || unneeded.contains(&id));
        let (mut forecast, mut spent) = (Forecast::begin(placer, stays), Spent::new());
        unneeded.into_iter().for_each(|id| _ = self.try_removal(&mut forecast, id, scene, &mut spent));
        for (id, own) in candidates.into_iter().take(TRIES_A_ROUND) {
            let movable = self.nodes[id].movable;
            let left =
                [0, 1].map(|at| free[at].saturating_sub(own[at]).saturating_sub(movable.unwrap_or_default()[at]));
            let result = match left.iter().any(|left| *left < 0) && movable.is_some() {
                true => Err(literal!("the other nodes lack the room for its pods").into()),
                false => self.try_removal(&mut forecast, id, scene, &mut spent),
            };
            let member = &mut self.nodes[id];
            member.failure = result.err().map(|hold| (scene.now, hold));
            match &member.failure {
                Some((_, hold)) => next = next.min(hold.until.max(scene.now + RECHECK)),
                None => {
                    (free, member.unneeded_since) = (left, Some(scene.now));
                    changed.push(id);
                }
            }
        }
        (changed, next)
    }

    /// Those that have been unneeded for long enough, empty ones first, and when the next will have been.
    pub fn due(&self, snapshot: &Snapshot, scene: &Scene) -> (Vec<NodeId>, Time) {
        let (mut due, mut next) = (Vec::new(), Time::MAX);
        for id in snapshot.nodes().map(|(id, _)| id).filter(|id| !scene.is_leaving(*id)) {
            let end = |since: Time| since + UNNEEDED[usize::from(scene.is_down(id))] + Time::from_nanos(1);
            match self.nodes[id].unneeded_since.map(end) {
                Some(end) if end <= scene.now => due.push(id),
                end => next = next.min(end.unwrap_or(Time::MAX)),
            }
        }
        due.sort_by_key(|id| !self.is_empty(*id));
        (due, next)
    }

    pub fn is_empty(&self, id: NodeId) -> bool {
        self.nodes[id].movable.is_none()
    }

    /// Takes a node from its group's surplus if it can still go. If its pods hold it, it is no longer unneeded.
    pub fn confirm(&mut self, placer: &mut Placer, id: NodeId, scene: &mut Scene, surplus: &mut [usize]) -> bool {
        let Some(group) = self.nodes[id].group.filter(|group| surplus[*group] > 0) else { return false };
        if !self.is_empty(id) {
            let mut forecast = Forecast::begin(placer, |id| !scene.is_leaving(id));
            if let Err(hold) = self.try_removal(&mut forecast, id, scene, &mut Spent::new()) {
                (self.nodes[id].unneeded_since, self.nodes[id].failure) = (None, Some((scene.now, hold)));
                return false;
            }
        }
        surplus[group] -= 1;
        true
    }

    pub fn note_failure(&mut self, id: NodeId, now: Time) {
        let hold = literal!("a budget held up its drain for 2 minutes").into();
        (self.nodes[id].unneeded_since, self.nodes[id].failure) = (None, Some((now, hold)));
    }

    pub fn why_it_stays(&self, placer: &mut Placer, id: NodeId, scene: &mut Scene, surplus: &[usize]) -> Text {
        self.ineligibility(placer, id, scene, surplus).unwrap_or_else(|| {
            let mut forecast = Forecast::begin(placer, |id| !scene.is_leaving(id));
            let hold = self.try_removal(&mut forecast, id, scene, &mut Spent::new()).err();
            let hold = hold.or_else(|| self.nodes[id].failure.clone().map(|(_, hold)| hold));
            hold.map_or(literal!("it could go, but the nodes never come to rest"), |hold| hold.why)
        })
    }

    /// If it can go, its moves and its use of budgets stand.
    fn try_removal(
        &self,
        forecast: &mut Forecast,
        id: NodeId,
        scene: &mut Scene,
        spent: &mut Spent,
    ) -> Result<(), Hold> {
        let mut pods = scene.sizes.movable(forecast.placer, forecast.placer.pods_on(id));
        pods.retain(|(id, _)| !is_expendable(forecast.placer.pod(*id)));
        let hold = |(id, _): &_| drainability::hold(forecast.placer, *id, (&self.ages, scene.now), spent);
        pods.iter().find_map(hold).map_or(Ok(()), Err)?;
        if let Err(pod) = forecast.vacate(id, &pods) {
            return Err(arcstr::format!("pod {} would fit on no other node", forecast.placer.pod(pod).key()).into());
        }
        pods.iter().for_each(|(id, _)| drainability::spend(forecast.placer, forecast.placer.pod(*id), spent));
        Ok(())
    }
}

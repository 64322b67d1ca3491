//! Which nodes can go?
//!
//! The emptiest node is drained first, through the Eviction API and the scheduler, and stays if any pod is left over.

use std::sync::Arc;

use arcstr::literal;

use super::survive::{Test, survive};
use super::{last_passing, packing_config};
use crate::cluster::{NodeId, PodId, Snapshot};
use crate::control::{self, Control, Mobility, Status, World, may_evict, mobility};
use crate::error::Result;
use crate::model::{Node, Text};
use crate::runtime::Runtime;

/// Up to this many nodes times pods, each removal is confirmed. Beyond it the list is cut back by bisection.
const CONFIRMED_SINGLY: usize = 400_000;

pub struct Shrinkage {
    pub world: World,
    /// In drain order, each with the number of pods that its drain moves.
    pub remove: Vec<(Arc<Node>, usize)>,
    /// In name order, each with its reason.
    pub keep: Vec<(Text, Text)>,
    /// Whether everything fitted, and survived if that was asked, before anything was removed.
    pub was_sound: bool,
}

struct Shrink<'a> {
    /// As it was given, and once placed.
    given: &'a World,
    placed: World,
    test: Option<&'a Test>,
    packs: bool,
    /// How many pods failed with every node there.
    unplaced: usize,
    runtime: &'a Runtime,
}

pub fn shrink(world: &World, test: Option<&Test>, packs: bool, runtime: &Runtime) -> Result<Shrinkage> {
    let placement = control::place(world.clone(), &Default::default(), runtime)?;
    let unplaced = placement.pods.iter().filter(|record| record.fails).count();
    let shrink = Shrink { given: world, placed: placement.world, test, packs, unplaced, runtime };
    let snapshot = &shrink.placed.snapshot;
    if let Some(why) = shrink.why_not_survived(&shrink.placed)? {
        let keep = snapshot.nodes().map(|(_, node)| (node.name.clone(), why.clone())).collect();
        return Ok(Shrinkage { world: shrink.placed.clone(), remove: Vec::new(), keep, was_sound: false });
    }
    let mut order: Vec<_> = snapshot.nodes().map(|(id, _)| (fullness(snapshot, id), id)).collect();
    order.sort_by(|a, b| a.0.total_cmp(&b.0));
    let is_small = order.len() * snapshot.pod_count() <= CONFIRMED_SINGLY;
    let (mut control, mut remove, mut keep) = (shrink.control(), Vec::new(), Vec::new());
    for (index, (_, id)) in order.iter().enumerate() {
        runtime.progress("draining nodes", index, order.len())?;
        let node = control.placer.node(*id).clone();
        control.start_afresh();
        control.begin();
        let mut verdict = shrink.drain(&mut control, *id)?.map(|moved| remove.push((node.clone(), moved)));
        if verdict.is_ok()
            && is_small
            && let Some(why) = shrink.objection(&remove, &mut control)?
        {
            verdict = Err(why);
            remove.pop();
        }
        if verdict.is_ok() {
            control.commit()
        } else {
            control.rollback()
        }
        keep.extend(verdict.err().map(|why| (node.name.clone(), why)));
    }
    if !is_small && let Some(mut why) = shrink.objection(&remove, &mut control)? {
        let count = last_passing(0, remove.len() - 1, |count| {
            let objection = shrink.objection(&remove[..count], &mut shrink.redo(&remove[..count], test.is_some())?)?;
            Ok(objection.map(|nearer| why = nearer).is_none())
        })?;
        keep.extend(remove.drain(count..).map(|(node, _)| (node.name.clone(), why.clone())));
        control = shrink.redo(&remove, true)?;
    }
    keep.sort_unstable();
    Ok(Shrinkage { world: shrink.world_of(&mut control), remove, keep, was_sound: unplaced == 0 })
}

/// The larger of its shares of cpu and memory that are requested.
fn fullness(snapshot: &Snapshot, node: NodeId) -> f64 {
    let load = &snapshot.usage(node).load;
    (0..2).map(|at| load.requested[at] as f64 / load.allocatable[at].max(1) as f64).fold(0.0, f64::max)
}

impl Shrink<'_> {
    fn control(&self) -> Control {
        let mut control = Control::new(&self.placed, &Runtime { monitor: None, ..self.runtime.clone() });
        control.policy.preempts = false;
        if self.packs {
            control.placer.store(packing_config(&self.placed.snapshot));
        }
        control
    }

    fn world_of(&self, control: &mut Control) -> World {
        let world = control.world();
        if self.packs { world.with_config_of(&self.placed) } else { world }
    }

    /// The cluster after these drains, which have worked before. They are left undone unless the result `is_read`.
    fn redo(&self, nodes: &[(Arc<Node>, usize)], is_read: bool) -> Result<Control> {
        let mut control = self.control();
        for (index, (node, _)) in nodes.iter().enumerate().filter(|_| is_read) {
            self.runtime.progress("confirming", index, nodes.len())?;
            control.start_afresh();
            control.placer.find_node(&node.name).map(|id| self.drain(&mut control, id)).transpose()?;
        }
        Ok(control)
    }

    /// Drains a node and removes it. The answer is how many pods moved, or why it must stay.
    fn drain(&self, control: &mut Control, node: NodeId) -> Result<Result<usize, Text>> {
        let placer = &control.placer;
        // A bare pod that is only planned can be planned elsewhere.
        let is_planned = |id: PodId| {
            let (pod, given) = (placer.pod(id), &self.given.snapshot);
            mobility(pod) == Mobility::Bare
                && given.find_pod(pod.namespace(), &pod.name).is_some_and(|id| given.pod(id).node.is_none())
        };
        let leaves = |id: &PodId| {
            placer.pod(*id).is_active() && matches!(mobility(placer.pod(*id)), Mobility::Movable | Mobility::Bare)
        };
        let mut pods: Vec<_> =
            placer.pods_on(node).iter().copied().filter(leaves).map(|id| (id, is_planned(id))).collect();
        let bare = pods.iter().find(|(id, is_planned)| !is_planned && mobility(placer.pod(*id)) == Mobility::Bare);
        match bare {
            _ if placer.node(node).is_control_plane() => return Ok(Err(literal!("it is a control-plane node"))),
            _ if placer.node_count() == 1 => return Ok(Err(literal!("it is the last node"))),
            Some((id, _)) => {
                return Ok(Err(arcstr::format!("pod {} has no controller, and would be lost", placer.pod(*id).key())));
            }
            None => {}
        }
        if self.packs {
            pods.sort_by_cached_key(|(id, _)| {
                std::cmp::Reverse(crate::model::Request::of(placer.pod(*id).spec()).non_zero)
            });
        }
        let (moved, mut cordoned) = (pods.len(), Node::clone(placer.node(node)));
        cordoned.set_cordon(true);
        control.put_node(Arc::new(cordoned))?;
        while !pods.is_empty() {
            let (before, mut denial) = (pods.len(), None);
            pods.retain(|(id, is_planned)| {
                match may_evict(&control.placer, control.placer.pod(*id)) {
                    _ if *is_planned => control.requeue(*id),
                    Ok(()) => control.delete(*id, Text::new()),
                    Err(why) => {
                        denial = Some(arcstr::format!("pod {}: {why}", control.placer.pod(*id).key()));
                        return true;
                    }
                }
                false
            });
            control.settle()?;
            let placed = control.take_log().iter().filter(|record| record.status == Status::Placed).count();
            if placed < before - pods.len() {
                let (unplaced, placer) = (control.unplaced()?, &control.placer);
                let why = unplaced.first().map(|it| {
                    arcstr::format!(
                        "pod {} would be {}: {}",
                        it.pod(placer).key(),
                        it.status.name(),
                        it.message.as_deref().unwrap_or_default()
                    )
                });
                return Ok(Err(why.unwrap_or(literal!("a pod of it would not be replaced"))));
            }
            if let Some(why) = denial.filter(|_| pods.len() == before) {
                return Ok(Err(why));
            }
        }
        control.remove_node(node).into_iter().for_each(|pod| control.purge(pod, Text::new()));
        Ok(Ok(moved))
    }

    /// What speaks against these removals besides their drains, after which `control` stands.
    fn objection(&self, removed: &[(Arc<Node>, usize)], control: &mut Control) -> Result<Option<Text>> {
        let unconfirmed = if self.packs { None } else { self.why_not_placed(removed)? };
        if unconfirmed.is_some() || self.test.is_none() {
            return Ok(unconfirmed);
        }
        self.why_not_survived(&self.world_of(control))
    }

    /// Places the input afresh without the nodes, and without the pods that were on them.
    fn why_not_placed(&self, removed: &[(Arc<Node>, usize)]) -> Result<Option<Text>> {
        let mut control = Control::new(self.given, &Runtime { monitor: None, ..self.runtime.clone() });
        control.policy.replaces_victims = false;
        for node in removed.iter().filter_map(|(node, _)| self.given.snapshot.find_node(&node.name)) {
            control.remove_node(node).into_iter().for_each(|pod| control.purge(pod, Text::new()));
        }
        control.settle()?;
        let placement = control.into_placement()?;
        let failing: Vec<_> = placement.pods.iter().filter(|record| record.fails).collect();
        let last = failing.last().filter(|_| failing.len() > self.unplaced);
        Ok(last.map(|it| {
            arcstr::format!(
                "placed afresh without it, pod {} would be {}",
                it.pod(&placement.world.snapshot).key(),
                it.status.name()
            )
        }))
    }

    fn why_not_survived(&self, world: &World) -> Result<Option<Text>> {
        let Some(test) = self.test else { return Ok(None) };
        let losses = survive(world, test, self.runtime)?;
        let worst = losses.iter().filter(|loss| !loss.ok).max_by_key(|loss| loss.stranded);
        Ok(worst.map(|loss| {
            arcstr::format!("losing {}={} would strand {} of the pods", test.by, loss.domain, loss.stranded)
        }))
    }
}

//! Changes made to a cluster before a question is asked of it.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::control::{Family, Mobility, World, autoscaler_of, is_top_level, mobility, replicas_of};
use crate::error::{Error, Result};
use crate::model::*;

/// Multiplies the replicas of every workload that has them, and rounds up.
pub fn scale(world: &World, factor: f64) -> Result<World> {
    times(0, factor)?;
    with_replicas(world, |workload| times(replicas_of(&world.snapshot, workload), factor).ok())
}

pub fn times(replicas: u32, factor: f64) -> Result<u32> {
    if !(0.0..f64::INFINITY).contains(&factor) {
        return Err(Error::usage(format!("cannot scale by {factor}: expected a number that is not negative")));
    }
    // A product such as 10 × 1.1 comes out a hair above the whole number that is meant.
    Ok((f64::from(replicas) * factor * (1.0 - 1e-12)).ceil() as u32)
}

/// Gives one workload the replicas that `change` makes of its own.
pub fn scale_one(world: &World, object: &Object, change: impl FnOnce(u32) -> Result<u32>) -> Result<World> {
    match object {
        Object::Workload(it) if is_scalable(world, it) => {
            let replicas = Some(change(replicas_of(&world.snapshot, it))?);
            Ok(world.revise(vec![Workload { replicas, ..Workload::clone(it) }]))
        }
        _ => Err(Error::usage(format!("{} has no replicas of its own to scale", Family::of_object(object)))),
    }
}

fn is_scalable(world: &World, workload: &Workload) -> bool {
    workload.key.kind.has_scale() && is_top_level(&world.snapshot, workload)
}

pub fn scale_to_hpa_max(world: &World) -> Result<World> {
    let mut scaled =
        with_replicas(world, |workload| autoscaler_of(&world.snapshot, workload).map(|it| it.max_replicas))?;
    if world.snapshot.count::<Autoscaler>() == 0 {
        scaled
            .warnings
            .raise("no-autoscalers", "", || "the input has no HorizontalPodAutoscaler, so nothing was scaled".into());
    }
    let acting = world.snapshot.workloads().filter_map(|workload| autoscaler_of(&world.snapshot, workload));
    let acting = BTreeSet::from_iter(acting.map(|it| (&it.namespace, &it.name)));
    if let Some(it) = world.snapshot.all::<Autoscaler>().find(|it| !acting.contains(&(&it.namespace, &it.name))) {
        scaled.warnings.raise("no-autoscalers", "target", || {
            format!("the input lacks {} {}/{}, so it was not scaled", it.target_kind, it.namespace, it.target_name)
        });
    }
    Ok(scaled)
}

fn with_replicas(world: &World, replicas: impl Fn(&Workload) -> Option<u32>) -> Result<World> {
    let top = world.snapshot.workloads().filter(|it| is_scalable(world, it));
    let scaled = top.filter_map(|it| Some(Workload { replicas: Some(replicas(it)?), ..Workload::clone(it) }));
    Ok(world.revise(scaled.collect()))
}

/// Takes every pod that a controller would replace off its node.
pub fn repack(world: &World) -> Result<World> {
    world.edit(|draft| {
        let is_movable = |pod: &Pod| pod.node.is_some() && pod.is_active() && mobility(pod) == Mobility::Movable;
        let movable: Vec<_> = draft.pods().filter(|(_, pod)| is_movable(pod)).map(|(id, _)| id).collect();
        movable.into_iter().for_each(|id| draft.update_pod(id, |pod| (pod.node, pod.status.repacked) = (None, true)));
        Ok(())
    })
}

/// Gives a scheduler's name the default scheduler's profile.
pub fn alias(world: &World, name: &str) -> Result<World> {
    let config = world.snapshot.scheduler_config();
    let default = config.profile_or_first(&names::DEFAULT_SCHEDULER).cloned().unwrap_or_default();
    let others = config.profiles.iter().filter(|profile| profile.scheduler_name != name).cloned();
    let profiles =
        others.chain([Arc::new(Profile { scheduler_name: name.into(), ..Profile::clone(&default) })]).collect();
    world.edit(|draft| draft.put(Object::SchedulerConfig(Arc::new(SchedulerConfig { profiles }))))
}

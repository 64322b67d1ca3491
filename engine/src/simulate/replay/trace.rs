//! Parts a world into the cluster as it stands at the start, and the pods that are still to come.

use std::time::Duration;

use super::stay::{Fate, Stay};
use crate::cluster::Snapshot;
use crate::control::{self, Control, PlaceOptions, PodRecord, Status, World, workload_of};
use crate::error::{Error, Result};
use crate::model::{Key, Lifetime, Object, Pod, Quota};
use crate::runtime::Runtime;

pub struct Trace {
    /// With the pods that have no times on their nodes, and nothing pending.
    pub world: World,
    /// In order of arrival. They are admitted, but no quota is charged for them yet.
    pub stays: Vec<Stay>,
}

impl Trace {
    pub fn of(world: &World, runtime: &Runtime) -> Result<Self> {
        let (untimed, timed) = without_timed(world)?;
        let placed = control::place(untimed, &PlaceOptions::default(), runtime)?;
        let snapshot = &placed.world.snapshot;
        // Those that were refused outright. The others are met again below, as pending pods.
        let refused = placed.pods.iter().filter(|record| record.id().is_none());
        let mut pods: Vec<_> = refused.filter_map(|record| refusal(snapshot, record)).collect();

        // A quota limits what is there at one time, so it must not see the whole trace at once.
        let quotas: Vec<_> = snapshot.all::<Quota>().cloned().collect();
        let unlimited = placed.world.edit(|draft| {
            quotas.iter().for_each(|quota| drop(draft.remove::<Quota>(&Key::new(&quota.namespace, &quota.name))));
            Ok(())
        })?;
        let mut control = Control::new(&unlimited.apply_parts(vec![timed], runtime)?, runtime);
        control.sync()?;
        let refused = control.refused().filter(|record| record.id().is_none());
        pods.extend(refused.filter_map(|record| refusal(&control.placer, record)));

        let world = control.world().edit(|draft| {
            let to_come = draft.pods().filter(|(_, pod)| pod.is_pending() || lifetime(draft, pod).is_some());
            let mut to_come: Vec<_> = to_come.map(|(id, _)| id).collect();
            to_come.sort_by_key(|id| draft.sequence(*id));
            pods.extend(to_come.into_iter().map(|id| Stay::of(draft.remove_pod(id))));
            quotas.into_iter().for_each(|quota| draft.store(quota));
            Ok(())
        })?;
        Ok(Self { stays: in_time(&world.snapshot, pods), world })
    }
}

fn without_timed(world: &World) -> Result<(World, Vec<Object>)> {
    let is_timed = |object: &Object| match object {
        Object::Pod(pod) => pod.status.lifetime.is_some(),
        Object::Workload(workload) => workload.lifetime.is_some(),
        _ => false,
    };
    let timed: Vec<_> = world.objects().filter(is_timed).collect();
    if timed.is_empty() {
        return Err(Error::input("no pod has an arrival or a departure: give a table of pods with those columns"));
    }
    let untimed = world.edit(|draft| {
        for object in &timed {
            match object {
                Object::Pod(pod) => drop(draft.find_pod(pod.namespace(), &pod.name).map(|id| draft.remove_pod(id))),
                Object::Workload(workload) => drop(draft.remove_workload(&workload.key)),
                _ => {}
            }
        }
        Ok(())
    })?;
    Ok((untimed, timed))
}

fn refusal(snapshot: &Snapshot, record: &PodRecord) -> Option<Stay> {
    let fate = match record.status {
        Status::Rejected => Fate::Rejected,
        Status::Skipped => Fate::Skipped,
        _ => return None,
    };
    Some(Stay { fate, message: record.message().cloned(), ..Stay::of(record.pod(snapshot).clone()) })
}

fn lifetime(snapshot: &Snapshot, pod: &Pod) -> Option<Lifetime> {
    pod.status.lifetime.as_deref().or_else(|| workload_of(snapshot, pod)?.lifetime.as_deref()).copied()
}

/// Gives the stays their times. Those that have none arrive with the first that has.
fn in_time(snapshot: &Snapshot, mut stays: Vec<Stay>) -> Vec<Stay> {
    let lifetimes: Vec<_> = stays.iter().map(|stay| lifetime(snapshot, &stay.pod)).collect();
    let first = lifetimes.iter().flatten().map(|lifetime| lifetime.arrival).min().unwrap_or(Duration::ZERO);
    for (stay, lifetime) in stays.iter_mut().zip(lifetimes) {
        (stay.arrival, stay.departure) = lifetime.map_or((first, None), |times| (times.arrival, times.departure));
    }
    stays.sort_by_key(|stay| stay.arrival);
    stays
}

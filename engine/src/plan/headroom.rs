//! How many more copies of some workloads fit?
//!
//! `n` copies of a workload are `n` times its replicas, so its spread and its anti-affinity hold across copies. Only
//! a gang's workloads are copied as such, since each copy is a gang of its own.

use std::sync::Arc;

use super::bisect::last_without_shortfall;
use crate::control::{self, Control, Family, PodRecord, Rollout, WorkloadRecord, World};
use crate::control::{autoscaler_of, ready_replicas, replicas_of};
use crate::error::{Error, Result};
use crate::model::*;
use crate::runtime::Runtime;

pub struct Headroom {
    /// With the copies placed.
    pub world: World,
    pub copies: usize,
    /// Each workload of a copy, with its pods in one.
    pub parts: Vec<(WorkloadKey, u32)>,
    /// The workload that stops the next copy, and why.
    pub limit: (WorkloadKey, Text),
}

pub fn headroom(world: &World, objects: Vec<Object>, runtime: &Runtime) -> Result<Headroom> {
    let placed = control::place(world.clone(), &Default::default(), runtime)?.world;
    let (workloads, others) = split(&placed, objects)?;
    let mut control = Control::new(&placed.apply(others)?, runtime);
    control.policy.preempts = false;
    control.settle()?;
    control.start_afresh();
    let mut parts = Vec::new();
    for workload in workloads {
        parts.push((workload.key.clone(), replicas_of(&control.placer, &workload)));
        // Copies are counted past an autoscaler's maximum.
        let autoscaler = autoscaler_of(&control.placer, &workload).map(|it| Key::new(&it.namespace, &it.name));
        autoscaler.into_iter().for_each(|key| _ = control.placer.remove::<Autoscaler>(&key));
        control.placer.store(Arc::new(Workload { replicas: Some(0), ..workload }));
    }
    parts.retain(|(_, replicas)| *replicas > 0);
    let pods: usize = parts.iter().map(|(_, replicas)| *replicas as usize).sum();
    if pods == 0 {
        return Err(Error::usage("there is nothing to copy: expected pods, or workloads that have replicas"));
    }
    let placer = &control.placer;
    let slots: i64 =
        placer.nodes().map(|(id, _)| placer.usage(id).free("pods").clamp(0, limits::PODS.most as i64)).sum();
    let most = (slots as usize).min((limits::PODS.most - placer.pod_count()).saturating_sub(pods)) / pods;
    let start = Start { world: control.world(), parts: &parts, runtime };
    let (copies, mut fitting) = start.most_copies(most)?;
    let mut world = fitting.control.world();

    // Several workloads may take one more copy on top of these, and still not so many from the start.
    let mut next = if parts.len() == 1 { fitting } else { start.trial() };
    next.scale(copies + 1)?;
    let limit = next.limit()?;
    world.warnings.merge(&next.control.world().warnings);
    Ok(Headroom { world, copies, parts, limit })
}

/// The workloads to copy, under names that are free, and the objects that go with them.
fn split(placed: &World, objects: Vec<Object>) -> Result<(Vec<Workload>, Vec<Object>)> {
    let (mut workloads, mut others) = (Vec::<Workload>::new(), Vec::new());
    for object in objects {
        let mut workload = match object {
            Object::Workload(it) if it.key.kind == WorkloadKind::DaemonSet => {
                return Err(
                    Error::usage("has no replicas to copy; give it with the cluster's own files").in_object(&it.key)
                );
            }
            Object::Workload(it) => Arc::unwrap_or_clone(it),
            Object::Pod(pod) => {
                let template = PodTemplate { owner: None, ..PodTemplate::clone(&pod.template) };
                let mut job = Workload::deployment(pod.name.as_str().into(), 1, Selector::default(), template);
                job.details =
                    WorkloadDetails::Job(Box::new(JobDetails { manual_selector: true, ..JobDetails::default() }));
                job
            }
            other => {
                others.push(other);
                continue;
            }
        };
        workload = control::as_gang(&placed.snapshot, placed.resources(), &workload).unwrap_or(workload);
        (workload.exists, workload.owner) = (false, None);
        if let WorkloadDetails::Job(job) = &workload.details {
            let (width, manual_selector) =
                (workload.replicas.unwrap_or(1).min(job.completions.unwrap_or(u32::MAX)), job.manual_selector);
            (workload.key.kind, workload.replicas) = (WorkloadKind::Job, Some(width));
            workload.details = WorkloadDetails::Job(Box::new(JobDetails { manual_selector, ..JobDetails::default() }));
        }
        while placed.snapshot.workload(&workload.key).is_some() {
            workload.key.name = arcstr::format!("{}-copy", workload.key.name);
        }
        workloads.retain(|earlier| earlier.key != workload.key);
        workloads.push(workload);
    }
    Ok((workloads, others))
}

/// The cluster with the workloads of a copy, scaled to nothing.
struct Start<'a> {
    world: World,
    parts: &'a [(WorkloadKey, u32)],
    runtime: &'a Runtime,
}

impl<'a> Start<'a> {
    /// With a trial that has placed that many.
    fn most_copies(&self, most: usize) -> Result<(usize, Trial<'a>)> {
        let mut latest = self.trial();
        if self.parts.len() == 1 {
            return Ok((latest.add_in_steps(most)?, latest));
        }
        // Several workloads placed one after another, as `place` does it, may pack differently from ones in turns.
        let copies = last_without_shortfall(most, |copies| {
            let mut trial = self.trial();
            let shortfall = trial.scale(copies)?.abs_diff(copies);
            if shortfall == 0 {
                latest = trial;
            }
            Ok(shortfall)
        })?;
        Ok((copies, latest))
    }

    /// Starting again is cheaper than taking back so many pods.
    fn trial(&self) -> Trial<'a> {
        let mut control = Control::new(&self.world, self.runtime);
        control.policy.preempts = false;
        control.start_afresh();
        Trial { control, parts: self.parts }
    }
}

struct Trial<'a> {
    control: Control,
    parts: &'a [(WorkloadKey, u32)],
}

impl Trial<'_> {
    /// For one workload: doubles the step until one fails, and keeps what that one did place.
    fn add_in_steps(&mut self, most: usize) -> Result<usize> {
        let mut copies = 0;
        while copies < most {
            let wanted = most.min(2 * copies + 1);
            self.control.begin();
            let whole = self.scale(wanted)?;
            if whole < wanted {
                self.control.rollback();
                return if whole > copies { self.scale(whole) } else { Ok(copies) };
            }
            self.control.commit();
            copies = wanted;
        }
        Ok(copies)
    }

    /// Returns how many whole copies are then running.
    fn scale(&mut self, copies: usize) -> Result<usize> {
        let mut gangs = Vec::new();
        for (key, replicas) in self.parts {
            let workload = self.control.placer.workload(key).cloned();
            let Some((workload, membership)) =
                workload.and_then(|it| Some((it.clone(), it.template.spec.rules.gang.clone()?)))
            else {
                self.control.scale(key, replicas.saturating_mul(copies as u32))?;
                continue;
            };
            let key_of = |copy: usize| WorkloadKey { name: arcstr::format!("{}-copy-{copy}", key.name), ..key.clone() };
            gangs.push((key, Vec::from_iter((1..=copies).map(key_of))));
            for copy in
                (1..=copies).filter(|copy| self.control.placer.workload(&key_of(*copy)).is_none()).collect::<Vec<_>>()
            {
                let gang = arcstr::format!("copy-{copy}-{}", membership.gang);
                let template =
                    Arc::new(workload.template.in_gang(Membership { gang, ..Membership::clone(&membership) }));
                self.control.placer.store(Arc::new(Workload {
                    key: key_of(copy),
                    template,
                    ..Workload::clone(&workload)
                }));
                self.control.scale(&key_of(copy), *replicas)?;
            }
        }
        self.control.settle()?;
        let placer = &self.control.placer;
        let ready = |key: &WorkloadKey| placer.workload(key).map_or(0, |it| ready_replicas(placer, it));
        let whole = |(key, replicas): &(WorkloadKey, u32)| match gangs.iter().find(|(own, _)| *own == key) {
            Some((_, copies)) => copies.iter().take_while(|copy| ready(copy) == *replicas).count(),
            None => (ready(key) / replicas) as usize,
        };
        Ok(self.parts.iter().map(whole).min().unwrap_or(0))
    }

    /// What has kept the last [`scale`](Self::scale) from running every copy.
    fn limit(&mut self) -> Result<(WorkloadKey, Text)> {
        let (unplaced, placer) = (self.control.unplaced()?, &self.control.placer);
        let part_of = |family: Family| {
            let is_it = |key: &&WorkloadKey| {
                Family::of_workload(key) == family || family.name.starts_with(&format!("{}-copy-", key.name))
            };
            self.parts.iter().map(|(key, _)| key).find(is_it).cloned()
        };
        let by_pod = |it: &PodRecord| Some((part_of(Family::of(placer, it.pod(placer)))?, it.message()?.clone()));
        let by_workload = |it: WorkloadRecord| {
            let is_short = ready_replicas(placer, placer.workload(&it.key)?) < it.desired;
            let why = it.rollout.as_ref().and_then(Rollout::message).cloned();
            let part = is_short.then(|| part_of(Family::of_workload(&it.key)))??;
            Some((part, why.unwrap_or(arcstr::literal!("its controller makes no more pods"))))
        };
        let stop = unplaced.iter().find_map(by_pod);
        let stop = stop.or_else(|| self.control.workload_records(&unplaced).into_iter().find_map(by_workload));
        Ok(stop.unwrap_or_else(|| (self.parts[0].0.clone(), limits::PODS.error().message().into())))
    }
}

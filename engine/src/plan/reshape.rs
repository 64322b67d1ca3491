//! Changes made to a cluster before a question is asked of it.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::control::{Mobility, World, autoscaler_of, is_top_level, mobility, replicas_of};
use crate::error::{Error, Result, Warnings};
use crate::input::table::{Column, Row, Table, TableSource};
use crate::model::*;

/// Multiplies the replicas of every workload that has them, and rounds up.
pub fn scale(world: &World, factor: f64) -> Result<World> {
    if !(0.0..f64::INFINITY).contains(&factor) {
        return Err(Error::usage(format!("cannot scale by {factor}: expected a number that is not negative")));
    }
    // A product such as 10 × 1.1 comes out a hair above the whole number that is meant.
    with_replicas(world, |workload| {
        Some((f64::from(replicas_of(&world.snapshot, workload)) * factor * (1.0 - 1e-12)).ceil() as u32)
    })
}

pub fn scale_to_hpa_max(world: &World) -> Result<World> {
    let mut scaled =
        with_replicas(world, |workload| autoscaler_of(&world.snapshot, &workload.key).map(|it| it.max_replicas))?;
    if world.snapshot.count::<Autoscaler>() == 0 {
        scaled
            .warnings
            .raise("no-autoscalers", "", || "the input has no HorizontalPodAutoscaler, so nothing was scaled".into());
    }
    Ok(scaled)
}

fn with_replicas(world: &World, replicas: impl Fn(&Workload) -> Option<u32>) -> Result<World> {
    let has_replicas =
        |it: &&Arc<Workload>| !matches!(it.details, WorkloadDetails::DaemonSet(_) | WorkloadDetails::Job(_));
    let top = world.snapshot.workloads().filter(|it| has_replicas(it) && is_top_level(&world.snapshot, it));
    let scaled = top.filter_map(|it| Some(Workload { replicas: Some(replicas(it)?), ..Workload::clone(it) }));
    Ok(world.revise(scaled.collect()))
}

/// Overrides requests from a table. A workload rolls them out, and a bare pod takes them where it is.
pub fn with_requests(world: &World, source: &TableSource, namespace: &str) -> Result<World> {
    let table =
        Table::open(source, &["namespace", "workload", "container", "cpu", "memory", "cpu_limit", "memory_limit"])?;
    let columns = RequestColumns {
        workload: table.require("workload")?,
        container: table.column("container"),
        requests: table.resources(),
    };
    if columns.requests.is_empty() {
        table.require("cpu")?;
    }
    let limits = [(names::CPU, "cpu_limit"), (names::MEMORY, "memory_limit")];
    let limits: Vec<_> =
        limits.into_iter().filter_map(|(resource, name)| Some((resource, table.column(name)?))).collect();
    let (snapshot, mut workloads, mut pods) = (&world.snapshot, BTreeMap::new(), BTreeMap::new());
    for row in table.rows() {
        let namespace = Some(row.text(table.column("namespace"))).filter(|it| !it.is_empty()).unwrap_or(namespace);
        let written = row.filled(columns.workload)?;
        let (kind, name) = written.split_once('/').unwrap_or(("", written));
        let kinds = WorkloadKind::ALL.into_iter().filter(|it| kind.is_empty() || it.name().eq_ignore_ascii_case(kind));
        let mut found = kinds
            .filter_map(|kind| snapshot.find_workload(namespace, kind, name))
            .filter(|it| is_top_level(snapshot, it))
            .collect::<Vec<_>>();
        if found.is_empty() {
            let is_meant = |owner: &Owner| kind.is_empty() || owner.kind.eq_ignore_ascii_case(kind);
            let operated = snapshot.children_of::<Workload>(namespace, name).filter(|it| it.operated.is_some());
            found.extend(operated.filter(|it| it.owner.as_deref().is_some_and(is_meant)));
        }
        let template = match (found.first(), found.get(1), snapshot.find_pod(namespace, name)) {
            (Some(_), Some(other), _) => {
                return Err(row.error(
                    columns.workload,
                    format!("several workloads have this name; write it as {:?}/{}", other.key.kind, other.key.name),
                ));
            }
            (Some(it), ..) => &mut workloads.entry(&it.key).or_insert_with(|| Workload::clone(it)).template,
            (.., Some(id)) => pods.entry(id).or_insert_with(|| snapshot.pod(id).template.clone()),
            _ => {
                return Err(row.error(columns.workload, format!("there is no workload or pod {namespace}/{name:.100}")));
            }
        };
        let container = columns.container(row, &mut Arc::make_mut(template).spec)?;
        row.resources(&columns.requests)?
            .iter()
            .for_each(|(name, amount)| container.requests.set(name.clone(), amount));
        row.resources(&limits)?.iter().for_each(|(name, amount)| container.limits.set(name.clone(), amount));
    }
    let mut warnings = Warnings::default();
    table.check(&mut warnings);
    let mut world = world.revise(workloads.into_values().collect()).edit(|draft| {
        pods.into_iter()
            .try_for_each(|(id, template)| draft.put_pod(Pod { template, ..draft.pod(id).clone() }).map(drop))
    })?;
    world.warnings.merge(&warnings);
    Ok(world)
}

struct RequestColumns {
    workload: Column,
    container: Option<Column>,
    requests: Vec<(Text, Column)>,
}

impl RequestColumns {
    /// The one that the row names, which it need not if there is only one.
    fn container<'a>(&self, row: Row, spec: &'a mut PodSpec) -> Result<&'a mut Container> {
        let (name, all) =
            (row.text(self.container), Vec::from_iter(spec.containers.iter().map(|it| it.name.clone())).join(", "));
        let is_meant =
            |it: &&mut Container| if name.is_empty() { it.role == ContainerRole::Regular } else { it.name == name };
        let mut meant = spec.containers_mut().iter_mut().filter(is_meant);
        match (meant.next(), meant.next()) {
            (Some(container), None) => Ok(container),
            _ => Err(row.error(
                self.container.unwrap_or(self.workload),
                format!("expected the name of one of its containers: {all}"),
            )),
        }
    }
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

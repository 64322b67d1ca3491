//! New sizes for containers: from a table, from VerticalPodAutoscalers, or as an audit suggests them.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::cluster::Snapshot;
use crate::control::{Family, World};
use crate::error::{Error, Result, Warnings};
use crate::input::table::{Column, Row, Table, TableSource};
use crate::model::*;

/// Resources that it does not name stay as they are.
pub struct Resize {
    pub family: Family,
    pub container: Text,
    pub requests: ResourceList,
    pub limits: ResourceList,
}

impl Resize {
    /// Says whether the spec has the container.
    pub fn apply(&self, spec: &mut PodSpec) -> bool {
        let Some(container) = spec.containers_mut().iter_mut().find(|it| it.name == self.container) else {
            return false;
        };
        self.requests.iter().for_each(|(name, amount)| container.requests.set(name.clone(), amount));
        self.limits.iter().for_each(|(name, amount)| container.limits.set(name.clone(), amount));
        true
    }
}

/// A workload rolls its sizes out. Pods whose controller the cluster lacks take them where they are.
pub fn resized(world: &World, sizes: &[Resize]) -> Result<World> {
    let (snapshot, mut workloads, mut pods) = (&world.snapshot, BTreeMap::new(), BTreeMap::new());
    let mut warnings = Warnings::default();
    for size @ Resize { family, container, .. } in sizes {
        let Some(workload) = family.workload(snapshot) else {
            for id in family.pods(snapshot) {
                let template = pods.entry(id).or_insert_with(|| snapshot.pod(id).template.clone());
                size.apply(&mut Arc::make_mut(template).spec);
            }
            continue;
        };
        let template = &mut workloads.entry(&workload.key).or_insert_with(|| Workload::clone(workload)).template;
        if !size.apply(&mut Arc::make_mut(template).spec) {
            warnings.raise("unresized-container", container, || {
                format!("the template of {family} has no container {container}: whatever injects it sets its size")
            });
        }
    }
    let mut world = world.revise(workloads.into_values().collect()).edit(|draft| {
        pods.into_iter()
            .try_for_each(|(id, template)| draft.put_pod(Pod { template, ..draft.pod(id).clone() }).map(drop))
    })?;
    world.warnings.merge(&warnings);
    Ok(world)
}

/// The workload's template, and then its pods, which may have more containers.
fn specs<'a>(snapshot: &'a Snapshot, family: &Family) -> impl Iterator<Item = &'a PodSpec> {
    let pods = family.pods(snapshot).into_iter().map(|id| snapshot.pod(id).spec());
    family.workload(snapshot).map(|workload| &workload.template.spec).into_iter().chain(pods)
}

/// Gives each container the requests that its VerticalPodAutoscaler recommends, and moves its limits as that would.
pub fn with_recommendations(world: &World) -> Result<World> {
    let (mut sizes, mut warnings) = (Vec::new(), Warnings::default());
    for it in world.snapshot.all::<VerticalAutoscaler>() {
        let family =
            Family { namespace: it.namespace.clone(), name: it.target_name.clone(), kind: it.target_kind.clone() };
        let size = |advice: &Recommendation| {
            let mut containers = specs(&world.snapshot, &family).flat_map(|spec| &*spec.containers);
            Some(recommended(&family, containers.find(|it| it.name == advice.container)?, advice))
        };
        let before = sizes.len();
        sizes.extend(it.recommendations.iter().filter_map(size));
        if sizes.len() == before {
            warnings.raise("no-recommendation", &it.name, || {
                format!("the VerticalPodAutoscaler {} recommends nothing for a container of {family}", it.name)
            });
        }
    }
    if world.snapshot.count::<VerticalAutoscaler>() == 0 {
        return Err(Error::usage("the input has no VerticalPodAutoscaler: add `kubectl get vpa -A -o json`"));
    }
    let mut world = resized(world, &sizes)?;
    world.warnings.merge(&warnings);
    Ok(world)
}

fn recommended(family: &Family, container: &Container, advice: &Recommendation) -> Resize {
    let (mut requests, mut limits) = (advice.target.clone(), ResourceList::default());
    for (name, limit) in container.limits.iter() {
        let Some(target) = advice.target.get(name) else { continue };
        if advice.keeps_limits {
            requests.set(name.clone(), target.min(limit));
        } else {
            let request = container.requests.get(name).filter(|it| !it.is_zero()).unwrap_or(limit);
            let ratio = limit.milli() as f64 / request.milli().max(1) as f64;
            limits.set(name.clone(), quantity_of(name, (amount_of(name, target) as f64 * ratio).round() as i64));
        }
    }
    Resize { family: family.clone(), container: container.name.clone(), requests, limits }
}

/// Overrides requests and limits from a table.
pub fn with_requests(world: &World, source: &TableSource, namespace: &str) -> Result<World> {
    let known = ["namespace", "workload", "kind", "container", "cpu", "memory", "cpu_limit", "memory_limit"];
    let table = Table::open(source, &known)?;
    let (workload, container, requests) = (table.require("workload")?, table.column("container"), table.resources());
    if requests.is_empty() {
        table.require("cpu")?;
    }
    let limits = [(names::CPU, "cpu_limit"), (names::MEMORY, "memory_limit")];
    let limits: Vec<_> =
        limits.into_iter().filter_map(|(resource, name)| Some((resource, table.column(name)?))).collect();
    let (snapshot, families) = (&world.snapshot, Family::all(&world.snapshot));
    let size = |row: Row| {
        let namespace = Some(row.text(table.column("namespace"))).filter(|it| !it.is_empty()).unwrap_or(namespace);
        let written = row.filled(workload)?;
        let (kind, name) = written.split_once('/').unwrap_or((row.text(table.column("kind")), written));
        let start = Family { namespace: namespace.into(), name: name.into(), kind: Text::new() };
        let named = families.range(&start..).take_while(|it| it.namespace == namespace && it.name == name);
        let is_meant = |own: &Text| kind.is_empty() || own.eq_ignore_ascii_case(kind);
        let mut found = Vec::from_iter(named.filter(|it| it.kind != "Pod" && is_meant(&it.kind)).cloned());
        if found.is_empty() {
            let operated = snapshot.children_of::<Workload>(namespace, name).filter(|it| it.operated.is_some());
            let own = operated.filter(|it| it.owner.as_ref().is_some_and(|owner| is_meant(&owner.kind)));
            found.extend(own.map(|it| Family::of_workload(&it.key)));
        }
        let family = match (found.first(), found.get(1), snapshot.find_pod(namespace, name)) {
            (Some(_), Some(other), _) => {
                let message = format!("several workloads have this name; write it as {}/{}", other.kind, other.name);
                return Err(row.error(workload, message));
            }
            (Some(family), ..) => family.clone(),
            (.., Some(_)) => Family { kind: "Pod".into(), ..start.clone() },
            _ => return Err(row.error(workload, format!("there is no workload or pod {namespace}/{name:.100}"))),
        };
        let container = container_of(snapshot, &family, row, container, workload)?;
        Ok(Resize { family, container, requests: row.resources(&requests)?, limits: row.resources(&limits)? })
    };
    let (sizes, mut lines) = (table.rows().map(size).collect::<Result<Vec<_>>>()?, BTreeMap::new());
    let mut world = resized(world, &sizes)?;
    if sizes.is_empty() {
        world.warnings.raise("no-effect", table.name(), || format!("{} has no rows", table.name()));
    }
    for (row, size) in table.rows().zip(&sizes) {
        let stated = size.requests.names().map(|it| (it, false)).chain(size.limits.names().map(|it| (it, true)));
        let overridden =
            stated.clone().filter_map(|it| lines.insert((&size.family, &size.container, it), row.line())).max();
        let why = overridden.map(|line| format!("it overrides row {line}, which is for the same container"));
        if let Some(why) = why.or_else(|| (stated.count() == 0).then(|| "it has no size, and changes nothing".into())) {
            world.warnings.raise("no-effect", table.name(), || row.error(workload, why).to_string());
        }
    }
    table.check(&mut world.warnings);
    Ok(world)
}

/// The one that the row names, which it need not if there is only one.
fn container_of(snapshot: &Snapshot, family: &Family, row: Row, column: Option<Column>, key: Column) -> Result<Text> {
    let (name, own) = (row.text(column), specs(snapshot, family).next().map_or(&[][..], |spec| &spec.containers));
    let found = if name.is_empty() {
        let mut regular = own.iter().filter(|it| it.role == ContainerRole::Regular);
        regular.next().filter(|_| regular.next().is_none())
    } else {
        specs(snapshot, family).flat_map(|spec| &*spec.containers).find(|it| it.name == name)
    };
    found.map(|it| it.name.clone()).ok_or_else(|| {
        let all = Vec::from_iter(own.iter().map(|it| it.name.as_str())).join(", ");
        row.error(column.unwrap_or(key), format!("expected the name of one of its containers: {all}"))
    })
}

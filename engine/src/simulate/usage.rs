//! The usage table: what pods and nodes really use, as opposed to what they request.

use std::collections::BTreeMap;

use ahash::AHashMap;

use super::clock::Time;
use super::kind::workload_in;
use crate::cluster::{PodId, Snapshot};
use crate::control::{Family, owner_of};
use crate::error::{Error, Result, Warnings};
use crate::input::table::{Seconds, Table, TableSource};
use crate::input::usage::{Series, Subject};
use crate::model::{Container, ContainerRole, Pod, Quantity, Text, WorkloadKind, amount_of};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Resource {
    Memory,
    Disk,
    Inodes,
    Pids,
    /// It causes no eviction, and is read for suggested sizes.
    Cpu,
}

impl Resource {
    const ALL: [Self; 5] = [Self::Memory, Self::Disk, Self::Inodes, Self::Pids, Self::Cpu];

    pub fn name(self) -> &'static str {
        ["memory", "ephemeral-storage", "inodes", "pids", "cpu"][self as usize]
    }
}

/// Those that a [`Series`] can be of, in its order.
const SIZED: [Resource; 2] = [Resource::Cpu, Resource::Memory];

/// By [`Resource`], in the scheduler's units.
type Values = [Option<i64>; 5];

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum User {
    /// The system's own use.
    Node(Text),
    Pod(Text, Text),
    Workload(Text, Text),
}

impl User {
    /// A pod or a workload that has none gets a warning.
    pub fn pods(&self, snapshot: &Snapshot, warnings: &mut Warnings) -> Vec<PodId> {
        let (namespace, name, pods) = match self {
            Self::Node(_) => return Vec::new(),
            Self::Pod(namespace, name) => (namespace, name, Vec::from_iter(snapshot.find_pod(namespace, name))),
            Self::Workload(namespace, name) => {
                let family =
                    |kind: WorkloadKind| Family { namespace: namespace.clone(), name: name.clone(), kind: kind.name() };
                (namespace, name, WorkloadKind::ALL.into_iter().flat_map(|kind| family(kind).pods(snapshot)).collect())
            }
        };
        if pods.is_empty() {
            warnings.raise("unmatched-usage", name, || {
                format!("the usage table names {namespace}/{name}, which has no pod then")
            });
        }
        pods
    }
}

/// One row.
#[derive(Clone)]
pub struct Reading {
    time: Time,
    pub user: User,
    container: Option<Text>,
    amounts: Values,
    line: u64,
}

pub struct Usage {
    file: String,
    readings: Vec<Reading>,
}

impl Usage {
    pub const COLUMNS: [&str; 11] = [
        "time",
        "namespace",
        "pod",
        "workload",
        "container",
        "node",
        "memory",
        "ephemeral-storage",
        "inodes",
        "pids",
        "cpu",
    ];

    pub fn read(source: &TableSource, namespace: &str, warnings: &mut Warnings) -> Result<Self> {
        Self::of_table(&Table::open(source, &Self::COLUMNS)?, namespace, warnings)
    }

    pub fn of_table(table: &Table, namespace: &str, warnings: &mut Warnings) -> Result<Self> {
        let [time, space, pod, workload, container, node] =
            [0, 1, 2, 3, 4, 5].map(|at| table.column(Self::COLUMNS[at]));
        let key = pod.or(workload).or(node).map_or_else(|| table.require("pod"), Ok)?;
        let columns = Resource::ALL.map(|resource| table.column(resource.name()));
        columns.iter().flatten().next().copied().map_or_else(|| table.require("memory"), Ok)?;
        let mut readings = Vec::new();
        for row in table.rows() {
            let namespace = row.get(space)?.unwrap_or_else(|| namespace.into());
            let user = match (row.get(pod)?, row.get::<Text>(workload)?, row.get(node)?) {
                (Some(pod), ..) => User::Pod(namespace, pod),
                (_, Some(workload), _) => {
                    let (own, name) = workload_in(&workload);
                    User::Workload(
                        own.filter(|_| row.text(space).is_empty()).map_or(namespace, Text::from),
                        name.into(),
                    )
                }
                (.., Some(node)) => User::Node(node),
                _ => return Err(row.error(key, "the row names no pod, workload or node")),
            };
            let mut amounts = Values::default();
            for (resource, column) in Resource::ALL.into_iter().zip(columns) {
                amounts[resource as usize] =
                    row.get::<Quantity>(column)?.map(|amount| amount_of(resource.name(), amount));
            }
            let time = row.get(time)?.map_or(Time::ZERO, Seconds::duration);
            readings.push(Reading { time, user, container: row.get(container)?, amounts, line: row.line() });
        }
        if readings.is_empty() {
            return Err(Error::input("the usage table has no rows").in_file(table.name()));
        }
        table.check(warnings);
        Ok(Self { file: table.name().to_owned(), readings })
    }

    pub fn check_nodes(&self, exists: impl Fn(&Text) -> bool) -> Result<()> {
        self.readings.iter().try_for_each(|reading| match &reading.user {
            User::Node(name) if !exists(name) => Err(Error::input(format!("there is no node {name}"))
                .in_file(&self.file)
                .at_line(reading.line)
                .in_field("node")),
            _ => Ok(()),
        })
    }

    /// Dates count from the first of them.
    pub fn by_time(self) -> BTreeMap<Time, Vec<Reading>> {
        let first = self.readings.iter().map(|it| it.time).filter(|time| *time > Seconds::EARLIEST_DATE).min();
        let mut batches = BTreeMap::<_, Vec<_>>::new();
        for reading in self.readings {
            let time = first.and_then(|first| reading.time.checked_sub(first)).unwrap_or(reading.time);
            batches.entry(time).or_default().push(reading);
        }
        batches
    }

    /// The cpu and memory of its pods and workloads.
    pub fn series(&self) -> Vec<Series> {
        let (mut series, mut positions) = (Vec::new(), AHashMap::new());
        for Reading { user, container, amounts, .. } in &self.readings {
            let (namespace, name, subject) = match user {
                User::Pod(namespace, name) => (namespace, name, Subject::Pod),
                User::Workload(namespace, name) => (namespace, name, Subject::Workload),
                User::Node(_) => continue,
            };
            for (resource, amount) in (0..2).filter_map(|at| Some((at, amounts[SIZED[at] as usize]?))) {
                let position = *positions.entry((user, container, resource)).or_insert_with(|| {
                    let (namespace, name, container) = (namespace.clone(), name.clone(), container.clone());
                    series.push(Series { namespace, name, subject, container, resource, amounts: Vec::new() });
                    series.len() - 1
                });
                series[position].amounts.push(amount);
            }
        }
        series
    }
}

/// The value that holds for each user, as a whole or by container.
#[derive(Default)]
pub struct Meters(AHashMap<User, Vec<(Option<Text>, Values)>>);

impl Meters {
    /// The most that each pod and workload was seen to use.
    pub fn of_peaks(series: &[Series]) -> Self {
        let mut meters = Self::default();
        for it in series.iter().filter(|it| it.subject != Subject::Recommended) {
            let user = if it.subject == Subject::Pod { User::Pod } else { User::Workload };
            let (user, mut amounts) = (user(it.namespace.clone(), it.name.clone()), Values::default());
            amounts[SIZED[it.resource] as usize] = it.amounts.iter().copied().max();
            let peak = Reading { time: Time::ZERO, user, container: it.container.clone(), amounts, line: 0 };
            meters.merge(&peak, Option::max);
        }
        meters
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn set(&mut self, reading: &Reading) {
        self.merge(reading, |held, new| new.or(held));
    }

    fn merge(&mut self, reading: &Reading, combine: impl Fn(Option<i64>, Option<i64>) -> Option<i64>) {
        let parts = self.0.entry(reading.user.clone()).or_default();
        match parts.iter_mut().find(|(container, _)| *container == reading.container) {
            Some((_, held)) => held.iter_mut().zip(reading.amounts).for_each(|(held, new)| *held = combine(*held, new)),
            None => parts.push((reading.container.clone(), reading.amounts)),
        }
    }

    pub fn of_node(&self, name: &Text, resource: Resource) -> Option<i64> {
        self.0.get(&User::Node(name.clone()))?.iter().find_map(|(_, amounts)| amounts[resource as usize])
    }

    /// A pod's own rows come before its workload's.
    pub fn of_pod<'a>(&'a self, snapshot: &Snapshot, pod: &'a Pod) -> Meter<'a> {
        let own = User::Pod(pod.namespace().clone(), pod.name.as_str().into());
        let shared = owner_of(snapshot, pod).map(|owner| User::Workload(pod.namespace().clone(), owner.name.clone()));
        let rows = |user: Option<User>| user.and_then(|user| self.0.get(&user)).map_or(&[][..], Vec::as_slice);
        Meter { pod, parts: [Some(own), shared].map(rows) }
    }
}

/// What one pod uses.
#[derive(Clone, Copy)]
pub struct Meter<'a> {
    pub pod: &'a Pod,
    parts: [&'a [(Option<Text>, Values)]; 2],
}

impl<'a> Meter<'a> {
    pub fn is_listed(self) -> bool {
        self.parts.iter().any(|parts| !parts.is_empty())
    }

    pub fn containers(self) -> impl Iterator<Item = &'a Container> + Clone {
        self.pod.spec().containers.iter().filter(|container| container.role != ContainerRole::Init)
    }

    /// A value for the whole pod is its container's too, if it has only one.
    pub fn of_container(self, container: &Container, resource: Resource) -> Option<i64> {
        let is_alone = self.containers().nth(1).is_none();
        let is_its = |name: &Option<Text>| name.as_ref().map_or(is_alone, |name| *name == container.name);
        self.parts
            .into_iter()
            .flatten()
            .filter(|(name, _)| is_its(name))
            .find_map(|(_, amounts)| amounts[resource as usize])
    }

    /// Whatever is not listed uses its request.
    pub fn total(self, resource: Resource) -> i64 {
        let mut rows = self.parts.into_iter().flatten().filter(|(_, amounts)| amounts[resource as usize].is_some());
        let each = |it: &Container| self.of_container(it, resource).unwrap_or(it.requests.amount(resource.name()));
        match rows.next() {
            None => self.request(resource),
            Some((None, amounts)) => amounts[resource as usize].unwrap_or(0),
            Some(_) => self.containers().map(each).fold(0, i64::saturating_add),
        }
    }

    /// As the kubelet counts it, which adds overhead only to a request that is not zero.
    pub fn request(self, resource: Resource) -> i64 {
        let (spec, name) = (self.pod.spec(), resource.name());
        let own =
            spec.rules.pod_requests.get(name).or_else(|| spec.aggregate(|container| container.requests.get(name)));
        own.filter(|amount| !amount.is_zero())
            .map_or(0, |amount| amount_of(name, amount).saturating_add(spec.rules.overhead.amount(name)))
    }
}

//! The columns that every table of pods has.

use std::sync::Arc;

use super::table::{Shared, TableBuilder};
use super::{Table, cores};
use crate::admission::{self, Qos};
use crate::cluster::{Glance, Snapshot};
use crate::control::owner_of;
use crate::model::{Pod, Request, Text};

const OF_TEMPLATE: [&str; 8] =
    ["namespace", "workload", "workload_kind", "priority", "qos", "cpu", "memory", "other_requests"];

/// Pods by position, in a result that holds them some way of its own.
pub(super) trait PodList: Shared {
    fn snapshot(&self) -> &Snapshot;
    fn len(&self) -> usize;
    fn pod(&self, index: usize) -> &Pod;

    fn glance(&self, index: usize) -> Glance<'_> {
        Glance::of(self.pod(index))
    }

    /// The caller's own columns that are the same for a pod as for the one before, if it [follows](Self::follows) that.
    const STEADY: &[&str] = &[];

    fn follows(&self, _index: usize) -> bool {
        true
    }
}

/// A pod's position, and that of its run of replicas.
pub(super) struct ListedPod {
    index: u32,
    run: u32,
}

/// What is worked out once for a run of replicas.
struct Run {
    priority: i32,
    qos: Qos,
    cpu: i64,
    memory: i64,
    rest: Option<Arc<Rest>>,
}

/// Held apart, because a million pods that differ only in size have none of it or share it.
#[derive(Default, PartialEq)]
struct Rest {
    /// The kind and name of the topmost controller.
    workload: Option<(Text, Text)>,
    other_requests: Vec<(Text, i64)>,
}

impl ListedPod {
    pub fn index(&self) -> usize {
        self.index as usize
    }

    fn of<'a>(&self, runs: &'a [Run]) -> &'a Run {
        &runs[self.run as usize]
    }
}

impl Run {
    fn new(snapshot: &Snapshot, pod: &Pod, previous: Option<&Self>) -> Self {
        let request = Request::of(pod.spec());
        let workload = owner_of(snapshot, pod).map(|owner| (owner.kind.clone(), owner.name.clone()));
        let rest = Rest { workload, other_requests: request.others.to_vec() };
        let shared = previous.and_then(|row| row.rest.clone()).filter(|held| **held == rest);
        Self {
            priority: pod.priority(),
            qos: admission::qos(pod.spec()),
            cpu: request.cpu,
            memory: request.memory,
            rest: shared.or_else(|| (rest != Rest::default()).then(|| Arc::new(rest))),
        }
    }

    fn workload(&self) -> Option<&(Text, Text)> {
        self.rest.as_ref()?.workload.as_ref()
    }
}

/// Which pod it is, then the caller's own `outcome` columns, then what the pod asks for.
pub(super) fn table<L: PodList>(
    list: &Arc<L>,
    outcome: impl FnOnce(TableBuilder<ListedPod>) -> TableBuilder<ListedPod>,
) -> Table {
    columns(list, outcome).finish()
}

pub(super) fn columns<L: PodList>(
    list: &Arc<L>,
    outcome: impl FnOnce(TableBuilder<ListedPod>) -> TableBuilder<ListedPod>,
) -> TableBuilder<ListedPod> {
    let (rows, runs) = rows(&**list);
    let runs = Arc::new(runs);
    let [priorities, cpus, memories, others] = [(); 4].map(|()| runs.clone());
    let named = Table::of(rows)
        .text_in("namespace", list.clone(), |list, row| Some(list.glance(row.index()).like.namespace()))
        .made_in("name", list.clone(), |list, row| list.glance(row.index()).name())
        .text_in("workload", runs.clone(), |runs, row| Some(&row.of(runs).workload()?.1));
    outcome(named)
        .text_in("workload_kind", runs.clone(), |runs, row| Some(&row.of(runs).workload()?.0))
        .integer("priority", move |row| row.of(&priorities).priority)
        .text_in("qos", runs, |runs, row| Some(row.of(runs).qos.name()))
        .float("cpu", move |row| cores(row.of(&cpus).cpu))
        .integer("memory", move |row| row.of(&memories).memory)
        .map("other_requests", move |row| {
            let others = row.of(&others).rest.as_ref().map_or(&[][..], |rest| &rest.other_requests);
            others.iter().map(|(name, amount)| (name.to_string().into(), *amount)).collect()
        })
        .in_runs(|row| row.run, &[&OF_TEMPLATE, L::STEADY].concat())
}

fn rows(list: &impl PodList) -> (Vec<ListedPod>, Vec<Run>) {
    // Growing it would copy it, and what is reserved and never written costs nothing.
    let (mut runs, mut template) = (Vec::with_capacity(list.len()), None);
    let row = |index| {
        let pod = list.glance(index).like;
        if template.replace(Arc::as_ptr(&pod.template)) != template || !list.follows(index) {
            runs.push(Run::new(list.snapshot(), pod, runs.last()));
        }
        ListedPod { index: index as u32, run: runs.len() as u32 - 1 }
    };
    let rows = (0..list.len()).map(row).collect();
    runs.shrink_to_fit();
    (rows, runs)
}

//! The columns that every table of pods has.

use std::sync::Arc;

use super::table::{Shared, TableBuilder};
use super::{Table, cores};
use crate::admission::{self, Qos};
use crate::cluster::Snapshot;
use crate::control::owner_of;
use crate::model::{Pod, Request, Text};

/// Pods by position, in a result that holds them some way of its own.
pub(super) trait PodList: Shared {
    fn snapshot(&self) -> &Snapshot;
    fn len(&self) -> usize;
    fn pod(&self, index: usize) -> &Pod;
}

/// A pod's position, and what is worked out once for a run of replicas.
#[derive(Clone)]
pub(super) struct ListedPod {
    index: u32,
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

    fn new(snapshot: &Snapshot, pod: &Pod, previous: Option<&Self>) -> Self {
        let request = Request::of(pod.spec());
        let workload = owner_of(snapshot, pod).map(|owner| (owner.kind.clone(), owner.name.clone()));
        let rest = Rest { workload, other_requests: request.others.to_vec() };
        let shared = previous.and_then(|row| row.rest.clone()).filter(|held| **held == rest);
        Self {
            index: 0,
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
    let named = Table::of(rows(&**list))
        .text_in("namespace", list.clone(), |list, row| Some(list.pod(row.index()).namespace()))
        .text_in("name", list.clone(), |list, row| Some(&list.pod(row.index()).name))
        .optional_text("workload", |row| Some(&row.workload()?.1));
    outcome(named)
        .optional_text("workload_kind", |row| Some(&row.workload()?.0))
        .integer("priority", |row| row.priority)
        .text("qos", |row| row.qos.name())
        .float("cpu", |row| cores(row.cpu))
        .integer("memory", |row| row.memory)
        .map("other_requests", |row| {
            let others = row.rest.iter().flat_map(|rest| &rest.other_requests);
            others.map(|(name, amount)| (name.as_str().into(), *amount)).collect()
        })
        .finish()
}

fn rows(list: &impl PodList) -> Vec<ListedPod> {
    let mut rows: Vec<ListedPod> = Vec::with_capacity(list.len());
    for index in 0..list.len() {
        let pod = list.pod(index);
        let row = match rows.last() {
            Some(last) if Arc::ptr_eq(&list.pod(index - 1).template, &pod.template) => last.clone(),
            last => ListedPod::new(list.snapshot(), pod, last),
        };
        rows.push(ListedPod { index: index as u32, ..row });
    }
    rows
}

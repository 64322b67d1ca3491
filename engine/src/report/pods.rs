//! The columns that every table of pods has.

use std::sync::Arc;

use super::table::{Sendable, TableBuilder};
use super::{Table, cores};
use crate::admission;
use crate::cluster::{Glance, Snapshot};
use crate::control::owner_of;
use crate::model::{Owner, Pod, Request};

const OF_TEMPLATE: [&str; 8] =
    ["namespace", "workload", "workload_kind", "priority", "qos", "cpu", "memory", "other_requests"];

/// Pods by position, in a result that holds them some way of its own.
pub(super) trait PodList: Sendable {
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

/// A pod's position.
pub(super) struct ListedPod(u32);

impl ListedPod {
    pub fn index(&self) -> usize {
        self.0 as usize
    }

    /// The pod, or one of its template.
    #[inline]
    fn like<'a>(&self, list: &'a Arc<impl PodList>) -> &'a Pod {
        list.glance(self.index()).like
    }

    fn workload<'a>(&self, list: &'a Arc<impl PodList>) -> Option<&'a Owner> {
        owner_of(list.snapshot(), self.like(list))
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
    let [priorities, cpus, memories, others, runs] = [(); 5].map(|()| list.clone());
    let request = |list: &Arc<L>, row: &ListedPod| Request::of(row.like(list).spec());
    let follows = move |index: usize| {
        Arc::ptr_eq(runs.glance(index - 1).template(), runs.glance(index).template()) && runs.follows(index)
    };
    let named = Table::of(Vec::from_iter((0..list.len() as u32).map(ListedPod)))
        .text_in("namespace", list.clone(), |list, row| Some(row.like(list).namespace()))
        .made_in("name", list.clone(), |list, row| list.glance(row.index()).name())
        .text_in("workload", list.clone(), |list, row| Some(&row.workload(list)?.name));
    outcome(named)
        .text_in("workload_kind", list.clone(), |list, row| Some(&row.workload(list)?.kind))
        .integer("priority", move |row| row.like(&priorities).priority())
        .text_in("qos", list.clone(), |list, row| Some(admission::qos(row.like(list).spec()).name()))
        .float("cpu", move |row| cores(request(&cpus, row).cpu))
        .integer("memory", move |row| request(&memories, row).memory)
        .map("other_requests", move |row| {
            request(&others, row).others.iter().map(|(name, amount)| (name.to_string().into(), *amount)).collect()
        })
        .in_runs(follows, &[&OF_TEMPLATE, L::STEADY].concat())
}

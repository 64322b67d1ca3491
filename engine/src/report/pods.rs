//! The columns that every table of pods has.

use std::sync::Arc;

use super::table::{Sendable, TableBuilder};
use super::{Table, cores};
use crate::admission;
use crate::cluster::{Glance, Snapshot};
use crate::control::owner_of;
use crate::model::{Owner, Request};

const OF_TEMPLATE: [&str; 8] =
    ["namespace", "workload", "workload_kind", "priority", "qos", "cpu", "memory", "other_requests"];

/// Pods in a result that holds them some way of its own.
pub(super) trait PodList: Sendable {
    type Row: 'static;

    fn snapshot(&self) -> &Snapshot;
    fn rows(&self) -> &[Self::Row];
    fn glance<'a>(&'a self, row: &'a Self::Row) -> Glance<'a>;

    /// The caller's own columns that are the same for a pod as for the one before, if it [follows](Self::follows) that.
    const STEADY: &[&str] = &[];

    fn follows(_before: &Self::Row, _own: &Self::Row) -> bool {
        true
    }
}

fn workload<'a, L: PodList>(list: &'a Arc<L>, row: &'a L::Row) -> Option<&'a Owner> {
    owner_of(list.snapshot(), list.glance(row).like)
}

/// Which pod it is, then the caller's own `outcome` columns, then what the pod asks for.
pub(super) fn table<L: PodList>(
    list: &Arc<L>,
    outcome: impl FnOnce(TableBuilder<L::Row>) -> TableBuilder<L::Row>,
) -> Table {
    columns(list, outcome).finish()
}

pub(super) fn columns<L: PodList>(
    list: &Arc<L>,
    outcome: impl FnOnce(TableBuilder<L::Row>) -> TableBuilder<L::Row>,
) -> TableBuilder<L::Row> {
    let [priorities, cpus, memories, others, runs] = [(); 5].map(|()| list.clone());
    let request = |list: &Arc<L>, row: &L::Row| Request::of(list.glance(row).like.spec());
    let follows = move |index: usize| {
        let (before, own) = (&runs.rows()[index - 1], &runs.rows()[index]);
        Arc::ptr_eq(runs.glance(before).template(), runs.glance(own).template()) && L::follows(before, own)
    };
    let named = Table::within(list, L::rows)
        .text_in("namespace", list.clone(), |list, row| Some(list.glance(row).like.namespace()))
        .made_in("name", list.clone(), |list, row| list.glance(row).name())
        .text_in("workload", list.clone(), |list, row| Some(&workload(list, row)?.name));
    outcome(named)
        .text_in("workload_kind", list.clone(), |list, row| Some(&workload(list, row)?.kind))
        .integer("priority", move |row| priorities.glance(row).like.priority())
        .text_in("qos", list.clone(), |list, row| Some(admission::qos(list.glance(row).like.spec()).name()))
        .float("cpu", move |row| cores(request(&cpus, row).cpu))
        .integer("memory", move |row| request(&memories, row).memory)
        .map("other_requests", move |row| {
            request(&others, row).others.iter().map(|(name, amount)| (name.to_string().into(), *amount)).collect()
        })
        .in_runs(follows, &[&OF_TEMPLATE, L::STEADY].concat())
}

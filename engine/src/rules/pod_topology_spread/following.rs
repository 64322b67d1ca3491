//! Keeping the counts up to date as pods move and nodes change.

use std::sync::Arc;

use super::constraint::selecting;
use super::eligibility::{is_eligible, keys_required};
use super::{PodTopologySpread, in_force};
use crate::cluster::{Change, NodeChange, Snapshot, View};
use crate::model::{Node, PodTemplate, Service, Workload};
use crate::rules::values::NodeInfo;

impl PodTopologySpread {
    /// Makes such a pod the latest that moved, unless it is of no concern. Says whether any constraint counts it.
    #[inline]
    pub(super) fn turn_to(&mut self, template: &Arc<PodTemplate>, terminating: bool) -> bool {
        if !Arc::ptr_eq(&self.latest.0, template) || self.latest.1 != terminating {
            if self.constraints.is_empty() || template.namespace != self.pod.namespace {
                return false;
            }
            if self.constraints.iter().any(|it| it.selects(template, false, false)) {
                self.lowest_priority = self.lowest_priority.min(template.priority());
            }
            self.latest = (template.clone(), terminating, selecting(&self.constraints, template, terminating));
        }
        !self.latest.2.is_empty()
    }

    /// For a pod of that template.
    #[inline(always)]
    pub(super) fn count_latest(&mut self, view: View, row: usize, sign: i64, changed: &mut Vec<usize>) {
        for at in &self.latest.2 {
            let constraint = &mut self.constraints[*at];
            let topology = constraint.counts.topology(view);
            if let Some(domain) = constraint.add(topology, row, sign).filter(|it| !constraint.counts.is_large(*it)) {
                topology.neighbours(domain, row, changed);
            }
        }
    }

    /// A node that comes or goes has no pods at that moment. Those of one that changes can be counted only at the end.
    pub(super) fn follow_node(&mut self, view: View, change: &NodeChange) {
        let row = view.table.row_stamped(change.id, change.stamp);
        if change.before.is_some() && change.after.is_some() {
            return self.unsettled.push(row);
        }
        for at in 0..self.constraints.len() {
            if let Some(is_eligible) = self.new_eligibility(at, row, change.after.as_deref()) {
                self.constraints[at].set_eligible(view, row, is_eligible);
            }
        }
    }

    /// Whether a row is now eligible under a constraint, if that is a change.
    fn new_eligibility(&self, at: usize, row: usize, node: Option<&Node>) -> Option<bool> {
        let (constraint, specs) = (&self.constraints[at], self.constraints.iter().map(|it| &it.spec));
        let keys = keys_required(&constraint.spec, specs, self.requires_all_keys);
        let is_eligible = node.is_some_and(|node| is_eligible(node, &self.pod, &constraint.spec, keys));
        (constraint.eligible.is_some() && constraint.is_eligible(row) != is_eligible).then_some(is_eligible)
    }

    /// Counts a row's pods in or out, as its node now is.
    #[cold]
    pub(super) fn settle(&mut self, view: View, row: usize, changed: &mut Vec<usize>) {
        for at in (0..self.constraints.len()).filter(|_| view.table.present().has(row)) {
            let Some(is_eligible) = self.new_eligibility(at, row, Some(view.table.node(row))) else { continue };
            let constraint = &mut self.constraints[at];
            let local = NodeInfo::new(view, row).pods().filter(|it| *it.namespace() == self.pod.namespace);
            let count = local.filter(|it| constraint.selects(&it.template, it.status.terminating, true)).count() as i64;
            let topology = constraint.counts.topology(view);
            if is_eligible {
                constraint.set_eligible(view, row, true);
            }
            let domain = (count > 0).then(|| constraint.add(topology, row, if is_eligible { count } else { -count }));
            if !is_eligible {
                constraint.set_eligible(view, row, false);
            }
            changed.extend(
                domain
                    .flatten()
                    .filter(|it| !constraint.counts.is_large(*it))
                    .into_iter()
                    .flat_map(|it| topology.rows_of(it)),
            );
        }
    }

    pub(super) fn keeps_defaults(&self, snapshot: &Snapshot, change: &Change) -> bool {
        let is_owner = |it: &&Workload| self.pod.owner.as_ref().is_some_and(|owner| owner.name == it.key.name);
        let workload = change.object::<Workload>().filter(is_owner).map(|workload| &workload.key.namespace);
        change.object::<Service>().map(|service| &service.namespace).or(workload) != Some(&self.pod.namespace)
            || in_force(snapshot, &self.profile, &self.pod).iter().eq(self.constraints.iter().map(|it| &it.spec))
    }
}

//! Requests, limits and quotas.

use super::{AuditRule, Auditor, NodeResource, Subject};
use crate::admission::{Qos, qos, quota_usage};
use crate::cluster::NodeId;
use crate::model::{Text, names, quantity_of};

const LEAST_RESERVE: f64 = 0.2;
const QUOTA_SPENT: f64 = 0.9;
/// With less than this share of its cpu or memory free, or with no slot for a pod, a node can use nothing else.
const EXHAUSTED: f64 = 0.05;
/// A stranded share that is worth a finding.
const MUCH_STRANDED: f64 = 0.25;

impl NodeResource {
    fn free_share(&self) -> f64 {
        1.0 - self.requested as f64 / self.allocatable.max(1) as f64
    }
}

impl Auditor<'_> {
    pub(super) fn check_quality(&mut self, subject: &Subject) {
        if qos(subject.example.spec()) == Qos::BestEffort {
            self.report(
                AuditRule::BestEffort,
                &subject.family,
                "its pods are BestEffort: they request nothing, and go first under pressure".into(),
            );
        }
    }

    pub(super) fn check_nodes(&mut self) {
        let (snapshot, resources) = (self.snapshot, self.snapshot.resources());
        for (id, node) in snapshot.nodes() {
            let row = |resource: &Text| {
                let (allocatable, requested) = snapshot.usage(id).of(resource);
                NodeResource {
                    node: node.name.clone(),
                    resource: resource.clone(),
                    allocatable,
                    requested,
                    stranded: 0,
                }
            };
            let mut rows: Vec<_> = resources.iter().map(row).collect();
            let subject = ("Node", &Text::new(), &node.name);
            if let Some(low) = rows[..2].iter().find(|row| row.free_share() < LEAST_RESERVE - 1e-9) {
                let free = (100.0 * low.free_share()).max(0.0).floor();
                self.report_on(
                    AuditRule::LowReserve,
                    subject,
                    format!("only {free}% of its {} is in reserve", low.resource),
                );
            }
            let spent = rows[..2]
                .iter()
                .find(|row| row.free_share() < EXHAUSTED)
                .or(rows.get(2).filter(|slots| slots.free_share() <= 0.0));
            if let Some(spent) = spent.map(|row| row.resource.clone()) {
                for row in rows.iter_mut().filter(|row| row.free_share() >= EXHAUSTED && row.resource != names::PODS) {
                    row.stranded = row.allocatable - row.requested;
                    if row.stranded > 0 && row.free_share() >= MUCH_STRANDED && row.resource != names::EPHEMERAL_STORAGE
                    {
                        let amount = quantity_of(&row.resource, row.stranded);
                        self.report_on(
                            AuditRule::StrandedResources,
                            subject,
                            format!("{amount} of its {} is stranded, because its {spent} has run out", row.resource),
                        );
                    }
                }
            }
            self.check_limits(id, subject);
            self.audit.resources.extend(rows.into_iter().filter(|row| row.allocatable > 0 || row.requested > 0));
        }
    }

    fn check_limits(&mut self, node: NodeId, subject: (&str, &Text, &Text)) {
        let limits =
            self.snapshot.pods_on(node).iter().filter_map(|id| self.snapshot.pod(*id).spec().effective_limit("memory"));
        let (total, allocatable) =
            (limits.map(|limit| limit.units() as f64).sum::<f64>(), self.snapshot.allocatable(node, "memory") as f64);
        if total > allocatable && allocatable > 0.0 {
            let share = (100.0 * total / allocatable).ceil();
            self.report_on(
                AuditRule::MemoryOvercommit,
                subject,
                format!("its pods' memory limits are overcommitted, at {share}% of what it has"),
            );
        }
    }

    pub(super) fn check_quotas(&mut self) {
        for line in quota_usage(self.snapshot) {
            if !line.hard.is_zero() && line.used.milli() as f64 >= QUOTA_SPENT * line.hard.milli() as f64 {
                let message = format!("the quota has {} of {} {} used", line.used, line.hard, line.resource);
                self.report_on(AuditRule::QuotaNearlySpent, ("ResourceQuota", &line.namespace, &line.name), message);
            }
        }
    }
}

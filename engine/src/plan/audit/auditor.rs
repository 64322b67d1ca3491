//! What every check looks at, and where it puts what it finds.

use super::{Audit, AuditRule, Finding};
use crate::cluster::{PodId, Snapshot};
use crate::control::Family;
use crate::model::{Pod, Text};
use crate::schedule::Placer;

/// Which findings are wanted. An empty list stands for all.
#[derive(Default)]
pub struct Scope {
    /// Each a name, or a namespace and a name.
    pub workloads: Vec<String>,
    pub rules: Vec<AuditRule>,
}

/// A workload or a bare pod, with its active pods.
pub struct Subject<'a> {
    pub family: Family,
    pub pods: Vec<PodId>,
    /// The newest of them, whose rules stand for all.
    pub example: &'a Pod,
}

pub struct Auditor<'a> {
    pub snapshot: &'a Snapshot,
    pub placer: Placer,
    pub scope: &'a Scope,
    pub audit: Audit,
}

impl Auditor<'_> {
    pub fn wants(&self, rule: AuditRule) -> bool {
        self.scope.rules.is_empty() || self.scope.rules.contains(&rule)
    }

    pub fn report(&mut self, rule: AuditRule, subject: &Family, message: String) {
        if self.wants(rule) {
            self.audit.findings.push(Finding { rule, subject: subject.clone(), message });
        }
    }

    /// Of something that is no workload, and so is left out when only some workloads are asked about.
    pub fn report_on(&mut self, rule: AuditRule, (kind, namespace, name): (&str, &Text, &Text), message: String) {
        if self.scope.workloads.is_empty() {
            self.report(rule, &Family { namespace: namespace.clone(), name: name.clone(), kind: kind.into() }, message);
        }
    }
}

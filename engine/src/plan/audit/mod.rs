//! What is skewed, stranded or risky now?

mod affinity;
mod auditor;
mod autoscaling;
mod findings;
mod resources;
mod rule;
mod sizes;
mod spread;
mod tolerations;

use std::collections::BTreeMap;

pub use auditor::Scope;
use auditor::{Auditor, Subject};
pub use findings::*;
pub use rule::{AuditRule, Severity};
pub use sizes::Sizing;

use crate::cluster::{PodId, Snapshot};
use crate::control::{self, Family, World};
use crate::error::{Error, Result};
use crate::input::usage::Series;
use crate::plan::observed::Observed;
use crate::runtime::Runtime;
use crate::schedule::Placer;

/// Places what is pending, and looks at the result.
pub fn audit(world: &World, scope: &Scope, usage: Option<(&[Series], Sizing)>, runtime: &Runtime) -> Result<Audit> {
    let placed = control::place(world.clone(), &Default::default(), runtime)?.world;
    let snapshot = &placed.snapshot;
    let mut subjects = subjects(snapshot);
    if let Some(name) = scope.workloads.iter().find(|name| !subjects.iter().any(|it| is_called(&it.family, name))) {
        return Err(Error::usage(format!("no workload {name:.200} has pods: expected NAME or NAMESPACE/NAME")));
    }
    subjects.retain(|it| scope.workloads.is_empty() || scope.workloads.iter().any(|name| is_called(&it.family, name)));

    let mut auditor =
        Auditor { snapshot, placer: Placer::new(snapshot.clone(), runtime), scope, audit: Audit::default() };
    let (taints, mut domains) = (tolerations::taints_of(snapshot), affinity::Domains::default());
    for (index, subject) in subjects.iter().enumerate() {
        if index % 256 == 0 {
            runtime.progress("auditing", index, subjects.len())?;
        }
        auditor.check_spread(subject);
        auditor.check_tolerations(subject, &taints);
        auditor.check_affinity(subject, &mut domains);
        auditor.check_quality(subject);
    }
    auditor.check_budgets(&subjects);
    auditor.check_autoscalers(&subjects);
    auditor.check_pools(&world.snapshot);
    auditor.check_nodes();
    auditor.check_quotas();
    let mut world = placed.clone();
    if let Some((series, sizing)) = usage {
        auditor.check_evictions(&subjects, series);
        let observed = Observed::new(series, snapshot, &mut world.warnings);
        let suggestions =
            subjects.iter().flat_map(|it| sizes::suggestions(snapshot, it, &observed, &sizing, &mut world.warnings));
        auditor.audit.suggestions = suggestions.collect();
    }
    let mut audit = auditor.audit;
    audit.findings.sort_by_key(|finding| (std::cmp::Reverse(finding.rule.severity()), finding.rule));
    Ok(Audit { world, ..audit })
}

fn subjects(snapshot: &Snapshot) -> Vec<Subject<'_>> {
    let active: Vec<_> = snapshot.pods().filter(|(_, pod)| pod.is_active()).collect();
    let mut families = BTreeMap::<Family, Vec<PodId>>::new();
    for run in active.chunk_by(|(_, one), (_, next)| {
        one.owner().is_some() && !one.status.mirror && std::sync::Arc::ptr_eq(&one.template, &next.template)
    }) {
        families.entry(Family::of(snapshot, run[0].1)).or_default().extend(run.iter().map(|(id, _)| id));
    }
    let newest = |pods: &[PodId]| {
        *pods
            .iter()
            .max_by_key(|id| (snapshot.pod(**id).status.created.map_or(i64::MAX, |it| it.get()), **id))
            .expect("it has pods")
    };
    families.into_iter().map(|(family, pods)| Subject { family, example: snapshot.pod(newest(&pods)), pods }).collect()
}

/// `written` is the name, after the namespace or the kind if it has a slash.
fn is_called(family: &Family, written: &str) -> bool {
    let (prefix, name) = written.split_once('/').unwrap_or((&family.namespace, written));
    family.name == name && (family.namespace == prefix || family.kind.eq_ignore_ascii_case(prefix))
}

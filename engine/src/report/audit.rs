//! Findings, and the same as metrics.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::Arc;

use super::{Page, Report, Table, counted, grouped, in_units, sizes};
use crate::plan::audit::{Audit, AuditRule, Severity};
use crate::plan::savings::Savings;

/// How many findings of one rule a person is shown.
const SHOWN_OF_A_RULE: usize = 5;

pub(crate) fn report(audit: Audit, savings: Option<Savings>, fail_on: Severity) -> Report {
    let audit = Arc::new(audit);
    let count =
        |severity: Severity| audit.findings.iter().filter(|finding| finding.rule.severity() == severity).count();
    let fails = audit.findings.iter().any(|finding| finding.rule.severity() >= fail_on);
    let report = Report::new(audit.world.clone(), !fails)
        .entry("findings", audit.findings.len())
        .entry("errors", count(Severity::Error))
        .entry("warnings", count(Severity::Warning))
        .entry("infos", count(Severity::Info));
    sizes::with_savings(report, savings.as_ref())
        .with_table("findings", &audit, findings)
        .with_table("skew", &audit, skew)
        .with_table("resources", &audit, resources)
        .with_table("evictions", &audit, evictions)
        .with_table("suggestions", &audit, sizes::suggestions)
        .with_table("sizes", &audit, |it| sizes::sizes(it))
        .with_page(&audit, move |audit, page| write(audit, savings.as_ref(), page))
        .with_metrics(&audit, metrics)
}

fn findings(audit: &Arc<Audit>) -> Table {
    Table::within(audit, |it| &it.findings)
        .text("rule", |finding| finding.rule.name())
        .text("severity", |finding| finding.rule.severity().name())
        .family(|finding| &finding.subject)
        .text("message", |finding| &finding.message)
        .finish()
}

fn skew(audit: &Arc<Audit>) -> Table {
    Table::within(audit, |it| &it.skews)
        .family(|skew| &skew.family)
        .text("topology_key", |skew| &skew.constraint.topology_key)
        .flag("hard", |skew| skew.constraint.hard)
        .integer("max_skew", |skew| skew.constraint.max_skew)
        .integer("skew", |skew| skew.balance.skew)
        .integer("domains", |skew| skew.balance.domains)
        .map("counts", |skew| {
            skew.balance.counts.iter().map(|(domain, count)| (domain.as_str().into(), *count)).collect()
        })
        .finish()
}

fn resources(audit: &Arc<Audit>) -> Table {
    Table::within(audit, |it| &it.resources)
        .text("node", |row| &row.node)
        .text("resource", |row| &row.resource)
        .float("allocatable", |row| in_units(&row.resource, row.allocatable as f64))
        .float("requested", |row| in_units(&row.resource, row.requested as f64))
        .float("stranded", |row| in_units(&row.resource, row.stranded as f64))
        .finish()
}

fn evictions(audit: &Arc<Audit>) -> Table {
    Table::within(audit, |it| &it.exposures)
        .optional_text("node", |row| row.pod.node.as_deref())
        .integer("rank", |row| row.rank)
        .text("namespace", |row| row.pod.namespace())
        .text("name", |row| &row.pod.name)
        .integer("priority", |row| row.pod.priority())
        .integer("usage", |row| row.usage)
        .integer("request", |row| row.request)
        .finish()
}

fn write(audit: &Audit, savings: Option<&Savings>, page: &mut Page) {
    let count =
        |severity: Severity| audit.findings.iter().filter(|finding| finding.rule.severity() == severity).count();
    let told = |severity: Severity| match severity {
        Severity::Info => format!("{} for information", grouped(count(severity))),
        _ => counted(count(severity), severity.name()),
    };
    let counts = Severity::ALL.into_iter().filter(|it| count(*it) > 0).map(told);
    match audit.findings.len() {
        0 => page.line("No findings."),
        all => page.line(format_args!("{}: {}.", counted(all, "finding"), counts.collect::<Vec<_>>().join(", "))),
    }
    sizes::write_totals(audit, savings, page);
    for findings in audit.findings.chunk_by(|one, next| one.rule == next.rule) {
        page.heading(format_args!("{} ({})", findings[0].rule.name(), findings[0].rule.severity().name()));
        findings
            .iter()
            .take(SHOWN_OF_A_RULE)
            .for_each(|it| page.indented(1, format_args!("{}: {}", it.subject, it.message)));
        page.more("findings", findings.len().saturating_sub(SHOWN_OF_A_RULE));
    }
    sizes::write_suggestions(audit, page);
}

fn metrics(audit: &Audit) -> String {
    let mut text = String::new();
    let count = |rule: &AuditRule| audit.findings.iter().filter(|finding| finding.rule == *rule).count() as f64;
    let findings = AuditRule::ALL
        .iter()
        .map(|rule| (vec![("rule", rule.name()), ("severity", rule.severity().name())], count(rule)));
    gauge(&mut text, "podfit_findings", "Findings of each audit rule.", findings);

    let labelled = audit.skews.iter().map(|it| {
        let (family, key) = (&it.family, it.constraint.topology_key.as_str());
        let when = if it.constraint.hard { "DoNotSchedule" } else { "ScheduleAnyway" };
        let owner = [
            ("namespace", family.namespace.as_str()),
            ("workload", family.name.as_str()),
            ("kind", family.kind.as_str()),
        ];
        ([&owner[..], &[("topology_key", key), ("when_unsatisfiable", when)]].concat(), it)
    });
    gauge(
        &mut text,
        "podfit_spread_skew",
        "The skew of a spread constraint now.",
        labelled.clone().map(|(labels, it)| (labels, it.balance.skew as f64)),
    );
    gauge(
        &mut text,
        "podfit_spread_max_skew",
        "The skew that it allows.",
        labelled.map(|(labels, it)| (labels, it.constraint.max_skew.into())),
    );

    let mut totals = BTreeMap::<&str, [f64; 3]>::new();
    for row in &audit.resources {
        let amounts = [row.allocatable, row.allocatable.saturating_sub(row.requested).max(0), row.stranded];
        totals
            .entry(&row.resource)
            .or_default()
            .iter_mut()
            .zip(amounts)
            .for_each(|(total, amount)| *total += amount as f64);
    }
    totals.retain(|_, [allocatable, ..]| *allocatable > 0.0);
    let share = |part: usize| {
        totals.iter().map(move |(resource, totals)| (vec![("resource", *resource)], totals[part] / totals[0]))
    };
    gauge(&mut text, "podfit_headroom_ratio", "The share of a resource that no pod requests.", share(1));
    gauge(
        &mut text,
        "podfit_stranded_ratio",
        "The share that is free on nodes where another resource has run out.",
        share(2),
    );
    text
}

fn gauge<'a>(text: &mut String, name: &str, help: &str, samples: impl Iterator<Item = (Vec<(&'a str, &'a str)>, f64)>) {
    let _ = writeln!(text, "# HELP {name} {help}\n# TYPE {name} gauge");
    for (labels, value) in samples {
        let escaped = |value: &str| {
            value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n").replace(char::is_control, " ")
        };
        let labels: Vec<_> = labels.into_iter().map(|(key, value)| format!("{key}=\"{}\"", escaped(value))).collect();
        let _ = writeln!(text, "{name}{{{}}} {value}", labels.join(","));
    }
}

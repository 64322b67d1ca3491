//! What a reviewer needs to know of a release, the largest change first.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::cost::{hourly, money, with_bills};
use super::page::moved;
use super::table::TableBuilder;
use super::{Page, Report, SHOWN, Table, amount, cores, counted, grouped, percent};
use crate::control::Rollout;
use crate::control::catalog::tidy;
use crate::plan::audit::{Finding, Severity};
use crate::plan::diff::{Diff, Level, Trouble, WorkloadChange};
use crate::plan::survive::Loss;

pub(crate) fn report(diff: Diff, fail_on: Severity) -> Report {
    let diff = Arc::new(diff);
    let troubles = diff.troubles.iter().filter(|it| it.is_new).count();
    let fails = diff.findings.iter().any(|(finding, is_new)| *is_new && finding.rule.severity() >= fail_on);
    let changes = |change| diff.workloads.iter().filter(|it| it.change == change).count();
    let costs = |side: usize| diff.costs.as_ref().map(|costs| &costs[side]);
    let report = Report::new(diff.world.clone(), troubles == 0 && !fails && !diff.is_refused);
    with_bills(report, diff.costs.as_ref().map(|costs| costs.each_ref().map(|it| it.total)))
        .entry("added", changes("Added"))
        .entry("changed", changes("Changed"))
        .entry("deleted", changes("Deleted"))
        .entry("new_troubles", troubles)
        .entry("new_findings", diff.findings.iter().filter(|(_, is_new)| *is_new).count())
        .entry("nodes_before", diff.nodes[0])
        .entry("nodes_after", diff.nodes[1])
        .entry("requested_cost_before", costs(0).map(|it| it.sum(|it| it.requested)))
        .entry("requested_cost_after", costs(1).map(|it| it.sum(|it| it.requested)))
        .with_table("workloads", &diff, workloads)
        .with_table("pools", &diff, pools)
        .with_table("quotas", &diff, quotas)
        .with_table("troubles", &diff, troubles_table)
        .with_table("findings", &diff, findings)
        .with_table("zones", &diff, |it| zones(it))
        .with_page(&diff, write)
}

fn workloads(diff: &Arc<Diff>) -> Table {
    Table::within(diff, |it| &it.workloads)
        .family(|it| &it.family)
        .text("change", |it| it.change)
        .integer("replicas_before", |it| it.before.replicas)
        .integer("replicas_after", |it| it.after.replicas)
        .float("cpu_before", |it| cores(it.before.cpu))
        .float("cpu_after", |it| cores(it.after.cpu))
        .integer("memory_before", |it| it.before.memory)
        .integer("memory_after", |it| it.after.memory)
        .optional_text("rollout", |it| it.rollout.as_ref().map(Rollout::name))
        .float("cost_before", |it| it.costs.map(|[before, _]| tidy(before)))
        .float("cost_after", |it| it.costs.map(|[_, after]| tidy(after)))
        .finish()
}

fn levels(named: TableBuilder<Level>, capacity: [&'static str; 2]) -> Table {
    named
        .text("resource", |it| &it.resource)
        .float("before", |it| it.before)
        .float("peak", |it| it.peak)
        .float("after", |it| it.after)
        .float(capacity[0], |it| it.capacity[0])
        .float(capacity[1], |it| it.capacity[1])
        .finish()
}

fn pools(diff: &Arc<Diff>) -> Table {
    let named =
        Table::within(diff, |it| &it.pools).optional_text("pool", |it| Some(&*it.name).filter(|it| !it.is_empty()));
    levels(named, ["allocatable_before", "allocatable"])
}

fn quotas(diff: &Arc<Diff>) -> Table {
    let named = Table::within(diff, |it| &it.quotas).text("namespace", |it| &it.namespace).text("name", |it| &it.name);
    levels(named, ["hard_before", "hard"])
}

fn troubles_table(diff: &Arc<Diff>) -> Table {
    Table::within(diff, |it| &it.troubles)
        .family(|it| &it.family)
        .text("status", |it| it.status)
        .flag("new", |it| it.is_new)
        .integer("pods_before", |it| it.pods.map(|[before, _]| before))
        .integer("pods_after", |it| it.pods.map(|[_, after]| after))
        .text("message", |it| &it.message)
        .finish()
}

fn findings(diff: &Arc<Diff>) -> Table {
    Table::within(diff, |it| &it.findings)
        .text("change", |(_, is_new)| if *is_new { "New" } else { "Resolved" })
        .text("rule", |(finding, _)| finding.rule.name())
        .text("severity", |(finding, _)| finding.rule.severity().name())
        .family(|(finding, _)| &finding.subject)
        .text("message", |(finding, _)| &finding.message)
        .finish()
}

fn zones(diff: &Diff) -> Table {
    let outcome = |loss: &Option<Loss>| loss.as_ref().map(|it| (it.ok, it.stranded));
    Table::of(diff.zones.iter().map(|(zone, losses)| (zone.clone(), losses.each_ref().map(outcome))).collect())
        .text("zone", |(zone, _)| zone)
        .flag("ok_before", |(_, [before, _])| before.map(|(ok, _)| ok))
        .flag("ok_after", |(_, [_, after])| after.map(|(ok, _)| ok))
        .integer("stranded_before", |(_, [before, _])| before.map(|(_, stranded)| stranded))
        .integer("stranded_after", |(_, [_, after])| after.map(|(_, stranded)| stranded))
        .finish()
}

fn write(diff: &Diff, page: &mut Page) {
    let (new, old) = diff.troubles.split_at(diff.troubles.partition_point(|it| it.is_new));
    let (found, resolved) = diff.findings.split_at(diff.findings.partition_point(|(_, is_new)| *is_new));
    page.line(verdict(diff, new, found.len()));
    if diff.nodes[0] != diff.nodes[1] {
        page.line(format_args!("Nodes go from {} to {}.", grouped(diff.nodes[0]), grouped(diff.nodes[1])));
    }
    if let Some([before, after]) = &diff.costs {
        let [earlier, later] = [before, after].map(|it| money(it.sum(|it| it.requested)));
        let from =
            if before.total == after.total { String::new() } else { format!("{} and then ", money(before.total)) };
        page.line(format_args!(
            "The nodes cost {from}{}. Requests took {earlier} and take {later}.",
            hourly(after.total)
        ));
    }
    page.lines(survival(diff));
    show_troubles(new, page);
    page.gap();
    let header = ["workload", "change", "replicas", "cpu", "memory", "cost an hour", "rollout"];
    page.grid("workloads", header, diff.workloads.iter().map(workload_row));
    show_levels("pools", ["pool", "allocatable"], &diff.pools, page);
    show_levels("quotas", ["quota", "hard"], &diff.quotas, page);
    show_findings("New findings", found, page);
    show_findings("Resolved", resolved, page);
    if let [first, rest @ ..] = old {
        let more = if rest.is_empty() { String::new() } else { format!(" and {} more", grouped(rest.len())) };
        page.gap();
        page.line(format_args!("In trouble already, which fails nothing: {}{more}.", first.family));
    }
}

fn verdict(diff: &Diff, troubles: &[Trouble], findings: usize) -> String {
    let count = |change: &str| diff.workloads.iter().filter(|it| it.change == change).count();
    let changes = ["Changed", "Added", "Deleted"].into_iter().filter(|change| count(change) > 0).enumerate();
    let mut clauses = Vec::from_iter(changes.map(|(index, change)| {
        let number = if index == 0 { counted(count(change), "workload") } else { grouped(count(change)) };
        format!("{number} {}", change.to_lowercase())
    }));
    clauses.extend(clauses.is_empty().then(|| "no workload changed".to_owned()));
    clauses.extend((findings > 0).then(|| counted(findings, "new finding")));
    let answer = if troubles.is_empty() && !diff.is_refused { "It fits" } else { "It does not fit" };
    format!("{answer}: {}.", clauses.join(", "))
}

fn survival(diff: &Diff) -> Option<String> {
    let [before, after] = [0, 1].map(|side| {
        let losses = diff.zones.iter().filter_map(|(zone, losses)| Some((zone, losses[side].as_ref()?)));
        losses.min_by_key(|(_, loss)| (loss.ok, std::cmp::Reverse(loss.stranded)))
    });
    Some(match (before, after?) {
        (Some((_, was)), (_, is)) if was.ok && is.ok => "Any one zone can still be lost.".to_owned(),
        (_, (_, is)) if is.ok => "Any one zone can now be lost.".to_owned(),
        (before, (zone, is)) => {
            let was = before.map(|(_, was)| format!(", where the worst was {} before", grouped(was.stranded)));
            format!("Losing the zone {zone} would strand {}{}.", counted(is.stranded, "pod"), was.unwrap_or_default())
        }
    })
}

fn show_troubles(troubles: &[Trouble], page: &mut Page) {
    // A rollout that stalls on such a pod would only repeat its message.
    let with_pods = BTreeSet::from_iter(troubles.iter().filter(|it| it.pods.is_some()).map(|it| &it.family));
    let troubles =
        Vec::from_iter(troubles.iter().filter(|it| it.status != "Stalled" || !with_pods.contains(&it.family)));
    if !troubles.is_empty() {
        page.heading("New troubles");
    }
    for Trouble { family, status, pods, message, .. } in troubles.iter().take(SHOWN) {
        let what = match *pods {
            None => if *status == "Stalled" { "rollout" } else { "write" }.to_owned(),
            Some([0, after]) => counted(after, "pod"),
            Some([before, after]) => counted(after - before, "more pod"),
        };
        page.indented(1, format_args!("{family}: {what} {status}"));
        page.indented(2, message);
    }
    page.more("troubles", troubles.len().saturating_sub(SHOWN));
}

fn workload_row(it: &WorkloadChange) -> [String; 7] {
    let sides = [it.before, it.after];
    [
        it.family.to_string(),
        it.change.to_owned(),
        moved(sides.map(|size| grouped(size.replicas as usize))),
        moved(sides.map(|size| amount("cpu", size.cpu as f64))),
        moved(sides.map(|size| amount("memory", size.memory as f64))),
        it.costs.map(|costs| moved(costs.map(money))).unwrap_or_default(),
        it.rollout.as_ref().map_or("", Rollout::name).to_owned(),
    ]
}

fn show_levels(table: &str, [name, capacity]: [&str; 2], levels: &[Level], page: &mut Page) {
    let row = |it: &Level| {
        // A quota's line is such as `requests.cpu`.
        let resource = it.resource.rsplit('.').next().unwrap_or_default();
        let show = |number: f64| amount(resource, if resource == "cpu" { (number * 1000.0).round() } else { number });
        let name = match (it.namespace.as_str(), it.name.as_str()) {
            ("", "") => "(none)".to_owned(),
            ("", pool) => pool.to_owned(),
            (namespace, quota) => format!("{namespace}/{quota}"),
        };
        let [before, peak, after] = [it.before, it.peak, it.after].map(show);
        [
            name,
            it.resource.to_string(),
            before,
            peak,
            after,
            moved(it.capacity.map(show)),
            percent(it.after, it.capacity[1]),
        ]
    };
    let is_told =
        |it: &&Level| it.moves() && (table == "quotas" || it.resource != "pods" || 2.0 * it.peak > it.capacity[1]);
    page.gap();
    let header = [name, "resource", "before", "peak", "after", capacity, "full"];
    page.grid(table, header, Vec::from_iter(levels.iter().filter(is_told).map(row)));
}

fn show_findings(heading: &str, findings: &[(Finding, bool)], page: &mut Page) {
    if !findings.is_empty() {
        page.heading(heading);
    }
    for (Finding { rule, subject, message }, _) in findings.iter().take(SHOWN / 2) {
        page.indented(1, format_args!("{} ({}), {subject}: {message}", rule.name(), rule.severity().name()));
    }
    page.more("findings", findings.len().saturating_sub(SHOWN / 2));
}

//! The sizes that an audit suggests, beside those of today.

use std::sync::Arc;

use super::cost::{hourly, money, with_bills};
use super::page::moved;
use super::{Page, Report, Table, amount, counted, grouped, in_units};
use crate::control::catalog::tidy;
use crate::input::usage::MEASURED;
use crate::model::quantity_of;
use crate::plan::audit::{Audit, Size, Suggestion};
use crate::plan::savings::Savings;

pub(super) fn with_savings(report: Report, savings: Option<&Savings>) -> Report {
    let Some(Savings { nodes: [before, needed, after], costs }) = savings else { return report };
    with_bills(report, costs.map(|[before, _, after]| [before, after]))
        .entry("nodes_before", *before)
        .entry("nodes_needed", *needed)
        .entry("nodes_after", *after)
        .entry("nodes_saved", *needed as i64 - *after as i64)
        .entry("cost_saved", costs.map(|[_, needed, after]| tidy(needed - after)))
}

/// Sizes are written as quantities, so that the table reads back as one of requests.
pub(super) fn suggestions(audit: &Arc<Audit>) -> Table {
    let size = |at: usize, part: fn(&Size) -> Option<i64>| {
        move |row: &Suggestion| Some(quantity_of(MEASURED[at], part(row.sizes[at].as_ref()?)?).to_string())
    };
    Table::within(audit, |it| &it.suggestions)
        .text("namespace", |row| &row.family.namespace)
        .text("workload", |row| &row.family.name)
        .text("container", |row| &row.container)
        .formatted("cpu", size(0, |it| Some(it.proposed)))
        .formatted("memory", size(1, |it| Some(it.proposed)))
        .formatted("cpu_limit", size(0, |it| it.proposed_limit))
        .formatted("memory_limit", size(1, |it| it.proposed_limit))
        .formatted("current_cpu", size(0, |it| Some(it.request)))
        .formatted("current_memory", size(1, |it| Some(it.request)))
        .formatted("current_cpu_limit", size(0, |it| it.limit))
        .formatted("current_memory_limit", size(1, |it| it.limit))
        .text("qos", |row| row.qos[1].name())
        .text("current_qos", |row| row.qos[0].name())
        .text("kind", |row| &row.family.kind)
        .finish()
}

/// The same in cores and bytes, a row for each resource, with what they came from.
pub(super) fn sizes(audit: &Audit) -> Table {
    type Row = (Suggestion, usize, Size);
    let rows =
        audit.suggestions.iter().flat_map(|it| (0..2).filter_map(move |at| Some((it.clone(), at, it.sizes[at]?))));
    let number = |part: fn(&Size) -> Option<i64>| {
        move |(_, at, size): &Row| part(size).map(|amount| in_units(MEASURED[*at], amount as f64))
    };
    Table::of(rows.collect::<Vec<Row>>())
        .text("namespace", |(it, ..)| &it.family.namespace)
        .text("workload", |(it, ..)| &it.family.name)
        .text("container", |(it, ..)| &it.container)
        .text("resource", |(_, at, _)| MEASURED[*at])
        .integer("replicas", |(it, ..)| it.replicas)
        .integer("samples", |(.., size)| size.samples)
        .float("used", number(|it| it.used))
        .float("peak", number(|it| it.peak))
        .float("request", number(|it| Some(it.request)))
        .float("proposed", number(|it| Some(it.proposed)))
        .float("limit", number(|it| it.limit))
        .float("proposed_limit", number(|it| it.proposed_limit))
        .integer("autoscaler_target", |(.., size)| size.targets.map(|[target, _]| target))
        .integer("equivalent_target", |(.., size)| size.targets.map(|[_, equal]| equal))
        .finish()
}

pub(super) fn write_totals(audit: &Audit, savings: Option<&Savings>, page: &mut Page) {
    let total = |at: usize| {
        let sizes = || audit.suggestions.iter().filter_map(move |it| Some((it.replicas as f64, it.sizes[at]?)));
        let sum = |part: fn(&Size) -> i64| sizes().map(|(count, size)| count * part(&size) as f64).sum::<f64>();
        let [now, then] = [sum(|it| it.request), sum(|it| it.proposed)].map(|sum| amount(MEASURED[at], sum));
        sizes().next().map(|_| format!("{} from {now} to {then}", MEASURED[at]))
    };
    let totals = Vec::from_iter((0..2).filter_map(total));
    page.lines((!totals.is_empty()).then(|| format!("The suggested sizes take {}.", totals.join(", and "))));
    let Some(Savings { nodes: [before, needed, after], costs }) = savings else { return };
    let (after, needed, before) = (counted(*after, "node"), grouped(*needed), grouped(*before));
    page.line(format_args!("They need {after}, where today's sizes need {needed} and there are {before}."));
    page.lines(costs.map(|[before, needed, after]| {
        format!("That is {}, against {} and {}.", hourly(after), money(needed), money(before))
    }));
}

/// The largest change first.
pub(super) fn write_suggestions(audit: &Audit, page: &mut Page) {
    let totals = [0, 1].map(|at| {
        let asked = audit.suggestions.iter().filter_map(|it| Some((it.replicas as f64, it.sizes[at]?)));
        asked.map(|(count, size)| count * size.request.max(size.proposed) as f64).sum::<f64>()
    });
    let change = |it: &Suggestion| {
        let of = |at: usize| it.sizes[at].map_or(0.0, |size| size.request.abs_diff(size.proposed) as f64 / totals[at]);
        it.replicas as f64 * of(0).max(of(1))
    };
    let mut suggestions = Vec::from_iter(&audit.suggestions);
    suggestions.sort_by(|one, other| change(other).total_cmp(&change(one)));
    let row = |it: &Suggestion| {
        let [[cpu, cpu_limit], [memory, memory_limit]] = [0, 1].map(|at| {
            let show = |it: Option<i64>| it.map_or("none".into(), |it| amount(MEASURED[at], it as f64));
            let pairs = it.sizes[at].map(|it| [[it.request, it.proposed].map(Some), [it.limit, it.proposed_limit]]);
            pairs.map(|pairs| pairs.map(|pair| moved(pair.map(show)))).unwrap_or_default()
        });
        let qos = if it.qos[0] == it.qos[1] { String::new() } else { moved(it.qos.map(|it| it.name().to_owned())) };
        [it.family.to_string(), it.container.to_string(), cpu, cpu_limit, memory, memory_limit, qos]
    };
    page.gap();
    let header = ["suggested for", "container", "cpu", "cpu limit", "memory", "memory limit", "QoS"];
    page.grid("suggestions", header, suggestions.into_iter().map(row));
}

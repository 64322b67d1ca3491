//! Demand, nodes and cost by month.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::cost::{UNIT, bill_line, money};
use super::{Page, Report, SHOWN, Table, amount, cluster, counted, grouped, percent};
use crate::control::Family;
use crate::control::catalog::tidy;
use crate::plan::forecast::{Forecast, Month};

fn added(month: &Month) -> usize {
    month.bought.iter().map(|(_, count)| count).sum()
}

pub(crate) fn report(forecast: Forecast) -> Report {
    let forecast = Arc::new(forecast);
    let last = &forecast.months[forecast.months.len() - 1];
    Report::new(forecast.world.clone(), forecast.is_met())
        .entry("full_at", forecast.full.as_ref().map(|(month, _)| *month))
        .entry("cause", forecast.full.as_ref().map(|(_, cause)| cause.to_string()))
        .entry("nodes_added", forecast.months.iter().map(added).sum::<usize>())
        .entry("cost_before", forecast.cost_before)
        .entry("cost_after", last.cost)
        .entry("cost_unit", if forecast.prices.is_some() { UNIT } else { "node" })
        .with_table("months", &forecast, months)
        .with_table("add", &forecast, |it| purchases(it))
        .with_table("workloads", &forecast, |it| workloads(it))
        .with_table("unfixable", &forecast, |it| unfixable(it))
        .with_table("nodes", &forecast, |it| cluster::priced_nodes(&it.world.snapshot, it.prices.clone()))
        .with_page(&forecast, write)
}

fn months(forecast: &Arc<Forecast>) -> Table {
    Table::within(forecast, |it| &it.months)
        .integer("month", |it| it.number)
        .float("cpu", |it| it.requested[0] / 1000.0)
        .integer("memory", |it| it.requested[1] as i64)
        .integer("nodes", |it| it.nodes)
        .float("cost", |it| it.cost)
        .integer("nodes_added", added)
        .float("cpu_allocatable", |it| it.allocatable[0] / 1000.0)
        .integer("memory_allocatable", |it| it.allocatable[1] as i64)
        .integer("pods", |it| it.pods)
        .integer("unplaced", |it| it.unplaced)
        .finish()
}

fn purchases(forecast: &Forecast) -> Table {
    let rows = forecast.months.iter().flat_map(|it| it.bought.iter().map(|bought| (it.number, bought.clone())));
    Table::of(rows.collect())
        .integer("month", |(month, _)| *month)
        .text("type", |(_, (offer, _))| &offer.kind)
        .optional_text("zone", |(_, (offer, _))| Some(offer.zone()?))
        .integer("count", |(_, (_, count))| *count)
        .float("cost", |(_, (offer, count))| tidy(offer.price * *count as f64))
        .finish()
}

fn workloads(forecast: &Forecast) -> Table {
    let rows = forecast.trends.iter().flat_map(|trend| {
        trend.workloads.iter().map(|it| (Family::of_workload(&it.key), trend.monthly, [it.first, it.replicas]))
    });
    Table::of(rows.collect())
        .family(|(family, ..)| family)
        .float("growth", |(_, growth, _)| *growth)
        .integer("replicas_before", |(.., [before, _])| *before)
        .integer("replicas_after", |(.., [_, after])| *after)
        .finish()
}

fn unfixable(forecast: &Forecast) -> Table {
    Table::of(forecast.unfixable.clone().into_iter().collect())
        .family(|(family, _)| family)
        .integer("month", |(_, (month, _))| *month)
        .text("message", |(_, (_, why))| why)
        .finish()
}

fn write(forecast: &Forecast, page: &mut Page) {
    let (last, nodes) = (&forecast.months[forecast.months.len() - 1], forecast.months.iter().map(added).sum());
    let (months, more) = (counted(last.number, "month"), counted(nodes, "more node"));
    let answer = match (forecast.is_met(), nodes) {
        (true, 0) => format!("Today's nodes last for {months}."),
        (true, _) => format!("The next {months} take {more}."),
        (false, _) => format!("The next {months} take {more}, and still not everything fits."),
    };
    page.line(answer);
    if let Some((month, cause)) = &forecast.full {
        let when = if *month == 0 { "today".to_owned() } else { format!("in month {month}") };
        page.line(format_args!("The cluster is full {when}: {cause}"));
    }
    if forecast.prices.is_some() {
        page.line(bill_line([forecast.cost_before, last.cost]));
    }
    page.lines(forecast.lacks_reserve.then_some(super::capacity::LACKS_RESERVE));
    let mut header = vec!["month", "cpu", "memory", "fullest", "nodes"];
    header.extend(forecast.prices.is_some().then_some("cost an hour").into_iter().chain(["buy"]));
    let row = |it: &Month| {
        let mut types = BTreeMap::<_, usize>::new();
        it.bought.iter().for_each(|(offer, count)| *types.entry(&offer.kind).or_default() += count);
        let buy = Vec::from_iter(types.iter().map(|(kind, count)| format!("{count} {kind}"))).join(", ");
        let fullest = usize::from(it.requested[1] * it.allocatable[0] > it.requested[0] * it.allocatable[1]);
        let mut cells = vec![it.number.to_string(), amount("cpu", it.requested[0]), amount("memory", it.requested[1])];
        cells.extend([percent(it.requested[fullest], it.allocatable[fullest]), grouped(it.nodes)]);
        cells.extend(forecast.prices.is_some().then(|| money(it.cost)).into_iter().chain([buy]));
        cells
    };
    page.gap();
    page.columns(header.into_iter().map(String::from).collect(), forecast.months.iter().map(row).collect());
    let mut unfixable = Vec::from_iter(&forecast.unfixable);
    unfixable.sort_by_key(|(_, (month, _))| *month);
    if !unfixable.is_empty() {
        page.heading("No node would help");
    }
    for (family, (month, why)) in unfixable.iter().take(SHOWN) {
        page.indented(1, format_args!("{family}, from month {month}"));
        page.indented(2, why);
    }
    page.more("unfixable", unfixable.len().saturating_sub(SHOWN));
}

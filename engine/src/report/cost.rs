//! Who spends what.

use std::sync::Arc;

use super::page::decimal;
use super::{Page, Report, Table, counted, grouped, percent};
use crate::control::World;
use crate::control::catalog::tidy;
use crate::model::names;
use crate::plan::cost::{Costs, Spending};

/// What every cost is for, in the catalog's currency.
pub(super) const UNIT: &str = "hour";
/// A twelfth of a year, as clouds count it.
const HOURS_A_MONTH: f64 = 730.0;

pub(super) fn money(cost: f64) -> String {
    decimal(cost)
}

/// `2.54 an hour (1,854 a month)`.
pub(super) fn hourly(cost: f64) -> String {
    format!("{} an hour ({} a month)", money(cost), money(cost * HOURS_A_MONTH))
}

/// The summary's entries for what all nodes cost before and after, if there are prices.
pub(super) fn with_bills(report: Report, bills: Option<[f64; 2]>) -> Report {
    report
        .entry("cost_before", bills.map(|[before, _]| before))
        .entry("cost_after", bills.map(|[_, after]| after))
        .entry("cost_unit", bills.map(|_| UNIT))
}

pub(super) fn bill_line([before, after]: [f64; 2]) -> String {
    format!("The bill goes from {} to {}.", money(before), hourly(after))
}

pub(crate) fn report(placed: World, by: String, costs: Costs) -> Report {
    let (costs, has_use) = (Arc::new(costs), |it: &Costs| it.groups.iter().any(|group| group.has_samples));
    Report { has_verdict: false, ..Report::new(placed, true) }
        .entry("total", costs.total)
        .entry("requested", costs.sum(|it| it.requested))
        .entry("idle", costs.idle())
        .entry("daemon_sets", costs.sum(|it| it.daemon_sets))
        .entry("used", has_use(&costs).then(|| costs.sum(|it| it.used)))
        .entry("by", by.clone())
        .entry("cost_unit", UNIT)
        .with_table("costs", &costs, groups)
        .with_table("nodes", &costs, nodes)
        .with_page(&costs, move |costs, page| write(costs, by.trim_start_matches("label:"), has_use(costs), page))
}

fn groups(costs: &Arc<Costs>) -> Table {
    Table::within(costs, |it| &it.groups)
        .text("group", |it| &it.group)
        .float("requested", |it| tidy(it.requested))
        .float("used", |it| it.has_samples.then(|| tidy(it.used)))
        .float("cpu_cost", |it| tidy(it.cpu))
        .float("memory_cost", |it| tidy(it.memory))
        .float("daemon_sets", |it| tidy(it.daemon_sets))
        .integer("pods", |it| it.pods)
        .optional_text("kind", |it| it.kind.as_deref())
        .finish()
}

fn nodes(costs: &Arc<Costs>) -> Table {
    Table::within(costs, |it| &it.nodes)
        .text("name", |it| &it.node.name)
        .optional_text("type", |it| Some(it.node.instance_type()?))
        .optional_text("zone", |it| Some(it.node.zone()?))
        .optional_text("pool", |it| Some(names::POOL_LABELS.iter().find_map(|key| it.node.labels.get(key))?))
        .float("price", |it| it.price)
        .float("requested", |it| it.price.map(|_| tidy(it.requested)))
        .float("idle", |it| it.price.map(|price| tidy(price - it.requested).max(0.0)))
        .finish()
}

fn write(costs: &Costs, by: &str, has_use: bool, page: &mut Page) {
    let (nodes, share) = (costs.nodes.len(), |part| percent(part, costs.total));
    page.line(format_args!("The bill for {} is {}.", counted(nodes, "node"), hourly(costs.total)));
    let (requested, daemons) = (costs.sum(|it| it.requested), costs.sum(|it| it.daemon_sets));
    let [requested, daemons, idle] =
        [requested, daemons, costs.idle()].map(|it| format!("{} ({})", money(it), share(it)));
    page.line(format_args!("Pods request {requested} of it, DaemonSets {daemons} of that, and {idle} is idle."));
    page.lines(
        has_use
            .then(|| costs.sum(|it| it.used))
            .map(|used| format!("What they use on average would cost {} ({}).", money(used), share(used))),
    );
    let row = |it: &Spending| {
        let [used, daemons] = [it.has_samples.then_some(it.used), Some(it.daemon_sets).filter(|it| *it > 0.0)];
        let [used, daemons] = [used, daemons].map(|cost| cost.map(money).unwrap_or_default());
        let month = money(it.requested * HOURS_A_MONTH);
        [it.group.to_string(), grouped(it.pods), money(it.requested), share(it.requested), month, daemons, used]
    };
    page.gap();
    page.grid("costs", [by, "pods", "an hour", "share", "a month", "DaemonSets", "used"], costs.groups.iter().map(row));
}

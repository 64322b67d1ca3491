//! The answers of `headroom`, `grow` and `shrink`.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::cluster::{self, show_requests};
use super::cost::{bill_line, with_bills};
use super::{Page, Report, SHOWN, Table, counted, grouped, percent};
use crate::control::Family;
use crate::control::catalog::{Catalog, Offer, tidy};
use crate::model::Text;
use crate::plan::grow::{Alternative, Growth};
use crate::plan::headroom::Headroom;
use crate::plan::shrink::{Bill, Shrinkage};

pub(super) const LACKS_RESERVE: &str = "The reserve is not met: the catalog or a NodePool's limits allow too little.";

pub(crate) fn headroom(headroom: Headroom) -> Report {
    let headroom = Arc::new(headroom);
    let (pods, (stopped, limit)) =
        (headroom.parts.iter().map(|(_, pods)| *pods as usize).sum::<usize>(), &headroom.limit);
    let parts = |it: &Arc<Headroom>| {
        let (rows, copies) =
            (it.parts.iter().map(|(key, pods)| (Family::of_workload(key), *pods)).collect(), it.copies);
        Table::of(rows)
            .family(|(family, _)| family)
            .integer("pods_per_copy", |(_, pods)| *pods)
            .integer("pods", move |(_, pods)| *pods as usize * copies)
            .finish()
    };
    Report::new(headroom.world.clone(), headroom.copies > 0)
        .entry("copies", headroom.copies)
        .entry("pods", headroom.copies * pods)
        .entry("limit", limit.to_string())
        .entry("limiting_workload", format!("{}/{}", stopped.namespace, stopped.name))
        .with_table("workloads", &headroom, parts)
        .with_table("nodes", &headroom, |it| cluster::nodes(&it.world.snapshot))
        .with_page(&headroom, move |it, page| {
            let copies = if it.copies == 1 {
                "1 more copy fits".into()
            } else {
                format!("{} more copies fit", grouped(it.copies))
            };
            page.line(format_args!("{copies}, of {} each.", counted(pods, "pod")));
            page.heading(format_args!("The next is stopped at {}", it.limit.0));
            page.indented(1, &it.limit.1);
            show_requests(&it.world.snapshot, page);
        })
}

fn bought(catalog: &Catalog, purchase: &[usize]) -> Vec<(Offer, usize)> {
    catalog.bought(purchase).map(|(offer, count)| (catalog.offers[offer].clone(), count)).collect()
}

fn capacity_type(offer: &Offer) -> &'static str {
    if offer.is_spot() { "spot" } else { "on-demand" }
}

fn additions(bought: Vec<(Offer, usize)>) -> Table {
    Table::of(bought)
        .text("type", |(offer, _)| &offer.kind)
        .optional_text("zone", |(offer, _)| Some(offer.zone()?))
        .integer("count", |(_, count)| *count)
        .float("cost", |(offer, count)| tidy(offer.price * *count as f64))
        .text("capacity_type", |(offer, _)| capacity_type(offer))
        .optional_text("node_pool", |(offer, _)| Some(offer.node_pool()?))
        .finish()
}

/// The type, and where it is not plain, how it is bought.
fn titled(offer: &Offer) -> String {
    let pool = offer.node_pool().map(|pool| format!(" in {pool}")).unwrap_or_default();
    format!("{}{}{pool}", offer.kind, if offer.is_spot() { " spot" } else { "" })
}

fn show_additions(bought: Vec<(Offer, usize)>, page: &mut Page) {
    let row = |(offer, count): (Offer, usize)| {
        let zone = offer.zone().map(Text::to_string).unwrap_or_default();
        [titled(&offer), zone, grouped(count), tidy(offer.price * count as f64).to_string()]
    };
    page.gap();
    page.grid("add", ["type", "zone", "count", "cost"], bought.into_iter().map(row));
}

fn alternatives(growth: &Arc<Growth>) -> Table {
    let row =
        |it: &Alternative| (growth.catalog.offers[it.offer].clone(), growth.catalog.cost(&it.purchase), it.clone());
    Table::of(growth.alternatives.iter().map(row).collect())
        .text("type", |(offer, ..)| &offer.kind)
        .integer("count", |(.., it)| it.count)
        .text("instead_of", |(.., it)| &it.instead_of)
        .integer("nodes_added", |(.., it)| it.purchase.iter().sum::<usize>())
        .float("cost", |(_, cost, _)| *cost)
        .text("capacity_type", |(offer, ..)| capacity_type(offer))
        .optional_text("node_pool", |(offer, ..)| Some(offer.node_pool()?))
        .flag("confirmed", |(.., it)| it.is_confirmed)
        .finish()
}

pub(crate) fn growth(growth: Growth, bills: Option<[f64; 2]>) -> Report {
    let growth = Arc::new(growth);
    let unfixable = |it: &Arc<Growth>| {
        Table::within(it, |it| &it.unfixable)
            .text("namespace", |(pod, _)| pod.namespace())
            .text("name", |(pod, _)| &pod.name)
            .text_in("workload", it.clone(), |it, (pod, _)| {
                Some(&crate::control::owner_of(&it.world.snapshot, pod)?.name)
            })
            .text("message", |(_, why)| why)
            .finish()
    };
    let report = Report::new(growth.world.clone(), growth.unfixable.is_empty() && !growth.lacks_reserve)
        .entry("nodes_added", growth.nodes_added())
        .entry("cost", growth.cost())
        .entry("lower_bound", tidy(growth.lower_bound))
        .entry("unfixable", growth.unfixable.len())
        .entry("binding_resource", growth.binding.as_ref().map(|(resource, _)| resource.to_string()));
    with_bills(report, bills)
        .with_table("add", &growth, |it| additions(bought(&it.catalog, &it.purchase)))
        .with_table("unfixable", &growth, unfixable)
        .with_table("alternatives", &growth, alternatives)
        .with_table("nodes", &growth, |it| cluster::priced_nodes(&it.world.snapshot, Some(it.catalog.clone())))
        .with_page(&growth, move |growth, page| write_growth(growth, bills, page))
}

fn write_growth(growth: &Growth, bills: Option<[f64; 2]>, page: &mut Page) {
    let (snapshot, catalog, cost, bound) =
        (&growth.world.snapshot, &growth.catalog, growth.cost(), tidy(growth.lower_bound));
    match growth.nodes_added() {
        0 if growth.unfixable.is_empty() && !growth.lacks_reserve => page.line("No node needs to be added."),
        0 => page.line("No node that can be added would help."),
        nodes if bound < cost => {
            page.line(format_args!(
                "Add {} at a cost of {cost}, the least that was found to work.",
                counted(nodes, "node")
            ));
            page.line(format_args!(
                "The lower bound is {bound}: nothing can cost less, and no purchase at that cost is known."
            ));
        }
        nodes => {
            page.line(format_args!("Add {} at a cost of {cost}. Nothing cheaper would do.", counted(nodes, "node")))
        }
    }
    page.lines(bills.map(bill_line));
    if let Some((resource, share)) = &growth.binding {
        page.line(format_args!(
            "The new nodes are fullest of {resource}: {} of their room is taken.",
            percent(*share, 1.0)
        ));
    }
    if growth.lacks_reserve {
        page.line(LACKS_RESERVE);
    }
    show_additions(bought(catalog, &growth.purchase), page);
    if let Some(first) = growth.alternatives.first() {
        let row = |it: &Alternative| {
            let cost = format!("{}{}", if it.is_confirmed { "" } else { "about " }, catalog.cost(&it.purchase));
            [titled(&catalog.offers[it.offer]), grouped(it.count), cost]
        };
        page.heading(format_args!("In the place of {}", first.instead_of));
        page.grid("alternatives", ["type", "count", "cost in all"], growth.alternatives.iter().map(row));
    }
    let mut families = BTreeMap::<Family, (usize, &Text)>::new();
    growth.unfixable.iter().for_each(|(pod, why)| families.entry(Family::of(snapshot, pod)).or_insert((0, why)).0 += 1);
    if !families.is_empty() {
        page.heading("No node would help");
    }
    for (family, (pods, why)) in families.iter().take(SHOWN) {
        page.indented(1, format_args!("{family}: {}", counted(*pods, "pod")));
        page.indented(2, why);
    }
    page.more("unfixable", families.values().skip(SHOWN).map(|(pods, _)| pods).sum());
    show_requests(snapshot, page);
}

pub(crate) fn shrinkage(shrinkage: Shrinkage, bill: Option<Bill>) -> Report {
    let added = bill.as_ref().map(|bill| bought(&bill.catalog, &bill.purchase)).unwrap_or_default();
    let (shrinkage, (costs, catalog)) =
        (Arc::new(shrinkage), bill.map(|it| ([it.before, it.after], it.catalog)).unzip());
    let remove = |it: &Arc<Shrinkage>| {
        Table::within(it, |it| &it.remove)
            .text("node", |(node, _)| &node.name)
            .optional_text("zone", |(node, _)| Some(node.zone()?))
            .integer("pods_moved", |(_, moved)| *moved)
            .finish()
    };
    let keep = |it: &Arc<Shrinkage>| {
        Table::within(it, |it| &it.keep).text("node", |(node, _)| node).text("reason", |(_, why)| why).finish()
    };
    let (count, added) = (added.iter().map(|(_, count)| count).sum::<usize>(), Arc::new(added));
    let report = Report::new(shrinkage.world.clone(), shrinkage.was_sound)
        .entry("nodes_removed", shrinkage.remove.len())
        .entry("nodes_kept", shrinkage.keep.len())
        .entry("nodes_added", count)
        .entry("cost", costs.map(|[_, after]| after));
    with_bills(report, costs)
        .with_table("remove", &shrinkage, remove)
        .with_table("keep", &shrinkage, keep)
        .with_table("add", &added, |added| additions(Vec::clone(added)))
        .with_table("nodes", &shrinkage, |it| cluster::priced_nodes(&it.world.snapshot, catalog))
        .with_page(&shrinkage, move |it, page| {
            let all = counted(it.remove.len() + it.keep.len(), "node");
            let first = if count > 0 { format!(", if you first add {}", grouped(count)) } else { String::new() };
            page.line(format_args!("{} of {all} can go{first}.", grouped(it.remove.len())));
            page.lines(costs.map(bill_line));
            if !it.was_sound {
                page.line("The cluster falls short even with every node.");
            }
            show_additions(Vec::clone(&added), page);
            page.gap();
            page.grid(
                "remove",
                ["drain, in this order", "pods moved"],
                it.remove.iter().map(|(node, moved)| [node.name.to_string(), grouped(*moved)]),
            );
            page.gap();
            page.grid(
                "keep",
                ["keep", "because"],
                it.keep.iter().map(|(node, why)| [node.to_string(), why.to_string()]),
            );
            show_requests(&it.world.snapshot, page);
        })
}

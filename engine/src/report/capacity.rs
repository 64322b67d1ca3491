//! The answers of `headroom`, `grow` and `shrink`.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::cluster::{self, show_requests};
use super::{Page, Report, SHOWN, Table, counted, grouped};
use crate::control::Family;
use crate::model::Text;
use crate::plan::catalog::{Offer, tidy};
use crate::plan::grow::Growth;
use crate::plan::headroom::Headroom;
use crate::plan::shrink::Shrinkage;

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

fn bought(growth: &Growth) -> Vec<(Offer, usize)> {
    growth.catalog.offers.iter().cloned().zip(growth.purchase.iter().copied()).filter(|(_, count)| *count > 0).collect()
}

pub(crate) fn growth(growth: Growth) -> Report {
    let growth = Arc::new(growth);
    let add = |it: &Arc<Growth>| {
        Table::of(bought(it))
            .text("type", |(offer, _)| &offer.kind)
            .optional_text("zone", |(offer, _)| Some(offer.zone()?))
            .integer("count", |(_, count)| *count)
            .float("cost", |(offer, count)| tidy(offer.price * *count as f64))
            .finish()
    };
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
    Report::new(growth.world.clone(), growth.unfixable.is_empty() && !growth.lacks_reserve)
        .entry("nodes_added", growth.purchase.iter().sum::<usize>())
        .entry("cost", growth.catalog.cost(&growth.purchase))
        .entry("lower_bound", tidy(growth.lower_bound))
        .entry("unfixable", growth.unfixable.len())
        .with_table("add", &growth, add)
        .with_table("unfixable", &growth, unfixable)
        .with_table("nodes", &growth, |it| cluster::nodes(&it.world.snapshot))
        .with_page(&growth, write_growth)
}

fn write_growth(growth: &Growth, page: &mut Page) {
    let (snapshot, cost, bound) =
        (&growth.world.snapshot, growth.catalog.cost(&growth.purchase), tidy(growth.lower_bound));
    let verdict =
        if bound < cost { format!("Nothing under {bound} would do") } else { "Nothing cheaper would do".into() };
    match growth.purchase.iter().sum() {
        0 if growth.unfixable.is_empty() && !growth.lacks_reserve => page.line("No node needs to be added."),
        0 => page.line("No node that can be added would help."),
        nodes => page.line(format_args!("Add {} at a cost of {cost}. {verdict}.", counted(nodes, "node"))),
    }
    if growth.lacks_reserve {
        page.line("The catalog does not have enough for the reserve.");
    }
    let row = |(offer, count): (Offer, usize)| {
        [
            offer.kind.to_string(),
            offer.zone().map(Text::to_string).unwrap_or_default(),
            grouped(count),
            tidy(offer.price * count as f64).to_string(),
        ]
    };
    page.gap();
    page.grid("add", ["type", "zone", "count", "cost"], bought(growth).into_iter().map(row));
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

pub(crate) fn shrinkage(shrinkage: Shrinkage) -> Report {
    let shrinkage = Arc::new(shrinkage);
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
    Report::new(shrinkage.world.clone(), shrinkage.was_sound)
        .entry("nodes_removed", shrinkage.remove.len())
        .entry("nodes_kept", shrinkage.keep.len())
        .with_table("remove", &shrinkage, remove)
        .with_table("keep", &shrinkage, keep)
        .with_table("nodes", &shrinkage, |it| cluster::nodes(&it.world.snapshot))
        .with_page(&shrinkage, |it, page| {
            page.line(format_args!(
                "{} of {} can go.",
                grouped(it.remove.len()),
                counted(it.remove.len() + it.keep.len(), "node")
            ));
            if !it.was_sound {
                page.line("The cluster falls short even with every node.");
            }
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

//! What an autoscaler would add or remove, beside podfit's own answer.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::cluster::{self, show_requests};
use super::cost::with_bills;
use super::simulate::clock;
use super::{Page, Report, Table, counted, grouped};
use crate::control::catalog::{is_spot, tidy};
use crate::control::{Family, owner_of};
use crate::model::{Text, names};
use crate::plan::autoscaled::Autoscaled;
use crate::simulate::NodeAutoscaler;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Kind {
    name: Text,
    zone: Option<Text>,
    is_spot: bool,
    pool: Option<Text>,
}

/// Each with its count and its cost.
fn kinds(answer: &Autoscaled) -> Vec<(Kind, (usize, f64))> {
    let mut kinds = BTreeMap::<_, (usize, f64)>::new();
    for (node, price) in &answer.added {
        let pool =
            names::POOL_LABELS.iter().filter(|key| **key != names::INSTANCE_TYPE).find_map(|key| node.labels.get(key));
        let name = node.instance_type().or(pool).cloned().unwrap_or(arcstr::literal!("default"));
        let kind = Kind { name, zone: node.zone().cloned(), is_spot: is_spot(&node.labels), pool: pool.cloned() };
        let (count, cost) = kinds.entry(kind).or_default();
        (*count, *cost) = (*count + 1, tidy(*cost + price));
    }
    kinds.into_iter().collect()
}

fn additions(answer: &Arc<Autoscaled>) -> Table {
    Table::of(kinds(answer))
        .text("type", |(kind, _)| &kind.name)
        .optional_text("zone", |(kind, _)| kind.zone.as_deref())
        .integer("count", |(_, (count, _))| *count)
        .float("cost", |(_, (_, cost))| *cost)
        .text("capacity_type", |(kind, _)| if kind.is_spot { "spot" } else { "on-demand" })
        .optional_text("node_pool", |(kind, _)| kind.pool.as_deref())
        .finish()
}

fn show_additions(answer: &Autoscaled, page: &mut Page) {
    let row = |(kind, (count, cost)): (Kind, (usize, f64))| {
        let name = format!("{}{}", kind.name, if kind.is_spot { " spot" } else { "" });
        let [zone, pool] = [kind.zone, kind.pool].map(|text| text.unwrap_or_default().to_string());
        [name, pool, zone, grouped(count), cost.to_string()]
    };
    page.gap();
    page.grid("add", ["type", "pool", "zone", "count", "cost"], kinds(answer).into_iter().map(row));
}

fn show_unplaced(answer: &Autoscaled, page: &mut Page) {
    let mut families = BTreeMap::<Family, (usize, &Text)>::new();
    answer
        .unplaced
        .iter()
        .for_each(|(pod, why)| families.entry(Family::of(&answer.world.snapshot, pod)).or_insert((0, why)).0 += 1);
    page.gap();
    let row = |(family, (pods, why)): (Family, (usize, &Text))| [family.to_string(), grouped(pods), why.to_string()];
    page.grid("unfixable", ["left without a node", "pods", "why"], families.into_iter().map(row));
    show_requests(&answer.world.snapshot, page);
}

fn unfixable(answer: &Arc<Autoscaled>) -> Table {
    Table::within(answer, |it| &it.unplaced)
        .text("namespace", |(pod, _)| pod.namespace())
        .text("name", |(pod, _)| &pod.name)
        .text_in("workload", answer.clone(), |it, (pod, _)| Some(&owner_of(&it.world.snapshot, pod)?.name))
        .text("message", |(_, why)| why)
        .finish()
}

/// `best` is the cost of podfit's own purchase, and `lower_bound` its bound.
pub(crate) fn growth(by: NodeAutoscaler, answer: Autoscaled, best: f64, lower_bound: f64) -> Report {
    let answer = Arc::new(answer);
    with_bills(Report::new(answer.world.clone(), answer.unplaced.is_empty()), answer.is_priced.then_some(answer.costs))
        .entry("nodes_added", answer.added.len())
        .entry("cost", answer.cost_added())
        .entry("best_cost", best)
        .entry("lower_bound", tidy(lower_bound))
        .entry("unfixable", answer.unplaced.len())
        .entry("duration", answer.duration.as_secs_f64())
        .with_table("add", &answer, additions)
        .with_table("unfixable", &answer, unfixable)
        .with_table("nodes", &answer, |it| cluster::nodes(&it.world.snapshot))
        .with_page(&answer, move |it, page| {
            let (by, nodes, time) = (by.name(), counted(it.added.len(), "node"), clock(it.duration));
            match it.added.len() {
                0 => page.line(format_args!("{by} would add no node.")),
                _ => page.line(format_args!("{by} would add {nodes} within {time}, at a cost of {}.", it.cost_added())),
            }
            if best > 0.0 || !it.added.is_empty() {
                page.line(format_args!("The cheapest purchase that podfit finds costs {best}."));
            }
            show_additions(it, page);
            show_unplaced(it, page);
        })
}

/// `best` is the cost of the nodes that podfit's own answer leaves.
pub(crate) fn shrinkage(by: NodeAutoscaler, answer: Autoscaled, best: f64) -> Report {
    let (costs, answer) = (answer.costs, Arc::new(answer));
    let remove = |it: &Arc<Autoscaled>| {
        Table::within(it, |it| &it.removed)
            .text("node", |(node, _)| &node.name)
            .optional_text("zone", |(node, _)| Some(node.zone()?))
            .integer("pods_moved", |(_, moved)| *moved)
            .finish()
    };
    let keep = |it: &Arc<Autoscaled>| {
        Table::within(it, |it| &it.kept).text("node", |(node, _)| node).text("reason", |(_, why)| why).finish()
    };
    with_bills(Report::new(answer.world.clone(), answer.unplaced.is_empty()), answer.is_priced.then_some(answer.costs))
        .entry("nodes_removed", answer.removed.len())
        .entry("nodes_kept", answer.kept.len())
        .entry("nodes_added", answer.added.len())
        .entry("cost", costs[1])
        .entry("best_cost", best)
        .entry("duration", answer.duration.as_secs_f64())
        .with_table("remove", &answer, remove)
        .with_table("keep", &answer, keep)
        .with_table("add", &answer, additions)
        .with_table("unfixable", &answer, unfixable)
        .with_table("nodes", &answer, |it| cluster::nodes(&it.world.snapshot))
        .with_page(&answer, move |it, page| {
            let all = counted(it.removed.len() + it.kept.len(), "node");
            let more =
                if it.added.is_empty() { String::new() } else { format!(", and add {}", grouped(it.added.len())) };
            page.line(format_args!("{} would remove {} of {all}{more}.", by.name(), grouped(it.removed.len())));
            page.line(format_args!(
                "The cost goes from {} to {}, and with podfit's own answer to {best}.",
                costs[0], costs[1]
            ));
            show_additions(it, page);
            page.gap();
            let removed = it.removed.iter().map(|(node, moved)| [node.name.to_string(), grouped(*moved)]);
            page.grid("remove", ["removed, in this order", "pods moved"], removed);
            page.gap();
            page.grid(
                "keep",
                ["keep", "because"],
                it.kept.iter().map(|(node, why)| [node.to_string(), why.to_string()]),
            );
            show_unplaced(it, page);
        })
}

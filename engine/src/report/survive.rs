//! What the loss of each domain comes to.

use std::cmp::Reverse;
use std::sync::Arc;

use super::{Page, Report, SHOWN, Table, counted, grouped};
use crate::control::World;
use crate::model::Text;
use crate::plan::survive::{Casualty, Loss};

struct Survival {
    by: Text,
    losses: Vec<Loss>,
}

pub(crate) fn report(placed: World, by: Text, losses: Vec<Loss>) -> Report {
    let failed = losses.iter().filter(|loss| !loss.ok).count();
    let worst = losses.iter().min_by_key(|loss| Reverse(loss.stranded)).filter(|loss| loss.stranded > 0);
    let report = Report::new(placed, failed == 0)
        .entry("by", by.to_string())
        .entry("domains", losses.len())
        .entry("failed", failed)
        .entry("worst_domain", worst.map(|loss| loss.domain.to_string()))
        .entry("most_stranded", worst.map_or(0, |loss| loss.stranded));
    let survival = Arc::new(Survival { by, losses });
    report
        .with_table("domains", &survival, domains)
        .with_table("workloads", &survival, |it| workloads(it))
        .with_page(&survival, write)
}

fn domains(survival: &Arc<Survival>) -> Table {
    Table::within(survival, |it| &it.losses)
        .text("domain", |loss| &loss.domain)
        .integer("nodes", |loss| loss.nodes)
        .flag("ok", |loss| loss.ok)
        .integer("displaced", |loss| loss.displaced)
        .integer("replaced", |loss| loss.displaced - loss.stranded)
        .integer("stranded", |loss| loss.stranded)
        .integer("nodes_added", |loss| loss.nodes_added)
        .finish()
}

fn workloads(survival: &Survival) -> Table {
    let rows =
        survival.losses.iter().flat_map(|loss| loss.workloads.iter().map(|it| (loss.domain.clone(), it.clone())));
    Table::of(rows.collect::<Vec<(Text, Casualty)>>())
        .text("domain", |(domain, _)| domain)
        .family(|(_, it)| &it.family)
        .integer("desired", |(_, it)| it.desired)
        .integer("final_ready", |(_, it)| it.final_ready)
        .integer("displaced", |(_, it)| it.displaced)
        .integer("stranded", |(_, it)| it.stranded)
        .optional_text("reason", |(_, it)| it.reason.as_deref())
        .finish()
}

fn write(Survival { by, losses }: &Survival, page: &mut Page) {
    let mut losses: Vec<_> = losses.iter().collect();
    losses.sort_by_key(|loss| (loss.ok, Reverse(loss.stranded)));
    match losses.iter().filter(|loss| !loss.ok).count() {
        0 => page.line(format_args!("Any one of the {} of {by} can be lost.", counted(losses.len(), "domain"))),
        failed => page.line(format_args!(
            "{} of the {} of {by} cannot be lost.",
            grouped(failed),
            counted(losses.len(), "domain")
        )),
    }
    let row = |loss: &&Loss| {
        let [nodes, displaced, replaced, stranded] =
            [loss.nodes, loss.displaced, loss.displaced - loss.stranded, loss.stranded].map(grouped);
        let added = Some(loss.nodes_added).filter(|count| *count > 0).map(grouped).unwrap_or_default();
        [loss.domain.to_string(), nodes, displaced, replaced, stranded, added]
    };
    page.gap();
    page.grid(
        "domains",
        ["domain", "nodes", "displaced", "replaced", "stranded", "nodes added"],
        losses.iter().map(row),
    );

    // A workload is told of once, for the worst domain that hurts it.
    let mut seen = ahash::AHashSet::new();
    let hurt = losses
        .iter()
        .flat_map(|loss| loss.workloads.iter().filter_map(move |it| Some((loss, it, it.reason.as_ref()?))));
    let hurt: Vec<_> = hurt.filter(|(_, it, _)| seen.insert(&it.family)).collect();
    if !hurt.is_empty() {
        page.heading("Stranded");
    }
    for (loss, casualty, reason) in hurt.iter().take(SHOWN) {
        page.indented(
            1,
            format_args!(
                "{}: {} of {} ready without {}",
                casualty.family, casualty.final_ready, casualty.desired, loss.domain
            ),
        );
        page.indented(2, reason);
    }
    page.more("workloads", hurt.len().saturating_sub(SHOWN));
}

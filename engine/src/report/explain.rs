//! How each node judged one pod.

use std::cmp::{Ordering, Reverse};
use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Page, Report, Table, counted, grouped};
use crate::control::{PodRecord, Status, World};
use crate::model::Pod;
use crate::plan::fixes::Fix;
use crate::schedule::{Explanation, NodeVerdict};

/// How many of the best nodes a person is shown.
const BEST: usize = 5;
/// How many nodes are named for each reason.
const NAMED: usize = 3;

pub(crate) struct Explained {
    pub world: World,
    pub pod: Pod,
    /// `None` for a pod that placement left alone.
    pub record: Option<PodRecord>,
    /// Empty for a pod that was never tried.
    pub explanation: Explanation,
    pub fixes: Vec<Fix>,
}

impl Explained {
    fn status(&self) -> &'static str {
        self.record.as_ref().map_or_else(|| super::cluster::status_of(&self.pod), |record| record.status.name())
    }

    fn message(&self) -> Option<&str> {
        self.record.as_ref()?.message().map(|it| it.as_str())
    }

    fn has_policy(&self) -> bool {
        self.explanation.nodes.iter().any(|node| node.value.is_some())
    }

    fn feasible(&self) -> impl Iterator<Item = &NodeVerdict> {
        self.explanation.nodes.iter().filter(|node| node.reasons.is_empty())
    }
}

pub(crate) fn report(explained: Explained) -> Report {
    let explained = Arc::new(explained);
    let Explained { world, pod, record, explanation, .. } = &*explained;
    let ok = record.as_ref().map_or(pod.node.is_some(), |record| record.status == Status::Placed);
    let owned = |text: Option<&str>| text.map(str::to_owned);
    Report::new(world.clone(), ok)
        .entry("pod", pod.key().to_string())
        .entry("status", explained.status())
        .entry("node", owned(pod.node.as_deref()))
        .entry("message", owned(explained.message()))
        .entry("nodes", explanation.nodes.len())
        .entry("feasible", explained.feasible().count())
        .entry("preemption", owned(explanation.preemption_message.as_deref()))
        .with_table("nodes", &explained, nodes)
        .with_table("victims", &explained, victims)
        .with_table("fixes", &explained, fixes)
        .with_page(&explained, write)
}

fn nodes(explained: &Arc<Explained>) -> Table {
    let table = Table::within(explained, |explained| &explained.explanation.nodes)
        .text("name", |node| &node.name)
        .flag("feasible", |node| node.reasons.is_empty())
        .list("reasons", |node| node.reasons.iter().map(|reason| reason.as_str().into()).collect())
        .map("scores", |node| node.scores.iter().map(|(plugin, score)| ((*plugin).into(), *score)).collect())
        .integer("total", |node| node.total);
    if explained.has_policy() { table.float("policy", |node| node.value) } else { table }.finish()
}

fn victims(explained: &Arc<Explained>) -> Table {
    Table::within(explained, |explained| &explained.explanation.victims)
        .text("namespace", |pod| pod.namespace())
        .text("name", |pod| &pod.name)
        .optional_text("node", |pod| pod.node.as_deref())
        .integer("priority", Pod::priority)
        .finish()
}

fn fixes(explained: &Arc<Explained>) -> Table {
    Table::within(explained, |explained| &explained.fixes)
        .formatted("fix", Fix::to_string)
        .list("kinds", |fix| fix.kinds().map(Into::into).collect())
        .optional_text("node", |fix| fix.node.as_deref())
        .finish()
}

fn write(explained: &Explained, page: &mut Page) {
    let Explained { pod, record, explanation, .. } = explained;
    let node = pod.node.as_ref().map(|node| format!(" on {node}")).unwrap_or_default();
    let preemptor = record.as_ref().and_then(PodRecord::preempted_by).map(|by| format!(" by {by}")).unwrap_or_default();
    page.line(format_args!("Pod {}: {}{node}{preemptor}", pod.key(), explained.status()));
    let message = explained.message();
    let preemption =
        explanation.preemption_message.as_deref().filter(|said| !message.unwrap_or_default().contains(said));
    message.into_iter().for_each(|line| page.indented(1, line));
    preemption.into_iter().for_each(|line| page.indented(1, format_args!("preemption: {line}")));
    if record.is_none() && !explanation.nodes.is_empty() {
        page.indented(1, "It was there already. This is how nodes would judge it if it were placed again.");
    }
    if !explanation.victims.is_empty() {
        page.heading("It fits nowhere until these are preempted");
        let row = |victim: &Pod| [victim.key().to_string(), victim.priority().to_string()];
        page.grid("victims", ["pod", "priority"], explanation.victims.iter().map(row));
    }
    show_scores(explained, page);
    show_refusals(explanation, page);
    if !explained.fixes.is_empty() {
        page.heading("Any one of these would let it fit");
        explained.fixes.iter().for_each(|fix| page.indented(1, fix));
    }
}

fn show_scores(explained: &Explained, page: &mut Page) {
    let mut best: Vec<_> = explained.feasible().collect();
    if best.is_empty() {
        return;
    }
    let fitting =
        format!("It fits on {} of {}", grouped(best.len()), counted(explained.explanation.nodes.len(), "node"));
    best.sort_by_key(|node| (Reverse(node.total), Some(&node.name) != explained.explanation.chosen.as_ref()));
    if best[0].scores.is_empty() {
        return page.heading(format_args!("{fitting}, so nothing is scored"));
    }
    best.retain(|node| node.total.is_some());
    if explained.has_policy() {
        best.sort_by(|one, other| other.value.partial_cmp(&one.value).unwrap_or(Ordering::Equal));
        page.heading(format_args!("{fitting}. The best, by the policy"));
        let row = |node: &&NodeVerdict| vec![node.name.to_string(), (node.value.unwrap_or(0.0) as f32).to_string()];
        return page.columns(vec!["node".into(), "value".into()], best.iter().take(BEST).map(row).collect());
    }
    page.heading(format_args!("{fitting}. The best, with their weighted scores"));
    let plugins: Vec<_> = best[0].scores.iter().map(|(plugin, _)| *plugin).collect();
    let header =
        ["node", "total"].into_iter().map(str::to_owned).chain(plugins.iter().map(|plugin| short_name(plugin)));
    let row = |node: &&NodeVerdict| {
        let scores = node.total.into_iter().chain(node.scores.iter().map(|(_, score)| *score));
        std::iter::once(node.name.to_string()).chain(scores.map(|score| score.to_string())).collect()
    };
    page.columns(header.collect(), best.iter().take(BEST).map(row).collect());
}

fn short_name(rule: &str) -> String {
    const SHORT: [(&str, &str); 7] = [
        ("TaintToleration", "taints"),
        ("NodeAffinity", "node affinity"),
        ("NodeResourcesFit", "resources"),
        ("PodTopologySpread", "spread"),
        ("InterPodAffinity", "pod affinity"),
        ("NodeResourcesBalancedAllocation", "balance"),
        ("ImageLocality", "images"),
    ];
    SHORT.iter().find(|(name, _)| *name == rule).map_or(rule, |(_, short)| short).to_owned()
}

fn show_refusals(explanation: &Explanation, page: &mut Page) {
    let mut by_reason = BTreeMap::<&str, Vec<&str>>::new();
    for node in &explanation.nodes {
        node.reasons.iter().for_each(|reason| by_reason.entry(reason).or_default().push(&node.name));
    }
    let mut reasons = Vec::from_iter(by_reason);
    reasons.sort_by_key(|(_, nodes)| Reverse(nodes.len()));
    let row = |(reason, nodes): (&str, Vec<&str>)| {
        let named = nodes[..nodes.len().min(NAMED)].join(", ") + if nodes.len() > NAMED { ", …" } else { "" };
        [grouped(nodes.len()), reason.to_owned(), named]
    };
    page.gap();
    page.grid("nodes", ["refused", "reason", "nodes"], reasons.into_iter().map(row));
}

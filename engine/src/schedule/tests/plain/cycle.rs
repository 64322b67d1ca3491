//! One pod's scheduling cycle (§4) and its failure message (§7).

use std::collections::{BTreeMap, BTreeSet};

use super::affinity::Marks;
use super::spread::Skew;
use super::{Cluster, Host, Tenant, Trial, Verdict, for_good};
use crate::model::*;

pub struct Cycle<'a> {
    pub hosts: Vec<Host<'a>>,
    pub(super) cluster: &'a Cluster,
    pub(super) profile: &'a Profile,
    pub pod: Pod,
    pub(super) request: Request,
    pub(super) skews: Vec<Skew>,
    pub(super) marks: Marks,
    /// A PreFilter's reason to refuse every node.
    pub(super) rejection: Option<String>,
    /// The only nodes that are filtered, if the pod names them.
    named: Option<BTreeSet<Text>>,
}

impl<'a> Cycle<'a> {
    /// Runs the PreFilters. `None` if no profile serves the pod.
    pub fn new(cluster: &'a Cluster, pod: &Pod) -> Option<Self> {
        let profile = cluster.profile_of(pod)?;
        let Tenant { pod, request } = Tenant::new(pod, cluster.minor);
        let mut cycle = Self {
            hosts: cluster.hosts(),
            cluster,
            profile,
            named: named_nodes(&pod).filter(|_| profile.pre_filters.contains(&Plugin::NodeAffinity)),
            pod,
            request,
            skews: Vec::new(),
            marks: Marks::default(),
            rejection: None,
        };
        (cycle.skews, cycle.marks) = (cycle.count_skews(), cycle.mark_domains());
        cycle.rejection = profile.pre_filters.iter().find_map(|plugin| match plugin {
            Plugin::NodeAffinity if cycle.named.as_ref().is_some_and(BTreeSet::is_empty) => {
                Some("pod affinity terms conflict".into())
            }
            _ => cluster.storage.rejection(*plugin, &cycle.pod),
        });
        Some(cycle)
    }

    /// The verdict on a node without the pods that are `removed`.
    pub fn verdict(&self, host: &Host, removed: &[&Tenant]) -> Verdict {
        if let Some(reason) = &self.rejection {
            return for_good(reason);
        }
        if self.named.as_ref().is_some_and(|named| !named.contains(&host.node.name)) {
            return for_good("node(s) didn't satisfy plugin(s) [NodeAffinity]");
        }
        let goes_first = |other: &&Tenant| {
            other.pod.priority() >= self.pod.priority() && super::key_of(&other.pod) != super::key_of(&self.pod)
        };
        let nominees: Vec<&Tenant> = host.nominees.iter().copied().filter(goes_first).collect();
        if !nominees.is_empty() {
            self.filter(Trial { host, removed, added: &nominees })?;
        }
        self.filter(Trial { host, removed, added: &[] })
    }

    pub fn feasible(&self) -> Vec<&Host<'a>> {
        self.hosts.iter().filter(|host| self.verdict(host, &[]).is_ok()).collect()
    }

    /// A tie goes to `drawn` if that is part of it, and otherwise to the first name.
    pub fn choice(&self, drawn: Option<&Text>) -> Option<Text> {
        if let Some(host) = self.nominated_host().filter(|host| self.verdict(host, &[]).is_ok()) {
            return Some(host.node.name.clone());
        }
        let feasible = self.feasible();
        let totals: Vec<i64> = self.scores(&feasible).iter().map(|scores| scores.values().sum()).collect();
        let names = feasible.iter().map(|host| &host.node.name);
        names.zip(totals).min_by_key(|(name, total)| (-total, Some(*name) != drawn)).map(|(name, _)| name.clone())
    }

    pub(super) fn nominated_host(&self) -> Option<&Host<'a>> {
        self.hosts.iter().find(|host| Some(&host.node.name) == self.pod.status.nominated_node.as_ref())
    }

    /// The sentence for a pod that fits nowhere.
    pub fn message(&self) -> String {
        if self.hosts.is_empty() {
            return "no nodes available to schedule pods".into();
        }
        if let Some(reason) = &self.rejection {
            return format!("0/{} nodes are available: {reason}.", self.hosts.len());
        }
        let refusals = self.hosts.iter().filter_map(|host| self.verdict(host, &[]).err());
        let mut reasons: Vec<String> = refusals.flat_map(|refusal| refusal.reasons).collect();
        reasons.retain(|reason| self.cluster.minor > 31 || !reason.ends_with("plugin(s) [NodeAffinity]"));
        if !reasons.is_empty() {
            return self.tally(reasons.into_iter());
        }
        let preemption = match self.pod.rules().preemption_policy {
            _ if !self.profile.preempts => String::new(),
            Some(PreemptionPolicy::Never) => " preemption: not eligible due to preemptionPolicy=Never.".into(),
            _ => format!(
                " preemption: {}",
                self.tally(self.hosts.iter().map(|_| "Preemption is not helpful for scheduling".into()))
            ),
        };
        format!("0/{} nodes are available:{preemption}", self.hosts.len())
    }

    pub(super) fn tally(&self, reasons: impl Iterator<Item = String>) -> String {
        let mut counts = BTreeMap::<String, usize>::new();
        for reason in reasons {
            *counts.entry(reason).or_default() += 1;
        }
        let mut parts: Vec<String> = counts.iter().map(|(reason, count)| format!("{count} {reason}")).collect();
        parts.sort();
        format!("0/{} nodes are available: {}.", self.hosts.len(), parts.join(", "))
    }
}

/// The nodes that the pod's terms name, if each term names some (§5.2).
fn named_nodes(pod: &Pod) -> Option<BTreeSet<Text>> {
    let mut named = BTreeSet::new();
    for term in pod.rules().node_affinity.required.as_ref().filter(|terms| !terms.is_empty())? {
        let fields = term.fields.iter().filter(|field| field.operator == Operator::In);
        let names = fields.map(|field| field.values.iter().cloned().collect::<BTreeSet<Text>>());
        named.extend(names.reduce(|left, right| &left & &right)?);
    }
    Some(named)
}

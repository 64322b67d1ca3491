//! Affinity that is broken now, or cannot be met.

use std::sync::Arc;

use ahash::{AHashMap, AHashSet};

use super::{AuditRule, Auditor, Subject};
use crate::cluster::Found;
use crate::control::{Mobility, desired_replicas, mobility};
use crate::model::*;

/// By a pod's node rules and a label: how many nodes such a pod may use, how many have the label, and its values there.
#[derive(Default)]
pub struct Domains(AHashMap<(PodRules, Text), [usize; 3]>);

/// A pod that asks for nothing, with the same labels.
fn weightless(pod: &Pod, rules: PodRules) -> Pod {
    let spec = PodSpec { rules: Arc::new(PodRules { priority: Some(i32::MAX), ..rules }), ..PodSpec::default() };
    Pod::new(
        pod.name.clone(),
        Arc::new(PodTemplate {
            namespace: pod.namespace().clone(),
            labels: pod.labels().clone(),
            spec,
            ..PodTemplate::default()
        }),
    )
}

impl Auditor<'_> {
    pub(super) fn check_affinity(&mut self, subject: &Subject, domains: &mut Domains) {
        let (pod, family) = (subject.example, &subject.family);
        let keys = pod
            .rules()
            .spread
            .iter()
            .map(|it| &it.topology_key)
            .chain(pod.rules().pod_terms().map(|it| &it.topology_key));
        for key in std::collections::BTreeSet::from_iter(keys) {
            let [nodes, labelled, _] = self.domains(domains, pod, key);
            if labelled < nodes {
                self.report(
                    AuditRule::MissingTopologyKey,
                    family,
                    format!("{} of the {nodes} nodes that it may use lack the topology key {key}", nodes - labelled),
                );
            }
        }
        self.check_selectors(subject, domains);
        self.check_replicas(subject, domains);
        if self.wants(AuditRule::AffinityViolated) {
            self.check_running(subject);
        }
    }

    fn domains(&self, known: &mut Domains, pod: &Pod, key: &Text) -> [usize; 3] {
        let PodRules { node_selector, node_affinity, tolerations, .. } = pod.rules().clone();
        let rules = PodRules { node_selector, node_affinity, tolerations, ..PodRules::default() };
        *known.0.entry((rules, key.clone())).or_insert_with_key(|(rules, _)| {
            let is_usable = |node: &Node| {
                rules.selects_node(node)
                    && node.taints.iter().all(|it| !it.is_hard() || it.is_tolerated_by(&rules.tolerations))
            };
            let values: Vec<_> = self
                .snapshot
                .nodes()
                .filter(|(_, node)| is_usable(node))
                .map(|(_, node)| node.labels.get(key))
                .collect();
            [values.len(), values.iter().flatten().count(), AHashSet::from_iter(values.iter().flatten()).len()]
        })
    }

    fn check_selectors(&mut self, subject: &Subject, domains: &mut Domains) {
        let (snapshot, pod, rules) = (self.snapshot, subject.example, subject.example.rules());
        let is_choosy = !rules.node_selector.is_empty() || rules.node_affinity.required.is_some();
        if is_choosy
            && self.domains(domains, pod, &names::HOSTNAME)[0] == 0
            && !snapshot.nodes().any(|(_, node)| rules.selects_node(node))
        {
            self.report(
                AuditRule::SelectorMatchesNothing,
                &subject.family,
                "its node selector and node affinity match no node".into(),
            );
        }
        let spread = rules.spread.iter().map(|it| ("topology spread", &it.selector, false));
        let terms = rules
            .pod_affinity
            .iter()
            .map(|it| ("pod affinity", it))
            .chain(rules.pod_anti_affinity.iter().map(|it| ("pod anti-affinity", it)));
        for (what, selector, is_wide) in
            spread.chain(terms.map(|(what, it)| (what, &it.selector, it.names_namespaces())))
        {
            let matches = |selector: &Selector| {
                let mut found = Found::default();
                snapshot.cohorts().selected_by((!is_wide).then_some(pod.namespace()), selector, &mut found);
                let mut templates = snapshot.alike(found).map(|pods| pods.template);
                templates.any(|it| (is_wide || it.namespace == *pod.namespace()) && selector.matches(&it.labels))
            };
            if !selector.as_ref().is_some_and(matches) {
                let written = selector.as_ref().map_or("is missing, so it".into(), |it| format!("({it})"));
                self.report(
                    AuditRule::SelectorMatchesNothing,
                    &subject.family,
                    format!("the selector of its {what} {written} matches no pod"),
                );
            }
        }
    }

    fn check_replicas(&mut self, subject: &Subject, domains: &mut Domains) {
        let (snapshot, pod, family) = (self.snapshot, subject.example, &subject.family);
        if mobility(pod) != Mobility::Movable {
            return;
        }
        let workload = family.workload(snapshot);
        let replicas = workload.map_or(subject.pods.len(), |it| desired_replicas(snapshot, it) as usize);
        let surges_first = workload.is_some_and(|it| match &it.details {
            WorkloadDetails::Deployment(DeploymentDetails { rolling: Some(it), .. }) => {
                it.max_unavailable.rounded_down(replicas as u32) == 0 && it.max_surge.rounded_up(replicas as u32) > 0
            }
            _ => false,
        });
        for term in pod.rules().pod_anti_affinity.required.iter().filter(|term| term.selects(pod.labels())) {
            let (key, [nodes, labelled, count]) = (&term.topology_key, self.domains(domains, pod, &term.topology_key));
            if labelled == nodes && replicas > count {
                self.report(
                    AuditRule::TooFewDomains,
                    family,
                    format!("its anti-affinity needs a {key} for each of {replicas} replicas, and there are {count}"),
                );
            } else if labelled == nodes
                && replicas == count
                && surges_first
                && !term.match_label_keys.contains(&names::POD_TEMPLATE_HASH)
            {
                self.report(
                    AuditRule::RolloutLacksDomain,
                    family,
                    format!("its anti-affinity fills every {key}, so a rollout that must surge first would stall"),
                );
            }
        }
        let nodes = subject.pods.iter().filter_map(|id| snapshot.node_of(*id)).map(|id| snapshot.node(id));
        let Some(first) = nodes.clone().next().filter(|_| nodes.clone().nth(1).is_some() && family.kind != "Job")
        else {
            return;
        };
        if nodes.clone().all(|node| node.name == first.name) && snapshot.node_count() > 1 {
            self.report(AuditRule::SingleDomain, family, format!("all its replicas are on the node {}", first.name));
        } else if let Some(zone) = first.zone().filter(|zone| nodes.clone().all(|node| node.zone() == Some(zone)))
            && snapshot.nodes().any(|(_, node)| node.zone().is_some_and(|other| other != zone))
        {
            self.report(AuditRule::SingleDomain, family, format!("all its replicas are in the zone {zone}"));
        }
    }

    /// Asks the scheduler of each pod whether its required affinity would let it back onto its node.
    fn check_running(&mut self, subject: &Subject) {
        let (snapshot, mut probe, mut broken) = (self.snapshot, None::<(&Pod, Pod)>, Vec::new());
        for (id, node) in subject.pods.iter().filter_map(|id| Some((*id, snapshot.node_of(*id)?))) {
            let (pod, rules) = (snapshot.pod(id), snapshot.pod(id).rules());
            if !rules.selects_node(snapshot.node(node)) {
                broken.push((pod, "node affinity or selector"));
            } else if !(rules.pod_affinity.required.is_empty() && rules.pod_anti_affinity.required.is_empty()) {
                probe.take_if(|(last, _)| !Arc::ptr_eq(&last.template, &pod.template));
                let (_, probe) = probe.get_or_insert_with(|| {
                    let tolerations =
                        vec![Toleration { operator: TolerationOperator::Exists, ..Toleration::default() }];
                    let (pod_affinity, pod_anti_affinity) =
                        (rules.pod_affinity.clone(), rules.pod_anti_affinity.clone());
                    (
                        pod,
                        weightless(
                            pod,
                            PodRules {
                                tolerations: tolerations.into(),
                                pod_affinity,
                                pod_anti_affinity,
                                ..PodRules::default()
                            },
                        ),
                    )
                });
                self.placer.begin();
                self.placer.remove_pod(id);
                broken.extend((!self.placer.fits(probe, node)).then_some((pod, "pod affinity or anti-affinity")));
                self.placer.rollback();
            }
        }
        if let Some((pod, what)) = broken.first() {
            let others = if broken.len() > 1 { format!(", as do {} more", broken.len() - 1) } else { String::new() };
            let node = pod.node.as_deref().unwrap_or_default();
            self.report(
                AuditRule::AffinityViolated,
                &subject.family,
                format!("pod {} breaks its required {what} on {node}{others}", pod.name),
            );
        }
    }
}
